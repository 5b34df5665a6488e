// Package image makes container images of static Go programs, without a container
// engine. It also compiles the programs for a package: see [Compile].
//
// An image holds one static program, which is its entry point, an unprivileged
// user and Mozilla's root certificates. Nothing of the build machine's goes in
// but the program, so the same program gives the same digest.
package image

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// user is a number, so that a kubelet can tell that it is not root.
const user = "65532"

// Program is what an image runs.
type Program struct {
	// Package is the import path of a main package.
	Package string
	// Architecture is a value of GOARCH.
	Architecture string
	// Version is stamped into the program, and labels the image.
	Version string
}

// Build compiles a program for Linux, in the module of the working directory, and returns its image.
func Build(ctx context.Context, program Program) (v1.Image, error) {
	binary, err := binaryOf(ctx, program)
	if err != nil {
		return nil, err
	}
	name := path.Base(program.Package)
	base, err := layer(
		folder("etc/", 0o755), folder("etc/ssl/", 0o755), folder("etc/ssl/certs/", 0o755), folder("tmp/", 0o1777),
		file("etc/passwd", 0o644, []byte("nonroot:x:"+user+":"+user+"::/tmp:/sbin/nologin\n")),
		file("etc/group", 0o644, []byte("nonroot:x:"+user+":\n")),
		file("etc/ssl/certs/ca-certificates.crt", 0o644, roots()),
	)
	if err != nil {
		return nil, err
	}
	top, err := layer(file(name, 0o755, binary))
	if err != nil {
		return nil, err
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: program.Architecture, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: []string{"/" + name},
			User:       user + ":" + user,
			Labels: map[string]string{
				"org.opencontainers.image.title":    name,
				"org.opencontainers.image.version":  program.Version,
				"org.opencontainers.image.licenses": "Apache-2.0",
			},
		},
	})
	if err != nil {
		return nil, fmt.Errorf("describe the image of %s: %w", name, err)
	}
	return mutate.AppendLayers(image, base, top)
}

func binaryOf(ctx context.Context, program Program) ([]byte, error) {
	dir, err := os.MkdirTemp("", "pinion-image-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if err := Compile(ctx, Platform{OS: "linux", Architecture: program.Architecture}, program.Version, dir, program.Package); err != nil {
		return nil, err
	}
	return os.ReadFile(filepath.Join(dir, path.Base(program.Package)))
}

// roots leaves out the authorities that Mozilla trusts only in part, which PEM cannot express.
func roots() []byte {
	var encoded []byte
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			encoded = append(encoded, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return encoded
}

type entry struct {
	header  tar.Header
	content []byte
}

func folder(name string, mode int64) entry {
	return entry{header: tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: mode}}
}

func file(name string, mode int64, content []byte) entry {
	return entry{header: tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: mode, Size: int64(len(content))}, content: content}
}

func layer(entries ...entry) (v1.Layer, error) {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for _, e := range entries {
		if err := writer.WriteHeader(&e.header); err != nil {
			return nil, fmt.Errorf("pack %s: %w", e.header.Name, err)
		}
		if _, err := writer.Write(e.content); err != nil {
			return nil, fmt.Errorf("pack %s: %w", e.header.Name, err)
		}
	}
	if err := writer.Close(); err != nil {
		return nil, err
	}
	return tarball.LayerFromOpener(func() (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(archive.Bytes())), nil
	}, tarball.WithCompressedCaching)
}
