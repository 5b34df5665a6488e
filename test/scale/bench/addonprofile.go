//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/conditions"
	"github.com/pinion-fleet/pinion/test/scale"
)

// settledProfiles is how many profiles share the fleet while it is watched at rest.
const settledProfiles = 20

// profileResult is what the same fleet costs once profiles have its pins.
type profileResult struct {
	// timing is that of a change of one value, through one profile of all clusters.
	timing
	// HubPeakMiB is that of a hub that was restarted just before the profile took the pins over.
	HubPeakMiB figure `json:"hubPeakMiB"`
	// atRest is measured under settledProfiles profiles.
	atRest
}

func measureProfiles(ctx context.Context, fleet *scale.Fleet, s settings) (r profileResult, err error) {
	progress("Giving the pins to a profile")
	whole := newProfile("fleet", v1alpha1.ClusterSelector{All: true}, nil)
	if err := errors.Join(fleet.Client.Create(ctx, whole), awaitCurrent(ctx, fleet, whole.Name, 1)); err != nil {
		return r, err
	}
	values := &runtime.RawExtension{Raw: []byte(`{"id": "${{ cluster.name }}"}`)}
	r.timing, err = timeUpgrade(ctx, fleet, s, func() error {
		before := client.MergeFrom(whole.DeepCopy())
		whole.Spec.AddOns[0].Values = values
		if err := fleet.Client.Patch(ctx, whole, before); err != nil {
			return err
		}
		return scale.Await(ctx, fleet.Client, whole.Name, func(p *v1alpha1.AddOnProfile) bool {
			return p.Status.Revision == 2 && int(p.Status.Clusters.Current) == s.clusters
		})
	}, func() error { return awaitCurrent(ctx, fleet, whole.Name, 2) })
	if err != nil {
		return r, err
	}
	used, err := fleet.HubUsage()
	if err = errors.Join(err, fleet.Client.Delete(ctx, whole)); err != nil {
		return r, err
	}
	r.HubPeakMiB = figure(used.PeakMiB)

	count := min(settledProfiles, s.clusters)
	progress("Sharing the pins among %d profiles", count)
	for i := range count {
		// Names end in a number, and each profile takes one remainder of it.
		pattern := fmt.Sprintf(".*[%s]%d", []string{"02468", "13579"}[i/10], i%10)
		share := newProfile(fmt.Sprint("share-", i), v1alpha1.ClusterSelector{Matchers: []v1alpha1.Matcher{{Value: pattern, IsRegex: true}}}, values)
		if err := fleet.Client.Create(ctx, share); err != nil {
			return r, err
		}
	}
	for i := range count {
		if err := awaitCurrent(ctx, fleet, fmt.Sprint("share-", i), 1); err != nil {
			return r, err
		}
	}
	if _, err := fleet.Settle(ctx); err != nil {
		return r, err
	}
	return r, r.watch(ctx, fleet, s)
}

// newProfile returns one that has the upgraded add-on, and whose edits reach all its clusters at once.
func newProfile(name string, clusters v1alpha1.ClusterSelector, values *runtime.RawExtension) *v1alpha1.AddOnProfile {
	return &v1alpha1.AddOnProfile{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.AddOnProfileSpec{
		ProfileContent: v1alpha1.ProfileContent{Clusters: clusters, AddOns: []v1alpha1.ProfileAddOn{
			{Name: upgraded, Version: "1.1.0", ProfileSettings: v1alpha1.ProfileSettings{Values: values}},
		}},
		Rollout: &v1alpha1.ProfileRollout{Waves: scale.Rollout(upgraded, "1.1.0").Spec.Waves},
	}}
}

// awaitCurrent returns once a revision's rollout has ended with every cluster at that revision.
func awaitCurrent(ctx context.Context, fleet *scale.Fleet, name string, revision int64) error {
	return scale.Await(ctx, fleet.Client, name, func(p *v1alpha1.AddOnProfile) bool {
		return p.Status.Revision == revision && conditions.Get(p.Status.Conditions, v1alpha1.ConditionReady).Reason == string(v1alpha1.ReasonAllCurrent)
	})
}
