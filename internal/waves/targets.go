package waves

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/values"
	"github.com/pinion-fleet/pinion/internal/version"
)

// digestOf returns what a claim notes of a target. It is a stored format.
func digestOf(target v1alpha1.PinTarget) *v1alpha1.TargetDigest {
	digest := &v1alpha1.TargetDigest{Version: version.Canonical(target.Version)}
	own, _ := values.FromRaw(target.Values) // admission has read them
	if len(own) == 0 && len(target.ValuesFrom) == 0 && target.ValuesFor == "" {
		return digest
	}
	text, _ := json.Marshal(struct { // all of it came from JSON
		Values     values.Values              `json:"values,omitempty"`
		ValuesFrom []v1alpha1.ValuesReference `json:"valuesFrom,omitempty"`
		ValuesFor  v1alpha1.Version           `json:"valuesFor,omitempty"`
	}{own, target.ValuesFrom, version.Canonical(target.ValuesFor)})
	sum := sha256.Sum256(text)
	digest.Settings = hex.EncodeToString(sum[:8])
	return digest
}

// findTarget returns the target that a digest stands for, or nil if neither the
// pin's spec nor its status has those settings any more.
func findTarget(pin *v1alpha1.AddOnPin, digest *v1alpha1.TargetDigest) *v1alpha1.PinTarget {
	for _, known := range []*v1alpha1.PinTarget{new(pin.Spec.Target()), pin.Status.LastGoodTarget, pin.Status.PreviousTarget} {
		if known != nil && digestOf(*known).Settings == digest.Settings {
			target := known.DeepCopy()
			target.Version = digest.Version
			return target
		}
	}
	return nil
}

// sameSettings reports whether two targets differ in their versions at most.
func sameSettings(a, b v1alpha1.PinTarget) bool { return digestOf(a).Settings == digestOf(b).Settings }

// targetBefore returns the target that an undo of a move restores. That is what
// the pin asks for now, unless that has failed or has yet to run.
func (m move) targetBefore() v1alpha1.PinTarget {
	if m.pin == nil {
		return v1alpha1.PinTarget{}
	}
	asked, status := m.pin.Spec.Target(), &m.pin.Status
	switch {
	case hasSucceeded(m.pin):
		return asked
	case version.Same(asked.Version, m.to) && status.State != v1alpha1.StateFailed:
		// Someone else asked for the version, and the rollout only waits for it.
		return asked
	case version.Lower(asked.Version, status.CurrentVersion):
		// What ran is what someone wants to get away from.
		return asked
	case status.LastGoodTarget != nil:
		return *status.LastGoodTarget
	default:
		asked.Version = status.CurrentVersion
		return asked
	}
}
