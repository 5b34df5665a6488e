package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

const (
	// VetoName is the ConfigMap, in the agent's namespace on a cluster, that keeps the cluster from changing.
	VetoName = "pinion-veto"
	// VetoAnnotation holds, on an agent's Lease on the hub, the veto that is in force on its cluster.
	VetoAnnotation = GroupName + "/veto"
	// AgentLockName is the Lease, in the agent's namespace on a cluster, that the acting agent holds.
	AgentLockName = AgentName + "-lock"
	// VetoReceiptAnnotation says, on that Lease, which veto the agent has seen and which steps had started.
	VetoReceiptAnnotation = GroupName + "/veto-receipt"
	// MaxVetoReason bounds a veto's reason, in bytes.
	MaxVetoReason = 256
)

// Veto is a cluster's own refusal to change, which no override passes.
type Veto struct {
	// reason is the text that was given on the cluster, as one line.
	// +required
	// +kubebuilder:validation:MaxLength=256
	Reason string `json:"reason"`
	// until is when it lapses. It is absent if it lasts until it is lifted.
	// +optional
	Until *metav1.Time `json:"until,omitempty"`
}
