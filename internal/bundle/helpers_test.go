package bundle

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	ociregistry "github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/chart"
	"github.com/pinion-fleet/pinion/internal/hubclient"
	"github.com/pinion-fleet/pinion/internal/registry"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t testing.TB, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Fatalf("got %v, want an error with %q", err, phrase)
		}
	}
}

func ignore(Progress) {}

// testRegistry is a registry on loopback.
type testRegistry struct {
	t    testing.TB
	host string

	mu       sync.Mutex // guards the rest
	requests []string
	// front may answer a request in the registry's place, and reports whether it has.
	front func(http.ResponseWriter, *http.Request) bool
}

func newRegistry(t testing.TB, referrersAPI bool) *testRegistry {
	r := &testRegistry{t: t}
	handler := ociregistry.New(ociregistry.Logger(log.New(io.Discard, "", 0)), ociregistry.WithReferrersSupport(referrersAPI))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		r.mu.Lock()
		r.requests = append(r.requests, req.Method+" "+req.URL.Path)
		front := r.front
		r.mu.Unlock()
		if front == nil || !front(w, req) {
			handler.ServeHTTP(w, req)
		}
	}))
	t.Cleanup(server.Close)
	r.host = strings.TrimPrefix(server.URL, "http://")
	return r
}

// reset sets the front, and forgets the requests so far.
func (r *testRegistry) reset(front func(http.ResponseWriter, *http.Request) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.front, r.requests = front, nil
}

// count returns how many requests had a method, and a path with some text.
func (r *testRegistry) count(method, text string) (n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, request := range r.requests {
		if strings.HasPrefix(request, method) && strings.Contains(request, text) {
			n++
		}
	}
	return n
}

func (r *testRegistry) reference(path string) name.Reference {
	reference, err := name.ParseReference(r.host + "/" + path)
	must(r.t, err)
	return reference
}

func (r *testRegistry) push(path string, content remote.Taggable) v1.Descriptor {
	r.t.Helper()
	must(r.t, remote.Push(r.reference(path), content))
	described, err := remote.Head(r.reference(path))
	must(r.t, err)
	return *described
}

func randomImage(t testing.TB, layers int64) v1.Image {
	image, err := random.Image(4096, layers)
	must(t, err)
	return image
}

// packChart returns the archive of a chart named app.
func packChart(t testing.TB, template string) []byte {
	dir := t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, "templates"), 0o700))
	must(t, os.WriteFile(filepath.Join(dir, "Chart.yaml"), []byte("{apiVersion: v2, name: app, version: 1.0.0}"), 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "templates", "all.yaml"), []byte(template), 0o600))
	packed, err := chart.Pack(dir, chart.Options{})
	must(t, err)
	return packed.Archive
}

func podOf(images ...string) string {
	pod := "apiVersion: v1\nkind: Pod\nmetadata: {name: app}\nspec:\n  containers:\n"
	for i, image := range images {
		pod += fmt.Sprintf("  - {name: c%d, image: '%s'}\n", i, image)
	}
	return pod
}

func releaseOf(source v1alpha1.ChartSource) v1alpha1.AddOnRelease {
	return v1alpha1.AddOnRelease{
		ObjectMeta: metav1.ObjectMeta{Name: "app-1.0.0"},
		Spec:       v1alpha1.AddOnReleaseSpec{AddOn: "app", Version: "1.0.0", Helm: &v1alpha1.HelmDelivery{ChartSource: source}},
	}
}

// publish pushes an archive as app 1.0.0.
func (r *testRegistry) publish(archive []byte) v1alpha1.AddOnRelease {
	artifact, err := registry.NewArtifact(archive, []byte(`{"name": "app"}`))
	must(r.t, err)
	source := v1alpha1.ChartSource{Chart: "oci://" + r.host + "/charts/app", Digest: artifact.Digest()}
	must(r.t, registry.Push(r.t.Context(), source, "1.0.0", artifact, registry.Credentials{}))
	return releaseOf(source)
}

func selectionOf(t testing.TB, release v1alpha1.AddOnRelease) *Selection {
	selection := NewSelection([]v1alpha1.AddOnRelease{release})
	must(t, selection.AddRelease(release.Spec.AddOn, release.Spec.Version))
	return selection
}

func save(t testing.TB, release v1alpha1.AddOnRelease, options SaveOptions) (path string, saved *Saved) {
	t.Helper()
	path, options.Observe = filepath.Join(t.TempDir(), "bundle.tar"), ignore
	saved, err := Save(t.Context(), selectionOf(t, release), path, options)
	must(t, err)
	return path, saved
}

// testHub keeps the releases that are created.
type testHub struct {
	releases []v1alpha1.AddOnRelease
	refusal  error
}

func (h *testHub) Releases(context.Context) ([]v1alpha1.AddOnRelease, error) { return h.releases, nil }

func (h *testHub) Writer(dryRun hubclient.DryRun) client.Client {
	return hubWriter{hub: h, dryRun: dryRun}
}

type hubWriter struct {
	client.Client
	hub    *testHub
	dryRun hubclient.DryRun
}

func (w hubWriter) Create(_ context.Context, o client.Object, _ ...client.CreateOption) error {
	if w.hub.refusal == nil && !w.dryRun.Enabled() {
		w.hub.releases = append(w.hub.releases, *o.(*v1alpha1.AddOnRelease))
	}
	return w.hub.refusal
}

func (r *testRegistry) load(path string, hub Hub, options LoadOptions) (*Loaded, error) {
	file, err := Open(r.t.Context(), path, "", ignore)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	options.To, options.Observe = "oci://"+r.host+"/inside", ignore
	return file.Load(r.t.Context(), hub, options)
}

// copyOf returns the reference that a load gives a path of another registry.
func (r *testRegistry) copyOf(from *testRegistry, path string) name.Reference {
	return r.reference("inside/" + hostElement(from.host) + "/" + path)
}
