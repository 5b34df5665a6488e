package manifest

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"go.yaml.in/yaml/v3"
)

// Position is a line of a file. Lines start at 1.
type Position struct {
	File string
	Line int
}

func (p Position) String() string { return fmt.Sprintf("%s:%d", p.File, p.Line) }

// value is a mapping, a sequence or a scalar, with aliases and merge keys resolved.
// Values never change, so objects share them: one pointer is one place in one file.
// Methods take nil as an absent value.
type value struct {
	source *source
	node   *yaml.Node
	fields map[string]member
	items  []*value
	// size counts the values in this one, as if aliases were written out.
	size int
	// aliased says that an alias repeats this value, or one that holds it.
	aliased bool
	// templated says that this value holds a {{ }} which YAML took for a mapping.
	templated bool
	// repeats are the keys that are written twice in this value, at any depth.
	repeats []Repeat
}

type member struct {
	key   Position
	value *value
}

// Repeat is the second use of a key in one mapping.
type Repeat struct {
	Position
	Key       string
	FirstLine int
}

// maxRepeats bounds the repeated keys that a value reports.
const maxRepeats = 20

func (v *value) get(path ...string) *value {
	for _, key := range path {
		if v == nil {
			return nil
		}
		v = v.fields[key].value
	}
	return v
}

func (v *value) is(kind yaml.Kind) bool { return v != nil && v.node.Kind == kind }

func (v *value) null() bool { return v == nil || v.node.ShortTag() == "!!null" }

// text returns the scalar at path as it was written, or "".
func (v *value) text(path ...string) string {
	if v = v.get(path...); !v.is(yaml.ScalarNode) || v.null() {
		return ""
	}
	return v.node.Value
}

func (v *value) list(path ...string) []*value {
	if v = v.get(path...); v == nil {
		return nil
	}
	return v.items
}

// texts returns the mapping of scalars at path.
func (v *value) texts(path ...string) map[string]string {
	texts := map[string]string{}
	if v = v.get(path...); v != nil {
		for key, m := range v.fields {
			texts[key] = m.value.text()
		}
	}
	return texts
}

func (v *value) position() Position { return v.source.position(v.node.Line) }

// clone returns a copy whose own fields and items may be changed.
func (v *value) clone() *value {
	c := *v
	c.fields, c.items = maps.Clone(v.fields), slices.Clone(v.items)
	return &c
}

// under returns v as the only content of nested mappings.
func (v *value) under(path ...string) *value {
	for _, key := range slices.Backward(path) {
		v = &value{
			source: v.source, node: &yaml.Node{Kind: yaml.MappingNode, Line: v.node.Line},
			fields: map[string]member{key: {v.position(), v}},
		}
	}
	return v
}

// Kubernetes reads YAML 1.1, in which these words are booleans.
var booleans = map[string]bool{
	"y": true, "Y": true, "yes": true, "Yes": true, "YES": true, "on": true, "On": true, "ON": true,
	"n": false, "N": false, "no": false, "No": false, "NO": false, "off": false, "Off": false, "OFF": false,
}

// plain returns the value as the API server would be sent it.
func (v *value) plain() any {
	switch v.node.Kind {
	case yaml.MappingNode:
		fields := make(map[string]any, len(v.fields))
		for key, m := range v.fields {
			fields[key] = m.value.plain()
		}
		return fields
	case yaml.SequenceNode:
		items := make([]any, len(v.items))
		for i, item := range v.items {
			items[i] = item.plain()
		}
		return items
	}
	if truth, ok := booleans[v.node.Value]; ok && v.node.Style == 0 {
		return truth
	}
	var (
		truth   bool
		integer int64
		number  float64
	)
	switch tag := v.node.ShortTag(); {
	case tag == "!!null":
		return nil
	case tag == "!!bool" && v.node.Decode(&truth) == nil:
		return truth
	case tag == "!!int" && v.node.Decode(&integer) == nil:
		return integer
	case (tag == "!!int" || tag == "!!float") && v.node.Decode(&number) == nil && !math.IsInf(number, 0) && !math.IsNaN(number):
		if number == math.Trunc(number) && math.Abs(number) < 1<<53 {
			return int64(number)
		}
		return number
	}
	return v.node.Value
}

// converter makes the values of one source.
type converter struct {
	source *source
	// anchors holds the anchored values that have been read to their end.
	anchors  map[*yaml.Node]*value
	expanded int
	err      error
}

func (c *converter) convert(node *yaml.Node) *value {
	v := &value{source: c.source, node: node, size: 1}
	if c.err != nil {
		return v
	}
	if node.Kind == yaml.AliasNode {
		target := c.anchors[node.Alias]
		if target == nil {
			c.err = fmt.Errorf("line %d: the alias *%s is inside its own anchor", node.Line, node.Value)
		} else if c.expanded += target.size; c.expanded > MaxAliasValues {
			c.err = fmt.Errorf("line %d: the aliases expand to more than %d values", node.Line, MaxAliasValues)
		}
		if c.err != nil {
			return v
		}
		target.markAliased()
		return target
	}
	take := func(node *yaml.Node) *value {
		child := c.convert(node)
		v.size += child.size
		v.templated = v.templated || child.templated
		if len(v.repeats) < maxRepeats {
			v.repeats = append(v.repeats, child.repeats...)
		}
		return child
	}
	switch node.Kind {
	case yaml.SequenceNode:
		for _, item := range node.Content {
			v.items = append(v.items, take(item))
		}
	case yaml.MappingNode:
		v.fields = make(map[string]member, len(node.Content)/2)
		var merged []*value
		for pair := range slices.Chunk(node.Content, 2) {
			key, child := take(pair[0]), take(pair[1])
			switch {
			case !key.is(yaml.ScalarNode):
				v.templated = true
			case key.node.ShortTag() == "!!merge":
				merged = append(append(merged, child), child.items...)
			default:
				at := c.source.position(pair[0].Line)
				if first, ok := v.fields[key.node.Value]; ok && len(v.repeats) < maxRepeats {
					v.repeats = append(v.repeats, Repeat{at, key.node.Value, first.key.Line})
				}
				v.fields[key.node.Value] = member{at, child}
			}
		}
		for _, other := range merged {
			for key, m := range other.fields {
				if _, ok := v.fields[key]; !ok {
					v.fields[key] = m
				}
			}
		}
	}
	if node.Anchor != "" {
		c.anchors[node] = v
	}
	return v
}

func (v *value) markAliased() {
	if v.aliased {
		return
	}
	v.aliased = true
	for _, m := range v.fields {
		m.value.markAliased()
	}
	for _, item := range v.items {
		item.markAliased()
	}
}
