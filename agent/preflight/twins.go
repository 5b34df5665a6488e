package preflight

import (
	"iter"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pinion-fleet/pinion/agent/kubeobj"
)

// Twinned yields each text of some objects with the one in the same place in their twins.
func Twinned(objects, twins []*unstructured.Unstructured) iter.Seq2[string, string] {
	return func(yield func(text, twin string) bool) {
		more := true
		eachPair(objects, twins, func(value, twin any) any {
			text, isText := value.(string)
			if other, twinIsText := twin.(string); more && isText && twinIsText {
				more = yield(text, other)
			}
			return value
		})
	}
}

// RedactedTwins returns twins for objects that cannot be rendered again: copies with each text redacted.
func RedactedTwins(objects []*unstructured.Unstructured, redact func(string) string) []*unstructured.Unstructured {
	twins := make([]*unstructured.Unstructured, len(objects))
	for i, o := range objects {
		twins[i] = o.DeepCopy()
		eachPair(twins[i:i+1], objects[i:i+1], func(value, _ any) any {
			if text, isText := value.(string); isText {
				return redact(text)
			}
			return value
		})
	}
	return twins
}

// Narrow takes out of twins each value, item or line that further twins have differently.
// What those lack stays: a secret switch may decide whether a whole object exists.
func Narrow(twins, further []*unstructured.Unstructured) {
	eachPair(twins, further, func(value, other any) any {
		text, _ := value.(string)
		otherText, _ := other.(string)
		items, isList := value.([]any)
		otherItems, _ := other.([]any)
		switch {
		case reflect.DeepEqual(value, other):
			return value
		case isList:
			for i, item := range items {
				if !slices.ContainsFunc(otherItems, func(kept any) bool { return reflect.DeepEqual(item, kept) }) {
					items[i] = hidden
				}
			}
			return items
		case strings.Contains(text, "\n"):
			kept := sets.New(strings.Split(otherText, "\n")...)
			return strings.Join(slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return !kept.Has(line) }), "\n")
		default:
			return hidden
		}
	})
}

// eachPair replaces each scalar of the objects that has a counterpart in the others,
// and each list whose counterpart has another length.
func eachPair(objects, others []*unstructured.Unstructured, replace func(value, other any) any) {
	var walk func(value, other any) any
	walk = func(value, other any) any {
		fields, _ := other.(map[string]any)
		items, _ := other.([]any)
		switch v := value.(type) {
		case map[string]any:
			for key, field := range v {
				if counterpart, found := fields[key]; found {
					v[key] = walk(field, counterpart)
				}
			}
		case []any:
			if len(v) != len(items) {
				return replace(value, other)
			}
			for i := range v {
				v[i] = walk(v[i], items[i])
			}
		default:
			return replace(value, other)
		}
		return value
	}
	counterparts := byIdentity(others)
	for _, o := range objects {
		walk(o.Object, counterparts[kubeobj.IdentityOf(o)])
	}
}
