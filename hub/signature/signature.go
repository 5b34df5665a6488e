// Package signature verifies a chart's signatures against a catalog's signers, with
// sigstore-go and Helm's provenance code. Only the hub links it.
//
// It guarantees that:
//   - it makes no request: keys, trusted roots and signatures are handed to it;
//   - a signature counts only for the digest that it signs, wherever that is stored, and not if that is a chart of another name;
//   - one trusted signature is enough, whatever else is wrong with other signatures or signers.
package signature

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/registry"
)

// listedCauses bounds the causes that a verdict names.
const listedCauses = 3

// Secrets has the data of the Secrets that signers name, by their names. It lacks those that do not exist.
type Secrets map[string]map[string][]byte

// Trust is a catalog's signers, with what their Secrets hold.
type Trust struct {
	signers []v1alpha1.TrustedSigner
	anchors []anchor
	// problems has one for each signer whose Secret gives no anchor.
	problems []string
}

// anchor is one file that a signer's Secret holds: a key, a keyring or a trusted root.
type anchor struct {
	signer v1alpha1.TrustedSigner
	// name is SECRET/KEY.
	name    string
	content []byte
}

// verifier returns who has signed a chart, or else why each signature of its own kind does not count.
type verifier func(registry.Signatures, chartNames) (signer string, causes []error)

// chartNames are the names that a release's chart may have.
type chartNames []string

// check refuses a signed chart of another name, which anyone who can push could have copied with its signature. The name may be empty.
func (n chartNames) check(signed string) error {
	if signed == "" || slices.ContainsFunc(n, func(name string) bool { return strings.EqualFold(name, signed) }) {
		return nil
	}
	return fmt.Errorf("a signature is for the chart %q, not for %s", signed, strings.Join(n, " or "))
}

// SecretOf returns the name of a signer's Secret.
func SecretOf(signer v1alpha1.TrustedSigner) string {
	name, _ := filesOf(signer)
	return name
}

// filesOf returns a signer's Secret, and the patterns of the keys in it that count.
func filesOf(signer v1alpha1.TrustedSigner) (secret string, patterns []string) {
	switch {
	case signer.PublicKey != nil:
		return signer.PublicKey.SecretRef.Name, []string{"*.pub"}
	case signer.Keyless != nil:
		return signer.Keyless.TrustedRoot.SecretRef.Name, []string{"trusted_root.json"}
	default:
		return signer.Provenance.SecretRef.Name, []string{"*.gpg", "*.asc"}
	}
}

// NewTrust finds each signer's files. It parses none, and so is cheap.
func NewTrust(signers []v1alpha1.TrustedSigner, secrets Secrets) Trust {
	t := Trust{signers: signers}
	for _, signer := range signers {
		secret, patterns := filesOf(signer)
		data, exists := secrets[secret]
		before := len(t.anchors)
		for _, key := range slices.Sorted(maps.Keys(data)) {
			if slices.ContainsFunc(patterns, func(pattern string) bool { matches, _ := path.Match(pattern, key); return matches }) {
				t.anchors = append(t.anchors, anchor{signer: signer, name: secret + "/" + key, content: data[key]})
			}
		}
		if !exists {
			t.problems = append(t.problems, fmt.Sprintf("the Secret %s does not exist in the hub's namespace", secret))
		} else if len(t.anchors) == before {
			t.problems = append(t.problems, fmt.Sprintf("the Secret %s has no key named %s", secret, strings.Join(patterns, " or ")))
		}
	}
	return t
}

// Signers returns the catalog's entries.
func (t Trust) Signers() []v1alpha1.TrustedSigner { return t.signers }

// Kinds returns the kinds of signatures that could count.
func (t Trust) Kinds() (kinds registry.SignatureKinds) {
	for _, a := range t.anchors {
		kinds.Provenance = kinds.Provenance || a.signer.Provenance != nil
		kinds.Cosign = kinds.Cosign || a.signer.Provenance == nil
	}
	return kinds
}

// Stands reports whether a verdict, which may be nil, is for these signers and keys. One that
// names a signer stands for as long as that signer and its file do, whatever others come and go.
func (t Trust) Stands(verdict *v1alpha1.SignatureVerdict) bool {
	switch {
	case verdict == nil:
		return false
	case verdict.Reason != "":
		return verdict.Policy == policy.SignersDigest(t.signers...) && verdict.Keys == t.keys()
	default:
		return slices.ContainsFunc(t.anchors, func(a anchor) bool {
			return verdict.Policy == policy.SignersDigest(a.signer) && verdict.Keys == a.digest()
		})
	}
}

func (a anchor) digest() v1alpha1.Digest {
	return digestOf(fmt.Appendf(nil, "%s\n%s", a.name, a.content))
}

func (t Trust) keys() v1alpha1.Digest {
	all := slices.Clone(t.problems)
	for _, a := range t.anchors {
		all = append(all, string(a.digest()))
	}
	return digestOf([]byte(strings.Join(all, "\n")))
}

func digestOf(data []byte) v1alpha1.Digest {
	return v1alpha1.Digest(fmt.Sprintf("sha256:%x", sha256.Sum256(data)))
}

// Verify returns the verdict on the signatures of a release's chart.
func (t Trust) Verify(release *v1alpha1.AddOnReleaseSpec, found registry.Signatures) *v1alpha1.SignatureVerdict {
	names := slices.Compact(chartNames{path.Base(release.Helm.Chart), release.AddOn})
	problems := slices.Clone(t.problems)
	var causes []string
	for _, a := range t.anchors {
		verify, err := a.verifier()
		if err != nil {
			problems = append(problems, fmt.Sprintf("%s in the hub's Secrets %v", a.name, err))
			continue
		}
		signer, errs := verify(found, names)
		if signer != "" {
			return &v1alpha1.SignatureVerdict{Signer: message.Cap(message.Clean(signer)), Policy: policy.SignersDigest(a.signer), Keys: a.digest()}
		}
		for _, err := range errs {
			causes = append(causes, message.Clean(err.Error()))
		}
	}
	// A registry lists referrers in any order, and a new message is written to every pin that runs the chart.
	slices.Sort(causes)
	causes = slices.Compact(causes)
	listed := func(all []string) string { return strings.Join(all[:min(len(all), listedCauses)], "; ") }
	switch kinds := t.Kinds(); {
	case found.Unread != nil:
		// Whatever else is wrong, the chart may have a trusted signature.
		return t.refuse(cmp.Or(registry.ReasonOf(found.Unread), v1alpha1.ReasonRegistryUnavailable), "the chart's signatures cannot be read: %v", found.Unread)
	case len(problems) > 0:
		return t.refuse(v1alpha1.ReasonSignerUnusable, "a signer of the catalog cannot be used, and no other has signed the chart: %s. Correct the Secret", listed(problems))
	case len(causes) > 0:
		return t.refuse(v1alpha1.ReasonUntrustedSignature, "the chart has no trusted signature: %s. Sign it as one of the catalog's signers, or add its signer there", listed(causes))
	case !kinds.Cosign:
		return t.refuse(v1alpha1.ReasonNotSigned, "the chart has no provenance file, which its catalog asks for. Publish it with the one from helm package --sign")
	case found.Manifest == "" && !kinds.Provenance:
		return t.refuse(v1alpha1.ReasonNotSigned, "the chart is in a chart repository, which cannot hold cosign's signatures. Add a provenance signer to the catalog, or publish to an OCI registry")
	default:
		return t.refuse(v1alpha1.ReasonNotSigned, "the chart has no signature of a kind that its catalog asks for. Sign its digest, and the hub picks that up")
	}
}

func (t Trust) refuse(reason v1alpha1.Reason, format string, args ...any) *v1alpha1.SignatureVerdict {
	return &v1alpha1.SignatureVerdict{Reason: reason, Message: message.Cap(fmt.Sprintf(format, args...)), Policy: policy.SignersDigest(t.signers...), Keys: t.keys()}
}

// verifier parses the file. Its error continues a sentence that starts with the file's name, and quotes none of its content.
func (a anchor) verifier() (verifier, error) {
	switch {
	case a.signer.PublicKey != nil:
		return keyVerifier(a)
	case a.signer.Keyless != nil:
		return keylessVerifier(a)
	default:
		return provenanceVerifier(a)
	}
}
