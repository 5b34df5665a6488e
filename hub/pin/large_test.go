package pin

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
)

// A pin's status depends on no other cluster's, so one stands for a fleet of any size.
func TestAPinThatKeepsFailingWithLongErrorsStaysSmall(t *testing.T) {
	const cause = "field is immutable"
	// An order's schema holds a report to what the agent makes of the error.
	reported := message.Cap(strings.Repeat("é", 2048) + cause)
	w := newWorld()
	w.Pin.Namespace, w.Pin.Annotations = strings.Repeat("c", 63), map[string]string{v1alpha1.RequestedByAnnotation: strings.Repeat("u", 4096)}
	w.pins("1.1.0")
	for try := range 3 * v1alpha1.MaxHistory {
		attempt := &w.retries(fmt.Sprint(try)).ends(v1alpha1.StateInProgress).Order.Status.Attempts[0]
		attempt.State, attempt.Message = v1alpha1.StateFailed, reported
		attempt.Recovery = &v1alpha1.Recovery{ToVersion: "1.0.0", State: v1alpha1.StateFailed, Message: reported}
		w.Order.Status.Health = &v1alpha1.Health{Reason: v1alpha1.ReasonUnhealthy, Message: reported}
		w.reconcile()
	}

	status := w.Pin.Status
	if len(status.History) != v1alpha1.MaxHistory || !strings.HasSuffix(status.Message, cause) {
		t.Errorf("it has %d entries, and says %q", len(status.History), status.Message)
	}
	for _, entry := range status.History {
		if len(entry.Message) > maxCauseBytes || !strings.HasSuffix(entry.Message, cause) || len(entry.RequestedBy) > maxRequesterBytes {
			t.Fatalf("an entry is %+v", entry)
		}
	}
	if data, err := json.Marshal(status); err != nil || len(data) > 24<<10 {
		t.Errorf("it has %d bytes: %v", len(data), err)
	}
}
