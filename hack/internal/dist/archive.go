package dist

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// fileTime is the time of every file in an archive. It is not zero, which tar warns of.
var fileTime = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// contents maps a path in an archive to the file or folder on disk that goes there.
type contents map[string]string

// writeArchive writes a .tar.gz that depends only on the names and bytes of its
// files and on which are executable. Hidden files are left out. Links are
// followed, as krew refuses an archive that holds one.
func writeArchive(ctx context.Context, file, root string, files contents) (err error) {
	out, err := os.Create(file)
	if err != nil {
		return err
	}
	zipped := gzip.NewWriter(out)
	archive := tar.NewWriter(zipped)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err = add(ctx, archive, path.Join(root, name), files[name]); err != nil {
			break
		}
	}
	if err := errors.Join(err, archive.Close(), zipped.Close(), out.Close()); err != nil {
		return errors.Join(fmt.Errorf("write %s: %w", file, err), os.Remove(file))
	}
	return nil
}

func add(ctx context.Context, archive *tar.Writer, name, source string) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	info, err := os.Stat(source)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return addFile(archive, name, source, info)
	}
	entries, err := os.ReadDir(source)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		if err := add(ctx, archive, path.Join(name, entry.Name()), filepath.Join(source, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

func addFile(archive *tar.Writer, name, source string, info os.FileInfo) error {
	header := &tar.Header{Typeflag: tar.TypeReg, Name: name, Size: info.Size(), Mode: 0o644, ModTime: fileTime}
	if info.Mode()&0o100 != 0 {
		header.Mode = 0o755
	}
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	return copyFrom(archive, source)
}

func copyFrom(to io.Writer, file string) error {
	in, err := os.Open(file)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, in)
	return errors.Join(err, in.Close())
}
