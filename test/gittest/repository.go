// Package gittest serves a Git repository on loopback for tests, with the real git program.
//
// One repository is served over HTTP, HTTPS, SSH and git://. A Forge adds the pull requests of
// GitHub, GitLab or Gitea, as their API documentation describes them. Everything ends with the test.
// The methods are safe for concurrent use, and ignore the user's Git configuration.
package gittest

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

const (
	// DefaultBranch is the branch that New makes.
	DefaultBranch = "main"
	// Owner is the first part of the repository's path.
	Owner = "platform"
	// Name is the second part.
	Name = "fleet"

	repositoryPath = "/" + Owner + "/" + Name + ".git"
)

// Files is the content of files by their path.
type Files map[string]string

// Commit is an entry of the log.
type Commit struct {
	Hash string
	// Author has the form Name <address>.
	Author  string
	Message string
}

// Server is a repository and its servers.
type Server struct {
	// Token opens HTTP, HTTPS and the forges. It is taken as a password or a bearer token.
	Token string
	// HTTPURL, HTTPSURL, SSHURL and DaemonURL are the repository's addresses. The last is open to all.
	HTTPURL, HTTPSURL, SSHURL, DaemonURL string

	t                    testing.TB
	git                  string // the program
	root, dir            string // what is served, and the bare repository in it
	http, https          *httptest.Server
	identity, knownHosts []byte

	work sync.Mutex // held while a working tree is in use

	mu         sync.Mutex // guards the rest
	beforePush func()
	downloads  int
	forges     map[string]*Forge // by the path of their API
}

// New serves a repository whose first commit has the files. With nil it is empty.
func New(t testing.TB, files Files) *Server {
	t.Helper()
	program, err := exec.LookPath("git")
	if err != nil {
		stop := t.Skip
		if os.Getenv("CI") == "true" {
			stop = t.Fatal
		}
		stop("git is not installed")
	}
	s := &Server{Token: "token-" + rand.Text(), t: t, git: program, root: t.TempDir(), forges: map[string]*Forge{}}
	s.dir = filepath.Join(s.root, repositoryPath)
	s.must(os.MkdirAll(filepath.Join(s.dir, "hooks"), 0o755))
	s.Git("init", "--quiet", "--bare", "--template=", "--initial-branch="+DefaultBranch)
	if files != nil {
		s.Commit(DefaultBranch, "Add the first files", files)
	}
	s.serveHTTP()
	s.serveSSH()
	s.serveDaemon()
	return s
}

func (s *Server) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *Server) environment() []string {
	env := []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + s.root, "LC_ALL=C", "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=Someone Else", "GIT_AUTHOR_EMAIL=else@example.com",
		"GIT_COMMITTER_NAME=Someone Else", "GIT_COMMITTER_EMAIL=else@example.com",
	}
	settings := [][2]string{
		{"http.receivepack", "true"}, {"receive.fsckObjects", "true"}, {"receive.autogc", "false"},
		{"gc.auto", "0"}, {"maintenance.auto", "false"}, {"core.fsync", "none"},
	}
	for i, setting := range settings {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, setting[0]), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, setting[1]))
	}
	return append(env, fmt.Sprintf("GIT_CONFIG_COUNT=%d", len(settings)))
}

func (s *Server) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, s.git, args...)
	cmd.Dir, cmd.Env = s.dir, s.environment()
	return cmd
}

func (s *Server) run(input string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := s.command(context.Background(), args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git %s: %w: %s%s", strings.Join(args, " "), err, out, &stderr)
	}
	return string(out), nil
}

// Git runs git in the bare repository, and returns its output without space around it.
func (s *Server) Git(args ...string) string {
	s.t.Helper()
	return s.GitInput("", args...)
}

// GitInput is Git with standard input.
func (s *Server) GitInput(input string, args ...string) string {
	s.t.Helper()
	out, err := s.run(input, args...)
	s.must(err)
	return strings.TrimSpace(out)
}

// Head returns a branch's commit, or "" if there is no such branch.
func (s *Server) Head(branch string) string {
	out, _ := s.run("", "rev-parse", "--verify", "--quiet", "refs/heads/"+branch)
	return strings.TrimSpace(out)
}

// Commit writes files to a branch as someone else, whom no protection stops, and returns the
// commit. A new branch starts from the default one.
func (s *Server) Commit(branch, message string, files Files) string {
	s.t.Helper()
	return s.Change(branch, message, func(dir string) error {
		for name, content := range files {
			path := filepath.Join(dir, name)
			if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil {
				return err
			}
		}
		return nil
	})
}

// Change is Commit for any change to a checkout, such as a removed file, a link or a mode.
func (s *Server) Change(branch, message string, change func(dir string) error) string {
	s.t.Helper()
	return s.inClone(branch, func(dir string) {
		s.must(change(dir))
		s.Git("-C", dir, "add", "--all")
		s.Git("-C", dir, "commit", "--quiet", "--allow-empty", "--message", message)
	})
}

// inClone lets commit add to a branch in a clone, and pushes that.
func (s *Server) inClone(branch string, commit func(dir string)) string {
	s.t.Helper()
	s.work.Lock()
	defer s.work.Unlock()
	for {
		dir, before := s.t.TempDir(), s.Head(branch)
		s.Git("clone", "--quiet", "--shared", "--template=", s.dir, dir)
		if before != "" {
			s.Git("-C", dir, "checkout", "--quiet", "--detach", before)
		}
		commit(dir)
		_, err := s.run("", "-C", dir, "push", "--quiet", "--receive-pack=git -c core.hooksPath=/dev/null receive-pack", "origin", "HEAD:refs/heads/"+branch)
		if err == nil || s.Head(branch) == before { // Otherwise a client was first.
			s.must(err)
			return s.Git("-C", dir, "rev-parse", "HEAD")
		}
	}
}

// Read returns a file of a branch or commit, byte for byte.
func (s *Server) Read(revision, path string) string {
	s.t.Helper()
	out, err := s.run("", "cat-file", "blob", revision+":"+path)
	s.must(err)
	return out
}

// Log returns a branch's commits, newest first.
func (s *Server) Log(branch string) []Commit {
	s.t.Helper()
	var log []Commit
	for entry := range strings.SplitSeq(s.Git("log", "-z", "--topo-order", "--format=%H%n%an <%ae>%n%B", branch, "--"), "\x00") {
		if fields := strings.SplitN(entry, "\n", 3); len(fields) == 3 {
			log = append(log, Commit{fields[0], fields[1], strings.TrimSpace(fields[2])})
		}
	}
	return log
}

// Branches returns the names of the branches, sorted.
func (s *Server) Branches() []string {
	s.t.Helper()
	return strings.Fields(s.Git("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads"))
}

// Checkout returns a new folder with the files of a branch or commit, and no .git.
func (s *Server) Checkout(revision string) string {
	s.t.Helper()
	s.work.Lock()
	defer s.work.Unlock()
	dir := s.t.TempDir()
	s.Git("--work-tree="+dir, "read-tree", "--reset", "-u", revision)
	s.must(os.Remove(filepath.Join(s.dir, "index")))
	return dir
}

// Hook installs a shell script as one of git's hooks. The script "" removes it.
func (s *Server) Hook(name, script string) {
	s.t.Helper()
	path := filepath.Join(s.dir, "hooks", name)
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		s.must(err)
	}
	if script != "" {
		s.must(os.WriteFile(path, []byte("#!/bin/sh\n"+script+"\n"), 0o755))
	}
}

// Protect makes a hook refuse clients' pushes to exactly these branches. With none, all are open.
func (s *Server) Protect(branches ...string) {
	s.t.Helper()
	s.must(os.WriteFile(filepath.Join(s.dir, "protected"), []byte(strings.Join(branches, "\n")+"\n"), 0o644))
	s.Hook("update", `if grep -qxF "${1#refs/heads/}" protected; then echo "$1 is a protected branch" >&2; exit 1; fi`)
}

// BeforePush has f called before each push from a client, until it is replaced; nil calls nothing.
// It runs when the client has seen the server's branches and has sent its commit, which is the last
// moment at which someone else can be first. For one push only, pass sync.OnceFunc(f).
func (s *Server) BeforePush(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.beforePush = f
}

// Downloads returns how many times a client has asked for a pack.
func (s *Server) Downloads() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.downloads
}

// requested is called when a client sends a request to git-upload-pack or git-receive-pack.
func (s *Server) requested(service string) {
	s.mu.Lock()
	hook := s.beforePush
	if service == uploadPack {
		s.downloads++
		hook = nil
	}
	s.mu.Unlock()
	if hook != nil {
		hook()
	}
}
