package registry

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"syscall"
	"time"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
)

// Error is a failure to resolve, pull or push.
type Error struct {
	// Reason is RegistryUnavailable, which passes by itself, or RegistryDenied,
	// ChartNotFound or InvalidChart, which need a person.
	Reason v1alpha1.Reason
	// RetryAfter is how long the server asked to be left alone, at most an
	// hour. It is zero if the server did not say.
	RetryAfter time.Duration
	// Message names the cause and the fix.
	Message string

	// cause stays out of Message: it may hold ephemeral ports and signed URLs.
	cause error
}

func (e *Error) Error() string { return e.Message }

func (e *Error) Unwrap() error { return e.cause }

// ReasonOf returns the reason of the [*Error] in err's chain, or "" if there is none.
func ReasonOf(err error) v1alpha1.Reason {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Reason
	}
	return ""
}

// IsFinal reports whether a pull has failed because the chart is missing or is not the one that was asked for.
func IsFinal(err error) bool {
	reason := ReasonOf(err)
	return reason == v1alpha1.ReasonChartNotFound || reason == v1alpha1.ReasonInvalidChart
}

const (
	firstBackoff  = time.Second
	maxBackoff    = 5 * time.Minute
	maxRetryAfter = time.Hour
)

// Backoff returns how long to wait after the given number of failures in a
// row, of which err is the last. The wait doubles from about a second to five
// minutes and is never shorter than the server asked. It is jittered, so that
// a fleet which failed together does not return together.
func Backoff(failures int, err error) time.Duration {
	ceiling := min(firstBackoff<<min(max(failures-1, 0), 10), maxBackoff)
	wait := ceiling - rand.N(ceiling/4)
	if e, ok := errors.AsType[*Error](err); ok && e.RetryAfter > 0 {
		asked := min(e.RetryAfter, maxRetryAfter)
		wait = max(wait, asked+rand.N(asked/4+1))
	}
	return wait
}

func newError(reason v1alpha1.Reason, format string, args ...any) *Error {
	return &Error{Reason: reason, Message: message.Cap(fmt.Sprintf(format, args...))}
}

func invalid(format string, args ...any) *Error {
	return newError(v1alpha1.ReasonInvalidChart, format, args...)
}

func notFound(format string, args ...any) *Error {
	return newError(v1alpha1.ReasonChartNotFound, format, args...)
}

func denied(format string, args ...any) *Error {
	return newError(v1alpha1.ReasonRegistryDenied, format, args...)
}

func unavailable(format string, args ...any) *Error {
	return newError(v1alpha1.ReasonRegistryUnavailable, format, args...)
}

func tooLarge(what string, limit int64) *Error {
	return invalid("%s is over the limit of %d MiB: make it smaller", what, limit>>20)
}

func plainHTTPRefused(host string) *Error {
	return denied("%s would be reached over plain HTTP: serve it over HTTPS, or allow that with plainHTTP (--plain-http)", host)
}

func rateLimited(host string) *Error {
	return unavailable("%s answered %s: wait for its rate limit to pass, or raise it", host, statusText(http.StatusTooManyRequests))
}

// overloaded returns the error for a response that asks to come back later, or nil.
func overloaded(host string, resp *http.Response, now time.Time) *Error {
	var e *Error
	switch code := resp.StatusCode; {
	case code == http.StatusTooManyRequests:
		e = rateLimited(host)
	case code == http.StatusRequestTimeout, code >= http.StatusInternalServerError:
		e = unavailable("%s answered %s: if this lasts, check that server", host, statusText(code))
	default:
		return nil
	}
	e.RetryAfter = retryAfter(resp, now)
	return e
}

// retryAfter returns how long a response asks to wait, or zero if it does not say.
func retryAfter(resp *http.Response, now time.Time) time.Duration {
	header := resp.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(header, 10, 64); err == nil {
		return time.Duration(min(seconds, uint64(maxRetryAfter/time.Second))) * time.Second
	}
	at, err := http.ParseTime(header)
	if err != nil {
		return 0
	}
	// The server's own clock is the one that its date refers to.
	if served, err := http.ParseTime(resp.Header.Get("Date")); err == nil {
		now = served
	}
	return min(max(at.Sub(now), 0), maxRetryAfter)
}

func statusText(code int) string {
	return fmt.Sprintf("%d %s", code, cmp.Or(http.StatusText(code), "(unknown status)"))
}

// networkError words a failure to talk to host.
func networkError(host string, err error) *Error {
	var e *Error
	dns, isDNS := errors.AsType[*net.DNSError](err)
	netErr, isNet := errors.AsType[net.Error](err)
	_, isCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case isCertificate:
		e = certificateError(host, err)
	case errors.Is(err, context.Canceled):
		e = unavailable("the request to %s was canceled", host)
	case isDNS && dns.IsNotFound:
		e = unavailable("the name %s does not resolve: check the address and DNS", dns.Name)
	case isDNS:
		e = unavailable("looking up %s failed: check DNS", dns.Name)
	case errors.Is(err, syscall.ECONNREFUSED):
		e = unavailable("%s refused the connection: check the address, and that the server is running", host)
	case isNet && netErr.Timeout():
		e = unavailable("%s did not answer in time: if this lasts, check that server and the network", host)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		e = cutOff(host)
	default:
		e = unavailable("the connection to %s failed: if this lasts, check that server, the network and any proxy", host)
	}
	e.cause = err
	return e
}

func cutOff(host string) *Error {
	return unavailable("the transfer from %s was cut off: if this lasts, check that server and the network", host)
}

func certificateError(host string, err error) *Error {
	if _, ok := errors.AsType[x509.HostnameError](err); ok {
		return denied("the certificate of %s is for another name: use an address that it covers", host)
	}
	if e, ok := errors.AsType[x509.CertificateInvalidError](err); ok && e.Reason == x509.Expired {
		return denied("the certificate of %s has expired or is not valid yet: renew it, or correct the clock", host)
	}
	return denied("the certificate of %s is not trusted: give its CA as ca.crt in the Secret that secretRef names (--ca-file)", host)
}
