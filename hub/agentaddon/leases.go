package agentaddon

import (
	"cmp"
	"sync"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/types"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/version"
)

// leaseStatus is what a cluster's Lease says.
type leaseStatus struct {
	// version is that of the last process to hold the Lease; empty if none has.
	version v1alpha1.Version
	// steady is true if that one process has renewed it twice, and at least once
	// since the work was applied. Neither the process that a rollout replaced
	// nor one that crashes after its first heartbeat is steady.
	steady bool
}

// leaseTracker follows each agent's Lease in memory, by the order of events and
// without a clock. The zero value is ready, and safe for concurrent use.
type leaseTracker struct {
	mu       sync.Mutex // guards clusters and what they point to
	clusters map[string]*leaseState
}

type leaseState struct {
	leaseStatus
	holder string
	// pod is the podDigest that the holder runs under; empty until that is known.
	pod string
	// applied is the last work seen applied; zero while the present one is not.
	applied workRevision
}

type workRevision struct {
	uid        types.UID
	generation int64
}

func (tracker *leaseTracker) stateOf(cluster string) *leaseState {
	if tracker.clusters == nil {
		tracker.clusters = map[string]*leaseState{}
	}
	if tracker.clusters[cluster] == nil {
		tracker.clusters[cluster] = &leaseState{}
	}
	return tracker.clusters[cluster]
}

// observe notes a write to a Lease, and reports whether that changed its status. Only a process's first two renewals do,
// so the rest cause no reconcile.
// pod is asked about a new process, and returns the podDigest that it was started
// with, or "" if that is not known.
func (tracker *leaseTracker) observe(lease *coordinationv1.Lease, pod func() string) bool {
	tracker.mu.Lock()
	defer tracker.mu.Unlock()
	state := tracker.stateOf(lease.Namespace)
	before := state.leaseStatus
	if holder := *cmp.Or(lease.Spec.HolderIdentity, new("")); holder != state.holder {
		state.holder, state.pod, state.leaseStatus = holder, pod(), leaseStatus{version: versionOf(lease)}
	} else {
		state.steady = state.applied != workRevision{}
	}
	return state.leaseStatus != before
}

// versionOf returns the version in a Lease, or "" if the cluster wrote something else.
func versionOf(lease *coordinationv1.Lease) v1alpha1.Version {
	v, err := version.Parse(lease.Annotations[v1alpha1.AgentVersionAnnotation])
	if err != nil {
		return ""
	}
	return v
}

// statusOf returns the status of a cluster's Lease, given its work if that is
// applied, and the podDigest in that work.
func (tracker *leaseTracker) statusOf(cluster string, applied *workv1.ManifestWork, pod string) leaseStatus {
	var revision workRevision
	if applied != nil {
		revision = workRevision{applied.UID, applied.Generation}
	}
	tracker.mu.Lock()
	defer tracker.mu.Unlock()
	state := tracker.stateOf(cluster)
	if state.applied != revision {
		state.applied, state.steady = revision, false
	}
	if applied != nil && state.pod == "" {
		state.pod = pod
	}
	// After a change of configuration alone, the outgoing process has the right
	// version, and may go on renewing the Lease for its whole grace period.
	return leaseStatus{version: state.version, steady: state.steady && state.pod == pod}
}

func (tracker *leaseTracker) forget(cluster string) {
	tracker.mu.Lock()
	defer tracker.mu.Unlock()
	delete(tracker.clusters, cluster)
}
