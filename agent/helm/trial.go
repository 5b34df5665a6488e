package helm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/pinion-fleet/pinion/agent/delivery"
)

var dryRun = []string{metav1.DryRunAll}

// trial puts a step's writes to the API server as dry runs, in the form in
// which Helm would make them.
type trial struct {
	*session
	upgrade bool
	// deployed and latest are the objects of those two revisions, which may be the same.
	deployed, latest objectSet
}

// try completes a write. It fails only if the cluster gave no answer.
func (t trial) try(ctx context.Context, w *delivery.Write) error {
	gvk := w.Object.GroupVersionKind()
	mapping, err := t.cluster.mapper.RESTMapping(gvk.GroupKind(), gvk.Version)
	if w.Unserved = meta.IsNoMatchError(err); w.Unserved {
		return nil
	}
	if err == nil {
		err = t.ask(ctx, t.delivery.dynamic.Resource(mapping.Resource), w)
	}
	if err != nil && !answered(err) {
		return fmt.Errorf("try %s: %w", delivery.NameOf(w.Object), err)
	}
	w.Refusal = err
	return nil
}

// answered reports whether an error is about the object, or a webhook that stands before it.
func answered(err error) bool {
	if _, fromServer := errors.AsType[*apierrors.StatusError](err); fromServer && strings.Contains(err.Error(), "webhook") {
		return true
	}
	return !passing(err) && !apierrors.IsUnauthorized(err) && !errors.Is(err, context.Canceled)
}

func (t trial) ask(ctx context.Context, kind dynamic.NamespaceableResourceInterface, w *delivery.Write) error {
	api := kind.Namespace(w.Object.GetNamespace())
	if name := w.Object.GetName(); name != "" {
		live, err := api.Get(ctx, name, metav1.GetOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		w.Live = live
	}
	if w.Live != nil {
		if !w.Bundled && !t.mayTake(w.Live) {
			abandoned, err := t.abandoned(delivery.NameOf(w.Object), w.Live)
			if err != nil {
				return err
			}
			if w.Owner, w.Foreign = ownerOf(w.Live), !abandoned; w.Foreign {
				return nil
			}
		}
		if w.Left = delivery.IsCRD(delivery.NameOf(w.Live)) && t.leavesCRD(w.Live, w.Bundled); w.Left {
			return nil
		}
	}

	target := w.Object
	if !w.Bundled {
		target = t.marked(target)
	}
	if err := keepSize(target, w.Live); err != nil {
		return err
	}
	err := t.write(ctx, api, w, target)
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsNotFound(err) {
		if details := status.Status().Details; details != nil && details.Kind == "namespaces" {
			if invalid := validateElsewhere(ctx, kind, target); invalid != nil {
				return invalid
			}
		}
	}
	return err
}

// mayTake applies Helm's rule, and never takes from another release.
func (t trial) mayTake(live *unstructured.Unstructured) bool {
	owner := ownerOf(live)
	switch {
	case t.anothers(live):
		return false
	case owner == t.step.At && live.GetLabels()[managedByLabel] == "Helm":
		return true
	case t.upgrade:
		return t.deployed[delivery.IdentityOf(live)] != nil
	default:
		return t.step.Order.AdoptFrom != ""
	}
}

// marked returns a copy of an object with the marks that Helm gives it.
func (t trial) marked(o *unstructured.Unstructured) *unstructured.Unstructured {
	o = o.DeepCopy()
	markOwner(o, t.step.At)
	return o
}

func (t trial) write(ctx context.Context, api dynamic.ResourceInterface, w *delivery.Write, target *unstructured.Unstructured) error {
	clientSide := t.upgrade && !w.Bundled && !appliedServerSide(t.last)
	switch {
	case w.Live == nil && (clientSide || target.GetName() == ""):
		_, err := api.Create(ctx, target, metav1.CreateOptions{DryRun: dryRun, FieldManager: delivery.HelmManager})
		return err
	case clientSide:
		id := delivery.IdentityOf(target)
		err := patchFrom(ctx, api, t.deployed[id], target, w.Live)
		if unfinished := t.latest[id]; err != nil && unfinished != nil && unfinished != t.deployed[id] {
			// What a failed revision added is removed first.
			return patchFrom(ctx, api, unfinished, target, w.Live)
		}
		return err
	}

	data, err := target.MarshalJSON()
	if err != nil {
		return err
	}
	_, err = api.Patch(ctx, target.GetName(), types.ApplyPatchType, data, metav1.PatchOptions{
		DryRun: dryRun, FieldManager: delivery.HelmManager, Force: new(true), FieldValidation: metav1.FieldValidationStrict,
	})
	if apierrors.IsInvalid(err) && !t.upgrade && w.Live != nil {
		// An install first takes over the fields that kubectl applied, which no dry run can do.
		var applied unstructured.Unstructured
		if applied.UnmarshalJSON([]byte(w.Live.GetAnnotations()[corev1.LastAppliedConfigAnnotation])) == nil {
			return patchFrom(ctx, api, &applied, target, w.Live)
		}
	}
	return err
}

// patchFrom tries a client-side apply. original may be nil.
func patchFrom(ctx context.Context, api dynamic.ResourceInterface, original, target, live *unstructured.Unstructured) error {
	if original == nil {
		original = target
	}
	from, fromErr := json.Marshal(original)
	to, toErr := json.Marshal(target)
	now, err := json.Marshal(live)
	if err = errors.Join(fromErr, toErr, err); err != nil {
		return err
	}

	var patch []byte
	form := types.MergePatchType
	if typed, unknown := scheme.Scheme.New(target.GroupVersionKind()); unknown != nil {
		// Helm compares only the two manifests of such an object.
		patch, err = jsonmergepatch.CreateThreeWayJSONMergePatch(from, to, from)
	} else {
		form = types.StrategicMergePatchType
		var fields strategicpatch.PatchMetaFromStruct
		if fields, err = strategicpatch.NewPatchMetaFromStruct(typed); err == nil {
			patch, err = strategicpatch.CreateThreeWayMergePatch(from, to, now, fields, true)
		}
	}
	if err != nil || string(patch) == "{}" {
		return err
	}
	_, err = api.Patch(ctx, target.GetName(), form, patch, metav1.PatchOptions{DryRun: dryRun, FieldManager: delivery.HelmManager})
	return err
}

// validateElsewhere tries an object whose namespace does not exist yet in one
// that always does. Only faults of the object itself count, as that
// namespace's quotas and policies are beside the point.
func validateElsewhere(ctx context.Context, kind dynamic.NamespaceableResourceInterface, o *unstructured.Unstructured) error {
	o = o.DeepCopy()
	o.SetNamespace(metav1.NamespaceDefault)
	_, err := kind.Namespace(metav1.NamespaceDefault).Create(ctx, o, metav1.CreateOptions{
		DryRun: dryRun, FieldManager: delivery.HelmManager, FieldValidation: metav1.FieldValidationStrict,
	})
	if err == nil || strings.Contains(err.Error(), "denied") {
		return nil
	}
	if apierrors.IsInvalid(err) || (apierrors.IsBadRequest(err) && strings.Contains(err.Error(), "cannot be handled as")) {
		return err
	}
	return nil
}
