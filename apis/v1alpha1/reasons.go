package v1alpha1

// Reason is a CamelCase word for why an object is in its state. The
// troubleshooting guide gives the remedy for each.
// +kubebuilder:validation:MaxLength=64
// +kubebuilder:validation:Pattern=`^[A-Z][A-Za-z0-9]*$`
type Reason string

// Reasons for which a request waits as Pending.
const (
	ReasonWaitingForAgent        Reason = "WaitingForAgent"
	ReasonWaitingForRelease      Reason = "WaitingForRelease"
	ReasonClusterNotFound        Reason = "ClusterNotFound"
	ReasonInvalidVersion         Reason = "InvalidVersion"
	ReasonUnknownVersion         Reason = "UnknownVersion"
	ReasonDeprecatedVersion      Reason = "DeprecatedVersion"
	ReasonInvalidValues          Reason = "InvalidValues"
	ReasonLocationChanged        Reason = "LocationChanged"
	ReasonLocationTaken          Reason = "LocationTaken"
	ReasonAgentTooOld            Reason = "AgentTooOld"
	ReasonDiverged               Reason = "Diverged"
	ReasonValuesWouldBeLost      Reason = "ValuesWouldBeLost"
	ReasonPatchesWouldBeLost     Reason = "PatchesWouldBeLost"
	ReasonValuesUnavailable      Reason = "ValuesUnavailable"
	ReasonWaitingForKey          Reason = "WaitingForKey"
	ReasonHelmReleaseBusy        Reason = "HelmReleaseBusy"
	ReasonInstalledVersionNeeded Reason = "InstalledVersionNeeded"
	ReasonAPIServerUnavailable   Reason = "APIServerUnavailable"
	ReasonRecordUnreadable       Reason = "RecordUnreadable"
	ReasonAddOnNotEnabled        Reason = "AddOnNotEnabled"
	ReasonAddOnNotOwned          Reason = "AddOnNotOwned"
	ReasonDataAtRisk             Reason = "DataAtRisk"
	ReasonInvalidConfig          Reason = "InvalidConfig"
	ReasonConfigChanged          Reason = "ConfigChanged"
	ReasonPullingChart           Reason = "PullingChart"
	ReasonRegistryUnavailable    Reason = "RegistryUnavailable"
	ReasonRegistryDenied         Reason = "RegistryDenied"
)

// Reasons for which a check holds a request back.
const (
	ReasonNoUpgradePath         Reason = "NoUpgradePath"
	ReasonRollbackTooFar        Reason = "RollbackTooFar"
	ReasonRollbackForbidden     Reason = "RollbackForbidden"
	ReasonUnsupportedKubernetes Reason = "UnsupportedKubernetes"
	ReasonVersionSkew           Reason = "VersionSkew"
	ReasonStaleValues           Reason = "StaleValues"
	ReasonRequirementNotMet     Reason = "RequirementNotMet"
	ReasonRequiredByAnother     Reason = "RequiredByAnother"
	ReasonWaitingForRequirement Reason = "WaitingForRequirement"
	ReasonWaitingForDependant   Reason = "WaitingForDependant"
	ReasonUninstallOnly         Reason = "UninstallOnly"
	ReasonWaitingForTurn        Reason = "WaitingForTurn"
	ReasonReplanning            Reason = "Replanning"
	ReasonChecksFailed          Reason = "ChecksFailed"
	ReasonPullingImages         Reason = "PullingImages"
)

// Reasons for which a request waits for its time.
const (
	ReasonNotBefore       Reason = "NotBefore"
	ReasonOutsideWindow   Reason = "OutsideWindow"
	ReasonExcluded        Reason = "Excluded"
	ReasonInvalidSchedule Reason = "InvalidSchedule"
	ReasonVetoed          Reason = "Vetoed"
)

// Reasons that an attempt gives while it is InProgress.
const (
	ReasonApplying            Reason = "Applying"
	ReasonUpgradingNodes      Reason = "UpgradingNodes"
	ReasonNodesLeftOut        Reason = "NodesLeftOut"
	ReasonWaitingForOCM       Reason = "WaitingForOCM"
	ReasonWaitingForHooks     Reason = "WaitingForHooks"
	ReasonWaitingForWorkloads Reason = "WaitingForWorkloads"
	ReasonStabilizing         Reason = "Stabilizing"
)

// Reasons with which an attempt ends.
const (
	ReasonRolledOut       Reason = "RolledOut"
	ReasonAdopted         Reason = "Adopted"
	ReasonUpToDate        Reason = "UpToDate"
	ReasonChecksPassed    Reason = "ChecksPassed"
	ReasonUninstalled     Reason = "Uninstalled"
	ReasonSuperseded      Reason = "Superseded"
	ReasonChartNotFound   Reason = "ChartNotFound"
	ReasonInvalidChart    Reason = "InvalidChart"
	ReasonRenderFailed    Reason = "RenderFailed"
	ReasonApplyFailed     Reason = "ApplyFailed"
	ReasonHookFailed      Reason = "HookFailed"
	ReasonWorkloadsFailed Reason = "WorkloadsFailed"
	ReasonOutage          Reason = "Outage"
	ReasonTimedOut        Reason = "TimedOut"
)

// Reasons of a pin's Available and Reachable conditions.
const (
	ReasonHealthy        Reason = "Healthy"
	ReasonUnhealthy      Reason = "Unhealthy"
	ReasonHealthUnknown  Reason = "HealthUnknown"
	ReasonNotInstalled   Reason = "NotInstalled"
	ReasonDrifted        Reason = "Drifted"
	ReasonNotReported    Reason = "NotReported"
	ReasonAgentReporting Reason = "AgentReporting"
	ReasonAgentSilent    Reason = "AgentSilent"
)

// Reasons that only releases, catalogs and schedules give.
const (
	ReasonInForce          Reason = "InForce"
	ReasonResolved         Reason = "Resolved"
	ReasonInvalidRelease   Reason = "InvalidRelease"
	ReasonDuplicateVersion Reason = "DuplicateVersion"
	ReasonAllSucceeded     Reason = "AllSucceeded"
	ReasonClustersChanging Reason = "ClustersChanging"
	ReasonClustersFailed   Reason = "ClustersFailed"
	ReasonClustersSilent   Reason = "ClustersSilent"
	ReasonListed           Reason = "Listed"
	ReasonReleaseRefused   Reason = "ReleaseRefused"
	ReasonInvalidCatalog   Reason = "InvalidCatalog"
)

// Reasons of a rollout, and of the clusters that it notes.
const (
	ReasonScheduled          Reason = "Scheduled"
	ReasonCheckingClusters   Reason = "CheckingClusters"
	ReasonRollingOut         Reason = "RollingOut"
	ReasonWaitingForApproval Reason = "WaitingForApproval"
	ReasonWaitingForClusters Reason = "WaitingForClusters"
	ReasonEmptyWave          Reason = "EmptyWave"
	ReasonPaused             Reason = "Paused"
	ReasonInvalidRollout     Reason = "InvalidRollout"
	ReasonTooManyFailures    Reason = "TooManyFailures"
	ReasonAborted            Reason = "Aborted"
	ReasonRestored           Reason = "Restored"
	ReasonCompleted          Reason = "Completed"
	ReasonHeld               Reason = "Held"
	ReasonInNoWave           Reason = "InNoWave"
	ReasonNotPinned          Reason = "NotPinned"
	ReasonAhead              Reason = "Ahead"
)

// What a rollout through Git waits for, and why a pin is not moved there.
const (
	ReasonWaitingForGit     Reason = "WaitingForGit"
	ReasonWaitingForMerge   Reason = "WaitingForMerge"
	ReasonWaitingForRollout Reason = "WaitingForRollout"
	ReasonGitUnavailable    Reason = "GitUnavailable"
	ReasonGitDenied         Reason = "GitDenied"
	ReasonGitPushRefused    Reason = "GitPushRefused"
	ReasonInvalidRepository Reason = "InvalidRepository"
	ReasonNotInGit          Reason = "NotInGit"
	ReasonOwnedByGitOps     Reason = "OwnedByGitOps"
)

// Reasons of an event sink.
const (
	ReasonDelivering      Reason = "Delivering"
	ReasonInvalidSink     Reason = "InvalidSink"
	ReasonSinkUnavailable Reason = "SinkUnavailable"
	ReasonSinkRefused     Reason = "SinkRefused"
)

// Reasons about signatures. A release has the first three, and a catalog the last.
const (
	ReasonNotSigned          Reason = "NotSigned"
	ReasonUntrustedSignature Reason = "UntrustedSignature"
	ReasonSignerUnusable     Reason = "SignerUnusable"
	ReasonRunsUntrusted      Reason = "RunsUntrusted"
)
