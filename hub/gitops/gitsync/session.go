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
	"github.com/pinion-fleet/pinion/internal/policy"
)

// session does one rollout's requests, one after another.
type session struct {
	spec      *v1alpha1.GitRepository
	secrets   client.Reader
	namespace string

	repository *repository.Repository // nil until the first request
	// read is the commit whose pins were last reported.
	read string
}

func (s *session) close() {
	if s.repository != nil {
		s.repository.Close()
	}
}

// run does a request, and returns the report that follows the last one, and how long to rest.
func (s *session) run(ctx context.Context, request gitops.Request, report gitops.Report) (gitops.Report, time.Duration) {
	rest := cmp.Or(s.spec.Interval, &metav1.Duration{Duration: v1alpha1.DefaultGitInterval}).Duration
	err := s.do(ctx, request, &report)
	failure, explained := errors.AsType[*repository.Error](err)
	switch {
	case err == nil:
		report.Problem = nil
	case explained:
		report.Problem, rest = &policy.Refusal{Reason: failure.Reason, Message: failure.Message}, max(rest, failure.RetryAfter)
	default:
		report.Problem = policy.Refuse(v1alpha1.ReasonGitUnavailable, "%v", err)
	}
	return report, rest
}

func (s *session) do(ctx context.Context, request gitops.Request, report *gitops.Report) error {
	url, err := giturl.Parse(s.spec.URL)
	if err != nil {
		return invalid("git.url: %v", err)
	}
	credentials, err := s.credentials(ctx)
	if err != nil {
		return err
	}
	if s.repository == nil {
		s.repository = repository.Open(url, s.spec.Branch)
	}
	var (
		pr     *v1alpha1.PullRequest
		failed error // a write that fails does not keep the branch from being read
	)
	if request.PullRequestBranch != "" {
		var host forge.Client
		if host, failed = forge.New(s.spec.PullRequest.Forge, url, s.spec.PullRequest.APIURL, credentials); failed == nil {
			pr, failed = s.follow(ctx, host, credentials, request, report.PullRequests[request.PullRequestBranch])
		}
	} else if len(request.Changes) > 0 {
		var commit string
		commit, failed = s.repository.Commit(ctx, credentials, s.edit(request))
		report.LastCommit = cmp.Or(commit, report.LastCommit)
	}
	if err := s.readPins(ctx, credentials, report); err != nil {
		if request.Writes() {
			// The write has or may have gone through, so what was known of the branch no longer holds.
			report.Pins, s.read = nil, ""
		}
		return err
	}
	if request.PullRequestBranch != "" && failed == nil {
		known := map[string]*v1alpha1.PullRequest{}
		maps.Copy(known, report.PullRequests)
		known[request.PullRequestBranch], report.PullRequests = pr, known
	} else if request.PullRequestBranch != "" && len(request.Changes) > 0 {
		// The same goes for a pull request that it may have opened.
		report.PullRequests = maps.Clone(report.PullRequests)
		delete(report.PullRequests, request.PullRequestBranch)
	}
	return failed
}

// follow returns a request's pull request, having opened or closed it if that was asked. It is nil if there is none.
func (s *session) follow(ctx context.Context, host forge.Client, credentials repository.Credentials, request gitops.Request, pr *v1alpha1.PullRequest) (_ *v1alpha1.PullRequest, err error) {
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

func invalid(format string, args ...any) error {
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
