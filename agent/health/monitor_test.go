package health_test

import (
	"context"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/health"
	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/test/sandbox"
	"github.com/pinion-fleet/pinion/test/sandbox/sandboxtest"
)

const (
	good   = "1.0.0"
	broken = "1.1.0-broken"

	selector = "selector: {matchLabels: {app: hello}}"
	crashing = "container app is in CrashLoopBackOff"
)

// strategy is one way to run pods.
type strategy struct {
	apiVersion, kind string
	// spec is all of the spec but the template.
	spec string
	// hold is the advice expected where an update stops by itself.
	hold string
	// released is the spec that lifts the hold. If it is empty, pods are deleted.
	released string
}

var strategies = map[string]strategy{
	"deployment":          {apiVersion: "apps/v1", kind: "Deployment", spec: selector},
	"deployment-recreate": {apiVersion: "apps/v1", kind: "Deployment", spec: selector + ", strategy: {type: Recreate}"},
	"deployment-paused": {
		apiVersion: "apps/v1", kind: "Deployment", spec: selector + ", paused: true", hold: "is paused", released: selector + ", paused: false",
	},
	"statefulset": {apiVersion: "apps/v1", kind: "StatefulSet", spec: selector + ", replicas: 2"},
	"statefulset-parallel": {
		apiVersion: "apps/v1", kind: "StatefulSet", spec: selector + ", replicas: 2, podManagementPolicy: Parallel",
	},
	"statefulset-partition": {
		apiVersion: "apps/v1", kind: "StatefulSet", spec: selector + ", updateStrategy: {rollingUpdate: {partition: 1}}",
		hold: "stops at partition 1", released: selector + ", updateStrategy: {rollingUpdate: {partition: 0}}",
	},
	"statefulset-ondelete": {
		apiVersion: "apps/v1", kind: "StatefulSet", spec: selector + ", updateStrategy: {type: OnDelete}", hold: "OnDelete",
	},
	"daemonset": {apiVersion: "apps/v1", kind: "DaemonSet", spec: selector},
	"daemonset-surge": {
		apiVersion: "apps/v1", kind: "DaemonSet", spec: selector + ", updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}",
	},
	"daemonset-ondelete": {
		apiVersion: "apps/v1", kind: "DaemonSet", spec: selector + ", updateStrategy: {type: OnDelete}", hold: "OnDelete",
	},
	"replicaset":            {apiVersion: "apps/v1", kind: "ReplicaSet", spec: selector, hold: "does not replace pods"},
	"replicationcontroller": {apiVersion: "v1", kind: "ReplicationController", spec: "selector: {app: hello}", hold: "does not replace pods"},
}

func (w strategy) manifest(spec, tag string) string {
	return fmt.Sprintf(`{apiVersion: %s, kind: %s, metadata: {name: hello}, spec: {%s,
		template: {metadata: {labels: {app: hello}}, spec: {containers: [{name: app, image: "example.test/hello:%s"}]}}}}`,
		w.apiVersion, w.kind, spec, tag)
}

func TestWatch(t *testing.T) {
	fleet := sandboxtest.Start(t, sandbox.Options{WithoutPinion: true, Clusters: 1})
	config := fleet.Config(fleet.Clusters()[0])
	monitor, err := health.NewMonitor(config)
	must(t, err)
	c, err := client.New(config, client.Options{})
	must(t, err)

	run := func(name string, test func(*spoke)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			must(t, c.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))
			test(&spoke{T: t, ctx: ctx, config: config, client: c, monitor: monitor, namespace: name})
		})
	}
	for name, strategy := range strategies {
		run(name, strategy.testBrokenUpgrade)
	}
	run("bare-pod", testBarePod)
	run("job", testJob)
	run("new-kind", testNewKind)
	run("outage", testOutage)
}

// testBrokenUpgrade goes to a version whose pods never start, and back.
func (w strategy) testBrokenUpgrade(s *spoke) {
	running := w.spec
	if w.released != "" {
		running = w.released
	}
	s.await(s.watch(health.RolledOut, s.apply(w.manifest(running, good))), health.Met, "")

	reports := s.watch(health.RolledOut, s.apply(w.manifest(w.spec, broken)))
	if w.hold != "" {
		s.await(reports, health.Troubled, w.hold)
		if w.released != "" {
			s.apply(w.manifest(w.released, broken))
		} else {
			s.deletePods()
		}
	}
	if report := s.await(reports, health.Troubled, crashing); !strings.Contains(report.Message, ": pod hello-") {
		s.Errorf("no pod is named: %s", report.Message)
	}

	reports = s.watch(health.RolledOut, s.apply(w.manifest(running, good)))
	if w.hold != "" && w.released == "" {
		s.await(reports, health.Troubled, w.hold)
		s.deletePods()
	}
	for report := s.next(reports); report.Level != health.Met; report = s.next(reports) {
		if strings.Contains(report.Message, crashing) {
			s.Fatalf("the broken version troubles the way back: %s", report.Message)
		}
		for _, stuck := range report.StuckPods {
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: stuck.Namespace, Name: stuck.Name}}
			if err := s.client.Delete(s.ctx, pod, client.Preconditions{UID: &stuck.UID}); err != nil {
				s.Logf("the controller was first: %v", err)
			}
		}
	}
	var pods corev1.PodList
	must(s.T, s.client.List(s.ctx, &pods, client.InNamespace(s.namespace)))
	for _, pod := range pods.Items {
		if pod.DeletionTimestamp == nil && !strings.HasSuffix(pod.Spec.Containers[0].Image, good) {
			s.Errorf("Met while pod %s is of the broken version", pod.Name)
		}
	}
}

func testBarePod(s *spoke) {
	const pod = `{apiVersion: v1, kind: Pod, metadata: {name: hello},
		spec: {serviceAccountName: hello, containers: [{name: app, image: "example.test/hello:%s"}]}}`
	s.apply(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: hello}}`)
	s.await(s.watch(health.RolledOut, s.apply(fmt.Sprintf(pod, good))), health.Met, "")
	s.await(s.watch(health.RolledOut, s.apply(fmt.Sprintf(pod, broken))), health.Troubled, "Pod bare-pod/hello: "+crashing)
	s.await(s.watch(health.RolledOut, s.apply(fmt.Sprintf(pod, good))), health.Met, "")
}

func testJob(s *spoke) {
	const manifest = `{apiVersion: batch/v1, kind: Job, metadata: {name: hello}, spec: {suspend: %t, ttlSecondsAfterFinished: 0,
		template: {spec: {restartPolicy: Never, containers: [{name: app, image: "example.test/hello:1.0.0"}]}}}}`
	job := s.apply(fmt.Sprintf(manifest, true))
	reports := s.watch(health.Completed, job)
	s.await(reports, health.Troubled, "is suspended")

	s.apply(fmt.Sprintf(manifest, false))
	s.await(s.watch(health.Deleted, job), health.Met, "")
	s.await(reports, health.Met, "")
	s.await(s.watch(health.Healthy, job), health.Met, "")
}

func testNewKind(s *spoke) {
	widget := kubeobj.Ref{APIVersion: "example.test/v1", Kind: "Widget", Namespace: s.namespace, Name: "hello"}
	s.await(s.watch(health.Deleted, widget), health.Met, "")
	reports := s.watch(health.RolledOut, widget)
	if report := s.await(reports, health.Progressing, "does not serve this kind"); !report.Unknown {
		s.Error("an unknown kind is reported as known")
	}

	crd := s.apply(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.test},
		spec: {group: example.test, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true,
		storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`)
	s.await(s.watch(health.Completed, crd), health.Met, "")
	s.await(reports, health.Progressing, "Widget new-kind/hello: does not exist")
	s.apply(`{apiVersion: example.test/v1, kind: Widget, metadata: {name: hello}}`)
	s.await(reports, health.Met, "")

	// The object is found even by a version that is no longer served.
	widget.APIVersion = "example.test/v1beta1"
	reports = s.watch(health.Deleted, widget, crd)
	s.await(reports, health.Progressing, "Widget new-kind/hello: still exists")
	definition := &unstructured.Unstructured{}
	definition.SetAPIVersion(crd.APIVersion)
	definition.SetKind(crd.Kind)
	definition.SetName(crd.Name)
	must(s.T, s.client.Delete(s.ctx, definition))
	s.await(reports, health.Met, "")
}

func testOutage(s *spoke) {
	var down atomic.Bool
	dialer := connrotation.NewDialer(func(ctx context.Context, network, address string) (net.Conn, error) {
		if down.Load() {
			return nil, &net.OpError{Op: "dial", Net: network, Err: syscall.ECONNREFUSED}
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	})
	config := rest.CopyConfig(s.config)
	config.Dial = dialer.DialContext
	monitor, err := health.NewMonitor(config)
	must(s.T, err)

	w := strategies["deployment"]
	ctx, stop := context.WithCancel(s.ctx)
	defer stop()
	reports := monitor.Watch(ctx, []kubeobj.Ref{s.apply(w.manifest(w.spec, good))}, health.Healthy)
	s.await(reports, health.Met, "")

	down.Store(true)
	dialer.CloseAll()
	if report := s.await(reports, health.Progressing, "cannot be read: connection refused"); !report.Unknown {
		s.Error("an outage is reported as ill health")
	}
	s.apply(w.manifest(w.spec, broken))
	down.Store(false)
	s.await(reports, health.Troubled, crashing)

	stop()
	for report := range reports {
		if report.Unknown && strings.Contains(report.Message, context.Canceled.Error()) {
			s.Errorf("the end of the watch is reported: %s", report.Message)
		}
	}
}

// spoke is one test's namespace on the cluster.
type spoke struct {
	*testing.T
	ctx       context.Context
	config    *rest.Config
	client    client.Client
	monitor   *health.Monitor
	namespace string
}

func (s *spoke) apply(manifest string) kubeobj.Ref {
	s.Helper()
	u := &unstructured.Unstructured{}
	must(s.T, yaml.Unmarshal([]byte(manifest), u))
	u.SetNamespace(s.namespace)
	must(s.T, s.client.Apply(s.ctx, client.ApplyConfigurationFromUnstructured(u), client.FieldOwner("test")))
	return kubeobj.Ref{APIVersion: u.GetAPIVersion(), Kind: u.GetKind(), Namespace: s.namespace, Name: u.GetName()}
}

func (s *spoke) deletePods() {
	s.Helper()
	must(s.T, s.client.DeleteAllOf(s.ctx, &corev1.Pod{}, client.InNamespace(s.namespace)))
}

func (s *spoke) watch(goal health.Goal, objects ...kubeobj.Ref) <-chan health.Report {
	return s.monitor.Watch(s.ctx, objects, goal)
}

func (s *spoke) next(reports <-chan health.Report) health.Report {
	s.Helper()
	report, ok := <-reports
	if !ok {
		s.Fatal("timed out")
	}
	s.Logf("%v: %s", report.Level, report.Message)
	return report
}

// await returns the first report of a level that holds the text. It fails on
// any earlier report that is Met.
func (s *spoke) await(reports <-chan health.Report, level health.Level, text string) health.Report {
	s.Helper()
	for {
		switch report := s.next(reports); {
		case report.Level == level && strings.Contains(report.Message, text):
			return report
		case report.Level == health.Met:
			s.Fatalf("Met, want %v with %q", level, text)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
