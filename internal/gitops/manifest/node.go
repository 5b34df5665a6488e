package manifest

import (
	"iter"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/pinion-fleet/pinion/internal/yamlfile"
)

// node is a mapping, a sequence or a scalar, and where it is written. Its methods follow aliases and
// merge keys. The zero value stands for an absent field.
type node struct {
	*yaml.Node
	source *source
	// keyLine is the line of the key that the node stands under, or its own line if it has no key.
	keyLine int
	// aliased says that an alias repeats this node, or one that holds it.
	aliased bool
}

func (n node) child(c *yaml.Node) node {
	if c.Kind == yaml.AliasNode {
		c = c.Alias
	}
	return node{Node: c, source: n.source, keyLine: c.Line, aliased: n.aliased || n.source.aliased[c]}
}

func (n node) children(content []*yaml.Node) []node {
	children := make([]node, len(content))
	for i, c := range content {
		children[i] = n.child(c)
	}
	return children
}

func (n node) exists() bool           { return n.Node != nil }
func (n node) is(kind yaml.Kind) bool { return n.exists() && n.Kind == kind }
func (n node) position() Position     { return n.source.position(n.Line) }

// fields yields the keys and values of a mapping. Of several values for one key, the last one counts.
func (n node) fields() iter.Seq2[string, node] {
	return func(yield func(string, node) bool) { n.yieldFields(yield) }
}

func (n node) yieldFields(yield func(string, node) bool) bool {
	if !n.is(yaml.MappingNode) {
		return true
	}
	// What a merge key brings in comes first, because the mapping's own keys override it.
	for pair := range slices.Chunk(n.Content, 2) {
		if pair[0].Tag != "!!merge" {
			continue
		}
		merged := n.child(pair[1])
		for _, other := range slices.Backward(append(merged.items(), merged)) {
			if !other.yieldFields(yield) {
				return false
			}
		}
	}
	for pair := range slices.Chunk(n.Content, 2) {
		value := n.child(pair[1])
		value.keyLine = pair[0].Line
		if pair[0].Tag != "!!merge" && !yield(n.child(pair[0]).Value, value) {
			return false
		}
	}
	return true
}

// get returns the node under a path of keys.
func (n node) get(path ...string) node {
	for _, want := range path {
		var found node
		for key, value := range n.fields() {
			if key == want {
				found = value
			}
		}
		n = found
	}
	return n
}

// text returns the scalar under a path of keys as it is written, or "".
func (n node) text(path ...string) string {
	scalar := n.get(path...)
	if !scalar.is(yaml.ScalarNode) || scalar.ShortTag() == "!!null" {
		return ""
	}
	return scalar.Value
}

// items returns the items of the sequence under a path of keys, or nil.
func (n node) items(path ...string) []node {
	list := n.get(path...)
	if !list.is(yaml.SequenceNode) {
		return nil
	}
	return list.children(list.Content)
}

// descend follows a field such as spec.waves.0.name as far as it exists. It returns the last node on
// the way, and the rest of the field, which is empty if the whole field exists.
func (n node) descend(field string) (last node, rest string) {
	for field != "" {
		step, after, _ := strings.Cut(field, ".")
		if i, err := strconv.Atoi(step); err == nil && n.is(yaml.SequenceNode) && i >= 0 && i < len(n.Content) {
			n, field = n.child(n.Content[i]), after
			continue
		}
		// A key may have dots in it, as a label's does.
		for !n.get(step).exists() && after != "" {
			var more string
			more, after, _ = strings.Cut(after, ".")
			step += "." + more
		}
		if !n.get(step).exists() {
			break
		}
		n, field = n.get(step), after
	}
	return n, field
}

// hasTemplate reports whether the node holds a {{ x }}, which YAML takes for a key that is a mapping.
func (n node) hasTemplate() bool {
	for inner := range yamlfile.All(n.Node) {
		if inner.Kind == yaml.MappingNode && len(inner.Content) > 0 && inner.Content[0].Kind == yaml.MappingNode {
			return true
		}
	}
	return false
}

// flatten replaces each List, and each bare sequence, with its items. Like kubectl, it knows a List by its items.
func flatten(documents []node) []node {
	var flat []node
	for _, n := range documents {
		switch items := n.get("items"); {
		case n.is(yaml.SequenceNode):
			flat = append(flat, flatten(n.items())...)
		case items.is(yaml.SequenceNode) && !n.get("spec").exists(), items.exists() && strings.HasSuffix(n.text("kind"), "List"):
			flat = append(flat, flatten(items.items())...)
		default:
			flat = append(flat, n)
		}
	}
	return flat
}
