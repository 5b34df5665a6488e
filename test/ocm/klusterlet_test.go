//go:build linux

package ocm

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/klusterlet"
	"github.com/pinion-fleet/pinion/test/internal/ocmbed"
	"github.com/pinion-fleet/pinion/test/sandbox"
)

const (
	// faultTimeout is what a bad klusterlet gets, and then its recovery. It leaves a busy machine the time to start three pods.
	faultTimeout = "60s"
	// leaseSeconds has OCM miss a cluster after five times as long, and so well within that timeout.
	leaseSeconds = 4
)

// TestKlusterletIsAdoptedUpgradedAndTakenBack runs alone, since it cuts the clusters off. It writes only to the hub.
func TestKlusterletIsAdoptedUpgradedAndTakenBack(t *testing.T) {
	needOCM(t)
	if len(fleet.Releases) < 2 {
		t.Skip("set OCM_EARLIER_BIN to a folder of an earlier klusterlet's programs and chart")
	}
	earlier, later := fleet.Releases[0], fleet.Releases[1]
	crashes, offline := publishKlusterlet(t, later, ocmbed.Crashing), publishKlusterlet(t, later, ocmbed.Offline)
	publishKlusterlet(t, earlier, ocmbed.Sound)
	publishKlusterlet(t, later, ocmbed.Sound)
	sameIdentity := map[string]func(){}
	for _, cluster := range fleet.Clusters() {
		k := klusterletOn(t, cluster)
		k.setLeaseSeconds(leaseSeconds)
		t.Cleanup(func() { k.setLeaseSeconds(60) })
		sameIdentity[cluster] = k.markIdentity()
	}

	timed(t, "import and adoption", func() { adoptKlusterlets(t, earlier) })
	refusedBy(t, []string{"pin", v1alpha1.KlusterletName, later.Version, "--cluster", edge}, "hubVersion")
	apply(t, sandbox.Hub, fmt.Sprintf("{apiVersion: %s, kind: AddOnCatalog, metadata: {name: %s}, spec: {hubVersion: %q}}", v1alpha1.GroupVersion, v1alpha1.KlusterletName, later.Version))

	for _, round := range []string{"first", "second"} {
		onEachKlusterlet(t, round+" time", func(k klusterletSite) {
			timed(k.t, "a crashing image", func() {
				untouched := k.markPods()
				says(k.t, k.isTakenBack(earlier, crashes).Message, "CrashLoopBackOff")
				untouched() // the old pods never made way
			})
			timed(k.t, "an image that cannot reach the hub", func() {
				wasCutOff := k.markAvailability()
				got := k.isTakenBack(earlier, offline)
				equal(k.t, "the reason", got.Reason, v1alpha1.ReasonNotConfirmed)
				says(k.t, got.Message, "pods are ready", "neither")
				equal(k.t, "whether OCM missed the cluster", wasCutOff(), true)
			})
			timed(k.t, "an upgrade", func() { k.pinion("pin", later.Version, "--timeout", "4m", "--wait").runs(later) })
			timed(k.t, "a rollback", func() { k.pinion("rollback", "--wait").runs(earlier) })
		})
	}

	onEachKlusterlet(t, "other faults", func(k klusterletSite) {
		if k.cluster == ocmbed.JoinedByClusteradm {
			// The registration agent is sound, so OCM sees nothing wrong.
			wasCutOff := k.markAvailability()
			got := k.isTakenBack(earlier, later.Version, "--values-for", later.Version, "--set", "images.overrides.workImage=registry.example/work:"+later.Tag+string(ocmbed.Offline))
			says(k.t, got.Message, "has not seen its probe ManifestWork applied")
			equal(k.t, "whether OCM missed the cluster", wasCutOff(), false)
			return
		}
		// A rollback would leave this in the bootstrap Secret.
		k.pinion("pin", earlier.Version, "--set-string", "bootstrapHubKubeConfig=elsewhere", "--not-secret", "bootstrapHubKubeConfig")
		blocked := k.status(func(s status) bool { return s.Reason == v1alpha1.ReasonChecksFailed })
		// The Secret's name is partly redacted, since its data has the word "bootstrap" too.
		says(k.t, blocked.Message, "KlusterletReplaced", "overwrite Secret "+ocmbed.AgentNamespace+"/", "-hub-kubeconfig")
		k.pinion("rollback", "--wait").runs(earlier)

		// A person need not wait for the timeout: a rollback gets to a cluster that OCM has lost.
		k.pinion("pin", offline, "--timeout", "1h")
		k.status(func(s status) bool { return s.Reason == v1alpha1.ReasonWaitingForHub })
		k.awaitAvailable(metav1.ConditionUnknown)
		k.pinion("rollback", "--wait").runs(earlier)
	})

	timed(t, "a rollout", func() {
		run(t, "", "pinion", "upgrade", v1alpha1.KlusterletName+"@"+later.Version, "--all", "--unset", "images.overrides.workImage", "--yes", "--wait")
	})
	for _, cluster := range fleet.Clusters() {
		klusterletOn(t, cluster).runs(later)
		sameIdentity[cluster]()
		awaitGone(t, hub(), &workv1.ManifestWork{ObjectMeta: named(cluster, "pinion-klusterlet-probe")})
	}
}

// publishKlusterlet publishes OCM's chart, and returns its version.
func publishKlusterlet(t *testing.T, r *ocmbed.Release, fault ocmbed.Fault) string {
	t.Helper()
	file, version, err := r.SaveChart(t.TempDir(), fault)
	must(t, err)
	run(t, "", "pinion", "publish", file, "--namespace", ocmbed.OperatorNamespace, "--to", fleet.Registry())
	return version
}

func adoptKlusterlets(t *testing.T, running *ocmbed.Release) {
	t.Helper()
	var untouched []func()
	for _, cluster := range fleet.Clusters() {
		k := klusterletOn(t, cluster)
		k.awaitConnected()
		await(t, hub(), cluster, v1alpha1.AgentName, func(lease *coordinationv1.Lease) error {
			return differs("whether the agent has described the klusterlet", v1alpha1.FoundKlusterletOn(lease) != nil, true)
		})
		untouched = append(untouched, k.markPods(), k.markDeployments())
	}
	says(t, run(t, "", "pinion", "import", v1alpha1.KlusterletName), edge+": pinned", other+": pinned", running.Version)
	for _, cluster := range fleet.Clusters() {
		klusterletOn(t, cluster).runs(running)
	}
	for _, check := range untouched {
		check()
	}
}

func refusedBy(t *testing.T, args []string, phrases ...string) {
	t.Helper()
	output, err := fleet.Command(t.Context(), "pinion", args...).CombinedOutput()
	if err == nil {
		t.Fatalf("pinion %s succeeded:\n%s", strings.Join(args, " "), output)
	}
	says(t, string(output), phrases...)
}

// klusterletSite is the klusterlet of one cluster.
type klusterletSite struct{ site }

func klusterletOn(t *testing.T, cluster string) klusterletSite {
	return klusterletSite{addOn{t, v1alpha1.KlusterletName}.on(cluster)}
}

// onEachKlusterlet tells a story on all clusters at once, and ends the test if it fails.
func onEachKlusterlet(t *testing.T, name string, story func(klusterletSite)) {
	t.Helper()
	if !t.Run(name, func(t *testing.T) {
		for _, cluster := range fleet.Clusters() {
			t.Run(cluster, func(t *testing.T) { t.Parallel(); story(klusterletOn(t, cluster)) })
		}
	}) {
		t.FailNow()
	}
}

func (k klusterletSite) pinion(command string, args ...string) klusterletSite {
	k.t.Helper()
	run(k.t, "", "pinion", slices.Concat([]string{command, k.name, "--cluster", k.cluster}, args)...)
	return k
}

func (k klusterletSite) setLeaseSeconds(seconds int) {
	k.t.Helper()
	must(k.t, hub().Patch(context.WithoutCancel(k.t.Context()), &clusterv1.ManagedCluster{ObjectMeta: named("", k.cluster)}, merge(`{"spec": {"leaseDurationSeconds": %d}}`, seconds)))
}

// runs waits for the request to succeed, and checks that this is true.
func (k klusterletSite) runs(r *ocmbed.Release) {
	k.t.Helper()
	if got := k.status(ended); got.State != v1alpha1.StateSucceeded || string(got.CurrentVersion) != r.Version {
		k.t.Fatalf("the request ended as %s %s %q at %s, want a success at %s", got.State, got.Reason, got.Message, got.CurrentVersion, r.Version)
	}
	k.works(r)
}

// isTakenBack pins a version, waits for it to fail and be rolled back, and checks that this is true.
func (k klusterletSite) isTakenBack(to *ocmbed.Release, version string, flags ...string) status {
	k.t.Helper()
	k.pinion("pin", slices.Concat([]string{version, "--timeout", faultTimeout}, flags)...)
	k.status(func(s status) bool { return s.State.Final() })
	got := k.status(ended)
	if got.State != v1alpha1.StateFailed || got.Recovery == nil || got.Recovery.State != v1alpha1.StateSucceeded || string(got.CurrentVersion) != to.Version {
		k.t.Fatalf("the request ended as %s %q at %s with the recovery %+v, want a failure and a rollback to %s", got.State, got.Message, got.CurrentVersion, got.Recovery, to.Version)
	}
	k.t.Logf("%s: %s; the recovery took %s", got.Reason, got.Message, got.Recovery.CompletedAt.Sub(got.Recovery.StartedAt.Time))
	k.works(to)
	return got
}

// works checks that the operator and each agent has one ready pod, of a release, and that OCM reaches the cluster through them.
func (k klusterletSite) works(r *ocmbed.Release) {
	k.t.Helper()
	var pods []string
	for _, pod := range k.pods() {
		pods = append(pods, fmt.Sprint(imageTag(pod.Spec), " ready=", len(pod.Status.ContainerStatuses) == 1 && pod.Status.ContainerStatuses[0].Ready))
	}
	count := map[string]int{ocmbed.JoinedByClusteradm: 3, ocmbed.JoinedByHelm: 2}[k.cluster]
	equal(k.t, "the klusterlet's pods on "+k.cluster, pods, slices.Repeat([]string{r.Tag + " ready=true"}, count))
	k.awaitConnected()
}

// awaitConnected waits until OCM calls the cluster available, and has delivered a new ManifestWork to it and removed it again.
func (k klusterletSite) awaitConnected() {
	k.t.Helper()
	k.awaitAvailable(metav1.ConditionTrue)
	work := &workv1.ManifestWork{ObjectMeta: named(k.cluster, "connected")}
	work.Spec.Workload.Manifests = []workv1.Manifest{{RawExtension: runtime.RawExtension{
		Raw: []byte(`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "default", "name": "connected"}}`),
	}}}
	must(k.t, hub().Create(k.t.Context(), work))
	delivered := await[corev1.ConfigMap](k.t, k.spoke(), "default", "connected", nil)
	must(k.t, hub().Delete(k.t.Context(), work))
	awaitGone(k.t, hub(), work)
	awaitGone(k.t, k.spoke(), delivered)
}

func availability(cluster *clusterv1.ManagedCluster) metav1.ConditionStatus {
	return meta.FindStatusCondition(cluster.Status.Conditions, clusterv1.ManagedClusterConditionAvailable).Status
}

func (k klusterletSite) awaitAvailable(want metav1.ConditionStatus) {
	k.t.Helper()
	await(k.t, hub(), "", k.cluster, func(cluster *clusterv1.ManagedCluster) error {
		return differs("Available", availability(cluster), want)
	})
}

// markAvailability returns a function that reports whether OCM has missed the cluster since.
func (k klusterletSite) markAvailability() (wasCutOff func() bool) {
	k.t.Helper()
	states := changes[clusterv1.ManagedCluster](k.t, &clusterv1.ManagedClusterList{}, "", k.cluster)
	return func() bool {
		k.t.Helper()
		return slices.ContainsFunc(states(), func(cluster *clusterv1.ManagedCluster) bool { return availability(cluster) != metav1.ConditionTrue })
	}
}

func (k klusterletSite) list(into client.ObjectList) {
	k.t.Helper()
	selector, err := labels.Parse(ocmbed.KlusterletPods)
	must(k.t, err)
	must(k.t, k.spoke().List(k.t.Context(), into, client.MatchingLabelsSelector{Selector: selector}))
}

// pods returns those of the operator and the agents that are not being deleted.
func (k klusterletSite) pods() []corev1.Pod {
	k.t.Helper()
	var list corev1.PodList
	k.list(&list)
	return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
}

// markFootprint returns a check that a description is the same as now.
func (k klusterletSite) markFootprint(what string, footprint func() []string) (untouched func()) {
	k.t.Helper()
	before := footprint()
	if len(before) == 0 {
		k.t.Fatalf("%s has no %s", k.cluster, what)
	}
	return func() { k.t.Helper(); equal(k.t, "the "+what+" on "+k.cluster, footprint(), before) }
}

func (k klusterletSite) markPods() (untouched func()) {
	return k.markFootprint("klusterlet's pods", func() (prints []string) {
		for _, pod := range k.pods() {
			prints = append(prints, fmt.Sprint(pod.Name, " restarts=", pod.Status.ContainerStatuses[0].RestartCount))
		}
		return prints
	})
}

// markDeployments compares specs, since an annotation too raises a Deployment's generation.
func (k klusterletSite) markDeployments() (untouched func()) {
	return k.markFootprint("klusterlet's Deployments", func() (prints []string) {
		var list appsv1.DeploymentList
		k.list(&list)
		for _, deployment := range list.Items {
			spec, err := json.Marshal(deployment.Spec)
			must(k.t, err)
			prints = append(prints, deployment.Name+" "+string(spec))
		}
		return prints
	})
}

// markIdentity covers what makes the klusterlet this cluster's: the Klusterlet, whose UID
// names its agent, and its credentials. It also covers Pinion's agent, which it delivers.
func (k klusterletSite) markIdentity() (untouched func()) {
	return k.markFootprint("klusterlet's identity", func() []string {
		object := &unstructured.Unstructured{}
		object.SetGroupVersionKind(klusterlet.Kind)
		must(k.t, k.spoke().Get(k.t.Context(), client.ObjectKey{Name: "klusterlet"}, object))
		prints := []string{string(object.GetUID())}
		for _, name := range []string{"bootstrap-hub-kubeconfig", "hub-kubeconfig-secret"} {
			secret := await[corev1.Secret](k.t, k.spoke(), ocmbed.AgentNamespace, name, nil)
			prints = append(prints, fmt.Sprintf("%s %s %x", name, secret.UID, sha256.Sum256(fmt.Append(nil, secret.Data))))
		}
		var agents corev1.PodList
		must(k.t, k.spoke().List(k.t.Context(), &agents, client.MatchingLabels{"app.kubernetes.io/name": v1alpha1.AgentName}))
		for _, pod := range agents.Items {
			prints = append(prints, pod.Name)
		}
		return prints
	})
}
