package notify

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/conditions"
)

const (
	// reportDelay lets an event's arrival and its delivery share a write.
	reportDelay = 250 * time.Millisecond
	// reportInterval is the least time between two writes, however many events
	// there are. A hub that is killed sends about that much again.
	reportInterval = 2 * time.Second
)

// report writes the sink's status when it changes, and once more when ctx ends.
func (c *sender) report(ctx context.Context) {
	for last := false; !last; {
		select {
		case <-ctx.Done():
		case <-c.changed:
			sleep(ctx, reportDelay, nil)
		}
		last = ctx.Err() != nil
		if errors.Is(context.Cause(ctx), errSinkDeleted) {
			return
		}
		wrote, err := c.save(ctx)
		if err != nil && !errors.Is(err, errStarting) {
			log.FromContext(ctx).Error(err, "Cannot save the sink's status")
			c.changed.raise()
		}
		if wrote {
			sleep(ctx, reportInterval, nil)
		}
	}
}

// save writes the sink's status if it has changed, and says whether that took a request.
func (c *sender) save(ctx context.Context) (wrote bool, err error) {
	c.saving.Lock()
	defer c.saving.Unlock()
	sink, known := c.snapshot(time.Now())
	if !known {
		return false, errStarting
	}
	if equality.Semantic.DeepEqual(sink.Status, c.written) {
		return false, nil
	}
	if err := c.writeStatus(ctx, sink); err != nil {
		return true, client.IgnoreNotFound(err)
	}
	c.written = sink.Status
	return true, nil
}

// snapshot returns the sink with the status that it should have, if that is known yet.
func (c *sender) snapshot(now time.Time) (sink *v1alpha1.EventSink, known bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.checkedGeneration == 0 {
		return nil, false
	}
	c.status.Pending, c.status.Cursor = int32(len(c.box.pending())), c.box.cursor()
	c.sinkMetrics.pending.Set(float64(c.status.Pending))
	summarize(&c.status, c.checkedGeneration, c.invalid, c.retryPolicy, now)
	return &v1alpha1.EventSink{ObjectMeta: metav1.ObjectMeta{Name: c.sink.Name, UID: c.sink.UID}, Status: *c.status.DeepCopy()}, true
}

// summarize sets the conditions of kstatus.
func summarize(status *v1alpha1.EventSinkStatus, generation int64, invalid error, p retryPolicy, now time.Time) {
	write := conditions.For(&status.Observed, generation, now)
	wait := func(reason v1alpha1.Reason, text string) { write.Summarize(conditions.Waiting(reason), reason, text) }
	was := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady)
	wasFailing := was != nil && was.Status != metav1.ConditionTrue && was.Reason != string(v1alpha1.ReasonInvalidSink)
	switch {
	case invalid != nil:
		wait(v1alpha1.ReasonInvalidSink, invalid.Error())
	case status.Pending > 0 && p.last != nil:
		wait(p.last.reason, fmt.Sprintf("%s. %s. Events wait, and are tried again", p.last.cause, p.last.remedy))
	case status.Pending > 0 && p.accepted == 0 && wasFailing:
		// What the last hub found stands until the sink answers this one.
		wait(v1alpha1.Reason(was.Reason), was.Message)
	case status.Delivered == 0:
		write.Summarize(conditions.Ready, v1alpha1.ReasonDelivering, "its settings can be used; no event has been delivered yet")
	default:
		write.Summarize(conditions.Ready, v1alpha1.ReasonDelivering, "it accepts events")
	}
}

// writeStatus replaces the status, of which the sender is the only writer,
// unless another sink has taken the name. It outlasts ctx by a moment.
func (c *sender) writeStatus(ctx context.Context, sink *v1alpha1.EventSink) error {
	status, err := json.Marshal(sink.Status)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	patch := fmt.Appendf(nil, `[{"op": "test", "path": "/metadata/uid", "value": %q}, {"op": "add", "path": "/status", "value": %s}]`, sink.UID, status)
	return c.client.Status().Patch(ctx, sink.DeepCopy(), client.RawPatch(types.JSONPatchType, patch))
}
