package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// EventSink is an HTTP endpoint that hears of each attempt, recovery and
// rollout that finishes after the sink was created, at least once.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=pinion
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Format,type=string,JSONPath=`.spec.format`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Delivered,type=integer,JSONPath=`.status.delivered`
// +kubebuilder:printcolumn:name=Pending,type=integer,JSONPath=`.status.pending`
// +kubebuilder:printcolumn:name=Dropped,type=integer,JSONPath=`.status.dropped`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type EventSink struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says where events go, and which.
	// +required
	Spec EventSinkSpec `json:"spec"`

	// status says how delivery goes.
	// +optional
	// +kubebuilder:default={observedGeneration:-1}
	Status EventSinkStatus `json:"status,omitzero"`
}

// EventFormat is the shape of the requests that a sink gets.
// +kubebuilder:validation:Enum=CloudEvents;Slack
type EventFormat string

// The formats.
const (
	FormatCloudEvents EventFormat = "CloudEvents"
	FormatSlack       EventFormat = "Slack"
)

// EventType is what has finished.
// +kubebuilder:validation:Enum=Attempt;Recovery;Rollout
type EventType string

// The types of event. A recovery is the automatic rollback after a failed attempt.
const (
	EventAttempt  EventType = "Attempt"
	EventRecovery EventType = "Recovery"
	EventRollout  EventType = "Rollout"
)

// EventOutcome is how it ended, in the same words for every type.
// +kubebuilder:validation:Enum=Succeeded;Failed;Superseded;Partial;Aborted
type EventOutcome string

// The outcomes. Only a rollout is Partial or Aborted, and it is never Superseded.
const (
	EventSucceeded  EventOutcome = "Succeeded"
	EventFailed     EventOutcome = "Failed"
	EventSuperseded EventOutcome = "Superseded"
	EventPartial    EventOutcome = "Partial"
	EventAborted    EventOutcome = "Aborted"
)

// EventSinkSpec says where events go, and which.
type EventSinkSpec struct {
	// format is CloudEvents, or Slack for an incoming webhook.
	// +optional
	// +kubebuilder:default=CloudEvents
	Format EventFormat `json:"format,omitempty"`

	// url is where events are posted: https, or http for loopback or a Service,
	// as in http://NAME.NAMESPACE.svc. Anyone who can read the sink can read it,
	// so a URL that holds a secret, as Slack's does, goes in the Secret instead.
	// +optional
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="self.matches('^(?i)(https://[^/?#\\\\s]+|http://(localhost|127([.][0-9]+){3}|\\\\[::1\\\\]|[-a-z0-9.]+[.]svc([.]cluster[.]local)?[.]?)(:[0-9]+)?)([/?#]\\\\S*)?$')",message="must be an https URL, or an http URL of loopback or of a Service, such as http://NAME.NAMESPACE.svc:8080/events"
	// +kubebuilder:validation:XValidation:rule="!self.matches('^[^/]*//[^/?#]*@')",message="must not hold a user or password: put such a URL in the Secret's entry url"
	URL string `json:"url,omitempty"`

	// secretRef names a Secret in Pinion's own namespace. Its entries are
	// signingKey (required for CloudEvents), url (unless the spec has one),
	// headers (lines of "Name: value") and ca.crt.
	// +required
	SecretRef SecretReference `json:"secretRef"`

	// filter chooses among the events. The parts that are given must all hold.
	// Absent means all.
	// +optional
	Filter EventFilter `json:"filter,omitzero"`
}

// EventFilter chooses events. The parts that are given must all hold.
type EventFilter struct {
	// types lists Attempt, Recovery or Rollout. Absent means all.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=3
	Types []EventType `json:"types,omitempty"`

	// outcomes lists Succeeded, Failed, Superseded, Partial or Aborted. Absent means all.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=5
	Outcomes []EventOutcome `json:"outcomes,omitempty"`

	// addOns lists names of add-ons. A rollout needs one among its targets. Absent means all.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	AddOns []string `json:"addOns,omitempty"`
}

// EventSinkStatus says how delivery goes.
type EventSinkStatus struct {
	Observed `json:",inline"`

	// delivered counts the events that the sink has accepted.
	// +optional
	Delivered int64 `json:"delivered"`

	// pending counts the events that wait.
	// +optional
	Pending int32 `json:"pending"`

	// dropped counts the events that the sink will never get: those that it kept refusing
	// while it accepted others, and those that the hub could no longer keep.
	// +optional
	Dropped int64 `json:"dropped"`

	// lastDeliveredAt is when it last accepted one.
	// +optional
	LastDeliveredAt *metav1.Time `json:"lastDeliveredAt,omitempty"`

	// lastDropped says what was dropped last, and why.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	LastDropped string `json:"lastDropped,omitempty"`

	// cursor is where a new hub takes up delivery.
	// +optional
	Cursor *EventCursor `json:"cursor,omitempty"`
}

// Bounds on the lists in an EventCursor.
const (
	MaxCursorDone = 256
	MaxCursorHeld = 100
)

// EventCursor divides the events that a sink is owed from the rest.
type EventCursor struct {
	// after is a time on the hub's clock. Nothing recorded up to then is owed.
	// +required
	After metav1.MicroTime `json:"after"`

	// through is the time of the newest event that pending counts. A new hub that
	// finds fewer events up to then counts the rest as dropped.
	// +optional
	Through *metav1.MicroTime `json:"through,omitempty"`

	// done lists the ids of later events that are not owed either.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=64
	Done []string `json:"done,omitempty"`

	// held lists owed events that no pin or rollout records any longer, as JSON.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MaxLength=131072
	Held []string `json:"held,omitempty"`
}

// EventSinkList is a list of EventSinks.
// +kubebuilder:object:root=true
type EventSinkList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []EventSink `json:"items"`
}
