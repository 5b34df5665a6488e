package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/request"
)

const (
	// maxPlanRows is the most changes that get a row each, unless the output is wide.
	maxPlanRows = 30
	// maxDiffs bounds the diffs that are shown for one add-on, unless the output is wide.
	maxDiffs = 3
	// clusterPlaceholder stands for each cluster's name, in a diff that is otherwise the same on several.
	clusterPlaceholder = "<cluster>"
)

// planRow is one change, or several that are alike.
type planRow struct {
	plannedChange
	clusters []string
	// startsAt is when the first of them starts, in words.
	startsAt string
	// unchecked counts those without an answer, and total and blocking the findings of the others.
	unchecked       int
	total, blocking int32
}

func (f *forecast) text(output format, now time.Time) string {
	wide, all := output == formatWide, slices.Concat(f.Forecast, f.Further)
	text := "No cluster would change.\n"
	if len(all) > 0 {
		text = f.table(!wide && len(all) > maxPlanRows, now)
	}
	var notes []string
	if len(all) > maxPlanRows {
		c := f.Clusters
		notes = append(notes, fmt.Sprintf("Of %s, %d would be changed, %d need no change, %d fail their checks and %d would be left out.",
			message.Count(c.Total, "cluster"), c.Waiting, c.Succeeded+c.InProgress, c.Failed, c.LeftOut))
	}
	if f.Truncated {
		notes = append(notes, fmt.Sprintf("The hub forecasts only the first %d changes. The other %d are those that the clusters were asked to check, so later ones that need no check are not listed: "+
			"an edit of the pin alone, or Pinion's agent.", v1alpha1.MaxForecast, len(f.Further)))
	}
	findings := sharedFindings(all)
	if !wide {
		findings = firstLines(findings, "see them with -o wide")
	}
	return text + paragraph(notes) + diffsText(all, wide) + paragraph(findings) +
		paragraph(noteLines(&v1alpha1.AddOnRolloutStatus{Clusters: f.Clusters, Failed: f.Failed, LeftOut: f.LeftOut}))
}

// table has a row for each change or, if summed, for all that differ only in their cluster and their time.
func (f *forecast) table(summed bool, now time.Time) string {
	type key struct {
		cluster, wave, addOn, hops, afterRollout string
		operation                                v1alpha1.Operation
		never, vetoed                            bool
	}
	var rows []*planRow
	byKey := map[key]*planRow{}
	for i, c := range slices.Concat(f.Forecast, f.Further) {
		isForecast := i < len(f.Forecast)
		k := key{c.Cluster, c.Wave, c.AddOn, c.hops(), c.AfterRollout, c.Operation, isForecast && c.ExpectedStart == nil, c.Vetoed}
		if summed {
			k.cluster = ""
		}
		row := byKey[k]
		if row == nil {
			row = &planRow{plannedChange: c, startsAt: "not forecast"}
			if isForecast {
				row.startsAt = c.start(now)
			}
			byKey[k], rows = row, append(rows, row)
		}
		row.clusters = append(row.clusters, c.Cluster)
		if c.Findings == nil {
			row.unchecked++
		} else {
			row.total, row.blocking = row.total+c.Findings.Total, row.blocking+c.Findings.Blocking
		}
	}
	clusters, start := "CLUSTER", "EXPECTED START"
	if summed {
		clusters, start = "CLUSTERS", "FIRST START"
	}
	return table(rows, []column[*planRow]{
		{clusters, func(r *planRow) string { return message.List(r.clusters, 1) }},
		{"WAVE", func(r *planRow) string { return r.Wave }},
		{"ADD-ON", func(r *planRow) string { return r.AddOn }},
		{"HOPS", (*planRow).hops},
		{"OPERATION", func(r *planRow) string { return string(cmp.Or(r.Operation, "pin only")) }},
		{start, func(r *planRow) string { return r.startsAt }},
		{"FINDINGS", (*planRow).findings},
	})
}

func (r *planRow) findings() string {
	text := "none"
	if r.total > 0 {
		text = fmt.Sprintf("%d (%d blocking)", r.total, r.blocking)
	}
	switch {
	case r.Operation == "":
		return "" // there is nothing to check
	case r.unchecked == len(r.clusters):
		return "not checked"
	case r.unchecked > 0:
		return fmt.Sprintf("%s; %d not checked", text, r.unchecked)
	default:
		return text
	}
}

// sharedFindings has a line for each finding, with all the clusters that have it. Those of blocked changes come first.
func sharedFindings(changes []plannedChange) (lines []string) {
	type key struct{ addOn, text string }
	var keys []key
	clusters := map[key][]string{}
	for _, blocked := range []bool{true, false} {
		for _, c := range changes {
			if c.Findings == nil || (c.Findings.Blocking > 0) != blocked {
				continue
			}
			for _, text := range findingLines("", c.Findings) {
				k := key{c.AddOn, text}
				if clusters[k] == nil {
					keys = append(keys, k)
				}
				clusters[k] = append(clusters[k], c.Cluster)
			}
		}
	}
	for _, k := range keys {
		subject := k.addOn + " on " + message.List(clusters[k], 3)
		if len(clusters[k]) == 1 {
			subject = clusters[k][0] + "/" + k.addOn
		}
		lines = append(lines, subject+k.text)
	}
	return lines
}

// diff is what one add-on's first hop changes on some clusters.
type diff struct {
	text     string
	clusters []string
	// general is true if the text has the placeholder.
	general bool
}

// groupDiffs returns each diff of an add-on once, the most common first.
func groupDiffs(changes []plannedChange, addOn string) (diffs []diff) {
	exact := map[string][]string{}
	for _, c := range changes {
		if text := strings.TrimRight(c.Changes, "\n"); c.AddOn == addOn && text != "" {
			exact[text] = append(exact[text], c.Cluster)
		}
	}
	// A profile's expressions often put the cluster's name into a value.
	alike := map[string][]diff{}
	for text, clusters := range exact {
		if d := (diff{text: text, clusters: clusters}); len(clusters) > 1 || strings.Contains(text, clusterPlaceholder) {
			diffs = append(diffs, d)
		} else {
			general := strings.ReplaceAll(text, clusters[0], clusterPlaceholder)
			alike[general] = append(alike[general], d)
		}
	}
	for general, single := range alike {
		if len(single) == 1 {
			diffs = append(diffs, single[0])
		} else {
			diffs = append(diffs, diff{text: general, general: true, clusters: distinct(single, func(d diff) string { return d.clusters[0] })})
		}
	}
	slices.SortFunc(diffs, func(a, b diff) int {
		return cmp.Or(cmp.Compare(len(b.clusters), len(a.clusters)), cmp.Compare(a.clusters[0], b.clusters[0]))
	})
	return diffs
}

func diffsText(changes []plannedChange, wide bool) string {
	var text strings.Builder
	for _, addOn := range distinct(changes, func(c plannedChange) string { return c.AddOn }) {
		diffs := groupDiffs(changes, addOn)
		shown, named := min(len(diffs), maxDiffs), maxNamed
		if wide {
			shown, named = len(diffs), len(changes)
		}
		for _, d := range diffs[:shown] {
			heading := fmt.Sprintf("The first hop of %s on %s", addOn, message.List(d.clusters, named))
			if d.general {
				heading += ", where " + clusterPlaceholder + " is each one's name"
			}
			text.WriteString(paragraph([]string{heading + ":"}) + indentDiff(d.text))
		}
		var others []string
		for _, d := range diffs[shown:] {
			others = append(others, d.clusters...)
		}
		if len(others) > 0 {
			text.WriteString(paragraph([]string{fmt.Sprintf("%s has %s, on %s: see them with -o wide.", addOn, message.Count(len(diffs)-shown, "other diff"), message.List(others, maxNamed))}))
		}
	}
	return text.String()
}

func indentDiff(diff string) string {
	var text strings.Builder
	for line := range strings.SplitSeq(diff, "\n") {
		// Spaces are kept, for they are the structure of YAML.
		words := strings.Split(line, " ")
		for i, word := range words {
			words[i] = message.Clean(word)
		}
		text.WriteString(strings.TrimRight("  "+strings.Join(words, " "), " ") + "\n")
	}
	return text.String()
}

func (c plannedChange) hops() string {
	text := string(cmp.Or(c.FromVersion, "none"))
	for _, hop := range c.Hops {
		if hop != c.FromVersion {
			text += " -> " + string(hop)
		}
	}
	return text
}

func (c plannedChange) start(now time.Time) string {
	switch {
	case c.AfterRollout != "":
		return "after rollout " + c.AfterRollout
	case c.Vetoed && c.ExpectedStart == nil:
		return "vetoed"
	case c.Vetoed:
		return c.ExpectedStart.In(now.Location()).Format(request.TimeLayout) + ", after a veto"
	case c.ExpectedStart == nil:
		return "would not start"
	case c.ExpectedStart.After(now):
		return c.ExpectedStart.In(now.Location()).Format(request.TimeLayout)
	default:
		return "now"
	}
}
