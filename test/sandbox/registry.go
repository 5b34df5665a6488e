package sandbox

import (
	"fmt"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/google/go-containerregistry/pkg/registry"

	"github.com/pinion-fleet/pinion/test/sandbox/internal/network"
)

const readHeaderTimeout = 10 * time.Second

// startRegistry serves an OCI registry from memory.
func (s *Sandbox) startRegistry() error {
	file, err := s.openLog("registry")
	if err != nil {
		return err
	}
	logger := log.New(file, "", log.LstdFlags|log.Lmicroseconds)
	handler := registry.New(registry.Logger(logger))
	if s.opts.RegistryMiddleware != nil {
		handler = s.opts.RegistryMiddleware(handler)
	}
	listener, err := net.Listen("tcp", network.Loopback+":0")
	if err != nil {
		return fmt.Errorf("start the registry: %w", err)
	}
	server := &http.Server{Handler: handler, ErrorLog: logger, ReadHeaderTimeout: readHeaderTimeout}
	go func() { _ = server.Serve(listener) }() // returns when closed
	s.onStop(server.Close)
	s.registry = "oci://" + listener.Addr().String() + "/charts"
	return nil
}
