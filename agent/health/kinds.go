package health

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pinion-fleet/pinion/agent/kubeobj"
)

var (
	deploymentKind            = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	statefulSetKind           = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	daemonSetKind             = schema.GroupKind{Group: "apps", Kind: "DaemonSet"}
	replicaSetKind            = schema.GroupKind{Group: "apps", Kind: "ReplicaSet"}
	controllerRevisionKind    = schema.GroupKind{Group: "apps", Kind: "ControllerRevision"}
	jobKind                   = schema.GroupKind{Group: "batch", Kind: "Job"}
	podKind                   = schema.GroupKind{Kind: "Pod"}
	replicationControllerKind = schema.GroupKind{Kind: "ReplicationController"}
	claimKind                 = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	namespaceKind             = schema.GroupKind{Kind: "Namespace"}
	storageClassKind          = schema.GroupKind{Group: "storage.k8s.io", Kind: "StorageClass"}
	crdKind                   = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
)

// typedKinds are those of client-go's kinds that a rule reads as a Go type.
var typedKinds = sets.New(
	deploymentKind, statefulSetKind, daemonSetKind, replicaSetKind, replicationControllerKind,
	jobKind, podKind, claimKind, controllerRevisionKind, storageClassKind,
)

// builtInWithHealth are the built-in kinds whose status says whether an add-on
// works. The rest have no status, or one that depends on the cluster's
// surroundings, such as a load balancer's address.
var builtInWithHealth = sets.New(
	deploymentKind, statefulSetKind, daemonSetKind, replicaSetKind, replicationControllerKind,
	jobKind, podKind, claimKind, namespaceKind, crdKind,
)

// affectsGoal reports whether objects of a kind can stand in the way of a goal.
// Those that cannot are not watched.
func affectsGoal(kind schema.GroupKind, goal Goal) bool {
	switch goal {
	case Deleted:
		return true
	case Completed:
		return runsToCompletion(kind) || kind == crdKind
	default:
		return builtInWithHealth.Has(kind) || !kubeobj.BuiltInGroups.Has(kind.Group)
	}
}

func runsToCompletion(kind schema.GroupKind) bool { return kind == jobKind || kind == podKind }
