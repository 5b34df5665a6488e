// Package policy decides what may be asked for. Admission and the hub call the
// same functions, so what gets past one is reported by the other in the same
// words. Everything here is a pure function of its arguments.
package policy

import (
	"fmt"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// Refusal says why something may not happen, and what to do instead.
type Refusal struct {
	Reason  v1alpha1.Reason
	Message string
}

// Refuse builds a Refusal.
func Refuse(reason v1alpha1.Reason, format string, args ...any) *Refusal {
	return &Refusal{Reason: reason, Message: fmt.Sprintf(format, args...)}
}
