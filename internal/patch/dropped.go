package patch

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// Dropped names the patches and image rewrites of one set that the next has nothing in place of. A patch that
// gives the same fields of the same target other values drops nothing, and nor does a rule with another mirror.
func Dropped(before, next Set) (dropped []string) {
	kept := sets.New[string]()
	for _, written := range next.Patches {
		p, _ := parse(written, nil)
		kept.Insert(p.places()...)
	}
	for i, written := range before.Patches {
		if p, _ := parse(written, nil); !kept.HasAll(p.places()...) {
			dropped = append(dropped, nameOf(i, p))
		}
	}
	for _, rule := range before.Images {
		if !slices.ContainsFunc(next.Images, func(other v1alpha1.ImageRewrite) bool { return within(fullPlace(rule.From), fullPlace(other.From)) }) {
			dropped = append(dropped, "the rewriting of images from "+rule.From)
		}
	}
	return dropped
}

// places returns the fields that a patch sets, each after its target. A nil patch has none.
func (p *parsed) places() (places []string) {
	if p == nil {
		return nil
	}
	for _, operation := range p.operations {
		path, _ := operation.Path() // parseOperations has seen it
		places = append(places, p.target.description+path)
	}
	var walk func(path string, content any)
	walk = func(path string, content any) {
		switch path {
		case "/apiVersion", "/kind", "/metadata/name", "/metadata/namespace":
			return // these only say what the patch is for
		}
		fields, isMapping := content.(map[string]any)
		if !isMapping {
			places = append(places, p.target.description+path)
		}
		for key, value := range fields {
			walk(path+"/"+key, value)
		}
		items, _ := content.([]any)
		for _, item := range items {
			if named, _ := item.(map[string]any); named["name"] != nil {
				walk(fmt.Sprintf("%s/%v", path, named["name"]), item)
			}
		}
	}
	walk("", p.merge)
	return places
}
