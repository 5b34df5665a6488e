//go:build linux

package ocmbed

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
)

// klusterletPrograms are those of a klusterlet. Each has an image of its own name.
var klusterletPrograms = []string{"registration-operator", "registration", "work"}

// Release is one version of OCM's klusterlet.
type Release struct {
	// Version is that of its chart, and Tag that of its images.
	Version, Tag string

	chart *chartv2.Chart
	// programs is the bed's copy of its programs, from which a container's are linked.
	programs string
}

// Fault is what is wrong with an image. A release's tag with a fault at its end names such an image.
type Fault string

// The faults. With each, the image holds the release's real program.
const (
	Sound Fault = ""
	// Crashing gives the program a flag that it does not know, so it exits at once.
	Crashing Fault = "-crashing"
	// Offline resolves the hub's name to an address at which nothing listens.
	Offline Fault = "-offline"
)

// loadRelease reads a folder of OCM's programs and its klusterlet chart.
func (b *Bed) loadRelease(bin string) (*Release, error) {
	files, err := filepath.Glob(filepath.Join(bin, "klusterlet-*.tgz"))
	if err != nil || len(files) != 1 {
		return nil, fmt.Errorf("%s has %d files named klusterlet-VERSION.tgz: put the one released chart of those programs there", bin, len(files))
	}
	chart, err := loader.Load(files[0])
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", files[0], err)
	}
	r := &Release{
		Version: chart.Metadata.Version, Tag: chart.Metadata.AppVersion,
		chart: chart, programs: filepath.Join(b.Folder, imagesFolder, chart.Metadata.AppVersion),
	}
	if err := os.MkdirAll(r.programs, 0o700); err != nil {
		return nil, err
	}
	for _, name := range klusterletPrograms {
		program, err := os.ReadFile(filepath.Join(bin, name))
		if err == nil {
			err = os.WriteFile(filepath.Join(r.programs, name), program, 0o700)
		}
		if err != nil {
			return nil, fmt.Errorf("copy OCM's program %s: %w", name, err)
		}
	}
	return r, nil
}

// SaveChart writes the release's chart into a folder. With a fault, its version and its images' tag end in that.
func (r *Release) SaveChart(dir string, fault Fault) (file, version string, err error) {
	chart, metadata := *r.chart, *r.chart.Metadata
	chart.Metadata, metadata.Version, metadata.AppVersion = &metadata, r.Version+string(fault), r.Tag+string(fault)
	file, err = chartutil.Save(&chart, dir)
	return file, metadata.Version, err
}

// image is what a container runs.
type image struct {
	// program is a file of a Release.
	program string
	fault   Fault
}

// findImage finds REGISTRY/PROGRAM:TAG among some releases.
func findImage(releases []*Release, reference string) (found image, ok bool) {
	name, tag, _ := strings.Cut(reference[strings.LastIndex(reference, "/")+1:], ":")
	for _, r := range releases {
		for _, fault := range []Fault{Sound, Crashing, Offline} {
			if tag == r.Tag+string(fault) {
				return image{filepath.Join(r.programs, name), fault}, true
			}
		}
	}
	return image{}, false
}
