package apply

import (
	"errors"
	"fmt"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"
)

// merge returns the live object with the target's fields, and without those that
// only earlier forms have. It is kubectl's three-way merge, done here so that it
// can cope with repeated keys.
func merge(earlier []*unstructured.Unstructured, target, live *unstructured.Unstructured) (merged *unstructured.Unstructured, err error) {
	if len(earlier) == 0 {
		earlier = append(earlier, target)
	}
	merged = live
	for _, form := range earlier {
		form = form.DeepCopy()
		form.SetAPIVersion(target.GetAPIVersion())
		if merged, err = mergeOne(form, target, merged); err != nil {
			return nil, fmt.Errorf("merge the chart's changes: %w", err)
		}
	}
	// A chart may spell out what only the API server sets, such as "creationTimestamp: null".
	merged.SetResourceVersion(live.GetResourceVersion())
	merged.SetCreationTimestamp(live.GetCreationTimestamp())
	return merged, nil
}

func mergeOne(earlier, target, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if fields := patchMetaOf(target); fields != nil {
		// This fails on a field that the Go type lacks, as on a newer cluster.
		if merged, err := mergeByKeys(fields, earlier, target, live); err == nil {
			return merged, nil
		}
	}
	from, to, now, err := encode(earlier, target, live)
	if err != nil {
		return nil, err
	}
	patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(from, to, now)
	if err == nil {
		now, err = jsonpatch.MergePatch(now, patch)
	}
	if err != nil {
		return nil, err
	}
	merged := &unstructured.Unstructured{}
	return merged, merged.UnmarshalJSON(now)
}

func mergeByKeys(fields strategicpatch.LookupPatchMeta, earlier, target, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	from, to, now, err := encode(withUniqueKeys(earlier, fields), withUniqueKeys(target, fields), withUniqueKeys(live, fields))
	if err != nil {
		return nil, err
	}
	patch, err := strategicpatch.CreateThreeWayMergePatch(from, to, now, fields, true)
	if err == nil {
		now, err = strategicpatch.StrategicMergePatchUsingLookupPatchMeta(now, patch, fields)
	}
	merged := &unstructured.Unstructured{}
	if err == nil {
		err = merged.UnmarshalJSON(now)
	}
	if err != nil {
		return nil, err
	}
	restoreKeys(merged, fields)
	return merged, nil
}

func encode(earlier, target, live *unstructured.Unstructured) (from, to, now []byte, err error) {
	from, fromErr := earlier.MarshalJSON()
	to, toErr := target.MarshalJSON()
	now, err = live.MarshalJSON()
	return from, to, now, errors.Join(fromErr, toErr, err)
}

// patchMetaOf says which lists of a built-in kind have keys. It returns nil for any other kind.
func patchMetaOf(o *unstructured.Unstructured) strategicpatch.LookupPatchMeta {
	typed, err := scheme.Scheme.New(o.GroupVersionKind())
	if err != nil {
		return nil
	}
	fields, err := strategicpatch.NewPatchMetaFromStruct(typed)
	if err != nil {
		return nil
	}
	return fields
}
