package agent

import (
	"context"
	"fmt"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/wait"
	applyv1 "k8s.io/client-go/applyconfigurations/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// heartbeat renews the cluster's Lease on the hub, which is all that a settled
// agent writes. The Lease also carries what no order can: the add-ons that run
// without a pin, and that the hub has been set back.
type heartbeat struct {
	hub     client.Client
	options Options
	// holder is unique to the process, so that the hub can tell an upgraded agent from the one that it replaced.
	holder string
	hurry  chan struct{}

	// leaseVersion is that of the last renewal; empty if the Lease must be read first.
	leaseVersion string
	// renewed is the time in the last renewal that the hub took.
	renewed time.Time
	setBack string

	mu       sync.Mutex // guards the rest
	unpinned v1alpha1.Unpinned
	// undecided are the add-ons that this process has yet to look at. What the Lease says of them stands.
	undecided sets.Set[string]
}

func newHeartbeat(hub client.Client, options Options) *heartbeat {
	return &heartbeat{
		hub: hub, options: options, holder: v1alpha1.AgentName + "_" + string(uuid.NewUUID()),
		hurry: make(chan struct{}, 1), unpinned: v1alpha1.Unpinned{}, undecided: sets.New[string](),
	}
}

// expect names the add-ons that an earlier process may have listed as unpinned.
func (h *heartbeat) expect(addOns []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.undecided.Insert(addOns...)
}

// list says whether an add-on runs without a pin, and at which version.
func (h *heartbeat) list(addOn string, version v1alpha1.Version, unpinned bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.undecided.Delete(addOn)
	if was, listed := h.unpinned[addOn]; listed == unpinned && was == version {
		return
	}
	if delete(h.unpinned, addOn); unpinned {
		h.unpinned[addOn] = version
	}
	select {
	case h.hurry <- struct{}{}:
	default:
	}
}

// run returns when ctx ends.
func (h *heartbeat) run(ctx context.Context) {
	for connected := true; ; {
		err := h.renew(ctx)
		switch {
		case err != nil && connected && ctx.Err() == nil:
			log.FromContext(ctx).Error(err, "The hub is out of reach; started work goes on")
		case err == nil && !connected:
			log.FromContext(ctx).Info("The hub is back")
		}
		connected = err == nil
		select {
		case <-ctx.Done():
			return
		case <-h.hurry:
		case <-time.After(wait.Jitter(h.options.Heartbeat, 0.1)):
		}
	}
}

func (h *heartbeat) renew(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, hubTimeout)
	defer cancel()
	if h.leaseVersion != "" && h.write(ctx) == nil {
		return nil
	}
	if err := h.read(ctx); err != nil {
		return fmt.Errorf("read the Lease: %w", err)
	}
	if err := h.write(ctx); err != nil {
		return fmt.Errorf("renew the Lease: %w", err)
	}
	return nil
}

func (h *heartbeat) read(ctx context.Context) error {
	var lease coordinationv1.Lease
	if err := h.hub.Get(ctx, client.ObjectKey{Namespace: h.options.Cluster, Name: v1alpha1.AgentName}, &lease); client.IgnoreNotFound(err) != nil {
		return err
	}
	h.leaseVersion = lease.ResourceVersion
	if at := lease.Spec.RenewTime; at != nil && at.Time.Before(h.renewed) {
		log.FromContext(ctx).Info("The hub has been set back: it has lost renewals that it took", "to", at.Time)
		h.setBack = time.Now().UTC().Format(time.RFC3339)
	} else if h.setBack == "" {
		h.setBack = lease.Annotations[v1alpha1.SetBackAnnotation]
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for addOn, version := range v1alpha1.ParseUnpinned(lease.Annotations[v1alpha1.UnpinnedAnnotation]) {
		if h.undecided.Has(addOn) {
			h.unpinned[addOn] = version
		}
	}
	return nil
}

// write fails if the Lease is not as this agent last saw it.
func (h *heartbeat) write(ctx context.Context) error {
	annotations := map[string]string{v1alpha1.AgentVersionAnnotation: string(h.options.Release)}
	if h.setBack != "" {
		annotations[v1alpha1.SetBackAnnotation] = h.setBack
	}
	h.mu.Lock()
	if len(h.unpinned) > 0 {
		annotations[v1alpha1.UnpinnedAnnotation] = h.unpinned.String()
	}
	h.mu.Unlock()
	now := time.Now().Truncate(time.Microsecond)
	lease := applyv1.Lease(v1alpha1.AgentName, h.options.Cluster).WithAnnotations(annotations).
		WithSpec(applyv1.LeaseSpec().WithHolderIdentity(h.holder).WithRenewTime(metav1.NewMicroTime(now)))
	if h.leaseVersion != "" {
		lease.WithResourceVersion(h.leaseVersion)
	}
	h.leaseVersion = ""
	if err := h.hub.Apply(ctx, lease, client.FieldOwner(v1alpha1.AgentName), client.ForceOwnership); err != nil {
		return err
	}
	h.leaseVersion, h.renewed = *lease.ResourceVersion, now
	return nil
}
