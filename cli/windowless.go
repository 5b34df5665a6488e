package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/internal/calendar"
	"github.com/pinion-fleet/pinion/internal/message"
)

// warnOfWindowless names the clusters of a selection that have no maintenance window while
// others have one, as happens when a label is mistyped. It says nothing to a user who may
// not read schedules and clusters.
func (a *app) warnOfWindowless(ctx context.Context, h *hub, selection []scope) error {
	if len(distinct(selection, func(s scope) string { return s.cluster })) < 2 {
		return nil
	}
	schedules, err := h.compiledSchedules(ctx, a.clock.Now())
	if err != nil || !calendar.Calendar(schedules).HasWindows() {
		return unlessForbidden(err)
	}
	clusters, err := h.metadata.Resource(managedClusters).List(ctx, metav1.ListOptions{})
	if err != nil {
		return unlessForbidden(h.explain(err))
	}
	labels := make(map[string]map[string]string, len(clusters.Items))
	for _, cluster := range clusters.Items {
		labels[cluster.Name] = cluster.Labels
	}
	for _, line := range windowlessLines(selection, schedules, labels) {
		a.warn("%s", line)
	}
	return nil
}

// windowlessLines compares each add-on's clusters with one another, since a schedule may be
// for some add-ons only. Add-ons that lack a window on the same clusters share a line.
func windowlessLines(selection []scope, schedules []*calendar.Schedule, labels map[string]map[string]string) (lines []string) {
	windowless, hasWindowSomewhere := map[string][]string{}, map[string]bool{}
	for _, s := range selection {
		switch c := calendar.For(schedules, s.cluster, labels[s.cluster], s.addOn); {
		case c.HasWindows():
			hasWindowSomewhere[s.addOn] = true
		case c.Unreadable() == nil: // an unreadable schedule keeps its clusters closed
			windowless[s.addOn] = append(windowless[s.addOn], s.cluster)
		}
	}
	addOnsOn := map[string][]string{}
	for _, addOn := range slices.Sorted(maps.Keys(windowless)) {
		if hasWindowSomewhere[addOn] {
			clusters := strings.Join(slices.Sorted(slices.Values(windowless[addOn])), ",")
			addOnsOn[clusters] = append(addOnsOn[clusters], addOn)
		}
	}
	for _, clusters := range slices.Sorted(maps.Keys(addOnsOn)) {
		lines = append(lines, fmt.Sprintf("no maintenance window covers %s, so %s may change there at any hour, unlike on other clusters. "+
			"If that is a mistake, check the clusters' labels against the schedules",
			message.List(strings.Split(clusters, ","), maxNamed), message.List(addOnsOn[clusters], 3)))
	}
	return lines
}
