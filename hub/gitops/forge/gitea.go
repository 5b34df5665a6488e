package forge

import (
	"context"
	"net/http"
	"strings"

	"code.gitea.io/sdk/gitea"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

type giteaAPI struct {
	location
	client *gitea.Client
}

func newGitea(at location, token string, httpClient *http.Client) (api, error) {
	// The empty version stops the library from asking the server for one.
	c, err := gitea.NewClient(strings.TrimSuffix(at.api.String(), apiPaths[v1alpha1.ForgeGitea]),
		gitea.SetHTTPClient(httpClient), gitea.SetToken(token), gitea.SetUserAgent(userAgent), gitea.SetGiteaVersion(""))
	return &giteaAPI{at, c}, err
}

// with returns the client for one call. The library keeps the context in the client.
func (g *giteaAPI) with(ctx context.Context) *gitea.Client {
	g.client.SetContext(ctx)
	return g.client
}

func (g *giteaAPI) search(ctx context.Context, head string, onlyOpen bool, page int) (*v1alpha1.PullRequest, int, error) {
	options := gitea.ListPullRequestsOptions{State: gitea.StateAll, ListOptions: gitea.ListOptions{Page: page, PageSize: pageSize}}
	if onlyOpen {
		options.State = gitea.StateOpen
	}
	pulls, response, err := g.with(ctx).ListRepoPullRequests(g.owner(), g.name(), options)
	if err != nil {
		return nil, 0, err
	}
	for _, pull := range pulls {
		// Once the branch is deleted only the label has its name; the ref becomes refs/pull/N/head.
		if pull != nil && pull.Head != nil && pull.Base != nil && pull.Head.Name == head && pull.Head.RepoID == pull.Base.RepoID {
			return fromGitea(pull), 0, nil
		}
	}
	return nil, response.NextPage, nil
}

func (g *giteaAPI) create(ctx context.Context, p Proposal) (*v1alpha1.PullRequest, error) {
	pull, _, err := g.with(ctx).CreatePullRequest(g.owner(), g.name(), gitea.CreatePullRequestOption{Head: p.Head, Base: p.Base, Title: p.Title, Body: p.Body})
	return fromGitea(pull), err
}

func (g *giteaAPI) get(ctx context.Context, number int64) (*v1alpha1.PullRequest, error) {
	pull, _, err := g.with(ctx).GetPullRequest(g.owner(), g.name(), number)
	return fromGitea(pull), err
}

func (g *giteaAPI) close(ctx context.Context, number int64) error {
	_, _, err := g.with(ctx).EditPullRequest(g.owner(), g.name(), number, gitea.EditPullRequestOption{State: new(gitea.StateClosed)})
	return err
}

// fromGitea takes nil, which the library gives with some errors.
func fromGitea(pull *gitea.PullRequest) *v1alpha1.PullRequest {
	if pull == nil {
		return &v1alpha1.PullRequest{}
	}
	return pullRequest(pull.Index, pull.HTMLURL, pull.HasMerged, pull.State == gitea.StateClosed)
}
