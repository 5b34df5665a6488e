package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/describe"
	"github.com/pinion-fleet/pinion/internal/hubclient"
	"github.com/pinion-fleet/pinion/internal/pinstate"
)

// clusterNodes is the structured output of pinion info --nodes.
type clusterNodes struct {
	Cluster string                `json:"cluster"`
	Nodes   []v1alpha1.NodeReport `json:"nodes"`
}

func (a *app) printNodes(ctx context.Context, hub *hubclient.Client, cluster string, pins []v1alpha1.AddOnPin, output format) error {
	nodes, err := hub.Nodes(ctx, cluster)
	if err != nil {
		return err
	}
	if output.structured() {
		return output.print(a.Out, clusterNodes{Cluster: cluster, Nodes: nodes})
	}
	fmt.Fprint(a.Out, nodesText(nodes, pins, output))
	return nil
}

// nodesText has a row for each node, a column for each add-on on any of them, and the account of each that is not at its target.
func nodesText(nodes []v1alpha1.NodeReport, pins []v1alpha1.AddOnPin, output format) string {
	type node = v1alpha1.NodeReport
	columns := []column[node]{
		{"NODE", func(n node) string { return n.Name }},
		{"STATUS", nodeStatus},
		{"ETCD", func(n node) string { return string(n.Etcd) }},
		{"KUBELET", func(n node) string { return n.Kubelet }},
		{"RUNTIME", func(n node) string { return n.Runtime }},
		{"KERNEL", func(n node) string { return n.Kernel }},
		{"OS", func(n node) string { return n.OS }},
	}
	var all []v1alpha1.NodeAddOn
	for i := range nodes {
		all = append(all, nodes[i].AddOns...)
	}
	names := distinct(all, func(a v1alpha1.NodeAddOn) string { return a.Name })
	for _, name := range names {
		columns = append(columns, column[node]{strings.ToUpper(name), func(n node) string { return nodeAddOnCell(n.AddOns, name, output) }})
	}
	var notes []string
	for i := range pins {
		if p := &pins[i]; slices.Contains(names, p.Name) && !pinstate.AtTarget(p) {
			notes = append(notes, p.Name+": "+describe.Report(p))
		}
	}
	return table(nodes, columns) + paragraph(notes)
}

func nodeStatus(n v1alpha1.NodeReport) string {
	status := "NotReady"
	if n.Ready {
		status = "Ready"
	}
	if n.Cordoned {
		status += ",Cordoned"
	}
	return status
}

// nodeAddOnCell shows the images where the version is not known, and beside it with -o wide.
func nodeAddOnCell(addOns []v1alpha1.NodeAddOn, name string, output format) string {
	i := slices.IndexFunc(addOns, func(a v1alpha1.NodeAddOn) bool { return a.Name == name })
	if i < 0 {
		return ""
	}
	a := addOns[i]
	text := string(a.Version)
	if text == "" || output == formatWide {
		text += " " + strings.Join(a.Images, ",")
	}
	switch {
	case a.State != v1alpha1.NodeUpToDate:
		text += " (" + string(a.State) + ")"
	case !a.Ready:
		text += " (NotReady)"
	}
	return strings.Join(strings.Fields(text), " ")
}
