//go:build linux

package flux

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/pinion-fleet/pinion/test/gittest"
	"github.com/pinion-fleet/pinion/test/sandbox"
)

// The steps share one repository, and each starts from where the last one ended.
func TestGitOwnsTheFleet(t *testing.T) {
	t.Parallel()
	startFlux(t, sandbox.Hub, "kustomize-controller")
	pushCharts(t, "web")
	apply(t, sandbox.Hub, release("web", "1.0.0"))
	sh(t, "pinion pin web 1.0.0 --cluster edge-1 --set greeting=hi,account=9007199254740993 --timeout 30s --wait")
	const (
		pinFile = "fleet/clusters/edge-1/web.yaml"
		getPin  = "kubectl get addonpin web -n edge-1 -o jsonpath="
		// add commits a release, and pins it.
		add = `echo '%s' > fleet/hub/releases/web-%s.yaml
			sed -i '/^resources:/a - releases/web-%[2]s.yaml' fleet/hub/kustomization.yaml
			sed -i 's/desiredVersion: .*/desiredVersion: "%[2]s"/' ` + pinFile + `
			pinion validate --strict fleet`
		revert   = "git -c user.name=Test -c user.email=test@example.com revert --no-commit HEAD"
		releases = `kubectl get addonreleases -o jsonpath='{.items[?(@.spec.addOn=="web")].spec.version}'`
	)
	before := sh(t, getPin+"'{.metadata.generation} {.spec}'")

	git := repository{gittest.New(t, nil), sandbox.Hub, "pinion-fleet", []string{"pinion-hub", "pinion-clusters"}}
	git.Change(gittest.DefaultBranch, "Export the fleet", func(dir string) error {
		_, err := try(t, "", "pinion export --addon web "+sandbox.ShellQuote(filepath.Join(dir, "fleet")))
		return err
	})
	example, err := os.ReadFile("../../examples/gitops/flux.yaml")
	must(t, err)
	git.connect(t, string(example))

	step := func(name string, run func(t *testing.T)) {
		if !t.Run(name, run) {
			t.FailNow()
		}
	}
	step("the export moves nothing", func(t *testing.T) {
		prints(t, before, getPin+"'{.metadata.generation} {.spec}'")
		prints(t, "9007199254740993", getPin+"'{.spec.values.account}'")
	})
	step("edits on the hub are refused", func(t *testing.T) {
		for _, command := range []string{
			"pinion pin web 1.0.0 --cluster edge-1 --set greeting=other",
			"pinion uninstall web --cluster edge-1",
			`kubectl patch addonpin web -n edge-1 --type merge -p '{"spec": {"hold": {"reason": "audit"}}}'`,
			`kubectl patch addonpin web -n edge-1 --type merge -p '{"spec": {"location": {"namespace": "other"}}}'`,
		} {
			fails(t, "the Flux Kustomization pinion-clusters owns", "%s", command)
		}
	})
	step("a value that is deleted in Git goes", func(t *testing.T) {
		git.commit(t, "sed -i /greeting/d "+pinFile)
		runs(t, "web", "web", "1.0.0 default 0")
		awaitPin(t, "1.0.0 1.0.0 Succeeded")
	})
	step("a broken release is reverted", func(t *testing.T) {
		git.commit(t, add, release("web", "1.2.0"), "1.2.0")
		awaitPin(t, "1.2.0 1.0.0 Failed")
		git.commit(t, revert)
		awaitPin(t, "1.0.0 1.0.0 Succeeded")
		prints(t, "1.0.0", releases)
	})
	step("a pruned release stays while its pin waits, and later commits apply", func(t *testing.T) {
		sh(t, `kubectl patch addonpin web -n edge-1 --field-manager kubectl-force --type merge -p '{"spec": {"hold": {"reason": "forced"}}}'`)
		git.commit(t, `echo '  notBefore: "2100-01-01T00:00:00Z"' >> `+pinFile+`
			rm fleet/hub/releases/web-1.0.0.yaml
			sed -i /web-1.0.0/d fleet/hub/kustomization.yaml
			`+add, release("web", "1.1.0"), "1.1.0")
		awaitPin(t, "1.1.0 1.0.0 Pending")
		prints(t, "", getPin+"'{.spec.hold}'")
		prints(t, "1.0.0 1.1.0", releases)
		git.commit(t, "sed -i /notBefore/d "+pinFile)
		awaitPin(t, "1.1.0 1.1.0 Succeeded")
		prints(t, "1.1.0", releases)
	})
}
