package patch

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

const web = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {app: web}, annotations: {tier: front}}
spec:
  replicas: 1
  template:
    spec:
      tolerations: [{key: old}]
      containers:
      - {name: web, image: "nginx:1", args: [a], env: [{name: A, value: "1"}, {name: B, value: "on"}], resources: {limits: {cpu: 100m, memory: 1}}}
      - {name: side, image: "quay.io/x/side:2", ports: [{containerPort: 53, protocol: TCP}, {containerPort: 53, protocol: UDP}]}
`

var deployments = &v1alpha1.PatchTarget{Kind: "Deployment"}

func object(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	o, err := objectOf(data)
	if err != nil {
		t.Fatal(err)
	}
	return o
}

func TestCheckNamesTheFieldTheCauseAndTheFix(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 9; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 10))
	}
	for name, c := range map[string]struct {
		target       *v1alpha1.PatchTarget
		patch, field string
		want         string
	}{
		"a whole object":            {nil, web, "", ""},
		"a leading separator":       {nil, "# why\n---" + web + "---\n", "", ""},
		"JSON text":                 {deployments, "{\n\t\"spec\": {\"a\": \"\\/\"}}", "", ""},
		"a JSON patch in flow YAML": {deployments, "[{op: remove, path: /spec/replicas}]", "", ""},
		"a null value":              {deployments, "[{op: add, path: /a, value: null}]", "", ""},
		"a file's name":             {deployments, "patch.yaml", "patch", "not the name of a file"},
		"only a comment":            {deployments, "# later", "patch", "is empty"},
		"no operations":             {deployments, "[]", "patch", "is empty"},
		"two documents":             {nil, web + "---" + web, "patch", "has 2 documents"},
		"a tab":                     {deployments, "spec:\n\treplicas: 1", "patch", "line 2 is indented with a tab"},
		"a repeated key":            {deployments, "spec: {}\nspec: {}", "patch", "again in line 2"},
		"a bomb":                    {deployments, bomb, "patch", "aliases expand"},
		"a bomb of text":            {deployments, "a: &a " + strings.Repeat("x", 9000) + "\nb: [" + strings.Repeat("*a,", 50) + "]", "patch", "256 KiB"},
		"deep nesting":              {deployments, strings.Repeat("{a: ", 5000) + strings.Repeat("}", 5000), "patch", "100 levels"},
		"an operation with no dash": {deployments, "op: remove\npath: /a", "patch", "Put a dash"},
		"an unknown op":             {deployments, "[{op: set, path: /a}]", "patch", "item 1 has no known op"},
		"a path with dots":          {deployments, "[{op: remove, path: spec.a}]", "patch", "starts with a slash"},
		"a move from nowhere":       {deployments, "[{op: move, path: /a}]", "patch", "has no from"},
		"no value":                  {deployments, "[{op: add, path: /a}]", "patch", "has no value"},
		"replace at the top":        {deployments, "$patch: replace", "patch", "under spec"},
		"an unknown directive":      {deployments, "spec: {a: [{$patch: remove}]}", "patch", "not delete, replace or merge"},
		"kubectl's directive":       {deployments, "spec: {$retainKeys: [a]}", "patch", "kustomize does not know"},
		"null metadata":             {deployments, "metadata:\nspec: {}", "patch", "not a mapping"},
		"a JSON patch for nothing":  {nil, "[{op: remove, path: /a}]", "target", "Add a target"},
		"a merge for nothing":       {nil, "kind: Deployment", "target", "metadata.name"},
		"a glob":                    {&v1alpha1.PatchTarget{Name: "*-web"}, "spec: {}", "target.name", ".* stands for any text"},
		"unbalanced brackets":       {&v1alpha1.PatchTarget{Kind: "a)|(b"}, "spec: {}", "target.kind", "regular expression"},
		"a selector as YAML":        {&v1alpha1.PatchTarget{LabelSelector: "app: web"}, "spec: {}", "target.labelSelector", "such as app=web"},
	} {
		t.Run(name, func(t *testing.T) {
			errs := Check(v1alpha1.Patches{{Target: c.target, Patch: c.patch}}, field.NewPath("patches"))
			if len(errs) != min(len(c.want), 1) || (len(errs) > 0 && (errs[0].Field != "patches[0]."+c.field || !strings.Contains(errs[0].Detail, c.want))) {
				t.Errorf("got %v, want %q at %q", errs, c.want, c.field)
			}
		})
	}
}

func TestPatchesGiveWhatKustomizeGives(t *testing.T) {
	const head = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\n"
	pod := func(spec string) string { return head + "spec: {template: {spec: " + spec + "}}" }
	for name, patches := range map[string]v1alpha1.Patches{
		"its own name":        {{Patch: head + "spec: {replicas: 3}"}},
		"a list is replaced":  {{Patch: pod("{tolerations: [{key: new}]}")}},
		"containers merge":    {{Patch: pod(`{containers: [{name: web, env: [{name: C, value: "yes"}, {name: A, value: "2"}]}]}`)}},
		"the second of two":   {{Patch: pod("{containers: [{name: side, args: [b]}]}")}},
		"types change":        {{Patch: pod("{containers: [{name: web, resources: {limits: {cpu: 2, memory: 1Gi}}}]}")}},
		"an item is deleted":  {{Patch: pod("{containers: [{name: side, $patch: delete}]}")}},
		"a list's directive":  {{Patch: pod("{containers: [{$patch: replace}, {name: only, image: a}], volumes: []}")}},
		"a whole float":       {{Patch: head + "spec: {replicas: 2.0}"}},
		"null deletes":        {{Patch: head + "spec: {replicas: null}"}},
		"a part is replaced":  {{Patch: head + "spec: {$patch: replace, paused: true}"}},
		"the name is ignored": {{Target: deployments, Patch: "apiVersion: v1\nkind: Any\nmetadata: {name: any, namespace: x, labels: {a: b}}"}},
		"operations":          {{Target: deployments, Patch: "- {op: add, path: /spec/template/spec/containers/0/args/-, value: b}\n- {op: remove, path: /spec/replicas}"}},
		"replace adds a key":  {{Target: deployments, Patch: "- {op: replace, path: /spec/paused, value: true}"}},
		"both names count": {
			{Target: deployments, Patch: "- {op: replace, path: /metadata/name, value: www}"},
			{Target: &v1alpha1.PatchTarget{Name: "web"}, Patch: "- {op: add, path: /spec/a, value: 1}"},
			{Target: &v1alpha1.PatchTarget{Name: "www"}, Patch: "- {op: add, path: /spec/b, value: 1}"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			files := filesys.MakeFsInMemory()
			kustomization, _ := yaml.Marshal(map[string]any{"resources": []string{"web.yaml"}, "patches": patches})
			_, _ = files.WriteFile("/web.yaml", []byte(web)), files.WriteFile("/kustomization.yaml", kustomization)
			built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(files, "/")
			if err != nil {
				t.Fatal(err)
			}
			text, _ := built.AsYaml()
			given, patcher := object(t, web), NewPatcher(Set{Patches: patches})
			if got := patcher.Apply(given, "apps"); !reflect.DeepEqual(got, object(t, string(text))) || got == given {
				t.Errorf("got %v with %v, want\n%s", got, patcher.Outcomes(), text)
			}
			if !reflect.DeepEqual(given, object(t, web)) {
				t.Error("the given object was changed")
			}
		})
	}
}

func TestTargets(t *testing.T) {
	for target, want := range map[v1alpha1.PatchTarget]bool{
		{}: true, {Group: "apps", Version: "v1", Kind: "Deployment|Job"}: true, {Name: "w.*", Namespace: "apps"}: true,
		{LabelSelector: "app in (web)", AnnotationSelector: "tier"}: true,
		{Name: "we"}: false, {Namespace: "default"}: false, {Group: "batch"}: false, {Version: "v2"}: false,
		{LabelSelector: "tier"}: false, {AnnotationSelector: "tier=back"}: false,
	} {
		patcher := NewPatcher(Set{Patches: v1alpha1.Patches{{Target: &target, Patch: "$patch: delete"}}})
		if deleted := patcher.Apply(object(t, web), "apps") == nil; deleted != want || patcher.Outcomes()[0].Matched != want {
			t.Errorf("%+v: deleted is %t, with %v", target, deleted, patcher.Outcomes())
		}
	}
	for own, want := range map[string]bool{
		"metadata: {name: web}": true, "metadata: {name: web, namespace: apps}": true, "metadata: {name: web, namespace: b}": false,
		"metadata: {name: w.b}": false, "metadata: {name: web}\napiVersion: v1": false,
	} {
		patcher := NewPatcher(Set{Patches: v1alpha1.Patches{{Patch: "kind: Deployment\n" + own}}})
		given := object(t, web)
		if patcher.Apply(given, "apps") != given || patcher.Outcomes()[0].Matched != want {
			t.Errorf("%s: got %v", own, patcher.Outcomes())
		}
	}
}

func TestValuesKeepTheirTypesAndDigits(t *testing.T) {
	const spec = `{big: 9007199254740993, word: "no", date: "2027-01-01", octal: "010", text: " a\n\tb \n\n", half: 0.5, empty: {}, none: [], swap: %s}`
	const head = "apiVersion: example.com/v1\nkind: Thing\nmetadata: {name: a}\nspec: "
	for _, patch := range []string{`spec: {swap: "on"}`, `[{op: replace, path: /spec/swap, value: "on"}]`} {
		got := NewPatcher(Set{Patches: v1alpha1.Patches{{Target: &v1alpha1.PatchTarget{}, Patch: patch}}}).Apply(object(t, head+fmt.Sprintf(spec, "1")), "")
		if want := object(t, head+fmt.Sprintf(spec, `"on"`)); !reflect.DeepEqual(got, want) {
			t.Errorf("%s gives %v, want %v", patch, got, want)
		}
	}
}

func TestAPatchThatCannotBeAppliedSaysWhyAndQuotesNothing(t *testing.T) {
	var doubling string
	for i := range 40 {
		doubling += fmt.Sprintf("- {op: copy, from: /spec, path: /spec/c%d}\n", i)
	}
	for patch, want := range map[string]string{
		"[{op: add, path: /spec/a, value: 1}, {op: add, path: /spec/x/y, value: 1}]": "in Deployment web, operation 2 (add /spec/x/y) names a place that the object lacks",
		"[{op: test, path: /spec/replicas, value: 2}]":                               "finds another value",
		"[{op: remove, path: /kind}]":                                                "without its apiVersion, kind or name",
		"spec: {template: {spec: {containers: {name: web}}}}":                        "its shape does not fit",
		"spec: {template: {spec: {containers: [{image: other}]}}}":                   "its shape does not fit",
		"spec: {template: [a]}":                                                      "its shape does not fit",
		doubling:                                                                     "more than 3 MiB",
		"patch.yaml":                                                                 "is neither",
	} {
		given, patcher := object(t, web), NewPatcher(Set{Patches: v1alpha1.Patches{{Target: deployments, Patch: patch}}})
		got := patcher.Apply(given, "apps")
		if err := patcher.Outcomes()[0].Err; got != given || err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "nginx") {
			t.Errorf("%.60s: got %v and %.300v, want %q", patch, err, fmt.Sprint(got), want)
		}
	}
}

func TestImages(t *testing.T) {
	const digest = "@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
	rules := []v1alpha1.ImageRewrite{
		{From: "docker.io/bitnami", To: "m.example/legacy/"}, {From: "index.docker.io", To: "m.example:5000/docker"},
		{From: "quay.io/jet", To: "m.example/jet"}, {From: "own.example", To: "own.example/cache"},
		{From: "ghcr.io/a/b", To: "m.example"}, {From: "localhost:5000/deep", To: "localhost:5000"},
	}
	if errs := CheckImages(rules, nil); len(errs) > 0 {
		t.Fatal(errs)
	}
	for image, want := range map[string]string{
		"nginx:1": "m.example:5000/docker/library/nginx:1", "docker.io/nginx": "m.example:5000/docker/library/nginx",
		"grafana/grafana:1" + digest: "m.example:5000/docker/grafana/grafana:1" + digest, "registry-1.docker.io/bitnami/redis" + digest: "m.example/legacy/redis" + digest,
		"Quay.io/jet/a:1": "m.example/jet/a:1", "own.example/a": "own.example/cache/a", "ghcr.io/a/b:1": "m.example/b:1",
		"localhost:5000/deep/a:1": "localhost:5000/a:1",
		"quay.io/jetstack/a:1":    "", "own.example:5000/a": "", "auto": "", "$(IMAGE)": "", "": "",
	} {
		if want == "" {
			want = image
		}
		if got := rewriteImage(image, rules); got != want || rewriteImage(got, rules) != got {
			t.Errorf("%q gives %q and then %q, want %q", image, got, rewriteImage(got, rules), want)
		}
	}

	const thing = `{apiVersion: example.com/v1, kind: Thing, metadata: {name: a}, spec: {image: a, pools: [{pod: {
  containers: [{image: %[1]sa, args: [a]}, odd], initContainers: [{image: %[1]sa}], ephemeralContainers: [{image: %[1]sa}], volumes: [{image: {reference: %[1]sa}}, {name: a}]}}]}}`
	patched := Set{Images: []v1alpha1.ImageRewrite{{From: "docker.io", To: "m.example"}}, Patches: v1alpha1.Patches{
		{Target: &v1alpha1.PatchTarget{}, Patch: "[{op: replace, path: /spec/pools/0/pod/initContainers, value: [{image: a}]}]"},
	}}
	if got := NewPatcher(patched).Apply(object(t, fmt.Sprintf(thing, "")), ""); !reflect.DeepEqual(got, object(t, fmt.Sprintf(thing, "m.example/library/"))) {
		t.Errorf("got %v", got)
	}

	for from, want := range map[string]string{
		"https://quay.io": "no scheme", "quay.io/a:1": "no scheme, tag", "*.io": "wildcard", "bitnami": "write docker.io/bitnami", "docker.io/a": "never applies",
	} {
		errs := CheckImages([]v1alpha1.ImageRewrite{rules[1], {From: from, To: "m.example"}}, field.NewPath("images"))
		if len(errs) != 1 || errs[0].Field != "images[1].from" || !strings.Contains(errs[0].Detail, want) {
			t.Errorf("%s: got %v, want %q", from, errs, want)
		}
	}
}

func TestDropped(t *testing.T) {
	set := func(from string, patches ...string) Set {
		s := Set{Images: []v1alpha1.ImageRewrite{{From: from, To: "m.example"}}}
		for _, patch := range patches {
			s.Patches = append(s.Patches, v1alpha1.Patch{Target: deployments, Patch: patch})
		}
		return s
	}
	before := set("quay.io/a", "spec: {replicas: 2}", "spec: {containers: [{name: a, image: b}]}")
	for name, c := range map[string]struct {
		next Set
		want []string
	}{
		"the same":                 {before, nil},
		"joined, with new values":  {set("quay.io", "{kind: Deployment, spec: {replicas: 3, containers: [{name: a, image: c}]}}"), nil},
		"another field of an item": {set("quay.io/a", "[{op: add, path: /spec/replicas, value: 1}]", "spec: {containers: [{name: a, args: []}]}"), []string{"patch 2 (kind Deployment)"}},
		"nothing":                  {Set{}, []string{"patch 1 (kind Deployment)", "patch 2 (kind Deployment)", "the rewriting of images from quay.io/a"}},
	} {
		if got := Dropped(before, c.next); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestParseFile(t *testing.T) {
	const entry = "- target: {kind: Deployment}\n  patch: |\n    spec: {replicas: 2}\n"
	for text, want := range map[string]string{
		entry: "", "patches:\n" + entry: "", `[{"target": {"kind": "Deployment"}, "patch": "spec: {replicas: 2}\n"}]`: "",
		"": "must hold one list", web: "must hold one list", "namePrefix: a\npatches:\n" + entry: "must hold one list",
		"- path: patch.yaml": "a path is not followed", "- patch: {spec: {}}": "Write patch: |",
		entry + "  options: {}": `unknown field "options"`, entry + "  patch: again": "line 4 repeats",
		entry + "- patch: 'spec: {}'": "patches[1].target: Required",
	} {
		got, err := ParseFile([]byte(text))
		switch {
		case want == "" && (err != nil || !reflect.DeepEqual(got, v1alpha1.Patches{{Target: deployments, Patch: "spec: {replicas: 2}\n"}})):
			t.Errorf("%q: got %v, %v", text, got, err)
		case want != "" && (err == nil || !strings.Contains(err.Error(), want)):
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestSameResult(t *testing.T) {
	pod := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": "Pod", "metadata": map[string]any{"name": "web"},
		"spec": map[string]any{"priority": int64(1), "containers": []any{map[string]any{"name": "web", "image": "nginx"}}},
	}}
	of := func(text string) Set {
		return Set{Patches: v1alpha1.Patches{{Target: &v1alpha1.PatchTarget{Kind: "Pod"}, Patch: text}}}
	}
	mirror := func(from string) Set { return Set{Images: []v1alpha1.ImageRewrite{{From: from, To: "mirror.example"}}} }
	for name, c := range map[string]struct {
		a, b Set
		want bool
	}{
		"a rule that fits nothing":     {Set{}, mirror("quay.io"), true},
		"a rule that fits":             {Set{}, mirror("docker.io"), false},
		"a value that the chart has":   {Set{}, of("spec: {priority: 1}"), true},
		"another spelling":             {of("spec: {priority: 2}"), of("[{op: replace, path: /spec/priority, value: 2}]"), true},
		"the removal of a patch":       {of("spec: {priority: 2}"), Set{}, false},
		"a deletion":                   {Set{}, of("$patch: delete"), false},
		"a patch that does not fit it": {Set{}, of("[{op: remove, path: /spec/a}]"), false},
	} {
		if got := SameResult(c.a, c.b, []*unstructured.Unstructured{pod}); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestAKlusterletsImagesAreRewritten(t *testing.T) {
	spec := map[string]any{"imagePullSpec": "quay.io/a:1", "registrationImagePullSpec": "quay.io/a:1", "workImagePullSpec": "quay.io/a:1"}
	rewriteImages(map[string]any{"kind": "Klusterlet", "spec": spec}, []v1alpha1.ImageRewrite{{From: "quay.io", To: "m.example"}})
	for field, image := range spec {
		if image != "m.example/a:1" {
			t.Errorf("%s is %s", field, image)
		}
	}
}
