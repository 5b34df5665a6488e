package e2e

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// accept waives more checks.
func accept(checks ...v1alpha1.Check) pinOption {
	return func(p *v1alpha1.AddOnPin) { p.Spec.Waive = append(p.Spec.Waive, checks...) }
}

// blocked waits until checks hold the request back, and returns a line for each finding that does.
func (p pin) blocked(phrases ...string) string {
	p.t.Helper()
	s := p.waits(v1alpha1.ReasonChecksFailed, phrases...)
	return blockers(*s.Findings)
}

func blockers(found v1alpha1.Findings) string {
	var lines []string
	for _, f := range found.Items {
		if f.Severity == v1alpha1.SeverityBlocking {
			lines = append(lines, fmt.Sprintf("%s: %s: %s", f.Name, f.Object, f.Message))
		}
	}
	return strings.Join(lines, "\n")
}

// rewritten changes the files that earlier options have added.
func rewritten(pairs ...string) chartOption {
	return func(r *recipe) {
		for name, content := range r.files {
			r.files[name] = strings.NewReplacer(pairs...).Replace(content)
		}
	}
}

func migration(tag string) chartOption {
	return file("templates/job.yaml", fmt.Sprintf(`
apiVersion: batch/v1
kind: Job
metadata: {name: migrate}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: job, image: %q}]}}}
`, image(tag)))
}

func TestImmutableFieldsAreNamedBeforeAnyWrite(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).installed(steady, migration("1"))
	untouched := p.mark()
	relabelled := strings.ReplaceAll((&recipe{kind: "Deployment", tag: "1.1.0"}).workloadTemplate(), "{app: ", "{tier: web, app: ")
	p.publish("1.1.0", migration("2"), file("templates/workload.yaml", relabelled), file("values.yaml", "greeting: changed\nreplicas: 1"))

	equal(t, "findings", p.edit(desired("1.1.0")).blocked("and 1 more"), fmt.Sprintf(
		"DryRunRefused: Deployment %[1]s/%[1]s: spec.selector is immutable, and the step changes spec.selector.matchLabels.tier\n"+
			"DryRunRefused: Job %[1]s/migrate: spec.template is immutable, and the step changes spec.template.spec.containers[job].image", p.name))
	untouched()

	s := p.edit(desired("1.0.0")).succeeds(v1alpha1.OperationRollback)
	equal(t, "findings on the way back", s.Findings, nil)
	untouched()
	equal(t, "the Job's image", get[batchv1.Job](t, spoke(steady), p.name, "migrate").Spec.Template.Spec.Containers[0].Image, image("1"))
}

func TestBlockedStepGoesAheadOnceTheCauseIsGone(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).installed(steady)
	p.publish("1.1.0", file("templates/extra.yaml", extraConfigMap))
	obstacle := &corev1.ConfigMap{ObjectMeta: named(p.name, "extra")}
	obstacle.Annotations = map[string]string{"meta.helm.sh/release-name": "other", "meta.helm.sh/release-namespace": "elsewhere"}
	must(t, spoke(steady).Create(t.Context(), obstacle))

	p.edit(desired("1.1.0")).blocked("OwnedByAnother", "ConfigMap "+p.name+"/extra", "elsewhere/other")
	must(t, spoke(steady).Delete(t.Context(), obstacle))
	p.succeeds(v1alpha1.OperationUpgrade)
}

func TestFirstInstallIsCheckedWithoutItsNamespace(t *testing.T) {
	t.Parallel()
	p, password := newAddOn(t).on(steady), rand.Text()
	p.publish("1.0.0", file("templates/extra.yaml", `
{apiVersion: v1, kind: ConfigMap, metadata: {name: extra, labels: {key: "{{ .Values.password }}!"}}}
---
{apiVersion: policy/v1beta1, kind: PodSecurityPolicy, metadata: {name: old}}
`))
	p.secret(spoke(steady), map[string]string{"values.yaml": "password: " + password})
	says(t, p.create("1.0.0", ownSecret).blocked(), "APINotServed", "policy/v1beta1", "DryRunRefused", "metadata.labels", "[redacted]")
	p.keptSecret(password)
	awaitGone[corev1.Namespace](t, spoke(steady), "", p.name)
}

// selfContained needs, for a dry run, much that only its own step brings.
const selfContained = `
{apiVersion: v1, kind: Namespace, metadata: {name: "NAME-more"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: more, namespace: "NAME-more"}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: runner}}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: NAME}, value: 1}
---
apiVersion: v1
kind: Pod
metadata: {name: bare}
spec: {serviceAccountName: runner, priorityClassName: NAME, containers: [{name: app, image: "registry.invalid/app:1"}]}
---
{apiVersion: NAME.invalid/v1, kind: Widget, metadata: {name: own}, spec: {size: large}}
`

func TestWhatTheStepBringsIsNoFinding(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).installed(steady, hook("pre-upgrade"))
	own := file("templates/own.yaml", strings.ReplaceAll(selfContained, "NAME", p.name))
	p.publish("1.1.0", own, p.crd("crds", "size"), hook("pre-upgrade"))
	p.edit(desired("1.1.0")).succeeds(v1alpha1.OperationUpgrade)

	// The Widget has a field that only the new CRD knows, and the hook's Job has another image.
	p.publish("1.2.0", own, rewritten("size: large", "shape: round"), p.crd("crds", "size", "shape"), hookJob("pre-upgrade", "other", false))
	p.edit(desired("1.2.0")).succeeds(v1alpha1.OperationUpgrade)
	p.never("held back", func(s status) bool { return s.Reason == v1alpha1.ReasonChecksFailed })
}

func TestUnsafeCRDChangesAreRefusedBeforeAnyWrite(t *testing.T) {
	t.Parallel()
	for _, folder := range []string{"templates", "crds"} {
		t.Run(folder, func(t *testing.T) {
			t.Parallel()
			a := newAddOn(t)
			p := a.installed(steady, a.crd(folder, "size", "shape"))
			widget := &unstructured.Unstructured{Object: map[string]any{
				"apiVersion": a.name + ".invalid/v1", "kind": "Widget", "spec": map[string]any{"shape": "round"},
				"metadata": map[string]any{"namespace": a.name, "name": "mine"},
			}}
			eventually(t, func() error { return spoke(steady).Create(t.Context(), widget) })
			untouched := p.mark()
			generation := func() int64 {
				return get[apiextensionsv1.CustomResourceDefinition](t, spoke(steady), "", a.crdName()).Generation
			}
			before := generation()

			for i, tc := range []struct {
				change []string
				want   string
			}{
				{[]string{"- name: v1", "- name: v2"}, "StoredVersionDropped: CRD: the version v1 is dropped, and objects may still be stored in it"},
				{[]string{"Namespaced", "Cluster"}, "ScopeChanged: CRD: its scope changes from Namespaced to Cluster"},
				{[]string{"shape:", "form:"}, "FieldRemoved: CRD: in v1, the field spec.shape is removed, and objects would lose it"},
			} {
				version := fmt.Sprintf("2.%d.0", i)
				p.publish(version, a.crd(folder, "size", "shape"), rewritten(tc.change...))
				want := strings.Replace(tc.want, "CRD", "CustomResourceDefinition "+a.crdName(), 1)
				equal(t, "findings", p.edit(desired(version)).blocked(want), want)
				equal(t, "the CRD's generation", generation(), before)
				untouched()
			}

			s := p.edit(accept(v1alpha1.CheckFieldRemoved)).succeeds(v1alpha1.OperationUpgrade)
			equal(t, "the waived finding is listed", slices.ContainsFunc(s.Findings.Items, func(f v1alpha1.Finding) bool {
				return f.Name == v1alpha1.CheckFieldRemoved && f.Severity == v1alpha1.SeverityWaived
			}), true)
		})
	}
}

func TestChartTooLargeForHelmFailsOnceWithNothingChanged(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).on(steady)
	p.publish("1.0.0", p.crd("crds", "size"), file("files/noise", noise(800<<10)))
	failed := p.create("1.0.0").fails(v1alpha1.ReasonInvalidChart, "too large", "1 MiB")
	heartbeats(t, steady, 1)
	equal(t, "history", p.get().Status.History, failed.History)
	awaitGone[corev1.Namespace](t, spoke(steady), "", p.name)
	awaitGone[apiextensionsv1.CustomResourceDefinition](t, spoke(steady), "", p.crdName())

	p.publish("1.1.0", file("files/noise", noise(700<<10)))
	p.edit(desired("1.1.0")).succeeds(v1alpha1.OperationInstall)
}
