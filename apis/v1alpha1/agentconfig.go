package v1alpha1

// AgentConfigID stands for the content of an AddOnDeploymentConfig of Pinion's
// agent. It is the name of the hub's copy of that content, or NoAgentConfig. The
// content stays out of orders, because it may hold a proxy's password.
// +kubebuilder:validation:MaxLength=63
type AgentConfigID string

// NoAgentConfig stands for the agent's defaults, which need no copy.
const NoAgentConfig AgentConfigID = "none"

// AgentConfigPrefix starts the name of each such copy.
const AgentConfigPrefix = AgentName + "-copy-"

// AgentConfigs follows a configuration of Pinion's agent from its edit to the
// cluster. All are absent until the hub has read the cluster's configuration.
type AgentConfigs struct {
	// wanted is what the cluster's AddOnDeploymentConfig says now. When it differs
	// from ordered, the pin makes a new request.
	// +optional
	Wanted AgentConfigID `json:"wanted,omitempty"`

	// ordered is what the order's attempt applies.
	// +optional
	Ordered AgentConfigID `json:"ordered,omitempty"`

	// selected is the one to deliver, with the selected version.
	// +optional
	Selected AgentConfigID `json:"selected,omitempty"`

	// fallback is the last good one, which a recovery selects.
	// +optional
	Fallback AgentConfigID `json:"fallback,omitempty"`
}
