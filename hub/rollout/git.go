package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/conditions"
	"github.com/pinion-fleet/pinion/internal/gitops"
	"github.com/pinion-fleet/pinion/internal/gitops/manifest"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/version"
)

// A change through Git takes four steps. The pin is claimed on the hub, as
// Proposed. The commit reaches the branch, and the claim becomes Committed. The
// GitOps tool brings the version to the pin, where the claim keeps it from
// starting. Then the cluster gets its turn, and the claim becomes an ordinary one.
// So a merge of a whole wave still moves only maxConcurrency clusters at a time.

// stagedClaim returns the claim of one of a cluster's staged moves, or nil.
func (m *member) stagedClaim() *v1alpha1.Claim {
	if i := slices.IndexFunc(m.moves, func(one move) bool { return one.staged }); i >= 0 {
		return m.moves[i].claim
	}
	return nil
}

// slipped reports whether a staged change has started without its turn: someone
// asked for a retry, it goes back from a failure, which passes every gate, or the
// agent was quicker than a withdrawal.
func (m move) slipped() bool {
	status := &m.pin.Status
	return m.claim.From != m.claim.To && version.Same(m.pin.Spec.DesiredVersion, m.claim.To) && m.pin.Current() && status.StartedAt != nil
}

// stranded reports whether a rollout through Git meets a pin that waits for a
// turn from another, which has ended or was deleted. Only that claim holds it.
func (s snapshot) stranded(m move, now time.Time) bool {
	return s.rollout.Spec.Git != nil && m.claim != nil && m.claim.UID != s.rollout.UID &&
		!s.earlier.Has(m.claim.UID) && !s.later.Has(m.claim.UID) && policy.Unreleased(m.pin, now) != nil
}

// adopt makes ordinary claims of those that have slipped, so that they can be undone and hold nothing back.
func (r *run) adopt(m *member) {
	for _, one := range m.claimed {
		if one.claim.Stage != "" && len(m.moves) == 0 {
			r.restage(one, "")
		}
	}
}

func (m move) key() manifest.Key { return manifest.Key{Cluster: m.pin.Namespace, AddOn: m.addOn} }

// inGit reports whether the branch has a move's pin at a version.
func (s snapshot) inGit(m move, v v1alpha1.Version) bool {
	return version.Same(s.git.Pins[m.key()].Version, v)
}

// unmerged reports whether the branch lacks one of a cluster's changes.
func (s snapshot) unmerged(m *member) bool {
	return slices.ContainsFunc(m.moves, func(one move) bool { return !s.inGit(one, one.to) })
}

// hearFromGit takes note of the repository's report. It returns false until there is one.
func (r *run) hearFromGit() bool {
	if r.rollout.Spec.Git == nil {
		return true
	}
	status := &r.status
	status.Git.LastCommit = cmp.Or(r.git.LastCommit, status.Git.LastCommit)
	status.Git.Withdrawal = cmp.Or(r.git.PullRequests[r.withdrawalHead()], status.Git.Withdrawal)
	for w := range r.waves {
		status.Waves[w].PullRequest = cmp.Or(r.git.PullRequests[r.waveHead(w)], status.Waves[w].PullRequest)
	}
	if r.rollout.Spec.ByPullRequest() && r.current < len(r.waves) {
		r.request.PullRequestBranch = r.waveHead(r.current)
	}
	heard := r.git.Pins != nil || r.git.Problem != nil || r.rollout.Spec.Aborted
	if !heard && r.rollout.Status.TriggeredAt == nil {
		r.say(v1alpha1.RolloutChecking, v1alpha1.ReasonWaitingForGit, "reading the repository")
	}
	return heard
}

// unwritable says why a cluster's versions cannot be changed in the place where this rollout changes them.
func (s snapshot) unwritable(m *member, now time.Time) *policy.Refusal {
	spec := &s.rollout.Spec
	for _, one := range m.moves {
		if one.pin == nil || (spec.Git == nil && spec.Force) {
			continue
		}
		if spec.Git == nil {
			wanted := one.pin.Spec
			wanted.DesiredVersion = one.to
			if one.restore != nil {
				wanted.SetTarget(*one.restore)
			}
			if err := gitops.CheckEdit(one.pin, wanted); err != nil {
				return policy.Refuse(v1alpha1.ReasonOwnedByGitOps, "%v. Give the rollout git, so that it commits the change, or force", err)
			}
			continue
		}
		// A claim holds one version, so a claim for another would let this one start.
		if s.stranded(one, now) && !version.Same(one.claim.To, one.to) {
			return policy.Refuse(v1alpha1.ReasonWaitingForRollout, "AddOnRollout %s left %s waiting at %s. Put %s back in Git, or roll out %[3]s first",
				one.claim.Rollout, one.addOn, one.claim.To, one.claim.From)
		}
		// What a rollout that has stopped finds in Git is its own withdrawal.
		if s.git.Pins == nil || (one.staged && s.rollout.Status.Outcome != "") {
			continue
		}
		switch kept, found := s.git.Pins[one.key()]; {
		case !found:
			return policy.Refuse(v1alpha1.ReasonNotInGit, "no file under %q has its pin of %s%s", policy.GitPath(spec.Git), one.addOn, s.unread())
		case kept.Problem != "":
			return policy.Refuse(v1alpha1.ReasonNotInGit, "%s:%d: %s", kept.File, kept.Line, kept.Problem)
		case one.staged && one.claim.Stage == v1alpha1.ClaimWithdrawn && s.inGit(one, one.claim.From):
			return policy.Refuse(v1alpha1.ReasonSuperseded, "its change of %s was left out or taken back, and Git has %s", one.addOn, one.claim.From)
		case one.staged && s.overtaken(one):
			return policy.Refuse(v1alpha1.ReasonSuperseded, "someone else has edited the pin of %s, in Git or on the hub", one.addOn)
		}
	}
	return nil
}

func (s snapshot) unread() string {
	if len(s.git.Unread) == 0 {
		return ""
	}
	return ". Not read: " + message.List(s.git.Unread, 2)
}

// overtaken reports whether a staged change has met another writer's.
func (s snapshot) overtaken(m move) bool {
	claim, desired := m.claim, m.pin.Spec.DesiredVersion
	onItsWay := s.inGit(m, claim.To) || (claim.Stage == v1alpha1.ClaimProposed && s.inGit(m, claim.From))
	return !onItsWay || claim.Stage == v1alpha1.ClaimWithdrawn || m.pin.DeletionTimestamp != nil ||
		(!version.Same(desired, claim.From) && !version.Same(desired, claim.To))
}

// leaveOutOfPullRequests leaves out the clusters that their wave's one pull request does not move.
func (r *run) leaveOutOfPullRequests() {
	if !r.rollout.Spec.ByPullRequest() || r.git.Pins == nil || r.status.Outcome != "" {
		return
	}
	for i := range r.all {
		m := &r.all[i]
		if m.standing != waiting {
			continue
		}
		// What a reviewer took out of one wave is not proposed again with the next.
		if claim := m.stagedClaim(); claim != nil && claim.Stage == v1alpha1.ClaimProposed && claim.Wave >= 0 && claim.Wave < m.wave &&
			r.status.Waves[claim.Wave].PullRequest != nil && r.unmerged(m) {
			m.wave = claim.Wave
			m.set(leftOut, notMovedBy(r.status.Waves[m.wave].PullRequest))
			continue
		}
		if pr := r.status.Waves[m.wave].PullRequest; pr != nil && slices.ContainsFunc(m.moves, func(one move) bool {
			return !one.staged || (pr.State == v1alpha1.PullRequestMerged && !r.inGit(one, one.to))
		}) {
			m.set(leftOut, notMovedBy(pr))
		}
	}
}

func notMovedBy(pr *v1alpha1.PullRequest) *policy.Refusal {
	return policy.Refuse(v1alpha1.ReasonNotInGit, "its wave's pull request does not move it: %s", pr.URL)
}

// behindGit says how the branch has a change for a cluster that the hub has yet to get, or returns "".
func (r *run) behindGit(m *member) string {
	for _, one := range m.moves {
		if r.rollout.Spec.Git != nil && !one.staged && !r.inGit(one, one.pin.Spec.DesiredVersion) {
			return fmt.Sprintf("pinned to %s in Git, and to %s on the hub", r.git.Pins[one.key()].Version, one.pin.Spec.DesiredVersion)
		}
	}
	return ""
}

// arrived reports whether all of a cluster's changes are on the branch, and have come from there to the hub.
func (r *run) arrived(m *member) bool {
	return !slices.ContainsFunc(m.moves, func(one move) bool {
		return !one.staged || !r.inGit(one, one.to) || !version.Same(one.pin.Spec.DesiredVersion, one.to)
	})
}

// stage claims the pins of a cluster that it has not, without changing them.
func (r *run) stage(m *member) {
	for _, one := range m.moves {
		if !one.staged && r.git.Problem == nil {
			asks := one.edited(m.name, r.rollout)
			one.claim = r.claimOn(m, one)
			e := r.restaged(one, v1alpha1.ClaimProposed)
			// A commit that admission refuses would stop the GitOps tool, for other pins too.
			if !version.Same(one.pin.Spec.DesiredVersion, one.to) {
				e.asks = asks
			}
			r.edits = append(r.edits, e)
		}
	}
}

func (r *run) restage(m move, stage v1alpha1.ClaimStage) {
	r.edits = append(r.edits, r.restaged(m, stage))
}

// restaged returns the edit that gives a move's claim another stage.
func (r *run) restaged(m move, stage v1alpha1.ClaimStage) edit {
	pin, claim := m.pin.DeepCopy(), *m.claim
	if claim.Stage == "" {
		claim.Retry = pin.Spec.Retry
	}
	claim.Stage, claim.At, claim.Generation = stage, conditions.Time(r.now), pin.Generation
	pin.SetClaim(&claim)
	return edit{before: m.pin, after: pin}
}

// propose stages a whole wave at once, for its one pull request, and reports whether
// that is merged. Until then even a cluster that needs no change in Git may not start.
func (r *run) propose(wave []*member) bool {
	var (
		unstaged []*member
		blocked  []string
	)
	for _, m := range wave {
		if slices.ContainsFunc(m.moves, func(one move) bool { return !one.staged }) {
			unstaged = append(unstaged, m)
			if why := r.contended(m); why != "" {
				blocked = append(blocked, m.name+" ("+why+")")
			}
		}
	}
	if len(blocked) > 0 {
		r.say(v1alpha1.RolloutRunning, v1alpha1.ReasonWaitingForClusters, "wave %s waits for %s", r.waves[r.current].Name, message.List(blocked, namedClusters))
		return false
	}
	for _, m := range unstaged {
		r.stage(m)
		r.say(v1alpha1.RolloutRunning, v1alpha1.ReasonRollingOut, "wave %s is running", r.waves[r.current].Name)
	}
	return len(unstaged) == 0 && !slices.ContainsFunc(wave, r.unmerged)
}

// dispatch asks for the commit of the current wave's staged changes, notes those
// that are on the branch, and says what the wave waits for.
func (r *run) dispatch() {
	var (
		proposed []change
		awaited  []string
		whole    = true // the batch has no claim that is still to be saved
		edited   = sets.New[*v1alpha1.AddOnPin]()
	)
	for _, e := range r.edits {
		edited.Insert(e.before)
		whole = whole && e.after.Claim().Stage != v1alpha1.ClaimProposed
	}
	for i := range r.all {
		m := &r.all[i]
		if m.wave != r.current || (m.standing != waiting && m.standing != inProgress) {
			continue
		}
		if m.stagedClaim() != nil && !r.arrived(m) {
			awaited = append(awaited, m.name)
		}
		for _, one := range m.moves {
			switch {
			case !one.staged:
				whole = whole && !r.rollout.Spec.ByPullRequest()
			case one.claim.Stage != v1alpha1.ClaimProposed || edited.Has(one.pin):
			case r.inGit(one, one.to):
				r.restage(one, v1alpha1.ClaimCommitted)
			default:
				proposed = append(proposed, change{manifest.Change{Key: one.key(), From: one.claim.From, To: one.to}, r.hops(m, one)})
			}
		}
	}
	if r.rollout.Spec.Paused {
		return
	}
	wave, pr := r.waves[r.current], r.status.Waves[r.current].PullRequest
	if len(proposed) > 0 && whole && pr == nil {
		r.request = r.waveRequest(wave, proposed)
	}
	switch {
	case r.git.Problem != nil:
		r.say(v1alpha1.RolloutRunning, r.git.Problem.Reason, "%s", r.git.Problem.Message)
	case len(awaited) == 0 || !whole:
	case pr != nil && pr.State == v1alpha1.PullRequestOpen && len(proposed) > 0:
		r.say(v1alpha1.RolloutRunning, v1alpha1.ReasonWaitingForMerge, "wave %s waits for the merge of %s", wave.Name, pr.URL)
	case len(proposed) > 0:
		r.say(v1alpha1.RolloutRunning, v1alpha1.ReasonWaitingForGit, "wave %s is pushing the change for %s", wave.Name, message.List(awaited, namedClusters))
	default:
		r.say(v1alpha1.RolloutRunning, v1alpha1.ReasonWaitingForGit, "wave %s waits for the GitOps tool to apply the change for %s", wave.Name, message.List(awaited, namedClusters))
	}
}
