package waves

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/gitops"
	"github.com/pinion-fleet/pinion/internal/gitops/manifest"
	"github.com/pinion-fleet/pinion/internal/message"
)

// maxPlanBytes bounds the list in a commit and a pull request, below what the forges take.
const maxPlanBytes = 30_000

// commitLine is one line of a commit, and the versions through which its cluster goes.
type commitLine struct {
	manifest.Change
	hops []v1alpha1.Version
}

// branch names a branch of this rollout. A restarted hub finds its pull request by it, so it is a stored format.
func (w gitWriter) branch(purpose string) string {
	return fmt.Sprintf("pinion/%s-%.8s/%s", strings.ReplaceAll(fmt.Sprintf("%.60s", w.Rollout.Name), ".", "-"), w.Rollout.UID, purpose)
}

func (w gitWriter) waveBranch(wave int) string { return w.branch(fmt.Sprint("wave-", wave+1)) }

func (w gitWriter) withdrawalBranch() string { return w.branch("withdrawal") }

// readRequest changes nothing. It reads the branch, and looks up the current wave's pull request.
func (w gitWriter) readRequest() *gitops.Request {
	if w.spec.ByPullRequest() && w.current < len(w.waves) {
		return &gitops.Request{PullRequestBranch: w.waveBranch(w.current)}
	}
	return &gitops.Request{}
}

func (w gitWriter) waveRequest(current int, changes []commitLine) *gitops.Request {
	wave := w.waves[current]
	pace := []string{"Wave: " + wave.Name + fmt.Sprintf(" (%d of %d)", current+1, len(w.waves))}
	if wave.MaxConcurrency != nil {
		pace = append(pace, "At a time: "+wave.MaxConcurrency.String())
	} else if w.spec.SlowStart(&wave) {
		pace = append(pace, "At a time: 1, and one more for each cluster that has passed")
	}
	if wave.MaxFailures != nil {
		pace = append(pace, "May fail: "+wave.MaxFailures.String())
	}
	if wave.Soak != nil {
		pace = append(pace, "Soak: "+wave.Soak.Duration.String())
	}
	return w.requestFor("Pin", changes, pace, w.waveBranch(current),
		"Merging approves this wave. Each cluster then starts in its turn, within its windows. Closing aborts the rollout.")
}

func (w gitWriter) withdrawalRequest(changes []commitLine) *gitops.Request {
	return w.requestFor("Put back", changes, []string{"These clusters never started, and the rollout is ending."}, w.withdrawalBranch(),
		"Merging makes Git say what these clusters run. Until then their pins wait, and do not start.")
}

// requestFor words a commit. In a pull request that text is fenced, so that no name in it is a mention or a link.
func (w gitWriter) requestFor(verb string, changes []commitLine, notes []string, branch, effect string) *gitops.Request {
	var (
		request           gitops.Request
		targets, clusters = sets.New[string](), sets.New[string]()
		text              strings.Builder
		unlisted          int
	)
	for _, line := range slices.Concat([]string{"Rollout: " + w.Rollout.Name, "Requested by: " + w.status.RequestedBy}, notes, []string{""}) {
		text.WriteString(strings.ReplaceAll(message.Clean(line), "`", "'") + "\n")
	}
	for _, c := range changes {
		request.Changes = append(request.Changes, c.Change)
		targets.Insert(c.AddOn + " " + string(c.To))
		clusters.Insert(c.Cluster)
		var via string
		if len(c.hops) > 1 {
			via = ", by way of " + message.List(c.hops[:len(c.hops)-1], 10)
		}
		if text.Len() > maxPlanBytes {
			unlisted++
			continue
		}
		fmt.Fprintf(&text, "%s: %s %s -> %s%s\n", c.Cluster, c.AddOn, c.From, c.To, via)
	}
	if unlisted > 0 {
		fmt.Fprintf(&text, "and %d more\n", unlisted)
	}
	request.Title = message.Truncate(fmt.Sprintf("%s %s on %s", verb, message.List(sets.List(targets), 2), nameSome(sets.List(clusters))), 200)
	request.CommitBody = text.String()
	if w.spec.ByPullRequest() {
		request.PullRequestBranch, request.PullRequestBody = branch, effect+"\n\n```text\n"+request.CommitBody+"```\n"
	}
	return &request
}
