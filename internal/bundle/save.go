package bundle

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/patch"
	"github.com/pinion-fleet/pinion/internal/registry"
)

// SaveOptions say what to save beside a selection, and how to reach it.
type SaveOptions struct {
	Connection
	// Images are saved beside those that the charts name.
	Images []string
	// SkipImages are left out. One without a tag or digest stands for all of its name.
	SkipImages []string
	// PlainHTTPHosts are the registries of images that may be reached without TLS.
	PlainHTTPHosts []string
	Observe        Observer
}

// Saved is a bundle that has been written.
type Saved struct {
	Inventory
	// Digest stands for all that it holds.
	Digest v1alpha1.Digest
	// Size is the file's, and Kept is how many bytes an earlier try had downloaded.
	Size, Kept int64
	// Unsigned names the releases for whose charts no signature was found.
	Unsigned []string
	Warnings []string
}

// saver gathers the manifests of a bundle, and notes where its blobs are.
type saver struct {
	SaveOptions
	Saved
	remotes *remotes
	charts  *registry.Client
	// files are those of the layout, each once.
	files []member
	paths sets.Set[string]
	// held counts the bytes of the manifests.
	held int
}

// maxHeldBytes bounds the manifests of one bundle, which Save holds in memory.
const maxHeldBytes = 64 << 20

// Save writes a bundle to path. Until it is whole it is PATH.partial, from which a later call goes on.
func Save(ctx context.Context, selection *Selection, path string, options SaveOptions) (*Saved, error) {
	for _, text := range slices.Concat(options.Images, options.SkipImages) {
		if _, valid := patch.ParseImage(text); !valid {
			return nil, fmt.Errorf("%q is no image: write NAME, NAME:TAG or NAME@DIGEST, such as quay.io/jetstack/webhook:v1", text)
		}
	}
	out, err := createArchive(path)
	if err != nil {
		return nil, err
	}
	defer out.close()
	s := &saver{SaveOptions: options, remotes: newRemotes(options.Connection, registry.ReadOnly), charts: registry.NewClient(), paths: sets.New[string]()}
	defer s.remotes.close()
	s.Warnings = slices.Concat(selection.Warnings, selection.unmetRequirements())
	images := sets.New(options.Images...)
	for _, c := range selection.chosen {
		found, err := s.addRelease(ctx, c)
		if err != nil {
			return nil, fmt.Errorf("reading the chart of %s %s: %w%s", c.release.Spec.AddOn, c.release.Spec.Version, err, loginHint(err))
		}
		images.Insert(slices.DeleteFunc(found.all.UnsortedList(), s.skips)...)
		s.BeyondRules = append(s.BeyondRules, slices.DeleteFunc(found.beyondRules.UnsortedList(), s.skips)...)
	}
	s.BeyondRules = sets.List(sets.New(s.BeyondRules...))
	if err := s.addImages(ctx, sets.List(images)); err != nil {
		return nil, err
	}
	if err := s.addInventory(); err != nil {
		return nil, err
	}
	if s.Size, s.Kept, err = out.write(ctx, s.files, options.Observe); err != nil {
		return nil, fmt.Errorf("%w\nWhat was downloaded is in %s: run the command again to go on", err, out.file.Name())
	}
	return &s.Saved, nil
}

// loginHint corrects the advice of a registry's error, which is written for releases.
func loginHint(err error) string {
	if registry.ReasonOf(err) != v1alpha1.ReasonRegistryDenied {
		return ""
	}
	return "\nThis command reads no Secret: it uses the logins of helm registry login and docker login, --ca-file and --plain-http-host"
}

func (s *saver) skips(text string) bool {
	image, _ := patch.ParseImage(text)
	return slices.ContainsFunc(s.SkipImages, func(text string) bool {
		skipped, _ := patch.ParseImage(text)
		return skipped.Name == image.Name && (skipped.Tag == "" || skipped.Tag == cmp.Or(image.Tag, defaultTag)) && (skipped.Digest == "" || skipped.Digest == image.Digest)
	})
}

const defaultTag = "latest"

// addImages looks at every image before it fails, so that one run names all that are missing.
func (s *saver) addImages(ctx context.Context, images []string) error {
	var problems []string
	var hint string
	unavailable := sets.New[string]()
	for _, text := range images {
		image, _ := patch.ParseImage(text)
		if unavailable.Has(hostOf(image.Name)) {
			continue
		}
		s.Observe.begin("Reading "+text, 0)
		err := s.addImage(ctx, image)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if registry.ReasonOf(err) == v1alpha1.ReasonRegistryUnavailable {
			unavailable.Insert(hostOf(image.Name))
		}
		if err != nil {
			problems, hint = append(problems, fmt.Sprintf("- %s: %v", text, err)), cmp.Or(hint, loginHint(err))
		}
	}
	if len(problems) > 0 {
		return fmt.Errorf("these images cannot be read, so nothing was saved:\n%s\nLeave out one that is not needed with --skip-image%s", strings.Join(problems, "\n"), hint)
	}
	return nil
}

func (s *saver) addImage(ctx context.Context, image patch.Image) error {
	remote, err := s.remotes.open(ctx, ociScheme+image.Name, slices.Contains(s.PlainHTTPHosts, hostOf(image.Name)))
	if err != nil {
		return err
	}
	// A runtime ignores the tag beside a digest, and the tag may name something else by now.
	entry := Entry{Kind: KindImage, Repository: image.Name}
	if image.Digest == "" {
		entry.Tag = cmp.Or(image.Tag, defaultTag)
	}
	m, err := s.remotes.manifest(ctx, remote, cmp.Or(image.Digest, entry.Tag))
	if err == nil {
		_, err = s.addEntry(ctx, remote, entry, m, 0)
	}
	return err
}

func (s *saver) has(entry Entry) bool {
	return slices.ContainsFunc(s.Entries, func(e Entry) bool {
		return e.Repository == entry.Repository && e.Tag == entry.Tag && e.Manifest.Digest == entry.Manifest.Digest
	})
}

// addEntry adds a manifest with its parts, its referrers and what cosign has attached to it. It reports whether there is any of the last two.
func (s *saver) addEntry(ctx context.Context, remote *registry.Remote, entry Entry, m registry.Manifest, depth int) (attached bool, err error) {
	entry.Manifest = m.Descriptor()
	if !s.has(entry) {
		if err := s.addManifest(ctx, remote, m, depth); err != nil {
			return false, err
		}
		s.Entries = append(s.Entries, entry)
	} else if depth > 0 {
		return false, nil
	}
	if entry.Kind == KindAttachment {
		return false, nil
	}
	var referrers []v1.Descriptor
	if err := retrying(ctx, s.Retries, func() (err error) {
		referrers, err = remote.Referrers(ctx, entry.Manifest.Digest)
		return err
	}); err != nil {
		return false, err
	}
	var candidates []Entry
	for _, referrer := range referrers {
		candidates = append(candidates, Entry{Kind: KindReferrer, Repository: entry.Repository, Manifest: referrer})
	}
	slices.SortFunc(candidates, func(a, b Entry) int { return strings.Compare(a.String(), b.String()) })
	for _, suffix := range []string{"sig", "att", "sbom"} {
		candidates = append(candidates, Entry{Kind: KindAttachment, Repository: entry.Repository, Tag: "sha256-" + entry.Manifest.Digest.Hex + "." + suffix})
	}
	for _, candidate := range candidates {
		m, err := s.remotes.manifest(ctx, remote, cmp.Or(candidate.Tag, candidate.Manifest.Digest.String()))
		if isNotFound(err) {
			continue
		}
		if err == nil {
			_, err = s.addEntry(ctx, remote, candidate, m, depth+1)
		}
		if err != nil {
			return false, err
		}
		attached = true
	}
	return attached, nil
}

// addManifest adds a manifest and all that it refers to.
func (s *saver) addManifest(ctx context.Context, remote *registry.Remote, m registry.Manifest, depth int) error {
	if s.paths.Has(blobPath(m.Descriptor().Digest)) {
		return nil
	}
	manifests, blobs, err := parts(m)
	switch {
	case err != nil:
		return err
	case depth > maxDepth:
		return fmt.Errorf("its manifests are nested more than %d deep", maxDepth)
	case s.held > maxHeldBytes || len(s.files)+len(blobs) > maxFiles-maxDepth:
		return fmt.Errorf("the bundle would have over %d files or %d MiB of manifests: save several bundles", maxFiles, maxHeldBytes>>20)
	}
	for _, child := range manifests {
		m, err := s.remotes.manifest(ctx, remote, child.Digest.String())
		if err != nil {
			return err
		}
		if int64(len(m.Data)) != child.Size {
			return fmt.Errorf("its index gives a wrong size for %s", child.Digest)
		}
		if err := s.addManifest(ctx, remote, m, depth+1); err != nil {
			return err
		}
	}
	for _, blob := range blobs {
		s.addBlob(v1.Descriptor{Digest: blob.Digest, Size: blob.Size}, func(ctx context.Context, open func() io.Writer) error {
			return retrying(ctx, s.Retries, func() error { return remote.Download(ctx, blob, open()) })
		})
	}
	s.hold(m.Data)
	return nil
}

func (s *saver) addBlob(blob v1.Descriptor, download func(context.Context, func() io.Writer) error) {
	s.add(member{path: blobPath(blob.Digest), size: blob.Size, digest: blob.Digest, download: download})
}

// hold adds a blob or a manifest that is in memory.
func (s *saver) hold(data []byte) {
	s.held += len(data)
	s.add(memberOf(blobPath(describe("", data).Digest), data))
}

func (s *saver) add(m member) {
	if !s.paths.Has(m.path) {
		s.paths.Insert(m.path)
		s.files = append(s.files, m)
	}
}

// addInventory adds the inventory as an artifact, and then the layout's own files.
func (s *saver) addInventory() error {
	if len(s.Entries) == 0 {
		return errors.New("there is nothing to save: name a Helm release, or an image with --image")
	}
	if err := s.check(); err != nil {
		return fmt.Errorf("these cannot share a bundle: %w", err)
	}
	const empty = "{}"
	inventory, errInventory := json.Marshal(s.Inventory)
	manifest, errManifest := json.Marshal(v1.Manifest{
		SchemaVersion: 2, MediaType: types.OCIManifestSchema1, ArtifactType: string(inventoryType),
		Config: describe("application/vnd.oci.empty.v1+json", []byte(empty)), Layers: []v1.Descriptor{describe(inventoryType, inventory)},
	})
	own := describe(types.OCIManifestSchema1, manifest)
	index, errIndex := json.Marshal(s.index(own))
	if err := errors.Join(errInventory, errManifest, errIndex); err != nil {
		return fmt.Errorf("encoding the inventory: %w", err)
	}
	if max(len(inventory), len(index)) > maxDocumentBytes {
		return fmt.Errorf("the list of the bundle's releases and images is over the limit of %d MiB: save several bundles", maxDocumentBytes>>20)
	}
	for _, data := range [][]byte{[]byte(empty), inventory, manifest} {
		s.hold(data)
	}
	s.add(memberOf(layoutFile, []byte(layoutContent)))
	s.add(memberOf(indexFile, index))
	s.Digest = v1alpha1.Digest(own.Digest.String())
	return nil
}

func describe(mediaType types.MediaType, data []byte) v1.Descriptor {
	digest, size, _ := v1.SHA256(bytes.NewReader(data)) // reading memory cannot fail
	return v1.Descriptor{MediaType: mediaType, Digest: digest, Size: size}
}
