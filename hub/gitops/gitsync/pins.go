package gitsync

import (
	"context"
	"errors"
	"io/fs"
	"sync"

	"github.com/pinion-fleet/pinion/hub/gitops/repository"
	"github.com/pinion-fleet/pinion/internal/gitops"
	"github.com/pinion-fleet/pinion/internal/gitops/manifest"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/version"
)

// parsing is held for as long as a parsed tree is in use. One takes some fifty
// times its text, so requests that parsed at once could exhaust the hub's memory.
var parsing sync.Mutex

// withTree calls use with the parsed pins of a commit. use must not keep the tree.
func (s *session) withTree(files fs.FS, use func(*manifest.Tree) error) error {
	parsing.Lock()
	defer parsing.Unlock()
	tree, err := manifest.Read(files, policy.GitPath(s.spec), &s.builds)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return errInvalidRepository("the path %q is not in the repository: commit it, or abort and correct git.path", s.spec.Path)
	case err != nil:
		return errInvalidRepository("%v", err)
	default:
		return use(tree)
	}
}

// readPins puts the pins at the branch's head in the report, unless it has them.
func (s *session) readPins(ctx context.Context, credentials repository.Credentials, report *gitops.Report) error {
	snapshot, err := s.repository.Fetch(ctx, credentials)
	if err != nil || snapshot.Commit == s.reportedCommit {
		return err
	}
	return s.withTree(snapshot.FS, func(tree *manifest.Tree) error {
		report.Pins, report.Unread, s.reportedCommit = tree.Pins(), tree.Unread(), snapshot.Commit
		return nil
	})
}

// edit returns the commit that makes a request's changes.
func (s *session) edit(request gitops.Request) repository.Edit {
	return func(files fs.FS) (edited map[string][]byte, text string, err error) {
		err = s.withTree(files, func(tree *manifest.Tree) error {
			var made []manifest.Change
			edited, made = tree.Edit(request.Changes)
			if len(made) == 0 {
				return explainNoChange(tree.Pins(), request.Changes)
			}
			return nil
		})
		return edited, request.Title + "\n\n" + request.CommitBody, err
	}
}

// explainNoChange is for a request of which no change was made. It returns nil if each pin has moved or
// has a Problem, because the rollout sees that in the report. For any other pin it would ask again for ever.
func explainNoChange(pins map[manifest.Key]manifest.Pin, changes []manifest.Change) error {
	for _, c := range changes {
		if pin := pins[c.Key]; pin.Problem == "" && version.Same(pin.Version, c.From) {
			return errInvalidRepository("%s:%d: the version cannot be changed by itself: write it as a plain or quoted string", pin.File, pin.Line)
		}
	}
	return nil
}
