package plan

import (
	"slices"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/version"
)

// signatureRule is [policy.Untrusted] or [policy.Unverified].
type signatureRule func(*v1alpha1.AddOnRelease, []v1alpha1.TrustedSigner) *policy.Refusal

// unsigned returns a rule's refusal of the last release of a path that it refuses. It cannot be waived.
func (in routeInput) unsigned(path Path, rule signatureRule) *policy.Refusal {
	for _, release := range slices.Backward(path) {
		if refusal := rule(release, in.Catalog.Signatures); refusal != nil && !in.staysOrReturns(release) {
			return policy.Refuse(refusal.Reason, "%s: %s", releaseObject(release), refusal.Message)
		}
	}
	return nil
}

// staysOrReturns reports whether a release is the one that the cluster runs, or a lower one that it has run.
// Neither needs a signature, so that no change of the signers blocks a recovery or a rollback.
func (in routeInput) staysOrReturns(release *v1alpha1.AddOnRelease) bool {
	v, history := release.Spec.Version, in.status.History
	if version.Same(v, in.from) || version.Same(v, in.status.CurrentVersion) {
		return true
	}
	if !version.Lower(v, in.from) {
		return false
	}
	left := slices.IndexFunc(history, func(e v1alpha1.HistoryEntry) bool { return version.Same(e.FromVersion, v) })
	if left < 0 {
		return version.Same(v, in.status.PreviousVersion)
	}
	// A release that was deleted and made again since then may have other content than what ran.
	leftAt := history[left].OrderedAt
	return leftAt == nil || v1alpha1.Restored(release) || !leftAt.Time.Before(release.CreationTimestamp.Time)
}
