package dist

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/pinion-fleet/pinion/internal/buildinfo"
	"github.com/pinion-fleet/pinion/internal/image"
)

// newRelease returns a valid release of 9.8.7+b, for two systems on one architecture.
func newRelease(t *testing.T) Release {
	own := buildinfo.Version
	t.Cleanup(func() { buildinfo.Version = own })
	buildinfo.Version = "9.8.7+b"
	return Release{
		Checkout: "../../..", Dir: t.TempDir(), BaseURL: "https://downloads.example/v9/",
		Platforms: []image.Platform{{OS: "darwin", Architecture: "arm64"}, {OS: "linux", Architecture: "arm64"}},
		Manifests: Manifests{Namespace: "fleet"}, Progress: io.Discard,
	}
}

// writeUncompiled writes a release with a line of text for each program and
// image. `make test-dist` tries one with the real ones.
func writeUncompiled(ctx context.Context, r Release) error {
	return r.write(ctx, func(_ context.Context, scratch string) (err error) {
		for _, platform := range r.Platforms {
			dir := filepath.Join(scratch, archiveRoot(platform))
			err = errors.Join(err, os.Mkdir(dir, 0o700), os.WriteFile(filepath.Join(dir, "pinion"), []byte("for "+platform.String()), 0o700))
		}
		for _, images := range r.images() {
			for _, program := range imagePrograms {
				err = errors.Join(err, os.WriteFile(filepath.Join(r.Dir, images.fileName(program)), []byte(program), 0o600))
			}
		}
		return err
	})
}

func TestRelease(t *testing.T) {
	r := newRelease(t)
	must(t, os.WriteFile(filepath.Join(r.Dir, "pinion_9.8.6_linux_arm64.tar.gz"), nil, 0o600))
	must(t, writeUncompiled(t.Context(), r))
	sum := func(name string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(read(t, r.Dir, name)))) }

	t.Run("the checksums cover this release and no earlier one", func(t *testing.T) {
		var want string
		for _, name := range []string{
			"krew/pinion.yaml", "manifests/base.yaml", "manifests/hub.yaml", "pinion-9.8.7+b.tgz",
			"pinion-agent_9.8.7+b_linux_arm64.tar", "pinion-hub_9.8.7+b_linux_arm64.tar",
			"pinion_9.8.7+b_darwin_arm64.tar.gz", "pinion_9.8.7+b_linux_arm64.tar.gz",
		} {
			want += sum(name) + "  " + name + "\n"
		}
		if diff := cmp.Diff(want, read(t, r.Dir, "checksums.txt")); diff != "" {
			t.Error(diff)
		}
	})

	t.Run("an archive has what the demo and the manual use", func(t *testing.T) {
		files := unpack(t, filepath.Join(r.Dir, "pinion_9.8.7+b_darwin_arm64.tar.gz"), "pinion_9.8.7+b_darwin_arm64/")
		for pattern, want := range map[string]entry{
			"bin/pinion":                          {0o755, "for darwin/arm64"},
			"bin/kubectl-pinion":                  {0o755, "for darwin/arm64"},
			"examples/demo.sh":                    {0o755, "pinion-sandbox up"},
			"examples/hello/Chart.yaml":           {0o644, "name: hello"},
			"LICENSE":                             {0o644, "Apache License"},
			"README.md":                           {0o644, "# Pinion"},
			"docs/sandbox.md":                     {0o644, "# The sandbox"},
			"deploy/chart/Chart.yaml":             {0o644, "appVersion: 9.8.7+b"},
			"deploy/chart/templates/_helpers.tpl": {0o644, "define"},
			"deploy/manifests/hub.yaml":           {0o644, "pinion-hub:9.8.7_b"},
			"deploy/monitoring/rules.yaml":        {0o644, "alert:"},
			"share/ocm-*/*_manifestworks.*":       {0o644, "kind: CustomResourceDefinition"},
			"share/ocm-*/LICENSE":                 {0o644, "Apache License"},
		} {
			var got entry
			for name, file := range files {
				if matches, _ := path.Match(pattern, name); matches {
					got = file
				}
			}
			if got.mode != want.mode || !strings.Contains(got.text, want.text) {
				t.Errorf("%s has mode %o and %d bytes, want mode %o and %q", pattern, got.mode, len(got.text), want.mode, want.text)
			}
		}
	})

	t.Run("the chart and the manifests have the version", func(t *testing.T) {
		chart, err := loader.Load(filepath.Join(r.Dir, "pinion-9.8.7+b.tgz"))
		must(t, err)
		if m := chart.Metadata; m.Version != "9.8.7+b" || m.AppVersion != "9.8.7+b" {
			t.Errorf("the chart has version %s and appVersion %s", m.Version, m.AppVersion)
		}
		for _, want := range []string{"image: pinion-hub:9.8.7_b\n", "--agent-image=pinion-agent:9.8.7_b\n", "namespace: fleet\n"} {
			if !strings.Contains(read(t, r.Dir, "manifests/hub.yaml"), want) {
				t.Errorf("hub.yaml lacks %q", want)
			}
		}
	})

	t.Run("krew finds the plugin in each archive", func(t *testing.T) {
		want := `apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: pinion
spec:
  description: |
    Gives every add-on on every cluster of an Open Cluster Management fleet its
    own version. The hub must run Pinion.
  platforms:
`
		for _, system := range []string{"darwin", "linux"} {
			want += fmt.Sprintf(`  - bin: kubectl-pinion
    files:
    - from: pinion_9.8.7+b_%[1]s_arm64/bin/kubectl-pinion
      to: .
    - from: pinion_9.8.7+b_%[1]s_arm64/LICENSE
      to: .
    selector:
      matchLabels:
        arch: arm64
        os: %[1]s
    sha256: %[2]s
    uri: https://downloads.example/v9/pinion_9.8.7+b_%[1]s_arm64.tar.gz
`, system, sum("pinion_9.8.7+b_"+system+"_arm64.tar.gz"))
		}
		want += "  shortDescription: Pin, upgrade and roll back a fleet's add-ons\n  version: v9.8.7+b\n"
		if diff := cmp.Diff(want, read(t, r.Dir, "krew/pinion.yaml")); diff != "" {
			t.Error(diff)
		}
	})

	t.Run("a second run gives the same bytes", func(t *testing.T) {
		again := r
		again.Dir = t.TempDir()
		must(t, writeUncompiled(t.Context(), again))
		if diff := cmp.Diff(read(t, r.Dir, "checksums.txt"), read(t, again.Dir, "checksums.txt")); diff != "" {
			t.Error(diff)
		}
		// Two runs may fall in one second, so the chart's times are looked at too.
		unpack(t, filepath.Join(r.Dir, "pinion-9.8.7+b.tgz"), "pinion/")
	})

	t.Run("a failed run leaves no checksums", func(t *testing.T) {
		failure := errors.New("does not compile")
		err := r.write(t.Context(), func(context.Context, string) error { return failure })
		if _, statErr := os.Stat(filepath.Join(r.Dir, "checksums.txt")); !errors.Is(err, failure) || !errors.Is(statErr, fs.ErrNotExist) {
			t.Errorf("got the error %v, and for the checksums %v", err, statErr)
		}
	})
}

func TestBadInputCostsNoBuild(t *testing.T) {
	for want, spoil := range map[string]func(*Release){
		"write all three parts": func(*Release) { buildinfo.Version = "1.2" },
		"give a base URL":       func(r *Release) { r.BaseURL = "downloads.example/pinion" },
		"read the values":       func(r *Release) { r.Manifests.ValuesFile = "absent.yaml" },
	} {
		t.Run(want, func(t *testing.T) {
			r := newRelease(t)
			spoil(&r)
			err := r.write(t.Context(), func(context.Context, string) error { return errors.New("the build began") })
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestArchiveIgnoresTheMachine(t *testing.T) {
	pack := func(mode fs.FileMode, modified time.Time, names ...string) string {
		source, out := t.TempDir(), t.TempDir()
		for _, name := range names {
			must(t, os.WriteFile(filepath.Join(source, name), []byte(name), mode))
			must(t, os.Chtimes(filepath.Join(source, name), modified, modified))
		}
		must(t, writeArchive(t.Context(), filepath.Join(out, "archive"), "root", contents{"one": source, "two": source}))
		return read(t, out, "archive")
	}
	if pack(0o600, time.Unix(1e9, 0), "a", "b") != pack(0o644, time.Unix(2e9, 0), "b", ".DS_Store", "a") {
		t.Error("a umask, a time, an order or a hidden file changed the archive")
	}
}

func TestParsePlatforms(t *testing.T) {
	for list, want := range map[string]string{
		"linux/amd64 darwin/arm64":  "[darwin/arm64 linux/amd64]",
		"linux/arm64, linux/arm64,": "[linux/arm64]",
		" ":                         "no platform is named",
		"windows/amd64":             `cannot build for "windows/amd64"`,
		"linux":                     `cannot build for "linux"`,
		"linux/arm/v7":              `cannot build for "linux/arm/v7"`,
	} {
		platforms, err := ParsePlatforms(list)
		if got := fmt.Sprint(platforms, err); !strings.Contains(got, want) {
			t.Errorf("%q: got %s, want %s", list, got, want)
		}
	}
}

type entry struct {
	mode int64
	text string
}

// unpack returns an archive's files, each of which must be plain, once below root, and of no owner or time.
func unpack(t *testing.T, file, root string) map[string]entry {
	t.Helper()
	zipped, err := gzip.NewReader(bytes.NewBufferString(read(t, file)))
	must(t, err)
	files := map[string]entry{}
	for archive := tar.NewReader(zipped); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		must(t, err)
		text, err := io.ReadAll(archive)
		must(t, err)
		name, below := strings.CutPrefix(header.Name, root)
		_, seen := files[name]
		owned := slices.Max([]int{header.Uid, header.Gid, len(header.Uname), len(header.Gname)}) > 0
		if !below || seen || owned || header.Typeflag != tar.TypeReg || !header.ModTime.Equal(fileTime) {
			t.Errorf("unexpected entry %+v", header)
		}
		files[name] = entry{header.Mode, string(text)}
	}
}

func read(t *testing.T, elements ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(elements...))
	must(t, err)
	return string(data)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
