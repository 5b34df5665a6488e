// Package veto reads a cluster's veto, and says what it holds back. The agent, the hub
// and the command line all ask it. A veto that cannot be read holds, and has no end.
package veto

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/policy"
)

// The keys of the ConfigMap.
const (
	reasonKey = "reason"
	untilKey  = "until"
)

// lastYear is the last that RFC 3339 can write.
const lastYear = 9999

// FromData reads the data of the veto's ConfigMap. Whatever that holds, the result fits a status and a terminal.
func FromData(data map[string]string) *v1alpha1.Veto {
	v := &v1alpha1.Veto{Reason: cmp.Or(message.Clean(data[reasonKey]), "no reason was given")}
	if text := strings.TrimSpace(data[untilKey]); text != "" {
		if until, err := time.Parse(time.RFC3339, text); err == nil && until.UTC().Year() <= lastYear {
			v.Until = new(metav1.NewTime(until.UTC().Truncate(time.Second)))
		} else {
			v.Reason += " (its until is no time such as 2027-03-10T07:00:00Z, so it does not lapse)"
		}
	}
	v.Reason = message.Truncate(v.Reason, v1alpha1.MaxVetoReason)
	return v
}

// Data is the opposite of [FromData]. It has every key, so that applying it replaces an earlier veto whole.
func Data(v *v1alpha1.Veto) map[string]string {
	data := map[string]string{reasonKey: v.Reason, untilKey: ""}
	if v.Until != nil {
		data[untilKey] = v.Until.UTC().Format(time.RFC3339)
	}
	return data
}

// Annotation gives a veto as the agent's Lease on the hub carries it. It is empty for nil.
func Annotation(v *v1alpha1.Veto) string {
	if v == nil {
		return ""
	}
	text, _ := json.Marshal(Data(v)) // strings cannot fail
	return string(text)
}

// FromAnnotation is the opposite of [Annotation], for text that a cluster wrote.
func FromAnnotation(text string) *v1alpha1.Veto {
	if text == "" {
		return nil
	}
	var data map[string]string
	if json.Unmarshal([]byte(text), &data) != nil {
		return &v1alpha1.Veto{Reason: "the agent's Lease has a veto that the hub cannot read"}
	}
	return FromData(data)
}

// InForce returns a veto, which may be nil, unless it has lapsed by t.
func InForce(v *v1alpha1.Veto, t time.Time) *v1alpha1.Veto {
	if v == nil || (v.Until != nil && !v.Until.After(t)) {
		return nil
	}
	return v
}

// Describe says how long a veto lasts, and why.
func Describe(v *v1alpha1.Veto) string {
	lasts := "until it is lifted"
	if v.Until != nil {
		lasts = "until " + v.Until.UTC().Format(time.RFC3339)
	}
	return fmt.Sprintf("vetoed %s: %s", lasts, message.Clean(v.Reason))
}

// Refusal says why a cluster may not change at t, or returns nil. v may be nil.
func Refusal(v *v1alpha1.Veto, t time.Time) *policy.Refusal {
	if InForce(v, t) == nil {
		return nil
	}
	refusal := policy.Refuse(v1alpha1.ReasonVetoed, "the cluster is %s No override passes that: whoever runs the site can run 'pinion veto --lift'", message.Sentence(Describe(v)))
	if v.Until != nil {
		refusal.Until = v.Until.Time
	}
	return refusal
}

// RefuseOrder is [Refusal] for a step that has not started. The way back from a failure
// passes, as does the agent's first install, without which the hub could not learn of a veto's end.
func RefuseOrder(v *v1alpha1.Veto, order *v1alpha1.AddOnOrderSpec, t time.Time) *policy.Refusal {
	if order.GoesBack || order.InstallsAgent() {
		return nil
	}
	return Refusal(v, t)
}

// OnPin returns the veto that an agent's pin shows as in force on its cluster, or nil. The pin may be nil.
func OnPin(pin *v1alpha1.AddOnPin, now time.Time) *v1alpha1.Veto {
	if pin == nil {
		return nil
	}
	return InForce(pin.Status.Veto, now)
}
