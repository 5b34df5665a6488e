package drain

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// Each of the sandbox's kubelets has 100Gi free.
func TestTheExampleIsUpgradedOnlyWhereAKubeletReportsTheSpace(t *testing.T) {
	connect()
	a := &addOn{t: t, name: "host-program"}
	chart, err := filepath.Abs("../../examples/host-program")
	must(t, err)
	values := filepath.Join(t.TempDir(), "values.yaml")
	must(t, os.WriteFile(values, []byte("minReadySeconds: 0"), 0o600))
	publish := func(version string, flags ...string) {
		pinion(t, append([]string{"publish", chart, "--to", fleet.Registry(), "--version", version}, flags...)...)
	}
	publish("1.0.0", "--disruption", "Nodes", "--min-free-disk", "1Gi", "--values", values)
	publish("1.1.0", "--min-free-disk", "101Gi")
	pinion(t, "pin", a.name, "1.0.0", "--cluster", cluster, "--wait")
	t.Cleanup(func() { must(t, hub.Delete(context.Background(), a.pin())) })

	a.edit(`"desiredVersion": "1.1.0"`)
	status := a.await("failed checks", func(s v1alpha1.AddOnPinStatus) bool { return s.Reason == v1alpha1.ReasonChecksFailed })
	if status.Findings.Blocking != 5 || !strings.Contains(status.Message, "needs 101Gi of free disk space, and the kubelet's file system has about 100.0Gi") {
		t.Errorf("%s: %v", status.Message, findings(status))
	}

	// The sandbox refuses a port that it does not serve.
	var silent corev1.Node
	must(t, spoke.Get(t.Context(), client.ObjectKey{Name: worker1}, &silent))
	setPort := func(port int32) {
		must(t, spoke.Status().Patch(context.Background(), node(worker1), merge(`{"status": {"daemonEndpoints": {"kubeletEndpoint": {"Port": %d}}}}`, port)))
	}
	mend := func() { setPort(silent.Status.DaemonEndpoints.KubeletEndpoint.Port) }
	setPort(1)
	t.Cleanup(mend)
	publish("1.1.0", "--min-free-disk", "100Gi")
	status = a.await("one finding", func(s v1alpha1.AddOnPinStatus) bool { return s.Findings != nil && s.Findings.Total == 1 })
	equal(t, "the findings", findings(status), []string{"Blocking DiskUnknown " + worker1})

	a.edit(`"partialOK": true`)
	a.await("a node left out", func(s v1alpha1.AddOnPinStatus) bool { return s.Reason == v1alpha1.ReasonNodesLeftOut })
	equal(t, "the nodes", a.listedNodes(), []string{
		worker1 + "  1.0.0 LeftOut", plane1 + " Up 1.1.0 UpToDate", worker2 + "  1.1.0 UpToDate", etcd + " Up 1.1.0 UpToDate", plane2 + " Up 1.1.0 UpToDate",
	})
	mend()
	a.succeeds("1.1.0")
	equal(t, "the last node", a.listedNodes()[0], worker1+"  1.1.0 UpToDate")
}
