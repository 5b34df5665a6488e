package validate

import (
	_ "embed"
	"strings"
	"testing"
)

//go:embed testdata/profile.yaml
var profileFile string

func TestProfiles(t *testing.T) {
	const (
		name  = "${{ cluster.name }}"
		owner = "p.yaml:12 error spec.addOns[0].values.owner: "
		byRe  = "matchers: [{value: store-.*, isRegex: true}]"
	)
	first, _, _ := strings.Cut(profileFile, "---\n")
	for title, tc := range map[string]struct{ edits, want []string }{
		"none":                        {},
		"as Windows saves":            {edits: []string{"\n", "\r\n"}},
		"unknown version":             {[]string{"1.10.0", "1.9.0"}, []string{"p.yaml:10 error spec.addOns[0].version: hello has no release 1.9.0"}},
		"unquoted 1.10":               {[]string{"1.10.0", "1.10"}, []string{"p.yaml:10 error spec.addOns[0].version: is a number"}},
		"an expression for a version": {[]string{"1.10.0", name}, []string{"p.yaml:10 error spec.addOns[0].version: "}},
		"a Flux variable":             {[]string{"1.10.0", "${hello}"}, []string{"p.yaml:10 warning spec.addOns[0].version: is filled in later"}},
		"a bad expression":            {[]string{name, "${{cluster.nam}}"}, []string{owner + "${{ cluster.nam }}: undeclared"}},
		"a bad one in a patch":        {[]string{"int(", "itn("}, []string{"p.yaml:16 error spec.addOns[0].patches[0].patch.spec.replicas: "}},
		"a habit":                     {[]string{name, "${cluster.name}"}, []string{"p.yaml:12 warning spec.addOns[0].values.owner: ${cluster.name} is not filled in"}},
		"a secret":                    {[]string{"replicas: 3", "password: hunter2"}, []string{"p.yaml:22 error spec.addOns[0].overrides[0].values.password: looks like a secret"}},
		"bad waves":                   {[]string{"10%", "0"}, []string{"p.yaml:24 error spec.rollout.waves[0].maxConcurrency: "}},
		"broken YAML is no template":  {[]string{"    patches:", "\tpatches:"}, []string{"p.yaml:14 error : "}},
		"another profile's name":      {[]string{"profile: stores", "profile: shops"}, []string{"p.yaml:29 error spec.profile: there is no AddOnProfile shops"}},
		"no profile here":             {[]string{first, ""}, []string{"p.yaml:5 warning spec.profile: no AddOnProfile is here"}},
		"a pin of its own":            {[]string{"store-.*", "ea.*"}, []string{"f.yaml:1 warning metadata.name: the profile stores names hello too, for this cluster"}},
		"a pin that may be its own":   {[]string{byRe, "matchers: [{key: kind, value: store}]"}, []string{"f.yaml:1 warning metadata.name: the profile stores names hello too, and may"}},
		"a copy": {[]string{"{profile: stores}\n", "{profile: stores}\n---\n" + strings.Replace(first, "stores", "shops", 1)}, []string{
			"p.yaml:6 warning spec.clusters: the profile shops also has hello for the same clusters", "p.yaml:36 warning spec.clusters: the profile stores also",
		}},
	} {
		t.Run(title, func(t *testing.T) {
			wantProblems(t, check(t, map[string]string{"f.yaml": fleet, "p.yaml": strings.NewReplacer(tc.edits...).Replace(profileFile)}, "."), tc.want...)
		})
	}
}

func TestAnExpressionThatBreaksTheYAMLIsAnError(t *testing.T) {
	for _, values := range []string{"{owner: ${{ cluster.name }}}", "\n        a: ${{ true ? 'a' : 'b' }}"} {
		got := check(t, map[string]string{"p.yaml": strings.Replace(profileFile, "{replicas: 3}", values, 1)}, ".")
		if len(got) != 1 || !strings.Contains(got[0], " error ") || !strings.Contains(got[0], "An expression needs quotes") {
			t.Errorf("%s: %q", values, got)
		}
	}
}

func TestAProfileMayMeetAPinsRequirement(t *testing.T) {
	const head = "---\napiVersion: lifecycle.open-cluster-management.io/v1alpha1\n"
	app := head + "kind: AddOnRelease\nmetadata: {name: app}\nspec: {addOn: app, version: 1.0.0, helm: {chart: 'oci://r.example/c'}, requires: [{addOn: hello}]}\n" +
		head + "kind: AddOnPin\nmetadata: {namespace: store-1, name: app}\nspec: {desiredVersion: 1.0.0}\n"
	wantProblems(t, check(t, map[string]string{"f.yaml": fleet, "p.yaml": profileFile, "app.yaml": app}, "."))
	wantProblems(t, check(t, map[string]string{"f.yaml": fleet, "app.yaml": app}, "."), "app.yaml:10 warning spec.desiredVersion: app 1.0.0 requires hello")
}
