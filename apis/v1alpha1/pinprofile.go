package v1alpha1

import (
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// PinProfile is what a revision of a profile gives one pin, with its expressions worked out. The
// pin needs nothing else, so it can be upgraded and rolled back after the profile has gone.
// +structType=atomic
type PinProfile struct {
	// name is the profile's name.
	// +required
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`

	// revision is the one that gave these settings. A later one that gives the same does not edit the pin.
	// +required
	Revision int64 `json:"revision"`

	// version is the one that the revision names.
	// +required
	Version Version `json:"version"`

	// digest stands for all that follows.
	// +required
	Digest SettingsDigest `json:"digest"`

	// layers are the profile's values, and then those of each override that selected the cluster.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=65
	Layers []ValuesLayer `json:"layers,omitempty"`

	// secrets are merged over the layers, in order.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	Secrets []CopiedSecret `json:"secrets,omitempty"`

	// patches apply before the pin's own.
	// +optional
	Patches Patches `json:"patches,omitempty"`

	// images are rewritten after all patches.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Images []ImageRewrite `json:"images,omitempty"`

	ProfileOptions `json:",inline"`
}

// Reference names the revision. It returns nil for nil.
func (p *PinProfile) Reference() *RevisionReference {
	if p == nil {
		return nil
	}
	return &RevisionReference{Name: p.Name, Revision: p.Revision}
}

// RevisionReference names a revision of a profile.
type RevisionReference struct {
	// name is the profile's name.
	// +required
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`

	// revision is its number; absent if that is not known.
	// +optional
	Revision int64 `json:"revision,omitempty"`
}

// String names it in a sentence.
func (r RevisionReference) String() string {
	if r.Revision == 0 {
		return "the profile " + r.Name
	}
	return fmt.Sprintf("revision %d of the profile %s", r.Revision, r.Name)
}

// MaxPinSecrets bounds the Secrets that a profile gives one pin.
const MaxPinSecrets = 16

// SettingsDigest is a hash of what a profile gives a pin, but for the version.
// +kubebuilder:validation:MaxLength=64
type SettingsDigest string

// ValuesLayer is the values of a profile's add-on, or of one of its overrides.
type ValuesLayer struct {
	// override is the override's name; absent for the add-on's own values.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Override string `json:"override,omitempty"`

	// values are Helm values.
	// +required
	// +kubebuilder:pruning:PreserveUnknownFields
	Values *runtime.RawExtension `json:"values"`
}

// CopiedSecret is values in a Secret on the hub, as they were at a revision.
type CopiedSecret struct {
	ValuesReference `json:",inline"`

	// copy names the hub's immutable copy of them, which is a Secret in its own namespace.
	// +required
	// +kubebuilder:validation:MaxLength=63
	Copy string `json:"copy"`
}

// ProfileOffer is what a profile last asked of a pin. A rollback leaves it as it is, and so
// the next revision can tell what the profile has changed from what a person has.
// +structType=atomic
type ProfileOffer struct {
	// profile is the profile's name.
	// +required
	// +kubebuilder:validation:MaxLength=63
	Profile string `json:"profile"`

	// uid tells it from an earlier profile of that name, whose revisions were numbered differently.
	// +optional
	UID types.UID `json:"uid,omitempty"`

	// revision is the one that asked.
	// +required
	Revision int64 `json:"revision"`

	// version is the version that it asked for.
	// +required
	Version Version `json:"version"`

	// digest stands for the settings that it asked for.
	// +required
	Digest SettingsDigest `json:"digest"`

	// unasked is true if the hub created the pin by itself. Until someone edits
	// it, such a pin changes nothing that Pinion has installed for an earlier pin.
	// +optional
	Unasked bool `json:"unasked,omitempty"`
}
