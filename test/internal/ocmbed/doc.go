// Package ocmbed runs OCM's own programs, already built, beside a sandbox. One of
// them listens on all interfaces, so they run only in a network namespace that has
// nothing but loopback. It needs Linux.
//
// The hub's controllers run with admin rights and no operator. Each spoke gets OCM's klusterlet
// chart (join.go), and a small kubelet runs the pods of its operator and agents as real
// processes (kubelet.go), each in a root folder of its own and under its own account (container.go).
package ocmbed
