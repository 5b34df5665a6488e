package sandbox_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/pinion-fleet/pinion/test/sandbox"
	"github.com/pinion-fleet/pinion/test/sandbox/sandboxtest"
)

var fleet *sandbox.Sandbox

func TestMain(m *testing.M) {
	os.Exit(sandboxtest.Main(m, sandbox.Options{Clusters: 1, WithoutPinion: true}, &fleet))
}

func TestHubKnowsItsSpokes(t *testing.T) {
	version, err := kubernetes.NewForConfigOrDie(fleet.Config("edge-1")).Discovery().ServerVersion()
	must(t, err)
	await(t, sandbox.Hub, "managedcluster/edge-1", "{.status.version.kubernetes} {.status.conditions[*].status}", version.GitVersion+" True True True")
	await(t, sandbox.Hub, "crd/managedclusteraddons.addon.open-cluster-management.io", "{.spec.versions[*].name}", "v1beta1")
	kubectl(t, sandbox.Hub, "", "get", "addonpins,addonreleases,clustermanagementaddons", "--all-namespaces")
}

func TestAgentReachesOnlyItsNamespaceAndOnlyOverItsLink(t *testing.T) {
	client := kubernetes.NewForConfigOrDie(fleet.AgentHubConfig("edge-1")).Discovery().RESTClient()
	listOrders := func(namespace string) error {
		return client.Get().AbsPath("/apis/lifecycle.open-cluster-management.io/v1alpha1/namespaces", namespace, "addonorders").Do(t.Context()).Error()
	}
	must(t, listOrders("edge-1"))
	wantError(t, listOrders("default"), "forbidden")

	must(t, fleet.Cut("edge-1"))
	wantError(t, listOrders("edge-1"), "connection refused")
	must(t, fleet.Mend("edge-1"))
	must(t, listOrders("edge-1"))

	wantError(t, fleet.Cut(sandbox.Hub), `no spoke is named "hub": choose from edge-1`)
}

func TestSecondSandboxRunsBesideTheFirstAndLeavesNothing(t *testing.T) {
	if _, err := exec.LookPath("ps"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("ps is not installed; on Debian, install procps")
	}
	dir := filepath.Join(t.TempDir(), "it's a sandbox")
	second := sandboxtest.Start(t, sandbox.Options{Dir: dir, Clusters: 1, Nodes: 1, WithoutPinion: true})
	output, err := exec.Command("/bin/sh", "-c", `. "$0/env" && kubectl --context edge-1 get nodes -o name && echo "$PINION_REGISTRY"`, dir).CombinedOutput()
	if want := "node/node-1\n" + second.Registry() + "\n"; err != nil || string(output) != want {
		t.Errorf("through the env file: got %q (%v), want %q", output, err, want)
	}
	if len(processesIn(t, dir)) == 0 {
		t.Fatal("ps does not show the sandbox's processes")
	}

	must(t, sandbox.Down(t.Context(), dir))
	if left := processesIn(t, dir); len(left) > 0 {
		t.Errorf("left behind: %q", left)
	}
	await(t, "edge-1", "node/node-3", `{.status.conditions[?(@.type=="Ready")].status}`, "True")
}

func TestStartRefusesAFolderThatIsNotFree(t *testing.T) {
	_, err := sandbox.Start(t.Context(), sandbox.Options{Dir: fleet.Dir(), WithoutPinion: true})
	wantError(t, err, "already running")
	kubectl(t, sandbox.Hub, "", "get", "namespaces")

	precious := filepath.Join(t.TempDir(), "env")
	must(t, os.WriteFile(precious, nil, 0o600))
	_, err = sandbox.Start(t.Context(), sandbox.Options{Dir: filepath.Dir(precious), WithoutPinion: true})
	wantError(t, err, "is not a sandbox")
	_, err = os.Stat(precious)
	must(t, err)
}

func TestFailedStartShowsTheLogAndFreesTheFolder(t *testing.T) {
	programs, dir := t.TempDir(), t.TempDir()
	for _, name := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl"} {
		must(t, os.WriteFile(filepath.Join(programs, name), []byte("#!/bin/sh\necho unknown flag; exit 3\n"), 0o700))
	}
	t.Setenv("KUBEBUILDER_ASSETS", programs)
	for range 2 {
		_, err := sandbox.Start(t.Context(), sandbox.Options{Dir: dir, WithoutPinion: true})
		wantError(t, err, "kube-apiserver ended with exit status 3")
		wantError(t, err, "unknown flag")
	}
}

// BenchmarkStart times a warm start of the default fleet, with Pinion.
func BenchmarkStart(b *testing.B) {
	binDir, err := sandboxtest.Build()
	must(b, err)
	for b.Loop() {
		s, err := sandbox.Start(b.Context(), sandbox.Options{BinDir: binDir})
		must(b, err)
		b.StopTimer()
		must(b, s.Stop())
		b.StartTimer()
	}
}

func processesIn(t *testing.T, dir string) (found []string) {
	t.Helper()
	output, err := exec.Command("ps", "-A", "-ww", "-o", "args=").Output()
	must(t, err)
	for line := range strings.Lines(string(output)) {
		if strings.Contains(line, dir) {
			found = append(found, line)
		}
	}
	return found
}

func tryKubectl(ctx context.Context, cluster, stdin string, args ...string) (string, error) {
	cmd := fleet.Command(ctx, "kubectl", append([]string{"--context", cluster}, args...)...)
	cmd.Stdin = strings.NewReader(stdin)
	output, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("kubectl %s: %w: %s", strings.Join(args, " "), err, output)
	}
	return string(output), nil
}

func kubectl(t *testing.T, cluster, stdin string, args ...string) {
	t.Helper()
	_, err := tryKubectl(t.Context(), cluster, stdin, args...)
	must(t, err)
}

// await waits until a JSONPath template gives want for what `kubectl get` finds.
func await(t *testing.T, cluster, what, template, want string) {
	t.Helper()
	var got string
	var err error
	if !eventually(t, func() bool {
		got, err = tryKubectl(t.Context(), cluster, "", append([]string{"get", "-o", "jsonpath=" + template}, strings.Fields(what)...)...)
		return err == nil && got == want
	}) {
		t.Fatalf("%s %s: got %q (%v), want %q", what, template, got, err, want)
	}
}

// eventually reports whether a condition came to hold within a minute.
func eventually(t *testing.T, holds func() bool) bool {
	return wait.PollUntilContextTimeout(t.Context(), 100*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		return holds(), nil
	}) == nil
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one with %q", err, text)
	}
}
