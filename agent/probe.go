package agent

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/health"
	onspoke "github.com/pinion-fleet/pinion/agent/klusterlet"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// leftoverInterval is the time between two looks for what remains of the klusterlet's previous version.
const leftoverInterval = time.Second

// mustProbe reports whether the step needs the hub's word. A recovery never does, so that it works without the hub.
func (s *runner) mustProbe() bool {
	return s.name == v1alpha1.KlusterletName && !s.state.view().record.Attempts[0].Recovery.Running()
}

// awaitProbe waits until the hub has heard from the klusterlet's pods that a report found, and from no earlier ones.
// It returns what has disturbed those pods meanwhile, or nothing once the hub has confirmed them. The probe is new at
// each call, so no answer about other pods, or from before a restart of the agent, can pass for this one's.
func (s *runner) awaitProbe(ctx context.Context, w healthWait, since health.Report) (disturbance string, err error) {
	watch, stop := context.WithCancel(ctx)
	defer stop()
	defer s.state.update(func(v *view) { v.probe = "" })
	reports := w.monitor.Watch(watch, w.objects, w.goal)

	var (
		probe v1alpha1.ProbeID
		shown string
	)
	for {
		var (
			missing   string
			lookAgain <-chan time.Time
		)
		order, changed := s.followOrder()
		if probe == "" {
			if missing, err = onspoke.Leftover(ctx, s.client, since.Workloads); err != nil {
				missing = err.Error()
			}
			if missing == "" {
				probe = v1alpha1.ProbeID(uuid.NewUUID())
				s.state.update(func(v *view) { v.probe = probe })
			} else {
				lookAgain = time.After(leftoverInterval)
			}
		}
		if probe != "" {
			if missing = unconfirmed(order, probe); missing == "" {
				return "", nil
			}
		}
		if missing != shown && ctx.Err() == nil {
			shown = missing
			s.Waiting(v1alpha1.ReasonWaitingForHub, "the klusterlet's pods are ready, and "+missing)
		}

		select {
		case <-changed:
		case <-lookAgain:
		case report, ok := <-reports:
			if !ok {
				return "", failIfTimedOut(ctx, delivery.Fail(v1alpha1.ReasonNotConfirmed,
					"not confirmed within the timeout: %s", withEarlierTrouble("the klusterlet's pods are ready, but "+shown, w.trouble)))
			}
			if disturbance := health.Disturbance(since, report); disturbance != "" {
				return disturbance, nil
			}
		}
	}
}

// unconfirmed says what the hub has yet to see, or returns "" if it has confirmed the probe. The order may be nil.
func unconfirmed(order *v1alpha1.AddOnOrder, probe v1alpha1.ProbeID) string {
	var result v1alpha1.ProbeResult
	if order != nil {
		result = v1alpha1.ProbeResultOn(order)
	}
	switch {
	case result.Probe != probe:
		return "Pinion's hub has not answered the agent"
	case result.Confirmed():
		return ""
	case result.LeaseRenewed:
		return "the hub has not seen its probe ManifestWork applied"
	case result.WorkApplied:
		return "the hub has not seen the cluster's Lease renewed"
	default:
		return "the hub has seen neither the cluster's Lease renewed nor its probe ManifestWork applied"
	}
}
