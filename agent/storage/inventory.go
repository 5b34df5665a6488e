// Package storage works out what a cluster's stored data depends on: the Secrets
// that open a volume, and the owners with which garbage collection would delete it.
// Only Disown changes anything.
package storage

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// OpensAnnotation lists, on a Secret that was kept, the claims that it opens.
// It outlasts the workloads and the revisions from which that was known.
const OpensAnnotation = v1alpha1.GroupName + "/opens"

// Inventory answers questions about the cluster's storage for one decision. It
// reads only what it is asked about, and each thing once.
type Inventory struct {
	ctx    context.Context
	client client.Client
	// charted returns the consumers that the add-on's manifests have, or have had.
	charted func() ([]Consumer, error)

	lists map[kubeobj.Ref][]metav1.PartialObjectMetadata
	pods  map[string]podUse
}

// podUse is the storage that the pods of one namespace use.
type podUse struct {
	consumers []Consumer
	ephemeral []string
}

// NewInventory returns an Inventory that reads under ctx.
func NewInventory(ctx context.Context, c client.Client, charted func() ([]Consumer, error)) *Inventory {
	return &Inventory{ctx: ctx, client: c, charted: charted, lists: map[kubeobj.Ref][]metav1.PartialObjectMetadata{}, pods: map[string]podUse{}}
}

// list returns the objects of a kind, in its namespace if it has one, that are not being deleted.
func (in *Inventory) list(kind kubeobj.Ref) ([]metav1.PartialObjectMetadata, error) {
	if items, read := in.lists[kind]; read {
		return items, nil
	}
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(schema.FromAPIVersionAndKind(kind.APIVersion, kind.Kind+"List"))
	if err := in.client.List(in.ctx, &list, client.InNamespace(kind.Namespace)); err != nil {
		return nil, fmt.Errorf("list the objects of kind %s: %w", kind.Kind, err)
	}
	items := slices.DeleteFunc(list.Items, func(o metav1.PartialObjectMetadata) bool { return o.DeletionTimestamp != nil })
	for i := range items {
		items[i].APIVersion, items[i].Kind = kind.APIVersion, kind.Kind
	}
	in.lists[kind] = items
	return items, nil
}

// Claims names the claims in a namespace.
func (in *Inventory) Claims(namespace string) ([]kubeobj.Ref, error) {
	items, err := in.list(kubeobj.CoreRef(kubeobj.ClaimKind, namespace, ""))
	names := make([]kubeobj.Ref, len(items))
	for i := range items {
		names[i] = kubeobj.RefOf(&items[i])
	}
	return names, err
}

// podsIn returns the storage that running pods use. No manifest shows that for the pods that operators make.
func (in *Inventory) podsIn(namespace string) (podUse, error) {
	use, read := in.pods[namespace]
	if read {
		return use, nil
	}
	if claims, err := in.Claims(namespace); err != nil || len(claims) == 0 {
		return use, err
	}
	if err := kubeobj.ForEach(in.ctx, in.client, kubeobj.EmptyList(corev1.SchemeGroupVersion.WithKind("Pod")), func(pod *unstructured.Unstructured) {
		use.ephemeral = append(use.ephemeral, ephemeralClaims(pod)...)
		if owner := metav1.GetControllerOf(pod); owner == nil || owner.Kind != "Job" {
			use.consumers = append(use.consumers, ConsumersOf([]*unstructured.Unstructured{pod})...)
		}
	}, client.InNamespace(namespace)); err != nil {
		return use, fmt.Errorf("list the pods in %s: %w", namespace, err)
	}
	in.pods[namespace] = use
	return use, nil
}

// Opens returns the existing volumes for which a live Secret may hold a key:
// those that a pod mounts while it is given the Secret, now or in any revision.
func (in *Inventory) Opens(secret metav1.Object) ([]kubeobj.Ref, error) {
	name := kubeobj.CoreRef(kubeobj.SecretKind, secret.GetNamespace(), secret.GetName())
	claims, err := in.Claims(name.Namespace)
	if err != nil {
		return nil, err
	}
	pods, err := in.podsIn(name.Namespace)
	if err != nil {
		return nil, err
	}
	charted, err := in.charted()
	if err != nil {
		return nil, err
	}
	users := slices.DeleteFunc(slices.Concat(charted, pods.consumers), func(c Consumer) bool { return !slices.Contains(c.Secrets, name) })
	opened := slices.DeleteFunc(claims, func(claim kubeobj.Ref) bool {
		return !NotedToOpen(secret, claim) && !slices.ContainsFunc(users, func(c Consumer) bool { return c.Mounts(claim) })
	})
	for _, c := range users {
		for _, volume := range c.volumes {
			if volume.Kind != kubeobj.VolumeKind || slices.Contains(opened, volume) {
				continue
			}
			live, err := kubeobj.GetMetadata(in.ctx, in.client, volume)
			if err != nil {
				return nil, err
			}
			if live != nil {
				opened = append(opened, volume)
			}
		}
	}
	slices.SortFunc(opened, func(a, b kubeobj.Ref) int { return cmp.Compare(a.Name, b.Name) })
	return opened, nil
}

// NotedToOpen reports whether the Secret's OpensAnnotation names a claim.
func NotedToOpen(secret metav1.Object, claim kubeobj.Ref) bool {
	return slices.Contains(strings.Split(secret.GetAnnotations()[OpensAnnotation], ","), claim.Name)
}

// NamesOf returns the value of OpensAnnotation for these volumes.
func NamesOf(volumes []kubeobj.Ref) string {
	names := make([]string, len(volumes))
	for i, volume := range volumes {
		names[i] = volume.Name
	}
	return strings.Join(names, ",")
}
