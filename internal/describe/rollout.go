package describe

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/values"
)

// maxNamed bounds the targets that a text lists.
const maxNamed = 10

// Finished reports whether a rollout has ended.
func Finished(r *v1alpha1.AddOnRollout) bool { return r.Status.State == v1alpha1.RolloutFinished }

// Stalled reports whether a rollout waits for a person. One whose outcome is
// certain does not: its started clusters are finishing.
func Stalled(r *v1alpha1.AddOnRollout) bool {
	return !Finished(r) && r.Status.Outcome == "" && r.Status.ObservedGeneration == r.Generation &&
		meta.IsStatusConditionTrue(r.Status.Conditions, v1alpha1.ConditionStalled)
}

// Targets lists what a rollout moves, such as "hello@1.1.0".
func Targets(spec *v1alpha1.AddOnRolloutSpec) string {
	var targets []string
	for _, t := range spec.Targets {
		target := t.AddOn
		if t.Version != "" {
			target += "@" + string(t.Version)
		}
		if t.EditsValues() {
			target += " with new values"
		}
		targets = append(targets, target)
	}
	text := message.List(targets, maxNamed)
	switch {
	case spec.Uninstalls():
		text = "uninstall of " + text
	case spec.Revision != 0:
		text = fmt.Sprintf("revision %d of the profile %s", spec.Revision, spec.Profile)
	case spec.Profile != "":
		text = "the profile " + spec.Profile
	}
	if spec.Undo != "" {
		text = fmt.Sprintf("undo of %s (%s)", spec.Undo, text)
	}
	return message.Clean(text)
}

// Subject is Targets for a rollout that exists, whose status may have its profile's revision.
func Subject(r *v1alpha1.AddOnRollout) string {
	spec := r.Spec
	spec.Revision = r.ProfileRevision()
	return Targets(&spec)
}

// Edits says in sentences what [Subject] leaves out: the add-ons that a profile's rollout is about, and the paths of a target's values.
func Edits(r *v1alpha1.AddOnRollout) (sentences []string) {
	if r.Spec.Profile != "" && len(r.Targets()) > 0 {
		return []string{"Of the profile's add-ons it brings " + Targets(&v1alpha1.AddOnRolloutSpec{Targets: r.Targets()}) + "."}
	}
	for _, t := range r.Spec.Targets {
		if len(t.Unset) > 0 {
			sentences = append(sentences, message.Clean(fmt.Sprintf("It unsets %s in the pins of %s.", message.List(t.Unset, maxNamed), t.AddOn)))
		}
		if given, _ := values.FromRaw(t.Values); len(given) > 0 { // admission has read them
			sentences = append(sentences, message.Clean(fmt.Sprintf("It sets %s in the pins of %s.", message.List(given.Leaves(), maxNamed), t.AddOn)))
		}
	}
	return sentences
}

// Counts says how many clusters stand where.
func Counts(c v1alpha1.RolloutCounts) string {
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

// Standing gives a rollout's state and its cause in a sentence.
func Standing(r *v1alpha1.AddOnRollout) string {
	status := r.Status
	if status.State == "" {
		return "Waiting for the hub."
	}
	text := string(status.State)
	if status.Outcome != "" {
		text += " (" + string(status.Outcome) + ")"
	} else if Stalled(r) {
		text = "Stalled"
	}
	if detail := cmp.Or(status.Message, string(status.Reason)); detail != "" {
		text += ": " + detail
	}
	return message.Sentence(message.Clean(text))
}
