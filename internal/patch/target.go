package patch

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// target selects the objects that fit all of its parts. A nil part fits any.
type target struct {
	group, version, kind, namespace, name *regexp.Regexp
	labels, annotations                   labels.Selector
	description                           string
}

func parseTarget(written v1alpha1.PatchTarget, path *field.Path) (t target, errs field.ErrorList) {
	var parts []string
	pattern := func(name, text string) *regexp.Regexp {
		if text == "" {
			return nil
		}
		parts = append(parts, name+" "+text)
		whole, err := regexp.Compile("^(?:" + text + ")$")
		if _, alone := regexp.Compile(text); cmp.Or(alone, err) != nil {
			errs = append(errs, invalid(path.Child(name), "%v. It is a regular expression, in which .* stands for any text", cmp.Or(alone, err))...)
		}
		return whole
	}
	selector := func(name, text string) labels.Selector {
		if text == "" {
			return nil
		}
		parts = append(parts, name+" "+text)
		parsed, err := labels.Parse(text)
		if err != nil {
			errs = append(errs, invalid(path.Child(name), "%v. Write a selector such as app=web,tier!=cache", err)...)
		}
		return parsed
	}
	t.group, t.version, t.kind = pattern("group", written.Group), pattern("version", written.Version), pattern("kind", written.Kind)
	t.namespace, t.name = pattern("namespace", written.Namespace), pattern("name", written.Name)
	t.labels, t.annotations = selector("labelSelector", written.LabelSelector), selector("annotationSelector", written.AnnotationSelector)
	t.description = cmp.Or(strings.Join(parts, ", "), "every object")
	return t, errs
}

// targetNamedBy returns the target of a strategic merge patch that has none but its own kind and name.
func targetNamedBy(patch *unstructured.Unstructured) target {
	exactly := func(text string) *regexp.Regexp { return regexp.MustCompile("^" + regexp.QuoteMeta(text) + "$") }
	gvk := patch.GroupVersionKind()
	t := target{kind: exactly(patch.GetKind()), name: exactly(patch.GetName()), description: "kind " + patch.GetKind()}
	if patch.GetAPIVersion() != "" {
		t.group, t.version = exactly(gvk.Group), exactly(gvk.Version)
	}
	if namespace := patch.GetNamespace(); namespace != "" {
		t.namespace = exactly(namespace)
		t.description += ", namespace " + namespace
	}
	t.description += ", name " + patch.GetName()
	return t
}

// selects reports whether an object fits, under any of its names and in any of its namespaces.
func (t target) selects(o *unstructured.Unstructured, names, namespaces []string) bool {
	fits := func(pattern *regexp.Regexp, texts ...string) bool {
		return pattern == nil || slices.ContainsFunc(texts, pattern.MatchString)
	}
	has := func(selector labels.Selector, set labels.Set) bool { return selector == nil || selector.Matches(set) }
	gvk := o.GroupVersionKind()
	return fits(t.group, gvk.Group) && fits(t.version, gvk.Version) && fits(t.kind, gvk.Kind) && fits(t.name, names...) &&
		fits(t.namespace, namespaces...) && has(t.labels, o.GetLabels()) && has(t.annotations, o.GetAnnotations())
}
