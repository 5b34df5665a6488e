package pin

import (
	"testing"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// verifies edits a release.
func (w *world) verifies(v v1alpha1.Version, helmTest bool) *world {
	w.Releases.Release(v).Spec.Verify.HelmTest = helmTest
	return w.reconcile()
}

func TestEveryStepIsVerifiedButTheWayBack(t *testing.T) {
	done := func(w *world) *world { return w.ends(v1alpha1.StateSucceeded) }
	set := func(text string) func(*v1alpha1.AddOnPinSpec) {
		return func(s *v1alpha1.AddOnPinSpec) { s.Values = &runtime.RawExtension{Raw: []byte(text)} }
	}
	one, two := set(`{"a":1}`), set(`{"a":2}`)
	for name, c := range map[string]struct {
		story func(*world) *world
		want  bool
	}{
		"an upgrade":                     {func(w *world) *world { return w.pins("1.1.0") }, true},
		"its retry":                      {func(w *world) *world { return w.pins("1.1.0").ends(v1alpha1.StateFailed).retries("1") }, true},
		"new values":                     {func(w *world) *world { return done(w.edit(one)).edit(two) }, true},
		"a retry, for what Secrets hold": {func(w *world) *world { return w.retries("1") }, true},
		"a lower version that never ran": {func(w *world) *world { return done(w.pins("1.2.0")).pins("1.1.0") }, true},
		"an upgrade that was taken back": {func(w *world) *world { return done(done(w.pins("1.1.0")).pins("1.0.0")).pins("1.1.0") }, true},
		"not the version before":         {func(w *world) *world { return done(w.pins("1.1.0")).pins("1.0.0") }, false},
		"nor the one before that":        {func(w *world) *world { return done(done(w.pins("1.1.0")).pins("1.2.0")).pins("1.0.0") }, false},
		"nor the values before":          {func(w *world) *world { return done(done(w.edit(one)).edit(two)).edit(one) }, false},
	} {
		order := c.story(newWorld().verifies("1.0.0", true).verifies("1.1.0", true).verifies("1.2.0", true)).Order.Spec
		if order.Withdrawn || order.Verification().HelmTest != c.want || (order.Protocol == v1alpha1.VerifyProtocol) != c.want {
			t.Errorf("%s: got %+v", name, order)
		}
	}
}

func TestEachHopHasItsOwnReleasesVerification(t *testing.T) {
	w := newWorld().verifies("1.1.0", true)
	w.Releases.Release("1.2.0").Spec.UpgradeFrom = ">=1.1.0"
	if order := w.pins("1.2.0").Order.Spec; order.Version != "1.1.0" || !order.Verification().HelmTest {
		t.Errorf("the first hop is %+v", order)
	}
	if order := w.ends(v1alpha1.StateSucceeded).Order.Spec; order.Version != "1.2.0" || order.Verify != nil {
		t.Errorf("the second hop is %+v", order)
	}
}

func TestAnEditOfVerifyMovesNothingAndReachesOnlyAnAgentThatKnowsIt(t *testing.T) {
	w := newWorld()
	settled := w.Order.Spec
	if order := w.verifies("1.0.0", true).Order.Spec; order.Attempt != settled.Attempt || order.Protocol != settled.Protocol || order.Verify != nil {
		t.Errorf("a settled order became %+v", order)
	}
	if order := w.pins("1.1.0").ends(v1alpha1.StateInProgress).verifies("1.1.0", true).Order.Spec; order.Protocol != v1alpha1.FirstProtocol || order.Verify != nil {
		t.Errorf("a step that began with nothing to verify became %+v", order)
	}
	running := w.ends(v1alpha1.StateSucceeded).verifies("1.2.0", true).pins("1.2.0").ends(v1alpha1.StateInProgress).Order.Spec.Attempt
	for _, helmTest := range []bool{false, true} {
		if order := w.verifies("1.2.0", helmTest).Order.Spec; order.Attempt != running || order.Verification().HelmTest != helmTest {
			t.Errorf("helmTest: %t gives %+v", helmTest, order)
		}
	}
}
