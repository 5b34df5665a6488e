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

// withTree lends use the parsed pins of a commit. It must not keep the tree.
func (s *session) withTree(files fs.FS, use func(*manifest.Tree) error) error {
	parsing.Lock()
	defer parsing.Unlock()
	tree, err := manifest.Read(files, policy.GitPath(s.spec))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return invalid("the path %q is not in the repository: commit it, or abort and correct git.path", s.spec.Path)
	case err != nil:
		return invalid("%v", err)
	default:
		return use(tree)
	}
}

// readPins puts the pins at the branch's head in the report, unless it has them.
func (s *session) readPins(ctx context.Context, credentials repository.Credentials, report *gitops.Report) error {
	snapshot, err := s.repository.Fetch(ctx, credentials)
	if err != nil || snapshot.Commit == s.read {
		return err
	}
	return s.withTree(snapshot.FS, func(tree *manifest.Tree) error {
		report.Pins, report.Unread, s.read = tree.Pins(), tree.Unread(), snapshot.Commit
		return nil
	})
}

// edit returns the commit that makes a request's changes.
func (s *session) edit(request gitops.Request) repository.Edit {
	return func(files fs.FS) (edited map[string][]byte, text string, err error) {
		err = s.withTree(files, func(tree *manifest.Tree) error {
			var made []manifest.Change
			if edited, made = tree.Edit(request.Changes); len(made) == 0 {
				return uneditable(tree.Pins(), request.Changes)
			}
			return nil
		})
		return edited, request.Title + "\n\n" + request.CommitBody, err
	}
}

// uneditable explains changes of which none was made. The rollout passes over a
// pin that has moved or has a problem, and would ask again for any other.
func uneditable(pins map[manifest.Key]manifest.Pin, changes []manifest.Change) error {
	for _, c := range changes {
		if pin := pins[c.Key]; pin.Problem == "" && version.Same(pin.Version, c.From) {
			return invalid("%s:%d: the version cannot be changed by itself: write it as a plain or quoted string", pin.File, pin.Line)
		}
	}
	return nil
}
