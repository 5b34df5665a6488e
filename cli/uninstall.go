package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/pinstate"
	"github.com/pinion-fleet/pinion/internal/plan"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/request"
)

func (a *app) uninstallCommand() *cobra.Command {
	var (
		f          changeFlags
		whenUnused bool
	)
	cmd := &cobra.Command{
		Use:   "uninstall ADDON --cluster NAME",
		Short: "Remove an add-on from clusters, and then its pin",
		Long: `Remove an add-on from clusters, and then its pin. It also removes one that runs unpinned.

It is refused while another add-on requires this one. CRDs, volumes, volume claims and
namespaces stay. To stop managing an add-on and leave it running, delete its pin with
kubectl instead.`,
		Example:           "  pinion uninstall hello --cluster edge-1 --wait",
		Args:              arguments("ADDON"),
		ValidArgsFunction: a.completeArguments(suggestAddOns),
		RunE: func(cmd *cobra.Command, args []string) error {
			u := uninstall{addOn: args[0], whenUnused: whenUnused}
			return a.apply(cmd, f, change{addOn: u.addOn, deletes: true, missing: u.pinForUnpinned, edit: markForUninstall, review: u.checkUnused})
		},
	}
	a.addChangeFlags(cmd, &f)
	f.addForceFlag(cmd)
	cmd.Flags().BoolVar(&whenUnused, "when-unused", false, "if another add-on requires this one, let the uninstall wait until none does, however long that takes")
	return cmd
}

// uninstall is what pinion uninstall was given.
type uninstall struct {
	addOn      string
	whenUnused bool
}

func markForUninstall(pin *v1alpha1.AddOnPin) (string, error) {
	if pin.DeletionTimestamp != nil && !pinstate.Uninstalling(pin) {
		return "", request.ErrDeleting
	}
	pin.Spec.DeletionPolicy = v1alpha1.DeletionUninstall
	// Admission adds the finalizer too. Were it off, the pin would go and leave the add-on.
	if pin.DeletionTimestamp == nil && !slices.Contains(pin.Finalizers, v1alpha1.UninstallFinalizer) {
		pin.Finalizers = append(pin.Finalizers, v1alpha1.UninstallFinalizer)
	}
	if pin.UninstallOnly() {
		return "uninstalling " + pin.Name + ", which runs unpinned", nil
	}
	return "uninstalling " + pin.Name, nil
}

// pinForUnpinned returns a pin that exists only to be deleted, if the add-on runs unpinned
// on the cluster. The uninstall then has the gates and the status of any other.
func (u uninstall) pinForUnpinned(ctx context.Context, h *hub, cluster string) (*v1alpha1.AddOnPin, error) {
	pins, err := h.listPins(ctx, scope{cluster: cluster})
	if err != nil {
		return nil, err
	}
	running := unpinnedAmong(pins, u.addOn)
	if len(running) == 0 {
		return nil, h.noPin(ctx, cluster, u.addOn)
	}
	return &v1alpha1.AddOnPin{
		ObjectMeta: metav1.ObjectMeta{Namespace: cluster, Name: u.addOn, Annotations: map[string]string{v1alpha1.UninstallOnlyAnnotation: "true"}},
		// The field is required, and a cluster cannot always tell the version.
		Spec: v1alpha1.AddOnPinSpec{DesiredVersion: cmp.Or(running[0].Version, "0.0.0")},
	}, nil
}

// checkUnused refuses an uninstall that the hub would hold back for another add-on's sake,
// and then carry out at some later time that nobody chose.
func (u uninstall) checkUnused(ctx context.Context, h *hub, pin *v1alpha1.AddOnPin) ([]string, error) {
	neighbours, err := h.neighbours(ctx, pin)
	if err != nil {
		return nil, fmt.Errorf("cannot tell whether another add-on requires %s: %w", pin.Name, err)
	}
	required := func(by plan.Neighbours) *policy.Refusal { return by.Broken(pin.Name, "", policy.Waived(pin)) }
	staying := slices.DeleteFunc(slices.Clone(neighbours), func(n plan.Neighbour) bool { return pinstate.Uninstalling(n.Pin) })
	if refusal := required(staying); refusal != nil && !u.whenUnused && pin.DeletionTimestamp == nil {
		return nil, fmt.Errorf("%s. Uninstall that first, or give --when-unused to have this wait until nothing requires it", refusal.Finding.Message)
	}
	if refusal := required(neighbours); refusal != nil {
		return []string{refusal.Finding.Message + ", so the uninstall waits until nothing does. To call it off, set the pin's deletionPolicy to Keep"}, nil
	}
	return nil, nil
}

// neighbours returns the other add-ons on a pin's cluster.
func (h *hub) neighbours(ctx context.Context, pin *v1alpha1.AddOnPin) (plan.Neighbours, error) {
	pins, err := h.listPins(ctx, scope{cluster: pin.Namespace})
	if err != nil {
		return nil, err
	}
	releases, err := h.readableReleases(ctx)
	others := make([]*v1alpha1.AddOnPin, len(pins))
	for i := range pins {
		others[i] = &pins[i]
	}
	return plan.NeighboursOf(pin.Name, others, func(addOn string) policy.ReleaseSet { return policy.NewReleaseSet(addOn, releases) }), err
}
