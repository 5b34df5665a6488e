package kubeobj

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// formerGroup is the one from which Kubernetes has moved kinds to these others.
const formerGroup = "extensions"

var laterGroups = []string{"apps", "networking.k8s.io", "policy"}

// ServedMapping returns the kind at its own version if that is served, and otherwise at the
// cluster's preferred one. It returns nil if the kind is not served at all. A stored manifest can
// name a version that a CRD or Kubernetes has since removed, while the object lives on under another.
func ServedMapping(mapper meta.RESTMapper, kind schema.GroupVersionKind) (*meta.RESTMapping, error) {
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

// NamespaceFor returns namespace, or "" for a kind that has none. A kind that is
// not served is taken to be namespaced.
func NamespaceFor(mapper meta.RESTMapper, namespace string, kind schema.GroupKind, versions ...string) (string, error) {
	switch mapping, err := mapper.RESTMapping(kind, versions...); {
	case err != nil && !meta.IsNoMatchError(err):
		return "", fmt.Errorf("look up the kind %s: %w", kind.Kind, err)
	case err == nil && mapping.Scope.Name() == meta.RESTScopeNameRoot:
		return "", nil
	default:
		return namespace, nil
	}
}
