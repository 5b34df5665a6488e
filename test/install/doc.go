// Package install tests Pinion's chart, its certificates and its removal against
// real API servers.
//
// A sandbox's spoke is a bare cluster with simulated nodes, so one stands for the
// hub here. Its pods run nothing and its Services answer nothing: to the API
// server, Pinion's hub is always down. Package node runs the real pods.
package install
