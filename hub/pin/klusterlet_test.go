package pin

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
)

// klusterletWorld has adopted 1.0.0, under a hub that runs 1.1.0.
func klusterletWorld() *world {
	w := newWorld()
	var releases []v1alpha1.AddOnRelease
	for _, release := range w.Releases.All() {
		release.Spec.AddOn = v1alpha1.KlusterletName
		releases = append(releases, *release)
	}
	w.Pin.Name, w.Pin.Status, w.Order = v1alpha1.KlusterletName, v1alpha1.AddOnPinStatus{}, nil
	w.Releases, w.Catalog.HubVersion = policy.NewReleaseSet(v1alpha1.KlusterletName, releases), "1.1.0"
	return w.reconcile().ends(v1alpha1.StateSucceeded)
}

func TestTheKlusterletsGates(t *testing.T) {
	agentMoves := func(w *world) *world {
		w.agentOrder = &v1alpha1.AddOnOrder{Status: v1alpha1.AddOnOrderStatus{Attempts: []v1alpha1.Attempt{{State: v1alpha1.StateInProgress}}}}
		return w
	}
	hubUnknown := func(w *world) *world {
		w.Catalog.HubVersion = ""
		return w
	}
	const starts = v1alpha1.ReasonWaitingForAgent
	for name, c := range map[string]struct {
		got  *world
		want v1alpha1.Reason
	}{
		"the hub's version":                  {klusterletWorld().pins("1.1.0"), starts},
		"a newer one":                        {klusterletWorld().pins("1.2.0"), v1alpha1.ReasonVersionSkew},
		"an upgrade under an unknown hub":    {hubUnknown(klusterletWorld()).pins("1.1.0"), v1alpha1.ReasonVersionSkew},
		"a rollback under an unknown hub":    {hubUnknown(klusterletWorld().pins("1.1.0").ends(v1alpha1.StateSucceeded)).pins("1.0.0"), starts},
		"while Pinion's agent moves":         {agentMoves(klusterletWorld()).pins("1.1.0"), v1alpha1.ReasonWaitingForTurn},
		"the way back passes Pinion's agent": {agentMoves(klusterletWorld().pins("1.1.0").ends(v1alpha1.StateFailed)).pins("1.0.0"), starts},
	} {
		t.Run(name, func(t *testing.T) {
			order := c.got.Order.Spec
			if got := c.got.Pin.Status.Reason; got != c.want || order.Withdrawn != (c.want != starts) {
				t.Errorf("the pin has %s, and its order is withdrawn: %t", got, order.Withdrawn)
			}
			if !order.PrePull || order.Protocol != v1alpha1.KlusterletProtocol {
				t.Errorf("the order has prePull %t and protocol %d", order.PrePull, order.Protocol)
			}
		})
	}
}

func TestAKlusterletPinThatPassedAdmissionWithUninstallUninstallsNothing(t *testing.T) {
	w := klusterletWorld()
	w.Pin.Spec.DeletionPolicy, w.Pin.Finalizers, w.Pin.DeletionTimestamp = v1alpha1.DeletionUninstall, []string{v1alpha1.UninstallFinalizer}, &metav1.Time{Time: w.now}
	if d := decide(w.snapshot, w.now); d.finalizer || d.order.Action != v1alpha1.ActionApply || !d.order.Withdrawn {
		t.Errorf("the finalizer stays: %t, and the order is %+v", d.finalizer, d.order)
	}
}

func TestAFailedKlusterletIsAlwaysRolledBack(t *testing.T) {
	for name, edit := range map[string]func(*v1alpha1.AddOnPinSpec, *v1alpha1.AddOnReleaseSpec){
		"the pin holds":           func(p *v1alpha1.AddOnPinSpec, _ *v1alpha1.AddOnReleaseSpec) { p.OnFailure = v1alpha1.FailureHold },
		"the release holds":       func(_ *v1alpha1.AddOnPinSpec, r *v1alpha1.AddOnReleaseSpec) { r.OnFailure = v1alpha1.FailureHold },
		"the way back is too far": func(_ *v1alpha1.AddOnPinSpec, r *v1alpha1.AddOnReleaseSpec) { r.RollbackTo = ">=1.1.0" },
	} {
		t.Run(name, func(t *testing.T) {
			w := klusterletWorld()
			edit(&w.Pin.Spec, &w.Releases.Release("1.1.0").Spec)
			if order := w.pins("1.1.0").Order.Spec; order.Version != "1.1.0" || order.OnFailure != v1alpha1.FailureRollback {
				t.Errorf("the order is for %s, with onFailure %s", order.Version, order.OnFailure)
			}
		})
	}
}
