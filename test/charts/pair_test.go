package charts

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"helm.sh/helm/v4/pkg/chart/common"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"sigs.k8s.io/yaml"
)

// pair is two versions of a chart. Its name is also that of the add-on, the release and the namespace.
type pair struct {
	name         string
	older, newer archive
	// values is YAML, and may be empty.
	values []byte
}

// archive is a packed chart.
type archive struct {
	path    string
	version *semver.Version
	size    int64
}

// findPairs returns the smallest charts first, so that a fault which all share shows early.
func findPairs(dir string) ([]pair, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var pairs []pair
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		p, err := readPair(filepath.Join(dir, entry.Name()))
		if err != nil {
			return nil, err
		}
		pairs = append(pairs, p)
	}
	if len(pairs) == 0 {
		return nil, fmt.Errorf("%s has no subfolder with a pair of charts", dir)
	}
	slices.SortStableFunc(pairs, func(a, b pair) int { return cmp.Compare(a.newer.size, b.newer.size) })
	return pairs, nil
}

func readPair(dir string) (pair, error) {
	p := pair{name: filepath.Base(dir)}
	paths, err := filepath.Glob(filepath.Join(dir, p.name+"-*.tgz"))
	if err != nil || len(paths) != 2 {
		return p, fmt.Errorf("%s must hold two files named %s-VERSION.tgz, and has %d", dir, p.name, len(paths))
	}
	var archives []archive
	for _, path := range paths {
		version, err := semver.NewVersion(strings.TrimSuffix(strings.TrimPrefix(filepath.Base(path), p.name+"-"), ".tgz"))
		if err != nil {
			return p, fmt.Errorf("read the version of %s: %w", path, err)
		}
		info, err := os.Stat(path)
		if err != nil {
			return p, err
		}
		archives = append(archives, archive{path: path, version: version, size: info.Size()})
	}
	slices.SortFunc(archives, func(a, b archive) int { return a.version.Compare(b.version) })
	p.older, p.newer = archives[0], archives[1]
	if p.values, err = os.ReadFile(filepath.Join(dir, "values.yaml")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return p, err
	}
	return p, nil
}

// load returns one of the pair's charts without the subcharts that are switched off, and the values.
func (p pair) load(a archive) (*chartv2.Chart, common.Values, error) {
	values := common.Values{}
	if err := yaml.Unmarshal(p.values, &values); err != nil {
		return nil, nil, fmt.Errorf("read values.yaml: %w", err)
	}
	chart, err := loader.Load(a.path)
	if err != nil {
		return nil, nil, err
	}
	return chart, values, chartutil.ProcessDependencies(chart, values)
}

const failingJobName = "forced-failure"

// failingJob fails at once, and only after the upgrade has written every object.
const failingJob = `apiVersion: batch/v1
kind: Job
metadata:
  name: ` + failingJobName + `
  annotations:
    helm.sh/hook: post-upgrade
    helm.sh/hook-weight: "-1000"
    helm.sh/hook-delete-policy: hook-failed
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers: [{name: fail, image: "fail:broken"}]
`

// withFailingJob writes the chart into dir as its next patch version, to which no upgrade succeeds.
func (a archive) withFailingJob(dir string) (archive, error) {
	chart, err := loader.Load(a.path)
	if err != nil {
		return archive{}, err
	}
	version := a.version.IncPatch()
	chart.Metadata.Version = version.Original()
	chart.Templates = append(chart.Templates, &common.File{Name: "templates/" + failingJobName + ".yaml", Data: []byte(failingJob)})
	path, err := chartutil.Save(chart, dir)
	return archive{path: path, version: &version}, err
}

var (
	outsideReference = regexp.MustCompile(`"\$ref"\s*:\s*"[^#]`)
	dialect          = regexp.MustCompile(`"\$schema"\s*:\s*"([^"]*)"`)
	builtInDialect   = regexp.MustCompile(`^https?://json-schema\.org/(draft-0[467]/|draft/(2019-09|2020-12)/)?schema#?$`)
)

// schemaNeedsNetwork reports whether validating a chart's values might fetch something.
func schemaNeedsNetwork(chart *chartv2.Chart) bool {
	return outsideReference.Match(chart.Schema) ||
		slices.ContainsFunc(dialect.FindAllSubmatch(chart.Schema, -1), func(match [][]byte) bool { return !builtInDialect.Match(match[1]) }) ||
		slices.ContainsFunc(chart.Dependencies(), schemaNeedsNetwork)
}
