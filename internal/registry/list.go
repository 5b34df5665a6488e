package registry

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/version"
)

// Limits on a listing.
const (
	maxTagPages     = 1000
	maxTags         = 100_000
	maxTagPageBytes = 4 << 20
	// maxVersionLength is that of an OCI tag, and of a version in the API.
	maxVersionLength = 128
)

// List returns the versions that a source has now, each once and in its
// canonical spelling, highest first. It ignores tags that are not versions, and
// never returns part of a list.
func (c *Client) List(ctx context.Context, source v1alpha1.ChartSource, creds Credentials) ([]v1alpha1.Version, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	s, err := c.open(ctx, source, creds)
	if err != nil {
		return nil, err
	}
	defer s.close()
	names, err := s.list(ctx)
	if err != nil {
		return nil, err
	}
	var versions []v1alpha1.Version
	for _, name := range names {
		if v, err := version.Parse(name); err == nil && len(v) <= maxVersionLength {
			versions = append(versions, v)
		}
	}
	version.Sort(versions)
	slices.Reverse(versions)
	return slices.Compact(versions), nil
}

func (r *repositoryStore) list(ctx context.Context) ([]string, error) {
	entries, err := r.client.indexes.refresh(ctx, r)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = string(entry.Version)
	}
	return names, err
}

func (o *ociStore) list(ctx context.Context) ([]string, error) {
	what := "the tag list of " + o.address
	endless := invalid("%s does not end within %d pages and %d tags: check that server, or delete old tags", what, maxTagPages, maxTags)
	var names []string
	address := o.url("tags", "list?n=1000")
	for seen := map[string]bool{}; address != ""; {
		if seen[address] || len(seen) == maxTagPages {
			return nil, endless
		}
		seen[address] = true
		data, header, err := o.getWithHeader(ctx, o.authorized, download{what: what, url: address, limit: maxTagPageBytes})
		if err != nil {
			return nil, err
		}
		var page struct {
			Tags []string `json:"tags"`
		}
		if json.Unmarshal(data, &page) != nil {
			return nil, invalid("%s is malformed: check that the address is an OCI registry's", what)
		}
		for _, tag := range page.Tags {
			if len(tag) <= maxVersionLength {
				names = append(names, strings.ReplaceAll(tag, "_", "+"))
			}
		}
		if len(names) > maxTags {
			return nil, endless
		}
		if address, err = nextPage(what, address, header); err != nil {
			return nil, err
		}
	}
	return names, nil
}

var nextLink = regexp.MustCompile(`(?i)<([^>]*)>[^<]*;\s*rel="?next\b`)

// nextPage returns the address that a page's Link header leads to, or "" for the last page.
func nextPage(what, address string, header http.Header) (string, error) {
	link := nextLink.FindStringSubmatch(strings.Join(header.Values("Link"), ","))
	if link == nil {
		return "", nil
	}
	if page, err := url.Parse(address); err == nil {
		if next, err := page.Parse(link[1]); err == nil {
			// A registry behind a proxy may name another scheme or host than the one it is reached by.
			next.Scheme, next.User, next.Host = page.Scheme, nil, page.Host
			return next.String(), nil
		}
	}
	return "", invalid("%s has a malformed link to its next page: check that server", what)
}
