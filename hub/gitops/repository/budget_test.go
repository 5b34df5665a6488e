package repository_test

import (
	"bufio"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/hub/gitops/repository"
	"github.com/pinion-fleet/pinion/internal/limittest"
	"github.com/pinion-fleet/pinion/test/gittest"
)

// commitOf returns a server whose commit has levels of folders, each with so many copies of the next, and then of a file.
func commitOf(t *testing.T, file string, copies ...int) *gittest.Server {
	s := gittest.New(t, nil)
	hash, kind := s.GitInput(file, "hash-object", "-w", "--stdin"), "100644 blob"
	for _, n := range copies {
		var listing strings.Builder
		for i := range n {
			fmt.Fprintf(&listing, "%s %s\t%d\n", kind, hash, i)
		}
		hash, kind = s.GitInput(listing.String(), "mktree"), "040000 tree"
	}
	s.Git("update-ref", "refs/heads/"+trunk, s.Git("commit-tree", "-m", "Fill", hash))
	return s
}

func TestACommitAtALimitIsFetched(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		size   int
		copies []int
	}{
		"the largest files, and the most in all": {repository.MaxObjectBytes, []int{repository.MaxUnpackedBytes / repository.MaxObjectBytes}},
		"the largest file that is read":          {repository.MaxFileBytes, []int{1}},
		"the most files":                         {1, []int{repository.MaxEntries}},
		"the deepest folder":                     {1, slices.Repeat([]int{1}, repository.MaxDepth+1)},
	} {
		limittest.Run(t, name, 160, func(t *testing.T) {
			s := commitOf(t, strings.Repeat("x", c.size), c.copies...)
			got, err := open(t, s.HTTPURL, "").Fetch(t.Context(), credentials(t, s.Secret()))
			if err != nil {
				t.Fatal(err)
			}
			if c.size > repository.MaxFileBytes {
				return
			}
			if data, err := fs.ReadFile(got.FS, strings.Repeat("0/", len(c.copies)-1)+"0"); err != nil || len(data) != c.size {
				t.Errorf("read %d bytes, %v", len(data), err)
			}
		})
	}
}

func TestTheLargestDownloadsShareTheDisk(t *testing.T) {
	t.Parallel()
	limittest.Run(t, "two fit, and a third waits for one to close", 192, func(t *testing.T) {
		s, noise := gittest.New(t, nil), rand.NewChaCha8([32]byte{})
		s.Git("config", "core.compression", "0")
		var listing strings.Builder
		for i := range repository.MaxDownloadBytes>>20 - 1 {
			file := make([]byte, 1<<20)
			_, _ = noise.Read(file)
			fmt.Fprintf(&listing, "100644 blob %s\t%d\n", s.GitInput(string(file), "hash-object", "-w", "--stdin"), i)
		}
		s.Git("config", "pack.window", "0")
		s.Git("update-ref", "refs/heads/"+trunk, s.Git("commit-tree", "-m", "Fill", s.GitInput(listing.String(), "mktree")))
		c := credentials(t, s.Secret())
		first, second, third := open(t, s.HTTPURL, ""), open(t, s.HTTPURL, ""), open(t, s.HTTPURL, "")
		fetch := func(r *repository.Repository) {
			t.Helper()
			if _, err := r.Fetch(t.Context(), c); err != nil {
				t.Fatal(err)
			}
		}
		fetch(first)
		fetch(second)
		for range 3 {
			_, err := third.Fetch(t.Context(), c)
			_ = wantError(t, err, v1alpha1.ReasonGitUnavailable, "more than 128 MiB together")
		}
		first.Close()
		fetch(third)
	})
}

func TestTheListOfRefsIsBounded(t *testing.T) {
	t.Parallel()
	// listing serves a list of about so many bytes, which lacks the branch that is asked for.
	listing := func(t *testing.T, size int) error {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/x-git-upload-pack-advertisement")
			const lineBytes = 64
			out, commit := bufio.NewWriter(w), strings.Repeat("1", 40)
			lines := pktline.NewEncoder(out)
			err := lines.EncodeString(commit + " refs/heads/main\x00ofs-delta\n")
			for i := 0; err == nil && i < size/lineBytes-2; i++ {
				err = lines.Encodef("%s refs/tags/%08d\n", commit, i)
			}
			_, _ = lines.Flush(), out.Flush()
		}))
		t.Cleanup(server.Close)
		_, err := open(t, server.URL+"/r", "absent").Fetch(t.Context(), repository.Credentials{})
		return err
	}
	limittest.Run(t, "the longest is read to its end", 128, func(t *testing.T) {
		_ = wantError(t, listing(t, repository.MaxRefsBytes), v1alpha1.ReasonInvalidRepository, `has no branch "absent"`)
	})
	limittest.Run(t, "an endless one is refused", 128, func(t *testing.T) {
		_ = wantError(t, listing(t, math.MaxInt), v1alpha1.ReasonInvalidRepository, "branches and tags is over 16 MiB")
	})
}
