package v1alpha1

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// This file says which names an add-on's releases serve. An instance is one of several copies of an
// add-on on a cluster, and is named ADDON.INSTANCE. No release has a dot in its addOn, so a name is never both.

// MaxHelmReleaseName is Helm's limit on the name of a release.
const MaxHelmReleaseName = 53

// BaseAddOn returns the add-on whose releases and catalog apply to a name: that of an instance, or else the name itself.
func BaseAddOn(name string) string {
	base, _, _ := strings.Cut(name, ".")
	return base
}

// InstanceOf returns the part of a name after its add-on. It is empty if the name is not that of an instance.
func InstanceOf(name string) string {
	_, instance, _ := strings.Cut(name, ".")
	return instance
}

// Includes reports whether a list of add-ons has a name. An add-on stands for its instances too.
func Includes(addOns []string, name string) bool {
	return slices.Contains(addOns, name) || slices.Contains(addOns, BaseAddOn(name))
}

// IsAddOnName reports whether an add-on, or an instance of one, can have a name.
func IsAddOnName(name string) bool {
	base, instance, isInstance := strings.Cut(name, ".")
	return len(name) <= validation.DNS1123LabelMaxLength && len(validation.IsDNS1123Label(base)) == 0 &&
		(!isInstance || (len(instance) <= MaxHelmReleaseName && len(validation.IsDNS1123Label(instance)) == 0))
}

// AllowsInstances reports whether the release can be installed several times on a cluster.
func (r *AddOnReleaseSpec) AllowsInstances() bool { return r.Helm != nil && r.Helm.AllowInstances }

// Serves reports whether the pins of a name can run the release. No instance can
// have the name of the add-on's own Helm release, since two pins would then share that.
func (r *AddOnReleaseSpec) Serves(name string) bool {
	return name == r.AddOn ||
		(r.AllowsInstances() && BaseAddOn(name) == r.AddOn && IsAddOnName(name) && InstanceOf(name) != r.Helm.Location(r.AddOn).ReleaseName)
}

// For returns the release as the pins of a name see it, or nil if it does not serve them. For an instance
// that is a shallow copy, which has the instance's name and Helm release, and must not be written to the hub.
func (r *AddOnRelease) For(name string) *AddOnRelease {
	if !r.Spec.Serves(name) {
		return nil
	}
	if name == r.Spec.AddOn {
		return r
	}
	release, helm := *r, *r.Spec.Helm
	helm.Namespace, helm.ReleaseName = helm.Location(r.Spec.AddOn).Namespace, InstanceOf(name)
	release.Spec.AddOn, release.Spec.Helm = name, &helm
	return &release
}

// Place tells the pin from the others of its add-on: by its cluster, and as CLUSTER/INSTANCE if it is that of an instance.
func (p *AddOnPin) Place() string {
	if instance := InstanceOf(p.Name); instance != "" {
		return p.Namespace + "/" + instance
	}
	return p.Namespace
}

// CheckedAddOn returns the add-on, or the instance, that a check order is about.
func (o *AddOnOrder) CheckedAddOn() string {
	if o.Spec.Instance != "" {
		return BaseAddOn(o.Name) + "." + o.Spec.Instance
	}
	return BaseAddOn(o.Name)
}
