package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
)

func TestCheckCatalog(t *testing.T) {
	for text, want := range map[string]string{
		`discover: {chart: "oci://r.example/hello", versions: 1.x, interval: 24h}`:      "",
		`discover: {chart: "oci://r.example/hello:1.0.0"}`:                              "spec.discover.chart",
		`discover: {chart: hello, repository: "http://r.example"}`:                      "spec.discover.repository",
		`discover: {chart: "oci://r.example/hello", versions: newest}`:                  "spec.discover.versions",
		`discover: {chart: "oci://r.example/hello", interval: 0s}`:                      "spec.discover.interval",
		`discover: {chart: "oci://r.example/hello", digest: "sha256:0"}`:                "spec.discover.digest",
		`recommended: [{kubernetesVersion: 1.31.x, version: 1.0.0}, {version: v1.1.0}]`: "",
		`recommended: [{version: 1.1.0}, {kubernetesVersion: 1.31.x, version: 1.0.0}]`:  "would never count",
		`recommended: [{kubernetesVersion: new, version: 1.0.0}]`:                       "spec.recommended[0].kubernetesVersion",
		`discover: {chart: "oci://r.example/a", verify: {metrics: [{name: up}]}}`:       "spec.discover.verify.metrics[0].address",
		`recommended: [{version: 1.x}]`:                                                 "spec.recommended[0].version",
		`autoUpgrade: {level: Patch, rollout: {clusters: {all: true}}}`:                 "",
		`autoUpgrade: {level: Patch, rollout: {clusters: {}}}`:                          "spec.autoUpgrade.rollout.clusters",
	} {
		var spec v1alpha1.AddOnCatalogSpec
		if err := yaml.UnmarshalStrict([]byte(text), &spec); err != nil {
			t.Fatal(err)
		}
		if errs := policy.CheckCatalog(&spec); (len(errs) == 0) != (want == "") || !strings.Contains(fmt.Sprint(errs), want) {
			t.Errorf("%s: got %v, want %q", text, errs, want)
		}
	}
}

func TestADiscoveredReleaseIsVerified(t *testing.T) {
	discovery := v1alpha1.Discovery{Verify: v1alpha1.Verification{HelmTest: true}}
	if release := discovery.Release("hello", "1.0.0"); !release.Verify.HelmTest {
		t.Errorf("got %+v", release)
	}
}
