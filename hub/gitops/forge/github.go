package forge

import (
	"context"
	"net/http"

	"github.com/google/go-github/v93/github"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

type gitHubAPI struct {
	location
	pulls *github.PullRequestsService
}

func newGitHub(at location, token string, httpClient *http.Client) (api, error) {
	c, err := github.NewClient(github.WithHTTPClient(httpClient), github.WithAuthToken(token), github.WithUserAgent(userAgent),
		github.WithURLs(new(at.api.String()+"/"), nil), github.WithDisableRateLimitCheck())
	if err != nil {
		return nil, err
	}
	return &gitHubAPI{at, c.PullRequests}, nil
}

func (g *gitHubAPI) search(ctx context.Context, head string, onlyOpen bool, page int) (*v1alpha1.PullRequest, int, error) {
	options := &github.PullRequestListOptions{
		State: "all", Head: g.owner() + ":" + head, Sort: "created", Direction: "desc",
		ListOptions: github.ListOptions{Page: page, PerPage: pageSize},
	}
	if onlyOpen {
		options.State = "open"
	}
	pulls, response, err := g.pulls.List(ctx, g.owner(), g.name(), options)
	if err != nil {
		return nil, 0, err
	}
	for _, pull := range pulls {
		// The filter lets through forks that have the same owner.
		if pull.GetHead().GetRef() == head && pull.GetHead().GetRepo().GetID() == pull.GetBase().GetRepo().GetID() {
			return fromGitHub(pull), 0, nil
		}
	}
	return nil, response.NextPage, nil
}

func (g *gitHubAPI) create(ctx context.Context, p Proposal) (*v1alpha1.PullRequest, error) {
	pull, _, err := g.pulls.Create(ctx, g.owner(), g.name(), github.CreatePullRequest{Head: p.Head, Base: p.Base, Title: &p.Title, Body: &p.Body})
	return fromGitHub(pull), err
}

func (g *gitHubAPI) get(ctx context.Context, number int64) (*v1alpha1.PullRequest, error) {
	pull, _, err := g.pulls.Get(ctx, g.owner(), g.name(), int(number))
	return fromGitHub(pull), err
}

func (g *gitHubAPI) close(ctx context.Context, number int64) error {
	_, _, err := g.pulls.Edit(ctx, g.owner(), g.name(), int(number), &github.PullRequest{State: new("closed")})
	return err
}

// fromGitHub goes by merged_at, because a list leaves out merged.
func fromGitHub(pull *github.PullRequest) *v1alpha1.PullRequest {
	return pullRequest(int64(pull.GetNumber()), pull.GetHTMLURL(), !pull.GetMergedAt().IsZero(), pull.GetState() == "closed")
}
