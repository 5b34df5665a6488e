package v1alpha1

import "k8s.io/apimachinery/pkg/runtime"

// PinTarget is a version with the settings that a pin gave it. A rollback
// restores all of it.
// +structType=atomic
type PinTarget struct {
	// version is the exact version, without a leading "v".
	// +required
	Version Version `json:"version"`

	// values are the pin's own, without the release's.
	// +optional
	// +kubebuilder:pruning:PreserveUnknownFields
	Values *runtime.RawExtension `json:"values,omitempty"`

	// valuesFrom is the pin's list of Secrets.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	ValuesFrom []ValuesReference `json:"valuesFrom,omitempty"`

	// valuesFor is the version that the overrides in values were written for.
	// +optional
	ValuesFor Version `json:"valuesFor,omitempty"`

	// patches are the pin's own.
	// +optional
	Patches Patches `json:"patches,omitempty"`

	// profile is what the pin's profile gave it.
	// +optional
	Profile *PinProfile `json:"profile,omitempty"`
}

// UnfinishedTarget is what a request that has not ended asks for.
type UnfinishedTarget struct {
	// attempt identifies the request in the history.
	// +required
	Attempt AttemptID `json:"attempt"`

	// target is what it asks for.
	// +required
	Target PinTarget `json:"target"`

	// from is the target that it began from. It is present once a hop has taken its place as lastGoodTarget.
	// +optional
	From *PinTarget `json:"from,omitempty"`
}

// Target returns what the spec asks for. The two share their settings.
func (s *AddOnPinSpec) Target() PinTarget {
	return PinTarget{Version: s.DesiredVersion, Values: s.Values, ValuesFrom: s.ValuesFrom, ValuesFor: s.ValuesFor, Patches: s.Patches, Profile: s.Profile}
}

// SetTarget makes the spec ask for a target. The two share their settings.
func (s *AddOnPinSpec) SetTarget(t PinTarget) {
	s.DesiredVersion, s.Values, s.ValuesFrom, s.ValuesFor = t.Version, t.Values, t.ValuesFrom, t.ValuesFor
	s.Patches, s.Profile = t.Patches, t.Profile
}
