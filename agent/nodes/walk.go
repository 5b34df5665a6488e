package nodes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/health"
	"github.com/pinion-fleet/pinion/agent/preflight"
	"github.com/pinion-fleet/pinion/agent/safety"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/finding"
	"github.com/pinion-fleet/pinion/internal/message"
)

const (
	// The pauses between looks grow from firstPause to lastPause, and to
	// lastCheckPause while each look lists all the cluster's pods.
	firstPause     = 100 * time.Millisecond
	lastPause      = 2 * time.Second
	lastCheckPause = 20 * time.Second

	// drainRound is how long a drain runs before it reads the waivers and the
	// node's pods again, and says which are left.
	drainRound = 10 * time.Second
	// uncordonTimeout bounds the uncordoning after a visit that was cut short.
	uncordonTimeout = 10 * time.Second
	// maxLeftOutNames is the API's bound.
	maxLeftOutNames = 20
)

// Walk returns nil once no node has an outdated pod. It returns a
// *delivery.Failure if a node cannot be upgraded or ctx ends with the cause
// context.DeadlineExceeded, and otherwise fails only when ctx ends. After an
// error the caller must repeat Uncordon until it succeeds.
func (c *Cluster) Walk(ctx context.Context, walk Walk) error {
	w := &walker{Walk: walk, cluster: c}
	w.say("there was no time left to look at the nodes")
	for {
		if err := w.until(ctx, w.choose); err != nil || w.node == "" {
			return err
		}
		if err := w.visit(ctx); err != nil {
			return err
		}
		if err := w.Renew(ctx); err != nil {
			return err
		}
	}
}

type walker struct {
	Walk
	cluster *Cluster
	care    v1alpha1.Care
	status  Status
	// node is the one being visited, if any. The walker then holds the turn.
	node string
	// resumed is true if that visit began before a crash.
	resumed bool
}

// choose picks the next node and takes the turn, or picks none at the end of the walk.
func (w *walker) choose(ctx context.Context) (done bool, err error) {
	l, err := w.cluster.survey(ctx, w.DaemonSets)
	if err != nil {
		return false, err
	}
	if why := l.unobserved(); why != "" {
		w.say(why)
		return false, nil
	}
	nodes, err := safety.NodeLabels(ctx, w.cluster.Client)
	if err != nil {
		return false, err
	}
	order, progress := l.plan(nodes, w.Back)
	w.status.Nodes, w.resumed = progress, false
	taken := false
	for name, node := range nodes {
		taken = taken || node.Has(CordonLabel)
		if node[CordonLabel] == w.AddOn {
			order, w.resumed = []string{name}, true
		}
	}
	if len(order) == 0 {
		w.say("no node is left to upgrade")
		return true, nil
	}

	if !w.resumed && !w.Back && w.Parked() && !w.Open() {
		w.status.Nodes.LeftOut, w.status.Nodes.LeftOutNames = int32(len(order)), order[:min(len(order), maxLeftOutNames)]
		w.say(message.Count(len(order), "node") + " left out until the cluster's next opening; see 'pinion windows'")
		w.status.Reason, w.status.Suspended = v1alpha1.ReasonNodesLeftOut, true
		return false, nil
	}
	// After a crash, only its cordon says that another add-on has the turn.
	if (taken && !w.resumed) || !w.cluster.turn.TryLock() {
		w.say("another add-on is upgrading a node, and this one goes on after it")
		w.status.Suspended = true
		return false, nil
	}
	defer func() {
		if w.node == "" {
			w.cluster.turn.Unlock()
		}
	}()
	if !w.resumed && !w.Back {
		if order, err = w.cleared(ctx, order); err != nil || len(order) == 0 {
			return false, err
		}
		// A restart may have cut short the wait for the last node, or it has fallen ill since.
		if report := l.health("", time.Now()); report.Level != health.Met {
			return false, w.judge(report)
		}
	}
	w.node = order[0]
	w.say("starting")
	return true, nil
}

// cleared returns those of the nodes that the checks let the walk go on with.
// If there are none, it says why.
func (w *walker) cleared(ctx context.Context, order []string) ([]string, error) {
	if !w.care.PartialOK {
		order = order[:1]
	}
	found, err := w.findings(ctx, order)
	if err != nil {
		return nil, err
	}
	held := sets.New[string]()
	for _, f := range found {
		if !w.care.Waive.Has(f.Name) {
			held.Insert(f.Node)
		}
	}
	names := sets.List(held)
	if w.care.PartialOK && len(names) > 0 {
		w.status.Nodes.LeftOut, w.status.Nodes.LeftOutNames = int32(len(names)), names[:min(len(names), maxLeftOutNames)]
	}
	if order = slices.DeleteFunc(order, held.Has); len(order) > 0 {
		return order, nil
	}

	sum := finding.Sum(found, w.care.Waive)
	if w.care.PartialOK {
		w.say(fmt.Sprintf("%s left out (%s) until the findings go or are waived. %s",
			message.Count(len(names), "node"), message.List(names, 3), finding.Explain(sum)))
		w.status.Reason, w.status.Suspended = v1alpha1.ReasonNodesLeftOut, true
	} else {
		w.say(fmt.Sprintf("node %s cannot be upgraded. %s", names[0], finding.Explain(sum)))
	}
	w.status.Findings = &sum
	return nil, nil
}

// findings checks nodes again. Readiness counts in both modes, safety only Online.
func (w *walker) findings(ctx context.Context, nodes []string) ([]v1alpha1.Finding, error) {
	found, err := preflight.Ailing(ctx, w.cluster.Client, nodes)
	if w.care.PartialOK {
		found = LeftOut(found)
	}
	if err != nil || w.care.Mode == v1alpha1.ModeOffline {
		return found, err
	}
	snapshot, err := safety.Gather(ctx, w.cluster.Client)
	if err != nil {
		return nil, err
	}
	unsafe, err := snapshot.Drain(sets.New(nodes...), w.care)
	return append(unsafe, found...), err
}

// LeftOut turns the findings on ailing nodes into warnings, for a walk that passes those nodes by.
func LeftOut(found []v1alpha1.Finding) []v1alpha1.Finding {
	found = slices.Clone(found)
	for i := range found {
		if found[i].Name == v1alpha1.CheckNodeNotReady || found[i].Name == v1alpha1.CheckLowDisk {
			found[i].Severity = v1alpha1.SeverityWarning
		}
	}
	return found
}

// visit upgrades the chosen node, and gives up the turn.
func (w *walker) visit(ctx context.Context) (err error) {
	defer func() {
		if err != nil {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), uncordonTimeout)
			defer cancel()
			_ = w.cluster.Uncordon(ctx, w.AddOn) // before another walk's turn if possible; the caller makes sure
		}
		w.node = ""
		w.cluster.turn.Unlock()
	}()
	// An agent that this node's upgrade keeps killing must run out of time.
	if !w.resumed {
		if err := w.Renew(ctx); err != nil {
			return err
		}
	}
	for _, stage := range []func(context.Context) (bool, error){w.vacate, w.replace, w.reopen} {
		if err := w.until(ctx, stage); err != nil {
			return err
		}
	}
	return nil
}

// vacate cordons and drains the node.
func (w *walker) vacate(ctx context.Context) (bool, error) {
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
		w.say(fmt.Sprintf("evicting %s; a PodDisruptionBudget or a finalizer can hold that up", message.List(pods, 3)))
		return w.Show(ctx, w.status)
	})
	if evicting && round.Err() != nil {
		return w.drainIsHopeless(ctx)
	}
	return err == nil, err
}

// drainIsHopeless reports whether a walk back should replace a daemon without
// waiting for the drain: a broken runtime or network may be what holds that up.
func (w *walker) drainIsHopeless(ctx context.Context) (bool, error) {
	if !w.Back {
		return false, nil
	}
	l, err := w.cluster.survey(ctx, w.DaemonSets)
	return slices.ContainsFunc(l.outdated(w.node), func(pod *corev1.Pod) bool { return health.OfReplica(pod).Level != health.Met }), err
}

// replace deletes the node's outdated pods, and is done when their successors are healthy.
func (w *walker) replace(ctx context.Context) (bool, error) {
	l, err := w.cluster.survey(ctx, w.DaemonSets)
	if err != nil {
		return false, err
	}
	if why := l.unobserved(); why != "" {
		w.say(why)
		return false, nil
	}
	outdated := l.outdated(w.node)
	for _, pod := range outdated {
		if err := w.cluster.Client.Delete(ctx, pod, client.Preconditions{UID: &pod.UID}); client.IgnoreNotFound(err) != nil {
			return false, fmt.Errorf("delete Pod %s/%s: %w", pod.Namespace, pod.Name, err)
		}
	}
	if len(outdated) > 0 {
		w.say("replacing " + message.Count(len(outdated), "pod"))
		return false, nil
	}
	if report := l.health(w.node, time.Now()); report.Level != health.Met {
		return false, w.judge(report)
	}
	return true, nil
}

func (w *walker) reopen(ctx context.Context) (bool, error) {
	err := w.cluster.Uncordon(ctx, w.AddOn)
	return err == nil, err
}

// judge shows ill health, and fails the walk if waiting cannot help.
func (w *walker) judge(report health.Report) error {
	if w.say(report.Message); report.Level == health.Doomed {
		return delivery.Fail(v1alpha1.ReasonWorkloadsFailed, "%s", w.status.Message)
	}
	return nil
}

// say words an ordinary wait.
func (w *walker) say(text string) {
	if w.node != "" {
		text = "node " + w.node + ": " + text
	}
	if nodes := w.status.Nodes; nodes.Total > 0 && !w.Back {
		text = fmt.Sprintf("%d of %d nodes upgraded; %s", nodes.Updated, nodes.Total, text)
	}
	w.status = Status{Reason: v1alpha1.ReasonUpgradingNodes, Message: text, Nodes: w.status.Nodes}
}

// until repeats a stage, showing the status after each try, until it is done or
// returns a Failure. Any other error is worth another try.
func (w *walker) until(ctx context.Context, stage func(context.Context) (bool, error)) error {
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
			w.say("trying again after: " + err.Error())
			w.status.Suspended = suspended
		}
		if ctx.Err() == nil {
			_ = w.Show(ctx, w.status) // if it fails, ctx has ended
		}
		if done {
			return nil
		}
		limit := lastPause
		if w.status.Findings != nil {
			limit = lastCheckPause
		}
		pause = min(pause, limit)
		w.rest(ctx, wait.Jitter(pause, 0.1))
		pause += pause / 2
	}
	if errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
		return delivery.Fail(v1alpha1.ReasonTimedOut, "not done within the timeout: %s", w.status.Message)
	}
	return ctx.Err()
}

// rest returns after a pause, or as soon as the pin's wishes change.
func (w *walker) rest(ctx context.Context, pause time.Duration) {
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
