// Package registry lists, resolves, pulls and pushes Helm charts, in OCI registries
// and in chart repositories.
//
// It guarantees that:
//   - a pulled archive is the one that the source's digest names;
//   - every call ends in bounded time and reads a bounded amount;
//   - nothing is retried: callers wait for [Backoff] and call again;
//   - plain HTTP is spoken only to a loopback source, or to one that allows it;
//   - credentials go only to the host that they were given for, and the token service it names;
//   - a failed List, Resolve, Pull or Push returns an [*Error], whose text holds no
//     secret and is the same for as long as its cause is.
package registry

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/utils/clock"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// Limits on what is read from a source.
const (
	// MaxArchiveBytes bounds a packed chart.
	MaxArchiveBytes = 16 << 20
	// MaxIndexBytes bounds a chart repository's index.yaml.
	MaxIndexBytes = 64 << 20

	maxManifestBytes = 4 << 20
)

// Resolve is [Client.Resolve] with nothing kept from earlier calls.
func Resolve(ctx context.Context, source v1alpha1.ChartSource, v v1alpha1.Version, creds Credentials) (v1alpha1.Digest, error) {
	return NewClient().Resolve(ctx, source, v, creds)
}

// Pull returns the archive that source.Digest names, whatever the version's
// tag or index entry says by now.
func Pull(ctx context.Context, source v1alpha1.ChartSource, v v1alpha1.Version, creds Credentials) ([]byte, error) {
	return NewClient().Pull(ctx, source, v, creds)
}

// Push stores an artifact in an OCI source, under the tag of v as it is spelt.
func Push(ctx context.Context, source v1alpha1.ChartSource, v v1alpha1.Version, artifact Artifact, creds Credentials) error {
	return NewClient().push(ctx, source, v, artifact, creds)
}

// PushUntagged is Push for the artifact's digest alone. It moves no tag.
func PushUntagged(ctx context.Context, source v1alpha1.ChartSource, artifact Artifact, creds Credentials) error {
	return NewClient().push(ctx, source, "", artifact, creds)
}

// Check returns an error if the source's address is malformed, or forbidden
// as it stands. It makes no request.
func Check(source v1alpha1.ChartSource) error {
	if source.Repository != "" {
		_, err := parseRepository(source)
		return err
	}
	_, err := parseOCI(source)
	return err
}

// Client is for a program that makes many calls. They share each download of a
// chart's index, and none goes to a host that has lately answered another with
// 429. It is safe for concurrent use.
type Client struct {
	dial  func(ctx context.Context, network, address string) (net.Conn, error)
	proxy func(*http.Request) (*url.URL, error)
	// stall bounds the time in which a connection makes no progress.
	stall time.Duration
	// timeout bounds a whole call.
	timeout time.Duration

	indexes    *indexCache
	rateLimits *rateLimits
}

// NewClient returns a client that knows nothing of any source yet.
func NewClient() *Client { return newClient(clock.RealClock{}) }

func newClient(clock clock.Clock) *Client {
	return &Client{
		dial:       (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		proxy:      http.ProxyFromEnvironment,
		stall:      30 * time.Second,
		timeout:    5 * time.Minute,
		indexes:    &indexCache{entries: cache.NewExpiringWithClock(clock)},
		rateLimits: &rateLimits{clock: clock, hosts: map[string]rateLimit{}},
	}
}

// store is an open source of charts.
type store interface {
	// list returns the names under which versions may be stored, unchecked.
	list(ctx context.Context) ([]string, error)
	resolve(ctx context.Context, v v1alpha1.Version) (v1alpha1.Digest, error)
	pull(ctx context.Context, v v1alpha1.Version, digest v1alpha1.Digest) ([]byte, error)
	close()
}

func (c *Client) open(ctx context.Context, source v1alpha1.ChartSource, creds Credentials) (store, error) {
	if source.Repository != "" {
		return c.openRepository(ctx, source, creds)
	}
	return c.openOCI(ctx, source, creds, "pull")
}

// Resolve returns the digest that a version has in its source now: that of the
// OCI manifest or, for a chart repository, of the archive. It ignores source.Digest.
func (c *Client) Resolve(ctx context.Context, source v1alpha1.ChartSource, v v1alpha1.Version, creds Credentials) (v1alpha1.Digest, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	s, err := c.open(ctx, source, creds)
	if err != nil {
		return "", err
	}
	defer s.close()
	return s.resolve(ctx, v)
}

// Pull is the function [Pull], with what the client knows of the source.
func (c *Client) Pull(ctx context.Context, source v1alpha1.ChartSource, v v1alpha1.Version, creds Credentials) ([]byte, error) {
	if !digestPattern.MatchString(string(source.Digest)) {
		return nil, invalid("version %s has no valid digest to pull by: wait until its release is Ready", v)
	}
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	s, err := c.open(ctx, source, creds)
	if err != nil {
		return nil, err
	}
	defer s.close()
	return s.pull(ctx, v, source.Digest)
}

func (c *Client) push(ctx context.Context, source v1alpha1.ChartSource, v v1alpha1.Version, artifact Artifact, creds Credentials) error {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	s, err := c.openOCI(ctx, source, creds, "push,pull")
	if err != nil {
		return err
	}
	defer s.close()
	return s.push(ctx, v, artifact)
}

var digestPattern = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)

func digestOf(data []byte) v1alpha1.Digest {
	return v1alpha1.Digest(fmt.Sprintf("sha256:%x", sha256.Sum256(data)))
}

func verify(what string, data []byte, want v1alpha1.Digest) error {
	if got := digestOf(data); got != want {
		return invalid("%s has digest %s, not %s: restore the original content, or publish this content as another version", what, got, want)
	}
	return nil
}
