package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/pinstate"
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

Pins that are not at their target are explained below the table, as are add-ons that run on
after their pin was deleted. It warns of clusters that lack a maintenance window while others have one.`,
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
			all, err := h.pinsToShow(cmd.Context(), view.scope)
			if err != nil {
				return err
			}
			pins, running := view.scope.split(all)
			if err := a.warnOfWindowless(cmd.Context(), h, scopesOf(pins)); err != nil {
				return err
			}
			switch {
			case watch:
				events, stop := h.watchPins(cmd.Context(), view.scope.withAgents()...)
				defer stop()
				return a.followStatus(cmd.Context(), view, events, newScreen(a.Out))
			case view.output.structured():
				fmt.Fprint(a.ErrOut, paragraph(unpinnedLines(running)))
				return view.output.print(a.Out, listOf(pins))
			case len(pins)+len(running) == 0:
				fmt.Fprint(a.ErrOut, view.text(nil, a.clock.Now()))
			default:
				fmt.Fprint(a.Out, view.text(all, a.clock.Now()))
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

// pinsToShow lists a scope with its agents' pins, and refuses one that is empty because it is misspelt.
func (h *hub) pinsToShow(ctx context.Context, s scope) ([]v1alpha1.AddOnPin, error) {
	all, err := h.listWithAgents(ctx, s)
	if apierrors.IsForbidden(err) && s.cluster == "" {
		return nil, fmt.Errorf("%w: name one of your clusters with --cluster", err)
	}
	if pins, running := s.split(all); err != nil || len(pins)+len(running) > 0 {
		return all, err
	}
	if s.cluster != "" {
		err = h.checkCluster(ctx, s.cluster)
	}
	if err == nil && s.addOn != "" {
		err = h.checkAddOn(ctx, s.addOn)
	}
	return all, err
}

func scopesOf(pins []v1alpha1.AddOnPin) []scope {
	scopes := make([]scope, len(pins))
	for i := range pins {
		scopes[i] = scope{pins[i].Namespace, pins[i].Name}
	}
	return scopes
}

// text shows the sorted pins of the view's scope and of its agents.
func (v statusView) text(all []v1alpha1.AddOnPin, now time.Time) string {
	pins, running := v.scope.split(all)
	unpinnedText := paragraph(unpinnedLines(running))
	var text string
	switch {
	case len(pins)+len(running) == 0:
		return "No pins yet. Create one with pinion pin ADDON VERSION --cluster NAME.\n"
	case len(pins) == 0:
		return "No pins.\n" + unpinnedText
	case v.output == formatWide:
		return pinTable(pins, v.output, now, clusterColumn, addOnColumn) + unpinnedText
	case v.scope.addOn != "":
		text = pinTable(pins, v.output, now, clusterColumn)
	default:
		text = fleetTable(pins, running)
	}
	var notes []string
	for i := range pins {
		if p := &pins[i]; !pinstate.AtTarget(p) {
			notes = append(notes, pinLine(p))
		}
	}
	if more := len(notes) - maxNamed; more > 0 {
		notes = append(notes[:maxNamed], fmt.Sprintf("... and %d more: see them with -o wide.", more))
	}
	return text + paragraph(append([]string{tally(pins)}, notes...)) + unpinnedText
}
