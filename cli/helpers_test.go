package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

var now = time.Date(2027, 3, 10, 12, 0, 0, 0, time.UTC)

func before(d time.Duration) *metav1.Time { return new(metav1.NewTime(now.Add(-d))) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantText compares a whole output. want may start on a line of its own.
func wantText(t *testing.T, got, want string) {
	t.Helper()
	if diff := cmp.Diff(strings.TrimPrefix(want, "\n"), got); diff != "" {
		t.Errorf("(-want +got):\n%s\ngot:\n%s", diff, got)
	}
}

type pinOption func(*v1alpha1.AddOnPin)

// newPin returns hello on edge-1, healthy after an upgrade from 1.0.0 to 1.1.0.
func newPin(options ...pinOption) *v1alpha1.AddOnPin {
	p := &v1alpha1.AddOnPin{
		ObjectMeta: metav1.ObjectMeta{Namespace: "edge-1", Name: "hello", UID: "uid", Generation: 2},
		Spec:       v1alpha1.AddOnPinSpec{DesiredVersion: "1.1.0"},
		Status: v1alpha1.AddOnPinStatus{
			Observed:       v1alpha1.Observed{ObservedGeneration: 2},
			CurrentVersion: "1.1.0", PreviousVersion: "1.0.0",
			Operation: v1alpha1.OperationUpgrade, State: v1alpha1.StateSucceeded, Reason: v1alpha1.ReasonRolledOut,
			StartedAt: before(6 * time.Minute), CompletedAt: before(5 * time.Minute),
		},
	}
	for _, kind := range []string{v1alpha1.ConditionReady, v1alpha1.ConditionAvailable, v1alpha1.ConditionReachable} {
		withCondition(kind, metav1.ConditionTrue, "")(p)
	}
	for _, option := range options {
		option(p)
	}
	return p
}

func withCondition(kind string, status metav1.ConditionStatus, text string) pinOption {
	return func(p *v1alpha1.AddOnPin) {
		meta.SetStatusCondition(&p.Status.Conditions, metav1.Condition{Type: kind, Status: status, Reason: "Test", Message: text})
		if status == metav1.ConditionFalse && kind != v1alpha1.ConditionReady {
			withCondition(v1alpha1.ConditionReady, status, "")(p)
		}
	}
}

func at(cluster, addOn string) pinOption {
	return func(p *v1alpha1.AddOnPin) { p.Namespace, p.Name = cluster, addOn }
}

// edited changes desiredVersion, which the hub has yet to see.
func edited(v v1alpha1.Version) pinOption {
	return func(p *v1alpha1.AddOnPin) { p.Spec.DesiredVersion, p.Generation = v, p.Generation+1 }
}

func withValues(text string) pinOption {
	return func(p *v1alpha1.AddOnPin) { p.Spec.Values = &runtime.RawExtension{Raw: []byte(text)} }
}

// reported is the hub's answer to the latest edit.
func reported(state v1alpha1.State, text string) pinOption {
	return func(p *v1alpha1.AddOnPin) {
		p.Status.ObservedGeneration, p.Status.State, p.Status.Message, p.Status.Reason = p.Generation, state, text, "Test"
		if state == v1alpha1.StateSucceeded {
			p.Status.CurrentVersion = p.Spec.DesiredVersion
		} else {
			withCondition(v1alpha1.ConditionReady, metav1.ConditionFalse, "")(p)
		}
	}
}

func recovery(state v1alpha1.State, text string) pinOption {
	return func(p *v1alpha1.AddOnPin) {
		p.Status.Recovery = &v1alpha1.Recovery{ToVersion: "1.1.0", State: state, Message: text}
	}
}

func silent(p *v1alpha1.AddOnPin) {
	withCondition(v1alpha1.ConditionReachable, metav1.ConditionFalse, "")(p)
	p.Status.LastSeenAt = before(time.Hour)
}

func deleted(policy v1alpha1.DeletionPolicy) pinOption {
	return func(p *v1alpha1.AddOnPin) {
		p.Spec.DeletionPolicy, p.DeletionTimestamp, p.Generation = policy, before(0), p.Generation+1
	}
}

func kept(p *v1alpha1.AddOnPin) {
	p.Status.Kept = &v1alpha1.Kept{Total: 3, Objects: []string{"Namespace hello"}}
}
