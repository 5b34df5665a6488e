package v1alpha1

import (
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// MaintenanceSchedule says when clusters may change. A cluster may change inside
// any of its windows and outside all of its exclusions; with no window,
// whenever it is not excluded. Work that has started always finishes.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=pinion
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Time-Zone,type=string,JSONPath=`.spec.timeZone`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type MaintenanceSchedule struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says which clusters may change when.
	// +required
	Spec MaintenanceScheduleSpec `json:"spec"`

	// status says whether the hub can read the schedule.
	// +optional
	// +kubebuilder:default={observedGeneration:-1}
	Status MaintenanceScheduleStatus `json:"status,omitzero"`
}

// FreezePrefix and a cluster's name make the name of the schedule that freezes it.
const FreezePrefix = "freeze-"

// FrozenCluster returns the cluster whose freeze a schedule is, or "" for any other schedule.
func (s *MaintenanceSchedule) FrozenCluster() string {
	cluster, prefixed := strings.CutPrefix(s.Name, FreezePrefix)
	if !prefixed || !reflect.DeepEqual(s.Spec.Clusters, &ClusterSelector{Matchers: []Matcher{{Value: cluster}}}) {
		return ""
	}
	return cluster
}

// MaintenanceScheduleSpec is a set of windows and exclusions.
type MaintenanceScheduleSpec struct {
	// clusters selects those that the schedule applies to. The parts that are
	// given must all hold. Absent means all.
	// +optional
	// +kubebuilder:validation:XValidation:rule="!has(self.placementRef)",message="a schedule cannot select by Placement, since unreachable clusters would drop out of it: use labels or names"
	Clusters *ClusterSelector `json:"clusters,omitempty"`

	// addOns names the add-ons that it applies to, with their instances. Absent means all.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=63
	AddOns []string `json:"addOns,omitempty"`

	// timeZone is the IANA zone, such as Europe/Berlin, in which recurrences keep
	// their wall-clock time.
	// +optional
	// +kubebuilder:default=UTC
	// +kubebuilder:validation:MaxLength=64
	TimeZone string `json:"timeZone,omitempty"`

	// maintenanceWindows are the times at which a change may start. Each includes
	// its start and not its end.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=32
	MaintenanceWindows []Period `json:"maintenanceWindows,omitempty"`

	// maintenanceExclusions are the times at which none may, whatever the windows say.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=64
	MaintenanceExclusions []Period `json:"maintenanceExclusions,omitempty"`
}

// Period is a stretch of time that may recur. It includes its start and not its end.
type Period struct {
	// name identifies it in messages.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`

	// startTime is when the first occurrence begins, such as 2027-03-10T07:00:00+01:00.
	// +required
	StartTime metav1.Time `json:"startTime"`

	// endTime is when that occurrence ends. Only an exclusion that does not recur
	// may leave it out, and then lasts until it is removed.
	// +optional
	EndTime *metav1.Time `json:"endTime,omitempty"`

	// recurrence is an RFC 5545 rule, such as FREQ=WEEKLY;BYDAY=MO,TU, at most hourly.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	Recurrence string `json:"recurrence,omitempty"`
}

// ClusterSelector chooses ManagedClusters. The parts that are given must all hold.
type ClusterSelector struct {
	// all selects the whole fleet. A rollout needs it, or one of the other parts.
	// +optional
	All bool `json:"all,omitempty"`

	// placementRef selects what an OCM Placement has decided. A schedule cannot
	// have one: unreachable clusters would drop out of a freeze.
	// +optional
	PlacementRef *PlacementReference `json:"placementRef,omitempty"`

	// labelSelector matches the clusters' labels.
	// +optional
	LabelSelector *metav1.LabelSelector `json:"labelSelector,omitempty"`

	// matchers selects the clusters that any one of them matches, by name or by label.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	Matchers []Matcher `json:"matchers,omitempty"`
}

// PlacementReference names an OCM Placement.
type PlacementReference struct {
	// namespace is the Placement's namespace.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace"`

	// name is the Placement's name.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`
}

// Matcher matches a cluster's name, or one of its labels.
type Matcher struct {
	// name describes the matcher to its readers.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name,omitempty"`

	// key is the label to match. Without one, the cluster's name is matched.
	// +optional
	// +kubebuilder:validation:MaxLength=317
	Key string `json:"key,omitempty"`

	// value is what the label's value, or the cluster's name, must be.
	// +required
	// +kubebuilder:validation:MaxLength=256
	Value string `json:"value"`

	// isRegex makes value a regular expression that must match the whole of it.
	// +optional
	IsRegex bool `json:"isRegex,omitempty"`
}

// MaintenanceScheduleStatus says whether a schedule can be read.
type MaintenanceScheduleStatus struct {
	Observed `json:",inline"`
}

// MaintenanceScheduleList is a list of MaintenanceSchedules.
// +kubebuilder:object:root=true
type MaintenanceScheduleList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []MaintenanceSchedule `json:"items"`
}
