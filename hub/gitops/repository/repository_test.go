package repository_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/hub/gitops/repository"
	"github.com/pinion-fleet/pinion/internal/gitops/giturl"
	"github.com/pinion-fleet/pinion/test/gittest"
)

const (
	trunk    = gittest.DefaultBranch
	pinsPath = "clusters/east/pins.yaml"
	pins     = "# east\r\na: 1.0.0 # first\r\n---\r\nb: '1.0.0'\r\n"
)

func serve(t *testing.T) *gittest.Server {
	t.Helper()
	// Git sorts the folder clusters after clusters.yaml, and fs.FS before it.
	return gittest.New(t, gittest.Files{pinsPath: pins, "clusters.yaml": "x: 1\n", "README.md": "Fleet\n"})
}

func open(t testing.TB, address, branch string) *repository.Repository {
	t.Helper()
	u, err := giturl.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	r := repository.Open(u, branch)
	t.Cleanup(r.Close)
	return r
}

func credentials(t testing.TB, secret map[string][]byte) repository.Credentials {
	t.Helper()
	c, err := repository.CredentialsFrom(secret)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func replace(from, to string) repository.Edit {
	return func(files fs.FS) (map[string][]byte, string, error) {
		content, err := fs.ReadFile(files, pinsPath)
		return map[string][]byte{pinsPath: []byte(strings.Replace(string(content), from, to, 1))}, "Set " + to, err
	}
}

func write(path, content string) repository.Edit {
	return func(fs.FS) (map[string][]byte, string, error) {
		return map[string][]byte{path: []byte(content)}, "Write " + path, nil
	}
}

func wantError(t *testing.T, err error, reason v1alpha1.Reason, phrase string) *repository.Error {
	t.Helper()
	failure, ok := errors.AsType[*repository.Error](err)
	if !ok || failure.Reason != reason || !strings.Contains(failure.Message, phrase) {
		t.Fatalf("got %#v, want %s with %q", err, reason, phrase)
	}
	t.Log(failure.Message)
	return failure
}

func eachTransport(t *testing.T, test func(t *testing.T, s *gittest.Server, address string, c repository.Credentials)) {
	t.Parallel()
	for i, name := range []string{"http", "https", "ssh", "git"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := serve(t)
			test(t, s, []string{s.HTTPURL, s.HTTPSURL, s.SSHURL, s.DaemonURL}[i], credentials(t, s.Secret()))
		})
	}
}

func TestFetchDownloadsOnlyWhenTheBranchHasMoved(t *testing.T) {
	eachTransport(t, func(t *testing.T, s *gittest.Server, address string, c repository.Credentials) {
		r := open(t, address, "")
		for range 2 {
			got, err := r.Fetch(t.Context(), c)
			if err != nil || got.Branch != trunk || got.Commit != s.Head(trunk) || s.Downloads() != 1 {
				t.Fatalf("got %+v, %v after %d downloads", got, err, s.Downloads())
			}
			if err := fstest.TestFS(got.FS, pinsPath, "clusters.yaml", "README.md"); err != nil {
				t.Fatal(err)
			}
		}
		s.Commit("staging", "Stage", gittest.Files{"README.md": "Staging\n"})
		s.Commit(trunk, "Reword", gittest.Files{"README.md": "New\n"})
		for branch, want := range map[*repository.Repository]string{r: "New\n", open(t, address, "staging"): "Staging\n"} {
			got, err := branch.Fetch(t.Context(), c)
			if err != nil {
				t.Fatal(err)
			}
			if content, err := fs.ReadFile(got.FS, "README.md"); string(content) != want {
				t.Errorf("got %q, %v, want %q", content, err, want)
			}
		}
	})
}

func TestCommitFollowsWhoeverPushesFirst(t *testing.T) {
	eachTransport(t, func(t *testing.T, s *gittest.Server, address string, c repository.Credentials) {
		r := open(t, address, "")
		s.BeforePush(sync.OnceFunc(func() { s.Commit(trunk, "Add a note", gittest.Files{pinsPath: pins + "# note\r\n"}) }))
		for _, edit := range []repository.Edit{replace("a: 1.0.0", "a: 2.0.0"), replace("'1.0.0'", "'2.0.0'")} {
			if commit, err := r.Commit(t.Context(), c, edit); err != nil || commit != s.Head(trunk) {
				t.Fatalf("got %q, %v", commit, err)
			}
		}
		if commit, err := r.Commit(t.Context(), c, replace("1.0.0", "2.0.0")); commit != "" || err != nil {
			t.Errorf("with no change, got %q, %v", commit, err)
		}
		if got, want := s.Read(trunk, pinsPath), strings.ReplaceAll(pins, "1.0.0", "2.0.0")+"# note\r\n"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		log := s.Log(trunk)
		if len(log) != 4 || log[2].Message != "Add a note" || log[0].Message != "Set '2.0.0'" || log[0].Author != "Pinion <pinion@pinion.invalid>" {
			t.Errorf("log: %+v", log)
		}
		if got := s.Git("diff", "--name-only", log[3].Hash, trunk); got != pinsPath {
			t.Errorf("changed: %q", got)
		}
		s.Git("fsck", "--strict")
	})
}

func TestCommitGivesUpOnABranchThatKeepsMoving(t *testing.T) {
	t.Parallel()
	s := serve(t)
	s.BeforePush(func() { s.Commit(trunk, "Again", nil) })
	_, err := open(t, s.HTTPURL, "").Commit(t.Context(), credentials(t, s.Secret()), replace("1.0.0", "2.0.0"))
	_ = wantError(t, err, v1alpha1.ReasonGitUnavailable, "Others pushed")
	if got := len(s.Log(trunk)); got != 1+repository.MaxAttempts || s.Read(trunk, pinsPath) != pins {
		t.Errorf("%d commits: %+v", got, s.Log(trunk))
	}
}

func TestCommitDoesNotBringBackWhatWasReset(t *testing.T) {
	t.Parallel()
	s := serve(t)
	first := s.Head(trunk)
	s.Commit(trunk, "A mistake", gittest.Files{"oops": "x"})
	s.BeforePush(sync.OnceFunc(func() { s.Git("update-ref", "refs/heads/"+trunk, first) }))
	if _, err := open(t, s.HTTPURL, "").Commit(t.Context(), credentials(t, s.Secret()), replace("1.0.0", "2.0.0")); err != nil {
		t.Fatal(err)
	}
	if log := s.Log(trunk); len(log) != 2 || log[1].Hash != first {
		t.Errorf("log: %+v", log)
	}
}

func TestCommitKeepsModesLinksAndSubmodules(t *testing.T) {
	t.Parallel()
	s := serve(t)
	s.Change(trunk, "Add odd entries", func(dir string) error {
		s.Git("-C", dir, "update-index", "--add", "--cacheinfo", "160000,"+s.Head(trunk)+",vendor")
		return errors.Join(os.Chmod(filepath.Join(dir, pinsPath), 0o755), os.Symlink(pinsPath, filepath.Join(dir, "link.yaml")), os.Mkdir(filepath.Join(dir, "vendor"), 0o755))
	})
	listing := func() string { return s.Git("ls-tree", "-r", "--format=%(objectmode) %(path)", trunk) }
	before := listing()
	secret := s.Secret()
	secret["authorName"], secret["authorEmail"] = []byte("Fleet Bot\r\n"), []byte("bot@example.com\n")
	r, c := open(t, s.HTTPURL, ""), credentials(t, secret)
	if _, err := r.Commit(t.Context(), c, replace("1.0.0", "2.0.0")); err != nil {
		t.Fatal(err)
	}
	if after := listing(); after != before || !strings.Contains(after, "100755") || !strings.Contains(after, "160000") {
		t.Errorf("before:\n%s\nafter:\n%s", before, after)
	}
	if got := s.Log(trunk)[0].Author; got != "Fleet Bot <bot@example.com>" {
		t.Errorf("author: %s", got)
	}
	for _, path := range []string{"link.yaml", "vendor/pins.yaml", "clusters", "README.md/x"} {
		_, err := r.Commit(t.Context(), c, write(path, "x"))
		_ = wantError(t, err, v1alpha1.ReasonInvalidRepository, "cannot write")
	}
	for _, path := range []string{"../x", "/x", ".git/config", "."} {
		if _, err := r.Commit(t.Context(), c, write(path, "x")); !errors.Is(err, fs.ErrInvalid) {
			t.Errorf("%s: got %v", path, err)
		}
	}
	if _, err := r.Commit(t.Context(), c, write("new/folder/é.yaml", "x")); err != nil {
		t.Fatal(err)
	}
	if got, err := os.ReadFile(filepath.Join(s.Checkout(trunk), "new/folder/é.yaml")); string(got) != "x" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestEditsErrorIsReturnedAsItIs(t *testing.T) {
	t.Parallel()
	s := serve(t)
	want := errors.New("no such path")
	_, err := open(t, s.HTTPURL, "").Commit(t.Context(), credentials(t, s.Secret()), func(fs.FS) (map[string][]byte, string, error) {
		return map[string][]byte{"x": nil}, "", want
	})
	if !errors.Is(err, want) || len(s.Log(trunk)) != 1 {
		t.Errorf("got %v, and the log %+v", err, s.Log(trunk))
	}
}

func TestProtectedBranchTakesOnlyProposals(t *testing.T) {
	eachTransport(t, func(t *testing.T, s *gittest.Server, address string, c repository.Credentials) {
		s.Protect(trunk)
		r := open(t, address, "")
		_, err := r.Commit(t.Context(), c, replace("1.0.0", "2.0.0"))
		_ = wantError(t, err, v1alpha1.ReasonGitPushRefused, "is a protected branch")

		if pushed, err := r.Propose(t.Context(), c, "pinion/none", replace("1.0.0", "1.0.0")); pushed || err != nil {
			t.Errorf("with no change, got %v, %v", pushed, err)
		}
		// Only the first makes the branch.
		for _, version := range []string{"2.0.0", "3.0.0", "1.0.0"} {
			if pushed, err := r.Propose(t.Context(), c, "pinion/wave", replace("1.0.0", version)); !pushed || err != nil {
				t.Fatalf("got %v, %v", pushed, err)
			}
		}
		if log := s.Log("pinion/wave"); len(log) != 2 || log[0].Message != "Set 2.0.0" || log[1].Hash != s.Head(trunk) {
			t.Errorf("log: %+v", log)
		}
		_, err = r.Propose(t.Context(), c, "pinion", replace("1.0.0", "2.0.0"))
		_ = wantError(t, err, v1alpha1.ReasonGitPushRefused, `beside the branch "pinion/wave"`)

		s.BeforePush(func() { s.Commit("raced", "Theirs", nil) })
		if pushed, err := r.Propose(t.Context(), c, "raced", replace("1.0.0", "2.0.0")); !pushed || err != nil || s.Log("raced")[0].Message != "Theirs" {
			t.Errorf("got %v, %v, and the log %+v", pushed, err, s.Log("raced"))
		}
		if got := s.Branches(); !slices.Equal(got, []string{trunk, "pinion/wave", "raced"}) {
			t.Errorf("branches: %v", got)
		}
	})
}

func TestWhatIsMissingIsNamed(t *testing.T) {
	eachTransport(t, func(t *testing.T, s *gittest.Server, address string, c repository.Credentials) {
		check := func(address, branch, phrase string) {
			t.Helper()
			_, err := open(t, address, branch).Fetch(t.Context(), c)
			_ = wantError(t, err, v1alpha1.ReasonInvalidRepository, phrase)
		}
		check(address, "master", `no branch "master"`)
		check(strings.Replace(address, gittest.Name, "other", 1), "", "Check the URL and the Secret")
		s.Git("symbolic-ref", "HEAD", "refs/heads/gone")
		check(address, "", "no default branch")
		s.Git("update-ref", "-d", "refs/heads/"+trunk)
		check(address, "", "is empty")
	})
}

func fleet(clusters int) gittest.Files {
	files := gittest.Files{}
	for i := range clusters {
		files[fmt.Sprintf("clusters/c%d/pins.yaml", i)] = fmt.Sprintf("%snamespace: c%d\n", strings.Repeat(pins, 8+i%5), i)
	}
	return files
}

func TestFilesStoredAsDifferencesAreRead(t *testing.T) {
	t.Parallel()
	files := fleet(100)
	s := gittest.New(t, files)
	s.Git("repack", "-adf")
	if !strings.Contains(s.Git("cat-file", "--batch-all-objects", "--batch-check=%(deltabase)"), "a") {
		t.Fatal("git stored no differences")
	}
	got, err := open(t, s.HTTPURL, "").Fetch(t.Context(), credentials(t, s.Secret()))
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range files {
		if content, err := fs.ReadFile(got.FS, path); string(content) != want {
			t.Fatalf("%s: got %q, %v", path, content, err)
		}
	}
}

// BenchmarkCommit fetches 5,000 files, reads them all, and pushes a change to 500.
func BenchmarkCommit(b *testing.B) {
	s := gittest.New(b, fleet(5000))
	s.Git("repack", "-ad")
	r, c := open(b, s.HTTPURL, ""), credentials(b, s.Secret())
	b.ReportAllocs()
	for b.Loop() {
		commit, err := r.Commit(b.Context(), c, func(files fs.FS) (map[string][]byte, string, error) {
			changed := map[string][]byte{}
			return changed, "Change", fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
				if err != nil || entry.IsDir() {
					return err
				}
				content, err := fs.ReadFile(files, path)
				if len(changed) < 500 {
					changed[path] = append(content, '#')
				}
				return err
			})
		})
		if commit == "" {
			b.Fatal(err)
		}
	}
}

// A forge sends its webhooks from this hook, which dies if it writes to a client that has hung up.
func TestAPushWaitsForThePostReceiveHook(t *testing.T) {
	t.Parallel()
	s := serve(t)
	for i, address := range []string{s.HTTPURL, s.SSHURL, s.DaemonURL} {
		done := filepath.Join(t.TempDir(), "done")
		s.Hook("post-receive", "seq 200000 && touch '"+done+"'")
		if _, err := open(t, address, "").Commit(t.Context(), credentials(t, s.Secret()), write("file", fmt.Sprint(i))); err != nil {
			t.Fatal(err)
		}
		if _, err := os.Stat(done); err != nil {
			t.Errorf("%s: the hook did not finish: %v", address, err)
		}
	}
}
