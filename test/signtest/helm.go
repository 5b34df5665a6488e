package signtest

import (
	"bytes"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// Packager has an OpenPGP key with which helm signs charts.
type Packager struct {
	workspace
	// Keyring has the public key, as gpg --export writes it.
	Keyring []byte
}

// NewPackager makes a key for "Packager <packager@example.com>".
func NewPackager(t testing.TB) *Packager {
	t.Helper()
	w := newWorkspace(t, "helm")
	entity, err := openpgp.NewEntity("Packager", "", "packager@example.com", nil)
	must(t, err)
	var public, private bytes.Buffer
	must(t, entity.SerializePrivate(&private, nil))
	must(t, entity.Serialize(&public))
	w.write("secring.gpg", private.Bytes())
	return &Packager{workspace: w, Keyring: public.Bytes()}
}

// Package packs and signs the chart in a folder. It returns the archive's path, beside which is its .prov file.
func (p *Packager) Package(chartDir string) string {
	p.t.Helper()
	into := p.t.TempDir()
	p.run("helm", "package", "--sign", "--key=Packager", "--keyring=secring.gpg", "--destination="+into, chartDir)
	archives, err := filepath.Glob(filepath.Join(into, "*.tgz"))
	must(p.t, err)
	return archives[0]
}

// Push pushes an archive, with any .prov file beside it, to oci://HOST/PATH on loopback. It returns the manifest's digest.
func (p *Packager) Push(archive, to string) v1alpha1.Digest {
	p.t.Helper()
	return v1alpha1.Digest(regexp.MustCompile(`sha256:[0-9a-f]{64}`).FindString(p.run("helm", "push", "--plain-http", archive, to)))
}
