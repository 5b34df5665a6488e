package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
)

// unpinned is an add-on that Pinion installed on a cluster, and whose pin has been deleted.
type unpinned struct {
	cluster string
	v1alpha1.UnpinnedAddOn
}

// unpinnedAmong returns what the agents' pins list as unpinned, for one add-on or, with "", all.
// An agent's list lags behind a new pin, so what has a pin among these is left out.
func unpinnedAmong(pins []v1alpha1.AddOnPin, addOn string) (found []unpinned) {
	pinned := make(map[scope]bool, len(pins))
	for i := range pins {
		pinned[scope{pins[i].Namespace, pins[i].Name}] = true
	}
	for i := range pins {
		for _, listed := range pins[i].Status.Unpinned {
			if cluster := pins[i].Namespace; (addOn == "" || listed.AddOn == addOn) && !pinned[scope{cluster, listed.AddOn}] {
				found = append(found, unpinned{cluster, listed})
			}
		}
	}
	return found
}

// withAgents returns the scopes that hold a scope's pins, and the agents' pins of its clusters.
func (s scope) withAgents() []scope {
	if s.addOn == "" || s.addOn == v1alpha1.AgentName {
		return []scope{s}
	}
	return []scope{s, {s.cluster, v1alpha1.AgentName}}
}

// listWithAgents lists the pins of [scope.withAgents], in the order of [comparePins].
func (h *hub) listWithAgents(ctx context.Context, s scope) (all []v1alpha1.AddOnPin, err error) {
	for _, part := range s.withAgents() {
		pins, err := h.listPins(ctx, part)
		if err != nil {
			return nil, err
		}
		all = append(all, pins...)
	}
	slices.SortFunc(all, comparePins)
	return all, nil
}

// split divides what listWithAgents returns into the scope's own pins and its unpinned add-ons.
func (s scope) split(all []v1alpha1.AddOnPin) ([]v1alpha1.AddOnPin, []unpinned) {
	own := slices.DeleteFunc(slices.Clone(all), func(p v1alpha1.AddOnPin) bool { return !s.covers(&p) })
	return own, unpinnedAmong(all, s.addOn)
}

func (s scope) covers(p *v1alpha1.AddOnPin) bool { return s.addOn == "" || p.Name == s.addOn }

func (u unpinned) version() string { return string(cmp.Or(u.Version, "unknown")) }

// unpinnedLines has a line for each version of an add-on that runs unpinned, and then what to do.
func unpinnedLines(all []unpinned) (lines []string) {
	subject := func(u unpinned) string { return u.AddOn + " " + string(cmp.Or(u.Version, "of an unknown version")) }
	clusters := map[string][]string{}
	for _, u := range all {
		clusters[subject(u)] = append(clusters[subject(u)], u.cluster)
	}
	for _, name := range distinct(all, subject) {
		lines = append(lines, fmt.Sprintf("%s runs unpinned on %s.", name, message.List(clusters[name], maxNamed)))
	}
	if len(lines) > 0 {
		lines = append(lines, "Nothing watches or upgrades an unpinned add-on: pin it again with pinion pin, or remove it with pinion uninstall.")
	}
	return lines
}
