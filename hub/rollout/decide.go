package rollout

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/conditions"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/version"
)

// namedClusters bounds the clusters that a message names.
const namedClusters = 3

// plan is what to do about a rollout. The status is written first, so that a
// pause or an abort that was not seen stops the edits.
type plan struct {
	status v1alpha1.AddOnRolloutStatus
	edits  []edit
	// wake is when the plan changes with no event; zero if it does not.
	wake time.Time
}

// edit is one write to a pin. before is nil for a create, and after for a delete.
type edit struct {
	before, after *v1alpha1.AddOnPin
}

// run is one decision in the making.
type run struct {
	snapshot
	plan
	now   time.Time
	waves []v1alpha1.Wave
	all   []member
	// current is the first wave that has not passed.
	current int
}

func newRun(s snapshot, now time.Time) *run {
	return &run{snapshot: s, now: now, waves: s.rollout.Spec.AllWaves(), plan: plan{status: *s.rollout.Status.DeepCopy()}}
}

func decide(s snapshot, now time.Time) plan {
	r := newRun(s, now)
	if r.status.State != v1alpha1.RolloutFinished {
		r.advance()
	}
	r.summarize()
	return r.plan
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
	switch begun := status.TriggeredAt != nil; {
	case v1alpha1.Restored(r.rollout):
		r.finish(v1alpha1.OutcomeAborted, v1alpha1.ReasonRestored, "it came from a backup, and does not run again: create a new one")
		return
	case !begun && spec.Aborted:
		r.finish(v1alpha1.OutcomeAborted, v1alpha1.ReasonAborted, "aborted before it began")
		return
	case !begun && !spec.DryRun && spec.StartTime != nil && spec.StartTime.After(r.now):
		r.say(v1alpha1.RolloutScheduled, v1alpha1.ReasonScheduled, "it starts at %s", spec.StartTime.UTC().Format(time.RFC3339))
		r.wake = spec.StartTime.Time
		return
	case !begun:
		status.TriggeredAt, status.Recommended = new(conditions.Time(r.now)), r.recommended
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
	case checked || r.checkAll():
		for r.current < len(r.waves) && r.runWave() {
			r.current++
		}
		if r.current == len(r.waves) {
			r.complete()
		}
	}
}

// muster finds the current wave, and where each cluster stands.
func (r *run) muster() {
	status := &r.status
	for len(status.Waves) < len(r.waves) {
		status.Waves = append(status.Waves, v1alpha1.WaveStatus{Name: r.waves[len(status.Waves)].Name, State: v1alpha1.RolloutScheduled})
	}
	for r.current < len(r.waves) && status.Waves[r.current].State == v1alpha1.RolloutFinished {
		r.current++
	}
	r.all = r.members(status.Recommended, r.current, r.now)
	for i := range r.all {
		r.wake = sooner(r.wake, r.all[i].wake)
	}
}

// checkAll reports whether the first wave may begin. A silent cluster is checked when it is back.
func (r *run) checkAll() bool {
	var unanswered, refused []string
	for i := range r.all {
		switch m := &r.all[i]; {
		case m.standing == waiting && !m.silent && r.verdict(m).pending:
			unanswered = append(unanswered, m.name)
		case m.standing == leftOut && len(m.moves) > 0 && m.wave >= 0 && m.why.Reason != v1alpha1.ReasonHeld &&
			m.why.Reason != v1alpha1.ReasonAgentSilent && !r.rollout.Spec.PartialOK:
			m.standing, refused = failed, append(refused, m.name)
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
	case len(refused) > 0:
		r.finish(v1alpha1.OutcomeFailure, v1alpha1.ReasonChecksFailed,
			"nothing was changed, because the checks failed on %s. Put that right, or run with partialOK", message.List(refused, namedClusters))
	case r.rollout.Spec.DryRun && r.emptyWave() != "":
		r.finish(v1alpha1.OutcomeFailure, v1alpha1.ReasonEmptyWave,
			"wave %s has no cluster to run the new version, and would hold the rollout. Check its selector and the clusters left out", r.emptyWave())
	case r.rollout.Spec.DryRun:
		r.finish(r.outcome(), v1alpha1.ReasonCompleted, "a dry run: nothing was changed")
	}
	return r.status.State != v1alpha1.RolloutFinished
}

// runWave starts what may start in the current wave, and reports whether it has passed.
func (r *run) runWave() bool {
	wave, progress := r.waves[r.current], &r.status.Waves[r.current]
	var (
		size, busy, active, ran int
		queue, absent           []*member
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
	if r.rollout.Spec.Paused {
		r.say(v1alpha1.RolloutPaused, v1alpha1.ReasonPaused, "paused; started clusters finish. Run 'pinion rollout resume %s'", r.rollout.Name)
		return false
	}
	if wave.Approval == v1alpha1.ApprovalManual && !slices.Contains(r.rollout.Spec.ApprovedWaves, wave.Name) {
		r.say(v1alpha1.RolloutRunning, v1alpha1.ReasonWaitingForApproval, "wave %s waits for 'pinion rollout approve %s'", wave.Name, r.rollout.Name)
		return false
	}
	if progress.StartedAt == nil {
		progress.State, progress.StartedAt = v1alpha1.RolloutRunning, new(conditions.Time(r.now))
		return r.runWave()
	}

	for i := range r.all {
		if m := &r.all[i]; len(m.claimed) > 0 && len(m.moves) > 0 && m.standing == inProgress && !r.taken(m) {
			r.claim(m, false)
		}
	}
	blocked := r.start(queue, scaled(wave.MaxConcurrency, size, size, true)-busy)
	switch {
	case active+busy+len(r.edits) > 0:
		r.say(v1alpha1.RolloutRunning, v1alpha1.ReasonRollingOut, "wave %s is running", wave.Name)
	case len(queue) > 0:
		r.say(v1alpha1.RolloutRunning, v1alpha1.ReasonWaitingForClusters, "wave %s waits for %s", wave.Name, message.List(blocked, namedClusters))
	case ran == 0 && r.mustRun(r.current, size):
		r.say(v1alpha1.RolloutRunning, v1alpha1.ReasonEmptyWave,
			"no cluster of wave %s has run the new version, so it does not pass. Check its selector and status.leftOut, or abort", wave.Name)
	case len(absent) > 0:
		for _, m := range absent {
			r.claim(m, true)
		}
		r.say(v1alpha1.RolloutRunning, v1alpha1.ReasonRollingOut, "wave %s is running", wave.Name)
	default:
		progress.State, progress.FinishedAt = v1alpha1.RolloutFinished, new(conditions.Time(r.now))
		return true
	}
	return false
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

// start claims the clusters that are ready, up to slots, and says what the others wait for.
func (r *run) start(queue []*member, slots int) (blocked []string) {
	for _, m := range queue {
		if slots <= 0 {
			break
		}
		var why string
		switch opens := r.opening(m, r.now); {
		case m.silent:
			why = "silent"
		case r.taken(m):
			why = "in an earlier rollout"
		case r.verdict(m).pending:
			why = "being checked"
		case opens.IsZero():
			why = "with no opening in sight"
		case opens.After(r.now):
			why, r.wake = "opening at "+opens.UTC().Format(time.RFC3339), sooner(r.wake, opens)
		default:
			r.claim(m, false)
			slots--
			continue
		}
		blocked = append(blocked, m.name+" ("+why+")")
	}
	return blocked
}

// taken reports whether another rollout holds one of the pins to move. An earlier
// one does until it finishes, a later one only until that pin's step has ended,
// so that two never wait for each other.
func (r *run) taken(m *member) bool {
	return slices.ContainsFunc(m.moves, func(one move) bool {
		return one.claim != nil && (r.earlier.Has(one.claim.UID) ||
			(r.later.Has(one.claim.UID) && (!one.pin.Current() || !one.pin.Status.State.Final())))
	})
}

func (r *run) claim(m *member, catchUp bool) {
	for _, one := range m.moves {
		pin := one.edited(m.name, r.rollout)
		claim := &v1alpha1.Claim{
			Rollout: r.rollout.Name, UID: r.rollout.UID, Wave: m.wave, To: version.Canonical(one.to), At: conditions.Time(r.now),
			Generation: pin.Generation + 1, Offline: r.rollout.Spec.Mode == v1alpha1.ModeOffline, CatchUp: catchUp,
		}
		if one.pin != nil {
			claim.From = version.Canonical(one.pin.Spec.DesiredVersion)
			if equality.Semantic.DeepEqual(one.pin.Spec, pin.Spec) {
				claim.Generation = pin.Generation
			}
		}
		pin.SetClaim(claim)
		r.edits = append(r.edits, edit{before: one.pin, after: pin})
	}
	m.standing = inProgress
}

// edited returns the pin as the move leaves it.
func (m move) edited(cluster string, rollout *v1alpha1.AddOnRollout) *v1alpha1.AddOnPin {
	pin := m.pin.DeepCopy()
	if pin == nil {
		pin = &v1alpha1.AddOnPin{}
		pin.Namespace, pin.Name = cluster, m.addOn
	}
	if !version.Same(pin.Spec.DesiredVersion, m.to) {
		pin.Spec.DesiredVersion = version.Canonical(m.to)
	} else if pin.Status.State == v1alpha1.StateFailed {
		pin.Spec.Retry = string(rollout.UID)
	}
	return pin
}

// stop settles the outcome for good.
func (r *run) stop(outcome v1alpha1.Outcome, reason v1alpha1.Reason, text string) {
	r.status.Outcome = outcome
	r.say(v1alpha1.RolloutRunning, reason, "%s", text)
	r.windDown()
}

// windDown gives back the pins that have not started, and finishes once the rest have ended.
func (r *run) windDown() {
	running := false
	for i := range r.all {
		for _, one := range r.all[i].claimed {
			pin := one.pin
			switch {
			case !version.Same(pin.Spec.DesiredVersion, one.to) || pin.DeletionTimestamp != nil:
			case one.unstarted():
				restored := pin.DeepCopy()
				restored.SetClaim(nil)
				if restored.Spec.DesiredVersion = one.claim.From; one.claim.From == "" {
					restored = nil
				}
				r.edits, running = append(r.edits, edit{before: pin, after: restored}), true
			case r.all[i].busy && (!pin.Current() || pin.Status.State == v1alpha1.StateInProgress || pin.Status.Recovery.Running()) && !pin.Unreachable():
				running = true
			}
		}
	}
	if !running {
		r.finish(r.status.Outcome, r.status.Reason, "%s", r.status.Message)
	}
}

// unstarted reports whether a claimed pin is as the rollout left it, and has not begun to change.
func (m move) unstarted() bool {
	status := &m.pin.Status
	return m.pin.Current() && m.pin.Generation == m.claim.Generation && m.claim.From != m.to &&
		status.State == v1alpha1.StatePending && status.StartedAt == nil && status.CurrentVersion != m.to
}

func (r *run) complete() {
	var ran, involved int
	for i := range r.all {
		if r.all[i].standing == succeeded {
			ran++
		}
		if !r.all[i].uninvolved() {
			involved++
		}
	}
	r.finish(r.outcome(), v1alpha1.ReasonCompleted, "%d of %s at the targets", ran, message.Count(involved, "cluster"))
}

func (r *run) outcome() v1alpha1.Outcome {
	for i := range r.all {
		if m := &r.all[i]; m.standing == failed || (m.standing == leftOut && !m.uninvolved()) {
			return v1alpha1.OutcomePartial
		}
	}
	return v1alpha1.OutcomeSuccess
}

// scaled reads a number or a percentage of total.
func scaled(amount *intstr.IntOrString, total, otherwise int, roundUp bool) int {
	n, err := intstr.GetScaledValueFromIntOrPercent(amount, total, roundUp)
	if err != nil {
		return otherwise
	}
	return n
}
