package e2e

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/kube"
	corev1 "k8s.io/api/core/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/chart"
)

func patched(patches ...v1alpha1.Patch) pinOption {
	return func(p *v1alpha1.AddOnPin) { p.Spec.Patches = patches }
}

func patchOf(kind, text string) v1alpha1.Patch {
	return v1alpha1.Patch{Target: &v1alpha1.PatchTarget{Kind: kind}, Patch: text}
}

// tolerating gives the pods of Deployments and Jobs a toleration.
func tolerating(key string) v1alpha1.Patch {
	return patchOf("Deployment|Job", fmt.Sprintf("spec: {template: {spec: {tolerations: [{key: %s, operator: Exists}]}}}", key))
}

const toleration = "{.spec.template.spec.tolerations[0].key}"

func TestLongPatchesReachHooksAndCRDsAndAreTakenBack(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).on(steady)
	// The CRD is a subchart's, which Helm does not store, and one object exists only in an install.
	p.publish("1.0.0", hook("pre-install"), hook("post-upgrade"), hook("post-rollback"),
		file("charts/sub/Chart.yaml", "apiVersion: v2\nname: sub\nversion: 1.0.0"), p.crd("charts/sub/crds", "size"),
		file("templates/first.yaml", `{{ if .Release.IsInstall }}{apiVersion: v1, kind: ServiceAccount, metadata: {name: first} }{{ end }}`),
		file("templates/extra.yaml", "apiVersion: v1\nkind: Secret\nmetadata: {name: extra}"))
	team := func(name string) v1alpha1.Patch {
		return patchOf("CustomResourceDefinition", "metadata: {labels: {team: "+name+"}}")
	}
	first := v1alpha1.Patch{Target: &v1alpha1.PatchTarget{Namespace: p.name, Name: "first"}, Patch: "automountServiceAccountToken: false"}
	noExtra := v1alpha1.Patch{Patch: "{kind: Secret, metadata: {name: extra}, $patch: delete}"}
	good := patched(tolerating("b"), team("b"), first, noExtra)
	have := func(want string, hook string) {
		t.Helper()
		equal(t, "the Deployment's toleration", p.field("deployment", p.name, toleration), want)
		equal(t, "the hook's toleration", p.field("job", p.name+"-"+hook, toleration), want)
		equal(t, "the CRD's label", p.field("crd", p.crdName(), "{.metadata.labels.team}"), want)
	}

	p.create("1.0.0", patched(tolerating("a"), team("a"), first)).succeeds(v1alpha1.OperationInstall)
	have("a", "pre-install")
	p.edit(good).succeeds(v1alpha1.OperationReconfigure)
	have("b", "post-upgrade")
	awaitGone[corev1.Secret](t, spoke(steady), p.name, "extra")

	// A bad patch recovers by itself or, when it is held, by asking for the good ones again.
	bad := patched(tolerating("c"), team("c"), v1alpha1.Patch{
		Target: &v1alpha1.PatchTarget{Name: ".*-post-upgrade"},
		Patch:  fmt.Sprintf(`[{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": %q}]`, image("broken")),
	})
	p.recovered(p.edit(bad).fails(v1alpha1.ReasonHookFailed), "1.0.0")
	have("b", "post-rollback")
	p.edit(holdOnFailure, retry("1")).fails(v1alpha1.ReasonHookFailed)
	have("c", "post-upgrade")
	p.edit(good).await("back", func(s status) bool { return s.State == v1alpha1.StateSucceeded })
	have("b", "post-rollback")
	equal(t, "the last hook that upgraded", p.field("job", p.name+"-post-upgrade", toleration), "c")

	// Drift is measured from the patched objects.
	kubectl(t, "--context", steady, "-n", p.name, "patch", "deployment", p.name, "-p", `{"spec": {"template": {"spec": {"tolerations": [{"key": "hand", "operator": "Exists"}]}}}}`).ok()
	says(t, condition(p.is(v1alpha1.ConditionDrifted, "True").Conditions, v1alpha1.ConditionDrifted).Message, "tolerations")
	p.edit(retry("2")).await("mended", func(s status) bool { return s.State == v1alpha1.StateSucceeded })
	have("b", "post-rollback")

	// A new pin may not drop them, and with the same ones it changes nothing.
	untouched := p.mark()
	p.delete().gone()
	p.create("1.0.0", patched(team("b"))).waits(v1alpha1.ReasonPatchesWouldBeLost, "patch 1 (kind Deployment|Job)")
	p.edit(good).reaches(v1alpha1.StateSucceeded, v1alpha1.ReasonUpToDate)
	untouched()
	pinion(t, "pin", p.name, "1.0.0", "--cluster", steady, "--reset-patches", "--wait").ok("with new patches")
	have("", "post-upgrade")
}

func TestPatchesAreCheckedAndImagesRewritten(t *testing.T) {
	t.Parallel()
	p, password := newAddOn(t).on(steady), rand.Text()
	release := p.publish("1.0.0", hook("post-upgrade"))
	p.secret(spoke(steady), map[string]string{"values.yaml": "greeting: " + password})
	p.create("1.0.0", ownSecret, patched(tolerating("a"))).succeeds(v1alpha1.OperationInstall)
	untouched := p.mark()

	says(t, fmt.Sprint(p.tryEdit(hub(), patched(v1alpha1.Patch{Patch: "[{op: remove, path: /spec}]"}))), "spec.patches[0].target", "Add a target")
	pin := func(list string) result {
		return pinion(t, "pin", p.name, "1.0.0", "--cluster", steady, "--patch", valuesFile(t, list))
	}
	pin("- path: patch.yaml").fails("patches[0] has no patch as text")
	pin(`patches: [{target: {kind: DaemonSet}, patch: "spec: {}"}, {target: {kind: Deployment}, patch: "[{op: remove, path: /spec/a}]"}]`).ok("with new patches")
	says(t, p.blocked(), "PatchUnmatched", "patch 1 (kind DaemonSet) matches nothing", "PatchFailed", "operation 1 (remove /spec/a)")
	p.edit(accept(v1alpha1.CheckPatchUnmatched, v1alpha1.CheckPatchFailed)).fails(v1alpha1.ReasonRenderFailed, "patch 2", "Nothing was changed")

	mirror := []v1alpha1.ImageRewrite{{From: "registry.invalid", To: "mirror.invalid/all"}}
	checked := p.check(release, func(o *v1alpha1.AddOnOrderSpec) {
		o.Waive, o.Then, o.Helm.Images = nil, []v1alpha1.Version{"2.0.0"}, mirror
		o.Helm.Patches = v1alpha1.Patches{tolerating("b"), patchOf("DaemonSet", "spec: {}"),
			patchOf("Deployment", "[{op: copy, from: /spec/template/spec/containers/0/env/0/value, path: /spec/template/spec/containers/0/workingDir}]")}
	}).Status.Checked
	says(t, checked.Changes, `"a"`, `"b"`, `-> "mirror.invalid/all/app:1.0.0"`, "workingDir: (none) -> (hidden)")
	says(t, asJSON(t, checked.Findings), `"blocking":0`, "only on the way")
	equal(t, "the answer shows the password", strings.Contains(asJSON(t, checked), password), false)
	untouched()

	p.edit(patched(), func(pin *v1alpha1.AddOnPin) {
		pin.Spec.Profile = &v1alpha1.PinProfile{Name: p.name, Revision: 1, Version: "1.0.0", Digest: "mirror", Images: mirror}
	}).reaches(v1alpha1.StateSucceeded, v1alpha1.ReasonRolledOut)
	equal(t, "the pod's image", p.pods()[0].Spec.Containers[0].Image, "mirror.invalid/all/app:1.0.0")
	equal(t, "the hook's image", p.field("job", p.name+"-post-upgrade", "{.spec.template.spec.containers[0].image}"), "mirror.invalid/all/app:ok")
}

func TestPatchesWithTheSameResultChangeNothing(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).on(steady)
	random := file("templates/random.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: random}\ndata: {text: x{{ randAlphaNum 16 }} }")
	release := p.publish("1.0.0", hook("post-upgrade"), random, p.crd("crds", "size"))
	p.create("1.0.0", patched(tolerating("a"))).succeeds(v1alpha1.OperationInstall)
	untouched := p.mark()

	elsewhere := []v1alpha1.ImageRewrite{{From: "quay.io", To: "mirror.invalid/quay"}}
	mirrored := func(pin *v1alpha1.AddOnPin) {
		pin.Spec.Profile = &v1alpha1.PinProfile{Name: p.name, Revision: 1, Version: "1.0.0", Digest: "mirror", Images: elsewhere}
	}
	checked := p.check(release, func(o *v1alpha1.AddOnOrderSpec) {
		o.Waive, o.Helm.Images, o.Helm.Patches = nil, elsewhere, v1alpha1.Patches{tolerating("a"), patchOf("DaemonSet", "spec: {}")}
	}).Status.Checked
	equal(t, "the changes", checked.Changes, "")
	says(t, asJSON(t, checked.Findings), `"blocking":1`, "PatchUnmatched")

	p.edit(mirrored).reaches(v1alpha1.StateSucceeded, v1alpha1.ReasonUpToDate)
	respelled := patchOf("Deployment|Job", "[{op: add, path: /spec/template/spec/tolerations, value: [{key: a, operator: Exists}]}]")
	p.edit(patched(respelled)).reaches(v1alpha1.StateSucceeded, v1alpha1.ReasonUpToDate)
	untouched()

	// A recovery comes back to the noted patches, and a new pin finds them.
	broken := patchOf("Job", fmt.Sprintf(`[{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": %q}]`, image("broken")))
	p.recovered(p.edit(patched(respelled, broken)).fails(v1alpha1.ReasonHookFailed), "1.0.0")
	untouched = p.mark()
	p.delete().gone()
	p.create("1.0.0", patched(respelled)).waits(v1alpha1.ReasonPatchesWouldBeLost, "quay.io")
	p.edit(mirrored).reaches(v1alpha1.StateSucceeded, v1alpha1.ReasonUpToDate)
	untouched()

	// A change in the crds folder alone is a change.
	p.edit(patched(respelled, patchOf("CustomResourceDefinition", "metadata: {labels: {team: a}}"))).reaches(v1alpha1.StateSucceeded, v1alpha1.ReasonRolledOut)
	equal(t, "the CRD's label", p.field("crd", p.crdName(), "{.metadata.labels.team}"), "a")
}

// addsToleration stands for the postRenderers of a HelmRelease.
type addsToleration struct{}

func (addsToleration) Run(manifests *bytes.Buffer) (*bytes.Buffer, error) {
	return bytes.NewBufferString(strings.Replace(manifests.String(), "nodeSelector: {}", "tolerations: [{key: a, operator: Exists}]", 1)), nil
}

func TestAPostRenderedReleaseKeepsItsPodsUnderTheSamePatches(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).on(steady)
	p.publish("1.0.0")
	loaded, err := chart.Load(p.archive("1.0.0"))
	must(t, err)
	install := action.NewInstall(p.helmByHand())
	install.Namespace, install.ReleaseName, install.CreateNamespace, install.PostRenderer = p.name, p.name, true, addsToleration{}
	install.DisableOpenAPIValidation, install.WaitStrategy = true, kube.HookOnlyStrategy
	_, err = install.RunWithContext(t.Context(), loaded, nil)
	must(t, err)
	p.awaitDeployment()
	before := p.pods()[0]

	p.create("1.0.0", patched(tolerating("a"))).reaches(v1alpha1.StateSucceeded, v1alpha1.ReasonRolledOut)
	equal(t, "the pod", p.pods()[0].UID, before.UID)
	equal(t, "revisions", p.revisions(), []string{"1 superseded", "2 deployed"})
}
