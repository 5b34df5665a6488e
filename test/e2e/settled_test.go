package e2e

import (
	"maps"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/kubernetes"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/test/sandbox"
)

var (
	writeCounter = regexp.MustCompile(`^apiserver_request_total\{.*verb="(POST|PUT|PATCH|APPLY|DELETE|DELETECOLLECTION)"`)
	// Nodes have heartbeats of their own.
	heartbeatCounter = regexp.MustCompile(`[{,]resource="(leases|nodes)"`)
)

// writes returns each API server's own counts of write requests, heartbeats apart.
func writes(t *testing.T) map[string]string {
	t.Helper()
	counts := map[string]string{}
	for _, cluster := range append(fleet.Clusters(), sandbox.Hub) {
		clientset, err := kubernetes.NewForConfig(fleet.Config(cluster))
		must(t, err)
		metrics, err := clientset.RESTClient().Get().AbsPath("/metrics").DoRaw(t.Context())
		must(t, err)
		before := len(counts)
		for line := range strings.Lines(string(metrics)) {
			if writeCounter.MatchString(line) && !heartbeatCounter.MatchString(line) {
				series, count, _ := strings.Cut(strings.TrimSpace(line), "} ")
				counts[cluster+" "+series] = count
			}
		}
		if len(counts) == before {
			t.Fatalf("the API server of %s counts no writes at all", cluster)
		}
	}
	return counts
}

// restartEverything kills all of Pinion's processes, and then starts them.
func restartEverything(t *testing.T) {
	t.Helper()
	must(t, fleet.Kill(sandbox.Hub))
	var agents errgroup.Group
	for _, cluster := range fleet.Clusters() {
		must(t, fleet.Kill(cluster))
		agents.Go(func() error { return fleet.StartProcess(t.Context(), cluster) })
	}
	must(t, agents.Wait())
	must(t, fleet.StartProcess(t.Context(), sandbox.Hub))
}

func TestLongSettledFleetWritesOnlyLeasesEvenAcrossRestarts(t *testing.T) {
	healthy, failed, held := newAddOn(t), newAddOn(t).on(steady), newAddOn(t).on(crashing)
	waiting := newAddOn(t).on(remote)
	for _, a := range []*addOn{healthy, failed.addOn, held.addOn, waiting.addOn} {
		a.push("1.0.0", a.archive("1.0.0"))
		a.offer("1.0.0", "")
		a.publish("1.1.0", failingHook("post-upgrade"))
	}
	pins := []pin{failed.create("1.0.0"), held.create("1.0.0", holdOnFailure)}
	for _, cluster := range fleet.Clusters() {
		pins = append(pins, healthy.on(cluster).create("1.0.0"))
	}
	waiting.create("1.0.0", ownSecret).waits(v1alpha1.ReasonValuesUnavailable)
	for _, p := range pins {
		p.succeeds(v1alpha1.OperationInstall)
	}
	failed.edit(desired("1.1.0"))
	held.edit(desired("1.1.0")).fails(v1alpha1.ReasonHookFailed)
	failed.recovered(failed.fails(v1alpha1.ReasonHookFailed), "1.0.0")
	untouched := failed.mark()

	awaitContents(t, "")

	// Events, roll-ups and Kubernetes' own controllers trail the pins.
	settled := writes(t)
	eventually(t, func() error {
		heartbeats(t, steady, 2)
		before := settled
		settled = writes(t)
		return differs("writes while settling", settled, before)
	})
	for _, p := range pins {
		p.setRegistry(nil)
	}

	heartbeats(t, steady, 2)
	equal(t, "writes at rest", writes(t), settled)
	restartEverything(t)
	// This outlasts the grace that a new hub gives to silent agents.
	heartbeats(t, steady, 6)
	equal(t, "writes across a restart", writes(t), settled)
	for _, p := range pins {
		equal(t, "requests to the registry for "+p.name, len(p.registryRequests()), 0)
	}
	untouched()

	// The quiet was not that of dead processes.
	revisions := len(failed.revisions())
	s := failed.edit(retry("1")).fails(v1alpha1.ReasonHookFailed)
	equal(t, "history", history(s), []string{"Upgrade 1.0.0>1.1.0 Failed", "Upgrade 1.0.0>1.1.0 Failed", "Install >1.0.0 Succeeded"})
	equal(t, "revisions after a retry and its recovery", len(failed.revisions()), revisions+2)
	if maps.Equal(writes(t), settled) {
		t.Error("the counters did not notice a retry")
	}
}
