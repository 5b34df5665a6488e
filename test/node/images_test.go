package node

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"runtime"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/pinion-fleet/pinion/internal/image"
)

// loadImages gives containerd what `make images` built, and the example add-on's images.
func loadImages(t *testing.T) {
	workload, err := image.Build(t.Context(), image.Program{
		Package: "github.com/pinion-fleet/pinion/test/node/workload", Architecture: runtime.GOARCH,
	})
	must(t, err)
	tags := map[name.Tag]v1.Image{}
	for _, version := range []string{"pause", "1.0.0", "1.1.0", "1.2.0", "1.3.0"} {
		tag, err := name.NewTag("registry.example/hello:" + version)
		must(t, err)
		tags[tag] = workload
	}
	must(t, tarball.MultiWriteToFile(stateDir+"hello.tar", tags))

	for _, file := range []string{stateDir + "hello.tar", "../../dist/pinion-hub.tar", "../../dist/pinion-agent.tar"} {
		eventually(t, "containerd has "+file, func(ctx context.Context) error {
			return run(ctx, "ctr", "--namespace=k8s.io", "images", "import", file)
		})
	}
}

// serveCharts starts a registry that the pods can reach.
func serveCharts(t *testing.T) (address string) {
	listener, err := net.Listen("tcp", nodeAddress+":0")
	must(t, err)
	server := &http.Server{Handler: registry.New(registry.Logger(log.New(io.Discard, "", 0))), ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }() // returns when closed
	t.Cleanup(func() { must(t, server.Close()) })
	return "oci://" + listener.Addr().String() + "/charts"
}
