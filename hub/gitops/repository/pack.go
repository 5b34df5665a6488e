package repository

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

const (
	// cacheBytes is for objects that others are stored as differences from.
	cacheBytes = 2 << 20
	// maxDeltaDepth is the longest chain of differences that git writes.
	maxDeltaDepth = 4095
)

// diskUsed is the size of all open packs. A pod that overfills its temporary volume is evicted.
var diskUsed atomic.Int64

// pack is a download, which stays compressed on disk. Only its index is in memory.
type pack struct {
	file    *os.File
	size    int64
	objects map[plumbing.Hash]location

	mu      sync.Mutex // guards scanner and bases
	scanner *packfile.Scanner
	bases   *cache.BufferLRU
}

type location struct{ offset, size int64 }

func newPack() (*pack, error) {
	file, err := os.CreateTemp("", "pinion-git-")
	if err != nil {
		return nil, diskError(err)
	}
	// With no name, the file goes when the process does, however that ends.
	if err := os.Remove(file.Name()); err != nil {
		_ = file.Close()
		return nil, diskError(err)
	}
	return &pack{file: file, objects: map[plumbing.Hash]location{}, bases: cache.NewBufferLRU(cacheBytes)}, nil
}

func diskError(err error) *Error {
	if path, ok := errors.AsType[*fs.PathError](err); ok {
		err = path.Err
	}
	return Errorf(v1alpha1.ReasonGitUnavailable, "The hub cannot write to %s: %v. Give its pod a writable volume with free space there.", os.TempDir(), err)
}

func (p *pack) Write(b []byte) (int, error) {
	p.size += int64(len(b))
	if diskUsed.Add(int64(len(b))) > MaxDiskBytes {
		return 0, Errorf(v1alpha1.ReasonGitUnavailable, "The repositories in use take more than %d MiB together. Wait for other rollouts to finish, or use smaller repositories.", MaxDiskBytes>>20)
	}
	n, err := p.file.Write(b)
	if err != nil {
		return n, diskError(err)
	}
	return n, nil
}

func (p *pack) close() {
	_ = p.file.Close()
	diskUsed.Add(-p.size)
	p.size = 0
}

// index finds every object. It checks each size before it inflates anything of that size.
func (p *pack) index(ctx context.Context) error {
	p.scanner = packfile.NewScanner(io.NewSectionReader(p.file, 0, p.size))
	_, count, err := p.scanner.Header()
	if err != nil {
		return err
	}
	if count > MaxEntries+2 { // The commit and its root are not entries.
		return errEntries()
	}
	var total int64
	admit := func(size uint64) error {
		if size > MaxObjectBytes {
			return tooLarge("it has a file of over %d MiB", MaxObjectBytes>>20)
		}
		if total += int64(size); total > MaxUnpackedBytes {
			return errUnpacked()
		}
		return ctx.Err()
	}
	var deltas []int64
	var delta bytes.Buffer
	for range count {
		header, err := p.scanner.NextObjectHeader()
		if err != nil {
			return err
		}
		if err := admit(uint64(header.Length)); err != nil {
			return err
		}
		if !header.Type.IsDelta() {
			hasher := plumbing.NewHasher(header.Type, header.Length)
			if _, _, err := p.scanner.NextObject(hasher); err != nil {
				return err
			}
			p.objects[hasher.Sum()] = location{header.Offset, header.Length}
			continue
		}
		delta.Reset()
		if _, _, err := p.scanner.NextObject(&delta); err != nil {
			return err
		}
		// A delta starts with the sizes of its base and its result.
		_, baseErr := binary.ReadUvarint(&delta)
		size, sizeErr := binary.ReadUvarint(&delta)
		if err := errors.Join(baseErr, sizeErr); err != nil {
			return err
		}
		total -= header.Length
		if err := admit(max(size, uint64(header.Length))); err != nil {
			return err
		}
		deltas = append(deltas, header.Offset)
	}
	return p.indexDeltas(ctx, deltas)
}

// indexDeltas takes several rounds only if a delta comes before its base.
func (p *pack) indexDeltas(ctx context.Context, offsets []int64) error {
	for len(offsets) > 0 {
		var later []int64
		for _, offset := range offsets {
			kind, content, err := p.readAt(ctx, offset, 0)
			switch {
			case errors.Is(err, plumbing.ErrObjectNotFound):
				later = append(later, offset)
			case err != nil:
				return err
			default:
				p.objects[plumbing.ComputeHash(kind, content)] = location{offset, int64(len(content))}
			}
		}
		if len(later) == len(offsets) {
			return packfile.ErrReferenceDeltaNotFound
		}
		offsets = later
	}
	return nil
}

// read returns an object's content, which the caller must not change.
func (p *pack) read(hash plumbing.Hash, want plumbing.ObjectType) ([]byte, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	at, ok := p.objects[hash]
	if !ok {
		return nil, fmt.Errorf("reading %s %s: %w", want, hash, plumbing.ErrObjectNotFound)
	}
	kind, content, err := p.readAt(context.Background(), at.offset, 0)
	if err == nil && kind != want {
		err = plumbing.ErrInvalidType
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s %s: %w", want, hash, err)
	}
	return content, nil
}

func (p *pack) readAt(ctx context.Context, offset int64, depth int) (plumbing.ObjectType, []byte, error) {
	// The cache holds an object's content, and then its type as one byte.
	if cached, ok := p.bases.Get(offset); ok {
		return plumbing.ObjectType(cached[len(cached)-1]), cached[:len(cached)-1], ctx.Err()
	}
	header, err := p.scanner.SeekObjectHeader(offset)
	if err != nil {
		return 0, nil, err
	}
	if depth > maxDeltaDepth || header.Length > MaxObjectBytes {
		return 0, nil, packfile.ErrMalformedPackFile
	}
	kind := header.Type
	var base []byte
	if kind.IsDelta() {
		from := header.OffsetReference
		if kind == plumbing.REFDeltaObject {
			at, ok := p.objects[header.Reference]
			if !ok {
				return 0, nil, plumbing.ErrObjectNotFound
			}
			from = at.offset
		}
		if kind, base, err = p.readAt(ctx, from, depth+1); err != nil {
			return 0, nil, err
		}
		if _, err := p.scanner.SeekObjectHeader(offset); err != nil {
			return 0, nil, err
		}
	}
	buffer := bytes.NewBuffer(make([]byte, 0, header.Length+1))
	if _, _, err := p.scanner.NextObject(buffer); err != nil {
		return 0, nil, err
	}
	content := buffer.Bytes()
	if header.Type.IsDelta() {
		// An offset may point into the middle of an object, at a delta that index has not seen.
		_, _ = binary.ReadUvarint(buffer)
		if size, err := binary.ReadUvarint(buffer); err != nil || size > MaxObjectBytes {
			return 0, nil, packfile.ErrMalformedPackFile
		}
		if content, err = packfile.PatchDelta(base, content); err != nil {
			return 0, nil, err
		}
	}
	if depth > 0 && len(content) < cacheBytes {
		p.bases.Put(offset, append(content, byte(kind)))
	}
	return kind, content, ctx.Err()
}

func errEntries() error { return tooLarge("it has over %d files and folders", MaxEntries) }

func errUnpacked() error { return tooLarge("its files hold over %d MiB", MaxUnpackedBytes>>20) }
