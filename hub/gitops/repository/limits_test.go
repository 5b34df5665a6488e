package repository_test

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/hub/gitops/repository"
	"github.com/pinion-fleet/pinion/test/gittest"
)

func TestSmallPacksThatInflateAreRefused(t *testing.T) {
	t.Parallel()
	for phrase, c := range map[string]struct{ size, copies, levels int }{
		"a file of over 32 MiB":         {repository.MaxObjectBytes + 1, 1, 1},
		"files hold over 512 MiB":       {1 << 20, 513, 1},
		"over 100000 files and folders": {1, 10, 9},
		"nest over 100 deep":            {1, 1, repository.MaxDepth + 2},
	} {
		t.Run(phrase, func(t *testing.T) {
			t.Parallel()
			s := gittest.New(t, nil)
			hash, kind := s.GitInput(strings.Repeat("x", c.size), "hash-object", "-w", "--stdin"), "100644 blob"
			for range c.levels {
				var listing strings.Builder
				for i := range c.copies {
					fmt.Fprintf(&listing, "%s %s\t%d\n", kind, hash, i)
				}
				hash, kind = s.GitInput(listing.String(), "mktree"), "040000 tree"
			}
			s.Git("update-ref", "refs/heads/"+trunk, s.Git("commit-tree", "-m", "Inflate", hash))
			_, err := open(t, s.HTTPURL, "").Fetch(t.Context(), credentials(t, s.Secret()))
			_ = wantError(t, err, v1alpha1.ReasonInvalidRepository, phrase)
		})
	}
}

func TestALargeFileMattersOnlyWhenItIsRead(t *testing.T) {
	t.Parallel()
	s := gittest.New(t, gittest.Files{pinsPath: pins, "video": strings.Repeat("x", repository.MaxFileBytes+1)})
	r, c := open(t, s.HTTPURL, ""), credentials(t, s.Secret())
	if _, err := r.Commit(t.Context(), c, replace("1.0.0", "2.0.0")); err != nil {
		t.Fatal(err)
	}
	got, err := r.Fetch(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	_, err = fs.ReadFile(got.FS, "video")
	_ = wantError(t, err, v1alpha1.ReasonInvalidRepository, `"video" is over 8 MiB`)
}

// sending serves one branch, and whatever send writes as its pack.
func sending(t *testing.T, send func(http.ResponseWriter)) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/x-git-upload-pack-advertisement")
		if r.Method == http.MethodGet {
			_ = pktline.NewEncoder(w).EncodeString(strings.Repeat("1", 40)+" refs/heads/main\x00ofs-delta\n", pktline.FlushString)
			return
		}
		_ = pktline.NewEncoder(w).EncodeString("NAK\n")
		send(w)
	}))
	t.Cleanup(server.Close)
	return server.URL + "/r"
}

// It fails more often than the disk has room for, unless each failure frees its share.
func TestAnEndlessDownloadIsCutOff(t *testing.T) {
	r := open(t, sending(t, func(w http.ResponseWriter) {
		for chunk := make([]byte, 1<<20); ; {
			if _, err := w.Write(chunk); err != nil {
				return
			}
		}
	}), trunk)
	for range repository.MaxDiskBytes/repository.MaxDownloadBytes + 1 {
		_, err := r.Fetch(t.Context(), repository.Credentials{})
		_ = wantError(t, err, v1alpha1.ReasonInvalidRepository, "download is over 64 MiB")
	}
}

func TestADifferenceThatInflatesIsRefused(t *testing.T) {
	t.Parallel()
	const refDelta = 7 << 4
	delta := binary.AppendUvarint([]byte{1}, 1<<40)
	pack := bytes.NewBufferString("PACK\x00\x00\x00\x02\x00\x00\x00\x01")
	pack.WriteByte(refDelta | byte(len(delta)))
	pack.Write(make([]byte, 20))
	compressor := zlib.NewWriter(pack)
	_, _ = compressor.Write(delta)
	_ = compressor.Close()
	_, err := open(t, sending(t, func(w http.ResponseWriter) { _, _ = pack.WriteTo(w) }), trunk).Fetch(t.Context(), repository.Credentials{})
	_ = wantError(t, err, v1alpha1.ReasonInvalidRepository, "a file of over")
}
