package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// MaxMirrors bounds the mirrors that a cluster tries for one chart.
const MaxMirrors = 8

// ChartMirror gives some clusters other addresses to pull charts from. A cluster
// tries the ChartMirrors that select it in the order of their names, and then the
// chart's source. The release's digest proves what a mirror serves, so an edit moves nothing.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=pinion
// +kubebuilder:printcolumn:name=First-Source,type=string,JSONPath=`.spec.mirrors[0].source`
// +kubebuilder:printcolumn:name=First-Mirror,type=string,JSONPath=`.spec.mirrors[0].mirror`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type ChartMirror struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says which clusters pull which charts from where.
	// +required
	Spec ChartMirrorSpec `json:"spec"`
}

// ChartMirrorSpec says which clusters pull which charts from where.
type ChartMirrorSpec struct {
	// clusters selects those that use the mirrors, by label or by name, or all.
	// The parts that are given must all hold. It cannot name a Placement.
	// +required
	Clusters ClusterSelector `json:"clusters"`

	// mirrors are tried in order: each whose source matches the chart.
	// +required
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	Mirrors []Mirror `json:"mirrors"`
}

// Mirror is another address for the charts under a prefix.
type Mirror struct {
	// source is the start of a release's helm.chart, such as oci://registry.example/charts,
	// or of its helm.repository, such as https://charts.example. It matches whole parts of a path.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=512
	Source string `json:"source"`

	// mirror takes the place of source in the address. A registry's mirror is a registry.
	// A chart repository's is a chart repository, or a registry that its archives were pushed to.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=512
	Mirror string `json:"mirror"`

	// plainHTTP allows a mirror without TLS. Loopback addresses never need it.
	// +optional
	PlainHTTP bool `json:"plainHTTP,omitempty"`

	// secretRef names a Secret with the mirror's credentials and private CA, as a release's
	// does for its source. Each agent reads it from its own namespace, unless it is distributed.
	// +optional
	SecretRef *PullSecretReference `json:"secretRef,omitempty"`
}

// ChartMirrorList is a list of ChartMirrors.
// +kubebuilder:object:root=true
type ChartMirrorList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ChartMirror `json:"items"`
}

// OrderedMirror is where one mirror has an order's chart.
type OrderedMirror struct {
	// chart is an OCI reference without a tag, or the name of a chart in repository.
	// +required
	// +kubebuilder:validation:MaxLength=2048
	Chart string `json:"chart"`

	// repository is the address of a chart repository.
	// +optional
	// +kubebuilder:validation:MaxLength=2048
	Repository string `json:"repository,omitempty"`

	// plainHTTP is copied from the ChartMirror.
	// +optional
	PlainHTTP bool `json:"plainHTTP,omitempty"`

	// secretRef is copied from the ChartMirror.
	// +optional
	SecretRef *PullSecretReference `json:"secretRef,omitempty"`

	// pullSecret is what pulling the chart needs of secretRef, if that is distributed.
	// +optional
	PullSecret *Sealed `json:"pullSecret,omitempty"`
}

// Source returns the mirror as a source of the chart, with no digest.
func (m OrderedMirror) Source() ChartSource {
	return ChartSource{Chart: m.Chart, Repository: m.Repository, PlainHTTP: m.PlainHTTP, SecretRef: m.SecretRef}
}
