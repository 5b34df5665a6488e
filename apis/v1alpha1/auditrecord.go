package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// RecordAnnotation holds, as a JSON list of [Act], who has done what to a pin, a release,
	// a profile or a rollout, the oldest first. Admission writes it and discards any other value.
	RecordAnnotation = GroupName + "/record"

	// EditedByAnnotation holds a generation of a schedule, a space, and the user who wrote
	// that generation. The API server refuses any other value, also while the hub is down.
	EditedByAnnotation = GroupName + "/edited-by"

	// DeletedAtLabel is on an AuditRecord whose object has been deleted. It has the time in Unix seconds.
	DeletedAtLabel = GroupName + "/deleted-at"
)

// AuditRecord keeps the record of an object that cannot keep its own: a schedule, or
// a pin, release, profile or rollout that has been deleted. Its name is that object's UID.
// A pin's is in its cluster's namespace, and any other in the hub's.
//
// Only the hub writes it. Read it with pinion audit.
//
// +kubebuilder:object:root=true
// +kubebuilder:printcolumn:name=Kind,type=string,JSONPath=`.spec.kind`
// +kubebuilder:printcolumn:name=Object,type=string,JSONPath=`.spec.name`
// +kubebuilder:printcolumn:name=Deleted-By,type=string,JSONPath=`.spec.deletion.by`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type AuditRecord struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec is the record.
	// +required
	Spec AuditRecordSpec `json:"spec"`
}

// AuditRecordSpec is all that the hub has on record about one object.
type AuditRecordSpec struct {
	// kind is the object's kind.
	// +required
	// +kubebuilder:validation:MaxLength=63
	Kind string `json:"kind"`

	// name is the object's name. It is absent in the note of what retention has deleted.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name,omitempty"`

	// cluster is the one cluster that the object is about, if there is one.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Cluster string `json:"cluster,omitempty"`

	// addOns are those that the object is about. Absent means any.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	AddOns []string `json:"addOns,omitempty"`

	// acts are what was done to it, the oldest first.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	Acts []Act `json:"acts,omitempty"`

	// history is a pin's, the newest first.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=10
	History []HistoryEntry `json:"history,omitempty"`

	// generation is the last of a schedule's that acts cover.
	// +optional
	Generation int64 `json:"generation,omitempty"`

	// deletion says who deleted the object.
	// +optional
	Deletion *Act `json:"deletion,omitempty"`
}

// Act is one thing that someone did to an object.
type Act struct {
	// at is when, on the hub's clock.
	// +required
	At metav1.MicroTime `json:"at"`

	// action is one word for what was done.
	// +required
	Action AuditAction `json:"action"`

	// by is the user who did it; absent if that is not known.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	By string `json:"by,omitempty"`

	// detail has the wave, the reason, or the paths that changed. It never has a value.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	Detail string `json:"detail,omitempty"`

	// unverified is true if it came with a restored object, and so rests on the word of whoever restored that.
	// +optional
	Unverified bool `json:"unverified,omitempty"`
}

// AuditAction is what an [Act] did.
// +kubebuilder:validation:MaxLength=32
type AuditAction string

// The actions.
const (
	ActPublished       AuditAction = "Published"
	ActCreated         AuditAction = "Created"
	ActEdited          AuditAction = "Edited"
	ActRestored        AuditAction = "Restored"
	ActDeleted         AuditAction = "Deleted"
	ActApproved        AuditAction = "Approved"
	ActApprovalRemoved AuditAction = "ApprovalRemoved"
	ActPaused          AuditAction = "Paused"
	ActResumed         AuditAction = "Resumed"
	ActAborted         AuditAction = "Aborted"
	ActFinished        AuditAction = "Finished"
	ActOverrode        AuditAction = "Overrode"
	ActOverrideRemoved AuditAction = "OverrideRemoved"
	ActWaived          AuditAction = "Waived"
	ActWaiversRemoved  AuditAction = "WaiversRemoved"
	ActHeld            AuditAction = "Held"
	ActHoldRemoved     AuditAction = "HoldRemoved"
	ActClaimEdited     AuditAction = "ClaimEdited"
	ActFroze           AuditAction = "Froze"
	ActUnfroze         AuditAction = "Unfroze"
	// ActCutShort is nobody's act. It says that the record lacks something from before its time.
	ActCutShort AuditAction = "CutShort"
)

// AuditRecordList is a list of AuditRecords.
// +kubebuilder:object:root=true
type AuditRecordList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []AuditRecord `json:"items"`
}
