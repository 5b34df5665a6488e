package bundle

import (
	"context"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/registry"
)

// Connection says how this machine reaches registries. None of it enters a bundle.
type Connection struct {
	Credentials registry.Credentials
	// Retries is how often a request is repeated while its registry is unavailable.
	Retries int
}

// remotes opens each repository once. It is for one goroutine.
type remotes struct {
	Connection
	access registry.Access
	opened map[v1alpha1.ChartSource]*registry.Remote
}

func newRemotes(c Connection, access registry.Access) *remotes {
	return &remotes{Connection: c, access: access, opened: map[v1alpha1.ChartSource]*registry.Remote{}}
}

func (r *remotes) open(ctx context.Context, address string, plainHTTP bool) (remote *registry.Remote, err error) {
	source := v1alpha1.ChartSource{Chart: address, PlainHTTP: plainHTTP}
	if remote = r.opened[source]; remote != nil {
		return remote, nil
	}
	err = retrying(ctx, r.Retries, func() (err error) {
		remote, err = registry.OpenRemote(ctx, source, r.Credentials, r.access)
		return err
	})
	if err == nil {
		r.opened[source] = remote
	}
	return remote, err
}

func (r *remotes) manifest(ctx context.Context, remote *registry.Remote, reference string) (m registry.Manifest, err error) {
	err = retrying(ctx, r.Retries, func() (err error) {
		m, err = remote.Manifest(ctx, reference)
		return err
	})
	return m, err
}

func (r *remotes) close() {
	for _, remote := range r.opened {
		remote.Close()
	}
}

func isNotFound(err error) bool { return registry.ReasonOf(err) == v1alpha1.ReasonChartNotFound }
