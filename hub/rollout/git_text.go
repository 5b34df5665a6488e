package rollout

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

// change is one line of a commit, and the versions through which its cluster goes.
type change struct {
	manifest.Change
	hops []v1alpha1.Version
}

func (r *run) hops(m *member, one move) []v1alpha1.Version {
	for _, entry := range r.verdict(m).forecast {
		if entry.AddOn == one.addOn {
			return entry.Hops
		}
	}
	return nil
}

// head names a branch of this rollout. A restarted hub finds its pull request by it, so it is a stored format.
func (r *run) head(purpose string) string {
	return fmt.Sprintf("pinion/%s-%.8s/%s", strings.ReplaceAll(fmt.Sprintf("%.60s", r.rollout.Name), ".", "-"), r.rollout.UID, purpose)
}

func (r *run) waveHead(w int) string { return r.head(fmt.Sprint("wave-", w+1)) }

func (r *run) withdrawalHead() string { return r.head("withdrawal") }

func (r *run) waveRequest(wave v1alpha1.Wave, changes []change) gitops.Request {
	pace := []string{"Wave: " + wave.Name + fmt.Sprintf(" (%d of %d)", r.current+1, len(r.waves))}
	if wave.MaxConcurrency != nil {
		pace = append(pace, "At a time: "+wave.MaxConcurrency.String())
	} else if r.rollout.Spec.SlowStart(&wave) {
		pace = append(pace, "At a time: 1, and one more for each cluster that has passed")
	}
	if wave.MaxFailures != nil {
		pace = append(pace, "May fail: "+wave.MaxFailures.String())
	}
	if wave.Soak != nil {
		pace = append(pace, "Soak: "+wave.Soak.Duration.String())
	}
	return r.requestFor("Pin", changes, pace, r.waveHead(r.current),
		"Merging approves this wave. Each cluster then starts in its turn, within its windows. Closing aborts the rollout.")
}

func (r *run) withdrawalRequest(changes []change) gitops.Request {
	return r.requestFor("Put back", changes, []string{"These clusters never started, and the rollout is ending."}, r.withdrawalHead(),
		"Merging makes Git say what these clusters run. Until then their pins wait, and do not start.")
}

// requestFor words a commit. In a pull request that text is fenced, so that no name in it is a mention or a link.
func (r *run) requestFor(verb string, changes []change, notes []string, head, effect string) gitops.Request {
	var (
		request           gitops.Request
		targets, clusters = sets.New[string](), sets.New[string]()
		text              strings.Builder
		unlisted          int
	)
	for _, line := range slices.Concat([]string{"Rollout: " + r.rollout.Name, "Requested by: " + r.status.RequestedBy}, notes, []string{""}) {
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
	request.Title = message.Truncate(fmt.Sprintf("%s %s on %s", verb, message.List(sets.List(targets), 2), message.List(sets.List(clusters), namedClusters)), 200)
	if request.CommitBody = text.String(); r.rollout.Spec.ByPullRequest() {
		request.PullRequestBranch, request.PullRequestBody = head, effect+"\n\n```text\n"+request.CommitBody+"```\n"
	}
	return request
}
