package chart

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/ignore"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/version"
)

const chartFile = "Chart.yaml"

// ErrVersionNeeded means that plain manifests came without a version.
var ErrVersionNeeded = errors.New("plain manifests have no version of their own")

// Options say what a chart does not say itself.
type Options struct {
	// Name names the chart made of plain manifests. A chart keeps its own name.
	Name string
	// Version, a canonical one, replaces the chart's. Plain manifests need it.
	Version v1alpha1.Version
}

// Package is a chart that is ready to publish.
type Package struct {
	// Archive is the packed chart, which [Load] accepts.
	Archive []byte
	// Chart is Archive, loaded.
	Chart *chartv2.Chart
	// Version is the chart's version in its canonical spelling.
	Version v1alpha1.Version
	// Skipped lists the YAML and JSON files that lie among plain manifests but are not ones.
	Skipped []string
}

// files maps slash-separated paths inside a chart to their content.
type files map[string][]byte

// Pack packages a chart's folder, a packed chart, or a folder of plain
// manifests, which is any folder without a Chart.yaml.
func Pack(path string, options Options) (*Package, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s does not exist: give a chart's folder, a .tgz, or a folder of manifests", path)
	} else if err != nil {
		return nil, err
	}
	var (
		p       Package
		content files
		name    = options.Name
	)
	if _, statErr := os.Stat(filepath.Join(path, chartFile)); info.IsDir() && errors.Is(statErr, fs.ErrNotExist) {
		content, p.Skipped, err = wrapManifests(path, options)
	} else {
		content, name, err = readChart(path, info)
	}
	if err == nil {
		p.Version, err = content.applyVersion(options.Version)
	}
	if err == nil {
		p.Archive, err = content.archive(name)
	}
	if err == nil {
		p.Chart, err = Load(p.Archive)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &p, nil
}

func readChart(path string, info fs.FileInfo) (content files, name string, err error) {
	var c *chartv2.Chart
	if info.IsDir() {
		c, err = loadDir(path)
	} else {
		c, err = loadFile(path)
	}
	if err != nil {
		return nil, "", err
	}
	content = files{}
	for _, f := range c.Raw {
		content[f.Name] = f.Data
	}
	return content, c.Name(), nil
}

// loadDir looks at the links first: Helm follows a circle until its path is too long to read.
func loadDir(dir string) (*chartv2.Chart, error) {
	ignored, err := ignore.ParseFile(filepath.Join(dir, ignore.HelmIgnore))
	if err != nil {
		ignored = ignore.Empty() // Helm reports a file that is malformed
	}
	ignored.AddDefaults()
	if _, err := (linkedFolder{root: dir, skip: ignored.Ignore}).files(); err != nil {
		return nil, err
	}
	return loader.LoadDir(dir)
}

func loadFile(path string) (*chartv2.Chart, error) {
	if isManifestName(path) {
		return nil, errors.New("this is a single file: give the folder that holds the chart or the manifests")
	}
	archive, err := readFile(path, MaxUnpackedBytes)
	if err != nil {
		return nil, err
	}
	return Load(archive)
}

// readFile refuses a file of more than limit bytes.
func readFile(path string, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	if info, err := f.Stat(); err == nil && info.Size() > limit {
		return nil, errTooLarge
	}
	return io.ReadAll(budgetReader{f, &limit})
}

// applyVersion writes override, if there is one, into Chart.yaml, and returns
// the chart's version. It reads the text itself, since Helm takes 1.10 for 1.1.
func (f files) applyVersion(override v1alpha1.Version) (v1alpha1.Version, error) {
	var root yaml.Node
	var fields struct {
		Version yaml.Node `yaml:"version"`
	}
	if err := yaml.Unmarshal(f[chartFile], &root); err != nil {
		return "", fmt.Errorf("%s: %w", chartFile, err)
	}
	if err := root.Decode(&fields); err != nil {
		return "", fmt.Errorf("%s: %w", chartFile, err)
	}
	var written string
	if err := fields.Version.Decode(&written); err != nil {
		return "", fmt.Errorf("%s: %w", chartFile, err)
	}
	own, err := version.Parse(written)
	if override == "" && err != nil {
		return "", fmt.Errorf("%s: %w", chartFile, err)
	}
	if override == "" || override == own {
		return own, nil
	}
	mapping := root.Content[0].Content
	for i := 0; i < len(mapping); i += 2 {
		if mapping[i].Value == "version" {
			*mapping[i+1] = yaml.Node{Kind: yaml.ScalarNode, Value: string(override), Anchor: mapping[i+1].Anchor}
			f[chartFile], err = yaml.Marshal(&root)
			return override, err
		}
	}
	return "", fmt.Errorf("%s has no version of its own to replace: add the key \"version\"", chartFile)
}

// archive packs the files into the folder name, as Helm lays a chart out.
func (f files) archive(name string) ([]byte, error) {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	entries := tar.NewWriter(zipper)
	for _, path := range slices.Sorted(maps.Keys(f)) {
		header := &tar.Header{Name: name + "/" + path, Mode: 0o644, Size: int64(len(f[path])), ModTime: time.Unix(0, 0)}
		if err := entries.WriteHeader(header); err != nil {
			return nil, fmt.Errorf("packing %s: %w", path, err)
		}
		if _, err := entries.Write(f[path]); err != nil {
			return nil, fmt.Errorf("packing %s: %w", path, err)
		}
	}
	if err := errors.Join(entries.Close(), zipper.Close()); err != nil {
		return nil, fmt.Errorf("packing the chart: %w", err)
	}
	return packed.Bytes(), nil
}
