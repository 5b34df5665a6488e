package waves

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/intstr"
	"pgregory.net/rapid"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/conditions"
	"github.com/pinion-fleet/pinion/internal/gitops"
	"github.com/pinion-fleet/pinion/internal/gitops/manifest"
	"github.com/pinion-fleet/pinion/internal/policy"
)

// gitWorld adds a repository, a forge and a GitOps tool. Each acts only when a test says so.
type gitWorld struct {
	*world
	request gitops.Request
	commits []string
	// proposed holds the changes of each pull request, by head.
	proposed map[string][]manifest.Change
}

func newGitWorld(clusters int, byPullRequest bool, waves ...v1alpha1.Wave) *gitWorld {
	g := &gitWorld{world: newWorld(clusters, waves...), proposed: map[string][]manifest.Change{}}
	if g.Rollout.Spec.Git = (&v1alpha1.GitRepository{}); byPullRequest {
		g.Rollout.Spec.Git.PullRequest = &v1alpha1.PullRequestSettings{}
	}
	g.Git = gitops.Report{Pins: map[manifest.Key]manifest.Pin{}, PullRequests: map[string]*v1alpha1.PullRequest{}}
	for i := range clusters {
		g.push(i, "1.0.0")
	}
	return g
}

func (g *gitWorld) key(i int) manifest.Key {
	return manifest.Key{Cluster: g.Clusters[i].Name, AddOn: "hello"}
}

func (g *gitWorld) push(i int, v v1alpha1.Version) { g.Git.Pins[g.key(i)] = manifest.Pin{Version: v} }

func (g *gitWorld) commit(changes []manifest.Change) {
	for _, c := range changes {
		if g.Git.Pins[c.Key].Version == c.From {
			g.Git.Pins[c.Key] = manifest.Pin{Version: c.To}
		}
	}
}

// decideOnce saves a decision, in which a rollout through Git must never set a version on the hub.
func (g *gitWorld) decideOnce() {
	p := g.decide()
	p.GitRequest = cmp.Or(p.GitRequest, &gitops.Request{})
	g.Rollout.Status, g.request = p.Status, *p.GitRequest
	for _, e := range p.Edits {
		if e.After.Spec.DesiredVersion != e.Before.Spec.DesiredVersion {
			panic("the rollout edited the version of " + e.After.Namespace)
		}
		i := slices.IndexFunc(g.Clusters, func(c Cluster) bool { return c.Name == e.After.Namespace })
		g.setPin(i, e.After)
	}
}

// restart loses the request that has not been sent, and all that the hub has read of the repository, for one decision.
func (g *gitWorld) restart() {
	repository := g.Git
	g.Git = gitops.Report{}
	g.decideOnce()
	g.Git = repository
}

func (g *gitWorld) runRequest() {
	e, pr := g.request, g.Git.PullRequests[g.request.PullRequestBranch]
	switch {
	case g.Git.Problem != nil:
	case e.PullRequestBranch == "" && len(e.Changes) > 0:
		g.commit(e.Changes)
		g.commits = append(g.commits, e.Title)
	case pr == nil && len(e.Changes) > 0:
		g.proposed[e.PullRequestBranch], g.commits = e.Changes, append(g.commits, e.Title)
		g.Git.PullRequests[e.PullRequestBranch] = &v1alpha1.PullRequest{State: v1alpha1.PullRequestOpen}
	case pr != nil && pr.State == v1alpha1.PullRequestOpen && e.ClosePullRequest:
		g.resolve(v1alpha1.PullRequestClosed)
	case e.PullRequestBranch != "":
		g.Git.PullRequests[e.PullRequestBranch] = pr
	}
	g.request = gitops.Request{}
}

// resolve merges or closes whichever pull requests are open.
func (g *gitWorld) resolve(state v1alpha1.PullRequestState) {
	for head, pr := range g.Git.PullRequests {
		if pr != nil && pr.State == v1alpha1.PullRequestOpen {
			if g.Git.PullRequests[head] = (&v1alpha1.PullRequest{State: state}); state == v1alpha1.PullRequestMerged {
				g.commit(g.proposed[head])
			}
		}
	}
}

// applyOne is the GitOps tool.
func (g *gitWorld) applyOne(i int) {
	if pin, kept := g.pin(i), g.Git.Pins[g.key(i)]; kept.Version != "" && kept.Version != pin.Spec.DesiredVersion {
		pin.Spec.DesiredVersion, pin.Generation, pin.Status.StartedAt = kept.Version, pin.Generation+1, nil
		g.report(i, v1alpha1.StatePending)
	}
}

func (g *gitWorld) apply() {
	for i := range g.Clusters {
		g.applyOne(i)
	}
}

// free reports whether a cluster's agent has been told to start.
func (g *gitWorld) free(i int) bool {
	pin := g.pin(i)
	return pin.Status.State == v1alpha1.StatePending && pin.Spec.DesiredVersion == "1.1.0" && policy.AwaitsTurn(pin, g.now) == nil
}

func (g *gitWorld) run(i int, state v1alpha1.State) {
	g.pin(i).Status.StartedAt = new(conditions.Time(g.now))
	g.report(i, state)
}

// then lets the hub come to rest after some events, and checks how things stand:
// the rollout, who is at 1.1.0 in Git, and who may start.
func (g *gitWorld) then(t *testing.T, want string, events ...func()) {
	t.Helper()
	for _, event := range append(events, func() {}) {
		event()
		for range 6 {
			g.decideOnce()
			g.runRequest()
		}
	}
	status := g.Rollout.Status
	inGit, free := "", ""
	for i, c := range g.Clusters {
		if g.Git.Pins[g.key(i)].Version == "1.1.0" {
			inGit += " " + c.Name
		}
		if g.free(i) {
			free += " " + c.Name
		}
	}
	got := fmt.Sprintf("%s %s%s; git%s; free%s", status.State, status.Reason, strings.TrimRight(" "+string(status.Outcome), " "), inGit, free)
	for _, note := range slices.Concat(status.Failed, status.LeftOut) {
		got += fmt.Sprintf("; %s %s", note.Cluster, note.Reason)
	}
	if got != want {
		t.Fatalf("\n got %s\nwant %s\n%s", got, want, status.Message)
	}
}

func (g *gitWorld) ends(state v1alpha1.State, clusters ...int) func() {
	return func() {
		for _, i := range clusters {
			g.run(i, state)
		}
	}
}

func (g *gitWorld) merge() { g.resolve(v1alpha1.PullRequestMerged) }
func (g *gitWorld) close() { g.resolve(v1alpha1.PullRequestClosed) }
func (g *gitWorld) abort() { g.Rollout.Spec.Aborted = true }

func TestEachBatchIsOneCommit(t *testing.T) {
	g := newGitWorld(4, false, named("canary", "c0"), named("rest"))
	delete(g.Git.Pins, g.key(3))
	g.then(t, "Running WaitingForGit; git c0; free; c3 NotInGit")
	g.then(t, "Running RollingOut; git c0; free c0; c3 NotInGit", g.apply)
	g.then(t, "Running RollingOut; git c0 c1 c2; free c1 c2; c3 NotInGit", g.ends(v1alpha1.StateSucceeded, 0), g.apply)
	g.then(t, "Finished Completed Partial; git c0 c1 c2; free; c3 NotInGit", g.ends(v1alpha1.StateSucceeded, 1, 2))
	if want := []string{"Pin hello 1.1.0 on c0", "Pin hello 1.1.0 on c1, c2"}; !slices.Equal(g.commits, want) {
		t.Errorf("the commits are %q", g.commits)
	}
}

func TestAnotherWritersCommitStands(t *testing.T) {
	g := newGitWorld(3, false, allAtOnce())
	g.push(2, "1.0.5")
	g.then(t, "Running WaitingForGit; git c0 c1; free")
	g.then(t, "Running WaitingForGit; git c1; free; c0 Superseded", func() { g.push(0, "1.0.0") })
	g.then(t, "Running RollingOut; git c1 c2; free c1 c2; c0 Superseded", g.apply, g.apply)
	g.then(t, "Finished Completed Partial; git c1 c2; free; c0 Superseded", g.ends(v1alpha1.StateSucceeded, 1, 2))
}

func TestAnAbortTakesBackWhatHasNotStarted(t *testing.T) {
	g := newGitWorld(3, false, allAtOnce())
	g.then(t, "Running WaitingForGit; git c0 c1 c2; free c0 c1", func() {}, func() { g.applyOne(0); g.applyOne(1) })
	g.then(t, "Running Aborted Aborted; git c0; free", g.ends(v1alpha1.StateInProgress, 0), g.abort)
	g.then(t, "Finished Aborted Aborted; git c0; free", g.apply, g.ends(v1alpha1.StateSucceeded, 0))
	// The tool gets round to the first commit only now.
	if g.pin(2).Spec.DesiredVersion = "1.1.0"; policy.AwaitsTurn(g.pin(2), g.now) == nil || policy.AwaitsTurn(g.pin(2), g.now.Add(2*time.Hour)) != nil {
		t.Error("a withdrawn version must wait, and not for ever")
	}
}

func TestARefusedPushWaitsAndCanBeAborted(t *testing.T) {
	g := newGitWorld(1, false)
	g.decideOnce()
	g.Git.Problem = policy.Refuse(v1alpha1.ReasonGitPushRefused, "protected")
	g.then(t, "Running GitPushRefused; git; free")
	g.then(t, "Finished Aborted Aborted; git; free", g.abort)
}

func TestAMergedWaveKeepsItsPaceAndItsBudget(t *testing.T) {
	wave := singly(named("all"), 0)
	wave.Approval = v1alpha1.ApprovalManual
	g := newGitWorld(4, true, wave)
	g.then(t, "Running WaitingForMerge; git; free")
	g.then(t, "Running WaitingForMerge; git; free; c4 NotInGit", func() { g.join(); g.push(4, "1.0.0") })
	g.then(t, "Running RollingOut; git c0 c1 c2 c3; free c0; c4 NotInGit", g.merge, g.apply)
	g.then(t, "Running RollingOut; git c0 c1 c2 c3; free c1; c4 NotInGit", g.ends(v1alpha1.StateSucceeded, 0))
	g.then(t, "Running TooManyFailures Failure; git c0 c1 c2 c3; free; c1 Reported", g.ends(v1alpha1.StateFailed, 1))
	g.then(t, "Finished TooManyFailures Failure; git c0 c1; free; c1 Reported", g.merge, g.apply)
	if want := []string{"Pin hello 1.1.0 on c0, c1, c2 and 1 more", "Put back hello 1.0.0 on c2, c3"}; !slices.Equal(g.commits, want) {
		t.Errorf("the pull requests are %q", g.commits)
	}
}

func TestAPullRequestAndItsRolloutEndTogether(t *testing.T) {
	g := newGitWorld(2, true)
	g.then(t, "Finished Aborted Aborted; git; free", func() {}, g.close)

	g = newGitWorld(2, true)
	g.then(t, "Finished Aborted Aborted; git; free", func() {}, g.abort, g.merge)

	g = newGitWorld(2, true)
	dropOne := func() { g.proposed["pinion/run-run/wave-1"] = g.proposed["pinion/run-run/wave-1"][:1] }
	g.then(t, "Finished Completed Partial; git c0; free; c1 Superseded", func() {}, dropOne, g.merge, g.apply, g.ends(v1alpha1.StateSucceeded, 0))
}

// replace deletes the rollout, and creates another.
func (g *gitWorld) replace(change func(*v1alpha1.AddOnRolloutSpec)) func() {
	return func() {
		g.finish()
		g.Rollout.Name, g.Rollout.UID, g.Rollout.Status = "after-"+g.Rollout.Name, "after-"+g.Rollout.UID, v1alpha1.AddOnRolloutStatus{}
		change(&g.Rollout.Spec)
	}
}

func TestWhatADeletedRolloutLeftWaitingDoesNotStartAtOnce(t *testing.T) {
	merged := func() *gitWorld {
		g := newGitWorld(3, true, singly(named("all"), 0))
		g.then(t, "Running RollingOut; git c0 c1 c2; free c0", func() {}, g.merge, g.apply)
		g.run(0, v1alpha1.StateSucceeded)
		return g
	}
	g := merged()
	g.then(t, "Running RollingOut; git c0 c1 c2; free c1", g.replace(func(*v1alpha1.AddOnRolloutSpec) {}))
	g.then(t, "Running RollingOut; git c0 c1 c2; free c2", g.ends(v1alpha1.StateSucceeded, 1))
	if from := g.claim(1).From; from != "1.0.0" {
		t.Errorf("an undo would go back to %s", from)
	}

	g = merged()
	g.then(t, "Running WaitingForMerge; git c0 c1 c2; free; c1 WaitingForRollout; c2 WaitingForRollout",
		g.replace(func(spec *v1alpha1.AddOnRolloutSpec) { spec.Targets[0].Version = "1.2.0" }))
}

func TestWhatAReviewerTookOutIsNotProposedAgain(t *testing.T) {
	g := newGitWorld(3, true, named("canary", "c0", "c1"), named("rest"))
	dropOne := func() { g.proposed["pinion/run-run/wave-1"] = g.proposed["pinion/run-run/wave-1"][:1] }
	g.then(t, "Running WaitingForMerge; git c0; free; c1 NotInGit", func() {}, dropOne, g.merge, g.apply, g.ends(v1alpha1.StateSucceeded, 0))
	g.then(t, "Running RollingOut; git c0 c2; free c2; c1 NotInGit", g.merge, g.apply)
	g.then(t, "Finished Completed Partial; git c0 c2; free; c1 Superseded", g.ends(v1alpha1.StateSucceeded, 2))
	if got := g.Rollout.Status.LeftOut[0].Message; !strings.HasSuffix(got, "Git has 1.0.0") {
		t.Errorf("nobody has edited its pin, but it says: %s", got)
	}
}

func TestAnUndoIncludesAClusterThatWentAheadOfItsTurn(t *testing.T) {
	g := newGitWorld(2, true, singly(named("all"), 0))
	retry := func() { g.pin(1).Spec.Retry = "now"; g.pin(1).Generation++; g.run(1, v1alpha1.StateInProgress) }
	g.then(t, "Finished Completed Success; git c0 c1; free", func() {}, g.merge, g.apply, retry, g.ends(v1alpha1.StateSucceeded, 0, 1))
	g.then(t, "Running WaitingForGit; git; free", g.replace(func(spec *v1alpha1.AddOnRolloutSpec) { spec.Undo = "run" }), g.merge)
}

func TestAnUndoOfAFailureLeavesThePinFree(t *testing.T) {
	g := newGitWorld(1, true)
	g.then(t, "Finished TooManyFailures Failure; git c0; free; c0 Reported", func() {}, g.merge, g.apply, g.ends(v1alpha1.StateFailed, 0))
	// Going back from a failure passes every gate, so it starts without its turn.
	goBack := func() { g.merge(); g.apply(); g.run(0, v1alpha1.StateSucceeded) }
	g.then(t, "Finished Completed Success; git; free", g.replace(func(spec *v1alpha1.AddOnRolloutSpec) { spec.Undo = "run" }), goBack)
	if wait := policy.AwaitsTurn(g.pin(0), g.now); wait != nil {
		t.Errorf("the pin's next edit would wait: %s", wait.Message)
	}
	g.then(t, "Running RollingOut; git c0; free c0", g.replace(func(spec *v1alpha1.AddOnRolloutSpec) { spec.Undo = "" }), g.merge, g.apply)
}

func TestAFailedPinIsRetriedOnlyAfterTheMerge(t *testing.T) {
	g := newGitWorld(2, true)
	g.push(0, "1.1.0")
	g.apply()
	g.run(0, v1alpha1.StateFailed)
	if g.then(t, "Running WaitingForMerge; git c0; free"); g.pin(0).Spec.Retry != "" {
		t.Fatal("it was retried with the pull request open")
	}
	g.merge()
	if g.decideOnce(); g.pin(0).Spec.Retry == "" {
		t.Error("it was not retried after the merge")
	}
}

func TestAClosedPullRequestCostsNoUndo(t *testing.T) {
	g := newGitWorld(1, true)
	g.then(t, "Finished Completed Success; git c0; free", func() {}, g.merge, g.apply, g.ends(v1alpha1.StateSucceeded, 0))
	undo := func(spec *v1alpha1.AddOnRolloutSpec) { spec.Undo = "run" }
	g.then(t, "Finished Aborted Aborted; git c0; free", g.replace(undo), g.close)
	g.then(t, "Running WaitingForGit; git; free", g.replace(undo), g.merge)
}

func TestARolloutOnTheHubStopsAtAnOwnedPinUnlessForced(t *testing.T) {
	for force, want := range map[bool]string{false: "Finished OwnedByGitOps Failure;; c1 OwnedByGitOps", true: "Running RollingOut ; c0 c1"} {
		w := newWorld(2, allAtOnce())
		w.Rollout.Spec.Force, w.pin(1).Labels = force, map[string]string{"kustomize.toolkit.fluxcd.io/name": "fleet"}
		if got := w.step().summary(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

// The hub, the forge, the tool and the agents each act at their own pace.
func TestPromisesHoldThroughGit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const size, concurrency = 9, 2
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		waves := []v1alpha1.Wave{named("first", "c0", "c1", "c2", "c3"), named("rest")}
		for i := range waves {
			waves[i].MaxConcurrency = new(intstr.FromInt(concurrency))
		}
		g := newGitWorld(size, rapid.Bool().Draw(t, "pull requests"), waves...)
		for steps := 0; g.Rollout.Status.State != v1alpha1.RolloutFinished; steps++ {
			switch i, luck := random.IntN(size), random.IntN(1000); {
			case steps > 20_000:
				t.Fatalf("it does not end: %s", g.Rollout.Status.Message)
			case luck < 1:
				g.abort()
			case luck < 30:
				g.merge()
			case luck < 40:
				g.restart()
			case luck < 200:
				g.decideOnce()
				if random.IntN(2) == 0 {
					g.runRequest()
				}
			case luck < 600:
				g.applyOne(i)
			case g.free(i):
				g.run(i, v1alpha1.StateInProgress)
			case g.pin(i).Status.State == v1alpha1.StateInProgress && luck < 620:
				g.run(i, v1alpha1.StateFailed)
			case g.pin(i).Status.State == v1alpha1.StateInProgress:
				g.run(i, v1alpha1.StateSucceeded)
			}
			changing := 0
			for i := range size {
				if g.free(i) || g.pin(i).Status.State == v1alpha1.StateInProgress {
					changing++
				}
			}
			if changing > concurrency {
				t.Fatalf("%d clusters change at once", changing)
			}
		}
		for i := range size {
			if started, moved := g.pin(i).Status.StartedAt != nil, g.Git.Pins[g.key(i)].Version == "1.1.0"; started != moved || g.free(i) {
				t.Fatalf("at the end c%d has started: %t, and is moved in Git: %t", i, started, moved)
			}
		}
	})
}

func TestARolloutThatHasStoppedSaysOnceWhatItWaitsFor(t *testing.T) {
	g := newGitWorld(2, false, allAtOnce())
	g.then(t, "Running Aborted Aborted; git; free", func() {}, g.apply, g.abort)
	if got, want := g.Rollout.Status.Message, "aborted. Before it ends, the GitOps tool must bring the earlier version back to c0, c1"; got != want {
		t.Errorf("it says %q", got)
	}
	g.restart()
	g.then(t, "Finished Aborted Aborted; git; free", g.apply)
	if got := g.Rollout.Status.Message; got != "aborted" {
		t.Errorf("in the end it says %q", got)
	}
}

func TestTheFirstReleasesRecordOfAWaitIsNotRepeated(t *testing.T) {
	g := newGitWorld(2, false, allAtOnce())
	g.then(t, "Running Aborted Aborted; git; free", func() {}, g.apply, g.abort)
	stored := g.Rollout.Status.Message
	meta.FindStatusCondition(g.Rollout.Status.Conditions, v1alpha1.ConditionReady).Message = stored
	if g.decideOnce(); g.Rollout.Status.Message != stored {
		t.Errorf("it says %q", g.Rollout.Status.Message)
	}
	if g.then(t, "Finished Aborted Aborted; git; free", g.apply); g.Rollout.Status.Message != "aborted" {
		t.Errorf("in the end it says %q", g.Rollout.Status.Message)
	}
}
