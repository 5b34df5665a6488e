package admit

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/audit"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/values"
)

// Mutate completes an object as it is written. old is empty on a create.
//
// Mutation comes before the schema is checked, so objects stay unstructured
// here. That also leaves the rest of the spec exactly as it was written, which
// a GitOps tool would otherwise see as drift.
func Mutate(object, old *unstructured.Unstructured, writer audit.Writer, now time.Time) (errs field.ErrorList) {
	switch object.GetKind() {
	case "AddOnPin":
		errs = mutatePin(object, old, writer.Name)
	case "AddOnRelease":
		errs = mutateRelease(object, old)
	case "AddOnRollout":
		stampRequester(object, rolloutRequester(object, old, writer))
		errs = unquotedVersions(object, "targets[].version", "draft.addOns[].version", "draft.addOns[].valuesFor")
	case "AddOnProfile":
		errs = unquotedVersions(object, "addOns[].version", "addOns[].valuesFor")
	case "MaintenanceSchedule":
		audit.NoteSchedule(object, old, writer)
		return nil
	default:
		return nil
	}
	audit.Note(object, old, writer, now)
	return errs
}

// rolloutRequester returns who has asked for a rollout. Only the hub may name someone else.
func rolloutRequester(rollout, old *unstructured.Unstructured, writer audit.Writer) string {
	switch {
	case old.Object != nil:
		return old.GetAnnotations()[v1alpha1.RequestedByAnnotation]
	case writer.IsHub:
		return cmp.Or(rollout.GetAnnotations()[v1alpha1.RequestedByAnnotation], writer.Name)
	default:
		return writer.Name
	}
}

// requestFields are the fields of a pin whose change is a request.
var requestFields = []string{"desiredVersion", "values", "valuesFrom", "patches", "profile", "retry", "deletionPolicy"}

// mutatePin stamps who asked, and adds the uninstall finalizer in the same
// write as the policy, so that a deletion cannot come between the two. It keeps
// the claim and the retry token when a file that lacks them is applied: losing
// the token would be an edit, and so supersede the rollout that wrote it.
func mutatePin(pin, old *unstructured.Unstructured, user string) field.ErrorList {
	if errs := unquotedVersions(pin, "desiredVersion", "adoptFrom", "valuesFor", "waiveFor"); len(errs) > 0 {
		return errs
	}
	keep(pin, old, "retry")
	keepProfile(pin, old)
	requester := old.GetAnnotations()[v1alpha1.RequestedByAnnotation]
	if slices.ContainsFunc(requestFields, func(name string) bool { return !reflect.DeepEqual(specField(pin, name), specField(old, name)) }) {
		requester = user
	}
	stampRequester(pin, requester)
	if claim := old.GetAnnotations()[v1alpha1.ClaimAnnotation]; claim != "" {
		pin.SetAnnotations(labels.Merge(labels.Set{v1alpha1.ClaimAnnotation: claim}, pin.GetAnnotations()))
	}
	if old.Object != nil {
		noted := waiversOf(pin)
		policy.NoteWaivers(waiversOf(old), noted)
		pin.SetAnnotations(noted.Annotations)
	}
	if specField(pin, "deletionPolicy") == string(v1alpha1.DeletionUninstall) && pin.GetDeletionTimestamp() == nil {
		controllerutil.AddFinalizer(pin, v1alpha1.UninstallFinalizer)
	}
	return nil
}

// keepProfile keeps what a profile has given a pin when a file that knows nothing of it is applied, which would
// otherwise strip a running add-on of those values. A write that has either field, as a rollback's does, means what it says.
func keepProfile(pin, old *unstructured.Unstructured) {
	annotations := pin.GetAnnotations()
	if _, leaves := annotations[v1alpha1.LeaveProfileAnnotation]; leaves {
		delete(annotations, v1alpha1.LeaveProfileAnnotation)
		pin.SetAnnotations(annotations)
		unstructured.RemoveNestedField(pin.Object, "spec", "profile")
		unstructured.RemoveNestedField(pin.Object, "spec", "offer")
	} else if specField(pin, "profile") == nil && specField(pin, "offer") == nil {
		keep(pin, old, "profile")
		keep(pin, old, "offer")
	}
}

// waiversOf returns the parts of a pin that say what its waivers are for. It leaves
// out whatever has the wrong type, which the schema refuses afterwards.
func waiversOf(object *unstructured.Unstructured) *v1alpha1.AddOnPin {
	desired, _ := specField(object, "desiredVersion").(string)
	waiveFor, _ := specField(object, "waiveFor").(string)
	pin := &v1alpha1.AddOnPin{Spec: v1alpha1.AddOnPinSpec{DesiredVersion: v1alpha1.Version(desired), WaiveFor: v1alpha1.Range(waiveFor)}}
	pin.Annotations = object.GetAnnotations()
	names, _, _ := unstructured.NestedStringSlice(object.Object, "spec", "waive")
	for _, name := range names {
		pin.Spec.Waive = append(pin.Spec.Waive, v1alpha1.Check(name))
	}
	return pin
}

func stampRequester(object *unstructured.Unstructured, requester string) {
	if annotations := object.GetAnnotations(); annotations[v1alpha1.RequestedByAnnotation] != requester {
		object.SetAnnotations(labels.Merge(annotations, labels.Set{v1alpha1.RequestedByAnnotation: requester}))
	}
}

// mutateRelease keeps resolved digests, and the labels that say where a release
// came from, when a file that lacks them is applied.
func mutateRelease(release, old *unstructured.Unstructured) field.ErrorList {
	keep(release, old, "helm", "digest")
	keep(release, old, "configsDigest")
	for _, key := range []string{v1alpha1.CreatedLabel, v1alpha1.DiscoveredLabel} {
		if value, had := old.GetLabels()[key]; had {
			release.SetLabels(labels.Merge(labels.Set{key: value}, release.GetLabels()))
		}
	}
	return unquotedVersions(release, "version")
}

// keep gives a field of the spec its old value, if only that field is absent.
func keep(object, old *unstructured.Unstructured, path ...string) {
	last := len(path) - 1
	parent, ok := specField(object, path[:last]...).(map[string]any)
	if value := specField(old, path...); ok && value != nil && parent[path[last]] == nil {
		parent[path[last]] = value
	}
}

// unquotedVersions refuses versions that YAML has read as numbers. By now 1.10
// has become 1.1, so there is no telling what was meant.
func unquotedVersions(object *unstructured.Unstructured, patterns ...string) field.ErrorList {
	var errs field.ErrorList
	for _, pattern := range patterns {
		for _, found := range values.Fields(object.Object, "spec."+pattern) {
			switch found.Value.(type) {
			case int64, float64:
				errs = append(errs, policy.Invalid(found.Path, fmt.Sprintf(
					`is a number, and a number cannot tell 1.10 from 1.1. Write all three parts, in quotes: %s: "1.10.0"`, pattern[strings.LastIndex(pattern, ".")+1:])))
			}
		}
	}
	return errs
}

func specField(object *unstructured.Unstructured, path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(object.Object, append([]string{"spec"}, path...)...)
	return value
}
