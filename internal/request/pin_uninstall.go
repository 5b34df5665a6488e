package request

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/pinstate"
	"github.com/pinion-fleet/pinion/internal/plan"
	"github.com/pinion-fleet/pinion/internal/policy"
)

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
