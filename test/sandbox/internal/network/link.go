package network

import (
	"context"
	"fmt"
	"io"
	"net"
	"sync"
)

// Link is a TCP proxy that can be cut and mended. It is safe for concurrent use.
type Link struct {
	from string
	to   []string

	mu  sync.Mutex // guards cut
	cut func()     // nil while the link is cut
}

// NewLink returns a link from an address to the first of the others that answers.
// It is cut until it is mended.
func NewLink(from string, to ...string) *Link { return &Link{from: from, to: to} }

// Mend makes the link carry connections, unless it does already.
func (l *Link) Mend() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cut != nil {
		return nil
	}
	listener, err := net.Listen("tcp", l.from)
	if err != nil {
		return fmt.Errorf("open the link: %w", err)
	}
	l.cut = serve(listener, func(ctx context.Context, conn net.Conn) {
		for _, address := range l.to {
			if target, err := new(net.Dialer).DialContext(ctx, "tcp", address); err == nil {
				splice(conn, target)
				return
			}
		}
	})
	return nil
}

// Cut drops the open connections and refuses new ones. No byte crosses the link
// after it returns.
func (l *Link) Cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cut != nil {
		l.cut()
		l.cut = nil
	}
}

// IsCut reports whether the link refuses connections.
func (l *Link) IsCut() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.cut == nil
}

// serve handles each connection until stop is called, which closes them all and
// waits for their handlers.
func serve(listener net.Listener, handle func(context.Context, net.Conn)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() {
				ctx, finish := context.WithCancel(ctx)
				defer finish()
				context.AfterFunc(ctx, func() { _ = conn.Close() })
				handle(ctx, conn)
			})
		}
	})
	return func() {
		_ = listener.Close()
		cancel()
		running.Wait()
	}
}

// splice copies both ways until either side ends, then closes both.
func splice(a, b net.Conn) {
	pump := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_, _ = to.Close(), from.Close()
	}
	var back sync.WaitGroup
	back.Go(func() { pump(a, b) })
	pump(b, a)
	back.Wait()
}
