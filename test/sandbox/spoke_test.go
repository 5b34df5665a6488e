package sandbox_test

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

func TestWorkloadsSettle(t *testing.T) {
	kubectl(t, "edge-1", "", "apply", "-f", "testdata/workloads.yaml")
	const conditions = "{.status.conditions[-1:].type}"
	for _, tc := range []struct{ object, template, want string }{
		{"deployment/web", "{.status.availableReplicas}", "2"},
		{"daemonset/network", "{.status.numberReady}", "3"},
		{"statefulset/db", "{.status.readyReplicas}", "1"},
		{"pvc/data-db-0", "{.status.phase}", "Bound"},
		{"job/completes", conditions, "Complete"},
		{"job/fails", conditions, "Failed"},
		{"job/crashes", conditions, "Failed"},
	} {
		await(t, "edge-1", "-n workloads "+tc.object, tc.template, tc.want)
	}

	kubectl(t, "edge-1", "", "-n", "workloads", "set", "image", "deployment/web", "main=web:2-broken")
	await(t, "edge-1", "-n workloads pods -l app=web", "{..containerStatuses[0].state.waiting.reason}", "CrashLoopBackOff")
	await(t, "edge-1", "-n workloads deployment/web", "{.status.updatedReplicas} {.status.availableReplicas}", "1 2")
	kubectl(t, "edge-1", "", "-n", "workloads", "set", "image", "deployment/web", "main=web:3")
	await(t, "edge-1", "-n workloads pods -l app=web", "{..containerStatuses[0].image}", "web:3 web:3")

	kubectl(t, "edge-1", "", "delete", "namespace", "workloads", "--timeout=2m")
	await(t, "edge-1", "persistentvolumes", "{.items[*].metadata.name}", "")
}

func TestPodFollowsItsImage(t *testing.T) {
	const state = `{.status.conditions[?(@.type=="Ready")].status} {.status.containerStatuses[0].state.waiting.reason}`
	kubectl(t, "edge-1", "", "run", "moody", "--image=app:1")
	await(t, "edge-1", "pod/moody", state, "True ")
	kubectl(t, "edge-1", "", "set", "image", "pod/moody", "moody=app:broken")
	await(t, "edge-1", "pod/moody", state, "False CrashLoopBackOff")
	kubectl(t, "edge-1", "", "set", "image", "pod/moody", "moody=app:1")
	await(t, "edge-1", "pod/moody", state, "True ")
	await(t, "edge-1", "pod/moody", `{.status.conditions[?(@.type=="Ready")].reason}`, "")
	kubectl(t, "edge-1", "", "delete", "pod/moody")
}

// Both webhooks lead to one server on loopback, which only the URL may reach.
func TestWebhookIsDialedByURLButNeverThroughAService(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusTeapot)
	}))
	defer server.Close()
	caBundle := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	service := fmt.Sprintf("service: {namespace: default, name: hook, port: %d}", server.Listener.Addr().(*net.TCPAddr).Port)

	for _, tc := range []struct{ name, target, want string }{
		{"url", fmt.Sprintf("url: %q", server.URL), "status code 418"},
		{"service", service, "Pods in a sandbox are simulated"},
	} {
		manifests := fmt.Sprintf(`
apiVersion: v1
kind: Service
metadata: {namespace: default, name: hook}
spec: {type: ExternalName, externalName: localhost}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: %[1]s}
webhooks:
- name: %[1]s.sandbox.test
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {%[2]s, caBundle: %[3]s}
  matchConditions: [{name: probe, expression: 'object.metadata.name == "%[1]s"'}]
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}]
`, tc.name, tc.target, caBundle)
		kubectl(t, "edge-1", manifests, "apply", "-f", "-")
		var err error
		eventually(t, func() bool {
			_, err = tryKubectl(t.Context(), "edge-1", "", "create", "configmap", tc.name, "--dry-run=server")
			return err != nil
		})
		wantError(t, err, tc.want)
		kubectl(t, "edge-1", manifests, "delete", "-f", "-")
	}
}

// BenchmarkPodReady times a pod from its creation until it is running.
func BenchmarkPodReady(b *testing.B) {
	pods := kubernetes.NewForConfigOrDie(fleet.Config("edge-1")).CoreV1().Pods(metav1.NamespaceDefault)
	events, err := pods.Watch(b.Context(), metav1.ListOptions{})
	must(b, err)
	defer events.Stop()
	for b.Loop() {
		created, err := pods.Create(b.Context(), &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{GenerateName: "timed-"},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "app:1"}}},
		}, metav1.CreateOptions{})
		must(b, err)
		for event := range events.ResultChan() {
			if pod, ok := event.Object.(*corev1.Pod); ok && pod.UID == created.UID && pod.Status.Phase == corev1.PodRunning {
				break
			}
		}
	}
}
