// Package served finds an object's kind on the cluster. A stored manifest can
// outlive the API that it names: a CRD stops serving a version, or Kubernetes
// removes one. The object is then still there, under another.
package served

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// formerGroup is the one from which Kubernetes has moved kinds to these others.
const formerGroup = "extensions"

var laterGroups = []string{"apps", "networking.k8s.io", "policy"}

// Mapping returns the kind at its own version if that is served, and otherwise at
// the cluster's preferred one. It returns nil if the kind is not served at all.
func Mapping(mapper meta.RESTMapper, kind schema.GroupVersionKind) (*meta.RESTMapping, error) {
	groups := []string{kind.Group}
	if kind.Group == formerGroup {
		groups = append(groups, laterGroups...)
	}
	mapping, err := mapper.RESTMapping(kind.GroupKind(), kind.Version)
	for _, group := range groups {
		if meta.IsNoMatchError(err) {
			mapping, err = mapper.RESTMapping(schema.GroupKind{Group: group, Kind: kind.Kind})
		}
	}
	if meta.IsNoMatchError(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("look up the kind %s: %w", kind.Kind, err)
	}
	return mapping, nil
}
