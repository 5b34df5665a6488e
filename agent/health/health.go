package health

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// Goal is the state that objects are expected to reach.
type Goal int

const (
	// RolledOut is for just after an apply: every workload runs its spec and
	// is ready, and every Job has completed.
	RolledOut Goal = iota
	// Healthy is for an add-on at rest. It is RolledOut, except that Jobs and
	// Pods may have been cleaned up, and that the workloads which custom
	// resources own count too.
	Healthy
	// Completed is for Helm hooks: Jobs and Pods ran to completion and CRDs
	// are established. Other kinds pass at once.
	Completed
	// Deleted is met when none of the objects exists.
	Deleted
)

// Level says how far objects are from their goal. A higher level is worse.
type Level int

const (
	// Met means that the goal is reached.
	Met Level = iota
	// Progressing means that it is not, and nothing is known to be wrong.
	Progressing
	// Troubled means that a pod or object shows a problem that may heal, or
	// that the rollout waits for someone to act.
	Troubled
	// Failed means that waiting cannot help.
	Failed
)

// Report is the diagnosis on a set of objects.
type Report struct {
	// Level is that of the worst object.
	Level Level
	// Unknown is set when an object could not be read and no other is known to
	// be Troubled or Failed. Level is then Progressing, and says nothing about
	// the add-on's health.
	Unknown bool
	// Message names the worst few objects, each with its pod and cause, and
	// counts the rest. It fits a status, and is empty when Level is Met.
	Message string
	// StuckPods are unready pods of an earlier revision that hold up a
	// StatefulSet's rolling update until someone deletes them.
	StuckPods []StuckPod
	// Unmet are the objects that have not reached the goal, and Workloads those
	// that keep pods running. Both are sorted.
	Unmet     []kubeobj.Ref
	Workloads []Workload
	// WorkloadCluster is the Cluster API Cluster among the objects. It is nil unless exactly one could be read.
	WorkloadCluster *v1alpha1.WorkloadCluster
}

// StuckPod identifies a pod to delete. The replacement takes the same name, so
// UID must be a precondition of the delete.
type StuckPod struct {
	Namespace string
	Name      string
	UID       types.UID
}
