package agent

import (
	"context"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
)

// concurrentChecks bounds the Check orders that are worked on at a time.
const concurrentChecks = 2

// checker answers the orders that ask for the checks alone, once for each
// attempt. It writes nothing to its cluster, and remembers nothing of an order
// that it has answered: the order's own status says so.
type checker struct {
	spoke  *spoke
	orders *orders
	queue  workqueue.TypedRateLimitingInterface[string]
}

func newChecker(own *spoke, orders *orders) *checker {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[string](recheckInterval, maxRecheckInterval)
	return &checker{spoke: own, orders: orders, queue: workqueue.NewTypedRateLimitingQueue(backoff)}
}

// enqueue queues an order, unless it is waiting for a retry and only the checker's own report has changed.
func (c *checker) enqueue(order *v1alpha1.AddOnOrder) {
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
	addOnName, _, _ := strings.Cut(order.Name, ".") // the API names such an order ADDON.ANYTHING
	a := newAddOn(c.spoke, c.orders, addOnName)
	ctx = a.withRedactedLog(ctx)
	checked := order.Status.Checked
	var refusal *policy.Refusal
	if checked == nil || checked.Attempt != order.Spec.Attempt {
		checked, refusal = a.runCheckOrder(ctx, order)
	}
	if refusal != nil {
		c.queue.AddRateLimited(name)
	} else {
		c.queue.Forget(name)
	}

	status := reportOnCheck(order, checked, refusal, a.secrets, time.Now())
	if equality.Semantic.DeepEqual(order.Status, status) {
		return
	}
	if err := c.orders.writeStatus(ctx, order, status); err != nil && ctx.Err() == nil {
		c.queue.AddAfter(name, recheckInterval)
		if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			log.FromContext(ctx).Info("Could not report the checks to the hub", "order", name, "error", err)
		}
	}
}
