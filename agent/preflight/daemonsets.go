package preflight

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
)

// checkDaemonSets finds the DaemonSets that a step would leave without pods.
// Such a rollout is complete at once, so no later check would catch it.
func checkDaemonSets(ctx context.Context, c client.Reader, plan *delivery.Plan) ([]v1alpha1.Finding, error) {
	next := slices.DeleteFunc(workloadsOf(&delivery.Plan{Writes: plan.Writes}), func(w workload) bool { return !w.IsDaemonSet() })
	if len(next) == 0 {
		return nil, nil
	}
	pods := map[kubeobj.Ref]int{}
	for _, o := range slices.Concat(plan.Installed, plan.Objects()) {
		name := kubeobj.RefOf(o)
		if _, read := pods[name]; read || !name.IsDaemonSet() {
			continue
		}
		var live appsv1.DaemonSet
		switch err := c.Get(ctx, client.ObjectKeyFromObject(o), &live); {
		case err == nil:
			pods[name] = int(live.Status.CurrentNumberScheduled)
		case client.IgnoreNotFound(err) != nil:
			return nil, fmt.Errorf("read %s: %w", name, err)
		}
	}
	if len(pods) == 0 {
		return nil, nil
	}
	nodes, err := listNodes(ctx, c)
	if err != nil {
		return nil, err
	}
	return judgeDaemonSets(nodes, next, pods), nil
}

// judgeDaemonSets compares the step's DaemonSets with the existing ones, whose
// numbers of pods are given. New DaemonSets stand in for those that the step
// deletes, so that a change of name hides nothing.
func judgeDaemonSets(nodes []corev1.Node, next []workload, pods map[kubeobj.Ref]int) []v1alpha1.Finding {
	const remedy = "Check its nodeSelector, affinity and tolerations against the nodes. If it is meant to run nowhere, waive NoPodsLeft"
	deletedPods := 0
	for name, count := range pods {
		if !slices.ContainsFunc(next, func(w workload) bool { return w.Ref == name }) {
			deletedPods += count
		}
	}
	var found, replacements []v1alpha1.Finding
	for _, w := range next {
		count, exists := pods[w.Ref]
		switch fits := slices.ContainsFunc(nodes, func(n corev1.Node) bool { return w.fits(&n) }); {
		case fits && !exists:
			deletedPods = 0
		case !fits && !exists:
			replacements = append(replacements, blocking(v1alpha1.CheckNoPodsLeft, w.String(), remedy,
				"it fits no node, and the step deletes a DaemonSet that has pods"))
		case !fits && count > 0:
			found = append(found, blocking(v1alpha1.CheckNoPodsLeft, w.String(), remedy,
				"it has %s, and after the step it would fit no node", message.Count(count, "pod")))
		}
	}
	if deletedPods > 0 {
		found = append(found, replacements...)
	}
	return found
}
