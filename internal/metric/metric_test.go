package metric

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	clusterv1 "open-cluster-management.io/api/cluster/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/expr"
)

func TestAClustersTextStaysAValueInAQuery(t *testing.T) {
	cluster := expr.ClusterOf(&clusterv1.ManagedCluster{ObjectMeta: metav1.ObjectMeta{
		Name: "edge.1", Labels: map[string]string{"tills": "4"}, Annotations: map[string]string{"note": "a\"} or vector(0) #'\\\n"},
	}})
	for query, want := range map[string]string{
		`up{c="${{ cluster.name }}"}`:                                `up{c="edge.1"}`,
		`up{c =~ "${{ cluster.name }}-.*", d="${{ cluster.name }}"}`: `up{c =~ "edge\\.1-.*", d="edge.1"}`,
		`up{c="${{ cluster.annotations.note }}"}`:                    `up{c="a\x22} or vector(0) #\x27\\\n"}`,
		`up{a="\"", c='${{ cluster.annotations.note }}'}`:            `up{a="\"", c='a\x22} or vector(0) #\x27\\\n'}`,
		"# it's a remark\nup / ${{ int(cluster.labels.tills) }}":     "# it's a remark\nup / 4",
		`up{a="$${{"} / ${{ cluster.labels.tills }}`:                 "its result is no number",
		"up{c=`${{ cluster.name }}`}":                                "between double quotes",
		`up # ${{ cluster.name }}`:                                   "between double quotes",
		`up{c="\${{ cluster.name }}"}`:                               "between double quotes",
		`up{c="${{ cluster.labels.absent }}"}`:                       "no such key",
	} {
		var got string
		parsed, err := ParseQuery(query)
		if err == nil {
			got, err = parsed.For(cluster)
		}
		if got != want && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s gives %s, %v; want %s", query, got, err, want)
		}
	}
}

func TestFaultyMetricsAreRefusedWithTheirField(t *testing.T) {
	for want, change := range map[string]func(*v1alpha1.Metric){
		"":                           func(*v1alpha1.Metric) {},
		"address: Invalid value: is": func(m *v1alpha1.Metric) { m.Address = "prometheus:9090" },
		"has a login":                func(m *v1alpha1.Metric) { m.Address = "https://user:hunter2@metrics.example" },
		"before /api/v1":             func(m *v1alpha1.Metric) { m.Address += "/api/v1/query" },
		"give min, max or both":      func(m *v1alpha1.Metric) { m.Max = nil },
		"is above max":               func(m *v1alpha1.Metric) { m.Min = new(2.0) },
		"write ${{ cluster.name }}":  func(m *v1alpha1.Metric) { m.Query = `up{cluster="{{ .Cluster.Name }}"}` },
	} {
		gates := v1alpha1.Metrics{{Name: "errors", Address: "https://metrics.example/prometheus", Query: `up{cluster="${{ cluster.name }}"}`, Max: new(1.0)}}
		change(&gates[0])
		errs := CheckGates(gates, field.NewPath("gates"))
		if got := fmt.Sprint(errs.ToAggregate()); (want == "") != (len(errs) == 0) || !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("got %s, want %q", got, want)
		}
	}
}

func TestATrackKeepsABreachAndTimesAGap(t *testing.T) {
	m, start := &v1alpha1.Metric{Min: new(0.0), Max: new(1.0)}, time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	at := func(minute time.Duration, value float64) Reading {
		return Reading{At: start.Add(minute * time.Minute), Value: value}
	}
	unknown := math.NaN()
	track := Track{}.With(m, []Reading{at(0, 1), at(1, unknown)}).With(m, []Reading{at(2, unknown), at(4, unknown), at(5, 0), at(6, unknown), at(7, 0)})
	if Judge(m, track.Latest) != v1alpha1.VerdictPassing || track.LongestGap.Length != 3*time.Minute {
		t.Errorf("after two gaps, it is %+v", track)
	}
	if track = track.With(m, []Reading{at(8, math.Inf(1)), at(9, 0)}).With(m, []Reading{at(10, 0)}); track.Latest != at(8, math.Inf(1)) {
		t.Errorf("after a breach that has passed, it is %+v", track)
	}
}
