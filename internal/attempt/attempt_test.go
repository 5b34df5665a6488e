package attempt

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"pgregory.net/rapid"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
)

var (
	noon   = time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)
	timing = Timing{MinRecovery: 5 * time.Minute, Grace: 2 * time.Minute}

	waits     = Progress(v1alpha1.ReasonWaitingForWorkloads, "waits")
	works     = Succeed(v1alpha1.ReasonRolledOut, "works")
	breaks    = Fail(v1alpha1.ReasonTimedOut, "late", v1alpha1.FailureRollback, "1.0.0")
	held      = Fail(v1alpha1.ReasonTimedOut, "late", v1alpha1.FailureHold, "1.0.0")
	noWayBack = Fail(v1alpha1.ReasonTimedOut, "late", v1alpha1.FailureRollback, "")
)

// after returns an attempt that was claimed at noon, and has met one event in each minute since.
func after(events ...Event) History {
	h := History{}.Claim("a", "1.0.0", "applying", noon)
	for i, event := range events {
		h.Apply(event, noon.Add(time.Duration(i+1)*time.Minute))
	}
	return h
}

func allowing(timeout time.Duration) *v1alpha1.AddOnOrderSpec {
	return &v1alpha1.AddOnOrderSpec{Attempt: "a", TimeoutSeconds: int32(timeout.Seconds())}
}

func TestTransitions(t *testing.T) {
	for name, c := range map[string]struct {
		events []Event
		state  State
		report string
	}{
		"a claim runs":                          {nil, Running, "InProgress Applying applying"},
		"progress changes only the words":       {[]Event{waits}, Running, "InProgress WaitingForWorkloads waits"},
		"a success":                             {[]Event{works}, Succeeded, "Succeeded RolledOut works"},
		"Hold leaves a failure in place":        {[]Event{held}, Failed, "Failed TimedOut late"},
		"so does a lack of a last good version": {[]Event{noWayBack}, Failed, "Failed TimedOut late"},
		"a later request":                       {[]Event{Supersede()}, Superseded, "Superseded Superseded a later request replaced this one"},
		"a failure begins its recovery":         {[]Event{breaks}, Recovering, "Failed TimedOut late; 1.0.0 InProgress "},
		"whose progress keeps the cause":        {[]Event{breaks, waits}, Recovering, "Failed TimedOut late; 1.0.0 InProgress waits"},
		"a recovery succeeds":                   {[]Event{breaks, waits, works}, Recovered, "Failed TimedOut late; 1.0.0 Succeeded "},
		"a recovery fails":                      {[]Event{breaks, held}, RecoveryFailed, "Failed TimedOut late; 1.0.0 Failed late"},
		"and is not recovered from":             {[]Event{breaks, breaks}, RecoveryFailed, "Failed TimedOut late; 1.0.0 Failed late"},
		"a later request ends a recovery":       {[]Event{breaks, waits, Supersede()}, RecoverySuperseded, "Failed TimedOut late; 1.0.0 Superseded "},
		"but not a success":                     {[]Event{works, Supersede()}, Succeeded, "Succeeded RolledOut works"},
		"no recovery begins after the failure":  {[]Event{held, breaks}, Failed, "Failed TimedOut late"},
	} {
		h := after(c.events...)
		report := fmt.Sprint(h[0].State, " ", h[0].Reason, " ", h[0].Message)
		if r := h[0].Recovery; r != nil {
			report += fmt.Sprint("; ", r.ToVersion, " ", r.State, " ", r.Message)
		}
		if h.State() != c.state || report != c.report {
			t.Errorf("%s: got %s, %q", name, h.State(), report)
		}
	}
}

func TestNoEventChangesAMissingOrMalformedReport(t *testing.T) {
	malformed := History{{State: v1alpha1.StateSucceeded, Recovery: &v1alpha1.Recovery{State: v1alpha1.StateInProgress}}}
	for _, h := range []History{nil, malformed} {
		if got := h.Apply(works, noon); got != None {
			t.Errorf("%+v became %s", h, got)
		}
	}
}

func TestAnySequenceOfEventsKeepsTheInvariants(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			h      History
			clock  Clock
			claims int
			now    = noon
			order  = allowing(time.Minute)
			// ended has each attempt as it was when it had first ended.
			ended = map[v1alpha1.AttemptID]*v1alpha1.Attempt{}
		)
		t.Repeat(map[string]func(*rapid.T){
			"claim": func(*rapid.T) {
				claims++
				order.Attempt = v1alpha1.AttemptID(fmt.Sprint(claims))
				h.Apply(Supersede(), now)
				h = h.Claim(order.Attempt, "1.0.0", "applying", now)
				clock.Restart(timing.Budget(h, order), now)
			},
			"event": func(t *rapid.T) {
				before := h.State()
				state := h.Apply(rapid.SampledFrom([]Event{waits, works, breaks, held, noWayBack}).Draw(t, "event"), now)
				if state != h.State() {
					t.Fatalf("Apply returned %s, and the report says %s", state, h.State())
				}
				if before == Running && state == Recovering {
					clock.Restart(timing.Budget(h, order), now)
				}
			},
			"edit": func(t *rapid.T) {
				before, edited := timing.Budget(h, order), order.DeepCopy()
				edited.TimeoutSeconds = rapid.Int32Range(1, 1000).Draw(t, "timeout")
				CopyLimits(order, edited)
				clock.Adjust(before, timing.Budget(h, order))
			},
			"wait": func(t *rapid.T) {
				now = now.Add(time.Duration(rapid.IntRange(1, 600).Draw(t, "seconds")) * time.Second)
			},
			"": func(t *rapid.T) {
				if len(h) != min(claims, maxKept) || (claims > 0 && !h.IsLatest(order.Attempt)) {
					t.Fatalf("after %d claims the history is %+v", claims, h)
				}
				for i, a := range h {
					state := h[i:].State()
					if state == None || (i > 0 && state.Unfinished()) {
						t.Fatalf("attempt %d is %s", i, state)
					}
					if (a.CompletedAt == nil) != (state == Running) || (a.Recovery != nil && (a.Recovery.CompletedAt == nil) != (state == Recovering)) {
						t.Fatalf("the times of %+v do not fit %s", a, state)
					}
					if first := ended[a.ID]; first != nil && !equality.Semantic.DeepEqual(*first, a) {
						t.Fatalf("%+v changed to %+v after it had ended", first, a)
					}
					if !state.Unfinished() {
						ended[a.ID] = a.DeepCopy()
					}
				}
				// The agent stores its deadline, and the hub works it out each time.
				if h.State().Unfinished() && !clock.Deadline.Time.Equal(timing.Deadline(h, order, noon)) {
					t.Fatalf("the stored deadline is %s, and the computed one %s", clock.Deadline, timing.Deadline(h, order, noon))
				}
			},
		})
	})
}

func TestDeadlines(t *testing.T) {
	for name, c := range map[string]struct {
		history History
		// Both times count from noon.
		timeout, processStart, want time.Duration
	}{
		"an attempt has its timeout":                  {after(), 10 * time.Minute, 0, 10 * time.Minute},
		"a recovery has it again":                     {after(breaks), 10 * time.Minute, 0, 11 * time.Minute},
		"and more, if it is short":                    {after(breaks), time.Second, 0, 6 * time.Minute},
		"a new process leaves some grace":             {after(), 10 * time.Minute, time.Hour, 62 * time.Minute},
		"but no more than the timeout":                {after(), time.Second, time.Hour, time.Hour + time.Second},
		"a short timeout leaves a recovery its grace": {after(breaks), time.Second, time.Hour, 62 * time.Minute},
	} {
		if got := timing.Deadline(c.history, allowing(c.timeout), noon.Add(c.processStart)).Sub(noon); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestRestartsExtendTheDeadlineOnlySoOften(t *testing.T) {
	var clock Clock
	budget, now := timing.Budget(after(), allowing(10*time.Minute)), noon
	clock.Restart(budget, now)
	for restart := range maxExtensions + 1 {
		now = now.Add(time.Hour)
		clock.Resume(budget, now)
		if hasTime := clock.Deadline.After(now); hasTime != (restart < maxExtensions) {
			t.Errorf("restart %d: deadline %s", restart, clock.Deadline)
		}
	}
}

func TestASuspensionIsFollowedByAWholeTimeout(t *testing.T) {
	budget, later := timing.Budget(after(), allowing(10*time.Minute)), noon.Add(time.Hour)
	for name, end := range map[string]func(*Clock){
		"it ends":              func(c *Clock) { c.SetSuspended(false, budget, later) },
		"the process restarts": func(c *Clock) { c.Resume(budget, later) },
	} {
		var clock Clock
		clock.Restart(budget, noon)
		clock.SetSuspended(true, budget, noon)
		end(&clock)
		if clock.Suspended || clock.Deadline.Sub(later) != 10*time.Minute {
			t.Errorf("%s: %+v", name, clock)
		}
	}
}

func TestSummaryIsAboutTheOrderedAttempt(t *testing.T) {
	diverged := policy.Refuse(v1alpha1.ReasonDiverged, "confirm it")
	for name, c := range map[string]struct {
		ordered v1alpha1.AttemptID
		status  v1alpha1.AddOnOrderStatus
		holds   string
		reason  v1alpha1.Reason
	}{
		"a success":                    {"a", v1alpha1.AddOnOrderStatus{Attempts: after(works)}, v1alpha1.ConditionReady, v1alpha1.ReasonRolledOut},
		"a recovery":                   {"a", v1alpha1.AddOnOrderStatus{Attempts: after(breaks)}, v1alpha1.ConditionReconciling, v1alpha1.ReasonTimedOut},
		"after the recovery":           {"a", v1alpha1.AddOnOrderStatus{Attempts: after(breaks, works)}, v1alpha1.ConditionStalled, v1alpha1.ReasonTimedOut},
		"a wait":                       {"b", v1alpha1.AddOnOrderStatus{Attempts: after(works), Waiting: Waiting("b", diverged)}, v1alpha1.ConditionStalled, v1alpha1.ReasonDiverged},
		"an earlier attempt's success": {"b", v1alpha1.AddOnOrderStatus{Attempts: after(works)}, v1alpha1.ConditionReconciling, v1alpha1.ReasonWaitingForAgent},
		"an earlier attempt's wait":    {"c", v1alpha1.AddOnOrderStatus{Waiting: Waiting("b", diverged)}, v1alpha1.ConditionReconciling, v1alpha1.ReasonWaitingForAgent},
	} {
		Summarize(&c.status, &v1alpha1.AddOnOrder{Spec: v1alpha1.AddOnOrderSpec{Attempt: c.ordered}}, noon)
		if !meta.IsStatusConditionTrue(c.status.Conditions, c.holds) || c.status.Conditions[0].Reason != string(c.reason) {
			t.Errorf("%s: got %+v", name, c.status.Conditions)
		}
	}
}

func TestDiverged(t *testing.T) {
	chart := v1alpha1.AddOnOrderSpec{Action: v1alpha1.ActionApply, Version: "1.1.0", Helm: &v1alpha1.OrderedHelm{}}
	agent := v1alpha1.AddOnOrderSpec{Action: v1alpha1.ActionApply, Version: "1.1.0", Agent: &v1alpha1.AgentDelivery{}}
	removal := v1alpha1.AddOnOrderSpec{Action: v1alpha1.ActionUninstall, Version: "1.1.0"}
	for name, c := range map[string]struct {
		order   v1alpha1.AddOnOrderSpec
		running v1alpha1.Version
		doubts  Doubts
		// want is part of the message, or empty if the order may start.
		want string
	}{
		"a confirmed pin may lower the version": {chart, "2.0.0", Doubts{}, ""},
		"a new pin may install":                 {chart, "", Doubts{New: true}, ""},
		"and upgrade":                           {chart, "1.0.0", Doubts{New: true}, ""},
		"and uninstall":                         {removal, "2.0.0", Doubts{New: true}, ""},
		"but not lower the version":             {chart, "2.0.0", Doubts{New: true}, "runs 2.0.0, which differs from this pin, and the pin is new"},
		"a restored pin may not install":        {chart, "", Doubts{New: true, Restored: true}, "restored from a backup, and the add-on is not installed"},
		"nor uninstall":                         {removal, "1.1.0", Doubts{Restored: true}, "restored from a backup"},
		"an older pin may not upgrade":          {chart, "1.0.0", Doubts{Older: true}, "is older"},
		"a lost attempt is not tried again":     {agent, "1.0.0", Doubts{New: true, LostAttempt: true}, "has lost the record"},
		"a wait keeps its first cause":          {agent, "2.0.0", Doubts{New: true, LostAttempt: true}, "is new"},
		"the agent's configuration":             {agent, "1.1.0", Doubts{Restored: true}, "AddOnDeploymentConfig"},
		"an agent that the hub cannot see":      {agent, "", Doubts{Restored: true}, "knows of no agent"},
	} {
		got := Diverged(&c.order, c.running, c.doubts)
		if (got == nil) != (c.want == "") || (got != nil && !strings.Contains(got.Message, c.want)) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
