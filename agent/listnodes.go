package agent

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/nodes"
	"github.com/pinion-fleet/pinion/agent/record"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
)

// listNodes answers a Check order that asks for the cluster's nodes.
func (a *addOn) listNodes(ctx context.Context, order *v1alpha1.AddOnOrderSpec) (*v1alpha1.Checked, *policy.Refusal) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	names, err := a.records.AddOns(ctx)
	if err != nil {
		return nil, refusalFor(err)
	}
	var software []nodes.Software
	for _, name := range slices.Sorted(slices.Values(names)) {
		other := newAddOn(a.spoke, a.orders, name)
		s, err := other.nodeSoftware(other.withRedactedLog(ctx))
		if err != nil {
			return nil, refusalFor(errors.New(other.secrets.Text(err.Error())))
		}
		if s != nil {
			software = append(software, *s)
		}
	}
	page, err := a.nodes.List(ctx, *order.ListNodes, software)
	if err != nil {
		return nil, refusalFor(err)
	}
	return &v1alpha1.Checked{Attempt: order.Attempt, Nodes: page}, nil
}

// nodeSoftware returns nil unless the add-on is installed, and its order has disruption: Nodes.
func (a *addOn) nodeSoftware(ctx context.Context) (*nodes.Software, error) {
	if order := a.order(); order == nil || order.Spec.Disruption != v1alpha1.DisruptionNodes {
		return nil, nil
	}
	r, err := a.records.Load(ctx, a.name)
	if err != nil {
		return nil, err
	}
	installed, err := a.installedAt(ctx, r)
	if err != nil || installed == nil {
		return nil, err
	}
	s := &nodes.Software{AddOn: a.name, Objects: installed.Objects, Redact: a.secrets.Text}
	s.HasSecretValues = len(slices.Concat(slices.Collect(maps.Values(r.SecretPaths))...))+len(a.secretPaths(r, installed)) > 0
	s.UpToDate, s.Outdated = podVersions(r, installed, a.nodes.Walking(a.name))
	return s, nil
}

// podVersions returns the version of the pods that run their DaemonSet's template, and that of the others.
// Pods do not carry one, so each is empty unless the record leaves no doubt.
func podVersions(r record.Record, installed *delivery.Installed, walking bool) (upToDate, outdated v1alpha1.Version) {
	if r.LastGood == nil || installed.Revision == r.LastGood.Revision {
		return installed.Version, ""
	}
	// Helm stores a revision before it applies it. Only a walk shows that the DaemonSets are that revision's.
	if len(r.Attempts) == 0 || r.Attempts[0].Nodes == nil || (installed.Revision != r.Revision && r.Step == nil) {
		return "", ""
	}
	recovering := r.Attempts[0].Recovery != nil
	if recovering && (!walking || r.Step == nil) {
		return "", ""
	}
	if len(r.Attempts) > 1 {
		earlier := &r.Attempts[1]
		if earlier.State != v1alpha1.StateSucceeded && (earlier.Recovery == nil || earlier.Recovery.State != v1alpha1.StateSucceeded) {
			return installed.Version, "" // that attempt may have left its own version on some nodes
		}
	}
	if recovering {
		return installed.Version, r.Step.Order.Version
	}
	return installed.Version, r.LastGood.Version
}
