package view

import (
	"slices"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/version"
)

// maxNodes bounds a graph, so that it can be read.
const maxNodes = 12

// Graph is the upgrade paths between releases.
type Graph struct {
	// Nodes are lowest first: of the releases that clusters run, and then of the rest, the highest.
	Nodes []Release `json:"nodes"`
	// Edges lead from each node to the nearest and the furthest that it upgrades to directly. None leads to a deprecated one.
	Edges []Edge `json:"edges"`
}

// Edge is one hop, between nodes by their index.
type Edge struct {
	From int `json:"from"`
	To   int `json:"to"`
}

// graphOf takes releases lowest first.
func graphOf(releases []*v1alpha1.AddOnRelease, running map[v1alpha1.Version]int) Graph {
	g := Graph{Nodes: []Release{}, Edges: []Edge{}}
	for _, r := range slices.Backward(releases) {
		g.Nodes = append(g.Nodes, releaseOf(r, running))
	}
	if len(g.Nodes) > maxNodes {
		// The highest stays, as it is where the paths lead.
		slices.SortStableFunc(g.Nodes[1:], func(a, b Release) int { return min(b.Clusters, 1) - min(a.Clusters, 1) })
		g.Nodes = g.Nodes[:maxNodes]
	}
	slices.SortFunc(g.Nodes, func(a, b Release) int { return version.Compare(a.Version, b.Version) })
	for from := range g.Nodes {
		var edges []Edge
		for to := from + 1; to < len(g.Nodes); to++ {
			if version.In(g.Nodes[from].Version, g.Nodes[to].UpgradeFrom) && !g.Nodes[to].Deprecated {
				edges = append(edges[:min(len(edges), 1)], Edge{from, to})
			}
		}
		g.Edges = append(g.Edges, edges...)
	}
	return g
}
