package nodes

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/health"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
)

const (
	// drainRound is how long a drain runs before it reads the waivers and the
	// node's pods again, and says which are left.
	drainRound = 10 * time.Second
	// uncordonTimeout bounds the uncordoning after a node's upgrade was cut short.
	uncordonTimeout = 10 * time.Second
)

// upgradeNode upgrades the chosen node, and gives up the turn.
func (w *walker) upgradeNode(ctx context.Context) (err error) {
	defer func() {
		if err != nil {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), uncordonTimeout)
			defer cancel()
			_ = w.cluster.Uncordon(ctx, w.AddOn) // before another walk's turn if possible; the caller makes sure
		}
		w.node = ""
		w.cluster.turn.Unlock()
	}()
	// A resumed node gets no new timeout. Otherwise an upgrade that keeps crashing the agent would never time out.
	if !w.resumed {
		if err := w.RestartTimeout(ctx); err != nil {
			return err
		}
	}
	for _, stage := range []func(context.Context) (bool, error){w.cordonAndDrain, w.replace, w.uncordon} {
		if err := w.repeatStage(ctx, stage); err != nil {
			return err
		}
	}
	return nil
}

// cordonAndDrain cordons and drains the node.
func (w *walker) cordonAndDrain(ctx context.Context) (bool, error) {
	if w.care.Mode == v1alpha1.ModeOffline {
		return true, nil
	}
	if err := w.cluster.cordon(ctx, w.node, w.AddOn); err != nil {
		return false, err
	}
	round, cancel := context.WithTimeout(ctx, drainRound)
	defer cancel()
	evicting := false
	err := w.cluster.drain(round, w.node, w.care.Waive, func(pods []string) error {
		evicting = true
		w.setMessage(fmt.Sprintf("evicting %s; a PodDisruptionBudget or a finalizer can hold that up", message.List(pods, 3)))
		return w.Report(ctx, w.status)
	})
	if evicting && round.Err() != nil {
		return w.shouldSkipDrain(ctx)
	}
	return err == nil, err
}

// shouldSkipDrain reports whether a walk back should replace a daemon without
// waiting for the drain: a broken runtime or network may be what holds that up.
func (w *walker) shouldSkipDrain(ctx context.Context) (bool, error) {
	if !w.Back {
		return false, nil
	}
	l, err := w.cluster.listDaemonPods(ctx, w.DaemonSets)
	return slices.ContainsFunc(l.outdated(w.node), func(pod *corev1.Pod) bool { return health.OfReplica(pod).Level != health.Met }), err
}

// replace deletes the node's outdated pods, and is done when their successors are healthy.
func (w *walker) replace(ctx context.Context) (bool, error) {
	l, err := w.cluster.listDaemonPods(ctx, w.DaemonSets)
	if err != nil {
		return false, err
	}
	if why := l.unobserved(); why != "" {
		w.setMessage(why)
		return false, nil
	}
	outdated := l.outdated(w.node)
	if len(outdated) > 0 {
		// Another member may have gone down during the drain, or while the agent was away.
		if spared, err := w.nodesEtcdCanSpare(ctx, []string{w.node}); err != nil || len(spared) == 0 {
			return false, err
		}
	}
	for _, pod := range outdated {
		if err := w.cluster.Client.Delete(ctx, pod, client.Preconditions{UID: &pod.UID}); client.IgnoreNotFound(err) != nil {
			return false, fmt.Errorf("delete Pod %s/%s: %w", pod.Namespace, pod.Name, err)
		}
	}
	if len(outdated) > 0 {
		w.setMessage("replacing " + message.Count(len(outdated), "pod"))
		return false, nil
	}
	if report := l.health(w.node, time.Now()); report.Level != health.Met {
		return false, w.reportUnhealthy(report)
	}
	return true, nil
}

func (w *walker) uncordon(ctx context.Context) (bool, error) {
	err := w.cluster.Uncordon(ctx, w.AddOn)
	return err == nil, err
}
