package bundle

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/chart"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/registry"
	"github.com/pinion-fleet/pinion/internal/values"
	"github.com/pinion-fleet/pinion/internal/version"
)

// addRelease adds a release with its chart, and returns its images.
func (s *saver) addRelease(ctx context.Context, c *choice) (foundImages, error) {
	release := Release{Name: c.release.Name, Spec: *c.release.Spec.DeepCopy(), NotSecret: values.NotSecret(c.release.Annotations)}
	s.Observe.begin("Reading "+release.String(), 0)
	source, v := release.Spec.Helm.ChartSource, version.Canonical(release.Spec.Version)
	pull := func(ctx context.Context) (archive []byte, err error) {
		err = retrying(ctx, s.Retries, func() (err error) {
			archive, err = s.charts.Pull(ctx, source, v, s.Credentials)
			return err
		})
		return archive, err
	}
	archive, err := pull(ctx)
	if err != nil {
		return foundImages{}, err
	}
	loaded, err := chart.Load(archive)
	if err != nil {
		return foundImages{}, err
	}
	if source.Repository != "" {
		release.ArchiveDigest = source.Digest
	}
	// An index may lead to a registry, which then has the chart's signatures.
	if err := retrying(ctx, s.Retries, func() (err error) {
		source, err = s.charts.Locate(ctx, source, v, s.Credentials)
		return err
	}); err != nil {
		return foundImages{}, err
	}
	entry := Entry{Kind: KindChart, Repository: repositoryOf(source), Tag: version.Tag(v)}
	if spelt := v1alpha1.Version(loaded.Metadata.Version); version.Same(spelt, v) {
		entry.Tag = version.Tag(spelt) // where Helm looks for it
	}
	var signed bool
	if source.Repository == "" {
		entry.Manifest, signed, err = s.addRegistryChart(ctx, source, entry)
	} else {
		var provenance []byte
		if provenance, err = s.provenance(ctx, source, v); err == nil {
			signed = provenance != nil
			entry.Manifest, err = s.addRepositoryChart(entry, archive, loaded.Metadata, provenance, pull)
		}
	}
	if err != nil {
		return foundImages{}, err
	}
	release.Spec.Helm.ChartSource = v1alpha1.ChartSource{Chart: ociScheme + entry.Repository, Digest: v1alpha1.Digest(entry.Manifest.Digest.String())}
	s.Releases = append(s.Releases, release)
	if !signed {
		s.Unsigned = append(s.Unsigned, release.String())
	}
	found, err := c.findImages(ctx, archive)
	if len(c.doubts) > 0 {
		// A doubt may quote a profile's values, so it stays out of the bundle.
		s.Incomplete = append(s.Incomplete, release.String())
		s.Warnings = append(s.Warnings, fmt.Sprintf("%s may use more images than were found: %s. Add any with --image", release, message.Cap(strings.Join(c.doubts, "; "))))
	}
	return found, err
}

// notInElement matches what a chart repository's path may have between letters and digits, and a registry's may not.
var notInElement = regexp.MustCompile(`[^a-z0-9]{2,}|[^a-z0-9._]`)

// repositoryOf returns the HOST/PATH by which a bundle knows a chart.
func repositoryOf(source v1alpha1.ChartSource) string {
	if source.Repository == "" {
		return strings.ToLower(strings.TrimRight(strings.TrimPrefix(source.Chart, ociScheme), "/"))
	}
	_, address, _ := strings.Cut(strings.ToLower(strings.TrimSuffix(source.Repository, "/index.yaml")+"/"+source.Chart), "://")
	host, path, _ := strings.Cut(address, "/")
	elements := []string{host}
	for element := range strings.SplitSeq(path, "/") {
		if element = strings.Trim(notInElement.ReplaceAllString(element, "-"), "-._"); element != "" {
			elements = append(elements, element)
		}
	}
	return strings.Join(elements, "/")
}

// addRegistryChart adds a chart as its registry has it, and reports whether anything there may be a signature of it.
func (s *saver) addRegistryChart(ctx context.Context, source v1alpha1.ChartSource, entry Entry) (manifest v1.Descriptor, signed bool, err error) {
	remote, err := s.remotes.open(ctx, source.Chart, source.PlainHTTP)
	if err != nil {
		return manifest, false, err
	}
	m, err := s.remotes.manifest(ctx, remote, string(source.Digest))
	if err != nil {
		return manifest, false, err
	}
	attached, err := s.addEntry(ctx, remote, entry, m, 0)
	_, blobs, _ := parts(m) // addEntry has read it
	return m.Descriptor(), attached || registry.HasProvenance(blobs), err
}

// provenance returns the .prov of a chart in a chart repository, or nil if it has none.
func (s *saver) provenance(ctx context.Context, source v1alpha1.ChartSource, v v1alpha1.Version) ([]byte, error) {
	var found registry.Signatures
	err := retrying(ctx, s.Retries, func() (err error) {
		found, err = s.charts.Signatures(ctx, source, v, s.Credentials, registry.SignatureKinds{Provenance: true})
		if err == nil && registry.ReasonOf(found.Unread) != v1alpha1.ReasonRegistryDenied { // a bucket denies what it lacks
			return found.Unread
		}
		return err
	})
	// Some servers answer any address with a page.
	if !bytes.Contains(found.Provenance, []byte("-----BEGIN PGP SIGNED MESSAGE-----")) {
		return nil, err
	}
	return found.Provenance, err
}

// addRepositoryChart adds a chart of a chart repository in Helm's OCI format. Its archive is pulled again rather than held.
func (s *saver) addRepositoryChart(entry Entry, archive []byte, chartYAML *chartv2.Metadata, provenance []byte, pull func(context.Context) ([]byte, error)) (v1.Descriptor, error) {
	metadata, err := json.Marshal(chartYAML)
	if err != nil {
		return v1.Descriptor{}, fmt.Errorf("encoding Chart.yaml: %w", err)
	}
	m, err := registry.WrapChart(archive, metadata, provenance)
	if err != nil {
		return v1.Descriptor{}, err
	}
	s.addBlob(describe("", archive), func(ctx context.Context, open func() io.Writer) error {
		again, err := pull(ctx)
		if err == nil {
			_, err = open().Write(again)
		}
		return err
	})
	for _, data := range [][]byte{metadata, provenance, m.Data} {
		if data != nil {
			s.hold(data)
		}
	}
	entry.Manifest = m.Descriptor()
	if !s.has(entry) {
		s.Entries = append(s.Entries, entry)
	}
	return entry.Manifest, nil
}
