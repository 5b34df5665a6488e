package v1alpha1

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// KlusterletName is the add-on name reserved for OCM's klusterlet, whose releases are OCM's own chart.
	KlusterletName = "klusterlet"

	// FoundKlusterletAnnotation holds a [FoundKlusterlet] on an agent's Lease, while the cluster has no pin for its klusterlet.
	FoundKlusterletAnnotation = GroupName + "/klusterlet"

	// ProbeResultAnnotation holds a [ProbeResult] on the klusterlet's order. An agent can write only an order's status, and so not this.
	ProbeResultAnnotation = GroupName + "/probe-result"
)

// The reasons that only the klusterlet's pin gives.
const (
	ReasonKlusterletUnsupported Reason = "KlusterletUnsupported"
	ReasonWaitingForHub         Reason = "WaitingForHub"
	ReasonNotConfirmed          Reason = "NotConfirmed"
)

// The checks on the klusterlet. KlusterletReplaced cannot be waived.
const (
	CheckKlusterletReplaced Check = "KlusterletReplaced"
	CheckAdoptionRestarts   Check = "AdoptionRestarts"
)

// ProbeID names one request for the hub's word that it hears from a cluster's klusterlet.
// +kubebuilder:validation:MaxLength=64
type ProbeID string

// ProbeResult is what the hub has seen of a klusterlet since it learnt of a probe.
// +kubebuilder:object:generate=false
type ProbeResult struct {
	Probe ProbeID `json:"probe"`
	// LeaseRenewed is true once the cluster's own Lease has been renewed.
	LeaseRenewed bool `json:"leaseRenewed,omitempty"`
	// WorkApplied is true once the probe's ManifestWork has been applied.
	WorkApplied bool `json:"workApplied,omitempty"`
}

// Confirmed reports whether the hub has seen both halves of the klusterlet at work.
func (r ProbeResult) Confirmed() bool { return r.LeaseRenewed && r.WorkApplied }

// String gives the annotation's form.
func (r ProbeResult) String() string {
	text, _ := json.Marshal(r) // it has only a string and booleans
	return string(text)
}

// ProbeResultOn returns the result that an order has. It is zero if there is none.
func ProbeResultOn(order metav1.Object) (result ProbeResult) {
	if json.Unmarshal([]byte(order.GetAnnotations()[ProbeResultAnnotation]), &result) != nil {
		return ProbeResult{}
	}
	return result
}

// FoundKlusterlet is what an agent says about a klusterlet that has no pin.
// +kubebuilder:object:generate=false
type FoundKlusterlet struct {
	// Problem says why Pinion cannot take it over. The rest is then empty.
	Problem string `json:"problem,omitempty"`
	// Version is what the tag of its operator's image names, or else that of its Helm release. It may be empty.
	Version Version `json:"version,omitempty"`
	// Tag is the tag or digest of that image.
	Tag string `json:"tag,omitempty"`
	// Location is that of its Helm release, or of the one that an adoption would make.
	Location Location `json:"location,omitzero"`
}

// String gives the annotation's form.
func (f FoundKlusterlet) String() string {
	text, _ := json.Marshal(f) // it has only strings
	return string(text)
}

// FoundKlusterletOn returns what an agent's Lease says, or nil. A cluster wrote it, so it is not known to be valid.
func FoundKlusterletOn(lease metav1.Object) *FoundKlusterlet {
	var found FoundKlusterlet
	if json.Unmarshal([]byte(lease.GetAnnotations()[FoundKlusterletAnnotation]), &found) != nil {
		return nil
	}
	return &found
}
