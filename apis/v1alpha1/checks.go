package v1alpha1

import "slices"

// Check is the name of something that Pinion looks at before a step. A finding
// carries it, and a pin's waive accepts findings by it.
// +kubebuilder:validation:MaxLength=64
// +kubebuilder:validation:Pattern=`^[A-Z][A-Za-z0-9]*$`
type Check string

// The hub's checks. Each is also the reason of the wait that it causes.
const (
	CheckNoUpgradePath         = Check(ReasonNoUpgradePath)
	CheckRollbackTooFar        = Check(ReasonRollbackTooFar)
	CheckUnsupportedKubernetes = Check(ReasonUnsupportedKubernetes)
	CheckStaleValues           = Check(ReasonStaleValues)
	CheckRequirementNotMet     = Check(ReasonRequirementNotMet)
	CheckRequiredByAnother     = Check(ReasonRequiredByAnother)
	CheckWaitingForTurn        = Check(ReasonWaitingForTurn)
)

// The checks of readiness, which run in both modes.
const (
	CheckChartUnusable  Check = "ChartUnusable"
	CheckDryRunRefused  Check = "DryRunRefused"
	CheckAPINotServed   Check = "APINotServed"
	CheckNothingToAdopt Check = "NothingToAdopt"
	CheckOwnedByAnother Check = "OwnedByAnother"
	CheckNodeNotReady   Check = "NodeNotReady"
	CheckLowDisk        Check = "LowDisk"
	CheckDiskUnknown    Check = "DiskUnknown"
	CheckImageNotPulled Check = "ImageNotPulled"
	CheckNoPodsLeft     Check = "NoPodsLeft"
	CheckPatchUnmatched Check = "PatchUnmatched"
	CheckPatchFailed    Check = "PatchFailed"
)

// The checks of an add-on that OCM delivers. ManifestsUnknown only warns.
const (
	CheckTemplateUnusable Check = "TemplateUnusable"
	CheckManifestsUnknown Check = "ManifestsUnknown"
)

// The checks on data, which run in both modes. KeyReplaced and ResourceDeleted block.
const (
	CheckDataLeftBehind  Check = "DataLeftBehind"
	CheckDataTakenOver   Check = "DataTakenOver"
	CheckKeyReplaced     Check = "KeyReplaced"
	CheckResourceDeleted Check = "ResourceDeleted"
)

// The checks on CRDs, which run in both modes.
const (
	CheckStoredVersionDropped Check = "StoredVersionDropped"
	CheckScopeChanged         Check = "ScopeChanged"
	CheckFieldRemoved         Check = "FieldRemoved"
	CheckFieldRetyped         Check = "FieldRetyped"
	CheckFieldRequired        Check = "FieldRequired"
	CheckCRDLeftAlone         Check = "CRDLeftAlone"
)

// The checks of safety and availability, which run in Online mode.
const (
	CheckUnmanagedPod        Check = "UnmanagedPod"
	CheckSingleReplica       Check = "SingleReplica"
	CheckSingleNodeDaemonSet Check = "SingleNodeDaemonSet"
	CheckEmptyDir            Check = "EmptyDir"
	CheckHostPath            Check = "HostPath"
	CheckLocalVolume         Check = "LocalVolume"
	CheckSingleControlPlane  Check = "SingleControlPlane"
	CheckSingleWorker        Check = "SingleWorker"
	CheckIngressNode         Check = "IngressNode"
	CheckStorageNode         Check = "StorageNode"
	CheckDisruptionBudget    Check = "DisruptionBudget"
)

// CheckEtcdQuorum runs in both modes, and on the way back from a failure too.
const CheckEtcdQuorum Check = "EtcdQuorum"

// Checks lists every check that a pin may waive.
var Checks = []Check{
	CheckNoUpgradePath, CheckRollbackTooFar, CheckUnsupportedKubernetes, CheckStaleValues,
	CheckRequirementNotMet, CheckRequiredByAnother, CheckWaitingForTurn,
	CheckChartUnusable, CheckDryRunRefused, CheckAPINotServed, CheckOwnedByAnother, CheckNothingToAdopt,
	CheckNodeNotReady, CheckLowDisk, CheckDiskUnknown, CheckImageNotPulled, CheckNoPodsLeft, CheckPatchUnmatched, CheckPatchFailed,
	CheckAdoptionRestarts,
	CheckTemplateUnusable, CheckManifestsUnknown,
	CheckDataLeftBehind, CheckDataTakenOver, CheckKeyReplaced, CheckResourceDeleted,
	CheckStoredVersionDropped, CheckScopeChanged, CheckFieldRemoved, CheckFieldRetyped, CheckFieldRequired, CheckCRDLeftAlone,
	CheckUnmanagedPod, CheckSingleReplica, CheckSingleNodeDaemonSet, CheckEmptyDir, CheckHostPath, CheckLocalVolume,
	CheckSingleControlPlane, CheckSingleWorker, CheckIngressNode, CheckStorageNode, CheckDisruptionBudget, CheckEtcdQuorum,
}

// Waivers are the checks whose findings a pin accepts.
// +listType=set
// +kubebuilder:validation:MaxItems=64
type Waivers []Check

// Has reports whether a check is waived.
func (w Waivers) Has(check Check) bool { return slices.Contains(w, check) }

// Severity says what a finding does to a step.
// +kubebuilder:validation:Enum=Blocking;Warning;Waived
type Severity string

// The severities, worst first.
const (
	SeverityBlocking Severity = "Blocking"
	SeverityWarning  Severity = "Warning"
	SeverityWaived   Severity = "Waived"
)

// Finding is something that would, or might, go wrong in a step.
type Finding struct {
	// name is the check that found it. Put it in spec.waive to accept it.
	// +required
	Name Check `json:"name"`

	// severity is Blocking (the step waits), Warning or Waived (it does not).
	// +required
	Severity Severity `json:"severity"`

	// object is what it is about, as "Kind name" or "Kind namespace/name".
	// +optional
	// +kubebuilder:validation:MaxLength=400
	Object string `json:"object,omitempty"`

	// node is the node whose drain it stands in the way of, if any.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Node string `json:"node,omitempty"`

	// message says what would go wrong.
	// +required
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message"`

	// remedy says what to do about it.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	Remedy string `json:"remedy,omitempty"`
}

// MaxFindings bounds the findings that a status lists.
const MaxFindings = 20

// Findings is what the checks before a step found.
type Findings struct {
	// total is the exact number of findings.
	// +required
	Total int32 `json:"total"`

	// blocking is how many of them hold the step back.
	// +required
	Blocking int32 `json:"blocking"`

	// items are the worst 20, with at least one of each name if they fit.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=20
	Items []Finding `json:"items,omitempty"`
}

// Mode says how much care a step takes of what else runs on the cluster.
// +kubebuilder:validation:Enum=Online;Offline
type Mode string

// The modes.
const (
	ModeOnline  Mode = "Online"
	ModeOffline Mode = "Offline"
)

// Disruption is what a release's upgrade does to a cluster.
// +kubebuilder:validation:Enum=None;Nodes
type Disruption string

// The disruptions.
const (
	DisruptionNone  Disruption = "None"
	DisruptionNodes Disruption = "Nodes"
)

// Care is how a pin wants its steps to be checked and carried out. Changing any
// of it needs the RBAC verb "configure".
type Care struct {
	// mode is Online or Offline. Offline runs no safety checks and drains no
	// node; the checks of readiness and of etcd's quorum still run. Absent means Online.
	// Changing it on a pin needs the RBAC verb "configure".
	// +optional
	Mode Mode `json:"mode,omitempty"`

	// waive lists, by name, the findings to accept, such as SingleReplica.
	// Changing it on a pin needs the RBAC verb "configure".
	// +optional
	Waive Waivers `json:"waive,omitempty"`

	// partialOK lets a node-by-node upgrade leave out the nodes that have
	// findings. The version is not current until they have it too.
	// Changing it on a pin needs the RBAC verb "configure".
	// +optional
	PartialOK bool `json:"partialOK,omitempty"`

	// prePull has a step's images pulled onto its nodes before it starts.
	// Changing it on a pin needs the RBAC verb "configure".
	// +optional
	PrePull bool `json:"prePull,omitempty"`

	// ingressNodes is a label selector for the nodes that take traffic from
	// outside. Absent means node-role.kubernetes.io/ingress.
	// Changing it on a pin needs the RBAC verb "configure".
	// +optional
	// +kubebuilder:validation:MaxLength=512
	IngressNodes string `json:"ingressNodes,omitempty"`

	// storageNodes is a label selector for the nodes that hold storage. Absent
	// means node-role.kubernetes.io/storage.
	// Changing it on a pin needs the RBAC verb "configure".
	// +optional
	// +kubebuilder:validation:MaxLength=512
	StorageNodes string `json:"storageNodes,omitempty"`
}

// HealthCheck judges objects of one kind, in place of kstatus. Each expression
// is CEL, with the object as self.
type HealthCheck struct {
	// apiVersion is the kind's group and version. It matches every version of the group.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=317
	APIVersion string `json:"apiVersion"`

	// kind is the kind to judge.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Kind string `json:"kind"`

	// succeeded is a CEL expression, with the object as self, that is true when
	// the object has reached its spec. Until then, and while a field that it
	// reads is absent, the object is in progress.
	// +required
	// +kubebuilder:validation:MaxLength=4096
	Succeeded string `json:"succeeded"`

	// failed is a CEL expression that is true when the object will never reach
	// its spec. The attempt then fails at once.
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	Failed string `json:"failed,omitempty"`

	// message is a CEL expression for a string that says how far the object has
	// come. By default it is taken from the object's own conditions.
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	Message string `json:"message,omitempty"`
}

// NodeProgress is how far a node-by-node upgrade has come.
type NodeProgress struct {
	// total is the number of nodes that run the add-on.
	// +required
	Total int32 `json:"total"`

	// updated is how many of them have the new version.
	// +required
	Updated int32 `json:"updated"`

	// leftOut is how many were left out for their findings.
	// +optional
	LeftOut int32 `json:"leftOut,omitempty"`

	// leftOutNames names the first 20 of those.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=20
	// +kubebuilder:validation:items:MaxLength=253
	LeftOutNames []string `json:"leftOutNames,omitempty"`
}

// DriftPolicy says what follows a change made behind Pinion's back.
// +kubebuilder:validation:Enum=Report;Correct
type DriftPolicy string

// The drift policies.
const (
	DriftReport  DriftPolicy = "Report"
	DriftCorrect DriftPolicy = "Correct"
)
