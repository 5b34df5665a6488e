package klusterlet

import (
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/jsonpath"
	workv1 "open-cluster-management.io/api/work/v1"
)

var errMissing = errors.New("the object does not exist")

// wellKnown are the fields that a WellKnownStatus rule stands for, by kind.
var wellKnown = map[string][]workv1.JsonPath{
	"Deployment": {statusField("ReadyReplicas", "readyReplicas"), statusField("Replicas", "replicas"), statusField("AvailableReplicas", "availableReplicas")},
	"DaemonSet":  {statusField("NumberReady", "numberReady"), statusField("DesiredNumberScheduled", "desiredNumberScheduled"), statusField("NumberAvailable", "numberAvailable")},
	"Job":        {statusField("JobComplete", `conditions[?(@.type=="Complete")].status`), statusField("JobSucceeded", "succeeded")},
	"Pod":        {statusField("PodReady", `conditions[?(@.type=="Ready")].status`), statusField("PodPhase", "phase")},
}

func statusField(name, field string) workv1.JsonPath {
	return workv1.JsonPath{Name: name, Path: ".status." + field}
}

// statusOf returns a work's status, given a result for each of its manifests.
func statusOf(work *workv1.ManifestWork, results []result) workv1.ManifestWorkStatus {
	status := *work.Status.DeepCopy()
	before := status.ResourceStatus.Manifests
	status.ResourceStatus.Manifests = nil
	var unapplied, unavailable error
	for _, r := range results {
		m := workv1.ManifestCondition{ResourceMeta: r.meta}
		if i := slices.IndexFunc(before, func(old workv1.ManifestCondition) bool { return old.ResourceMeta == r.meta }); i >= 0 {
			m.Conditions = before[i].Conditions
		}
		missing := errMissing
		if r.live != nil {
			missing, m.StatusFeedbacks.Values = nil, feedback(configsOf(work, r.id()), r.live)
		}
		setCondition(&m.Conditions, workv1.ManifestApplied, work.Generation, r.err)
		setCondition(&m.Conditions, workv1.ManifestAvailable, work.Generation, missing)
		unapplied, unavailable = errors.Join(unapplied, r.err), errors.Join(unavailable, missing)
		status.ResourceStatus.Manifests = append(status.ResourceStatus.Manifests, m)
	}
	setCondition(&status.Conditions, workv1.WorkApplied, work.Generation, unapplied)
	setCondition(&status.Conditions, workv1.WorkAvailable, work.Generation, unavailable)
	return status
}

// setCondition makes a condition True, or False if there is an error against it.
func setCondition(conditions *[]metav1.Condition, kind string, generation int64, err error) {
	condition := metav1.Condition{Type: kind, Status: metav1.ConditionTrue, Reason: kind, ObservedGeneration: generation}
	if err != nil {
		condition.Status, condition.Reason, condition.Message = metav1.ConditionFalse, "Not"+kind, err.Error()
	}
	meta.SetStatusCondition(conditions, condition)
}

// feedback returns the fields that the first options with any rules ask for.
func feedback(configs []workv1.ManifestConfigOption, live *unstructured.Unstructured) (values []workv1.FeedbackValue) {
	i := slices.IndexFunc(configs, func(c workv1.ManifestConfigOption) bool { return len(c.FeedbackRules) > 0 })
	if i < 0 {
		return nil
	}
	for _, rule := range configs[i].FeedbackRules {
		paths := rule.JsonPaths
		if rule.Type == workv1.WellKnownStatusType {
			paths = wellKnown[live.GetKind()]
		}
		for _, p := range paths {
			if value, ok := scalarAt(live, p.Path); ok {
				values = append(values, workv1.FeedbackValue{Name: p.Name, Value: value})
			}
		}
	}
	return values
}

func scalarAt(live *unstructured.Unstructured, path string) (value workv1.FieldValue, ok bool) {
	query := jsonpath.New(path).AllowMissingKeys(true)
	if query.Parse("{"+path+"}") != nil {
		return value, false
	}
	found, err := query.FindResults(live.Object)
	if err != nil || len(found) == 0 || len(found[0]) == 0 {
		return value, false
	}
	switch v := found[0][0].Interface().(type) {
	case int64:
		return workv1.FieldValue{Type: workv1.Integer, Integer: &v}, true
	case string:
		return workv1.FieldValue{Type: workv1.String, String: &v}, true
	case bool:
		return workv1.FieldValue{Type: workv1.Boolean, Boolean: &v}, true
	default:
		return value, false
	}
}
