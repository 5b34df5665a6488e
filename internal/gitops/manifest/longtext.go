package manifest

import (
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/pinion-fleet/pinion/internal/yamlfile"
)

// maxShortText is the length of the longest scalar that kustomize gets. Every name and label is shorter.
const maxShortText = 512

const placeholderPrefix = "pinionLongText"

func textSize(n *yaml.Node) int { return len(n.Tag) + len(n.Value) }

// isLongText is also true of a scalar that could be taken for a placeholder.
func isLongText(n *yaml.Node) bool {
	return n.Kind == yaml.ScalarNode && (textSize(n) > maxShortText || strings.HasPrefix(n.Value, placeholderPrefix))
}

// longTexts keeps long scalars, such as CA bundles, out of one run of kustomize, which would copy them for each cluster.
type longTexts struct {
	// Equal scalars get the same placeholder, because a JSON patch may test for a value.
	placeholders map[taggedText]string
	originals    map[string]yaml.Node
}

type taggedText struct{ tag, value string }

func newLongTexts() longTexts { return longTexts{map[taggedText]string{}, map[string]yaml.Node{}} }

// shorten returns a copy of n that can be encoded by itself, with a placeholder for each long scalar.
func (l longTexts) shorten(n *yaml.Node) *yaml.Node {
	copied := yamlfile.Standalone(n)
	for scalar := range yamlfile.All(copied) {
		if !isLongText(scalar) {
			continue
		}
		text := taggedText{scalar.Tag, scalar.Value}
		placeholder, known := l.placeholders[text]
		if !known {
			placeholder = placeholderPrefix + strconv.Itoa(len(l.originals))
			l.placeholders[text], l.originals[placeholder] = placeholder, *scalar
		}
		*scalar = *stringNode(placeholder)
	}
	return copied
}

// restore puts the long scalars back in what kustomize built. Their text is not copied.
func (l longTexts) restore(built *yaml.Node) {
	for n := range yamlfile.All(built) {
		if original, ok := l.originals[n.Value]; ok {
			*n = original
		}
	}
}
