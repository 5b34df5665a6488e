// Package hostprogram runs the script of examples/host-program, as its chart renders it, on a
// folder that stands for the host. The host's systemd is a stand-in that records restarts.
package hostprogram
