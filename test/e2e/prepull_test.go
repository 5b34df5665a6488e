package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/preflight"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func prePull(p *v1alpha1.AddOnPin) { p.Spec.PrePull = true }

func tagged(suffix string) chartOption { return func(r *recipe) { r.tag += suffix } }

// awaitPull waits until the agent has so many pods and Secrets for pulling the add-on's images.
func (p pin) awaitPull(pods, secrets int) {
	p.t.Helper()
	eventually(p.t, func() error {
		var podList corev1.PodList
		var secretList corev1.SecretList
		for _, list := range []client.ObjectList{&podList, &secretList} {
			must(p.t, spoke(p.cluster).List(p.t.Context(), list, client.MatchingLabels{preflight.PullLabel: p.name}))
		}
		return differs("the pull's pods and Secrets", []int{len(podList.Items), len(secretList.Items)}, []int{pods, secrets})
	})
}

// onOneNode adds a Job that fits only node-1, has its own pull secret, and whose image never arrives.
var onOneNode = file("templates/slow.yaml", `
{apiVersion: v1, kind: Secret, metadata: {name: pull}, type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: "{}"}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: slow}
spec:
  template:
    spec:
      restartPolicy: Never
      nodeSelector: {kubernetes.io/hostname: node-1}
      imagePullSecrets: [{name: pull}]
      containers: [{name: job, image: "`+image("slowpull")+`"}]
`)

func TestImagesArePulledBeforeTheStep(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).installed(steady)
	untouched := p.mark()

	p.publish("1.1.0", tagged("-unpullable"))
	p.edit(desired("1.1.0"), prePull).blocked("ImageNotPulled", "Node node-1", image("1.1.0-unpullable"))
	untouched()

	p.publish("1.2.0", onOneNode)
	p.edit(desired("1.2.0")).waits(v1alpha1.ReasonPullingImages)
	p.awaitPull(1, 1)
	p.edit(desired("1.0.0")).succeeds(v1alpha1.OperationRollback)
	p.awaitPull(0, 0)
	untouched()

	p.publish("1.3.0")
	p.edit(desired("1.3.0")).succeeds(v1alpha1.OperationUpgrade)
	p.awaitPull(0, 0)
}

func pullIsClearedUp(t *testing.T, o outage) {
	p := newAddOn(t).installed(crashing)
	p.publish("1.1.0", onOneNode)
	p.edit(desired("1.1.0"), prePull).waits(v1alpha1.ReasonPullingImages)
	p.awaitPull(1, 1)
	o.begin()
	p.delete().gone()
	o.end()
	p.awaitPull(0, 0)
}
