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

// Exposed is the secret-looking values in one field of an object.
type Exposed struct {
	Field string
	// Paths are the field's [Values.Secrets].
	Paths []string
	// Home says where such values belong.
	Home string
}

// valuesField is a field that holds Helm values. In its pattern, [] stands for each item of a list.
type valuesField struct{ pattern, home string }

const (
	onCluster = "a Secret that the pin's valuesFrom names, as pinion pin --secrets-to does"
	onHub     = "a Secret in the hub's namespace that the add-on's secrets names"
)

// valuesFields says where each kind keeps Helm values.
var valuesFields = map[string][]valuesField{
	"AddOnPin":     {{"spec.values", onCluster}, {"spec.profile.layers[].values", onCluster}},
	"AddOnRelease": {{"spec.helm.values", onCluster}},
	"AddOnCatalog": {{"spec.discover.values", onCluster}},
	"AddOnProfile": {{"spec.addOns[].values", onHub}, {"spec.addOns[].overrides[].values", onHub}},
	"AddOnRollout": {{"spec.targets[].values", onCluster}, {"spec.draft.addOns[].values", onHub}, {"spec.draft.addOns[].overrides[].values", onHub}},
}

// SecretsIn returns the secret-looking values of an object of any kind. While a pin has a profile's
// offer, what that profile gave it is judged in the profile, where it can be changed or cleared.
func SecretsIn(object *unstructured.Unstructured) (exposed []Exposed) {
	fields := valuesFields[object.GetKind()]
	if offer, _, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "offer"); offer != nil && object.GetKind() == "AddOnPin" {
		fields = fields[:1]
	}
	for _, f := range fields {
		for _, found := range Fields(object.Object, f.pattern) {
			tree, _ := found.Value.(map[string]any)
			if paths := Values(tree).Secrets(object.GetAnnotations()); len(paths) > 0 {
				exposed = append(exposed, Exposed{Field: found.Path.String(), Paths: paths, Home: f.home})
			}
		}
	}
	return exposed
}
