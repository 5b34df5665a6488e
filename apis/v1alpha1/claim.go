package v1alpha1

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// ClaimAnnotation holds, as JSON, the Claim of the last rollout that edited a pin.
const ClaimAnnotation = GroupName + "/rollout"

// RolloutRequester comes before a rollout's name where it stands for who asked.
const RolloutRequester = "AddOnRollout "

// Claim is what a rollout notes on a pin, in the same write that edits it. It
// is a stored format.
// +kubebuilder:object:generate=false
type Claim struct {
	Rollout string    `json:"rollout"`
	UID     types.UID `json:"uid"`
	// Wave is the index of the wave in which the cluster started.
	Wave int `json:"wave"`
	// From is the desiredVersion that the rollout found; empty if it created the pin.
	From Version     `json:"from,omitempty"`
	To   Version     `json:"to"`
	At   metav1.Time `json:"at"`
	// Generation is the pin's after the edit.
	Generation int64 `json:"generation"`
	// Offline is true if the rollout's mode is.
	Offline bool `json:"offline,omitempty"`
	// CatchUp is true if the cluster was silent, and was pinned for its return.
	CatchUp bool `json:"catchUp,omitempty"`
	// State is left out of the annotation if it is ClaimGranted.
	State ClaimState `json:"stage,omitempty"`
	// Retry is the pin's token when the claim began to hold it back. A new one lets it start regardless.
	Retry string `json:"retry,omitempty"`
	// Before is the target that an undo restores: the one that ran before the edit. Its
	// version is empty if nothing ran. The first release's claims lack it.
	Before *TargetDigest `json:"before,omitempty"`
	// Replaced is the target that the edit replaced, if it changed more than the version.
	Replaced *TargetDigest `json:"replaced,omitempty"`
	// After stands for the settings that such an edit gave the pin.
	After *TargetDigest `json:"after,omitempty"`
	// Offers is true if the edit changed the pin's offer. ReplacedOffer is then the earlier one, if there was any.
	Offers        bool          `json:"offers,omitempty"`
	ReplacedOffer *ProfileOffer `json:"replacedOffer,omitempty"`
	// Unchanged is true if the edit was known to change nothing on the cluster.
	Unchanged bool `json:"unchanged,omitempty"`
	// Override is the rollout's, if it had one when it made the edit.
	Override *ClaimOverride `json:"override,omitempty"`
	// Undoes identifies the rollout whose change this one takes back, if it is an undo.
	Undoes types.UID `json:"undoes,omitempty"`
	// AddOns are those that the rollout moves on the cluster in this turn, if it has
	// several targets. The first release's claims lack it.
	AddOns []string `json:"addOns,omitempty"`
	// Earlier is the claim that this one has replaced, so that its rollout can still
	// be undone. A pin keeps [MaxClaims] in all.
	Earlier *Claim `json:"earlier,omitempty"`
}

// ClaimOverride is a rollout's override as one pin has it.
// +kubebuilder:object:generate=false
type ClaimOverride struct {
	RolloutOverride
	// Since is when the rollout was created.
	Since metav1.Time `json:"since"`
	// Target is all that it lets through. Any other edit of the pin's version or settings keeps to the windows.
	Target Target `json:"target"`
}

// MaxClaims bounds the claims on a pin, the latest included.
const MaxClaims = 5

// TargetDigest stands for a [PinTarget], whose values may be too large for an
// annotation. The target itself is found in the pin's spec or status.
// +kubebuilder:object:generate=false
type TargetDigest struct {
	Version Version `json:"version,omitempty"`
	// Settings is a hash of all but the version; empty if there are none.
	Settings string `json:"settings,omitempty"`
}

// ClaimState is how far a rollout has come with a pin. In every state but
// ClaimGranted, a claim keeps its version from starting.
// +kubebuilder:object:generate=false
type ClaimState int

// The states of a claim.
const (
	// ClaimGranted has had its turn. A rollout without Git writes no other.
	ClaimGranted ClaimState = iota
	// ClaimProposed is for a version that has not been seen on the branch yet.
	ClaimProposed
	// ClaimCommitted is for a version that is on the branch, and waits for its turn.
	ClaimCommitted
	// ClaimWithdrawn is for a version that will not be committed, or has been taken back.
	ClaimWithdrawn
	// ClaimAbsent stands for a pin that a rollout has not claimed. It is never stored.
	ClaimAbsent
)

var claimStateNames = []string{
	ClaimGranted: "Granted", ClaimProposed: "Proposed", ClaimCommitted: "Committed", ClaimWithdrawn: "Withdrawn", ClaimAbsent: "Absent",
}

func (s ClaimState) String() string { return claimStateNames[s] }

// MarshalText returns the state's name.
func (s ClaimState) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads the name of a state that can be stored.
func (s *ClaimState) UnmarshalText(name []byte) error {
	state := slices.Index(claimStateNames[:ClaimAbsent], cmp.Or(string(name), ClaimGranted.String()))
	if state < 0 {
		return fmt.Errorf("unknown stage %.32q", name)
	}
	*s = ClaimState(state)
	return nil
}

// Claim returns the pin's claim, or nil if it has none. It fails if the annotation is malformed.
func (p *AddOnPin) Claim() (*Claim, error) {
	text := p.Annotations[ClaimAnnotation]
	if text == "" {
		return nil, nil
	}
	var claim Claim
	if err := json.Unmarshal([]byte(text), &claim); err != nil {
		return nil, err
	}
	if claim.To == "" {
		return nil, errors.New("it names no version")
	}
	return &claim, nil
}

// SetClaim sets the pin's claim. A nil one empties the annotation: admission puts
// back one that is merely absent, as it is after a replace.
func (p *AddOnPin) SetClaim(claim *Claim) {
	if claim == nil {
		metav1.SetMetaDataAnnotation(&p.ObjectMeta, ClaimAnnotation, "")
		return
	}
	text, _ := json.Marshal(claim) // it has only strings, numbers and a time
	metav1.SetMetaDataAnnotation(&p.ObjectMeta, ClaimAnnotation, string(text))
}
