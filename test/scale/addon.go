package scale

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/version"
)

// Release returns one of a chart that is never pulled.
func Release(addOn string, v v1alpha1.Version) *v1alpha1.AddOnRelease {
	digest := sha256.Sum256([]byte(addOn + string(v)))
	return &v1alpha1.AddOnRelease{ObjectMeta: metav1.ObjectMeta{Name: version.ObjectName(addOn, v)}, Spec: v1alpha1.AddOnReleaseSpec{
		AddOn: addOn, Version: v,
		Helm: &v1alpha1.HelmDelivery{ChartSource: v1alpha1.ChartSource{Chart: "oci://registry.example/charts/" + addOn, Digest: v1alpha1.Digest(fmt.Sprintf("sha256:%x", digest))}},
	}}
}

// Rollout returns one that takes every cluster to a version, all at once.
func Rollout(addOn string, v v1alpha1.Version) *v1alpha1.AddOnRollout {
	return &v1alpha1.AddOnRollout{ObjectMeta: metav1.ObjectMeta{Name: version.ObjectName(addOn, v)}, Spec: v1alpha1.AddOnRolloutSpec{
		Targets: []v1alpha1.RolloutTarget{{AddOn: addOn, Version: v}},
		RolloutTemplate: v1alpha1.RolloutTemplate{
			Clusters: v1alpha1.ClusterSelector{All: true},
			Waves:    []v1alpha1.Wave{{Name: "all", MaxConcurrency: new(intstr.FromString("100%"))}},
		},
	}}
}

// Install pins a version on every cluster, and waits until they all run it.
func (f *Fleet) Install(ctx context.Context, addOn string, v v1alpha1.Version) error {
	if err := Each(ctx, len(f.Clusters), func(ctx context.Context, i int) error {
		return f.Client.Create(ctx, &v1alpha1.AddOnPin{
			ObjectMeta: metav1.ObjectMeta{Namespace: f.Clusters[i], Name: addOn}, Spec: v1alpha1.AddOnPinSpec{DesiredVersion: v},
		})
	}); err != nil {
		return fmt.Errorf("pin %s: %w", addOn, err)
	}
	return f.AwaitVersion(ctx, addOn, v)
}

// AwaitVersion returns when the add-on's catalog counts every cluster as succeeded, at a version.
func (f *Fleet) AwaitVersion(ctx context.Context, addOn string, v v1alpha1.Version) error {
	all := int32(len(f.Clusters))
	return Await(ctx, f.Client, addOn, func(c *v1alpha1.AddOnCatalog) bool {
		return c.Status.Clusters.Succeeded == all && slices.Equal(c.Status.Versions, []v1alpha1.VersionCount{{Version: v, Clusters: all}})
	})
}

// Await returns when a cluster-scoped object exists and passes a test.
func Await[T any, P interface {
	*T
	client.Object
}](ctx context.Context, c client.Client, name string, holds func(P) bool) error {
	last := P(new(T))
	err := wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		next := P(new(T))
		if err := c.Get(ctx, client.ObjectKey{Name: name}, next); err != nil {
			return false, client.IgnoreNotFound(err)
		}
		last = next
		return holds(last), nil
	})
	if err != nil {
		seen, _ := json.Marshal(last) // it came from JSON
		return fmt.Errorf("wait for %s: %w; it was last %.4000s", name, err, seen)
	}
	return nil
}
