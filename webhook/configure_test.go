package webhook

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
)

func TestEveryFieldOfAPinIsClassified(t *testing.T) {
	// A new field is closed to tenants. Listing it here records that someone has thought about that.
	closed := []string{
		"values", "valuesFrom", "valuesFor", "adoptFrom", "location", "deletionPolicy", "stableFor", "waive", "waiveFor", "mode", "onDrift",
		"override", "partialOK", "prePull", "ingressNodes", "storageNodes", "patches", "profile", "offer",
	}
	var fields []string
	for _, field := range reflect.VisibleFields(reflect.TypeFor[v1alpha1.AddOnPinSpec]()) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			fields = append(fields, name)
		}
	}
	if diff := cmp.Diff(slices.Sorted(slices.Values(fields)), slices.Sorted(slices.Values(slices.Concat(closed, tenantFields)))); diff != "" {
		t.Errorf("the spec's fields (-) are not the classified ones (+):\n%s", diff)
	}
	for patch, want := range map[string][]string{`{"stableFor": "0s"}`: {"spec.stableFor"}, `{"timeout": "1m"}`: nil} {
		edit := policy.Edit{Old: &v1alpha1.AddOnPin{}, New: &v1alpha1.AddOnPin{}}
		if err := json.Unmarshal([]byte(patch), &edit.New.Spec); err != nil {
			t.Fatal(err)
		}
		if got, err := privilegedChanges(edit); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %v, %v", patch, got, err)
		}
	}
}
