package plan

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/pinstate"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/version"
)

// Admission is the answer to an edit of a pin. It judges only what the edit changes, so
// that a pin that has become invalid can still be edited and deleted.
type Admission struct {
	// Path is the way to a new version. It is nil if the edit asks for none, or may not.
	Path Path
	// Refusal says why the edit may not ask for its version.
	Refusal *policy.Refusal
	// Faults are those that the edit brings into the pin's other settings.
	Faults field.ErrorList
}

// FirstRefusal returns why the edit may not be made, or nil.
func (a Admission) FirstRefusal() *policy.Refusal {
	return cmp.Or(a.Refusal, invalidSettings(a.Faults))
}

// Admit judges an edit by anyone.
func Admit(edit policy.Edit, known ClusterAndCatalog) Admission {
	admission := Admission{Faults: newFaults(edit, known.Releases)}
	if !edit.NewVersion() {
		return admission
	}
	path, refusal := pathOf(edit, known)
	if refusal == nil {
		admission.Path = path
	} else if refusal.Finding != nil {
		if lapsed := policy.Lapsed(edit.New, refusal.Finding.Name); lapsed != "" {
			refusal.Message += ". " + lapsed
		}
	}
	admission.Refusal = refusal
	return admission
}

// Proposal is an edit that has not been made. Its Pin is the pin as it would be, and is never changed.
type Proposal struct {
	Input
	// Stored is nil if the edit creates the pin.
	Stored *v1alpha1.AddOnPin
	// Neighbours are as they would be once the edits that are made along with this one have succeeded.
	Neighbours Neighbours
}

// Unchanged reports whether an edit of a pin, which may be nil, makes no new request of a cluster that has met the last.
func Unchanged(stored, edited *v1alpha1.AddOnPin, releases policy.ReleaseSet) bool {
	if stored == nil || edited.DeletionTimestamp != nil || pinstate.RequestState(stored) != v1alpha1.StateSucceeded ||
		!version.Same(stored.Spec.DesiredVersion, edited.Spec.DesiredVersion) || stored.Spec.Retry != edited.Spec.Retry {
		return false
	}
	release := releases.Release(stored.Spec.DesiredVersion)
	return release != nil && TargetOf(&stored.Spec, release, ExactNumbers) == TargetOf(&edited.Spec, release, ExactNumbers)
}

// Check returns the path that a pin would take after an edit, which is empty for an uninstall, or why the edit would be refused or the pin would then wait
// for a person. It asks nothing about timing, nor about what the hub has yet to find out about the releases.
func Check(p Proposal) (Path, *policy.Refusal) {
	_, path, refusal := p.check()
	return path, refusal
}

// Preview is Check, and also returns the first order, for an agent to try out.
func Preview(p Proposal) (*v1alpha1.AddOnOrderSpec, *policy.Refusal) {
	in, path, refusal := p.check()
	if refusal != nil {
		return nil, refusal
	}
	if len(path) == 0 {
		return in.Uninstall(), nil
	}
	release := path[len(path)-1]
	order, _, refusal := in.NextStep(release)
	refusal = cmp.Or(unusable(release), refusal)
	if refusal != nil {
		return nil, refusal
	}
	order.Target, order.Pin = TargetOf(&in.Pin.Spec, release, ExactNumbers), v1alpha1.PinIdentity{UID: in.Pin.UID, Generation: in.Pin.Generation + 1}
	return order, nil
}

// check also returns the input with the pin as admission would store it.
func (p Proposal) check() (Input, Path, *policy.Refusal) {
	in, pin := p.Input, *p.Pin
	pin.Annotations = maps.Clone(pin.Annotations)
	in.Pin = &pin
	// The webhooks do not see the hub's own edits, so their part is done here.
	edit := policy.Creation(in.Pin)
	if p.Stored != nil {
		edit.Old = p.Stored
		policy.NoteWaivers(p.Stored, in.Pin)
	}
	if refusal := Admit(edit, in.ClusterAndCatalog).FirstRefusal(); refusal != nil {
		return in, nil, refusal
	}
	if pinstate.Uninstalling(in.Pin) {
		return in, nil, p.Neighbours.Broken(pin.Name, "", policy.Waived(in.Pin))
	}
	release, refusal := in.chosen()
	if refusal != nil {
		return in, nil, refusal
	}
	path, refusal := in.pathTo(release)
	refusal = cmp.Or(refusal, p.Neighbours.Allow(release, policy.Waived(in.Pin)))
	if refusal != nil {
		return in, nil, refusal
	}
	return in, path, nil
}

// pathOf returns the way to an edit's new version, or why it may not ask for that.
func pathOf(edit policy.Edit, known ClusterAndCatalog) (Path, *policy.Refusal) {
	spec, status := edit.New.Spec, &edit.Old.Status
	release, refusal := choose(known.Releases, choice{to: spec.DesiredVersion, current: status.CurrentVersion, standing: edit.Restores(), location: spec.Location})
	if refusal != nil {
		return nil, refusal
	}
	// While a first install has not succeeded, overrides were written for its version.
	if status.CurrentVersion == "" && policy.SameValues(edit.Old.Spec.Values, spec.Values) {
		spec.ValuesFor = cmp.Or(spec.ValuesFor, edit.Old.Spec.DesiredVersion)
	}
	waived := policy.Waived(edit.New)
	if known.Kubernetes == "" {
		// The cluster has not joined yet. The hub asks again when it has.
		waived = append(waived, v1alpha1.CheckUnsupportedKubernetes)
	}
	return routeInput{ClusterAndCatalog: known, spec: &spec, status: status, waived: waived, from: status.CurrentVersion}.route(release)
}

// newFaults returns the faults that an edit brings into a pin's settings.
func newFaults(edit policy.Edit, releases policy.ReleaseSet) field.ErrorList {
	release := releases.Release(edit.New.Spec.DesiredVersion)
	faults := func(spec *v1alpha1.AddOnPinSpec) field.ErrorList {
		errs := policy.CheckPin(spec)
		if edit.New.Name == v1alpha1.KlusterletName && spec.DeletionPolicy == v1alpha1.DeletionUninstall {
			errs = append(errs, policy.Invalid(field.NewPath("spec", "deletionPolicy"),
				"the klusterlet is never uninstalled, which would cut the cluster off. Delete its pin to leave it running, or use clusteradm unjoin"))
		}
		if release == nil || edit.Restores() {
			return errs
		}
		if edit.New.Name == v1alpha1.KlusterletName && spec.OnFailure == v1alpha1.FailureHold {
			errs = append(errs, policy.Invalid(field.NewPath("spec", "onFailure"),
				"a failed klusterlet is always rolled back, since it could cut the cluster off for good. Leave this out, or raise the timeout to study a failure"))
		}
		// The release that adoptFrom names may yet be created.
		if refusal := unsupported(releases, spec, release); refusal != nil && refusal.Reason != v1alpha1.ReasonUnknownVersion {
			errs = append(errs, policy.Invalid(field.NewPath("spec"), refusal.Message))
		}
		return errs
	}
	before := faults(&edit.Old.Spec)
	return slices.DeleteFunc(faults(&edit.New.Spec), func(fault *field.Error) bool {
		return slices.ContainsFunc(before, func(known *field.Error) bool { return reflect.DeepEqual(known, fault) })
	})
}
