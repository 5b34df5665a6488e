package scale

import (
	"context"
	"fmt"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

const floorCRD = `
metadata: {name: pebbles.bench.example}
spec:
  group: bench.example
  scope: Namespaced
  names: {kind: Pebble, plural: pebbles}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          status: {type: object, properties: {count: {type: integer}}}
`

// Floor returns how long so many writes take at the least: as status patches, from
// sixteen writers, to a custom resource of one field that has no webhook and no client watching it.
func (f *Fleet) Floor(ctx context.Context, writes int) (time.Duration, error) {
	var crd apiextensionsv1.CustomResourceDefinition
	if err := yaml.Unmarshal([]byte(floorCRD), &crd); err != nil {
		return 0, err
	}
	if err := f.Client.Create(ctx, &crd); err != nil {
		return 0, err
	}
	pebble := func(i int) *unstructured.Unstructured {
		o := &unstructured.Unstructured{}
		o.SetGroupVersionKind(schema.GroupVersionKind{Group: crd.Spec.Group, Version: "v1", Kind: crd.Spec.Names.Kind})
		o.SetNamespace(f.Clusters[i%len(f.Clusters)])
		o.SetName("pebble")
		return o
	}
	if err := wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		return f.Client.Create(ctx, pebble(0), client.DryRunAll) == nil, nil
	}); err != nil {
		return 0, err
	}
	if err := Each(ctx, len(f.Clusters), func(ctx context.Context, i int) error { return f.Client.Create(ctx, pebble(i)) }); err != nil {
		return 0, err
	}
	began := time.Now()
	err := Each(ctx, writes, func(ctx context.Context, i int) error {
		return f.Client.Status().Patch(ctx, pebble(i), client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"status":{"count":%d}}`, i)))
	})
	return time.Since(began), err
}
