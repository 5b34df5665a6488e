//go:build linux

package flux

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/chart"
	"github.com/pinion-fleet/pinion/internal/registry"
	"github.com/pinion-fleet/pinion/test/gittest"
	"github.com/pinion-fleet/pinion/test/internal/hubtest"
	"github.com/pinion-fleet/pinion/test/sandbox"
	"github.com/pinion-fleet/pinion/test/sandbox/sandboxtest"
)

const (
	edge     = "edge-1"
	patience = 3 * time.Minute
	anyPort  = "127.0.0.1:0"
)

var (
	fluxBin = os.Getenv("FLUX_BIN")
	fleet   *sandbox.Sandbox

	must, eventually = hubtest.Must, hubtest.Eventually
)

func TestMain(m *testing.M) {
	log.SetLogger(logr.Discard())
	if fluxBin == "" {
		fmt.Println("Skipping the tests on real Flux: set FLUX_BIN to a folder of its controllers")
		return
	}
	os.Exit(sandboxtest.Main(m, sandbox.Options{Clusters: 1}, &fleet))
}

// startFlux runs source-controller and the given others on a cluster, until the test ends.
func startFlux(t *testing.T, cluster string, others ...string) {
	t.Helper()
	crds := filepath.Join(fluxBin, "crds")
	sh(t, "kubectl --context %s apply --server-side -f %q && kubectl --context %[1]s wait --for condition=Established -f %[2]q", cluster, crds)
	apply(t, cluster, "{apiVersion: v1, kind: Namespace, metadata: {name: flux-system}}")

	home := t.TempDir()
	kubeconfig := filepath.Join(home, "kubeconfig")
	config, err := clientcmd.LoadFromFile(fleet.Kubeconfig())
	must(t, err)
	config.CurrentContext = cluster
	must(t, clientcmd.WriteToFile(*config, kubeconfig))

	start := func(program string, args ...string) {
		output, err := os.Create(fleet.Log(cluster + "-" + program))
		must(t, err)
		cmd := exec.CommandContext(t.Context(), filepath.Join(fluxBin, program),
			append(args, "--metrics-addr="+anyPort, "--health-addr="+anyPort, "--max-retry-delay=2s")...)
		cmd.Env = []string{"KUBECONFIG=" + kubeconfig, "HOME=" + home, "TMPDIR=" + home, "RUNTIME_NAMESPACE=flux-system"}
		cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = output, output, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		must(t, cmd.Start())
		must(t, output.Close())
		t.Cleanup(func() { _ = cmd.Wait() }) // The end of the test has killed it.
	}
	// The others are told this address, so it must be known beforehand.
	listener, err := net.Listen("tcp", anyPort)
	must(t, err)
	must(t, listener.Close())
	storage := listener.Addr().String()
	start("source-controller", "--storage-addr="+storage, "--storage-adv-addr="+storage, "--storage-path="+t.TempDir())
	for _, program := range others {
		start(program, "--requeue-dependency=1s")
	}
}

// try runs a script with the sandbox's kubectl and pinion, and returns both of its streams.
func try(t *testing.T, stdin, script string) (string, error) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	cmd := fleet.Command(ctx, "bash", "-euo", "pipefail", "-c", script)
	cmd.Stdin, cmd.WaitDelay = strings.NewReader(stdin), time.Second
	output, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", script, err, output)
	}
	return strings.TrimSpace(string(output)), err
}

func sh(t *testing.T, format string, args ...any) string {
	t.Helper()
	output, err := try(t, "", fmt.Sprintf(format, args...))
	must(t, err)
	return output
}

// fails checks that a script fails, and says the phrase.
func fails(t *testing.T, phrase, format string, args ...any) {
	t.Helper()
	script := fmt.Sprintf(format, args...)
	if output, err := try(t, "", script); err == nil || !strings.Contains(output, phrase) {
		t.Fatalf("%s: want a failure that says %q, got %v:\n%s", script, phrase, err, output)
	}
}

// prints waits until a script prints exactly this.
func prints(t *testing.T, want, format string, args ...any) {
	t.Helper()
	script := fmt.Sprintf(format, args...)
	eventually(t, fmt.Sprintf("%s prints %q", script, want), func(context.Context) error {
		output, err := try(t, "", script)
		if err == nil && output != want {
			return fmt.Errorf("it printed %q", output)
		}
		return err
	})
}

func apply(t *testing.T, cluster, manifests string) {
	t.Helper()
	_, err := try(t, manifests, "kubectl --context "+cluster+" apply -f -")
	must(t, err)
}

// awaitPin waits until the pin of web has this desired version, current version and state, for its present spec.
func awaitPin(t *testing.T, want string) {
	t.Helper()
	prints(t, want, `kubectl get addonpin web -n %s -o go-template='{{if eq .metadata.generation .status.observedGeneration}}`+
		`{{.spec.desiredVersion}} {{.status.currentVersion}} {{.status.state}}{{end}}'`, edge)
}

const deployment = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  selector:
    matchLabels: {app: "{{ .Release.Name }}"}
  template:
    metadata:
      labels: {app: "{{ .Release.Name }}"}
    spec:
      containers:
      - name: app
        image: registry.invalid/app:%s
        env: [{name: GREETING, value: {{ quote .Values.greeting }}}]
        %s
`

// pushCharts pushes an add-on's three versions. 1.0.0 runs as root, 1.1.0 drops that field, and 1.2.0 crashes.
func pushCharts(t *testing.T, addOn string) {
	t.Helper()
	for version, template := range map[v1alpha1.Version]string{
		"1.0.0": fmt.Sprintf(deployment, "1.0.0", "securityContext: {runAsUser: 0}"),
		"1.1.0": fmt.Sprintf(deployment, "1.1.0", ""),
		"1.2.0": fmt.Sprintf(deployment, "broken", ""),
	} {
		dir, metadata := t.TempDir(), fmt.Appendf(nil, `{"apiVersion": "v2", "name": %q, "version": %q}`, addOn, version)
		must(t, os.Mkdir(filepath.Join(dir, "templates"), 0o700))
		for name, text := range map[string]string{"Chart.yaml": string(metadata), "values.yaml": "greeting: default\n", "templates/app.yaml": template} {
			must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		}
		packed, err := chart.Pack(dir, chart.Options{})
		must(t, err)
		artifact, err := registry.NewArtifact(packed.Archive, metadata)
		must(t, err)
		must(t, registry.Push(t.Context(), v1alpha1.ChartSource{Chart: fleet.Registry() + "/" + addOn}, version, artifact, registry.Credentials{}))
	}
}

func release(addOn, version string) string {
	return fmt.Sprintf("apiVersion: %s\nkind: AddOnRelease\nmetadata: {name: %s-%s}\nspec: {addOn: %[2]s, version: %[3]q, helm: {chart: %q}}\n",
		v1alpha1.GroupVersion, addOn, version, fleet.Registry()+"/"+addOn)
}

// runs waits until a Deployment's container has this image tag, greeting and user.
func runs(t *testing.T, namespace, name, want string) {
	t.Helper()
	prints(t, "registry.invalid/app:"+want, `kubectl --context %s get deployment %s -n %s -o jsonpath='{range .spec.template.spec.containers[*]}`+
		`{.image} {.env[0].value} {.securityContext.runAsUser}{end}'`, edge, name, namespace)
}

// repository is one that Flux applies to a cluster, through the GitRepository of its name.
type repository struct {
	*gittest.Server
	cluster, name  string
	kustomizations []string
}

// connect gives the GitRepository the repository's address and credentials.
func (r repository) connect(t *testing.T, manifests string) {
	t.Helper()
	sh(t, "kubectl --context %s create secret generic %s -n flux-system --from-literal username=git --from-literal password=%s", r.cluster, r.name, r.Token)
	const placeholder = "url: https://git.example/platform/fleet.git"
	if !strings.Contains(manifests, placeholder) {
		t.Fatalf("there is no %q to replace in:\n%s", placeholder, manifests)
	}
	apply(t, r.cluster, strings.Replace(manifests, placeholder, fmt.Sprintf("url: %s\n  secretRef: {name: %s}", r.HTTPURL, r.name), 1))
	r.sync(t)
}

// sync waits until Flux has applied the latest commit.
func (r repository) sync(t *testing.T) {
	t.Helper()
	head := r.Head(gittest.DefaultBranch)
	sh(t, "kubectl --context %s annotate --overwrite gitrepository %s -n flux-system reconcile.fluxcd.io/requestedAt=%s", r.cluster, r.name, head)
	for _, name := range r.kustomizations {
		prints(t, "Applied revision: main@sha1:"+head,
			`kubectl --context %s get kustomization %s -n flux-system -o jsonpath='{.status.conditions[?(@.type=="Ready")].message}'`, r.cluster, name)
	}
}

// commit runs a script in a checkout, commits the result, and waits until Flux has applied it.
func (r repository) commit(t *testing.T, format string, args ...any) {
	t.Helper()
	r.Change(gittest.DefaultBranch, t.Name(), func(dir string) error {
		_, err := try(t, "", fmt.Sprintf("cd %q\n", dir)+fmt.Sprintf(format, args...))
		return err
	})
	r.sync(t)
}
