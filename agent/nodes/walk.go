package nodes

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/health"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

const (
	// The pauses between looks grow from firstPause to lastPause, and to
	// lastCheckPause while each look lists all the cluster's pods.
	firstPause     = 100 * time.Millisecond
	lastPause      = 2 * time.Second
	lastCheckPause = 20 * time.Second
)

// Walk returns nil once no node has an outdated pod. It returns a
// *delivery.Failure if a node cannot be upgraded or ctx ends with the cause
// context.DeadlineExceeded, and otherwise fails only when ctx ends. After an
// error the caller must repeat Uncordon until it succeeds.
func (c *Cluster) Walk(ctx context.Context, walk Walk) error {
	w := &walker{Walk: walk, cluster: c}
	defer c.forgetPosition(walk.AddOn)
	w.setMessage("there was no time left to look at the nodes")
	for {
		if err := w.repeatStage(ctx, w.chooseNode); err != nil || w.node == "" {
			return err
		}
		if err := w.upgradeNode(ctx); err != nil {
			return err
		}
		if err := w.RestartTimeout(ctx); err != nil {
			return err
		}
	}
}

type walker struct {
	Walk
	cluster *Cluster
	care    v1alpha1.Care
	status  Status
	// node is the one being upgraded, if any. The walker then holds the turn.
	node string
	// resumed is true if that node's upgrade began before a crash.
	resumed bool
	// leftOut are all the nodes that the latest choice passed over.
	leftOut []string
}

// reportUnhealthy shows why a pod is unhealthy, and fails the walk if waiting cannot help.
func (w *walker) reportUnhealthy(report health.Report) error {
	w.setMessage(report.Message)
	if report.Level == health.Failed {
		return delivery.Fail(v1alpha1.ReasonWorkloadsFailed, "%s", w.status.Message)
	}
	return nil
}

// setMessage sets the status to an ordinary wait, with this text.
func (w *walker) setMessage(text string) {
	if w.node != "" {
		text = "node " + w.node + ": " + text
	}
	if nodes := w.status.Nodes; nodes.Total > 0 && !w.Back {
		text = fmt.Sprintf("%d of %d nodes upgraded; %s", nodes.Updated, nodes.Total, text)
	}
	w.status = Status{Reason: v1alpha1.ReasonUpgradingNodes, Message: text, Nodes: w.status.Nodes}
}

// repeatStage repeats a stage, showing the status after each try, until it is done or
// returns a Failure. Any other error is worth another try.
func (w *walker) repeatStage(ctx context.Context, stage func(context.Context) (bool, error)) error {
	for pause := firstPause; ctx.Err() == nil; {
		var (
			done bool
			err  error
		)
		if w.care, _, err = w.Care(ctx); err == nil {
			done, err = stage(ctx)
		}
		if failure, ok := errors.AsType[*delivery.Failure](err); ok {
			return failure
		}
		if err != nil && ctx.Err() == nil {
			suspended := w.status.Suspended
			w.setMessage("trying again after: " + err.Error())
			w.status.Suspended = suspended
		}
		w.cluster.notePosition(w.AddOn, position{node: w.node, leftOut: w.leftOut})
		if ctx.Err() == nil {
			_ = w.Report(ctx, w.status) // if it fails, ctx has ended
		}
		if done {
			return nil
		}
		limit := lastPause
		if w.status.Findings != nil {
			limit = lastCheckPause
		}
		pause = min(pause, limit)
		w.sleep(ctx, wait.Jitter(pause, 0.1))
		pause += pause / 2
	}
	if errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
		return delivery.Fail(v1alpha1.ReasonTimedOut, "not done within the timeout: %s", w.status.Message)
	}
	return ctx.Err()
}

// sleep returns after a pause, or as soon as the pin's waivers or mode change.
func (w *walker) sleep(ctx context.Context, pause time.Duration) {
	for over := time.After(pause); ; {
		care, changed, err := w.Care(ctx)
		if err != nil || !equality.Semantic.DeepEqual(care, w.care) {
			return
		}
		select {
		case <-changed:
		case <-over:
			return
		case <-ctx.Done():
			return
		}
	}
}
