package registry

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// remoteStall is longer than a chart's, since a registry is silent while it checks a layer of gigabytes.
const remoteStall = 3 * time.Minute

// Access is what a caller will do with a [Remote].
type Access string

// The kinds of access, as a registry's token service spells them.
const (
	ReadOnly  Access = "pull"
	ReadWrite Access = "push,pull"
)

// Remote is one repository of an OCI registry, for copying anything that it holds byte for byte.
// A transfer may take any time as long as it makes progress. It is safe for concurrent use.
type Remote struct {
	store  *ociStore
	puller *remote.Puller
	pusher *remote.Pusher
}

// OpenRemote logs in to the repository of an OCI source. The caller closes it.
func OpenRemote(ctx context.Context, source v1alpha1.ChartSource, creds Credentials, access Access) (*Remote, error) {
	client := NewClient()
	client.stall = remoteStall
	store, err := client.openOCI(ctx, source, creds, string(access))
	if err != nil {
		return nil, err
	}
	r := &Remote{store: store}
	options := []remote.Option{remote.WithTransport(store.authorized), remote.WithRetryPredicate(func(error) bool { return false })}
	if r.puller, err = remote.NewPuller(options...); err == nil {
		r.pusher, err = remote.NewPusher(options...)
	}
	if err != nil {
		store.close()
		return nil, store.explain(store.address, err)
	}
	return r, nil
}

// Close ends the idle connections.
func (r *Remote) Close() { r.store.close() }

// Manifest is an image's, an index's or an artifact's, as it is stored.
type Manifest struct {
	Type types.MediaType
	Data []byte
}

// Descriptor describes the manifest.
func (m Manifest) Descriptor() v1.Descriptor { return describe(m.Type, m.Data) }

// RawManifest implements [remote.Taggable].
func (m Manifest) RawManifest() ([]byte, error) { return m.Data, nil }

// MediaType tells go-containerregistry how to upload the manifest.
func (m Manifest) MediaType() (types.MediaType, error) { return m.Type, nil }

func isDigest(reference string) bool { return strings.Contains(reference, ":") }

func (r *Remote) describe(reference string) string {
	if isDigest(reference) {
		return r.store.address + "@" + reference
	}
	return r.store.address + ":" + reference
}

// Manifest returns what a tag or a digest names. If there is none the reason is ChartNotFound.
func (r *Remote) Manifest(ctx context.Context, reference string) (Manifest, error) {
	o, what := r.store, r.describe(reference)
	data, header, err := o.getWithHeader(ctx, o.authorized, download{
		what: what, url: o.url("manifests", url.PathEscape(reference)), header: http.Header{"Accept": {string(anyManifest)}}, limit: maxManifestBytes,
	})
	if err != nil {
		return Manifest{}, err
	}
	if got := digestOf(data); isDigest(reference) && string(got) != reference {
		return Manifest{}, invalid("%s was served with the digest %s: check that registry", what, got)
	}
	var own struct {
		MediaType types.MediaType `json:"mediaType"`
	}
	if json.Unmarshal(data, &own) != nil {
		return Manifest{}, invalid("%s is malformed: check that the address is an OCI registry's", what)
	}
	if own.MediaType == "" {
		served, _, _ := strings.Cut(header.Get("Content-Type"), ";")
		own.MediaType = types.MediaType(served)
	}
	return Manifest{Type: own.MediaType, Data: data}, nil
}

// Referrers lists the manifests whose subject is a digest, from where [Client.Signatures] looks: the
// registry's API, and the standard's tag. One that both have is listed twice.
func (r *Remote) Referrers(ctx context.Context, subject v1.Hash) ([]v1.Descriptor, error) {
	o, all := r.store, func(v1.Descriptor) bool { return true }
	listed, errListed := o.referrers(ctx, withoutReferrersAPI{o.authorized}, o.url("referrers", subject.String()), all, math.MaxInt)
	tagged, errTagged := o.referrers(ctx, o.authorized, o.url("manifests", subject.Algorithm+"-"+subject.Hex), all, math.MaxInt)
	for _, err := range []error{errListed, errTagged} {
		if err != nil && ReasonOf(err) != v1alpha1.ReasonChartNotFound {
			return nil, err
		}
	}
	return append(listed, tagged...), nil
}

// Download writes a blob to w, and never more than its size. It fails unless that was all of it, with its digest.
// An error of w is returned as it is.
func (r *Remote) Download(ctx context.Context, blob v1.Descriptor, w io.Writer) error {
	what := r.describe(blob.Digest.String())
	layer, err := r.puller.Layer(ctx, r.store.repo.Digest(blob.Digest.String()))
	if err != nil {
		return r.store.explain(what, err)
	}
	body, err := layer.Compressed()
	if err != nil {
		return r.store.explain(what, err)
	}
	defer func() { _ = body.Close() }()
	out := &errorKeeper{Writer: w}
	digest, size, err := v1.SHA256(io.TeeReader(io.LimitReader(body, blob.Size), out))
	switch {
	case out.err != nil:
		return out.err
	case err != nil && out.written < blob.Size:
		return networkError(r.store.host, err)
	case err != nil || size != blob.Size || digest != blob.Digest:
		return invalid("%s was served with other content than its digest names: check that registry", what)
	}
	return nil
}

// errorKeeper tells a failure to write from a failure to read.
type errorKeeper struct {
	io.Writer
	written int64
	err     error
}

func (k *errorKeeper) Write(p []byte) (n int, err error) {
	n, k.err = k.Writer.Write(p)
	k.written += int64(n)
	return n, k.err
}

// Upload stores a blob, unless the repository has it. open may be called several times.
func (r *Remote) Upload(ctx context.Context, blob v1.Descriptor, open func() io.Reader) error {
	layer, err := partial.CompressedToLayer(streamedBlob{blob, open})
	if err == nil {
		err = r.pusher.Upload(ctx, r.store.repo, layer)
	}
	if err != nil {
		return r.store.explain(r.store.address, err)
	}
	return nil
}

// streamedBlob lets go-containerregistry upload a blob without holding it.
type streamedBlob struct {
	descriptor v1.Descriptor
	open       func() io.Reader
}

func (b streamedBlob) Digest() (v1.Hash, error)            { return b.descriptor.Digest, nil }
func (b streamedBlob) Size() (int64, error)                { return b.descriptor.Size, nil }
func (b streamedBlob) MediaType() (types.MediaType, error) { return b.descriptor.MediaType, nil }
func (b streamedBlob) Compressed() (io.ReadCloser, error)  { return io.NopCloser(b.open()), nil }

// Put stores a manifest under a tag, or under its digest alone if the tag is empty. One that has
// a subject is listed among its referrers, also in a registry that lacks the API for them.
func (r *Remote) Put(ctx context.Context, tag string, m Manifest) error {
	var err error
	if tag == "" {
		err = r.pusher.Put(ctx, r.store.repo.Digest(string(digestOf(m.Data))), m)
	} else {
		err = r.pusher.Put(ctx, r.store.repo.Tag(tag), m)
	}
	if err != nil {
		return r.store.explain(r.store.address, err)
	}
	return nil
}

// WrapChart returns the manifest that helm push would make of a chart's archive, its Chart.yaml as JSON and
// its provenance, which may be nil. It adds no time stamp, so the same content has the same digest.
func WrapChart(archive, metadata, provenance []byte) (Manifest, error) {
	layers := []v1.Descriptor{describe(archiveType, archive)}
	if provenance != nil {
		layers = append(layers, describe(provenanceType, provenance))
	}
	data, err := json.Marshal(v1.Manifest{SchemaVersion: 2, MediaType: types.OCIManifestSchema1, Config: describe(configType, metadata), Layers: layers})
	if err != nil {
		return Manifest{}, fmt.Errorf("encoding the manifest: %w", err)
	}
	return Manifest{Type: types.OCIManifestSchema1, Data: data}, nil
}

// HasProvenance reports whether some layers of a chart include its .prov.
func HasProvenance(layers []v1.Descriptor) bool {
	return slices.ContainsFunc(layers, func(layer v1.Descriptor) bool { return layer.MediaType == provenanceType })
}

// Locate returns the OCI source, with its digest, to which a chart repository's index leads for a
// version. It returns the source as it is if that is an OCI one, or if the index leads to a plain archive.
func (c *Client) Locate(ctx context.Context, source v1alpha1.ChartSource, v v1alpha1.Version, creds Credentials) (v1alpha1.ChartSource, error) {
	if source.Repository == "" {
		return source, nil
	}
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	r, err := c.openRepository(ctx, source, creds)
	if err != nil {
		return source, err
	}
	defer r.close()
	entry, err := r.find(ctx, v, source.Digest)
	if err != nil {
		return source, err
	}
	u, err := r.archiveURL(entry)
	if err != nil || u.Scheme != "oci" {
		return source, err
	}
	o, digest, err := r.locateInRegistry(ctx, u, entry.Version)
	if err != nil {
		return source, err
	}
	defer o.close()
	archive, err := o.pull(ctx, v, digest)
	if err := cmp.Or(err, verify(r.describe(entry), archive, source.Digest)); err != nil {
		return source, err
	}
	return v1alpha1.ChartSource{Chart: o.address, Digest: digest, PlainHTTP: source.PlainHTTP}, nil
}
