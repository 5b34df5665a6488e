package policy

import (
	"time"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/conditions"
	"github.com/pinion-fleet/pinion/internal/version"
)

// RolledBack returns the highest version that a pin has left for a lower one, or
// nil if the pin is at its highest. The hub keeps the answer in the pin's status,
// where it outlasts the history. It includes an edit that the status does not show yet.
func RolledBack(pin *v1alpha1.AddOnPin, now time.Time) *v1alpha1.RolledBack {
	status, desired := &pin.Status, pin.Spec.DesiredVersion
	known := []v1alpha1.Version{status.DesiredVersion, status.CurrentVersion, status.PreviousVersion}
	if status.RolledBack != nil {
		known = append(known, status.RolledBack.FromVersion)
	}
	for _, entry := range status.History {
		known = append(known, entry.ToVersion)
	}
	highest := desired
	for _, v := range known {
		if v != "" && v != highest && version.Lower(highest, v) {
			highest = v
		}
	}
	if highest == desired {
		return nil
	}
	at := now
	switch {
	case version.Lower(desired, status.DesiredVersion):
		// This very edit lowers it.
	case status.RolledBack != nil:
		at = status.RolledBack.At.Time
	case len(status.History) > 0 && status.History[0].RecordedAt != nil:
		at = status.History[0].RecordedAt.Time
	}
	return &v1alpha1.RolledBack{FromVersion: highest, At: conditions.Time(at)}
}

// ReversesRollback reports whether moving a pin to a release would bring back the
// version that it has left, or one that it passed over on the way down. A lower
// version that was published since, such as a fix for the older line, is neither.
func ReversesRollback(back *v1alpha1.RolledBack, release *v1alpha1.AddOnRelease) bool {
	if back == nil || release == nil || version.Lower(back.FromVersion, release.Spec.Version) {
		return false
	}
	return !version.Lower(release.Spec.Version, back.FromVersion) || !release.CreationTimestamp.After(back.At.Time)
}
