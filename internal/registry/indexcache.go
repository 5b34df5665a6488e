package registry

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/singleflight"
	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// indexLifetime is how long a downloaded index is used to find archives. It is
// short, since an index may move them.
const indexLifetime = time.Minute

// indexCache keeps what repositories list for the charts that were asked about.
type indexCache struct {
	// entries holds a []indexEntry for each repositoryStore.key. No one changes those.
	entries   *cache.Expiring
	downloads singleflight.Group
}

// refresh downloads the entries of a store's chart.
func (c *indexCache) refresh(ctx context.Context, r *repositoryStore) ([]indexEntry, error) {
	entries, err := r.downloadEntries(ctx)
	if err == nil {
		c.entries.Set(r.key, entries, indexLifetime)
	}
	return entries, err
}

// entriesFor returns the entries of a store's chart. It downloads them unless
// those that it has include the version, which may have been published since.
func (c *indexCache) entriesFor(ctx context.Context, r *repositoryStore, v v1alpha1.Version) ([]indexEntry, error) {
	downloaded := false
	shared, err, _ := c.downloads.Do(r.key, func() (any, error) {
		if entries, ok := c.entries.Get(r.key); ok {
			return entries, nil
		}
		downloaded = true
		return c.refresh(ctx, r)
	})
	entries, _ := shared.([]indexEntry)
	if err != nil || downloaded || slices.ContainsFunc(entries, func(e indexEntry) bool { return e.is(v) }) {
		return entries, err
	}
	return c.refresh(ctx, r)
}
