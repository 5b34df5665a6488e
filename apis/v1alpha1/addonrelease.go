package v1alpha1

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// AddOnRelease offers one version of an add-on to the fleet. Creating it
// changes no cluster. Its content is immutable, a second release of the same
// version is refused, and it cannot be deleted while a cluster runs it, or a
// pin or a profile names it. One that a GitOps tool owns can be, and goes once it is unused.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=pinion
// +kubebuilder:subresource:status
// +kubebuilder:selectablefield:JSONPath=.spec.addOn
// +kubebuilder:printcolumn:name=Add-on,type=string,JSONPath=`.spec.addOn`
// +kubebuilder:printcolumn:name=Version,type=string,JSONPath=`.spec.version`
// +kubebuilder:printcolumn:name=Deprecated,type=boolean,JSONPath=`.spec.deprecated`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=App-Version,type=string,priority=1,JSONPath=`.status.contents.appVersion`
// +kubebuilder:printcolumn:name=Signer,type=string,priority=1,JSONPath=`.status.signature.signer`
// +kubebuilder:printcolumn:name=Chart,type=string,priority=1,JSONPath=`.spec.helm.chart`
// +kubebuilder:printcolumn:name=Digest,type=string,priority=1,JSONPath=`.spec.helm.digest`
type AddOnRelease struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says which version this is and how it is delivered.
	// +required
	Spec AddOnReleaseSpec `json:"spec"`

	// status says whether clusters can be moved to this release.
	// +optional
	// +kubebuilder:default={observedGeneration:-1}
	Status AddOnReleaseStatus `json:"status,omitzero"`
}

// AddOnReleaseSpec is one version of an add-on.
// +kubebuilder:validation:XValidation:rule="[has(self.helm), has(self.configs), has(self.agent)].filter(set, set).size() == 1",message="a release needs exactly one delivery: set helm or configs"
// +kubebuilder:validation:XValidation:rule="has(self.agent) == (self.addOn == 'pinion-agent')",message="the name pinion-agent, and the field agent, are reserved for Pinion's own agent"
// +kubebuilder:validation:XValidation:rule="has(self.helm) || self.?disruption.orValue('None') == 'None'",message="disruption: Nodes needs a Helm release"
// +kubebuilder:validation:XValidation:rule="has(self.helm) || !has(self.minFreeDisk)",message="minFreeDisk needs a Helm release"
// +kubebuilder:validation:XValidation:rule="has(self.configs) || !has(self.configsDigest)",message="configsDigest belongs with configs"
// +kubebuilder:validation:XValidation:rule="has(self.helm) || !self.?verify.?helmTest.orValue(false)",message="verify.helmTest needs a Helm release: use verify.metrics"
// +kubebuilder:validation:XValidation:rule="!has(self.agent) || !has(self.verify)",message="Pinion's agent cannot verify itself: leave verify out, and give the rollout's waves gates"
type AddOnReleaseSpec struct {
	// addOn is the add-on's name, as its pins and ManagedClusterAddOns have it. Immutable.
	// +required
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')",message="must be lower-case letters, digits and hyphens, such as cert-manager"
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="is immutable: create another release"
	AddOn string `json:"addOn"`

	// version is the exact version, such as "1.10.0". For Helm it is the
	// chart's version. Immutable.
	// +required
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="is immutable: create another release"
	Version Version `json:"version"`

	// helm makes each cluster's agent install a chart. Immutable, except for
	// postHooks, skipSchemaValidation and secretRef.distribute, and that an absent
	// digest may be set once.
	// +optional
	Helm *HelmDelivery `json:"helm,omitempty"`

	// configs makes OCM deliver an add-on that it already knows. On each
	// cluster's ManagedClusterAddOn they replace the configs of the same kinds.
	// Immutable, as is every config named here.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=8
	Configs []ConfigReference `json:"configs,omitempty"`

	// configsDigest is a hash of those configs, which the hub sets if it is
	// absent. While they differ from it, no cluster is moved to this release.
	// +optional
	ConfigsDigest Digest `json:"configsDigest,omitempty"`

	// agent is a version of Pinion's own agent. Each hub creates the release
	// of its own version. Immutable.
	// +optional
	Agent *AgentDelivery `json:"agent,omitempty"`

	// kubernetesVersion is the range of Kubernetes versions that this release
	// runs on. A vendor's suffix, as in v1.30.2-eks-abc123, is ignored.
	// +optional
	KubernetesVersion Range `json:"kubernetesVersion,omitempty"`

	// upgradeFrom is the range of versions that can be upgraded straight to this
	// one. From any other, the hub walks the shortest chain of releases, each
	// healthy before the next; ties prefer higher versions.
	// +optional
	UpgradeFrom Range `json:"upgradeFrom,omitempty"`

	// rollbackTo is how far back one may go from this version, in one hop. A
	// failed upgrade from outside this range is held, not rolled back.
	// +optional
	RollbackTo Range `json:"rollbackTo,omitempty"`

	// requires lists the add-ons that must run on the cluster first, and that may
	// not leave their range while this version is there.
	// +optional
	// +listType=map
	// +listMapKey=addOn
	// +kubebuilder:validation:MaxItems=32
	Requires []Requirement `json:"requires,omitempty"`

	// priority orders the steps that could start on one cluster: lower goes
	// first, equal go together, and requires wins. Absent means 100.
	// +optional
	Priority *int32 `json:"priority,omitempty"`

	// versionedValues are the dotted paths of the values that name a version.
	// A pin that overrides one must restate that for each version, in valuesFor.
	// Absent means every key named image, tag, digest or source, or ending in
	// Image, Tag or Digest.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=64
	VersionedValues []ValuePath `json:"versionedValues,omitempty"`

	// valueMigrations rename or drop keys, in order, in the values of every pin
	// that moves to this version or a later one. The pin itself is not edited.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	ValueMigrations []ValueMigration `json:"valueMigrations,omitempty"`

	// disruption is None (the default), or Nodes for node software: the chart's
	// DaemonSets are then upgraded by draining one node at a time.
	// +optional
	Disruption Disruption `json:"disruption,omitempty"`

	// minFreeDisk is the space that a node must have free before it gets this version,
	// by its kubelet's figures, on both its own file system and that of its images.
	// +optional
	MinFreeDisk DiskSize `json:"minFreeDisk,omitempty"`

	// healthChecks say when an object is ready, for the kinds whose status does
	// not follow the kstatus conventions.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	HealthChecks []HealthCheck `json:"healthChecks,omitempty"`

	// ignoreDrift names fields of the chart's objects that another controller keeps.
	// A change of one is no drift, and no step takes it back.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	IgnoreDrift []IgnoredFields `json:"ignoreDrift,omitempty"`

	// stableFor applies to the pins that set none: how long the workloads must stay
	// ready, with no restart, before a step succeeds. Absent means the hub's default.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h))+$') && duration(self) <= duration('1h')",message="must be a duration from 0s to 1h, such as 30s or 5m"
	StableFor *metav1.Duration `json:"stableFor,omitempty"`

	// verify is what a step to this version must pass on its cluster before it succeeds. A failure
	// recovers like any other. An edit moves nothing, and reaches a step that began with something to verify.
	// +optional
	Verify Verification `json:"verify,omitzero"`

	// onFailure applies to the pins that set none. Use Hold for what cannot go
	// back, such as a control plane. Absent means Rollback.
	// +optional
	OnFailure FailurePolicy `json:"onFailure,omitempty"`

	// deprecated refuses new pins to this version. Pins that have it stay
	// valid, and a cluster may still go back to it from a failed attempt.
	// +optional
	Deprecated bool `json:"deprecated,omitempty"`
}

// DefaultPriority is that of a release that sets none.
const DefaultPriority = 100

// Requirement is another add-on that a release needs on the same cluster.
type Requirement struct {
	// addOn is its name.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	AddOn string `json:"addOn"`

	// version is the range that its current version must be in.
	// +optional
	Version Range `json:"version,omitempty"`
}

// ValuePath is a place in Helm values, such as image.tag. A dot within a key is
// written with a backslash before it.
// +kubebuilder:validation:MinLength=1
// +kubebuilder:validation:MaxLength=256
type ValuePath string

// ValueMigration renames or drops a key.
type ValueMigration struct {
	// from is the old path, such as image.tag. A dot within a key is written with
	// a backslash before it.
	// +required
	From ValuePath `json:"from"`

	// to is the new path; absent if the key is dropped. What a pin already sets
	// there wins.
	// +optional
	To ValuePath `json:"to,omitempty"`
}

// HelmDelivery is a chart, and where and how to install it.
// +kubebuilder:validation:XValidation:rule="self.chart.startsWith('oci://') != has(self.repository)",message="give either chart: oci://HOST/PATH/NAME, or repository: https://HOST/PATH with chart: NAME"
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.digest) || (has(self.digest) && self.digest == oldSelf.digest)",message="digest is immutable once set: publish other content as another version"
type HelmDelivery struct {
	ChartSource `json:",inline"`

	// namespace is where the chart is installed, and is created if missing.
	// It defaults to the add-on's name, and cannot change under an installed pin.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Namespace string `json:"namespace,omitempty"`

	// releaseName is the Helm release's name. It defaults to the add-on's name,
	// and cannot change under an installed pin.
	// +optional
	// +kubebuilder:validation:MaxLength=53
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	ReleaseName string `json:"releaseName,omitempty"`

	// allowInstances lets a cluster run the chart several times. A pin named ADDON.INSTANCE
	// then has its own version and history, and the Helm release INSTANCE in namespace.
	// +optional
	AllowInstances bool `json:"allowInstances,omitempty"`

	// values are Helm values for every cluster, of at most 256 KiB. A pin's
	// values are merged over them.
	// +optional
	// +kubebuilder:pruning:PreserveUnknownFields
	Values *runtime.RawExtension `json:"values,omitempty"`

	HelmOptions `json:",inline"`
}

// HelmOptions are for the charts that need Helm to be run in a particular way.
type HelmOptions struct {
	// postHooks says when post-install, post-upgrade and post-rollback hooks run:
	// AfterReady (the default), once the workloads are ready, or AfterApply, for a
	// chart whose pods cannot become ready before its hooks have run.
	// +optional
	PostHooks PostHooks `json:"postHooks,omitempty"`

	// skipSchemaValidation does not check the values against the chart's
	// values.schema.json, as when that refers to an address that clusters cannot reach.
	// +optional
	SkipSchemaValidation bool `json:"skipSchemaValidation,omitempty"`
}

// PostHooks says when the hooks run that follow a chart's objects.
// +kubebuilder:validation:Enum=AfterReady;AfterApply
type PostHooks string

// The times at which post hooks can run. They are those of Helm with and without --wait.
const (
	PostHooksAfterReady PostHooks = "AfterReady"
	PostHooksAfterApply PostHooks = "AfterApply"
)

// IgnoredFields are fields of a chart's objects that another controller keeps.
type IgnoredFields struct {
	// kind is that of the objects, such as ValidatingWebhookConfiguration.
	// +required
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self.matches('^[A-Z][A-Za-z0-9]*$')",message="must be a kind as manifests spell it, such as Deployment"
	Kind string `json:"kind"`

	// name is that of one object. Absent means all of the kind.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name,omitempty"`

	// paths are spelled as the Drifted condition gives them, such as
	// webhooks[check.example.com].failurePolicy, and include all below them.
	// "*" stands for the whole object.
	// +required
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	Paths []FieldPath `json:"paths"`
}

// FieldPath is a place in an object.
// +kubebuilder:validation:MinLength=1
// +kubebuilder:validation:MaxLength=512
// +kubebuilder:validation:XValidation:rule="!self.startsWith('/') && !self.startsWith('.') && !self.startsWith('$')",message="must be spelled as the Drifted condition gives it, such as spec.replicas"
type FieldPath string

// ChartSource is where a chart comes from.
type ChartSource struct {
	// chart is an OCI reference without a tag, such as
	// oci://registry.example/charts/hello, or the name of a chart in repository.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=512
	Chart string `json:"chart"`

	// repository is the HTTPS address of a chart repository, without index.yaml.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=512
	Repository string `json:"repository,omitempty"`

	// digest is that of the OCI manifest or, for a repository, of the archive.
	// If it is absent the hub resolves it and sets it once, so that every
	// cluster gets the same content even if the version is pushed again.
	// +optional
	Digest Digest `json:"digest,omitempty"`

	// plainHTTP allows a source without TLS. Loopback addresses never need it.
	// +optional
	PlainHTTP bool `json:"plainHTTP,omitempty"`

	// secretRef names a Secret with the source's credentials (username and
	// password, or .dockerconfigjson) and private CA (ca.crt). The hub reads it
	// from its own namespace and each agent from its own, unless it is distributed.
	// +optional
	SecretRef *PullSecretReference `json:"secretRef,omitempty"`
}

// ConfigResource is a kind of config that a release may name.
// +kubebuilder:validation:Enum=addontemplates;addondeploymentconfigs
type ConfigResource string

// The kinds of config.
const (
	ConfigTemplate   ConfigResource = "addontemplates"
	ConfigDeployment ConfigResource = "addondeploymentconfigs"
)

// ConfigReference names one of OCM's configs, as a ManagedClusterAddOn does.
// +kubebuilder:validation:XValidation:rule="(self.resource == 'addontemplates') != has(self.__namespace__)",message="an AddOnDeploymentConfig needs a namespace, and an AddOnTemplate has none"
type ConfigReference struct {
	// group is the config's API group.
	// +optional
	// +kubebuilder:default=addon.open-cluster-management.io
	// +kubebuilder:validation:Enum=addon.open-cluster-management.io
	Group string `json:"group,omitempty"`

	// resource is addontemplates or addondeploymentconfigs.
	// +required
	Resource ConfigResource `json:"resource"`

	// namespace is an AddOnDeploymentConfig's namespace.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace,omitempty"`

	// name is the config's name.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
}

// AgentDelivery is a version of Pinion's agent.
type AgentDelivery struct {
	// image is the agent's container image.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=512
	Image string `json:"image"`

	// layout numbers the manifests around that image. A hub renders each layout
	// as it always did, so upgrading the hub changes no cluster.
	// +optional
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=1
	Layout int32 `json:"layout,omitempty"`
}

// AddOnReleaseStatus says whether a release can be used.
type AddOnReleaseStatus struct {
	Observed `json:",inline"`

	// signature says who signed the chart, or why no trusted signature was found. It is absent
	// if the catalog has no signatures, and until the hub has looked.
	// +optional
	Signature *SignatureVerdict `json:"signature,omitempty"`

	// contents are the chart's appVersion, and the images that it names with the release's
	// values, or those of the AddOnTemplates. They have no bearing on whether the release can be used.
	// +optional
	Contents *Contents `json:"contents,omitempty"`
	// kubernetesVersion is the chart's kubeVersion, which is read with the contents. Unless the spec
	// has a range of its own, recommendations and automatic upgrades choose by it.
	// +optional
	KubernetesVersion Range `json:"kubernetesVersion,omitempty"`

	// contentsDigest is that of the chart or the configs from which they were read. It is
	// absent while the hub has yet to pull the chart.
	// +optional
	ContentsDigest Digest `json:"contentsDigest,omitempty"`
}

// KubernetesRange returns the versions of Kubernetes that a release is for: by its spec or, failing that, by its chart.
func (r *AddOnRelease) KubernetesRange() Range {
	return cmp.Or(r.Spec.KubernetesVersion, r.Status.KubernetesVersion)
}

// AddOnReleaseList is a list of AddOnReleases.
// +kubebuilder:object:root=true
type AddOnReleaseList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []AddOnRelease `json:"items"`
}
