package v1alpha1

import (
	"fmt"
	"regexp"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
)

// DiskSize is an amount of disk space with its unit: M, G, T, Mi, Gi or Ti.
// +kubebuilder:validation:MaxLength=12
// +kubebuilder:validation:XValidation:rule="self.matches('^[1-9][0-9]{0,5}([.][0-9]{1,3})?[MGT]i?$')",message="must be a size such as 500Mi or 1.5Gi"
type DiskSize string

// diskSize is narrower than a Kubernetes quantity, in which 500m is half a byte.
var diskSize = regexp.MustCompile(`^[1-9][0-9]{0,5}([.][0-9]{1,3})?[MGT]i?$`)

// Bytes returns the size in bytes.
func (s DiskSize) Bytes() (int64, error) {
	if !diskSize.MatchString(string(s)) {
		return 0, fmt.Errorf("%q is not a size: write one such as 500Mi or 1.5Gi", s)
	}
	quantity, err := resource.ParseQuantity(string(s))
	return quantity.Value(), err
}

// NodeQueryLifetime is how long the hub keeps an order with listNodes that its maker has not deleted.
const NodeQueryLifetime = 5 * time.Minute

// NodeQuery asks for a page of a cluster's nodes, in the order of their names.
type NodeQuery struct {
	// after is the last node of the previous page; absent for the first page.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	After string `json:"after,omitempty"`
}

// MaxNodesPerPage bounds a NodePage.
const MaxNodesPerPage = 500

// NodePage is some of a cluster's nodes.
type NodePage struct {
	// items are in the order of their names.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=500
	Items []NodeReport `json:"items,omitempty"`

	// more is true if other nodes follow these.
	// +optional
	More bool `json:"more,omitempty"`
}

// NodeReport is what runs on one node.
type NodeReport struct {
	// name is the node's name.
	// +required
	Name string `json:"name"`

	// ready is true if the node is Ready.
	// +required
	Ready bool `json:"ready"`

	// cordoned is true if it takes no new pods.
	// +optional
	Cordoned bool `json:"cordoned,omitempty"`

	// etcd is Up or Down for a member of etcd, and absent for any other node.
	// +optional
	Etcd MemberState `json:"etcd,omitempty"`

	// kubelet is the kubelet's version.
	// +optional
	Kubelet string `json:"kubelet,omitempty"`

	// runtime is the container runtime and its version.
	// +optional
	Runtime string `json:"runtime,omitempty"`

	// kernel is the kernel's version.
	// +optional
	Kernel string `json:"kernel,omitempty"`

	// os is the operating system and its version.
	// +optional
	OS string `json:"os,omitempty"`

	// addOns are the pinned add-ons with disruption: Nodes that run there.
	// +optional
	// +listType=atomic
	AddOns []NodeAddOn `json:"addOns,omitempty"`
}

// MemberState says whether a member of etcd counts towards its quorum.
// +kubebuilder:validation:Enum=Up;Down
type MemberState string

// The states of a member.
const (
	MemberUp   MemberState = "Up"
	MemberDown MemberState = "Down"
)

// NodeAddOn is an add-on on one node.
type NodeAddOn struct {
	// name is the add-on's name.
	// +required
	Name string `json:"name"`

	// version is the one that its pods there belong to. It is absent if the agent
	// cannot be sure, as after two unfinished upgrades in a row.
	// +optional
	Version Version `json:"version,omitempty"`

	// images are those of its pods there.
	// +optional
	// +listType=atomic
	Images []string `json:"images,omitempty"`

	// ready is true if it has pods there, and all are ready.
	// +required
	Ready bool `json:"ready"`

	// state is UpToDate, Outdated, Upgrading or LeftOut.
	// +required
	State NodeState `json:"state"`
}

// NodeState is where a node stands in an add-on's node-by-node upgrade.
// +kubebuilder:validation:Enum=UpToDate;Outdated;Upgrading;LeftOut
type NodeState string

// The states of a node.
const (
	NodeUpToDate  NodeState = "UpToDate"
	NodeOutdated  NodeState = "Outdated"
	NodeUpgrading NodeState = "Upgrading"
	NodeLeftOut   NodeState = "LeftOut"
)
