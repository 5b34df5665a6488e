// Package importer creates the releases and pins for an add-on that OCM delivers, from what each
// cluster runs now. [Read] looks at the fleet, [Fleet.Plan] decides the whole import with no I/O, and
// [Plan.Apply] creates the objects. A pin or a release that exists is never changed.
package importer

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/hubclient"
	"github.com/pinion-fleet/pinion/internal/ocmconfig"
	"github.com/pinion-fleet/pinion/internal/policy"
)

// worksPerPage keeps a page small, since a ManifestWork may have 500 KiB.
const worksPerPage = 100

// Fleet is what a fleet has of one add-on.
type Fleet struct {
	releases policy.ReleaseSet
	pins     []v1alpha1.AddOnPin
	// clusters holds the ManifestWorks of each cluster that has any.
	clusters map[string]ocmconfig.State
	// configs holds those that the ManifestWorks came from, with nil for one that is gone.
	configs map[v1alpha1.ConfigReference]*unstructured.Unstructured
}

// PlanFor reads the fleet, and decides the import of an add-on that OCM delivers or of the klusterlet.
func PlanFor(ctx context.Context, hub *hubclient.Client, addOn string, stated StatedVersions) (Plan, error) {
	if addOn == v1alpha1.KlusterletName {
		fleet, err := ReadKlusterlets(ctx, hub)
		if err != nil {
			return Plan{}, err
		}
		return fleet.Plan(stated)
	}
	fleet, err := Read(ctx, hub, addOn)
	if err != nil {
		return Plan{}, err
	}
	return fleet.Plan(stated)
}

// Read finds what a fleet runs of an add-on.
func Read(ctx context.Context, hub *hubclient.Client, addOn string) (Fleet, error) {
	fleet := Fleet{configs: map[v1alpha1.ConfigReference]*unstructured.Unstructured{}}
	releases, err := hub.Releases(ctx)
	if err != nil {
		return fleet, err
	}
	fleet.releases = policy.NewReleaseSet(addOn, releases)
	if fleet.pins, err = hub.Pins(ctx, hubclient.Scope{AddOn: addOn}); err != nil {
		return fleet, err
	}
	if fleet.clusters, err = listWorks(ctx, hub, addOn); err != nil {
		return fleet, fmt.Errorf("listing ManifestWorks: %w", err)
	}
	for _, state := range fleet.clusters {
		for _, ref := range state.Source() {
			if _, read := fleet.configs[ref]; read {
				continue
			}
			if fleet.configs[ref], err = findConfig(ctx, hub, ref); err != nil {
				return fleet, fmt.Errorf("reading the %s: %w", ocmconfig.Describe(ref), err)
			}
		}
	}
	return fleet, nil
}

// listWorks returns the metadata of an add-on's ManifestWorks by cluster, without those that are being deleted.
func listWorks(ctx context.Context, hub client.Reader, addOn string) (map[string]ocmconfig.State, error) {
	clusters := map[string]ocmconfig.State{}
	err := hubclient.Each(ctx, hub, &workv1.ManifestWorkList{}, worksPerPage, func(work *workv1.ManifestWork) error {
		if ocmconfig.AddOnOf(work) == addOn && work.DeletionTimestamp == nil {
			clusters[work.Namespace] = ocmconfig.State{Works: append(clusters[work.Namespace].Works, workv1.ManifestWork{ObjectMeta: work.ObjectMeta})}
		}
		return nil
	}, client.MatchingLabels{addonv1beta1.AddonLabelKey: addOn})
	return clusters, err
}

// findConfig returns nil if there is no such config.
func findConfig(ctx context.Context, hub client.Reader, ref v1alpha1.ConfigReference) (*unstructured.Unstructured, error) {
	config := ocmconfig.Blank(ref.Resource)
	if err := hub.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, config); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return config, nil
}

// Apply creates the plan's objects, reports each in a line, and returns the pins that it created. A pin that
// is refused stops no other: refused then has the reasons. err is set if the import could not go on.
func (p Plan) Apply(ctx context.Context, hub *hubclient.Client, dryRun hubclient.DryRun, report func(line string)) (created []v1alpha1.AddOnPin, refused []error, err error) {
	writer := hub.Writer(dryRun)
	newVersions := sets.New[v1alpha1.Version]()
	for _, release := range p.Releases {
		if err := writer.Create(ctx, release.DeepCopy()); err != nil {
			return nil, nil, fmt.Errorf("creating the release %s: %w", release.Name, err)
		}
		newVersions.Insert(release.Spec.Version)
		report(fmt.Sprintf("created the release %s from the %s", release.Name, describeConfigs(release.Spec.Configs)))
	}
	for _, pin := range p.Pins {
		var err error
		// In a dry run the hub would refuse a pin of a new version, whose release it has not stored.
		if !dryRun.Enabled() || !newVersions.Has(pin.Spec.DesiredVersion) {
			err = writer.Create(ctx, pin.DeepCopy())
		}
		switch {
		case ctx.Err() != nil:
			return nil, nil, hubclient.ErrInterrupted
		case apierrors.IsAlreadyExists(err):
			report(pin.Namespace + ": has a pin already")
		case err != nil:
			refused = append(refused, fmt.Errorf("%s: %w", pin.Namespace, err))
		default:
			created = append(created, pin)
			report(fmt.Sprintf("%s: pinned %s to %s", pin.Namespace, pin.Name, pin.Spec.DesiredVersion))
		}
	}
	for _, pin := range p.Existing {
		report(fmt.Sprintf("%s: has a pin already, to %s", pin.Namespace, pin.Spec.DesiredVersion))
	}
	return created, append(refused, p.LeftOut...), nil
}
