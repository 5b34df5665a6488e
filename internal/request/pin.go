// Package request holds what a person can ask of a pin, a rollout or a cluster,
// for the command line and the dashboard alike. Each request is a pure edit of an
// object, and each patch changes only what was asked, under an optimistic lock.
package request

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/pinstate"
	"github.com/pinion-fleet/pinion/internal/version"
)

// Backoff is for repeating a locked write after a conflict. The hub often writes an object's
// status several times in a row, and these retries last longer than that.
var Backoff = wait.Backoff{Steps: 10, Duration: 10 * time.Millisecond, Factor: 1.5, Jitter: 1}

// ErrDeleting refuses a new version for a pin that is on its way out.
var ErrDeleting = errors.New("the pin is being deleted: wait until it is gone, then pin the add-on again")

// RetryToken returns a new token. The time is for whoever reads the pin.
func RetryToken(now time.Time) string { return now.UTC().Format(time.RFC3339) + "-" + rand.Text()[:8] }

// Retry asks for the pin's target again, and says so.
func Retry(pin *v1alpha1.AddOnPin, token string) string {
	pin.Spec.Retry = token
	if pinstate.Uninstalling(pin) {
		return fmt.Sprintf("retrying the uninstall of %s", pin.Name)
	}
	return fmt.Sprintf("retrying %s %s", pin.Name, version.Canonical(pin.Spec.DesiredVersion))
}

// PinPatch returns a locked JSON patch of the fields that differ, or nil if none does.
//
// No library call serves. An update drops fields that are newer than this program, and a merge patch
// drops the nulls that remove a chart's defaults. A computed JSON patch has paths into the values, and
// fails if someone else has removed one. The API server applies a patch before it checks the lock,
// so it then answers Invalid, and not Conflict, which callers retry. This patch applies to any pin.
func PinPatch(before, after *v1alpha1.AddOnPin) ([]byte, error) {
	type operation struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		Value any    `json:"value"`
	}
	old, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&before.Spec)
	if err != nil {
		return nil, err
	}
	next, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&after.Spec)
	if err != nil {
		return nil, err
	}
	var patch []operation
	for _, field := range slices.Sorted(maps.Keys(old)) {
		if _, kept := next[field]; !kept {
			// Adding the field first lets the removal apply to a pin that has lost it meanwhile.
			patch = append(patch, operation{Op: "add", Path: "/spec/" + field}, operation{Op: "remove", Path: "/spec/" + field})
		}
	}
	for _, field := range slices.Sorted(maps.Keys(next)) {
		if !reflect.DeepEqual(old[field], next[field]) {
			patch = append(patch, operation{"add", "/spec/" + field, next[field]})
		}
	}
	// Annotations and finalizers are written whole. The lock ensures that nobody else's are lost.
	if !maps.Equal(before.Annotations, after.Annotations) {
		patch = append(patch, operation{"add", "/metadata/annotations", after.Annotations})
	}
	if !slices.Equal(before.Finalizers, after.Finalizers) {
		patch = append(patch, operation{"add", "/metadata/finalizers", after.Finalizers})
	}
	if len(patch) == 0 {
		return nil, nil
	}
	return json.Marshal(append(patch, operation{"replace", "/metadata/resourceVersion", before.ResourceVersion}))
}
