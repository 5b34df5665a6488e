package registry

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func noCredentials(context.Context, v1alpha1.ChartSource) (Credentials, error) {
	return Credentials{}, nil
}

func mirrorsAt(servers ...*httptest.Server) (mirrors []v1alpha1.OrderedMirror) {
	for _, server := range servers {
		mirrors = append(mirrors, v1alpha1.OrderedMirror{Chart: ociSource(hostOf(server)).Chart})
	}
	return mirrors
}

func TestMirrorsThatFailArePassedOverAndNamed(t *testing.T) {
	content := newRegistry()
	good, empty := serve(t, content), serve(t, newRegistry())
	source := push(t, ociSource(hostOf(good)), "1.0.0", testArchive, Credentials{})
	down := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
	hangs := serve(t, intercept(content, "/manifests/", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	altered := serve(t, intercept(content, "/blobs/", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, "%s and more", testArchive) }))
	lacking := v1alpha1.ChartSource{Chart: source.Chart + "-gone", Digest: source.Digest}
	pull := func(source v1alpha1.ChartSource, servers ...*httptest.Server) error {
		ctx, cancel := context.WithTimeout(t.Context(), 8*time.Second)
		defer cancel()
		archive, err := NewClient().PullMirrored(ctx, source, mirrorsAt(servers...), "1.0.0", noCredentials)
		if err == nil && !bytes.Equal(archive, testArchive) {
			t.Errorf("got %q", archive)
		}
		return err
	}
	must(t, pull(source, hangs, down, empty, altered))
	must(t, pull(lacking, altered, good))

	err := pull(lacking, empty, hangs, altered, down)
	parts := strings.Split(err.Error(), "; ")
	for i, want := range [][2]string{{hostOf(empty), "has no digest"}, {hostOf(hangs), "did not answer in time"}, {hostOf(altered), "has digest"}, {hostOf(down), "502"}, {"source " + lacking.Chart, "has no digest"}} {
		if len(parts) != 5 || !strings.Contains(parts[i], want[0]) || !strings.Contains(parts[i], want[1]) {
			t.Errorf("part %d lacks %q: %v", i, want, err)
		}
	}
	wantError(t, err, v1alpha1.ReasonRegistryUnavailable, "")
	wantError(t, pull(lacking, altered, empty), v1alpha1.ReasonChartNotFound, hostOf(altered))
	if err := pull(lacking, altered, altered, altered, altered, altered, altered, altered, empty); len(err.Error()) > v1alpha1.MaxMessageBytes || strings.Count(err.Error(), "mirror oci://") != v1alpha1.MaxMirrors {
		t.Errorf("with the most mirrors: %v", err)
	}
}

func TestMirrorsOfAChartRepository(t *testing.T) {
	repository := func(archive []byte) v1alpha1.OrderedMirror {
		index := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, "apiVersion: v1\nentries:\n  hello:\n  - {version: 1.0.0, urls: [hello.tgz]}\n")
		})
		server := serve(t, intercept(index, ".tgz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, "%s", archive) }))
		return v1alpha1.OrderedMirror{Repository: server.URL, Chart: "hello"}
	}
	oci := serve(t, newRegistry())
	push(t, ociSource(hostOf(oci)), "1.0.0", testArchive, Credentials{})
	source := v1alpha1.ChartSource{Repository: serve(t, http.NotFoundHandler()).URL, Chart: "hello", Digest: digestOf(testArchive)}
	for _, good := range append(mirrorsAt(oci), repository(testArchive)) {
		archive, err := NewClient().PullMirrored(t.Context(), source, []v1alpha1.OrderedMirror{repository([]byte("other")), good}, "1.0.0", noCredentials)
		if err != nil || !bytes.Equal(archive, testArchive) {
			t.Errorf("from %+v: %q, %v", good, archive, err)
		}
	}
}

func TestEachHostGetsItsOwnLoginAlone(t *testing.T) {
	content := newRegistry()
	digest := push(t, ociSource(hostOf(serve(t, content))), "1.0.0", testArchive, Credentials{}).Digest
	var redirected atomic.Int32
	elsewhere := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		redirected.Add(1)
		if r.Header.Get("Authorization") != "" {
			t.Error("the host of a redirect got a login")
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		w.WriteHeader(http.StatusUnauthorized)
	}))
	// Each server's password is its own address.
	guarded := func(next http.Handler) *httptest.Server {
		return serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch _, password, given := r.BasicAuth(); {
			case !given:
				w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
				w.WriteHeader(http.StatusUnauthorized)
			case password != ociSource(r.Host).Chart:
				t.Errorf("%s got the login for %s", r.Host, password)
			default:
				next.ServeHTTP(w, r)
			}
		}))
	}
	redirects := guarded(intercept(content, "/blobs/", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, elsewhere.URL+r.URL.Path, http.StatusTemporaryRedirect)
	}))
	source, mirrors := ociSource(hostOf(guarded(content))), mirrorsAt(redirects, guarded(newRegistry()), guarded(content))
	source.Digest = digest
	_, err := NewClient().PullMirrored(t.Context(), source, mirrors, "1.0.0", func(_ context.Context, from v1alpha1.ChartSource) (Credentials, error) {
		if from.Chart == mirrors[2].Chart {
			return Credentials{}, denied("its Secret is missing")
		}
		return CredentialsFromPassword("ada", from.Chart), nil
	})
	if err != nil || redirected.Load() == 0 {
		t.Errorf("after %d redirects: %v", redirected.Load(), err)
	}
}
