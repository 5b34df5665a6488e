package importer

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
)

func TestKlusterletsArePinnedWhereTheyAre(t *testing.T) {
	at := v1alpha1.Location{Namespace: "ocm", ReleaseName: "agent"}
	fleet := Klusterlets{
		releases: policy.NewReleaseSet(v1alpha1.KlusterletName, []v1alpha1.AddOnRelease{{Spec: v1alpha1.AddOnReleaseSpec{AddOn: v1alpha1.KlusterletName, Version: "1.2.0"}}}),
		pins:     []v1alpha1.AddOnPin{{ObjectMeta: metav1.ObjectMeta{Namespace: "pinned"}}},
		found: map[string]*v1alpha1.FoundKlusterlet{
			"plain": {Version: "1.2.0", Location: at}, "floating": {Tag: "latest", Location: at}, "old": {Version: "1.1.0"}, "acm": {Problem: "ACM has it"},
		},
	}
	for _, name := range []string{"plain", "floating", "old", "acm", "silent", "pinned"} {
		fleet.clusters = append(fleet.clusters, clusterv1.ManagedCluster{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	fleet.clusters[1].Spec.LeaseDurationSeconds = 300

	const plain, floating = "plain 1.2.0 1.2.0 {ocm agent} 4m0s;", "floating 1.2.0 1.2.0 {ocm agent} 20m0s;"
	others := []string{"acm: ACM has it", "old: it runs 1.1.0, which has no release", "silent: its agent has not described"}
	for name, c := range map[string]struct {
		stated   StatedVersions
		pins     string
		problems []string
	}{
		"a tag that is no version": {nil, plain, append(others, "floating: its klusterlet's image names no version: give --version latest=VERSION")},
		"stated by tag":            {StatedVersions{"latest": "1.2.0"}, floating + plain, others},
		"stated by cluster":        {StatedVersions{"latest": "9.0.0", "floating": "1.2.0"}, floating + plain, others},
		"a misspelt name":          {StatedVersions{"lates": "1.2.0"}, "", []string{"nothing was imported", "--version lates"}},
	} {
		t.Run(name, func(t *testing.T) {
			plan, err := fleet.Plan(c.stated)
			var pins strings.Builder
			for _, p := range plan.Pins {
				fmt.Fprintf(&pins, "%s %s %s %v %s;", p.Namespace, p.Spec.DesiredVersion, p.Spec.AdoptFrom, p.Spec.Location, p.Spec.Timeout.Duration)
			}
			if pins.String() != c.pins {
				t.Errorf("the pins are %s", &pins)
			}
			text := errors.Join(append(plan.LeftOut, err)...).Error()
			for _, phrase := range c.problems {
				if !strings.Contains(text, phrase) || strings.Count(text, "\n")+1 != len(c.problems) {
					t.Errorf("want %q, among %d lines, in:\n%s", phrase, len(c.problems), text)
				}
			}
		})
	}
}
