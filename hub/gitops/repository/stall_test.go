package repository

import (
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestAConnectionLastsWhileItMoves(t *testing.T) {
	for name, move := range map[string]func(net.Conn) error{
		"reading": func(c net.Conn) error { _, err := c.Read(make([]byte, 1)); return err },
		"writing": func(c net.Conn) error { _, err := io.WriteString(c, "x"); return err },
	} {
		synctest.Test(t, func(t *testing.T) {
			const steps = 3
			near, far := net.Pipe()
			go func() {
				for range steps {
					time.Sleep(StallTimeout - time.Millisecond) // on the bubble's clock
					if name == "reading" {
						_, _ = io.WriteString(far, "x")
					} else {
						_, _ = far.Read(make([]byte, 1))
					}
				}
			}()
			for range steps {
				if err := move(stallConn{near}); err != nil {
					t.Fatalf("%s from a slow server: %v", name, err)
				}
			}
			began := time.Now()
			err := move(stallConn{near})
			if err == nil || time.Since(began) != StallTimeout || !strings.Contains(Credentials{}.Explain("git.example", err).Error(), "did not answer in time") {
				t.Errorf("%s from a silent server ended after %s, with %v", name, time.Since(began), err)
			}
		})
	}
}
