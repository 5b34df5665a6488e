package nodes

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubectl/pkg/drain"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/pinion-fleet/pinion/agent/safety"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// CordonLabel marks a node that Pinion has cordoned. Its value is the add-on's name.
const CordonLabel = v1alpha1.GroupName + "/cordoned-for"

// evictionRetry is the pause after a budget has refused an eviction.
const evictionRetry = time.Second

// cordon leaves a node that is cordoned already as it is, and so unmarked.
func (c *Cluster) cordon(ctx context.Context, name, addOn string) error {
	var node corev1.Node
	if err := c.Client.Get(ctx, client.ObjectKey{Name: name}, &node); err != nil || node.Spec.Unschedulable {
		return client.IgnoreNotFound(err)
	}
	// The lock keeps a cordon that someone makes just now from becoming Pinion's.
	patch := client.MergeFromWithOptions(node.DeepCopy(), client.MergeFromWithOptimisticLock{})
	if node.Labels == nil {
		node.Labels = map[string]string{}
	}
	node.Spec.Unschedulable, node.Labels[CordonLabel] = true, addOn
	if err := c.Client.Patch(ctx, &node, patch); err != nil {
		return fmt.Errorf("cordon the node: %w", err)
	}
	log.FromContext(ctx).Info("Cordoned a node", "node", name)
	return nil
}

// Uncordon lifts every cordon that was made for an add-on, and no other.
func (c *Cluster) Uncordon(ctx context.Context, addOn string) error {
	var marked corev1.NodeList
	if err := c.Client.List(ctx, &marked, client.MatchingLabels{CordonLabel: addOn}); err != nil {
		return fmt.Errorf("list the nodes cordoned for %s: %w", addOn, err)
	}
	for i := range marked.Items {
		node := &marked.Items[i]
		patch := client.MergeFromWithOptions(node.DeepCopy(), client.MergeFromWithOptimisticLock{})
		node.Spec.Unschedulable = false
		delete(node.Labels, CordonLabel)
		if err := c.Client.Patch(ctx, node, patch); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("uncordon node %s: %w", node.Name, err)
		}
		log.FromContext(ctx).Info("Uncordoned a node", "node", node.Name)
	}
	return nil
}

// drain evicts a node's pods, and returns once they are gone. It tells started
// which they are, unless there are none.
func (c *Cluster) drain(ctx context.Context, node string, waived v1alpha1.Waivers, started func(pods []string) error) error {
	helper := &drain.Helper{
		Ctx: ctx, Client: c.Clientset, Out: io.Discard, ErrOut: io.Discard,
		GracePeriodSeconds: -1, EvictErrorRetryDelay: evictionRetry,
		// The filter decides about these, pod by pod.
		Force: true, IgnoreAllDaemonSets: true, DeleteEmptyDirData: true,
		AdditionalFilters: []drain.PodFilter{func(pod corev1.Pod) drain.PodDeleteStatus {
			if safety.Evictable(&pod, waived) {
				return drain.MakePodDeleteStatusOkay()
			}
			return drain.MakePodDeleteStatusSkip()
		}},
	}
	list, errs := helper.GetPodsForDeletion(node)
	if len(errs) > 0 {
		return fmt.Errorf("list the pods to evict: %w", errs[0])
	}
	pods := list.Pods()
	if len(pods) == 0 {
		return nil
	}
	names := make([]string, len(pods))
	for i := range pods {
		names[i] = pods[i].Namespace + "/" + pods[i].Name
	}
	slices.Sort(names)
	if err := started(names); err != nil {
		return err
	}
	return helper.DeleteOrEvictPods(pods)
}
