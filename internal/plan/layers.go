package plan

import (
	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/values"
)

// LayerKind says where a layer of values is written.
type LayerKind string

// The kinds of layers, in order. Later ones win.
const (
	LayerChart         LayerKind = "Chart"
	LayerRelease       LayerKind = "Release"
	LayerProfile       LayerKind = "Profile"
	LayerOverride      LayerKind = "Override"
	LayerProfileSecret LayerKind = "ProfileSecret"
	LayerPin           LayerKind = "Pin"
	LayerValuesFrom    LayerKind = "ValuesFrom"
)

// Source identifies a layer.
type Source struct {
	Kind LayerKind `json:"kind"`
	// Name is that of the release, the profile, the override or the Secret.
	Name string `json:"name,omitempty"`
	// Key is the Secret's entry. Only a secret layer has one.
	Key string `json:"key,omitempty"`
}

// Layer is one source of a Helm add-on's values.
type Layer struct {
	Source
	// Values is nil for a secret layer, which only the agent reads.
	Values values.Values
}

// LayersAt returns the layers that go over the chart's defaults at a hop of a Helm add-on. Later ones win.
func LayersAt(releases policy.ReleaseSet, pin *v1alpha1.AddOnPinSpec, hop *v1alpha1.AddOnRelease) []Layer {
	ofRelease, _ := values.FromRaw(hop.Spec.Helm.Values) // CheckRelease has read them
	layers := []Layer{{Source{Kind: LayerRelease, Name: hop.Name}, ofRelease}}
	profile := profileOf(pin)
	for _, layer := range profile.Layers {
		source := Source{Kind: LayerProfile, Name: profile.Name}
		if layer.Override != "" {
			source = Source{Kind: LayerOverride, Name: layer.Override}
		}
		layers = append(layers, Layer{source, LayerAt(releases, pin, layer.Values, hop)})
	}
	for _, secret := range profile.Secrets {
		layers = append(layers, Layer{Source: Source{Kind: LayerProfileSecret, Name: secret.Name, Key: secret.Key}})
	}
	layers = append(layers, Layer{Source{Kind: LayerPin}, LayerAt(releases, pin, pin.Values, hop)})
	for _, from := range pin.ValuesFrom {
		layers = append(layers, Layer{Source: Source{Kind: LayerValuesFrom, Name: from.Name, Key: from.Key}})
	}
	return layers
}

// MergeLayers returns the values that some layers come to.
func MergeLayers(layers []Layer) (merged values.Values) {
	for _, layer := range layers {
		merged = values.Merge(merged, layer.Values)
	}
	return merged
}

// TracedValue is a value, with the last layer that sets it among those that the hub can read.
type TracedValue struct {
	Path v1alpha1.ValuePath `json:"path"`
	// Value is any JSON value but a map with keys. A null removes the chart's default.
	Value any    `json:"value"`
	Layer Source `json:"layer"`
}

// Trace returns each value that some layers and a chart's defaults come to, in order of path.
func Trace(defaults values.Values, layers []Layer) []TracedValue {
	// Helm adds the defaults last, so a layer that is itself replaced removes none of them.
	given := MergeLayers(layers)
	merged := values.Merge(defaults, given)
	traced := []TracedValue{}
	for _, path := range merged.Leaves() {
		one := TracedValue{Path: path, Layer: Source{Kind: LayerChart}}
		one.Value, _ = merged.At(path)
		if _, isGiven := given.At(path); isGiven {
			for _, layer := range layers {
				if _, sets := layer.Values.At(path); sets {
					one.Layer = layer.Source
				}
			}
		}
		traced = append(traced, one)
	}
	return traced
}
