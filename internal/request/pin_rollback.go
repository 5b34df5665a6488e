package request

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/values"
	"github.com/pinion-fleet/pinion/internal/version"
)

// Rollback is where a pin's rollback goes.
type Rollback struct {
	// To is nil if the pin has been rolled back already.
	To *v1alpha1.PinTarget
	// Settings names those that change with it, such as values.replicas.
	Settings []string
	// Guessed is true if the settings that ran with that version are not known, so that the pin keeps its own.
	Guessed bool
}

// RollbackOf decides where a pin's rollback goes. From a request that is
// unfinished or has failed, that is the last good target, and otherwise the target
// before the last change. It never reverses a rollback, and never raises a version.
func RollbackOf(pin *v1alpha1.AddOnPin) (Rollback, error) {
	asked, status := new(pin.Spec.Target()), &pin.Status
	good := policy.LastGood(status)
	var back Rollback
	switch atCurrent := version.Same(asked.Version, status.CurrentVersion); {
	case pin.DeletionTimestamp != nil:
		return back, ErrDeleting
	case good == nil && !atCurrent && status.CurrentVersion != "":
		back.To, back.Guessed = new(*asked), true
		back.To.Version = status.CurrentVersion
	case good == nil && status.Operation == v1alpha1.OperationRollback:
		return Rollback{}, nil
	case good == nil:
		return back, noEarlierTargetError(pin)
	case policy.SameTarget(asked, status.PreviousTarget):
		return Rollback{}, nil
	case !policy.SameTarget(asked, good):
		back.To = good
	case pin.Generation > status.ObservedGeneration+1:
		// Those edits may be a change and its rollback, which this one would take further.
		return back, errors.New("the hub has not seen the pin's latest edits: try again in a moment")
	case agentConfigChangedLast(status):
		return back, errors.New("the agent's last change was an edit of its AddOnDeploymentConfig: edit that back, or pin an earlier version")
	case status.State != v1alpha1.StateSucceeded || (pin.Spec.Retry != "" && pin.Spec.Retry != status.ObservedRetry),
		status.PreviousTarget == nil && status.Operation == v1alpha1.OperationReconfigure && len(asked.ValuesFrom) > 0:
		return back, onlyRetriedError(pin)
	case status.PreviousTarget == nil:
		return back, noEarlierTargetError(pin)
	default:
		back.To = status.PreviousTarget
	}
	if version.Lower(asked.Version, back.To.Version) {
		return Rollback{}, nil
	}
	back.Settings = changedSettings(asked, back.To)
	return back, nil
}

func noEarlierTargetError(pin *v1alpha1.AddOnPin) error {
	return fmt.Errorf("the hub knows of no other version or values to which %s could go back: choose them with pinion pin %[1]s VERSION --cluster %s", pin.Name, pin.Namespace)
}

// onlyRetriedError refuses to take back an earlier change in place of the latest request, which changed nothing in the pin.
func onlyRetriedError(pin *v1alpha1.AddOnPin) error {
	text := fmt.Sprintf("the latest request of %s changed neither its version nor the pin's values, so a rollback has nothing to restore", pin.Name)
	if len(pin.Spec.ValuesFrom) > 0 {
		text += fmt.Sprintf(". If it applied an edit of the Secret %s, edit that back and run pinion retry", pin.Spec.ValuesFrom[len(pin.Spec.ValuesFrom)-1].Name)
	}
	return fmt.Errorf("%s. For another version, run pinion pin %s VERSION --cluster %s", text, pin.Name, pin.Namespace)
}

func agentConfigChangedLast(status *v1alpha1.AddOnPinStatus) bool {
	if len(status.History) == 0 {
		return false
	}
	latest := status.History[0]
	return latest.RequestedBy == v1alpha1.AgentConfigRequester && latest.FromVersion == latest.ToVersion
}

// changedSettings names the top-level values, and the other settings, in which two targets differ.
func changedSettings(a, b *v1alpha1.PinTarget) (names []string) {
	va, _ := values.FromRaw(a.Values) // the schema admits only maps
	vb, _ := values.FromRaw(b.Values)
	for _, key := range slices.Sorted(maps.Keys(values.Merge(va, vb))) {
		inA, hasA := va[key]
		if inB, hasB := vb[key]; hasA != hasB || !reflect.DeepEqual(inA, inB) {
			names = append(names, "values."+key)
		}
	}
	if !slices.Equal(a.ValuesFrom, b.ValuesFrom) {
		names = append(names, "valuesFrom")
	}
	if version.Canonical(a.ValuesFor) != version.Canonical(b.ValuesFor) {
		names = append(names, "valuesFor")
	}
	if !equality.Semantic.DeepEqual(a.Patches, b.Patches) {
		names = append(names, "patches")
	}
	switch {
	case policy.SameProfile(a.Profile, b.Profile):
	case b.Profile == nil:
		names = append(names, "its settings from before the profile "+a.Profile.Name)
	default:
		names = append(names, fmt.Sprintf("revision %d of the profile %s", b.Profile.Revision, b.Profile.Name))
	}
	return names
}

// Effect says, as the end of a sentence, what the rollback does to the pin's settings. It is empty if it changes none.
func (r Rollback) Effect() string {
	switch {
	case len(r.Settings) > 0:
		return ", restoring " + message.Clean(message.List(r.Settings, maxNamed))
	case r.Guessed && (r.To.Values != nil || len(r.To.ValuesFrom) > 0):
		return ", with its present values, as the earlier ones are not known"
	default:
		return ""
	}
}

// AlreadyRolledBack says why a rollback changes nothing, and what to do instead.
func AlreadyRolledBack(pin *v1alpha1.AddOnPin) string {
	return fmt.Sprintf("the last change of %s was a rollback, so it stays pinned to %s. To go elsewhere, run pinion pin %[1]s VERSION --cluster %[3]s",
		pin.Name, version.Canonical(pin.Spec.DesiredVersion), pin.Namespace)
}

// RollBackFrom is RollBack for a pin that asks for a version, and leaves any other alone. It refuses
// a rollback that would stay at that version, and so take back only a later change, such as a rotated secret.
func RollBackFrom(pin *v1alpha1.AddOnPin, from v1alpha1.Version) (string, error) {
	if !version.Same(pin.Spec.DesiredVersion, from) {
		return fmt.Sprintf("%s stays pinned to %s, which is not %s", pin.Name, version.Canonical(pin.Spec.DesiredVersion), from), nil
	}
	back, err := RollbackOf(pin)
	if err != nil {
		return "", err
	} else if back.To != nil && !version.Same(back.To.Version, from) {
		return RollBack(pin)
	}
	last := "was a rollback"
	if back.To != nil {
		last = "was to its settings, which a rollback without --from takes back"
	}
	return "", fmt.Errorf("%s stays at %s, since its last change %s. To leave that version, run pinion upgrade %[1]s@VERSION --allow-rollback", pin.Name, from, last)
}

// RollBack restores the target that RollbackOf chooses, if any, and says so.
func RollBack(pin *v1alpha1.AddOnPin) (string, error) {
	back, err := RollbackOf(pin)
	switch {
	case err != nil:
		return "", err
	case back.To == nil:
		return AlreadyRolledBack(pin), nil
	}
	was := pin.Spec.DesiredVersion
	if pin.Spec.Profile != nil && back.To.Profile == nil && pin.Spec.Offer == nil {
		// Admission would take a pin with neither field for a file that knows nothing of them.
		metav1.SetMetaDataAnnotation(&pin.ObjectMeta, v1alpha1.LeaveProfileAnnotation, "true")
	}
	pin.Spec.SetTarget(*back.To.DeepCopy())
	if version.Same(was, back.To.Version) {
		pin.Spec.DesiredVersion = was
		return fmt.Sprintf("%s stays pinned to %s%s", pin.Name, back.To.Version, back.Effect()), nil
	}
	return fmt.Sprintf("pinned %s back to %s (was %s)%s", pin.Name, back.To.Version, was, back.Effect()), nil
}
