package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Metrics must all be within their limits.
// +listType=map
// +listMapKey=name
// +kubebuilder:validation:MaxItems=8
type Metrics []Metric

// Metric is a PromQL query with limits on its result. The query must give one series,
// or a scalar. No data, several series, NaN or an error never passes.
type Metric struct {
	// name identifies the metric in messages.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`

	// address is that of a server with Prometheus' query API, without /api/v1.
	// +required
	// +kubebuilder:validation:MaxLength=512
	Address string `json:"address"`

	// secretRef names a Secret in the namespace of whoever asks, the hub or the agent. Its entries
	// are token, or username and password; ca.crt; and tenant, which is sent as X-Scope-OrgID.
	// +optional
	SecretRef *SecretReference `json:"secretRef,omitempty"`

	// query is the PromQL. In a wave's gate it may hold a profile's expressions, whose results stay values.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	Query string `json:"query"`

	// min is the lowest result that passes. A metric has min, max or both.
	// +optional
	Min *float64 `json:"min,omitempty"`

	// max is the highest result that passes.
	// +optional
	Max *float64 `json:"max,omitempty"`
}

// Verdict is what a reading of a metric says.
// +kubebuilder:validation:Enum=Failing;Unknown;Passing
type Verdict string

// The verdicts, the worst first.
const (
	VerdictFailing Verdict = "Failing"
	VerdictUnknown Verdict = "Unknown"
	VerdictPassing Verdict = "Passing"
)

// MaxGateReadings bounds the readings that a rollout's status has of one gate.
const MaxGateReadings = 20

// GateStatus is what one gate of a wave has read. It is written when a verdict changes, and not for each new value.
type GateStatus struct {
	// wave is the wave's name.
	// +required
	Wave string `json:"wave"`

	// name is the gate's.
	// +required
	Name string `json:"name"`

	// limit gives its min and max in words.
	// +required
	Limit string `json:"limit"`

	// readings are those of 20 clusters, the worst first.
	// +required
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=20
	Readings []GateReading `json:"readings"`
}

// GateReading is a gate's result for one cluster.
type GateReading struct {
	// cluster is its name.
	// +required
	Cluster string `json:"cluster"`

	// verdict is Passing, Failing or Unknown.
	// +required
	Verdict Verdict `json:"verdict"`

	// result is the number that was read, or why there is none.
	// +required
	// +kubebuilder:validation:MaxLength=256
	Result string `json:"result"`

	// at is the time that it is for.
	// +required
	At metav1.Time `json:"at"`
}

// Reasons that metrics give.
const (
	ReasonMetricFailed     Reason = "MetricFailed"
	ReasonMetricUnknown    Reason = "MetricUnknown"
	ReasonWaitingForMetric Reason = "WaitingForMetric"
)
