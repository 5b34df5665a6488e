package bundle

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/pinion-fleet/pinion/internal/registry"
	"github.com/pinion-fleet/pinion/test/sandbox/sandboxtest"
)

// BenchmarkTwoGiB saves and loads 2 GiB of images with the real program, and fails if that takes over 200 MiB.
// The source makes its layers as it serves them, and the target checks and drops them, so only the bundle is on disk.
func BenchmarkTwoGiB(b *testing.B) {
	const mib, maxMiB = 1 << 20, 200
	bin, err := sandboxtest.Build()
	must(b, err)
	from, to := newRegistry(b, true), newRegistry(b, true)
	layers := map[string]func() io.Reader{}
	file := filepath.Join(b.TempDir(), "bundle.tar")
	saveArgs := []string{"bundle", "save", "-o", file}
	for i, sizes := range [][]int64{{1024 * mib, 64 * mib}, {256 * mib, 64 * mib}, {256 * mib, 64 * mib}, {256 * mib, 64 * mib}} {
		var blobs []v1.Descriptor
		for j, size := range append(sizes, 1024) {
			content := func() io.Reader { return io.LimitReader(rand.NewChaCha8([32]byte{byte(i), byte(j)}), size) }
			digest, _, err := v1.SHA256(content())
			must(b, err)
			layers[digest.String()], blobs = content, append(blobs, v1.Descriptor{MediaType: types.OCILayer, Digest: digest, Size: size})
		}
		blobs[2].MediaType = types.OCIConfigJSON
		manifest, err := json.Marshal(v1.Manifest{SchemaVersion: 2, MediaType: types.OCIManifestSchema1, Config: blobs[2], Layers: blobs[:2]})
		must(b, err)
		image := from.reference(fmt.Sprintf("image-%d:1", i))
		must(b, remote.Put(image, registry.Manifest{Type: types.OCIManifestSchema1, Data: manifest}))
		saveArgs = append(saveArgs, "--image", image.Name())
	}
	from.reset(func(w http.ResponseWriter, r *http.Request) bool {
		content := layers[path.Base(r.URL.Path)]
		if content != nil {
			_, _ = io.Copy(w, content()) // the client reports what is lost
		}
		return content != nil
	})
	var received sync.Map
	to.reset(func(w http.ResponseWriter, r *http.Request) bool {
		switch {
		case r.Method == http.MethodPatch:
			digest, _, _ := v1.SHA256(r.Body)
			received.Store(digest.String(), true)
			w.Header().Set("Location", r.URL.Path)
			w.WriteHeader(http.StatusAccepted)
		case r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/blobs/"):
			w.WriteHeader(http.StatusCreated)
		default:
			return false
		}
		return true
	})
	measure := func(what string, args ...string) {
		cmd, start := exec.CommandContext(b.Context(), filepath.Join(bin, "pinion"), args...), time.Now()
		if output, err := cmd.CombinedOutput(); err != nil {
			b.Fatalf("%s: %v\n%s", what, err, output)
		}
		peak := float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1024
		if runtime.GOOS == "darwin" {
			peak /= 1024 // it counts bytes
		}
		b.ReportMetric(time.Since(start).Seconds(), what+"-s")
		b.ReportMetric((cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds(), what+"-cpu-s")
		b.ReportMetric(peak, what+"-MiB")
		if peak > maxMiB {
			b.Errorf("%s held %.0f MiB, over the limit of %d", what, peak, maxMiB)
		}
	}
	for b.Loop() {
		measure("save", saveArgs...)
		measure("load", "bundle", "load", file, "--to", "oci://"+to.host+"/inside")
		must(b, os.Remove(file))
	}
	for digest := range layers {
		if _, arrived := received.Load(digest); !arrived {
			b.Errorf("%s did not arrive", digest)
		}
	}
}
