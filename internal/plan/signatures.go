package plan

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
	v := release.Spec.Version
	stays := version.Same(v, in.from) || version.Same(v, in.status.CurrentVersion)
	return (stays || (version.Lower(v, in.from) && hasLeft(in.status, v))) && !in.remade(release)
}

// hasLeft reports whether a cluster has run a version before one of its requests.
func hasLeft(status *v1alpha1.AddOnPinStatus, v v1alpha1.Version) bool {
	return version.Same(v, status.PreviousVersion) || slices.ContainsFunc(status.History, func(e v1alpha1.HistoryEntry) bool { return version.Same(v, e.FromVersion) })
}

// remade reports whether a chart's release was deleted and made again since the cluster got its version, and so may have
// other content than what ran. An order of that version has the digest. Without one, only the release's age tells.
func (in routeInput) remade(release *v1alpha1.AddOnRelease) bool {
	if in.order != nil && version.Same(in.order.Spec.Version, release.Spec.Version) {
		return in.order.Spec.Helm == nil || in.order.Spec.Helm.Digest != release.Spec.Helm.Digest
	}
	had := hadBy(in.status.History, release.Spec.Version)
	return had != nil && !v1alpha1.Restored(release) && had.Time.Before(release.CreationTimestamp.Time)
}

// hadBy returns a time by which a cluster had been sent a version that it has run, or nil if its history gives none.
func hadBy(history []v1alpha1.HistoryEntry, v v1alpha1.Version) *metav1.MicroTime {
	if i := slices.IndexFunc(history, func(e v1alpha1.HistoryEntry) bool {
		return e.State == v1alpha1.StateSucceeded && version.Same(v, e.ToVersion)
	}); i >= 0 && history[i].RecordedAt != nil {
		return history[i].RecordedAt
	}
	if i := slices.IndexFunc(history, func(e v1alpha1.HistoryEntry) bool { return version.Same(v, e.FromVersion) }); i >= 0 {
		return history[i].OrderedAt
	}
	if len(history) < v1alpha1.MaxHistory {
		return nil
	}
	// The version's entries have been dropped, so they were older than all of these.
	return history[len(history)-1].OrderedAt
}
