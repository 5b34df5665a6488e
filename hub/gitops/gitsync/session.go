package gitsync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/hub/gitops/forge"
	"github.com/pinion-fleet/pinion/hub/gitops/repository"
	"github.com/pinion-fleet/pinion/internal/gitops"
	"github.com/pinion-fleet/pinion/internal/gitops/giturl"
	"github.com/pinion-fleet/pinion/internal/gitops/manifest"
	"github.com/pinion-fleet/pinion/internal/policy"
)

// session is one rollout's view of its repository. It runs one request at a time.
type session struct {
	spec      *v1alpha1.GitRepository
	secrets   client.Reader
	namespace string

	// repository is nil until the first request.
	repository *repository.Repository
	// reportedCommit is the commit whose pins the latest report has, or empty if it has none.
	reportedCommit string
	builds         manifest.Cache
}

func (s *session) close() {
	if s.repository != nil {
		s.repository.Close()
	}
}

// run carries out a request. It returns the report that follows the given one, and how long to wait before the next poll.
func (s *session) run(ctx context.Context, request gitops.Request, report gitops.Report) (gitops.Report, time.Duration) {
	wait := cmp.Or(s.spec.Interval, &metav1.Duration{Duration: v1alpha1.DefaultGitInterval}).Duration
	err := s.do(ctx, request, &report)
	failure, explained := errors.AsType[*repository.Error](err)
	switch {
	case err == nil:
		report.Problem = nil
	case explained:
		report.Problem, wait = &policy.Refusal{Reason: failure.Reason, Message: failure.Message}, max(wait, failure.RetryAfter)
	default:
		report.Problem = policy.Refuse(v1alpha1.ReasonGitUnavailable, "%v", err)
	}
	return report, wait
}

func (s *session) do(ctx context.Context, request gitops.Request, report *gitops.Report) error {
	url, err := giturl.Parse(s.spec.URL)
	if err != nil {
		return errInvalidRepository("git.url: %v", err)
	}
	credentials, err := s.credentials(ctx)
	if err != nil {
		return err
	}
	if s.repository == nil {
		s.repository = repository.Open(url, s.spec.Branch)
	}
	// A write that fails does not keep the branch from being read.
	pr, writeErr := s.write(ctx, url, credentials, request, report)
	if err := s.readPins(ctx, credentials, report); err != nil {
		if request.Writes() {
			// The write has or may have gone through, so what was known of the branch no longer holds.
			report.Pins, s.reportedCommit = nil, ""
		}
		return err
	}
	// The pull request is reported only now, so that a merged one never comes with the pins from before its merge.
	if branch := request.PullRequestBranch; branch != "" {
		known := map[string]*v1alpha1.PullRequest{}
		maps.Copy(known, report.PullRequests)
		if writeErr == nil {
			known[branch] = pr
		} else if len(request.Changes) > 0 {
			delete(known, branch) // The failed request may have opened one, so it must be looked up again.
		}
		report.PullRequests = known
	}
	return writeErr
}

// write commits a request's changes to the branch or, if the request has a pull request, syncs that and returns it.
func (s *session) write(ctx context.Context, url giturl.URL, credentials repository.Credentials, request gitops.Request, report *gitops.Report) (*v1alpha1.PullRequest, error) {
	switch {
	case request.PullRequestBranch != "":
		host, err := forge.New(s.spec.PullRequest.Forge, url, s.spec.PullRequest.APIURL, credentials)
		if err != nil {
			return nil, err
		}
		return s.syncPullRequest(ctx, host, credentials, request, report.PullRequests[request.PullRequestBranch])
	case len(request.Changes) > 0:
		commit, err := s.repository.Commit(ctx, credentials, s.edit(request))
		report.LastCommit = cmp.Or(commit, report.LastCommit)
		return nil, err
	}
	return nil, nil
}

// syncPullRequest returns a request's pull request, having opened or closed it if that was asked. It is nil if there is none.
func (s *session) syncPullRequest(ctx context.Context, host *forge.Client, credentials repository.Credentials, request gitops.Request, pr *v1alpha1.PullRequest) (_ *v1alpha1.PullRequest, err error) {
	switch {
	case pr == nil:
		pr, err = host.Find(ctx, request.PullRequestBranch)
	case pr.State == v1alpha1.PullRequestOpen:
		pr, err = host.Get(ctx, pr.Number)
	}
	switch {
	case err != nil:
		return nil, err
	case pr != nil && pr.State == v1alpha1.PullRequestOpen && request.ClosePullRequest:
		if err := host.Close(ctx, pr.Number); err != nil {
			return nil, err
		}
		return host.Get(ctx, pr.Number) // someone may have merged it first
	case pr != nil || len(request.Changes) == 0:
		return pr, nil
	}
	base, err := s.repository.Fetch(ctx, credentials)
	if err != nil {
		return nil, err
	}
	if pushed, err := s.repository.Propose(ctx, credentials, request.PullRequestBranch, s.edit(request)); err != nil || !pushed {
		return nil, err
	}
	return host.Open(ctx, forge.Proposal{Head: request.PullRequestBranch, Base: base.Branch, Title: request.Title, Body: request.PullRequestBody})
}

func errInvalidRepository(format string, args ...any) error {
	return repository.Errorf(v1alpha1.ReasonInvalidRepository, format, args...)
}

// credentials reads the Secret each time, so that a mended or rotated one takes effect.
func (s *session) credentials(ctx context.Context) (repository.Credentials, error) {
	var secret corev1.Secret
	if ref := s.spec.SecretRef; ref != nil {
		switch err := s.secrets.Get(ctx, client.ObjectKey{Namespace: s.namespace, Name: ref.Name}, &secret); {
		case apierrors.IsNotFound(err):
			return repository.Credentials{}, repository.Errorf(v1alpha1.ReasonGitDenied, "the Secret %s/%s does not exist: create it", s.namespace, ref.Name)
		case err != nil:
			return repository.Credentials{}, fmt.Errorf("read the Secret %s/%s: %w", s.namespace, ref.Name, err)
		}
	}
	return repository.CredentialsFrom(secret.Data)
}
