package policy

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// SignersDigest identifies entries of a catalog's signatures, but not what their Secrets hold.
func SignersDigest(signers ...v1alpha1.TrustedSigner) v1alpha1.Digest {
	encoded, _ := json.Marshal(signers) // they hold only strings
	return v1alpha1.Digest(fmt.Sprintf("sha256:%x", sha256.Sum256(encoded)))
}

// NeedsSignature reports whether a catalog's signatures apply to a release. They are for charts alone:
// the content of any other release is on the hub, where only its admins can write it.
func NeedsSignature(release *v1alpha1.AddOnRelease, signers []v1alpha1.TrustedSigner) bool {
	return len(signers) > 0 && release.Spec.Helm != nil
}

// Unverified says why a release is not known to be signed by one of its catalog's signers.
// It returns nil if it is, or need not be. A verdict for other signers counts as none.
func Unverified(release *v1alpha1.AddOnRelease, signers []v1alpha1.TrustedSigner) *Refusal {
	verdict := release.Status.Signature
	switch {
	case !NeedsSignature(release, signers):
		return nil
	case verdict == nil:
	case verdict.Reason != "":
		if verdict.Policy == SignersDigest(signers...) {
			return Refuse(verdict.Reason, "%s", verdict.Message)
		}
	case slices.ContainsFunc(signers, func(s v1alpha1.TrustedSigner) bool { return SignersDigest(s) == verdict.Policy }):
		return nil
	}
	return Refuse(v1alpha1.ReasonWaitingForRelease, "the hub is verifying the chart's signatures")
}

// Untrusted is [Unverified], but only once the hub has read a release's signatures and trusts none. The release may be nil.
func Untrusted(release *v1alpha1.AddOnRelease, signers []v1alpha1.TrustedSigner) *Refusal {
	if release == nil || !FoundUntrusted(release) {
		return nil
	}
	if refusal := Unverified(release, signers); refusal != nil && refusal.Reason == release.Status.Signature.Reason {
		return refusal
	}
	return nil
}

// FoundUntrusted reports whether the hub's last verdict on a release is against it. That may be for
// signers that have just been replaced, so it is good for suggestions, and [Untrusted] for decisions.
func FoundUntrusted(release *v1alpha1.AddOnRelease) bool {
	verdict := release.Status.Signature
	return verdict != nil &&
		(verdict.Reason == v1alpha1.ReasonNotSigned || verdict.Reason == v1alpha1.ReasonUntrustedSignature || verdict.Reason == v1alpha1.ReasonSignerUnusable)
}

func checkSigners(path *field.Path, signers []v1alpha1.TrustedSigner) (errs field.ErrorList) {
	for i, signer := range signers {
		if signer.Keyless == nil {
			continue
		}
		if _, err := regexp.Compile(signer.Keyless.SubjectPattern); err != nil {
			errs = append(errs, Invalid(path.Index(i).Child("keyless", "subjectPattern"), err.Error()))
		}
	}
	return errs
}
