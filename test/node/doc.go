// Package node tests Pinion's chart and images on one node with a real kubelet
// and containerd. The node is both the hub and its one managed cluster.
//
// Only `make test-node` runs it, as root, inside namespaces that have no route
// out and that end with the test. Anywhere else it is skipped.
package node
