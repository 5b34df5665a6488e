package configs

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/retry"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/internal/ocmconfig"
)

// lenient lets the API server drop the fields that it does not know, as the klusterlet does.
const lenient = client.FieldValidation(metav1.FieldValidationIgnore)

// recreatedKinds are those that the klusterlet deletes and creates anew when an immutable field changes.
var recreatedKinds = []schema.GroupKind{{Kind: kubeobj.SecretKind}, {Group: "storage.k8s.io", Kind: "StorageClass"}, {Group: "storage.k8s.io", Kind: "CSIDriver"}}

// klusterlet makes dry runs in the form of the work agent's own writes. A chart's form
// would keep fields that the work agent drops, and conflict with those that it manages.
type klusterlet struct {
	client  client.Client
	preview ocmconfig.Preview
}

// dryRun completes a plan's write. applied is true if the klusterlet has applied this very manifest.
// It fails only if the cluster gave no answer.
func (k klusterlet) dryRun(ctx context.Context, w *delivery.Write, applied bool) error {
	gvk := w.Object.GroupVersionKind()
	mapping, err := k.client.RESTMapper().RESTMapping(gvk.GroupKind(), gvk.Version)
	if w.Unserved = meta.IsNoMatchError(err); w.Unserved {
		return nil
	}
	if err == nil {
		strategy := k.preview.StrategyOf(mapping.Resource.GroupResource(), w.Object)
		err = retry.RetryOnConflict(retry.DefaultBackoff, func() (err error) {
			if w.Live, err = kubeobj.Get(ctx, k.client, kubeobj.RefOf(w.Object)); err != nil {
				return err
			}
			w.Left = strategy.Type == workv1.UpdateStrategyTypeReadOnly || (strategy.Type == workv1.UpdateStrategyTypeCreateOnly && w.Live != nil)
			if w.Left || (applied && w.Live != nil) {
				return nil
			}
			return k.write(ctx, strategy, w.Object, w.Live)
		})
	}
	if kubeobj.IsNamespaceMissing(err) {
		err = cmp.Or(k.validateElsewhere(ctx, w.Object), err)
	}
	if err != nil && !kubeobj.IsAboutObject(err) {
		return fmt.Errorf("try %s: %w", kubeobj.RefOf(w.Object), err)
	}
	w.Refusal = err
	return nil
}

func (k klusterlet) write(ctx context.Context, strategy workv1.UpdateStrategy, manifest, live *unstructured.Unstructured) error {
	switch {
	case strategy.Type == workv1.UpdateStrategyTypeServerSideApply:
		return k.apply(ctx, cmp.Or(strategy.ServerSideApply, &workv1.ServerSideApplyConfig{}), manifest, live)
	case live == nil:
		return k.create(ctx, manifest)
	case kubeobj.RefOf(manifest).IsCore("Pod"):
		return nil // the klusterlet updates only a Pod's metadata
	}
	err := k.client.Update(ctx, replacement(manifest, live), client.DryRunAll, lenient)
	if apierrors.IsInvalid(err) && slices.Contains(recreatedKinds, manifest.GroupVersionKind().GroupKind()) {
		return k.create(ctx, manifest)
	}
	return err
}

// create takes an object that exists for accepted, since the API server looks for that last.
func (k klusterlet) create(ctx context.Context, manifest *unstructured.Unstructured) error {
	return client.IgnoreAlreadyExists(k.client.Create(ctx, manifest.DeepCopy(), client.DryRunAll, lenient))
}

func (k klusterlet) apply(ctx context.Context, config *workv1.ServerSideApplyConfig, manifest, live *unstructured.Unstructured) error {
	if live != nil && len(config.IgnoreFields) > 0 {
		return nil // the klusterlet leaves out fields by its own queries, and any refusal might be about one of those
	}
	options := []client.ApplyOption{client.DryRunAll, client.FieldOwner(cmp.Or(config.FieldManager, workv1.DefaultFieldManager))}
	if config.Force {
		options = append(options, client.ForceOwnership)
	}
	return k.client.Apply(ctx, client.ApplyConfigurationFromUnstructured(manifest.DeepCopy()), options...)
}

// replacement returns what the klusterlet puts in place of a live object: the manifest, with the metadata that others have added.
func replacement(manifest, live *unstructured.Unstructured) *unstructured.Unstructured {
	o := manifest.DeepCopy()
	o.SetLabels(labels.Merge(live.GetLabels(), manifest.GetLabels()))
	o.SetAnnotations(labels.Merge(live.GetAnnotations(), manifest.GetAnnotations()))
	o.SetOwnerReferences(live.GetOwnerReferences())
	o.SetFinalizers(live.GetFinalizers())
	o.SetResourceVersion(live.GetResourceVersion())
	return o
}

// validateElsewhere tries an object whose namespace does not exist yet in one that always does, for faults of its own.
func (k klusterlet) validateElsewhere(ctx context.Context, manifest *unstructured.Unstructured) error {
	moved := manifest.DeepCopy()
	moved.SetNamespace(metav1.NamespaceDefault)
	if err := k.create(ctx, moved); kubeobj.IsMalformed(err) {
		return err
	}
	return nil
}
