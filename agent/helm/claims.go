package helm

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/agent/storage"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

const (
	// controllerPoll is how often to look whether a StatefulSet's controller has caught up.
	controllerPoll = 200 * time.Millisecond

	retentionPolicy = "persistentVolumeClaimRetentionPolicy"
)

// sizePath returns where an object has its size, or nil if it has none.
func sizePath(o kubeobj.Ref) []string {
	switch {
	case o.IsCore(kubeobj.ClaimKind):
		return []string{"spec", "resources", "requests", "storage"}
	case o.IsCore(kubeobj.VolumeKind):
		return []string{"spec", "capacity", "storage"}
	default:
		return nil
	}
}

// keepSize gives a claim or a volume its live size, if the chart's is smaller.
func keepSize(target, live *unstructured.Unstructured) error {
	path := sizePath(kubeobj.RefOf(target))
	if path == nil || live == nil {
		return nil
	}
	charted, _, _ := unstructured.NestedFieldNoCopy(target.Object, path...)
	present, _, _ := unstructured.NestedString(live.Object, path...)
	want, wantErr := resource.ParseQuantity(fmt.Sprint(charted))
	have, haveErr := resource.ParseQuantity(present)
	if wantErr == nil && haveErr == nil && want.Cmp(have) < 0 {
		return unstructured.SetNestedField(target.Object, present, path...)
	}
	return nil // a size that cannot be parsed is left for the API server to refuse
}

func (s *session) keepSizes(objects []*unstructured.Unstructured) error {
	for _, o := range objects {
		if sizePath(kubeobj.RefOf(o)) == nil {
			continue
		}
		live, err := s.get(kubeobj.RefOf(o))
		if err != nil {
			return err
		}
		if err := keepSize(o, live); err != nil {
			return err
		}
	}
	return nil
}

// retainClaims makes a StatefulSet that is about to go leave its claims behind,
// and reports whether it would not have.
func (s *session) retainClaims(o kubeobj.Ref) (wasDeleting bool, err error) {
	var set appsv1.StatefulSet
	key := client.ObjectKey{Namespace: o.Namespace, Name: o.Name}
	if err := s.delivery.client.Get(s.ctx, key, &set); err != nil || len(set.Spec.VolumeClaimTemplates) == 0 || set.DeletionTimestamp != nil {
		return false, client.IgnoreNotFound(err)
	}
	const deletes = appsv1.DeletePersistentVolumeClaimRetentionPolicyType
	if policy := set.Spec.PersistentVolumeClaimRetentionPolicy; policy != nil && (policy.WhenDeleted == deletes || policy.WhenScaled == deletes) {
		wasDeleting = true
		patch := fmt.Appendf(nil, `{"spec": {%q: {"whenDeleted": "Retain", "whenScaled": "Retain"}}}`, retentionPolicy)
		if err := s.delivery.client.Patch(s.ctx, &set, client.RawPatch(types.MergePatchType, patch), client.FieldOwner(delivery.HelmManager)); client.IgnoreNotFound(err) != nil {
			return true, fmt.Errorf("have %s retain its claims: %w", o, err)
		}
	}
	// This also waits for a patch from before a crash.
	return wasDeleting, s.awaitController(o, "take note that it must retain its claims", func(*appsv1.StatefulSet) (bool, error) { return true, nil })
}

// awaitController waits until a StatefulSet is gone, or its controller has seen its spec and done holds.
func (s *session) awaitController(o kubeobj.Ref, what string, done func(*appsv1.StatefulSet) (bool, error)) error {
	said := false
	err := wait.PollUntilContextCancel(s.ctx, controllerPoll, true, func(ctx context.Context) (bool, error) {
		var set appsv1.StatefulSet
		if err := s.delivery.client.Get(ctx, client.ObjectKey{Namespace: o.Namespace, Name: o.Name}, &set); err != nil {
			return true, client.IgnoreNotFound(err)
		}
		if set.Status.ObservedGeneration >= set.Generation {
			if ok, err := done(&set); ok || err != nil {
				return ok, err
			}
		}
		if !said {
			said = true
			s.step.Waiting(v1alpha1.ReasonWaitingForWorkloads, fmt.Sprintf("%s has yet to %s", o, what))
		}
		return false, nil
	})
	if err != nil {
		return fmt.Errorf("wait for %s to %s: %w", o, what, err)
	}
	return nil
}

// ordinals are the numbers of a StatefulSet's pods, from start up to but not including end.
type ordinals struct{ start, end int64 }

func (r ordinals) has(ordinal int64) bool { return r.start <= ordinal && ordinal < r.end }

// ordinalsOf also reports whether the StatefulSet says how many pods it has.
func ordinalsOf(set *unstructured.Unstructured) (r ordinals, stated bool) {
	start, _, _ := unstructured.NestedInt64(set.Object, "spec", "ordinals", "start")
	replicas, stated, _ := unstructured.NestedInt64(set.Object, "spec", "replicas")
	if !stated {
		replicas = 1
	}
	return ordinals{start: start, end: start + replicas}, stated
}

// scaledAway returns the claims that Kubernetes might delete if target were
// applied, because whenScaled says so and their pods are not among target's.
func (in *inventory) scaledAway(target *unstructured.Unstructured) ([]kubeobj.Ref, error) {
	name := kubeobj.RefOf(target)
	if policy, _, _ := unstructured.NestedString(target.Object, "spec", retentionPolicy, "whenScaled"); !name.IsStatefulSet() || policy != "Delete" {
		return nil, nil
	}
	claims, err := in.Claims(name.Namespace)
	staying, _ := ordinalsOf(target)
	c := storage.ConsumerOf(target)
	return slices.DeleteFunc(claims, func(claim kubeobj.Ref) bool {
		ordinal, its := c.OrdinalOf(claim)
		return !its || staying.has(ordinal)
	}), err
}

// holdStatefulSets has a StatefulSet that the step scales down retain its claims until
// the pods are gone. Kubernetes deletes a claim only along with its pod, so the chart's
// policy can return then, and applies to later scaling by others.
func (s *session) holdStatefulSets(objects []*unstructured.Unstructured) error {
	in := s.inventory()
	for _, o := range objects {
		claims, err := in.scaledAway(o)
		if err != nil {
			return err
		}
		if len(claims) == 0 {
			continue
		}
		if _, stated := ordinalsOf(o); stated {
			if err := s.step.Keep(s.ctx, claims, nil); err != nil {
				return err
			}
		}
		s.held[kubeobj.RefOf(o)] = o.DeepCopy()
		if err := unstructured.SetNestedField(o.Object, "Retain", "spec", retentionPolicy, "whenScaled"); err != nil {
			return fmt.Errorf("have %s retain its claims: %w", kubeobj.RefOf(o), err)
		}
	}
	return nil
}

// awaitScaledDown waits until a StatefulSet has no pod beyond its replicas.
func (s *session) awaitScaledDown(o kubeobj.Ref) error {
	return s.awaitController(o, "end the pods that it no longer needs", func(set *appsv1.StatefulSet) (bool, error) {
		var staying ordinals
		if set.Spec.Ordinals != nil {
			staying.start = int64(set.Spec.Ordinals.Start)
		}
		staying.end = staying.start + int64(*set.Spec.Replicas)
		var pods metav1.PartialObjectMetadataList
		pods.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("PodList"))
		if err := s.delivery.client.List(s.ctx, &pods, client.InNamespace(o.Namespace), client.MatchingLabels(set.Spec.Selector.MatchLabels)); err != nil {
			return false, err
		}
		return !slices.ContainsFunc(pods.Items, func(pod metav1.PartialObjectMetadata) bool {
			ordinal, err := strconv.ParseInt(strings.TrimPrefix(pod.Name, o.Name+"-"), 10, 64)
			return err == nil && metav1.IsControlledBy(&pod, set) && !staying.has(ordinal)
		}), nil
	})
}

// unkeepReused takes off the list of kept objects those that are in use again, or
// are another release's by now. Those that the manifest names are taken off when the step ends.
func (s *session) unkeepReused() error {
	var reclaimed []kubeobj.Ref
	for _, o := range s.step.Protected {
		if o.IsCRD() {
			continue // a chart may bundle a CRD that another release has in its templates
		}
		live, err := s.getMetadata(o)
		if err != nil && !kubeobj.IsAboutObject(err) {
			return err
		}
		inUse := slices.ContainsFunc(s.next, func(next *unstructured.Unstructured) bool {
			if !kubeobj.RefOf(next).IsStatefulSet() {
				return isHook(next) && kubeobj.RefOf(next) == o
			}
			ordinal, its := storage.ConsumerOf(next).OrdinalOf(o)
			running, stated := ordinalsOf(next)
			return its && (running.has(ordinal) || !stated)
		})
		ownedAgain := live != nil && o.IsSecret() && len(live.OwnerReferences) > 0 && ownerOf(live) != s.step.At
		if inUse || ownedAgain || (live != nil && s.ownedByOtherRelease(live)) {
			reclaimed = append(reclaimed, o)
		}
	}
	if len(reclaimed) == 0 {
		return nil
	}
	return s.step.Keep(s.ctx, nil, reclaimed)
}
