package veto

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

var now = time.Date(2027, 3, 10, 7, 0, 0, 0, time.UTC)

func TestWhatAClusterWritesIsBoundedAndHoldsUnlessItHasLapsed(t *testing.T) {
	for name, c := range map[string]struct{ annotation, want string }{
		"none":                   {"", ""},
		"no end":                 {`{"reason": "stocktake"}`, "vetoed until it is lifted: stocktake"},
		"an end in another zone": {`{"reason": "sale", "until": " 2027-03-10T09:00:00+01:00\n"}`, "vetoed until 2027-03-10T08:00:00Z: sale"},
		"at its end":             {`{"until": "2027-03-10T07:00:00Z"}`, ""},
		"at the zero time":       {`{"until": "0001-01-01T00:00:00Z"}`, ""},
		"empty":                  {`{}`, "until it is lifted: no reason was given"},
		"a mistyped end":         {`{"reason": "sale", "until": "yesterday"}`, "until it is lifted: sale (its until is no time"},
		"an end beyond RFC 3339": {`{"until": "9999-12-31T23:59:59-12:00"}`, "does not lapse"},
		"no JSON":                {`{"reason`, "cannot read"},
		"control characters":     {`{"reason": "a\u001b[2J\n\u202eb"}`, ": a[2J b"},
		"too long":               {`{"reason": "` + strings.Repeat("é", 5000) + `", "until": "x"}`, "does not lapse"},
	} {
		t.Run(name, func(t *testing.T) {
			v := FromAnnotation(c.annotation)
			refusal := Refusal(v, now)
			if (refusal == nil) != (c.want == "") || (refusal != nil && !strings.Contains(refusal.Message, c.want)) {
				t.Fatalf("got %v, want %q", refusal, c.want)
			}
			if v != nil && (len(v.Reason) > v1alpha1.MaxVetoReason || !utf8.ValidString(v.Reason)) {
				t.Errorf("the reason %q does not fit a status", v.Reason)
			}
			if again := Annotation(FromAnnotation(Annotation(v))); again != Annotation(v) {
				t.Errorf("%s came back as %s", Annotation(v), again)
			}
		})
	}
}

func TestOnlyTheWayBackAndTheAgentsInstallPass(t *testing.T) {
	agent := &v1alpha1.AgentDelivery{}
	for name, c := range map[string]struct {
		order  v1alpha1.AddOnOrderSpec
		passes bool
	}{
		"an override":         {v1alpha1.AddOnOrderSpec{Exempt: true}, false},
		"a repair":            {v1alpha1.AddOnOrderSpec{Repair: true}, false},
		"the agent's upgrade": {v1alpha1.AddOnOrderSpec{Agent: agent, From: "1.0.0"}, false},
		"the agent's install": {v1alpha1.AddOnOrderSpec{Agent: agent}, true},
		"the way back":        {v1alpha1.AddOnOrderSpec{Exempt: true, GoesBack: true}, true},
	} {
		if refusal := RefuseOrder(FromData(nil), &c.order, now); (refusal == nil) != c.passes {
			t.Errorf("%s: got %v", name, refusal)
		}
	}
}

func TestAReceiptLapsesWhenAnOlderAgentRenewsTheLock(t *testing.T) {
	lock := &coordinationv1.Lease{Spec: coordinationv1.LeaseSpec{RenewTime: new(metav1.NewMicroTime(now))}}
	if ReceiptOn(lock) != nil {
		t.Error("a lock that never had a receipt has one")
	}
	Receipt{Seen: "7"}.WriteTo(lock)
	if r := ReceiptOn(lock); r == nil || r.Seen != "7" {
		t.Errorf("got %v", r)
	}
	lock.Spec.RenewTime = new(metav1.NewMicroTime(now.Add(time.Second)))
	if ReceiptOn(lock) != nil {
		t.Error("an earlier agent's receipt counts")
	}
}
