// Package ocmbed runs OCM's own programs, already built, beside a sandbox. One of
// them listens on all interfaces, so they run only in a network namespace that has
// nothing but loopback. It needs Linux.
package ocmbed
