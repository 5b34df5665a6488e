package registry

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// The names in these tests are routed to loopback servers, and never dialed.

func TestPlainHTTPNeedsPermission(t *testing.T) {
	for _, host := range []string{"10.1.2.3:5000", "192.168.0.9:5000", "registry.local:5000", "registry.localhost:5000", "127.0.0.1.example:5000"} {
		t.Run(host, func(t *testing.T) {
			backend := newRegistry()
			push(t, ociSource(hostOf(serve(t, backend))), "1.0.0", testArchive, Credentials{})
			var requests atomic.Int32
			c := routed(map[string]*httptest.Server{host: serve(t, intercept(nil, "/", func(w http.ResponseWriter, r *http.Request) {
				requests.Add(1)
				backend.ServeHTTP(w, r)
			}))})
			source := ociSource(host)

			_, err := c.Resolve(t.Context(), source, "1.0.0", CredentialsFromPassword("ada", "s3cret"))
			wantError(t, err, v1alpha1.ReasonRegistryDenied, "plain HTTP")
			if n := requests.Load(); n > 0 {
				t.Errorf("sent %d requests in the clear", n)
			}
			source.PlainHTTP = true
			_, err = c.Resolve(t.Context(), source, "1.0.0", Credentials{})
			must(t, err)
		})
	}
}

func TestRedirectToPlainHTTPIsRefused(t *testing.T) {
	for _, target := range []string{"cdn.example:80", "127.0.0.1:8000"} {
		secure, ca := serveTLS(t, http.RedirectHandler("http://"+target+"/", http.StatusFound))
		plain := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Errorf("followed the redirect to %s", target) }))
		c := routed(map[string]*httptest.Server{"example.com:443": secure, target: plain})
		creds, err := Credentials{}.WithCA(ca)
		must(t, err)
		for _, source := range []v1alpha1.ChartSource{ociSource("example.com"), {Repository: "https://example.com", Chart: "hello"}} {
			_, err := c.Resolve(t.Context(), source, "1.0.0", creds)
			wantError(t, err, v1alpha1.ReasonRegistryDenied, target+" would be reached over plain HTTP")
		}
	}
}

func TestEveryCallEnds(t *testing.T) {
	server := serve(t, intercept(newRegistry(), "/manifests/", func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}))
	stalls, expires := NewClient(), NewClient()
	stalls.stall, expires.timeout = 100*time.Millisecond, 100*time.Millisecond
	for _, c := range []*Client{stalls, expires} {
		_, err := c.Resolve(t.Context(), ociSource(hostOf(server)), "1.0.0", Credentials{})
		wantError(t, err, v1alpha1.ReasonRegistryUnavailable, "did not answer in time")
	}
}

func TestBackoff(t *testing.T) {
	for _, tc := range []struct {
		failures  int
		err       error
		low, high time.Duration
	}{
		{0, nil, 750 * time.Millisecond, time.Second},
		{1, nil, 750 * time.Millisecond, time.Second},
		{4, nil, 6 * time.Second, 8 * time.Second},
		{1000, nil, 225 * time.Second, 5 * time.Minute},
		{1, &Error{RetryAfter: 20 * time.Minute}, 20 * time.Minute, 25 * time.Minute},
		{1, &Error{RetryAfter: 24 * time.Hour}, time.Hour, 75 * time.Minute},
	} {
		seen := map[time.Duration]bool{}
		for range 100 {
			wait := Backoff(tc.failures, tc.err)
			if seen[wait] = true; wait < tc.low || wait > tc.high {
				t.Fatalf("%+v: waits %s", tc, wait)
			}
		}
		if len(seen) < 50 {
			t.Errorf("%+v: only %d different waits in 100", tc, len(seen))
		}
	}
}
