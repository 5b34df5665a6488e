// Package nodes replaces the outdated pods of an add-on's DaemonSets one node at
// a time: check, cordon, drain, replace, wait for health, uncordon.
//
// A walk keeps no state of its own. Which nodes are left is read from their
// pods, so a walk can resume after a crash, and a walk back visits only the
// nodes that were changed. A node is marked in the same write that cordons it,
// and only a marked node is ever uncordoned. Of all the walks of one Cluster, at
// most one is at work on a node at any time. The agent's own pod is never evicted.
// Unless that check is waived, no pod is replaced on a node that etcd's quorum depends on.
package nodes

import (
	"context"
	"sync"

	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// Cluster is the nodes of one cluster. It is safe for concurrent use.
type Cluster struct {
	// Client must not be cached.
	Client    client.Client
	Clientset kubernetes.Interface

	// turn is held by the walk that is at work on a node.
	turn sync.Mutex

	mu sync.Mutex // guards positions
	// positions has an entry for each walk that runs, by its add-on. Only reports read it.
	positions map[string]position
}

// Walk is one pass over the nodes that run an add-on.
type Walk struct {
	AddOn string
	// DaemonSets have been applied, with the update strategy OnDelete.
	DaemonSets []kubeobj.Ref
	// Back undoes an unsuccessful walk: in the opposite order, and held up
	// by no finding but EtcdQuorum, nor by unhealthy pods on other nodes.
	Back bool
	// MinFreeDisk is empty if the release states no need.
	MinFreeDisk v1alpha1.DiskSize
	Supervisor
}

// Supervisor is what the step does for a walk. Its methods fail only when ctx ends.
type Supervisor interface {
	// Care returns the pin's latest waivers and mode, and a channel that is closed when
	// they may have changed.
	Care(ctx context.Context) (v1alpha1.Care, <-chan struct{}, error)
	// OnlyLeftOutRemain reports whether, when last reported, only nodes that are left out remained.
	OnlyLeftOutRemain() bool
	// WindowOpen reports whether the cluster may change now.
	WindowOpen() bool
	// Report reports how the walk stands.
	Report(ctx context.Context, status Status) error
	// RestartTimeout gives the step its whole timeout afresh.
	RestartTimeout(ctx context.Context) error
}

// Status is how a walk stands.
type Status struct {
	Reason  v1alpha1.Reason
	Message string
	// Nodes is zero until they have been counted.
	Nodes v1alpha1.NodeProgress
	// Findings are those that hold the walk up, if any do.
	Findings *v1alpha1.Findings
	// Suspended is true during a wait that does not count towards the timeout.
	Suspended bool
}
