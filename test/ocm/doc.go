// Package ocm runs Pinion beside OCM's real hub controllers and klusterlet.
//
// It needs Linux, a folder of OCM's binaries and klusterlet chart in OCM_BIN and
// OCM's manifests folder in OCM_MANIFESTS; without them every test is skipped. The
// klusterlet's own test also needs an earlier version in OCM_EARLIER_BIN. One of OCM's
// servers listens on all interfaces, so the suite runs itself in a network
// namespace that has only loopback.
package ocm
