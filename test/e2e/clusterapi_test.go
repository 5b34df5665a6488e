package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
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
		"infrastructure/docker/config/crd/bases/infrastructure.cluster.x-k8s.io_dockerclusters.yaml",
		"infrastructure/docker/config/crd/bases/infrastructure.cluster.x-k8s.io_dockermachinetemplates.yaml",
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
	capiMachine      = "infrastructure.cluster.x-k8s.io/DockerMachineTemplate"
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
	must(w.t, spoke(w.cluster).List(w.t.Context(), &list, client.InNamespace(w.name)))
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
		rolling.Status, rolling.Reason, rolling.Message, status["upToDateReplicas"] = metav1.ConditionTrue, "RollingOut", rollingOut, 1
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
		w.reports(capiWorkers, generation, "Rolling out 2 not up-to-date replicas")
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
