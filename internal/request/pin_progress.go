package request

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/describe"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/pinstate"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/version"
)

// State says whether a request has ended, for someone who waits for it.
type State int

const (
	// Open is a request that may still end without anyone's help.
	Open State = iota
	// Succeeded is a request that did what it asked for.
	Succeeded
	// Failed is a request that failed, that someone else replaced, or that waits for a person.
	Failed
)

// Progress is how far a request has come.
type Progress struct {
	State State
	// Text says so in sentences.
	Text string
}

// ProgressOf compares a pin as a command wrote it with the pin as it
// was last seen. gone says that it has been deleted since.
func ProgressOf(written, seen *v1alpha1.AddOnPin, gone bool) Progress {
	if seen.UID != written.UID {
		seen, gone = written, true
	} else if seen.Generation < written.Generation {
		seen = written
	}
	if how := howReplaced(written, seen, gone); how != "" {
		return Progress{Failed, message.Clean(how)}
	}
	if gone {
		return Progress{Succeeded, strings.TrimSpace("Uninstalled. " + describe.Kept(seen.Status.Kept))}
	}
	// A later edit that leaves the target alone does not make this status stale.
	if seen.Status.ObservedGeneration >= written.Generation {
		seen = seen.DeepCopy()
		seen.Generation = seen.Status.ObservedGeneration
	}
	status := pinstate.Latest(seen)
	switch {
	case !seen.Current(), status.Recovery.Running():
		return Progress{Open, describe.Report(seen)}
	case status.State == v1alpha1.StateSucceeded && pinstate.Uninstalling(written):
		return Progress{Open, "Waiting for the pin to go."}
	case status.State == v1alpha1.StateSucceeded:
		return Progress{Succeeded, strings.TrimSpace(describe.Report(seen) + " " + describe.Kept(status.Kept))}
	case status.State == v1alpha1.StateFailed:
		return Progress{Failed, strings.TrimSpace(describe.Report(seen) + " " + describe.Kept(status.Kept))}
	case meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionStalled):
		return Progress{Failed, describe.Report(seen) + " Nothing more happens until someone acts."}
	default:
		return Progress{Open, describe.Report(seen)}
	}
}

// howReplaced says how someone else replaced or withdrew the request. It is "" if nobody did.
func howReplaced(written, seen *v1alpha1.AddOnPin, gone bool) string {
	who := cmp.Or(seen.Annotations[v1alpha1.RequestedByAnnotation], "someone else")
	switch {
	case pinstate.Uninstalling(written) && !pinstate.Uninstalling(seen):
		return "The uninstall was called off: someone set deletionPolicy to Keep."
	case pinstate.Uninstalling(written):
		return ""
	case gone, seen.DeletionTimestamp != nil:
		return "Someone else deleted the pin."
	case seen.Spec.DesiredVersion != written.Spec.DesiredVersion && !version.Same(seen.Spec.DesiredVersion, written.Spec.DesiredVersion):
		return fmt.Sprintf("Superseded: %s pinned %s.", who, seen.Spec.DesiredVersion)
	case !policy.SameValues(seen.Spec.Values, written.Spec.Values), !equality.Semantic.DeepEqual(seen.Spec.ValuesFrom, written.Spec.ValuesFrom):
		return fmt.Sprintf("Superseded: %s changed the values.", who)
	case !equality.Semantic.DeepEqual(seen.Spec.Patches, written.Spec.Patches):
		return fmt.Sprintf("Superseded: %s changed the patches.", who)
	case ptr.Deref(seen.Spec.Profile, v1alpha1.PinProfile{}).Digest != ptr.Deref(written.Spec.Profile, v1alpha1.PinProfile{}).Digest:
		return fmt.Sprintf("Superseded: %s changed what the profile gives the pin.", who)
	default:
		return ""
	}
}
