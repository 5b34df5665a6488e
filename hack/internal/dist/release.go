// Package dist makes what Pinion is shipped as: archives of its programs, its
// images, its chart and its plain manifests.
//
// All of them have the version in buildinfo.Version, and none holds a time or
// an owner of the build machine's: the same programs give the same bytes.
package dist

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"

	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/pinion-fleet/pinion/deploy"
	"github.com/pinion-fleet/pinion/internal/buildinfo"
	"github.com/pinion-fleet/pinion/internal/image"
	"github.com/pinion-fleet/pinion/internal/version"
	"github.com/pinion-fleet/pinion/test/sandbox/assets"
)

const manifestsDir = "manifests"

// fromCheckout goes into each archive under the same names, so the manual's paths hold there.
var fromCheckout = []string{
	"CHANGELOG.md", "LICENSE", "README.md", "docs", "examples",
	"deploy/argocd/argocd-cm.yaml",
	"deploy/monitoring/alertmanager.yaml", "deploy/monitoring/grafana-dashboard.json", "deploy/monitoring/rules.yaml",
}

// Release is everything that `make dist` writes.
type Release struct {
	// Checkout is the root of the source, and Dir the folder to write to.
	Checkout, Dir string
	// Platforms each get an archive, and their architectures the images.
	Platforms []image.Platform
	// BaseURL is where krew will find the archives.
	BaseURL   string
	Manifests Manifests
	// Progress is told of each step.
	Progress io.Writer
}

// Write builds the release. Dir has checksums only if all that they list was written.
func (r Release) Write(ctx context.Context) error { return r.write(ctx, r.compile) }

// compileFunc writes the images, and each platform's programs to scratch/archiveRoot(platform).
type compileFunc func(ctx context.Context, scratch string) error

func (r Release) write(ctx context.Context, compile compileFunc) (err error) {
	if err := r.validate(); err != nil {
		return err
	}
	if err := os.Remove(filepath.Join(r.Dir, checksumsFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	scratch, err := os.MkdirTemp("", "pinion-dist-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()

	// This comes first, so that a mistake in the values costs no build.
	shared, err := r.writeShared(ctx, scratch)
	if err != nil {
		return err
	}
	if err := compile(ctx, scratch); err != nil {
		return err
	}
	for _, platform := range r.Platforms {
		file, programs := filepath.Join(r.Dir, archiveName(platform)), filepath.Join(scratch, archiveRoot(platform))
		fmt.Fprintf(r.Progress, "Packing %s\n", file)
		files := contents{"bin": programs, "bin/kubectl-pinion": filepath.Join(programs, "pinion")}
		maps.Copy(files, shared)
		if err := writeArchive(ctx, file, archiveRoot(platform), files); err != nil {
			return err
		}
	}
	if err := r.writeKrewManifest(); err != nil {
		return err
	}
	if err := writeChecksums(r.Dir, r.fileNames()); err != nil {
		return err
	}
	fmt.Fprintf(r.Progress, "Wrote Pinion %s: %s lists its files\n", buildinfo.Version, filepath.Join(r.Dir, checksumsFile))
	return nil
}

func (r Release) validate() error {
	if _, err := version.Parse(buildinfo.Version); err != nil {
		return fmt.Errorf("check the release's version: %w", err)
	}
	if base, err := url.Parse(r.BaseURL); err != nil || base.Host == "" || base.Scheme != "https" && base.Scheme != "http" {
		return fmt.Errorf("krew cannot download from %q: give a base URL such as https://downloads.example/pinion", r.BaseURL)
	}
	return nil
}

// writeShared writes the chart and the manifests, and returns what every archive holds.
func (r Release) writeShared(ctx context.Context, scratch string) (contents, error) {
	manifests := filepath.Join(r.Dir, manifestsDir)
	if err := r.Manifests.Write(ctx, manifests); err != nil {
		return nil, err
	}
	chart, err := deploy.Chart(buildinfo.Version)
	if err != nil {
		return nil, err
	}
	chart.StampModTimes(fileTime)
	if _, err := chartutil.Save(chart, r.Dir); err != nil {
		return nil, fmt.Errorf("package the chart: %w", err)
	}
	if err := chartutil.SaveDir(chart, scratch); err != nil {
		return nil, fmt.Errorf("copy the chart: %w", err)
	}
	if err := assets.BundleOCMCRDs(ctx, scratch); err != nil {
		return nil, err
	}
	files := contents{"deploy/chart": filepath.Join(scratch, chart.Name()), assets.BundleDir: filepath.Join(scratch, assets.BundleDir)}
	for _, name := range []string{baseManifest, hubManifest} {
		files[path.Join("deploy", manifestsDir, name)] = filepath.Join(manifests, name)
	}
	for _, name := range fromCheckout {
		files[name] = filepath.Join(r.Checkout, name)
	}
	return files, nil
}

func (r Release) compile(ctx context.Context, scratch string) error {
	for _, platform := range r.Platforms {
		fmt.Fprintf(r.Progress, "Building the programs for %s\n", platform)
		if err := image.Compile(ctx, platform, buildinfo.Version, filepath.Join(scratch, archiveRoot(platform)), commands+"..."); err != nil {
			return err
		}
	}
	for _, images := range r.images() {
		fmt.Fprintf(r.Progress, "Building the images for linux/%s\n", images.Architecture)
		if err := images.Write(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (r Release) images() []Images {
	var all []Images
	for _, platform := range r.Platforms {
		if !slices.ContainsFunc(all, func(i Images) bool { return i.Architecture == platform.Architecture }) {
			linux := image.Platform{OS: "linux", Architecture: platform.Architecture}
			all = append(all, Images{Dir: r.Dir, Suffix: suffix(linux), Architecture: platform.Architecture, Progress: r.Progress})
		}
	}
	return all
}

// fileNames lists the release's files. Dir may also hold those of earlier ones.
func (r Release) fileNames() []string {
	names := []string{"pinion-" + buildinfo.Version + ".tgz", path.Join(manifestsDir, baseManifest), path.Join(manifestsDir, hubManifest), krewManifest}
	for _, platform := range r.Platforms {
		names = append(names, archiveName(platform))
	}
	for _, images := range r.images() {
		for _, program := range imagePrograms {
			names = append(names, images.fileName(program))
		}
	}
	return names
}

func suffix(platform image.Platform) string {
	return "_" + buildinfo.Version + "_" + platform.OS + "_" + platform.Architecture
}

// archiveRoot is the one folder that an archive unpacks to.
func archiveRoot(platform image.Platform) string { return "pinion" + suffix(platform) }

func archiveName(platform image.Platform) string { return archiveRoot(platform) + ".tar.gz" }
