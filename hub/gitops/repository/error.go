package repository

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// Error is a failure that a user must see.
type Error struct {
	Reason v1alpha1.Reason
	// Message names the cause and the fix. It holds no secret.
	Message string
	// RetryAfter is how long the server asked to be left alone, or zero.
	RetryAfter time.Duration
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an Error. Text from a server must go through Credentials.Quote first.
func Errorf(reason v1alpha1.Reason, format string, args ...any) *Error {
	return &Error{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func tooLarge(format string, args ...any) *Error {
	return Errorf(v1alpha1.ReasonInvalidRepository, "The repository is too large: "+format+". Keep the pins in a smaller repository, or on a branch of their own.", args...)
}

func errDownloadTooLarge() error {
	return tooLarge("its download is over %d MiB", MaxDownloadBytes>>20)
}

func errRefsTooLarge() error {
	return tooLarge("its list of branches and tags is over %d MiB", MaxRefsBytes>>20)
}

func errTooManyEntries() error { return tooLarge("it has over %d files and folders", MaxEntries) }

func errUnpackedTooLarge() error { return tooLarge("its files hold over %d MiB", MaxUnpackedBytes>>20) }

// Explain turns the failure of a request to host into an Error, whose text stays the same while the
// cause does.
func (c Credentials) Explain(host string, err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	if status, ok := errors.AsType[*StatusError](err); ok {
		return c.explainStatus(host, status)
	}
	if certificate, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return Errorf(v1alpha1.ReasonGitDenied, "The certificate of %s is not trusted: %s. Check the URL, or put the server's CA in the Secret's ca.crt.",
			host, c.Quote(certificateProblem(certificate.Err)))
	}
	if network, ok := errors.AsType[net.Error](err); (ok && network.Timeout()) || errors.Is(err, context.DeadlineExceeded) {
		return Errorf(v1alpha1.ReasonGitUnavailable, "The server %s did not answer in time. Check that it is up, and that the hub can reach it.", host)
	}
	// These wrappers add addresses and ports, which differ from one try to the next.
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	if wrapper, ok := errors.AsType[*net.OpError](err); ok {
		err = wrapper.Err
	}
	text := err.Error()
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		text = "its name does not resolve"
		if !lookup.IsNotFound {
			text = "the name server failed"
		}
	}
	return Errorf(v1alpha1.ReasonGitUnavailable, "The request to %s failed: %s. Check the URL, and that the hub can reach the server.", host, c.Quote(text))
}

func (c Credentials) explainStatus(host string, status *StatusError) *Error {
	answer := c.Answer(status)
	switch {
	case status.rateLimited:
		return &Error{
			Reason:     v1alpha1.ReasonGitUnavailable,
			Message:    fmt.Sprintf("The rate limit of %s is used up. Wait for it to reset, or give Pinion a token of its own.", host),
			RetryAfter: status.retryAfter,
		}
	case status.Code == http.StatusUnauthorized && c.APIToken() == "":
		return Errorf(v1alpha1.ReasonGitDenied, "The server %s asks for credentials. Give a Secret with a token, or a username and password.", host)
	case status.Code == http.StatusUnauthorized:
		return Errorf(v1alpha1.ReasonGitDenied, "The server %s did not accept the credentials (%s). Put a valid token in the Secret.", host, answer)
	case status.Code == http.StatusForbidden:
		return Errorf(v1alpha1.ReasonGitDenied, "The server %s denied access (%s). Put a token that may write to the repository in the Secret.", host, answer)
	case status.Code == http.StatusNotFound || status.Code == http.StatusGone:
		return Errorf(v1alpha1.ReasonInvalidRepository, "The server %s has no such repository, or hides it from these credentials (%s). Check the URL and the Secret.", host, answer)
	}
	failure := Errorf(v1alpha1.ReasonGitUnavailable, "The server %s failed (%s). If this lasts, check the server and the URL.", host, answer)
	failure.RetryAfter = status.retryAfter
	return failure
}

// certificateProblem leaves out the current time, which the error for an expired certificate has.
func certificateProblem(err error) string {
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return "it has expired, or is not valid yet"
	}
	return err.Error()
}
