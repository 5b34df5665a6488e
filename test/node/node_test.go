package node

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/test/internal/hubtest"
)

var (
	must       = hubtest.Must
	eventually = hubtest.Eventually
)

// The steps build on one another.
func TestNode(t *testing.T) {
	if os.Getenv("PINION_NODE_DIR") == "" {
		t.Skip("run this with 'make test-node'")
	}
	t.Setenv("KUBECONFIG", adminKubeconfig)
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	t.Setenv("HELM_REGISTRY_CONFIG", stateDir+"absent.json")
	n, registry := startNode(t), serveCharts(t)
	_ = t.Run("the chart installs", n.install) &&
		t.Run("releases are published", func(t *testing.T) { publish(t, registry) }) &&
		t.Run("the webhook answers through its Service", n.admission) &&
		t.Run("the hub restarts without refusing a request", n.restart) &&
		t.Run("the agent joins", n.join) &&
		t.Run("the agent upgrades a container", n.upgrade) &&
		t.Run("the agent rolls back a crash loop", n.crashLoop) &&
		t.Run("the agent rolls back a version that crashes once it is ready", n.lateCrash) &&
		t.Run("uninstalling leaves the add-on and nothing that blocks", n.uninstall)
}

func named(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name}
}

func pinion(t *testing.T, args ...string) {
	t.Helper()
	must(t, run(t.Context(), "../../bin/pinion", args...))
}

func (n *node) install(t *testing.T) {
	n.Define(t, hubtest.OCMCRDs(t)...)
	must(t, n.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: n.Namespace, Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
	}}))
	must(t, n.Install(t, nil))
	eventually(t, "both replicas are ready", n.hubRolledOut)
	eventually(t, "the Service has reached kube-proxy", n.refusesUnknownVersion)
}

func (n *node) hubRolledOut(ctx context.Context) error {
	var hub appsv1.Deployment
	if err := n.Get(ctx, client.ObjectKey{Namespace: n.Namespace, Name: "pinion-hub"}, &hub); err != nil {
		return err
	}
	if s := hub.Status; s.ObservedGeneration != hub.Generation || s.Replicas != 2 || s.UpdatedReplicas != 2 || s.ReadyReplicas != 2 {
		return fmt.Errorf("its status is %+v", s)
	}
	return nil
}

func unknownVersion() *v1alpha1.AddOnPin {
	return &v1alpha1.AddOnPin{ObjectMeta: named("default", "hello"), Spec: v1alpha1.AddOnPinSpec{DesiredVersion: "9.9.9"}}
}

func (n *node) refusesUnknownVersion(ctx context.Context) error {
	if err := n.Create(ctx, unknownVersion(), client.DryRunAll); !apierrors.IsInvalid(err) {
		return fmt.Errorf("the request ended with: %w", err)
	}
	return nil
}

func publish(t *testing.T, registry string) {
	for version, greeting := range map[string]string{"1.0.0": "one", "1.1.0": "two", "1.2.0": "crash", "1.3.0": "crash-late"} {
		values := write(t, "values.yaml", []byte("greeting: "+greeting))
		pinion(t, "publish", "../../examples/hello", "--to", registry, "--plain-http", "--version", version, "--values", values)
	}
}

func (n *node) admission(t *testing.T) {
	if err := n.Create(t.Context(), unknownVersion()); !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), "1.1.0") {
		t.Errorf("got %v, want a refusal that lists the versions", err)
	}
}

func (n *node) restart(t *testing.T) {
	must(t, n.Upgrade(t, hubtest.Chart(t), map[string]any{"verbosity": 1}))
	eventually(t, "two new replicas are alone", func(ctx context.Context) error {
		must(t, n.refusesUnknownVersion(ctx))
		var pods corev1.PodList
		must(t, n.List(ctx, &pods, client.InNamespace(n.Namespace)))
		if len(pods.Items) != 2 {
			return fmt.Errorf("there are %d pods", len(pods.Items))
		}
		return n.hubRolledOut(ctx)
	})
}

func (n *node) upgrade(t *testing.T) {
	for _, version := range []string{"1.0.0", "1.1.0"} {
		pinion(t, "pin", "hello", version, "--cluster", clusterName, "--wait")
		n.running(t, version)
	}
}

func (n *node) crashLoop(t *testing.T) {
	if s := n.rolledBack(t, n.attempt(t, "1.2.0")); !strings.Contains(s.Message, "CrashLoopBackOff") {
		t.Errorf("the message does not name the crash loop: %s", s.Message)
	}
}

// lateCrash relies on the chart's default for stableFor: readiness alone would pass this version.
func (n *node) lateCrash(t *testing.T) {
	pin := n.attempt(t, "1.3.0")
	eventually(t, "a pod of 1.3.0 is ready", func(ctx context.Context) error {
		var pods corev1.PodList
		if err := n.List(ctx, &pods, client.InNamespace("hello")); err != nil {
			return err
		}
		if !slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return readyAt(pod, "1.3.0") }) {
			return fmt.Errorf("none of %d is", len(pods.Items))
		}
		return nil
	})
	if s := n.rolledBack(t, pin); s.Reason != v1alpha1.ReasonOutage && s.Reason != v1alpha1.ReasonTimedOut {
		t.Errorf("the reason is %s, want %s or %s", s.Reason, v1alpha1.ReasonOutage, v1alpha1.ReasonTimedOut)
	}
}

// attempt asks for a version, with a timeout that leaves room for the way back.
func (n *node) attempt(t *testing.T, version string) *v1alpha1.AddOnPin {
	t.Helper()
	pin := &v1alpha1.AddOnPin{ObjectMeta: named(clusterName, "hello")}
	must(t, n.Patch(t.Context(), pin, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"desiredVersion":%q,"timeout":"40s"}}`, version))))
	return pin
}

// rolledBack waits until the pin's request has failed and 1.1.0 runs again, and returns its status.
func (n *node) rolledBack(t *testing.T, pin *v1alpha1.AddOnPin) v1alpha1.AddOnPinStatus {
	t.Helper()
	await := func(what string, done func(v1alpha1.AddOnPinStatus) bool) {
		t.Helper()
		eventually(t, what, func(ctx context.Context) error {
			if err := n.Get(ctx, client.ObjectKeyFromObject(pin), pin); err != nil {
				return err
			}
			if pin.Current() && pin.Status.State == v1alpha1.StateSucceeded {
				t.Fatalf("%s has succeeded: %s", pin.Spec.DesiredVersion, pin.Status.Message)
			}
			if !pin.Current() || !done(pin.Status) {
				return fmt.Errorf("the pin is %s: %s", pin.Status.State, pin.Status.Message)
			}
			return nil
		})
	}
	await("the recovery has begun", func(s v1alpha1.AddOnPinStatus) bool { return s.Recovery != nil })
	await("the recovery has succeeded", func(s v1alpha1.AddOnPinStatus) bool {
		return s.Recovery != nil && s.Recovery.State == v1alpha1.StateSucceeded
	})
	s := pin.Status
	t.Logf("%s: %s", s.Reason, s.Message)
	if s.State != v1alpha1.StateFailed || s.CurrentVersion != "1.1.0" {
		t.Errorf("the pin is %s at %s, want it Failed at 1.1.0", s.State, s.CurrentVersion)
	}
	n.running(t, "1.1.0")
	return s
}

func (n *node) uninstall(t *testing.T) {
	ctx := t.Context()
	pin := &v1alpha1.AddOnPin{ObjectMeta: named(clusterName, "hello")}
	must(t, n.Patch(ctx, pin, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"deletionPolicy":"Uninstall"}}`))))
	if len(pin.Finalizers) == 0 {
		t.Fatal("the pin got no finalizer")
	}
	before := n.running(t, "1.1.0")

	must(t, n.Uninstall(t))
	namespace := &corev1.Namespace{ObjectMeta: named("", clusterName)}
	must(t, n.Delete(ctx, namespace))
	eventually(t, "the cluster's namespace is gone", func(ctx context.Context) error { return n.Gone(ctx, namespace) })
	if after := n.running(t, "1.1.0"); after != before {
		t.Errorf("the add-on's containers were %s and are %s", before, after)
	}
}

// running waits until the add-on has two pods, both ready at this version, and returns their containers' IDs.
func (n *node) running(t *testing.T, version string) (containers [2]string) {
	t.Helper()
	eventually(t, "hello "+version+" runs", func(ctx context.Context) error {
		var pods corev1.PodList
		if err := n.List(ctx, &pods, client.InNamespace("hello")); err != nil {
			return err
		}
		if len(pods.Items) != len(containers) {
			return fmt.Errorf("there are %d pods", len(pods.Items))
		}
		for i, pod := range pods.Items {
			statuses := pod.Status.ContainerStatuses
			if !readyAt(pod, version) {
				return fmt.Errorf("%s has %s: %+v", pod.Name, pod.Spec.Containers[0].Image, statuses)
			}
			containers[i] = statuses[0].ContainerID
		}
		return nil
	})
	return containers
}

func readyAt(pod corev1.Pod, version string) bool {
	statuses := pod.Status.ContainerStatuses
	return len(statuses) > 0 && statuses[0].Ready && pod.Spec.Containers[0].Image == "registry.example/hello:"+version
}
