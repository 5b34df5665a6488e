package policy

import (
	"fmt"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/values"
	"github.com/pinion-fleet/pinion/internal/version"
)

// listedVersions bounds the valid versions that a refusal names.
const listedVersions = 20

// Move is a request to bring a cluster to a version.
type Move struct {
	// To is the version asked for, as it was typed.
	To v1alpha1.Version
	// Current is the last good version, if there is one.
	Current v1alpha1.Version
	// Standing is true for a pin that had this version before, which a later
	// deprecation therefore does not affect.
	Standing bool
	// Location is the pin's own, if it has one.
	Location v1alpha1.PinLocation
}

// Choose returns the release that a move leads to, or the first reason why
// it may not happen.
func (o Offer) Choose(move Move) (*v1alpha1.AddOnRelease, *Refusal) {
	to, err := version.Parse(move.To)
	if err != nil {
		return nil, Refuse(v1alpha1.ReasonInvalidVersion, "%v. %s", err, o.choices())
	}
	release := o.byVersion[to]
	if release == nil {
		return nil, Refuse(v1alpha1.ReasonUnknownVersion, "%s has no release %s. %s", o.AddOn, to, o.choices())
	}
	if release.Spec.Deprecated && !move.Standing && to != move.Current {
		return nil, Refuse(v1alpha1.ReasonDeprecatedVersion, "%s %s is deprecated. %s", o.AddOn, to, o.choices())
	}
	if current := o.Release(move.Current); current != nil {
		if refusal := Relocated(move.Location.SiteOf(&current.Spec), move.Location.SiteOf(&release.Spec)); refusal != nil {
			return nil, refusal
		}
	}
	return release, nil
}

// Relocated refuses a step that would leave an installed add-on behind and
// start a second one in another way or place.
func Relocated(installed, wanted v1alpha1.Site) *Refusal {
	if installed == wanted {
		return nil
	}
	return Refuse(v1alpha1.ReasonLocationChanged,
		"this version installs as %s, but the cluster has %s. Uninstall the add-on first, or choose a version with the same delivery, namespace and release name",
		wanted, installed)
}

// Unsupported refuses the settings of a pin that its release's delivery has no use for.
func (o Offer) Unsupported(pin *v1alpha1.AddOnPinSpec, release *v1alpha1.AddOnRelease) *Refusal {
	if release.Spec.Helm != nil {
		return nil
	}
	if set, _ := values.FromRaw(pin.Values); len(set) > 0 || len(pin.ValuesFrom) > 0 || pin.Location != (v1alpha1.PinLocation{}) {
		return Refuse(v1alpha1.ReasonInvalidValues,
			"values, valuesFrom and location are for Helm releases, and OCM delivers %s: use an AddOnDeploymentConfig", o.AddOn)
	}
	if pin.AdoptFrom != "" && o.Release(pin.AdoptFrom) == nil {
		return Refuse(v1alpha1.ReasonUnknownVersion,
			"adoptFrom names %s, of which there is no release to return to after a failure. Create it, or remove adoptFrom", pin.AdoptFrom)
	}
	if release.Spec.Agent != nil && pin.DeletionPolicy == v1alpha1.DeletionUninstall {
		return Refuse(v1alpha1.ReasonAddOnNotOwned, "the agent cannot be uninstalled through its pin: delete its ManagedClusterAddOn")
	}
	return nil
}

func (o Offer) choices() string {
	valid := o.Valid()
	switch {
	case len(valid) > 0:
		return "Valid versions: " + message.List(valid, listedVersions)
	case len(o.byVersion) > 0:
		return "All its versions are deprecated: publish another"
	default:
		return fmt.Sprintf("No AddOnRelease names the add-on %q: check the pin's name, or create the release first", o.AddOn)
	}
}
