package registry

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// Limits on what is read of one chart's signatures.
const (
	// MaxSignatures bounds the signatures under the .sig tag, and also the referrers that may be signatures.
	MaxSignatures = 32
	// MaxSignatureBytes bounds a signature, and a provenance file.
	MaxSignatureBytes = 1 << 20

	maxReferrerPages = 20
)

// CosignPredicate is the type of the statement in a bundle that cosign sign made. Any other is an attestation.
const CosignPredicate = "https://sigstore.dev/cosign/sign/v1"

const (
	provenanceType    types.MediaType = "application/vnd.cncf.helm.chart.provenance.v1.prov"
	simpleSigningType types.MediaType = "application/vnd.dev.cosign.simplesigning.v1+json"
	// bundleTypePrefix is followed by the version of the format.
	bundleTypePrefix    = "application/vnd.dev.sigstore.bundle"
	predicateAnnotation = "dev.sigstore.bundle.predicateType"
)

// Signatures is what a source offers as proof of who made a chart. None of it has been verified.
type Signatures struct {
	// Manifest is the digest that cosign's signatures must be for. It is empty for a chart that is in no OCI registry.
	Manifest v1alpha1.Digest
	Cosign   []CosignSignature
	// ManifestChart is the chart's name in that manifest's config. It is read only if there are such signatures, and may be empty.
	ManifestChart string
	// Provenance is Helm's .prov file, and Archive the chart that the source's digest names. Both are nil if there is no such file.
	Provenance, Archive []byte
	// Unread is the first failure to read something that may be a signature. The others are read all the same.
	Unread error
}

// CosignSignature is one signature in either of cosign's formats.
type CosignSignature struct {
	// IsBundle is true if Content is a Sigstore bundle. Otherwise it is the signed payload, and Annotations hold the signature.
	IsBundle    bool
	Content     []byte
	Annotations map[string]string
}

// SignatureKinds says which signatures to look for.
type SignatureKinds struct{ Cosign, Provenance bool }

// Signatures returns those of the chart that source.Digest names.
func (c *Client) Signatures(ctx context.Context, source v1alpha1.ChartSource, v v1alpha1.Version, creds Credentials, kinds SignatureKinds) (Signatures, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	if source.Repository != "" {
		r, err := c.openRepository(ctx, source, creds)
		if err != nil {
			return Signatures{}, err
		}
		defer r.close()
		return r.signatures(ctx, v, source.Digest, kinds)
	}
	o, err := c.openOCI(ctx, source, creds, "pull")
	if err != nil {
		return Signatures{}, err
	}
	defer o.close()
	return o.signatures(ctx, source.Digest, kinds), nil
}

// note keeps a failure, unless it only says that there is nothing to read.
func (s *Signatures) note(err error) {
	if s.Unread == nil && ReasonOf(err) != v1alpha1.ReasonChartNotFound {
		s.Unread = err
	}
}

func (r *repositoryStore) signatures(ctx context.Context, v v1alpha1.Version, digest v1alpha1.Digest, kinds SignatureKinds) (found Signatures, _ error) {
	entry, err := r.find(ctx, v, digest)
	if err != nil {
		return found, err
	}
	u, err := r.archiveURL(entry)
	if err != nil {
		return found, err
	}
	if u.Scheme == "oci" {
		o, manifest, err := r.locateInRegistry(ctx, u, entry.Version)
		if err != nil {
			return found, err
		}
		defer o.close()
		// The release's digest is the archive's, so the signed manifest counts only if it has that archive.
		archive, err := o.pull(ctx, v, manifest)
		if err := cmp.Or(err, verify(r.describe(entry), archive, digest)); err != nil {
			return found, err
		}
		return o.signatures(ctx, manifest, kinds), nil
	}
	if !kinds.Provenance {
		return found, nil
	}
	u.Path += ".prov"
	if u.RawPath != "" {
		u.RawPath += ".prov"
	}
	found.Provenance, err = r.get(ctx, r, download{what: "the provenance file of " + r.describe(entry), url: u.String(), limit: MaxSignatureBytes})
	if err != nil {
		found.note(err)
		return found, nil
	}
	found.Archive, err = r.pull(ctx, v, digest)
	return found, err
}

func (o *ociStore) signatures(ctx context.Context, digest v1alpha1.Digest, kinds SignatureKinds) Signatures {
	found := Signatures{Manifest: digest}
	if kinds.Provenance {
		found.Provenance, found.Archive, found.Unread = o.provenance(ctx, digest)
	}
	if !kinds.Cosign {
		return found
	}
	tag := strings.Replace(string(digest), ":", "-", 1)
	o.addCosign(ctx, &found, tag+".sig", MaxSignatures)

	// The fallback tag counts even beside the API, since a registry may have gained that later.
	listed, err := o.referrers(ctx, withoutReferrersAPI{o.authorized}, o.url("referrers", string(digest)), mayBeSignature, MaxSignatures)
	found.note(err)
	tagged, err := o.referrers(ctx, o.authorized, o.url("manifests", tag), mayBeSignature, MaxSignatures)
	found.note(err)
	seen := map[v1.Hash]bool{}
	for _, referrer := range slices.Concat(listed, tagged) {
		if !seen[referrer.Digest] && len(seen) < MaxSignatures {
			seen[referrer.Digest] = true
			o.addCosign(ctx, &found, referrer.Digest.String(), 1)
		}
	}
	if len(found.Cosign) == 0 {
		return found
	}
	if found.ManifestChart, err = o.chartName(ctx, digest); err != nil {
		// The signatures may be those of any chart.
		found.Cosign, found.Unread = nil, err
	}
	return found
}

// chartName returns the name in the config of a chart's manifest.
func (o *ociStore) chartName(ctx context.Context, digest v1alpha1.Digest) (string, error) {
	what := fmt.Sprintf("%s@%s", o.address, digest)
	data, err := o.manifest(ctx, what, string(digest))
	if err := cmp.Or(err, verify("the manifest served for "+o.address, data, digest)); err != nil {
		return "", err
	}
	var manifest v1.Manifest
	if json.Unmarshal(data, &manifest) != nil {
		return "", invalid("%s is not a Helm chart: check the release's digest", what)
	}
	what, digest = "the config of "+what, v1alpha1.Digest(manifest.Config.Digest.String())
	data, err = o.get(ctx, o.authorized, download{what: what, url: o.url("blobs", string(digest)), header: undecoded, limit: maxManifestBytes})
	if err := cmp.Or(err, verify(what, data, digest)); err != nil {
		return "", err
	}
	var config struct {
		Name string `json:"name"`
	}
	if json.Unmarshal(data, &config) != nil {
		return "", invalid("%s is malformed: push the chart with pinion publish or helm push", what)
	}
	return config.Name, nil
}

// provenance returns the .prov file in a chart's manifest and the chart's archive, or neither.
func (o *ociStore) provenance(ctx context.Context, digest v1alpha1.Digest) (provenance, archive []byte, err error) {
	manifest, err := o.parsedManifest(ctx, fmt.Sprintf("%s@%s", o.address, digest), string(digest))
	i := slices.IndexFunc(manifest.Layers, func(layer v1.Descriptor) bool { return layer.MediaType == provenanceType })
	if err != nil || i < 0 {
		return nil, nil, err
	}
	if provenance, err = o.signatureBlob(ctx, manifest.Layers[i]); err != nil {
		return nil, nil, err
	}
	if archive, err = o.pull(ctx, "", digest); err != nil {
		return nil, nil, err
	}
	return provenance, archive, nil
}

// addCosign adds the newest signatures of a manifest, up to a limit.
func (o *ociStore) addCosign(ctx context.Context, found *Signatures, reference string, limit int) {
	manifest, err := o.parsedManifest(ctx, "the signatures of "+o.address, reference)
	found.note(err)
	if isAttestation(manifest.Annotations) {
		return
	}
	layers := slices.DeleteFunc(manifest.Layers, func(layer v1.Descriptor) bool {
		return layer.Size > MaxSignatureBytes || (layer.MediaType != simpleSigningType && !strings.HasPrefix(string(layer.MediaType), bundleTypePrefix))
	})
	for _, layer := range layers[max(len(layers)-limit, 0):] {
		content, err := o.signatureBlob(ctx, layer)
		if err != nil {
			found.note(err)
			continue
		}
		found.Cosign = append(found.Cosign, CosignSignature{IsBundle: layer.MediaType != simpleSigningType, Content: content, Annotations: layer.Annotations})
	}
}

func isAttestation(annotations map[string]string) bool {
	return cmp.Or(annotations[predicateAnnotation], CosignPredicate) != CosignPredicate
}

// parsedManifest returns one with no layers for anything that is not a manifest.
func (o *ociStore) parsedManifest(ctx context.Context, what, reference string) (v1.Manifest, error) {
	var manifest v1.Manifest
	data, err := o.manifest(ctx, what, reference)
	if err != nil || json.Unmarshal(data, &manifest) != nil {
		return v1.Manifest{}, err
	}
	return manifest, nil
}

func (o *ociStore) signatureBlob(ctx context.Context, layer v1.Descriptor) ([]byte, error) {
	return o.get(ctx, o.authorized, download{what: "a signature of " + o.address, url: o.url("blobs", layer.Digest.String()), header: undecoded, limit: MaxSignatureBytes})
}

func mayBeSignature(entry v1.Descriptor) bool {
	// Some registries and clients give the type of the empty config in place of the artifact's.
	known := slices.Contains([]string{"", "application/vnd.oci.empty.v1+json", "application/vnd.dev.cosign.artifact.sig.v1+json"}, entry.ArtifactType)
	return (known || strings.HasPrefix(entry.ArtifactType, bundleTypePrefix)) && !isAttestation(entry.Annotations)
}

// referrers returns the wanted entries of an index, and those of its further pages until it has enough.
func (o *ociStore) referrers(ctx context.Context, rt http.RoundTripper, address string, wanted func(v1.Descriptor) bool, enough int) (found []v1.Descriptor, _ error) {
	what := "the referrers of " + o.address
	for page := 0; address != "" && page < maxReferrerPages && len(found) < enough; page++ {
		data, header, err := o.getWithHeader(ctx, rt, download{what: what, url: address, header: http.Header{"Accept": {string(types.OCIImageIndex)}}, limit: maxManifestBytes})
		var index v1.IndexManifest
		if err != nil || json.Unmarshal(data, &index) != nil {
			return found, err
		}
		for _, entry := range index.Manifests {
			if wanted(entry) {
				found = append(found, entry)
			}
		}
		if address, err = nextPage(what, address, header); err != nil {
			return found, err
		}
	}
	return found, nil
}

// withoutReferrersAPI turns the answers of registries that lack the referrers API into the 404 that the standard asks of them.
type withoutReferrersAPI struct{ next http.RoundTripper }

// RoundTrip implements [http.RoundTripper].
func (w withoutReferrersAPI) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := w.next.RoundTrip(req)
	if err == nil && slices.Contains([]int{http.StatusBadRequest, http.StatusMethodNotAllowed, http.StatusNotAcceptable}, resp.StatusCode) {
		resp.StatusCode = http.StatusNotFound
	}
	return resp, err
}
