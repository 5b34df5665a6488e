package registry

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func TestResolveFindsEverySpellingOfATag(t *testing.T) {
	for _, tc := range []struct{ pushed, asked v1alpha1.Version }{
		{"1.2.3", "1.2.3"}, {"v1.2.3", "1.2.3"}, {"1.2.3", "v1.2.3"}, {"1.2.3+build.5", "1.2.3+build.5"},
		{"25.08.0", "25.8.0"}, {"25.08.0", "25.08.0"}, {"25.8.0", "25.08.0"}, {"v25.08.0+b", "25.8.0+b"}, {"V1.2.3", "1.2.3"},
	} {
		t.Run(fmt.Sprintf("%s as %s", tc.pushed, tc.asked), func(t *testing.T) {
			source := push(t, ociSource(hostOf(serve(t, newRegistry()))), tc.pushed, testArchive, Credentials{})
			digest, err := Resolve(t.Context(), source, tc.asked, Credentials{})
			if err != nil || digest != source.Digest {
				t.Errorf("got %s, %v; want %s", digest, err, source.Digest)
			}
		})
	}
}

func TestPullIgnoresAMovedTag(t *testing.T) {
	source := push(t, ociSource(hostOf(serve(t, newRegistry()))), "1.0.0", testArchive, Credentials{})
	push(t, source, "1.0.0", []byte("other content"), Credentials{})
	got, err := Pull(t.Context(), source, "1.0.0", Credentials{})
	if err != nil || !bytes.Equal(got, testArchive) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestMissingChart(t *testing.T) {
	source := push(t, ociSource(hostOf(serve(t, newRegistry()))), "1.0.0", testArchive, Credentials{})
	_, err := Resolve(t.Context(), source, "2.0.0", Credentials{})
	wantError(t, err, v1alpha1.ReasonChartNotFound, "has no tag 2.0.0 or v2.0.0")
	source.Digest = digestOf(nil)
	_, err = Pull(t.Context(), source, "1.0.0", Credentials{})
	wantError(t, err, v1alpha1.ReasonChartNotFound, "has no digest "+string(source.Digest))
}

func TestAuthenticationOverAPrivateCA(t *testing.T) {
	for name, protect := range map[string]func(http.Handler) http.Handler{"basic": basicAuth, "token": tokenAuth} {
		t.Run(name, func(t *testing.T) {
			server, ca := serveTLS(t, protect(newRegistry()))
			from := func(data map[string]string) Credentials {
				secret := &corev1.Secret{Data: map[string][]byte{caKey: ca}}
				for key, value := range data {
					secret.Data[key] = []byte(value)
				}
				creds, err := CredentialsFromSecret(secret)
				must(t, err)
				return creds
			}
			docker := func(host string) map[string]string {
				return map[string]string{".dockerconfigjson": `{"auths":{"` + host + `":{"auth":"YWRhOnMzY3JldA=="}}}` + "\n"}
			}
			source := push(t, ociSource(hostOf(server)), "1.0.0", testArchive, from(map[string]string{"username": "ada\n", "password": "s3cret\r\n"}))
			pull := func(creds Credentials) error {
				_, err := Pull(t.Context(), source, "1.0.0", creds)
				return err
			}

			must(t, pull(from(docker("https://"+hostOf(server)+"/v1/"))))
			wantError(t, pull(from(docker("other.example"))), v1alpha1.ReasonRegistryDenied, "denied anonymous access")
			wantError(t, pull(CredentialsFromPassword("ada", "s3cret")), v1alpha1.ReasonRegistryDenied, "is not trusted")
			err := pull(from(map[string]string{"username": "ada", "password": "hunter2"}))
			wantError(t, err, v1alpha1.ReasonRegistryDenied, "denied access")
			if strings.Contains(err.Error(), "hunter2") {
				t.Errorf("the message holds the password: %s", err)
			}
		})
	}
}

func TestFaultsDuringAPull(t *testing.T) {
	status := func(code int, retryAfter string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", retryAfter)
			w.Header().Set("Date", "Mon, 01 Mar 2027 10:00:00 GMT")
			w.WriteHeader(code)
		}
	}
	body := func(length int, content string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", fmt.Sprint(length))
			fmt.Fprint(w, content)
		}
	}
	const unavailable, invalid = v1alpha1.ReasonRegistryUnavailable, v1alpha1.ReasonInvalidChart
	for name, tc := range map[string]struct {
		path       string
		fault      http.HandlerFunc
		reason     v1alpha1.Reason
		text       string
		retryAfter time.Duration
	}{
		"429 on the probe":        {"/v2/", status(429, "7"), unavailable, "429 Too Many Requests", 7 * time.Second},
		"429 with a date":         {"/manifests/", status(429, "Mon, 01 Mar 2027 10:02:00 GMT"), unavailable, "429", 2 * time.Minute},
		"429 for centuries":       {"/manifests/", status(429, "99999999999999"), unavailable, "429", time.Hour},
		"503 with a bad header":   {"/blobs/", status(503, "soon"), unavailable, "503 Service Unavailable", 0},
		"403":                     {"/blobs/", status(403, ""), v1alpha1.ReasonRegistryDenied, "403 Forbidden", 0},
		"a transfer is cut off":   {"/blobs/", body(len(testArchive), "x"), unavailable, "cut off", 0},
		"a proxy shortens it":     {"/blobs/", body(1, "x"), unavailable, "cut off", 0},
		"another archive":         {"/blobs/", body(40, strings.Repeat("x", 40)), invalid, "has digest", 0},
		"another manifest":        {"/manifests/", body(2, "{}"), invalid, "has digest", 0},
		"announced as too large":  {"/blobs/", body(MaxArchiveBytes+1, ""), invalid, "limit of 16 MiB", 0},
		"too large, unannounced":  {"/blobs/", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, MaxArchiveBytes+1)) }, invalid, "limit of 16 MiB", 0},
		"a signed URL that fails": {"/blobs/", http.RedirectHandler("https://cdn.example/a?signature=xyz", http.StatusFound).ServeHTTP, unavailable, "the connection to cdn.example failed:", 0},
	} {
		t.Run(name, func(t *testing.T) {
			backend := newRegistry()
			source := ociSource("127.0.0.1:5000")
			source.Digest = push(t, ociSource(hostOf(serve(t, backend))), "1.0.0", testArchive, Credentials{}).Digest
			var requests atomic.Int32
			c := routed(map[string]*httptest.Server{"127.0.0.1:5000": serve(t, intercept(backend, tc.path, func(w http.ResponseWriter, r *http.Request) {
				requests.Add(1)
				tc.fault(w, r)
			}))})

			_, err := c.Pull(t.Context(), source, "1.0.0", Credentials{})
			wantError(t, err, tc.reason, tc.text)
			if e, _ := errors.AsType[*Error](err); e.RetryAfter != tc.retryAfter {
				t.Errorf("RetryAfter is %s, want %s", e.RetryAfter, tc.retryAfter)
			}
			if n := requests.Load(); n != 1 {
				t.Errorf("made the request %d times", n)
			}
			if _, again := c.Pull(t.Context(), source, "1.0.0", Credentials{}); again.Error() != err.Error() {
				t.Errorf("the message changed from %q to %q", err, again)
			}
		})
	}
}

func TestPushIsNotRetried(t *testing.T) {
	var requests atomic.Int32
	server := serve(t, intercept(newRegistry(), "/uploads/", func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	artifact, err := NewArtifact(testArchive, []byte("{}"))
	must(t, err)
	wantError(t, Push(t.Context(), ociSource(hostOf(server)), "1.0.0", artifact, Credentials{}), v1alpha1.ReasonRegistryUnavailable, "503")
	if n := requests.Load(); n != 1 {
		t.Errorf("began the upload %d times", n)
	}
}

func TestResolveRefusesWhatCannotBePulled(t *testing.T) {
	huge := fmt.Sprintf(`{"config":{"mediaType":%q},"layers":[{"mediaType":%q,"size":%d}]}`, configType, archiveType, MaxArchiveBytes+1)
	for manifest, want := range map[string]string{
		`{"config":{"mediaType":"application/vnd.oci.image.config.v1+json"}}`: "is not a Helm chart",
		"<html>": "is not a Helm chart",
		huge:     "limit of 16 MiB",
	} {
		server := serve(t, intercept(newRegistry(), "/manifests/", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, manifest) }))
		_, err := Resolve(t.Context(), ociSource(hostOf(server)), "1.0.0", Credentials{})
		wantError(t, err, v1alpha1.ReasonInvalidChart, want)
	}
}

func TestCheck(t *testing.T) {
	for source, want := range map[v1alpha1.ChartSource]string{
		{Chart: "oci://registry.example/charts/hello:1.0.0"}:       "has a tag or digest",
		{Chart: "oci://registry.example/Charts/hello"}:             "malformed path",
		{Chart: "oci://registry.example"}:                          "not an OCI chart address",
		{Chart: "oci://ada:pw@registry.example/hello"}:             "holds credentials",
		{Chart: "hello", Repository: "https://ada:pw@example.com"}: "holds credentials",
		{Chart: "hello", Repository: "charts.example"}:             "malformed",
		{Chart: "hello", Repository: "http://charts.example"}:      "plain HTTP",
	} {
		if err := Check(source); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "pw") {
			t.Errorf("%+v: got %v, want %q", source, err, want)
		}
	}
}
