package values_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/pinion-fleet/pinion/internal/values"
	"github.com/pinion-fleet/pinion/test/pintest"
)

func TestSecretsInEachKind(t *testing.T) {
	const (
		secret = "values: {db: {password: hunter2}}"
		given  = "profile: {layers: [{" + secret + "}]}"
	)
	for _, tc := range []struct {
		kind, object string
		want         []string
	}{
		{"AddOnProfile", "spec: {addOns: [{}, {" + secret + ", overrides: [{" + secret + "}]}]}", []string{"spec.addOns[1].values [db.password]", "spec.addOns[1].overrides[0].values [db.password]"}},
		{"AddOnProfile", "metadata: {annotations: {OURS/not-secret: db.password}}, spec: {addOns: [{" + secret + "}]}", nil},
		{"AddOnProfile", `spec: {addOns: [{values: {token: "${{\n cluster.name }}\n", a: "${{ {'password': cluster.name, 'b': 1} }}", b: "${{ cluster.labels.token=='a' }}"}}]}`, nil},
		{"AddOnProfile", `spec: {addOns: [{values: {a: "${{ 'glpat-aaaaaaaaaaaaaaaaaaaa' }}", b: "${{ 1 }}\npassword=hunter2\n${{ 2 }}"}}]}`, []string{"spec.addOns[0].values [a b]"}},
		{"AddOnRollout", "spec: {targets: [{" + secret + "}], draft: {addOns: [{" + secret + "}]}}", []string{"spec.targets[0].values [db.password]", "spec.draft.addOns[0].values [db.password]"}},
		{"AddOnPin", "spec: {" + given + "}", []string{"spec.profile.layers[0].values [db.password]"}},
		{"AddOnPin", "spec: {" + given + ", offer: {}, " + secret + "}", []string{"spec.values [db.password]"}},
	} {
		var got []string
		for _, exposed := range values.SecretsIn(pintest.Objects(t, tc.kind, tc.object)[0]) {
			got = append(got, fmt.Sprint(exposed.Field, " ", exposed.Paths))
		}
		if !slices.Equal(got, tc.want) {
			t.Errorf("%s: %q, want %q", tc.object, got, tc.want)
		}
	}
}
