package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/test/internal/promtest"
)

// testPod adds a test whose name is generated, and a ConfigMap for it whose name is random. The pod
// has the workload's labels, as in many charts, waits for the gate, and prints the greeting over two lines.
func testPod(tag, deletePolicy string) chartOption {
	return file("templates/tests/pod.yaml", fmt.Sprintf(`
apiVersion: v1
kind: ConfigMap
metadata:
  name: test-{{ randAlpha 5 | lower }}
  labels: {test: "true"}
  annotations: {helm.sh/hook: test, helm.sh/hook-weight: "-1"}
---
apiVersion: v1
kind: Pod
metadata:
  generateName: test-
  labels: {test: "true", app: "{{ .Release.Name }}"}
  annotations: {helm.sh/hook: test-success, helm.sh/hook-delete-policy: %q}
spec:
  restartPolicy: Never
  nodeSelector: %s
  containers:
  - name: test
    image: %q
    command: [echo, "{{ repeat 300 "ok\\n" }}the greeting {{ substr 0 5 .Values.greeting }}\n{{ substr 5 99 .Values.greeting }} is wrong"]
`, deletePolicy, nodeSelector(true), image(tag)))
}

// failingTestJob adds a test that goes as soon as it has failed, and that prints a Secret which is not the chart's.
var failingTestJob = file("templates/tests/job.yaml", `
apiVersion: batch/v1
kind: Job
metadata:
  name: test
  labels: {test: "true"}
  annotations: {helm.sh/hook: test, helm.sh/hook-delete-policy: hook-failed}
spec:
  backoffLimit: 0
  ttlSecondsAfterFinished: 0
  template:
    metadata: {labels: {test: "true"}}
    spec:
      restartPolicy: Never
      containers: [{name: test, image: "`+image("broken")+`", envFrom: [{secretRef: {name: login}}], command: [echo, "the login open-sesame-77 was refused"]}]
`)

// publishTested publishes a version with the command, and turns its tests on.
func (a *addOn) publishTested(version string, options ...chartOption) {
	a.t.Helper()
	pinion(a.t, "publish", a.chartDir(version, options...), "--to", fleet.Registry(), "--helm-test").ok()
}

// noTestsLeft waits until the tests' objects have gone.
func (p pin) noTestsLeft() {
	p.t.Helper()
	eventually(p.t, func() error {
		return differs("the tests' objects", kubectl(p.t, "--context", p.cluster, "-n", p.name, "get", "pods,jobs,configmaps", "-l", "test", "-o", "name").ok().stdout, "")
	})
}

// awaitTestPod returns the one pod of a test.
func (p pin) awaitTestPod() corev1.Pod {
	p.t.Helper()
	var list corev1.PodList
	eventually(p.t, func() error {
		must(p.t, spoke(p.cluster).List(p.t.Context(), &list, client.InNamespace(p.name), client.HasLabels{"test"}))
		return differs("test pods", len(list.Items), 1)
	})
	return list.Items[0]
}

func TestAChartsTestsDecideAnUpgrade(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).installed(steady)
	p.secret(spoke(p.cluster), map[string]string{"values.yaml": "greeting: hunter2-hunter3"})

	p.publishTested("1.0.1")
	untouched := p.mark()
	p.edit(desired("1.0.1")).fails(v1alpha1.ReasonRenderFailed, "no Pod or Job as a test")
	untouched()

	// A test that fails, as patched.
	p.publishTested("1.1.0", testPod("broken", "hook-succeeded"))
	p.edit(desired("1.1.0"), ownSecret, patched(patchOf("Pod", "metadata: {labels: {patched: here}}"))).works(v1alpha1.ReasonTesting, "Pod "+p.name+"/test-")
	equal(t, "the patched label", p.awaitTestPod().Labels["patched"], "here")
	equal(t, "the protocol, which an older agent refuses", p.orderNow().Spec.Protocol, v1alpha1.VerifyProtocol)
	p.openGate()
	s := p.fails(v1alpha1.ReasonTestFailed, "exit code 1", "Its log ends: ok ok", "the greeting [redacted] is wrong")
	p.noTestsLeft()
	p.recovered(s, "1.0.0")

	// What has failed and stays in place is tested again, although nothing is applied.
	p.onSpoke("create", "secret", "generic", "login", "--from-literal=password=open-sesame-77")
	p.publishTested("1.2.0", failingTestJob)
	p.edit(desired("1.2.0"), holdOnFailure, func(p *v1alpha1.AddOnPin) { p.Spec.Patches = nil }).fails(v1alpha1.ReasonTestFailed, "Job "+p.name+"/test", "the login [redacted] was refused")
	revisions := p.revisions()
	equal(t, "currentVersion", p.edit(retry("1")).fails(v1alpha1.ReasonTestFailed).CurrentVersion, "1.0.0")
	equal(t, "revisions", p.revisions(), revisions)
	p.noTestsLeft()

	// The setting carries over, and a test that passes leaves nothing either.
	pinion(t, "publish", p.chartDir("1.3.0", testPod("ok", "hook-failed")), "--to", fleet.Registry()).ok("verify.helmTest")
	p.edit(desired("1.3.0")).reaches(v1alpha1.StateSucceeded, v1alpha1.ReasonRolledOut, "It has passed the chart's tests")
	p.noTestsLeft()
	p.runs("1.3.0")
	p.closeGate()
	p.edit(retry("2")).reaches(v1alpha1.StateSucceeded, v1alpha1.ReasonUpToDate)
	equal(t, "Drifted", condition(p.is(v1alpha1.ConditionReady, metav1.ConditionTrue).Conditions, v1alpha1.ConditionDrifted).Status == metav1.ConditionTrue, false)
}

func TestATestThatHangsHoldsNothingUp(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).on(steady)
	hangs := testPod("ok", "before-hook-creation")
	p.publishTested("1.0.0", hangs)
	p.create("1.0.0").works(v1alpha1.ReasonTesting, "Pod ")
	p.edit(timeout(time.Second)).fails(v1alpha1.ReasonTestFailed, "not done within the timeout")
	p.noTestsLeft()

	p.edit(retry("1"), timeout(time.Hour)).works(v1alpha1.ReasonTesting, "Pod ")
	pinion(t, "publish", p.chartDir("1.0.0", hangs), "--to", fleet.Registry(), "--helm-test=false").ok("set verify.helmTest to false")
	s := p.await("at an end", ended)
	equal(t, "the end", []any{s.State, s.CurrentVersion, strings.Contains(s.Message, "passed")}, []any{v1alpha1.StateSucceeded, v1alpha1.Version("1.0.0"), false})

	p.publishTested("1.1.0", hangs)
	p.edit(desired("1.1.0")).works(v1alpha1.ReasonTesting, "Pod ")
	p.edit(onDelete(v1alpha1.DeletionUninstall)).delete().uninstalled()
	p.noTestsLeft()
}

func testsResume(t *testing.T, o outage) {
	p := newAddOn(t).installed(crashing)
	p.publishTested("1.1.0", testPod("ok", "hook-failed"))
	p.edit(desired("1.1.0")).works(v1alpha1.ReasonTesting, "Pod ")
	first := p.awaitTestPod()
	o.begin()
	o.end()
	awaitGone[corev1.Pod](t, spoke(p.cluster), p.name, first.Name)
	p.openGate()
	p.reaches(v1alpha1.StateSucceeded, v1alpha1.ReasonRolledOut, "It has passed the chart's tests")
	p.noTestsLeft()
}

func agentVerifiesAlone(t *testing.T, o outage) {
	p := newAddOn(t).installed(remote)
	p.publishTested("1.1.0", testPod("broken", "hook-failed"))
	p.edit(desired("1.1.0")).works(v1alpha1.ReasonTesting, "Pod ")
	o.begin()
	p.openGate()
	p.awaitRevisions("1 superseded", "2 superseded", "3 deployed")
	o.end()
	p.fails(v1alpha1.ReasonTestFailed, "is wrong")
}

func TestMetricsDecideAnUpgrade(t *testing.T) {
	t.Parallel()
	var errors atomic.Int32
	exporter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, "errors{pod=\"a\"} %d\nerrors{pod=\"b\"} 0\n", errors.Load())
	}))
	t.Cleanup(exporter.Close)
	config := filepath.Join(t.TempDir(), "prometheus.yaml")
	must(t, os.WriteFile(config, fmt.Appendf(nil, "{global: {scrape_interval: 250ms}, scrape_configs: [{job_name: app, static_configs: [{targets: [%q]}]}]}", exporter.Listener.Addr()), 0o600))
	address := promtest.Prometheus(t, config).URL()
	asks := func(query string) string {
		return fmt.Sprintf(`{"verify": {"metrics": [{"name": "errors", "address": %q, "query": %q, "max": 1}]}}`, address, query)
	}

	p := newAddOn(t).installed(steady)
	release := p.publish("1.1.0")
	kubectl(t, "patch", "addonrelease", release.Name, "--type=merge", "-p", `{"spec": `+strings.Replace(asks("up"), `, "max": 1`, "", 1)+`}`).fails("spec.verify.metrics[0].max", "give min, max or both")
	apply(t, fmt.Sprintf(`{apiVersion: lifecycle.open-cluster-management.io/v1alpha1, kind: AddOnRelease, metadata: {name: %[1]s-ocm},
  spec: {addOn: %[1]s, version: 9.0.0, configs: [{resource: addontemplates, name: any}], verify: {helmTest: true}}}`, p.name), "--dry-run=server").fails("needs a Helm release")

	// Queries that have no value hold the step, and each edit reaches it.
	p.rule(release, "%s", asks("eror"))
	p.edit(desired("1.1.0"), stableFor(time.Second)).works(v1alpha1.ReasonWaitingForMetric, "the metric errors has no value", "no data")
	p.amend("1.1.0", asks("errors"))
	p.works(v1alpha1.ReasonWaitingForMetric, "2 series")
	p.amend("1.1.0", asks("sum(errors)"))
	p.reaches(v1alpha1.StateSucceeded, v1alpha1.ReasonRolledOut, "It has passed 1 metric")

	// The recovery is not verified: the errors go on.
	errors.Store(7)
	p.rule(p.publish("1.2.0"), "%s", asks("sum(errors)"))
	p.recovered(p.edit(desired("1.2.0")).fails(v1alpha1.ReasonMetricFailed, "the metric errors was 7", "at most 1"), "1.1.0")

	p.amend("1.2.0", asks("0/0"))
	p.edit(retry("1")).works(v1alpha1.ReasonWaitingForMetric, "NaN")
	p.recovered(p.edit(timeout(time.Second)).fails(v1alpha1.ReasonMetricUnknown, "NaN"), "1.1.0")

	// Nor is a person's way back.
	p.rule(p.release("1.0.0"), "%s", asks("sum(errors)"))
	p.edit(desired("1.0.0"), timeout(time.Minute)).succeeds(v1alpha1.OperationRollback)
}

func TestAnAddOnThatOCMDeliversIsHeldToMetricsBehindALogin(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer let-me-in" {
			http.Error(w, "who are you?", http.StatusUnauthorized)
			return
		}
		fmt.Fprintf(w, `{"status": "success", "data": {"resultType": "matrix", "result": [{"metric": {}, "values": [[%s, "3"]]}]}}`, r.FormValue("end"))
	}))
	t.Cleanup(server.Close)
	r := newReplayed(t).offered()
	r.create(plainTemplate).succeeds(v1alpha1.OperationInstall)
	r.rule(r.releaseOf(crdTemplate, r.templateName(crdTemplate)),
		`{"verify": {"metrics": [{"name": "peers", "address": %q, "secretRef": {"name": %q}, "query": "peers", "min": 5}]}}`, server.URL, r.name)
	r.edit(desired(crdTemplate)).works(v1alpha1.ReasonWaitingForMetric, "does not exist: create it")
	r.secret(spoke(r.cluster), map[string]string{"token": "let-me-in"})
	r.recovered(r.fails(v1alpha1.ReasonMetricFailed, "was 3", "at least 5"), plainTemplate)
}

func TestPublishSetsAndClearsRequirements(t *testing.T) {
	t.Parallel()
	a := newAddOn(t)
	publish := func(version string, flags ...string) result {
		return pinion(t, append([]string{"publish", a.chartDir(version), "--to", fleet.Registry()}, flags...)...)
	}
	requires := func(version string) []v1alpha1.Requirement {
		return get[v1alpha1.AddOnRelease](t, hub(), "", a.name+"-"+version).Spec.Requires
	}
	needs := []v1alpha1.Requirement{{AddOn: a.name + "-dns"}, {AddOn: a.name + "-certs", Version: ">=1.14.0 <2.0.0"}}
	publish("1.0.0", "--requires", needs[0].AddOn, "--requires", needs[1].AddOn+"@>=1.14.0 <2.0.0").ok()
	publish("1.1.0").ok("requires")
	publish("1.1.0").ok("nothing changed")
	equal(t, "what has carried over", requires("1.1.0"), needs)
	publish("1.1.0", "--requires", "").ok("set requires to nothing")
	equal(t, "what is left", requires("1.1.0"), nil)
	publish("1.2.0", "--requires", a.name).fails("is a cycle")
}
