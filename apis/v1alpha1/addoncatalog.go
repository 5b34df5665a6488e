package v1alpha1

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// DiscoveredLabel is "true" on the releases that a catalog's discover created.
	DiscoveredLabel = GroupName + "/discovered"
	// AutomaticLabel is "true" on the rollouts that a catalog's autoUpgrade or a profile's rollout created.
	AutomaticLabel = GroupName + "/automatic"
	// AutoUpgradeLabel says why a catalog's autoUpgrade created a rollout: [AutoUpgradeNewVersion] or [AutoUpgradeCatchUp].
	AutoUpgradeLabel = GroupName + "/auto-upgrade"

	// ConditionDiscoveryReady is true while the source in a catalog's discover can be read, and its releases created.
	ConditionDiscoveryReady = "DiscoveryReady"
	// ConditionAutoUpgradeReady is true while a catalog's autoUpgrade is in force.
	ConditionAutoUpgradeReady = "AutoUpgradeReady"
)

// The values of [AutoUpgradeLabel].
const (
	// AutoUpgradeNewVersion is for the one rollout of a version through all of the template's waves, which can prove it.
	AutoUpgradeNewVersion = "new-version"
	// AutoUpgradeCatchUp is for a rollout of a proven version to clusters that have missed it.
	AutoUpgradeCatchUp = "catch-up"
)

// CatchesUp reports whether a rollout brings a proven version to clusters that have missed it.
func (r *AddOnRollout) CatchesUp() bool { return r.Labels[AutoUpgradeLabel] == AutoUpgradeCatchUp }

// Bounds on discovery and automatic upgrades.
const (
	DefaultDiscoveryInterval = 10 * time.Minute
	MinDiscoveryInterval     = 5 * time.Second
	MaxDiscoveryInterval     = 24 * time.Hour
	// MaxDiscovered is how many of a source's versions, from the highest down, get a release.
	MaxDiscovered = 100
	// MaxSpentVersions bounds the versions that a catalog remembers as spent.
	MaxSpentVersions = 200
	// MaxRecommendations bounds the lines of a catalog's recommendations.
	MaxRecommendations = 32
)

// AddOnCatalog holds one add-on's fleet-wide settings, and sums up its
// clusters. It has the add-on's name, and the hub creates it when it is missing.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=pinion
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Latest,type=string,JSONPath=`.status.latestVersion`
// +kubebuilder:printcolumn:name=Clusters,type=integer,JSONPath=`.status.clusters.total`
// +kubebuilder:printcolumn:name=Succeeded,type=integer,JSONPath=`.status.clusters.succeeded`
// +kubebuilder:printcolumn:name=In-Progress,type=integer,JSONPath=`.status.clusters.inProgress`
// +kubebuilder:printcolumn:name=Pending,type=integer,JSONPath=`.status.clusters.pending`
// +kubebuilder:printcolumn:name=Failed,type=integer,JSONPath=`.status.clusters.failed`
// +kubebuilder:printcolumn:name=Unreachable,type=integer,JSONPath=`.status.clusters.unreachable`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type AddOnCatalog struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec holds the add-on's fleet-wide settings.
	// +optional
	Spec AddOnCatalogSpec `json:"spec,omitzero"`

	// status counts the add-on's clusters by state and by version. Its
	// conditions also include DiscoveryReady and AutoUpgradeReady, which say whether
	// discover and autoUpgrade work, while those are set. With signatures, SignaturesReady
	// says whether every chart that runs has a trusted one.
	// +optional
	// +kubebuilder:default={observedGeneration:-1}
	Status AddOnCatalogStatus `json:"status,omitzero"`
}

// AddOnCatalogSpec holds an add-on's fleet-wide settings.
// +kubebuilder:validation:XValidation:rule="has(self.hubVersion) || !has(self.maxMinorSkew)",message="maxMinorSkew counts from hubVersion: set that too"
type AddOnCatalogSpec struct {
	// hubVersion is the version of the add-on's own hub controller. No cluster
	// may be pinned to a newer one. For the klusterlet, status.hubVersion counts
	// too, and the lower one wins.
	// +optional
	HubVersion Version `json:"hubVersion,omitempty"`

	// maxMinorSkew is how many minor versions behind hubVersion a cluster may be
	// newly pinned. An earlier major version is always too far.
	// +optional
	// +kubebuilder:validation:Minimum=0
	MaxMinorSkew *int32 `json:"maxMinorSkew,omitempty"`

	// rollback says when a cluster may go to a lower version: Any time (the
	// default), only to its Previous version, or only AfterFailure, which is
	// while its latest request has failed or it is unhealthy.
	// +optional
	Rollback RollbackPolicy `json:"rollback,omitempty"`

	// recommended gives a version for each range of Kubernetes versions. The first that fits counts.
	// If it is absent and discover is set, the hub works the list out from the releases, in the status.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Recommended []Recommendation `json:"recommended,omitempty"`

	// signatures lists who may sign the add-on's charts. No cluster is moved to a release until one
	// of them has signed its digest, except back to one that it has run. A change moves
	// nothing. Releases that are not charts need no signature.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	Signatures []TrustedSigner `json:"signatures,omitempty"`

	// discover creates a release for each version that appears in a chart source.
	// It has the fields of a release's helm, of which digest must be left out.
	// An edit applies to later releases only.
	// +optional
	Discover *Discovery `json:"discover,omitempty"`

	// autoUpgrade creates a rollout for each new release, and brings the clusters that
	// have missed one up to a proven version. It is off unless set.
	// +optional
	AutoUpgrade *AutoUpgrade `json:"autoUpgrade,omitempty"`
}

// Discovery is a chart source to watch, and the delivery of the releases that
// are made from it. An edit applies to later releases only.
type Discovery struct {
	HelmDelivery `json:",inline"`

	// ignoreDrift is copied to each new release.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	IgnoreDrift []IgnoredFields `json:"ignoreDrift,omitempty"`

	// verify is copied into each new release.
	// +optional
	Verify Verification `json:"verify,omitzero"`

	// versions is the range that gets releases: its highest 100 versions do.
	// Absent means any.
	// +optional
	Versions Range `json:"versions,omitempty"`

	// interval is the time between listings, from 5s to 24h. Absent means 10m.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h))+$`
	Interval *metav1.Duration `json:"interval,omitempty"`
}

// AutoUpgrade says which new releases are rolled out unasked, and how.
type AutoUpgrade struct {
	// level is how far a cluster may move from the version that it is pinned to.
	// From 1.2.3, Patch goes to 1.2.x, Minor to 1.x, and Major to any higher version.
	// +required
	Level UpgradeLevel `json:"level"`

	// prereleases also takes versions such as 1.2.3-rc.1.
	// +optional
	Prereleases bool `json:"prereleases,omitempty"`

	// rollout is the template of each rollout.
	// +required
	Rollout RolloutTemplate `json:"rollout"`
}

// UpgradeLevel is the most significant part of a version that may change.
// +kubebuilder:validation:Enum=Patch;Minor;Major
type UpgradeLevel string

// The levels.
const (
	LevelPatch UpgradeLevel = "Patch"
	LevelMinor UpgradeLevel = "Minor"
	LevelMajor UpgradeLevel = "Major"
)

// SpentVersion is a version that automatic upgrades will not run through the fleet again.
type SpentVersion struct {
	// version is the add-on's version.
	// +required
	Version Version `json:"version"`
	// cause is Started if it has had its automatic rollout. It is Aborted, Failed
	// or Undone if that happened to any rollout of it, whoever created that.
	// +required
	Cause SpentCause `json:"cause"`
	// rollout names the rollout that shows it, which may since have been deleted.
	// +required
	// +kubebuilder:validation:MaxLength=253
	Rollout string `json:"rollout"`
	// proven is true if its automatic rollout passed every wave with no failure, and
	// the cause is still Started. Clusters that have missed it catch up to it.
	// +optional
	Proven bool `json:"proven,omitempty"`
}

// SpentCause says why a version is spent.
// +kubebuilder:validation:Enum=Started;Aborted;Failed;Undone
type SpentCause string

// The causes.
const (
	SpentStarted SpentCause = "Started"
	SpentAborted SpentCause = "Aborted"
	SpentFailed  SpentCause = "Failed"
	SpentUndone  SpentCause = "Undone"
)

// Recommendation is the version to run on some versions of Kubernetes.
type Recommendation struct {
	// kubernetesVersion is a range, such as "1.31.x". Absent means any.
	// +optional
	KubernetesVersion Range `json:"kubernetesVersion,omitempty"`

	// version is the add-on's version.
	// +required
	Version Version `json:"version"`
}

// RollbackPolicy says when a cluster may go to a lower version.
// +kubebuilder:validation:Enum=Any;Previous;AfterFailure
type RollbackPolicy string

// The rollback policies.
const (
	RollbackAny          RollbackPolicy = "Any"
	RollbackPrevious     RollbackPolicy = "Previous"
	RollbackAfterFailure RollbackPolicy = "AfterFailure"
)

// AddOnCatalogStatus counts an add-on's clusters.
type AddOnCatalogStatus struct {
	Observed `json:",inline"`

	// hubVersion is, for the klusterlet alone, the version of OCM that the hub's
	// ClusterManager runs. It is absent if the tag of its image is no version.
	// +optional
	HubVersion Version `json:"hubVersion,omitempty"`

	// latestVersion is the highest version that is not deprecated. It is a
	// prerelease only if there is nothing else.
	// +optional
	LatestVersion Version `json:"latestVersion,omitempty"`

	// clusters counts the pins by state. The parts sum to total.
	// +optional
	Clusters ClusterCounts `json:"clusters"`

	// versions counts the clusters by current version, lowest first. Past 50
	// versions, those that the fewest clusters run are left out.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=50
	Versions []VersionCount `json:"versions,omitempty"`

	// recommended stands in for the spec's, if that is absent and discover is set: the highest
	// usable release for each range of Kubernetes versions that the releases have.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Recommended []Recommendation `json:"recommended,omitempty"`

	// spentVersions are the highest 200 versions that automatic upgrades will not
	// run again, lowest first. Once it is full, no lower version is run either.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=200
	SpentVersions []SpentVersion `json:"spentVersions,omitempty"`
}

// ClusterCounts counts pins by state. Each pin counts once.
type ClusterCounts struct {
	// total is the number of pins.
	// +required
	Total int32 `json:"total"`
	// succeeded counts the reachable clusters whose latest request succeeded.
	// +required
	Succeeded int32 `json:"succeeded"`
	// inProgress counts the reachable clusters that are changing.
	// +required
	InProgress int32 `json:"inProgress"`
	// pending counts the reachable clusters whose latest request has not started.
	// +required
	Pending int32 `json:"pending"`
	// failed counts the reachable clusters whose latest request failed.
	// +required
	Failed int32 `json:"failed"`
	// unreachable counts the clusters whose agent is silent, whatever their state.
	// +required
	Unreachable int32 `json:"unreachable"`
}

// VersionCount is the number of clusters that run a version.
type VersionCount struct {
	// version is the clusters' currentVersion.
	// +required
	Version Version `json:"version"`
	// clusters is how many run it.
	// +required
	Clusters int32 `json:"clusters"`
}

// AddOnCatalogList is a list of AddOnCatalogs.
// +kubebuilder:object:root=true
type AddOnCatalogList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []AddOnCatalog `json:"items"`
}

// Release returns the release that discovery makes for a version, before its digest is resolved.
func (d *Discovery) Release(addOn string, version Version) AddOnReleaseSpec {
	d = d.DeepCopy()
	return AddOnReleaseSpec{AddOn: addOn, Version: version, Helm: &d.HelmDelivery, IgnoreDrift: d.IgnoreDrift, Verify: d.Verify}
}
