package bundle

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/registry"
)

// destination is one repository of the target, and what it gets.
type destination struct {
	address string
	remote  *registry.Remote
	entries []Entry
	*content
}

// pusher copies a bundle to a registry.
type pusher struct {
	file         *File
	options      LoadOptions
	remotes      *remotes
	destinations []destination
}

// open logs in to each repository. The caller closes p.remotes.
func (p *pusher) open(ctx context.Context) error {
	entries := map[string][]Entry{}
	for _, entry := range p.file.Entries {
		address, err := below(p.options.To, entry.Repository)
		if err != nil {
			return err
		}
		entries[address] = append(entries[address], entry)
	}
	for _, address := range slices.Sorted(maps.Keys(entries)) {
		content, err := p.file.contentOf(entries[address])
		if err != nil {
			return err
		}
		remote, err := p.remotes.open(ctx, address, p.options.PlainHTTP)
		if err != nil {
			return err
		}
		p.destinations = append(p.destinations, destination{address, remote, entries[address], content})
	}
	return nil
}

// tagOf returns the tag that an entry gets, or "". An image that is named by its
// digest gets one too, since some registries delete what has none.
func tagOf(entry Entry) string {
	if entry.Kind == KindImage && entry.Tag == "" {
		return "digest-" + entry.Manifest.Digest.Hex
	}
	return entry.Tag
}

// tagging is a tag to be written.
type tagging struct {
	remote   *registry.Remote
	tag      string
	manifest registry.Manifest
}

// planTags returns the tags that the target lacks. It fails if that would move a chart's or an image's unasked.
// Some registries deny a look at a repository that does not exist yet, which counts as empty unless it must exist.
func (p *pusher) planTags(ctx context.Context, mustExist bool) (tags []tagging, err error) {
	var taken []string
	for _, d := range p.destinations {
		for _, entry := range d.entries {
			tag := tagOf(entry)
			if tag == "" {
				continue
			}
			wanted, err := p.file.manifest(entry.Manifest)
			if err != nil {
				return nil, err
			}
			present, err := p.remotes.manifest(ctx, d.remote, tag)
			switch {
			case isNotFound(err), !mustExist && registry.ReasonOf(err) == v1alpha1.ReasonRegistryDenied:
			case err != nil:
				return nil, err
			case entry.Kind == KindAttachment:
				if wanted, err = joinAttachments(present, wanted); err != nil {
					return nil, fmt.Errorf("adding to %s:%s: %w", d.address, tag, err)
				}
			case !p.options.Overwrite && present.Descriptor().Digest != entry.Manifest.Digest:
				taken = append(taken, strings.TrimPrefix(d.address, ociScheme)+":"+tag)
			}
			if !slices.Equal(present.Data, wanted.Data) {
				tags = append(tags, tagging{d.remote, tag, wanted})
			}
		}
	}
	if len(taken) > 0 {
		return nil, fmt.Errorf("the registry has other content under %s, which clusters may be running: give --overwrite to move those tags, or another path in --to", message.List(taken, maxNamed))
	}
	return tags, nil
}

// joinAttachments returns a manifest with the layers of both, each of which is a signature or
// an attestation. So a load loses none that was made on this side, or came in another bundle.
func joinAttachments(present, loaded registry.Manifest) (registry.Manifest, error) {
	var has, brings v1.Manifest
	if err := json.Unmarshal(present.Data, &has); err != nil {
		return present, err
	}
	if err := json.Unmarshal(loaded.Data, &brings); err != nil {
		return present, err
	}
	lackedBy := func(m v1.Manifest, layers []v1.Descriptor) []v1.Descriptor {
		return slices.DeleteFunc(slices.Clone(layers), func(layer v1.Descriptor) bool {
			return slices.ContainsFunc(m.Layers, func(own v1.Descriptor) bool {
				return own.Digest == layer.Digest && maps.Equal(own.Annotations, layer.Annotations)
			})
		})
	}
	added := lackedBy(has, brings.Layers)
	switch {
	case len(added) == 0:
		return present, nil
	case len(lackedBy(brings, has.Layers)) == 0:
		return loaded, nil
	}
	has.Layers = append(has.Layers, added...)
	data, err := json.Marshal(has)
	return registry.Manifest{Type: present.Type, Data: data}, err
}

// push stores the blobs, then the manifests, and then the tags. It returns how many bytes the registry lacked.
func (p *pusher) push(ctx context.Context) (uploaded int64, err error) {
	if uploaded, err = p.uploadBlobs(ctx); err != nil {
		return 0, err
	}
	p.options.Observe.begin("Writing manifests and tags", 0)
	put := func(t tagging) error {
		return retrying(ctx, p.options.Retries, func() error { return t.remote.Put(ctx, t.tag, t.manifest) })
	}
	// One at a time, since a registry without the referrers API keeps a subject's referrers in one tag.
	for _, d := range p.destinations {
		for _, described := range d.manifests {
			m, err := p.file.manifest(described)
			if err != nil {
				return 0, err
			}
			if err := put(tagging{remote: d.remote, manifest: m}); err != nil {
				return 0, err
			}
		}
	}
	tags, err := p.planTags(ctx, true)
	if err != nil {
		return 0, err
	}
	for _, t := range tags {
		if err := put(t); err != nil {
			return 0, err
		}
	}
	return uploaded, nil
}

func (p *pusher) uploadBlobs(ctx context.Context) (int64, error) {
	var total int64
	for _, d := range p.destinations {
		total += d.size
	}
	progress := p.options.Observe.begin("Uploading", total)
	var uploaded atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(transfers)
	for _, d := range p.destinations {
		for _, blob := range d.blobs {
			group.Go(func() error {
				part := &meterPart{meter: progress}
				var sent atomic.Bool
				if err := retrying(ctx, p.options.Retries, func() error {
					return d.remote.Upload(ctx, blob, func() io.Reader {
						sent.Store(true)
						part.set(0)
						return io.TeeReader(p.file.section(p.file.members[blobPath(blob.Digest)]), part)
					})
				}); err != nil {
					return err
				}
				if sent.Load() {
					uploaded.Add(blob.Size)
				}
				part.set(blob.Size)
				return nil
			})
		}
	}
	err := group.Wait()
	return uploaded.Load(), err
}
