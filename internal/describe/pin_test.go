package describe

import (
	"testing"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func TestKeptNamesEachKindOnce(t *testing.T) {
	got := Kept(&v1alpha1.Kept{Total: 5, Objects: []string{
		"CustomResourceDefinition a.example.com", "CustomResourceDefinition b.example.com",
		"PersistentVolumeClaim hello/a", "PersistentVolumeClaim hello/b",
	}})
	want := "Kept, not deleted: CustomResourceDefinition a.example.com, b.example.com; PersistentVolumeClaim hello/a, hello/b and 1 more."
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRecoveryOfValuesDoesNotNameTheSameVersion(t *testing.T) {
	recovery := &v1alpha1.Recovery{ToVersion: "1.1.0", State: v1alpha1.StateSucceeded}
	if got, want := recoveryText(v1alpha1.OperationReconfigure, recovery), "Rolled back to the last good values."; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
