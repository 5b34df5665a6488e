package plan

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"pgregory.net/rapid"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/version"
	"github.com/pinion-fleet/pinion/test/pintest"
)

func from(r v1alpha1.Range) edit { return func(s *v1alpha1.AddOnReleaseSpec) { s.UpgradeFrom = r } }

type inputOption = func(*routeInput)

func move(from, to v1alpha1.Version, changes ...inputOption) routeInput {
	j := routeInput{spec: &v1alpha1.AddOnPinSpec{DesiredVersion: to}, status: &v1alpha1.AddOnPinStatus{}, from: from}
	j.Releases, j.Kubernetes = ladder, "v1.34.0"
	for _, change := range changes {
		change(&j)
	}
	return j
}

func among(releases policy.ReleaseSet) inputOption {
	return func(j *routeInput) { j.Releases = releases }
}

func on(kubernetes string) inputOption { return func(j *routeInput) { j.Kubernetes = kubernetes } }
func waiving(c v1alpha1.Check) inputOption {
	return func(j *routeInput) { j.waived = v1alpha1.Waivers{c} }
}
func under(c v1alpha1.AddOnCatalogSpec) inputOption { return func(j *routeInput) { j.Catalog = c } }
func with(json string, writtenFor v1alpha1.Version) inputOption {
	return func(j *routeInput) {
		j.spec.Values, j.spec.ValuesFor = &runtime.RawExtension{Raw: []byte(json)}, writtenFor
	}
}

var ladder = policy.NewReleaseSet("hello", []v1alpha1.AddOnRelease{
	pintest.Release("0.1.0"), pintest.Release("1.8.0"), pintest.Release("1.9.0", from(">=1.0.0")),
	pintest.Release("1.10.0", from(">=1.9.0")), pintest.Release("1.10.1", from(">=1.9.0")),
	pintest.Release("1.10.2", from(">=1.9.0"), deprecated), pintest.Release("1.11.0-rc.1", from(">=1.9.0")),
	pintest.Release("2.0.0", from(">=1.10.0"), func(s *v1alpha1.AddOnReleaseSpec) {
		s.RollbackTo, s.KubernetesVersion = ">=1.10.0", ">=1.29.0"
		s.ValueMigrations = []v1alpha1.ValueMigration{{From: "size", To: "scale.replicas"}}
	}),
	pintest.Release("2.1.0"), pintest.Release("3.0.0", from("2.5.x")),
})

func TestRoute(t *testing.T) {
	skew := v1alpha1.AddOnCatalogSpec{HubVersion: "1.10.0", MaxMinorSkew: new(int32(1))}
	previous := func(j *routeInput) {
		j.Catalog.Rollback, j.status.PreviousVersion = v1alpha1.RollbackPrevious, "1.9.0"
	}
	afterFailure := under(v1alpha1.AddOnCatalogSpec{Rollback: v1alpha1.RollbackAfterFailure})
	failed := func(j *routeInput) {
		j.status.History = []v1alpha1.HistoryEntry{{State: v1alpha1.StatePending}, {State: v1alpha1.StateFailed}}
	}
	for name, c := range map[string]struct {
		input routeInput
		want  string
	}{
		"an install takes no path":                 {move("", "2.0.0"), "2.0.0"},
		"one hop where that is allowed":            {move("1.10.0", "2.0.0"), "2.0.0"},
		"through the highest supported version":    {move("1.9.0", "2.0.0"), "1.10.1 2.0.0"},
		"as many hops as it takes":                 {move("0.1.0", "2.0.0"), "1.8.0 1.9.0 1.10.1 2.0.0"},
		"no path":                                  {move("2.0.0", "3.0.0"), "NoUpgradePath"},
		"no path, waived":                          {move("2.0.0", "3.0.0", waiving(v1alpha1.CheckNoUpgradePath)), "3.0.0"},
		"back within rollbackTo":                   {move("2.0.0", "1.10.0"), "1.10.0"},
		"back past it":                             {move("2.0.0", "1.9.0"), "RollbackTooFar"},
		"on GKE at the lower bound":                {move("", "2.0.0", on("v1.29.0-gke.100")), "2.0.0"},
		"on EKS":                                   {move("", "2.0.0", on("v1.30.2-eks-abc123")), "2.0.0"},
		"on an old k3s":                            {move("", "2.0.0", on("v1.28.9+k3s1")), "UnsupportedKubernetes"},
		"new values on a cluster that has aged":    {move("2.0.0", "2.0.0", on("v1.28.9+k3s1")), "2.0.0"},
		"newer than the hub controller":            {move("1.9.0", "1.10.1", under(skew)), "VersionSkew"},
		"within the skew":                          {move("", "1.9.0", under(skew)), "1.9.0"},
		"too far behind":                           {move("", "1.8.0", under(skew)), "VersionSkew"},
		"the catalog cannot be waived":             {move("", "0.1.0", under(skew), waiving("VersionSkew")), "VersionSkew"},
		"back to the previous version":             {move("1.10.0", "1.9.0", previous), "1.9.0"},
		"back past it, where the catalog forbids":  {move("1.10.0", "1.8.0", previous), "RollbackForbidden"},
		"back with no failure":                     {move("1.10.0", "1.9.0", afterFailure), "RollbackForbidden"},
		"back after a failure":                     {move("1.10.0", "1.9.0", afterFailure, failed), "1.9.0"},
		"an overridden tag":                        {move("1.8.0", "1.9.0", with(`{"image":{"tag":"x"}}`, "")), "StaleValues"},
		"an overridden tag, restated":              {move("1.8.0", "1.9.0", with(`{"image":{"tag":"x"}}`, "v1.9.0")), "1.9.0"},
		"a mirror names no version":                {move("1.8.0", "1.9.0", with(`{"image":{"repository":"x","tag":""}}`, "")), "1.9.0"},
		"a new override of the running version":    {move("1.9.0", "1.9.0", with(`{"image":"x"}`, "")), "1.9.0"},
		"an override left over from a failed step": {move("1.8.0", "1.8.0", with(`{"image":"x"}`, "1.9.0")), "StaleValues"},
	} {
		path, refusal := c.input.route(ladder.Release(c.input.spec.DesiredVersion))
		var got []string
		for _, hop := range path {
			got = append(got, string(hop.Spec.Version))
		}
		if refusal != nil {
			got = []string{string(refusal.Finding.Name)}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v (%v), want %s", name, got, refusal, c.want)
		}
	}
}

func TestValuesAreMigratedForEachHop(t *testing.T) {
	const json = `{"image":{"tag":"x"},"size":3}`
	for _, c := range []struct{ to, hop, want v1alpha1.Version }{
		{"2.1.0", "1.10.1", `{"size":3}`},
		{"2.1.0", "2.1.0", `{"image":{"tag":"x"},"scale":{"replicas":3}}`},
		{"1.9.0", "1.9.0", json},
	} {
		if got := ValuesAt(ladder, move("", c.to, with(json, "")).spec, ladder.Release(c.hop)).JSON(); string(got) != string(c.want) {
			t.Errorf("at %s on the way to %s: %s", c.hop, c.to, got)
		}
	}
}

func TestThePathIsValidAndShortest(t *testing.T) {
	name := func(i int) v1alpha1.Version { return v1alpha1.Version(fmt.Sprint("1.0.", i)) }
	rapid.Check(t, func(t *rapid.T) {
		var releases []v1alpha1.AddOnRelease
		distance := map[int]int{0: 0}
		last := rapid.IntRange(1, 12).Draw(t, "last")
		for i := 1; i <= last; i++ {
			low := rapid.IntRange(0, i).Draw(t, "low")
			high := rapid.IntRange(low, i).Draw(t, "high")
			releases = append(releases, pintest.Release(name(i), from(v1alpha1.Range(">="+name(low)+" <="+name(high)))))
			for j := low; j <= min(high, i-1); j++ {
				if d, reached := distance[j]; reached && (distance[i] == 0 || d+1 < distance[i]) {
					distance[i] = d + 1
				}
			}
		}
		offer, at := policy.NewReleaseSet("hello", releases), name(0)
		path, refusal := move(at, name(last), among(offer)).route(offer.Release(name(last)))
		if refusal != nil {
			path = nil
		}
		if len(path) != distance[last] {
			t.Fatalf("%d hops, want %d", len(path), distance[last])
		}
		for _, hop := range path {
			if !version.In(at, hop.Spec.UpgradeFrom) {
				t.Fatalf("%s does not lead to %s", at, hop.Spec.Version)
			}
			at = hop.Spec.Version
		}
	})
}
