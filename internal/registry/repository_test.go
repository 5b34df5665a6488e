package registry

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// repository serves an index under /stable, and testArchive at every other path.
func repository(index string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/stable/index.yaml":
			fmt.Fprint(w, index)
		case "/stable/hello.tgz", "/root.tgz":
			// Object stores often label a .tgz so, and it must arrive still packed.
			w.Header().Set("Content-Encoding", "gzip")
			_, _ = w.Write(testArchive)
		default:
			fmt.Fprint(w, "<html>Log in</html>")
		}
	})
}

func indexWith(entry string) string {
	return "apiVersion: v1\nentries:\n  hello:\n  - {version: 0.9.0, urls: [old.tgz]}\n  - " + entry + "\n"
}

func TestRepository(t *testing.T) {
	hex := strings.TrimPrefix(string(digestOf(testArchive)), "sha256:")
	for name, index := range map[string]string{
		"a relative URL":                indexWith("{version: 1.0.0, digest: " + hex + ", urls: [hello.tgz]}"),
		"a URL from the root":           indexWith("{version: 1.0.0, digest: 'sha256:" + hex + "', urls: [/root.tgz]}"),
		"no digest":                     indexWith("{version: 1.0.0, urls: [hello.tgz]}"),
		"a wrong digest":                indexWith("{version: 1.0.0, digest: " + strings.Repeat("a", 64) + ", urls: [hello.tgz]}"),
		"its digest on another version": indexWith("{version: 0.8.0, digest: " + hex + ", urls: [old.tgz]}\n  - {version: 1.0.0, urls: [hello.tgz]}"),
		"padding":                       indexWith("{version: 1.00.0, urls: [hello.tgz]}"),
		"a leading v":                   indexWith("{version: v1.0.0, urls: [hello.tgz]}"),
		"JSON":                          `{"entries":{"hello":[{"version":"1.0.0","urls":[".\/hello.tgz"]}]}}`,
	} {
		t.Run(name, func(t *testing.T) {
			server, ca := serveTLS(t, basicAuth(repository(index)))
			creds, err := CredentialsFromPassword("ada", "s3cret").WithCA(ca)
			must(t, err)
			for _, path := range []string{"/stable", "/stable/", "/stable/index.yaml"} {
				source := v1alpha1.ChartSource{Repository: server.URL + path, Chart: "hello"}
				source.Digest, err = Resolve(t.Context(), source, "1.0.0", creds)
				must(t, err)
				if got, err := Pull(t.Context(), source, "1.0.0", creds); err != nil || !bytes.Equal(got, testArchive) {
					t.Errorf("%s: got %q, %v", path, got, err)
				}
			}
		})
	}
}

func TestRepositoryRefusals(t *testing.T) {
	const missing, invalid = v1alpha1.ReasonChartNotFound, v1alpha1.ReasonInvalidChart
	for name, tc := range map[string]struct {
		index  string
		reason v1alpha1.Reason
		text   string
	}{
		"no such chart":     {"entries: {}", missing, `lists no chart "hello"`},
		"no such version":   {indexWith("{version: 0.10.0}"), missing, "use one of 0.10.0, 0.9.0"},
		"not an index":      {"<html></html>", invalid, "is not a chart repository's index"},
		"not an archive":    {indexWith("{version: 1.0.0, urls: [login]}"), invalid, "is not a chart archive"},
		"no URL":            {indexWith("{version: 1.0.0}"), invalid, "has no URL"},
		"an enormous index": {strings.Repeat("#", MaxIndexBytes+1), invalid, "limit of 64 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			source := v1alpha1.ChartSource{Repository: serve(t, repository(tc.index)).URL + "/stable", Chart: "hello"}
			_, err := Resolve(t.Context(), source, "1.0.0", Credentials{})
			wantError(t, err, tc.reason, tc.text)
		})
	}
}

func TestRepositoryRefusesAReplacedArchive(t *testing.T) {
	server := serve(t, repository(indexWith("{version: 1.0.0, urls: [hello.tgz]}")))
	source := v1alpha1.ChartSource{Repository: server.URL + "/stable", Chart: "hello", Digest: digestOf([]byte("the original"))}
	_, err := Pull(t.Context(), source, "1.0.0", Credentials{})
	wantError(t, err, v1alpha1.ReasonInvalidChart, "not "+string(source.Digest))
}

func TestCredentialsStayWithTheRepository(t *testing.T) {
	other := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Errorf("another server got the credentials, at %s", r.URL)
		}
		_, _ = w.Write(testArchive)
	}))
	for _, url := range []string{other.URL + "/direct.tgz", "moved.tgz"} {
		redirect := http.RedirectHandler(other.URL+"/redirected.tgz", http.StatusFound)
		server := serve(t, basicAuth(intercept(repository(indexWith("{version: 1.0.0, urls: ['"+url+"']}")), "moved", redirect.ServeHTTP)))
		source := v1alpha1.ChartSource{Repository: server.URL + "/stable", Chart: "hello"}
		_, err := Resolve(t.Context(), source, "1.0.0", CredentialsFromPassword("ada", "s3cret"))
		must(t, err)
	}
}

func TestAnIndexPointsAtARegistry(t *testing.T) {
	host := hostOf(serve(t, newRegistry()))
	pushed := push(t, ociSource(host), "1.0.0", testArchive, Credentials{})
	push(t, pushed, "1.0.0+b", testArchive, Credentials{})
	for _, reference := range []string{"", ":1.0.0", ":1.0.0+b", "@" + string(pushed.Digest), ":gone@" + string(pushed.Digest)} {
		server := serve(t, repository(indexWith("{version: 1.0.0, urls: ['"+pushed.Chart+reference+"']}")))
		source := v1alpha1.ChartSource{Repository: server.URL + "/stable", Chart: "hello"}
		var err error
		source.Digest, err = Resolve(t.Context(), source, "1.0.0", Credentials{})
		must(t, err)
		if got, err := Pull(t.Context(), source, "1.0.0", Credentials{}); err != nil || !bytes.Equal(got, testArchive) || source.Digest != digestOf(testArchive) {
			t.Errorf("%q: got %q by %s, %v", reference, got, source.Digest, err)
		}
	}
}

func TestARegistryThatAnIndexNamesGetsOnlyItsOwnLogin(t *testing.T) {
	password := CredentialsFromPassword("ada", "s3cret")
	var index http.Handler
	both := serve(t, basicAuth(intercept(newRegistry(), "/stable/", func(w http.ResponseWriter, r *http.Request) { index.ServeHTTP(w, r) })))
	index = repository(indexWith("{version: 1.0.0, urls: ['" + ociSource(hostOf(both)).Chart + "']}"))
	push(t, ociSource(hostOf(both)), "1.0.0", testArchive, password)
	resolve := func(server *httptest.Server, creds Credentials) error {
		_, err := Resolve(t.Context(), v1alpha1.ChartSource{Repository: server.URL + "/stable", Chart: "hello"}, "1.0.0", creds)
		return err
	}
	must(t, resolve(both, password))

	apart := serve(t, index)
	wantError(t, resolve(apart, password), v1alpha1.ReasonRegistryDenied, "denied anonymous access")
	byHost, err := CredentialsFromSecret(&corev1.Secret{Data: map[string][]byte{
		corev1.DockerConfigJsonKey: fmt.Appendf(nil, `{"auths":{%q:{"username":"ada","password":"s3cret"}}}`, hostOf(both)),
	}})
	must(t, err)
	must(t, resolve(apart, byHost))
}

func TestARemoteIndexCannotPointAtLoopback(t *testing.T) {
	local := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("followed the index") }))
	remote, ca := serveTLS(t, repository(indexWith("{version: 1.0.0, urls: ['"+ociSource(hostOf(local)).Chart+"']}")))
	creds, err := Credentials{}.WithCA(ca)
	must(t, err)
	c := routed(map[string]*httptest.Server{"example.com:443": remote, hostOf(local): local})
	_, err = c.Resolve(t.Context(), v1alpha1.ChartSource{Repository: "https://example.com/stable", Chart: "hello"}, "1.0.0", creds)
	wantError(t, err, v1alpha1.ReasonRegistryDenied, "plain HTTP")
}
