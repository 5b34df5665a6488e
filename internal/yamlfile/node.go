package yamlfile

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	k8sjson "k8s.io/apimachinery/pkg/util/json"
	k8syaml "sigs.k8s.io/yaml"
)

// What a file's aliases may expand to.
const (
	// MaxAliasValues is a number of keys and values.
	MaxAliasValues = 1_000_000
	// MaxAliasBytes is the size of their text.
	MaxAliasBytes = 8 << 20
)

// extent is the size of a node, as if its aliases were written out.
type extent struct{ values, bytes int }

func (e extent) plus(other extent) extent {
	return extent{e.values + other.values, e.bytes + other.bytes}
}

// aliasCounter holds a file to those limits without expanding anything. The parser checks aliases
// only when it decodes nodes into Go values.
type aliasCounter struct {
	// sizes holds the size of each anchored node that has been counted to its end.
	sizes    map[*yaml.Node]extent
	expanded extent
}

func (c *aliasCounter) count(n *yaml.Node) (extent, error) {
	if n.Kind == yaml.AliasNode {
		size, counted := c.sizes[n.Alias]
		c.expanded = c.expanded.plus(size)
		switch {
		case !counted:
			return extent{}, unreadable(n.Line, fmt.Sprintf("the alias *%s is inside its own anchor", n.Value), "Remove it")
		case c.expanded.values > MaxAliasValues:
			return extent{}, unreadable(n.Line, fmt.Sprintf("the aliases expand to more than %d values", MaxAliasValues), "Use fewer")
		case c.expanded.bytes > MaxAliasBytes:
			return extent{}, unreadable(n.Line, fmt.Sprintf("the aliases expand to more than %d MiB", MaxAliasBytes>>20), "Use fewer")
		}
		return size, nil
	}
	size := extent{1, len(n.Value)}
	if n.Style&yaml.TaggedStyle != 0 {
		size.bytes += len(n.Tag)
	}
	for _, child := range n.Content {
		inner, err := c.count(child)
		if err != nil {
			return extent{}, err
		}
		size = size.plus(inner)
	}
	if n.Anchor != "" {
		c.sizes[n] = size
	}
	return size, nil
}

// Size returns the number of keys and values in n, as if its aliases were written out.
func Size(n *yaml.Node) int {
	if n.Kind == yaml.AliasNode {
		return Size(n.Alias)
	}
	size := 1
	for _, child := range n.Content {
		size += Size(child)
	}
	return size
}

// All yields n and every node in it, in the order of the text. It does not follow aliases.
func All(n *yaml.Node) iter.Seq[*yaml.Node] {
	return func(yield func(*yaml.Node) bool) { walk(n, yield) }
}

func walk(n *yaml.Node, yield func(*yaml.Node) bool) bool {
	return yield(n) && !slices.ContainsFunc(n.Content, func(child *yaml.Node) bool { return !walk(child, yield) })
}

// RepeatedKeys yields each key that a mapping in n has already, after that first use. The merge
// key << may be repeated, as in Helm.
func RepeatedKeys(n *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(first, repeated *yaml.Node) bool) {
		for mapping := range All(n) {
			if mapping.Kind != yaml.MappingNode {
				continue
			}
			seen := map[string]*yaml.Node{}
			for pair := range slices.Chunk(mapping.Content, 2) {
				switch key := pair[0]; {
				case key.Kind != yaml.ScalarNode || key.ShortTag() == "!!merge":
				case seen[key.Value] == nil:
					seen[key.Value] = key
				case !yield(seen[key.Value], key):
					return
				}
			}
		}
	}
}

// Standalone returns a copy of n that can be encoded by itself, and then reads back the same.
// Aliases are written out, and comments are dropped.
func Standalone(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return Standalone(n.Alias)
	}
	copied := &yaml.Node{Kind: n.Kind, Tag: n.Tag, Value: n.Value, Style: n.Style & yaml.TaggedStyle}
	// Double quotes are the only form of a string that the encoder always writes faithfully.
	if n.Kind == yaml.ScalarNode && (n.Style != copied.Style || strings.Contains(n.Value, "\n")) {
		copied.Style |= yaml.DoubleQuotedStyle
	}
	for _, child := range n.Content {
		copied.Content = append(copied.Content, Standalone(child))
	}
	return copied
}

// Value returns n as Kubernetes and Helm read it. Their library follows YAML 1.1, in which "yes" is
// true, and it takes only text, so n is encoded for it. Its errors are of type *Error.
func Value(n *yaml.Node) (any, error) {
	var value any
	text, err := yaml.Marshal(Standalone(n))
	if err == nil {
		text, err = k8syaml.YAMLToJSON(text)
	}
	if err == nil {
		err = k8sjson.Unmarshal(text, &value)
	}
	if err != nil {
		// The library's error may quote a value, which may be a secret.
		return nil, unreadable(n.Line, "the document has a key or value that JSON cannot hold, such as .inf, {{ x }} or a << of no mapping", "Put it in quotes")
	}
	return value, nil
}
