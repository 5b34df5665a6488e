package values

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
)

// NotSecret returns the paths that an object's annotations declare to hold no secret.
func NotSecret(annotations map[string]string) []string {
	var paths []string
	for path := range strings.SplitSeq(annotations[v1alpha1.NotSecretAnnotation], ",") {
		path = strings.TrimSpace(path)
		if path != "" {
			paths = append(paths, path)
		}
	}
	return paths
}

// DeclareNotSecret adds paths to those that an object declares to hold no secret.
func DeclareNotSecret(object *metav1.ObjectMeta, paths []string) {
	if len(paths) == 0 {
		return
	}
	all := sets.New(NotSecret(object.Annotations)...)
	for _, path := range paths {
		all.Insert(strings.TrimSpace(path))
	}
	metav1.SetMetaDataAnnotation(object, v1alpha1.NotSecretAnnotation, strings.Join(sets.List(all), ","))
}

// RefuseSecrets refuses to put the values at paths into an object of some kind on the hub. With no paths it returns nil.
func RefuseSecrets(paths []string, kind, remedy string) error {
	const maxNamed = 10
	if len(paths) == 0 {
		return nil
	}
	return fmt.Errorf("these values look like secrets, and every reader of the %s would see them: %s. %s, or name those that are none with --not-secret",
		kind, message.List(paths, maxNamed), remedy)
}

// Secrets returns the secret-looking paths of an object's values, less those that its annotations clear.
func (v Values) Secrets(annotations map[string]string) []string {
	cleared := NotSecret(annotations)
	return slices.DeleteFunc(v.SecretLooking(), func(path string) bool { return slices.Contains(cleared, path) })
}

// NewSecrets returns those of [Values.Secrets] whose values the hub does not hold yet in stored.
func (v Values) NewSecrets(stored Values, annotations map[string]string) []string {
	return slices.DeleteFunc(v.Secrets(annotations), func(path string) bool {
		is, _ := v.At(v1alpha1.ValuePath(path))
		was, _ := stored.At(v1alpha1.ValuePath(path))
		return bytes.Equal(Values{path: is}.JSON(), Values{path: was}.JSON())
	})
}

// valuesFields says where each kind keeps Helm values.
var valuesFields = map[string]string{"AddOnPin": "spec.values", "AddOnRelease": "spec.helm.values", "AddOnCatalog": "spec.discover.values"}

// SecretsIn returns the field in which an object of any kind has values, and their [Values.Secrets].
func SecretsIn(object *unstructured.Unstructured) (field string, paths []string) {
	field = valuesFields[object.GetKind()]
	found, _, _ := unstructured.NestedFieldNoCopy(object.Object, strings.Split(field, ".")...)
	tree, _ := found.(map[string]any)
	return field, Values(tree).Secrets(object.GetAnnotations())
}
