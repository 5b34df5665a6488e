package drain

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/pinion-fleet/pinion/agent/nodes"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/chart"
	"github.com/pinion-fleet/pinion/internal/registry"
	"github.com/pinion-fleet/pinion/test/sandbox"
	"github.com/pinion-fleet/pinion/test/sandbox/sandboxtest"
)

const (
	cluster  = "edge-1"
	patience = 90 * time.Second

	// The nodes. Their roles do not follow their names, so that a test can tell the two orders apart.
	etcd    = "node-4"
	plane1  = "node-2"
	plane2  = "node-5"
	worker1 = "node-1"
	worker2 = "node-3"
)

var (
	fleet      *sandbox.Sandbox
	hub, spoke client.WithWatch
	addOnCount atomic.Int32
)

func TestMain(m *testing.M) {
	log.SetLogger(logr.Discard())
	os.Exit(sandboxtest.Main(m, sandbox.Options{Clusters: 1, Nodes: 5}, &fleet))
}

var connect = sync.OnceFunc(func() {
	scheme := runtime.NewScheme()
	utilruntime.Must(clientgoscheme.AddToScheme(scheme))
	utilruntime.Must(v1alpha1.AddToScheme(scheme))
	var err error
	hub, err = client.NewWithWatch(fleet.Config(sandbox.Hub), client.Options{Scheme: scheme})
	utilruntime.Must(err)
	spoke, err = client.NewWithWatch(fleet.Config(cluster), client.Options{Scheme: scheme})
	utilruntime.Must(err)
	for name, role := range map[string]string{etcd: "etcd", plane1: "control-plane", plane2: "control-plane"} {
		utilruntime.Must(spoke.Patch(context.Background(), node(name), merge(`{"metadata": {"labels": {"node-role.kubernetes.io/%s": ""}}}`, role)))
		// All three are members of etcd, so that it can spare one.
		utilruntime.Must(setCondition(name, "EtcdIsVoter", corev1.ConditionTrue))
	}
})

// addOn is node software that belongs to one test. Its name is also that of its
// DaemonSet and its namespace.
type addOn struct {
	t    testing.TB
	name string

	mu sync.Mutex // guards the rest, which is what happened since 1.0.0 was installed
	// cordons and replaced name nodes, in the order of events.
	cordons, replaced []string
	mostCordoned      int
}

// install installs 1.0.0, and publishes the later versions.
func install(t testing.TB, later ...v1alpha1.Version) *addOn {
	t.Helper()
	connect()
	a := &addOn{t: t, name: fmt.Sprintf("daemon-%d", addOnCount.Add(1))}
	for _, version := range append(later, "1.0.0") {
		a.publish(version)
	}
	pin := a.pin()
	pin.Spec.DesiredVersion = "1.0.0"
	must(t, hub.Create(t.Context(), pin))
	t.Cleanup(func() { must(t, client.IgnoreNotFound(hub.Delete(context.Background(), pin))) })
	a.succeeds("1.0.0")

	marked, gone := sets.New[string](), sets.New[types.UID]()
	a.follow(&corev1.NodeList{}, func(e watch.Event) {
		n, ok := e.Object.(*corev1.Node)
		switch {
		case !ok:
		case n.Labels[nodes.CordonLabel] == "":
			marked.Delete(n.Name)
		case !marked.Has(n.Name) && n.Spec.Unschedulable:
			a.cordons, a.mostCordoned = append(a.cordons, n.Name), max(a.mostCordoned, marked.Insert(n.Name).Len())
		}
	})
	a.follow(&corev1.PodList{}, func(e watch.Event) {
		if p, ok := e.Object.(*corev1.Pod); ok && p.Labels["app"] == a.name && p.DeletionTimestamp != nil && !gone.Has(p.UID) {
			gone.Insert(p.UID)
			a.replaced = append(a.replaced, p.Spec.NodeName)
		}
	})
	return a
}

func (a *addOn) publish(version v1alpha1.Version) {
	a.t.Helper()
	packed, err := chart.Pack("testdata/daemon", chart.Options{Version: version})
	must(a.t, err)
	artifact, err := registry.NewArtifact(packed.Archive, fmt.Appendf(nil, `{"apiVersion": "v2", "name": "daemon", "version": %q}`, version))
	must(a.t, err)
	helm := &v1alpha1.HelmDelivery{ChartSource: v1alpha1.ChartSource{Chart: fleet.Registry() + "/daemon"}}
	must(a.t, registry.Push(a.t.Context(), helm.ChartSource, version, artifact, registry.Credentials{}))
	helm.Digest = artifact.Digest()
	must(a.t, hub.Create(a.t.Context(), &v1alpha1.AddOnRelease{
		ObjectMeta: metav1.ObjectMeta{Name: a.name + "-" + string(version)},
		Spec:       v1alpha1.AddOnReleaseSpec{AddOn: a.name, Version: version, Helm: helm, Disruption: v1alpha1.DisruptionNodes},
	}))
}

func (a *addOn) follow(list client.ObjectList, note func(watch.Event)) {
	w, err := spoke.Watch(a.t.Context(), list)
	must(a.t, err)
	go func() {
		for e := range w.ResultChan() {
			a.mu.Lock()
			note(e)
			a.mu.Unlock()
		}
	}()
}

func (a *addOn) pin() *v1alpha1.AddOnPin {
	return &v1alpha1.AddOnPin{ObjectMeta: metav1.ObjectMeta{Namespace: cluster, Name: a.name}}
}

// edit merges the fields of a JSON object into the pin's spec.
func (a *addOn) edit(fields string) {
	a.t.Helper()
	eventually(a.t, func() error { return hub.Patch(a.t.Context(), a.pin(), merge(`{"spec": {%s}}`, fields)) })
}

// await waits until the pin's status is about its spec and passes a test.
func (a *addOn) await(what string, test func(v1alpha1.AddOnPinStatus) bool) v1alpha1.AddOnPinStatus {
	a.t.Helper()
	pin := a.pin()
	eventually(a.t, func() error {
		must(a.t, hub.Get(a.t.Context(), client.ObjectKeyFromObject(pin), pin))
		if s := pin.Status; s.ObservedGeneration != pin.Generation || !test(s) {
			return fmt.Errorf("want %s; the pin is %s, %s: %s (nodes %+v, recovery %+v)", what, s.State, s.Reason, s.Message, s.Nodes, s.Recovery)
		}
		return nil
	})
	return pin.Status
}

func (a *addOn) succeeds(version v1alpha1.Version) v1alpha1.AddOnPinStatus {
	a.t.Helper()
	return a.await("success", func(s v1alpha1.AddOnPinStatus) bool {
		return s.State == v1alpha1.StateSucceeded && s.CurrentVersion == version
	})
}

func (a *addOn) evicting(node string) v1alpha1.AddOnPinStatus {
	a.t.Helper()
	return a.await("a drain of "+node, func(s v1alpha1.AddOnPinStatus) bool {
		return s.Reason == v1alpha1.ReasonUpgradingNodes && strings.Contains(s.Message, "node "+node+": evicting")
	})
}

// walked checks which nodes were cordoned and which had their pod replaced, and in what order.
func (a *addOn) walked(cordons, replaced []string) {
	a.t.Helper()
	eventually(a.t, func() error {
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.mostCordoned > 1 || !slices.Equal(a.cordons, cordons) || !slices.Equal(a.replaced, replaced) {
			return fmt.Errorf("cordoned %v (%d at once) and replaced %v, want %v and %v", a.cordons, a.mostCordoned, a.replaced, cordons, replaced)
		}
		return nil
	})
}

// runs checks on which nodes a version runs, in the order of their names.
func (a *addOn) runs(version string, want ...string) {
	a.t.Helper()
	var pods corev1.PodList
	must(a.t, spoke.List(a.t.Context(), &pods, client.MatchingLabels{"app": a.name}))
	var got []string
	for _, p := range pods.Items {
		if strings.HasSuffix(p.Spec.Containers[0].Image, ":"+version) {
			got = append(got, p.Spec.NodeName)
		}
	}
	equal(a.t, "the nodes that run "+version, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
}

func (a *addOn) strategy() appsv1.DaemonSetUpdateStrategyType {
	a.t.Helper()
	var set appsv1.DaemonSet
	must(a.t, spoke.Get(a.t.Context(), client.ObjectKey{Namespace: a.name, Name: a.name}, &set))
	return set.Spec.UpdateStrategy.Type
}

// cordoned returns the nodes that are cordoned or marked, in the order of their names.
func cordoned(t testing.TB) []string {
	t.Helper()
	var list corev1.NodeList
	must(t, spoke.List(t.Context(), &list))
	var names []string
	for _, n := range list.Items {
		if n.Spec.Unschedulable || n.Labels[nodes.CordonLabel] != "" {
			names = append(names, n.Name)
		}
	}
	return names
}

// barePod runs a pod with no controller on a node. With a finalizer it holds a
// drain there, until the returned function removes it.
func barePod(t testing.TB, node string, finalizers ...string) (remove func()) {
	t.Helper()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", GenerateName: "bare-", Finalizers: finalizers}, Spec: podOn(node)}
	must(t, spoke.Create(t.Context(), pod))
	remove = func() {
		must(t, client.IgnoreNotFound(spoke.Patch(context.Background(), pod, merge(`{"metadata": {"finalizers": null}}`))))
		must(t, client.IgnoreNotFound(spoke.Delete(context.Background(), pod, client.GracePeriodSeconds(0))))
	}
	t.Cleanup(remove)
	return remove
}

// deploy runs a Deployment, and returns its pods once they are ready.
func deploy(t testing.TB, name string, replicas int32, spec corev1.PodSpec) []corev1.Pod {
	t.Helper()
	labels := map[string]string{"app": name}
	d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}, Spec: appsv1.DeploymentSpec{
		Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: spec},
	}}
	must(t, spoke.Create(t.Context(), d))
	var pods corev1.PodList
	t.Cleanup(func() {
		ctx := context.Background()
		must(t, spoke.Delete(ctx, d))
		eventually(t, func() error {
			must(t, spoke.List(ctx, &pods, client.MatchingLabels(labels)))
			return unless(len(pods.Items) == 0, name+" still has pods")
		})
	})
	eventually(t, func() error {
		must(t, spoke.Get(t.Context(), client.ObjectKeyFromObject(d), d))
		return unless(d.Status.ReadyReplicas == replicas, name+" is not ready")
	})
	must(t, spoke.List(t.Context(), &pods, client.MatchingLabels(labels)))
	return slices.Clone(pods.Items)
}

// podOn leaves the choice to the scheduler if node is empty.
func podOn(node string) corev1.PodSpec {
	return corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: "app", Image: "registry.example/app:1"}}}
}

func node(name string) *corev1.Node { return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}} }

func setCondition(name string, kind corev1.NodeConditionType, status corev1.ConditionStatus) error {
	patch := fmt.Appendf(nil, `{"status": {"conditions": [{"type": %q, "status": %q}]}}`, kind, status)
	return spoke.Status().Patch(context.Background(), node(name), client.RawPatch(types.StrategicMergePatchType, patch))
}

// pinion runs the command, which must succeed, and returns its output with single spaces between words.
func pinion(t testing.TB, args ...string) string {
	t.Helper()
	output, err := fleet.Command(t.Context(), "pinion", args...).CombinedOutput()
	if err != nil {
		t.Fatalf("pinion %v: %v: %s", args, err, output)
	}
	return strings.Join(strings.Fields(string(output)), " ")
}

func merge(format string, args ...any) client.Patch {
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))
}

func eventually(t testing.TB, test func() error) {
	t.Helper()
	var last error
	if wait.PollUntilContextTimeout(context.Background(), 50*time.Millisecond, patience, true, func(context.Context) (bool, error) {
		last = test()
		return last == nil, nil
	}) != nil {
		t.Fatalf("after %s: %v", patience, last)
	}
}

func unless(ok bool, problem string) error {
	if ok {
		return nil
	}
	return fmt.Errorf("not yet: %s", problem)
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
