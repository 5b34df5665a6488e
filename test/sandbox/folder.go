package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"
)

// markerFile marks a folder as a sandbox's, and is locked while that one runs.
const markerFile = ".pinion-sandbox"

// folder is the absolute path of a sandbox's files.
type folder string

func (f folder) path(elem ...string) string {
	return filepath.Join(append([]string{string(f)}, elem...)...)
}

func (f folder) bin() string            { return f.path("bin") }
func (f folder) env() string            { return f.path("env") }
func (f folder) kubeconfig() string     { return f.path("kubeconfig") }
func (f folder) logs() string           { return f.path("logs") }
func (f folder) log(name string) string { return filepath.Join(f.logs(), name+".log") }
func (f folder) control() string        { return f.state("control.json") }

// state returns a path among the files that are of no use once the sandbox stops.
func (f folder) state(elem ...string) string { return f.path(append([]string{"state"}, elem...)...) }

func (f folder) openLog(name string) (*os.File, error) {
	return os.OpenFile(f.log(name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
}

// claim locks the folder and clears it of an earlier sandbox. It removes only
// what a sandbox creates, and only from a folder that a sandbox has marked.
func (f folder) claim() (release func() error, err error) {
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return nil, fmt.Errorf("create the sandbox's folder: %w", err)
	}
	entries, err := os.ReadDir(string(f))
	if err != nil {
		return nil, fmt.Errorf("read the sandbox's folder: %w", err)
	}
	marked := slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() == markerFile })
	if len(entries) > 0 && !marked {
		return nil, fmt.Errorf("%s holds files and is not a sandbox: choose a new or empty folder", f)
	}

	lock := flock.New(f.path(markerFile))
	switch locked, err := lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("lock the sandbox's folder: %w", err)
	case !locked:
		return nil, fmt.Errorf("a sandbox is already running in %s: stop it with `pinion-sandbox down --dir %s`, or choose another folder", f, ShellQuote(string(f)))
	}
	release = func() error { return errors.Join(os.RemoveAll(f.state()), lock.Unlock()) }
	for _, path := range []string{f.env(), f.kubeconfig()} {
		err = errors.Join(err, os.RemoveAll(path))
	}
	for _, dir := range []string{f.bin(), f.logs(), f.state()} {
		err = errors.Join(err, os.RemoveAll(dir), os.Mkdir(dir, 0o700))
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("clear the sandbox's folder: %w", err), release())
	}
	return release, nil
}

// running reports whether a sandbox holds the folder.
func (f folder) running() (bool, error) {
	if _, err := os.Stat(f.path(markerFile)); err != nil {
		if errors.Is(err, os.ErrNotExist) {
			return false, nil
		}
		return false, err
	}
	lock := flock.New(f.path(markerFile))
	free, err := lock.TryRLock()
	if err != nil {
		return false, fmt.Errorf("check the sandbox's lock: %w", err)
	}
	return !free, lock.Unlock()
}

func (s *Sandbox) claimFolder() (err error) {
	dir := s.opts.Dir
	if dir == "" {
		if dir, err = os.MkdirTemp("", "pinion-sandbox-"); err != nil {
			return err
		}
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	s.dir = folder(dir)
	release, err := s.dir.claim()
	if err != nil {
		return err
	}
	s.onStop(release)
	return nil
}
