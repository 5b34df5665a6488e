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
	login *authn.AuthConfig
}

type indexEntry struct {
	Version v1alpha1.Version `json:"version" yaml:"version"`
	Digest  string           `json:"digest"  yaml:"digest"`
	URLs    []string         `json:"urls"    yaml:"urls"`
}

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

func (c client) openRepository(ctx context.Context, source v1alpha1.ChartSource, creds Credentials) (*repositoryStore, error) {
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
	return &repositoryStore{session: s, base: base, chart: source.Chart, login: login}, nil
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

func (r *repositoryStore) resolve(ctx context.Context, v v1alpha1.Version) (v1alpha1.Digest, error) {
	entry, err := r.find(ctx, v, "")
	if err != nil {
		return "", err
	}
	d, err := r.archive(entry)
	if err != nil {
		return "", err
	}
	if digest := entry.digest(); digest != "" {
		return digest, nil
	}
	archive, err := r.get(ctx, r, d)
	if err != nil {
		return "", err
	}
	// The digest is recorded for good, so it must not be that of a login page.
	if http.DetectContentType(archive) != "application/x-gzip" {
		return "", invalid("%s is not a chart archive: check its URL in index.yaml", d.what)
	}
	return digestOf(archive), nil
}

func (r *repositoryStore) pull(ctx context.Context, v v1alpha1.Version, digest v1alpha1.Digest) ([]byte, error) {
	entry, err := r.find(ctx, v, digest)
	if err != nil {
		return nil, err
	}
	d, err := r.archive(entry)
	if err != nil {
		return nil, err
	}
	archive, err := r.get(ctx, r, d)
	if err != nil {
		return nil, err
	}
	if err := verify(d.what, archive, digest); err != nil {
		return nil, err
	}
	return archive, nil
}

func (r *repositoryStore) indexAddress() string { return r.base.String() + "index.yaml" }

// entries returns what the index lists for the chart, which is never nothing.
func (r *repositoryStore) entries(ctx context.Context) ([]indexEntry, error) {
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

// find returns the index's entry with the digest, if one is given and listed,
// and otherwise its first entry for the version.
func (r *repositoryStore) find(ctx context.Context, v v1alpha1.Version, digest v1alpha1.Digest) (indexEntry, error) {
	entries, err := r.entries(ctx)
	if err != nil {
		return indexEntry{}, err
	}
	if i := slices.IndexFunc(entries, func(e indexEntry) bool { return digest != "" && e.digest() == digest }); i >= 0 {
		return entries[i], nil
	}
	listed := make([]v1alpha1.Version, len(entries))
	for i, entry := range entries {
		if version.Same(entry.Version, v) {
			return entry, nil
		}
		listed[i] = entry.Version
	}
	slices.SortFunc(listed, func(a, b v1alpha1.Version) int { return version.Compare(b, a) })
	return indexEntry{}, notFound("%s lists no version %s of %s: publish it, or use one of %s", r.indexAddress(), v, r.chart, message.List(listed, 5))
}

func (r *repositoryStore) archive(entry indexEntry) (download, error) {
	what := fmt.Sprintf("the archive of %s %s in %s", r.chart, entry.Version, r.base)
	if len(entry.URLs) == 0 {
		return download{}, invalid("%s has no URL: regenerate index.yaml", what)
	}
	u, err := r.base.Parse(entry.URLs[0])
	switch {
	case err == nil && u.Scheme == "oci":
		path, _, _ := strings.Cut(u.Path, ":")
		return download{}, invalid("%s is in an OCI registry: leave repository out, and set chart to oci://%s%s", what, u.Host, path)
	case err != nil || (u.Scheme != "https" && u.Scheme != "http"):
		return download{}, invalid("%s has a malformed URL: regenerate index.yaml", what)
	}
	return download{what: what, url: u.String(), header: undecoded, limit: MaxArchiveBytes}, nil
}
