package e2e

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/version"
)

// pin is an add-on on one cluster: its AddOnPin, and what runs there.
type pin struct {
	*addOn
	cluster string
}

func (a *addOn) on(cluster string) pin { return pin{a, cluster} }

// installed publishes 1.0.0 of a new add-on, and installs it on a cluster.
func (a *addOn) installed(cluster string, options ...chartOption) pin {
	a.t.Helper()
	a.publish("1.0.0", options...)
	p := a.on(cluster)
	p.create("1.0.0").succeeds(v1alpha1.OperationInstall)
	return p
}

type pinOption func(*v1alpha1.AddOnPin)

func desired(version string) pinOption {
	return func(p *v1alpha1.AddOnPin) { p.Spec.DesiredVersion = v1alpha1.Version(version) }
}

func values(json string) pinOption {
	return func(p *v1alpha1.AddOnPin) { p.Spec.Values = &runtime.RawExtension{Raw: []byte(json)} }
}

// ownSecret takes values from the Secret that has the add-on's name.
func ownSecret(p *v1alpha1.AddOnPin) {
	p.Spec.ValuesFrom = []v1alpha1.ValuesReference{{SecretReference: v1alpha1.SecretReference{Name: p.Name}}}
}

// shortTimeout is for an attempt that must time out. It leaves a busy machine
// the time to apply the chart and to see what is wrong.
const shortTimeout = 10 * time.Second

func timeout(d time.Duration) pinOption {
	return func(p *v1alpha1.AddOnPin) { p.Spec.Timeout = &metav1.Duration{Duration: d} }
}

func retry(token string) pinOption { return func(p *v1alpha1.AddOnPin) { p.Spec.Retry = token } }

func adoptFrom(version v1alpha1.Version) pinOption {
	return func(p *v1alpha1.AddOnPin) { p.Spec.AdoptFrom = version }
}

func onDelete(policy v1alpha1.DeletionPolicy) pinOption {
	return func(p *v1alpha1.AddOnPin) { p.Spec.DeletionPolicy = policy }
}

func holdOnFailure(p *v1alpha1.AddOnPin) { p.Spec.OnFailure = v1alpha1.FailureHold }

func restored(p *v1alpha1.AddOnPin) {
	metav1.SetMetaDataLabel(&p.ObjectMeta, v1alpha1.VeleroRestoreLabel, "last-night")
}

// inAnyOrder is for tests that share a cluster, and would otherwise queue behind each other's upgrades.
func inAnyOrder(p *v1alpha1.AddOnPin) {
	p.Spec.Waive, p.Spec.WaiveFor = v1alpha1.Waivers{v1alpha1.CheckWaitingForTurn}, "*"
}

// draft returns a pin that has not been created.
func (p pin) draft(version string, options ...pinOption) *v1alpha1.AddOnPin {
	draft := &v1alpha1.AddOnPin{ObjectMeta: named(p.cluster, p.name)}
	inAnyOrder(draft)
	for _, option := range append(options, desired(version)) {
		option(draft)
	}
	return draft
}

func (p pin) create(version string, options ...pinOption) pin {
	p.t.Helper()
	must(p.t, hub().Create(p.t.Context(), p.draft(version, options...)))
	return p
}

func (p pin) edit(options ...pinOption) pin {
	p.t.Helper()
	must(p.t, p.tryEdit(hub(), options...))
	return p
}

func (p pin) tryEdit(as client.Client, options ...pinOption) error {
	p.t.Helper()
	before := p.get()
	after := before.DeepCopy()
	for _, option := range options {
		option(after)
	}
	return as.Patch(p.t.Context(), after, client.MergeFrom(before))
}

func (p pin) get() *v1alpha1.AddOnPin {
	p.t.Helper()
	return get[v1alpha1.AddOnPin](p.t, hub(), p.cluster, p.name)
}

func (p pin) delete() pin {
	p.t.Helper()
	must(p.t, hub().Delete(p.t.Context(), p.get()))
	return p
}

// gone waits until the pin and its order are.
func (p pin) gone() {
	p.t.Helper()
	awaitGone[v1alpha1.AddOnPin](p.t, hub(), p.cluster, p.name)
	awaitGone[v1alpha1.AddOnOrder](p.t, hub(), p.cluster, p.name)
}

type status = v1alpha1.AddOnPinStatus

// await waits for a status that describes the spec as it is now, and that holds.
func (p pin) await(what string, holds func(status) bool) status {
	p.t.Helper()
	deadline := time.After(patience)
	for {
		_, changed := p.trail.read()
		now := p.get()
		if now.Current() && holds(now.Status) {
			return now.Status
		}
		select {
		case <-changed:
		case <-deadline:
			p.t.Fatalf("after %s the pin is not %s: %s", patience, what, describe(now))
		}
	}
}

func ended(s status) bool { return s.State.Final() && !s.Recovery.Running() }

// reaches waits for a state and reason, and a message with each of the phrases.
// It gives up as soon as the request has ended in another way.
func (p pin) reaches(state v1alpha1.State, reason v1alpha1.Reason, phrases ...string) status {
	p.t.Helper()
	want := fmt.Sprintf("%s %s %q", state, reason, phrases)
	matches := func(s status) bool {
		return s.State == state && s.Reason == reason && lacks(s.Message, phrases...) == nil
	}
	s := p.await(want, func(s status) bool { return ended(s) || (matches(s) && !state.Final()) })
	if !matches(s) {
		p.t.Fatalf("the request ended as %s %s %q, want %s", s.State, s.Reason, s.Message, want)
	}
	return s
}

// waits waits until the request is Pending for the reason.
func (p pin) waits(reason v1alpha1.Reason, phrases ...string) status {
	p.t.Helper()
	return p.reaches(v1alpha1.StatePending, reason, phrases...)
}

// works waits until the request is InProgress for the reason.
func (p pin) works(reason v1alpha1.Reason, phrases ...string) status {
	p.t.Helper()
	return p.reaches(v1alpha1.StateInProgress, reason, phrases...)
}

// fails waits until the request has failed for the reason, and any recovery has ended.
func (p pin) fails(reason v1alpha1.Reason, phrases ...string) status {
	p.t.Helper()
	s := p.reaches(v1alpha1.StateFailed, reason, phrases...)
	equal(p.t, "a failed pin's kstatus", kstatus(s), []string{v1alpha1.ConditionStalled})
	return s
}

// succeeds waits until the request has succeeded, and checks that this is true.
func (p pin) succeeds(operation v1alpha1.Operation) status {
	p.t.Helper()
	s := p.await("at an end", ended)
	if s.State != v1alpha1.StateSucceeded || s.Operation != operation {
		p.t.Fatalf("%s ended as %s %s %q, want a successful %s", s.Operation, s.State, s.Reason, s.Message, operation)
	}
	want, err := version.Parse(p.get().Spec.DesiredVersion)
	must(p.t, err)
	equal(p.t, "currentVersion", s.CurrentVersion, want)
	p.runs(string(want))
	return s
}

// recovered checks that a failed request has ended back at a version.
func (p pin) recovered(s status, to v1alpha1.Version) {
	p.t.Helper()
	if r := s.Recovery; r == nil || r.State != v1alpha1.StateSucceeded || r.ToVersion != to || r.StartedAt == nil || r.CompletedAt == nil {
		p.t.Fatalf("recovery is %+v, want a finished one to %s", r, to)
	}
	equal(p.t, "currentVersion", s.CurrentVersion, to)
	p.runs(string(to))
}

// is waits until a condition has a status.
func (p pin) is(kind string, want metav1.ConditionStatus) status {
	p.t.Helper()
	return p.await(kind+"="+string(want), func(s status) bool { return condition(s.Conditions, kind).Status == want })
}

// never checks that no status so far was of the given kind.
func (p pin) never(what string, holds func(status) bool) {
	p.t.Helper()
	for _, s := range p.past() {
		if holds(s.Status) {
			p.t.Fatalf("the pin was %s: %s", what, describe(s.AddOnPin))
		}
	}
}

// past returns the states that the pin has been in, up to its present one.
func (p pin) past() (sightings []sighting) {
	p.t.Helper()
	present := p.get().ResourceVersion
	eventually(p.t, func() error {
		sightings, _ = p.trail.read()
		if !slices.ContainsFunc(sightings, func(s sighting) bool { return s.ResourceVersion == present }) {
			return fmt.Errorf("the watch has not brought the resource version %s", present)
		}
		return nil
	})
	return slices.DeleteFunc(slices.Clone(sightings), func(s sighting) bool { return s.Namespace != p.cluster })
}

// kstatus returns those of kstatus's conditions that are true.
func kstatus(s status) []string {
	return slices.DeleteFunc([]string{v1alpha1.ConditionReady, v1alpha1.ConditionReconciling, v1alpha1.ConditionStalled},
		func(kind string) bool { return condition(s.Conditions, kind).Status != metav1.ConditionTrue })
}

// history returns a line for each request, newest first, such as "Upgrade 1.0.0>1.1.0 Failed".
func history(s status) []string {
	var lines []string
	for _, e := range s.History {
		lines = append(lines, fmt.Sprintf("%s %s>%s %s", e.Operation, e.FromVersion, e.ToVersion, e.State))
	}
	return lines
}
