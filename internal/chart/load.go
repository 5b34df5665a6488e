// Package chart loads and packages Helm charts, and reads their values files.
//
// Loading accepts only a whole, installable chart of bounded size. Packaging is
// reproducible: an archive depends on the names and contents of its files, and
// never on their times, owners, modes or order.
package chart

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/pinion-fleet/pinion/internal/message"
)

const (
	// MaxUnpackedBytes bounds an unpacked chart, together with its packed subcharts.
	MaxUnpackedBytes = 100 << 20

	// maxNesting bounds how deep packed subcharts may lie in one another.
	maxNesting = 16
)

var (
	errTooLarge = fmt.Errorf("the chart unpacks to more than the limit of %d MiB: leave large files out with .helmignore", MaxUnpackedBytes>>20)
	errTooDeep  = fmt.Errorf("the chart's packed subcharts are nested more than %d deep: flatten them", maxNesting)
)

// Load reads a packed chart. Each call returns a chart of its own, which Helm
// is free to change. An error means that this archive will never load.
func Load(archive []byte) (*chartv2.Chart, error) {
	if err := checkArchive(archive); err != nil {
		return nil, err
	}
	c, err := loader.LoadArchive(bytes.NewReader(archive))
	if err != nil {
		return nil, fmt.Errorf("the chart is invalid: %w", err)
	}
	if err := checkInstallable(c); err != nil {
		return nil, err
	}
	return c, nil
}

// checkArchive reads an archive to its end, keeping nothing. Helm stops before
// the gzip trailer, so it misses damage, and gives each packed subchart a size
// limit of its own.
func checkArchive(archive []byte) error {
	if !bytes.HasPrefix(archive, []byte{0x1f, 0x8b}) {
		return errors.New("the chart is not a gzipped archive: make one with helm package")
	}
	remaining := int64(MaxUnpackedBytes)
	switch err := scan(bytes.NewReader(archive), &remaining, 0); {
	case err == nil, errors.Is(err, errTooLarge), errors.Is(err, errTooDeep):
		return err
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return errors.New("the chart's archive is cut short: package and publish it again")
	default:
		return fmt.Errorf("the chart's archive is corrupt (%w): package and publish it again", err)
	}
}

// scan reads a gzipped archive and its packed subcharts, and takes their unpacked size from remaining.
func scan(packed io.Reader, remaining *int64, depth int) error {
	if depth > maxNesting {
		return errTooDeep
	}
	unzipped, err := gzip.NewReader(packed)
	if err != nil {
		return err
	}
	stream := budgetReader{unzipped, remaining}
	for entries := tar.NewReader(stream); ; {
		header, err := entries.Next()
		switch {
		case errors.Is(err, io.EOF):
			// ErrHeader is about padding, which some tools add after a sound trailer.
			if _, err := io.Copy(io.Discard, stream); !errors.Is(err, gzip.ErrHeader) {
				return err
			}
			return nil
		case err != nil:
			return err
		case header.Size > *remaining:
			return errTooLarge
		case header.Typeflag == tar.TypeReg && isPackedSubchart(header.Name):
			if err := scan(entries, remaining, depth+1); err != nil {
				return err
			}
		}
	}
}

func isPackedSubchart(name string) bool {
	dir, file := path.Split(strings.ReplaceAll(name, `\`, "/"))
	return path.Base(dir) == "charts" && path.Ext(file) == ".tgz" && strings.IndexAny(file, "._") != 0
}

// budgetReader fails once the readers that share remaining have used it up.
type budgetReader struct {
	reader    io.Reader
	remaining *int64
}

func (b budgetReader) Read(p []byte) (int, error) {
	n, err := b.reader.Read(p)
	*b.remaining -= int64(n)
	if *b.remaining < 0 {
		return 0, errTooLarge
	}
	return n, err
}

func checkInstallable(c *chartv2.Chart) error {
	if api := c.Metadata.APIVersion; api != chartv2.APIVersionV1 && api != chartv2.APIVersionV2 {
		return fmt.Errorf("chart %s has apiVersion %q: only v1 and v2 are supported", c.Name(), api)
	}
	if c.Metadata.Type == "library" {
		return fmt.Errorf("chart %s is a library, which installs nothing: use an application chart that depends on it", c.Name())
	}
	var missing []string
	for _, wanted := range c.Metadata.Dependencies {
		if !slices.ContainsFunc(c.Dependencies(), func(sub *chartv2.Chart) bool { return sub.Name() == wanted.Name }) {
			missing = append(missing, wanted.Name)
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("chart %s depends on %s, which charts/ lacks: run helm dependency build, then publish again", c.Name(), message.List(missing, 5))
	}
	return nil
}
