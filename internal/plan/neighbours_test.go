package plan

import (
	"strings"
	"testing"
	"time"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/test/pintest"
)

func of(addOn string, priority int32, requires ...v1alpha1.Requirement) *v1alpha1.AddOnRelease {
	r := pintest.Release("1.0.0", func(s *v1alpha1.AddOnReleaseSpec) { s.AddOn, s.Priority, s.Requires = addOn, &priority, requires })
	r.Name = addOn
	return &r
}

// beside is a cluster on which one other add-on is at a version, and in a state on its way to 2.0.0.
func beside(release *v1alpha1.AddOnRelease, current v1alpha1.Version, state v1alpha1.State, reason v1alpha1.Reason) Neighbours {
	pin := &v1alpha1.AddOnPin{Spec: v1alpha1.AddOnPinSpec{DesiredVersion: "2.0.0"}, Status: v1alpha1.AddOnPinStatus{CurrentVersion: current, State: state, Reason: reason}}
	pin.Name = release.Spec.AddOn
	return Neighbours{{Pin: pin, Current: release, Desired: release}}
}

func TestNeighbours(t *testing.T) {
	const ok, running, pending = v1alpha1.StateSucceeded, v1alpha1.StateInProgress, v1alpha1.StatePending
	now := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	certs, app := of("certs", 100), of("app", 50, v1alpha1.Requirement{AddOn: "certs", Version: "^2.0.0"})
	troubled := beside(certs, "1.0.0", running, "")
	troubled[0].Pin.Status.Troubled = true
	for name, c := range map[string]struct {
		got  *policy.Refusal
		want string
	}{
		"a requirement that is met":               {beside(certs, "2.0.0", ok, "").Unmet(app, nil), ""},
		"one that is not pinned":                  {Neighbours{}.Unmet(app, nil), "is not pinned"},
		"one that is waived":                      {Neighbours{}.Unmet(app, v1alpha1.Waivers{v1alpha1.CheckRequirementNotMet}), ""},
		"one that is too old":                     {beside(certs, "1.0.0", v1alpha1.StateFailed, "").Unmet(app, nil), "is at 1.0.0"},
		"one that is changing":                    {beside(certs, "2.0.0", running, "").Unmet(app, nil), "is changing"},
		"a move within a dependant's range":       {beside(app, "1.0.0", ok, "").Broken("certs", "2.1.0", nil), ""},
		"a move out of it":                        {beside(app, "1.0.0", ok, "").Broken("certs", "3.0.0", nil), "app 1.0.0 requires certs ^2.0.0"},
		"an uninstall":                            {beside(app, "1.0.0", ok, "").Broken("certs", "", nil), "requires certs"},
		"a lower priority goes first":             {beside(app, "1.0.0", pending, v1alpha1.ReasonWaitingForAgent).Ahead(certs, false, nil, now), "priority 50"},
		"unless it waits for this add-on":         {beside(app, "1.0.0", pending, v1alpha1.ReasonRequirementNotMet).Ahead(certs, false, nil, now), ""},
		"a higher one does not":                   {beside(certs, "1.0.0", running, "").Ahead(app, false, nil, now), ""},
		"an install waits for an upgrade":         {beside(certs, "1.0.0", running, "").Ahead(app, true, nil, now), "being upgraded"},
		"but not for one that waits for it":       {beside(certs, "1.0.0", pending, v1alpha1.ReasonWaitingForTurn).Ahead(app, true, nil, now), ""},
		"nor for one that is in trouble":          {troubled.Ahead(app, true, nil, now), ""},
		"nor for one that only has to stay ready": {beside(certs, "1.0.0", running, v1alpha1.ReasonStabilizing).Ahead(app, true, nil, now), ""},
		"nor for another install":                 {beside(certs, "", running, "").Ahead(app, true, nil, now), ""},
	} {
		if (c.got == nil) != (c.want == "") || (c.got != nil && !strings.Contains(c.got.Message, c.want)) {
			t.Errorf("%s: got %+v, want %q", name, c.got, c.want)
		}
	}
}

func TestCycles(t *testing.T) {
	needs := func(addOn string, r v1alpha1.Range) v1alpha1.Requirement {
		return v1alpha1.Requirement{AddOn: addOn, Version: r}
	}
	all := []v1alpha1.AddOnRelease{*of("b", 0, needs("c", "")), *of("c", 0, needs("a", "1.x")), *of("d", 0, needs("a", "<1.0.0"))}
	for want, a := range map[string]*v1alpha1.AddOnRelease{
		"a 1.0.0, b 1.0.0, c 1.0.0, a": of("a", 0, needs("b", "")),
		"a 1.0.0, a":                   of("a", 0, needs("a", "0.x")),
		"":                             of("a", 0, needs("d", ""), needs("b", ">=2.0.0")),
	} {
		if got := strings.Join(policy.Cycle(a, all), ", "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
