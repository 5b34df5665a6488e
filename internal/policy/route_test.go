package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"pgregory.net/rapid"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/version"
)

func from(r v1alpha1.Range) edit { return func(s *v1alpha1.AddOnReleaseSpec) { s.UpgradeFrom = r } }

type trip = func(*policy.Journey)

func journey(from, to v1alpha1.Version, changes ...trip) policy.Journey {
	j := policy.Journey{Spec: &v1alpha1.AddOnPinSpec{DesiredVersion: to}, Status: &v1alpha1.AddOnPinStatus{}, From: from, Kubernetes: "v1.34.0"}
	for _, change := range changes {
		change(&j)
	}
	return j
}

func on(kubernetes string) trip { return func(j *policy.Journey) { j.Kubernetes = kubernetes } }
func waiving(c v1alpha1.Check) trip {
	return func(j *policy.Journey) { j.Waived = v1alpha1.Waivers{c} }
}
func under(c v1alpha1.AddOnCatalogSpec) trip { return func(j *policy.Journey) { j.Catalog = c } }
func with(json string, writtenFor v1alpha1.Version) trip {
	return func(j *policy.Journey) {
		j.Spec.Values, j.Spec.ValuesFor = &runtime.RawExtension{Raw: []byte(json)}, writtenFor
	}
}

var ladder = policy.NewOffer("hello", []v1alpha1.AddOnRelease{
	release("0.1.0"), release("1.8.0"), release("1.9.0", from(">=1.0.0")),
	release("1.10.0", from(">=1.9.0")), release("1.10.1", from(">=1.9.0")),
	release("1.10.2", from(">=1.9.0"), deprecated), release("1.11.0-rc.1", from(">=1.9.0")),
	release("2.0.0", from(">=1.10.0"), func(s *v1alpha1.AddOnReleaseSpec) {
		s.RollbackTo, s.KubernetesVersion = ">=1.10.0", ">=1.29.0"
		s.ValueMigrations = []v1alpha1.ValueMigration{{From: "size", To: "scale.replicas"}}
	}),
	release("2.1.0"), release("3.0.0", from("2.5.x")),
})

func TestRoute(t *testing.T) {
	skew := v1alpha1.AddOnCatalogSpec{HubVersion: "1.10.0", MaxMinorSkew: new(int32(1))}
	previous := func(j *policy.Journey) {
		j.Catalog.Rollback, j.Status.PreviousVersion = v1alpha1.RollbackPrevious, "1.9.0"
	}
	afterFailure := under(v1alpha1.AddOnCatalogSpec{Rollback: v1alpha1.RollbackAfterFailure})
	failed := func(j *policy.Journey) {
		j.Status.History = []v1alpha1.HistoryEntry{{State: v1alpha1.StatePending}, {State: v1alpha1.StateFailed}}
	}
	for name, c := range map[string]struct {
		journey policy.Journey
		want    string
	}{
		"an install takes no path":                 {journey("", "2.0.0"), "2.0.0"},
		"one hop where that is allowed":            {journey("1.10.0", "2.0.0"), "2.0.0"},
		"through the highest supported version":    {journey("1.9.0", "2.0.0"), "1.10.1 2.0.0"},
		"as many hops as it takes":                 {journey("0.1.0", "2.0.0"), "1.8.0 1.9.0 1.10.1 2.0.0"},
		"no path":                                  {journey("2.0.0", "3.0.0"), "NoUpgradePath"},
		"no path, waived":                          {journey("2.0.0", "3.0.0", waiving(v1alpha1.CheckNoUpgradePath)), "3.0.0"},
		"back within rollbackTo":                   {journey("2.0.0", "1.10.0"), "1.10.0"},
		"back past it":                             {journey("2.0.0", "1.9.0"), "RollbackTooFar"},
		"on GKE at the lower bound":                {journey("", "2.0.0", on("v1.29.0-gke.100")), "2.0.0"},
		"on EKS":                                   {journey("", "2.0.0", on("v1.30.2-eks-abc123")), "2.0.0"},
		"on an old k3s":                            {journey("", "2.0.0", on("v1.28.9+k3s1")), "UnsupportedKubernetes"},
		"new values on a cluster that has aged":    {journey("2.0.0", "2.0.0", on("v1.28.9+k3s1")), "2.0.0"},
		"newer than the hub controller":            {journey("1.9.0", "1.10.1", under(skew)), "VersionSkew"},
		"within the skew":                          {journey("", "1.9.0", under(skew)), "1.9.0"},
		"too far behind":                           {journey("", "1.8.0", under(skew)), "VersionSkew"},
		"the catalog cannot be waived":             {journey("", "0.1.0", under(skew), waiving("VersionSkew")), "VersionSkew"},
		"back to the previous version":             {journey("1.10.0", "1.9.0", previous), "1.9.0"},
		"back past it, where the catalog forbids":  {journey("1.10.0", "1.8.0", previous), "RollbackForbidden"},
		"back with no failure":                     {journey("1.10.0", "1.9.0", afterFailure), "RollbackForbidden"},
		"back after a failure":                     {journey("1.10.0", "1.9.0", afterFailure, failed), "1.9.0"},
		"an overridden tag":                        {journey("1.8.0", "1.9.0", with(`{"image":{"tag":"x"}}`, "")), "StaleValues"},
		"an overridden tag, restated":              {journey("1.8.0", "1.9.0", with(`{"image":{"tag":"x"}}`, "v1.9.0")), "1.9.0"},
		"a mirror names no version":                {journey("1.8.0", "1.9.0", with(`{"image":{"repository":"x","tag":""}}`, "")), "1.9.0"},
		"a new override of the running version":    {journey("1.9.0", "1.9.0", with(`{"image":"x"}`, "")), "1.9.0"},
		"an override left over from a failed step": {journey("1.8.0", "1.8.0", with(`{"image":"x"}`, "1.9.0")), "StaleValues"},
	} {
		path, refusal := ladder.Route(c.journey, ladder.Release(c.journey.Spec.DesiredVersion))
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
		if got := ladder.ValuesAt(journey("", c.to, with(json, "")).Spec, ladder.Release(c.hop)).JSON(); string(got) != string(c.want) {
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
			releases = append(releases, release(name(i), from(v1alpha1.Range(">="+name(low)+" <="+name(high)))))
			for j := low; j <= min(high, i-1); j++ {
				if d, reached := distance[j]; reached && (distance[i] == 0 || d+1 < distance[i]) {
					distance[i] = d + 1
				}
			}
		}
		offer, at := policy.NewOffer("hello", releases), name(0)
		path, refusal := offer.Route(journey(at, name(last)), offer.Release(name(last)))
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

func TestFaultsHaveAFieldAndAPosition(t *testing.T) {
	r := release("1.0.0", from(">=1.0.0, <two"))
	pin := v1alpha1.AddOnPinSpec{Care: v1alpha1.Care{IngressNodes: "a=b,c in x", Waive: v1alpha1.Waivers{"EmptyDirs"}}}
	got := append(policy.CheckRelease(&r), policy.CheckPin(&pin)...).ToAggregate().Error()
	for _, want := range []string{"spec.upgradeFrom", `"<two" at position 10`, "spec.ingressNodes", "from position 5", "spec.waive[0]", `"EmptyDir"`} {
		if !strings.Contains(got, want) {
			t.Errorf("%s lacks %s", got, want)
		}
	}
}
