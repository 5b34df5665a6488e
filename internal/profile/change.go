package profile

import (
	clusterv1 "open-cluster-management.io/api/cluster/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/version"
)

// Options say who changes a pin, and how far they may go.
type Options struct {
	// Reset also takes back what a person has changed.
	Reset bool
	// AllowRollback also lowers a version that a person has raised.
	AllowRollback bool
	// Unasked is true if no person has asked for the change.
	Unasked bool
	// Unpinned is the version that runs without a pin, if there is one that a pin may have.
	Unpinned v1alpha1.Version
}

// Change is how one pin follows a revision.
type Change struct {
	// Version is the one that the pin asks for afterwards.
	Version v1alpha1.Version
	// Edits is false if the pin stays as it is.
	Edits bool
	// Retargets is true if the edit changes the pin's target, and not only its offer.
	Retargets bool
	// Differs is true if the pin is not as the revision has it even afterwards.
	Differs bool

	revision *Revision
	addOn    string
	cluster  *clusterv1.ManagedCluster
	offer    v1alpha1.ProfileOffer
	// givesSettings is true if the pin's spec.profile is written.
	givesSettings bool
}

// Change decides how a cluster's pin of one of the revision's add-ons follows it. The pin is nil if there is none.
//
// The version and the settings each follow only if the profile has changed them since its last
// offer. So what a person has upgraded or rolled back stays, until the profile changes that too.
func (r *Revision) Change(addOn string, cluster *clusterv1.ManagedCluster, pin *v1alpha1.AddOnPinSpec, o Options) (Change, *policy.Refusal) {
	digest, refusal := r.digest(addOn, cluster)
	if refusal != nil {
		return Change{}, refusal
	}
	wanted := version.Canonical(r.addOns[addOn].Version)
	c := Change{
		revision: r, addOn: addOn, cluster: cluster, Version: wanted,
		offer: v1alpha1.ProfileOffer{Profile: r.Profile, UID: r.UID, Revision: r.Number, Version: wanted, Digest: digest},
	}
	if pin == nil {
		return c.creating(o), nil
	}

	var last v1alpha1.ProfileOffer
	if pin.Offer != nil && pin.Offer.Profile == r.Profile {
		last = *pin.Offer
	}
	if last.UID == r.UID && last.Revision > r.Number && !o.AllowRollback {
		return Change{}, policy.Refuse(v1alpha1.ReasonAhead, "it is at revision %d of the profile", last.Revision)
	}

	pinned := version.Canonical(pin.DesiredVersion)
	// A lower version in the profile is a rollback that someone has asked for, but only from the profile's own.
	raisedByHand := pinned != last.Version && version.Replaces(wanted, pinned)
	// A pin that the hub has created at the version that ran stays there for as long as nobody edits the profile.
	adopted := o.Unasked && last.Unasked && last.UID == r.UID && last.Revision == r.Number
	if !o.Reset && (last.Version == wanted || adopted || (raisedByHand && !o.AllowRollback)) {
		c.Version = pinned
	}
	hasSettings := pin.Profile != nil && pin.Profile.Name == r.Profile && pin.Profile.Digest == digest
	if hasSettings {
		c.givesSettings = pin.Profile.Version != wanted && c.Version == wanted
	} else {
		c.givesSettings = o.Reset || last.Digest != digest
	}

	c.Retargets = c.Version != pinned || c.givesSettings
	c.Edits = c.Retargets || last.Version != wanted || last.Digest != digest
	c.Differs = c.Version != wanted || (!hasSettings && !c.givesSettings)
	return c, nil
}

// creating completes the change for a pin that does not exist. If the add-on runs already, as when the hub
// has been rebuilt, the pin keeps that version, unless a person has asked for an upgrade.
func (c Change) creating(o Options) Change {
	c.Edits, c.Retargets, c.givesSettings, c.offer.Unasked = true, true, true, o.Unasked
	running := version.Canonical(o.Unpinned)
	switch {
	case running == "" || running == c.Version || o.Reset:
	case version.Replaces(c.Version, running):
		c.Version, c.Differs = running, true
	case o.Unasked:
		// The offer makes the pin behind, so that the next rollout upgrades it.
		c.Version, c.offer.Version, c.Differs = running, running, true
	}
	return c
}

// Difference says how the pin of a change that Differs does so.
func (c Change) Difference() *policy.Refusal {
	if wanted := c.revision.addOns[c.addOn].Version; !version.Same(c.Version, wanted) {
		return policy.Refuse(v1alpha1.ReasonDiffering, "it stays at %s, and the profile has %s", c.Version, wanted)
	}
	return policy.Refuse(v1alpha1.ReasonDiffering, "someone has taken back the profile's settings")
}

// Apply makes the change in a pin's spec.
func (c Change) Apply(pin *v1alpha1.AddOnPinSpec) {
	if !version.Same(pin.DesiredVersion, c.Version) {
		pin.DesiredVersion = c.Version
	}
	if c.givesSettings {
		pin.Profile, _ = c.revision.Render(c.addOn, c.cluster) // Change has rendered it
	}
	pin.Offer = new(c.offer)
}

// Follows reports whether a pin asks for exactly what its profile last offered, and that was a version.
func Follows(pin *v1alpha1.AddOnPinSpec, v v1alpha1.Version) bool {
	return pin.Offer != nil && pin.Profile != nil && pin.Profile.Digest == pin.Offer.Digest && version.Same(pin.DesiredVersion, v)
}
