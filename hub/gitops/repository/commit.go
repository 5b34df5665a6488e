package repository

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/memory"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// newCommit is a commit that is ready to push.
type newCommit struct {
	hash plumbing.Hash
	// pack holds the commit, and the objects that its parent lacks.
	pack []byte
}

// makeCommit makes the commit that edit asks for on top of t. It returns nil if no file would differ.
func makeCommit(t *tree, c Credentials, edit Edit, now time.Time) (*newCommit, error) {
	files, text, err := edit(t)
	if err != nil || len(files) == 0 {
		return nil, err
	}
	for path, content := range files {
		if !fs.ValidPath(path) || path == "." || slices.Contains(strings.Split(strings.ToLower(path), "/"), ".git") {
			return nil, fmt.Errorf("writing %q: %w", path, fs.ErrInvalid)
		}
		if len(content) > MaxFileBytes {
			return nil, errFileTooLarge(path)
		}
	}
	store := memory.NewStorage()
	root, err := writeFolder(store, t.root, "", files)
	if err != nil || len(store.Objects) == 0 {
		return nil, err
	}
	author := object.Signature{Name: cmp.Or(c.authorName, defaultAuthorName), Email: cmp.Or(c.authorEmail, defaultAuthorEmail), When: now.UTC()}
	commit := object.Commit{
		Author: author, Committer: author, TreeHash: root, ParentHashes: []plumbing.Hash{t.commit},
		Message: strings.TrimSpace(strings.ReplaceAll(text, "\x00", "")) + "\n",
	}
	hash, err := storeObject(store, commit.Encode)
	if err != nil {
		return nil, err
	}
	var pack bytes.Buffer
	if _, err := packfile.NewEncoder(&pack, store, false).Encode(slices.Collect(maps.Keys(store.Objects)), 0); err != nil {
		return nil, fmt.Errorf("packing a commit: %w", err)
	}
	return &newCommit{hash, pack.Bytes()}, nil
}

// writeFolder stores what differs when files, named from folder, are written into it, and returns
// the folder's hash. A nil folder is a new one. go-git can make a tree only from a whole worktree.
func writeFolder(store *memory.Storage, folder *node, prefix string, files map[string][]byte) (plumbing.Hash, error) {
	changed := map[string]object.TreeEntry{}
	below := map[string]map[string][]byte{}
	for path, content := range files {
		if name, rest, nested := strings.Cut(path, "/"); nested {
			if below[name] == nil {
				below[name] = map[string][]byte{}
			}
			below[name][rest] = content
			continue
		}
		blob := &plumbing.MemoryObject{}
		blob.SetType(plumbing.BlobObject)
		_, _ = blob.Write(content) // Memory does not fail.
		entry := object.TreeEntry{Name: path, Mode: filemode.Regular, Hash: blob.Hash()}
		if old := folder.child(path); old != nil {
			if !old.Mode().IsRegular() {
				return plumbing.ZeroHash, errNotAPlainFile(prefix + path)
			}
			entry.Mode = old.entry.Mode
			if entry == old.entry {
				continue
			}
		}
		if _, err := store.SetEncodedObject(blob); err != nil {
			return plumbing.ZeroHash, err
		}
		changed[path] = entry
	}
	for name, inner := range below {
		old := folder.child(name)
		if _, both := files[name]; both || (old != nil && old.entry.Mode != filemode.Dir) {
			return plumbing.ZeroHash, errNotAPlainFile(prefix + name)
		}
		hash, err := writeFolder(store, old, prefix+name+"/", inner)
		if err != nil {
			return plumbing.ZeroHash, err
		}
		if old == nil || hash != old.entry.Hash {
			changed[name] = object.TreeEntry{Name: name, Mode: filemode.Dir, Hash: hash}
		}
	}
	listing := object.Tree{Entries: slices.Collect(maps.Values(changed))}
	if folder != nil {
		if len(changed) == 0 {
			return folder.entry.Hash, nil
		}
		for _, child := range folder.children {
			if _, replaced := changed[child.Name()]; !replaced {
				listing.Entries = append(listing.Entries, child.entry)
			}
		}
	}
	sort.Sort(object.TreeEntrySorter(listing.Entries))
	return storeObject(store, listing.Encode)
}

func storeObject(store *memory.Storage, encode func(plumbing.EncodedObject) error) (plumbing.Hash, error) {
	o := store.NewEncodedObject()
	if err := encode(o); err != nil {
		return plumbing.ZeroHash, fmt.Errorf("encoding a commit: %w", err)
	}
	return store.SetEncodedObject(o)
}

func errNotAPlainFile(path string) error {
	return Errorf(v1alpha1.ReasonInvalidRepository, "Pinion cannot write at %q, where a link, a submodule or an entry of another kind is. Keep the pins in plain files of this repository.", path)
}
