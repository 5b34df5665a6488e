package notify

import (
	"encoding/base64"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

const token = "s3cr3t"

var testKey = keyPrefix + base64.StdEncoding.EncodeToString([]byte("\x00\xff a key of thirty-two bytes \n\x00"))

type entries = map[string]string

// endpointWith starts from valid settings.
func endpointWith(spec v1alpha1.EventSinkSpec, changes entries) (*endpoint, error) {
	data := map[string][]byte{entryURL: []byte("https://127.0.0.1/" + token), entryKey: []byte(testKey)}
	for name, value := range changes {
		data[name] = []byte(value)
	}
	return newEndpoint(spec, data)
}

func TestSettings(t *testing.T) {
	type spec = v1alpha1.EventSinkSpec
	for name, c := range map[string]struct {
		spec    spec
		changes entries
		want    string
	}{
		"files as editors save them":  {changes: entries{entryURL: "\uFEFFhttps://127.0.0.1/a\r\n", entryKey: testKey + "\r\n\r\n", entryHeaders: "A: b\r\n\r\nC:d\r\n"}},
		"a key in plain text":         {changes: entries{entryKey: "sixteen or more letters"}},
		"Slack without a key":         {spec: spec{Format: v1alpha1.FormatSlack}, changes: entries{entryKey: ""}},
		"http to a Service":           {changes: entries{entryURL: "http://broker.events.svc:8080/a"}},
		"http to its full name":       {changes: entries{entryURL: "http://broker.events.svc.cluster.local./a"}},
		"http to loopback":            {changes: entries{entryURL: "http://[::1]:8080"}},
		"http elsewhere":              {changes: entries{entryURL: "http://hooks.example/" + token}, want: "use https"},
		"a name that looks internal":  {changes: entries{entryURL: "http://a.svc.hooks.example/" + token}, want: "use https"},
		"a user that looks internal":  {changes: entries{entryURL: "http://localhost:" + token + "@hooks.example"}, want: "use https"},
		"no scheme":                   {changes: entries{entryURL: "hooks.example/" + token}, want: "cannot be read"},
		"a URL in quotes":             {changes: entries{entryURL: `"https://127.0.0.1/` + token + `"`}, want: "without quotes"},
		"no URL":                      {changes: entries{entryURL: "\n"}, want: "set spec.url"},
		"two URLs":                    {spec: spec{URL: "https://127.0.0.1"}, want: "remove one"},
		"CloudEvents without a key":   {changes: entries{entryKey: ""}, want: "signingKey is missing"},
		"a short key":                 {changes: entries{entryKey: token}, want: "under 16 bytes"},
		"a damaged key":               {changes: entries{entryKey: keyPrefix + token + "!"}, want: "not base64"},
		"too many keys":               {changes: entries{entryKey: strings.Repeat(testKey+"\n", 5)}, want: "more than 4 lines"},
		"a header without a name":     {changes: entries{entryHeaders: "A: b\nBearer " + token}, want: "line 2"},
		"a header that Pinion sets":   {changes: entries{entryHeaders: "webhook-id: " + token}, want: "Webhook-Id"},
		"an authority that is no PEM": {changes: entries{entryCA: token}, want: "no certificate"},
	} {
		_, err := endpointWith(c.spec, c.changes)
		if (err != nil) != (c.want != "") || (err != nil && (!strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), token))) {
			t.Errorf("%s: got %v, want %q and no secret", name, err, c.want)
		}
	}
}

func post(t *testing.T, server *httptest.Server, changes entries) *failure {
	t.Helper()
	changes[entryURL] = server.URL + "/" + token
	p, err := endpointWith(v1alpha1.EventSinkSpec{}, changes)
	if err != nil {
		t.Fatal(err)
	}
	p.client.Timeout = time.Second
	return p.send(t.Context(), only(pinWith(nil)), time.Now())
}

func TestAnswers(t *testing.T) {
	answer := func(code int, headers ...string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			for i := 0; i < len(headers); i += 2 {
				w.Header().Set(headers[i], headers[i+1])
			}
			http.Error(w, r.URL.Path, code)
		}
	}
	const unavailable, refused = v1alpha1.ReasonSinkUnavailable, v1alpha1.ReasonSinkRefused
	for name, c := range map[string]struct {
		handler http.HandlerFunc
		want    failure
	}{
		"accepted":          {answer(202), failure{}},
		"a redirect":        {answer(307, "Location", "/elsewhere"), failure{reason: refused, cause: "307"}},
		"a bad request":     {answer(400), failure{reason: refused, cause: "400", strikes: refusalStrikes}},
		"a revoked webhook": {answer(404), failure{reason: refused, cause: "404"}},
		"a rate limit":      {answer(429, "Retry-After", "30"), failure{reason: unavailable, cause: "429", retryAfter: 30 * time.Second}},
		"a crash":           {answer(500), failure{reason: unavailable, cause: "500", strikes: serverErrorStrikes}},
		"a dropped link":    {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, failure{reason: unavailable, cause: "connection"}},
		"silence": {func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		}, failure{reason: unavailable, cause: "does not answer"}},
		"an endless body": {func(w http.ResponseWriter, _ *http.Request) {
			for err := error(nil); err == nil; {
				_, err = w.Write(make([]byte, 4096))
			}
		}, failure{}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var requests atomic.Int32
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				requests.Add(1)
				c.handler(w, r)
			}))
			defer server.Close()
			var got failure
			if f := post(t, server, entries{}); f != nil {
				got = *f
			}
			if got.reason != c.want.reason || got.strikes != c.want.strikes || got.retryAfter != c.want.retryAfter || !strings.Contains(got.cause, c.want.cause) ||
				strings.Contains(got.cause+got.remedy, token) || requests.Load() != 1 {
				t.Errorf("got %+v after %d requests, want %+v", got, requests.Load(), c.want)
			}
		})
	}
}

func TestRetryAfter(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"": 0, "soon": 0, "-5": 0, "120": 2 * time.Minute, "99999999999999999999": time.Hour,
		"Wed, 10 Mar 2027 07:00:09 GMT": 9 * time.Second, "Wed, 10 Mar 2027 06:00:00 GMT": 0,
	} {
		if got := parseRetryAfter(text, epoch); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestAPrivateAuthority(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	if f := post(t, server, entries{}); f == nil || !strings.Contains(f.remedy, "ca.crt") {
		t.Errorf("without the authority: %+v", f)
	}
	if f := post(t, server, entries{entryCA: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))}); f != nil {
		t.Errorf("with the authority: %+v", f)
	}
}

// signed returns a request as a receiver gets it.
func signed(t *testing.T, keys string) (headers http.Header, body []byte) {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		headers = r.Header
		body, _ = io.ReadAll(r.Body)
	}))
	defer server.Close()
	if f := post(t, server, entries{entryKey: keys}); f != nil {
		t.Fatal(f)
	}
	return headers, body
}

func TestTheStandardWebhooksLibraryAcceptsEitherKeyOfARotation(t *testing.T) {
	next, other := keyPrefix+strings.Repeat("next", 8), keyPrefix+strings.Repeat("else", 8)
	headers, body := signed(t, testKey+"\n"+next)
	for key, want := range map[string]bool{testKey: true, next: true, other: false} {
		verifier, err := standardwebhooks.NewWebhook(key)
		if err != nil {
			t.Fatal(err)
		}
		if err := verifier.Verify(body, headers); (err == nil) != want {
			t.Errorf("with %s: %v", key, err)
		}
	}
}

func TestTheManualsCheckOfASignature(t *testing.T) {
	if _, err := exec.LookPath("openssl"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("openssl is not installed")
	}
	manual, err := os.ReadFile("../../docs/events.md")
	if err != nil {
		t.Fatal(err)
	}
	script := regexp.MustCompile("(?s)```sh\n(hex=.*?)```").FindSubmatch(manual)
	if script == nil {
		t.Fatal("the manual has no script")
	}
	headers, body := signed(t, testKey)
	cmd := exec.CommandContext(t.Context(), "sh", "-c", string(script[1]))
	cmd.Dir = t.TempDir()
	cmd.Env = append(os.Environ(), "KEY="+testKey, "ID="+headers.Get(standardwebhooks.HeaderWebhookID), "TIMESTAMP="+headers.Get(standardwebhooks.HeaderWebhookTimestamp))
	if err := os.WriteFile(cmd.Dir+"/body.json", body, 0o600); err != nil {
		t.Fatal(err)
	}
	if out, err := cmd.CombinedOutput(); err != nil || strings.TrimSpace(string(out)) != headers.Get(standardwebhooks.HeaderWebhookSignature) {
		t.Errorf("the script printed %q (%v), and the header is %q", out, err, headers.Get(standardwebhooks.HeaderWebhookSignature))
	}
}
