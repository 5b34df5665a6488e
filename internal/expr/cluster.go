package expr

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	clusterv1 "open-cluster-management.io/api/cluster/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// The variables that an expression sees.
const (
	nameVariable        = "cluster.name"
	labelsVariable      = "cluster.labels"
	annotationsVariable = "cluster.annotations"
	claimsVariable      = "cluster.claims"
	kubernetesVariable  = "cluster.kubernetesVersion"
)

// mapVariables are those that are maps.
var mapVariables = []string{labelsVariable, annotationsVariable, claimsVariable}

// Cluster is what expressions know of a cluster.
type Cluster struct {
	variables map[string]any
}

// ClusterOf returns the variables of a ManagedCluster.
func ClusterOf(c *clusterv1.ManagedCluster) *Cluster {
	claims := make(map[string]string, len(c.Status.ClusterClaims))
	for _, claim := range c.Status.ClusterClaims {
		claims[claim.Name] = claim.Value
	}
	var kubernetes ref.Val = types.String(c.Status.Version.Kubernetes)
	if c.Status.Version.Kubernetes == "" {
		kubernetes = types.NewErr("the cluster has not reported its version of Kubernetes")
	}
	return &Cluster{variables: map[string]any{
		nameVariable: c.Name, kubernetesVariable: kubernetes,
		labelsVariable: sorted(c.Labels), annotationsVariable: sorted(c.Annotations), claimsVariable: sorted(claims),
	}}
}

// sortedMap is a map whose keys a loop meets in order, so that a list made from them is always the same.
type sortedMap struct {
	traits.Mapper
	entries map[string]string
}

func sorted(entries map[string]string) sortedMap {
	return sortedMap{Mapper: types.NewStringStringMap(types.DefaultTypeAdapter, entries), entries: entries}
}

func (m sortedMap) Iterator() traits.Iterator {
	return types.NewStringList(types.DefaultTypeAdapter, slices.Sorted(maps.Keys(m.entries))).Iterator()
}

// converter turns one result into a JSON value. CEL's own conversion would make every whole number a float or a string.
type converter struct {
	// size is about how many bytes it has made. A list that holds another many times costs CEL little, and is huge as JSON.
	size int
}

func (c *converter) toJSON(result ref.Val) (any, error) {
	text, _ := result.(types.String)
	c.size += len(text) + 1
	if c.size > v1alpha1.MaxValuesBytes {
		return nil, fmt.Errorf("its result is larger than the %d KiB that a pin's values may take", v1alpha1.MaxValuesBytes>>10)
	}
	switch result := result.(type) {
	case types.String, types.Bool, types.Int:
		return result.Value(), nil
	case types.Null:
		return nil, nil
	case types.Double:
		if math.IsInf(float64(result), 0) || math.IsNaN(float64(result)) {
			return nil, errors.New("its result is not a finite number")
		}
		return float64(result), nil
	case traits.Lister:
		list := []any{}
		for items := result.Iterator(); items.HasNext() == types.True; {
			item, err := c.toJSON(items.Next())
			if err != nil {
				return nil, err
			}
			list = append(list, item)
		}
		return list, nil
	case traits.Mapper:
		object := map[string]any{}
		for keys := result.Iterator(); keys.HasNext() == types.True; {
			key, isText := keys.Next().(types.String)
			if !isText {
				return nil, errors.New("its result is a map with a key that is no text")
			}
			value, err := c.toJSON(result.Get(key))
			if err != nil {
				return nil, err
			}
			c.size += len(key)
			object[string(key)] = value
		}
		return object, nil
	default:
		return nil, fmt.Errorf("its result is of the type %s, which values cannot hold: convert it with string(), int() or orValue()", result.Type().TypeName())
	}
}
