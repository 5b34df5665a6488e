package registry

import (
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func patchVersion(patch int32) v1alpha1.Version { return v1alpha1.Version(fmt.Sprint("1.0.", patch)) }

func TestOneDownloadOfAnIndexServesAllItsVersions(t *testing.T) {
	var versions, downloads atomic.Int32
	versions.Store(150)
	server := serve(t, intercept(repository(""), "index.yaml", basicAuth(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		downloads.Add(1)
		fmt.Fprintln(w, "entries:\n  hello:")
		for patch := range versions.Load() {
			fmt.Fprintf(w, "  - {version: %s, urls: [hello.tgz]}\n", patchVersion(patch))
		}
	})).ServeHTTP))
	clock := clocktesting.NewFakeClock(time.Now())
	c, source := newClient(clock), v1alpha1.ChartSource{Repository: server.URL + "/stable", Chart: "hello"}
	creds := CredentialsFromPassword("ada", "s3cret")
	resolve := func(patch int32) error {
		_, err := c.Resolve(t.Context(), source, patchVersion(patch), creds)
		return err
	}
	wantDownloads := func(after string, want int32) {
		t.Helper()
		if got := downloads.Swap(0); got != want {
			t.Errorf("%s took %d downloads, want %d", after, got, want)
		}
	}

	var workers errgroup.Group
	workers.SetLimit(8)
	for patch := range versions.Load() {
		workers.Go(func() error { return resolve(patch) })
	}
	must(t, workers.Wait())
	wantDownloads("every version", 1)

	must(t, resolve(versions.Add(1)-1))
	wantDownloads("a version that was published since", 1)

	newest := versions.Add(1) - 1
	if listed, err := c.List(t.Context(), source, creds); err != nil || listed[0] != patchVersion(newest) {
		t.Fatalf("listed %v, %v", listed, err)
	}
	must(t, resolve(newest))
	wantDownloads("a listing, and what it found", 1)

	_, err := c.Resolve(t.Context(), source, "1.0.0", CredentialsFromPassword("ada", "wrong"))
	wantError(t, err, v1alpha1.ReasonRegistryDenied, "denied access")

	clock.Step(indexLifetime + time.Second)
	must(t, resolve(0))
	wantDownloads("a look-up much later", 1)
}

func TestARateLimitPausesEveryRequestToItsHost(t *testing.T) {
	for name, tc := range map[string]struct {
		retryAfter string
		// pauses are the longest that each may be. None is under three quarters of that.
		pauses []time.Duration
	}{
		"for as long as the host asks": {"90", []time.Duration{90 * time.Second, 90 * time.Second}},
		"or for longer each time":      {"", []time.Duration{time.Second, 2 * time.Second, 4 * time.Second}},
	} {
		t.Run(name, func(t *testing.T) {
			var requests atomic.Int32
			working := repository(indexWith("{version: 1.0.0, urls: [hello.tgz]}"))
			server := serve(t, intercept(nil, "/", func(w http.ResponseWriter, r *http.Request) {
				if requests.Add(1); r.URL.Path != "/busy/index.yaml" {
					working.ServeHTTP(w, r)
					return
				}
				w.Header().Set("Retry-After", tc.retryAfter)
				w.WriteHeader(http.StatusTooManyRequests)
			}))
			clock := clocktesting.NewFakeClock(time.Now())
			c := newClient(clock)
			list := func(repository string) error {
				_, err := c.List(t.Context(), v1alpha1.ChartSource{Repository: repository, Chart: "hello"}, Credentials{})
				return err
			}
			limited := func(pause time.Duration) {
				t.Helper()
				requests.Store(0)
				answer := list(server.URL + "/busy")
				_, viaOCI := c.Resolve(t.Context(), ociSource(hostOf(server)), "1.0.0", Credentials{})
				for _, err := range []error{list(server.URL + "/stable"), viaOCI} {
					wantError(t, err, v1alpha1.ReasonRegistryUnavailable, answer.Error())
					if e, _ := errors.AsType[*Error](err); e.RetryAfter > pause || e.RetryAfter < pause*3/4 {
						t.Errorf("is to wait %s, want about %s", e.RetryAfter, pause)
					}
				}
				if n := requests.Load(); n != 1 {
					t.Errorf("the host got %d requests, want the one that it refused", n)
				}
				must(t, list(serve(t, working).URL+"/stable"))
				clock.Step(pause)
			}
			for _, pause := range tc.pauses {
				limited(pause)
			}
			must(t, list(server.URL+"/stable"))
			limited(tc.pauses[0])
		})
	}
}
