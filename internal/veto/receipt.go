package veto

import (
	"encoding/json"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// Receipt is the agent's answer to whoever sets a veto. It goes with each renewal of
// the agent's lock on the cluster, so it needs no hub, no write of its own and no right to read Secrets.
type Receipt struct {
	// Seen is the resourceVersion of the ConfigMap as the agent last read it; empty if there was none.
	Seen string `json:"seen,omitempty"`
	// HubKnows is true if the hub has taken a renewal that says the same.
	HubKnows bool `json:"hubKnows,omitempty"`
	// Started are the add-ons that have an unfinished step.
	Started []string `json:"started,omitempty"`
	// At is the time of the renewal. An older agent renews the lock, and leaves an earlier agent's receipt on it.
	At *metav1.MicroTime `json:"at,omitempty"`
}

// WriteTo puts the receipt on a lock that is about to be renewed.
func (r Receipt) WriteTo(lock *coordinationv1.Lease) {
	r.At = lock.Spec.RenewTime
	text, _ := json.Marshal(r) // none of its fields can fail
	metav1.SetMetaDataAnnotation(&lock.ObjectMeta, v1alpha1.VetoReceiptAnnotation, string(text))
}

// ReceiptOn returns the receipt of a lock's latest renewal, or nil if the agent that made it knows nothing of vetoes.
func ReceiptOn(lock *coordinationv1.Lease) *Receipt {
	var r Receipt
	if json.Unmarshal([]byte(lock.Annotations[v1alpha1.VetoReceiptAnnotation]), &r) != nil || !r.At.Equal(lock.Spec.RenewTime) {
		return nil
	}
	return &r
}
