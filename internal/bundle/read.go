package bundle

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"reflect"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/registry"
)

// File is a bundle that has been found whole. Nothing in it is ever unpacked.
type File struct {
	Inventory
	// Digest stands for all that it holds.
	Digest v1alpha1.Digest

	file *os.File
	// members has the place of each file of the layout.
	members map[string]span
}

type span struct{ start, size int64 }

var (
	errNoBundle = errors.New("is no bundle: give a file that pinion bundle save wrote, uncompressed")
	errTooNew   = errors.New("was saved by a newer pinion: load it with that version")
)

// Open checks all of a bundle against its digests, and against want unless that is empty. The caller closes it.
func Open(ctx context.Context, name string, want v1alpha1.Digest, observe Observer) (*File, error) {
	if info, err := os.Stat(name); name == "-" || (err == nil && !info.Mode().IsRegular()) {
		return nil, fmt.Errorf("%s is no regular file: give the file that pinion bundle save wrote", name)
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	f := &File{file: file, members: map[string]span{}}
	if err = f.readInventory(); err == nil && want != "" && f.Digest != want {
		f.Close()
		return nil, fmt.Errorf("%s has the digest %s, not %s: it is another bundle, or has been altered. Give the digest that pinion bundle save printed, which is not the file's checksum", name, f.Digest, want)
	}
	if err == nil {
		err = f.verify(ctx, observe)
	}
	if err == nil {
		return f, nil
	}
	f.Close()
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(err, errNoBundle), errors.Is(err, errTooNew):
		return nil, fmt.Errorf("%s %w", name, err)
	}
	return nil, fmt.Errorf("%s is truncated or altered, so nothing was loaded: %w. Copy it again, or save it again", name, err)
}

// Close closes the file.
func (f *File) Close() { _ = f.file.Close() } // it was only read

// scan notes the place of each member.
func (f *File) scan() error {
	for reader := tar.NewReader(f.file); ; {
		header, err := reader.Next()
		switch {
		case err != nil && len(f.members) == 0:
			return errNoBundle
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, io.ErrUnexpectedEOF):
			return errors.New("it ends in the middle of a file")
		case err != nil:
			return err
		case header.Typeflag == tar.TypeDir:
			continue
		}
		name := path.Clean(header.Name)
		if _, twice := f.members[name]; twice || header.Typeflag != tar.TypeReg {
			return fmt.Errorf("%q is in it twice, or is no regular file", name)
		}
		if len(f.members) == maxFiles {
			return fmt.Errorf("it has over %d files", maxFiles)
		}
		start, err := f.file.Seek(0, io.SeekCurrent)
		if err != nil {
			return err
		}
		f.members[name] = span{start, header.Size}
	}
}

func (f *File) section(s span) *io.SectionReader { return io.NewSectionReader(f.file, s.start, s.size) }

// document returns a small file of the layout.
func (f *File) document(name string) ([]byte, error) {
	s, found := f.members[name]
	switch {
	case !found:
		return nil, fmt.Errorf("it lacks %s", name)
	case s.size > maxDocumentBytes:
		return nil, fmt.Errorf("%s is over the limit of %d MiB", name, maxDocumentBytes>>20)
	}
	data := make([]byte, s.size)
	_, err := io.ReadFull(f.section(s), data)
	return data, err
}

// manifest returns a manifest, or any other small blob, after checking its digest.
func (f *File) manifest(d v1.Descriptor) (registry.Manifest, error) {
	data, err := f.document(blobPath(d.Digest))
	m := registry.Manifest{Type: d.MediaType, Data: data}
	if got := m.Descriptor(); err == nil && (got.Digest != d.Digest || got.Size != d.Size) {
		err = otherContent(d.Digest)
	}
	return m, err
}

func otherContent(digest v1.Hash) error {
	return fmt.Errorf("%s has other content than its digest names", blobPath(digest))
}

func (f *File) readInventory() error {
	if err := f.scan(); err != nil {
		return err
	}
	data, err := f.document(indexFile)
	if err != nil {
		return err
	}
	var index v1.IndexManifest
	if json.Unmarshal(data, &index) != nil {
		return errors.New(indexFile + " is malformed")
	}
	i := slices.IndexFunc(index.Manifests, func(d v1.Descriptor) bool { return d.Annotations[refNameAnnotation] == inventoryRefName })
	if i < 0 {
		return errNoBundle
	}
	if marker, err := f.document(layoutFile); err != nil || string(marker) != layoutContent {
		return errors.New(layoutFile + " is missing or malformed")
	}
	own, err := f.manifest(index.Manifests[i])
	if err != nil {
		return err
	}
	_, blobs, err := parts(own)
	if err != nil {
		return err
	}
	if len(blobs) == 0 || blobs[0].MediaType != inventoryType {
		return errTooNew
	}
	if _, err := f.manifest(blobs[len(blobs)-1]); err != nil { // the empty config, which other tools read
		return err
	}
	inventory, err := f.manifest(blobs[0])
	if err != nil {
		return err
	}
	// A field of a release that this version does not know would otherwise be lost without a word.
	decoder := json.NewDecoder(bytes.NewReader(inventory.Data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&f.Inventory); err != nil {
		return fmt.Errorf("%w (%w)", errTooNew, err)
	}
	if !reflect.DeepEqual(index, f.index(own.Descriptor())) {
		return errors.New(indexFile + " differs from the bundle's inventory")
	}
	f.Digest = v1alpha1.Digest(own.Descriptor().Digest.String())
	return f.check()
}

// content is what some manifests consist of.
type content struct {
	// manifests has each one after those that it refers to.
	manifests, blobs []v1.Descriptor
	// size is that of the blobs.
	size                     int64
	seenManifests, seenBlobs sets.Set[v1.Hash]
}

// gather adds a manifest and its parts to some content. It checks the manifests, and that the blobs are there.
func (f *File) gather(c *content, d v1.Descriptor, depth int) error {
	if c.seenManifests.Has(d.Digest) {
		return nil
	}
	if depth > maxDepth {
		return fmt.Errorf("its manifests are nested more than %d deep", maxDepth)
	}
	m, err := f.manifest(d)
	if err != nil {
		return err
	}
	manifests, blobs, err := parts(m)
	if err != nil {
		return fmt.Errorf("%s: %w", d.Digest, err)
	}
	for _, child := range manifests {
		if err := f.gather(c, child, depth+1); err != nil {
			return err
		}
	}
	for _, blob := range blobs {
		switch s, found := f.members[blobPath(blob.Digest)]; {
		case !found:
			return fmt.Errorf("it lacks %s", blobPath(blob.Digest))
		case s.size != blob.Size:
			return otherContent(blob.Digest)
		case !c.seenBlobs.Has(blob.Digest):
			c.seenBlobs.Insert(blob.Digest)
			c.blobs = append(c.blobs, v1.Descriptor{MediaType: blob.MediaType, Digest: blob.Digest, Size: blob.Size})
			c.size += blob.Size
		}
	}
	c.seenManifests.Insert(d.Digest)
	c.manifests = append(c.manifests, v1.Descriptor{MediaType: d.MediaType, Digest: d.Digest, Size: d.Size})
	return nil
}

// contentOf returns all that some entries consist of.
func (f *File) contentOf(entries []Entry) (*content, error) {
	c := &content{seenManifests: sets.New[v1.Hash](), seenBlobs: sets.New[v1.Hash]()}
	for _, entry := range entries {
		if err := f.gather(c, entry.Manifest, 0); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// verify reads every blob that the entries need.
func (f *File) verify(ctx context.Context, observe Observer) error {
	all, err := f.contentOf(f.Entries)
	if err != nil {
		return err
	}
	progress := observe.begin("Checking", all.size)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(transfers)
	for _, blob := range all.blobs {
		group.Go(func() error {
			digest, err := digestOf(ctx, f.section(f.members[blobPath(blob.Digest)]), &meterPart{meter: progress})
			if err == nil && digest != blob.Digest {
				return otherContent(blob.Digest)
			}
			return err
		})
	}
	return group.Wait()
}
