package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
)

const barWidth = 20

func finished(r *v1alpha1.AddOnRollout) bool { return r.Status.State == v1alpha1.RolloutFinished }

// stalled reports whether a rollout waits for a person. One whose outcome is
// certain does not: its started clusters are finishing.
func stalled(r *v1alpha1.AddOnRollout) bool {
	return !finished(r) && r.Status.Outcome == "" && r.Status.ObservedGeneration == r.Generation &&
		meta.IsStatusConditionTrue(r.Status.Conditions, v1alpha1.ConditionStalled)
}

func targetsText(spec *v1alpha1.AddOnRolloutSpec) string {
	var targets []string
	for _, t := range spec.Targets {
		targets = append(targets, t.AddOn+"@"+string(t.Version))
	}
	text := message.List(targets, maxNamed)
	if spec.Undo != "" {
		text = fmt.Sprintf("undo of %s (%s)", spec.Undo, text)
	}
	return clean(text)
}

// bar draws each kind of cluster with a mark of its own. It is full only when all have ended.
func bar(c v1alpha1.RolloutCounts) string {
	var (
		marks string
		sum   int
	)
	for i, n := range []int32{c.Succeeded, c.Failed, c.LeftOut, c.InProgress} {
		sum += int(n)
		marks += strings.Repeat("#x->"[i:i+1], max(min(sum*barWidth/max(int(c.Total), 1), barWidth)-len(marks), 0))
	}
	return "[" + marks + strings.Repeat(".", barWidth-len(marks)) + "]"
}

func countsText(c v1alpha1.RolloutCounts) string {
	text := fmt.Sprintf("%d of %d succeeded", c.Succeeded, c.Total)
	add := func(n int32, words string) {
		if n > 0 {
			text += fmt.Sprintf(", %d %s", n, words)
		}
	}
	add(c.InProgress, "in progress")
	add(c.Failed, "failed")
	add(c.LeftOut, "left out")
	add(c.Waiting, "not started")
	return text
}

// progressLines is a bar for each wave, and then how the rollout stands.
func progressLines(r *v1alpha1.AddOnRollout) []string {
	var (
		lines []string
		width int
	)
	for _, w := range r.Status.Waves {
		width = max(width, len(w.Name))
	}
	for _, w := range r.Status.Waves {
		lines = append(lines, fmt.Sprintf("%-*s  %s  %s", width, clean(w.Name), bar(w.Clusters), countsText(w.Clusters)))
	}
	return append(lines, standing(r))
}

func standing(r *v1alpha1.AddOnRollout) string {
	status := r.Status
	if status.State == "" {
		return "Waiting for the hub."
	}
	text := string(status.State)
	if status.Outcome != "" {
		text += " (" + string(status.Outcome) + ")"
	} else if stalled(r) {
		text = "Stalled"
	}
	if detail := cmp.Or(status.Message, string(status.Reason)); detail != "" {
		text += ": " + detail
	}
	return sentence(clean(text))
}

// noteLines lists the clusters that failed or were left out.
func noteLines(status *v1alpha1.AddOnRolloutStatus) []string {
	var lines []string
	add := func(what string, notes []v1alpha1.ClusterNote, total int32) {
		for _, n := range notes {
			lines = append(lines, fmt.Sprintf("%s %s (%s): %s", n.Cluster, what, n.Reason, sentence(cmp.Or(n.Message, "no cause was given"))))
		}
		if unnamed := int(total) - len(notes); unnamed > 0 {
			lines = append(lines, fmt.Sprintf("And %s %s.", message.Count(unnamed, "more cluster"), what))
		}
	}
	add("failed", status.Failed, status.Clusters.Failed)
	add("left out", status.LeftOut, status.Clusters.LeftOut)
	return lines
}

// currentWave returns the first wave that has not passed, or nil.
func currentWave(r *v1alpha1.AddOnRollout) *v1alpha1.Wave {
	for i := range r.Spec.Waves {
		if i >= len(r.Status.Waves) || r.Status.Waves[i].State != v1alpha1.RolloutFinished {
			return &r.Spec.Waves[i]
		}
	}
	return nil
}

func needsApproval(r *v1alpha1.AddOnRollout, w *v1alpha1.Wave) bool {
	return w != nil && w.Approval == v1alpha1.ApprovalManual && !slices.Contains(r.Spec.ApprovedWaves, w.Name)
}

// remedy says what a person can do about a stalled rollout.
func remedy(r *v1alpha1.AddOnRollout) string {
	switch wave := currentWave(r); {
	case r.Spec.Paused:
		return "go on with pinion rollout resume " + r.Name
	case needsApproval(r, wave):
		return fmt.Sprintf("go on with pinion rollout approve %s %s", r.Name, wave.Name)
	default:
		return fmt.Sprintf("remove the cause and follow it with pinion rollout status %s --watch, or end it with pinion rollout abort %[1]s", r.Name)
	}
}

// rolloutHeading says what a rollout is, and who asked for it when.
func rolloutHeading(r *v1alpha1.AddOnRollout, now time.Time) string {
	text := fmt.Sprintf("Rollout %s: %s.", r.Name, targetsText(&r.Spec))
	status := r.Status
	if status.RequestedBy != "" {
		text += " Requested by " + status.RequestedBy + "."
	}
	if status.TriggeredAt != nil {
		text += " Began " + ago(status.TriggeredAt, now) + "."
	}
	if status.FinishedAt != nil {
		text += " Ended " + ago(status.FinishedAt, now) + "."
	}
	return clean(text)
}

func rolloutText(r *v1alpha1.AddOnRollout, now time.Time) string {
	var notes []string
	for _, from := range r.Status.FromVersions {
		notes = append(notes, fmt.Sprintf("Moved the pin of %s from %s on %s.", from.AddOn, cmp.Or(from.Version, "none"), message.Count(from.Clusters, "cluster")))
	}
	notes = append(notes, noteLines(&r.Status)...)
	if stalled(r) {
		notes = append(notes, "It needs a person: "+remedy(r))
	}
	return rolloutHeading(r, now) + "\n\n" + strings.Join(progressLines(r), "\n") + "\n" + paragraph(notes)
}

func rolloutTable(rollouts []v1alpha1.AddOnRollout, now time.Time) string {
	type rollout = v1alpha1.AddOnRollout
	return table(rollouts, []column[rollout]{
		{"NAME", func(r rollout) string { return r.Name }},
		{"TARGETS", func(r rollout) string { return targetsText(&r.Spec) }},
		{"STATE", func(r rollout) string { return string(r.Status.State) }},
		{"OUTCOME", func(r rollout) string { return string(r.Status.Outcome) }},
		{"CLUSTERS", func(r rollout) string { return countsText(r.Status.Clusters) }},
		{"REASON", func(r rollout) string { return string(r.Status.Reason) }},
		{"AGE", func(r rollout) string { return span(r.CreationTimestamp.Time, now) }},
	})
}
