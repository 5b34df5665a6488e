package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
)

func (a *app) exportCommand() *cobra.Command {
	var (
		addOns    []string
		overwrite bool
	)
	cmd := &cobra.Command{
		Use:   "export DIR",
		Short: "Write the fleet's releases, pins, catalogs and schedules as files for Git",
		Long: `Write the fleet's releases, pins, catalogs and schedules as files for Git.

DIR/hub holds what pins depend on, and DIR/clusters the pins. Apply both, in that order, with
  kubectl apply --server-side -k DIR

It changes nothing on the hub, and deletes no file. It says what it leaves out.
It writes nothing while a value looks like a secret.
With --addon it refuses a folder whose kustomizations list more than it exports, such as a full export.`,
		Example: "  pinion export fleet\n  pinion export fleet --overwrite\n  pinion export hello-only --addon hello",
		Args:    arguments("DIR"),
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			return nil, cobra.ShellCompDirectiveFilterDirs
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, dir := cmd.Context(), args[0]
			switch {
			case dir == "":
				return errors.New("DIR is empty: give a folder, or . for this one")
			case cmd.Flags().Changed("addon") && len(addOns) == 0:
				return errors.New("--addon is empty: give an add-on, or leave it out for all")
			}
			h, err := a.connect()
			if err != nil {
				return err
			}
			for _, addOn := range addOns {
				if err := h.checkAddOn(ctx, addOn); err != nil {
					return err
				}
			}
			all, err := h.inventory(ctx, a.connection.timeout)
			if err != nil {
				return h.explain(err)
			}
			chosen, leftOut := all.only(addOns).forGit()
			if err := chosen.checkNoSecrets(); err != nil {
				return err
			}
			files, err := chosen.tree()
			if err != nil {
				return err
			}
			if len(addOns) > 0 {
				if err := files.checkDropsNothing(dir); err != nil {
					return fmt.Errorf("exporting to %s: %w", dir, err)
				}
			}
			unlisted, err := files.save(ctx, dir, overwrite)
			if err != nil {
				return err
			}
			fmt.Fprintf(a.Out, "Exported %s, %s, %s and %s to %s.\n%s",
				message.Count(len(chosen.releases), "release"), message.Count(len(chosen.pins), "pin"),
				message.Count(len(chosen.catalogs), "catalog"), message.Count(len(chosen.schedules), "schedule"), message.Clean(dir), paragraph(leftOut))
			for _, caveat := range chosen.caveats() {
				a.warn("%s", caveat)
			}
			if len(unlisted) > 0 {
				a.warn("no exported kustomization lists %s. Delete them, or add them to one", message.List(unlisted, maxNamed))
			}
			return nil
		},
	}
	cmd.Flags().StringSliceVar(&addOns, "addon", nil, "export only these add-ons, and the schedules that cover them")
	cmd.Flags().BoolVar(&overwrite, "overwrite", false, "replace files that have other content")
	return cmd
}

// stored is an object in two forms. Files are made from raw, since a trip
// through Go's types would respell durations and times.
type stored[T any] struct {
	object *T
	raw    *unstructured.Unstructured
}

// inventory is the objects of the kinds that an export holds.
type inventory struct {
	pins      []stored[v1alpha1.AddOnPin]
	releases  []stored[v1alpha1.AddOnRelease]
	catalogs  []stored[v1alpha1.AddOnCatalog]
	schedules []stored[v1alpha1.MaintenanceSchedule]
}

// inventory reads pins before releases: a pinned release cannot be deleted, so none is missed.
func (h *hub) inventory(ctx context.Context, timeout time.Duration) (all inventory, err error) {
	config := rest.CopyConfig(h.config)
	config.Timeout = timeout
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return all, err
	}
	if all.pins, err = listStored[v1alpha1.AddOnPin](ctx, client, "addonpins"); err != nil {
		return all, err
	}
	if all.releases, err = listStored[v1alpha1.AddOnRelease](ctx, client, "addonreleases"); err != nil {
		return all, err
	}
	if all.catalogs, err = listStored[v1alpha1.AddOnCatalog](ctx, client, "addoncatalogs"); err != nil {
		return all, err
	}
	all.schedules, err = listStored[v1alpha1.MaintenanceSchedule](ctx, client, "maintenanceschedules")
	return all, err
}

func listStored[T any](ctx context.Context, client dynamic.Interface, resource string) (items []stored[T], err error) {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return client.Resource(v1alpha1.GroupVersion.WithResource(resource)).List(ctx, options)
	})
	err = pages.EachListItemWithAlloc(ctx, metav1.ListOptions{}, func(o runtime.Object) error {
		raw, ok := o.(*unstructured.Unstructured)
		if !ok {
			return fmt.Errorf("the list of %s holds a %T", resource, o)
		}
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

func where[T any](items []stored[T], wanted func(*T) bool) []stored[T] {
	return slices.DeleteFunc(slices.Clone(items), func(s stored[T]) bool { return !wanted(s.object) })
}

// only returns what concerns the add-ons. None means all.
func (v inventory) only(addOns []string) inventory {
	if len(addOns) == 0 {
		return v
	}
	named := func(addOn string) bool { return slices.Contains(addOns, addOn) }
	return inventory{
		pins:     where(v.pins, func(p *v1alpha1.AddOnPin) bool { return named(p.Name) }),
		releases: where(v.releases, func(r *v1alpha1.AddOnRelease) bool { return named(r.Spec.AddOn) }),
		catalogs: where(v.catalogs, func(c *v1alpha1.AddOnCatalog) bool { return named(c.Name) }),
		schedules: where(v.schedules, func(s *v1alpha1.MaintenanceSchedule) bool {
			return len(s.Spec.AddOns) == 0 || slices.ContainsFunc(s.Spec.AddOns, named)
		}),
	}
}
