package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/expr"
	"github.com/pinion-fleet/pinion/internal/metric"
	"github.com/pinion-fleet/pinion/internal/promquery"
	"github.com/pinion-fleet/pinion/test/internal/promtest"
)

// errorRatios starts a Prometheus that scrapes an error ratio for each spoke. It rises for as long as the spoke runs a bad version.
func errorRatios(t *testing.T, a *addOn, bad string) string {
	t.Helper()
	var scrapes atomic.Int32
	exporter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for _, cluster := range fleet.Clusters() {
			var (
				deployment appsv1.Deployment
				ratio      float64
			)
			if spoke(cluster).Get(r.Context(), client.ObjectKey{Namespace: a.name, Name: a.name}, &deployment) == nil && tagOf(deployment.Spec.Template.Spec) == bad {
				ratio = 0.002 * float64(scrapes.Add(1))
			}
			fmt.Fprintf(w, "error_ratio{cluster=%q} %g\n", cluster, ratio)
		}
	}))
	t.Cleanup(exporter.Close)
	config := filepath.Join(t.TempDir(), "prometheus.yaml")
	must(t, os.WriteFile(config, fmt.Appendf(nil, "{global: {scrape_interval: 500ms}, scrape_configs: [{job_name: app, static_configs: [{targets: [%q]}]}]}", exporter.Listener.Addr()), 0o600))
	return promtest.Prometheus(t, config).URL()
}

func TestAReadyVersionWithRisingErrorsStopsAtItsCanaryAndIsUndone(t *testing.T) {
	t.Parallel()
	a := newAddOn(t)
	address := errorRatios(t, a, "1.2.0")
	pins := a.everywhere()
	a.publish("1.1.0")
	a.publish("1.2.0")
	gated := func(version v1alpha1.Version, soak time.Duration) *v1alpha1.AddOnRollout {
		canary := waveOf("canary", steady)
		canary.Soak, canary.OnFailure = &metav1.Duration{Duration: soak}, v1alpha1.WaveFailureUndo
		canary.Gates = v1alpha1.Metrics{{Name: "errors", Address: address, Query: `error_ratio{cluster="${{ cluster.name }}"}`, Max: new(0.01)}}
		rollout := a.rollout(version, canary, v1alpha1.Wave{Name: "rest"})
		must(t, hub().Create(t.Context(), rollout))
		return rollout
	}
	good := gated("1.1.0", time.Second)
	equal(t, "the outcome", awaitRollout(t, good, v1alpha1.RolloutFinished, v1alpha1.ReasonCompleted).Outcome, v1alpha1.OutcomeSuccess)
	pinion(t, "rollout", "status", good.Name).ok("Gate errors of wave canary must be at most 0.01", "edge-1 is Passing: 0 ")

	// The window closes behind the canary.
	untouched := pins[1].mark()
	bad := gated("1.2.0", 30*time.Second)
	pins[0].await("upgrading", func(s status) bool { return s.DesiredVersion == "1.2.0" && s.StartedAt != nil })
	a.window(time.Hour, 2*time.Hour)
	record := awaitRollout(t, bad, v1alpha1.RolloutFinished, v1alpha1.ReasonTooManyFailures)
	says(t, record.Failed[0].Message, "the metric errors was 0.0", "must be at most 0.01")
	fleetAdmin(t).sees("/rollouts/"+bad.Name, "at most 0.01", "Failing", record.UndoneBy)

	undo := &v1alpha1.AddOnRollout{ObjectMeta: named("", record.UndoneBy)}
	t.Cleanup(func() { must(t, client.IgnoreNotFound(hub().Delete(context.Background(), undo))) })
	equal(t, "the undo's outcome", awaitRollout(t, undo, v1alpha1.RolloutFinished, v1alpha1.ReasonCompleted).Outcome, v1alpha1.OutcomeSuccess)
	pins[0].runs("1.1.0")
	untouched()
}

func TestWhatARealPrometheusAnswers(t *testing.T) {
	t.Parallel()
	config := filepath.Join(t.TempDir(), "prometheus.yaml")
	if err := os.WriteFile(config, []byte("{}"), 0o600); err != nil {
		t.Fatal(err)
	}
	m, end := &v1alpha1.Metric{Address: promtest.Prometheus(t, config).URL(), Max: new(1.0)}, time.Now()
	awkward, err := metric.ParseQuery(`count(label_replace(vector(1), "a", '${{ "\"') or vector(5) #\\" }}', "", ""))`)
	if err != nil {
		t.Fatal(err)
	}
	quoted, err := awkward.For(expr.ClusterOf(&clusterv1.ManagedCluster{}))
	if err != nil {
		t.Fatal(err)
	}
	for query, want := range map[string]string{
		"0.5":         "Passing 0.5",
		quoted:        "Passing 1",
		"vector(1/0)": "Failing +Inf",
		// It is over the limit for only a minute, long before the end.
		fmt.Sprintf("(abs(vector(time()) - %d) < bool 30) * 2", end.Add(-20*time.Hour).Unix()): "Failing 2",
		"absent_metric": "Unknown the query gives no data",
		fmt.Sprintf("vector(time()) * 0 and vector(time()) < %d", end.Add(-time.Minute).Unix()): "Unknown the query gives no data",
		"vector(0/0)": "Unknown the query gives NaN",
		`vector(0) or label_replace(vector(0), "a", "b", "", "")`: "Unknown the query gives 2 series",
		"sum(": "Unknown the server answers",
	} {
		readings, _ := (&promquery.Client{}).Read(t.Context(), m, query, promquery.Span{Start: end.Add(-24 * time.Hour), End: end, Step: 15 * time.Second})
		latest := metric.Track{}.With(m, readings).Latest
		if got := fmt.Sprint(metric.Judge(m, latest), " ", latest); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s, want %s", query, got, want)
		}
	}
}
