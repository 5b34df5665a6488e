package waves

import (
	"maps"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/pinstate"
	"github.com/pinion-fleet/pinion/internal/policy"
)

// These are as the first release wrote them.
func TestAStoredClaimReadsAndIsWrittenTheSame(t *testing.T) {
	const start = `{"rollout":"run","uid":"run","wave":1,"from":"1.0.0","to":"1.1.0","at":"2027-01-01T00:00:00Z","generation":2`
	for text, want := range map[string]v1alpha1.ClaimState{
		start + `}`: v1alpha1.ClaimGranted,
		start + `,"offline":true,"catchUp":true}`:                v1alpha1.ClaimGranted,
		start + `,"stage":"Proposed","retry":"x"}`:               v1alpha1.ClaimProposed,
		start + `,"stage":"Committed","earlier":` + start + `}}`: v1alpha1.ClaimCommitted,
		start + `,"stage":"Withdrawn"}`:                          v1alpha1.ClaimWithdrawn,
	} {
		pin := &v1alpha1.AddOnPin{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{v1alpha1.ClaimAnnotation: text}}}
		claim, err := pin.Claim()
		if err != nil || claim.State != want {
			t.Fatalf("%s reads as %+v: %v", text, claim, err)
		}
		pin.SetClaim(claim)
		if got := pin.Annotations[v1alpha1.ClaimAnnotation]; got != text {
			t.Errorf("%s is written as %s", text, got)
		}
	}
}

func TestAMalformedClaimHoldsItsPinAndItsRollout(t *testing.T) {
	for text, cause := range map[string]string{
		`{"rollout":`:                      "unexpected end",
		`{"to":"1.1.0","wave":"first"}`:    "cannot unmarshal",
		`{"to":"1.1.0","stage":"Pending"}`: `unknown stage "Pending"`,
		`{"to":"1.1.0","stage":"Absent"}`:  `unknown stage "Absent"`,
		`null`:                             "names no version",
	} {
		w := newWorld(2, singly(named("all"), 0)).step()
		annotate := func(text string) func(*world) {
			return func(w *world) {
				w.pin(0).Annotations[v1alpha1.ClaimAnnotation] = text
				w.setPin(0, w.pin(0))
			}
		}
		// c0 is still changing, so c1 may not take its slot.
		if got := w.with(annotate(text)).summary(); got != "Paused InvalidRollout ; c0; c0 InvalidRollout" || !strings.Contains(w.Rollout.Status.Message, cause) {
			t.Errorf("%s: got %s: %s", text, got, w.Rollout.Status.Message)
		}
		if wait := policy.AwaitsTurn(w.pin(0), w.now); wait == nil || !pinstate.NeedsPerson(wait.Reason) || wait.Message != w.Rollout.Status.Message {
			t.Errorf("%s: the pin waits for %+v", text, wait)
		}
		if got := w.with(annotate("")).succeed(0).succeed(1).summary(); got != "Finished Completed Success; c0 c1" {
			t.Errorf("%s: once it is emptied, got %s", text, got)
		}
	}
}

func TestAChangeThatNoTransitionAllowsIsNotWritten(t *testing.T) {
	w := newWorld(1).step()
	selection := Select(w.Snapshot, w.now)
	edits, err := editsFor(selection.facts, []claimChange{{event: withdraw, move: selection.members[0].claimed[0]}})
	if want := "cannot withdraw a claim on a pin of hello that is Granted"; err == nil || err.Error() != want || edits != nil {
		t.Errorf("got %v: %v", edits, err)
	}
}

// Otherwise a restarted hub would find that the second add-on lacks the first, which it requires.
func TestACheckCountsThePinsThatWereClaimedBeforeACrash(t *testing.T) {
	w := newWorld(1)
	w.Rollout.Spec.Install = true
	w.Rollout.Spec.Targets = append(w.Rollout.Spec.Targets, v1alpha1.RolloutTarget{AddOn: "other", Version: "2.0.0"})
	w.setPin(0, w.pin(0))
	p := w.decide()
	w.Rollout.Status = p.Status
	w.write(p.Edits[0])

	candidate := Select(w.Snapshot, w.now).Candidates()[0]
	if pins, want := candidate.Pins(), (map[string]v1alpha1.Version{"hello": "1.1.0", "other": "2.0.0"}); len(pins) != 1 || !maps.Equal(candidate.Together(), want) {
		t.Errorf("it checks %d pins, together with %v", len(pins), candidate.Together())
	}
	if edits := w.decide().Edits; len(edits) != 1 || edits[0].After.Name != "other" {
		t.Errorf("the edits are %+v", edits)
	}
}
