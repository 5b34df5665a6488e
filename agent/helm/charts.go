package helm

import (
	"bytes"
	"context"
	"crypto/sha256"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/pinion-fleet/pinion/agent/delivery"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/chart"
	"github.com/pinion-fleet/pinion/internal/registry"
	"github.com/pinion-fleet/pinion/internal/version"
)

const (
	// maxCacheBytes bounds the cached archives; the least recently used go first.
	maxCacheBytes = 128 << 20
	cacheSuffix   = ".chart"
)

// Credentials returns those with which an order's chart is pulled from its source, or from one of its mirrors.
type Credentials func(context.Context, *v1alpha1.AddOnOrderSpec, v1alpha1.ChartSource) (registry.Credentials, error)

// chartCache pulls archives, and keeps them on disk by digest so that an
// interrupted step can go on while its registry is away. Each file starts with
// the checksum of the rest.
type chartCache struct {
	dir         string
	credentials Credentials
}

func (c chartCache) get(ctx context.Context, order *v1alpha1.AddOnOrderSpec) ([]byte, error) {
	if archive := c.cached(order); archive != nil {
		return archive, nil
	}
	credentialsFor := func(ctx context.Context, from v1alpha1.ChartSource) (registry.Credentials, error) {
		return c.credentials(ctx, order, from)
	}
	archive, err := registry.NewClient().PullMirrored(ctx, order.Helm.ChartSource, order.Mirrors, order.Version, credentialsFor)
	if registry.IsFinal(err) {
		return nil, delivery.Fail(registry.ReasonOf(err), "%v", err)
	}
	if err != nil {
		return nil, err
	}
	if err := c.store(c.pathOf(order), archive); err != nil {
		log.FromContext(ctx).Error(err, "Could not cache the chart; it will be pulled again")
	}
	return archive, nil
}

func (c chartCache) pathOf(order *v1alpha1.AddOnOrderSpec) string {
	return filepath.Join(c.dir, filepath.Base(strings.TrimPrefix(string(order.Helm.Digest), "sha256:"))+cacheSuffix)
}

// cached returns an order's chart, or nil if that would have to be pulled.
func (c chartCache) cached(order *v1alpha1.AddOnOrderSpec) []byte { return readCached(c.pathOf(order)) }

// readCached returns nil for a file that is missing or damaged.
func readCached(path string) []byte {
	data, err := os.ReadFile(path)
	if err != nil || len(data) < sha256.Size {
		return nil
	}
	archive := data[sha256.Size:]
	if sum := sha256.Sum256(archive); !bytes.Equal(sum[:], data[:sha256.Size]) {
		return nil
	}
	_ = os.Chtimes(path, time.Time{}, time.Now()) // only the order of eviction depends on it
	return archive
}

func (c chartCache) store(path string, archive []byte) error {
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return err
	}
	sum := sha256.Sum256(archive)
	if err := os.WriteFile(path, append(sum[:], archive...), 0o600); err != nil {
		return err
	}

	entries, err := os.ReadDir(c.dir)
	if err != nil {
		return err
	}
	var files []os.FileInfo
	for _, e := range entries {
		if info, err := e.Info(); err == nil && strings.HasSuffix(e.Name(), cacheSuffix) {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b os.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var size int64
	for _, file := range files {
		size += file.Size()
		if size > maxCacheBytes {
			_ = os.Remove(filepath.Join(c.dir, file.Name())) // another step may have been faster
		}
	}
	return nil
}

// loadChart unpacks an archive, and checks that it is the version that the status will claim.
func loadChart(archive []byte, want v1alpha1.Version) (*chartv2.Chart, error) {
	loaded, err := chart.Load(archive)
	if err != nil {
		return nil, delivery.Fail(v1alpha1.ReasonInvalidChart, "%v", err)
	}
	if !version.Same(v1alpha1.Version(loaded.Metadata.Version), want) {
		return nil, delivery.Fail(v1alpha1.ReasonInvalidChart,
			"the release's digest names the chart %s %s, not version %s. Create the release again with the right digest, or with none",
			loaded.Name(), loaded.Metadata.Version, want)
	}
	eachChart(loaded, rereadDefaults)
	return loaded, nil
}
