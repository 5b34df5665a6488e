// Package admit has the rules of admission, for each of Pinion's kinds. The webhooks give
// it what the hub has, and validate what a set of files has, so the two agree.
// It reads nothing, and does not know who is asking.
package admit

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/calendar"
	"github.com/pinion-fleet/pinion/internal/gitops"
	"github.com/pinion-fleet/pinion/internal/healthcheck"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/mirror"
	"github.com/pinion-fleet/pinion/internal/plan"
	"github.com/pinion-fleet/pinion/internal/policy"
)

// Verdict is what admission says of one object. It is admitted if there are no faults.
type Verdict struct {
	Faults   []Fault
	Warnings []Warning
}

// Warning is about one field or, with none, about the whole object.
type Warning struct{ Field, Text string }

func (w Warning) String() string {
	if w.Field == "" {
		return w.Text
	}
	return w.Field + ": " + w.Text
}

// Fault is an error in one field.
type Fault struct {
	*field.Error
	// Reason is set if the fault depends on what else the hub has.
	Reason v1alpha1.Reason
	// AddOn is set if the fault is in a version of it.
	AddOn string
}

func (v *Verdict) fail(errs ...*field.Error) {
	for _, err := range errs {
		v.Faults = append(v.Faults, Fault{Error: err})
	}
}

func (v *Verdict) refuse(path *field.Path, addOn string, refusal *policy.Refusal) {
	v.Faults = append(v.Faults, Fault{Error: policy.Invalid(path, refusal.Message), Reason: refusal.Reason, AddOn: addOn})
}

func (v *Verdict) warn(format string, args ...any) {
	v.Warnings = append(v.Warnings, Warning{Text: fmt.Sprintf(format, args...)})
}

func (v *Verdict) warnAt(path *field.Path, format string, args ...any) {
	v.Warnings = append(v.Warnings, Warning{Field: path.String(), Text: fmt.Sprintf(format, args...)})
}

// warnIfDeleted warns of a new use of a release, which may be nil, that only a finalizer keeps.
func (v *Verdict) warnIfDeleted(release *v1alpha1.AddOnRelease) {
	if release != nil && release.DeletionTimestamp != nil {
		v.warn("the AddOnRelease %s has been deleted, and stays only while it is in use", release.Name)
	}
}

// warnIfUntrusted warns of a rollout's or a profile's use of a release, which may be nil, that has no trusted
// signature. Each pin is refused by itself, since for some clusters this may be the way back.
func (v *Verdict) warnIfUntrusted(release *v1alpha1.AddOnRelease) {
	if release != nil && policy.FoundUntrusted(release) {
		v.warn("only a cluster that runs the AddOnRelease %s, or goes back to it, can have it: %s", release.Name, release.Status.Signature.Message)
	}
}

// Pin judges an edit of a pin. It also returns why the pin could not go to a new version, even if the edit is admitted all the same.
func Pin(edit policy.Edit, known plan.ClusterAndCatalog) (v Verdict, refusal *policy.Refusal) {
	admission := plan.Admit(edit, known)
	switch refusal = admission.Refusal; {
	case len(admission.Path) > 1:
		v.warn("the upgrade from %s takes %d hops: %s", edit.Old.Status.CurrentVersion, len(admission.Path), message.List(admission.Path.Versions(), 10))
	case refusal == nil:
	case refusal.Reason != v1alpha1.ReasonInvalidVersion && edit.Restores():
		v.warn("the restored pin waits: %s", refusal.Message)
	case gitops.IsRevert(edit):
		// A refusal would fail the tool's whole sync. The hub applies the same rules to this pin alone.
		v.warn("the reverted pin waits: %s", refusal.Message)
	default:
		v.refuse(field.NewPath("spec", "desiredVersion"), edit.New.Name, refusal)
	}
	if edit.NewVersion() {
		v.warnIfDeleted(known.Releases.Release(edit.New.Spec.DesiredVersion))
	}
	v.fail(admission.Faults...)
	return v, refusal
}

// NewRelease judges a release that is being created. others has at least the releases of its own add-on and of
// all that it requires, directly or not. configs says what is wrong with the configs that it names, or is nil.
func NewRelease(release *v1alpha1.AddOnRelease, others []v1alpha1.AddOnRelease, configs *policy.Refusal) (v Verdict) {
	v.checkRelease(release, others)
	if refusal := policy.NewReleaseSet(release.Spec.AddOn, others).Duplicate(release); refusal != nil {
		v.refuse(field.NewPath("spec", "version"), release.Spec.AddOn, refusal)
	}
	switch {
	case configs == nil:
	case v1alpha1.Restored(release):
		v.warn("the restored release waits: %s", configs.Message)
	default:
		v.refuse(field.NewPath("spec", "configs"), "", configs)
	}
	return v
}

// EditedRelease guards the delivery. The CRD's own rules guard the add-on, the version and
// the digest, but cannot see into values. required has the releases of all that it requires.
func EditedRelease(old, release *v1alpha1.AddOnRelease, required []v1alpha1.AddOnRelease) (v Verdict) {
	// A release that got past admission can still be deprecated.
	if len(policy.CheckRelease(old)) == 0 {
		v.checkRelease(release, required)
	}
	was, is := old.Spec.Helm.DeepCopy(), release.Spec.Helm
	if was != nil && is != nil {
		was.Digest, was.HelmOptions = is.Digest, is.HelmOptions
		if was.SecretRef != nil {
			was.SecretRef.Distribute = is.DistributesSecret()
		}
	}
	immutable := func(delivery v1alpha1.Delivery, same bool) {
		if !same {
			v.fail(field.Forbidden(field.NewPath("spec", string(delivery)), "is immutable: publish the change as another version"))
		}
	}
	immutable(v1alpha1.DeliveryHelm, equality.Semantic.DeepEqual(was, is))
	immutable(v1alpha1.DeliveryConfigs, slices.Equal(old.Spec.Configs, release.Spec.Configs))
	immutable(v1alpha1.DeliveryAgent, equality.Semantic.DeepEqual(old.Spec.Agent, release.Spec.Agent))
	return v
}

func (v *Verdict) checkRelease(release *v1alpha1.AddOnRelease, required []v1alpha1.AddOnRelease) {
	v.fail(policy.CheckRelease(release)...)
	v.fail(healthcheck.Validate(release.Spec.HealthChecks, field.NewPath("spec", "healthChecks"))...)
	if chain := policy.Cycle(release, required); chain != nil {
		v.fail(policy.Invalid(field.NewPath("spec", "requires"),
			"is a cycle, in which none could go first: "+strings.Join(chain, " requires ")+". Remove one of those requirements"))
	}
}

// NewRollout judges a rollout that is being created.
func NewRollout(rollout *v1alpha1.AddOnRollout, hub Hub) (v Verdict) {
	if v1alpha1.Restored(rollout) {
		return v // it will not run
	}
	v.fail(policy.CheckRollout(&rollout.Spec)...)
	v.checkApprovals(&rollout.Spec)
	if override := rollout.Spec.Override; override != nil && !rollout.CreationTimestamp.Before(&override.Until) {
		v.fail(policy.Invalid(field.NewPath("spec", "override", "until"), "has passed: give a later time"))
	}
	if len(v.Faults) > 0 || rollout.Spec.Undo != "" {
		return v
	}
	switch name, stored := rollout.Spec.Profile, hub.profile(rollout.Spec.Profile); {
	case rollout.Spec.Draft != nil:
		v.checkContent(contentEdit{name: name, stored: stored, content: rollout.Spec.Draft, path: field.NewPath("spec", "draft")}, hub)
	case name != "" && stored == nil:
		v.refuse(field.NewPath("spec", "profile"), "", policy.Refuse(v1alpha1.ReasonInvalidProfile, "there is no AddOnProfile %s. %s", name, hub.profileChoices()))
	}
	for i, target := range rollout.Spec.Targets {
		if target.Version == v1alpha1.Recommended || target.Version == "" {
			continue
		}
		if refusal := plan.Open(hub.releasesOf(target.AddOn), target.Version); refusal != nil {
			v.refuse(field.NewPath("spec", "targets").Index(i).Child("version"), target.AddOn, refusal)
		}
		v.warnIfUntrusted(hub.releasesOf(target.AddOn).Release(target.Version))
	}
	return v
}

// EditedRollout lets only the controls of a rollout change.
func EditedRollout(old, rollout *v1alpha1.AddOnRollout) (v Verdict) {
	was, is := old.Spec, rollout.Spec
	v.checkApprovals(&is)
	if was.Aborted && !is.Aborted {
		v.fail(field.Forbidden(field.NewPath("spec", "aborted"), "cannot be unset: create a new rollout"))
	}
	was.Paused, was.Aborted, was.ApprovedWaves = is.Paused, is.Aborted, is.ApprovedWaves
	if !equality.Semantic.DeepEqual(was, is) {
		v.fail(field.Forbidden(field.NewPath("spec"), "only paused, aborted and approvedWaves can change: abort this rollout and create another"))
	}
	return v
}

func (v *Verdict) checkApprovals(spec *v1alpha1.AddOnRolloutSpec) {
	var names []string
	for _, wave := range spec.Waves {
		names = append(names, wave.Name)
	}
	for i, name := range spec.ApprovedWaves {
		if !slices.Contains(names, name) {
			v.fail(field.NotSupported(field.NewPath("spec", "approvedWaves").Index(i), name, names))
		}
	}
}

// Catalog judges a catalog.
func Catalog(catalog *v1alpha1.AddOnCatalog) (v Verdict) {
	v.fail(policy.CheckCatalog(&catalog.Spec)...)
	if catalog.Name == v1alpha1.AgentName && len(catalog.Spec.Signatures) > 0 {
		v.warnAt(field.NewPath("spec", "signatures"), "has no effect: it is for charts, and Pinion's agent is an image")
	}
	if v1alpha1.InstanceOf(catalog.Name) != "" {
		v.warn("this catalog has no effect: an instance follows the AddOnCatalog %s", v1alpha1.BaseAddOn(catalog.Name))
	}
	return v
}

// Mirror judges a ChartMirror.
func Mirror(m *v1alpha1.ChartMirror) (v Verdict) {
	v.fail(mirror.Check(&m.Spec)...)
	return v
}

// Schedule judges a schedule, and warns of one that never opens.
func Schedule(schedule *v1alpha1.MaintenanceSchedule, now time.Time) (v Verdict) {
	compiled := calendar.Compile(schedule, now)
	v.fail(compiled.Faults...)
	if _, opens := (calendar.Calendar{compiled}).Next(now); !opens && len(v.Faults) == 0 {
		v.warn("by itself this schedule does not open in the next five years, so its clusters will not change")
	}
	return v
}
