package e2e

import (
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

const extraConfigMap = `{apiVersion: v1, kind: ConfigMap, metadata: {name: extra}}`

func TestEditingDesiredVersionUpgradesAndRollsBack(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).installed(steady)
	untouched := p.mark()
	p.awaitRelease(p.publish("1.1.0", gated, file("templates/extra.yaml", extraConfigMap)).Name, v1alpha1.ReasonResolved)
	untouched()

	s := p.edit(desired("1.1.0")).works(v1alpha1.ReasonWaitingForWorkloads, "Deployment "+p.name+"/"+p.name)
	equal(t, "currentVersion", s.CurrentVersion, "1.0.0")
	equal(t, "kstatus", kstatus(s), []string{v1alpha1.ConditionReconciling})
	p.openGate()
	kubectl(t, "wait", "--for=condition=Ready", "--timeout="+patience.String(), "-n", steady, "addonpin/"+p.name).ok()
	p.runs("1.1.0")
	s = p.succeeds(v1alpha1.OperationUpgrade)
	equal(t, "previousVersion", s.PreviousVersion, "1.0.0")
	get[corev1.ConfigMap](t, spoke(steady), p.name, "extra")

	s = p.edit(desired("1.0.0")).succeeds(v1alpha1.OperationRollback)
	equal(t, "previousVersion", s.PreviousVersion, "1.1.0")
	equal(t, "history", history(s), []string{"Rollback 1.1.0>1.0.0 Succeeded", "Upgrade 1.0.0>1.1.0 Succeeded", "Install >1.0.0 Succeeded"})
	awaitGone[corev1.ConfigMap](t, spoke(steady), p.name, "extra")
}

func TestNewValuesReconfigure(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).on(steady)
	release := p.release("1.0.0")
	release.Spec.Helm.Values = &runtime.RawExtension{Raw: []byte(`{"greeting": "fleet", "db": {"host": "a", "port": 1}}`)}
	p.push("1.0.0", p.archive("1.0.0"))
	must(t, hub().Create(t.Context(), release))
	p.create("1.0.0").succeeds(v1alpha1.OperationInstall)

	s := p.edit(values(`{"replicas": 2, "db": {"port": 2}}`)).succeeds(v1alpha1.OperationReconfigure)
	equal(t, "values", p.appliedValues(), `{"db":{"host":"a","port":2},"greeting":"fleet","replicas":2}`)
	equal(t, "pods", len(p.pods()), 2)
	equal(t, "previousVersion", s.PreviousVersion, "")

	p.edit(func(p *v1alpha1.AddOnPin) { p.Spec.Values = nil }).succeeds(v1alpha1.OperationReconfigure)
	equal(t, "values", p.appliedValues(), `{"db":{"host":"a","port":1},"greeting":"fleet","replicas":1}`)
}

func TestPostUpgradeHookRunsAfterReadiness(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).installed(steady)
	p.publish("1.1.0", gated, hook("pre-upgrade"), hook("post-upgrade"))
	completed := func() (names []string) {
		var jobs batchv1.JobList
		must(t, spoke(steady).List(t.Context(), &jobs, client.InNamespace(p.name)))
		for _, job := range jobs.Items {
			names = append(names, fmt.Sprint(job.Name, " ", job.Status.Succeeded))
		}
		return names
	}

	p.edit(desired("1.1.0")).works(v1alpha1.ReasonWaitingForWorkloads)
	equal(t, "hooks", completed(), []string{p.name + "-pre-upgrade 1"})
	p.openGate()
	p.succeeds(v1alpha1.OperationUpgrade)
	equal(t, "hooks", completed(), []string{p.name + "-post-upgrade 1", p.name + "-pre-upgrade 1"})
}

func TestNewTargetSupersedesHangingAttempt(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		hang      chartOption
		reason    v1alpha1.Reason
		next      string
		operation v1alpha1.Operation
	}{
		"fix replaces crashing pods":  {broken, v1alpha1.ReasonWaitingForWorkloads, "1.1.1", v1alpha1.OperationUpgrade},
		"fix replaces a waiting hook": {gatedHook("post-upgrade"), v1alpha1.ReasonWaitingForHooks, "1.1.1", v1alpha1.OperationUpgrade},
		"going back undoes the apply": {broken, v1alpha1.ReasonWaitingForWorkloads, "1.0.0", v1alpha1.OperationRollback},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newAddOn(t).installed(steady)
			p.publish("1.1.0", tc.hang, file("templates/extra.yaml", extraConfigMap))
			p.publish("1.1.1")
			p.edit(desired("1.1.0"), timeout(30*time.Minute)).works(tc.reason)

			s := p.edit(desired(tc.next)).succeeds(tc.operation)
			equal(t, "history", history(s), []string{
				fmt.Sprintf("%s 1.0.0>%s Succeeded", tc.operation, tc.next), "Upgrade 1.0.0>1.1.0 Superseded", "Install >1.0.0 Succeeded",
			})
			p.never("failed or recovering", func(s status) bool { return s.State == v1alpha1.StateFailed || s.Recovery != nil })
			awaitGone[corev1.ConfigMap](t, spoke(steady), p.name, "extra")
		})
	}
}

func TestFixReplacesPodThatHoldsUpStatefulSet(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).on(steady)
	p.publish("1.0.0", workload("StatefulSet"), broken)
	p.publish("1.0.1", workload("StatefulSet"))
	p.create("1.0.0").works(v1alpha1.ReasonWaitingForWorkloads, "CrashLoopBackOff")
	p.edit(desired("1.0.1")).succeeds(v1alpha1.OperationInstall)
}

func TestBadSuccessorDoesNotStrandHalfAppliedVersion(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).installed(steady)
	p.publish("1.1.0", broken)
	p.publish("1.1.1", file("templates/check.yaml", `{{ fail "no better" }}`))
	p.edit(desired("1.1.0")).works(v1alpha1.ReasonWaitingForWorkloads, "CrashLoopBackOff")
	p.recovered(p.edit(desired("1.1.1")).fails(v1alpha1.ReasonRenderFailed, "no better"), "1.0.0")
}

func TestLaterIllHealthChangesOnlyConditions(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).installed(steady)
	well := p.is(v1alpha1.ConditionReady, metav1.ConditionTrue)
	pod := p.pods()[0]
	setImage := func(tag string) {
		kubectl(t, "--context", steady, "-n", p.name, "set", "image", "pod/"+pod.Name, "app="+image(tag)).ok()
	}

	setImage("broken")
	ill := p.is(v1alpha1.ConditionAvailable, metav1.ConditionFalse)
	says(t, condition(ill.Conditions, v1alpha1.ConditionAvailable).Message, pod.Name, "CrashLoopBackOff")
	equal(t, "Ready", condition(ill.Conditions, v1alpha1.ConditionReady).Status, metav1.ConditionFalse)
	p.awaitMirror(metav1.ConditionFalse, metav1.ConditionTrue)
	p.awaitEvent(corev1.EventTypeWarning, string(v1alpha1.ReasonUnhealthy), pod.Name)
	well.Conditions, ill.Conditions = nil, nil
	equal(t, "the rest of the status", ill, well)

	setImage("1.0.0")
	p.is(v1alpha1.ConditionReady, metav1.ConditionTrue)
	p.awaitMirror(metav1.ConditionTrue, metav1.ConditionFalse)
	equal(t, "revisions", p.revisions(), []string{"1 deployed"})
}

func TestRetryRepairsWhatSomeoneDeleted(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).installed(steady)
	must(t, spoke(steady).Delete(t.Context(), &appsv1.Deployment{ObjectMeta: named(p.name, p.name)}))
	s := p.is(v1alpha1.ConditionAvailable, metav1.ConditionFalse)
	says(t, condition(s.Conditions, v1alpha1.ConditionAvailable).Message, "Deployment "+p.name+"/"+p.name)
	p.edit(retry("1")).succeeds(v1alpha1.OperationReconfigure)
}
