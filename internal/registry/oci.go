package registry

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/version"
)

// anyManifest accepts images too, so that one is reported as what it is and not as missing.
const anyManifest = types.OCIManifestSchema1 + "," + types.OCIImageIndex + "," + types.DockerManifestSchema2 + "," + types.DockerManifestList

// ociStore is one chart's repository in an OCI registry.
type ociStore struct {
	*session
	address string
	repo    name.Repository
	// authorized adds credentials. go-containerregistry adds no retries to a
	// transport that it has authorized already.
	authorized http.RoundTripper
}

func parseOCI(source v1alpha1.ChartSource) (name.Repository, error) {
	address, isOCI := strings.CutPrefix(source.Chart, "oci://")
	host, path, _ := strings.Cut(strings.TrimRight(address, "/"), "/")
	switch {
	case strings.Contains(address, "@") && !strings.Contains(path, "@sha256:"):
		return name.Repository{}, invalid("the chart's address holds credentials: move them to a Secret")
	case !isOCI || host == "" || path == "":
		return name.Repository{}, invalid("%q is not an OCI chart address: write oci://HOST/PATH/NAME", source.Chart)
	case strings.ContainsAny(path, ":@"):
		return name.Repository{}, invalid("%q has a tag or digest: leave it out, since version and digest are fields of their own", source.Chart)
	}
	var options []name.Option
	if source.PlainHTTP || isLoopback(host) {
		options = append(options, name.Insecure)
	}
	// The host is parsed apart, or one without a dot would mean Docker Hub.
	registry, err := name.NewRegistry(host, options...)
	if err != nil {
		return name.Repository{}, invalid("%q has a malformed host: write oci://HOST[:PORT]/PATH/NAME", source.Chart)
	}
	if !pathPattern.MatchString(path) {
		return name.Repository{}, invalid("%q has a malformed path: use lower-case letters and digits, separated by . _ - or /", source.Chart)
	}
	return registry.Repo(path), nil
}

var pathPattern = regexp.MustCompile(`^[a-z0-9]+(([./]|__?|-+)[a-z0-9]+)*$`)

func (c *Client) openOCI(ctx context.Context, source v1alpha1.ChartSource, creds Credentials, actions string) (*ociStore, error) {
	repo, err := parseOCI(source)
	if err != nil {
		return nil, err
	}
	auth, err := creds.authenticator(ctx, repo)
	if err != nil {
		return nil, err
	}
	s := c.newSession(repo.RegistryStr(), source.PlainHTTP, auth == authn.Anonymous, creds)
	authorized, err := transport.NewWithContext(ctx, repo.Registry, auth, s, []string{repo.Scope(actions)})
	if err != nil {
		s.close()
		return nil, s.explain(source.Chart, err)
	}
	return &ociStore{session: s, address: source.Chart, repo: repo, authorized: authorized}, nil
}

func (o *ociStore) resolve(ctx context.Context, v v1alpha1.Version) (v1alpha1.Digest, error) {
	canonical, err := version.Parse(v)
	if err != nil {
		return "", notFound("%v", err)
	}
	tag := version.Tag(canonical)
	for _, spelling := range []string{tag, "v" + tag} {
		if digest, err := o.resolveTag(ctx, spelling); ReasonOf(err) != v1alpha1.ReasonChartNotFound {
			return digest, err
		}
	}
	// Only the list shows any other spelling, such as 25.08.0. Not every registry gives one.
	listed, err := o.list(ctx)
	if ReasonOf(err) == v1alpha1.ReasonRegistryUnavailable {
		return "", err
	}
	for _, name := range listed {
		if spelling := v1alpha1.Version(name); version.Same(spelling, v) {
			return o.resolveTag(ctx, version.Tag(spelling))
		}
	}
	return "", notFound("%s has no tag %s or v%[2]s: check the address, or push that version", o.address, tag)
}

func (o *ociStore) resolveTag(ctx context.Context, tag string) (v1alpha1.Digest, error) {
	what := o.address + ":" + tag
	manifest, err := o.manifest(ctx, what, tag)
	if err != nil {
		return "", err
	}
	if _, err := archiveIn(what, manifest); err != nil {
		return "", err
	}
	return digestOf(manifest), nil
}

func (o *ociStore) pull(ctx context.Context, _ v1alpha1.Version, digest v1alpha1.Digest) ([]byte, error) {
	what := fmt.Sprintf("%s@%s", o.address, digest)
	manifest, err := o.manifest(ctx, what, string(digest))
	if ReasonOf(err) == v1alpha1.ReasonChartNotFound {
		return nil, notFound("%s has no digest %s: check the release's digest, or push that content again", o.address, digest)
	}
	if err != nil {
		return nil, err
	}
	if err := verify("the manifest served for "+o.address, manifest, digest); err != nil {
		return nil, err
	}
	layer, err := archiveIn(what, manifest)
	if err != nil {
		return nil, err
	}
	return o.archive(ctx, v1alpha1.Digest(layer.Digest.String()), layer.Size)
}

// archive downloads a chart's archive by its own digest. size is zero if it is not known.
func (o *ociStore) archive(ctx context.Context, digest v1alpha1.Digest, size int64) ([]byte, error) {
	what := "the archive of " + o.address
	archive, err := o.get(ctx, o.authorized, download{
		what: what, url: o.url("blobs", string(digest)), header: undecoded, limit: MaxArchiveBytes,
	})
	if err != nil {
		return nil, err
	}
	if int64(len(archive)) < size {
		return nil, cutOff(o.host)
	}
	if err := verify(what, archive, digest); err != nil {
		return nil, err
	}
	return archive, nil
}

// push stores an artifact under a version's tag, or under its digest alone if v is empty.
func (o *ociStore) push(ctx context.Context, v v1alpha1.Version, artifact Artifact) error {
	pusher, err := remote.NewPusher(
		remote.WithTransport(o.authorized),
		remote.WithRetryPredicate(func(error) bool { return false }),
	)
	if err != nil {
		return o.explain(o.address, err)
	}
	for _, blob := range []v1.Layer{static.NewLayer(artifact.config, configType), static.NewLayer(artifact.archive, archiveType)} {
		if err := pusher.Upload(ctx, o.repo, blob); err != nil {
			return o.explain(o.address, err)
		}
	}
	var reference name.Reference = o.repo.Digest(string(artifact.Digest()))
	if v != "" {
		reference = o.repo.Tag(version.Tag(v))
	}
	if err := pusher.Put(ctx, reference, rawManifest(artifact.manifest)); err != nil {
		return o.explain(o.address, err)
	}
	return nil
}

func (o *ociStore) manifest(ctx context.Context, what, reference string) ([]byte, error) {
	return o.get(ctx, o.authorized, download{
		what: what, url: o.url("manifests", url.PathEscape(reference)), header: http.Header{"Accept": {string(anyManifest)}}, limit: maxManifestBytes,
	})
}

// url's scheme is replaced by the one that the registry was found to speak.
func (o *ociStore) url(kind, reference string) string {
	return fmt.Sprintf("https://%s/v2/%s/%s/%s", o.host, o.repo.RepositoryStr(), kind, reference)
}
