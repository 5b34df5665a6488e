package signature

import (
	"bytes"
	"cmp"
	"crypto"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	protobundle "github.com/sigstore/protobuf-specs/gen/pb-go/bundle/v1"
	protocommon "github.com/sigstore/protobuf-specs/gen/pb-go/common/v1"
	"github.com/sigstore/sigstore-go/pkg/bundle"
	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore-go/pkg/verify"
	"github.com/sigstore/sigstore/pkg/cryptoutils"
	sigstore "github.com/sigstore/sigstore/pkg/signature"
	"github.com/sigstore/sigstore/pkg/signature/payload"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/registry"
)

var (
	errMalformed   = errors.New("a signature is malformed")
	errAttestation = errors.New("an attestation is no signature")
	errOtherDigest = errors.New("a signature is for another digest")
	errOtherKey    = errors.New("a signature was not made with a trusted key")
)

// cosignSignature is one in either format that claims to be for the chart. Only sigstore-go can tell whether it is.
type cosignSignature struct {
	bundle *protobundle.Bundle
	// artifact says what must have been signed. Each verification needs one of its own.
	artifact func() verify.ArtifactPolicyOption
}

// eachCosignSignature makes a verifier of a function that returns the signer of one signature.
func eachCosignSignature(signerOf func(cosignSignature) (string, error)) verifier {
	return func(found registry.Signatures, names chartNames) (signer string, causes []error) {
		for _, stored := range found.Cosign {
			parse := parseTagged
			if stored.IsBundle {
				parse = parseBundle
			}
			signature, err := parse(stored, found.Manifest)
			if err == nil {
				signer, err = signerOf(signature)
			}
			if err = cmp.Or(err, names.check(found.ManifestChart)); err == nil {
				return signer, nil
			}
			causes = append(causes, err)
		}
		return "", causes
	}
}

// parseBundle reads a signature that was stored as a referrer.
func parseBundle(stored registry.CosignSignature, manifest v1alpha1.Digest) (cosignSignature, error) {
	parsed := &protobundle.Bundle{}
	if protojson.Unmarshal(stored.Content, parsed) != nil {
		return cosignSignature{}, errMalformed
	}
	envelope, err := (&bundle.Bundle{Bundle: parsed}).Envelope()
	if err != nil {
		return cosignSignature{}, errMalformed
	}
	statement, err := envelope.Statement()
	if err != nil {
		return cosignSignature{}, errMalformed
	}
	if statement.GetPredicateType() != registry.CosignPredicate {
		return cosignSignature{}, errAttestation
	}
	algorithm, encoded, _ := strings.Cut(string(manifest), ":")
	digest, err := hex.DecodeString(encoded)
	for _, subject := range statement.GetSubject() {
		if err == nil && subject.GetDigest()[algorithm] == encoded {
			return cosignSignature{bundle: parsed, artifact: func() verify.ArtifactPolicyOption { return verify.WithArtifactDigest(algorithm, digest) }}, nil
		}
	}
	return cosignSignature{}, errOtherDigest
}

// parseTagged reads a signature that was stored under the .sig tag. The repository that
// its payload names is ignored, as cosign ignores it, so that a copy verifies too.
func parseTagged(stored registry.CosignSignature, manifest v1alpha1.Digest) (cosignSignature, error) {
	var claim payload.SimpleContainerImage
	switch {
	case json.Unmarshal(stored.Content, &claim) != nil:
		return cosignSignature{}, errMalformed
	case claim.Critical.Type != payload.CosignSignatureType:
		return cosignSignature{}, errAttestation
	case claim.Critical.Image.DockerManifestDigest != string(manifest):
		return cosignSignature{}, errOtherDigest
	}
	converted, err := bundleOfTagged(stored)
	if err != nil {
		return cosignSignature{}, errMalformed
	}
	return cosignSignature{bundle: converted, artifact: func() verify.ArtifactPolicyOption { return verify.WithArtifact(bytes.NewReader(stored.Content)) }}, nil
}

// keyVerifier trusts a key by itself, so a signature needs no entry in a log.
func keyVerifier(a anchor) (verifier, error) {
	key, err := cryptoutils.UnmarshalPEMToPublicKey(a.content)
	if err != nil {
		return nil, errors.New("is not a public key in PEM")
	}
	// cosign 2 hashes with SHA-256 whatever the key, and cosign 3 with the hash that goes with it.
	withSHA256, err := sigstore.LoadVerifier(key, crypto.SHA256)
	if err != nil {
		return nil, errors.New("is a kind of key that cosign does not use")
	}
	algorithms := []sigstore.Verifier{withSHA256}
	if withOwnHash, err := sigstore.LoadDefaultVerifier(key); err == nil {
		algorithms = append(algorithms, withOwnHash)
	}
	return eachCosignSignature(func(s cosignSignature) (string, error) {
		// Any certificate beside the signature has no bearing on it.
		entity, err := bundle.NewBundle(&protobundle.Bundle{
			MediaType: s.bundle.GetMediaType(), Content: s.bundle.GetContent(),
			VerificationMaterial: &protobundle.VerificationMaterial{Content: &protobundle.VerificationMaterial_PublicKey{PublicKey: &protocommon.PublicKeyIdentifier{}}},
		})
		if err != nil {
			return "", errMalformed
		}
		for _, algorithm := range algorithms {
			v, err := verify.NewVerifier(root.NewTrustedPublicKeyMaterial(func(string) (root.TimeConstrainedVerifier, error) {
				return root.NewExpiringKey(algorithm, time.Time{}, time.Time{}), nil
			}), verify.WithNoObserverTimestamps())
			if err != nil {
				return "", err
			}
			if _, err := v.Verify(entity, verify.NewPolicy(s.artifact(), verify.WithKey())); err == nil {
				return "key " + a.name, nil
			}
		}
		return "", errOtherKey
	}), nil
}

// keylessVerifier asks for proof from each kind of log that the trusted root has, and always
// for proof that the signature was made while its short-lived certificate was valid.
func keylessVerifier(a anchor) (verifier, error) {
	trusted, err := root.NewTrustedRootFromJSON(a.content)
	if err != nil || len(trusted.FulcioCertificateAuthorities()) == 0 {
		return nil, errors.New("is not a Sigstore trusted root with a certificate authority")
	}
	options := []verify.VerifierOption{verify.WithObserverTimestamps(1)}
	if len(trusted.RekorLogs()) > 0 {
		options = append(options, verify.WithTransparencyLog(1))
	}
	if len(trusted.CTLogs()) > 0 {
		options = append(options, verify.WithSignedCertificateTimestamps(1))
	}
	keyless, pattern := a.signer.Keyless, ""
	if keyless.SubjectPattern != "" {
		pattern = "^(?:" + keyless.SubjectPattern + ")$"
	}
	identity, errIdentity := verify.NewShortCertificateIdentity(keyless.Issuer, "", keyless.Subject, pattern)
	v, errVerifier := verify.NewVerifier(trusted, options...)
	if err := errors.Join(errIdentity, errVerifier); err != nil {
		return nil, fmt.Errorf("cannot be used for this identity: %w", err)
	}
	return eachCosignSignature(func(s cosignSignature) (string, error) {
		if material := s.bundle.GetVerificationMaterial(); material.GetCertificate() == nil && material.GetX509CertificateChain() == nil {
			return "", errOtherKey
		}
		entity, err := bundle.NewBundle(s.bundle)
		if err != nil {
			return "", errMalformed
		}
		result, err := v.Verify(entity, verify.NewPolicy(s.artifact(), verify.WithCertificateIdentity(identity)))
		if err != nil {
			return "", fmt.Errorf("a keyless signature was refused (%w)", err)
		}
		return fmt.Sprintf("%s (%s)", result.Signature.Certificate.SubjectAlternativeName, keyless.Issuer), nil
	}), nil
}
