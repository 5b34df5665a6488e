package e2e

import (
	"context"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// field returns what a JSON path finds in an object of the add-on's.
func (p pin) field(kind, name, path string) string {
	p.t.Helper()
	return kubectl(p.t, "--context", p.cluster, "--namespace", p.name, "get", kind, name, "-o", "jsonpath="+path).ok().stdout
}

// amend edits one of the add-on's releases.
func (a *addOn) amend(version, patch string) {
	a.t.Helper()
	must(a.t, hub().Patch(a.t.Context(), a.release(version), merge(`{"spec": %s}`, patch)))
}

func TestWhatServerSideApplyRefusesIsWrittenInBothDirections(t *testing.T) {
	t.Parallel()
	a := newAddOn(t)
	p := a.installed(steady, a.crd("crds", "url"), database("db", "Retain"), lookedUpKey)
	awkward := []chartOption{
		a.crd("crds", "url"), database("db", "Retain"), lookedUpKey,
		rewritten("  serviceName: db", "  serviceName: db\n  updateStrategy: {type: OnDelete}"),
		file("templates/widget.yaml", `{apiVersion: "{{ .Release.Name }}.invalid/v1", kind: Widget, metadata: {name: w}, spec: {url: null} }`),
		func(r *recipe) {
			r.files["templates/workload.yaml"] = strings.NewReplacer(
				"  selector:", "  strategy: {type: Recreate}\n  selector:", "env: [", "env: [{name: GREETING, value: first}, ").Replace(r.workloadTemplate())
		},
	}
	form := func() string {
		return p.field("deployment", p.name, "{.spec.strategy.type} {..env[*].value} ") + p.field("statefulset", "db", "{.spec.updateStrategy.type}")
	}
	p.publish("1.1.0", awkward...)
	p.edit(desired("1.1.0")).succeeds(v1alpha1.OperationUpgrade)
	equal(t, "the workloads", form(), "Recreate first hello OnDelete")

	p.publish("1.2.0", a.crd("crds", "url"), database("db", "Retain"), lookedUpKey, failingHook("post-upgrade"))
	p.recovered(p.edit(desired("1.2.0")).fails(v1alpha1.ReasonHookFailed), "1.1.0")
	equal(t, "the workloads after a recovery", form(), "Recreate first hello OnDelete")

	p.edit(desired("1.0.0")).succeeds(v1alpha1.OperationRollback)
	equal(t, "the workloads after a rollback", form(), "RollingUpdate hello RollingUpdate")
}

func TestAWorkloadLeavesAServiceAccountThatTheChartDrops(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).installed(steady)
	withAccount := func(r *recipe) {
		r.files["templates/account.yaml"] = `{apiVersion: v1, kind: ServiceAccount, metadata: {name: own}}`
		r.files["templates/workload.yaml"] = strings.Replace(r.workloadTemplate(), "      containers:", "      serviceAccountName: own\n      containers:", 1)
	}
	account := func() string { return p.field("deployment", p.name, "{.spec.template.spec.serviceAccountName}") }

	p.publish("1.1.0", withAccount, failingHook("post-upgrade"))
	p.recovered(p.edit(desired("1.1.0")).fails(v1alpha1.ReasonHookFailed), "1.0.0")
	equal(t, "the account after a recovery", account(), "")

	p.publish("1.2.0", withAccount)
	p.edit(desired("1.2.0")).succeeds(v1alpha1.OperationUpgrade)
	equal(t, "the account", account(), "own")
	p.edit(desired("1.0.0")).succeeds(v1alpha1.OperationRollback)
	equal(t, "the account after a rollback", account(), "")
}

func TestAStoredRevisionMayNameAnAPIThatHasGone(t *testing.T) {
	t.Parallel()
	a := newAddOn(t)
	widgets := func(betaServed bool, version string, names ...string) chartOption {
		return func(r *recipe) {
			a.crd("crds", "url")(r)
			r.files["crds/crd.yaml"] += fmt.Sprintf("  - {name: v1beta1, served: %t, storage: false, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}\n", betaServed)
			for _, name := range names {
				r.files["templates/"+name+".yaml"] = fmt.Sprintf(`{apiVersion: %s.invalid/%s, kind: Widget, metadata: {name: %s}, spec: {url: "{{ .Chart.Version }}"} }`, a.name, version, name)
			}
		}
	}
	urls := func() string {
		return kubectl(t, "--context", steady, "get", "--raw", fmt.Sprintf("/apis/%[1]s.invalid/v1/namespaces/%[1]s/widgets", a.name)).ok().stdout
	}
	p := a.installed(steady, widgets(true, "v1beta1", "stays", "goes"))
	p.publish("2.0.0", widgets(false, "v1", "stays"), failingHook("post-upgrade"))
	p.recovered(p.edit(desired("2.0.0")).fails(v1alpha1.ReasonHookFailed), "1.0.0")
	equal(t, "widgets of 1.0.0", strings.Count(urls(), `"url":"1.0.0"`), 2)
	equal(t, "drift", drift(p.is(v1alpha1.ConditionAvailable, metav1.ConditionTrue)), "")

	// Kubernetes has removed one kind that the stored revision names, and moved another.
	storage := p.helmByHand().Releases
	stored, err := storage.Last(p.name)
	must(t, err)
	stored.(*releasev1.Release).Manifest += "\n---\n{apiVersion: policy/v1beta1, kind: PodSecurityPolicy, metadata: {name: gone}}\n---\n" +
		"{apiVersion: extensions/v1beta1, kind: NetworkPolicy, metadata: {name: moved}, spec: {podSelector: {}}}\n"
	apply(t, "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: moved}, spec: {podSelector: {}}}", "--context", steady, "-n", p.name, "--validate=false").ok()
	must(t, storage.Update(stored))
	p.publish("2.1.0", widgets(false, "v1", "stays"))
	p.edit(desired("2.1.0")).succeeds(v1alpha1.OperationUpgrade)
	equal(t, "widgets", strings.Count(urls(), `"url":"`), 1)
	awaitGone[networkingv1.NetworkPolicy](t, spoke(steady), p.name, "moved")

	p.edit(onDelete(v1alpha1.DeletionUninstall)).delete().gone()
	equal(t, "widgets after the uninstall", strings.Count(urls(), `"url":"`), 0)
}

func TestStepsLeaveAloneWhatOtherControllersKeep(t *testing.T) {
	t.Parallel()
	others := file("templates/others.yaml", `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: "{{ .Release.Name }}"}
webhooks:
- name: check.example.invalid
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Ignore
  clientConfig: {caBundle: Cg==, service: {name: absent, namespace: absent}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "{{ .Release.Name }}"}
aggregationRule: {clusterRoleSelectors: [{matchLabels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}}]}
rules: []
`)
	autoscaler := file("templates/hpa.yaml", `
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: "{{ .Release.Name }}"}
spec: {minReplicas: 2, maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: "{{ .Release.Name }}"}}
`)
	noReplicas := func(r *recipe) {
		r.files["templates/workload.yaml"] = strings.Replace(r.workloadTemplate(), "replicas: {{ .Values.replicas }}", "", 1)
	}
	p := newAddOn(t).on(steady)
	p.publish("1.0.0", others)
	p.publish("1.1.0", others, failingHook("post-upgrade"))
	p.publish("1.2.0", others, autoscaler, noReplicas)
	p.create("1.0.0", values(`{"replicas": 2}`)).succeeds(v1alpha1.OperationInstall)
	role := awaitObject(t, spoke(steady), "", p.name, func(r *rbacv1.ClusterRole) error { return differs("any rules", len(r.Rules) > 0, true) })
	var emptied atomic.Bool
	observe(t, spoke(steady), &rbacv1.ClusterRoleList{}, func(r *rbacv1.ClusterRole) {
		emptied.CompareAndSwap(false, len(r.Rules) == 0)
	}, client.MatchingFields{"metadata.name": role.Name})

	p.onSpoke("patch", "validatingwebhookconfiguration", p.name, "--field-manager", "certgen", "-p",
		`{"webhooks": [{"name": "check.example.invalid", "failurePolicy": "Fail", "clientConfig": {"caBundle": "cmVhbA=="}}]}`)
	p.drifts("ValidatingWebhookConfiguration NAME was changed at webhooks[check.example.invalid].failurePolicy")
	for _, version := range []string{"1.0.0", "1.1.0", "1.2.0"} {
		p.amend(version, `{"ignoreDrift": [{"kind": "ValidatingWebhookConfiguration", "paths": ["webhooks[check.example.invalid].failurePolicy"]}]}`)
	}
	equal(t, "attempts", len(p.await("without drift", func(s status) bool { return !drifted(s) }).History), 1)

	p.recovered(p.edit(desired("1.1.0")).fails(v1alpha1.ReasonHookFailed), "1.0.0")
	p.edit(desired("1.2.0")).succeeds(v1alpha1.OperationUpgrade)
	equal(t, "the webhook", p.field("validatingwebhookconfiguration", p.name, "{..failurePolicy} {..caBundle}"), "Fail cmVhbA==")
	equal(t, "whether the role was ever empty", emptied.Load(), false)
	// A dip to the default of one replica would have made a generation.
	equal(t, "the Deployment", p.field("deployment", p.name, "{.spec.replicas} {.metadata.generation}"), "2 4")
	p.edit(values(`{"greeting": "again"}`)).succeeds(v1alpha1.OperationReconfigure)
	equal(t, "the Deployment after another step", p.field("deployment", p.name, "{.spec.replicas} {.metadata.generation}"), "2 5")
}

func TestAPersonsScalingIsDriftWhateverTheirClient(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).installed(steady)
	must(t, spoke(steady).SubResource("scale").Patch(t.Context(), &appsv1.Deployment{ObjectMeta: named(p.name, p.name)}, merge(`{"spec": {"replicas": 3}}`),
		client.FieldOwner("oc"), client.WithSubResourceBody(&autoscalingv1.Scale{})))
	p.drifts("Deployment NAME/NAME was changed at spec.replicas")
	p.edit(values(`{"replicas": 2}`)).succeeds(v1alpha1.OperationReconfigure)
	equal(t, "replicas", p.field("deployment", p.name, "{.spec.replicas}"), "2")
}

func TestNumbersRenderTheSameByEveryRoute(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).on(steady)
	p.publish("1.0.0", file("values.yaml", "replicas: 1\nmax: 10485760\nown: 9007199254740995\n"), file("templates/numbers.yaml", `
apiVersion: v1
kind: ConfigMap
metadata: {name: numbers}
data: {all: "{{ .Values.account }} {{ .Values.id }} {{ .Values.max }} {{ .Values.own }} {{ gt .Values.workers 1.0 }}"}
`))
	p.secret(spoke(steady), map[string]string{"values.yaml": "workers: 3\naccount: 123456789012"})
	p.create("1.0.0", ownSecret, values(`{"id": 9007199254740993}`)).succeeds(v1alpha1.OperationInstall)
	equal(t, "the numbers", p.field("configmap", "numbers", "{.data.all}"), "123456789012 9007199254740993 10485760 9007199254740995 true")

	// Helm's storage cannot tell these two apart.
	p.edit(values(`{"id": 9007199254740992}`)).succeeds(v1alpha1.OperationReconfigure)
	says(t, p.field("configmap", "numbers", "{.data.all}"), " 9007199254740992 ")
}

func TestAnObjectMayChangeItsRole(t *testing.T) {
	t.Parallel()
	a := newAddOn(t)
	settings := func(name, annotations string) chartOption {
		return file("templates/"+name+".yaml", fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, annotations: {%s} }, data: {of: "{{ .Chart.Version }}"} }`, name, annotations))
	}
	const asHook = "helm.sh/hook: pre-install"
	p := a.installed(steady, a.crd("crds", "url"), settings("first", asHook), settings("second", ""), hook("pre-install"))
	uids := func() string {
		return p.field("configmap", "first", "{.metadata.uid}") + p.field("configmap", "second", "{.metadata.uid}")
	}
	before := uids()
	swapped := []chartOption{
		a.crd("templates", "url"), settings("first", ""), settings("second", asHook),
		hookJob("pre-install", "other", false), func(r *recipe) {
			r.files["templates/pre-install.yaml"] = strings.Replace(r.files["templates/pre-install.yaml"], asHook, "", 1)
		},
		file("templates/namespace.yaml", `{apiVersion: v1, kind: Namespace, metadata: {name: "{{ .Release.Namespace }}"} }`),
	}
	p.publish("1.1.0", append(swapped, failingHook("post-upgrade"))...)
	p.recovered(p.edit(desired("1.1.0")).fails(v1alpha1.ReasonHookFailed), "1.0.0")
	equal(t, "the hook's object after a recovery", p.field("configmap", "first", "{.data.of}"), "1.0.0")

	p.publish("1.2.0", swapped...)
	equal(t, "what was kept", p.edit(desired("1.2.0")).succeeds(v1alpha1.OperationUpgrade).Kept, nil)
	equal(t, "the objects", uids(), before)
}

func TestAWaiverTakesOverAnObjectOfNoRelease(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).installed(steady)
	p.publish("1.1.0", file("templates/extra.yaml", extraConfigMap))
	must(t, spoke(steady).Create(t.Context(), &corev1.ConfigMap{ObjectMeta: named(p.name, "extra")}))
	p.edit(desired("1.1.0")).blocked("waive OwnedByAnother")
	p.edit(accept(v1alpha1.CheckOwnedByAnother)).succeeds(v1alpha1.OperationUpgrade)
	says(t, p.field("configmap", "extra", "{.metadata.annotations}"), `"meta.helm.sh/release-name":"`+p.name)
}

func TestAChartMayLookUpItsOwnCRDAndHaveAShortLivedJob(t *testing.T) {
	t.Parallel()
	a := newAddOn(t)
	job := func(tag string) chartOption {
		return file("templates/job.yaml", fmt.Sprintf(`
apiVersion: batch/v1
kind: Job
metadata: {name: migrate}
spec:
  ttlSecondsAfterFinished: 0
  backoffLimit: 0
  template: {spec: {restartPolicy: Never, containers: [{name: main, image: %q}]}}
`, image(tag)))
	}
	looksUp := file("templates/check.yaml", fmt.Sprintf(`
{{- if not (lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" %q) }}{{ fail "install the CRD first" }}{{ end }}
{{- if (lookup "%s.invalid/v1" "Widget" "" "").items }}{{ fail "there are widgets" }}{{ end }}`, a.crdName(), a.name))
	p := a.installed(steady, a.crd("crds", "url"), looksUp, job("ok"))
	awaitGone[batchv1.Job](t, spoke(steady), p.name, "migrate")

	p.publish("1.1.0", job("broken"))
	p.edit(desired("1.1.0"), holdOnFailure).fails(v1alpha1.ReasonWorkloadsFailed, "Job "+p.name+"/migrate")
	awaitGone[batchv1.Job](t, spoke(steady), p.name, "migrate")
}

func TestFailuresNameTheHelmOptionThatTheyNeed(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).on(steady)
	p.publish("1.0.0", file("values.schema.json", `{"properties": {"greeting": {"$ref": "http://127.0.0.1:1/definitions.json"}}}`),
		file("templates/hook.yaml", `{apiVersion: v1, kind: ServiceAccount, metadata: {name: migrated, annotations: {helm.sh/hook: post-install} } }`),
		func(r *recipe) {
			r.files["templates/workload.yaml"] = strings.Replace(r.workloadTemplate(), "      containers:", "      serviceAccountName: migrated\n      containers:", 1)
		})
	p.create("1.0.0", timeout(shortTimeout)).fails(v1alpha1.ReasonRenderFailed, "helm.skipSchemaValidation")
	p.amend("1.0.0", `{"helm": {"skipSchemaValidation": true}}`)
	heartbeats(t, steady, 1)
	p.edit(retry("1")).fails(v1alpha1.ReasonTimedOut, "helm.postHooks")
	p.amend("1.0.0", `{"helm": {"postHooks": "AfterApply"}}`)
	heartbeats(t, steady, 1)
	p.edit(retry("2"), timeout(2*time.Minute)).succeeds(v1alpha1.OperationInstall)
	p.runs("1.0.0")
	equal(t, "the protocol", get[v1alpha1.AddOnOrder](t, hub(), p.cluster, p.name).Spec.Protocol, v1alpha1.HelmOptionsProtocol)
}

func TestAStepWaitsForTheChartsOwnWebhook(t *testing.T) {
	t.Parallel()
	var up atomic.Bool
	admit := &admission.Webhook{Handler: admission.HandlerFunc(func(context.Context, admission.Request) admission.Response { return admission.Allowed("") })}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !up.Load() {
			panic(http.ErrAbortHandler)
		}
		admit.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	p := newAddOn(t).on(steady)
	// As a hook it is in force well before the object that it admits is written.
	options := []chartOption{hook("pre-install"), file("templates/webhook.yaml", fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: %[1]s, annotations: {helm.sh/hook: "pre-install,pre-upgrade", helm.sh/hook-weight: "-1", helm.sh/hook-delete-policy: hook-failed}}
webhooks:
- name: settings.example.invalid
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {url: %[2]q, caBundle: %[3]s}
  objectSelector: {matchLabels: {admitted-by: %[1]s}}
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE, UPDATE]}]
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, labels: {admitted-by: %[1]s} }, data: {VERSION: "{{ .Chart.Version }}"} }
`, p.name, server.URL, base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))),
		func(r *recipe) {
			r.files["templates/workload.yaml"] = r.workloadTemplate() + "        envFrom: [{configMapRef: {name: settings}}]\n"
		},
	}
	p.publish("1.0.0", options...)
	p.create("1.0.0").works(v1alpha1.ReasonApplying, "failed calling webhook")
	up.Store(true)
	p.succeeds(v1alpha1.OperationInstall)
	equal(t, "revisions", len(p.revisions()), 1)

	// The new pod may be what serves the webhook, and must not go on with the old settings.
	up.Store(false)
	p.publish("1.1.0", options...)
	p.edit(desired("1.1.0"))
	early := p.awaitPod("1.1.0")
	up.Store(true)
	p.succeeds(v1alpha1.OperationUpgrade)
	equal(t, "whether the early pod runs on", slices.ContainsFunc(p.pods(), func(pod corev1.Pod) bool { return pod.UID == early.UID && pod.DeletionTimestamp == nil }), false)
}

func TestAFieldThatAPersonAppliedLaterStays(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).installed(steady)
	heartbeats(t, steady, 2) // managed fields are timed to the second
	apply(t, fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %[1]s, namespace: %[1]s}, data: {values: edited, added: mine}}", p.name), "--context", steady, "--validate=false").ok()
	p.edit(values(`{"greeting": "hi"}`)).succeeds(v1alpha1.OperationReconfigure)
	equal(t, "the added field", p.field("configmap", p.name, "{.data.added}"), "mine")
}
