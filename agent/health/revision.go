package health

import (
	"encoding/json"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// revision is one pod template that a workload has had: a Deployment's
// ReplicaSet or a DaemonSet's ControllerRevision.
type revision struct {
	metav1.ObjectMeta
	// template is nil for a revision that is only kept as history.
	template *corev1.PodTemplateSpec
	// problem is why its pods cannot be created.
	problem diagnosis
}

// hasTemplate reports whether this is the revision of the given template. Comparing
// templates, as the controllers do, is right however far the watch on revisions
// lags; revision numbers are not, because a rollback renumbers them.
func (r *revision) hasTemplate(template *corev1.PodTemplateSpec) bool {
	return r.template != nil && equality.Semantic.DeepEqual(withoutHash(*r.template), withoutHash(*template))
}

func withoutHash(template corev1.PodTemplateSpec) corev1.PodTemplateSpec {
	template.ObjectMeta = *template.ObjectMeta.DeepCopy()
	delete(template.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
	return template
}

func revisionOfReplicaSet(set *appsv1.ReplicaSet) *revision {
	r := &revision{ObjectMeta: set.ObjectMeta, problem: replicaSetProblem(set)}
	if replicas(set.Spec.Replicas) > 0 || set.Status.Replicas > 0 {
		r.template = set.Spec.Template.DeepCopy()
	}
	return r
}

func revisionOfHistory(history *appsv1.ControllerRevision) (*revision, error) {
	var patch struct {
		Spec struct {
			Template *corev1.PodTemplateSpec `json:"template"`
		} `json:"spec"`
	}
	if err := json.Unmarshal(history.Data.Raw, &patch); err != nil {
		return nil, fmt.Errorf("decode ControllerRevision %s: %w", history.Name, err)
	}
	return &revision{ObjectMeta: history.ObjectMeta, template: patch.Spec.Template}, nil
}
