package catalog

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/conditions"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/policy"
)

// reportSignatures says, for a catalog with signers, whether any cluster runs a chart that none of them has signed.
func reportSignatures(status *v1alpha1.Observed, catalog *v1alpha1.AddOnCatalog, releases policy.ReleaseSet, pins []v1alpha1.AddOnPin, now time.Time) {
	signers := catalog.Spec.Signatures
	if len(signers) == 0 {
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionSignaturesReady)
		return
	}
	running := map[v1alpha1.Version][]string{}
	for i := range pins {
		running[pins[i].Status.CurrentVersion] = append(running[pins[i].Status.CurrentVersion], pins[i].Place())
	}
	var untrusted, unverified, uncovered []string
	for v, clusters := range running {
		switch release := releases.Release(v); {
		case release == nil:
		case !policy.NeedsSignature(release, signers):
			uncovered = append(uncovered, clusters...)
		case policy.Untrusted(release, signers) != nil:
			untrusted = append(untrusted, clusters...)
		case policy.Unverified(release, signers) != nil:
			unverified = append(unverified, clusters...)
		}
	}
	runs := func(clusters []string, what string) string {
		slices.Sort(clusters)
		return fmt.Sprintf("%s is on %s: %s. See 'pinion versions %s'", what, message.Count(len(clusters), "cluster"), message.List(clusters, namedClusters), catalog.Name)
	}
	write := conditions.For(status, catalog.Generation, now)
	switch {
	case len(untrusted) > 0:
		write.Set(v1alpha1.ConditionSignaturesReady, metav1.ConditionFalse, v1alpha1.ReasonRunsUntrusted, runs(untrusted, "a chart with no trusted signature"))
	case len(unverified) > 0:
		write.Set(v1alpha1.ConditionSignaturesReady, metav1.ConditionUnknown, v1alpha1.ReasonWaitingForRelease, runs(unverified, "a chart that the hub has yet to verify"))
	case len(uncovered) > 0:
		write.Set(v1alpha1.ConditionSignaturesReady, metav1.ConditionTrue, v1alpha1.ReasonInForce, runs(uncovered, "signatures are for charts alone, and a release that is no chart"))
	default:
		write.Set(v1alpha1.ConditionSignaturesReady, metav1.ConditionTrue, v1alpha1.ReasonInForce, "every chart that a pinned cluster runs has a trusted signature")
	}
}
