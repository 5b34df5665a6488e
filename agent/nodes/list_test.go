package nodes

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinion-fleet/pinion/agent/safety"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func TestHowANodeStands(t *testing.T) {
	software := Software{UpToDate: "2.0.0", Outdated: "1.0.0"}
	for want, test := range map[string]struct {
		daemons []safety.Daemon
		at      position
	}{
		"2.0.0 UpToDate true":  {daemons: []safety.Daemon{fresh("a")}, at: position{node: "b"}},
		"2.0.0 UpToDate false": {daemons: []safety.Daemon{ailing("a"), fresh("a")}},
		"1.0.0 Outdated true":  {daemons: []safety.Daemon{old("a"), fresh("a")}},
		"1.0.0 LeftOut true":   {daemons: []safety.Daemon{old("a")}, at: position{leftOut: []string{"a"}}},
		" Upgrading false":     {at: position{node: "a"}},
	} {
		if got := software.on("a", test.daemons, test.at); fmt.Sprint(got.Version, " ", got.State, " ", got.Ready) != want {
			t.Errorf("got %+v, want %s", got, want)
		}
	}
}

func TestAPageIsBoundedByCountAndBySize(t *testing.T) {
	for _, test := range []struct{ nodes, bytes, want int }{{0, 0, 0}, {500, 10, 500}, {501, 10, 500}, {20, 100 << 10, 5}, {2, 600 << 10, 1}} {
		var reports []v1alpha1.NodeReport
		for i := test.nodes; i > 0; i-- {
			reports = append(reports, v1alpha1.NodeReport{Name: fmt.Sprintf("%04d", i), OS: strings.Repeat("x", test.bytes)})
		}
		page := firstPage(reports)
		if len(page.Items) != test.want || page.More != (test.want < test.nodes) || (test.want > 0 && page.Items[0].Name != "0001") {
			t.Errorf("%+v: got %d nodes, and more is %t", test, len(page.Items), page.More)
		}
	}
}

func TestNoImageGivesAwayASecretValueOfAnEarlierRevision(t *testing.T) {
	before, now := old("a"), fresh("a")
	before.Pod.Spec.Containers, now.Pod.Spec.Containers = []corev1.Container{{Image: "old-secret/app"}}, []corev1.Container{{Image: "new-secret/app"}}
	for want, software := range map[string]Software{
		"[old-secret/app hidden/app]": {UpToDate: "2.0.0"},
		"[hidden/app]":                {UpToDate: "2.0.0", HasSecretValues: true},
		"[]":                          {HasSecretValues: true},
	} {
		software.Redact = strings.NewReplacer("new-secret", "hidden").Replace
		if got := software.on("a", []safety.Daemon{before, now}, position{}).Images; fmt.Sprint(got) != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
}
