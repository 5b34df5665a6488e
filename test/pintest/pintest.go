// Package pintest builds pins and other objects for unit tests. A pin starts healthy, so that
// each case shows only how it differs.
package pintest

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// Now is the time at which the pins are looked at.
var Now = time.Date(2027, 3, 10, 12, 0, 0, 0, time.UTC)

// Before returns a time before Now.
func Before(d time.Duration) *metav1.Time { return new(metav1.NewTime(Now.Add(-d))) }

// Option makes a pin differ from the healthy one.
type Option func(*v1alpha1.AddOnPin)

// New returns hello on edge-1, healthy after an upgrade from 1.0.0 to 1.1.0.
func New(options ...Option) *v1alpha1.AddOnPin {
	p := &v1alpha1.AddOnPin{
		ObjectMeta: metav1.ObjectMeta{Namespace: "edge-1", Name: "hello", UID: "uid", Generation: 2},
		Spec:       v1alpha1.AddOnPinSpec{DesiredVersion: "1.1.0"},
		Status: v1alpha1.AddOnPinStatus{
			Observed:       v1alpha1.Observed{ObservedGeneration: 2},
			CurrentVersion: "1.1.0", PreviousVersion: "1.0.0",
			Operation: v1alpha1.OperationUpgrade, State: v1alpha1.StateSucceeded, Reason: v1alpha1.ReasonRolledOut,
			StartedAt: Before(6 * time.Minute), CompletedAt: Before(5 * time.Minute),
		},
	}
	for _, kind := range []string{v1alpha1.ConditionReady, v1alpha1.ConditionAvailable, v1alpha1.ConditionReachable} {
		WithCondition(kind, metav1.ConditionTrue, "")(p)
	}
	for _, option := range options {
		option(p)
	}
	return p
}

// WithCondition sets a condition. One that is False also makes the pin not Ready.
func WithCondition(kind string, status metav1.ConditionStatus, text string) Option {
	return func(p *v1alpha1.AddOnPin) {
		meta.SetStatusCondition(&p.Status.Conditions, metav1.Condition{Type: kind, Status: status, Reason: "Test", Message: text})
		if status == metav1.ConditionFalse && kind != v1alpha1.ConditionReady {
			WithCondition(v1alpha1.ConditionReady, status, "")(p)
		}
	}
}

// At puts the pin of another add-on, or on another cluster.
func At(cluster, addOn string) Option {
	return func(p *v1alpha1.AddOnPin) { p.Namespace, p.Name = cluster, addOn }
}

// Edited changes desiredVersion, which the hub has yet to see.
func Edited(v v1alpha1.Version) Option {
	return func(p *v1alpha1.AddOnPin) { p.Spec.DesiredVersion, p.Generation = v, p.Generation+1 }
}

// WithValues sets the values, from JSON.
func WithValues(text string) Option {
	return func(p *v1alpha1.AddOnPin) { p.Spec.Values = &runtime.RawExtension{Raw: []byte(text)} }
}

// Reported is the hub's answer to the latest edit.
func Reported(state v1alpha1.State, text string) Option {
	return func(p *v1alpha1.AddOnPin) {
		p.Status.ObservedGeneration, p.Status.State, p.Status.Message, p.Status.Reason = p.Generation, state, text, "Test"
		if state == v1alpha1.StateSucceeded {
			p.Status.CurrentVersion = p.Spec.DesiredVersion
		} else {
			WithCondition(v1alpha1.ConditionReady, metav1.ConditionFalse, "")(p)
		}
	}
}

// Recovery reports a rollback to 1.1.0 after a failure.
func Recovery(state v1alpha1.State, text string) Option {
	return func(p *v1alpha1.AddOnPin) {
		p.Status.Recovery = &v1alpha1.Recovery{ToVersion: "1.1.0", State: state, Message: text}
	}
}

// Silent makes the cluster unreachable for the last hour.
func Silent(p *v1alpha1.AddOnPin) {
	WithCondition(v1alpha1.ConditionReachable, metav1.ConditionFalse, "")(p)
	p.Status.LastSeenAt = Before(time.Hour)
}

// Deleted deletes the pin with a policy.
func Deleted(policy v1alpha1.DeletionPolicy) Option {
	return func(p *v1alpha1.AddOnPin) {
		p.Spec.DeletionPolicy, p.DeletionTimestamp, p.Generation = policy, Before(0), p.Generation+1
	}
}

// Kept reports three objects that an uninstall has kept.
func Kept(p *v1alpha1.AddOnPin) {
	p.Status.Kept = &v1alpha1.Kept{Total: 3, Objects: []string{"Namespace hello"}}
}

// Objects reads objects of one of Pinion's kinds from their fields in YAML's flow style. OURS stands for Pinion's group.
func Objects(t *testing.T, kind string, texts ...string) (objects []*unstructured.Unstructured) {
	t.Helper()
	for _, text := range texts {
		object := &unstructured.Unstructured{}
		text = "{apiVersion: OURS/v1alpha1, kind: " + kind + ", " + text + "}"
		if err := utilyaml.Unmarshal([]byte(strings.ReplaceAll(text, "OURS", v1alpha1.GroupName)), &object.Object); err != nil {
			t.Fatal(err)
		}
		objects = append(objects, object)
	}
	return objects
}

// Typed is like Objects, but returns them in their Go type.
func Typed[T any](t *testing.T, texts ...string) []T {
	t.Helper()
	typed := make([]T, len(texts))
	for i, object := range Objects(t, reflect.TypeFor[T]().Name(), texts...) {
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &typed[i]); err != nil {
			t.Fatal(err)
		}
	}
	return typed
}
