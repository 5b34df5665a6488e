package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

const (
	// patience bounds every wait. Only a failing test uses it up.
	patience     = 90 * time.Second
	pollInterval = 100 * time.Millisecond
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if err := differs(what, got, want); err != nil {
		t.Error(err)
	}
}

func differs[T any](what string, got, want T) error {
	if diff := cmp.Diff(want, got); diff != "" {
		return fmt.Errorf("%s (-want +got):\n%s", what, diff)
	}
	return nil
}

// says checks that a text holds each of the phrases.
func says(t testing.TB, text string, phrases ...string) {
	t.Helper()
	if err := lacks(text, phrases...); err != nil {
		t.Error(err)
	}
}

func lacks(text string, phrases ...string) error {
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			return fmt.Errorf("%q is missing from:\n%s", phrase, text)
		}
	}
	return nil
}

// refused checks that a request failed, with an error that holds each of the phrases.
func refused(t testing.TB, err error, phrases ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("the request was accepted; want a refusal that says %q", phrases)
	}
	says(t, err.Error(), phrases...)
}

// eventually polls until check passes, and otherwise fails with its last error.
func eventually(t testing.TB, check func() error) {
	t.Helper()
	var last error
	if wait.PollUntilContextTimeout(context.Background(), pollInterval, patience, true, func(context.Context) (bool, error) {
		last = check()
		return last == nil, nil
	}) != nil {
		t.Fatalf("after %s: %v", patience, last)
	}
}

// heartbeats waits until a cluster's agent has renewed its Lease n times.
func heartbeats(t testing.TB, cluster string, n int) {
	t.Helper()
	seen := map[string]bool{}
	eventually(t, func() error {
		seen[get[coordinationv1.Lease](t, hub(), cluster, v1alpha1.AgentName).ResourceVersion] = true
		return differs("heartbeats of "+cluster, min(len(seen)-1, n), n)
	})
}

type object[T any] interface {
	*T
	client.Object
}

func get[T any, P object[T]](t testing.TB, c client.Client, namespace, name string) P {
	t.Helper()
	o := P(new(T))
	must(t, c.Get(context.Background(), client.ObjectKey{Namespace: namespace, Name: name}, o))
	return o
}

// awaitObject waits until an object exists and passes check.
func awaitObject[T any, P object[T]](t testing.TB, c client.Client, namespace, name string, check func(P) error) (o P) {
	t.Helper()
	eventually(t, func() error {
		o = new(T)
		if err := c.Get(context.Background(), client.ObjectKey{Namespace: namespace, Name: name}, o); err != nil {
			return err
		}
		return check(o)
	})
	return o
}

// awaitGone waits until an object does not exist.
func awaitGone[T any, P object[T]](t testing.TB, c client.Client, namespace, name string) {
	t.Helper()
	eventually(t, func() error {
		err := c.Get(context.Background(), client.ObjectKey{Namespace: namespace, Name: name}, P(new(T)))
		if apierrors.IsNotFound(err) {
			return nil
		}
		return errors.Join(fmt.Errorf("%T %s/%s is not gone", *new(T), namespace, name), err)
	})
}

// condition returns a condition, which is empty if it is not set.
func condition(conditions []metav1.Condition, kind string) metav1.Condition {
	if c := meta.FindStatusCondition(conditions, kind); c != nil {
		return *c
	}
	return metav1.Condition{}
}

func named(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name}
}

func asJSON(t testing.TB, value any) string {
	t.Helper()
	data, err := json.Marshal(value)
	must(t, err)
	return string(data)
}
