package agent

import (
	"context"
	"errors"
	"time"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/record"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
)

// answer runs the checks, or says what keeps them from running.
func (a *addOn) answer(ctx context.Context, order *v1alpha1.AddOnOrder) (*v1alpha1.Checked, *policy.Refusal) {
	now := situation{order: order.Spec.DeepCopy()}
	if refusal := tooNew(now.order); refusal != nil {
		return nil, refusal
	}
	if now.order.Site().Delivery != v1alpha1.DeliveryHelm {
		return a.sumUp(now.order, nil), nil // OCM renders such an add-on, and only once it is delivered
	}
	now.order.Action = v1alpha1.ActionApply
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()

	found, err := a.gather(ctx, &now)
	var plan *delivery.Plan
	if err == nil {
		now.order.From = now.fromVersion()
		plan, err = a.plan(ctx, now)
	}
	// Going back, or staying, passes every check.
	if err == nil && now.move(false) == apply {
		var more []v1alpha1.Finding
		more, err = a.check(ctx, now.order, plan)
		found = append(found, more...)
	}

	failure, unusable := errors.AsType[*delivery.Failure](err)
	switch {
	case unusable:
		return a.sumUp(now.order, append(found, v1alpha1.Finding{
			Name: v1alpha1.CheckChartUnusable, Severity: v1alpha1.SeverityBlocking, Object: "Chart " + now.order.Helm.Chart,
			Message: failure.Message, Remedy: "Mend the chart or the values: the step would fail as " + string(failure.Reason),
		})), nil
	case errors.Is(err, errValuesUnavailable):
		return a.sumUp(now.order, append(found, gateFinding(now, policy.Refuse(v1alpha1.ReasonValuesUnavailable, "%v", err)))), nil
	case errors.Is(err, record.ErrUnreadable):
		return a.sumUp(now.order, append(found, gateFinding(now, policy.Refuse(v1alpha1.ReasonRecordUnreadable, "%v", err)))), nil
	case err != nil:
		return nil, obstacleOf(err)
	}
	checked := a.sumUp(now.order, found)
	if checked.Changes, err = a.changes(ctx, now, plan); err != nil {
		return nil, obstacleOf(err)
	}
	return checked, nil
}

// gather completes a situation without recording anything, and returns the
// refusals of the gates that do not depend on which edit of the pin asks.
func (a *addOn) gather(ctx context.Context, now *situation) (found []v1alpha1.Finding, err error) {
	if now.record, err = a.records.Load(ctx, a.name); err != nil {
		return nil, err
	}
	if site := now.order.Site(); site != now.record.Site {
		if now.record.LastGood != nil && now.record.Pin.UID == now.order.Pin.UID {
			found = append(found, gateFinding(*now, policy.Relocated(now.record.Site, site)))
		}
		now.record = record.Record{Site: site, Pin: now.record.Pin}
	}
	if now.installed, err = a.installedAt(ctx, now.record); err != nil {
		return nil, err
	}
	if now.values, err = a.resolveValues(ctx, now.order); err != nil {
		return found, err
	}
	asked := []func(situation, time.Time) *policy.Refusal{releaseBusy, versionUnknown, dropsValues}
	if now.order.Pin.UID != now.record.Pin.UID {
		asked = append(asked, diverged) // no edit makes a pin any less new to the cluster
	}
	for _, gate := range asked {
		if refusal := gate(*now, time.Now()); refusal != nil {
			found = append(found, gateFinding(*now, refusal))
		}
	}
	return found, nil
}

func gateFinding(s situation, refusal *policy.Refusal) v1alpha1.Finding {
	return v1alpha1.Finding{
		Name: v1alpha1.Check(refusal.Reason), Severity: v1alpha1.SeverityBlocking,
		Object: "HelmRelease " + s.order.Site().Location.String(), Message: refusal.Message,
	}
}
