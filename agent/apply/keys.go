package apply

import (
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
)

// A strategic merge takes the items of a list that share a key for one: of two
// variables of one name it drops both, and it mixes up the TCP and UDP ports of one
// number. So while they are merged, such items get keys of their own.

// keyMark joins the parts of a key that stands in for another. JSON never has it unescaped.
const keyMark = "\x00"

// eachKeyedList calls visit with the items of each list that has a key, and the name of that.
func eachKeyedList(object map[string]any, fields strategicpatch.LookupPatchMeta, visit func(items []map[string]any, key string)) {
	for name, value := range object {
		switch value := value.(type) {
		case map[string]any:
			if inner, _, err := fields.LookupPatchMetadataForStruct(name); err == nil {
				eachKeyedList(value, inner, visit)
			}
		case []any:
			inner, patch, err := fields.LookupPatchMetadataForSlice(name)
			if err != nil {
				continue
			}
			var items []map[string]any
			for _, item := range value {
				if item, isMap := item.(map[string]any); isMap {
					items = append(items, item)
					eachKeyedList(item, inner, visit)
				}
			}
			if key := patch.GetPatchMergeKey(); key != "" {
				visit(items, key)
			}
		}
	}
}

// identityOf tells items apart as server-side apply does, for which a port's protocol is part of its key.
func identityOf(item map[string]any, key string) string {
	value, _ := utiljson.Marshal(item[key]) // it was decoded from JSON
	if protocol, _ := item["protocol"].(string); protocol != "" && protocol != string(corev1.ProtocolTCP) {
		return protocol + keyMark + string(value)
	}
	return string(value)
}

// withUniqueKeys returns a copy of an object in which each item has a key, and no two the same.
func withUniqueKeys(o *unstructured.Unstructured, fields strategicpatch.LookupPatchMeta) *unstructured.Unstructured {
	o = o.DeepCopy()
	eachKeyedList(o.Object, fields, func(items []map[string]any, key string) {
		seen := map[string]int{}
		for _, item := range items {
			id := identityOf(item, key)
			item[key] = strconv.Itoa(seen[id]) + keyMark + id
			seen[id]++
		}
	})
	return o
}

// restoreKeys undoes withUniqueKeys.
func restoreKeys(o *unstructured.Unstructured, fields strategicpatch.LookupPatchMeta) {
	eachKeyedList(o.Object, fields, func(items []map[string]any, key string) {
		for _, item := range items {
			unique, _ := item[key].(string)
			var original any
			_ = utiljson.Unmarshal([]byte(unique[strings.LastIndex(unique, keyMark)+1:]), &original) // identityOf wrote it
			item[key] = original
			if original == nil {
				delete(item, key)
			}
		}
	})
}

// repeatsKey reports whether two items in a list of a built-in object have one key.
func repeatsKey(o *unstructured.Unstructured) (repeats bool) {
	if fields := patchMetaOf(o); fields != nil {
		eachKeyedList(o.Object, fields, func(items []map[string]any, key string) {
			seen := sets.New[string]()
			for _, item := range items {
				// Two constraints on one topology are told apart by a second field.
				seen.Insert(fmt.Sprint(identityOf(item, key), item["whenUnsatisfiable"]))
			}
			repeats = repeats || seen.Len() < len(items)
		})
	}
	return repeats
}
