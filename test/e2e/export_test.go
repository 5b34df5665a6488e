package e2e

import (
	"path/filepath"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func built(t *testing.T, path ...string) string {
	t.Helper()
	return kubectl(t, "kustomize", filepath.Join(path...)).ok().stdout
}

// It runs alone, since it exports the whole hub, where other tests put values that look secret.
func TestAnExportMovesNothingAndFillsAnEmptyHub(t *testing.T) {
	p, dir := newAddOn(t).on(steady), filepath.Join(t.TempDir(), "fleet")
	release := p.release("1.0.0")
	release.Spec.Helm.Values = &runtime.RawExtension{Raw: []byte(`{"unset": null}`)}
	digest := p.push("1.0.0", p.archive("1.0.0"))
	must(t, hub().Create(t.Context(), release))
	p.window(-time.Hour, time.Hour)
	must(t, p.automate(`{"rollback": "Any"}`))
	p.create("1.0.0", retry("1"), timeout(5*time.Minute), onDelete(v1alpha1.DeletionUninstall), patched(tolerating("exported")),
		values(`{"greeting": "no", "deep": {"unset": null, "big": 9007199254740993}}`)).succeeds(v1alpha1.OperationInstall)
	untouched := p.mark()

	export := func(more ...string) result {
		return pinion(t, append([]string{"export", dir, "--addon", p.name}, more...)...)
	}
	says(t, export().ok("1 release, 1 pin, 1 catalog").stderr, "--server-side")
	export().ok()
	pinion(t, "validate", dir).ok()
	all := built(t, dir)
	says(t, all, string(digest), "unset: null", "9007199254740993", "exported")
	says(t, pinion(t, "export", t.TempDir()).ok().stdout, "Left out the agent's pins and releases")

	// This is what the export warned of.
	kubectl(t, "apply", "--dry-run=server", "-k", dir).fails("immutable")
	kubectl(t, "diff", "--server-side", "-k", dir).ok()
	still := unmoved(t, all)
	kubectl(t, "apply", "--server-side", "-k", dir).ok()
	flux := fluxAs(t, "")
	flux.applies(all)
	flux.seesNoDrift(all)
	still()
	export().ok() // It would refuse, had the tools' marks changed a byte.

	p.edit(holdOnFailure)
	export().fails("would replace clusters/" + steady + "/" + p.name + ".yaml, so")
	export("--overwrite").ok()

	empty := func() {
		p.deletePins()
		p.gone()
		must(t, hub().Delete(t.Context(), release))
		awaitGone[v1alpha1.AddOnRelease](t, hub(), "", release.Name)
	}
	empty()
	kubectl(t, "apply", "--server-side", "-k", dir).ok()
	equal(t, "the state", p.await("at an end", ended).State, v1alpha1.StateSucceeded)
	export().ok()

	empty()
	_, err := flux.apply(all)
	refused(t, err, "dry-run failed", "desiredVersion")
	flux.applies(built(t, dir, "hub"))
	flux.applies(built(t, dir, "clusters"))
	equal(t, "the state", p.await("at an end", ended).State, v1alpha1.StateSucceeded)
	export().ok()
	untouched()
}
