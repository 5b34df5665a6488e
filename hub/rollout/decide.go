package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/conditions"
	"github.com/pinion-fleet/pinion/internal/gitops"
	"github.com/pinion-fleet/pinion/internal/instant"
	"github.com/pinion-fleet/pinion/internal/message"
)

// namedClusters bounds the clusters that a message names.
const namedClusters = 3

// decision is what to do about a rollout. The status is written first, so that a
// pause or an abort that was not seen stops the edits.
type decision struct {
	status v1alpha1.AddOnRolloutStatus
	edits  []edit
	// request is for a rollout through Git. It follows only from claims that are already saved.
	request gitops.Request
	// wake is when the decision changes with no event; zero if it does not.
	wake time.Time
}

// edit is one write to a pin. before is nil for a create, and after for a delete.
type edit struct {
	before, after *v1alpha1.AddOnPin
	// asks is the pin with the new target that the write asks for, on the hub or through Git.
	// It must pass admission's rules. It is nil if the write asks for none, or only takes one back.
	asks *v1alpha1.AddOnPin
}

// run is one decision in the making.
type run struct {
	snapshot
	decision
	now   time.Time
	waves []v1alpha1.Wave
	all   []member
	// current is the first wave that has not passed.
	current int
	seen    seenPins
}

func newRun(s snapshot, now time.Time) *run {
	r := &run{snapshot: s, now: now, waves: s.rollout.Spec.AllWaves(), decision: decision{status: *s.rollout.Status.DeepCopy()}}
	r.seen = decodeSeenPins(r.status.SeenPins, len(s.rollout.Spec.Targets))
	return r
}

// findWave finds the current wave, and gives each its status.
func (r *run) findWave() {
	status := &r.status
	for len(status.Waves) < len(r.waves) {
		status.Waves = append(status.Waves, v1alpha1.WaveStatus{Name: r.waves[len(status.Waves)].Name, State: v1alpha1.RolloutScheduled})
	}
	for r.current < len(r.waves) && status.Waves[r.current].State == v1alpha1.RolloutFinished {
		r.current++
	}
}

func decide(s snapshot, now time.Time) decision {
	r := newRun(s, now)
	if r.status.State != v1alpha1.RolloutFinished {
		r.advance()
	}
	r.status.SeenPins = nil
	if r.status.State != v1alpha1.RolloutFinished {
		r.status.SeenPins = r.seen.encode(len(s.rollout.Spec.Targets))
	}
	r.summarize()
	return r.decision
}

func (r *run) say(state v1alpha1.RolloutState, reason v1alpha1.Reason, format string, args ...any) {
	r.status.State, r.status.Reason, r.status.Message = state, reason, message.Cap(fmt.Sprintf(format, args...))
}

func (r *run) finish(outcome v1alpha1.Outcome, reason v1alpha1.Reason, format string, args ...any) {
	r.say(v1alpha1.RolloutFinished, reason, format, args...)
	r.status.Outcome, r.status.FinishedAt, r.wake = outcome, new(conditions.Time(r.now)), time.Time{}
}

func (r *run) advance() {
	spec, status := &r.rollout.Spec, &r.status
	status.RequestedBy = message.Truncate(r.rollout.Annotations[v1alpha1.RequestedByAnnotation], maxRequester)
	status.UndoneUID = string(r.undoneUID())
	switch begun := status.TriggeredAt != nil; {
	case v1alpha1.Restored(r.rollout):
		r.finish(v1alpha1.OutcomeAborted, v1alpha1.ReasonRestored, "it came from a backup, and does not run again: create a new one")
		return
	case !begun && spec.Aborted:
		r.finish(v1alpha1.OutcomeAborted, v1alpha1.ReasonAborted, "aborted before it began")
		return
	case !begun && spec.Undo != "" && status.UndoneUID == "":
		r.finish(v1alpha1.OutcomeFailure, v1alpha1.ReasonInvalidRollout, "no pin was moved by a rollout named %s: check the name", spec.Undo)
		return
	case !begun && !spec.DryRun && spec.StartTime != nil && spec.StartTime.After(r.now):
		r.say(v1alpha1.RolloutScheduled, v1alpha1.ReasonScheduled, "it starts at %s", spec.StartTime.UTC().Format(time.RFC3339))
		r.wake = spec.StartTime.Time
		return
	case !begun:
		status.TriggeredAt, status.Recommended = new(conditions.Time(r.now)), r.recommended
	}
	if r.findWave(); !r.hearFromGit() {
		return
	}
	r.muster()
	defer r.count()

	checked := status.Waves[0].State != v1alpha1.RolloutScheduled
	switch {
	case status.Outcome != "":
		r.windDown()
	case spec.Aborted:
		r.stop(v1alpha1.OutcomeAborted, v1alpha1.ReasonAborted, "aborted")
	case r.problem != "" && spec.DryRun:
		r.finish(v1alpha1.OutcomeFailure, v1alpha1.ReasonInvalidRollout, "%s", r.problem)
	case r.problem != "":
		r.say(v1alpha1.RolloutPaused, v1alpha1.ReasonInvalidRollout, "%s", r.problem)
	case r.git.Problem != nil && spec.DryRun:
		r.finish(v1alpha1.OutcomeFailure, r.git.Problem.Reason, "%s", r.git.Problem.Message)
	case r.git.Problem != nil && (r.git.Pins == nil || !checked):
		r.say(v1alpha1.RolloutPaused, r.git.Problem.Reason, "%s", r.git.Problem.Message)
	case checked || r.checkAll():
		for r.current < len(r.waves) && r.runWave() {
			r.current++
		}
		if r.current == len(r.waves) {
			r.complete()
		} else if spec.Git != nil && status.Outcome == "" {
			r.dispatch()
		}
	}
}

// muster finds where each cluster stands.
func (r *run) muster() {
	r.all = r.members()
	r.notePins()
	r.leaveOutOfPullRequests()
	for i := range r.all {
		r.wake = instant.Sooner(r.wake, r.all[i].wake)
	}
}

// passedBy are the reasons for leaving a cluster out that are no failed check.
var passedBy = []v1alpha1.Reason{
	v1alpha1.ReasonHeld, v1alpha1.ReasonRolledBack, v1alpha1.ReasonAgentSilent, v1alpha1.ReasonNotInGit, v1alpha1.ReasonWaitingForRollout,
}

// checkAll reports whether the first wave may begin. A silent cluster is checked when it is back.
func (r *run) checkAll() bool {
	var (
		unanswered, refused []string
		first               *member
	)
	for i := range r.all {
		switch m := &r.all[i]; {
		case m.standing == waiting && !m.silent && r.verdict(m).pending:
			unanswered = append(unanswered, m.name)
		case m.standing == leftOut && len(m.moves) > 0 && m.wave >= 0 && !slices.Contains(passedBy, m.why.Reason) && !r.rollout.Spec.PartialOK:
			m.standing, refused, first = failed, append(refused, m.name), cmp.Or(first, m)
		}
	}
	if len(unanswered) > 0 {
		r.say(v1alpha1.RolloutChecking, v1alpha1.ReasonCheckingClusters, "waiting for the checks on %s", message.List(unanswered, namedClusters))
		return false
	}
	if r.rollout.Spec.DryRun {
		r.forecast()
	}
	switch {
	case len(refused) > 0 && first.why.Reason == v1alpha1.ReasonOwnedByGitOps:
		r.finish(v1alpha1.OutcomeFailure, first.why.Reason, "nothing was changed, because on %s %s", first.name, first.why.Message)
	case len(refused) > 0:
		r.finish(v1alpha1.OutcomeFailure, v1alpha1.ReasonChecksFailed,
			"nothing was changed, because the checks failed on %s. Put that right, or run with partialOK", message.List(refused, namedClusters))
	case r.rollout.Spec.DryRun && r.emptyWave() != "":
		r.finish(v1alpha1.OutcomeFailure, v1alpha1.ReasonEmptyWave,
			"wave %s has no cluster to run the new version, and would hold the rollout. Check its selector and the clusters left out", r.emptyWave())
	case r.rollout.Spec.DryRun && !r.failIfLeftBehind():
		r.finish(r.outcome(), v1alpha1.ReasonCompleted, "a dry run: nothing was changed")
	}
	return r.status.State != v1alpha1.RolloutFinished
}
