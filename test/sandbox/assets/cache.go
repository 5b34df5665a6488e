// Package assets gets what a sandbox needs from outside this module: the
// Kubernetes programs and OCM's CRDs.
//
// A package brings the CRDs along. Whatever is missing is fetched once into the
// user's cache folder. An entry appears whole or not at all, and any number of
// processes may ask for it at the same time.
package assets

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// CacheVariable names the environment variable that moves the cache folder.
const CacheVariable = "PINION_SANDBOX_CACHE"

func cacheDir() (string, error) {
	if dir := os.Getenv(CacheVariable); dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("find a cache folder: %w; name one in %s", err, CacheVariable)
	}
	return filepath.Join(dir, "pinion-sandbox"), nil
}

// fillFunc writes a cache entry into out. It may use scratch as it likes.
type fillFunc func(out, scratch string) error

// ensure creates the folder entry with fill, unless it exists.
func ensure(ctx context.Context, entry string, progress io.Writer, fill fillFunc) (err error) {
	if exists(entry) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(entry), 0o755); err != nil {
		return fmt.Errorf("create the cache folder: %w; name another in %s", err, CacheVariable)
	}
	lock := flock.New(entry + ".lock")
	locked, err := lock.TryLock()
	if err == nil && !locked {
		fmt.Fprintf(progress, "Waiting for another process to fetch %s\n", filepath.Base(entry))
		_, err = lock.TryLockContext(ctx, 200*time.Millisecond)
	}
	if err != nil {
		return fmt.Errorf("lock %s: %w", lock.Path(), err)
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()
	if exists(entry) {
		return nil
	}

	// The name is fixed, so the next attempt clears what a killed one left.
	partial := entry + ".partial"
	if err := os.RemoveAll(partial); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(partial)) }()
	out, scratch := filepath.Join(partial, "out"), filepath.Join(partial, "scratch")
	if err := errors.Join(os.MkdirAll(out, 0o755), os.MkdirAll(scratch, 0o755)); err != nil {
		return err
	}
	if err := fill(out, scratch); err != nil {
		return err
	}
	return os.Rename(out, entry)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func copyFile(to, from string, mode os.FileMode) error {
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return os.WriteFile(to, data, mode)
}
