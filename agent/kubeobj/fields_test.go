package kubeobj

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestManages(t *testing.T) {
	for fields, want := range map[string]bool{
		`{"f:spec":{"f:versions":{}}}`:                  true,
		`{"f:spec":{"f:versions":{"f:name":{}}}}`:       true,
		`{"f:spec":{"f:scope":{}}}`:                     false,
		`{"f:status":{"f:spec":{"f:versions":{}}}}`:     false,
		`{"f:metadata":{"f:labels":{"f:versions":{}}}}`: false,
		`not JSON`: false,
	} {
		if got := Manages(metav1.ManagedFieldsEntry{FieldsV1: metav1.NewFieldsV1(fields)}, "spec", "versions"); got != want {
			t.Errorf("%s: got %t", fields, got)
		}
	}
}
