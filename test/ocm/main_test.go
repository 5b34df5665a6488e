//go:build linux

package ocm

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/pinion-fleet/pinion/test/internal/ocmbed"
	"github.com/pinion-fleet/pinion/test/sandbox"
	"github.com/pinion-fleet/pinion/test/sandbox/sandboxtest"
)

// builtVariable holds the folder of Pinion's programs. It is set for the run
// inside the network namespace.
const builtVariable = "PINION_TEST_OCM_BUILT"

var (
	ocmBin, ocmManifests = os.Getenv("OCM_BIN"), os.Getenv("OCM_MANIFESTS")
	ocmEarlierBin        = os.Getenv("OCM_EARLIER_BIN")
	binDir               = os.Getenv(builtVariable)

	// fleet is nil if the suite is skipped.
	fleet *ocmbed.Bed
)

const skipped = "set OCM_BIN to a folder of OCM's binaries and klusterlet chart, and OCM_MANIFESTS to its manifests folder"

func TestMain(m *testing.M) {
	log.SetLogger(logr.Discard())
	// Tests mostly wait, so the number of cores is no guide.
	err := flag.Set("test.parallel", "8")
	flag.Parse()
	code := 1
	switch {
	case err != nil:
	case ocmBin == "" && ocmManifests == "":
		fmt.Println("Skipping the tests on real OCM:", skipped)
		code = m.Run()
	case !filepath.IsAbs(ocmBin) || !filepath.IsAbs(ocmManifests) || (ocmEarlierBin != "" && !filepath.IsAbs(ocmEarlierBin)):
		err = errors.New(skipped + ". Those and OCM_EARLIER_BIN must be absolute paths")
	case binDir == "":
		code, err = isolate()
	default:
		code, err = runIsolated(m)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		code = 1
	}
	os.Exit(code)
}

// isolate gets all that may need the network, and then runs this program again
// in a network namespace of its own.
func isolate() (code int, err error) {
	ctx := context.Background()
	built, err := sandboxtest.Build()
	if err != nil {
		return 0, err
	}
	if output, err := exec.Command("go", "build", "-o", filepath.Join(built, exampleManager), exampleDir).CombinedOutput(); err != nil {
		return 0, fmt.Errorf("build the example manager: %w\n%s", err, output)
	}
	return ocmbed.Isolate(ctx, builtVariable+"="+built)
}

func runIsolated(m *testing.M) (code int, err error) {
	if err := ocmbed.RaiseLoopback(); err != nil {
		return 0, err
	}
	dir, err := os.MkdirTemp("", "pinion-ocm-")
	if err != nil {
		return 0, err
	}
	fleet = &ocmbed.Bed{Source: ocmbed.Source{Bin: ocmBin, Manifests: ocmManifests, EarlierBin: ocmEarlierBin}, Folder: dir}
	started, err := sandbox.Start(context.Background(), sandbox.Options{
		Dir: filepath.Join(dir, "sandbox"), Clusters: 2, BinDir: binDir, StartOCM: fleet.Start, UnsimulatedPods: ocmbed.KlusterletPods,
	})
	if err == nil {
		code = m.Run()
		fleet.StopOCM()
		err = started.Stop()
	}
	if fleet.StopOCM(); err != nil || code != 0 {
		fmt.Fprintln(os.Stderr, "The logs are in", dir)
		return code, err
	}
	return 0, os.RemoveAll(dir)
}
