package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/chart"
)

const (
	clusterAPIVersion = "v1.14.2"
	clusterExample    = "../../examples/cluster-api"
)

// clusterAPICRDs are the files in each of Cluster API's modules.
var clusterAPICRDs = map[string][]string{
	"sigs.k8s.io/cluster-api": {
		"core/config/crd/bases/cluster.x-k8s.io_clusters.yaml",
		"core/config/crd/bases/cluster.x-k8s.io_machinedeployments.yaml",
		"controlplane/kubeadm/config/crd/bases/controlplane.cluster.x-k8s.io_kubeadmcontrolplanes.yaml",
		"bootstrap/kubeadm/config/crd/bases/bootstrap.cluster.x-k8s.io_kubeadmconfigtemplates.yaml",
	},
	"sigs.k8s.io/cluster-api/test": {
		"infrastructure/docker/config/crd/bases/infrastructure.cluster.x-k8s.io_devclusters.yaml",
		"infrastructure/docker/config/crd/bases/infrastructure.cluster.x-k8s.io_devmachinetemplates.yaml",
	},
}

func readYAML[T any](t *testing.T, path ...string) *T {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	into := new(T)
	must(t, yaml.UnmarshalStrict(data, into))
	return into
}

func installClusterAPICRDs(t *testing.T, cluster string) {
	t.Helper()
	for module, files := range clusterAPICRDs {
		download := exec.CommandContext(t.Context(), "go", "mod", "download", "-json", module+"@"+clusterAPIVersion)
		download.Dir = t.TempDir() // outside this module, whose go.sum stays as it is
		out, err := download.Output()
		if err != nil {
			t.Fatalf("download %s: %v\n%s", module, err, out)
		}
		var found struct{ Dir string }
		must(t, json.Unmarshal(out, &found))
		for _, file := range files {
			crd := readYAML[apiextensionsv1.CustomResourceDefinition](t, found.Dir, file)
			must(t, client.IgnoreAlreadyExists(spoke(cluster).Create(t.Context(), crd)))
			awaitObject(t, spoke(cluster), "", crd.Name, func(crd *apiextensionsv1.CustomResourceDefinition) error {
				return lacks(asJSON(t, crd.Status.Conditions), `"type":"Established","status":"True"`)
			})
		}
	}
}

// workloadCluster is the example under a test's own name. The test plays Cluster API's controllers.
type workloadCluster struct{ pin }

// The kinds of the example, each as its group and name.
const (
	capiCluster      = "cluster.x-k8s.io/Cluster"
	capiWorkers      = "cluster.x-k8s.io/MachineDeployment"
	capiControlPlane = "controlplane.cluster.x-k8s.io/KubeadmControlPlane"
	capiBootstrap    = "bootstrap.cluster.x-k8s.io/KubeadmConfigTemplate"
	capiMachine      = "infrastructure.cluster.x-k8s.io/DevMachineTemplate"
)

// publishExample publishes the example's chart and release, with pairs of texts in the chart replaced.
func (w workloadCluster) publishExample(t *testing.T, version string, replacements ...string) {
	t.Helper()
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(filepath.Join(clusterExample, "chart"))))
	replacer := strings.NewReplacer(append(replacements, "version: 1.0.0", "version: "+version, "workload-cluster", w.name)...)
	for _, name := range []string{"Chart.yaml", "values.yaml", "templates/_helpers.tpl"} {
		data, err := os.ReadFile(filepath.Join(dir, name))
		must(t, err)
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(replacer.Replace(string(data))), 0o600))
	}
	packed, err := chart.Pack(dir, chart.Options{})
	must(t, err)

	release, own := readYAML[v1alpha1.AddOnRelease](t, clusterExample, "release.yaml"), w.release(version)
	release.Name, release.Spec.AddOn, release.Spec.Version = own.Name, own.Spec.AddOn, own.Spec.Version
	release.Spec.Helm.Chart, release.Spec.Helm.Digest = own.Spec.Helm.Chart, w.push(version, packed.Archive)
	must(t, hub().Create(t.Context(), release))
}

func (w workloadCluster) all(kind string) []unstructured.Unstructured {
	w.t.Helper()
	group, name, _ := strings.Cut(kind, "/")
	var list unstructured.UnstructuredList
	list.SetAPIVersion(group + "/v1beta2")
	list.SetKind(name + "List")
	must(w.t, spoke(w.cluster).List(w.t.Context(), &list, client.InNamespace(v1alpha1.BaseAddOn(w.name)),
		client.MatchingLabels{"cluster.x-k8s.io/cluster-name": cmp.Or(v1alpha1.InstanceOf(w.name), w.name)}))
	return list.Items
}

// at waits until the one object of a kind has a generation.
func (w workloadCluster) at(kind string, generation int64) (object *unstructured.Unstructured) {
	w.t.Helper()
	eventually(w.t, func() error {
		all := w.all(kind)
		if len(all) != 1 {
			return fmt.Errorf("there are %d of %s", len(all), kind)
		}
		object = &all[0]
		return differs("the generation of "+kind, object.GetGeneration(), generation)
	})
	return object
}

// reports writes the status of a generation: every machine is there and
// available, and rollingOut, unless it is empty, is the message of that condition.
func (w workloadCluster) reports(kind string, generation int64, rollingOut string) {
	w.t.Helper()
	object := w.at(kind, generation)
	now := metav1.Now()
	rolling := metav1.Condition{Type: "RollingOut", Status: metav1.ConditionFalse, Reason: "NotRollingOut", ObservedGeneration: generation, LastTransitionTime: now}
	status := map[string]any{"observedGeneration": generation}
	spec, _ := object.Object["spec"].(map[string]any)
	if kind != capiCluster {
		status["replicas"], status["availableReplicas"], status["upToDateReplicas"] = spec["replicas"], spec["replicas"], spec["replicas"]
	}
	if kind == capiControlPlane {
		status["version"] = spec["version"]
	}
	if rollingOut != "" {
		rolling.Status, rolling.Reason, rolling.Message = metav1.ConditionTrue, "RollingOut", rollingOut
		if kind != capiCluster {
			status["upToDateReplicas"] = 1
		}
	}
	status["conditions"] = []metav1.Condition{
		{Type: "Available", Status: metav1.ConditionTrue, Reason: "Available", ObservedGeneration: generation, LastTransitionTime: now}, rolling,
	}
	must(w.t, spoke(w.cluster).Status().Patch(w.t.Context(), object, merge(`{"status": %s}`, asJSON(w.t, status)), client.FieldValidation("Strict")))
}

func TestClusterAPIExample(t *testing.T) {
	t.Parallel()
	const lags = "its controller has not seen the latest spec"
	installClusterAPICRDs(t, steady)
	w := workloadCluster{newAddOn(t).on(steady)}
	w.publishExample(t, "1.0.0")
	w.publishExample(t, "1.1.0", "name: max-pods", "name: pods-per-core")
	w.publishExample(t, "2.0.0", "name: max-pods", "name: pods-per-core", "v1.36.0", "v1.37.0")
	example := readYAML[v1alpha1.AddOnPin](t, clusterExample, "pin.yaml").Spec
	w.create(string(example.DesiredVersion), timeout(example.Timeout.Duration), values(string(example.Values.Raw)))

	// An object with no status has not succeeded.
	w.works(v1alpha1.ReasonWaitingForWorkloads, "Cluster", "KubeadmControlPlane", "MachineDeployment", "is in progress")
	for _, kind := range []string{capiCluster, capiControlPlane, capiWorkers} {
		w.reports(kind, 1, "")
	}
	w.reaches(v1alpha1.StateSucceeded, v1alpha1.ReasonRolledOut)
	cluster := w.at(capiCluster, 1).GetUID()

	// A change of template and a change of values each replace the workers alone.
	for i, change := range []pinOption{desired("1.1.0"), values(`{"workers": {"replicas": 3, "maxPods": 50}}`)} {
		generation := int64(i + 2)
		w.edit(change).works(v1alpha1.ReasonWaitingForWorkloads, "MachineDeployment", lags)
		// Cluster API's first status for a change calls the old machines up to date, except in one field.
		updated := func(replicas int) {
			must(t, spoke(steady).Status().Patch(t.Context(), w.at(capiWorkers, generation), merge(`{"status": {"deprecated": {"v1beta1": {"updatedReplicas": %d}}}}`, replicas)))
		}
		updated(0)
		w.reports(capiWorkers, generation, "")
		w.works(v1alpha1.ReasonWaitingForWorkloads, "MachineDeployment", "is in progress")
		w.reports(capiWorkers, generation, "Rolling out 2 not up-to-date replicas")
		updated(3)
		w.works(v1alpha1.ReasonWaitingForWorkloads, "MachineDeployment", "RollingOut=True: Rolling out 2 not up-to-date replicas")
		w.reports(capiWorkers, generation, "")
		w.reaches(v1alpha1.StateSucceeded, v1alpha1.ReasonRolledOut)
		w.at(capiControlPlane, 1)
		equal(t, "bootstrap templates", len(w.all(capiBootstrap)), i+2)
	}

	// The checks hold at rest too.
	w.reports(capiControlPlane, 1, "Rolling out 2 not up-to-date replicas")
	says(t, condition(w.is(v1alpha1.ConditionAvailable, metav1.ConditionFalse).Conditions, v1alpha1.ConditionAvailable).Message, "KubeadmControlPlane", "RollingOut=True")

	w.edit(desired("2.0.0")).works(v1alpha1.ReasonWaitingForWorkloads, "KubeadmControlPlane", lags)
	must(t, spoke(steady).Status().Patch(t.Context(), w.at(capiControlPlane, 2),
		merge(`{"status": {"observedGeneration": 2, "deprecated": {"v1beta1": {"failureMessage": "etcd has lost its quorum"}}}}`)))
	s := w.fails(v1alpha1.ReasonWorkloadsFailed, "KubeadmControlPlane", "etcd has lost its quorum")
	equal(t, "recovery", s.Recovery, nil)
	equal(t, "history", history(s), []string{
		"Upgrade 1.1.0>2.0.0 Failed", "Reconfigure 1.1.0>1.1.0 Succeeded", "Upgrade 1.0.0>1.1.0 Succeeded", "Install >1.0.0 Succeeded",
	})
	version, _, _ := unstructured.NestedString(w.at(capiControlPlane, 2).Object, "spec", "version")
	equal(t, "the held control plane's version", version, "v1.37.0")

	equal(t, "the Cluster's UID", w.at(capiCluster, 1).GetUID(), cluster)
	equal(t, "machine templates", len(w.all(capiMachine)), 4)
	for _, template := range append(w.all(capiMachine), w.all(capiBootstrap)...) {
		equal(t, "the generation of the immutable "+template.GetName(), template.GetGeneration(), 1)
	}
	w.never("drifted", drifted)
}

// instance returns another workload cluster of the same releases.
func (w workloadCluster) instance(t *testing.T, name string) workloadCluster {
	a := &addOn{t: t, name: w.name + "." + name}
	a.trail = follow(t, a.name)
	t.Cleanup(func() {
		if t.Failed() {
			a.explain()
		}
		a.deletePins()
	})
	return workloadCluster{a.on(w.cluster)}
}

// settles reports the first generation of the Cluster, and one of each of its other parts, as rolled out.
func (w workloadCluster) settles(generation int64) status {
	w.t.Helper()
	w.reports(capiControlPlane, generation, "")
	w.reports(capiWorkers, generation, "")
	w.reports(capiCluster, 1, "")
	return w.reaches(v1alpha1.StateSucceeded, v1alpha1.ReasonRolledOut)
}

func TestLongOneTemplateServesSeveralWorkloadClusters(t *testing.T) {
	t.Parallel()
	installClusterAPICRDs(t, steady)
	template := workloadCluster{newAddOn(t).on(steady)}
	template.publishExample(t, "1.0.0")
	template.publishExample(t, "1.1.0", "v1.36.0", "v1.36.1")
	template.publish("2.0.0")
	a, b := template.instance(t, "a"), template.instance(t, "b")
	refused(t, hub().Create(t.Context(), a.draft("2.0.0")), "Valid versions: 1.1.0, 1.0.0")
	refused(t, hub().Create(t.Context(), template.instance(t, template.name).draft("1.0.0")), "another name than that add-on's own Helm release")
	for _, w := range []workloadCluster{a, b} {
		w.create("1.0.0")
		w.settles(1)
	}
	template.awaitCounts(v1alpha1.ClusterCounts{Total: 2, Succeeded: 2})
	awaitNextSecond(t)
	sink := template.sink(t).create()

	// A rollout, with its checks on the cluster, moves the one that it names.
	rollout := a.rollout("1.1.0")
	rollout.Spec.Clusters = *waveOf("", steady).Clusters
	must(t, hub().Create(t.Context(), rollout))
	a.reports(capiCluster, 1, "Rolling out 3 not up-to-date replicas")
	a.at(capiControlPlane, 2)
	a.await("the Cluster's conditions", func(s status) bool {
		return s.State == v1alpha1.StateInProgress && s.WorkloadCluster != nil && slices.Contains(s.WorkloadCluster.Conditions,
			v1alpha1.WorkloadCondition{Type: "RollingOut", Status: metav1.ConditionTrue, Reason: "RollingOut", Message: "Rolling out 3 not up-to-date replicas"})
	})
	equal(t, "a's history", history(a.settles(2)), []string{"Upgrade 1.0.0>1.1.0 Succeeded", "Install >1.0.0 Succeeded"})
	equal(t, "b's history", history(b.get().Status), []string{"Install >1.0.0 Succeeded"})
	b.at(capiControlPlane, 1)

	type object = map[string]any
	var data struct{ Cluster, ManagementCluster object }
	event := sink.gets("attempt Upgrade 1.0.0>1.1.0 Succeeded", "rollout Succeeded")[0]
	must(t, event.DataAs(&data))
	equal(t, "the event's cluster", data.Cluster, object{
		"namespace": template.name, "name": "a", "id": string(a.at(capiCluster, 1).GetUID()),
		"infrastructure": object{"platform": "Dev", "kubernetesVersion": "v1.36.1"},
	})
	equal(t, "where its pin is", []any{data.ManagementCluster["name"], event.Subject()}, []any{steady, steady + "/" + a.name})

	// At rest the conditions follow too.
	b.reports(capiCluster, 1, "Replacing a machine")
	b.await("the change at rest", func(s status) bool { return strings.Contains(asJSON(t, s.WorkloadCluster), "Replacing a machine") })
	b.reports(capiCluster, 1, "")

	refused(t, hub().Delete(t.Context(), template.release("1.1.0")), "is in use", steady+"/a")
	dir := filepath.Join(t.TempDir(), "fleet")
	pinion(t, "export", dir, "--addon", a.name).ok("3 releases", "1 pin")
	pinion(t, "validate", dir).ok()
	pinion(t, "export", filepath.Join(t.TempDir(), "fleet"), "--addon", template.name).ok("2 pins")
	says(t, pinion(t, "info", steady).stdout, "Workload cluster "+template.name+"/a: Kubernetes v1.36.1")

	// The template's catalog rules its instances, and each goes back by itself.
	catalog := &v1alpha1.AddOnCatalog{ObjectMeta: named("", template.name)}
	must(t, hub().Patch(t.Context(), catalog, merge(`{"spec": {"hubVersion": "1.0.0"}}`)))
	eventually(t, func() error {
		return lacks(fmt.Sprint(hub().Patch(t.Context(), b.get(), merge(`{"spec": {"desiredVersion": "1.1.0"}}`), client.DryRunAll)), "hubVersion")
	})
	pinion(t, "rollback", a.name, "--cluster", steady).ok()
	equal(t, "a's version", a.settles(3).CurrentVersion, v1alpha1.Version("1.0.0"))
	must(t, hub().Delete(t.Context(), template.release("1.1.0")))

	// The example keeps a control plane from a lower minor version, and the workers from an absent number.
	b.edit(values(`{"kubernetesVersion": "v1.35.0"}`)).await("the refusal", func(s status) bool { return strings.Contains(s.Message, "cannot go back to v1.35.0") })
	pinion(t, "pin", b.name, "1.0.0", "--cluster", steady, "--set", "kubernetesVersion=v1.36.0", "--set", "workers.replicas=null").ok()
	b.await("the refusal", func(s status) bool { return strings.Contains(s.Message, "set workers.replicas") })
	b.at(capiControlPlane, 1)
	b.at(capiWorkers, 1)
}

func TestHealthChecksReplaceTheRulesOfBuiltInKinds(t *testing.T) {
	t.Parallel()
	p := newAddOn(t).on(steady)
	release := p.release("1.0.0")
	release.Spec.Helm.Digest = p.push("1.0.0", p.archive("1.0.0", gated))
	release.Spec.HealthChecks = []v1alpha1.HealthCheck{
		{APIVersion: "apps/v1", Kind: "Deployment", Succeeded: "self.status.replicas == 1"},
		{APIVersion: "v1", Kind: "ConfigMap", Succeeded: "self.data.done ==\n  'yes' &&", Message: "'waiting for ' + self.kind"},
	}
	refused(t, hub().Create(t.Context(), release), "spec.healthChecks[1].succeeded", "line 2, column 11")

	release.Spec.HealthChecks[1].Succeeded = "self.data.done == 'yes'"
	must(t, hub().Create(t.Context(), release))
	p.create("1.0.0").works(v1alpha1.ReasonWaitingForWorkloads, "waiting for ConfigMap")
	p.onSpoke("patch", "configmap", p.name, "-p", `{"data": {"done": "yes"}}`)
	// The gate is closed, so the Deployment has no ready pod.
	p.reaches(v1alpha1.StateSucceeded, v1alpha1.ReasonRolledOut)
}
