package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fluxcd/pkg/ssa"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	addonv1alpha1 "open-cluster-management.io/api/addon/v1alpha1"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/gitops"
	"github.com/pinion-fleet/pinion/internal/ocmconfig"
)

func (f fluxApplier) prunes(manifests string) {
	f.t.Helper()
	_, err := f.manager.DeleteAll(f.t.Context(), f.objects(manifests), ssa.DefaultDeleteOptions())
	must(f.t, err)
}

// argoApplies applies as Argo CD does with ServerSideApply. Unlike Flux, it takes over no other manager.
func argoApplies(t *testing.T, manifests string) {
	t.Helper()
	for _, o := range objectsIn(t, manifests) {
		must(t, hub().Apply(t.Context(), client.ApplyConfigurationFromUnstructured(o), client.FieldOwner("argocd-controller"), client.ForceOwnership))
	}
}

// releaseFile pushes a chart, and returns the file of its release.
func (a *addOn) releaseFile(version, more string, options ...chartOption) string {
	a.push(version, a.archive(version, options...))
	return manifestOf("AddOnRelease", "name: "+a.name+"-"+version, `addOn: %s, version: %q, helm: {chart: %q}, %s`, a.name, version, a.source().Chart, more)
}

func (p pin) pinFile(version, more string) string {
	return manifestOf("AddOnPin", "namespace: "+p.cluster+", name: "+p.name, `desiredVersion: %q, waive: [WaitingForTurn], waiveFor: "*", %s`, version, more)
}

// awaitFinalizers waits until the hub has seen that Git owns the releases among the manifests.
func awaitFinalizers(t *testing.T, manifests string) {
	t.Helper()
	for _, o := range objectsIn(t, manifests) {
		if o.GetKind() == "AddOnRelease" {
			awaitObject(t, hub(), "", o.GetName(), func(r *v1alpha1.AddOnRelease) error {
				return differs("finalizers", r.Finalizers, []string{v1alpha1.InUseFinalizer})
			})
		}
	}
}

func TestARevertInGitIsAppliedAndItsReleaseGoesOnceUnused(t *testing.T) {
	t.Parallel()
	p, flux := newAddOn(t).on(steady), fluxAs(t, "")
	flux.applies(p.releaseFile("1.0.0", ""))
	flux.applies(p.pinFile("1.0.0", ""))
	p.succeeds(v1alpha1.OperationInstall)
	bad := p.releaseFile("1.1.0", "", failingHook("pre-upgrade"))
	flux.applies(bad)
	flux.applies(p.pinFile("1.1.0", ""))
	p.recovered(p.await("at an end", ended), "1.0.0")

	// Flux prunes the releases before it applies any pin.
	awaitFinalizers(t, bad)
	flux.prunes(bad)
	awaitObject(t, hub(), "", p.name+"-1.1.0", func(r *v1alpha1.AddOnRelease) error {
		return lacks(condition(r.Status.Conditions, v1alpha1.ConditionReady).Message, "goes once")
	})
	awaitObject(t, hub(), "", p.name, func(c *v1alpha1.AddOnCatalog) error {
		return differs("the latest version", c.Status.LatestVersion, "1.0.0")
	})
	flux.applies(p.pinFile("1.0.0", ""))
	equal(t, "the state", p.await("at an end", ended).State, v1alpha1.StateSucceeded)
	awaitGone[v1alpha1.AddOnRelease](t, hub(), "", p.name+"-1.1.0")
}

func TestARevertThatMayNotRunWaitsAndStopsNoSync(t *testing.T) {
	t.Parallel()
	p, flux := newAddOn(t).on(steady), fluxAs(t, "")
	flux.applies(p.releaseFile("0.9.0", "") + p.releaseFile("1.0.0", "") + p.releaseFile("2.0.0", `rollbackTo: ">=2.0.0"`))
	flux.applies(p.pinFile("1.0.0", ""))
	p.succeeds(v1alpha1.OperationInstall)
	flux.applies(p.pinFile("2.0.0", ""))
	p.succeeds(v1alpha1.OperationUpgrade)

	refused(t, p.tryEdit(hub(), desired("1.0.0")), "spec.desiredVersion")
	_, err := flux.apply(p.pinFile("0.9.0", ""))
	refused(t, err, "spec.desiredVersion")
	flux.applies(p.pinFile("1.0.0", ""))
	p.waits(v1alpha1.ReasonRollbackTooFar)
	p.runs("2.0.0")
}

func TestWhatIsDeletedInGitGoes(t *testing.T) {
	t.Parallel()
	for name, applies := range map[string]func(*testing.T, string){
		"Flux":    func(t *testing.T, manifests string) { fluxAs(t, "").applies(manifests) },
		"Argo CD": argoApplies,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, dir := newAddOn(t).agentless(), t.TempDir()
			p.rule(p.publish("1.0.0"), `{"upgradeFrom": ">=0.5.0"}`)
			pinion(t, "pin", p.name, "1.0.0", "--cluster", p.cluster, "--set", "greeting=hi,deep.key=1").ok()
			p.edit(func(pin *v1alpha1.AddOnPin) { pin.Spec.Hold = &v1alpha1.Hold{Reason: "audit"} })
			pinion(t, "export", dir, "--addon", p.name).ok()
			objects := objectsIn(t, built(t, dir))
			sync := func() {
				for _, o := range objects {
					applies(t, asJSON(t, o))
				}
			}
			sync()
			release := func() *v1alpha1.AddOnRelease { return get[v1alpha1.AddOnRelease](t, hub(), "", p.name+"-1.0.0") }
			eventually(t, func() error {
				if gitops.ExclusiveFields(p.get()) != nil || gitops.ExclusiveFields(release()) != nil {
					return errors.New("others still manage what Git applies")
				}
				return nil
			})

			for _, o := range objects {
				for _, field := range []string{"spec.values.deep", "spec.hold", "spec.upgradeFrom"} {
					unstructured.RemoveNestedField(o.Object, strings.Split(field, ".")...)
				}
			}
			sync()
			equal(t, "the values", string(p.get().Spec.Values.Raw), `{"greeting":"hi"}`)
			equal(t, "the hold", p.get().Spec.Hold, nil)
			equal(t, "upgradeFrom", release().Spec.UpgradeFrom, "")
		})
	}
}

func TestFluxRemovesACommandsValueThatNeverReachedGit(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).agentless()
	p.publish("1.0.0")
	pinion(t, "pin", p.name, "1.0.0", "--cluster", p.cluster, "--set", "greeting=hi,replicas=2").ok()
	fluxAs(t, "").applies(p.pinFile("1.0.0", "values: {replicas: 2}"))
	equal(t, "the values", string(p.get().Spec.Values.Raw), `{"replicas":2}`)
}

func TestEveryFieldOfAPinThatGitOwnsIsGuarded(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).agentless()
	p.publish("1.0.0")
	fluxAs(t, "").applies(p.pinFile("1.0.0", ""))
	const owner = "the Flux Kustomization fleet owns the "
	command := func(args ...string) result { return pinion(t, append(args, "--cluster", p.cluster)...) }
	patch := func(spec string, more ...string) result {
		return kubectl(t, append([]string{"patch", "addonpin", p.name, "-n", p.cluster, "--type=merge", "-p", `{"spec": ` + spec + `}`}, more...)...)
	}
	generation := p.get().Generation
	command("pin", p.name, "1.0.0", "--set", "greeting=hi", "--on-failure", "Hold").fails(owner+"onFailure and values", "--force")
	command("uninstall", p.name).fails(owner+"pin", "deletionPolicy: Uninstall", "--force")
	patch(`{"hold": {"reason": "audit"}}`).fails(owner+"hold", "--field-manager=kubectl-force")
	patch(`{"location": {"namespace": "other"}}`).fails(owner + "location")
	equal(t, "the generation", p.get().Generation, generation)

	command("pin", p.name, "v1.0.0").ok()
	command("retry", p.name).ok()
	patch(`{"hold": {"reason": "audit"}}`, "--field-manager=kubectl-force").ok()
	command("uninstall", p.name, "--force").ok("uninstalling")
	// Git has no say in a pin that is being deleted, so its uninstall can be called off.
	patch(`{"deletionPolicy": "Keep"}`).ok()
	p.gone()
}

// argoApplication is what the tests read of an Application.
type argoApplication struct {
	Source struct {
		Path      string
		Kustomize struct{ Patches json.RawMessage }
	}
	SyncPolicy struct{ SyncOptions []string }
}

// argoWaves returns the sync wave of each kind that an Application applies from an export in root/fleet.
func argoWaves(t *testing.T, root string, application argoApplication) map[string]string {
	t.Helper()
	overlay := asJSON(t, map[string]any{"resources": []string{application.Source.Path}, "patches": application.Source.Kustomize.Patches})
	must(t, os.WriteFile(filepath.Join(root, "kustomization.yaml"), []byte(overlay), 0o600))
	waves := map[string]string{}
	for _, o := range objectsIn(t, built(t, root)) {
		waves[o.GetKind()] = o.GetAnnotations()["argocd.argoproj.io/sync-wave"]
	}
	return waves
}

// A sync of Argo CD's waits for what it has applied or pruned before each further
// step, and never after the last. A wave is a step, and so is PruneLast.
func TestAPruneUnderArgoCDHoldsUpNoLaterCommit(t *testing.T) {
	t.Parallel()
	p, root := newAddOn(t).on(steady), t.TempDir()
	old := p.releaseFile("1.0.0", "")
	argoApplies(t, old+p.releaseFile("1.1.0", "")+p.pinFile("1.0.0", ""))
	p.succeeds(v1alpha1.OperationInstall)
	p.window(time.Hour, 2*time.Hour)
	must(t, p.automate(`{"rollback": "Any"}`))
	pinion(t, "export", filepath.Join(root, "fleet"), "--addon", p.name).ok()

	example, err := os.ReadFile(filepath.Join("..", "..", "examples", "gitops", "argocd.yaml"))
	must(t, err)
	var got []string
	for _, o := range objectsIn(t, string(example)) {
		var application argoApplication
		must(t, json.Unmarshal([]byte(asJSON(t, o.Object["spec"])), &application))
		got = append(got, fmt.Sprint(argoWaves(t, root, application), " ", slices.Contains(application.SyncPolicy.SyncOptions, "PruneLast=true")))
	}
	equal(t, "each application's waves, and whether it prunes last", got,
		[]string{"map[AddOnCatalog:1 AddOnRelease: MaintenanceSchedule:] true", "map[AddOnPin:] false"})

	awaitFinalizers(t, old)
	must(t, hub().Delete(t.Context(), p.release("1.0.0"), client.PropagationPolicy(metav1.DeletePropagationForeground)))
	argoApplies(t, p.pinFile("1.1.0", ""))
	p.waits(v1alpha1.ReasonOutsideWindow)
	get[v1alpha1.AddOnRelease](t, hub(), "", p.name+"-1.0.0")
	argoApplies(t, p.pinFile("1.1.0", `override: {version: "1.1.0", reason: CVE, until: "2100-01-01T00:00:00Z"}`))
	p.succeeds(v1alpha1.OperationUpgrade)
	awaitGone[v1alpha1.AddOnRelease](t, hub(), "", p.name+"-1.0.0")
}

func TestARevertThatPrunesATemplateIsApplied(t *testing.T) {
	t.Parallel()
	r, flux := newReplayed(t).offered(), fluxAs(t, "")
	r.create(crdTemplate).succeeds(v1alpha1.OperationInstall)
	template := r.recordings[r.templateName(crdTemplate)].Template
	files := strings.Replace(asJSON(t, template), `,"registration":null`, "", 1)
	flux.applies(files)
	kept := func() {
		t.Helper()
		eventually(t, func() error {
			return differs("finalizers", get[addonv1alpha1.AddOnTemplate](t, hub(), "", template.Name).Finalizers, []string{v1alpha1.InUseFinalizer})
		})
	}
	kept()

	flux.prunes(files)
	r.edit(desired(plainTemplate)).succeeds(v1alpha1.OperationRollback)
	kept()
	must(t, hub().Delete(t.Context(), r.release(crdTemplate)))
	awaitGone[addonv1alpha1.AddOnTemplate](t, hub(), "", template.Name)
}

func TestAConfigThatGitOwnsHoldsUpNoNamespace(t *testing.T) {
	t.Parallel()
	a := newAddOn(t)
	must(t, hub().Create(t.Context(), &corev1.Namespace{ObjectMeta: named("", a.name)}))
	argoApplies(t, fmt.Sprintf(`{apiVersion: addon.open-cluster-management.io/v1beta1, kind: AddOnDeploymentConfig, metadata: {namespace: %s, name: settings}, spec: {agentInstallNamespace: a}}`, a.name))
	release := a.release("1.0.0")
	release.Spec.Helm, release.Spec.Configs = nil, []v1alpha1.ConfigReference{ocmconfig.Reference(v1alpha1.ConfigDeployment, a.name, "settings")}
	must(t, hub().Create(t.Context(), release))
	awaitObject(t, hub(), a.name, "settings", func(config *addonv1beta1.AddOnDeploymentConfig) error {
		return differs("finalizers", config.Finalizers, []string{v1alpha1.InUseFinalizer})
	})
	must(t, hub().Delete(t.Context(), &corev1.Namespace{ObjectMeta: named("", a.name)}))
	awaitGone[addonv1beta1.AddOnDeploymentConfig](t, hub(), a.name, "settings")
}
