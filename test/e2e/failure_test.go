package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func TestPodThatNeverStartsFailsAndRollsBack(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			p := newAddOn(t).installed(steady, workload(kind))
			p.publish("1.1.0", workload(kind), broken)

			culprit := p.edit(desired("1.1.0"), timeout(shortTimeout)).awaitPod("1.1.0-broken")
			// A StatefulSet has no old pod beside its only new one.
			if kind != "StatefulSet" && !slices.ContainsFunc(p.pods(), ready) {
				t.Error("no old pod stayed ready")
			}
			// Only a Deployment keeps all its old pods, and so gets its whole timeout.
			reason := v1alpha1.ReasonOutage
			if kind == "Deployment" {
				reason = v1alpha1.ReasonTimedOut
			}
			s := p.fails(reason, kind, culprit.Name, "CrashLoopBackOff")
			p.recovered(s, "1.0.0")
			if took := s.CompletedAt.Sub(s.StartedAt.Time); kind == "Deployment" && took < shortTimeout {
				t.Errorf("it failed after %s, before its timeout of %s", took, shortTimeout)
			}
			equal(t, "history", history(s), []string{"Upgrade 1.0.0>1.1.0 Failed", "Install >1.0.0 Succeeded"})
			equal(t, "desiredVersion", p.get().Spec.DesiredVersion, "1.1.0")
			p.never("a success at 1.1.0", func(s status) bool {
				return s.CurrentVersion == "1.1.0" || (s.DesiredVersion == "1.1.0" && s.State == v1alpha1.StateSucceeded)
			})
			p.is(v1alpha1.ConditionAvailable, metav1.ConditionTrue)
		})
	}
}

func TestFailedHookFailsLongBeforeTheTimeout(t *testing.T) {
	t.Parallel()
	for _, event := range []string{"pre-upgrade", "post-upgrade"} {
		t.Run(event, func(t *testing.T) {
			t.Parallel()
			p := newAddOn(t).installed(steady)
			p.publish("1.1.0", failingHook(event))
			s := p.edit(desired("1.1.0"), timeout(time.Hour)).fails(v1alpha1.ReasonHookFailed, "Job", p.name+"-"+event)
			p.recovered(s, "1.0.0")
		})
	}
}

func TestEachRecoveryReturnsToTheLatestSuccess(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).installed(steady)
	p.publish("1.1.0")
	p.edit(desired("1.1.0")).succeeds(v1alpha1.OperationUpgrade)
	for _, version := range []string{"1.2.0", "1.3.0"} {
		p.publish(version, failingHook("post-upgrade"))
		s := p.edit(desired(version)).fails(v1alpha1.ReasonHookFailed)
		p.recovered(s, "1.1.0")
		equal(t, "previousVersion", s.PreviousVersion, "1.0.0")
	}
}

func TestFailedFirstInstallStaysInPlace(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).on(steady)
	p.publish("1.0.0", failingHook("post-install"))
	p.publish("1.0.1")

	s := p.create("1.0.0").fails(v1alpha1.ReasonHookFailed)
	equal(t, "currentVersion", s.CurrentVersion, "")
	equal(t, "recovery", s.Recovery, nil)
	p.runs("1.0.0")
	p.edit(desired("1.0.1")).succeeds(v1alpha1.OperationInstall)
}

func TestHoldLeavesFailureUntilSomeoneGoesBack(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).installed(steady)
	p.publish("1.1.0", failingHook("post-upgrade"))

	s := p.edit(desired("1.1.0"), holdOnFailure).fails(v1alpha1.ReasonHookFailed)
	equal(t, "currentVersion", s.CurrentVersion, "1.0.0")
	equal(t, "recovery", s.Recovery, nil)
	p.runs("1.1.0")

	// The way back is open even to a version that is deprecated by now.
	p.deprecate("1.0.0")
	s = p.edit(desired("1.0.0")).succeeds(v1alpha1.OperationRollback)
	equal(t, "reason", s.Reason, v1alpha1.ReasonRolledOut)
}

func TestLastGoodRevisionOutlivesPruning(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).installed(steady)
	p.publish("1.1.0", file("templates/extra.yaml", `{apiVersion: v1, kind: ConfigMap, metadata: {name: extra, labels: {key: "not valid"}}}`))
	p.edit(desired("1.1.0"), holdOnFailure, accept(v1alpha1.CheckDryRunRefused)).fails(v1alpha1.ReasonApplyFailed)
	for i := 0; slices.Contains(p.revisions(), "2 failed"); i++ {
		if i == 20 {
			t.Fatalf("no revision is ever pruned: %q", p.revisions())
		}
		p.edit(retry(fmt.Sprint(i))).fails(v1alpha1.ReasonApplyFailed)
	}
	says(t, p.revisions()[0], "1 deployed")
	p.edit(desired("1.0.0")).succeeds(v1alpha1.OperationRollback)
}

func TestOnlyRetryTriesFailedTargetAgain(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).installed(steady)
	p.publish("1.1.0", file("templates/extra.yaml", extraConfigMap))
	obstacle := &corev1.ConfigMap{ObjectMeta: named(p.name, "extra")}
	obstacle.Annotations = map[string]string{"meta.helm.sh/release-name": "another", "meta.helm.sh/release-namespace": p.name}
	must(t, spoke(steady).Create(t.Context(), obstacle))
	failed := p.edit(desired("1.1.0"), accept(v1alpha1.CheckOwnedByAnother)).fails(v1alpha1.ReasonApplyFailed, "ConfigMap", "extra")
	must(t, spoke(steady).Delete(t.Context(), obstacle))

	untouched := p.mark()
	p.edit(timeout(time.Hour), holdOnFailure, desired("v1.1.0"))
	heartbeats(t, steady, 2)
	equal(t, "history", p.fails(v1alpha1.ReasonApplyFailed).History, failed.History)
	untouched()

	p.edit(retry("1")).succeeds(v1alpha1.OperationUpgrade)
}

func TestFailedReconfigureRestoresTheValues(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).installed(steady, failingHook("post-upgrade"))
	s := p.edit(values(`{"greeting": "hi"}`)).fails(v1alpha1.ReasonHookFailed)
	equal(t, "operation", s.Operation, v1alpha1.OperationReconfigure)
	p.recovered(s, "1.0.0")
	equal(t, "values", p.appliedValues(), `{"greeting":"hello","replicas":1}`)
}

func TestRenderErrorShowsUntilTheNextAttemptBegins(t *testing.T) {
	t.Parallel()
	const complaint = "rude greetings are not supported"
	p := newAddOn(t).on(steady)
	p.openGate()
	p.installed(steady, gated, file("templates/check.yaml", `{{ if eq .Values.greeting "go away" }}{{ fail "`+complaint+`" }}{{ end }}`))
	untouched := p.mark()

	s := p.edit(values(`{"greeting": "go away"}`)).fails(v1alpha1.ReasonRenderFailed, complaint, "check.yaml")
	equal(t, "recovery", s.Recovery, nil)
	untouched()

	p.closeGate()
	s = p.edit(values(`{"greeting": "welcome"}`)).works(v1alpha1.ReasonWaitingForWorkloads)
	if err := lacks(s.History[1].Message, complaint); err != nil {
		t.Errorf("the history has lost the cause: %v", err)
	}
	if s.History = nil; lacks(asJSON(t, s), complaint) == nil {
		t.Errorf("the next attempt still shows the error: %s", asJSON(t, s))
	}
	p.openGate()
	p.succeeds(v1alpha1.OperationReconfigure)
}
