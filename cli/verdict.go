package cli

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/describe"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/pinstate"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/version"
)

type outcome int

const (
	outcomeOpen outcome = iota
	outcomeSucceeded
	outcomeFailed
)

// verdict is how a request stands, for someone who waits for it.
type verdict struct {
	outcome outcome
	text    string
}

// judge compares a pin as the command left it with the pin as it was last
// seen. gone says that it has been deleted since.
func judge(written, seen *v1alpha1.AddOnPin, gone bool) verdict {
	if seen.UID != written.UID {
		seen, gone = written, true
	} else if seen.Generation < written.Generation {
		seen = written
	}
	if interference := interference(written, seen, gone); interference != "" {
		return verdict{outcomeFailed, message.Clean(interference)}
	}
	if gone {
		return verdict{outcomeSucceeded, strings.TrimSpace("Uninstalled. " + describe.Kept(seen.Status.Kept))}
	}
	// A later edit that leaves the target alone does not make this status stale.
	if seen.Status.ObservedGeneration >= written.Generation {
		seen = seen.DeepCopy()
		seen.Generation = seen.Status.ObservedGeneration
	}
	status := pinstate.Latest(seen)
	switch {
	case !seen.Current(), status.Recovery.Running():
		return verdict{outcomeOpen, describe.Report(seen)}
	case status.State == v1alpha1.StateSucceeded && pinstate.Uninstalling(written):
		return verdict{outcomeOpen, "Waiting for the pin to go."}
	case status.State == v1alpha1.StateSucceeded:
		return verdict{outcomeSucceeded, strings.TrimSpace(describe.Report(seen) + " " + describe.Kept(status.Kept))}
	case status.State == v1alpha1.StateFailed:
		return verdict{outcomeFailed, strings.TrimSpace(describe.Report(seen) + " " + describe.Kept(status.Kept))}
	case meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionStalled):
		return verdict{outcomeFailed, describe.Report(seen) + " Nothing more happens until someone acts."}
	default:
		return verdict{outcomeOpen, describe.Report(seen)}
	}
}

// interference says how someone else took the request away, if they did.
func interference(written, seen *v1alpha1.AddOnPin, gone bool) string {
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
	default:
		return ""
	}
}
