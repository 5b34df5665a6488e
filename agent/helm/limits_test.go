package helm

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pinion-fleet/pinion/internal/limittest"
	"github.com/pinion-fleet/pinion/internal/registry"
)

func TestLimits(t *testing.T) {
	limittest.Run(t, "the most that a chart may render is sorted", 384, func(t *testing.T) {
		const head, each = "kind: ConfigMap\ndata:\n  a: ", 1 << 20
		files, object := map[string]string{}, head+strings.Repeat("x", each-len(head))
		for i := range maxManifestBytes / each {
			files[fmt.Sprintf("templates/%d.yaml", i)] = object
		}
		if manifest, _, err := manifestOf(files); err != nil || len(manifest) < maxManifestBytes {
			t.Errorf("got %d bytes, %v", len(manifest), err)
		}
		for i := range 1000 {
			files[fmt.Sprintf("templates/more-%d.yaml", i)] = object
		}
		if _, _, err := manifestOf(files); err == nil || !strings.Contains(err.Error(), "limit of 32 MiB") {
			t.Errorf("got %v", err)
		}
	})
	limittest.Run(t, "the cache keeps the latest archives that fit", 128, func(t *testing.T) {
		const fit = maxCacheBytes / registry.MaxArchiveBytes
		c, archive := chartCache{dir: t.TempDir()}, make([]byte, registry.MaxArchiveBytes-1024)
		path := func(i int) string { return filepath.Join(c.dir, fmt.Sprint(i, cacheSuffix)) }
		for i := range 2 * fit {
			if err := errors.Join(c.store(path(i), archive), os.Chtimes(path(i), time.Time{}, time.Unix(int64(i+1), 0))); err != nil {
				t.Fatal(err)
			}
			for earlier := range i + 1 {
				if _, err := os.Stat(path(earlier)); (err == nil) != (i-earlier < fit) {
					t.Fatalf("after the archive %d, the archive %d gives %v", i, earlier, err)
				}
			}
		}
	})
}
