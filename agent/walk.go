package agent

import (
	"context"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/agent/nodes"
	"github.com/pinion-fleet/pinion/agent/record"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// lastUncordonTimeout bounds the one try at uncordoning that a stopping agent makes.
const lastUncordonTimeout = 5 * time.Second

var _ nodes.Supervisor = (*runner)(nil)

// upgradeNodes upgrades the DaemonSets among the objects node by node, if the step calls for that.
func (s *runner) upgradeNodes(ctx context.Context, objects []kubeobj.Ref) error {
	sets := slices.DeleteFunc(slices.Clone(objects), func(o kubeobj.Ref) bool { return !o.IsDaemonSet() })
	if len(sets) == 0 || !s.deliveryStep(s.state.view().record).ByNode() {
		return nil
	}
	need := s.state.view().record.Step.Order.MinFreeDisk
	return s.nodes.Walk(ctx, nodes.Walk{AddOn: s.name, DaemonSets: sets, Back: s.undoing, MinFreeDisk: need, Supervisor: s})
}

// uncordon lifts the add-on's cordons, however they were left. If the agent is
// stopping and cannot, the step is still unfinished, and so the next agent does.
func (s *runner) uncordon(ctx context.Context) error {
	if retryUntilDone(ctx, func() error { return s.nodes.Uncordon(ctx, s.name) }) == nil {
		return nil
	}
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastUncordonTimeout)
	defer cancel()
	if err := s.nodes.Uncordon(last, s.name); err != nil {
		log.FromContext(ctx).Error(err, "A node may stay cordoned until the agent is back")
	}
	return ctx.Err()
}

// Care returns the order's latest waivers and mode, and records them for when the hub is out of reach.
func (s *runner) Care(ctx context.Context) (v1alpha1.Care, <-chan struct{}, error) {
	order, changed := s.followOrder()
	err := s.state.commit(ctx, func(r *record.Record) { applyLimitEdits(r, order) })
	return s.state.view().record.Step.Order.Care, changed, err
}

// WindowOpen reports whether the order and the veto, as last seen, let the cluster change now.
func (s *runner) WindowOpen() bool {
	order := &s.state.view().record.Step.Order
	if latest := s.order(); latest != nil {
		order = &latest.Spec
	}
	return !order.Withdrawn && !s.veto.holds() && (order.StartBy == nil || time.Now().Before(order.StartBy.Time))
}

// OnlyLeftOutRemain reports whether every node is upgraded or left out, and some are left out.
func (s *runner) OnlyLeftOutRemain() bool {
	progress := s.state.view().record.Attempts[0].Nodes
	return progress != nil && progress.LeftOut > 0 && progress.Updated+progress.LeftOut >= progress.Total
}

// Report reports how the walk stands, and stops or restarts the clock to match.
func (s *runner) Report(ctx context.Context, status nodes.Status) error {
	if err := s.state.commit(ctx, func(r *record.Record) { noteNodeProgress(r, status.Nodes, status.Suspended, time.Now()) }); err != nil {
		return err
	}
	s.Waiting(status.Reason, status.Message)

	// If a later order is waiting, the status shows its findings and not these.
	id := s.state.view().record.Step.Order.Attempt
	if order := s.order(); order != nil && order.Spec.Attempt == id && (status.Findings != nil || s.showsFindings) {
		checked := &v1alpha1.Checked{Attempt: id}
		s.showsFindings = status.Findings != nil
		if s.showsFindings {
			checked.Findings = *status.Findings
		}
		s.state.update(func(v *view) { v.checked = checked })
	}
	return nil
}

// RestartTimeout gives the step its whole timeout afresh.
func (s *runner) RestartTimeout(ctx context.Context) error {
	return s.state.commit(ctx, func(r *record.Record) { r.Step.Restart(budgetOf(r), time.Now()) })
}
