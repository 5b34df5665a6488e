package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/hubclient"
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
			return a.apply(cmd, f, change{addOn: u.addOn, deletes: true, newPin: u.pinForUnpinned, edit: request.Uninstall, review: u.checkUnused})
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

// pinForUnpinned returns a pin to delete, if the add-on runs unpinned on the cluster.
func (u uninstall) pinForUnpinned(ctx context.Context, hub *hubclient.Client, cluster string) (*v1alpha1.AddOnPin, error) {
	pins, err := hub.Pins(ctx, hubclient.Scope{Cluster: cluster})
	if err != nil {
		return nil, err
	}
	unpinned := pinstate.UnpinnedAmong(pins, u.addOn)
	if len(unpinned) == 0 {
		return nil, hub.NoPinError(ctx, cluster, u.addOn)
	}
	return request.UninstallOnlyPin(unpinned[0]), nil
}

func (u uninstall) checkUnused(ctx context.Context, hub *hubclient.Client, pin *v1alpha1.AddOnPin) (warnings []string, err error) {
	pins, pinsErr := hub.Pins(ctx, hubclient.Scope{Cluster: pin.Namespace})
	releases, releasesErr := hub.ReadableReleases(ctx)
	if err := cmp.Or(pinsErr, releasesErr); err != nil {
		return nil, fmt.Errorf("cannot tell whether another add-on requires %s: %w", pin.Name, err)
	}
	others := make([]*v1alpha1.AddOnPin, len(pins))
	for i := range pins {
		others[i] = &pins[i]
	}
	neighbours := plan.NeighboursOf(pin.Name, others, func(addOn string) policy.ReleaseSet { return policy.NewReleaseSet(addOn, releases) })
	return request.CheckUnused(pin, neighbours, u.whenUnused)
}
