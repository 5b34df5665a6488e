package drift

import (
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// preservedAnnotation lists, in JSON, the paths at which a recovery applied
// someone else's value. They are drift although Helm manages them.
const preservedAnnotation = v1alpha1.GroupName + "/preserved"

func preservedIn(o metav1.Object) (paths []string) {
	_ = json.Unmarshal([]byte(o.GetAnnotations()[preservedAnnotation]), &paths) // most objects have none
	return paths
}

// WithOthersChanges returns a chart's object with the live values wherever someone other
// than Helm has changed it, or nil if nobody has. A place counts only if it also
// differs from each of the later forms that Helm may have applied since.
func WithOthersChanges(charted, live *unstructured.Unstructured, later ...*unstructured.Unstructured) (*unstructured.Unstructured, error) {
	e, err := expect(kubeobj.RefOf(charted), charted.DeepCopy())
	if err != nil {
		return nil, err
	}
	want, changes := e.changes(live)
	for _, form := range later {
		if e, err = expect(kubeobj.RefOf(form), form.DeepCopy()); err != nil {
			return nil, err
		}
		_, also := e.changes(live)
		paths := pathsOf(also)
		changes = slices.DeleteFunc(changes, func(c change) bool { return !slices.Contains(paths, c.path) })
	}
	if len(changes) == 0 {
		return nil, nil
	}
	for _, c := range changes {
		c.adopt()
	}

	changed := &unstructured.Unstructured{Object: runtime.DeepCopyJSON(withoutRemoved(want).(map[string]any))}
	ownLabels, annotations := changed.GetLabels(), changed.GetAnnotations()
	changed.Object["metadata"] = runtime.DeepCopyJSONValue(charted.Object["metadata"])
	paths := slices.Concat(preservedIn(charted), pathsOf(changes))
	slices.Sort(paths)
	list, err := json.Marshal(slices.Compact(paths))
	if err != nil {
		return nil, fmt.Errorf("encode what was changed in %s: %w", kubeobj.RefOf(charted), err)
	}
	changed.SetLabels(ownLabels)
	changed.SetAnnotations(labels.Merge(annotations, labels.Set{preservedAnnotation: string(list)}))
	return changed, nil
}

// withoutRemoved drops the nils that stand for removed fields and items.
func withoutRemoved(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for key, field := range value {
			value[key] = withoutRemoved(field)
			if field == nil {
				delete(value, key)
			}
		}
	case []any:
		value = slices.DeleteFunc(value, func(item any) bool { return item == nil })
		for i, item := range value {
			value[i] = withoutRemoved(item)
		}
		return value
	}
	return value
}
