package forge

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/hub/gitops/repository"
	"github.com/pinion-fleet/pinion/internal/gitops/giturl"
	"github.com/pinion-fleet/pinion/test/gittest"
)

const head = "pinion/agent-1.2.0+a/wave-1"

var proposal = Proposal{Head: head, Base: gittest.DefaultBranch, Title: "Wave 1", Body: "The plan:\n\n- east\n- west\n"}

type fixture struct {
	*testing.T
	kind   v1alpha1.Forge
	server *gittest.Server
	forge  *gittest.Forge
	client *Client
}

func eachForge(t *testing.T, test func(fixture)) {
	t.Parallel()
	for kind := range apiPaths {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			s := gittest.New(t, gittest.Files{"pin": "1"})
			s.Commit(head, "Wave 1", gittest.Files{"pin": "2"})
			f := fixture{T: t, kind: kind, server: s, forge: s.Forge(kind)}
			f.client = f.connect(s.HTTPSURL, "", s.Secret())
			test(f)
		})
	}
}

func (f fixture) connect(address, apiURL string, secret map[string][]byte) *Client {
	f.Helper()
	u, urlErr := giturl.Parse(address)
	credentials, secretErr := repository.CredentialsFrom(secret)
	c, err := New(f.kind, u, apiURL, credentials)
	if err := errors.Join(urlErr, secretErr, err); err != nil {
		f.Fatal(err)
	}
	return c
}

// want returns a check that a call gave the first request, in that state.
func (f fixture) want(state v1alpha1.PullRequestState) func(*v1alpha1.PullRequest, error) {
	return func(got *v1alpha1.PullRequest, err error) {
		f.Helper()
		if err != nil || got == nil || got.Number != 1 || got.State != state || got.URL != f.forge.Requests()[0].URL {
			f.Fatalf("got %+v, %v, want request 1 %s", got, err, state)
		}
	}
}

// fails returns a check that a call failed so.
func (f fixture) fails(reason v1alpha1.Reason, phrase string) func(*v1alpha1.PullRequest, error) {
	return func(got *v1alpha1.PullRequest, err error) {
		f.Helper()
		failure, ok := errors.AsType[*repository.Error](err)
		if !ok || got != nil || failure.Reason != reason || !strings.Contains(failure.Message, phrase) || strings.Contains(failure.Message, f.server.Token) {
			f.Fatalf("got %+v, %#v, want %s with %q", got, err, reason, phrase)
		}
		f.Log(err)
	}
}

func TestABranchHasOneRequestThroughItsMerge(t *testing.T) {
	eachForge(t, func(f fixture) {
		ctx := f.Context()
		if got, err := f.client.Find(ctx, head); got != nil || err != nil {
			f.Fatalf("got %+v, %v", got, err)
		}
		f.want(v1alpha1.PullRequestOpen)(f.client.Open(ctx, proposal))
		f.want(v1alpha1.PullRequestOpen)(f.connect(f.server.SSHURL, f.forge.APIURL, f.server.Secret()).Open(ctx, proposal))
		f.forge.Merge(1)
		if err := f.client.Close(ctx, 1); err != nil {
			f.Fatal(err)
		}
		f.want(v1alpha1.PullRequestMerged)(f.client.Get(ctx, 1))
		f.want(v1alpha1.PullRequestMerged)(f.client.Find(ctx, head))
		f.want(v1alpha1.PullRequestMerged)(f.client.Open(ctx, proposal))
		if got := f.forge.Requests(); len(got) != 1 || got[0].Title != proposal.Title || got[0].Body != proposal.Body {
			f.Errorf("requests: %+v", got)
		}
		if f.server.Read(proposal.Base, "pin") != "2" || f.server.Head(head) != "" {
			f.Errorf("not merged: %+v", f.server.Log(proposal.Base))
		}
	})
}

func TestAClosedRequestIsNotOpenedAgain(t *testing.T) {
	eachForge(t, func(f fixture) {
		f.want(v1alpha1.PullRequestOpen)(f.client.Open(f.Context(), proposal))
		if err := errors.Join(f.client.Close(f.Context(), 1), f.client.Close(f.Context(), 1)); err != nil {
			f.Fatal(err)
		}
		f.want(v1alpha1.PullRequestClosed)(f.client.Open(f.Context(), proposal))
	})
}

func TestARequestThatAppearsMeanwhileIsReturned(t *testing.T) {
	eachForge(t, func(f fixture) {
		f.forge.AddBeforeCreate(gittest.Request{Head: head, Base: proposal.Base})
		f.want(v1alpha1.PullRequestOpen)(f.client.Open(f.Context(), proposal))
	})
}

func TestFindPagesPastForks(t *testing.T) {
	eachForge(t, func(f fixture) {
		f.forge.Add(gittest.Request{Head: head, State: v1alpha1.PullRequestClosed})
		for range 120 {
			f.forge.Add(gittest.Request{Head: head, Fork: true, State: v1alpha1.PullRequestMerged})
		}
		f.want(v1alpha1.PullRequestClosed)(f.client.Find(f.Context(), head))
		if got := f.forge.Calls(); got != 3 {
			f.Errorf("%d calls for 3 pages", got)
		}
	})
}

func TestAnOldOpenRequestIsFound(t *testing.T) {
	eachForge(t, func(f fixture) {
		f.forge.Add(gittest.Request{Head: head})
		for range MaxSearched {
			f.forge.Add(gittest.Request{Head: "other", State: v1alpha1.PullRequestClosed})
		}
		f.want(v1alpha1.PullRequestOpen)(f.client.Find(f.Context(), head))
	})
}

func TestARateLimitIsReturnedInsteadOfWaitedFor(t *testing.T) {
	eachForge(t, func(f fixture) {
		f.forge.RateLimit(20 * time.Minute)
		got, err := f.client.Open(f.Context(), proposal)
		f.fails(v1alpha1.ReasonGitUnavailable, "rate limit")(got, err)
		if failure, _ := errors.AsType[*repository.Error](err); failure.RetryAfter.Round(time.Minute) != 20*time.Minute || f.forge.Calls() != 1 {
			f.Errorf("retry after %s, with %d calls", failure.RetryAfter, f.forge.Calls())
		}
		f.forge.RateLimit(0)
		f.want(v1alpha1.PullRequestOpen)(f.client.Open(f.Context(), proposal))
	})
}

func TestBadInputIsNamed(t *testing.T) {
	eachForge(t, func(f fixture) {
		ctx, s := f.Context(), f.server
		f.fails(v1alpha1.ReasonGitDenied, "did not accept")(f.connect(s.HTTPURL, "", map[string][]byte{"token": []byte("wrong")}).Open(ctx, proposal))
		f.fails(v1alpha1.ReasonGitDenied, "ca.crt")(f.connect(s.HTTPSURL, "", map[string][]byte{"token": []byte(s.Token)}).Open(ctx, proposal))
		f.fails(v1alpha1.ReasonInvalidRepository, "no repository platform/other")(f.connect(strings.Replace(s.HTTPURL, gittest.Name, "other", 1), "", s.Secret()).Find(ctx, head))
		f.fails(v1alpha1.ReasonInvalidRepository, "no pull request 7")(f.client.Get(ctx, 7))
		f.fails(v1alpha1.ReasonGitPushRefused, `from "absent"`)(f.client.Open(ctx, Proposal{Head: "absent", Base: proposal.Base, Title: "x"}))
		u, _ := giturl.Parse(s.SSHURL)
		_, err := New(f.kind, u, "", repository.Credentials{})
		f.fails(v1alpha1.ReasonGitDenied, "need a token")(nil, err)
		if got := f.forge.Requests(); len(got) != 0 {
			f.Errorf("requests: %+v", got)
		}
	})
}

func TestALongTextIsCutAndRunsNoCommand(t *testing.T) {
	eachForge(t, func(f fixture) {
		long := proposal
		long.Title, long.Body = strings.Repeat("é\n", 300), "/merge\r\n/close\n"+strings.Repeat("é", 70_000)
		f.want(v1alpha1.PullRequestOpen)(f.client.Open(f.Context(), long))
		got := f.forge.Requests()[0]
		if strings.Contains(got.Title, "\n") || strings.ContainsRune(got.Body, utf8.RuneError) || !strings.HasSuffix(got.Body, "is cut.)") {
			f.Errorf("title %q, and text that ends in %q", got.Title, got.Body[len(got.Body)-40:])
		}
		if f.kind == v1alpha1.ForgeGitLab && !strings.HasPrefix(got.Body, " /merge\n /close\n") {
			f.Errorf("text starts with %q", got.Body[:20])
		}
	})
}

func TestOddServers(t *testing.T) {
	eachForge(t, func(f fixture) {
		get := func(ctx context.Context, handler http.HandlerFunc) (*v1alpha1.PullRequest, error) {
			server := httptest.NewServer(handler)
			defer server.Close()
			return f.connect(f.server.HTTPURL, server.URL, f.server.Secret()).Get(ctx, 1)
		}
		f.fails(v1alpha1.ReasonGitUnavailable, "HTTP 502: got ***")(get(f.Context(), func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "got "+f.server.Token, http.StatusBadGateway)
		}))
		for _, body := range []string{`{"id":1,"number":1,"iid":1,"html_url":"javascript:x","web_url":"javascript:x"}`, "null", "<html>Sign in</html>"} {
			f.fails(v1alpha1.ReasonInvalidRepository, "does not answer as")(get(f.Context(), func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) }))
		}

		var reached atomic.Bool
		elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Store(true) }))
		defer elsewhere.Close()
		f.fails(v1alpha1.ReasonInvalidRepository, "redirects")(get(f.Context(), http.RedirectHandler(elsewhere.URL, http.StatusFound).ServeHTTP))
		if reached.Load() {
			f.Error("the redirect was followed")
		}

		ctx, cancel := context.WithTimeout(f.Context(), 100*time.Millisecond)
		defer cancel()
		f.fails(v1alpha1.ReasonGitUnavailable, "in time")(get(ctx, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	})
}

func TestLocate(t *testing.T) {
	for _, c := range []struct {
		kind                     v1alpha1.Forge
		repository, apiURL, want string
	}{
		{v1alpha1.ForgeGitHub, "https://github.com/a/b.git/", "", "https://api.github.com a/b"},
		{v1alpha1.ForgeGitHub, "ssh://git@ssh.github.com:443/a/b", "", "https://api.github.com a/b"},
		{v1alpha1.ForgeGitHub, "git@github.com:a/b.git", "https://api.github.com/", "https://api.github.com a/b"},
		{v1alpha1.ForgeGitHub, "x@x.ghe.com:a/b.git", "", "https://api.x.ghe.com a/b"},
		{v1alpha1.ForgeGitHub, "https://git.example:8443/a/b", "", "https://git.example:8443/api/v3 a/b"},
		{v1alpha1.ForgeGitLab, "ssh://git@git.example:2222/a/b/c.git", "", "https://git.example/api/v4 a/b/c"},
		{v1alpha1.ForgeGitLab, "https://example.com/lab/a/b.git", "https://example.com/lab/api/v4/", "https://example.com/lab/api/v4 a/b"},
		{v1alpha1.ForgeGitea, "https://example.com/tea/a/b.git", "", "https://example.com/tea/api/v1 a/b"},
		{v1alpha1.ForgeGitea, "git@example.com:a/b.git", "https://web.example", "https://web.example/api/v1 a/b"},
		{v1alpha1.ForgeGitea, "git@example.com:b.git", "", "OWNER/REPOSITORY"},
		{v1alpha1.ForgeGitea, "git@example.com:a/b.git", "http://web.example", "not encrypted"},
		{"Other", "git@example.com:a/b.git", "", "not known"},
	} {
		u, err := giturl.Parse(c.repository)
		if err != nil {
			t.Fatal(err)
		}
		at, err := locate(c.kind, u, c.apiURL)
		if (err != nil && !strings.Contains(err.Error(), c.want)) || (err == nil && fmt.Sprint(at.api, " ", at.project) != c.want) {
			t.Errorf("%+v: got %v %s, %v", c, at.api, at.project, err)
		}
	}
}
