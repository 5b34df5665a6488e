package mirror

import (
	"net/url"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/loopback"
	"github.com/pinion-fleet/pinion/internal/selector"
)

// Check returns what is wrong with a ChartMirror. No fault quotes an address, which may hold a password.
func Check(spec *v1alpha1.ChartMirrorSpec) field.ErrorList {
	_, faults := compile(spec)
	return faults
}

func compile(spec *v1alpha1.ChartMirrorSpec) (selector.Selector, field.ErrorList) {
	path := field.NewPath("spec", "clusters")
	clusters, faults := selector.Compile(&spec.Clusters, path)
	labels := spec.Clusters.LabelSelector
	switch {
	case spec.Clusters.PlacementRef != nil:
		faults = append(faults, field.Forbidden(path.Child("placementRef"),
			"a ChartMirror cannot select by Placement, which drops unreachable clusters and may choose by what clusters report of themselves: use labels or names"))
	case !spec.Clusters.All && len(spec.Clusters.Matchers) == 0 && (labels == nil || len(labels.MatchLabels)+len(labels.MatchExpressions) == 0):
		faults = append(faults, field.Required(path, "give labelSelector or matchers, or write all: true"))
	case slices.ContainsFunc(spec.Mirrors, func(m v1alpha1.Mirror) bool { return m.SecretRef != nil && m.SecretRef.Distribute }):
		faults = append(faults, selector.CheckGuardsSecrets(&spec.Clusters, path)...)
	}
	for i, entry := range spec.Mirrors {
		if name, problem := problemOf(entry); problem != "" {
			faults = append(faults, field.Invalid(field.NewPath("spec", "mirrors").Index(i).Child(name), field.OmitValueType{}, problem))
		}
	}
	return clusters, faults
}

// problemOf returns an entry's first problem, or "", and the name of its field.
func problemOf(entry v1alpha1.Mirror) (name, problem string) {
	source, problem := parse(entry.Source)
	if problem != "" {
		return "source", problem
	}
	mirror, problem := parse(entry.Mirror)
	switch {
	case problem != "":
	case source.Scheme == "oci" && mirror.Scheme != "oci":
		problem = "a chart repository lacks the manifest that the digest of a registry's chart names: copy the charts to a registry, and write oci://HOST/PATH"
	case mirror.Scheme == "http" && !entry.PlainHTTP && !loopback.Is(mirror.Hostname()):
		problem = "would be reached over plain HTTP: serve it over HTTPS, or allow that with plainHTTP"
	case canonical(entry.Source) == canonical(entry.Mirror):
		problem = "is the source itself, which is always tried last: give another address, or remove the entry"
	}
	return "mirror", problem
}

func parse(address string) (u *url.URL, problem string) {
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Hostname() == "" || !slices.Contains([]string{"oci", "https", "http"}, u.Scheme):
		return nil, "is no address of a registry or a chart repository: write oci://HOST/PATH or https://HOST/PATH"
	case u.User != nil || strings.ContainsAny(address, "?#"):
		return nil, "holds credentials, a query or a fragment: leave that out, and name a Secret in secretRef"
	case strings.ContainsAny(address, "{}"):
		return nil, "has an expression, which a ChartMirror does not work out: write one ChartMirror for each address"
	case strings.ContainsFunc(address, func(r rune) bool { return !unicode.IsPrint(r) }):
		return nil, "has an invisible character, as text copied from a page may: type it again"
	case strings.ContainsAny(address, "* ") || strings.Contains(u.Path, "//") || strings.Contains(u.Path+"/", "/../"):
		return nil, "has a wildcard, a space, or an empty or .. part: write a plain prefix, which covers every path under it"
	case u.Scheme == "oci" && strings.ContainsAny(u.Path, ":@"):
		return nil, "has a tag or digest: leave it out, since a mirror serves every version"
	case u.Scheme == "oci" && u.Path != strings.ToLower(u.Path):
		return nil, "has capitals in its path, which no registry allows: write it in lower case"
	}
	return u, ""
}
