package v1alpha1

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Version is one exact semantic version, such as 1.2.3, 1.2.3-rc.1 or
// 1.2.3+build.5. A leading "v" makes no difference, nor do zeros as in 25.08.0;
// build metadata does.
// +kubebuilder:validation:MaxLength=128
type Version string

// Range is a set of versions, such as ">=1.2.0 <2.0.0", "1.31.x" or
// "^1.4.0 || ^2.0.0". An absent range means any version.
// +kubebuilder:validation:MaxLength=256
type Range string

// MaxRangeBytes bounds a [Range].
const MaxRangeBytes = 256

// Digest identifies a chart by its content.
// +kubebuilder:validation:MaxLength=71
// +kubebuilder:validation:XValidation:rule="self.matches('^sha256:[0-9a-f]{64}$')",message="must be sha256: followed by 64 lower-case hexadecimal digits"
type Digest string

// AttemptID identifies one request. Asking for the same version twice makes two.
// +kubebuilder:validation:MaxLength=64
type AttemptID string

// Request returns the request that an attempt belongs to. Each hop but the last
// has an attempt of its own, which is the request's with a suffix.
func (id AttemptID) Request() AttemptID {
	request, _, _ := strings.Cut(string(id), ".")
	return AttemptID(request)
}

// Target is a hash of what is to be installed.
// +kubebuilder:validation:MaxLength=64
type Target string

// Operation is the kind of change that a request makes.
// +kubebuilder:validation:Enum=Install;Upgrade;Rollback;Reconfigure;Uninstall
type Operation string

// The operations.
const (
	OperationInstall     Operation = "Install"
	OperationUpgrade     Operation = "Upgrade"
	OperationRollback    Operation = "Rollback"
	OperationReconfigure Operation = "Reconfigure"
	OperationUninstall   Operation = "Uninstall"
)

// State is how far a request has come.
// +kubebuilder:validation:Enum=Pending;InProgress;Succeeded;Failed;Superseded
type State string

// The states. Only a request that a later one replaced is Superseded, so a
// pin shows that state in its history alone.
const (
	StatePending    State = "Pending"
	StateInProgress State = "InProgress"
	StateSucceeded  State = "Succeeded"
	StateFailed     State = "Failed"
	StateSuperseded State = "Superseded"
)

// Final reports whether a request in this state has ended.
func (s State) Final() bool {
	return s == StateSucceeded || s == StateFailed || s == StateSuperseded
}

// FailurePolicy says what follows a failed attempt.
// +kubebuilder:validation:Enum=Rollback;Hold
type FailurePolicy string

// The failure policies.
const (
	FailureRollback FailurePolicy = "Rollback"
	FailureHold     FailurePolicy = "Hold"
)

// The condition types.
const (
	// ConditionReady is true when an object has reached what its spec asks for.
	ConditionReady = "Ready"
	// ConditionReconciling is true while Pinion works, or waits for something that needs no person.
	ConditionReconciling = "Reconciling"
	// ConditionStalled is true when nothing more will happen until a person acts.
	ConditionStalled = "Stalled"
	// ConditionAvailable is true while the add-on's workloads are healthy.
	ConditionAvailable = "Available"
	// ConditionDrifted is present, and true, while the add-on differs from what Pinion applied.
	ConditionDrifted = "Drifted"
	// ConditionReachable is true while the hub hears from the cluster's agent.
	ConditionReachable = "Reachable"
)

// Limits on what a spec may hold and a status may show.
const (
	// MaxValuesBytes bounds the values of a release, and of a pin, as JSON.
	MaxValuesBytes = 256 << 10
	// MaxMessageBytes bounds each message in a status.
	MaxMessageBytes = 1024
	// MaxHistory bounds a pin's history.
	MaxHistory = 10
	// MaxKept bounds the objects that a status lists as kept.
	MaxKept = 20
	// MaxCatalogVersions bounds the versions that a catalog's status lists.
	MaxCatalogVersions = 50
)

// SecretReference names a Secret in Pinion's own namespace.
type SecretReference struct {
	// name is the Secret's name.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	Name string `json:"name"`
}

// ValuesReference names Helm values held in a Secret.
type ValuesReference struct {
	SecretReference `json:",inline"`

	// key is the Secret's entry that holds the values, as YAML.
	// +optional
	// +kubebuilder:default=values.yaml
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Key string `json:"key,omitempty"`
}

// Recovery describes the automatic rollback that followed a failed attempt.
type Recovery struct {
	// toVersion is the last good version, to which the agent went back.
	// +required
	ToVersion Version `json:"toVersion"`

	// state is InProgress, Succeeded, Failed, or Superseded by a new request.
	// +required
	State State `json:"state"`

	// message says what the rollback waits for, or why it failed.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message,omitempty"`

	// startedAt is when the rollback began.
	// +optional
	StartedAt *metav1.Time `json:"startedAt,omitempty"`

	// completedAt is when the rollback ended.
	// +optional
	CompletedAt *metav1.Time `json:"completedAt,omitempty"`
}

// Running reports whether a recovery exists and has not ended.
func (r *Recovery) Running() bool { return r != nil && r.State == StateInProgress }

// Kept lists the CRDs, volumes, volume claims and namespaces that the installed
// version no longer has, and that Pinion left in place.
type Kept struct {
	// total is the exact number of kept objects.
	// +required
	// +kubebuilder:validation:Minimum=1
	Total int32 `json:"total"`

	// objects names the first 20 of them, each as "Kind name" or "Kind namespace/name".
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=20
	// +kubebuilder:validation:items:MaxLength=400
	Objects []string `json:"objects,omitempty"`
}

// Observed is the part of a status that kstatus reads.
type Observed struct {
	// observedGeneration is the generation of the spec that this status describes.
	// It is -1 until there is a first status.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// conditions include Ready (the spec is met), Reconciling (work goes on
	// unaided) and Stalled (a person must act). An order has the last two only
	// while they are true.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=16
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}
