package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/test/pintest"
)

func TestSignatures(t *testing.T) {
	signer := func(secret string) v1alpha1.TrustedSigner {
		return v1alpha1.TrustedSigner{PublicKey: &v1alpha1.TrustSource{SecretRef: v1alpha1.SecretReference{Name: secret}}}
	}
	signers, published := []v1alpha1.TrustedSigner{signer("old"), signer("new")}, time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	type verdict = v1alpha1.SignatureVerdict
	type verdicts = map[v1alpha1.Version]*verdict
	var (
		unsigned         = &verdict{Reason: v1alpha1.ReasonNotSigned, Policy: policy.SignersDigest(signers...)}
		unread           = &verdict{Reason: v1alpha1.ReasonRegistryUnavailable, Policy: unsigned.Policy}
		formerlyUnsigned = &verdict{Reason: v1alpha1.ReasonNotSigned, Policy: policy.SignersDigest(signers[0])}
		formerlySigned   = &verdict{Signer: "someone", Policy: policy.SignersDigest(signer("removed"))}
	)
	at := func(sincePublished time.Duration) *metav1.MicroTime {
		return new(metav1.NewMicroTime(published.Add(sincePublished)))
	}
	left := func(v v1alpha1.Version, sincePublished time.Duration) v1alpha1.AddOnPinStatus {
		return v1alpha1.AddOnPinStatus{PreviousVersion: v, History: []v1alpha1.HistoryEntry{{FromVersion: v, OrderedAt: at(sincePublished)}}}
	}
	// got adds the request that brought a version to the start of a history.
	got := func(v v1alpha1.Version, sincePublished time.Duration, status v1alpha1.AddOnPinStatus) v1alpha1.AddOnPinStatus {
		status.History = append(status.History, v1alpha1.HistoryEntry{ToVersion: v, State: v1alpha1.StateSucceeded, RecordedAt: at(sincePublished)})
		return status
	}
	forgot := func(v v1alpha1.Version, sincePublished time.Duration) v1alpha1.AddOnPinStatus {
		return v1alpha1.AddOnPinStatus{PreviousVersion: v, History: slices.Repeat([]v1alpha1.HistoryEntry{{OrderedAt: at(sincePublished)}}, v1alpha1.MaxHistory)}
	}
	digest, other := v1alpha1.Digest("sha256:"+strings.Repeat("a", 64)), v1alpha1.Digest("sha256:"+strings.Repeat("b", 64))
	first := verdicts{"1.0.0": unsigned}
	for name, c := range map[string]struct {
		from, to v1alpha1.Version
		status   v1alpha1.AddOnPinStatus
		// sent is the digest in an order of the version that runs, if there is one.
		sent v1alpha1.Digest
		// verdicts are those of the releases that are not signed.
		verdicts verdicts
		// refused is admission's reason, and ordered the hops or the reason why none is ordered.
		refused v1alpha1.Reason
		ordered string
	}{
		"a signed install":            {to: "1.0.0", ordered: "1.0.0 []"},
		"an unsigned install":         {to: "1.0.0", verdicts: verdicts{"1.0.0": unsigned}, refused: "NotSigned", ordered: "NotSigned"},
		"no verdict yet":              {to: "1.0.0", verdicts: verdicts{"1.0.0": nil}, ordered: "WaitingForRelease"},
		"the registry is down":        {to: "1.0.0", verdicts: verdicts{"1.0.0": unread}, ordered: "RegistryUnavailable"},
		"a signer that was removed":   {to: "1.0.0", verdicts: verdicts{"1.0.0": formerlySigned}, ordered: "WaitingForRelease"},
		"a signer that was added":     {to: "1.0.0", verdicts: verdicts{"1.0.0": formerlyUnsigned}, ordered: "WaitingForRelease"},
		"around an unsigned hop":      {from: "1.0.0", to: "2.0.0", verdicts: verdicts{"1.2.0": unsigned}, ordered: "1.1.0 [2.0.0]"},
		"no way around":               {from: "1.0.0", to: "2.0.0", verdicts: verdicts{"1.1.0": unsigned, "1.2.0": unsigned}, refused: "NotSigned", ordered: "NotSigned"},
		"a hop with no verdict":       {from: "1.0.0", to: "2.0.0", verdicts: verdicts{"1.2.0": nil}, ordered: "WaitingForRelease"},
		"no hop towards no verdict":   {from: "1.0.0", to: "2.0.0", verdicts: verdicts{"2.0.0": nil}, ordered: "WaitingForRelease"},
		"back from a failure":         {from: "1.1.0", to: "1.1.0", verdicts: verdicts{"1.1.0": unsigned}, ordered: "1.1.0 []"},
		"back to what ran":            {from: "1.1.0", to: "1.0.0", status: left("1.0.0", time.Hour), verdicts: verdicts{"1.0.0": unsigned}, ordered: "1.0.0 []"},
		"back with the registry down": {from: "1.1.0", to: "1.0.0", status: left("1.0.0", time.Hour), verdicts: verdicts{"1.0.0": unread}, ordered: "1.0.0 []"},
		"back past the history":       {from: "1.1.0", to: "1.0.0", status: v1alpha1.AddOnPinStatus{PreviousVersion: "1.0.0"}, verdicts: verdicts{"1.0.0": unsigned}, ordered: "1.0.0 []"},
		"down to what never ran":      {from: "1.2.0", to: "1.0.0", status: left("1.1.0", time.Hour), verdicts: verdicts{"1.0.0": unsigned}, refused: "NotSigned", ordered: "NotSigned"},
		"down to a release made anew": {from: "1.1.0", to: "1.0.0", status: left("1.0.0", -time.Hour), verdicts: verdicts{"1.0.0": unsigned}, refused: "NotSigned", ordered: "NotSigned"},
		"new settings":                {from: "1.0.0", to: "1.0.0", status: got("1.0.0", time.Hour, v1alpha1.AddOnPinStatus{}), verdicts: first, ordered: "1.0.0 []"},
		"remade with another chart":   {from: "1.0.0", to: "1.0.0", sent: other, verdicts: first, ordered: "NotSigned"},
		"remade, with no verdict yet": {from: "1.0.0", to: "1.0.0", sent: other, verdicts: verdicts{"1.0.0": nil}, ordered: "WaitingForRelease"},
		"remade and signed":           {from: "1.0.0", to: "1.0.0", sent: other, ordered: "1.0.0 []"},
		"remade with the same chart":  {from: "1.0.0", to: "1.0.0", sent: digest, status: got("1.0.0", -time.Hour, v1alpha1.AddOnPinStatus{}), verdicts: first, ordered: "1.0.0 []"},
		"remade, and no order":        {from: "1.0.0", to: "1.0.0", status: got("1.0.0", -time.Hour, v1alpha1.AddOnPinStatus{}), verdicts: first, ordered: "NotSigned"},
		"remade before it was left":   {from: "1.1.0", to: "1.0.0", status: got("1.0.0", -time.Hour, left("1.0.0", time.Hour)), verdicts: first, refused: "NotSigned", ordered: "NotSigned"},
		"back past a full history":    {from: "1.1.0", to: "1.0.0", status: forgot("1.0.0", time.Hour), verdicts: first, ordered: "1.0.0 []"},
		"remade past a full history":  {from: "1.1.0", to: "1.0.0", status: forgot("1.0.0", -time.Hour), verdicts: first, refused: "NotSigned", ordered: "NotSigned"},
		"up again after a rollback":   {from: "1.0.0", to: "1.1.0", status: left("1.1.0", time.Hour), verdicts: verdicts{"1.1.0": unsigned}, refused: "NotSigned", ordered: "NotSigned"},
	} {
		t.Run(name, func(t *testing.T) {
			releases := []v1alpha1.AddOnRelease{pintest.Release("1.0.0"), pintest.Release("1.1.0"), pintest.Release("1.2.0"), pintest.Release("2.0.0", from(">=1.1.0"))}
			for i := range releases {
				found, given := c.verdicts[releases[i].Spec.Version]
				if !given {
					found = &verdict{Signer: "someone", Policy: policy.SignersDigest(signers[1])}
				}
				releases[i].Spec.Helm.Digest = digest
				releases[i].CreationTimestamp, releases[i].Status.Signature = metav1.NewTime(published), found
			}
			known := ClusterAndCatalog{Releases: policy.NewReleaseSet("hello", releases), Catalog: v1alpha1.AddOnCatalogSpec{Signatures: signers}}
			c.status.CurrentVersion = c.from
			stored := &v1alpha1.AddOnPin{Spec: v1alpha1.AddOnPinSpec{DesiredVersion: c.from}, Status: c.status}
			if c.from == c.to && c.sent == "" && len(c.status.History) == 0 {
				stored.Spec.DesiredVersion = "2.0.0" // the request that failed
			}
			var sent *v1alpha1.AddOnOrder
			if c.sent != "" {
				sent = &v1alpha1.AddOnOrder{Spec: v1alpha1.AddOnOrderSpec{Version: c.from, Helm: &v1alpha1.OrderedHelm{ChartSource: v1alpha1.ChartSource{Digest: c.sent}}}}
			}
			pin := &v1alpha1.AddOnPin{Spec: v1alpha1.AddOnPinSpec{DesiredVersion: c.to}, Status: c.status}

			var refused v1alpha1.Reason
			if refusal := Admit(policy.Edit{Old: stored, New: pin}, known).Refusal; refusal != nil {
				refused = refusal.Reason
			}
			order, refusal := Preview(Proposal{Input: Input{Pin: pin, Order: sent, ClusterAndCatalog: known}, Stored: pin})
			var ordered string
			if refusal != nil {
				ordered = string(refusal.Reason)
				if !strings.HasPrefix(refusal.Message, "AddOnRelease hello-") {
					t.Errorf("the message names no release: %s", refusal.Message)
				}
			} else {
				ordered = fmt.Sprint(order.Version, " ", order.Then)
			}
			if refused != c.refused || ordered != c.ordered {
				t.Errorf("admission gives %q and the hub %q, want %q and %q", refused, ordered, c.refused, c.ordered)
			}
		})
	}
}
