package helm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/health"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// opensAnnotation lists, on a Secret that was kept, the claims that it opens.
// It outlasts the workloads and the revisions from which that was known.
const opensAnnotation = v1alpha1.GroupName + "/opens"

// podsPerPage bounds the pods that are in memory at a time.
const podsPerPage = 200

// inventory answers questions about the cluster's storage for one decision. It
// reads only what it is asked about, and each thing once.
type inventory struct {
	*session
	lists map[health.Object][]metav1.PartialObjectMetadata
	pods  map[string]podUse
}

// podUse is the storage that the pods of one namespace use.
type podUse struct {
	consumers []consumer
	ephemeral []string
}

func (s *session) inventory() *inventory {
	return &inventory{session: s, lists: map[health.Object][]metav1.PartialObjectMetadata{}, pods: map[string]podUse{}}
}

func nameOfLive(o *metav1.PartialObjectMetadata) health.Object {
	return health.Object{APIVersion: o.APIVersion, Kind: o.Kind, Namespace: o.Namespace, Name: o.Name}
}

// list returns the objects of a kind, in its namespace if it has one, that are not being deleted.
func (in *inventory) list(kind health.Object) ([]metav1.PartialObjectMetadata, error) {
	if items, read := in.lists[kind]; read {
		return items, nil
	}
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(schema.FromAPIVersionAndKind(kind.APIVersion, kind.Kind+"List"))
	if err := in.delivery.client.List(in.ctx, &list, client.InNamespace(kind.Namespace)); err != nil {
		return nil, fmt.Errorf("list the objects of kind %s: %w", kind.Kind, err)
	}
	items := slices.DeleteFunc(list.Items, func(o metav1.PartialObjectMetadata) bool { return o.DeletionTimestamp != nil })
	for i := range items {
		items[i].APIVersion, items[i].Kind = kind.APIVersion, kind.Kind
	}
	in.lists[kind] = items
	return items, nil
}

// claims names the claims in a namespace.
func (in *inventory) claims(namespace string) ([]health.Object, error) {
	items, err := in.list(coreObject(claimKind, namespace, ""))
	names := make([]health.Object, len(items))
	for i := range items {
		names[i] = nameOfLive(&items[i])
	}
	return names, err
}

// podsIn tells what no manifest can: the storage of the pods that operators make.
func (in *inventory) podsIn(namespace string) (podUse, error) {
	use, read := in.pods[namespace]
	if read {
		return use, nil
	}
	if claims, err := in.claims(namespace); err != nil || len(claims) == 0 {
		return use, err
	}
	for page, more := "", true; more; more = page != "" {
		var pods unstructured.UnstructuredList
		pods.SetAPIVersion("v1")
		pods.SetKind("PodList")
		if err := in.delivery.client.List(in.ctx, &pods, client.InNamespace(namespace), client.Limit(podsPerPage), client.Continue(page)); err != nil {
			return use, fmt.Errorf("list the pods in %s: %w", namespace, err)
		}
		for i := range pods.Items {
			pod := &pods.Items[i]
			use.ephemeral = append(use.ephemeral, ephemeralClaims(pod)...)
			if owner := metav1.GetControllerOf(pod); owner == nil || owner.Kind != "Job" {
				use.consumers = append(use.consumers, consumersOf([]*unstructured.Unstructured{pod})...)
			}
		}
		page = pods.GetContinue()
	}
	in.pods[namespace] = use
	return use, nil
}

// opens returns the existing volumes for which a live Secret may hold a key:
// those that a pod mounts while it is given the Secret, now or in any revision.
func (in *inventory) opens(secret metav1.Object) ([]health.Object, error) {
	name := coreObject(secretKind, secret.GetNamespace(), secret.GetName())
	claims, err := in.claims(name.Namespace)
	if err != nil {
		return nil, err
	}
	pods, err := in.podsIn(name.Namespace)
	if err != nil {
		return nil, err
	}
	past, err := in.pastConsumers()
	if err != nil {
		return nil, err
	}
	users := slices.DeleteFunc(slices.Concat(past, consumersOf(in.next), pods.consumers), func(c consumer) bool { return !slices.Contains(c.secrets, name) })
	opened := slices.DeleteFunc(claims, func(claim health.Object) bool {
		return !notedToOpen(secret, claim) && !slices.ContainsFunc(users, func(c consumer) bool { return c.mounts(claim) })
	})
	for _, c := range users {
		for _, volume := range c.volumes {
			if volume.Kind != volumeKind || slices.Contains(opened, volume) {
				continue
			}
			live, err := in.live(volume)
			if err != nil {
				return nil, err
			}
			if live != nil {
				opened = append(opened, volume)
			}
		}
	}
	slices.SortFunc(opened, func(a, b health.Object) int { return cmp.Compare(a.Name, b.Name) })
	return opened, nil
}

func notedToOpen(secret metav1.Object, claim health.Object) bool {
	return slices.Contains(strings.Split(secret.GetAnnotations()[opensAnnotation], ","), claim.Name)
}

// namesOf returns the value of opensAnnotation for these volumes.
func namesOf(volumes []health.Object) string {
	names := make([]string, len(volumes))
	for i, volume := range volumes {
		names[i] = volume.Name
	}
	return strings.Join(names, ",")
}

// pastConsumers returns the consumers in all of the release's stored revisions.
func (s *session) pastConsumers() ([]consumer, error) {
	if s.past != nil {
		return s.past, nil
	}
	past := []consumer{}
	for _, e := range s.history {
		release, err := s.delivery.revision(s.step.At, e.number)
		if err != nil {
			return nil, err
		}
		objects, err := s.decodeWithHooks(release.Manifest, release.Hooks)
		if err != nil {
			return nil, err
		}
		past = append(past, consumersOf(objects)...)
	}
	s.past = past
	return past, nil
}

func (s *session) decodeWithHooks(manifest string, hooks []*releasev1.Hook) ([]*unstructured.Unstructured, error) {
	objects, err := s.decode(manifest)
	if err != nil {
		return nil, err
	}
	for _, hook := range hooks {
		more, err := s.decode(hook.Manifest)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", hook.Path, err)
		}
		objects = append(objects, more...)
	}
	return objects, nil
}
