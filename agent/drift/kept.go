package drift

import (
	"bytes"
	"encoding/base64"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// This file decides which fields other controllers keep. A change of one is no
// drift, and no step takes it back.

// IgnoreAnnotation lists, with commas, the fields of a chart's object that are
// another controller's to change.
const IgnoreAnnotation = v1alpha1.GroupName + "/ignore-drift"

const (
	wholeObject = "*"
	caBundleKey = "caBundle"
)

// keptPaths are the places in one object that others keep, each with all below it.
type keptPaths []string

func keptIn(o *unstructured.Unstructured, rules []v1alpha1.IgnoredFields) (kept keptPaths) {
	list, _, _ := unstructured.NestedString(o.Object, "metadata", "annotations", IgnoreAnnotation)
	for path := range strings.SplitSeq(list, ",") {
		path = strings.TrimSpace(path)
		if path != "" {
			kept = append(kept, path)
		}
	}
	for _, rule := range rules {
		if rule.Kind == o.GetKind() && (rule.Name == "" || rule.Name == o.GetName()) {
			for _, path := range rule.Paths {
				kept = append(kept, string(path))
			}
		}
	}
	if o.GetKind() == "ClusterRole" && o.Object["aggregationRule"] != nil {
		kept = append(kept, "rules")
	}
	return kept
}

// includes reports whether a place is kept in its own right. Charts put a placeholder in a caBundle, for a controller to replace.
func (k keptPaths) includes(path string) bool {
	return strings.HasSuffix(path, "."+caBundleKey) || slices.Contains(k, path)
}

// covers reports whether a place, or any above it, is kept.
func (k keptPaths) covers(path string) bool {
	return k.includes(path) || slices.ContainsFunc(k, func(kept string) bool {
		rest, ok := strings.CutPrefix(path, kept)
		return kept == wholeObject || (ok && (rest[0] == '.' || rest[0] == '['))
	})
}

// CopyKeptFields gives a chart's object the live value of each kept field that someone has
// changed since the release applied one of the earlier forms. It reports whether
// there was any. A field that nobody has changed follows the chart.
//
// It compares values and not field managers, since a list that is one value has one manager.
func CopyKeptFields(target, live *unstructured.Unstructured, earlier []*unstructured.Unstructured, rules []v1alpha1.IgnoredFields) bool {
	c := keptCopier{kept: keptIn(target, rules)}
	isSecret := kubeobj.RefOf(target).IsSecret()
	if isSecret && len(c.kept) > 0 {
		foldStringData(target.Object)
	}
	was := make([]any, len(earlier))
	for i, form := range earlier {
		fields := form.Object
		if len(c.kept) > 0 {
			fields = normalized(form.DeepCopy())
			if isSecret {
				foldStringData(fields)
			}
		}
		was[i] = fields
	}
	c.inMap("", target.Object, live.Object, was)
	return c.copied
}

type keptCopier struct {
	kept   keptPaths
	copied bool
}

func (c *keptCopier) inMap(prefix string, want, got map[string]any, was []any) {
	for key := range sets.KeySet(want).Union(sets.KeySet(got)) {
		path, before := prefix+key, within(was, func(form any) any { fields, _ := form.(map[string]any); return fields[key] })
		wantMap, isMap := want[key].(map[string]any)
		gotMap, _ := got[key].(map[string]any)
		wantList, _ := want[key].([]any)
		gotList, _ := got[key].([]any)
		_, charted := want[key]
		kept := c.kept.includes(path) || (charted && c.kept.covers(path))
		if _, isText := got[key].(string); key == caBundleKey && !isText {
			kept = false // it has been removed, or is a property in a CRD's schema
		}
		// What the chart has only begun to set may have nothing but a default so far.
		if key != caBundleKey && !empty(want[key]) && len(before) > 0 && !slices.ContainsFunc(before, func(was any) bool { return was != nil }) {
			kept = false
		}
		switch {
		case isMap && gotMap != nil:
			c.inMap(path+".", wantMap, gotMap, before)
		case len(wantList) > 0 && (!kept || nameOf(wantList[0]) != ""):
			c.inList(path, wantList, gotList, before)
		case !kept || !changedSince(got[key], before) || (key == caBundleKey && newAuthority(want[key], before)):
		case got[key] == nil:
			delete(want, key)
		default:
			want[key], c.copied = runtime.DeepCopyJSONValue(got[key]), true
		}
	}
}

func (c *keptCopier) inList(path string, want, got, was []any) {
	for i, item := range want {
		counterpart := func(list any) any {
			items, _ := list.([]any)
			at := i
			if name := nameOf(item); name != "" {
				at = slices.IndexFunc(items, func(other any) bool { return nameOf(other) == name })
			}
			if at < 0 || at >= len(items) {
				return nil
			}
			return items[at]
		}
		fields, isMap := item.(map[string]any)
		if live, exists := counterpart(got).(map[string]any); isMap && exists {
			c.inMap(itemPath(path, i, item)+".", fields, live, within(was, counterpart))
		}
	}
}

func within(forms []any, descend func(any) any) []any {
	parts := make([]any, len(forms))
	for i, form := range forms {
		parts[i] = descend(form)
	}
	return parts
}

// changedSince reports whether a live value is none that the release has given it.
func changedSince(got any, before []any) bool {
	if len(before) == 0 {
		return !empty(got)
	}
	return !slices.ContainsFunc(before, func(was any) bool {
		if empty(was) || was == "" {
			return empty(got) || got == ""
		}
		return contains(got, was)
	})
}

// newAuthority reports whether a chart's caBundle is a certificate that it did not
// have before. That comes with a new key for its server, and so must be applied.
func newAuthority(bundle any, before []any) bool {
	text, _ := bundle.(string)
	decoded, _ := base64.StdEncoding.DecodeString(text) // a placeholder need not be base64
	return bytes.Contains(decoded, []byte("-----BEGIN CERTIFICATE-----")) &&
		(len(before) == 0 || slices.ContainsFunc(before, func(was any) bool { return was != bundle }))
}

// autoscalers are the field managers of controllers that scale workloads without a
// HorizontalPodAutoscaler. They are listed because the clients that people use cannot be.
var autoscalers = sets.New("cluster-autoscaler", "cluster-proportional-autoscaler", "keda")

// ScaledByController reports whether one of those has set an object's replicas.
func ScaledByController(live metav1.Object) bool {
	return slices.ContainsFunc(live.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool {
		return e.Subresource == "scale" && autoscalers.Has(e.Manager)
	})
}

// withoutBundles returns a value that is compared as a whole, without each caBundle in it.
func withoutBundles(value any) any {
	switch value := value.(type) {
	case map[string]any:
		fields := make(map[string]any, len(value))
		for key, field := range value {
			if key != caBundleKey {
				fields[key] = withoutBundles(field)
			}
		}
		return fields
	case []any:
		return within(value, withoutBundles)
	default:
		return value
	}
}
