package bundle

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/chart"
	"github.com/pinion-fleet/pinion/internal/contents"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/patch"
)

// foundImages are what a chart names, as it spells them.
type foundImages struct {
	all sets.Set[string]
	// beyondRules are those in a place that image rules do not rewrite.
	beyondRules sets.Set[string]
}

// findImages renders a chart with each of its settings, for an install and for an upgrade. It notes its doubts in the choice.
func (c *choice) findImages(ctx context.Context, archive []byte) (foundImages, error) {
	found := foundImages{all: sets.New[string](), beyondRules: sets.New[string]()}
	for _, one := range c.settings {
		for _, operation := range []v1alpha1.Operation{v1alpha1.OperationInstall, v1alpha1.OperationUpgrade} {
			loaded, err := chart.Load(archive)
			if err != nil {
				return found, err
			}
			manifests, err := chart.Render(ctx, loaded, one.values, one.at, operation)
			if ctx.Err() != nil {
				return found, ctx.Err()
			}
			if err != nil {
				c.doubt("its chart does not render here: " + message.Line(err.Error()))
			}
			if len(loaded.CRDObjects()) > 0 {
				c.doubt(operatorDoubt)
			}
			patcher := patch.NewPatcher(patch.Set{Patches: one.patches})
			for document := range strings.SplitSeq(strings.Join(manifests, "\n---\n"), "\n---") {
				object := &unstructured.Unstructured{}
				switch {
				case strings.Contains("\n"+document, "\nkind: CustomResourceDefinition"):
					c.doubt(operatorDoubt)
				case yaml.Unmarshal([]byte(document), &object.Object) != nil:
					c.doubt("one of its manifests is not valid YAML")
				case len(object.Object) > 0:
					c.noteImages(found, patcher.Apply(object, one.at.Namespace))
				}
			}
			for _, outcome := range patcher.Outcomes() {
				if outcome.Err != nil {
					c.doubt(outcome.Name + " does not fit what the chart renders here")
				}
			}
		}
	}
	return found, nil
}

const operatorDoubt = "it has CRDs, and an operator may choose images that no manifest names"

// noteImages adds the images of an object, which is nil if a patch has deleted it.
func (c *choice) noteImages(found foundImages, object *unstructured.Unstructured) {
	if object == nil {
		return
	}
	const elsewhere = "rewritten.invalid"
	var rules []v1alpha1.ImageRewrite
	for _, text := range contents.ImagesIn(object.Object) {
		image, valid := patch.ParseImage(text)
		if !valid || text == patch.InjectedImage {
			c.doubt("a container's image is a placeholder, or no valid name")
			continue
		}
		found.all.Insert(text)
		if rule := (v1alpha1.ImageRewrite{From: hostOf(image.Name), To: elsewhere}); !slices.Contains(rules, rule) {
			rules = append(rules, rule)
		}
	}
	if len(rules) == 0 {
		return
	}
	for _, text := range contents.ImagesIn(patch.NewPatcher(patch.Set{Images: rules}).Apply(object, "").Object) {
		if found.all.Has(text) {
			found.beyondRules.Insert(text)
		}
	}
}

func hostOf(repository string) string {
	host, _, _ := strings.Cut(repository, "/")
	return host
}
