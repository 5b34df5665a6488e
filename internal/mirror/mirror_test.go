package mirror

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func chartMirror(t *testing.T, name, clusters string, entries ...string) (m v1alpha1.ChartMirror) {
	t.Helper()
	if err := yaml.UnmarshalStrict(fmt.Appendf(nil, "{metadata: {name: %q}, spec: {clusters: {%s}, mirrors: [%s]}}", name, clusters, strings.Join(entries, ", ")), &m); err != nil {
		t.Fatal(err)
	}
	return m
}

func entry(source, mirror string, more ...string) string {
	return fmt.Sprintf("{source: %q, mirror: %q, %s}", source, mirror, strings.Join(more, ", "))
}

func addresses(mirrors []v1alpha1.OrderedMirror) (all []string) {
	for _, m := range mirrors {
		all = append(all, strings.TrimSpace(m.Repository+" "+m.Chart))
	}
	return all
}

func TestAddresses(t *testing.T) {
	for _, tc := range []struct{ repository, chart, source, mirror, want string }{
		{"", "oci://r.example/charts/hello", "oci://r.example/charts", "oci://m.example/x", "oci://m.example/x/hello"},
		{"", "oci://R.example/charts/hello", "oci://r.Example/", "oci://m.example/", "oci://m.example/charts/hello"},
		{"", "oci://r.example/charts/hello", "oci://r.example/charts/hello", "oci://m.example/hi", "oci://m.example/hi"},
		{"", "oci://r.example/charts-dev/hello", "oci://r.example/charts", "oci://m.example", ""},
		{"", "oci://r.example.org/hello", "oci://r.example", "oci://m.example", ""},
		{"", "oci://r.example:5000/hello", "oci://r.example", "oci://m.example", ""},
		{"", "oci://registry-1.docker.io/team/hello", "oci://docker.io/team", "oci://m.example", "oci://m.example/hello"},
		{"", "oci://docker.io/team/hello", "oci://index.docker.io", "oci://m.example", "oci://m.example/team/hello"},
		{"", "oci://r.example:443/hello", "oci://r.example", "oci://m.example:443", "oci://m.example:443/hello"},
		{"", "oci://r.example/hello", "oci://r.example", "oci://registry-1.docker.io/team", "oci://registry-1.docker.io/team/hello"},
		{"http://r.example", "hello", "http://r.example:80/index.yaml/", "https://m.example:443/", "https://m.example:443 hello"},
		{"", "oci://r.example/hello", "https://r.example", "https://m.example", ""},
		{"https://r.example:443/stable/index.yaml", "hello", "https://r.example", "https://m.example/helm", "https://m.example/helm/stable hello"},
		{"https://r.example/a%2Fb/", "hello", "https://r.example", "https://m.example", "https://m.example/a%2Fb hello"},
		{"https://r.example/stable", "hello", "https://r.example/stable", "oci://m.example/x", "oci://m.example/x/hello"},
		{"https://r.example/stable", "hello", "https://r.example/sta", "https://m.example", ""},
	} {
		chart := v1alpha1.ChartSource{Repository: tc.repository, Chart: tc.chart, PlainHTTP: true, SecretRef: &v1alpha1.PullSecretReference{}}
		got := For([]v1alpha1.ChartMirror{chartMirror(t, "m", "all: true", entry(tc.source, tc.mirror))}, "edge", nil, chart)
		if strings.Join(addresses(got), ",") != tc.want || (len(got) > 0 && (got[0].PlainHTTP || got[0].SecretRef != nil)) {
			t.Errorf("%+v gives %+v", tc, got)
		}
	}
}

func TestOrderAndSelection(t *testing.T) {
	const source = "oci://r.example"
	chart := v1alpha1.ChartSource{Chart: source + "/hello"}
	all := []v1alpha1.ChartMirror{
		chartMirror(t, "20-region", "all: true", entry(source, "oci://c"), entry(source, "oci://a")),
		chartMirror(t, "10-site", "labelSelector: {matchLabels: {kind: store}}", entry(source, "oci://b"), entry(chart.Chart, "oci://a/hello")),
		chartMirror(t, "00-other", "matchers: [{value: ship}]", entry(source, "oci://other")),
		chartMirror(t, "00-invalid", "placementRef: {namespace: a, name: a}", entry(source, "oci://invalid")),
	}
	labels := map[string]string{"kind": "store"}
	if got := addresses(For(all, "edge", labels, chart)); !slices.Equal(got, []string{"oci://b/hello", "oci://a/hello", "oci://c/hello"}) {
		t.Errorf("got %q", got)
	}
	for i := range v1alpha1.MaxMirrors {
		all = append(all, chartMirror(t, fmt.Sprint("3", i), "all: true", entry(source, fmt.Sprint("oci://more", i))))
	}
	if got := For(all, "edge", labels, chart); len(got) != v1alpha1.MaxMirrors {
		t.Errorf("got %q", addresses(got))
	}
}

func TestCheck(t *testing.T) {
	const all, derived = "all: true", "matchers: [{key: feature.open-cluster-management.io/addon-a, value: available}]"
	for _, tc := range []struct{ clusters, entry, want string }{
		{all, entry("http://r", "http://127.0.0.1:80"), ""},
		{all, entry("https://r", "http://m", "plainHTTP: true"), ""},
		{derived, entry("oci://r", "oci://m", "secretRef: {name: a}"), ""},
		{derived, entry("oci://r", "oci://m", "secretRef: {name: a, distribute: true}"), "cannot decide which get a Secret"},
		{"labelSelector: {}", entry("oci://r", "oci://m"), "all: true"},
		{"placementRef: {namespace: a, name: a}", entry("oci://r", "oci://m"), "use labels or names"},
		{`matchers: [{value: "(", isRegex: true}]`, entry("oci://r", "oci://m"), "matchers[0].value"},
		{all, entry("r.example/charts", "oci://m"), "mirrors[0].source: Invalid value: is no address"},
		{all, entry("oci://r", "oci://m/${{cluster.name}}"), "has an expression"},
		{all, entry("oci://r/charts\u200b", "oci://m"), "invisible character"},
		{all, entry("oci://r/charts\u00a0", "oci://m"), "invisible character"},
		{all, entry("oci://r/*", "oci://m"), "wildcard"},
		{all, entry("oci://r", "oci://ada:s3cret@m"), "name a Secret"},
		{all, entry("oci://r", "oci://m/a:1"), "tag or digest"},
		{all, entry("oci://r", "oci://m/A"), "lower case"},
		{all, entry("oci://r", "https://m"), "copy the charts to a registry"},
		{all, entry("https://r", "http://m"), "plainHTTP"},
		{all, entry("oci://r", "oci://R/"), "the source itself"},
	} {
		m := chartMirror(t, "m", tc.clusters, tc.entry)
		faults := Check(&m.Spec)
		if got := fmt.Sprint(faults.ToAggregate()); (len(faults) == 0) != (tc.want == "") || !strings.Contains(got, tc.want) || strings.Contains(got, "s3cret") {
			t.Errorf("%+v gives %s", tc, got)
		}
	}
}
