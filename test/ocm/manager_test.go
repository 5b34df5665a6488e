//go:build linux

package ocm

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const (
	exampleDir     = "../../examples/manager"
	exampleManager = "example-manager"
)

func TestUpgradingAManagerMovesNoCluster(t *testing.T) {
	t.Parallel()
	needOCM(t)
	run(t, "", "kubectl", "apply", "--validate=false", "-f", filepath.Join(exampleDir, "hub.yaml"))
	versions := t.TempDir()
	startKnowing := func(version string) (stop func()) {
		data, err := os.ReadFile(filepath.Join(exampleDir, "versions", version+".yaml"))
		must(t, err)
		must(t, os.WriteFile(filepath.Join(versions, version+".yaml"), data, 0o600))
		stop, err = fleet.Spawn(exampleManager, filepath.Join(binDir, exampleManager), "--kubeconfig", fleet.HubKubeconfig, "--versions", versions)
		must(t, err)
		t.Cleanup(stop)
		return stop
	}
	a := addOn{t, "greeter"}

	stop := startKnowing("1.0.0")
	moving, staying := a.on(edge).pin("1.0.0"), a.on(other).pin("1.0.0")
	moving.succeeds("1.0.0")
	staying.succeeds("1.0.0")
	unmoved, untouched, delivered := moving.mark(), staying.mark(), staying.delivered()

	moving.pin("1.1.0").status(func(s status) bool { return strings.Contains(s.Message, "does not know the version 1.1.0") })
	unmoved()

	stop()
	startKnowing("1.1.0")
	moving.succeeds("1.1.0")
	moving.pin("1.0.0").succeeds("1.0.0")
	untouched()
	equal(t, "versions delivered to "+other, delivered(), []string{"1.0.0"})
}
