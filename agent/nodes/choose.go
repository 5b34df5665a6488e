package nodes

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pinion-fleet/pinion/agent/health"
	"github.com/pinion-fleet/pinion/agent/preflight"
	"github.com/pinion-fleet/pinion/agent/safety"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/policy"
)

// maxLeftOutNames is the API's bound.
const maxLeftOutNames = 20

// chooseNode picks the next node and takes the turn, or picks none at the end of the walk.
func (w *walker) chooseNode(ctx context.Context) (done bool, err error) {
	l, err := w.cluster.listDaemonPods(ctx, w.DaemonSets)
	if err != nil {
		return false, err
	}
	if why := l.unobserved(); why != "" {
		w.setMessage(why)
		return false, nil
	}
	nodes, err := safety.NodeLabels(ctx, w.cluster.Client)
	if err != nil {
		return false, err
	}
	order, progress := l.plan(nodes, w.Back)
	w.status.Nodes, w.resumed, w.leftOut = progress, false, nil
	taken := false
	for name, node := range nodes {
		taken = taken || node.Has(CordonLabel)
		if node[CordonLabel] == w.AddOn {
			order, w.resumed = []string{name}, true
		}
	}
	if len(order) == 0 {
		w.setMessage("no node is left to upgrade")
		return true, nil
	}

	if !w.resumed && !w.Back && w.OnlyLeftOutRemain() && !w.WindowOpen() {
		w.leaveOut(order)
		w.setMessage(message.Count(len(order), "node") + " left out until the cluster's next opening; see 'pinion windows'")
		w.status.Reason, w.status.Suspended = v1alpha1.ReasonNodesLeftOut, true
		return false, nil
	}
	// After a crash, only its cordon says that another add-on has the turn.
	if (taken && !w.resumed) || !w.cluster.turn.TryLock() {
		w.setMessage("another add-on is upgrading a node, and this one goes on after it")
		w.status.Suspended = true
		return false, nil
	}
	defer func() {
		if w.node == "" {
			w.cluster.turn.Unlock()
		}
	}()
	if !w.resumed && w.Back {
		// The member that the failed version took down may come later in the order, and must then go first.
		if order, err = w.nodesEtcdCanSpare(ctx, order); err != nil || len(order) == 0 {
			return false, err
		}
	}
	if !w.resumed && !w.Back {
		if order, err = w.nodesPassingChecks(ctx, order); err != nil || len(order) == 0 {
			return false, err
		}
		// A restart may have cut short the wait for the last node, or its pod has become unhealthy since.
		if report := l.health("", time.Now()); report.Level != health.Met {
			return false, w.reportUnhealthy(report)
		}
	}
	w.node = order[0]
	w.setMessage("starting")
	return true, nil
}

// nodesPassingChecks returns those of the nodes that the checks let the walk go on with.
// If there are none, it says why.
func (w *walker) nodesPassingChecks(ctx context.Context, order []string) ([]string, error) {
	if !w.care.PartialOK {
		order = order[:1]
	}
	found, err := w.findings(ctx, order)
	if err != nil {
		return nil, err
	}
	held := w.heldBy(found)
	names := sets.List(held)
	if w.care.PartialOK && len(names) > 0 {
		w.leaveOut(names)
	}
	order = slices.DeleteFunc(order, held.Has)
	if len(order) > 0 {
		return order, nil
	}

	sum := policy.SumFindings(found, w.care.Waive)
	if w.care.PartialOK {
		w.setMessage(fmt.Sprintf("%s left out (%s) until the findings go or are waived. %s",
			message.Count(len(names), "node"), message.List(names, 3), policy.ExplainFindings(sum)))
		w.status.Reason, w.status.Suspended = v1alpha1.ReasonNodesLeftOut, true
	} else {
		w.setMessage(fmt.Sprintf("node %s cannot be upgraded. %s", names[0], policy.ExplainFindings(sum)))
	}
	w.status.Findings = &sum
	return nil, nil
}

// nodesEtcdCanSpare returns those of the nodes that etcd's quorum does not depend on now. If there are none, it says why.
func (w *walker) nodesEtcdCanSpare(ctx context.Context, order []string) ([]string, error) {
	care := w.care
	care.PartialOK = false // the walk waits for these nodes, and so their findings block
	found, err := safety.CheckQuorum(ctx, w.cluster.Client, sets.New(order...), care)
	if err != nil {
		return nil, err
	}
	if order = slices.DeleteFunc(order, w.heldBy(found).Has); len(order) == 0 {
		sum := policy.SumFindings(found, care.Waive)
		w.setMessage("waiting for etcd. " + policy.ExplainFindings(sum))
		w.status.Findings = &sum
	}
	return order, nil
}

// heldBy returns the nodes with a finding that is not waived.
func (w *walker) heldBy(found []v1alpha1.Finding) sets.Set[string] {
	held := sets.New[string]()
	for _, f := range found {
		if !w.care.Waive.Has(f.Name) {
			held.Insert(f.Node)
		}
	}
	return held
}

func (w *walker) leaveOut(nodes []string) {
	w.leftOut = nodes
	w.status.Nodes.LeftOut, w.status.Nodes.LeftOutNames = int32(len(nodes)), nodes[:min(len(nodes), maxLeftOutNames)]
}

// findings checks nodes again. It asks kubelets only until it has found a node to go on
// with, or a walk with partialOK would ask every one of them before each node.
func (w *walker) findings(ctx context.Context, nodes []string) ([]v1alpha1.Finding, error) {
	found, err := preflight.NodeProblems(ctx, w.cluster.Client, nodes)
	if err != nil {
		return nil, err
	}
	unsafe, err := safety.CheckNodes(ctx, w.cluster.Client, sets.New(nodes...), w.care)
	if err != nil {
		return nil, err
	}
	found = append(found, unsafe...)
	disk := preflight.Disk{Clientset: w.cluster.Clientset, Need: w.MinFreeDisk}
	for batch := range slices.Chunk(slices.DeleteFunc(slices.Clone(nodes), w.heldBy(found).Has), preflight.ConcurrentKubelets) {
		onDisk, err := disk.Check(ctx, batch)
		if err != nil {
			return nil, err
		}
		found = append(found, onDisk...)
		if w.heldBy(onDisk).Len() < len(batch) {
			break
		}
	}
	if w.care.PartialOK {
		found = NodeProblemsAsWarnings(found)
	}
	return found, nil
}

// NodeProblemsAsWarnings turns the findings on unhealthy nodes into warnings, for a walk that leaves those nodes out.
func NodeProblemsAsWarnings(found []v1alpha1.Finding) []v1alpha1.Finding {
	found = slices.Clone(found)
	for i := range found {
		if name := found[i].Name; name == v1alpha1.CheckNodeNotReady || name == v1alpha1.CheckLowDisk || name == v1alpha1.CheckDiskUnknown {
			found[i].Severity = v1alpha1.SeverityWarning
		}
	}
	return found
}
