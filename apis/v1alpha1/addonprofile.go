package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// AddOnProfile says which add-ons a group of clusters runs, at which versions and
// with which settings. Each change of its content is a revision, which reaches the
// clusters through a rollout. A cluster that joins gets its pins unasked, at the newest
// revision that has passed its wave. Deleting a profile changes no cluster.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=pinion
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 48",message="a profile's name may have at most 48 characters, since its revisions and rollouts are named after it"
// +kubebuilder:printcolumn:name=Revision,type=integer,JSONPath=`.status.revision`
// +kubebuilder:printcolumn:name=Clusters,type=integer,JSONPath=`.status.clusters.total`
// +kubebuilder:printcolumn:name=Current,type=integer,JSONPath=`.status.clusters.current`
// +kubebuilder:printcolumn:name=Behind,type=integer,JSONPath=`.status.clusters.behind`
// +kubebuilder:printcolumn:name=Differing,type=integer,JSONPath=`.status.clusters.differing`
// +kubebuilder:printcolumn:name=Missing,type=integer,JSONPath=`.status.clusters.missing`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type AddOnProfile struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec is what the clusters should run.
	// +required
	Spec AddOnProfileSpec `json:"spec"`

	// status gives the revision, and how far the clusters are from it. Its conditions
	// also include Overlapping, while another profile names one of its add-ons for one of its clusters.
	// +optional
	// +kubebuilder:default={observedGeneration:-1}
	Status AddOnProfileStatus `json:"status,omitzero"`
}

// MaxProfileBytes bounds a profile's content, as JSON.
const MaxProfileBytes = 512 << 10

// ProfileRequester comes before a profile's name where it stands for who asked.
const ProfileRequester = "AddOnProfile "

// ConditionOverlapping is present, and true, while two profiles name one add-on for one cluster.
const ConditionOverlapping = "Overlapping"

// AddOnProfileSpec is a profile's content, and how its edits reach the clusters.
type AddOnProfileSpec struct {
	ProfileContent `json:",inline"`

	// rollout makes each new revision start a rollout, which takes the place of the
	// one before. Without it, an edit moves nothing until pinion upgrade --profile.
	// +optional
	Rollout *ProfileRollout `json:"rollout,omitempty"`
}

// ProfileContent is what a revision of a profile consists of.
type ProfileContent struct {
	// clusters selects the profile's clusters. The parts that are given must all
	// hold, and the whole fleet must be asked for with all: true.
	// +required
	Clusters ClusterSelector `json:"clusters"`

	// addOns are what those clusters run. Dropping one uninstalls nothing.
	// +required
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	AddOns []ProfileAddOn `json:"addOns"`

	// images rewrites the images of every Helm add-on. Each to may hold expressions.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Images []ImageRewrite `json:"images,omitempty"`
}

// VersionOf returns the version of one of the add-ons, or "" for any other.
func (c *ProfileContent) VersionOf(addOn string) Version {
	for i := range c.AddOns {
		if c.AddOns[i].Name == addOn {
			return c.AddOns[i].Version
		}
	}
	return ""
}

// ProfileAddOn is one add-on of a profile.
type ProfileAddOn struct {
	// name is the add-on's name.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`

	// version is the exact version to run. An AddOnRelease must offer it.
	// +required
	Version Version `json:"version"`

	ProfileSettings `json:",inline"`
	ProfileOptions  `json:",inline"`

	// overrides add settings for some of the clusters. Every one that selects a cluster applies, in order.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	Overrides []ProfileOverride `json:"overrides,omitempty"`
}

// ProfileOptions are what a profile says once for all the pins of an add-on.
type ProfileOptions struct {
	// valuesFor is the version that the images, tags and digests in the profile's values were
	// written for. While its values override one, the version changes only together with this.
	// +optional
	ValuesFor Version `json:"valuesFor,omitempty"`

	// timeout is how long each hop may take on the pins that have the default timeout.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s') && duration(self) <= duration('24h')",message="must be a duration from 1s to 24h, such as 90s, 10m or 1h30m"
	Timeout *metav1.Duration `json:"timeout,omitempty"`

	// waive lists, by name, the findings to accept at the profile's version.
	// +optional
	Waive Waivers `json:"waive,omitempty"`
}

// ProfileSettings are what a profile, or one of its overrides, gives a Helm add-on.
type ProfileSettings struct {
	// values are Helm values. A string may hold CEL expressions in ${{ }}, over cluster.name,
	// cluster.labels, cluster.annotations, cluster.claims and cluster.kubernetesVersion.
	// +optional
	// +kubebuilder:pruning:PreserveUnknownFields
	Values *runtime.RawExtension `json:"values,omitempty"`

	// patches change what the chart renders. Their strings may hold expressions too.
	// +optional
	Patches Patches `json:"patches,omitempty"`

	// secrets name Secrets in the hub's own namespace that hold more values. They
	// are sealed for each cluster, and a change of one is a new revision.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=8
	Secrets []ValuesReference `json:"secrets,omitempty"`
}

// ProfileOverride is settings for some of a profile's clusters.
type ProfileOverride struct {
	// name identifies the override in messages, and in pinion values.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`

	// clusters selects among the profile's, by name or by label.
	// +required
	Clusters ClusterSelector `json:"clusters"`

	ProfileSettings `json:",inline"`
}

// ProfileRollout says how a profile's revisions reach its clusters.
type ProfileRollout struct {
	// waves are as in a rollout. Absent means one wave of all the clusters, which starts slowly.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Waves []Wave `json:"waves,omitempty"`

	// mode is as in a rollout.
	// +optional
	Mode Mode `json:"mode,omitempty"`

	// partialOK is as in a rollout.
	// +optional
	PartialOK bool `json:"partialOK,omitempty"`

	// unreachable is as in a rollout.
	// +optional
	Unreachable UnreachablePolicy `json:"unreachable,omitempty"`
}

// Template returns the rollout of all of a profile's clusters. The receiver may be nil.
func (r *ProfileRollout) Template() RolloutTemplate {
	template := RolloutTemplate{Clusters: ClusterSelector{All: true}}
	if r := r.DeepCopy(); r != nil {
		template.Waves, template.Mode, template.PartialOK, template.Unreachable = r.Waves, r.Mode, r.PartialOK, r.Unreachable
	}
	return template
}

// MaxPassedRevisions bounds a profile's record of the revisions that have passed waves.
const MaxPassedRevisions = 20

// AddOnProfileStatus is a profile's revision, and how its clusters stand.
type AddOnProfileStatus struct {
	Observed `json:",inline"`

	// revision numbers the spec as it is now, together with the content of the Secrets that it names.
	// +optional
	Revision int64 `json:"revision,omitempty"`

	// secrets names the hub's copy of each of those Secrets at that revision.
	// +optional
	// +listType=atomic
	Secrets []CopiedSecret `json:"secrets,omitempty"`

	// startedRollout names the last rollout that spec.rollout has called for. It is not started again if someone deletes it.
	// +optional
	StartedRollout string `json:"startedRollout,omitempty"`

	// clusters counts the selected clusters.
	// +optional
	Clusters ProfileCounts `json:"clusters"`

	// notCurrent says of the first 50 clusters that are not wholly at the revision why that is so.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=50
	NotCurrent []ClusterNote `json:"notCurrent,omitempty"`

	// passed records the waves that revisions have passed, newest first. It decides what a cluster gets when it joins.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=20
	Passed []PassedRevision `json:"passed,omitempty"`

	// seenPins records which of its pins have existed, so that it never creates one that a person has removed. Only the hub reads it.
	// +optional
	SeenPins SeenPins `json:"seenPins,omitzero"`
}

// SeenPins is a compact set of pins.
type SeenPins struct {
	// addOns gives the meaning of the bits.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	AddOns []string `json:"addOns,omitempty"`

	// clusters has a hash of each cluster's identity, and then a bit for each add-on.
	// +optional
	Clusters []byte `json:"clusters,omitempty"`
}

// ProfileCounts counts a profile's clusters. The parts sum to total, and a cluster counts under the last that fits it.
type ProfileCounts struct {
	// total is the number of clusters.
	// +required
	Total int32 `json:"total"`

	// current counts those that run every add-on as the revision has it.
	// +required
	Current int32 `json:"current"`

	// differing counts those on which someone has changed an add-on's version or
	// rolled it back, or on which another profile has it. Rollouts leave that as it is.
	// +required
	Differing int32 `json:"differing"`

	// behind counts those that the next rollout would change, or that have not finished changing.
	// +required
	Behind int32 `json:"behind"`

	// missing counts those that lack a pin.
	// +required
	Missing int32 `json:"missing"`
}

// PassedRevision is the part of a rollout that a revision has passed.
type PassedRevision struct {
	// revision is the profile's.
	// +required
	Revision int64 `json:"revision"`

	// rollout is the rollout's name.
	// +required
	Rollout string `json:"rollout"`

	// rolloutUID tells it from a later rollout of that name.
	// +required
	RolloutUID types.UID `json:"rolloutUID"`

	// createdAt is when the rollout was created.
	// +required
	CreatedAt metav1.Time `json:"createdAt"`

	// undone is true once someone has begun to undo the revision. No cluster then gets it on joining.
	// +optional
	Undone bool `json:"undone,omitempty"`

	// untried is as in the rollout's status. A cluster that joins gets those add-ons from an earlier revision.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Untried []string `json:"untried,omitempty"`

	// withheld names the add-ons that have since been dropped from the profile, or
	// whose earlier change has been undone. No cluster gets those from this revision.
	// +optional
	// +listType=atomic
	Withheld []string `json:"withheld,omitempty"`

	// clusters is the rollout's selector.
	// +required
	Clusters ClusterSelector `json:"clusters"`

	// waves are those that have passed, in order.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Waves []PassedWave `json:"waves,omitempty"`
}

// PassedWave is a wave that a revision has passed.
type PassedWave struct {
	// name is the wave's name.
	// +required
	Name string `json:"name"`

	// clusters is its selector.
	// +optional
	Clusters *ClusterSelector `json:"clusters,omitempty"`

	// maxConcurrency is its pace, which the clusters that join keep too.
	// +optional
	MaxConcurrency *intstr.IntOrString `json:"maxConcurrency,omitempty"`
}

// Reasons of a profile, and of the clusters that it notes.
const (
	ReasonAllCurrent       Reason = "AllCurrent"
	ReasonNotAllCurrent    Reason = "NotAllCurrent"
	ReasonInvalidProfile   Reason = "InvalidProfile"
	ReasonSecretUnusable   Reason = "SecretUnusable"
	ReasonRolloutFailed    Reason = "RolloutFailed"
	ReasonExpressionFailed Reason = "ExpressionFailed"
	ReasonBehind           Reason = "Behind"
	ReasonDiffering        Reason = "Differing"
	ReasonInAnotherProfile Reason = "InAnotherProfile"
	ReasonMissing          Reason = "Missing"
	ReasonRemoved          Reason = "Removed"
)

// AddOnProfileList is a list of AddOnProfiles.
// +kubebuilder:object:root=true
type AddOnProfileList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []AddOnProfile `json:"items"`
}
