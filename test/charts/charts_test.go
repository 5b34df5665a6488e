package charts

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/pinion-fleet/pinion/test/internal/hubtest"
	"github.com/pinion-fleet/pinion/test/sandbox"
	"github.com/pinion-fleet/pinion/test/sandbox/sandboxtest"
)

const skipped = "set CHARTS to the absolute path of a folder with pairs of charts"

var (
	chartsDir = os.Getenv("CHARTS")
	must      = hubtest.Must
)

func TestMain(m *testing.M) {
	log.SetLogger(logr.Discard())
	rest.SetDefaultWarningHandler(rest.NoWarnings{})
	if chartsDir == "" {
		fmt.Println("Skipping the tests on published charts:", skipped)
	}
	os.Exit(m.Run())
}

// fleet is the sandbox that all pairs share, one after another.
type fleet struct {
	*sandbox.Sandbox
	// Pinion works on the subject, and Helm alone on the reference.
	subject, reference *cluster
}

func TestCharts(t *testing.T) {
	if chartsDir == "" {
		t.Skip(skipped)
	}
	if !filepath.IsAbs(chartsDir) {
		t.Fatal(skipped)
	}
	_, err := exec.LookPath("helm")
	must(t, err)
	pairs, err := findPairs(chartsDir)
	must(t, err)

	// Some charts keep two replicas on different nodes.
	f := &fleet{Sandbox: sandboxtest.Start(t, sandbox.Options{Clusters: 2, Nodes: 2})}
	f.subject, err = newCluster(f.Sandbox, f.Clusters()[0])
	must(t, err)
	f.reference, err = newCluster(f.Sandbox, f.Clusters()[1])
	must(t, err)

	var results table
	defer func() { fmt.Print("\n", results) }()
	for _, p := range pairs {
		var leftovers error
		t.Run(p.name, func(t *testing.T) {
			r := newRun(t, f, p)
			defer func() {
				leftovers = r.cleanUp(t.Context())
				results = append(results, r.row)
				t.Log(r.row)
			}()
			r.allStages(t.Context())
		})
		if leftovers != nil {
			t.Fatalf("what %s left would harm the next chart: %v", p.name, leftovers)
		}
	}
}

// onBoth calls do for both clusters at once.
func (f *fleet) onBoth(ctx context.Context, do func(*cluster, context.Context) error) error {
	return errors.Join(together(func() error { return do(f.subject, ctx) }, func() error { return do(f.reference, ctx) }))
}

func together(first, second func() error) (firstErr, secondErr error) {
	done := make(chan error)
	go func() { done <- first() }()
	secondErr = second()
	return <-done, secondErr
}
