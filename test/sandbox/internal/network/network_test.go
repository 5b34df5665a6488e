package network

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"
)

func TestLinkDropsAndRefusesWhileCut(t *testing.T) {
	echo, err := net.Listen("tcp", Loopback+":0")
	must(t, err)
	t.Cleanup(serve(echo, func(_ context.Context, conn net.Conn) { _, _ = io.Copy(conn, conn) }))
	port, err := ReservePort()
	must(t, err)
	t.Cleanup(func() { must(t, port.Close()) })
	link := NewLink(port.Address(), echo.Addr().String())
	t.Cleanup(link.Cut)

	for range 2 {
		must(t, link.Mend())
		must(t, link.Mend())
		conn, err := net.Dial("tcp", port.Address())
		must(t, err)
		must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
		_, err = conn.Write([]byte{1})
		must(t, err)
		_, err = conn.Read(make([]byte, 1))
		must(t, err)

		link.Cut()
		link.Cut()
		if _, err := conn.Read(make([]byte, 1)); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("an open connection survived the cut: %v", err)
		}
		must(t, conn.Close())
		if _, err := net.Dial("tcp", port.Address()); err == nil {
			t.Error("a cut link accepted a connection")
		}
	}
}

func TestPortIsNotChosenWhileReservedOrInUse(t *testing.T) {
	port, err := ReservePort()
	must(t, err)
	if (&Port{Number: port.Number}).reserve() == nil {
		t.Error("a reserved port was reserved again")
	}
	server, err := net.Listen("tcp", port.Address())
	must(t, err)
	must(t, port.Close())
	if (&Port{Number: port.Number}).reserve() == nil {
		t.Error("a port with a server on it was reserved")
	}
	must(t, server.Close())
}

func TestLoopbackOnly(t *testing.T) {
	for address, want := range map[string]string{
		"127.0.0.1:443":         "127.0.0.1:443",
		"[::1]:443":             "[::1]:443",
		"localhost:443":         "127.0.0.1:443",
		"192.0.2.1:443":         "",
		"0.0.0.0:443":           "",
		"localhost.invalid:443": "",
		"127.0.0.1":             "",
	} {
		if target, refusal := LoopbackOnly(address); target != want || (refusal == "") != (want != "") {
			t.Errorf("%s: got target %q and refusal %q, want target %q", address, target, refusal, want)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
