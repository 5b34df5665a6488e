// Package policy has the rules that concern one object at a time: whether it is well formed,
// what its waivers cover, and when it may start. Admission and the hub call the same
// functions, so what gets past one is reported by the other in the same words. It is pure.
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

// Invalid reports a field without repeating its value.
func Invalid(path *field.Path, detail string) *field.Error {
	return field.Invalid(path, field.OmitValueType{}, detail)
}
