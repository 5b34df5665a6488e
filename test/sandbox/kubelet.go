package sandbox

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/pinion-fleet/pinion/test/sandbox/internal/network"
	"github.com/pinion-fleet/pinion/test/sandbox/internal/simulate"
)

// serveLogs plays the kubelets of a spoke towards its API server, and returns their port.
func (s *Sandbox) serveLogs(sp *spoke) (int, error) {
	listener, err := tls.Listen("tcp", network.Loopback+":0", s.backend.serving)
	if err != nil {
		return 0, fmt.Errorf("serve the pods' logs: %w", err)
	}
	server := &http.Server{Handler: simulate.Logs(sp.client), ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }() // until it is closed
	s.onStop(server.Close)
	port := listener.Addr().(*net.TCPAddr).Port
	s.backend.kubeletPorts.Store(strconv.Itoa(port), true)
	return port, nil
}

// kubeletsOnly is the policy for Services, pods and nodes. It leads the nodes' address to serveLogs, and refuses the rest.
func (s *Sandbox) kubeletsOnly(address string) (target, refusal string) {
	host, port, _ := net.SplitHostPort(address) // both are empty if it is no address
	if _, served := s.backend.kubeletPorts.Load(port); served && host == simulate.NodeIP {
		return net.JoinHostPort(network.Loopback, port), ""
	}
	return network.RefuseAll(address)
}
