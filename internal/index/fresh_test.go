package index

import (
	"cmp"
	"context"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// onePin has one pin at a resource version, or none if that is empty.
type onePin struct {
	client.Reader
	version string
	reads   int
}

func (r *onePin) Get(_ context.Context, key client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	r.reads++
	if r.version == "" {
		return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
	}
	object.SetResourceVersion(r.version)
	return nil
}

func TestFreshAsksTheAPIServerOnlyWhileTheCacheIsBehind(t *testing.T) {
	type read struct {
		cached, live string
		asksLive     bool
	}
	for name, c := range map[string]struct {
		// wrote is empty for a write that had no answer.
		wrote string
		reads []read
	}{
		"an update":            {"5", []read{{"4", "5", true}, {"4", "6", true}, {"5", "5", false}}},
		"a create":             {"5", []read{{"", "5", true}, {"5", "5", false}}},
		"a lost answer":        {"", []read{{"4", "5", true}, {"4", "5", true}, {"5", "5", false}}},
		"a write that failed":  {"", []read{{"4", "4", true}, {"4", "4", false}}},
		"a delete":             {"", []read{{"4", "", true}, {"4", "", true}, {"", "", true}, {"", "", false}}},
		"a restore of the hub": {"9", []read{{"3", "3", true}, {"3", "3", false}}},
	} {
		var fresh Fresh[v1alpha1.AddOnPin, *v1alpha1.AddOnPin]
		pinAt := func(version string) v1alpha1.AddOnPin {
			return v1alpha1.AddOnPin{ObjectMeta: metav1.ObjectMeta{Namespace: "edge", Name: "hello", ResourceVersion: version}}
		}
		fresh.Writing(client.ObjectKey{Namespace: "edge", Name: "hello"})
		if c.wrote != "" {
			fresh.Wrote(new(pinAt(c.wrote)))
		}
		for i, r := range c.reads {
			var cached []v1alpha1.AddOnPin
			if r.cached != "" {
				cached = append(cached, pinAt(r.cached))
			}
			live := &onePin{version: r.live}
			pins, err := fresh.Named(t.Context(), live, "hello", cached)
			if got := cmp.Or(pins["edge"], &v1alpha1.AddOnPin{}).ResourceVersion; err != nil || got != r.live || (live.reads > 0) != r.asksLive {
				t.Errorf("%s, read %d: got %q after %d live reads: %v", name, i, got, live.reads, err)
			}
		}
	}
}
