package export

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/pinion-fleet/pinion/internal/message"
)

// save puts all the files in dir, or leaves it as it was. It returns the other
// YAML files that lie among them.
func (t fileTree) save(ctx context.Context, dir string, overwrite bool) (unlisted []string, err error) {
	var made undoLog
	defer func() {
		if err != nil {
			err = errors.Join(fmt.Errorf("exporting to %s: %w", dir, err), made.undo())
		}
	}()
	if err := makeFolders(filepath.Clean(dir), os.Stat, os.Mkdir, os.Remove, &made); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()

	added, changed, err := t.compare(root)
	if err != nil {
		return nil, err
	}
	if len(changed) > 0 && !overwrite {
		return nil, fmt.Errorf("it would replace %s, so nothing was written. Give --overwrite, or another folder", message.List(changed, maxNamed))
	}
	if err := t.install(ctx, root, append(added, changed...)); err != nil {
		return nil, err
	}
	for _, folder := range []string{clustersFolder, hubFolder} {
		// The export is in place by now, so a folder that cannot be read is skipped and is no error.
		_ = fs.WalkDir(root.FS(), folder, func(name string, _ fs.DirEntry, _ error) error {
			if ext := path.Ext(name); (ext == ".yaml" || ext == ".yml") && t[name] == nil {
				unlisted = append(unlisted, name)
			}
			return nil
		})
	}
	return unlisted, nil
}

// checkDropsNothing refuses a dir whose kustomizations list something that those
// of the tree do not. An export of some add-ons would otherwise remove the others from them.
func (t fileTree) checkDropsNothing(dir string) error {
	var dropped []string
	for _, name := range slices.Sorted(maps.Keys(t)) {
		if path.Base(name) != kustomizationFile {
			continue
		}
		file := filepath.Join(dir, name)
		if info, err := os.Lstat(file); err != nil || !info.Mode().IsRegular() {
			continue // It is new, or save refuses it.
		}
		text, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		listed, err := resourcesOf(text)
		if err != nil {
			return fmt.Errorf("cannot tell what %s lists, so nothing was written. Correct it, or give another folder: %w", name, err)
		}
		kept, err := resourcesOf(t[name])
		if err != nil {
			return err
		}
		for _, entry := range listed {
			if !slices.Contains(kept, path.Clean(entry)) {
				dropped = append(dropped, path.Join(path.Dir(name), entry))
			}
		}
	}
	if len(dropped) > 0 {
		return fmt.Errorf("--addon would take %s out of the kustomizations, and a tool that prunes would delete those objects, "+
			"so nothing was written. Leave out --addon, or give another folder", message.List(dropped, maxNamed))
	}
	return nil
}

func resourcesOf(kustomization []byte) ([]string, error) {
	var fields struct {
		Resources []string `yaml:"resources"`
	}
	err := yaml.Unmarshal(kustomization, &fields)
	return fields.Resources, err
}

// compare returns the files that root lacks, and those that it has with other content.
func (t fileTree) compare(root *os.Root) (added, changed []string, err error) {
	for _, name := range slices.Sorted(maps.Keys(t)) {
		info, err := root.Lstat(name)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			added = append(added, name)
			continue
		case err != nil:
			return nil, nil, fmt.Errorf("%w. Move what is in the way, or give another folder", err)
		case !info.Mode().IsRegular():
			return nil, nil, fmt.Errorf("%s is not a plain file. Move it, or give another folder", name)
		}
		have, err := root.ReadFile(name)
		if err != nil {
			return nil, nil, err
		}
		// Git may have checked the file out with CRLF.
		if !bytes.Equal(bytes.ReplaceAll(have, []byte("\r\n"), []byte("\n")), t[name]) {
			changed = append(changed, name)
		}
	}
	return added, changed, nil
}

// install writes the named files. Those that it replaces are set aside until all are in place.
func (t fileTree) install(ctx context.Context, root *os.Root, names []string) error {
	if len(names) == 0 {
		return nil
	}
	scratch := ".pinion-export-" + rand.Text()
	if err := root.Mkdir(scratch, 0o700); err != nil {
		return err
	}
	var done undoLog
	place := func(name, temporary string) error {
		if err := errors.Join(ctx.Err(), root.WriteFile(temporary, t[name], 0o666)); err != nil {
			return err
		}
		if err := makeFolders(filepath.Dir(name), root.Stat, root.Mkdir, root.Remove, &done); err != nil {
			return err
		}
		if old, err := root.Lstat(name); err == nil {
			if err := root.Chmod(temporary, old.Mode()); err != nil {
				return err
			}
			if err := root.Rename(name, temporary+".old"); err != nil {
				return err
			}
			done = append(done, func() error { return root.Rename(temporary+".old", name) })
		}
		if err := root.Rename(temporary, name); err != nil {
			return err
		}
		done = append(done, func() error { return root.Remove(name) })
		return nil
	}
	for i, name := range names {
		if err := place(name, path.Join(scratch, strconv.Itoa(i))); err != nil {
			if stuck := done.undo(); stuck != nil {
				return fmt.Errorf("%w. Undoing it failed too, and the replaced files are in %s: %w", err, scratch, stuck)
			}
			return errors.Join(err, root.RemoveAll(scratch))
		}
	}
	return root.RemoveAll(scratch)
}

// undoLog holds a function that undoes each change to the folder so far.
type undoLog []func() error

func (l undoLog) undo() error {
	var errs []error
	for _, step := range slices.Backward(l) {
		errs = append(errs, step())
	}
	return errors.Join(errs...)
}

// makeFolders is MkdirAll, noting each folder that it makes.
func makeFolders(name string, stat func(string) (fs.FileInfo, error), mkdir func(string, fs.FileMode) error, remove func(string) error, log *undoLog) error {
	if _, err := stat(name); !errors.Is(err, fs.ErrNotExist) || name == filepath.Dir(name) {
		return err
	}
	if err := makeFolders(filepath.Dir(name), stat, mkdir, remove, log); err != nil {
		return err
	}
	if err := mkdir(name, 0o777); err != nil {
		return err
	}
	*log = append(*log, func() error { return remove(name) })
	return nil
}
