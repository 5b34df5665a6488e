package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/ocmconfig"
)

// offerVariant publishes the template with the CRD as another version, with more manifests and then with replacements in its JSON.
func (r *replayed) offerVariant(version string, edits *strings.Replacer, more ...string) {
	t := r.t
	t.Helper()
	r.paused.Lock()
	defer r.paused.Unlock()
	base := r.recordings[r.templateName(crdTemplate)]
	variant := recording{Template: *base.Template.DeepCopy(), Work: *base.Work.DeepCopy()}
	variant.Template.Name = r.templateName(version)
	manifests := &variant.Template.Spec.AgentSpec.Workload.Manifests
	for _, manifest := range more {
		raw, err := yaml.YAMLToJSON([]byte(strings.ReplaceAll(manifest, "ADDON", r.name)))
		must(t, err)
		*manifests = append(*manifests, workv1.Manifest{RawExtension: runtime.RawExtension{Raw: raw}})
	}
	for i := range *manifests {
		(*manifests)[i].Raw = []byte(edits.Replace(strings.ReplaceAll(string((*manifests)[i].Raw), image(crdTemplate), image(version))))
	}
	objects, err := ocmconfig.Rendering{Template: variant.Template.Spec, Cluster: r.cluster}.Objects()
	must(t, err)
	variant.Work.Spec.Workload.Manifests = nil
	for _, o := range objects {
		variant.Work.Spec.Workload.Manifests = append(variant.Work.Spec.Workload.Manifests, workv1.Manifest{RawExtension: runtime.RawExtension{Raw: []byte(asJSON(t, o))}})
	}
	hashes := variant.Work.Annotations[workv1.ManifestConfigSpecHashAnnotationKey]
	variant.Work.Annotations[workv1.ManifestConfigSpecHashAnnotationKey] = strings.Replace(hashes, base.Template.Name, variant.Template.Name, 1)
	r.recordings[variant.Template.Name] = variant
	must(t, hub().Create(t.Context(), variant.Template.DeepCopy()))
	must(t, hub().Create(t.Context(), r.releaseOf(version, variant.Template.Name)))
	r.awaitRelease(variant.Template.Name, v1alpha1.ReasonResolved)
}

func TestLongConfigsAreChecked(t *testing.T) {
	t.Parallel()
	r := newReplayed(t).offered()
	plan := func(version string) result { return pinion(t, "plan", r.name+"@"+version, "--cluster", r.cluster) }
	secrets := func(n int) []string {
		return []string{
			fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {namespace: ADDON, name: login}, stringData: {word: hunter-number-%d}}`, n),
			fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {namespace: ADDON, name: settings}, data: {copy: hunter-number-%[1]d, dbPassword: hunter-other-%[1]d, site: "{{CLUSTER_NAME}}-%[1]d{{SITE}}"}}`, n),
		}
	}
	note := `{apiVersion: ADDON.example/v1, kind: Note, metadata: {namespace: ADDON, name: first}}`
	r.offerVariant("2.0.0", strings.NewReplacer(), secrets(1)...)
	r.offerVariant("2.1.0", strings.NewReplacer(), append(secrets(2), note)...)
	r.offerVariant("2.2.0", strings.NewReplacer(`"app":"`, `"app":"other-`, `"name":"v1"`, `"name":"v2"`),
		append(secrets(2), `{apiVersion: v1, kind: Service, metadata: {namespace: ADDON, name: s}, spec: {type: hunter-number-2, ports: [{port: 80}]}}`)...)

	// The namespace comes with the step, and the dry runs do not miss it.
	equal(t, "the findings of an install", r.create("2.0.0").succeeds(v1alpha1.OperationInstall).Findings, nil)

	shown := plan("2.1.0").ok(`data.site: "`+r.cluster+`-1" -> "`+r.cluster+`-2"`, "data.copy: (hidden) -> (hidden)", "stringData.word: (hidden)", "+ Note").stdout
	says(t, shown, fmt.Sprintf("%q -> %q", image("2.0.0"), image("2.1.0")))
	equal(t, "what OCM adds to a pod is shown as a change", strings.Contains(shown, "CLUSTER_NAME"), false)
	shown += plan("2.2.0").fails().stdout
	says(t, shown, "spec.selector is immutable", string(v1alpha1.CheckStoredVersionDropped), "Service "+r.name+"/s")

	shown += asJSON(t, r.edit(desired("2.2.0")).waits(v1alpha1.ReasonChecksFailed))
	r.names("2.0.0")
	waiting := get[v1alpha1.AddOnOrder](t, hub(), r.cluster, r.name)
	says(t, asJSON(t, waiting.Status.Checked), "spec.selector is immutable", "[redacted]")
	equal(t, "a secret is shown", strings.Contains(shown+asJSON(t, waiting), "hunter"), false)

	// The cluster's own config counts, and an edit of it is seen while the pin waits.
	config := &addonv1beta1.AddOnDeploymentConfig{ObjectMeta: named(r.cluster, r.name)}
	config.Spec.CustomizedVariables = []addonv1beta1.CustomizedVariable{{Name: "SITE", Value: `"`}}
	must(t, hub().Create(t.Context(), config))
	must(t, hub().Patch(t.Context(), config, merge(`{"spec": {"agentInstallNamespace": ""}}`)))
	r.onHubAddOn(`[{"op": "add", "path": "/spec/configs/-", "value": {"group": %q, "resource": "addondeploymentconfigs", "namespace": %q, "name": %q}}]`,
		addonv1beta1.GroupName, r.cluster, r.name)
	r.edit(desired("2.1.0")).await("blocked by its config", func(s status) bool {
		return strings.Contains(asJSON(t, s.Findings), string(v1alpha1.CheckTemplateUnusable))
	})
	must(t, hub().Patch(t.Context(), config, merge(`{"spec": {"customizedVariables": null}}`)))
	r.succeeds(v1alpha1.OperationUpgrade)
	equal(t, "the manifests of a settled order", get[v1alpha1.AddOnOrder](t, hub(), r.cluster, r.name).Spec.Manifests, nil)

	// With no template, only the add-on's manager knows the manifests.
	managed := r.releaseOf("3.0.0", "")
	managed.Spec.Configs = []v1alpha1.ConfigReference{ocmconfig.Reference(v1alpha1.ConfigDeployment, r.cluster, r.name)}
	must(t, hub().Create(t.Context(), managed))
	plan("3.0.0").ok(string(v1alpha1.CheckManifestsUnknown), "its own manager renders it")
}

func (r *replayed) onHubAddOn(patch string, args ...any) {
	r.t.Helper()
	must(r.t, hub().Patch(r.t.Context(), &addonv1beta1.ManagedClusterAddOn{ObjectMeta: named(r.cluster, r.name)}, client.RawPatch(types.JSONPatchType, fmt.Appendf(nil, patch, args...))))
}

func TestLongAnAddOnThatOCMCreatesWaitsForItsGates(t *testing.T) {
	t.Parallel()
	created := func(t *testing.T) *replayed {
		r := newReplayed(t).offered()
		must(t, hub().Patch(t.Context(), &addonv1beta1.ClusterManagementAddOn{ObjectMeta: named("", r.name)}, merge(`{"spec": {"installStrategy": {"type": "Placements"}}}`)))
		r.create(crdTemplate, func(p *v1alpha1.AddOnPin) { p.Spec.NotBefore = new(metav1.NewTime(time.Now().Add(time.Hour))) }).waits(v1alpha1.ReasonAddOnNotEnabled)
		equal(t, "the configs at creation", templatesOf(r.enable()), []string{ocmconfig.PlaceholderName})
		r.waits(v1alpha1.ReasonNotBefore)
		equal(t, "the manifests of an order that waits", get[v1alpha1.AddOnOrder](t, hub(), r.cluster, r.name).Spec.Manifests, nil)
		return r
	}
	t.Run("until they open", func(t *testing.T) {
		t.Parallel()
		r := created(t)
		r.edit(func(p *v1alpha1.AddOnPin) { p.Spec.NotBefore = nil }).succeeds(v1alpha1.OperationInstall)
		r.names(crdTemplate)
	})
	t.Run("or the pin is deleted", func(t *testing.T) {
		t.Parallel()
		r := created(t)
		r.delete().gone()
		eventually(t, func() error { return r.notRunning(plainTemplate) })
	})
}
