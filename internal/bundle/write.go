package bundle

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"
)

// blockSize is tar's.
const blockSize = 512

// member is one file of a layout that is being written.
type member struct {
	path string
	size int64
	// data is the content, unless that has to be downloaded.
	data []byte
	// download writes the content, which has the digest. It calls open each time that it starts again.
	download func(ctx context.Context, open func() io.Writer) error
	digest   v1.Hash
}

func memberOf(path string, data []byte) member {
	return member{path: path, size: int64(len(data)), data: data}
}

// archive is a tar file that is being written. All sizes are known beforehand, so each member has a
// fixed place. Several can then be downloaded at once, and a later try finds them where it would put them.
type archive struct {
	path string
	file *os.File
	lock *flock.Flock
}

func createArchive(path string) (*archive, error) {
	if info, err := os.Stat(path); path == "-" || (err == nil && !info.Mode().IsRegular()) {
		return nil, fmt.Errorf("%s is no regular file: name a file, such as bundle.tar", path)
	}
	file, err := os.OpenFile(path+".partial", os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return nil, fmt.Errorf("creating the bundle: %w", err)
	}
	lock := flock.New(file.Name(), flock.SetFlag(os.O_RDWR))
	// Some network drives have no locks, which is no reason to refuse them.
	if locked, err := lock.TryLock(); err == nil && !locked {
		_ = file.Close()
		return nil, fmt.Errorf("another command is writing %s: wait for it, or name another file", path)
	}
	return &archive{path: path, file: file, lock: lock}, nil
}

// close leaves a partial file only if there is something in it.
func (a *archive) close() {
	if info, err := a.file.Stat(); err == nil && info.Size() == 0 {
		_ = os.Remove(a.file.Name())
	}
	_ = a.file.Close() // write has synced it
	_ = a.lock.Close()
}

// placed is a member with its place in the archive.
type placed struct {
	member
	header []byte
	start  int64
}

func (p placed) contentStart() int64 { return p.start + int64(len(p.header)) }
func (p placed) padding() int64      { return -p.size & (blockSize - 1) }

// place puts the downloads first, so that a change in a release's rules or signatures moves few of them.
func place(members []member) (downloads, held []placed, end int64, err error) {
	for _, isDownload := range []bool{true, false} {
		for _, m := range members {
			if isDownload != (m.download != nil) {
				continue
			}
			var header bytes.Buffer
			if err := tar.NewWriter(&header).WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: m.path, Size: m.size, Mode: 0o644, ModTime: time.Unix(0, 0)}); err != nil {
				return nil, nil, 0, fmt.Errorf("describing %s: %w", m.path, err)
			}
			p := placed{member: m, header: header.Bytes(), start: end}
			end = p.contentStart() + p.size + p.padding()
			if isDownload {
				downloads = append(downloads, p)
			} else {
				held = append(held, p)
			}
		}
	}
	return downloads, held, end, nil
}

// write completes the archive and gives it its name. It returns its size, and how many bytes needed no download.
func (a *archive) write(ctx context.Context, members []member, observe Observer) (size, kept int64, err error) {
	downloads, held, end, err := place(members)
	if err != nil {
		return 0, 0, err
	}
	var total int64
	for _, p := range downloads {
		total += p.size
	}
	progress := observe.begin("Downloading", total)
	var found atomic.Int64
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(transfers)
	for _, p := range downloads {
		group.Go(func() error {
			part := &meterPart{meter: progress}
			if a.has(groupCtx, p, part) {
				found.Add(p.size)
			} else if err := p.download(groupCtx, func() io.Writer {
				part.set(0)
				return io.MultiWriter(io.NewOffsetWriter(a.file, p.contentStart()), part)
			}); err != nil {
				return err
			}
			return a.frame(p)
		})
	}
	if err := group.Wait(); err != nil {
		return 0, 0, err
	}
	for _, p := range held {
		if _, err := a.file.WriteAt(p.data, p.contentStart()); err != nil {
			return 0, 0, err
		}
		if err := a.frame(p); err != nil {
			return 0, 0, err
		}
	}
	// Two empty blocks end a tar file.
	size = end + 2*blockSize
	if _, err := a.file.WriteAt(make([]byte, size-end), end); err != nil {
		return 0, 0, err
	}
	if err := a.file.Truncate(size); err != nil {
		return 0, 0, err
	}
	if err := a.file.Sync(); err != nil {
		return 0, 0, err
	}
	return size, found.Load(), os.Rename(a.file.Name(), a.path)
}

// frame writes the padding after a member's content, and then the header that shows that it is there.
func (a *archive) frame(p placed) error {
	if _, err := a.file.WriteAt(make([]byte, p.padding()), p.contentStart()+p.size); err != nil {
		return err
	}
	_, err := a.file.WriteAt(p.header, p.start)
	return err
}

// has reports whether an earlier try has left a member in its place.
func (a *archive) has(ctx context.Context, p placed, part *meterPart) bool {
	header := make([]byte, len(p.header))
	if _, err := a.file.ReadAt(header, p.start); err != nil || !bytes.Equal(header, p.header) {
		return false
	}
	digest, err := digestOf(ctx, io.NewSectionReader(a.file, p.contentStart(), p.size), part)
	return err == nil && digest == p.digest
}

// digestOf reads some content to its end, or until ctx ends.
func digestOf(ctx context.Context, content io.Reader, part *meterPart) (v1.Hash, error) {
	digest, _, err := v1.SHA256(io.TeeReader(interruptible{content, ctx.Err}, part))
	return digest, err
}

// interruptible is a reader that fails once stopped does.
type interruptible struct {
	io.Reader
	stopped func() error
}

func (r interruptible) Read(p []byte) (int, error) {
	if err := r.stopped(); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}
