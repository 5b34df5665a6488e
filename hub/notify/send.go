package notify

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

const (
	maxRetryAfter = time.Hour

	// An error of the server's own is weaker proof against an event than a refusal.
	refusalStrikes     = 2
	serverErrorStrikes = 8
)

// failure is why a sink did not accept an event. Its text is made here, of fixed
// words: an error of the HTTP client quotes the URL, and a response may echo anything.
type failure struct {
	reason v1alpha1.Reason
	cause  string
	remedy string
	// strikes is how often the event may fail like this while others are
	// accepted. Zero means that the failure says nothing about the event.
	strikes    int
	retryAfter time.Duration
}

// send posts an event, and returns nil if the sink accepted it.
func (p *endpoint) send(ctx context.Context, e event, now time.Time) *failure {
	body, mediaType, err := encode(e, p.format)
	if err != nil {
		return &failure{reason: v1alpha1.ReasonSinkRefused, cause: "an event cannot be encoded", remedy: "Report this as a bug", strikes: 1}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.url.String(), bytes.NewReader(body))
	if err != nil {
		return failureOfError(err)
	}
	request.Header.Set("User-Agent", "pinion-hub")
	maps.Copy(request.Header, p.headers)
	request.Header.Set("Content-Type", mediaType)
	request.Header.Set(standardwebhooks.HeaderWebhookID, e.ID)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	var signatures []string
	for _, key := range p.keys {
		signature, _ := key.Sign(e.ID, now, body) // an HMAC cannot fail
		signatures = append(signatures, signature)
	}
	if len(signatures) > 0 {
		request.Header.Set(standardwebhooks.HeaderWebhookSignature, strings.Join(signatures, " "))
	}

	response, err := p.client.Do(request)
	if err != nil {
		return failureOfError(err)
	}
	// The status is the answer. The body is read only to keep the connection.
	_, _ = io.CopyN(io.Discard, response.Body, maxResponseBytes)
	_ = response.Body.Close()
	f := failureOfStatus(response.StatusCode)
	if f != nil {
		f.retryAfter = parseRetryAfter(response.Header.Get("Retry-After"), now)
	}
	return f
}

func failureOfStatus(code int) *failure {
	f := &failure{reason: v1alpha1.ReasonSinkRefused, cause: strings.TrimSpace(fmt.Sprintf("the sink answers %d %s", code, http.StatusText(code)))}
	switch {
	case code/100 == 2:
		return nil
	case code/100 == 3:
		f.remedy = "Redirects are not followed: give the final URL"
	case code == http.StatusUnauthorized, code == http.StatusProxyAuthRequired:
		f.remedy = "Check the Secret's signingKey and headers"
	case code == http.StatusForbidden:
		f.remedy, f.strikes = "Check the URL, and the Secret's signingKey and headers", refusalStrikes
	case code == http.StatusNotFound, code == http.StatusMethodNotAllowed, code == http.StatusGone:
		f.remedy = "Check the URL"
	case code == http.StatusTooManyRequests:
		f.reason, f.remedy = v1alpha1.ReasonSinkUnavailable, "If this lasts, narrow spec.filter"
	case code == http.StatusInternalServerError:
		f.reason, f.remedy, f.strikes = v1alpha1.ReasonSinkUnavailable, "Check the receiver's log", serverErrorStrikes
	case code/100 == 4 && code != http.StatusRequestTimeout:
		f.remedy, f.strikes = "Check spec.format and the receiver's log", refusalStrikes
	default:
		f.reason, f.remedy = v1alpha1.ReasonSinkUnavailable, "Check that the receiver is running"
	}
	return f
}

func failureOfError(err error) *failure {
	f := &failure{reason: v1alpha1.ReasonSinkUnavailable, remedy: "Check the URL, that the receiver is running, and that the hub may reach it"}
	var (
		certificate *tls.CertificateVerificationError
		lookup      *net.DNSError
		network     net.Error
	)
	switch {
	case errors.As(err, &certificate):
		f.reason, f.cause = v1alpha1.ReasonSinkRefused, "the sink's certificate is not trusted, has expired or is for another name"
		f.remedy = "Check it, and put its authority in the Secret's ca.crt"
	case errors.Is(err, http.ErrSchemeMismatch):
		f.reason, f.cause, f.remedy = v1alpha1.ReasonSinkRefused, "the sink does not speak TLS", "Check the URL's scheme and port"
	case errors.As(err, &lookup):
		f.cause = "the sink's host name cannot be resolved"
	case errors.As(err, &network) && network.Timeout():
		f.cause = fmt.Sprintf("the sink does not answer within %s", requestTimeout)
	case errors.Is(err, syscall.ECONNREFUSED):
		f.cause = "the sink refuses connections"
	default:
		f.cause = "the connection to the sink fails"
	}
	return f
}

// parseRetryAfter reads seconds or a date, and returns zero for anything else.
func parseRetryAfter(text string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	if at, err := http.ParseTime(text); err == nil {
		return min(max(at.Sub(now), 0), maxRetryAfter)
	}
	return 0
}
