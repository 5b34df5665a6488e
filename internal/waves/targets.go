package waves

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/values"
	"github.com/pinion-fleet/pinion/internal/version"
)

// digestOf returns what a claim notes of a target. It is a stored format.
func digestOf(target v1alpha1.PinTarget) *v1alpha1.TargetDigest {
	digest := &v1alpha1.TargetDigest{Version: version.Canonical(target.Version)}
	own, _ := values.FromRaw(target.Values) // admission has read them
	if len(own) == 0 && len(target.ValuesFrom) == 0 && target.ValuesFor == "" && len(target.Patches) == 0 && target.Profile == nil {
		return digest
	}
	var given string
	if p := target.Profile; p != nil {
		given = fmt.Sprint(p.Name, " ", p.Revision, " ", p.Version, " ", p.Digest)
	}
	text, _ := json.Marshal(struct { // all of it came from JSON
		Values     values.Values              `json:"values,omitempty"`
		ValuesFrom []v1alpha1.ValuesReference `json:"valuesFrom,omitempty"`
		ValuesFor  v1alpha1.Version           `json:"valuesFor,omitempty"`
		Patches    v1alpha1.Patches           `json:"patches,omitempty"`
		Profile    string                     `json:"profile,omitempty"`
	}{own, target.ValuesFrom, version.Canonical(target.ValuesFor), target.Patches, given})
	sum := sha256.Sum256(text)
	digest.Settings = hex.EncodeToString(sum[:8])
	return digest
}

// findTarget returns the target that a digest stands for, or nil if neither the
// pin's spec nor its status has those settings any more.
func findTarget(pin *v1alpha1.AddOnPin, digest *v1alpha1.TargetDigest) *v1alpha1.PinTarget {
	for _, known := range []*v1alpha1.PinTarget{new(pin.Spec.Target()), pin.Status.LastGoodTarget, pin.Status.PreviousTarget, pin.Status.ReplacedTarget} {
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

// hasSettings reports whether a pin asks for the settings that a digest stands for.
func hasSettings(pin *v1alpha1.AddOnPin, digest *v1alpha1.TargetDigest) bool {
	return digestOf(pin.Spec.Target()).Settings == digest.Settings
}

// withValues returns a pin's target with the values that a rollout gives it on the way to a version.
// If those restate every image that the pin overrides, they count as written for that version.
func withValues(target v1alpha1.PinTarget, edit v1alpha1.RolloutTarget, to v1alpha1.Version, releases policy.ReleaseSet) v1alpha1.PinTarget {
	own, _ := values.FromRaw(target.Values) // admission has read both
	given, _ := values.FromRaw(edit.Values)
	for _, path := range edit.Unset {
		own = own.Without(path)
	}
	own = values.Merge(own, given)
	target.Values = own.Raw()

	if release := releases.Release(to); release != nil && (target.ValuesFor != "" || !version.Same(target.Version, to)) {
		restated := values.Versioned(given, release.Spec.VersionedValues)
		if len(restated) > 0 && slices.Equal(restated, values.Versioned(own, release.Spec.VersionedValues)) {
			target.ValuesFor = version.Canonical(to)
		}
	}
	return target
}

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
	case m.pinnedToTarget() && status.State != v1alpha1.StateFailed:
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
