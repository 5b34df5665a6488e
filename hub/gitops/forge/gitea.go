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
	token string
	http  *http.Client
}

// client returns a new client, because the library keeps the context in it. The empty version stops
// it from asking the server for one.
func (g *giteaAPI) client(ctx context.Context) (*gitea.Client, error) {
	return gitea.NewClient(strings.TrimSuffix(g.api.String(), apiPaths[v1alpha1.ForgeGitea]), gitea.SetContext(ctx),
		gitea.SetHTTPClient(g.http), gitea.SetToken(g.token), gitea.SetUserAgent(userAgent), gitea.SetGiteaVersion(""))
}

func (g *giteaAPI) search(ctx context.Context, head string, onlyOpen bool, page int) (*v1alpha1.PullRequest, int, error) {
	c, err := g.client(ctx)
	if err != nil {
		return nil, 0, err
	}
	options := gitea.ListPullRequestsOptions{State: gitea.StateAll, ListOptions: gitea.ListOptions{Page: page, PageSize: pageSize}}
	if onlyOpen {
		options.State = gitea.StateOpen
	}
	pulls, response, err := c.ListRepoPullRequests(g.owner(), g.name(), options)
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
	c, err := g.client(ctx)
	if err != nil {
		return nil, err
	}
	pull, _, err := c.CreatePullRequest(g.owner(), g.name(), gitea.CreatePullRequestOption{Head: p.Head, Base: p.Base, Title: p.Title, Body: p.Body})
	if err != nil {
		return nil, err
	}
	return fromGitea(pull), nil
}

func (g *giteaAPI) get(ctx context.Context, number int64) (*v1alpha1.PullRequest, error) {
	c, err := g.client(ctx)
	if err != nil {
		return nil, err
	}
	pull, _, err := c.GetPullRequest(g.owner(), g.name(), number)
	if err != nil {
		return nil, err
	}
	return fromGitea(pull), nil
}

func (g *giteaAPI) close(ctx context.Context, number int64) error {
	c, err := g.client(ctx)
	if err != nil {
		return err
	}
	_, _, err = c.EditPullRequest(g.owner(), g.name(), number, gitea.EditPullRequestOption{State: new(gitea.StateClosed)})
	return err
}

func fromGitea(pull *gitea.PullRequest) *v1alpha1.PullRequest {
	return pullRequest(pull.Index, pull.HTMLURL, pull.HasMerged, pull.State == gitea.StateClosed)
}
