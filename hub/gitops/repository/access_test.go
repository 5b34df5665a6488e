package repository_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"golang.org/x/crypto/ssh"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/hub/gitops/repository"
)

type secret = map[string][]byte

func encrypted(t *testing.T, identity []byte, passphrase string) []byte {
	t.Helper()
	key, err := ssh.ParseRawPrivateKey(identity)
	if err != nil {
		t.Fatal(err)
	}
	block, err := ssh.MarshalPrivateKeyWithPassphrase(key, "", []byte(passphrase))
	if err != nil {
		t.Fatal(err)
	}
	return pem.EncodeToMemory(block)
}

func TestSecretsAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	s := serve(t)
	good, token := s.Secret(), []byte(s.Token)
	for name, c := range map[string]struct {
		address string
		data    secret
	}{
		"token":        {s.HTTPSURL, good},
		"password":     {s.HTTPURL, secret{"username": []byte("me"), "password": token}},
		"bearer token": {s.HTTPURL, secret{"bearerToken": token}},
		"key":          {s.SSHURL, good},
		"passphrase":   {s.SSHURL, secret{"identity": encrypted(t, good["identity"], "open up"), "password": []byte("open up"), "known_hosts": good["known_hosts"]}},
	} {
		saved := secret{}
		for key, value := range c.data {
			saved[key] = []byte("\ufeff" + strings.ReplaceAll(string(value)+"\n", "\n", "\r\n"))
		}
		access := credentials(t, saved)
		if _, err := open(t, c.address, "").Fetch(t.Context(), access); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		if printed := fmt.Sprintf("%v %+v %#v", access, access, access); strings.Contains(printed, s.Token) {
			t.Errorf("%s is printed: %s", name, printed)
		}
		if name == "passphrase" && access.APIToken() != "" {
			t.Error("the passphrase would be sent to a forge")
		}
	}
}

func TestWrongCredentialsAreNamedAndNotShown(t *testing.T) {
	t.Parallel()
	s, other := serve(t), serve(t).Secret()
	const wrong = "hunter2/+&"
	host, _, _ := bytes.Cut(s.Secret()["known_hosts"], []byte(" "))
	_, otherKey, _ := bytes.Cut(other["known_hosts"], []byte(" "))
	for name, c := range map[string]struct {
		address, key string
		value        []byte
		phrase       string
	}{
		"no token":           {s.HTTPSURL, "token", nil, "asks for credentials"},
		"wrong token":        {s.HTTPSURL, "token", []byte(wrong), "not valid: *** Basic ***"},
		"wrong bearer token": {s.HTTPSURL, "bearerToken", []byte(wrong), "Bearer ***"},
		"two lines":          {s.HTTPSURL, "token", []byte(wrong + "\nmore"), "token has a line break"},
		"no CA":              {s.HTTPSURL, "ca.crt", nil, "not trusted"},
		"another's CA":       {s.HTTPSURL, "ca.crt", other["ca.crt"], "not trusted"},
		"not a CA":           {s.HTTPSURL, "ca.crt", []byte(wrong), "holds no certificate"},
		"no key":             {s.SSHURL, "identity", nil, "needs a private key"},
		"another's key":      {s.SSHURL, "identity", other["identity"], "did not accept the SSH key"},
		"public key":         {s.SSHURL, "identity", otherKey, "not a private key"},
		"no passphrase":      {s.SSHURL, "identity", encrypted(t, other["identity"], wrong), "is encrypted"},
		"no known hosts":     {s.SSHURL, "known_hosts", nil, "known_hosts is missing"},
		"unknown host":       {s.SSHURL, "known_hosts", other["known_hosts"], "has no key for"},
		"changed host key":   {s.SSHURL, "known_hosts", fmt.Appendf(nil, "%s %s", host, otherKey), "does not accept the host key"},
		"not known hosts":    {s.SSHURL, "known_hosts", []byte(wrong), "cannot be read"},
		"author with <>":     {s.SSHURL, "authorName", []byte("Me <me@example.com>"), "has < or >"},
	} {
		t.Run(name, func(t *testing.T) {
			data := s.Secret()
			data[c.key] = c.value
			access, err := repository.CredentialsFrom(data)
			if err == nil {
				_, err = open(t, c.address, "").Commit(t.Context(), access, replace("1.0.0", "2.0.0"))
			}
			text := wantError(t, err, v1alpha1.ReasonGitDenied, c.phrase).Message
			if strings.Contains(text, "hunter2") || strings.Contains(text, base64.StdEncoding.EncodeToString([]byte("x-access-token:"))) {
				t.Errorf("a secret is shown: %s", text)
			}
		})
	}
	if log := s.Log(trunk); len(log) != 1 {
		t.Errorf("log: %+v", log)
	}
}

func TestAHookCannotShowTheToken(t *testing.T) {
	t.Parallel()
	s := serve(t)
	s.Hook("pre-receive", `printf '\033[31mno entry for `+s.Token+`\n' >&2; seq 20000 >&2; exit 1`)
	_, err := open(t, s.HTTPURL, "").Commit(t.Context(), credentials(t, s.Secret()), replace("1.0.0", "2.0.0"))
	if text := wantError(t, err, v1alpha1.ReasonGitPushRefused, "no entry for ***").Message; len(text) > 500 || strings.ContainsAny(text, "\033\n") {
		t.Errorf("got %q", text)
	}
}

func TestRedirectsStayOnOneServer(t *testing.T) {
	t.Parallel()
	s := serve(t)
	target, err := url.Parse(s.HTTPURL)
	if err != nil {
		t.Fatal(err)
	}
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: target.Host})
	front := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name, rest, _ := strings.Cut(r.URL.RequestURI()[1:], "/")
		if to, ok := map[string]string{"renamed": target.Path, "elsewhere": s.HTTPSURL, "plain": "http://" + r.Host + target.Path, "loop": "/loop"}[name]; ok {
			http.Redirect(w, r, to+"/"+rest, http.StatusMovedPermanently)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	defer front.Close()
	data := s.Secret()
	data["ca.crt"] = append(data["ca.crt"], pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw})...)
	c := credentials(t, data)
	if commit, err := open(t, front.URL+"/renamed", "").Commit(t.Context(), c, replace("1.0.0", "2.0.0")); commit != s.Head(trunk) {
		t.Errorf("got %q, %v", commit, err)
	}
	for _, name := range []string{"elsewhere", "plain", "loop"} {
		_, err := open(t, front.URL+"/"+name, "").Fetch(t.Context(), c)
		_ = wantError(t, err, v1alpha1.ReasonInvalidRepository, "redirects to")
	}
}

func TestHTTPAnswers(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		code         int
		header, body string
		reason       v1alpha1.Reason
		phrase       string
		retryAfter   time.Duration
	}{
		"sign-in page":         {200, "", "<html>", v1alpha1.ReasonInvalidRepository, "sign-in page", 0},
		"read-only token":      {403, "", "no write access", v1alpha1.ReasonGitDenied, "no write access", 0},
		"rate limit":           {429, "90", "", v1alpha1.ReasonGitUnavailable, "rate limit", 90 * time.Second},
		"secondary rate limit": {403, "", "over a secondary rate limit", v1alpha1.ReasonGitUnavailable, "rate limit", time.Minute},
		"long maintenance":     {503, "999999", "", v1alpha1.ReasonGitUnavailable, "HTTP 503", time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Retry-After", c.header)
				w.WriteHeader(c.code)
				fmt.Fprint(w, c.body)
			}))
			defer server.Close()
			_, err := open(t, server.URL+"/r", "").Fetch(t.Context(), repository.Credentials{})
			if got := wantError(t, err, c.reason, c.phrase).RetryAfter; got != c.retryAfter {
				t.Errorf("retry after %s", got)
			}
		})
	}
}

func TestASilentServerDoesNotHoldACall(t *testing.T) {
	t.Parallel()
	c := credentials(t, serve(t).Secret())
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = io.Copy(io.Discard, conn)
			_ = conn.Close()
		}
	}()
	for _, scheme := range []string{"http", "https", "ssh", "git"} {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		_, err := open(t, scheme+"://"+listener.Addr().String()+"/r", "").Fetch(ctx, c)
		cancel()
		_ = wantError(t, err, v1alpha1.ReasonGitUnavailable, "did not answer in time")
	}
}

// go-git wraps the errors of this second request so that their types are lost.
func TestARateLimitOnTheDownloadIsKnownForOne(t *testing.T) {
	t.Parallel()
	const path = "/My Team/100%/r"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case path + "/info/refs":
			w.Header().Set("Content-Type", "application/x-git-upload-pack-advertisement")
			_ = pktline.NewEncoder(w).EncodeString(strings.Repeat("1", 40)+" refs/heads/main\x00ofs-delta\n", pktline.FlushString)
		case path + "/git-upload-pack":
			w.WriteHeader(http.StatusTooManyRequests)
		}
	}))
	defer server.Close()
	_, err := open(t, server.URL+"/My%20Team/100%25/r", trunk).Fetch(t.Context(), repository.Credentials{})
	if got := wantError(t, err, v1alpha1.ReasonGitUnavailable, "rate limit").RetryAfter; got != time.Minute {
		t.Errorf("retry after %s", got)
	}
}
