// Package bundle carries releases across an air gap, with their charts, images and signatures.
// [Save] writes them as an OCI image layout in a tar file, and [File.Load] pushes them to a
// registry and creates the releases.
//
// It guarantees that:
//   - manifests and blobs are copied byte for byte, and layers are never held in memory;
//   - either call can be repeated after an interruption, and keeps the blobs that it had finished;
//   - a file has been checked against its digests before any of it is pushed;
//   - nothing is pushed outside the target's prefix, and no release is created before all is pushed;
//   - a bundle holds no credentials, and names no pull Secret.
package bundle

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/registry"
)

// inventoryType is that of the blob with a bundle's [Inventory].
const inventoryType types.MediaType = "application/vnd.pinion.bundle.inventory.v1+json"

// The files of an OCI image layout, other than its blobs.
const (
	layoutFile    = "oci-layout"
	layoutContent = `{"imageLayoutVersion":"1.0.0"}`
	indexFile     = "index.json"
)

// Limits on what is held in memory.
const (
	// maxDocumentBytes bounds one manifest, the index and the inventory.
	maxDocumentBytes = 16 << 20
	// maxFiles bounds the blobs and manifests of a bundle.
	maxFiles = 100_000
	// maxDepth bounds indexes inside indexes, and referrers of referrers.
	maxDepth = 8
)

// transfers is how many blobs move at once.
const transfers = 4

// maxNamed bounds the names that a message lists.
const maxNamed = 10

// Inventory is all that a bundle holds. It is a stored format. It names everything else by
// digest, and index.json follows from it, so the digest of its manifest stands for the whole bundle.
type Inventory struct {
	Releases []Release `json:"releases"`
	Entries  []Entry   `json:"entries"`
	// Incomplete names the releases that may use more images than the bundle has.
	Incomplete []string `json:"incomplete,omitempty"`
	// BeyondRules are the images that a chart names in a place that image rules do not rewrite.
	BeyondRules []string `json:"beyondRules,omitempty"`
}

// Release is an AddOnRelease without what belongs to one hub. Its chart is an entry of the bundle.
type Release struct {
	Name string                    `json:"name"`
	Spec v1alpha1.AddOnReleaseSpec `json:"spec"`
	// NotSecret are the paths of the values that only look secret.
	NotSecret []string `json:"notSecret,omitempty"`
	// ArchiveDigest is the digest that the release had in a chart repository. It is empty if it came from a registry.
	ArchiveDigest v1alpha1.Digest `json:"archiveDigest,omitempty"`
}

func (r Release) String() string { return r.Spec.AddOn + " " + string(r.Spec.Version) }

// repository is that of the release's entry.
func (r Release) repository() string { return strings.TrimPrefix(r.Spec.Helm.Chart, ociScheme) }

const ociScheme = "oci://"

// Kind says what an entry is.
type Kind string

// The kinds of entries.
const (
	KindChart Kind = "Chart"
	KindImage Kind = "Image"
	// KindAttachment is what cosign keeps under a tag that it derives from a digest.
	KindAttachment Kind = "Attachment"
	// KindReferrer is a manifest whose subject is another entry. It has no tag.
	KindReferrer Kind = "Referrer"
)

// Entry is a manifest that a bundle holds with all that it refers to.
type Entry struct {
	Kind Kind `json:"kind"`
	// Repository is where it came from, as HOST/PATH.
	Repository string `json:"repository"`
	// Tag is empty for a referrer, and for an image that is named by its digest.
	Tag      string        `json:"tag,omitempty"`
	Manifest v1.Descriptor `json:"manifest"`
}

func (e Entry) String() string {
	if e.Tag == "" {
		return e.Repository + "@" + e.Manifest.Digest.String()
	}
	return e.Repository + ":" + e.Tag
}

// Count returns how many entries are of a kind.
func (v *Inventory) Count(kind Kind) (n int) {
	for _, entry := range v.Entries {
		if entry.Kind == kind {
			n++
		}
	}
	return n
}

var (
	hostPattern       = regexp.MustCompile(`^[a-z0-9.:\[\]-]+$`)
	tagPattern        = regexp.MustCompile(`^\w[\w.-]{0,127}$`)
	attachmentPattern = regexp.MustCompile(`^sha256-[0-9a-f]{64}\.(sig|att|sbom)$`)
	notInPath         = regexp.MustCompile(`[^a-z0-9.-]+`)
)

// hostElement spells a host as an element of a repository's path, which can hold no colon.
func hostElement(host string) string {
	return strings.Trim(notInPath.ReplaceAllString(host, "_"), "_")
}

// below returns the address that a repository of a bundle has below a prefix. It fails
// unless all of that is a plain path, so no name can lead out of the prefix.
func below(prefix, repository string) (string, error) {
	host, path, _ := strings.Cut(repository, "/")
	address := prefix + "/" + hostElement(host) + "/" + path
	if !hostPattern.MatchString(host) || path == "" || strings.HasSuffix(path, "/") || registry.Check(v1alpha1.ChartSource{Chart: address}) != nil {
		return "", fmt.Errorf("%q is no valid name of a repository", repository)
	}
	return address, nil
}

// check returns what is wrong with an inventory, whatever the target.
func (v *Inventory) check() error {
	tagged := map[string]v1.Hash{}
	for _, entry := range v.Entries {
		place, err := below(ociScheme+"registry.example", entry.Repository)
		if err != nil {
			return err
		}
		valid := map[Kind]bool{
			KindChart:      tagPattern.MatchString(entry.Tag),
			KindImage:      entry.Tag == "" || tagPattern.MatchString(entry.Tag),
			KindAttachment: attachmentPattern.MatchString(entry.Tag),
			KindReferrer:   entry.Tag == "",
		}
		if !valid[entry.Kind] {
			return fmt.Errorf("%q is no valid name for an entry of the kind %q", entry, entry.Kind)
		}
		if other, taken := tagged[place+":"+entry.Tag]; taken && entry.Tag != "" && other != entry.Manifest.Digest {
			return fmt.Errorf("%s stands for both %s and %s", entry, other, entry.Manifest.Digest)
		}
		tagged[place+":"+entry.Tag] = entry.Manifest.Digest
	}
	for _, release := range v.Releases {
		if release.Spec.Helm == nil || !slices.ContainsFunc(v.Entries, func(e Entry) bool {
			return e.Kind == KindChart && e.Repository == release.repository() && e.Manifest.Digest.String() == string(release.Spec.Helm.Digest)
		}) {
			return fmt.Errorf("it lacks the chart of %s", release)
		}
	}
	return nil
}

// The annotations by which other tools find an entry in index.json.
const (
	refNameAnnotation    = "org.opencontainers.image.ref.name"
	containerdAnnotation = "io.containerd.image.name"
	inventoryRefName     = "pinion-bundle"
)

// index returns index.json, given the inventory's own manifest.
func (v *Inventory) index(own v1.Descriptor) v1.IndexManifest {
	own.Annotations = map[string]string{refNameAnnotation: inventoryRefName}
	index := v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex, Manifests: []v1.Descriptor{own}}
	for _, entry := range v.Entries {
		described := entry.Manifest
		described.Annotations = map[string]string{refNameAnnotation: entry.String()}
		if entry.Kind == KindImage {
			described.Annotations[containerdAnnotation] = entry.String()
		}
		index.Manifests = append(index.Manifests, described)
	}
	return index
}

// parts returns the manifests and the blobs that a manifest refers to. It leaves out
// foreign layers, which their licence keeps out of other registries.
func parts(m registry.Manifest) (manifests, blobs []v1.Descriptor, err error) {
	var content struct {
		Config    *v1.Descriptor  `json:"config"`
		Layers    []v1.Descriptor `json:"layers"`
		Manifests []v1.Descriptor `json:"manifests"`
	}
	if !m.Type.IsImage() && !m.Type.IsIndex() {
		return nil, nil, fmt.Errorf("its manifest has the type %q, which is neither OCI's nor Docker's schema 2", m.Type)
	}
	if json.Unmarshal(m.Data, &content) != nil {
		return nil, nil, errors.New("its manifest is malformed")
	}
	if content.Config != nil {
		content.Layers = append(content.Layers, *content.Config)
	}
	for i, part := range slices.Concat(content.Manifests, content.Layers) {
		switch {
		case part.Digest.Algorithm != "sha256" || part.Size < 0:
			return nil, nil, errors.New("a part of it has no SHA-256 digest, or no size")
		case i < len(content.Manifests) && (part.MediaType.IsImage() || part.MediaType.IsIndex()):
			manifests = append(manifests, part)
		case part.MediaType.IsDistributable():
			blobs = append(blobs, part)
		}
	}
	return manifests, blobs, nil
}

// blobPath is where a layout keeps a blob or a manifest.
func blobPath(digest v1.Hash) string { return "blobs/" + digest.Algorithm + "/" + digest.Hex }
