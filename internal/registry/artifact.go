package registry

import (
	"encoding/json"
	"fmt"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// Helm's media types.
const (
	configType  types.MediaType = "application/vnd.cncf.helm.config.v1+json"
	archiveType types.MediaType = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
	// legacyArchiveType is what Helm wrote before 3.7.
	legacyArchiveType types.MediaType = "application/tar+gzip"
)

// Artifact is a chart in Helm's OCI format.
type Artifact struct {
	manifest, config, archive []byte
}

// NewArtifact wraps a chart's archive and its Chart.yaml, as JSON. It adds no
// time stamp, so the same content has the same digest.
func NewArtifact(archive, metadata []byte) (Artifact, error) {
	if len(archive) > MaxArchiveBytes {
		return Artifact{}, tooLarge("the packed chart", MaxArchiveBytes)
	}
	manifest, err := json.Marshal(v1.Manifest{
		SchemaVersion: 2,
		MediaType:     types.OCIManifestSchema1,
		Config:        describe(configType, metadata),
		Layers:        []v1.Descriptor{describe(archiveType, archive)},
	})
	if err != nil {
		return Artifact{}, fmt.Errorf("encoding the manifest: %w", err)
	}
	return Artifact{manifest: manifest, config: metadata, archive: archive}, nil
}

// Digest returns the digest that the artifact has once it is pushed.
func (a Artifact) Digest() v1alpha1.Digest { return digestOf(a.manifest) }

func describe(mediaType types.MediaType, data []byte) v1.Descriptor {
	algorithm, hex, _ := strings.Cut(string(digestOf(data)), ":")
	return v1.Descriptor{MediaType: mediaType, Size: int64(len(data)), Digest: v1.Hash{Algorithm: algorithm, Hex: hex}}
}

// archiveIn finds the chart's archive in a manifest.
func archiveIn(what string, data []byte) (v1.Descriptor, error) {
	var manifest v1.Manifest
	if json.Unmarshal(data, &manifest) == nil && manifest.Config.MediaType == configType {
		for _, layer := range manifest.Layers {
			if layer.MediaType != archiveType && layer.MediaType != legacyArchiveType {
				continue
			}
			if layer.Size > MaxArchiveBytes {
				return v1.Descriptor{}, tooLarge(what, MaxArchiveBytes)
			}
			return layer, nil
		}
	}
	return v1.Descriptor{}, invalid("%s is not a Helm chart: check that the address is not an image's, and push charts with pinion publish or helm push", what)
}

// rawManifest lets go-containerregistry upload a manifest byte for byte.
type rawManifest []byte

func (m rawManifest) RawManifest() ([]byte, error) { return m, nil }

func (rawManifest) MediaType() (types.MediaType, error) { return types.OCIManifestSchema1, nil }
