// Package policy decides what may be asked for. Admission and the hub call the
// same functions, so what gets past one is reported by the other in the same
// words. Everything here is a pure function of its arguments.
package policy

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// Refusal says why something may not happen, and what to do instead.
type Refusal struct {
	Reason  v1alpha1.Reason
	Message string
	// Finding is set if a named check made the refusal.
	Finding *v1alpha1.Finding
	// Until is when it lapses by itself; zero if it is not known to.
	Until time.Time
}

// Refuse builds a Refusal.
func Refuse(reason v1alpha1.Reason, format string, args ...any) *Refusal {
	return &Refusal{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// found builds the Refusal of a check, which has the name of its reason.
func found(reason v1alpha1.Reason, object, remedy, format string, args ...any) *Refusal {
	text := fmt.Sprintf(format, args...)
	return &Refusal{Reason: reason, Message: text + ". " + remedy, Finding: &v1alpha1.Finding{
		Name: v1alpha1.Check(reason), Severity: v1alpha1.SeverityBlocking, Object: object, Message: text, Remedy: remedy,
	}}
}

func releaseObject(release *v1alpha1.AddOnRelease) string { return "AddOnRelease " + release.Name }

// Invalid reports a field without repeating its value.
func Invalid(path *field.Path, detail string) *field.Error {
	return field.Invalid(path, field.OmitValueType{}, detail)
}
