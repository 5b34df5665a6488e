package notify

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"golang.org/x/net/http/httpguts"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/loopback"
)

// The entries of a sink's Secret.
const (
	entryURL     = "url"
	entryKey     = "signingKey"
	entryHeaders = "headers"
	entryCA      = "ca.crt"
)

const (
	keyPrefix   = "whsec_"
	minKeyBytes = 16
	maxKeys     = 4

	requestTimeout   = 10 * time.Second
	maxResponseBytes = 64 << 10
)

// reservedHeaders are those that Pinion or HTTP itself sets.
var reservedHeaders = []string{
	"Content-Type", "Content-Length", "Transfer-Encoding", "Connection", "Host",
	standardwebhooks.HeaderWebhookID, standardwebhooks.HeaderWebhookTimestamp, standardwebhooks.HeaderWebhookSignature,
}

// endpoint is a sink's settings, ready for use. All of it is secret.
type endpoint struct {
	format  v1alpha1.EventFormat
	url     *url.URL
	keys    []*standardwebhooks.Webhook
	headers http.Header
	client  *http.Client
}

// newEndpoint reads a sink's spec and the data of its Secret. Its errors quote neither.
func newEndpoint(spec v1alpha1.EventSinkSpec, data map[string][]byte) (*endpoint, error) {
	entry := func(name string) string { return strings.TrimSpace(strings.TrimPrefix(string(data[name]), "\uFEFF")) }
	e := &endpoint{format: spec.Format}
	var err error
	if spec.URL != "" && entry(entryURL) != "" {
		return nil, errors.New("both spec.url and the entry url are set: remove one")
	}
	if e.url, err = parseURL(cmp.Or(spec.URL, entry(entryURL))); err != nil {
		return nil, err
	}
	if e.keys, err = parseKeys(entry(entryKey)); err != nil {
		return nil, err
	}
	if len(e.keys) == 0 && spec.Format != v1alpha1.FormatSlack {
		return nil, errors.New("the entry signingKey is missing: set it to whsec_ followed by the output of `openssl rand -base64 32`")
	}
	if e.headers, err = parseHeaders(entry(entryHeaders)); err != nil {
		return nil, err
	}

	transport := &http.Transport{
		TLSClientConfig:   &tls.Config{MinVersion: tls.VersionTLS12},
		ForceAttemptHTTP2: true, IdleConnTimeout: 30 * time.Second, MaxResponseHeaderBytes: maxResponseBytes,
		// A dial outlives the request that asked for it.
		TLSHandshakeTimeout: requestTimeout,
	}
	if e.url.Scheme == "https" {
		transport.Proxy = http.ProxyFromEnvironment
	}
	if ca := entry(entryCA); ca != "" {
		transport.TLSClientConfig.RootCAs = x509.NewCertPool()
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(ca)) {
			return nil, errors.New("the entry ca.crt holds no certificate: give it in PEM, from -----BEGIN CERTIFICATE-----")
		}
	}
	e.client = &http.Client{
		Transport: transport, Timeout: requestTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return e, nil
}

func parseURL(text string) (*url.URL, error) {
	if text == "" {
		return nil, errors.New("there is no URL: set spec.url, or the entry url")
	}
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || (u.Scheme != "https" && u.Scheme != "http") || strings.Contains(text, " ") {
		return nil, errors.New("the URL cannot be read: give one such as https://HOST/PATH, without quotes or spaces")
	}
	if u.Scheme == "http" && !isLocal(u.Hostname()) {
		return nil, errors.New("the URL is plain http: use https, or the name of a Service, as in http://NAME.NAMESPACE.svc")
	}
	return u, nil
}

// isLocal reports whether a host is loopback or a Service of the hub's cluster.
func isLocal(host string) bool {
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	return loopback.Is(host) || strings.HasSuffix(host, ".svc") || strings.HasSuffix(host, ".svc.cluster.local")
}

// parseKeys reads a key from each line. There are several while one replaces another.
func parseKeys(text string) (keys []*standardwebhooks.Webhook, err error) {
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if line == "" {
			continue
		}
		key := []byte(line)
		if encoded, ok := strings.CutPrefix(line, keyPrefix); ok {
			if key, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "=")); err != nil {
				return nil, errors.New("the entry signingKey is not base64 after whsec_: copy the whole key again")
			}
		}
		if len(key) < minKeyBytes {
			return nil, fmt.Errorf("the entry signingKey has a key of under %d bytes: give each key on one line, such as whsec_ followed by the output of `openssl rand -base64 32`", minKeyBytes)
		}
		signer, _ := standardwebhooks.NewWebhookRaw(key) // it refuses only an empty key
		keys = append(keys, signer)
		if len(keys) > maxKeys {
			return nil, fmt.Errorf("the entry signingKey has more than %d lines: give each key on one line, and remove old ones", maxKeys)
		}
	}
	return keys, nil
}

func parseHeaders(text string) (http.Header, error) {
	headers := http.Header{}
	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimSpace(line)
		if line == "" {
			continue
		}
		name, value, found := strings.Cut(line, ":")
		name, value = http.CanonicalHeaderKey(strings.TrimSpace(name)), strings.TrimSpace(value)
		if !found || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, fmt.Errorf(`line %d of the entry headers cannot be read: give each header as "Name: value"`, i+1)
		}
		if slices.ContainsFunc(reservedHeaders, func(reserved string) bool { return strings.EqualFold(reserved, name) }) {
			return nil, fmt.Errorf("the entry headers has %s, which Pinion sets itself: remove that line", name)
		}
		headers.Add(name, value)
	}
	return headers, nil
}
