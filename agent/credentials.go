package agent

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/connrotation"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// HubConfig returns a connection to the hub that follows a kubeconfig, and the
// files that it names, as the klusterlet rewrites them. Each request uses the
// certificate or token, the authority and the address that are on disk then.
// proxyCA names a file of further authorities to trust, and may be empty.
func HubConfig(kubeconfig, proxyCA, userAgent string) (*rest.Config, error) {
	c := &credentials{kubeconfig: kubeconfig, proxyCA: proxyCA}
	if _, err := c.reload(); err != nil {
		return nil, fmt.Errorf("load the hub's credentials, which the klusterlet puts in the Secret pinion-agent-hub-kubeconfig: %w", err)
	}
	return &rest.Config{Host: c.current.server.String(), Transport: c, UserAgent: userAgent, QPS: -1}, nil
}

// credentials is a transport that reloads. client-go's own notices a certificate
// after up to five minutes, and a new address or kind of credential never.
type credentials struct {
	kubeconfig, proxyCA string

	mu      sync.Mutex // guards the rest
	current connection
	// failing keeps a lasting error from being logged at each request.
	failing bool
}

// connection is the transport for one state of the files.
type connection struct {
	digest    [sha256.Size]byte
	server    *url.URL
	transport http.RoundTripper
	dialer    *connrotation.Dialer
}

func (c *credentials) RoundTrip(request *http.Request) (*http.Response, error) {
	current := c.refresh(request.Context())
	request = request.Clone(request.Context())
	request.URL.Scheme, request.URL.Host, request.Host = current.server.Scheme, current.server.Host, ""
	return current.transport.RoundTrip(request)
}

// refresh keeps the last good credentials while the files are missing or half written.
func (c *credentials) refresh(ctx context.Context) connection {
	c.mu.Lock()
	defer c.mu.Unlock()
	changed, err := c.reload()
	if changed {
		log.FromContext(ctx).Info("Loaded new credentials for the hub")
	} else if err != nil && !c.failing {
		log.FromContext(ctx).Error(err, "Keeping the last good credentials for the hub")
	}
	c.failing = err != nil
	return c.current
}

func (c *credentials) reload() (changed bool, err error) {
	config, digest, err := c.read()
	if err != nil || digest == c.current.digest {
		return false, err
	}
	next := connection{digest: digest, dialer: connrotation.NewDialer((&net.Dialer{Timeout: 30 * time.Second, KeepAlive: 30 * time.Second}).DialContext)}
	config.Dial = next.dialer.DialContext
	if next.server, _, err = rest.DefaultServerUrlFor(config); err != nil {
		return false, err
	}
	if next.transport, err = rest.TransportFor(config); err != nil {
		return false, err
	}
	// Requests under way finish on the old connections, unless those lead to another hub.
	if old := c.current; old.server != nil && old.server.Host != next.server.Host {
		old.dialer.CloseAll()
	}
	c.current = next
	return true, nil
}

// read returns the configuration with the content of every file in it, and a digest of that.
func (c *credentials) read() (config *rest.Config, digest [sha256.Size]byte, err error) {
	raw, err := os.ReadFile(c.kubeconfig)
	if err != nil {
		return nil, digest, err
	}
	if config, err = clientcmd.BuildConfigFromFlags("", c.kubeconfig); err != nil {
		return nil, digest, err
	}
	if err := rest.LoadTLSFiles(config); err != nil {
		return nil, digest, err
	}
	// clientcmd has read the token's file already.
	config.CAFile, config.CertFile, config.KeyFile, config.BearerTokenFile = "", "", "", ""
	// Without an authority of its own the hub is checked against the system's, which have the proxy's.
	if c.proxyCA != "" && len(config.CAData) > 0 {
		extra, err := os.ReadFile(c.proxyCA)
		if err != nil {
			return nil, digest, err
		}
		config.CAData = slices.Concat(config.CAData, []byte("\n"), extra)
	}
	config.BearerToken = strings.TrimSpace(config.BearerToken)
	return config, sha256.Sum256(slices.Concat(raw, config.CAData, config.CertData, config.KeyData, []byte(config.BearerToken))), nil
}
