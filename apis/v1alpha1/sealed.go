package v1alpha1

const (
	// RecipientAnnotation holds, on an agent's Lease, the Recipient to which the hub seals Secrets for its cluster.
	RecipientAnnotation = GroupName + "/recipient"

	// LeaveProfileAnnotation takes a pin out of its profile, whatever its value. Admission
	// removes spec.profile and spec.offer, and the annotation with them.
	LeaveProfileAnnotation = GroupName + "/leave-profile"

	// CopyPrefix begins the name of each of the hub's copies of a Secret.
	CopyPrefix = "pinion-copy-"
	// CopyKey is the entry of such a copy that has the values.
	CopyKey = "values.yaml"

	// MaxSealedBytes bounds the Secrets of one order together, before they are sealed.
	MaxSealedBytes = 256 << 10
)

// Recipient is the public half of an agent's sealing key: an X25519 recipient of age.
// +kubebuilder:validation:MaxLength=128
type Recipient string

// Sealed is the content of a Secret on the hub, which only one cluster's agent can read.
// It is absent while the hub knows no recipient for that cluster.
type Sealed struct {
	// recipient is the one that data is sealed to.
	// +optional
	Recipient Recipient `json:"recipient,omitempty"`

	// source changes when the hub's Secret does. It is not derived from the content.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	Source string `json:"source,omitempty"`

	// data is the content, encrypted with age.
	// +optional
	Data []byte `json:"data,omitempty"`

	// problem says why there is no data.
	// +optional
	Problem *SealProblem `json:"problem,omitempty"`
}

// SealProblem says why the hub could not seal a Secret. An agent that needs the Secret waits with these words.
type SealProblem struct {
	// reason is SecretUnusable or WaitingForKey.
	// +required
	Reason Reason `json:"reason"`

	// message gives the cause and the next step.
	// +required
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message"`
}

// PullSecretReference names the Secret with which a chart is pulled.
type PullSecretReference struct {
	SecretReference `json:",inline"`

	// distribute makes the hub send the Secret, sealed, to each cluster that
	// pins or checks a chart that it is for. Otherwise each agent reads it from
	// its own namespace. It can be changed on a release that exists.
	// +optional
	Distribute bool `json:"distribute,omitempty"`
}

// DistributesSecret reports whether the hub sends the source's pull Secret to the clusters.
func (s ChartSource) DistributesSecret() bool { return s.SecretRef != nil && s.SecretRef.Distribute }

// SameLogin reports whether two sources are pulled with the same entries of the same Secret.
func (s ChartSource) SameLogin(other ChartSource) bool {
	return s.Repository == other.Repository && s.Chart == other.Chart && s.SecretRef != nil && other.SecretRef != nil && s.SecretRef.Name == other.SecretRef.Name
}

// PullsChart reports whether the order has a chart that the agent may have to pull.
func (s *AddOnOrderSpec) PullsChart() bool { return s.Action != ActionUninstall && s.Helm != nil }

// NeedsPullSecret reports whether the order is to carry its chart's pull Secret.
func (s *AddOnOrderSpec) NeedsPullSecret() bool { return s.PullsChart() && s.Helm.DistributesSecret() }

// PullSources returns where the order's chart is pulled from: its mirrors in order, and last its own source.
func (s *AddOnOrderSpec) PullSources() (sources []ChartSource) {
	if !s.PullsChart() {
		return nil
	}
	for _, mirror := range s.Mirrors {
		sources = append(sources, mirror.Source())
	}
	return append(sources, s.Helm.ChartSource)
}

// SealedLogin returns what the order has of the pull Secret for its source or one of its mirrors, or nil.
func (s *AddOnOrderSpec) SealedLogin(source ChartSource) *Sealed {
	if s.NeedsPullSecret() && s.Helm.SameLogin(source) {
		return s.PullSecret
	}
	for _, mirror := range s.Mirrors {
		if mirror.Source().DistributesSecret() && mirror.Source().SameLogin(source) {
			return mirror.PullSecret
		}
	}
	return nil
}

// SealedCopy returns what the order has of a copy of a Secret, or nil.
func (s *AddOnOrderSpec) SealedCopy(name string) *Sealed {
	for _, secret := range s.Secrets {
		if secret.Copy == name {
			return secret.Sealed
		}
	}
	return nil
}
