package signature

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/clearsign"
	"helm.sh/helm/v4/pkg/provenance"

	"github.com/pinion-fleet/pinion/internal/registry"
)

// provenanceVerifier trusts each key of a keyring, which may be binary or armored.
func provenanceVerifier(a anchor) (verifier, error) {
	keyring, err := readKeyring(a.content)
	if err != nil || len(keyring) == 0 {
		return nil, errors.New("is not an OpenPGP keyring, as gpg --export writes one")
	}
	return func(found registry.Signatures, names chartNames) (string, []error) {
		if found.Provenance == nil {
			return "", nil
		}
		name, err := archiveName(found, names)
		if err != nil {
			return "", []error{err}
		}
		verified, err := (&provenance.Signatory{KeyRing: keyring}).Verify(found.Archive, found.Provenance, name)
		if err != nil {
			return "", []error{fmt.Errorf("the provenance file was refused (%w)", err)}
		}
		signer := fmt.Sprintf("PGP %X", verified.SignedBy.PrimaryKey.Fingerprint)
		if identity := verified.SignedBy.PrimaryIdentity(); identity != nil {
			signer = fmt.Sprintf("%s (%s)", identity.Name, signer)
		}
		return signer, nil
	}, nil
}

// readKeyring reads every armored block, as Helm does. The library alone would ignore all but the first.
func readKeyring(content []byte) (keyring openpgp.EntityList, _ error) {
	start := []byte("-----BEGIN PGP")
	blocks := bytes.Split(content, start)[1:]
	if len(blocks) == 0 {
		return openpgp.ReadKeyRing(bytes.NewReader(content))
	}
	for _, block := range blocks {
		keys, err := openpgp.ReadArmoredKeyRing(bytes.NewReader(slices.Concat(start, block)))
		if err != nil {
			return nil, err
		}
		keyring = append(keyring, keys...)
	}
	return keyring, nil
}

// archiveName returns the name under which a provenance file claims to list the archive. Helm asks for that, and a registry keeps none.
func archiveName(found registry.Signatures, names chartNames) (string, error) {
	var (
		chart struct {
			Name string `json:"name"`
		}
		sums provenance.SumCollection
	)
	if block, _ := clearsign.Decode(found.Provenance); block == nil || provenance.ParseMessageBlock(block.Plaintext, &chart, &sums) != nil {
		return "", errors.New("the provenance file is malformed")
	}
	digest := string(digestOf(found.Archive))
	for name, sum := range sums.Files {
		if sum == digest {
			return name, names.check(chart.Name)
		}
	}
	return "", errors.New("the provenance file is for another archive")
}
