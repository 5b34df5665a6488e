package nodes

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubectl/pkg/util/podutils"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/agent/safety"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// maxPageBytes keeps a page, as JSON, well within what the hub can store in one object.
const maxPageBytes = 512 << 10

// position is where a walk is.
type position struct {
	// node is empty between two nodes.
	node    string
	leftOut []string
}

func (c *Cluster) notePosition(addOn string, p position) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.positions == nil {
		c.positions = map[string]position{}
	}
	c.positions[addOn] = p
}

func (c *Cluster) forgetPosition(addOn string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.positions, addOn)
}

func (c *Cluster) positionOf(addOn string) (p position, walking bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p, walking = c.positions[addOn]
	return p, walking
}

// Walking reports whether an add-on's walk runs now.
func (c *Cluster) Walking(addOn string) bool {
	_, walking := c.positionOf(addOn)
	return walking
}

// Software is an installed add-on whose DaemonSets are upgraded node by node.
type Software struct {
	AddOn string
	// Objects are all of the add-on's.
	Objects []kubeobj.Ref
	// UpToDate is the version of the pods that run their DaemonSet's template, and Outdated that of the others.
	// Each is empty if it is not known.
	UpToDate, Outdated v1alpha1.Version
	// Redact takes the add-on's secrets out of a text.
	Redact func(string) string
	// HasSecretValues is true if a revision has values that the hub did not send. Redact knows
	// only those of the installed one, and so the images of any other must not be reported.
	HasSecretValues bool
}

// List returns a page of the cluster's nodes, with the software on each. It changes nothing.
func (c *Cluster) List(ctx context.Context, query v1alpha1.NodeQuery, software []Software) (*v1alpha1.NodePage, error) {
	members, err := safety.EtcdMembers(ctx, c.Client)
	if err != nil {
		return nil, err
	}
	var reports []v1alpha1.NodeReport
	if err := kubeobj.ForEach(ctx, c.Client, &corev1.NodeList{}, func(n *corev1.Node) {
		if n.Name > query.After {
			reports = append(reports, reportOn(n, members.State(n.Name)))
		}
	}); err != nil {
		return nil, fmt.Errorf("list nodes: %w", err)
	}
	for _, s := range software {
		daemons, err := c.daemonsByNode(ctx, s.Objects)
		if err != nil {
			return nil, err
		}
		at, _ := c.positionOf(s.AddOn)
		for i := range reports {
			if r := &reports[i]; len(daemons[r.Name]) > 0 || at.node == r.Name {
				r.AddOns = append(r.AddOns, s.on(r.Name, daemons[r.Name], at))
			}
		}
	}
	return firstPage(reports), nil
}

func reportOn(n *corev1.Node, member v1alpha1.MemberState) v1alpha1.NodeReport {
	info := &n.Status.NodeInfo
	return v1alpha1.NodeReport{
		Name: n.Name, Ready: kubeobj.NodeReady(n), Cordoned: n.Spec.Unschedulable, Etcd: member,
		Kubelet: info.KubeletVersion, Runtime: info.ContainerRuntimeVersion, Kernel: info.KernelVersion, OS: info.OSImage,
	}
}

// daemonsByNode passes over a DaemonSet that a step has yet to create, or that someone has deleted.
func (c *Cluster) daemonsByNode(ctx context.Context, objects []kubeobj.Ref) (map[string][]safety.Daemon, error) {
	byNode := map[string][]safety.Daemon{}
	for _, o := range objects {
		if !o.IsDaemonSet() {
			continue
		}
		l, err := c.listDaemonPods(ctx, []kubeobj.Ref{o})
		if client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		for _, set := range l {
			for _, d := range set.daemons {
				byNode[d.Node] = append(byNode[d.Node], d)
			}
		}
	}
	return byNode, nil
}

// on sums up the add-on's pods on one node. One outdated pod makes the node outdated.
func (s Software) on(node string, daemons []safety.Daemon, at position) v1alpha1.NodeAddOn {
	report := v1alpha1.NodeAddOn{Name: s.AddOn, State: v1alpha1.NodeUpToDate}
	if len(daemons) > 0 {
		report.Version, report.Ready = s.UpToDate, true
	}
	for _, d := range daemons {
		if !d.UpToDate {
			report.Version, report.State = s.Outdated, v1alpha1.NodeOutdated
		}
		report.Ready = report.Ready && podutils.IsPodReady(d.Pod)
		if s.HasSecretValues && (!d.UpToDate || s.UpToDate == "") {
			continue
		}
		for _, container := range slices.Concat(d.Pod.Spec.Containers, d.Pod.Spec.InitContainers) {
			if image := s.Redact(container.Image); !slices.Contains(report.Images, image) {
				report.Images = append(report.Images, image)
			}
		}
	}
	switch {
	case at.node == node:
		report.State = v1alpha1.NodeUpgrading
	case slices.Contains(at.leftOut, node):
		report.State = v1alpha1.NodeLeftOut
	}
	return report
}

// firstPage returns as many of the nodes as fit, by name, and at least one.
func firstPage(reports []v1alpha1.NodeReport) *v1alpha1.NodePage {
	slices.SortFunc(reports, func(a, b v1alpha1.NodeReport) int { return cmp.Compare(a.Name, b.Name) })
	size := 0
	for i := range reports {
		text, _ := json.Marshal(&reports[i]) // it has only strings and booleans
		size += len(text)
		if i == v1alpha1.MaxNodesPerPage || (i > 0 && size > maxPageBytes) {
			return &v1alpha1.NodePage{Items: reports[:i], More: true}
		}
	}
	return &v1alpha1.NodePage{Items: reports}
}
