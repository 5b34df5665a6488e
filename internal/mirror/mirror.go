// Package mirror says which mirrors a cluster tries for a chart, and whether a ChartMirror is valid. It is pure.
package mirror

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/patch"
)

const ociScheme = "oci://"

// For returns the mirrors that a cluster tries for a chart: by the ChartMirrors' names, and then as each lists them.
// It leaves out repetitions, those beyond [v1alpha1.MaxMirrors], and any ChartMirror that [Check] refuses.
func For(all []v1alpha1.ChartMirror, cluster string, labels map[string]string, chart v1alpha1.ChartSource) (mirrors []v1alpha1.OrderedMirror) {
	byName := func(a, b v1alpha1.ChartMirror) int { return strings.Compare(a.Name, b.Name) }
	for _, one := range slices.SortedFunc(slices.Values(all), byName) {
		if !Covers(&one.Spec, chart) {
			continue
		}
		if clusters, faults := compile(&one.Spec); len(faults) > 0 || !clusters.Matches(cluster, labels) {
			continue
		}
		for _, entry := range one.Spec.Mirrors {
			next, matches := rewrite(entry, chart)
			if matches && !slices.ContainsFunc(mirrors, func(m v1alpha1.OrderedMirror) bool { return reflect.DeepEqual(m, next) }) {
				mirrors = append(mirrors, next)
			}
		}
	}
	return mirrors[:min(len(mirrors), v1alpha1.MaxMirrors)]
}

// Covers reports whether a ChartMirror has a mirror for a chart, on whichever clusters.
func Covers(spec *v1alpha1.ChartMirrorSpec, chart v1alpha1.ChartSource) bool {
	return slices.ContainsFunc(spec.Mirrors, func(entry v1alpha1.Mirror) bool {
		_, matches := rewrite(entry, chart)
		return matches
	})
}

// rewrite returns where a mirror has a chart, if its source matches. The chart's own credentials and plainHTTP are not carried over.
func rewrite(entry v1alpha1.Mirror, chart v1alpha1.ChartSource) (mirror v1alpha1.OrderedMirror, matches bool) {
	rest, matches := strings.CutPrefix(canonical(cmp.Or(chart.Repository, chart.Chart)), canonical(entry.Source))
	if !matches || (rest != "" && !strings.HasPrefix(rest, "/")) {
		return mirror, false
	}
	mirror = v1alpha1.OrderedMirror{PlainHTTP: entry.PlainHTTP, SecretRef: entry.SecretRef.DeepCopy()}
	switch address := trimmed(entry.Mirror) + rest; {
	case chart.Repository == "":
		mirror.Chart = address
	case strings.HasPrefix(address, ociScheme):
		mirror.Chart = address + "/" + chart.Chart
	default:
		mirror.Repository, mirror.Chart = address, chart.Chart
	}
	return mirror, true
}

// trimmed spells an address with its scheme and host in lower case, and without a final slash or index.yaml.
// It keeps the host's name and port, by which a Secret's logins are looked up.
func trimmed(address string) string {
	scheme, rest, _ := strings.Cut(address, "://")
	host, path, _ := strings.Cut(strings.TrimSuffix(strings.TrimRight(rest, "/"), "/index.yaml"), "/")
	return strings.TrimRight(strings.ToLower(scheme+"://"+host)+"/"+path, "/")
}

// canonical is equal for the spellings of one address: it also drops the scheme's own port, and gives Docker Hub one name.
func canonical(address string) string {
	scheme, rest, _ := strings.Cut(trimmed(address), "://")
	host, path, _ := strings.Cut(rest, "/")
	host = strings.TrimSuffix(host, defaultPorts[scheme])
	if scheme == "oci" {
		host = patch.RegistryHost(host)
	}
	return strings.TrimRight(scheme+"://"+host+"/"+path, "/")
}

var defaultPorts = map[string]string{"oci": ":443", "https": ":443", "http": ":80"}
