// Package safety finds what a step would do to the availability and the data of
// what runs on a cluster.
//
// The checks are pure functions of a Snapshot. It is read with paged, uncached
// lists and then dropped, so the agent holds no pods of others between steps.
// Nothing here changes the cluster, and the same facts give the same findings.
package safety

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// Input is a step to check.
type Input struct {
	Order *v1alpha1.AddOnOrderSpec
	// Objects are what the step would apply, with their namespaces filled in.
	Objects []*unstructured.Unstructured
}

// Check returns a step's findings, with their final severities but before
// waivers. c must not be cached.
func Check(ctx context.Context, c client.Client, in Input) ([]v1alpha1.Finding, error) {
	order := in.Order
	byNode := order.Disruption == v1alpha1.DisruptionNodes && order.Site().Delivery == v1alpha1.DeliveryHelm
	if (order.Mode == v1alpha1.ModeOffline && !byNode) || order.Action == v1alpha1.ActionUninstall {
		return nil, nil
	}
	// An order for the checks alone need not say what is installed.
	firstInstall := order.From == "" && order.Action == v1alpha1.ActionApply
	switch {
	case firstInstall:
		return nil, nil
	case !byNode:
		s, err := gatherOwn(ctx, c, in.Objects)
		if err != nil {
			return nil, err
		}
		return s.Replace(), nil
	}

	nodes, err := nodesToDrain(ctx, c, in.Objects)
	if err != nil || len(nodes) == 0 {
		return nil, err
	}
	return CheckNodes(ctx, c, nodes, order.Care)
}

// CheckNodes returns what stands in the way of upgrading the nodes, one at a time. Offline, only etcd's quorum does.
func CheckNodes(ctx context.Context, c client.Reader, nodes sets.Set[string], care v1alpha1.Care) ([]v1alpha1.Finding, error) {
	if care.Mode == v1alpha1.ModeOffline {
		return CheckQuorum(ctx, c, nodes, care)
	}
	s, err := Gather(ctx, c)
	if err != nil {
		return nil, err
	}
	return s.Drain(nodes, care)
}

// CheckQuorum is the part of CheckNodes that holds in every mode, and on the way back too.
func CheckQuorum(ctx context.Context, c client.Reader, nodes sets.Set[string], care v1alpha1.Care) ([]v1alpha1.Finding, error) {
	members, err := EtcdMembers(ctx, c)
	return members.Quorum(nodes, care), err
}

// nodesToDrain returns the nodes with a pod that the objects would make outdated.
func nodesToDrain(ctx context.Context, c client.Client, objects []*unstructured.Unstructured) (sets.Set[string], error) {
	nodes := sets.New[string]()
	for _, o := range objects {
		if !kubeobj.RefOf(o).IsDaemonSet() {
			continue
		}
		var set appsv1.DaemonSet
		if err := c.Get(ctx, client.ObjectKeyFromObject(o), &set); err != nil {
			if client.IgnoreNotFound(err) == nil {
				continue
			}
			return nil, fmt.Errorf("read DaemonSet %s: %w", client.ObjectKeyFromObject(o), err)
		}
		// Only the API server knows the template with its defaults. If it refuses
		// the object, which the checks of readiness report, every pod counts.
		applied := o.DeepCopy()
		known := c.Apply(ctx, client.ApplyConfigurationFromUnstructured(applied), client.DryRunAll, client.FieldOwner(delivery.HelmManager), client.ForceOwnership) == nil
		if known {
			set = appsv1.DaemonSet{}
			if err := runtime.DefaultUnstructuredConverter.FromUnstructured(applied.Object, &set); err != nil {
				return nil, fmt.Errorf("decode DaemonSet %s: %w", client.ObjectKeyFromObject(o), err)
			}
		}
		daemons, err := Daemons(ctx, c, &set)
		if err != nil {
			return nil, err
		}
		for _, d := range daemons {
			if !known || !d.UpToDate {
				nodes.Insert(d.Node)
			}
		}
	}
	return nodes, nil
}
