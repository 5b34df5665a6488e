// Package scale runs a large fleet against one real hub: kube-apiserver, etcd with
// fsync, and pinion-hub with its webhooks and production rights.
//
// The agents are the real ones, all in this process, each with its own watch and
// Lease. Only their clusters are not: a chart is installed the moment it is asked for.
// Counts of writes are the API server's own. It runs on Linux.
package scale
