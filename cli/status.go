package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/hubclient"
)

func (a *app) statusCommand() *cobra.Command {
	var (
		view  statusView
		watch bool
	)
	cmd := &cobra.Command{
		Use:   "status [ADDON]",
		Short: "Show the fleet: clusters by add-ons",
		Long: `Show the version of each add-on on each cluster or, given an add-on, its state on each.

Pins that are not at their target are explained below the table, as are add-ons that run on
after their pin was deleted. It warns of clusters that lack a maintenance window while others have one.`,
		Example: `  pinion status
  pinion status hello --watch`,
		Args:              arguments("[ADDON]"),
		ValidArgsFunction: a.completeArguments(suggestAddOns),
		RunE: a.withHub(func(ctx context.Context, hub *hubclient.Client, args []string) error {
			if len(args) > 0 {
				view.scope.AddOn = args[0]
			}
			all, err := pinsToShow(ctx, hub, view.scope)
			if err != nil {
				return err
			}
			pins, unpinned := view.scope.Split(all)
			if err := a.warnOfMissingWindows(ctx, hub, keysOf(pins)); err != nil {
				return err
			}
			switch {
			case watch:
				events, stop := hub.WatchPins(ctx, view.scope.WithAgents()...)
				defer stop()
				return a.followStatus(ctx, view, events, newScreen(a.Out))
			case view.output.structured():
				fmt.Fprint(a.ErrOut, paragraph(unpinnedLines(unpinned)))
				return view.output.print(a.Out, listOf(pins))
			case len(pins)+len(unpinned) == 0:
				fmt.Fprint(a.ErrOut, view.text(nil, a.clock.Now()))
			default:
				fmt.Fprint(a.Out, view.text(all, a.clock.Now()))
			}
			return nil
		}),
	}
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "keep showing changes until interrupted")
	cmd.Flags().StringVar(&view.scope.Cluster, "cluster", "", "show only this managed cluster")
	completeFlag(cmd, "cluster", a.complete(suggestClusters))
	view.output.addFlag(cmd, formatWide)
	return cmd
}

// pinsToShow lists a scope with its agents' pins, and refuses one that is empty because it is misspelt.
func pinsToShow(ctx context.Context, hub *hubclient.Client, s hubclient.Scope) ([]v1alpha1.AddOnPin, error) {
	all, err := hub.Pins(ctx, s.WithAgents()...)
	if apierrors.IsForbidden(err) && s.Cluster == "" {
		return nil, fmt.Errorf("%w: name one of your clusters with --cluster", err)
	}
	if pins, unpinned := s.Split(all); err != nil || len(pins)+len(unpinned) > 0 {
		return all, err
	}
	if s.Cluster != "" {
		err = hub.CheckClusters(ctx, s.Cluster)
	}
	if err == nil && s.AddOn != "" {
		err = hub.CheckAddOn(ctx, s.AddOn)
	}
	return all, err
}

func keysOf(pins []v1alpha1.AddOnPin) (keys []client.ObjectKey) {
	for i := range pins {
		keys = append(keys, client.ObjectKeyFromObject(&pins[i]))
	}
	return keys
}

func scopeOf(pin *v1alpha1.AddOnPin) hubclient.Scope {
	return hubclient.Scope{Cluster: pin.Namespace, AddOn: pin.Name}
}
