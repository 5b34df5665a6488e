package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/deploy"
	"github.com/pinion-fleet/pinion/test/gittest"
	"github.com/pinion-fleet/pinion/test/sandbox"
)

// gitFleet is an add-on whose pins are in a repository, and a tool that applies them.
type gitFleet struct {
	*addOn
	*gittest.Server
	// file is as the repository first had it.
	file string
}

const pinsFile = "hub/pins.yml"

// inGit installs 1.0.0 on some clusters, from a file such as people write, and publishes 1.1.0.
func (a *addOn) inGit(clusters ...string) *gitFleet {
	a.publish("1.0.0")
	a.publish("1.1.0")
	g := &gitFleet{addOn: a, file: "\ufeff# Ask the platform team first.\r\n"}
	for _, cluster := range clusters {
		g.file += strings.ReplaceAll(fmt.Sprintf(`---
apiVersion: %s
kind: AddOnPin
metadata: {name: %s, namespace: %s}
spec:
    desiredVersion:   '1.0.0'  # on %[3]s
    waive: [WaitingForTurn]
`, v1alpha1.GroupVersion, a.name, cluster), "\n", "\r\n")
	}
	g.Server = gittest.New(a.t, gittest.Files{pinsFile: g.file, "README.md": "# Fleet\n", "hub/chart.yaml": "name: {{ .Values.name }}\n"})
	must(a.t, hub().Create(a.t.Context(), &corev1.Secret{ObjectMeta: named(v1alpha1.DefaultNamespace, a.name), Data: g.Secret()}))

	ctx, stop := context.WithCancel(context.Background())
	var syncing sync.WaitGroup
	syncing.Go(func() { wait.UntilWithContext(ctx, g.sync, 250*time.Millisecond) })
	a.t.Cleanup(func() { stop(); syncing.Wait() })
	for _, cluster := range clusters {
		awaitObject(a.t, hub(), cluster, a.name, func(*v1alpha1.AddOnPin) error { return nil })
		a.on(cluster).succeeds(v1alpha1.OperationInstall)
	}
	return g
}

// sync applies the branch on the server, and so also heals edits on the hub. Like the real tools, it tries again after an error.
func (g *gitFleet) sync(ctx context.Context) {
	objects, _ := deploy.Decode(strings.NewReader(strings.TrimPrefix(g.Read(gittest.DefaultBranch, pinsFile), "\ufeff")))
	for _, o := range objects {
		_ = hub().Apply(ctx, client.ApplyConfigurationFromUnstructured(o), client.FieldOwner("fleet-sync"), client.ForceOwnership)
	}
}

func (g *gitFleet) start(url string, change func(*v1alpha1.GitRepository), waves ...v1alpha1.Wave) *v1alpha1.AddOnRollout {
	rollout := g.rollout("1.1.0", waves...)
	rollout.Spec.Git = &v1alpha1.GitRepository{URL: url, Path: "./hub/", SecretRef: &v1alpha1.SecretReference{Name: g.name}, Interval: &metav1.Duration{Duration: time.Second}}
	change(rollout.Spec.Git)
	must(g.t, hub().Create(g.t.Context(), rollout))
	return rollout
}

func direct(*v1alpha1.GitRepository) {}

func by(forge v1alpha1.Forge) func(*v1alpha1.GitRepository) {
	return func(git *v1alpha1.GitRepository) { git.PullRequest = &v1alpha1.PullRequestSettings{Forge: forge} }
}

// moved checks that the file is as it was to the byte, but for these clusters' versions.
func (g *gitFleet) moved(clusters ...string) {
	g.t.Helper()
	want := g.file
	for _, cluster := range clusters {
		want = strings.Replace(want, "'1.0.0'  # on "+cluster, "'1.1.0'  # on "+cluster, 1)
	}
	equal(g.t, "the file", g.Read(gittest.DefaultBranch, pinsFile), want)
}

func (g *gitFleet) upgraded(cluster string) {
	g.t.Helper()
	g.on(cluster).await("upgraded", func(s status) bool { return s.CurrentVersion == "1.1.0" })
	g.on(cluster).runs("1.1.0")
}

func (g *gitFleet) subjects() (subjects []string) {
	log := g.Log(gittest.DefaultBranch)
	for _, commit := range slices.Backward(log[:len(log)-1]) {
		subject, _, _ := strings.Cut(commit.Message, "\n")
		subjects = append(subjects, strings.ReplaceAll(subject, g.name, "it"))
	}
	return subjects
}

func TestLongTwoWavesGoThroughGitWhileSomeoneElsePushes(t *testing.T) {
	g := newAddOn(t).inGit(fleet.Clusters()...)
	var pushes atomic.Int32
	g.BeforePush(func() {
		if n := pushes.Add(1); n == 1 || n == 3 {
			g.file += fmt.Sprint("# Reviewed ", n, "\r\n")
			g.Commit(gittest.DefaultBranch, "Review", gittest.Files{pinsFile: g.Read(gittest.DefaultBranch, pinsFile) + fmt.Sprint("# Reviewed ", n, "\r\n")})
		}
	})
	rollout := g.start(g.HTTPSURL, direct, waveOf("canary", steady), v1alpha1.Wave{Name: "rest"})
	record := awaitRollout(t, rollout, v1alpha1.RolloutFinished, v1alpha1.ReasonCompleted)
	equal(t, "the record", []any{record.Outcome, record.Git.LastCommit}, []any{v1alpha1.OutcomeSuccess, g.Head(gittest.DefaultBranch)})
	equal(t, "the commits", g.subjects(), []string{"Review", "Pin it 1.1.0 on edge-1", "Review", "Pin it 1.1.0 on edge-2, edge-3"})
	g.moved(fleet.Clusters()...)
	g.on(remote).runs("1.1.0")
	equal(t, "requestedBy", g.on(remote).succeeds(v1alpha1.OperationUpgrade).History[0].RequestedBy, "AddOnRollout "+rollout.Name)

	pinion(t, "rollout", "undo", rollout.Name, "--wait").ok("3 of 3 clusters")
	g.moved()
	g.on(remote).runs("1.0.0")
}

func TestEachWaveHasOnePullRequestAcrossAHubRestart(t *testing.T) {
	g := newAddOn(t).inGit(fleet.Clusters()...)
	forge := g.Forge(v1alpha1.ForgeGitHub)
	g.Protect(gittest.DefaultBranch)
	rollout := g.start(g.HTTPSURL, by(v1alpha1.ForgeGitHub), waveOf("canary", steady), v1alpha1.Wave{
		Name: "rest", MaxConcurrency: new(intstr.FromInt(1)), Soak: &metav1.Duration{Duration: time.Hour},
	})
	// awaitRequest returns the nth, once the rollout links to it and it is the last.
	awaitRequest := func(n int) gittest.Request {
		t.Helper()
		awaitObject(t, hub(), "", rollout.Name, func(r *v1alpha1.AddOnRollout) error {
			if requests := forge.Requests(); len(requests) == n {
				return lacks(r.Status.Message, requests[n-1].URL)
			}
			return fmt.Errorf("there are %d requests, and the rollout is %s", len(forge.Requests()), asJSON(t, r.Status))
		})
		return forge.Requests()[n-1]
	}
	first := awaitRequest(1)
	says(t, first.Body, "edge-1: "+g.name+" 1.0.0 -> 1.1.0", "Wave: canary (1 of 2)", "Merging approves")
	says(t, pinion(t, "rollout", "status", rollout.Name).stdout, "Pull request of wave canary (Open): "+first.URL)

	// The hub dies as if before it could note the request.
	must(t, fleet.Kill(sandbox.Hub))
	must(t, hub().Status().Patch(t.Context(), rollout, client.RawPatch(types.JSONPatchType, []byte(
		`[{"op": "remove", "path": "/status/waves/0/pullRequest"}, {"op": "remove", "path": "/status/message"}]`))))
	must(t, fleet.StartProcess(t.Context(), sandbox.Hub))
	awaitRequest(1)
	g.moved()

	forge.Merge(first.Number)
	second := awaitRequest(2)
	g.on(steady).runs("1.1.0")
	forge.Merge(second.Number)
	g.upgraded(crashing)
	g.on(remote).await("held", func(s status) bool { return s.Reason == v1alpha1.ReasonWaitingForRollout })

	pinion(t, "rollout", "abort", rollout.Name).ok()
	forge.Merge(awaitRequest(3).Number)
	awaitRollout(t, rollout, v1alpha1.RolloutFinished, v1alpha1.ReasonAborted)
	g.moved(steady, crashing)
	g.on(remote).never("at 1.1.0", func(s status) bool { return s.DesiredVersion == "1.1.0" && s.StartedAt != nil })
}

func TestClosingAPullRequestAbortsAndAnAbortClosesIt(t *testing.T) {
	for _, kind := range []v1alpha1.Forge{v1alpha1.ForgeGitLab, v1alpha1.ForgeGitea} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			g := newAddOn(t).inGit(steady)
			forge := g.Forge(kind)
			closed := g.start(g.HTTPURL, by(kind))
			forge.Close(awaitRollout(t, closed, v1alpha1.RolloutRunning, v1alpha1.ReasonWaitingForMerge).Waves[0].PullRequest.Number)
			says(t, awaitRollout(t, closed, v1alpha1.RolloutFinished, v1alpha1.ReasonAborted).Message, "was closed")

			aborted := g.start(g.HTTPURL, by(kind))
			awaitRollout(t, aborted, v1alpha1.RolloutRunning, v1alpha1.ReasonWaitingForMerge)
			pinion(t, "rollout", "abort", aborted.Name).ok()
			awaitRollout(t, aborted, v1alpha1.RolloutFinished, v1alpha1.ReasonAborted)
			equal(t, "the second request", forge.Requests()[1].State, v1alpha1.PullRequestClosed)
			g.moved()
		})
	}
}

func TestAnEditOnTheHubStopsAtAPinThatGitOwns(t *testing.T) {
	t.Parallel()
	g := newAddOn(t).inGit(steady)
	generation := g.on(steady).get().Generation
	rollout := g.rollout("1.1.0")
	must(t, hub().Create(t.Context(), rollout))
	says(t, awaitRollout(t, rollout, v1alpha1.RolloutFinished, v1alpha1.ReasonOwnedByGitOps).Message, `"fleet-sync" owns`, "force")
	pinion(t, "pin", g.name, "1.1.0", "--cluster", steady).fails(`"fleet-sync" owns`, "--force")
	equal(t, "the pin's generation", g.on(steady).get().Generation, generation)

	pinion(t, "pin", g.name, "1.1.0", "--cluster", steady, "--force").ok("pinned")
	awaitObject(t, hub(), steady, g.name, func(p *v1alpha1.AddOnPin) error { return differs("healed once", p.Generation, generation+2) })
}

func TestARolloutNamesWhatIsWrongWithItsRepositoryAndGoesOnOnceThatIsMended(t *testing.T) {
	t.Parallel()
	g := newAddOn(t).inGit(steady)
	leaky := g.rollout("1.1.0")
	for url, cause := range map[string]string{"https://me:hunter2@git.example/fleet": "Secret", "/srv/fleet.git": "spec.git.url", "http://git.example/fleet": "loopback"} {
		leaky.Spec.Git = &v1alpha1.GitRepository{URL: url}
		err := hub().Create(t.Context(), leaky, client.DryRunAll)
		if refused(t, err, cause); strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the refusal shows the password: %v", err)
		}
	}

	const wrong = "a-wrong-token"
	setToken := func(token string) {
		must(t, hub().Update(t.Context(), &corev1.Secret{ObjectMeta: named(v1alpha1.DefaultNamespace, g.name), StringData: map[string]string{"token": token + "\n"}}))
	}
	setToken(wrong)
	g.Protect(gittest.DefaultBranch)
	rollout := g.start(g.HTTPURL, func(git *v1alpha1.GitRepository) { git.Path = "hub/" + steady })
	denied := awaitRollout(t, rollout, v1alpha1.RolloutPaused, v1alpha1.ReasonGitDenied)
	setToken(g.Token)
	says(t, awaitRollout(t, rollout, v1alpha1.RolloutPaused, v1alpha1.ReasonInvalidRepository).Message, `"hub/edge-1" is not in the repository`)

	g.Commit(gittest.DefaultBranch, "Add a folder", gittest.Files{"hub/" + steady + "/kustomization.yaml": "resources: []\n"})
	says(t, asJSON(t, awaitRollout(t, rollout, v1alpha1.RolloutRunning, v1alpha1.ReasonEmptyWave).LeftOut[0]), steady, "NotInGit")
	pinion(t, "rollout", "abort", rollout.Name).ok()

	rollout = g.start(g.HTTPURL, direct)
	protected := awaitRollout(t, rollout, v1alpha1.RolloutRunning, v1alpha1.ReasonGitPushRefused)
	g.moved()
	g.Protect()
	awaitRollout(t, rollout, v1alpha1.RolloutFinished, v1alpha1.ReasonCompleted)
	g.moved(steady)
	if all := asJSON(t, denied) + asJSON(t, protected) + logOf(t, sandbox.Hub); strings.Contains(all, wrong) || strings.Contains(all, g.Token) {
		t.Error("a token is in a status or in the log")
	}
}

func TestAnAutomaticUpgradeCommitsOverSSHAndAFreezeHoldsAChangeFromGit(t *testing.T) {
	t.Parallel()
	g := newAddOn(t).inGit(steady)
	must(t, g.automate(`{"autoUpgrade": {"level": "Minor", "rollout": {"clusters": {"all": true}, "git": {"url": %q, "secretRef": {"name": %q}}}}}`, g.SSHURL, g.name))
	g.upgraded(steady)
	g.moved(steady)

	// A change that comes from Git meets the same gate as any other.
	freeze := &v1alpha1.MaintenanceSchedule{ObjectMeta: named("", g.name), Spec: v1alpha1.MaintenanceScheduleSpec{
		AddOns:                []string{g.name},
		MaintenanceExclusions: []v1alpha1.Period{{Name: "freeze", StartTime: metav1.NewTime(time.Now().Add(-time.Hour)), EndTime: new(metav1.NewTime(time.Now().Add(time.Hour)))}},
	}}
	must(t, hub().Create(t.Context(), freeze))
	t.Cleanup(func() { must(t, hub().Delete(context.Background(), freeze)) })
	awaitObject(t, hub(), "", freeze.Name, func(s *v1alpha1.MaintenanceSchedule) error { return differs("seen", s.Status.ObservedGeneration, 1) })
	g.Commit(gittest.DefaultBranch, "Go back", gittest.Files{pinsFile: g.file})
	says(t, g.on(steady).await("frozen", func(s status) bool { return s.Reason == v1alpha1.ReasonExcluded }).Message, "It may start at")
	g.on(steady).runs("1.1.0")
}
