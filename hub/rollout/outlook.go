package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/finding"
	"github.com/pinion-fleet/pinion/internal/index"
	"github.com/pinion-fleet/pinion/internal/pinstate"
	"github.com/pinion-fleet/pinion/internal/plan"
	"github.com/pinion-fleet/pinion/internal/policy"
)

// rolloutLabel holds, on a check order, the UID of the rollout that wants it.
const rolloutLabel = v1alpha1.GroupName + "/rollout-uid"

// cachedOutlook answers from the hub's cache, for one decision, and notes the
// check orders that its answers lack.
type cachedOutlook struct {
	ctx   context.Context
	cache client.Reader
	timetable
	// final holds the verdicts that are in, by cluster, and outlasts the decision.
	final map[string]verdict

	pending map[string]verdict
	missing []*v1alpha1.AddOnOrder
	err     error
}

func (o *cachedOutlook) verdict(m *member) verdict {
	if v, ok := o.final[m.name]; ok {
		return v
	}
	if v, ok := o.pending[m.name]; ok {
		return v
	}
	var v verdict
	for _, one := range m.moves {
		if err := o.check(m, one, &v); err != nil {
			o.err, v.pending = errors.Join(o.err, err), true
		}
	}
	if v.pending {
		o.pending[m.name] = v
	} else {
		o.final[m.name] = v
	}
	return v
}

// check adds one move's result to a verdict: the hub's own checks, then the cluster's.
func (o *cachedOutlook) check(m *member, one move, v *verdict) error {
	together := map[string]v1alpha1.Version{}
	for _, other := range m.moves {
		together[other.addOn] = other.to
	}
	proposal, err := index.Proposal(o.ctx, o.cache, one.edited(m.name, o.rollout), together)
	if err != nil {
		return err
	}
	spec, refusal := plan.Preview(proposal)
	entry := v1alpha1.Forecast{Cluster: m.name, AddOn: one.addOn}
	if one.pin != nil {
		entry.FromVersion = one.pin.Status.CurrentVersion
	}
	defer func() { v.forecast = append(v.forecast, entry) }()
	switch {
	case refusal != nil && (refusal.Reason == v1alpha1.ReasonWaitingForRelease || refusal.Reason == v1alpha1.ReasonRegistryUnavailable):
		v.pending = true
		return nil
	case refusal != nil:
		v.refusal = cmp.Or(v.refusal, policy.Refuse(refusal.Reason, "%s: %s", one.addOn, refusal.Message))
		return nil
	}
	entry.Hops = slices.Concat([]v1alpha1.Version{spec.Version}, spec.Then)
	if spec.Helm == nil {
		return nil // only OCM can render it
	}

	entry.CheckOrder = fmt.Sprintf("%s.%.8s", one.addOn, o.rollout.UID)
	order, err := index.Find[v1alpha1.AddOnOrder](o.ctx, o.cache, client.ObjectKey{Namespace: m.name, Name: entry.CheckOrder})
	switch {
	case err != nil:
		return err
	case order == nil:
		spec.Action, spec.Attempt = v1alpha1.ActionCheck, v1alpha1.AttemptID(o.rollout.UID)
		if o.rollout.Spec.Mode == v1alpha1.ModeOffline {
			spec.Mode = v1alpha1.ModeOffline
		}
		o.missing = append(o.missing, &v1alpha1.AddOnOrder{Spec: *spec, ObjectMeta: metav1.ObjectMeta{
			Namespace: m.name, Name: entry.CheckOrder, Labels: map[string]string{rolloutLabel: string(o.rollout.UID)},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: v1alpha1.GroupVersion.String(), Kind: "AddOnRollout", Name: o.rollout.Name, UID: o.rollout.UID}},
		}})
		v.pending = true
	case order.Status.Checked == nil:
		if waiting := order.Status.Waiting; waiting != nil && pinstate.NeedsPerson(waiting.Reason) {
			v.refusal = cmp.Or(v.refusal, policy.Refuse(waiting.Reason, "%s: %s", one.addOn, waiting.Message))
		} else {
			v.pending = true
		}
	case order.Status.Checked.Blocking > 0 && len(order.Status.Checked.Items) > 0:
		// What the cluster lacks now may be what another of its moves brings, and the step checks again.
		brought := len(m.moves) > 1 && !slices.ContainsFunc(order.Status.Checked.Items, func(f v1alpha1.Finding) bool {
			return f.Severity == v1alpha1.SeverityBlocking && f.Name != v1alpha1.CheckAPINotServed
		})
		if !brought {
			v.refusal = cmp.Or(v.refusal, policy.Refuse(v1alpha1.ReasonChecksFailed, "%s: %s", one.addOn, finding.Explain(order.Status.Checked.Findings)))
		}
	}
	return nil
}
