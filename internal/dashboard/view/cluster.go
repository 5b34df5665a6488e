package view

import (
	"cmp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/calendar"
	"github.com/pinion-fleet/pinion/internal/contents"
	"github.com/pinion-fleet/pinion/internal/pinstate"
	"github.com/pinion-fleet/pinion/internal/request"
	"github.com/pinion-fleet/pinion/internal/veto"
)

// maxClusterHistory bounds the requests that a cluster's page lists.
const maxClusterHistory = 15

// ClusterPage is one cluster.
type ClusterPage struct {
	Name       string            `json:"name"`
	Kubernetes string            `json:"kubernetesVersion,omitempty"`
	Labels     map[string]string `json:"labels,omitempty"`
	// Frozen is true while the cluster's own freeze holds.
	Frozen bool `json:"frozen"`
	// Veto is the one in force, if any.
	Veto *v1alpha1.Veto `json:"veto,omitempty"`
	Pins []PinSummary   `json:"pins"`
	// Profiles says how it stands towards each profile that selects it.
	Profiles []Standing `json:"profiles,omitempty"`
	// NotPinned are the add-ons that have releases, and no pin here.
	NotPinned []string `json:"notPinned,omitempty"`
	// History is that of all its pins, newest first.
	History []Request `json:"history"`
	// Calendar is nil if the viewer may not read what it is made from.
	Calendar *Calendar `json:"calendar,omitempty"`
}

// PinSummary is a pin and how it stands.
type PinSummary struct {
	Cell
	Explanation
	Reason      v1alpha1.Reason    `json:"reason,omitempty"`
	StartedAt   *metav1.Time       `json:"startedAt,omitempty"`
	CompletedAt *metav1.Time       `json:"completedAt,omitempty"`
	Hold        *v1alpha1.Hold     `json:"hold,omitempty"`
	Findings    *v1alpha1.Findings `json:"findings,omitempty"`
	// Profile gave the pin its settings, and Overrides are those of its overrides that gave values.
	Profile   *v1alpha1.RevisionReference `json:"profile,omitempty"`
	Overrides []string                    `json:"overrides,omitempty"`
}

// Request is an entry in an add-on's history.
type Request struct {
	AddOn string `json:"addOn"`
	v1alpha1.HistoryEntry
}

// PinPage is one add-on on one cluster.
type PinPage struct {
	Cluster string `json:"cluster"`
	AddOn   string `json:"addOn"`
	// Pin is nil if the add-on could be pinned here, and is not.
	Pin    *PinSummary             `json:"pin,omitempty"`
	Status v1alpha1.AddOnPinStatus `json:"status,omitzero"`
	// Contents are what runs: by the cluster's account, and otherwise by the release's.
	Contents v1alpha1.Contents `json:"contents,omitzero"`
	// Rollout names the last one that edited the pin, if the viewer may see it.
	Rollout string `json:"rollout,omitempty"`
	// ProfileExists is true if the viewer may see the pin's profile.
	ProfileExists bool `json:"profileExists,omitempty"`
	// Standings has the cluster's profiles that have the add-on otherwise, and only that add-on of each.
	Standings []Standing `json:"standings,omitempty"`
	// Versions are those that may be pinned, highest first.
	Versions []v1alpha1.Version `json:"versions,omitempty"`
	// RollbackTo is where a rollback would go, if anywhere.
	RollbackTo v1alpha1.Version `json:"rollbackTo,omitempty"`
	// RollbackRestores names the settings that would change with it.
	RollbackRestores []string  `json:"rollbackRestores,omitempty"`
	History          []Request `json:"history"`
	Calendar         *Calendar `json:"calendar,omitempty"`
}

func summarize(pin *v1alpha1.AddOnPin, now time.Time) PinSummary {
	status := pinstate.Latest(pin)
	s := PinSummary{
		Cell: cellOf(pin, now), Explanation: explain(pin),
		Reason: status.Reason, StartedAt: status.StartedAt, CompletedAt: status.CompletedAt, Findings: status.Findings,
	}
	if s.Held {
		s.Hold = pin.Spec.Hold
	}
	if s.Profile = pin.Spec.Profile.Reference(); s.Profile != nil {
		for _, layer := range pin.Spec.Profile.Layers {
			if layer.Override != "" {
				s.Overrides = append(s.Overrides, layer.Override)
			}
		}
	}
	return s
}

func historyOf(pin *v1alpha1.AddOnPin) []Request {
	history := []Request{}
	for _, entry := range pin.Status.History {
		history = append(history, Request{pin.Name, entry})
	}
	return history
}

// ClusterPage returns a cluster's page, or false if the viewer sees no such cluster.
func (f *Fleet) ClusterPage(name string, now time.Time) (ClusterPage, bool) {
	c := f.Cluster(name)
	if c == nil {
		return ClusterPage{}, false
	}
	page := ClusterPage{Name: name, Kubernetes: c.Kubernetes, Labels: c.Labels, Pins: []PinSummary{}, History: []Request{}, Calendar: f.calendar(c, "", now)}
	if i := slices.IndexFunc(f.Schedules, func(s *calendar.Schedule) bool { return s.Name == v1alpha1.FreezePrefix+name }); i >= 0 {
		_, page.Frozen = calendar.Calendar{f.Schedules[i]}.Blocker(now)
	}
	page.Profiles, page.Veto = f.standings(c), veto.OnPin(c.Pin(v1alpha1.AgentName), now)
	unpinned := f.addOnsWithReleases()
	for _, pin := range c.Pins {
		page.Pins, page.History = append(page.Pins, summarize(pin, now)), append(page.History, historyOf(pin)...)
		unpinned.Delete(pin.Name)
	}
	page.NotPinned = sets.List(unpinned)
	slices.SortFunc(page.Pins, func(a, b PinSummary) int {
		return cmp.Or(cmp.Compare(a.State.Rank(), b.State.Rank()), strings.Compare(a.AddOn, b.AddOn))
	})
	when := func(r Request) time.Time { return cmp.Or(r.StartedAt, r.CompletedAt, &metav1.Time{Time: now}).Time }
	slices.SortStableFunc(page.History, func(a, b Request) int { return cmp.Or(when(b).Compare(when(a)), strings.Compare(a.AddOn, b.AddOn)) })
	page.History = page.History[:min(len(page.History), maxClusterHistory)]
	return page, true
}

// PinPage returns the page of an add-on on a cluster, or false if the viewer sees no such thing.
func (f *Fleet) PinPage(cluster, addOn string, now time.Time) (PinPage, bool) {
	c := f.Cluster(cluster)
	if c == nil {
		return PinPage{}, false
	}
	page := PinPage{Cluster: cluster, AddOn: addOn, Versions: f.releasesOf(addOn).Valid(), History: []Request{}, Calendar: f.calendar(c, addOn, now)}
	for _, s := range f.standings(c) {
		if s.AddOns = slices.DeleteFunc(s.AddOns, func(a AddOnStanding) bool { return a.AddOn != addOn }); len(s.AddOns) > 0 {
			s.State = s.AddOns[0].State
			page.Standings = append(page.Standings, s)
		}
	}
	pin := c.Pin(addOn)
	if pin == nil {
		return page, len(page.Versions)+len(page.Standings) > 0
	}
	page.Pin, page.Status, page.History = new(summarize(pin, now)), pinstate.Latest(pin), historyOf(pin)
	page.Contents = contents.NewIndex(f.Releases).Pinned(pin).Contents
	if given := pin.Spec.Profile; given != nil {
		_, page.ProfileExists = f.Profile(given.Name)
	}
	if claim, _ := pin.Claim(); claim != nil && f.Rollout(claim.Rollout) != nil {
		page.Rollout = claim.Rollout
	}
	if back, _ := request.RollbackOf(pin); back.To != nil {
		page.RollbackTo, page.RollbackRestores = back.To.Version, back.Settings
	}
	return page, true
}
