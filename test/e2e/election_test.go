package e2e

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/client-go/util/cert"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/test/sandbox"
	"github.com/pinion-fleet/pinion/test/sandbox/sandboxtest"
)

func TestSecondHubReplicaDoesNotLead(t *testing.T) {
	t.Parallel()
	leader := func() string {
		return *get[coordinationv1.Lease](t, hub(), v1alpha1.DefaultNamespace, "pinion-hub").Spec.HolderIdentity
	}
	// An install shows that the first replica leads by now.
	p := newAddOn(t).installed(steady)
	first := leader()

	log := startHubReplica(t)
	eventually(t, func() error {
		return lacks(strings.ToLower(log()), "attempting to acquire leader lease", "serving webhook server")
	})
	p.publish("1.1.0")
	p.edit(desired("1.1.0")).succeeds(v1alpha1.OperationUpgrade)
	heartbeats(t, steady, 2)

	equal(t, "the leader", leader(), first)
	const leading = "Starting workers"
	says(t, logOf(t, sandbox.Hub), leading)
	if strings.Contains(log(), leading) {
		t.Errorf("the second replica runs controllers:\n%s", log())
	}
}

// startHubReplica runs another pinion-hub until the test ends, and returns a reader of its log.
func startHubReplica(t *testing.T) func() string {
	t.Helper()
	dir := t.TempDir()
	certificate, key, err := cert.GenerateSelfSignedCertKey("localhost", nil, nil)
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "tls.crt"), certificate, 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "tls.key"), key, 0o600))
	output, err := os.Create(filepath.Join(dir, "log"))
	must(t, err)
	bin, err := sandboxtest.Build()
	must(t, err)
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, free.Close())

	replica := fleet.Command(t.Context(), filepath.Join(bin, "pinion-hub"),
		"--kubeconfig", fleet.Kubeconfig(), "--cert-dir", dir, "--webhook-address", free.Addr().String(), "--health-address", "127.0.0.1:0")
	replica.Stderr = output
	must(t, replica.Start())
	t.Cleanup(func() {
		_ = replica.Wait() // the end of the test kills it
		must(t, output.Close())
	})
	return func() string {
		text, err := os.ReadFile(output.Name())
		must(t, err)
		return string(text)
	}
}
