package ocmconfig

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// Releases store the digest, so one that changed would mark them all as edited.
func TestTheDigestIsOfTheSpecsAlone(t *testing.T) {
	ref := Reference(v1alpha1.ConfigTemplate, "", "hello-1")
	release := &v1alpha1.AddOnRelease{Spec: v1alpha1.AddOnReleaseSpec{AddOn: "hello", Configs: []v1alpha1.ConfigReference{ref}}}
	templateOf := func(addOn string) *unstructured.Unstructured {
		template := Blank(ref.Resource)
		template.Object["spec"] = map[string]any{"addonName": addOn}
		return template
	}
	for want, template := range map[string]*unstructured.Unstructured{
		fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(`{"addonName":"hello"}`+"\n"))): templateOf("hello"),
		`is for the add-on "other"`: templateOf("other"),
		"does not exist":            nil,
	} {
		digest, refusal, err := Digest(release, map[v1alpha1.ConfigReference]*unstructured.Unstructured{ref: template})
		if err != nil || (string(digest) != want && (refusal == nil || !strings.Contains(refusal.Message, want))) {
			t.Errorf("got %q, %+v, %v; want %s", digest, refusal, err, want)
		}
	}
}
