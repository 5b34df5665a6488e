package expr

import (
	"encoding/json"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
)

var store = ClusterOf(&clusterv1.ManagedCluster{
	ObjectMeta: metav1.ObjectMeta{
		Name:        "store-7",
		Labels:      map[string]string{"region": "eu", "size": "3", "store-id": "007", "on": "true", "a": "", "z": ""},
		Annotations: map[string]string{"note": "x: [1]\n${{ cluster.name }}"},
	},
	Status: clusterv1.ManagedClusterStatus{
		Version:       clusterv1.ManagedClusterVersion{Kubernetes: "v1.33.1"},
		ClusterClaims: []clusterv1.ManagedClusterClaim{{Name: "platform.example/zone", Value: "b"}},
	},
})

func jsonOf(t *testing.T, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestResults(t *testing.T) {
	for text, want := range map[string]string{
		"":      `""`,
		"plain": `"plain"`,

		// An expression that is the whole text keeps its type.
		"${{ cluster.name }}":                    `"store-7"`,
		"${{cluster.labels['store-id']}}":        `"007"`,
		"${{ cluster.labels.on }}":               `"true"`,
		"${{ int(cluster.labels.size) * 2 }}":    `6`,
		"${{ 9007199254740993 }}":                `9007199254740993`,
		"${{ 0.5 }}":                             `0.5`,
		"${{ has(cluster.labels.gpu) }}":         `false`,
		"${{ null }}":                            `null`,
		"${{ [] }}":                              `[]`,
		"${{ [cluster.name, 1] }}":               `["store-7",1]`,
		"${{ {'a': {'b': 1}} }}":                 `{"a":{"b":1}}`,
		"${{ {'a': {'b': 1}}}}":                  `{"a":{"b":1}}`,
		"${{ cluster.claims }}":                  `{"platform.example/zone":"b"}`,
		"${{\n  cluster.kubernetesVersion\n}}":   `"v1.33.1"`,
		"${{ cluster.labels.?gpu.orValue('') }}": `""`,

		// Anything around it makes a text.
		" ${{ 1 }}":                  `" 1"`,
		"${{ 1 }}${{ true }}":        `"1true"`,
		"${{ 2500000.0 }}Mi":         `"2500000Mi"`,
		"${{ cluster.name }}.shop}}": `"store-7.shop}}"`,

		"$${{ cluster.name }}":                   `"${{ cluster.name }}"`,
		"$${{ no end":                            `"${{ no end"`,
		"$${{ a }} ${{ cluster.labels.region }}": `"${{ a }} eu"`,
		"$$ ${a} {{ .Release.Name }} $":          `"$$ ${a} {{ .Release.Name }} $"`,
		"${{ '}}' + cluster.name }}":             `"}}store-7"`,
		"${{ '${{' }}":                           `"${{"`,

		// A result is neither YAML nor another expression.
		"${{ cluster.annotations.note }}": `"x: [1]\n${{ cluster.name }}"`,

		"${{ cluster.labels.map(k, k) }}":                                `["a","on","region","size","store-id","z"]`,
		"${{ cluster.labels.filter(k, k < 'r').map(k, {'name': k}) }}":   `[{"name":"a"},{"name":"on"}]`,
		"${{ [cluster.labels, cluster.claims].map(m, m.map(k, k)[0]) }}": `["a","platform.example/zone"]`,
		"${{ '%s'.format([{'d': 1, 'c': 2, 'b': 3, 'a': 4, 'e': 5}]) }}": `"{a: 4, b: 3, c: 2, d: 1, e: 5}"`,
	} {
		template, err := Parse(text)
		if err != nil {
			t.Errorf("%q: %v", text, err)
			continue
		}
		// Go's maps have another order each time.
		for range 10 {
			if value, err := template.Value(store); err != nil || jsonOf(t, value) != want {
				t.Errorf("%q gives %s (%v), want %s", text, jsonOf(t, value), err, want)
				break
			}
		}
	}
}

func TestWhatDoesNotCompile(t *testing.T) {
	for text, want := range map[string]string{
		"${{ cluster.name":                              "has no }}",
		"${{ cluster.name }":                            "has no }}",
		"${{ }}":                                        "write $${{",
		"${{ .Cluster.Name }}":                          "An expression sees cluster.name",
		"${{ cluster.nam }}":                            "An expression sees cluster.name",
		"${{ secrets.TOKEN }}":                          "undeclared reference to 'secrets'",
		"${{ cluster.labels.store-id }}":                "cluster.labels['store-id']",
		"${{ cluster.name + 1 }}":                       "no matching overload",
		"ok ${{ 1 }} ${{ 1 + }}":                        "${{ 1 + }}: Syntax error",
		"${{ {'a': 1, 'b': 2}.map(k, k) }}":             "no order",
		"${{ [{'a': 1, 'b': 2}].map(m, m.map(k, k)) }}": "no order",
		"${{ (true ? {'a': 1} : {'b': 2}).map(k, k) }}": "no order",
		"${{ dyn({'a': 1, 'b': 2}).map(k, k) }}":        "no order",

		"${{ '" + strings.Repeat("x", MaxLength) + "' }}": "within 1024 characters",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: %v, want %q", text, err, want)
		}
	}
}

func TestWhatFailsForACluster(t *testing.T) {
	const ten = "[0,1,2,3,4,5,6,7,8,9]"
	unreported := ClusterOf(&clusterv1.ManagedCluster{})
	for text, want := range map[string]string{
		"${{ cluster.labels.region }}":     "no such key: region. Give the cluster what it lacks",
		"a${{ cluster.claims['a.b'] }}":    "no such key: a.b. Give the cluster what it lacks",
		"${{ cluster.kubernetesVersion }}": "has not reported",
		"${{ cluster.labels.?region }}":    "orValue()",
		"${{ 1 / 0 }}":                     "division by zero",
		"${{ 1.0 / 0.0 }}":                 "not a finite number",
		"${{ {1: 2} }}":                    "key that is no text",
		"${{ [b'a'] }}":                    "of the type bytes",
		"a${{ [1] }}":                      "cannot be part of a text",
		"a${{ null }}":                     "cannot be part of a text",

		"${{ " + strings.Repeat(ten+".map(x, ", 6) + "1" + strings.Repeat(")", 6) + " }}":   "costs more than the limit",
		"${{ 'a'" + strings.Repeat(".replace('a', 'aaaaaaaaaa')", 7) + " }}":                "costs more than the limit",
		"${{ ['aaaaaaaaaa']" + strings.Repeat(".map(s, s+s+s+s+s+s+s+s+s+s)", 6) + "[0] }}": "costs more than the limit",
		"${{ [1]" + strings.Repeat(".map(l, [l,l,l,l,l,l,l,l,l,l])", 6) + " }}":             "is larger than",
	} {
		template, err := Parse(text)
		if err == nil {
			_, err = template.Value(unreported)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v, want %q", text, err, want)
		}
	}
}

func TestTrees(t *testing.T) {
	for name, tc := range map[string]struct{ tree, want string }{
		"constants stay":    {`{"a":[1,null,{}],"b":[]}`, `{"a":[1,null,{}],"b":[]}`},
		"keys and items":    {`{"${{ cluster.name }}":["${{ 1 }}",null],"b":"$${{"}`, `{"b":"${{","store-7":[1,null]}`},
		"a missing key":     {`{"a":[{"b":"${{ cluster.labels.gpu }}"}]}`, "values.a[0].b: ${{ cluster.labels.gpu }}: no such key"},
		"a key twice":       {`{"${{ 'a' }}":1,"a":2}`, `values would have the key "a" twice`},
		"a fault":           {`{"a":[0,"${{ nam }}"]}`, "values.a[1]: Invalid value: ${{ nam }}"},
		"the budget":        {`["${{ 1 }}${{ 2 }}","$${{","${{ 3 }}"]`, `["12","${{",3]`},
		"beyond the budget": {`["${{ 1 }}${{ 2 }}","${{ 3 }}","${{ 4 }}","${{ 5 }}"]`, "values[2]: Invalid value: is past the limit"},
	} {
		var value any
		if err := json.Unmarshal([]byte(tc.tree), &value); err != nil {
			t.Fatal(err)
		}
		parser := Parser{Budget: 3}
		tree := parser.Tree(value, field.NewPath("values"))
		result, err := tree.Value(store)
		got := jsonOf(t, result)
		if len(parser.Faults) > 0 {
			err = parser.Faults.ToAggregate()
		}
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, tc.want) {
			t.Errorf("%s: %s, want %s", name, got, tc.want)
		}
	}
}

func TestMisspelt(t *testing.T) {
	for typed, want := range map[string]string{
		"{{ .Cluster.Name }}":                             "cluster.name",
		"{{- .Cluster.metadata.name | quote -}}":          "cluster.name",
		"{{ .ManagedClusterName }}":                       "cluster.name",
		"{{cluster.name}}":                                "cluster.name",
		"${cluster.name}":                                 "cluster.name",
		"${CLUSTER_NAME}":                                 "cluster.name",
		"${ .ClusterName }":                               "cluster.name",
		"${ .ClusterLabels.env }":                         "cluster.labels.env",
		"{{ .Cluster.Labels.region | upper }}":            "cluster.labels.region",
		"${cluster.labels.store-id}":                      "cluster.labels['store-id']",
		`{{ index .Cluster.metadata.annotations "a/b" }}`: "cluster.annotations['a/b']",
		"{{ .ClusterȺȺȺȺȺȺ.labels.a }}":                   "cluster.labels.a",

		"{{ .Release.Name }}": "", "{{ .Values.cluster.name }}": "", `{{ include "cluster.name" . }}`: "",
		"{{ .CommonLabels.cluster }}": "", "{{ $labels.cluster }}": "", "{{cluster}}": "", "{{ cluster_name }}": "",
		"${cluster}": "", "${cluster:regex}": "", "${clusters}": "", "${HOME}": "",
		"${{ cluster.name }}": "", "$${{ cluster.name }}": "",
	} {
		wantTyped, wantMeant := typed, "${{ "+want+" }}"
		if want == "" {
			wantTyped, wantMeant = "", ""
		}
		for _, text := range []string{typed, "a." + typed + ".b"} {
			if found, meant := Misspelt(text); found != wantTyped || meant != wantMeant {
				t.Errorf("%q has %q for %q, want %q", text, found, meant, wantMeant)
			}
		}
	}
}

func FuzzTemplate(f *testing.F) {
	for _, seed := range []string{
		"a${{ cluster.name }}b", "$$${{", "${{ '}}' }}}}", "${{ {'a': [1.5]} }}", "${{ cluster.labels.map(k, k) }}", "${{ // }}\n1 }}", "{{ .ClusterȺ.labels.a }}", "${cluster.claims.1}",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		escaped, err := Parse(strings.ReplaceAll(text, opening, "$"+opening))
		if back, _ := escaped.Text(store); err != nil || back != text {
			t.Errorf("escaped, it gives %q (%v)", back, err)
		}
		if typed, _ := Misspelt(text); !strings.Contains(text, typed) {
			t.Errorf("it does not have %q", typed)
		}
		if template, err := Parse(text); err == nil {
			first, _ := template.Value(store)
			if second, _ := template.Value(store); jsonOf(t, first) != jsonOf(t, second) {
				t.Errorf("it gives %v, and then %v", first, second)
			}
		}
	})
}
