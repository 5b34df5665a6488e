package chart

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// linkedFolder is a tree of files in which links are followed, as Helm follows them.
type linkedFolder struct {
	root string
	// skip says which files and folders to leave out, by their slash-separated names.
	skip func(name string, info fs.FileInfo) bool
}

// files returns the names of the files, in lexical order. It refuses a link
// that leads nowhere or in a circle.
func (f linkedFolder) files() ([]string, error) {
	info, err := os.Stat(f.root)
	if err != nil {
		return nil, err
	}
	return f.filesIn(".", "", []fs.FileInfo{info})
}

// filesIn lists dir, which is the last of parents. lastLink is the last link on the way there, if any.
func (f linkedFolder) filesIn(dir, lastLink string, parents []fs.FileInfo) (names []string, err error) {
	entries, err := os.ReadDir(filepath.Join(f.root, dir))
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		name, link := path.Join(dir, entry.Name()), lastLink
		info, err := entry.Info()
		if err != nil {
			return nil, err
		}
		if entry.Type() == fs.ModeSymlink {
			link = name
			if target, err := os.Stat(filepath.Join(f.root, name)); err == nil {
				info = target
			}
		}
		switch {
		case f.skip(name, info):
		case info.Mode().Type() == fs.ModeSymlink:
			return nil, fmt.Errorf("the link %s leads to nothing that can be read: correct it, or remove it", name)
		case !info.IsDir():
			names = append(names, name)
		case slices.ContainsFunc(parents, func(parent fs.FileInfo) bool { return os.SameFile(parent, info) }):
			return nil, fmt.Errorf("the link %s leads to a folder that holds it, so the folder has no end: remove the link", cmp.Or(link, name))
		default:
			below, err := f.filesIn(name, link, append(parents, info))
			if err != nil {
				return nil, err
			}
			names = append(names, below...)
		}
	}
	return names, nil
}
