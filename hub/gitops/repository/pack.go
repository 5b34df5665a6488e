package repository

import (
	"bytes"
	"cmp"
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
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// cacheBytes is for the objects that others are stored as differences from.
const cacheBytes = 2 * cache.MiByte

// diskUsed is the size of all open packs. A pod that overfills its temporary volume is evicted.
var diskUsed atomic.Int64

// indexing is held while a pack is indexed. go-git's parser keeps up to 96 MiB of objects for each pack.
var indexing sync.Mutex

// pack is a download, which stays compressed on disk. Only its index is in memory.
type pack struct {
	file *os.File
	size int64
	// sizes holds the unpacked size of each object.
	sizes map[plumbing.Hash]int64

	mu      sync.Mutex // guards objects
	objects *packfile.Packfile
}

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
	return &pack{file: file, sizes: map[plumbing.Hash]int64{}}, nil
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

// index makes the objects of a finished download readable.
func (p *pack) index(ctx context.Context) error {
	if err := checkSizes(ctx, p.newScanner()); err != nil {
		return err
	}
	indexing.Lock()
	defer indexing.Unlock()
	writer := &indexWriter{ctx: ctx, sizes: p.sizes}
	parser, err := packfile.NewParser(p.newScanner(), writer)
	if err != nil {
		return err
	}
	if _, err := parser.Parse(); err != nil {
		return err
	}
	index, err := writer.Index()
	if err != nil {
		return err
	}
	p.objects = packfile.NewPackfileWithCache(index, nil, unlockedFile{p.file}, cache.NewObjectLRU(cacheBytes), 0)
	return nil
}

func (p *pack) newScanner() *packfile.Scanner {
	return packfile.NewScanner(io.NewSectionReader(p.file, 0, p.size))
}

// checkSizes holds a pack to the limits before go-git's parser sees it. The parser reserves as much
// memory as an object claims to need, up to 1 GiB, and tells an observer the size only afterwards.
func checkSizes(ctx context.Context, scanner *packfile.Scanner) error {
	_, count, err := scanner.Header()
	if err != nil {
		return err
	}
	if count > MaxEntries+2 { // The commit and its root are not entries.
		return errTooManyEntries()
	}
	var total uint64
	for range count {
		size, err := nextObjectSize(scanner)
		total += size
		switch {
		case err != nil || ctx.Err() != nil:
			return cmp.Or(err, ctx.Err())
		case size > MaxObjectBytes:
			return tooLarge("it has a file of over %d MiB", MaxObjectBytes>>20)
		case total > MaxUnpackedBytes:
			return errUnpackedTooLarge()
		}
	}
	return nil
}

// nextObjectSize returns the size that the next object unpacks to.
func nextObjectSize(scanner *packfile.Scanner) (uint64, error) {
	header, err := scanner.NextObjectHeader()
	if err != nil {
		return 0, err
	}
	if !header.Type.IsDelta() || header.Length > MaxObjectBytes {
		return uint64(header.Length), nil
	}
	var delta bytes.Buffer
	if _, _, err := scanner.NextObject(&delta); err != nil {
		return 0, err
	}
	// A delta starts with the sizes of its base and of its result.
	_, baseErr := binary.ReadUvarint(&delta)
	size, sizeErr := binary.ReadUvarint(&delta)
	return max(size, uint64(header.Length)), errors.Join(baseErr, sizeErr)
}

// indexWriter is go-git's, but it also keeps each object's size, and stops when ctx ends.
type indexWriter struct {
	idxfile.Writer
	ctx      context.Context
	sizes    map[plumbing.Hash]int64
	lastSize int64
}

func (w *indexWriter) OnInflatedObjectHeader(_ plumbing.ObjectType, size, _ int64) error {
	w.lastSize = size
	return w.ctx.Err()
}

func (w *indexWriter) OnInflatedObjectContent(hash plumbing.Hash, offset int64, crc uint32, content []byte) error {
	w.sizes[hash] = w.lastSize
	return w.Writer.OnInflatedObjectContent(hash, offset, crc, content)
}

// unlockedFile is a file as go-git takes one. No other process can open it, so it needs no lock.
type unlockedFile struct{ *os.File }

func (unlockedFile) Lock() error   { return nil }
func (unlockedFile) Unlock() error { return nil }

// get returns an object, whose content is in memory.
func (p *pack) get(hash plumbing.Hash) (plumbing.EncodedObject, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	o, err := p.objects.Get(hash)
	if err != nil {
		return nil, fmt.Errorf("reading object %s: %w", hash, err)
	}
	return o, nil
}
