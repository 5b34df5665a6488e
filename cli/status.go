package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/describe"
)

// statusView is what pinion status shows, and how.
type statusView struct {
	scope  scope
	output format
}

func (a *app) statusCommand() *cobra.Command {
	var (
		view  statusView
		watch bool
	)
	cmd := &cobra.Command{
		Use:   "status [ADDON]",
		Short: "Show the fleet: clusters by add-ons",
		Long: `Show the version of each add-on on each cluster or, given an add-on, its state on each.

Pins that are not at their target are explained below the table.`,
		Example: `  pinion status
  pinion status hello --watch`,
		Args:              arguments("[ADDON]"),
		ValidArgsFunction: a.completeArguments(suggestAddOns),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				view.scope.addOn = args[0]
			}
			h, err := a.connect()
			if err != nil {
				return err
			}
			pins, err := h.pinsToShow(cmd.Context(), view.scope)
			switch {
			case err != nil:
				return err
			case watch:
				events, stop := h.watchPins(cmd.Context(), view.scope)
				defer stop()
				return a.followStatus(cmd.Context(), view, events, newScreen(a.Out))
			case view.output.structured():
				return view.output.print(a.Out, listOf(pins))
			case len(pins) == 0:
				fmt.Fprint(a.ErrOut, view.text(nil, a.clock.Now()))
			default:
				fmt.Fprint(a.Out, view.text(pins, a.clock.Now()))
			}
			return nil
		},
	}
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "keep showing changes until interrupted")
	cmd.Flags().StringVar(&view.scope.cluster, "cluster", "", "show only this managed cluster")
	completeFlag(cmd, "cluster", a.complete(suggestClusters))
	view.output.addFlag(cmd, formatWide)
	return cmd
}

// pinsToShow lists a scope, and refuses one that is empty because it is misspelt.
func (h *hub) pinsToShow(ctx context.Context, s scope) ([]v1alpha1.AddOnPin, error) {
	pins, err := h.listPins(ctx, s)
	if apierrors.IsForbidden(err) && s.cluster == "" {
		return nil, fmt.Errorf("%w: name one of your clusters with --cluster", err)
	}
	if err == nil && len(pins) == 0 && s.cluster != "" {
		err = h.checkCluster(ctx, s.cluster)
	}
	if err == nil && len(pins) == 0 && s.addOn != "" {
		err = h.checkAddOn(ctx, s.addOn)
	}
	return pins, err
}

// text shows sorted pins.
func (v statusView) text(pins []v1alpha1.AddOnPin, now time.Time) string {
	var text string
	switch {
	case len(pins) == 0:
		return "No pins yet. Create one with pinion pin ADDON VERSION --cluster NAME.\n"
	case v.output == formatWide:
		return pinTable(pins, v.output, now, clusterColumn, addOnColumn)
	case v.scope.addOn != "":
		text = pinTable(pins, v.output, now, clusterColumn)
	default:
		text = fleetTable(pins)
	}
	var notes []string
	for i := range pins {
		if p := &pins[i]; !describe.AtTarget(p) {
			notes = append(notes, pinLine(p))
		}
	}
	if more := len(notes) - maxNamed; more > 0 {
		notes = append(notes[:maxNamed], fmt.Sprintf("... and %d more: see them with -o wide.", more))
	}
	return text + paragraph(append([]string{tally(pins)}, notes...))
}
