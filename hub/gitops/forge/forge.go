// Package forge opens and follows pull requests on GitHub, GitLab and Gitea.
//
// A branch gets one request, however often it is asked for. A request from a fork is never taken for
// the repository's own. Calls are bounded in time and never wait for a rate limit: they fail with a
// *repository.Error that says when to try again. The token goes only to the API's server, and is in no error.
package forge

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/hub/gitops/repository"
	"github.com/pinion-fleet/pinion/internal/gitops/giturl"
	"github.com/pinion-fleet/pinion/internal/message"
)

const (
	// Timeout bounds a whole call.
	Timeout = time.Minute
	// MaxTitleBytes is where a title is cut. Every forge takes that much.
	MaxTitleBytes = 250
	// MaxBodyBytes is where a request's text is cut. Every forge takes that much.
	MaxBodyBytes = 60_000
	// MaxSearched is how many requests one search reads, newest first.
	MaxSearched = 1000

	pageSize         = 50
	maxResponseBytes = 16 << 20
	maxLinkBytes     = 2048
	userAgent        = "pinion"
)

// Proposal asks to merge the branch Head into the branch Base of the same repository.
type Proposal struct{ Head, Base, Title, Body string }

// Client is the pull requests of one repository. Its errors are of type *repository.Error.
// It is for one goroutine at a time.
type Client struct {
	api         api
	kind        v1alpha1.Forge
	at          location
	credentials repository.Credentials
}

// api is what differs between forges.
type api interface {
	// search looks for the branch's request on one page, counted from 1. It returns the next page,
	// or 0 after the last.
	search(ctx context.Context, head string, onlyOpen bool, page int) (found *v1alpha1.PullRequest, next int, err error)
	create(ctx context.Context, proposal Proposal) (*v1alpha1.PullRequest, error)
	get(ctx context.Context, number int64) (*v1alpha1.PullRequest, error)
	close(ctx context.Context, number int64) error
}

// New returns a client, without using the network. An empty apiURL is derived from the repository's.
func New(kind v1alpha1.Forge, remote giturl.URL, apiURL string, c repository.Credentials) (*Client, error) {
	at, err := locate(kind, remote, apiURL)
	if err != nil {
		return nil, err
	}
	token := c.APIToken()
	if token == "" {
		return nil, repository.Errorf(v1alpha1.ReasonGitDenied, "Pull requests need a token for the API of %s. Add it to the Secret as token.", kind)
	}
	host := at.api.Hostname()
	httpClient := c.HTTPClient(maxResponseBytes, repository.Errorf(v1alpha1.ReasonGitUnavailable,
		"The server %s answered with over %d MiB. Check the address of the forge's API.", host, maxResponseBytes>>20))
	var backend api
	switch kind {
	case v1alpha1.ForgeGitHub:
		backend, err = newGitHub(at, token, httpClient)
	case v1alpha1.ForgeGitLab:
		backend, err = newGitLab(at, token, httpClient)
	default:
		backend, err = newGitea(at, token, httpClient)
	}
	if err != nil {
		return nil, c.Explain(host, err)
	}
	return &Client{api: backend, kind: kind, at: at, credentials: c}, nil
}

// Find returns the newest request from a branch, in any state and also after the branch is
// deleted, or nil if there is none.
func (c *Client) Find(ctx context.Context, head string) (*v1alpha1.PullRequest, error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	return c.checked(c.find(ctx, head))
}

// find goes on to the open requests when there are too many to read all, which matters on Gitea,
// whose list has no filter by branch.
func (c *Client) find(ctx context.Context, head string) (*v1alpha1.PullRequest, error) {
	for _, onlyOpen := range []bool{false, true} {
		page := 1
		for range MaxSearched / pageSize {
			found, next, err := c.api.search(ctx, head, onlyOpen, page)
			if found != nil || err != nil || next == 0 {
				return found, err
			}
			page = next
		}
	}
	return nil, nil
}

// Open opens a request. If the branch has one already, in any state, it returns that.
func (c *Client) Open(ctx context.Context, proposal Proposal) (*v1alpha1.PullRequest, error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	// Forges refuse a second request only while the first is open.
	if found, err := c.find(ctx, proposal.Head); found != nil || err != nil {
		return c.checked(found, err)
	}
	proposal.Title = message.Truncate(message.Clean(proposal.Title), MaxTitleBytes)
	if len(proposal.Body) > MaxBodyBytes {
		const mark = "\n\n(The rest is cut.)"
		proposal.Body = strings.ToValidUTF8(proposal.Body[:MaxBodyBytes-len(mark)], "") + mark
	}
	created, err := c.api.create(ctx, proposal)
	status := statusOf(err, http.StatusBadRequest, http.StatusNotFound, http.StatusConflict, http.StatusUnprocessableEntity, http.StatusLocked)
	if status == nil {
		return c.checked(created, err)
	}
	if found, err := c.find(ctx, proposal.Head); found != nil || err != nil {
		return c.checked(found, err)
	}
	return nil, repository.Errorf(v1alpha1.ReasonGitPushRefused, "%s refused a pull request from %q into %q (%s). Check that both branches exist, and that the token may open pull requests.",
		c.kind, proposal.Head, proposal.Base, c.credentials.Answer(status))
}

// Get returns a request by its number.
func (c *Client) Get(ctx context.Context, number int64) (*v1alpha1.PullRequest, error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	request, err := c.api.get(ctx, number)
	if statusOf(err, http.StatusNotFound) != nil {
		return nil, repository.Errorf(v1alpha1.ReasonInvalidRepository, "%s has no pull request %d in %s, or hides it from the token. Check the token; if the request was deleted, start a new rollout.",
			c.kind, number, c.at.project)
	}
	return c.checked(request, err)
}

// Close closes a request. One that is already merged or closed stays as it is.
func (c *Client) Close(ctx context.Context, number int64) error {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	if request, err := c.Get(ctx, number); err != nil || request.State != v1alpha1.PullRequestOpen {
		return err
	}
	_, failure := c.checked(nil, c.api.close(ctx, number))
	if known, ok := errors.AsType[*repository.Error](failure); ok && known.RetryAfter == 0 {
		// Someone may have merged or closed it in between.
		if request, err := c.Get(ctx, number); err == nil && request.State != v1alpha1.PullRequestOpen {
			return nil
		}
	}
	return failure
}

// checked explains a failed call, and refuses an answer that is not fit for a rollout's status.
func (c *Client) checked(request *v1alpha1.PullRequest, err error) (*v1alpha1.PullRequest, error) {
	if status := statusOf(err, http.StatusNotFound); status != nil {
		return nil, repository.Errorf(v1alpha1.ReasonInvalidRepository, "The %s API at %s has no repository %s, or hides it from the token. Check the kind of forge, its address and the token's access.",
			c.kind, c.at.api, c.at.project)
	}
	_, notJSON := errors.AsType[*json.SyntaxError](err)
	_, otherJSON := errors.AsType[*json.UnmarshalTypeError](err)
	if notJSON || otherJSON {
		return nil, c.errNotTheAPI()
	}
	if err != nil {
		return nil, c.credentials.Explain(c.at.api.Hostname(), err)
	}
	if request == nil {
		return nil, nil
	}
	// The link is shown to people, who will follow it.
	link, err := url.Parse(request.URL)
	if err != nil || (link.Scheme != "https" && link.Scheme != "http") || link.User != nil || len(request.URL) > maxLinkBytes || request.Number <= 0 {
		return nil, c.errNotTheAPI()
	}
	return request, nil
}

func (c *Client) errNotTheAPI() error {
	return repository.Errorf(v1alpha1.ReasonInvalidRepository, "%s does not answer as the API of %s does. Check the kind of forge and its address.", c.at.api, c.kind)
}

// statusOf returns the HTTP answer behind err if it has one of the codes, or else nil.
func statusOf(err error, codes ...int) *repository.StatusError {
	if status, ok := errors.AsType[*repository.StatusError](err); ok && slices.Contains(codes, status.Code) {
		return status
	}
	return nil
}

func pullRequest(number int64, link string, merged, closed bool) *v1alpha1.PullRequest {
	request := &v1alpha1.PullRequest{Number: number, URL: link, State: v1alpha1.PullRequestOpen}
	switch {
	case merged:
		request.State = v1alpha1.PullRequestMerged
	case closed:
		request.State = v1alpha1.PullRequestClosed
	}
	return request
}
