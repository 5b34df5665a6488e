package network

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/netip"
)

// Policy decides on a connection to host:port. It returns the address to dial,
// or else the reason for a refusal.
type Policy func(address string) (target, refusal string)

// RefuseAll is the Policy for Services, pods and nodes, whose addresses are made up.
func RefuseAll(string) (target, refusal string) {
	return "", "Pods in a sandbox are simulated and serve nothing"
}

// LoopbackOnly is a Policy that keeps connections on this machine. It resolves no names.
func LoopbackOnly(address string) (target, refusal string) {
	if host, port, err := net.SplitHostPort(address); err == nil {
		if host == "localhost" {
			host = Loopback
		}
		if ip, err := netip.ParseAddr(host); err == nil && ip.IsLoopback() {
			return net.JoinHostPort(host, port), ""
		}
	}
	return "", "A sandbox reaches loopback addresses only"
}

// Egress is an HTTP CONNECT proxy for an API server's egress selector.
type Egress struct {
	// URL is where the proxy listens.
	URL  string
	stop func()
}

// NewEgress starts a proxy, which the caller must close.
func NewEgress(config *tls.Config, policy Policy) (*Egress, error) {
	listener, err := tls.Listen("tcp", Loopback+":0", config)
	if err != nil {
		return nil, fmt.Errorf("start the egress proxy: %w", err)
	}
	stop := serve(listener, func(ctx context.Context, conn net.Conn) { tunnel(ctx, conn, policy) })
	return &Egress{URL: "https://" + listener.Addr().String(), stop: stop}, nil
}

// Close stops the proxy and drops its connections.
func (e *Egress) Close() { e.stop() }

// tunnel writes the status line itself, because that line is the only part of a
// refusal that the API server shows to the user.
func tunnel(ctx context.Context, conn net.Conn, policy Policy) {
	// The client sends nothing more until it is answered, so the buffer hides nothing.
	request, err := http.ReadRequest(bufio.NewReader(conn))
	if err != nil || request.Method != http.MethodConnect {
		return
	}
	answer := func(code int, reason string) { fmt.Fprintf(conn, "HTTP/1.1 %d %s\r\n\r\n", code, reason) }
	address, refusal := policy(request.RequestURI)
	if refusal != "" {
		answer(http.StatusForbidden, refusal)
		return
	}
	target, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		answer(http.StatusBadGateway, err.Error())
		return
	}
	answer(http.StatusOK, "OK")
	splice(conn, target)
}
