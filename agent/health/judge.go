package health

import (
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/internal/message"
)

// snapshot is all that is needed to judge one object.
type snapshot struct {
	// object is the last state seen, or nil if it was never seen.
	object metav1.Object
	// gone is set when the object does not exist now.
	gone bool
	// specWritten is when a writer of the spec last changed the object, to the
	// second. It is zero if the object does not record that.
	specWritten time.Time
	// pods and revisions match a workload's selector. Some may have another owner.
	pods      []*corev1.Pod
	revisions []*revision
	// class is a pending claim's StorageClass, or nil if there is none.
	class *storagev1.StorageClass
	// rule is the release's own for this kind, if it has one. object is then unstructured.
	rule rule
}

// judge gives the diagnosis on one object.
func judge(o kubeobj.Ref, s snapshot, goal Goal) diagnosis {
	switch {
	case goal == Deleted:
		return judgeDeletion(s)
	case s.gone || s.object.GetDeletionTimestamp() != nil:
		return judgeMissing(o, s, goal)
	}
	switch object := s.object.(type) {
	case *appsv1.Deployment:
		return judgeDeployment(object, s.revisions, s.pods)
	case *appsv1.StatefulSet:
		return judgeStatefulSet(object, s.pods)
	case *appsv1.DaemonSet:
		return judgeDaemonSet(object, s.revisions, s.pods)
	case *appsv1.ReplicaSet:
		return judgeReplicaSet(object, s.specWritten, s.pods)
	case *corev1.ReplicationController:
		return judgeReplicaSet(asReplicaSet(object), s.specWritten, s.pods)
	case *batchv1.Job:
		return judgeJob(object, s.pods)
	case *corev1.Pod:
		return judgeBarePod(object, s.specWritten, goal)
	case *corev1.PersistentVolumeClaim:
		return judgeClaim(object, s.class)
	case *apiextensionsv1.CustomResourceDefinition:
		return judgeCRD(object)
	case *unstructured.Unstructured:
		if s.rule != nil {
			return s.rule(object)
		}
		return judgeByConvention(object)
	default:
		return unreadable(fmt.Errorf("no rule for %T", object))
	}
}

func judgeDeletion(s snapshot) diagnosis {
	switch {
	case s.gone:
		return diagnosis{}
	case s.object.GetDeletionTimestamp() == nil:
		return progressing("still exists")
	case len(s.object.GetFinalizers()) > 0:
		return progressing("is terminating, held by %s", message.List(s.object.GetFinalizers(), maxOffenders))
	default:
		return progressing("is terminating")
	}
}

// judgeMissing judges an object that should exist, but is missing or on its
// way out. That is in order only for work that has finished.
func judgeMissing(o kubeobj.Ref, s snapshot, goal Goal) diagnosis {
	if goal == Healthy && runsToCompletion(o.GVK().GroupKind()) {
		return diagnosis{}
	}
	if job, ok := s.object.(*batchv1.Job); ok {
		v := judgeJob(job, s.pods)
		if finished(job) && (v.level == Failed || job.Spec.TTLSecondsAfterFinished != nil) {
			return v
		}
	}
	if s.gone {
		return progressing("does not exist")
	}
	return progressing("is terminating")
}
