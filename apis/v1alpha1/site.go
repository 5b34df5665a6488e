package v1alpha1

import "cmp"

// Delivery is a way in which an add-on gets onto a cluster.
type Delivery string

// The deliveries, each named after its field in a release.
const (
	DeliveryHelm    Delivery = "helm"
	DeliveryConfigs Delivery = "configs"
	DeliveryAgent   Delivery = "agent"
	// DeliveryNone is that of the zero Site, such as the site of an order to uninstall that names no release.
	DeliveryNone Delivery = ""
)

// Location is where a Helm release lives on a cluster.
type Location struct {
	// namespace is the Helm release's namespace.
	// +required
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace"`

	// releaseName is the Helm release's name.
	// +required
	// +kubebuilder:validation:MaxLength=63
	ReleaseName string `json:"releaseName"`
}

// String gives the location as namespace/name.
func (l Location) String() string { return l.Namespace + "/" + l.ReleaseName }

// Location returns where the chart is installed for the named add-on.
func (h *HelmDelivery) Location(addOn string) Location {
	return Location{Namespace: cmp.Or(h.Namespace, addOn), ReleaseName: cmp.Or(h.ReleaseName, addOn)}
}

// PinLocation overrides the parts of a Location that it has.
type PinLocation struct {
	// namespace is the Helm release's namespace.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Namespace string `json:"namespace,omitempty"`

	// releaseName is the Helm release's name.
	// +optional
	// +kubebuilder:validation:MaxLength=53
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	ReleaseName string `json:"releaseName,omitempty"`
}

// Site is how and where an add-on is installed. It cannot change under an
// installed pin. The zero value is no site.
// +kubebuilder:object:generate=false
type Site struct {
	Delivery Delivery `json:"delivery"`
	// Location is set for Helm alone.
	Location Location `json:"location,omitzero"`
}

// String describes the site in a sentence.
func (s Site) String() string {
	if s.Delivery == DeliveryHelm {
		return "the Helm release " + s.Location.String()
	}
	return "the add-on that OCM delivers"
}

// Site returns how and where the release is installed.
func (r *AddOnReleaseSpec) Site() Site {
	if r.Helm != nil {
		return Site{Delivery: DeliveryHelm, Location: r.Helm.Location(r.AddOn)}
	}
	return siteOnOCM(r.Configs, r.Agent)
}

// SiteOf returns how and where a pin with this location installs a release.
func (l PinLocation) SiteOf(release *AddOnReleaseSpec) Site {
	site := release.Site()
	if at := &site.Location; site.Delivery == DeliveryHelm {
		at.Namespace, at.ReleaseName = cmp.Or(l.Namespace, at.Namespace), cmp.Or(l.ReleaseName, at.ReleaseName)
	}
	return site
}

// Site returns how and where the order is installed.
func (o *AddOnOrderSpec) Site() Site {
	if o.Helm != nil {
		return Site{Delivery: DeliveryHelm, Location: o.Helm.Location}
	}
	return siteOnOCM(o.Configs, o.Agent)
}

func siteOnOCM(configs []ConfigReference, agent *AgentDelivery) Site {
	switch {
	case len(configs) > 0:
		return Site{Delivery: DeliveryConfigs}
	case agent != nil:
		return Site{Delivery: DeliveryAgent}
	default:
		return Site{}
	}
}

// InstallsAgent reports whether the order is for Pinion's agent, on a cluster that has none yet.
func (o *AddOnOrderSpec) InstallsAgent() bool {
	return o.Site().Delivery == DeliveryAgent && o.From == ""
}
