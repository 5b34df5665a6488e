package forge

import (
	"context"
	"net/http"
	"strings"

	gitlab "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

type gitLabAPI struct {
	location
	requests gitlab.MergeRequestsServiceInterface
}

// unlimited replaces the library's limiter, which sleeps.
type unlimited struct{}

func (unlimited) Wait(context.Context) error { return nil }

func newGitLab(at location, token string, httpClient *http.Client) (api, error) {
	c, err := gitlab.NewClient(token, gitlab.WithBaseURL(at.api.String()), gitlab.WithHTTPClient(httpClient),
		gitlab.WithUserAgent(userAgent), gitlab.WithoutRetries(), gitlab.WithCustomLimiter(unlimited{}))
	if err != nil {
		return nil, err
	}
	return &gitLabAPI{at, c.MergeRequests}, nil
}

func (g *gitLabAPI) search(ctx context.Context, head string, onlyOpen bool, page int) (*v1alpha1.PullRequest, int, error) {
	options := &gitlab.ListProjectMergeRequestsOptions{
		State: new("all"), SourceBranch: &head, OrderBy: new("created_at"), Sort: new("desc"),
		ListOptions: gitlab.ListOptions{Page: int64(page), PerPage: pageSize},
	}
	if onlyOpen {
		options.State = new("opened")
	}
	requests, response, err := g.requests.ListProjectMergeRequests(g.project, options, gitlab.WithContext(ctx))
	if err != nil {
		return nil, 0, err
	}
	for _, request := range requests {
		if request != nil && request.SourceBranch == head && request.SourceProjectID == request.TargetProjectID {
			return fromGitLab(request), 0, nil
		}
	}
	return nil, int(response.NextPage), nil
}

func (g *gitLabAPI) create(ctx context.Context, p Proposal) (*v1alpha1.PullRequest, error) {
	// GitLab runs a line that starts with a slash as a command, such as /merge.
	body := strings.ReplaceAll("\n"+strings.ReplaceAll(p.Body, "\r", ""), "\n/", "\n /")[1:]
	request, _, err := g.requests.CreateMergeRequest(g.project, &gitlab.CreateMergeRequestOptions{
		SourceBranch: &p.Head, TargetBranch: &p.Base, Title: &p.Title, Description: &body,
	}, gitlab.WithContext(ctx))
	return oneFromGitLab(request), err
}

func (g *gitLabAPI) get(ctx context.Context, number int64) (*v1alpha1.PullRequest, error) {
	request, _, err := g.requests.GetMergeRequest(g.project, number, nil, gitlab.WithContext(ctx))
	return oneFromGitLab(request), err
}

func (g *gitLabAPI) close(ctx context.Context, number int64) error {
	_, _, err := g.requests.UpdateMergeRequest(g.project, number, &gitlab.UpdateMergeRequestOptions{StateEvent: new("close")}, gitlab.WithContext(ctx))
	return err
}

// fromGitLab counts the state locked, which a request has while it is being merged, as open.
func fromGitLab(request *gitlab.BasicMergeRequest) *v1alpha1.PullRequest {
	return pullRequest(request.IID, request.WebURL, request.State == "merged", request.State == "closed")
}

// oneFromGitLab takes nil, which the library gives for an answer of null.
func oneFromGitLab(request *gitlab.MergeRequest) *v1alpha1.PullRequest {
	if request == nil {
		return &v1alpha1.PullRequest{}
	}
	return fromGitLab(&request.BasicMergeRequest)
}
