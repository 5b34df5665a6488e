// Package monitoring tests deploy/monitoring with the real promtool and Alertmanager.
package monitoring

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pinion-fleet/pinion/test/internal/hubtest"
	"github.com/pinion-fleet/pinion/test/internal/promtest"
)

const folder = "../../deploy/monitoring/"

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	hubtest.Must(t, err)
	return string(data)
}

func TestRules(t *testing.T) {
	// Reading the files also keeps go test from caching a result past their edits.
	tests, manual := read(t, folder+"rules_test.yaml"), read(t, "../../docs/monitoring.md")
	alerts := regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(read(t, folder+"rules.yaml"), -1)
	if len(alerts) == 0 {
		t.Fatal("found no alerts")
	}
	for _, alert := range alerts {
		if !strings.Contains(tests, "alertname: "+alert[1]+"\n    exp_alerts:") {
			t.Errorf("no test makes %s fire", alert[1])
		}
		if !strings.Contains(manual, "`"+alert[1]+"`") {
			t.Errorf("docs/monitoring.md does not explain %s", alert[1])
		}
	}
	if output, err := exec.CommandContext(t.Context(), promtest.Promtool(t), "test", "rules", folder+"rules_test.yaml").CombinedOutput(); err != nil {
		t.Errorf("promtool: %v\n%s", err, output)
	}
}

type alert struct {
	Labels    map[string]string `json:"labels"`
	EndsAt    time.Time         `json:"endsAt,omitzero"`
	Receivers []struct {
		Name string `json:"name"`
	} `json:"receivers,omitempty"`
}

func firing(name, cluster, severity string) alert {
	return alert{Labels: map[string]string{"alertname": name, "cluster": cluster, "severity": severity}}
}

func TestAStepMutesOnlyItsClustersExpectedAlerts(t *testing.T) {
	server := promtest.Alertmanager(t, folder+"alertmanager.yaml")
	send := func(alerts ...alert) { hubtest.Must(t, promtest.Post(t.Context(), server, "/api/v2/alerts", alerts)) }
	awaitUnmuted := func(want ...string) {
		t.Helper()
		slices.Sort(want)
		hubtest.Eventually(t, "the alerts that are not muted", func(ctx context.Context) error {
			alerts, err := promtest.Get[[]alert](ctx, server, "/api/v2/alerts?inhibited=false")
			var got []string
			for _, a := range alerts {
				got = append(got, fmt.Sprint(a.Labels["alertname"], " on ", a.Labels["cluster"], " to ", a.Receivers))
			}
			if slices.Sort(got); err == nil && !slices.Equal(got, want) {
				err = fmt.Errorf("got %q, want %q", got, want)
			}
			return err
		})
	}

	const expected = "KubePodNotReady on edge-1 to [{default}]"
	unexpected := []string{
		"KubePodNotReady on edge-2 to [{default}]", "KubePodNotReady on  to [{default}]", "TargetDown on edge-1 to [{default}]",
		"KubeNodeNotReady on edge-1 to [{default}]", "PinionStepStuck on edge-1 to [{default}]",
	}
	send(firing("KubePodNotReady", "edge-1", "warning"), firing("KubePodNotReady", "edge-2", "warning"), firing("KubePodNotReady", "", "warning"),
		firing("TargetDown", "edge-1", "critical"), firing("KubeNodeNotReady", "edge-1", "warning"), firing("PinionStepStuck", "edge-1", "warning"))
	awaitUnmuted(append(slices.Clone(unexpected), expected)...)

	step := firing("PinionStepInProgress", "edge-1", "none")
	send(step)
	awaitUnmuted(append(slices.Clone(unexpected), "PinionStepInProgress on edge-1 to [{nobody}]")...)

	step.EndsAt = time.Now()
	send(step)
	awaitUnmuted(append(slices.Clone(unexpected), expected)...)
}
