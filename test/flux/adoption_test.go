//go:build linux

package flux

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/pinion-fleet/pinion/test/gittest"
	"github.com/pinion-fleet/pinion/test/sandbox"
)

// steps are the blocks of "From Flux" in docs/adopting.md.
type steps struct{ look, suspend, file, adopt, remove string }

func readSteps(t *testing.T, names *strings.Replacer) steps {
	t.Helper()
	page, err := os.ReadFile("../../docs/adopting.md")
	must(t, err)
	_, section, _ := strings.Cut(names.Replace(string(page)), "\n## From Flux\n")
	section, _, _ = strings.Cut(section, "\n## ")
	blocks := regexp.MustCompile("(?s)```\\w+\n(.*?)```").FindAllStringSubmatch(section, -1)
	if len(blocks) != 5 {
		t.Fatalf("the steps from Flux have %d blocks, and this test knows 5", len(blocks))
	}
	return steps{blocks[0][1], blocks[1][1], blocks[2][1], blocks[3][1], blocks[4][1]}
}

const (
	clusterSync = `apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {namespace: flux-system, name: NAME}
spec:
  url: https://git.example/platform/fleet.git
  ref: {branch: main}
  interval: 1m
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {namespace: flux-system, name: NAME}
spec: {sourceRef: {kind: GitRepository, name: NAME}, interval: 10m, prune: true}
`
	withTargetNamespace = `apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {namespace: flux-system, name: cart}
spec: {type: oci, url: "REGISTRY", insecure: true}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {namespace: flux-system, name: cart}
spec:
  interval: 5s
  targetNamespace: shop
  driftDetection: {mode: enabled}
  chart: {spec: {chart: cart, version: 1.0.0, sourceRef: {kind: HelmRepository, name: cart}}}
  values: {greeting: Welcome}
`
	fromOCIRepository = `apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata: {namespace: shop, name: till}
spec:
  interval: 10m
  url: "REGISTRY/till"
  insecure: true
  ref: {tag: 1.0.0}
  layerSelector: {mediaType: application/vnd.cncf.helm.chart.content.v1.tar+gzip, operation: copy}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {namespace: shop, name: till}
spec:
  interval: 5s
  chartRef: {kind: OCIRepository, name: till}
  values: {greeting: Welcome}
`
)

func TestWhatFluxInstalledIsAdopted(t *testing.T) {
	t.Parallel()
	startFlux(t, edge, "kustomize-controller", "helm-controller")
	apply(t, edge, "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}")
	for name, c := range map[string]struct {
		addOn, manifests, helmReleaseIn, releaseName string
		// installed is the chart's version as Flux has it.
		installed string
		// failFirst makes the first recovery one to Flux's own revision.
		failFirst bool
	}{
		"with targetNamespace":  {"cart", withTargetNamespace, "flux-system", "shop-cart", `1\.0\.0`, false},
		"from an OCIRepository": {"till", fromOCIRepository, "shop", "till", `1\.0\.0\+[0-9a-f]{12}`, true},
	} {
		t.Run(name, func(t *testing.T) {
			pushCharts(t, c.addOn)
			git := repository{gittest.New(t, gittest.Files{
				"app.yaml":   strings.ReplaceAll(c.manifests, "REGISTRY", fleet.Registry()),
				"other.yaml": fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {namespace: shop, name: beside-%s}\n", c.addOn),
			}), edge, c.addOn, []string{c.addOn}}
			git.connect(t, strings.ReplaceAll(clusterSync, "NAME", c.addOn))
			sh(t, "kubectl --context edge-1 wait helmrelease/%s -n %s --for condition=Ready --timeout 2m", c.addOn, c.helmReleaseIn)
			pods := fmt.Sprintf("kubectl --context edge-1 get pods -n shop -l app=%s -o name", c.releaseName)
			running := sh(t, "%s", pods)

			dir := t.TempDir()
			do := readSteps(t, strings.NewReplacer("shop-cart", c.releaseName, "cart", c.addOn, "flux-system", c.helmReleaseIn, "oci://registry.example/charts", fleet.Registry()))
			if got := sh(t, "%s", do.look); !regexp.MustCompile("^shop " + c.releaseName + " " + c.installed + "$").MatchString(got) {
				t.Fatalf("Flux has installed %q", got)
			}
			sh(t, "%s", do.suspend)
			git.commit(t, "true") // Flux must not take the suspension back.

			withoutValues, _, _ := strings.Cut(do.file, "  values:")
			apply(t, sandbox.Hub, withoutValues)
			prints(t, "ValuesWouldBeLost", "kubectl get addonpin %s -n edge-1 -o jsonpath={.status.reason}", c.addOn)
			must(t, os.WriteFile(filepath.Join(dir, c.addOn+".yaml"), []byte(do.file), 0o600))
			sh(t, "cd %q\n%s", dir, do.adopt)
			prints(t, "Adopted 1.0.0", "kubectl get addonpin %s -n edge-1 -o jsonpath='{.status.reason} {.status.currentVersion}'", c.addOn)

			git.commit(t, "rm app.yaml")
			sh(t, "%s", do.remove)
			prints(t, running, "%s", pods)

			apply(t, sandbox.Hub, release(c.addOn, "1.1.0")+"---\n"+release(c.addOn, "1.2.0"))
			failAndRecover := func(to, container string) {
				fails(t, "", "pinion pin %s 1.2.0 --cluster edge-1 --timeout 15s --wait", c.addOn)
				prints(t, "Succeeded "+to, "kubectl get addonpin %s -n edge-1 -o jsonpath='{.status.recovery.state} {.status.recovery.toVersion}'", c.addOn)
				runs(t, "shop", c.releaseName, container)
			}
			if c.failFirst {
				failAndRecover("1.0.0", "1.0.0 Welcome 0")
			}
			sh(t, "pinion pin %s 1.1.0 --cluster edge-1 --timeout 2m --wait", c.addOn)
			runs(t, "shop", c.releaseName, "1.1.0 Welcome")
			prints(t, "{}", `kubectl --context edge-1 get deployment %s -n shop -o go-template='{ {{- range $k, $_ := .metadata.labels}}{{if ne $k "app.kubernetes.io/managed-by"}}{{$k}} {{end}}{{end -}} }'`, c.releaseName)
			const history = "kubectl --context edge-1 get secrets -A -l owner=helm,name=%s,version=1 -o jsonpath={.items[*].metadata.namespace}"
			prints(t, "shop", history, c.releaseName)
			failAndRecover("1.1.0", "1.1.0 Welcome")

			sh(t, "pinion pin %s 1.0.0 --cluster edge-1 --timeout 2m --wait", c.addOn)
			runs(t, "shop", c.releaseName, "1.0.0 Welcome 0")
		})
	}
}
