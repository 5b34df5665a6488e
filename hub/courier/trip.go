package courier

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
	"github.com/pinion-fleet/pinion/hub/forge"
	"github.com/pinion-fleet/pinion/hub/git"
	"github.com/pinion-fleet/pinion/internal/gitops"
	"github.com/pinion-fleet/pinion/internal/giturl"
	"github.com/pinion-fleet/pinion/internal/policy"
)

// trip does one rollout's errands, one after another.
type trip struct {
	spec      *v1alpha1.GitRepository
	secrets   client.Reader
	namespace string

	repository *git.Repository // nil until the first errand
	// read is the commit whose pins were last reported.
	read string
}

func (t *trip) close() {
	if t.repository != nil {
		t.repository.Close()
	}
}

// run does an errand, and returns the report that follows the last one, and how long to rest.
func (t *trip) run(ctx context.Context, errand gitops.Errand, report gitops.Report) (gitops.Report, time.Duration) {
	rest := cmp.Or(t.spec.Interval, &metav1.Duration{Duration: v1alpha1.DefaultGitInterval}).Duration
	err := t.do(ctx, errand, &report)
	failure, explained := errors.AsType[*git.Error](err)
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

func (t *trip) do(ctx context.Context, errand gitops.Errand, report *gitops.Report) error {
	url, err := giturl.Parse(t.spec.URL)
	if err != nil {
		return invalid("git.url: %v", err)
	}
	credentials, err := t.credentials(ctx)
	if err != nil {
		return err
	}
	if t.repository == nil {
		t.repository = git.Open(url, t.spec.Branch)
	}
	var (
		pr     *v1alpha1.PullRequest
		failed error // a write that fails does not keep the branch from being read
	)
	if errand.Head != "" {
		var host forge.Client
		if host, failed = forge.New(t.spec.PullRequest.Forge, url, t.spec.PullRequest.APIURL, credentials); failed == nil {
			pr, failed = t.follow(ctx, host, credentials, errand, report.PullRequests[errand.Head])
		}
	} else if len(errand.Changes) > 0 {
		var commit string
		commit, failed = t.repository.Commit(ctx, credentials, t.edit(errand))
		report.LastCommit = cmp.Or(commit, report.LastCommit)
	}
	if err := t.readPins(ctx, credentials, report); err != nil {
		if errand.Writes() {
			// The write has or may have gone through, so what was known of the branch no longer holds.
			report.Pins, t.read = nil, ""
		}
		return err
	}
	if errand.Head != "" && failed == nil {
		known := map[string]*v1alpha1.PullRequest{}
		maps.Copy(known, report.PullRequests)
		known[errand.Head], report.PullRequests = pr, known
	} else if errand.Head != "" && len(errand.Changes) > 0 {
		// The same goes for a pull request that it may have opened.
		report.PullRequests = maps.Clone(report.PullRequests)
		delete(report.PullRequests, errand.Head)
	}
	return failed
}

// follow returns an errand's pull request, having opened or closed it if that was asked. It is nil if there is none.
func (t *trip) follow(ctx context.Context, host forge.Client, credentials git.Credentials, errand gitops.Errand, pr *v1alpha1.PullRequest) (_ *v1alpha1.PullRequest, err error) {
	switch {
	case pr == nil:
		pr, err = host.Find(ctx, errand.Head)
	case pr.State == v1alpha1.PullRequestOpen:
		pr, err = host.Get(ctx, pr.Number)
	}
	switch {
	case err != nil:
		return nil, err
	case pr != nil && pr.State == v1alpha1.PullRequestOpen && errand.Close:
		if err := host.Close(ctx, pr.Number); err != nil {
			return nil, err
		}
		return host.Get(ctx, pr.Number) // someone may have merged it first
	case pr != nil || len(errand.Changes) == 0:
		return pr, nil
	}
	base, err := t.repository.Fetch(ctx, credentials)
	if err != nil {
		return nil, err
	}
	if pushed, err := t.repository.Propose(ctx, credentials, errand.Head, t.edit(errand)); err != nil || !pushed {
		return nil, err
	}
	return host.Open(ctx, forge.Proposal{Head: errand.Head, Base: base.Branch, Title: errand.Title, Body: errand.Body})
}

func invalid(format string, args ...any) error {
	return git.Errorf(v1alpha1.ReasonInvalidRepository, format, args...)
}

// credentials reads the Secret each time, so that a mended or rotated one takes effect.
func (t *trip) credentials(ctx context.Context) (git.Credentials, error) {
	var secret corev1.Secret
	if ref := t.spec.SecretRef; ref != nil {
		switch err := t.secrets.Get(ctx, client.ObjectKey{Namespace: t.namespace, Name: ref.Name}, &secret); {
		case apierrors.IsNotFound(err):
			return git.Credentials{}, git.Errorf(v1alpha1.ReasonGitDenied, "the Secret %s/%s does not exist: create it", t.namespace, ref.Name)
		case err != nil:
			return git.Credentials{}, fmt.Errorf("read the Secret %s/%s: %w", t.namespace, ref.Name, err)
		}
	}
	return git.CredentialsFrom(secret.Data)
}
