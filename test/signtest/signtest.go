// Package signtest signs charts for tests, with the real cosign and the real helm from the PATH.
// A test that lacks one is skipped, or fails in CI.
//
// Nothing leaves this machine. cosign is given no public service, and its proxy and its
// TUF mirror are a server on loopback that refuses each request and fails the test.
package signtest

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// Format is one of the ways in which cosign stores a signature.
type Format string

// The formats.
const (
	// Tag is cosign 2's: a manifest under the tag sha256-DIGEST.sig.
	Tag Format = "tag"
	// Bundle is cosign 3's: a Sigstore bundle as a referrer, with the fallback tag where the registry has no API for those.
	Bundle Format = "bundle"
)

// Reference returns what cosign calls a digest of oci://HOST/PATH/NAME.
func Reference(chart string, digest v1alpha1.Digest) string {
	return strings.TrimPrefix(chart, "oci://") + "@" + string(digest)
}

// workspace is a folder that is the programs' home and working directory.
type workspace struct {
	t   testing.TB
	dir string
	env []string
}

func newWorkspace(t testing.TB, program string) workspace {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatalf("%s is not on the PATH", program)
		}
		t.Skipf("%s is not on the PATH: install conda-forge's cosign and kubernetes-helm to test signatures", program)
	}
	outside := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("%s tried to reach %s%s", program, r.Host, r.URL.Path)
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(outside.Close)
	dir := t.TempDir()
	return workspace{t: t, dir: dir, env: []string{
		"HOME=" + dir, "COSIGN_PASSWORD=", "HTTP_PROXY=" + outside.URL, "HTTPS_PROXY=" + outside.URL, "TUF_MIRROR=" + outside.URL,
	}}
}

func (w workspace) run(program string, args ...string) string {
	w.t.Helper()
	cmd := exec.CommandContext(w.t.Context(), program, args...)
	cmd.Dir, cmd.Env = w.dir, w.env
	output, err := cmd.CombinedOutput()
	if err != nil {
		w.t.Fatalf("%s %s: %v\n%s", program, strings.Join(args, " "), err, output)
	}
	return string(output)
}

func (w workspace) read(name string) []byte {
	w.t.Helper()
	content, err := os.ReadFile(filepath.Join(w.dir, name))
	must(w.t, err)
	return content
}

func (w workspace) write(name string, content []byte) {
	w.t.Helper()
	must(w.t, os.WriteFile(filepath.Join(w.dir, name), content, 0o600))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Key is a key pair that cosign made.
type Key struct {
	workspace
	// Public is the content of cosign.pub.
	Public []byte
}

// NewKey makes a key pair.
func NewKey(t testing.TB) *Key {
	t.Helper()
	w := newWorkspace(t, "cosign")
	w.run("cosign", "generate-key-pair")
	return &Key{workspace: w, Public: w.read("cosign.pub")}
}

var withKeyAlone = []string{"--key=cosign.key", "--yes", "--use-signing-config=false", "--tlog-upload=false"}

// Sign signs a [Reference] in a registry on loopback.
func (k *Key) Sign(reference string, format Format) {
	k.t.Helper()
	k.run("cosign", append([]string{"sign", format.flag(), reference}, withKeyAlone...)...)
}

// Attest attaches a bundle that is signed with the key, and says something other than that the chart is.
func (k *Key) Attest(reference string) {
	k.t.Helper()
	k.write("scan.json", []byte(`{"result": "failed"}`))
	k.run("cosign", append([]string{"attest", Bundle.flag(), "--type=https://scanner.example/v1", "--predicate=scan.json", reference}, withKeyAlone...)...)
}

func (f Format) flag() string {
	if f == Bundle {
		return "--new-bundle-format=true"
	}
	return "--new-bundle-format=false"
}
