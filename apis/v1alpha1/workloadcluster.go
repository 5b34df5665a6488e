package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Bounds on a [WorkloadCluster].
const (
	MaxWorkloadConditions = 32
	MaxWorkloadText       = 256
	MaxWorkloadMessage    = 512
)

// WorkloadCluster is the Cluster API Cluster that a Helm release holds.
type WorkloadCluster struct {
	WorkloadIdentity `json:",inline"`

	// conditions are the Cluster's own, in its order. They have no times, so only a change of the facts is written.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Conditions []WorkloadCondition `json:"conditions,omitempty"`
}

// WorkloadIdentity says which workload cluster is meant, and what it runs on.
type WorkloadIdentity struct {
	// namespace is the Cluster's, on the management cluster.
	// +required
	// +kubebuilder:validation:MaxLength=256
	Namespace string `json:"namespace"`

	// name is the Cluster's.
	// +required
	// +kubebuilder:validation:MaxLength=256
	Name string `json:"name"`

	// id is the Cluster's UID.
	// +required
	// +kubebuilder:validation:MaxLength=256
	ID string `json:"id"`

	// platform is the kind of its infrastructure without "Cluster", such as AWS.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	Platform string `json:"platform,omitempty"`

	// region is the spec.region or spec.location of its infrastructure, if the Helm release holds that too.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	Region string `json:"region,omitempty"`

	// kubernetesVersion is the lowest that its control plane runs.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	KubernetesVersion string `json:"kubernetesVersion,omitempty"`
}

// WorkloadCondition is a condition of a Cluster API Cluster.
type WorkloadCondition struct {
	// type is Cluster API's, such as Available or RollingOut.
	// +required
	// +kubebuilder:validation:MaxLength=256
	Type string `json:"type"`

	// status is True, False or Unknown.
	// +required
	// +kubebuilder:validation:Enum=True;False;Unknown
	Status metav1.ConditionStatus `json:"status"`

	// reason is Cluster API's.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	Reason string `json:"reason,omitempty"`

	// message is Cluster API's, shortened.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	Message string `json:"message,omitempty"`
}
