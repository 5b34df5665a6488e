// Package loopback tells whether a host is this machine, and so may be reached without TLS.
//
// It resolves no names, so admission and the client that later dials give the same answer.
package loopback

import (
	"net/netip"
	"strings"
)

// Is reports whether host is localhost or a loopback address. The host has no
// port or brackets, as url.URL.Hostname gives it.
func Is(host string) bool {
	if address, err := netip.ParseAddr(host); err == nil {
		return address.IsLoopback()
	}
	return strings.ToLower(host) == "localhost"
}
