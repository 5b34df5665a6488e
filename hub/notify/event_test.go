package notify

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/index"
)

var epoch = time.Date(2027, 3, 10, 7, 0, 0, 0, time.UTC)

type entry = v1alpha1.HistoryEntry

func stamp(after time.Duration) *metav1.MicroTime { return new(metav1.NewMicroTime(epoch.Add(after))) }

// pinWith returns a pin whose one request is a successful upgrade, but for the change.
func pinWith(change func(*v1alpha1.AddOnPin, *entry)) *v1alpha1.AddOnPin {
	pin := &v1alpha1.AddOnPin{ObjectMeta: metav1.ObjectMeta{Namespace: "edge-1", Name: "hello", UID: "uid", CreationTimestamp: metav1.NewTime(epoch)}}
	pin.Status.History = []entry{{
		Attempt: "abc-2", Operation: v1alpha1.OperationUpgrade, FromVersion: "1.0.0", ToVersion: "1.1.0",
		State: v1alpha1.StateSucceeded, Reason: v1alpha1.ReasonRolledOut, RequestedBy: "admin",
		StartedAt: new(metav1.NewTime(epoch)), CompletedAt: new(metav1.NewTime(epoch.Add(42 * time.Second))), RecordedAt: stamp(time.Minute),
	}}
	if change != nil {
		change(pin, &pin.Status.History[0])
	}
	return pin
}

func rolloutWith(change func(*v1alpha1.AddOnRollout)) *v1alpha1.AddOnRollout {
	rollout := &v1alpha1.AddOnRollout{ObjectMeta: metav1.ObjectMeta{Name: "spring", UID: "uid", CreationTimestamp: metav1.NewTime(epoch)}}
	rollout.Spec.Targets = []v1alpha1.RolloutTarget{{AddOn: "other", Version: "2.0.0"}, {AddOn: "hello", Version: "1.1.0"}}
	rollout.Status = v1alpha1.AddOnRolloutStatus{State: v1alpha1.RolloutFinished, Outcome: v1alpha1.OutcomeFailure, FinishedAt: new(metav1.NewTime(epoch))}
	if change != nil {
		change(rollout)
	}
	return rollout
}

func only(object client.Object) event { return eventsOf(object, time.Time{})[0] }

func TestWhatIsAnEvent(t *testing.T) {
	type pin = v1alpha1.AddOnPin
	mark := map[string]string{v1alpha1.VeleroRestoreLabel: "monday"}
	recovering := func(state v1alpha1.State, at *metav1.MicroTime) *pin {
		return pinWith(func(_ *pin, e *entry) {
			e.State, e.Recovery = v1alpha1.StateFailed, &v1alpha1.RecordedRecovery{Recovery: v1alpha1.Recovery{ToVersion: "1.0.0", State: state}, RecordedAt: at}
		})
	}
	for name, c := range map[string]struct {
		object client.Object
		want   string
	}{
		"a success":                         {pinWith(nil), "Attempt Succeeded"},
		"a running attempt":                 {pinWith(func(_ *pin, e *entry) { e.State, e.RecordedAt = v1alpha1.StateInProgress, nil }), ""},
		"a failure, before its recovery":    {recovering(v1alpha1.StateInProgress, nil), "Attempt Failed"},
		"a failure and its recovery":        {recovering(v1alpha1.StateSucceeded, stamp(time.Hour)), "Attempt Failed, Recovery Succeeded"},
		"an agent whose clock is years off": {pinWith(func(_ *pin, e *entry) { e.CompletedAt.Time = epoch.AddDate(-9, 0, 0) }), "Attempt Succeeded"},
		"an interrupted attempt":            {pinWith(func(_ *pin, e *entry) { e.State = v1alpha1.StateSuperseded }), "Attempt Superseded"},
		"a request that never started":      {pinWith(func(_ *pin, e *entry) { e.State, e.StartedAt = v1alpha1.StateSuperseded, nil }), ""},
		"an adoption":                       {pinWith(func(_ *pin, e *entry) { e.Reason = v1alpha1.ReasonAdopted }), "Attempt Succeeded"},
		"a retry that had nothing to do":    {pinWith(func(_ *pin, e *entry) { e.Reason = v1alpha1.ReasonUpToDate }), "Attempt Succeeded"},
		"a pin that was made again":         {pinWith(func(_ *pin, e *entry) { e.Operation, e.Reason = v1alpha1.OperationInstall, v1alpha1.ReasonUpToDate }), ""},
		"a restored pin finding its add-on": {pinWith(func(p *pin, e *entry) { p.Labels, e.Reason = mark, v1alpha1.ReasonUpToDate }), ""},
		"a restored pin's past":             {pinWith(func(p *pin, e *entry) { p.Labels, e.RecordedAt = mark, stamp(-time.Second) }), ""},
		"a restored pin's next upgrade":     {pinWith(func(p *pin, _ *entry) { p.Labels = mark }), "Attempt Succeeded"},
		"a past restored without a mark":    {pinWith(func(_ *pin, e *entry) { e.RecordedAt = stamp(-time.Hour) }), ""},
		"a hub whose clock is behind":       {pinWith(func(_ *pin, e *entry) { e.RecordedAt = stamp(-time.Minute) }), "Attempt Succeeded"},
		"a rollout":                         {rolloutWith(nil), "Rollout Failed"},
		"a rollout that winds down":         {rolloutWith(func(r *v1alpha1.AddOnRollout) { r.Status.FinishedAt = nil }), ""},
		"a dry run":                         {rolloutWith(func(r *v1alpha1.AddOnRollout) { r.Spec.DryRun = true }), ""},
		"a restored rollout":                {rolloutWith(func(r *v1alpha1.AddOnRollout) { r.Status.Reason = v1alpha1.ReasonRestored }), ""},
	} {
		var got []string
		for _, e := range eventsOf(c.object, time.Time{}) {
			got = append(got, fmt.Sprint(e.Type, " ", e.result().Outcome))
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestFilters(t *testing.T) {
	type filter = v1alpha1.EventFilter
	success, failedRollout := only(pinWith(nil)), only(rolloutWith(nil))
	for name, c := range map[string]struct {
		filter filter
		want   [2]bool
	}{
		"none":                {filter{}, [2]bool{true, true}},
		"failures":            {filter{Outcomes: []v1alpha1.EventOutcome{v1alpha1.EventFailed}}, [2]bool{false, true}},
		"attempts":            {filter{Types: []v1alpha1.EventType{v1alpha1.EventAttempt}}, [2]bool{true, false}},
		"any one target":      {filter{AddOns: []string{"other"}}, [2]bool{false, true}},
		"all parts must hold": {filter{AddOns: []string{"other"}, Types: []v1alpha1.EventType{v1alpha1.EventAttempt}}, [2]bool{}},
	} {
		if got := [2]bool{success.matches(c.filter), failedRollout.matches(c.filter)}; got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestAClusterWithoutAnIDClaimGoesByItsUID(t *testing.T) {
	if got := describeCluster(&clusterv1.ManagedCluster{ObjectMeta: metav1.ObjectMeta{UID: "uid"}}).ID; got != "uid" {
		t.Errorf("the id is %q", got)
	}
}

// Receivers depend on every name here, and on the id.
func TestAnEventNamesTheHelmReleaseThatItsPinChose(t *testing.T) {
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	for chosen, want := range map[string]string{"": "usual", "own": "own"} {
		pin := pinWith(func(p *v1alpha1.AddOnPin, _ *entry) { p.Spec.Location.ReleaseName = chosen })
		e := only(pin)
		// The pin is not there, as after an uninstall.
		cache := fake.NewClientBuilder().WithScheme(scheme).
			WithIndex(&v1alpha1.AddOnRelease{}, "addOn", func(o client.Object) []string { return []string{index.AddOnOf(o)} }).
			WithObjects(&v1alpha1.AddOnRelease{
				ObjectMeta: metav1.ObjectMeta{Name: "release"},
				Spec:       v1alpha1.AddOnReleaseSpec{AddOn: pin.Name, Version: e.Attempt.ToVersion, Helm: &v1alpha1.HelmDelivery{ReleaseName: "usual"}},
			}).Build()
		if got := describe(t.Context(), cache, e).Attempt; got.Release != "release" || got.HelmRelease != want {
			t.Errorf("a pin that chose %q gives %+v, want %q", chosen, got, want)
		}
	}
}

func TestTheCloudEvent(t *testing.T) {
	body, mediaType, err := encode(only(pinWith(nil)), v1alpha1.FormatCloudEvents)
	if err != nil || mediaType != "application/cloudevents+json" {
		t.Fatal(mediaType, err)
	}
	decode := func(text string) (value map[string]any) {
		if err := json.Unmarshal([]byte(text), &value); err != nil {
			t.Fatal(err)
		}
		return value
	}
	if diff := cmp.Diff(decode(`{
		"specversion": "1.0", "id": "f4d8aebdf034b03d21b727e4169c97e1", "time": "2027-03-10T07:01:00Z", "datacontenttype": "application/json",
		"type": "io.open-cluster-management.lifecycle.attempt.finished", "subject": "edge-1/hello",
		"source": "/apis/lifecycle.open-cluster-management.io/v1alpha1/namespaces/edge-1/addonpins/hello",
		"data": {
			"cluster": {"name": "edge-1", "infrastructure": {}}, "addOn": "hello", "attempt": "abc-2", "operation": "Upgrade",
			"fromVersion": "1.0.0", "toVersion": "1.1.0", "outcome": "Succeeded", "reason": "RolledOut", "requestedBy": "admin",
			"startedAt": "2027-03-10T07:00:00Z", "completedAt": "2027-03-10T07:00:42Z"
		}}`), decode(string(body))); diff != "" {
		t.Error(diff)
	}
}

func TestARolloutNamesOnlyVersionsThatItMovesTo(t *testing.T) {
	type rollout = v1alpha1.AddOnRollout
	line := func(addOn string, v v1alpha1.Version) v1alpha1.AddOnRecommendation {
		return v1alpha1.AddOnRecommendation{AddOn: addOn, Recommendation: v1alpha1.Recommendation{Version: v}}
	}
	recommend := func(r *rollout) {
		r.Spec.Targets[1].Version = v1alpha1.Recommended
		r.Status.Recommended = []v1alpha1.AddOnRecommendation{line("hello", "v1.2.0"), line("third", "3.0.0"), line("hello", "1.1.0"), line("hello", "1.2.0")}
	}
	const (
		other  = `{"addOn":"other","toVersion":"2.0.0"}`
		undone = `"undo":"winter","targets":[{"addOn":"other"},{"addOn":"hello"}]`
	)
	for name, c := range map[string]struct {
		change      func(*rollout)
		data, slack string
	}{
		"exact versions": {
			nil, `"targets":[` + other + `,{"addOn":"hello","toVersion":"1.1.0"}]`, "❌ Rollout spring failed: other 2.0.0, hello 1.1.0",
		},
		"each recommended version, once": {
			recommend, `"targets":[` + other + `,{"addOn":"hello","toVersion":"1.2.0"},{"addOn":"hello","toVersion":"1.1.0"}]`,
			"❌ Rollout spring failed: other 2.0.0, hello 1.2.0, hello 1.1.0",
		},
		"an end before anything was recommended": {
			func(r *rollout) { r.Spec.Targets[1].Version = v1alpha1.Recommended },
			`"targets":[` + other + `,{"addOn":"hello"}]`, "❌ Rollout spring failed: other 2.0.0, hello",
		},
		"an undo": {
			func(r *rollout) { r.Spec.Undo, r.Status.Outcome = "winter", v1alpha1.OutcomeSuccess },
			undone, "✅ Undo rollout spring succeeded: Undoes rollout winter · other, hello",
		},
		"an undo of recommended versions": {
			func(r *rollout) { recommend(r); r.Spec.Undo = "winter" },
			undone, "❌ Undo rollout spring failed: Undoes rollout winter · other, hello",
		},
	} {
		e := only(rolloutWith(c.change))
		body, _, err := encode(e, v1alpha1.FormatCloudEvents)
		if want := `{"rollout":"spring",` + c.data + ","; err != nil || !strings.Contains(string(body), want) {
			t.Errorf("%s: got %s, %v; want %s", name, body, err, want)
		}
		m := slackMessageOf(e)
		if got := m.Text + ": " + m.Blocks[1].Text.Text; !strings.HasPrefix(got, c.slack+" · 0 clusters") {
			t.Errorf("%s: Slack shows %q, want %q", name, got, c.slack)
		}
		if !e.matches(v1alpha1.EventFilter{AddOns: []string{"hello"}}) {
			t.Errorf("%s: a sink for hello does not hear of it", name)
		}
	}
}

func TestSlackKeepsTextAsText(t *testing.T) {
	const markup = "<!channel> @here <https://link.example|click> & *bold*"
	events := []event{
		only(pinWith(func(_ *v1alpha1.AddOnPin, e *entry) {
			e.State, e.Reason, e.Message, e.RequestedBy, e.FromVersion = v1alpha1.StateFailed, markup, markup, markup, markup
		})),
		only(rolloutWith(func(r *v1alpha1.AddOnRollout) {
			r.Status.Message, r.Status.Failed = strings.Repeat("&", 1024), []v1alpha1.ClusterNote{{Cluster: "edge-1", Message: markup}}
		})),
	}
	for i, headline := range []string{"❌ Upgrade of hello to 1.1.0 on edge-1 failed", "❌ Rollout spring failed"} {
		m := slackMessageOf(events[i])
		if m.Text != headline || m.Markdown {
			t.Errorf("the text is %q, want %q", m.Text, headline)
		}
		for _, block := range m.Blocks {
			if text := block.Text; text.Type != "plain_text" || strings.ContainsAny(text.Text, "<>") || text.Text == "" || len(text.Text) > 3000 {
				t.Errorf("Slack would interpret or refuse %+v", text)
			}
		}
		if last := m.Blocks[len(m.Blocks)-1].Text.Text; !strings.HasSuffix(last, ": &lt;!channel&gt; @here &lt;https://link.example|click&gt; &amp; *bold*") {
			t.Errorf("the message became %q", last)
		}
	}
}

func TestEventsNameProfilesValuesAndUninstalls(t *testing.T) {
	type rollout = v1alpha1.AddOnRollout
	targeting := func(target v1alpha1.RolloutTarget) *rollout {
		return rolloutWith(func(r *rollout) { r.Spec.Targets = []v1alpha1.RolloutTarget{target} })
	}
	ofProfile := func(noted *v1alpha1.RolloutProfile) *rollout {
		return rolloutWith(func(r *rollout) { r.Spec.Targets, r.Spec.Profile, r.Status.Profile = nil, "stores", noted })
	}
	for name, c := range map[string]struct {
		object      client.Object
		data, slack string
	}{
		"a revision": {
			ofProfile(&v1alpha1.RolloutProfile{Revision: 7, Targets: []v1alpha1.RolloutTarget{{AddOn: "hello", Version: "1.1.0"}}}),
			`"profile":{"name":"stores","revision":7},"targets":[{"addOn":"hello","toVersion":"1.1.0"}]`, "Brings revision 7 of the profile stores · hello 1.1.0",
		},
		"a profile that was never read": {ofProfile(nil), `"profile":{"name":"stores"},"targets":[]`, "Brings the profile stores"},
		"values": {
			targeting(v1alpha1.RolloutTarget{AddOn: "hello", Values: &runtime.RawExtension{Raw: []byte(`{"db":{"host":"private"}}`)}, Unset: []v1alpha1.ValuePath{"tag"}}),
			`"targets":[{"addOn":"hello","set":["db.host"],"unset":["tag"]}]`, "hello (values: db.host",
		},
		"an uninstall": {targeting(v1alpha1.RolloutTarget{AddOn: "hello", Uninstall: true}), `"targets":[{"addOn":"hello","uninstall":true}]`, "Uninstall of hello"},
		"a pin that has gone on to another revision": {
			pinWith(func(p *v1alpha1.AddOnPin, e *entry) {
				p.Spec.Profile, e.Profile = &v1alpha1.PinProfile{Name: "stores", Revision: 8}, &v1alpha1.RevisionReference{Name: "stores", Revision: 7}
			}),
			`"profile":{"name":"stores","revision":7}`, "With revision 7 of the profile stores",
		},
	} {
		e := only(c.object)
		if !e.matches(v1alpha1.EventFilter{}) {
			t.Errorf("%s: a sink without a filter does not get it", name)
		}
		for format, want := range map[v1alpha1.EventFormat]string{v1alpha1.FormatCloudEvents: c.data, v1alpha1.FormatSlack: c.slack} {
			if body, _, err := encode(e, format); err != nil || !strings.Contains(string(body), want) || strings.Contains(string(body), "private") {
				t.Errorf("%s: got %s and the error %v, want %s", name, body, err, want)
			}
		}
	}
}

func TestAnEventIsAboutTheWorkloadClusterThatChanged(t *testing.T) {
	scheme := runtime.NewScheme()
	if err := errors.Join(v1alpha1.AddToScheme(scheme), clusterv1.Install(scheme)); err != nil {
		t.Fatal(err)
	}
	cache := fake.NewClientBuilder().WithScheme(scheme).WithObjects(&clusterv1.ManagedCluster{ObjectMeta: metav1.ObjectMeta{Name: "edge-1", UID: "managing"}}).Build()
	stored := only(pinWith(func(p *v1alpha1.AddOnPin, e *entry) {
		p.Name, e.WorkloadCluster = "hello.a", &v1alpha1.WorkloadIdentity{Namespace: "hello", Name: "<a>", ID: "id", Platform: "AWS", Region: "eu-west-1", KubernetesVersion: "v1.37.0"}
	}))
	e := describe(t.Context(), cache, stored)
	body, _, err := encode(e, v1alpha1.FormatCloudEvents)
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		`"id":"id","infrastructure":{"platform":"AWS","region":"eu-west-1","kubernetesVersion":"v1.37.0"}},"managementCluster":{"name":"edge-1","id":"managing"`,
		`"subject":"edge-1/hello.a"`, "/namespaces/edge-1/addonpins/hello.a",
	} {
		if !strings.Contains(string(body), want) {
			t.Errorf("%s lacks %s", body, want)
		}
	}
	if got := e.headline(); got != "Upgrade of hello.a to 1.1.0 on edge-1 succeeded" {
		t.Errorf("the headline is %q", got)
	}
	if stored.Attempt.ManagementCluster.ID != "" {
		t.Error("describing has changed the event that other sinks share")
	}
	for addOn, want := range map[string]bool{"hello": true, "hello.a": true, "hello.b": false} {
		if got := e.matches(v1alpha1.EventFilter{AddOns: []string{addOn}}); got != want {
			t.Errorf("a filter for %s gives %t", addOn, got)
		}
	}
}
