package agentaddon

import (
	"encoding/json"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"open-cluster-management.io/addon-framework/pkg/addonmanager/constants"
	worklisters "open-cluster-management.io/api/client/work/listers/work/v1"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/ocmconfig"
)

// workName is the agent's ManifestWork. Its manifests are far too few to need a second.
var workName = constants.DeployWorkNamePrefix(v1alpha1.AgentName) + "-0"

// The fields of the agent's Deployment that the klusterlet reports.
const (
	fieldVersion    = "Version"
	fieldGeneration = "Generation"
	fieldObserved   = "ObservedGeneration"
	fieldReplicas   = "Replicas"
	fieldUpdated    = "UpdatedReplicas"
	fieldReady      = "ReadyReplicas"
)

// feedbackRules ask for those fields. They spell out the API server's default, as
// addon-framework would otherwise see a difference, and patch every work at each start.
var feedbackRules = []workv1.ManifestConfigOption{{
	ResourceIdentifier: workv1.ResourceIdentifier{Group: "apps", Resource: "deployments", Namespace: "*", Name: v1alpha1.AgentName},
	FeedbackScrapeType: workv1.FeedbackPollType,
	FeedbackRules: []workv1.FeedbackRule{{Type: workv1.JSONPathsType, JsonPaths: []workv1.JsonPath{
		{Name: fieldVersion, Path: ".metadata.annotations." + strings.ReplaceAll(v1alpha1.AgentVersionAnnotation, ".", `\.`)},
		{Name: fieldGeneration, Path: ".metadata.generation"},
		{Name: fieldObserved, Path: ".status.observedGeneration"},
		{Name: fieldReplicas, Path: ".status.replicas"},
		{Name: fieldUpdated, Path: ".status.updatedReplicas"},
		{Name: fieldReady, Path: ".status.readyReplicas"},
	}}},
}}

// readFeedback returns the version of the Deployment that was reported, and
// whether its one pod is of that version and ready.
func readFeedback(feedback workv1.StatusFeedbackResult) (v v1alpha1.Version, ready bool) {
	number := map[string]int64{}
	for _, field := range feedback.Values {
		if field.Value.Integer != nil {
			number[field.Name] = *field.Value.Integer
		} else if field.Name == fieldVersion && field.Value.String != nil {
			v = v1alpha1.Version(*field.Value.String)
		}
	}
	return v, number[fieldObserved] >= number[fieldGeneration] && number[fieldReplicas] == 1 && number[fieldUpdated] == 1 && number[fieldReady] == 1
}

// workOf returns a cluster's work, which the caller must not change, or nil.
func workOf(works worklisters.ManifestWorkLister, cluster string) *workv1.ManifestWork {
	work, err := works.ManifestWorks(cluster).Get(workName)
	if err != nil || work.DeletionTimestamp != nil {
		return nil // a lister's only error is NotFound
	}
	return work
}

// workSummary is what a cluster's ManifestWork says. The zero value is no work.
type workSummary struct {
	// version is from the work's spec, which only the hub writes.
	version v1alpha1.Version
	// namespace is where the work puts the agent, and pod is the podDigest of its Deployment.
	namespace, pod string
	// applied is true once the klusterlet has applied the work as it is now.
	applied bool
	// problem says why the pod is not known to be ready; empty if it is.
	problem string
}

func (d workSummary) ready() bool { return d.version != "" && d.problem == "" }

// readWork sums up a work, which may be nil.
func readWork(work *workv1.ManifestWork) (d workSummary) {
	if work == nil {
		return d
	}
	deployment := manifestOf[appsv1.Deployment](work, "Deployment")
	d.version, d.namespace, d.pod = v1alpha1.Version(deployment.Annotations[v1alpha1.AgentVersionAnnotation]), deployment.Namespace, podDigest(deployment)
	switch applied := ocmconfig.Applied(work); {
	case applied == nil:
		d.problem = fmt.Sprintf("the klusterlet has not applied the ManifestWork %s. If this lasts, check the klusterlet", work.Name)
	case applied.Status != metav1.ConditionTrue:
		d.problem = fmt.Sprintf("the klusterlet cannot apply the ManifestWork %s: %s", work.Name, ocmconfig.WhyNotApplied(work, applied))
	default:
		d.applied = true
		d.problem = fmt.Sprintf("Deployment %s/%s has no ready pod of %s. If this lasts, check that pod's events and log", d.namespace, v1alpha1.AgentName, d.version)
		for _, manifest := range work.Status.ResourceStatus.Manifests {
			if v, ready := readFeedback(manifest.StatusFeedbacks); ready && v == d.version && manifest.ResourceMeta.Namespace == d.namespace {
				d.problem = ""
			}
		}
	}
	return d
}

// manifestOf returns a work's manifest of a kind, which is empty if it has none.
func manifestOf[T any](work *workv1.ManifestWork, kind string) *T {
	for _, manifest := range work.Spec.Workload.Manifests {
		var header metav1.TypeMeta
		if object := new(T); json.Unmarshal(manifest.Raw, &header) == nil && header.Kind == kind && json.Unmarshal(manifest.Raw, object) == nil {
			return object
		}
	}
	return new(T)
}
