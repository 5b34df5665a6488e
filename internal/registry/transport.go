package registry

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/pinion-fleet/pinion/internal/loopback"
)

// errWrongScheme marks a request that failed only because of its scheme.
// go-containerregistry probes some registries with both schemes. This is not
// an *Error, so that it never hides what the other probe found.
var errWrongScheme = errors.New("wrong scheme")

// session is the traffic of one call. It is the innermost RoundTripper, so its
// rules hold for probes, token requests and redirects alike.
type session struct {
	client *Client
	// host is the source's own host, with its port if it names one.
	host      string
	plainHTTP bool
	anonymous bool
	base      *http.Transport
}

func (c *Client) newSession(host string, plainHTTP, anonymous bool, creds Credentials) *session {
	return &session{client: c, host: host, plainHTTP: plainHTTP, anonymous: anonymous, base: &http.Transport{
		Proxy:             c.proxy,
		TLSClientConfig:   &tls.Config{RootCAs: creds.roots, MinVersion: tls.VersionTLS12},
		ForceAttemptHTTP2: true,
		// A dial that loses a race can finish after the session is closed.
		IdleConnTimeout: c.stall,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := c.dial(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return watchedConn{conn, c.stall}, nil
		},
	}}
}

func (s *session) close() { s.base.CloseIdleConnections() }

// RoundTrip implements [http.RoundTripper].
func (s *session) RoundTrip(req *http.Request) (*http.Response, error) {
	host := req.URL.Host
	if err := s.admit(req); err != nil {
		if req.Body != nil {
			_ = req.Body.Close()
		}
		return nil, err
	}
	resp, err := s.base.RoundTrip(req)
	if _, notTLS := errors.AsType[tls.RecordHeaderError](err); notTLS {
		return nil, errWrongScheme
	}
	if err != nil {
		return nil, networkError(host, err)
	}
	s.client.rateLimits.observe(host, resp)
	if e := overloaded(host, resp, time.Now()); e != nil {
		_ = resp.Body.Close()
		return nil, e
	}
	return resp, nil
}

// admit returns why a request may not be made, or nil.
func (s *session) admit(req *http.Request) error {
	host := req.URL.Host
	if req.URL.Scheme != "https" && !s.allowsPlainHTTP(host) {
		if req.Response == nil && host == s.host {
			return errWrongScheme
		}
		return plainHTTPRefused(host)
	}
	if e := s.client.rateLimits.check(host); e != nil {
		return e
	}
	return nil
}

// allowsPlainHTTP gives a remote source nothing for pointing at loopback.
func (s *session) allowsPlainHTTP(host string) bool {
	return s.plainHTTP || (isLoopback(s.host) && isLoopback(host))
}

// explain turns whatever a request for what returned into an *Error.
func (s *session) explain(what string, err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	if e, ok := errors.AsType[*transport.Error](err); ok {
		return s.refusal(what, e.StatusCode)
	}
	var e *Error
	switch {
	case errors.Is(err, errWrongScheme):
		e = plainHTTPRefused(s.host)
	case strings.Contains(err.Error(), "realm"):
		// go-containerregistry has no type for this.
		e = denied("%s names no token service, or one on plain HTTP or at a private IP address: give that service an HTTPS address with a DNS name", s.host)
	default:
		e = networkError(s.host, err)
	}
	e.cause = err
	return e
}

// refusal words an unexpected status. It leaves out the response's body, which
// can hold request IDs and echoed credentials.
func (s *session) refusal(what string, code int) *Error {
	switch {
	case code == http.StatusNotFound, code == http.StatusGone:
		return notFound("%s was not found: check the address, or publish it", what)
	case code != http.StatusUnauthorized && code != http.StatusForbidden:
		return unavailable("%s answered %s for %s: check the address and that server's log", s.host, statusText(code), what)
	case s.anonymous:
		return denied("%s denied anonymous access to %s (%s): check the address, and give credentials for that host in the Secret that secretRef names (--username)", s.host, what, statusText(code))
	default:
		return denied("%s denied access to %s (%s): check the address, the credentials and their permissions", s.host, what, statusText(code))
	}
}

// download is one GET.
type download struct {
	// what names the content in messages, in place of its URL.
	what   string
	url    string
	header http.Header
	limit  int64
}

// get performs a download through rt, which adds credentials and ends in s.
func (s *session) get(ctx context.Context, rt http.RoundTripper, d download) ([]byte, error) {
	data, _, err := s.getWithHeader(ctx, rt, d)
	return data, err
}

func (s *session) getWithHeader(ctx context.Context, rt http.RoundTripper, d download) ([]byte, http.Header, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, d.url, nil)
	if err != nil {
		return nil, nil, invalid("%s has a malformed address", d.what)
	}
	maps.Copy(req.Header, d.header)
	req.Header.Set("User-Agent", "pinion")
	resp, err := (&http.Client{Transport: rt}).Do(req)
	if err != nil {
		return nil, nil, s.explain(d.what, err)
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK {
		return nil, nil, s.refusal(d.what, resp.StatusCode)
	}
	if resp.ContentLength > d.limit {
		return nil, nil, tooLarge(d.what, d.limit)
	}
	data, err := io.ReadAll(io.LimitReader(resp.Body, d.limit+1))
	if err != nil {
		return nil, nil, networkError(s.host, err)
	}
	if int64(len(data)) > d.limit {
		return nil, nil, tooLarge(d.what, d.limit)
	}
	return data, resp.Header, nil
}

// isLoopback takes a host as a URL spells it, with any port and brackets.
func isLoopback(host string) bool {
	return loopback.Is((&url.URL{Host: host}).Hostname())
}

// watchedConn fails once nothing has moved in either direction for stall.
type watchedConn struct {
	net.Conn
	stall time.Duration
}

func (c watchedConn) Read(p []byte) (int, error) {
	c.extend()
	return c.Conn.Read(p)
}

func (c watchedConn) Write(p []byte) (int, error) {
	c.extend()
	return c.Conn.Write(p)
}

// extend can fail only on a closed connection, which the next call reports.
func (c watchedConn) extend() { _ = c.SetDeadline(time.Now().Add(c.stall)) }
