package agent

import (
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/veto"
)

// vetoInterval is the time between looks at the veto. Each step also looks just before it starts.
const vetoInterval = 2 * time.Second

// vetoWatch follows the cluster's veto. It is safe for concurrent use.
type vetoWatch struct {
	client    client.Reader
	namespace string

	mu sync.Mutex // guards the rest
	// last is the veto as the last look found it, or nil; seen is the resourceVersion of its ConfigMap.
	last *v1alpha1.Veto
	seen string
	// known is false unless the last look succeeded.
	known bool
}

// read returns the veto as the API server has it now, or nil, and the resourceVersion of its ConfigMap.
func (v *vetoWatch) read(ctx context.Context) (*v1alpha1.Veto, string, error) {
	var object corev1.ConfigMap
	switch err := v.client.Get(ctx, client.ObjectKey{Namespace: v.namespace, Name: v1alpha1.VetoName}, &object); {
	case apierrors.IsNotFound(err):
		return nil, "", nil
	case err != nil:
		return nil, "", fmt.Errorf("look for a veto: %w", err)
	}
	return veto.FromData(object.Data), object.ResourceVersion, nil
}

// look brings the last known veto up to date. That stands while the cluster cannot be read.
func (v *vetoWatch) look(ctx context.Context) error {
	found, seen, err := v.read(ctx)
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.known = err == nil; v.known {
		v.last, v.seen = found, seen
	}
	return err
}

// follow looks until ctx ends, and calls changed whenever the veto in force has changed, as when it lapses.
func (v *vetoWatch) follow(ctx context.Context, changed func()) {
	for before := v.annotation(); sleep(ctx, vetoInterval); {
		_ = v.look(ctx) // a step that it holds back reports the error
		if after := v.annotation(); after != before {
			before = after
			changed()
		}
	}
}

// annotation returns the veto in force as the Lease on the hub carries it.
func (v *vetoWatch) annotation() string {
	v.mu.Lock()
	defer v.mu.Unlock()
	return veto.Annotation(veto.InForce(v.last, time.Now()))
}

// receipt says which veto has been seen, given the annotation that the hub has.
func (v *vetoWatch) receipt(published string) veto.Receipt {
	v.mu.Lock()
	defer v.mu.Unlock()
	return veto.Receipt{Seen: v.seen, HubKnows: published == veto.Annotation(veto.InForce(v.last, time.Now()))}
}

// holds reports whether, by the last look, a started step may not take up the nodes that it has left out.
func (v *vetoWatch) holds() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return !v.known || veto.InForce(v.last, time.Now()) != nil
}

// refusal says why an order may not start, by the veto that the API server has now, or returns nil.
// step is the order's spec as the agent takes it.
func (v *vetoWatch) refusal(ctx context.Context, order *v1alpha1.AddOnOrder, step *v1alpha1.AddOnOrderSpec) *policy.Refusal {
	if claimOf(order) != nil && order.Spec.Site().Delivery == v1alpha1.DeliveryConfigs {
		return nil // the claim has set OCM going, and the agent must see that step through
	}
	found, _, err := v.read(ctx)
	if err != nil {
		return policy.Refuse(v1alpha1.ReasonAPIServerUnavailable, "the agent cannot read its cluster: %v", err)
	}
	return veto.RefuseOrder(found, step, time.Now())
}
