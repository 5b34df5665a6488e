package request

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/gitops"
	"github.com/pinion-fleet/pinion/internal/pinstate"
	"github.com/pinion-fleet/pinion/internal/plan"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/values"
	"github.com/pinion-fleet/pinion/internal/version"
)

// PinEdit is a change of a pin's version and settings. A zero field leaves the pin's alone.
type PinEdit struct {
	Version   v1alpha1.Version
	AdoptFrom v1alpha1.Version
	ValuesFor v1alpha1.Version
	Mode      v1alpha1.Mode
	// Waive replaces the pin's waivers. An empty list that is not nil clears them.
	Waive     []string
	WaiveFor  v1alpha1.Range
	Timeout   *metav1.Duration
	StableFor *metav1.Duration
	OnFailure v1alpha1.FailurePolicy
	Values    ValuesEdit
	// Patches replace the pin's own. An empty list that is not nil clears them.
	Patches v1alpha1.Patches
	// An empty ReleaseNamespace or ReleaseName goes back to the release's.
	ReleaseNamespace, ReleaseName *string
}

// Apply edits a pin, which has no desired version if it is new, and says what that asks for.
// Unless newSecret is nil, it must be stored under [ValuesSecret.NewName] before the pin is saved.
func (e PinEdit) Apply(pin *v1alpha1.AddOnPin) (summary string, newSecret values.Values, err error) {
	if pin.DeletionTimestamp != nil {
		return "", nil, ErrDeleting
	}
	if pin.UninstallOnly() {
		return "", nil, fmt.Errorf("an uninstall of %s was begun and interrupted: finish it with pinion uninstall, or set the pin's deletionPolicy to Keep", pin.Name)
	}
	spec, before := &pin.Spec, *pin.Spec.DeepCopy()
	if !version.Same(spec.DesiredVersion, e.Version) {
		spec.DesiredVersion = e.Version
	}
	spec.AdoptFrom = cmp.Or(e.AdoptFrom, spec.AdoptFrom)
	spec.Location.Namespace = ptr.Deref(e.ReleaseNamespace, spec.Location.Namespace)
	spec.Location.ReleaseName = ptr.Deref(e.ReleaseName, spec.Location.ReleaseName)
	spec.Timeout = cmp.Or(e.Timeout, spec.Timeout)
	spec.StableFor = cmp.Or(e.StableFor, spec.StableFor)
	spec.OnFailure = cmp.Or(e.OnFailure, spec.OnFailure)
	spec.ValuesFor = cmp.Or(e.ValuesFor, spec.ValuesFor)
	spec.Mode = cmp.Or(e.Mode, spec.Mode)
	if e.Waive != nil {
		e.replaceWaivers(spec)
	}
	spec.WaiveFor = cmp.Or(e.WaiveFor, spec.WaiveFor)
	if e.Patches != nil {
		spec.Patches = append(v1alpha1.Patches(nil), e.Patches...) // an empty list is stored as none
	}
	remarks, newSecret, err := e.Values.apply(pin)
	if err != nil {
		return "", nil, err
	}
	return strings.Join(append([]string{e.summary(before, pin)}, remarks...), "; "), newSecret, nil
}

func (e PinEdit) replaceWaivers(spec *v1alpha1.AddOnPinSpec) {
	checks := sets.New[v1alpha1.Check]()
	for _, name := range e.Waive {
		checks.Insert(v1alpha1.Check(strings.TrimSpace(name)))
	}
	checks.Delete("")
	spec.Waive, spec.WaiveFor = nil, ""
	if len(checks) > 0 {
		// Naming the version renews a waiver that was given at an earlier one.
		spec.Waive, spec.WaiveFor = sets.List(checks), v1alpha1.Range(version.Canonical(e.Version))
	}
}

func (e PinEdit) summary(before v1alpha1.AddOnPinSpec, pin *v1alpha1.AddOnPin) string {
	summary := fmt.Sprintf("%s stays pinned to %s", pin.Name, e.Version)
	switch {
	case before.DesiredVersion == "":
		return fmt.Sprintf("pinned %s to %s", pin.Name, e.Version)
	case before.DesiredVersion != pin.Spec.DesiredVersion:
		return fmt.Sprintf("pinned %s to %s (was %s)", pin.Name, e.Version, before.DesiredVersion)
	case !policy.SameValues(before.Values, pin.Spec.Values), !slices.Equal(before.ValuesFrom, pin.Spec.ValuesFrom):
		return summary + ", with new values"
	case !equality.Semantic.DeepEqual(before.Patches, pin.Spec.Patches):
		return summary + ", with new patches"
	case !equality.Semantic.DeepEqual(before, pin.Spec):
		summary += ", with new settings"
	}
	if pinstate.Latest(pin).State == v1alpha1.StateFailed {
		summary += fmt.Sprintf("; that failed, and rests until pinion retry %s --cluster %s", pin.Name, pin.Namespace)
	}
	return summary
}

// CheckOwner refuses to edit or delete a pin that a GitOps tool would put back.
func CheckOwner(before, after *v1alpha1.AddOnPin, deletes bool) error {
	if owner := gitops.Owner(before); deletes && owner != "" && before.DeletionTimestamp == nil {
		return fmt.Errorf("%s owns the pin of %s, and would install it again: commit deletionPolicy: Uninstall, and once that is applied, delete the pin in Git. "+
			"To uninstall it here all the same, give --force", owner, before.Name)
	}
	err := gitops.CheckEdit(before, after.Spec)
	if err == nil {
		return nil
	}
	remedy := "change it in Git"
	if before.Spec.DesiredVersion != after.Spec.DesiredVersion {
		remedy += ", or have pinion upgrade --git-url do so"
	}
	return fmt.Errorf("%w: %s. To edit it here all the same, give --force", err, remedy)
}

// Uninstall makes the deletion of a pin remove its add-on, and says so. The caller then deletes the pin.
func Uninstall(pin *v1alpha1.AddOnPin) (string, error) {
	if pin.DeletionTimestamp != nil && !pinstate.Uninstalling(pin) {
		return "", ErrDeleting
	}
	pin.Spec.DeletionPolicy = v1alpha1.DeletionUninstall
	// Admission adds the finalizer too, but it may be off. The pin would then go at once, and leave the add-on.
	if pin.DeletionTimestamp == nil && !slices.Contains(pin.Finalizers, v1alpha1.UninstallFinalizer) {
		pin.Finalizers = append(pin.Finalizers, v1alpha1.UninstallFinalizer)
	}
	if pin.UninstallOnly() {
		return "uninstalling " + pin.Name + ", which runs unpinned", nil
	}
	return "uninstalling " + pin.Name, nil
}

// UninstallOnlyPin returns a pin that exists only to be deleted. The uninstall
// of an unpinned add-on then has the gates and the status of any other.
func UninstallOnlyPin(running pinstate.Unpinned) *v1alpha1.AddOnPin {
	return &v1alpha1.AddOnPin{
		ObjectMeta: metav1.ObjectMeta{Namespace: running.Cluster, Name: running.AddOn, Annotations: map[string]string{v1alpha1.UninstallOnlyAnnotation: "true"}},
		// The field is required, and a cluster cannot always tell the version.
		Spec: v1alpha1.AddOnPinSpec{DesiredVersion: cmp.Or(running.Version, "0.0.0")},
	}
}

// CheckUnused refuses to uninstall an add-on that another requires, since the hub would hold that back and
// then carry it out at a time that nobody chose. It only warns if whenUnused asks for such a wait, if the
// other add-on is being uninstalled too, or if the uninstall has been asked for already.
func CheckUnused(pin *v1alpha1.AddOnPin, neighbours plan.Neighbours, whenUnused bool) (warnings []string, err error) {
	required := func(by plan.Neighbours) *policy.Refusal { return by.Broken(pin.Name, "", policy.Waived(pin)) }
	staying := slices.DeleteFunc(slices.Clone(neighbours), func(n plan.Neighbour) bool { return pinstate.Uninstalling(n.Pin) })
	if refusal := required(staying); refusal != nil && !whenUnused && pin.DeletionTimestamp == nil {
		return nil, fmt.Errorf("%s. Uninstall that first, or give --when-unused to have this wait until nothing requires it", refusal.Finding.Message)
	}
	if refusal := required(neighbours); refusal != nil {
		return []string{refusal.Finding.Message + ", so the uninstall waits until nothing does. To call it off, set the pin's deletionPolicy to Keep"}, nil
	}
	return nil, nil
}
