// Package buildinfo says which version of Pinion a program is.
package buildinfo

// Version is a semantic version without a leading "v". A build may override it
// with -ldflags "-X github.com/pinion-fleet/pinion/internal/buildinfo.Version=...".
var Version = "0.1.0"
