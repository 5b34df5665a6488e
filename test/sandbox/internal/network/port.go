// Package network is a sandbox's plumbing: reserved ports, links that can be
// cut, and the proxy that confines API servers. Nothing in it listens on or
// dials any address but loopback.
package network

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
)

// Loopback is the address that everything listens on.
const Loopback = "127.0.0.1"

// Ports are drawn from below the ephemeral ranges of Linux and macOS, so that
// no outgoing connection takes one while its server is down.
const (
	firstPort    = 20000
	portCount    = 10000
	portAttempts = 100
)

// Port is a TCP port that no other sandbox will choose until it is closed, even
// while nothing listens on it.
type Port struct {
	Number int
	// The UDP port of the same number is the reservation: it leaves the TCP port
	// free for a child process, and ends with this one.
	reservation net.PacketConn
}

// ReservePort finds and reserves a free port.
func ReservePort() (*Port, error) {
	var err error
	for range portAttempts {
		port := &Port{Number: firstPort + rand.IntN(portCount)}
		if err = port.reserve(); err == nil {
			return port, nil
		}
	}
	return nil, fmt.Errorf("find a free port in %d attempts: %w", portAttempts, err)
}

func (p *Port) reserve() (err error) {
	if p.reservation, err = net.ListenPacket("udp", p.Address()); err != nil {
		return err
	}
	probe, err := net.Listen("tcp", p.Address())
	if err != nil {
		return errors.Join(err, p.Close())
	}
	return probe.Close()
}

// Address returns the port as host:port.
func (p *Port) Address() string { return net.JoinHostPort(Loopback, strconv.Itoa(p.Number)) }

// Close gives up the reservation.
func (p *Port) Close() error { return p.reservation.Close() }
