package v1alpha1

// Patches change the objects that a chart renders, in order.
// +listType=atomic
// +kubebuilder:validation:MaxItems=128
type Patches []Patch

// MaxPatches bounds each list of patches, and all that one step has.
const MaxPatches = 128

// Patch changes some of the objects that a chart renders, its hooks and CRDs included.
// One that matches nothing is a blocking finding.
type Patch struct {
	// target selects the objects, as in a kustomization. A strategic merge patch that
	// has none is for the object of its own kind and name.
	// +optional
	Target *PatchTarget `json:"target,omitempty"`

	// patch is a strategic merge patch or a JSON patch, in YAML or JSON.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=65536
	Patch string `json:"patch"`
}

// PatchTarget selects the objects that fit all of its parts.
type PatchTarget struct {
	// group is a regular expression for the whole API group.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	Group string `json:"group,omitempty"`

	// version is one for the API version.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	Version string `json:"version,omitempty"`

	// kind is one for the kind.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	Kind string `json:"kind,omitempty"`

	// namespace is one for the namespace.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	Namespace string `json:"namespace,omitempty"`

	// name is one for the name.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	Name string `json:"name,omitempty"`

	// labelSelector is a selector such as app=web, for the object's labels.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	LabelSelector string `json:"labelSelector,omitempty"`

	// annotationSelector is one for its annotations.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	AnnotationSelector string `json:"annotationSelector,omitempty"`
}

// ImageRewrite pulls the images of one place from another. Of several that fit an image, the first applies.
type ImageRewrite struct {
	// from is a registry, or a registry and the start of a path, such as docker.io or
	// quay.io/jetstack. It is compared with an image's full name, so docker.io fits nginx.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	From string `json:"from"`

	// to takes its place, such as mirror.example/docker. The tag and the digest stay.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	To string `json:"to"`
}
