// Package audit holds the rules of the hub's record: which acts a write amounts to, how many
// an object keeps, what the hub has on record about an object, and the listing of all that.
//
// It guarantees that no act holds a value, and that where acts are dropped an act
// [v1alpha1.ActCutShort] says so.
package audit

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
)

const (
	maxUserBytes   = 256
	maxDetailBytes = 512
)

// limits bounds an object's acts of each action that can be stored. One action never
// pushes out another, so a tenant's holds cannot erase an admin's override.
var limits = map[v1alpha1.AuditAction]int{
	v1alpha1.ActPublished: 1, v1alpha1.ActCreated: 1, v1alpha1.ActEdited: 20, v1alpha1.ActRestored: 5,
	v1alpha1.ActApproved: 32, v1alpha1.ActApprovalRemoved: 10, v1alpha1.ActPaused: 10, v1alpha1.ActResumed: 10, v1alpha1.ActAborted: 1,
	v1alpha1.ActOverrode: 5, v1alpha1.ActOverrideRemoved: 5, v1alpha1.ActWaived: 5, v1alpha1.ActWaiversRemoved: 5,
	v1alpha1.ActHeld: 5, v1alpha1.ActHoldRemoved: 5, v1alpha1.ActClaimEdited: 5, v1alpha1.ActFroze: 20, v1alpha1.ActCutShort: 1,
}

// Acts returns the acts that admission has noted on an object, the oldest first.
func Acts(o metav1.Object) (acts []v1alpha1.Act) {
	text := o.GetAnnotations()[v1alpha1.RecordAnnotation]
	if text != "" && json.Unmarshal([]byte(text), &acts) != nil {
		return []v1alpha1.Act{cutShort(o.GetCreationTimestamp().Time, "its record could not be read")}
	}
	return acts
}

// Last returns the latest act with one of some actions, or nil.
func Last(acts []v1alpha1.Act, actions ...v1alpha1.AuditAction) *v1alpha1.Act {
	for i := len(acts) - 1; i >= 0; i-- {
		if slices.Contains(actions, acts[i].Action) {
			return &acts[i]
		}
	}
	return nil
}

func newAct(at time.Time, action v1alpha1.AuditAction, by, detail string) v1alpha1.Act {
	return v1alpha1.Act{
		At: metav1.NewMicroTime(at.Truncate(time.Microsecond)), Action: action,
		By: message.Truncate(by, maxUserBytes), Detail: message.Truncate(detail, maxDetailBytes),
	}
}

func cutShort(at time.Time, detail string) v1alpha1.Act {
	return newAct(at, v1alpha1.ActCutShort, "", detail)
}

// add returns the acts with one more, within the limit of its action.
func add(acts []v1alpha1.Act, act v1alpha1.Act) []v1alpha1.Act {
	acts = append(slices.Clone(acts), act)
	var alike []int
	for i := range acts {
		if acts[i].Action == act.Action {
			alike = append(alike, i)
		}
	}
	if len(alike) <= limits[act.Action] {
		return acts
	}
	// Of two notes that the record is cut short, the later stands for both.
	oldest := slices.MinFunc(alike, func(a, b int) int { return cmp.Or(acts[a].At.Compare(acts[b].At.Time), a-b) })
	dropped := acts[oldest]
	acts = slices.Delete(acts, oldest, oldest+1)
	if dropped.Action == v1alpha1.ActCutShort {
		return acts
	}
	return add(acts, cutShort(dropped.At.Time, "older acts have been dropped, the last of them "+string(dropped.Action)))
}
