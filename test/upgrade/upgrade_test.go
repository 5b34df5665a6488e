package upgrade

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/test/sandbox"
)

const (
	stableFor = time.Second
	// soak only has to outlast the seconds between the canary's success and the hub's upgrade.
	soak = 30 * time.Second
	// broken is a version whose pods crash, as the sandbox goes by an image's tag.
	broken = "1.2.0-broken"
	// wait makes a command return with its outcome.
	wait = "--wait-timeout=90s"
)

// The pins that the release leaves behind. Each was first installed at 1.0.0.
var (
	settled  = pin{"edge-1", "plain"}
	upgraded = pin{"edge-2", "plain"}    // to 1.1.0
	stateful = pin{"edge-1", "stateful"} // has a claim and a generated Secret
	secret   = pin{"edge-2", "secret"}   // has valuesFrom

	failed = pin{"edge-1", "failing"} // and was rolled back
	held   = pin{"edge-2", "failing"} // failed, with onFailure: Hold

	// 1.1.0 removes a field from a CRD, which needs a waiver.
	waived  = pin{"edge-1", "waived"}  // has taken that step
	frozen  = pin{"edge-2", "waived"}  // has the waiver, and waits for a freeze to end
	blocked = pin{"edge-1", "blocked"} // has no waiver

	canary = pin{"edge-1", "rolled"} // soaks at 1.1.0
	rest   = pin{"edge-2", "rolled"} // is in the next wave

	pins = []pin{settled, upgraded, stateful, secret, failed, held, waived, frozen, blocked, canary, rest}
)

type scenario struct {
	*fleet
	// before has the facts that the release left, of each pin that has not been asked to move since.
	before  map[pin]facts
	rollout *v1alpha1.AddOnRollout
	freeze  *v1alpha1.MaintenanceSchedule
}

// The steps build on one another.
func TestUpgrade(t *testing.T) {
	dir := os.Getenv("PINION_RELEASED_DIR")
	if dir == "" {
		t.Skip("run this with 'make test-upgrade'")
	}
	s := &scenario{fleet: startFleet(t, dir), before: map[pin]facts{}}
	_ = t.Run("the release installs add-ons", s.install) &&
		t.Run("the release leaves pins in every state", s.diversify) &&
		t.Run("the release leaves a rollout in its soak", s.startRollout) &&
		t.Run("upgrading the hub moves nothing", s.upgradeHub) &&
		t.Run("a success of the release's agent says what was not checked", s.useEarlierAgent) &&
		t.Run("the release's agent installs nothing without its Secrets", s.withholdSecrets) &&
		t.Run("upgrading the agents moves nothing", s.upgradeAgents) &&
		t.Run("the new agent gets those Secrets", s.deliverSecrets) &&
		t.Run("the rollout finishes", s.finishRollout) &&
		t.Run("the waiver counts when the freeze ends", s.thaw) &&
		t.Run("the release's pins upgrade", s.upgradePins) &&
		t.Run("the release's pins roll back", s.rollBack) &&
		t.Run("no other pin has moved", s.unmoved)
}

func (s *scenario) install(t *testing.T) {
	s.runs(t, s.released, append(s.Clusters(), sandbox.Hub)...)
	for addOn, next := range map[string]string{
		"plain": "1.1.0", "stateful": "1.1.0", "secret": "1.1.0", "failing": broken, "waived": "1.1.0", "blocked": "1.1.0", "rolled": "1.1.0",
	} {
		for _, version := range []string{"1.0.0", next} {
			s.pinion(t, s.released, "publish", "testdata/chart", "--to", s.Registry()+"/"+addOn, "--addon", addOn, "--version", version)
		}
	}
	must(t, s.spokes[secret.cluster].Create(t.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: v1alpha1.DefaultNamespace, Name: "greeting"},
		StringData: map[string]string{"values.yaml": "greeting: from-a-secret"},
	}))
	values := map[pin]string{
		settled: `{"greeting": "hello"}`, upgraded: `{"greeting": "hello"}`, stateful: `{"stateful": true}`,
		waived: `{"crd": true}`, frozen: `{"crd": true}`, blocked: `{"crd": true}`,
	}
	for _, p := range pins {
		object := &v1alpha1.AddOnPin{
			ObjectMeta: metav1.ObjectMeta{Namespace: p.cluster, Name: p.addOn},
			Spec:       v1alpha1.AddOnPinSpec{DesiredVersion: "1.0.0"},
		}
		if text, ok := values[p]; ok {
			object.Spec.Values = &runtime.RawExtension{Raw: []byte(text)}
		}
		if p == secret {
			object.Spec.ValuesFrom = []v1alpha1.ValuesReference{{SecretReference: v1alpha1.SecretReference{Name: "greeting"}}}
		}
		must(t, s.hub.Create(t.Context(), object))
	}
	for _, p := range pins {
		s.await(t, p, v1alpha1.StateSucceeded, "1.0.0")
	}
	s.serves(t, secret, "1.0.0", "from-a-secret")

	// A field's removal blocks only while an object has it.
	for _, p := range []pin{waived, frozen, blocked} {
		widget := &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": p.addOn + ".example.com/v1", "kind": "Widget", "old": "in use",
			"metadata": map[string]any{"namespace": p.addOn, "name": "mine"},
		}}
		eventually(t, p.String()+" serves its CRD", func(ctx context.Context) error { return s.spokes[p.cluster].Create(ctx, widget) })
	}
}

func (s *scenario) diversify(t *testing.T) {
	s.freeze = &v1alpha1.MaintenanceSchedule{
		ObjectMeta: metav1.ObjectMeta{Name: "audit"},
		Spec: v1alpha1.MaintenanceScheduleSpec{
			Clusters:              only(frozen.cluster),
			AddOns:                []string{frozen.addOn},
			MaintenanceExclusions: []v1alpha1.Period{{Name: "audit", StartTime: metav1.NewTime(time.Now().Add(-time.Hour))}},
		},
	}
	must(t, s.hub.Create(t.Context(), s.freeze))
	eventually(t, "the hub has seen the freeze", func(ctx context.Context) error {
		must(t, s.hub.Get(ctx, client.ObjectKeyFromObject(s.freeze), s.freeze))
		if s.freeze.Status.ObservedGeneration != s.freeze.Generation {
			return fmt.Errorf("its status is %+v", s.freeze.Status)
		}
		return nil
	})

	s.edit(t, upgraded, `{"desiredVersion": "1.1.0"}`)
	s.edit(t, waived, `{"desiredVersion": "1.1.0", "waive": ["FieldRemoved"]}`)
	s.edit(t, frozen, `{"desiredVersion": "1.1.0", "waive": ["FieldRemoved"]}`)
	s.edit(t, blocked, `{"desiredVersion": "1.1.0"}`)
	s.await(t, upgraded, v1alpha1.StateSucceeded, "1.1.0")
	s.await(t, waived, v1alpha1.StateSucceeded, "1.1.0", waivesFinding)
	s.await(t, frozen, v1alpha1.StatePending, "1.0.0", because(v1alpha1.ReasonExcluded))
	s.await(t, blocked, v1alpha1.StatePending, "1.0.0", because(v1alpha1.ReasonChecksFailed))

	s.edit(t, failed, `{"desiredVersion": "`+broken+`", "timeout": "8s"}`)
	s.edit(t, held, `{"desiredVersion": "`+broken+`", "timeout": "8s", "onFailure": "Hold"}`)
	s.await(t, failed, v1alpha1.StateFailed, "1.0.0", because(v1alpha1.ReasonTimedOut), func(status v1alpha1.AddOnPinStatus) bool {
		return status.Recovery != nil && status.Recovery.State == v1alpha1.StateSucceeded
	})
	s.await(t, held, v1alpha1.StateFailed, "1.0.0", because(v1alpha1.ReasonTimedOut))
}

func (s *scenario) startRollout(t *testing.T) {
	s.rollout = &v1alpha1.AddOnRollout{ObjectMeta: metav1.ObjectMeta{Name: "spring"}}
	s.rollout.Spec.Targets = []v1alpha1.RolloutTarget{{AddOn: canary.addOn, Version: "1.1.0"}}
	s.rollout.Spec.Clusters.All = true
	// The approval keeps the last cluster still until the upgrade has been judged, however long that takes.
	s.rollout.Spec.Waves = []v1alpha1.Wave{
		{Name: "canary", Clusters: only(canary.cluster), Soak: &metav1.Duration{Duration: soak}},
		{Name: "rest", Approval: v1alpha1.ApprovalManual},
	}
	must(t, s.hub.Create(t.Context(), s.rollout))
	s.await(t, canary, v1alpha1.StateSucceeded, "1.1.0")

	for _, p := range pins {
		pods := 2
		if p == held {
			pods++ // the one that crashes
		}
		s.awaitRest(t, p, pods)
		s.before[p] = s.observe(t, p)
	}
	// Here no newer schema can have hidden a field.
	s.readable(t, pins)
	must(t, s.hub.Get(t.Context(), client.ObjectKeyFromObject(s.rollout), s.rollout))
	if waves := s.rollout.Status.Waves; len(waves) == 0 || waves[0].State != v1alpha1.RolloutRunning {
		t.Fatalf("the waves are %+v, want the first in its soak", waves)
	}
}

func (s *scenario) upgradeHub(t *testing.T) {
	agents := map[string]facts{}
	for _, cluster := range s.Clusters() {
		agents[cluster] = s.agentPods(t, cluster)
	}
	must(t, s.UpgradeHub(t.Context()))
	s.runs(t, s.current, sandbox.Hub)
	s.awaitAttention(t, pins, true)
	s.unmoved(t)
	s.readable(t, pins)

	eventually(t, "the hub offers its own agent", func(ctx context.Context) error {
		return s.hub.Get(ctx, client.ObjectKey{Name: v1alpha1.AgentName + "-" + s.current.Version}, &v1alpha1.AddOnRelease{})
	})
	for _, cluster := range s.Clusters() {
		same(t, pin{cluster, v1alpha1.AgentName}, agents[cluster], s.agentPods(t, cluster))
	}
	s.runs(t, s.released, s.Clusters()...)
}

func (s *scenario) useEarlierAgent(t *testing.T) {
	p := pin{"edge-2", "stateful"}
	said := s.pinion(t, s.current, "pin", p.addOn, "1.0.0", "--cluster", p.cluster, wait)
	status := s.await(t, p, v1alpha1.StateSucceeded, "1.0.0")
	for _, text := range []string{status.Message, said} {
		if !strings.Contains(text, "ignores stableFor") {
			t.Errorf("the success is told as %q", text)
		}
	}
}

// sealed is made after the hub's upgrade, with a Secret from the hub.
var sealed = pin{"edge-1", "secret"}

func (s *scenario) withholdSecrets(t *testing.T) {
	copied := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: v1alpha1.DefaultNamespace, Name: v1alpha1.CopyPrefix + "greeting"},
		Immutable:  new(true), StringData: map[string]string{v1alpha1.CopyKey: "greeting: from-the-hub"},
	}
	must(t, s.hub.Create(t.Context(), copied))
	from := v1alpha1.ValuesReference{SecretReference: v1alpha1.SecretReference{Name: "greeting"}}
	must(t, s.hub.Create(t.Context(), &v1alpha1.AddOnPin{
		ObjectMeta: metav1.ObjectMeta{Namespace: sealed.cluster, Name: sealed.addOn},
		Spec: v1alpha1.AddOnPinSpec{DesiredVersion: "1.0.0", Profile: &v1alpha1.PinProfile{
			Name: "stores", Revision: 1, Version: "1.0.0", Digest: "first", Secrets: []v1alpha1.CopiedSecret{{ValuesReference: from, Copy: copied.Name}},
		}},
	}))
	s.await(t, sealed, v1alpha1.StatePending, "", because(v1alpha1.ReasonAgentTooOld))
	plan := s.Command(t.Context(), filepath.Join(s.current.Dir, "pinion"), "plan", sealed.addOn+"@1.1.0", "--cluster", sealed.cluster)
	if said, err := plan.CombinedOutput(); err == nil || !strings.Contains(string(said), "needs a newer agent") {
		t.Errorf("a rollout's checks end with %v: %s", err, said)
	}
}

func (s *scenario) deliverSecrets(t *testing.T) {
	s.await(t, sealed, v1alpha1.StateSucceeded, "1.0.0")
	s.serves(t, sealed, "1.0.0", "from-the-hub")
}

func (s *scenario) upgradeAgents(t *testing.T) {
	s.pinion(t, s.current, "pin", v1alpha1.AgentName, s.current.Version, "--cluster", strings.Join(s.Clusters(), ","), wait)
	s.runs(t, s.current, s.Clusters()...)
	s.awaitAttention(t, pins, false)
	s.unmoved(t)
	s.readable(t, pins)
	s.await(t, waived, v1alpha1.StateSucceeded, "1.1.0", waivesFinding)
}

func (s *scenario) finishRollout(t *testing.T) {
	delete(s.before, rest)
	s.pinion(t, s.current, "rollout", "approve", s.rollout.Name, "rest")
	eventually(t, "the rollout has finished", func(ctx context.Context) error {
		must(t, s.hub.Get(ctx, client.ObjectKeyFromObject(s.rollout), s.rollout))
		if status := s.rollout.Status; status.State != v1alpha1.RolloutFinished {
			return fmt.Errorf("it is %s: %s", status.State, status.Message)
		}
		return nil
	})
	status := s.rollout.Status
	if status.Outcome != v1alpha1.OutcomeSuccess || status.Clusters.Succeeded != 2 {
		t.Fatalf("its outcome is %s, with the clusters %+v: %s", status.Outcome, status.Clusters, status.Message)
	}
	s.serves(t, rest, "1.1.0", "default")
	succeeded := s.await(t, canary, v1alpha1.StateSucceeded, "1.1.0").CompletedAt
	// Both times are in whole seconds.
	if soaked := status.Waves[0].FinishedAt.Sub(succeeded.Time); soaked < soak-time.Second {
		t.Errorf("the canary soaked for %s, want %s", soaked, soak)
	}
}

func (s *scenario) thaw(t *testing.T) {
	same(t, frozen, s.before[frozen], s.observe(t, frozen))
	delete(s.before, frozen)
	must(t, s.hub.Delete(t.Context(), s.freeze))
	s.await(t, frozen, v1alpha1.StateSucceeded, "1.1.0", waivesFinding)
	s.serves(t, frozen, "1.1.0", "default")
}

func (s *scenario) upgradePins(t *testing.T) {
	const claim = "PersistentVolumeClaim data"
	before := s.before[stateful][claim]
	for p, greeting := range map[pin]string{secret: "from-a-secret", stateful: "default"} {
		delete(s.before, p)
		s.pinion(t, s.current, "pin", p.addOn, "1.1.0", "--cluster", p.cluster, wait)
		s.serves(t, p, "1.1.0", greeting)
	}
	if after := s.onCluster(t, stateful)[claim]; before == "" || after != before {
		t.Errorf("the claim was %q and is %q", before, after)
	}
}

func (s *scenario) rollBack(t *testing.T) {
	// The release made the last upgrade of all but secret.
	for p, greeting := range map[pin]string{upgraded: "hello", secret: "from-a-secret", held: "default"} {
		delete(s.before, p)
		s.pinion(t, s.current, "rollback", p.addOn, "--cluster", p.cluster, wait)
		s.await(t, p, v1alpha1.StateSucceeded, "1.0.0")
		s.serves(t, p, "1.0.0", greeting)
	}
}

// unmoved compares each pin that has not been asked to move with what the release left.
func (s *scenario) unmoved(t *testing.T) {
	t.Helper()
	for p, before := range s.before {
		same(t, p, before, s.observe(t, p))
	}
}

// serves fails the test unless an add-on's Deployment has this version and this greeting.
func (f *fleet) serves(t *testing.T, p pin, version, greeting string) {
	t.Helper()
	var deployment appsv1.Deployment
	must(t, f.spokes[p.cluster].Get(t.Context(), client.ObjectKey{Namespace: p.addOn, Name: p.addOn}, &deployment))
	if c := deployment.Spec.Template.Spec.Containers[0]; c.Image != "registry.example/app:"+version || c.Env[0].Value != greeting {
		t.Errorf("%s runs %s with the greeting %q, want %s with %q", p, c.Image, c.Env[0].Value, version, greeting)
	}
}

func waivesFinding(s v1alpha1.AddOnPinStatus) bool {
	return s.Findings != nil && slices.ContainsFunc(s.Findings.Items, func(f v1alpha1.Finding) bool {
		return f.Name == v1alpha1.CheckFieldRemoved && f.Severity == v1alpha1.SeverityWaived
	})
}

func only(cluster string) *v1alpha1.ClusterSelector {
	return &v1alpha1.ClusterSelector{Matchers: []v1alpha1.Matcher{{Value: cluster}}}
}
