// Package rig is linked into the agent of a storm, and into no other program. It
// sets that agent's clock wrong, and kills it right after a chosen write.
//
// Both are asked for by files in the sandbox's folder, where the agent runs.
package rig

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"k8s.io/client-go/rest"
)

// Controls are the files that steer one cluster's agent.
type Controls struct{ Dir, Cluster string }

func (c Controls) file(kind string) string { return filepath.Join(c.Dir, c.Cluster+"."+kind) }

// SetSkew puts the agent's clock off from its next start.
func (c Controls) SetSkew(by time.Duration) error { return c.set("skew", int64(by)) }

// Server is one that an agent writes to. Each has its own count, because reports
// to the hub come between the writes to the cluster in no fixed order.
type Server string

// The servers.
const (
	Cluster Server = "cluster"
	Hub     Server = "hub"
)

// Arm has the agent killed once a server has taken so many more writes from it,
// before it hears of the last. Heartbeats and dry runs do not count.
func (c Controls) Arm(server Server, writes int) error {
	return errors.Join(remove(c.file("last")), c.set(string(server), int64(writes)))
}

// Disarm undoes Arm.
func (c Controls) Disarm() error {
	return errors.Join(remove(c.file(string(Cluster))), remove(c.file(string(Hub))))
}

// Fired returns the write after which the agent was killed, or "" if it has not been since Arm.
func (c Controls) Fired() string {
	write, _ := os.ReadFile(c.file("last")) // absent until then
	return string(write)
}

func (c Controls) set(kind string, n int64) error {
	return replace(c.file(kind), strconv.FormatInt(n, 10))
}

// get returns 0 for a file that is absent.
func (c Controls) get(kind string) int64 {
	text, _ := os.ReadFile(c.file(kind))
	n, _ := strconv.ParseInt(string(text), 10, 64)
	return n
}

func replace(path, content string) error {
	scratch := fmt.Sprintf("%s.%d", path, os.Getpid())
	return errors.Join(os.WriteFile(scratch, []byte(content), 0o600), os.Rename(scratch, path))
}

func remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// skew is set before the agent runs, and so leaves its monotonic clock true.
var skew time.Duration

// Now stands for time.Now.
func Now() time.Time { return time.Now().Add(skew) }

// Since stands for time.Since.
func Since(t time.Time) time.Duration { return Now().Sub(t) }

// Until stands for time.Until.
func Until(t time.Time) time.Duration { return t.Sub(Now()) }

// Attach puts this process under a cluster's controls.
func Attach(cluster string, spoke, hub *rest.Config) {
	f := &fuse{controls: Controls{Dir: ".", Cluster: cluster}}
	skew = time.Duration(f.controls.get("skew"))
	for server, config := range map[Server]*rest.Config{Cluster: spoke, Hub: hub} {
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return counted{next, server, f} })
	}
}

type counted struct {
	next   http.RoundTripper
	server Server
	fuse   *fuse
}

func (c counted) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := c.next.RoundTrip(r)
	if err == nil && response.StatusCode < http.StatusMultipleChoices &&
		r.Method != http.MethodGet && !r.URL.Query().Has("dryRun") && !strings.Contains(r.URL.Path, "/leases") {
		c.fuse.burn(c.server, r.Method+" "+r.URL.Path)
	}
	return response, err
}

type fuse struct {
	controls Controls
	mu       sync.Mutex // guards the files
}

func (f *fuse) burn(server Server, write string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	left := f.controls.get(string(server))
	if left == 0 {
		return
	}
	if err := f.controls.set(string(server), left-1); err != nil {
		panic(err)
	}
	if left == 1 {
		if err := errors.Join(replace(f.controls.file("last"), write), syscall.Kill(os.Getpid(), syscall.SIGKILL)); err != nil {
			panic(err)
		}
		select {}
	}
}
