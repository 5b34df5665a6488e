package rollout

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/conditions"
	"github.com/pinion-fleet/pinion/internal/describe"
	"github.com/pinion-fleet/pinion/internal/instant"
	"github.com/pinion-fleet/pinion/internal/message"
)

// runWave starts what may start in the current wave, and reports whether it has passed.
func (r *run) runWave() bool {
	wave, progress := r.waves[r.current], &r.status.Waves[r.current]
	var (
		size, busy, active, ran int
		queue, absent           []*member
		failures                []string
	)
	for i := range r.all {
		m := &r.all[i]
		if m.wave != r.current || m.uninvolved() {
			continue
		}
		if size++; m.busy {
			busy++
		}
		switch {
		case m.standing == succeeded:
			ran++
		case m.standing == failed:
			failures = append(failures, m.name)
		case m.standing == inProgress:
			active++
		case m.standing == waiting && m.silent && r.rollout.Spec.Unreachable == v1alpha1.UnreachableCatchUp && !r.taken(m):
			absent = append(absent, m)
		case m.standing == waiting:
			queue = append(queue, m)
		}
	}

	// A canary that falls ill after its wave has passed still stops the rest.
	for w := range r.current + 1 {
		if text := r.overBudget(w); text != "" {
			r.stop(v1alpha1.OutcomeFailure, v1alpha1.ReasonTooManyFailures, text)
			return false
		}
	}
	if pr := progress.PullRequest; pr != nil && pr.State == v1alpha1.PullRequestClosed {
		r.stop(v1alpha1.OutcomeAborted, v1alpha1.ReasonAborted, "aborted, as its pull request was closed: "+pr.URL)
		return false
	}
	if r.rollout.Spec.Paused {
		r.say(v1alpha1.RolloutPaused, v1alpha1.ReasonPaused, "paused; started clusters finish. Run 'pinion rollout resume %s'", r.rollout.Name)
		return false
	}
	if describe.NeedsApproval(r.rollout, &wave) {
		r.say(v1alpha1.RolloutRunning, v1alpha1.ReasonWaitingForApproval, "wave %s waits for 'pinion rollout approve %s'", wave.Name, r.rollout.Name)
		return false
	}
	if progress.StartedAt == nil {
		progress.State, progress.StartedAt = v1alpha1.RolloutRunning, new(conditions.Time(r.now))
		return r.runWave()
	}

	for i := range r.all {
		r.adopt(&r.all[i])
		if m := &r.all[i]; len(m.claimed) > 0 && len(m.moves) > 0 && m.standing == inProgress && !r.taken(m) {
			r.admit(m, false)
		}
	}
	if r.rollout.Spec.ByPullRequest() && !r.propose(slices.Concat(queue, absent)) {
		return false
	}
	blocked := r.start(queue, r.slots(&wave, size, r.passed())-busy)
	switch {
	case active+busy+len(r.edits) > 0:
		r.say(v1alpha1.RolloutRunning, v1alpha1.ReasonRollingOut, "wave %s is running", wave.Name)
	case len(queue) > 0:
		r.say(v1alpha1.RolloutRunning, v1alpha1.ReasonWaitingForClusters, "wave %s waits for %s", wave.Name, message.List(blocked, namedClusters))
	case ran == 0 && len(failures) > 0 && r.mustRun(r.current, size):
		// No budget lets a version go on that has only ever failed.
		r.stop(v1alpha1.OutcomeFailure, v1alpha1.ReasonTooManyFailures,
			fmt.Sprintf("no cluster of wave %s succeeded, and these failed: %s", wave.Name, message.List(failures, namedClusters)))
	case ran == 0 && r.mustRun(r.current, size):
		r.say(v1alpha1.RolloutRunning, v1alpha1.ReasonEmptyWave,
			"no cluster of wave %s has run the new version, so it does not pass. Check its selector and status.leftOut, or abort", wave.Name)
	case len(absent) > 0:
		for _, m := range absent {
			r.admit(m, true)
		}
		r.say(v1alpha1.RolloutRunning, v1alpha1.ReasonRollingOut, "wave %s is running", wave.Name)
	default:
		progress.State, progress.FinishedAt = v1alpha1.RolloutFinished, new(conditions.Time(r.now))
		return true
	}
	return false
}

// slots returns how many of a wave's clusters may change or soak at once, when so many of the rollout's have passed.
func (r *run) slots(wave *v1alpha1.Wave, size, passed int) int {
	if r.rollout.Spec.SlowStart(wave) {
		return 1 + passed
	}
	return scaled(wave.MaxConcurrency, size, size, true)
}

// passed counts the clusters that the rollout has changed, and that have succeeded
// and soaked. One that had the version already shows nothing about the change.
func (r *run) passed() (count int) {
	for i := range r.all {
		if m := &r.all[i]; m.standing == succeeded && len(m.claimed) > 0 {
			count++
		}
	}
	return count
}

// mustRun reports whether a wave passes only once a cluster has run the new
// version. The exceptions are a later wave of all that remain, when none do, and
// an undo, which proves nothing.
func (r *run) mustRun(w, size int) bool {
	return r.rollout.Spec.Undo == "" && (size > 0 || r.waves[w].Clusters != nil || w == 0)
}

// emptyWave names the first wave that could not pass as things stand, if any.
func (r *run) emptyWave() string {
	size, able := make([]int, len(r.waves)), make([]bool, len(r.waves))
	for i := range r.all {
		if m := &r.all[i]; m.wave >= 0 && !m.uninvolved() {
			size[m.wave]++
			able[m.wave] = able[m.wave] || m.standing != leftOut
		}
	}
	for w, wave := range r.waves {
		if !able[w] && r.mustRun(w, size[w]) {
			return wave.Name
		}
	}
	return ""
}

// overBudget says how a wave that has begun has had too many failures, if it has.
func (r *run) overBudget(w int) string {
	var (
		size     int
		failures []string
	)
	for i := range r.all {
		if m := &r.all[i]; m.wave == w && !m.uninvolved() {
			if size++; m.standing == failed {
				failures = append(failures, m.name)
			}
		}
	}
	budget := scaled(r.waves[w].MaxFailures, size, 0, false)
	if len(failures) <= budget || r.status.Waves[w].StartedAt == nil {
		return ""
	}
	return fmt.Sprintf("wave %s may have %s, and these failed: %s", r.waves[w].Name, message.Count(budget, "failure"), message.List(failures, namedClusters))
}

// start lets in the clusters that are ready, up to slots, and says what the others wait for.
func (r *run) start(queue []*member, slots int) (blocked []string) {
	for _, m := range r.inOrder(queue) {
		if slots <= 0 {
			break
		}
		if why := r.blocker(m); why != "" {
			blocked = append(blocked, m.name+" ("+why+")")
			continue
		}
		r.admit(m, false)
		slots--
	}
	return blocked
}

// inOrder puts first the clusters that have arrived, and then those that are on their way, so that they keep their slots.
func (r *run) inOrder(queue []*member) []*member {
	if r.rollout.Spec.Git == nil {
		return queue
	}
	var arrived, staged, rest []*member
	for _, m := range queue {
		switch {
		case r.arrived(m):
			arrived = append(arrived, m)
		case m.stagedClaim() != nil:
			staged = append(staged, m)
		default:
			rest = append(rest, m)
		}
	}
	return slices.Concat(arrived, staged, rest)
}

// admit gives a cluster its turn, or takes it a step further through Git.
func (r *run) admit(m *member, catchUp bool) {
	if r.rollout.Spec.Git == nil || r.arrived(m) {
		r.claim(m, catchUp)
	} else {
		r.stage(m)
	}
}

// blocker says what a cluster waits for, or returns "".
func (r *run) blocker(m *member) string {
	switch opens := r.opening(m, r.now); {
	case m.silent:
		return "silent"
	case r.awaitsRenewal(m.cluster):
		return "yet to be heard from"
	case r.contended(m) != "":
		return r.contended(m)
	case opens.IsZero():
		return "with no opening in sight"
	case opens.After(r.now):
		r.wake = instant.Sooner(r.wake, opens)
		return "opening at " + opens.UTC().Format(time.RFC3339)
	default:
		return ""
	}
}

// awaitsRenewal reports whether a cluster's pins must be left alone until its agent's
// next renewal, which says whether the hub has been set back. If so, it plans another look.
func (r *run) awaitsRenewal(c *cluster) bool {
	if c.silent || !c.unconfirmed {
		return false
	}
	r.wake = instant.Sooner(r.wake, r.now.Add(leasePoll))
	return true
}

// contended says why a cluster's pins cannot be claimed yet, or returns "".
func (r *run) contended(m *member) string {
	switch {
	case r.taken(m):
		return "in an earlier rollout"
	case !m.silent && r.verdict(m).pending:
		return "being checked"
	default:
		return r.behindGit(m)
	}
}

// scaled reads a number or a percentage of total.
func scaled(amount *intstr.IntOrString, total, otherwise int, roundUp bool) int {
	n, err := intstr.GetScaledValueFromIntOrPercent(amount, total, roundUp)
	if err != nil {
		return otherwise
	}
	return n
}
