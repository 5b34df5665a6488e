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

// heard is what a cluster's Lease says.
type heard struct {
	// version is that of the last process to hold the Lease; empty if none has.
	version v1alpha1.Version
	// steady is true if that one process has renewed it twice, and at least once
	// since the work was applied. Neither the process that a rollout replaced
	// nor one that crashes after its first heartbeat is steady.
	steady bool
}

// hearing follows each agent's Lease in memory, by the order of events and
// without a clock. The zero value is ready, and safe for concurrent use.
type hearing struct {
	mu       sync.Mutex // guards clusters and what they point to
	clusters map[string]*ear
}

type ear struct {
	heard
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

func (h *hearing) ear(cluster string) *ear {
	if h.clusters == nil {
		h.clusters = map[string]*ear{}
	}
	if h.clusters[cluster] == nil {
		h.clusters[cluster] = &ear{}
	}
	return h.clusters[cluster]
}

// renewed takes note of a write to a Lease, and reports whether it is news. All
// but the first two heartbeats of a process are not, and cost a map look-up.
// pod is asked about a new process, and returns the podDigest that it was started
// with, or "" if that is not known.
func (h *hearing) renewed(lease *coordinationv1.Lease, pod func() string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	e := h.ear(lease.Namespace)
	before := e.heard
	if holder := *cmp.Or(lease.Spec.HolderIdentity, new("")); holder != e.holder {
		e.holder, e.pod, e.heard = holder, pod(), heard{version: versionOf(lease)}
	} else {
		e.steady = e.applied != workRevision{}
	}
	return e.heard != before
}

// versionOf returns the version in a Lease, or "" if the cluster wrote something else.
func versionOf(lease *coordinationv1.Lease) v1alpha1.Version {
	v, err := version.Parse(lease.Annotations[v1alpha1.AgentVersionAnnotation])
	if err != nil {
		return ""
	}
	return v
}

// of returns what has been heard from a cluster, given its work if that is
// applied, and the podDigest in that work.
func (h *hearing) of(cluster string, applied *workv1.ManifestWork, pod string) heard {
	var revision workRevision
	if applied != nil {
		revision = workRevision{applied.UID, applied.Generation}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	e := h.ear(cluster)
	if e.applied != revision {
		e.applied, e.steady = revision, false
	}
	if applied != nil && e.pod == "" {
		e.pod = pod
	}
	// After a change of configuration alone, the outgoing process has the right
	// version, and may go on renewing the Lease for its whole grace period.
	return heard{version: e.version, steady: e.steady && e.pod == pod}
}

func (h *hearing) forget(cluster string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.clusters, cluster)
}
