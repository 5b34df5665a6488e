package repository

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

const (
	maxRedirects = 5
	// maxAnswerBytes is how much is kept of a server's explanation.
	maxAnswerBytes = 16 << 10
	// defaultRetryAfter is for a rate limit that does not say when it ends.
	defaultRetryAfter = time.Minute
	maxRetryAfter     = time.Hour
)

// StatusError is an HTTP answer of 400 or above.
type StatusError struct {
	Code int

	// text is the server's explanation, which may echo a secret.
	text        string
	rateLimited bool
	retryAfter  time.Duration
}

func (e *StatusError) Error() string { return fmt.Sprintf("HTTP %d", e.Code) }

// Answer returns the status and what the server said with it, fit for a message.
func (c Credentials) Answer(status *StatusError) string {
	if text := c.Quote(status.text); text != "" {
		return status.Error() + ": " + text
	}
	return status.Error()
}

// HTTPClient returns a client that trusts these credentials' CA, and shares no state with another.
// It follows a redirect only within one server and scheme, gives up on a silent server, and fails
// with a StatusError for an answer of 400 or above, and with tooMuch once an answer passes limit
// bytes. It adds no credentials to a request.
func (c Credentials) HTTPClient(limit int64, tooMuch error) *http.Client {
	return &http.Client{
		Transport: roundTripper{credentials: c, limit: limit, tooMuch: tooMuch, next: &http.Transport{
			Proxy:                  http.ProxyFromEnvironment,
			DialContext:            dial,
			TLSClientConfig:        &tls.Config{RootCAs: c.roots, MinVersion: tls.VersionTLS12},
			TLSHandshakeTimeout:    StallTimeout,
			DisableKeepAlives:      true, // so that there is nothing to close
			MaxResponseHeaderBytes: 1 << 20,
		}},
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			if next.Method != via[0].Method || len(via) > maxRedirects {
				return c.errRedirect(via[0].URL, next.URL)
			}
			return nil
		},
	}
}

func (c Credentials) errRedirect(from, to *url.URL) error {
	return Errorf(v1alpha1.ReasonInvalidRepository, "The server %s redirects to %s, where Pinion does not take credentials. If the repository has moved, give its new URL.",
		from.Host, c.Quote(to.Scheme+"://"+to.Host+strings.TrimSuffix(to.Path, "/info/refs")))
}

// roundTripper turns every answer that is not to be used into an error.
type roundTripper struct {
	next        http.RoundTripper
	credentials Credentials
	limit       int64
	tooMuch     error
}

func (t roundTripper) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	// This is not left to CheckRedirect, because go-git puts a check of its own before that.
	if to, err := response.Location(); err == nil && response.StatusCode/100 == 3 &&
		(to.Scheme != request.URL.Scheme || !strings.EqualFold(to.Host, request.URL.Host)) {
		_ = response.Body.Close()
		return nil, t.credentials.errRedirect(request.URL, to)
	}
	if response.StatusCode < http.StatusBadRequest {
		response.Body = limitBody(response.Body, t.limit, t.tooMuch)
		return response, nil
	}
	defer func() { _ = response.Body.Close() }()
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes)) // The status is enough.
	return nil, statusError(response.StatusCode, response.Header, body, time.Now())
}

func statusError(code int, header http.Header, body []byte, now time.Time) *StatusError {
	e := &StatusError{Code: code}
	switch kind := header.Get("Content-Type"); {
	case strings.Contains(kind, "json"):
		e.text = jsonMessage(body)
	case !strings.Contains(kind, "html"):
		e.text = string(body)
	}
	noneRemaining := header.Get("X-RateLimit-Remaining") == "0" || header.Get("RateLimit-Remaining") == "0"
	after := header.Get("Retry-After")
	// GitHub reports its limits as 403 too.
	e.rateLimited = code == http.StatusTooManyRequests ||
		(code == http.StatusForbidden && (noneRemaining || after != "" || strings.Contains(strings.ToLower(e.text), "rate limit")))

	if seconds, err := strconv.ParseInt(after, 10, 32); err == nil {
		e.retryAfter = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(after); err == nil {
		e.retryAfter = at.Sub(now)
	} else if noneRemaining && e.rateLimited {
		for _, name := range []string{"X-RateLimit-Reset", "RateLimit-Reset"} {
			if at, err := strconv.ParseInt(header.Get(name), 10, 64); err == nil {
				e.retryAfter = time.Unix(at, 0).Sub(now)
			}
		}
	}
	if e.rateLimited && e.retryAfter <= 0 {
		e.retryAfter = defaultRetryAfter
	}
	e.retryAfter = min(max(e.retryAfter, 0), maxRetryAfter)
	return e
}

// jsonMessage returns the explanation in a forge's error, which may be a string, a list or a map.
func jsonMessage(body []byte) string {
	var answer struct {
		Message     any    `json:"message"`
		Error       string `json:"error"`
		Description string `json:"error_description"`
		Errors      []struct{ Field, Code, Message string }
	}
	_ = json.Unmarshal(body, &answer) // What has another shape is left out.
	parts := []string{answer.Error, answer.Description}
	if answer.Message != nil {
		parts = append(parts, fmt.Sprint(answer.Message))
	}
	for _, detail := range answer.Errors {
		parts = append(parts, detail.Field, detail.Code, detail.Message)
	}
	return strings.Join(parts, " ")
}

// limitedBody is an answer that fails with tooMuch once it passes a size.
type limitedBody struct {
	io.ReadCloser
	tooMuch error
	// err is why reading has failed, or nil.
	err error
}

func limitBody(body io.ReadCloser, limit int64, tooMuch error) *limitedBody {
	return &limitedBody{ReadCloser: http.MaxBytesReader(nil, body, limit), tooMuch: tooMuch}
}

func (b *limitedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if _, exceeded := errors.AsType[*http.MaxBytesError](err); exceeded {
		err = b.tooMuch
	}
	if !errors.Is(err, io.EOF) {
		b.err = err
	}
	return n, err
}

// dial returns a connection that fails when nothing has moved on it for StallTimeout.
func dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: StallTimeout}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return stallConn{conn}, nil
}

type stallConn struct{ net.Conn }

func (c stallConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(StallTimeout)) // Read reports a closed connection.
	return c.Conn.Read(p)
}

func (c stallConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(StallTimeout)) // Write reports a closed connection.
	return c.Conn.Write(p)
}
