package values_test

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/values"
)

func parse(t *testing.T, text string) values.Values {
	t.Helper()
	v, err := values.FromRaw(&runtime.RawExtension{Raw: []byte(text)})
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func TestMergeJoinsMapsAndReplacesTheRest(t *testing.T) {
	const original = `{"a":{"x":1,"y":2},"gone":{"x":1},"list":[1,2]}`
	base := parse(t, original)
	got := values.Merge(base, parse(t, `{"a":{"y":3},"list":[3],"gone":null}`)).JSON()
	if want := `{"a":{"x":1,"y":3},"gone":null,"list":[3]}`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if string(base.JSON()) != original {
		t.Errorf("the base became %s", base.JSON())
	}
}

func TestDroppedNamesWhatIsNoLongerStated(t *testing.T) {
	old := parse(t, `{"a":{"x":1,"y":2},"b":{"c":{"d":1}},"changed":1,"nulled":{"x":1},"empty":{}}`)
	got := values.Dropped(old, parse(t, `{"a":{"x":1},"changed":2,"nulled":null}`))
	if want := []string{"a.y", "b.c.d"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestCheckRefusesOnlyPastTheLimit(t *testing.T) {
	sized := func(n int) *runtime.RawExtension {
		return &runtime.RawExtension{Raw: []byte(`{"a":"` + strings.Repeat("x", n-len(`{"a":""}`)) + `"}`)}
	}
	if err := values.Check(sized(v1alpha1.MaxValuesBytes)); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	if err := values.Check(sized(v1alpha1.MaxValuesBytes + 1)); err == nil || !strings.Contains(err.Error(), "256 KiB") {
		t.Errorf("past the limit: %v", err)
	}
}

func TestMigrate(t *testing.T) {
	migrations := []v1alpha1.ValueMigration{{From: "old.size", To: "scale.replicas"}, {From: `labels.a\.b`}, {From: "image", To: "image.name"}}
	for before, want := range map[string]string{
		`{"old":{"size":3}}`:                        `{"scale":{"replicas":3}}`,
		`{"old":{"size":3},"scale":{"replicas":5}}`: `{"scale":{"replicas":5}}`,
		`{"labels":{"a.b":1,"c":2},"old":"flat"}`:   `{"labels":{"c":2},"old":"flat"}`,
		`{"image":"app"}`:                           `{"image":{"name":"app"}}`,
	} {
		original := parse(t, before)
		once := values.Migrate(original, migrations)
		if twice := values.Migrate(once, migrations); string(once.JSON()) != want || string(twice.JSON()) != want || string(original.JSON()) != before {
			t.Errorf("%s became %s, then %s", original.JSON(), once.JSON(), twice.JSON())
		}
	}
}

func TestATagNamesAVersionEvenAsANumber(t *testing.T) {
	got := values.Versioned(parse(t, `{"a": {"tag": 16}, "b": {"tag": 1.5}, "replicas": 2}`), nil)
	if want := []v1alpha1.ValuePath{"a.tag", "b.tag"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
