package repository

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/gitops/giturl"
)

// Repository is one branch on a server. It is for one goroutine at a time.
type Repository struct {
	url    giturl.URL
	branch string
	latest *tree // nil until a fetch has worked
}

// Snapshot is the head of a branch.
type Snapshot struct {
	Branch, Commit string
	// FS has the commit's files. Links are listed but not followed, and a submodule is an empty
	// folder. Files can be read until the Repository is closed or fetches another commit.
	FS fs.FS
}

// Edit decides a commit from a branch's files. It returns the new content of files by path, and may
// include files that are unchanged. It can be called several times. Its error is returned as it is.
type Edit func(fs.FS) (files map[string][]byte, message string, err error)

// Open returns a branch of a repository, without using the network. The branch "" is the one that
// the server calls its default. Close the Repository to free its disk.
func Open(url giturl.URL, branch string) *Repository { return &Repository{url: url, branch: branch} }

// Close frees what was fetched. A later call fetches again.
func (r *Repository) Close() {
	if r.latest != nil {
		r.latest.pack.close()
		r.latest = nil
	}
}

// Fetch returns the head of the branch. While that stays the same, it only lists the server's refs.
func (r *Repository) Fetch(ctx context.Context, c Credentials) (Snapshot, error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	branch, err := r.fetch(ctx, c)
	if err != nil {
		return Snapshot{}, r.explain(ctx, c, err)
	}
	return Snapshot{Branch: branch, Commit: r.latest.commit.String(), FS: r.latest}, nil
}

func (r *Repository) fetch(ctx context.Context, c Credentials) (branch string, err error) {
	server, err := connect(ctx, r.url, c, uploadPack)
	if err != nil {
		return "", err
	}
	defer server.close()
	branch = cmp.Or(r.branch, server.defaultBranch())
	head := server.head(branch)
	switch {
	case len(server.refs.References) == 0:
		return "", Errorf(v1alpha1.ReasonInvalidRepository, "%s is empty. Push the pins to it first.", r.url)
	case branch == "":
		return "", Errorf(v1alpha1.ReasonInvalidRepository, "%s has no default branch. Name the branch that has the pins.", r.url)
	case head.IsZero():
		return "", Errorf(v1alpha1.ReasonInvalidRepository, "%s has no branch %q. Name the branch that has the pins, or none for the default one.", r.url, branch)
	case r.latest != nil && r.latest.commit == head:
		return branch, nil
	}
	r.Close()
	p, err := newPack()
	if err != nil {
		return "", err
	}
	defer func() {
		if err != nil {
			p.close()
		}
	}()
	if err := server.download(ctx, head, p); err != nil {
		return "", err
	}
	if err := p.index(ctx); err != nil {
		return "", err
	}
	latest, err := readTree(ctx, p, head)
	if err != nil {
		return "", err
	}
	r.latest = latest
	return branch, nil
}

// Commit adds the commit that edit asks for to the branch's newest head, and returns its hash, or ""
// if no file would change. When someone else pushes first it starts again, up to MaxAttempts times.
//
// After a GitUnavailable error the commit may have arrived. Calling again then finds no change.
func (r *Repository) Commit(ctx context.Context, c Credentials, edit Edit) (commit string, err error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	for range MaxAttempts {
		branch, err := r.fetch(ctx, c)
		if err != nil {
			return "", r.explain(ctx, c, err)
		}
		next, err := makeCommit(r.latest, c, edit, time.Now())
		if next == nil {
			return "", err
		}
		switch err := r.push(ctx, c, branch, r.latest.commit, next); {
		case err == nil:
			return next.hash.String(), nil
		case !errors.Is(err, errMoved):
			return "", r.explain(ctx, c, err)
		}
	}
	return "", Errorf(v1alpha1.ReasonGitUnavailable, "Others pushed to %s first, %d times in a row. If this lasts, use pull requests or a quieter branch.", r.url, MaxAttempts)
}

// Propose puts the commit that edit asks for on a new branch, which starts at the branch's newest
// head. If newBranch exists it is left alone, and counts as pushed. If no file would change, nothing
// is pushed.
func (r *Repository) Propose(ctx context.Context, c Credentials, newBranch string, edit Edit) (pushed bool, err error) {
	if err := giturl.CheckBranch(newBranch); err != nil {
		return false, Errorf(v1alpha1.ReasonInvalidRepository, "The pull request's branch cannot be made: %v.", err)
	}
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	switch head, err := r.head(ctx, c, newBranch); {
	case err != nil:
		return false, r.explain(ctx, c, err)
	case !head.IsZero():
		return true, nil
	}
	if _, err := r.fetch(ctx, c); err != nil {
		return false, r.explain(ctx, c, err)
	}
	next, err := makeCommit(r.latest, c, edit, time.Now())
	if next == nil {
		return false, err
	}
	if err := r.push(ctx, c, newBranch, plumbing.ZeroHash, next); err != nil && !errors.Is(err, errMoved) {
		return false, r.explain(ctx, c, err)
	}
	return true, nil
}

// head asks the server where a branch is. The zero hash means that there is no such branch.
func (r *Repository) head(ctx context.Context, c Credentials, branch string) (plumbing.Hash, error) {
	server, err := connect(ctx, r.url, c, uploadPack)
	if err != nil {
		return plumbing.ZeroHash, err
	}
	defer server.close()
	return server.head(branch), nil
}

var errMoved = errors.New("the branch has moved")

// push fails with errMoved if the branch is no longer at from.
func (r *Repository) push(ctx context.Context, c Credentials, branch string, from plumbing.Hash, next *newCommit) error {
	server, err := connect(ctx, r.url, c, receivePack)
	if err != nil {
		return err
	}
	defer server.close()
	if server.head(branch) != from {
		return errMoved
	}
	for _, ref := range slices.Sorted(maps.Keys(server.refs.References)) {
		if other, ok := strings.CutPrefix(ref, branchPrefix); ok && (strings.HasPrefix(branch, other+"/") || strings.HasPrefix(other, branch+"/")) {
			return Errorf(v1alpha1.ReasonGitPushRefused, "Git cannot have a branch %q beside the branch %q. Rename or delete that one.", branch, c.Quote(other))
		}
	}
	err = server.push(ctx, branch, from, next)
	rejected, ok := errors.AsType[*pushRejection](err)
	if !ok {
		return err
	}
	// Servers word a lost race in many ways, so the branch itself is asked.
	switch head, err := r.head(ctx, c, branch); {
	case err != nil:
		return err
	case head != from:
		return errMoved
	case mentions(rejected.said, "cannot lock ref", "failed to lock", "try again"):
		return Errorf(v1alpha1.ReasonGitUnavailable, "The branch %q is busy: %s. If this lasts, check the server.", branch, c.Quote(rejected.said))
	case from.IsZero():
		return Errorf(v1alpha1.ReasonGitPushRefused, "The server refused the new branch %q: %s. Allow these credentials to create it.", branch, c.Quote(rejected.said))
	}
	return Errorf(v1alpha1.ReasonGitPushRefused, "The server refused the push to %q: %s. Allow these credentials to push there, or set pullRequest.", branch, c.Quote(rejected.said))
}

func (r *Repository) explain(ctx context.Context, c Credentials, err error) error {
	// An ended context closes connections, which then fail in ways of their own.
	return c.Explain(r.url.Host, cmp.Or(ctx.Err(), err))
}
