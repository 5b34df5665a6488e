// Package export writes a hub's profiles, releases, pins, catalogs, schedules and mirrors as files for Git. [Read] lists
// the objects, [Inventory.Prepare] chooses and renders them with no I/O, and [Export.Save] writes all
// the files or none. The same objects always give the same bytes, and no file is ever deleted.
package export

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/hubclient"
	"github.com/pinion-fleet/pinion/internal/mirror"
	"github.com/pinion-fleet/pinion/internal/selector"
)

// maxNamed bounds the objects or files that a message lists.
const maxNamed = 10

// Export is the files for Git, before they are saved.
type Export struct {
	// Profiles, Releases, Pins, Catalogs, Schedules and Mirrors count the exported objects.
	Profiles, Releases, Pins, Catalogs, Schedules, Mirrors int
	// LeftOut has a sentence on each group of objects that stay out of Git.
	LeftOut []string
	// Caveats say what could go wrong when the files are applied.
	Caveats []string

	files fileTree
	// partial is true for an export of only some add-ons.
	partial bool
}

// Prepare chooses the objects that belong in Git and renders them: those of some add-ons or, with none, of all.
// It fails if a value looks like a secret.
func (v Inventory) Prepare(addOns []string) (*Export, error) {
	wanted := v.only(addOns)
	chosen, leftOut := wanted.forGit()
	if err := chosen.checkNoSecrets(); err != nil {
		return nil, err
	}
	files, err := chosen.tree()
	if err != nil {
		return nil, err
	}
	return &Export{
		Profiles: len(chosen.profiles), Releases: len(chosen.releases), Pins: len(chosen.pins), Catalogs: len(chosen.catalogs), Schedules: len(chosen.schedules),
		Mirrors: len(chosen.mirrors), LeftOut: leftOut, Caveats: append(chosen.caveats(), wanted.profileCaveats()...), files: files, partial: len(addOns) > 0,
	}, nil
}

// Save puts all the files in dir, or leaves it as it was. It replaces a file with other content only
// if overwrite is set. It returns the other YAML files that lie among the exported ones.
func (e *Export) Save(ctx context.Context, dir string, overwrite bool) (unlisted []string, err error) {
	if e.partial {
		if err := e.files.checkDropsNothing(dir); err != nil {
			return nil, fmt.Errorf("exporting to %s: %w", dir, err)
		}
	}
	return e.files.save(ctx, dir, overwrite)
}

// stored is an object in two forms. Files are made from raw, since a trip
// through Go's types would respell durations and times.
type stored[T any] struct {
	object *T
	raw    *unstructured.Unstructured
}

// Inventory is the objects of the kinds that an export holds.
type Inventory struct {
	pins      []stored[v1alpha1.AddOnPin]
	releases  []stored[v1alpha1.AddOnRelease]
	catalogs  []stored[v1alpha1.AddOnCatalog]
	schedules []stored[v1alpha1.MaintenanceSchedule]
	mirrors   []stored[v1alpha1.ChartMirror]
	profiles  []stored[v1alpha1.AddOnProfile]

	// clusters and placements say which pins the profiles would make again. They are not exported, and clusters is sorted by name.
	clusters   []*clusterv1.ManagedCluster
	placements selector.Placements
	// addOns are those that the export is limited to. None means all.
	addOns []string
}

// Read lists a hub's objects. It reads pins and profiles before releases: a release that they name cannot be deleted, so none is missed.
func Read(ctx context.Context, hub client.Reader) (all Inventory, err error) {
	if all.pins, err = list[v1alpha1.AddOnPin](ctx, hub); err != nil {
		return all, err
	}
	if err = all.readProfiles(ctx, hub); err != nil {
		return all, err
	}
	if all.releases, err = list[v1alpha1.AddOnRelease](ctx, hub); err != nil {
		return all, err
	}
	if all.catalogs, err = list[v1alpha1.AddOnCatalog](ctx, hub); err != nil {
		return all, err
	}
	if all.mirrors, err = list[v1alpha1.ChartMirror](ctx, hub); err != nil {
		return all, err
	}
	all.schedules, err = list[v1alpha1.MaintenanceSchedule](ctx, hub)
	return all, err
}

func list[T any](ctx context.Context, hub client.Reader) (items []stored[T], err error) {
	const pageSize = 500
	empty := &unstructured.UnstructuredList{}
	empty.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(reflect.TypeFor[T]().Name() + "List"))
	err = hubclient.Each(ctx, hub, empty, pageSize, func(raw *unstructured.Unstructured) error {
		item := stored[T]{object: new(T), raw: raw}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(raw.Object, item.object); err != nil {
			return fmt.Errorf("reading %s: %w", item.name(), err)
		}
		items = append(items, item)
		return nil
	})
	return items, err
}

// name is NAME, or CLUSTER/NAME for a pin.
func (s stored[T]) name() string {
	if cluster := s.raw.GetNamespace(); cluster != "" {
		return cluster + "/" + s.raw.GetName()
	}
	return s.raw.GetName()
}

func objectsOf[T any](items []stored[T]) (objects []T) {
	for _, item := range items {
		objects = append(objects, *item.object)
	}
	return objects
}

func filter[T any](items []stored[T], wanted func(*T) bool) []stored[T] {
	return slices.DeleteFunc(slices.Clone(items), func(s stored[T]) bool { return !wanted(s.object) })
}

// covers reports whether the export is for an add-on.
func (v Inventory) covers(addOn string) bool {
	return len(v.addOns) == 0 || v1alpha1.Includes(v.addOns, addOn)
}

// only returns what concerns the add-ons. None means all.
func (v Inventory) only(addOns []string) Inventory {
	if len(addOns) == 0 {
		return v
	}
	named := func(addOn string) bool { return v1alpha1.Includes(addOns, addOn) }
	// An instance needs the releases, the catalog and the schedules of its add-on.
	needed := func(addOn string) bool {
		return named(addOn) || slices.ContainsFunc(addOns, func(name string) bool { return v1alpha1.BaseAddOn(name) == addOn })
	}
	return Inventory{
		clusters: v.clusters, placements: v.placements, addOns: addOns,
		profiles: filter(v.profiles, func(p *v1alpha1.AddOnProfile) bool {
			return slices.ContainsFunc(p.Spec.AddOns, func(a v1alpha1.ProfileAddOn) bool { return named(a.Name) })
		}),
		pins:     filter(v.pins, func(p *v1alpha1.AddOnPin) bool { return named(p.Name) }),
		releases: filter(v.releases, func(r *v1alpha1.AddOnRelease) bool { return needed(r.Spec.AddOn) }),
		catalogs: filter(v.catalogs, func(c *v1alpha1.AddOnCatalog) bool { return needed(c.Name) }),
		mirrors: filter(v.mirrors, func(m *v1alpha1.ChartMirror) bool {
			return slices.ContainsFunc(v.releases, func(r stored[v1alpha1.AddOnRelease]) bool {
				release := &r.object.Spec
				return needed(release.AddOn) && release.Helm != nil && mirror.Covers(&m.Spec, release.Helm.ChartSource)
			})
		}),
		schedules: filter(v.schedules, func(s *v1alpha1.MaintenanceSchedule) bool {
			return len(s.Spec.AddOns) == 0 || slices.ContainsFunc(s.Spec.AddOns, needed)
		}),
	}
}
