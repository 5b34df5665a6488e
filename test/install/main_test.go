package install

import (
	"os"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/pinion-fleet/pinion/test/internal/hubtest"
	"github.com/pinion-fleet/pinion/test/sandbox"
	"github.com/pinion-fleet/pinion/test/sandbox/sandboxtest"
)

var (
	fleet *sandbox.Sandbox

	must       = hubtest.Must
	eventually = hubtest.Eventually
)

func TestMain(m *testing.M) {
	os.Exit(sandboxtest.Main(m, sandbox.Options{WithoutPinion: true, Clusters: 1, Nodes: 2}, &fleet))
}

func asAccount(admin *rest.Config, namespace, name string) *rest.Config {
	config := rest.CopyConfig(admin)
	config.Impersonate.UserName = "system:serviceaccount:" + namespace + ":" + name
	return config
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got the error %v, want one with %q", err, text)
	}
}
