package registry

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/version"
)

// undecoded keeps net/http from unpacking an archive that a server labels as gzip-encoded.
var undecoded = http.Header{"Accept-Encoding": {"identity"}}

// repositoryStore is one chart in a chart repository.
type repositoryStore struct {
	*session
	// base ends in a slash.
	base  *url.URL
	chart string
	creds Credentials
	login *authn.AuthConfig
	// key is equal for the stores that would be given the same entries.
	key string
}

type indexEntry struct {
	Version v1alpha1.Version `json:"version" yaml:"version"`
	Digest  string           `json:"digest"  yaml:"digest"`
	URLs    []string         `json:"urls"    yaml:"urls"`
}

func (e indexEntry) is(v v1alpha1.Version) bool { return version.Same(e.Version, v) }

// digest returns "" unless the entry has a SHA-256 digest.
func (e indexEntry) digest() v1alpha1.Digest {
	digest := "sha256:" + strings.TrimPrefix(strings.ToLower(e.Digest), "sha256:")
	if !digestPattern.MatchString(digest) {
		return ""
	}
	return v1alpha1.Digest(digest)
}

func parseRepository(source v1alpha1.ChartSource) (*url.URL, error) {
	base, err := url.Parse(source.Repository)
	switch {
	case err != nil || base.Host == "" || (base.Scheme != "https" && base.Scheme != "http"):
		return nil, invalid("the repository's address is malformed: write https://HOST/PATH")
	case base.User != nil || base.RawQuery != "":
		return nil, invalid("the repository's address holds credentials or a query: write https://HOST/PATH, and keep credentials in a Secret")
	case base.Scheme == "http" && !source.PlainHTTP && !isLoopback(base.Host):
		return nil, plainHTTPRefused(base.Host)
	}
	base.Path = strings.TrimRight(strings.TrimSuffix(base.Path, "/index.yaml"), "/") + "/"
	if base.RawPath != "" {
		// GitLab names a project with an escaped slash.
		base.RawPath = strings.TrimRight(strings.TrimSuffix(base.RawPath, "/index.yaml"), "/") + "/"
	}
	return base, nil
}

// repositoryResource lets a keychain look a chart repository up.
type repositoryResource struct{ *url.URL }

func (r repositoryResource) RegistryStr() string { return r.Host }

func (c *Client) openRepository(ctx context.Context, source v1alpha1.ChartSource, creds Credentials) (*repositoryStore, error) {
	base, err := parseRepository(source)
	if err != nil {
		return nil, err
	}
	auth, err := creds.authenticator(ctx, repositoryResource{base})
	if err != nil {
		return nil, err
	}
	login, err := authn.Authorization(ctx, auth)
	if err != nil {
		return nil, denied("reading credentials for %s: %v", base.Host, err)
	}
	s := c.newSession(base.Host, source.PlainHTTP, login.Username == "", creds)
	key := digestOf(fmt.Appendf(nil, "%q %q %t %q %q %q", base, source.Chart, source.PlainHTTP, login.Username, login.Password, creds.ca))
	return &repositoryStore{session: s, base: base, chart: source.Chart, creds: creds, login: login, key: string(key)}, nil
}

// RoundTrip adds credentials to each request for the repository's own origin.
// net/http alone would pass them on to subdomains and other ports.
func (r *repositoryStore) RoundTrip(req *http.Request) (*http.Response, error) {
	if !r.anonymous && origin(req.URL) == origin(r.base) {
		req = req.Clone(req.Context())
		req.SetBasicAuth(r.login.Username, r.login.Password)
	}
	return r.session.RoundTrip(req)
}

func origin(u *url.URL) string {
	defaultPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), defaultPort)
}

// resolve disregards the index's digest, as Helm does: published indexes have wrong ones.
func (r *repositoryStore) resolve(ctx context.Context, v v1alpha1.Version) (v1alpha1.Digest, error) {
	entry, err := r.find(ctx, v, "")
	if err != nil {
		return "", err
	}
	archive, err := r.archive(ctx, entry)
	if err != nil {
		return "", err
	}
	// The digest is recorded for good, so it must not be that of a login page.
	if http.DetectContentType(archive) != "application/x-gzip" {
		return "", invalid("%s is not a chart archive: check its URL in index.yaml", r.describe(entry))
	}
	return digestOf(archive), nil
}

func (r *repositoryStore) pull(ctx context.Context, v v1alpha1.Version, digest v1alpha1.Digest) ([]byte, error) {
	entry, err := r.find(ctx, v, digest)
	if err != nil {
		return nil, err
	}
	archive, err := r.archive(ctx, entry)
	if err != nil {
		return nil, err
	}
	if err := verify(r.describe(entry), archive, digest); err != nil {
		return nil, err
	}
	return archive, nil
}

func (r *repositoryStore) indexAddress() string { return r.base.String() + "index.yaml" }

// downloadEntries returns what the index lists for the chart, which is never nothing.
func (r *repositoryStore) downloadEntries(ctx context.Context) ([]indexEntry, error) {
	address := r.indexAddress()
	data, err := r.get(ctx, r, download{what: address, url: address, limit: MaxIndexBytes})
	if err != nil {
		return nil, err
	}
	entries, ok := entriesIn(data, r.chart)
	if !ok {
		return nil, invalid("%s is not a chart repository's index: check the repository's address", address)
	}
	if len(entries) == 0 {
		return nil, notFound("%s lists no chart %q: check the name", address, r.chart)
	}
	return entries, nil
}

// find returns the index's entry for a version: the one with the digest, if that
// is given and listed, and otherwise the first.
func (r *repositoryStore) find(ctx context.Context, v v1alpha1.Version, digest v1alpha1.Digest) (indexEntry, error) {
	entries, err := r.client.indexes.entriesFor(ctx, r, v)
	if err != nil {
		return indexEntry{}, err
	}
	if i := slices.IndexFunc(entries, func(e indexEntry) bool { return digest != "" && e.digest() == digest && e.is(v) }); i >= 0 {
		return entries[i], nil
	}
	listed := make([]v1alpha1.Version, len(entries))
	for i, entry := range entries {
		if entry.is(v) {
			return entry, nil
		}
		listed[i] = entry.Version
	}
	slices.SortFunc(listed, func(a, b v1alpha1.Version) int { return version.Compare(b, a) })
	return indexEntry{}, notFound("%s lists no version %s of %s: publish it, or use one of %s", r.indexAddress(), v, r.chart, message.List(listed, 5))
}

// describe names an entry's archive in messages.
func (r *repositoryStore) describe(entry indexEntry) string {
	return fmt.Sprintf("the archive of %s %s in %s", r.chart, entry.Version, r.base)
}

// archive downloads what an entry points at.
func (r *repositoryStore) archive(ctx context.Context, entry indexEntry) ([]byte, error) {
	u, err := r.archiveURL(entry)
	if err != nil {
		return nil, err
	}
	if u.Scheme != "oci" {
		return r.get(ctx, r, download{what: r.describe(entry), url: u.String(), header: undecoded, limit: MaxArchiveBytes})
	}
	o, digest, err := r.locateInRegistry(ctx, u, entry.Version)
	if err != nil {
		return nil, err
	}
	defer o.close()
	return o.pull(ctx, entry.Version, digest)
}

func (r *repositoryStore) archiveURL(entry indexEntry) (*url.URL, error) {
	if len(entry.URLs) == 0 {
		return nil, invalid("%s has no URL: regenerate index.yaml", r.describe(entry))
	}
	u, err := r.base.Parse(entry.URLs[0])
	if err != nil || (u.Scheme != "https" && u.Scheme != "http" && u.Scheme != "oci") {
		return nil, invalid("%s has a malformed URL: regenerate index.yaml", r.describe(entry))
	}
	return u, nil
}

// locateInRegistry opens the registry of oci://HOST/PATH[:TAG][@DIGEST], which the caller must close,
// and returns the manifest's digest. With neither a tag nor a digest, the version says which tag.
func (r *repositoryStore) locateInRegistry(ctx context.Context, u *url.URL, v v1alpha1.Version) (*ociStore, v1alpha1.Digest, error) {
	// The registry's own session would take it for a source on loopback.
	if isLoopback(u.Host) && !r.allowsPlainHTTP(u.Host) {
		return nil, "", plainHTTPRefused(u.Host)
	}
	creds := r.creds
	if !strings.EqualFold(u.Host, r.host) {
		creds = creds.forOtherHost()
	}
	tagged, named, _ := strings.Cut(u.Path, "@")
	path, tag, _ := strings.Cut(tagged, ":")
	o, err := r.client.openOCI(ctx, v1alpha1.ChartSource{Chart: "oci://" + u.Host + path, PlainHTTP: r.plainHTTP}, creds, "pull")
	if err != nil {
		return nil, "", err
	}
	digest := v1alpha1.Digest(named)
	switch {
	case digest != "":
	case tag != "":
		digest, err = o.resolveTag(ctx, version.Tag(v1alpha1.Version(tag)))
	default:
		digest, err = o.resolve(ctx, v)
	}
	if err != nil {
		o.close()
		return nil, "", err
	}
	return o, digest, nil
}
