package helm

import (
	"errors"
	"testing"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/chart/common"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pinion-fleet/pinion/internal/chart"
	"github.com/pinion-fleet/pinion/internal/values"
)

func TestNumbersSuitTheTemplate(t *testing.T) {
	const given = `{"few": 3, "many": 10485760, "tiny": 0.00001, "id": 9007199254740993}`
	fromPin, pinErr := values.FromRaw(&runtime.RawExtension{Raw: []byte(given)})
	fromFile, fileErr := chart.ParseValues([]byte(given))
	if err := errors.Join(pinErr, fileErr); err != nil {
		t.Fatal(err)
	}
	for template, want := range map[string]string{
		`{{ .Values.few }} {{ .Values.many }} {{ .Values.tiny }} {{ .Values.id }} {{ .Values.own }}`: "3 10485760 0.00001 9007199254740993 2000000",
		`{{ .Values.many | toString | b64enc | b64dec }} {{ toYaml .Values.id }}`:                    "10485760 9007199254740993",
		`{{ gt .Values.few 1.0 }} {{ kindIs "float64" .Values.many }}`:                               "true true",
		`{{ gt .Values.many 1.0 }} {{ printf "a=%v" .Values.many | b64enc }}`:                        "true YT0xMDQ4NTc2MA==",
		`{{ gt .Values.few 1 }}`:                                           "true",
		`{{ printf "%d" .Values.few }}`:                                    "3",
		`{{ gt .Values.many 1.0 }} {{ .Values.many }} {{ .Values.id }}`:    "true 10485760 9007199254740993",
		`{{ printf "%.0f" .Values.many }} {{ .Values.own | quote }} 1e+06`: `10485760 "2000000" 1e+06`,
	} {
		for route, v := range map[string]values.Values{"a pin": fromPin, "a file": fromFile} {
			c := &chartv2.Chart{
				Metadata: &chartv2.Metadata{Name: "c"}, Values: map[string]any{"own": 2e6},
				Templates: []*common.File{{Name: "templates/t", Data: []byte(template)}},
			}
			s := &session{ctx: t.Context(), config: action.NewConfiguration()}
			if files, _, err := s.renderFiles(c, v, rendering{}); err != nil || files["c/templates/t"] != want {
				t.Errorf("%s, from %s: got %v and %v, want %s", template, route, files, err, want)
			}
		}
	}
}
