package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	cloudevents "github.com/cloudevents/sdk-go/v2/event"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/test/sandbox"
)

const (
	sinkKey   = "whsec_c2lnbmluZy1rZXktb2YtdGhlLXRlc3Rz"
	sinkToken = "t0ken-of-the-sink"
)

// eventSink is an EventSink for one add-on, with its receiver on loopback.
type eventSink struct {
	t      *testing.T
	object *v1alpha1.EventSink
	secret *corev1.Secret
	// answer gives the status for a body. Nil accepts everything.
	answer atomic.Pointer[func(r *http.Request, body string) int]

	mu             sync.Mutex // guards the bodies
	seen, accepted []string
}

// sink returns one that has not been created. Its receiver checks every request's signature and header.
func (a *addOn) sink(t *testing.T) *eventSink {
	verifier, err := standardwebhooks.NewWebhook(sinkKey)
	must(t, err)
	s := &eventSink{t: t}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		if err := verifier.Verify(body, r.Header); err != nil || r.Header.Get("Authorization") != "Bearer "+sinkToken {
			t.Errorf("a request has the headers %v: %v", r.Header, err)
		}
		code := http.StatusOK
		if answer := s.answer.Load(); answer != nil {
			code = (*answer)(r, string(body))
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.seen = append(s.seen, string(body)); code == http.StatusOK {
			s.accepted = append(s.accepted, string(body))
		}
		http.Error(w, r.URL.Path, code)
	}))
	name := fmt.Sprint(a.name, "-", addOnCount.Add(1))
	s.secret = &corev1.Secret{ObjectMeta: named(v1alpha1.DefaultNamespace, name), StringData: map[string]string{
		"url": server.URL + "/" + sinkToken + "\n", "signingKey": sinkKey, "headers": "Authorization: Bearer " + sinkToken,
	}}
	s.object = &v1alpha1.EventSink{ObjectMeta: named("", name), Spec: v1alpha1.EventSinkSpec{
		SecretRef: v1alpha1.SecretReference{Name: name}, Filter: v1alpha1.EventFilter{AddOns: []string{a.name}},
	}}
	t.Cleanup(func() {
		must(t, client.IgnoreNotFound(hub().Delete(context.Background(), s.object)))
		server.Close()
	})
	return s
}

func (s *eventSink) create() *eventSink {
	s.t.Helper()
	must(s.t, hub().Create(s.t.Context(), s.secret))
	must(s.t, hub().Create(s.t.Context(), s.object))
	s.reports(v1alpha1.ReasonDelivering, 0, 0)
	return s
}

func (s *eventSink) answers(answer func(r *http.Request, body string) int) *eventSink {
	s.answer.Store(&answer)
	return s
}

func (s *eventSink) answersAlways(code int) *eventSink {
	return s.answers(func(*http.Request, string) int { return code })
}

// reports waits for a status, and checks that it keeps the secrets.
func (s *eventSink) reports(reason v1alpha1.Reason, delivered, pending int, phrases ...string) v1alpha1.EventSinkStatus {
	s.t.Helper()
	status := awaitObject(s.t, hub(), "", s.object.Name, func(sink *v1alpha1.EventSink) error {
		return differs("the sink's reason, delivered and pending",
			fmt.Sprintln(condition(sink.Status.Conditions, v1alpha1.ConditionReady).Reason, sink.Status.Delivered, sink.Status.Pending),
			fmt.Sprintln(reason, delivered, pending))
	}).Status
	says(s.t, condition(status.Conditions, v1alpha1.ConditionReady).Message, phrases...)
	if text := asJSON(s.t, status) + logOf(s.t, sandbox.Hub); strings.Contains(text, sinkToken) || strings.Contains(text, sinkKey) {
		s.t.Error("the sink's status or the hub's log holds a secret")
	}
	return status
}

func (s *eventSink) bodies() (seen, accepted []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.seen), slices.Clone(s.accepted)
}

// gets waits until the sink has accepted exactly these CloudEvents, and returns them.
func (s *eventSink) gets(want ...string) (events []cloudevents.Event) {
	s.t.Helper()
	eventually(s.t, func() error {
		_, accepted := s.bodies()
		events = make([]cloudevents.Event, len(accepted))
		var got []string
		for i, body := range accepted {
			must(s.t, json.Unmarshal([]byte(body), &events[i]))
			must(s.t, events[i].Validate())
			var data struct{ Operation, FromVersion, ToVersion, Outcome string }
			must(s.t, events[i].DataAs(&data))
			kind := strings.TrimSuffix(strings.TrimPrefix(events[i].Type(), "io.open-cluster-management.lifecycle."), ".finished")
			if kind != "rollout" {
				kind += fmt.Sprintf(" %s %s>%s", data.Operation, data.FromVersion, data.ToVersion)
			}
			got = append(got, kind+" "+data.Outcome)
		}
		return differs("the events", got, want)
	})
	return events
}

// awaitNextSecond keeps a new sink from hearing of what has happened, as an object's creation is known only to the second.
func awaitNextSecond(t *testing.T) {
	t.Helper()
	start := time.Now().Unix()
	eventually(t, func() error { return differs("whether the second has passed", time.Now().Unix() > start, true) })
}

func TestASinkHearsOfAttemptsRecoveriesAndRollouts(t *testing.T) {
	t.Parallel()
	cluster := get[clusterv1.ManagedCluster](t, hub(), "", steady)
	must(t, hub().Status().Patch(t.Context(), cluster, merge(`{"status": {"clusterClaims": [
		{"name": "id.k8s.io", "value": "id-of-edge-1"}, {"name": "platform.open-cluster-management.io", "value": "AWS"},
		{"name": "product.open-cluster-management.io", "value": "EKS"}, {"name": "region.open-cluster-management.io", "value": "eu-west-1"}]}}`)))
	p := newAddOn(t).installed(steady)
	p.publish("1.1.0")
	p.publish("1.2.0", failingHook("post-upgrade"))
	awaitNextSecond(t)
	all, slack := p.sink(t).create(), p.sink(t)
	slack.object.Spec.Format, slack.object.Spec.Filter.Outcomes = v1alpha1.FormatSlack, []v1alpha1.EventOutcome{v1alpha1.EventFailed}
	slack.create()

	var rollout *v1alpha1.AddOnRollout
	for _, dryRun := range []bool{true, false} {
		rollout = p.rollout("1.1.0")
		rollout.Spec.DryRun, rollout.Spec.Clusters = dryRun, *waveOf("", steady).Clusters
		must(t, hub().Create(t.Context(), rollout))
		awaitObject(t, hub(), "", rollout.Name, func(r *v1alpha1.AddOnRollout) error {
			return differs("the state", r.Status.State, v1alpha1.RolloutFinished)
		})
	}
	upgraded := p.succeeds(v1alpha1.OperationUpgrade)
	all.reports(v1alpha1.ReasonDelivering, 2, 0)
	p.recovered(p.edit(desired("1.2.0")).fails(v1alpha1.ReasonHookFailed), "1.1.0")
	p.edit(onDelete(v1alpha1.DeletionUninstall)).delete().gone()

	events := all.gets("attempt Upgrade 1.0.0>1.1.0 Succeeded", "rollout Succeeded",
		"attempt Upgrade 1.1.0>1.2.0 Failed", "recovery Rollback 1.2.0>1.1.0 Succeeded", "attempt Uninstall 1.1.0> Succeeded")
	type object = map[string]any
	data := func(i int) (data object) {
		must(t, events[i].DataAs(&data))
		return data
	}
	equal(t, "the upgrade", data(0), object{
		"cluster": object{"name": steady, "id": "id-of-edge-1", "infrastructure": object{
			"platform": "AWS", "product": "EKS", "region": "eu-west-1", "kubernetesVersion": cluster.Status.Version.Kubernetes,
		}},
		"addOn": p.name, "release": p.name + "-1.1.0", "helmRelease": p.name, "attempt": string(upgraded.History[0].Attempt),
		"operation": "Upgrade", "fromVersion": "1.0.0", "toVersion": "1.1.0", "outcome": "Succeeded", "reason": "RolledOut",
		"requestedBy": "AddOnRollout " + rollout.Name,
		"startedAt":   upgraded.StartedAt.UTC().Format(time.RFC3339), "completedAt": upgraded.CompletedAt.UTC().Format(time.RFC3339),
	})
	equal(t, "the rollout", []any{events[1].Subject(), data(1)["targets"]}, []any{
		rollout.Name, []any{object{"addOn": p.name, "release": p.name + "-1.1.0", "toVersion": "1.1.0"}},
	})
	equal(t, "the failure", []any{data(2)["recoveringTo"], data(2)["attempt"]}, []any{"1.1.0", data(3)["attempt"]})
	all.reports(v1alpha1.ReasonDelivering, 5, 0)

	slack.reports(v1alpha1.ReasonDelivering, 1, 0)
	_, messages := slack.bodies()
	says(t, messages[0], "Upgrade of "+p.name+" to 1.2.0 on edge-1 failed", "Rolling back to 1.1.0", "HookFailed: ")
}

func TestABadSinkHoldsUpNothingButItself(t *testing.T) {
	t.Parallel()
	a := newAddOn(t)
	released := make(chan struct{})
	good, revoked := a.sink(t).create(), a.sink(t).answersAlways(http.StatusNotFound).create()
	hanging := a.sink(t).answers(func(r *http.Request, _ string) int {
		select {
		case <-released:
			return http.StatusOK
		case <-r.Context().Done():
			return http.StatusGatewayTimeout
		}
	}).create()
	picky := a.sink(t).answers(func(_ *http.Request, body string) int {
		if strings.Contains(body, `"Install"`) {
			return http.StatusBadRequest
		}
		return http.StatusOK
	}).create()

	p := a.installed(steady)
	for _, version := range []string{"1.1.0", "1.2.0"} {
		p.publish(version)
		p.edit(desired(version)).succeeds(v1alpha1.OperationUpgrade)
	}
	want := []string{"attempt Install >1.0.0 Succeeded", "attempt Upgrade 1.0.0>1.1.0 Succeeded", "attempt Upgrade 1.1.0>1.2.0 Succeeded"}
	first := good.gets(want...)[0]
	close(released)
	equal(t, "the id at another sink", hanging.gets(want...)[0].ID(), first.ID())

	picky.gets(want[1:]...)
	status := picky.reports(v1alpha1.ReasonDelivering, 2, 0)
	equal(t, "dropped", status.Dropped, 1)
	says(t, status.LastDropped, first.ID(), "400 Bad Request")

	status = revoked.reports(v1alpha1.ReasonSinkRefused, 0, 3, "404 Not Found", "Check the URL")
	equal(t, "Stalled", condition(status.Conditions, v1alpha1.ConditionStalled).Status, metav1.ConditionTrue)
	revoked.answersAlways(http.StatusOK)
	must(t, hub().Patch(t.Context(), revoked.object, merge(`{"spec": {"filter": {"types": ["Attempt"]}}}`)))
	revoked.gets(want...)
}

func TestEventsSurviveAKilledHub(t *testing.T) {
	a := newAddOn(t)
	good, dead := a.sink(t).create(), a.sink(t).answersAlways(http.StatusServiceUnavailable).create()
	a.publish("1.0.0", gatedHook("pre-delete"))
	a.publish("1.1.0", gated)
	gone, leaving, upgrading := a.on(steady), a.on(crashing), a.on(remote)
	for _, p := range []pin{gone, leaving, upgrading} {
		p.create("1.0.0", onDelete(v1alpha1.DeletionUninstall)).succeeds(v1alpha1.OperationInstall)
	}
	gone.delete().works(v1alpha1.ReasonWaitingForHooks)
	gone.openGate()
	gone.gone()
	leaving.delete().works(v1alpha1.ReasonWaitingForHooks)
	upgrading.edit(desired("1.1.0")).works(v1alpha1.ReasonWaitingForWorkloads)
	good.reports(v1alpha1.ReasonDelivering, 4, 0)
	dead.reports(v1alpha1.ReasonSinkUnavailable, 0, 4, "503")
	awaitObject(t, hub(), "", dead.object.Name, func(sink *v1alpha1.EventSink) error {
		return differs("the events held for the pin that has gone", len(sink.Status.Cursor.Held), 2)
	})

	must(t, fleet.Kill(sandbox.Hub))
	restart := sync.OnceFunc(func() { must(t, fleet.StartProcess(t.Context(), sandbox.Hub)) })
	defer restart()
	for _, p := range []pin{leaving, upgrading} {
		p.openGate()
		awaitObject(t, hub(), p.cluster, p.name, func(order *v1alpha1.AddOnOrder) error {
			return differs("the agent's report", order.Status.Attempts[0].State, v1alpha1.StateSucceeded)
		})
	}
	dead.answersAlways(http.StatusOK)
	restart()

	good.reports(v1alpha1.ReasonDelivering, 6, 0)
	dead.reports(v1alpha1.ReasonDelivering, 6, 0)
	_, once := good.bodies()
	tried, late := dead.bodies()
	says(t, strings.Join(once[4:], "\n"), `"Uninstall"`, `"Upgrade"`)
	equal(t, "requests to the good sink", len(once), 6)
	equal(t, "the first event, before and after the restart", tried[0], late[0])
	equal(t, "the events at the sink that was dead", slices.Sorted(slices.Values(late)), slices.Sorted(slices.Values(once)))

	saved := get[v1alpha1.EventSink](t, hub(), "", good.object.Name).ResourceVersion
	heartbeats(t, steady, 3)
	equal(t, "the sink at rest", get[v1alpha1.EventSink](t, hub(), "", good.object.Name).ResourceVersion, saved)
}

func TestNoEventGoesUnnoticedWithItsPin(t *testing.T) {
	a := newAddOn(t)
	s := a.sink(t).answersAlways(http.StatusServiceUnavailable).create()
	uninstalled := a.installed(steady).edit(onDelete(v1alpha1.DeletionUninstall))
	deleted := a.on(remote).create("1.0.0")
	deleted.succeeds(v1alpha1.OperationInstall)
	s.reports(v1alpha1.ReasonSinkUnavailable, 0, 2)

	// The hub is killed the moment that one pin has gone, and the other goes while it is down.
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	changes, err := hub().Watch(ctx, &v1alpha1.AddOnPinList{}, client.InNamespace(steady), client.MatchingFields{"metadata.name": a.name})
	must(t, err)
	uninstalled.delete()
	for change := range changes.ResultChan() {
		if change.Type == watch.Deleted {
			break
		}
	}
	must(t, fleet.Kill(sandbox.Hub))
	restart := sync.OnceFunc(func() { must(t, fleet.StartProcess(t.Context(), sandbox.Hub)) })
	defer restart()
	deleted.delete().gone()
	s.answersAlways(http.StatusOK)
	restart()

	s.gets("attempt Install >1.0.0 Succeeded", "attempt Uninstall 1.0.0> Succeeded")
	status := s.reports(v1alpha1.ReasonDelivering, 2, 0)
	equal(t, "dropped", status.Dropped, 1)
	says(t, status.LastDropped, "1 event that waited when the hub stopped")
}

func TestASinkWithBadSettingsSaysWhyAndLosesNothing(t *testing.T) {
	t.Parallel()
	a := newAddOn(t)
	s := a.sink(t)
	for url, want := range map[string]string{
		"https://hooks.example/a?b=c@d":     "",
		"http://broker.events.svc:8080/a":   "",
		"http://127.0.0.1:8080":             "",
		"http://[::1]/a":                    "",
		"hooks.example/a":                   "must be an https URL",
		"http://hooks.example":              "must be an https URL",
		"http://a.svc.hooks.example":        "must be an https URL",
		"https://user:word@hooks.example/a": "must not hold a user or password",
	} {
		draft := s.object.DeepCopy()
		draft.Spec.URL = url
		if err := hub().Create(t.Context(), draft, client.DryRunAll); want == "" {
			must(t, err)
		} else {
			refused(t, err, want)
		}
	}
	draft := s.object.DeepCopy()
	draft.Spec.Filter.Outcomes = []v1alpha1.EventOutcome{"Failure"}
	refused(t, hub().Create(t.Context(), draft, client.DryRunAll), `"Failed"`)

	must(t, hub().Create(t.Context(), s.object))
	a.installed(steady)
	s.reports(v1alpha1.ReasonInvalidSink, 0, 1, "the Secret pinion-system/"+s.secret.Name+" does not exist")
	must(t, hub().Create(t.Context(), s.secret))
	s.gets("attempt Install >1.0.0 Succeeded")
}
