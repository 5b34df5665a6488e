package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/hubclient"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/pinstate"
)

// statusView is what pinion status shows, and how.
type statusView struct {
	scope  hubclient.Scope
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
				view.scope.AddOn = args[0]
			}
			h, err := a.connect()
			if err != nil {
				return err
			}
			all, err := pinsToShow(cmd.Context(), h, view.scope)
			if err != nil {
				return err
			}
			pins, running := view.scope.Split(all)
			if err := a.warnOfMissingWindows(cmd.Context(), h, keysOf(pins)); err != nil {
				return err
			}
			switch {
			case watch:
				events, stop := h.WatchPins(cmd.Context(), view.scope.WithAgents()...)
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
	cmd.Flags().StringVar(&view.scope.Cluster, "cluster", "", "show only this managed cluster")
	completeFlag(cmd, "cluster", a.complete(suggestClusters))
	view.output.addFlag(cmd, formatWide)
	return cmd
}

// pinsToShow lists a scope with its agents' pins, and refuses one that is empty because it is misspelt.
func pinsToShow(ctx context.Context, h *hubclient.Client, s hubclient.Scope) ([]v1alpha1.AddOnPin, error) {
	all, err := h.Pins(ctx, s.WithAgents()...)
	if apierrors.IsForbidden(err) && s.Cluster == "" {
		return nil, fmt.Errorf("%w: name one of your clusters with --cluster", err)
	}
	if pins, running := s.Split(all); err != nil || len(pins)+len(running) > 0 {
		return all, err
	}
	if s.Cluster != "" {
		err = h.CheckClusters(ctx, s.Cluster)
	}
	if err == nil && s.AddOn != "" {
		err = h.CheckAddOn(ctx, s.AddOn)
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

// text shows the sorted pins of the view's hubclient.Scope and of its agents.
func (v statusView) text(all []v1alpha1.AddOnPin, now time.Time) string {
	pins, running := v.scope.Split(all)
	unpinnedText := paragraph(unpinnedLines(running))
	var text string
	switch {
	case len(pins)+len(running) == 0:
		return "No pins yet. Create one with pinion pin ADDON VERSION --cluster NAME.\n"
	case len(pins) == 0:
		return "No pins.\n" + unpinnedText
	case v.output == formatWide:
		return pinTable(pins, v.output, now, clusterColumn, addOnColumn) + unpinnedText
	case v.scope.AddOn != "":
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

// unpinnedLines has a line for each version of an add-on that runs unpinned, and then what to do.
func unpinnedLines(all []pinstate.Unpinned) (lines []string) {
	subject := func(u pinstate.Unpinned) string {
		return u.AddOn + " " + string(cmp.Or(u.Version, "of an unknown version"))
	}
	clusters := map[string][]string{}
	for _, u := range all {
		clusters[subject(u)] = append(clusters[subject(u)], u.Cluster)
	}
	for _, name := range distinct(all, subject) {
		lines = append(lines, fmt.Sprintf("%s runs unpinned on %s.", name, message.List(clusters[name], maxNamed)))
	}
	if len(lines) > 0 {
		lines = append(lines, "Nothing watches or upgrades an unpinned add-on: pin it again with pinion pin, or remove it with pinion uninstall.")
	}
	return lines
}

func unpinnedVersion(u pinstate.Unpinned) string { return string(cmp.Or(u.Version, "unknown")) }
