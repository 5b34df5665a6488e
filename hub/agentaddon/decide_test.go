package agentaddon

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
)

var now = time.Date(2027, 3, 10, 7, 0, 0, 0, time.UTC)

var sameConfig = v1alpha1.AgentConfigs{Wanted: "a", Ordered: "a", Selected: "a", Fallback: "a"}

type change func(*snapshot)

// asked returns a cluster that runs 1.0.0, and whose pin has just been edited to 1.1.0.
func asked(changes ...change) snapshot {
	s := snapshot{
		order: &v1alpha1.AddOnOrder{
			ObjectMeta: metav1.ObjectMeta{Generation: 3},
			Spec: v1alpha1.AddOnOrderSpec{
				Action: v1alpha1.ActionApply, Attempt: "second", From: "1.0.0", Version: "1.1.0", Agent: &v1alpha1.AgentDelivery{Layout: 1},
				Pin: v1alpha1.PinIdentity{Generation: 2}, TimeoutSeconds: 600, OnFailure: v1alpha1.FailureRollback,
				Selection: v1alpha1.Selection{Version: "1.0.0", Attempt: "first", Fallback: "1.0.0", AgentConfigs: sameConfig},
			},
			Status: v1alpha1.AddOnOrderStatus{CurrentVersion: "1.0.0", Attempts: []v1alpha1.Attempt{{ID: "first", State: v1alpha1.StateSucceeded}}},
		},
		enabled: true, configured: true, configDeployed: true, available: true, leadingSince: now.Add(-24 * time.Hour),
	}
	runs("1.0.0")(&s)
	for _, c := range changes {
		c(&s)
	}
	return s
}

func runs(v v1alpha1.Version) change {
	return func(s *snapshot) {
		s.deployed, s.lease = workSummary{version: v, applied: true}, leaseStatus{version: v, steady: true}
	}
}

func crashes(s *snapshot) {
	s.deployed = workSummary{version: "1.1.0", applied: true, problem: "no ready pod"}
}

func started(ago time.Duration) change {
	return func(s *snapshot) {
		claim(&s.order.Status, *s, now.Add(-ago))
		s.order.Spec.Selection.Version, s.order.Spec.Selection.Attempt = "1.1.0", "second"
	}
}

func recovering(ago time.Duration) change {
	return func(s *snapshot) {
		started(time.Hour)(s)
		crashes(s)
		s.order.Status = decide(*s, now.Add(-ago)).status
		s.order.Spec.Selection.Version, s.order.Spec.Selection.Recovery = "1.0.0", true
	}
}

func newPin(v v1alpha1.Version) change {
	return func(s *snapshot) {
		s.order.Status = v1alpha1.AddOnOrderStatus{}
		s.order.Spec.Version, s.order.Spec.Pin.Generation, s.order.Spec.Selection = v, 1, v1alpha1.Selection{Version: "1.0.0", AgentConfigs: sameConfig}
	}
}

func earlierWaits(reason v1alpha1.Reason) change {
	return func(s *snapshot) { s.order.Status.Waiting = &v1alpha1.Waiting{Attempt: "earlier", Reason: reason} }
}

// reconfigured makes the order one that changes only the agent's configuration.
func reconfigured(s *snapshot) {
	s.order.Spec.Version, s.order.Spec.From, s.configDeployed = "1.0.0", "1.0.0", false
	s.order.Spec.Selection.AgentConfigs.Wanted, s.order.Spec.Selection.AgentConfigs.Ordered = "b", "b"
}

func restored(s *snapshot) { s.order.Spec.Pin.Restored = true }
func silent(s *snapshot)   { s.silent = true }
func away(s *snapshot)     { s.available = false }
func absent(s *snapshot)   { s.deployed, s.lease = workSummary{}, leaseStatus{} }

func klusterletMoves(s *snapshot) {
	s.klusterletOrder = &v1alpha1.AddOnOrder{Status: v1alpha1.AddOnOrderStatus{Attempts: []v1alpha1.Attempt{{State: v1alpha1.StateInProgress}}}}
}

func summary(status v1alpha1.AddOnOrderStatus) string {
	if status.Waiting != nil {
		return "waits: " + string(status.Waiting.Reason)
	}
	a := status.Attempts[0]
	text := fmt.Sprintf("%s %s %s at %s", a.ID, a.State, a.Reason, status.CurrentVersion)
	if a.Recovery != nil {
		text += fmt.Sprintf(", recovery to %s %s", a.Recovery.ToVersion, a.Recovery.State)
	}
	return text
}

func TestDecide(t *testing.T) {
	const claimed = "second InProgress Applying at 1.0.0"
	for name, test := range map[string]struct {
		s    snapshot
		want string
	}{
		"a new request is claimed":          {asked(), claimed},
		"a withdrawn order is not":          {asked(func(s *snapshot) { s.order.Spec.Withdrawn = true }), "first Succeeded  at 1.0.0"},
		"an unknown layout changes nothing": {asked(func(s *snapshot) { s.order.Spec.Agent.Layout = 99 }), "waits: InvalidRelease"},
		"a pin alone enables nothing":       {asked(func(s *snapshot) { s.enabled = false }), "waits: AddOnNotEnabled"},
		"a pin cannot uninstall":            {asked(func(s *snapshot) { s.order.Spec.Action = v1alpha1.ActionUninstall }), "waits: AddOnNotOwned"},
		"an install waits for its configs":  {asked(absent, func(s *snapshot) { s.configured = false }), "waits: WaitingForOCM"},

		"an unavailable cluster waits":             {asked(away), "waits: WaitingForOCM"},
		"a ready but silent agent waits":           {asked(silent), "waits: WaitingForAgent"},
		"a retry replaces it regardless":           {asked(silent, earlierWaits(v1alpha1.ReasonWaitingForAgent)), claimed},
		"an agent that crashes can be replaced":    {asked(silent, func(s *snapshot) { s.deployed.problem = "no ready pod" }), claimed},
		"a klusterlet that moves holds the agent":  {asked(klusterletMoves), "waits: WaitingForTurn"},
		"but not one that is down":                 {asked(klusterletMoves, silent, func(s *snapshot) { s.deployed.problem = "no ready pod" }), claimed},
		"or one that cannot report the end":        {asked(klusterletMoves, silent, earlierWaits(v1alpha1.ReasonWaitingForAgent)), claimed},
		"which still needs the retry":              {asked(klusterletMoves, silent), "waits: WaitingForAgent"},
		"a first install does not wait for itself": {asked(newPin("1.0.0"), absent, silent), "second InProgress Applying at "},
		"the way back is open while the cluster is away": {
			asked(started(time.Minute), crashes, away, func(s *snapshot) { s.order.Spec.Attempt, s.order.Spec.Version = "third", "1.0.0" }),
			"third InProgress Applying at 1.0.0",
		},

		"a new pin may raise the agent":         {asked(newPin("1.1.0")), claimed},
		"a new pin does not lower it":           {asked(newPin("0.9.0")), "waits: Diverged"},
		"nor one that only the Lease shows":     {asked(newPin("0.9.0"), func(s *snapshot) { s.deployed = workSummary{} }), "waits: Diverged"},
		"a restored pin changes nothing":        {asked(newPin("1.1.0"), restored), "waits: Diverged"},
		"a restored pin that matches goes on":   {asked(newPin("1.0.0"), restored), claimed},
		"a lost order does not retry a failure": {asked(newPin("1.1.0"), func(s *snapshot) { s.failedBefore = true }), "waits: Diverged"},
		"a retry confirms a diverged pin": {
			asked(newPin("0.9.0"), restored, earlierWaits(v1alpha1.ReasonDiverged), func(s *snapshot) { s.order.Spec.Pin.Generation, s.order.Spec.Confirms = 2, true }), claimed,
		},
		"an edit that answers no wait does not": {
			asked(newPin("0.9.0"), restored, func(s *snapshot) { s.order.Spec.Pin.Generation = 2 }), "waits: Diverged",
		},

		"success takes a ready pod and a steady process": {asked(started(time.Minute), runs("1.1.0")), "second Succeeded RolledOut at 1.1.0"},
		"the old process does not count": {
			asked(started(time.Minute), runs("1.1.0"), func(s *snapshot) { s.lease.version = "1.0.0" }), "second InProgress WaitingForAgent at 1.0.0",
		},
		"one heartbeat does not count": {
			asked(started(time.Minute), runs("1.1.0"), func(s *snapshot) { s.lease.steady = false }), "second InProgress WaitingForAgent at 1.0.0",
		},
		"a Lease without a ready pod does not count": {asked(started(time.Minute), runs("1.1.0"), crashes), "second InProgress WaitingForWorkloads at 1.0.0"},
		"an edit of the configuration is a step":     {asked(reconfigured), "second InProgress Applying at 1.0.0"},
		"it may be the cure for a silent agent":      {asked(reconfigured, silent), "second InProgress Applying at 1.0.0"},
		"a restored pin does not reconfigure":        {asked(newPin("1.0.0"), reconfigured, restored), "waits: Diverged"},
		"a configuration that cannot be read":        {asked(func(s *snapshot) { s.configError = errors.New("read it") }), "waits: InvalidConfig"},
		"a timeout begins the recovery":              {asked(started(time.Hour), crashes), "second Failed TimedOut at 1.0.0, recovery to 1.0.0 InProgress"},
		"Hold leaves the failure in place": {
			asked(started(time.Hour), crashes, func(s *snapshot) { s.order.Spec.OnFailure = v1alpha1.FailureHold }), "second Failed TimedOut at 1.0.0",
		},
		"a forged current version is no way back": {
			asked(started(time.Hour), crashes, func(s *snapshot) { s.order.Status.CurrentVersion = "0.1.0" }), "second Failed TimedOut at 0.1.0",
		},
		"a new leader listens before it reverts": {
			asked(started(time.Hour), crashes, func(s *snapshot) { s.leadingSince = now }), "second InProgress WaitingForWorkloads at 1.0.0",
		},
		"a recovery ends when the old version is back": {asked(recovering(time.Minute), runs("1.0.0")), "second Failed TimedOut at 1.0.0, recovery to 1.0.0 Succeeded"},
		"a recovery can time out too":                  {asked(recovering(20 * time.Minute)), "second Failed TimedOut at 1.0.0, recovery to 1.0.0 Failed"},
	} {
		t.Run(name, func(t *testing.T) {
			p := decide(test.s, now)
			if got := summary(p.status); got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
			test.s.order.Status = p.status
			if diff := cmp.Diff(p.status, decide(test.s, now.Add(time.Second)).status); diff != "" {
				t.Errorf("deciding again changes the status:\n%s", diff)
			}
		})
	}
}

func TestAWithdrawnOrderDoesNotShowAnEarlierRequestsWait(t *testing.T) {
	s := asked(earlierWaits(v1alpha1.ReasonDiverged), func(s *snapshot) { s.order.Spec.Withdrawn = true })
	if got := decide(s, now).status.Conditions; meta.IsStatusConditionTrue(got, v1alpha1.ConditionStalled) {
		t.Errorf("got %+v", got)
	}
}

func TestRestoredSelectionIsNotRenderedAndGivesWayToWhatIsDeployed(t *testing.T) {
	s := asked(runs("1.2.0"))
	if got := initialSelection(s); got != nil || selected(s.order) != "1.0.0" {
		t.Errorf("a live order: seeded %+v, selected %q", got, selected(s.order))
	}
	s.order.Status = v1alpha1.AddOnOrderStatus{}
	if got := initialSelection(s); got == nil || *got != (v1alpha1.Selection{Version: "1.2.0"}) || selected(s.order) != "" {
		t.Errorf("an order from a backup: seeded %+v, selected %q", got, selected(s.order))
	}
}

func TestFirstPin(t *testing.T) {
	releases := policy.NewReleaseSet(v1alpha1.AgentName, []v1alpha1.AddOnRelease{
		{Spec: v1alpha1.AddOnReleaseSpec{AddOn: v1alpha1.AgentName, Version: "0.9.0", Deprecated: true}},
		{Spec: v1alpha1.AddOnReleaseSpec{AddOn: v1alpha1.AgentName, Version: "1.0.0"}},
	})
	for name, test := range map[string]struct {
		s        snapshot
		want     v1alpha1.Version
		restored bool
	}{
		"a new cluster gets the hub's version":   {snapshot{}, "2.0.0", false},
		"a deployed agent stays":                 {snapshot{deployed: workSummary{version: "1.0.0"}}, "1.0.0", false},
		"even at a deprecated version":           {snapshot{deployed: workSummary{version: "0.9.0"}}, "0.9.0", true},
		"an agent whose work was lost stays":     {snapshot{lease: leaseStatus{version: "1.0.0"}}, "1.0.0", false},
		"a Lease cannot choose a deprecated one": {snapshot{lease: leaseStatus{version: "0.9.0"}}, "2.0.0", false},
	} {
		if pin := firstPin("edge-1", test.s, releases, "2.0.0"); pin.Spec.DesiredVersion != test.want || v1alpha1.Restored(pin) != test.restored {
			t.Errorf("%s: got %s, restored %t", name, pin.Spec.DesiredVersion, v1alpha1.Restored(pin))
		}
	}
}
