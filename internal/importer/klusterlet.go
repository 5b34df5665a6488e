package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/hubclient"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/version"
)

// OCM calls a cluster unreachable after five periods of its Lease, and Placements then drop it.
// A timeout of four lets a bad klusterlet be taken back before that.
const (
	timeoutPeriods = 4
	defaultPeriod  = time.Minute
)

// Klusterlets is what a fleet's agents say about their klusterlets.
type Klusterlets struct {
	releases policy.ReleaseSet
	pins     []v1alpha1.AddOnPin
	clusters []clusterv1.ManagedCluster
	// found has an entry for each cluster whose agent has said.
	found map[string]*v1alpha1.FoundKlusterlet
}

// ReadKlusterlets reads that from the agents' Leases.
func ReadKlusterlets(ctx context.Context, hub *hubclient.Client) (Klusterlets, error) {
	fleet := Klusterlets{found: map[string]*v1alpha1.FoundKlusterlet{}}
	releases, err := hub.Releases(ctx)
	if err != nil {
		return fleet, err
	}
	fleet.releases = policy.NewReleaseSet(v1alpha1.KlusterletName, releases)
	if fleet.pins, err = hub.Pins(ctx, hubclient.Scope{AddOn: v1alpha1.KlusterletName}); err != nil {
		return fleet, err
	}
	if fleet.clusters, err = hub.SelectClusters(ctx, &v1alpha1.ClusterSelector{}); err != nil {
		return fleet, err
	}
	var leases coordinationv1.LeaseList
	if err := hub.List(ctx, &leases, client.MatchingFields{metav1.ObjectNameField: v1alpha1.AgentName}); err != nil {
		return fleet, fmt.Errorf("listing the agents' Leases: %w", err)
	}
	for i := range leases.Items {
		if found := v1alpha1.FoundKlusterletOn(&leases.Items[i]); found != nil {
			fleet.found[leases.Items[i].Namespace] = found
		}
	}
	return fleet, nil
}

// Plan pins each klusterlet where it is. A cluster that cannot be imported stops no other. Versions are stated by cluster or by image tag.
func (f Klusterlets) Plan(stated StatedVersions) (Plan, error) {
	plan, used, leftOut := Plan{Existing: f.pins}, map[string]bool{}, map[string][]string{}
	pinned := map[string]bool{}
	for i := range f.pins {
		pinned[f.pins[i].Namespace] = true
	}
	for i := range f.clusters {
		cluster, found := &f.clusters[i], f.found[f.clusters[i].Name]
		if used[cluster.Name] = true; found != nil {
			used[found.Tag] = true
		}
		if pinned[cluster.Name] {
			continue
		}
		if pin, err := f.pinFor(cluster, found, stated); err != nil {
			leftOut[err.Error()] = append(leftOut[err.Error()], cluster.Name)
		} else {
			plan.Pins = append(plan.Pins, pin)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(stated)) {
		if !used[key] {
			return Plan{}, fmt.Errorf("nothing was imported\n--version %s: that is neither a cluster, nor the image tag of a klusterlet with no pin", key)
		}
	}
	for _, text := range slices.Sorted(maps.Keys(leftOut)) {
		plan.LeftOut = append(plan.LeftOut, errors.New(message.Clean(message.List(leftOut[text], 3)+": "+text)))
	}
	slices.SortFunc(plan.Pins, hubclient.ComparePins)
	return plan, nil
}

func (f Klusterlets) pinFor(cluster *clusterv1.ManagedCluster, found *v1alpha1.FoundKlusterlet, stated StatedVersions) (pin v1alpha1.AddOnPin, err error) {
	if found == nil {
		return pin, fmt.Errorf("its agent has not described the klusterlet: enable or upgrade %s there, and import again", v1alpha1.AgentName)
	}
	if found.Problem != "" {
		return pin, errors.New(message.Cap(found.Problem))
	}
	v, err := version.Parse(cmp.Or(stated[cluster.Name], stated[found.Tag], found.Version))
	if err != nil {
		return pin, fmt.Errorf("its klusterlet's image names no version: give --version %s=VERSION", cmp.Or(message.Cap(found.Tag), cluster.Name))
	}
	if f.releases.Release(v) == nil {
		return pin, fmt.Errorf("it runs %s, which has no release: publish OCM's klusterlet chart of that version, and import again", v)
	}
	period := max(time.Duration(cluster.Spec.LeaseDurationSeconds)*time.Second, defaultPeriod)
	return v1alpha1.AddOnPin{
		ObjectMeta: metav1.ObjectMeta{Namespace: cluster.Name, Name: v1alpha1.KlusterletName},
		Spec: v1alpha1.AddOnPinSpec{
			DesiredVersion: v, AdoptFrom: v, Location: v1alpha1.PinLocation(found.Location), Timeout: &metav1.Duration{Duration: timeoutPeriods * period},
		},
	}, nil
}
