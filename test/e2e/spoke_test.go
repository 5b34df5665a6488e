package e2e

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// pods returns the workload's pods that are not on their way out.
func (p pin) pods() []corev1.Pod {
	p.t.Helper()
	var list corev1.PodList
	must(p.t, spoke(p.cluster).List(p.t.Context(), &list, client.InNamespace(p.name), client.MatchingLabels{"app": p.name}))
	return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
}

func tagOf(pod corev1.PodSpec) string { return strings.TrimPrefix(pod.Containers[0].Image, image("")) }

func ready(pod corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// runs checks, without waiting, that every pod is of a version and ready.
func (p pin) runs(version string) {
	p.t.Helper()
	must(p.t, p.notRunning(version))
}

func (p pin) notRunning(version string) error {
	p.t.Helper()
	pods := p.pods()
	if len(pods) == 0 {
		return fmt.Errorf("%s has no pods, want those of %s", p.cluster, version)
	}
	for _, pod := range pods {
		if tag := tagOf(pod.Spec); strings.TrimPrefix(tag, "v") != version || !ready(pod) {
			return fmt.Errorf("pod %s on %s has the tag %s and ready=%t, want %s and ready", pod.Name, p.cluster, tag, ready(pod), version)
		}
	}
	return nil
}

// awaitPod returns a pod whose image has the tag.
func (p pin) awaitPod(tag string) (found corev1.Pod) {
	p.t.Helper()
	eventually(p.t, func() error {
		for _, found = range p.pods() {
			if tagOf(found.Spec) == tag {
				return nil
			}
		}
		return fmt.Errorf("no pod has the tag %s", tag)
	})
	return found
}

// appliedValues returns, as JSON, the values with which the chart was rendered.
func (p pin) appliedValues() string {
	p.t.Helper()
	return get[corev1.ConfigMap](p.t, spoke(p.cluster), p.name, p.name).Data["values"]
}

// revisions returns the Helm release's revisions, such as "1 superseded".
func (p pin) revisions() []string {
	p.t.Helper()
	var list corev1.SecretList
	must(p.t, spoke(p.cluster).List(p.t.Context(), &list, client.InNamespace(p.name), client.MatchingLabels{"owner": "helm"}))
	var revisions []string
	for _, secret := range list.Items {
		revisions = append(revisions, secret.Labels["version"]+" "+secret.Labels["status"])
	}
	return revisions
}

// mark returns a check that nothing of the add-on has been applied, restarted
// or deleted since the mark.
func (p pin) mark() (untouched func()) {
	p.t.Helper()
	footprint := func() []string {
		p.t.Helper()
		prints := append(p.revisions(), "ConfigMap "+get[corev1.ConfigMap](p.t, spoke(p.cluster), p.name, p.name).ResourceVersion)
		for _, pod := range p.pods() {
			prints = append(prints, fmt.Sprint("Pod ", pod.Name, " ", pod.UID))
		}
		return prints
	}
	before := footprint()
	return func() {
		p.t.Helper()
		equal(p.t, "what is on "+p.cluster, footprint(), before)
	}
}

// openGate lets the add-on's gated pods start, now and later.
func (p pin) openGate() { p.t.Helper(); p.setGate(`"open"`) }

// closeGate holds back gated pods that have not started. A gate starts closed.
func (p pin) closeGate() { p.t.Helper(); p.setGate("null") }

func (p pin) setGate(value string) {
	p.t.Helper()
	var nodes corev1.NodeList
	must(p.t, spoke(p.cluster).List(p.t.Context(), &nodes))
	must(p.t, spoke(p.cluster).Patch(p.t.Context(), &nodes.Items[0], merge(`{"metadata": {"labels": {%q: %s}}}`, gateLabel+p.name, value)))
}
