package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/conditions"
	"github.com/pinion-fleet/pinion/internal/describe"
	"github.com/pinion-fleet/pinion/internal/hubclient"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/pinstate"
	"github.com/pinion-fleet/pinion/internal/version"
)

// statusView is what pinion status shows, and how.
type statusView struct {
	scope  hubclient.Scope
	output format
}

// text shows the sorted pins of the view's hubclient.Scope and of its agents.
func (v statusView) text(all []v1alpha1.AddOnPin, now time.Time) string {
	pins, unpinned := v.scope.Split(all)
	unpinnedText := paragraph(unpinnedLines(unpinned))
	var text string
	switch {
	case len(pins)+len(unpinned) == 0:
		return "No pins yet. Create one with pinion pin ADDON VERSION --cluster NAME.\n"
	case len(pins) == 0:
		return "No pins.\n" + unpinnedText
	case v.output == formatWide:
		return pinTable(pins, v.output, now, clusterColumn, addOnColumn) + unpinnedText
	case v.scope.AddOn != "":
		text = pinTable(pins, v.output, now, clusterColumn)
	default:
		text = fleetTable(pins, unpinned)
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
	return text + paragraph(append([]string{countsLine(pins)}, notes...)) + unpinnedText
}

type pinColumn = column[v1alpha1.AddOnPin]

var (
	clusterColumn = pinColumn{"CLUSTER", clusterOf}
	addOnColumn   = pinColumn{"ADD-ON", addOnOf}
)

// pinTable has a row for each pin, which the key columns identify.
func pinTable(pins []v1alpha1.AddOnPin, output format, now time.Time, keys ...pinColumn) string {
	type pin = v1alpha1.AddOnPin
	conditionColumn := func(kind string) pinColumn {
		return pinColumn{strings.ToUpper(kind), func(p pin) string { return string(conditions.Get(p.Status.Conditions, kind).Status) }}
	}
	columns := slices.Concat(keys, []pinColumn{
		{"DESIRED", func(p pin) string { return string(version.Canonical(p.Spec.DesiredVersion)) }},
		{"CURRENT", func(p pin) string { return string(p.Status.CurrentVersion) }},
		{"OPERATION", func(p pin) string { return string(pinstate.Latest(&p).Operation) }},
		{"STATE", func(p pin) string { return string(pinstate.Latest(&p).State) }},
		conditionColumn(v1alpha1.ConditionAvailable),
		conditionColumn(v1alpha1.ConditionReachable),
		{"SINCE", func(p pin) string {
			status := pinstate.Latest(&p)
			return describe.Ago(cmp.Or(status.CompletedAt, status.StartedAt), now)
		}},
	})
	if output == formatWide {
		columns = append(columns,
			pinColumn{"PREVIOUS", func(p pin) string { return string(p.Status.PreviousVersion) }},
			pinColumn{"REASON", func(p pin) string { return string(pinstate.Latest(&p).Reason) }},
			pinColumn{"MESSAGE", func(p pin) string { return cmp.Or(describe.Account(&p), p.Status.Message) }})
	}
	return table(pins, columns)
}

// fleetTable has a row for each cluster and a column for each add-on.
func fleetTable(pins []v1alpha1.AddOnPin, unpinned []pinstate.Unpinned) string {
	cells := make(map[hubclient.Scope]string, len(pins))
	for i := range pins {
		cells[scopeOf(&pins[i])] = describe.Brief(&pins[i])
	}
	for _, u := range unpinned {
		cells[hubclient.Scope{Cluster: u.Cluster, AddOn: u.AddOn}] = unpinnedVersion(u) + " (unpinned)"
	}
	columns := []column[string]{{"CLUSTER", func(cluster string) string { return cluster }}}
	for _, addOn := range distinct(slices.Collect(maps.Keys(cells)), func(s hubclient.Scope) string { return s.AddOn }) {
		columns = append(columns, column[string]{strings.ToUpper(addOn), func(cluster string) string { return cells[hubclient.Scope{Cluster: cluster, AddOn: addOn}] }})
	}
	return table(distinct(pins, clusterOf), columns)
}

// countsLine counts pins as an AddOnCatalog does: an unreachable one counts as nothing else.
func countsLine(pins []v1alpha1.AddOnPin) string {
	counts := map[pinstate.State]int{}
	for i := range pins {
		counts[pinstate.Of(&pins[i]).Counted]++
	}
	var parts []string
	for _, state := range pinstate.CountedStates {
		if counts[state] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[state], describe.State(v1alpha1.State(state))))
		}
	}
	return fmt.Sprintf("%s: %s.", message.Count(len(pins), "pin"), strings.Join(parts, ", "))
}

// pinLine is a pin's report, for a list that mixes clusters and add-ons.
func pinLine(p *v1alpha1.AddOnPin) string {
	return fmt.Sprintf("%s/%s: %s", p.Namespace, p.Name, describe.Report(p))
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

func addOnOf(p v1alpha1.AddOnPin) string { return p.Name }

func clusterOf(p v1alpha1.AddOnPin) string { return p.Namespace }
