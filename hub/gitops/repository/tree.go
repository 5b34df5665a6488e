package repository

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// tree is the files of one commit, as a file system. Links are listed but never followed, and a
// submodule is an empty folder.
type tree struct {
	commit plumbing.Hash
	root   *node
	pack   *pack
}

// node is a file or a folder.
type node struct {
	entry    object.TreeEntry
	size     int64
	children []*node // sorted by name
}

// decode reads an object of the pack into a commit or a tree.
func decode(p *pack, hash plumbing.Hash, into object.Object) error {
	encoded, err := p.get(hash)
	if err != nil {
		return err
	}
	return into.Decode(encoded)
}

// readTree lists a commit's files. It counts them as a checkout would, because a small pack can use
// one folder or file any number of times.
func readTree(ctx context.Context, p *pack, hash plumbing.Hash) (*tree, error) {
	var commit object.Commit
	if err := decode(p, hash, &commit); err != nil {
		return nil, err
	}
	var entries int
	var total int64
	var fill func(folder *node, depth int) error
	fill = func(folder *node, depth int) error {
		if depth > MaxDepth {
			return tooLarge("its folders nest over %d deep", MaxDepth)
		}
		var listing object.Tree
		if err := decode(p, folder.entry.Hash, &listing); err != nil {
			return err
		}
		entries += len(listing.Entries)
		if entries > MaxEntries {
			return errTooManyEntries()
		}
		for _, entry := range listing.Entries {
			if entry.Name == "." || entry.Name == ".." || strings.Contains(entry.Name, "/") || len(entry.Name) > maxNameBytes {
				return Errorf(v1alpha1.ReasonInvalidRepository, "The repository has a file whose name no checkout can have. Find it with git fsck, and remove it.")
			}
			child := &node{entry: entry}
			folder.children = append(folder.children, child)
			if entry.Mode == filemode.Dir {
				if err := fill(child, depth+1); err != nil {
					return err
				}
				continue
			}
			child.size = p.sizes[entry.Hash]
			total += child.size
			if total > MaxUnpackedBytes {
				return errUnpackedTooLarge()
			}
		}
		slices.SortFunc(folder.children, func(a, b *node) int { return strings.Compare(a.Name(), b.Name()) })
		return ctx.Err()
	}
	root := &node{entry: object.TreeEntry{Name: ".", Mode: filemode.Dir, Hash: commit.TreeHash}}
	return &tree{commit: hash, root: root, pack: p}, fill(root, 0)
}

// maxNameBytes is above what any file system allows.
const maxNameBytes = 1024

// child returns nil if there is none of that name, or if n is nil.
func (n *node) child(name string) *node {
	if n == nil {
		return nil
	}
	i, ok := slices.BinarySearchFunc(n.children, name, func(c *node, name string) int { return strings.Compare(c.Name(), name) })
	if !ok {
		return nil
	}
	return n.children[i]
}

func (n *node) Name() string               { return n.entry.Name }
func (n *node) Size() int64                { return n.size }
func (n *node) ModTime() time.Time         { return time.Time{} }
func (n *node) IsDir() bool                { return n.Mode().IsDir() }
func (n *node) Sys() any                   { return nil }
func (n *node) Type() fs.FileMode          { return n.Mode().Type() }
func (n *node) Info() (fs.FileInfo, error) { return n, nil }

func (n *node) Mode() fs.FileMode {
	switch n.entry.Mode {
	case filemode.Dir, filemode.Submodule:
		return fs.ModeDir | 0o755
	case filemode.Symlink:
		return fs.ModeSymlink | 0o777
	case filemode.Executable:
		return 0o755
	}
	return 0o644
}

// Open reads nothing yet, so that a file of any size can be asked for its size.
func (t *tree) Open(name string) (fs.File, error) {
	if !fs.ValidPath(name) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrInvalid}
	}
	n := t.root
	if name != "." {
		for part := range strings.SplitSeq(name, "/") {
			n = n.child(part)
		}
	}
	if n == nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	return &file{node: n, path: name, pack: t.pack, unlisted: n.children}, nil
}

type file struct {
	node     *node
	path     string
	pack     *pack
	content  io.Reader // nil until the first Read
	unlisted []*node
}

func (f *file) Stat() (fs.FileInfo, error) { return f.node, nil }
func (f *file) Close() error               { return nil }

func (f *file) Read(p []byte) (int, error) {
	if f.content == nil {
		if !f.node.Mode().IsRegular() {
			return 0, &fs.PathError{Op: "read", Path: f.path, Err: errors.New("is a folder or a link")}
		}
		if f.node.size > MaxFileBytes {
			return 0, errFileTooLarge(f.path)
		}
		blob, err := f.pack.get(f.node.entry.Hash)
		if err == nil {
			f.content, err = blob.Reader()
		}
		if err != nil {
			return 0, fmt.Errorf("reading %q: %w", f.path, err)
		}
	}
	return f.content.Read(p)
}

func (f *file) ReadDir(count int) ([]fs.DirEntry, error) {
	switch {
	case !f.node.IsDir():
		return nil, &fs.PathError{Op: "readdir", Path: f.path, Err: errors.New("is not a folder")}
	case count > 0 && len(f.unlisted) == 0:
		return nil, io.EOF
	case count <= 0 || count > len(f.unlisted):
		count = len(f.unlisted)
	}
	entries := make([]fs.DirEntry, count)
	for i := range entries {
		entries[i] = f.unlisted[i]
	}
	f.unlisted = f.unlisted[count:]
	return entries, nil
}

func errFileTooLarge(path string) error {
	return Errorf(v1alpha1.ReasonInvalidRepository, "The file %q is over %d MiB. Split it, or move it out of the rollout's path.", path, MaxFileBytes>>20)
}
