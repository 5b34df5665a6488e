package v1alpha1

// Bounds on [Contents].
const (
	MaxImages          = 100
	MaxImageBytes      = 512
	MaxAppVersionBytes = 128
)

// Contents is the software in one version of an add-on.
type Contents struct {
	// appVersion is the chart's, which need not be a semantic version.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	AppVersion string `json:"appVersion,omitempty"`
	// images are those that the manifests name, as they spell them, in order.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MaxLength=512
	Images []string `json:"images,omitempty"`
	// incomplete says why there may be more images than those. It is absent if there are not.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Incomplete string `json:"incomplete,omitempty"`
	// mixed is true on a cluster whose latest Helm revision did not complete, so that an earlier one may run too.
	// +optional
	Mixed bool `json:"mixed,omitempty"`
}
