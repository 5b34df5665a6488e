package e2e

import (
	"flag"
	"os"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/pinion-fleet/pinion/test/sandbox"
	"github.com/pinion-fleet/pinion/test/sandbox/sandboxtest"
)

// The spokes, by what may happen to them while parallel tests run.
const (
	steady   = "edge-1"
	crashing = "edge-2"
	remote   = "edge-3"
)

// parallel is the default of -parallel. Tests mostly wait, so the number of
// cores is no guide.
const parallel = "8"

var fleet *sandbox.Sandbox

func TestMain(m *testing.M) {
	log.SetLogger(logr.Discard())
	utilruntime.Must(flag.Set("test.parallel", parallel))
	flag.Parse()
	os.Exit(sandboxtest.Main(m, sandbox.Options{RegistryMiddleware: repositories.wrap}, &fleet))
}

var clients = sync.OnceValue(func() map[string]client.WithWatch {
	all := map[string]client.WithWatch{sandbox.Hub: newClient(fleet.Config(sandbox.Hub))}
	for _, name := range fleet.Clusters() {
		all[name] = newClient(fleet.Config(name))
	}
	return all
})

// hub returns an admin's client for the hub.
func hub() client.WithWatch { return clients()[sandbox.Hub] }

// spoke returns an admin's client for a spoke.
func spoke(name string) client.WithWatch { return clients()[name] }

func newClient(config *rest.Config) client.WithWatch {
	c, err := sandbox.NewClient(config)
	utilruntime.Must(err)
	return c
}
