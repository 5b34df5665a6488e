package describe

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
)

// Ago returns "" for an absent time. A clock that is ahead of ours gives "0s ago".
func Ago(t *metav1.Time, now time.Time) string {
	if t.IsZero() {
		return ""
	}
	return Span(t.Time, now) + " ago"
}

// Span gives the time between two instants as kubectl does.
func Span(from, to time.Time) string { return duration.HumanDuration(max(to.Sub(from), 0)) }
