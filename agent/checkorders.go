package agent

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/preflight"
	"github.com/pinion-fleet/pinion/agent/record"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
)

// concurrentChecks bounds the Check orders that are worked on at a time.
const concurrentChecks = 2

// checker answers the orders that ask for the checks alone, once for each
// attempt. It writes nothing to its cluster, and remembers nothing of an order
// that it has answered: the order's own status says so.
type checker struct {
	*spoke
	orders *orders
	queue  workqueue.TypedRateLimitingInterface[string]
}

func newChecker(own *spoke, orders *orders) *checker {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[string](recheck, maxRecheck)
	return &checker{spoke: own, orders: orders, queue: workqueue.NewTypedRateLimitingQueue(backoff)}
}

// notice takes up an order, unless all that has changed is the checker's own report.
func (c *checker) notice(order *v1alpha1.AddOnOrder) {
	if order.Status.ObservedGeneration != order.Generation || c.queue.NumRequeues(order.Name) == 0 {
		c.queue.Add(order.Name)
	}
}

// run returns when ctx ends.
func (c *checker) run(ctx context.Context) {
	context.AfterFunc(ctx, c.queue.ShutDown)
	var running sync.WaitGroup
	for range concurrentChecks {
		running.Go(func() {
			for name, stop := c.queue.Get(); !stop; name, stop = c.queue.Get() {
				c.handle(ctx, name)
				c.queue.Done(name)
			}
		})
	}
	running.Wait()
}

func (c *checker) handle(ctx context.Context, name string) {
	order := c.orders.getCheck(name)
	if order == nil || order.Spec.Withdrawn || order.DeletionTimestamp != nil || ctx.Err() != nil {
		c.queue.Forget(name)
		return
	}
	checked := order.Status.Checked
	var obstacle *policy.Refusal
	if checked == nil || checked.Attempt != order.Spec.Attempt {
		checked, obstacle = c.answer(ctx, order)
	}
	if obstacle != nil {
		c.queue.AddRateLimited(name)
	} else {
		c.queue.Forget(name)
	}

	status := reportOnCheck(order, checked, obstacle, time.Now())
	if equality.Semantic.DeepEqual(order.Status, status) {
		return
	}
	if err := c.orders.writeStatus(ctx, order, status); err != nil && ctx.Err() == nil {
		c.queue.AddAfter(name, recheck)
		if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			log.FromContext(ctx).Info("Could not report the checks to the hub", "order", name, "error", err)
		}
	}
}

// answer runs the checks, or says what keeps them from running.
func (c *checker) answer(ctx context.Context, order *v1alpha1.AddOnOrder) (*v1alpha1.Checked, *policy.Refusal) {
	s := situation{order: order.Spec.DeepCopy()}
	if refusal := tooNew(s.order); refusal != nil {
		return nil, refusal
	}
	if s.order.Helm == nil {
		return sumUp(s, nil), nil // OCM renders such an add-on, and only once it is delivered
	}
	s.order.Action = v1alpha1.ActionApply
	addOn, _, _ := strings.Cut(order.Name, ".")
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()

	found, err := c.gather(ctx, addOn, &s)
	var plan *delivery.Plan
	if err == nil {
		s.order.From = s.fromVersion()
		plan, err = c.plan(ctx, addOn, s)
	}
	// Going back, or staying, passes every check.
	if err == nil && s.move(false) == apply {
		var more []v1alpha1.Finding
		more, err = c.check(ctx, s.order, plan)
		found = append(found, more...)
	}

	failure, unusable := errors.AsType[*delivery.Failure](err)
	switch {
	case unusable:
		return sumUp(s, append(found, v1alpha1.Finding{
			Name: v1alpha1.CheckChartUnusable, Severity: v1alpha1.SeverityBlocking, Object: "Chart " + s.order.Helm.Chart,
			Message: failure.Message, Remedy: "Mend the chart or the values: the step would fail as " + string(failure.Reason),
		})), nil
	case errors.Is(err, errValuesUnavailable):
		return sumUp(s, append(found, gateFinding(s, policy.Refuse(v1alpha1.ReasonValuesUnavailable, "%v", err)))), nil
	case errors.Is(err, record.ErrUnreadable):
		return sumUp(s, append(found, gateFinding(s, policy.Refuse(v1alpha1.ReasonRecordUnreadable, "%v", err)))), nil
	case err != nil:
		return nil, obstacleOf(s, err)
	}
	checked := sumUp(s, found)
	checked.Changes = preflight.Changes(plan, secretsOf(s).redactor())
	return checked, nil
}

// gather completes a situation without recording anything, and returns the
// refusals of the gates that do not depend on which edit of the pin asks.
func (c *checker) gather(ctx context.Context, addOn string, s *situation) (found []v1alpha1.Finding, err error) {
	if s.record, err = c.records.Load(ctx, addOn); err != nil {
		return nil, err
	}
	if site := s.order.Site(); site != s.record.Site {
		if s.record.LastGood != nil && s.record.Pin.UID == s.order.Pin.UID {
			found = append(found, gateFinding(*s, policy.Relocated(s.record.Site, site)))
		}
		s.record = record.Record{Site: site, Pin: s.record.Pin}
	}
	if s.installed, err = c.installedAt(ctx, s.record.Site); err != nil {
		return nil, err
	}
	if s.values, err = c.resolveValues(ctx, s.order); err != nil {
		return found, err
	}
	for _, gate := range []func(situation, time.Time) *policy.Refusal{releaseBusy, versionUnknown, dropsValues} {
		if refusal := gate(*s, time.Now()); refusal != nil {
			found = append(found, gateFinding(*s, refusal))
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
