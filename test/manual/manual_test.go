package manual

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/go-logr/logr"
	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/kube"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/values"
	"github.com/pinion-fleet/pinion/test/sandbox"
	"github.com/pinion-fleet/pinion/test/sandbox/sandboxtest"
)

// firstPage leaves the fleet from which every other page starts.
const firstPage = "docs/getting-started.md"

// premises set up what a page takes to be there already.
var premises = map[string]func(*testing.T, reader){"docs/adopting.md": installWithHelm}

// To try one page: go test ./test/manual -v -run TestTheManualWorks/pinning
func TestTheManualWorks(t *testing.T) {
	log.SetLogger(logr.Discard())
	r := newReader(t, sandboxtest.Start(t, sandbox.Options{}))
	first, joining := splitFirstPage(t)
	must(t, r.follow(t, first))

	for _, p := range readManual(t) {
		if p.path == firstPage || len(p.blocks) == 0 {
			continue
		}
		t.Run(filepath.Base(p.path), func(t *testing.T) {
			if premise := premises[p.path]; premise != nil {
				premise(t, r)
			}
			must(t, r.follow(t, p))
			leavesTheFleetAsItWas(t, r)
		})
	}
	t.Run("a page that is wrong fails", func(t *testing.T) {
		for source, want := range map[string]string{
			"~~~sh\npinion versions absent\npinion status\n~~~":                                    "it failed",
			"~~~console\n$ pinion status\nerror: ...\n~~~":                                         "is shown to fail",
			"~~~console\n$ pinion versions hello\n7.0.0 ...\n~~~":                                  "did not print",
			"<!-- part of: examples/pin.yaml -->\n~~~yaml\nspec: {timeuot: 5m}\n~~~":               "timeuot",
			"<!-- part of: examples/pin.yaml -->\n~~~yaml\nspec: {desiredVersion: 7.0.0}\n~~~":     "has no release 7.0.0",
			"<!-- part of: examples/pin.yaml -->\n~~~yaml\nstatus: {state: Done}\n~~~":             "Done",
			"<!-- part of: deploy/chart/values.yaml -->\n~~~yaml\nmonitoring: {alerts: true}\n~~~": "alerts",
		} {
			finds(t, r.follow(t, sample(source)), want)
		}
	})
	t.Run("examples", func(t *testing.T) { applyExamples(t, r) })
	t.Run("a cluster joins", func(t *testing.T) { must(t, r.follow(t, joining)) })
}

// splitFirstPage sets apart the section on profiles. It adds a cluster, and so comes after every other page.
func splitFirstPage(t *testing.T) (first, joining page) {
	t.Helper()
	p := readPage(t, firstPage)
	at := slices.IndexFunc(p.blocks, func(b block) bool { return b.detail == "examples/profile.yaml" })
	if at < 0 {
		t.Fatalf("%s shows no part of examples/profile.yaml", firstPage)
	}
	first, joining = p, p
	first.blocks, joining.blocks = p.blocks[:at], p.blocks[at:]
	return first, joining
}

// leavesTheFleetAsItWas is what lets a person read the pages in any order.
func leavesTheFleetAsItWas(t *testing.T, r reader) {
	t.Helper()
	for _, cluster := range r.fleet.Clusters() {
		var pin v1alpha1.AddOnPin
		must(t, r.hub.Get(t.Context(), client.ObjectKey{Namespace: cluster, Name: "hello"}, &pin))
		if pin.Spec.DesiredVersion != "1.0.0" || pin.Status.State != v1alpha1.StateSucceeded {
			t.Errorf("the page leaves hello on %s at %s, %s: end it at 1.0.0", cluster, pin.Spec.DesiredVersion, pin.Status.State)
		}
	}
}

// installWithHelm does what helm install and helm get values would.
func installWithHelm(t *testing.T, r reader) {
	t.Helper()
	const namespace = "shop"
	given := values.Values{"greeting": "Installed by hand"}
	must(t, os.WriteFile(filepath.Join(r.dir, "web-values.yaml"), given.JSON(), 0o600))
	chart, err := loader.Load(filepath.Join(root, "examples", "hello"))
	must(t, err)

	kube.ManagedFieldsManager = "helm"
	flags := genericclioptions.NewConfigFlags(true)
	flags.KubeConfig, flags.Context, flags.Namespace, flags.CacheDir = new(r.fleet.Kubeconfig()), new("edge-1"), new(namespace), new(t.TempDir())
	config := action.NewConfiguration()
	must(t, config.Init(flags, namespace, "secret"))
	install := action.NewInstall(config)
	install.ReleaseName, install.Namespace, install.CreateNamespace = "web", namespace, true
	install.DisableOpenAPIValidation, install.WaitStrategy = true, kube.HookOnlyStrategy
	_, err = install.RunWithContext(t.Context(), chart, given)
	must(t, err)
}
