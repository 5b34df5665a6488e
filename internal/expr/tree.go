package expr

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Tree is a JSON value whose strings, keys included, are templates. It is safe for concurrent use.
type Tree struct {
	path *field.Path
	// constant is the whole value if it has no template. Otherwise one of the other three is set.
	constant any
	template *Template
	items    []Tree
	entries  []entry
}

type entry struct {
	key   Template
	value Tree
}

// Parser compiles trees, and gathers what is wrong with them.
type Parser struct {
	// Budget is how many more expressions it compiles.
	Budget   int
	Faults   field.ErrorList
	Warnings []Warning
}

// Warning is about a field that is valid, and probably not what was meant.
type Warning struct{ Field, Text string }

// CheckSpelling warns if the text at a path refers to the cluster as another tool would.
func (p *Parser) CheckSpelling(text string, path *field.Path) {
	if typed, meant := Misspelt(text); typed != "" {
		p.Warnings = append(p.Warnings, Warning{path.String(), fmt.Sprintf("%s is not filled in. For a value from each cluster, write %s", typed, meant)})
	}
}

// Template compiles the text at a path.
func (p *Parser) Template(text string, path *field.Path) Template {
	p.CheckSpelling(text, path)
	if p.Budget < 0 {
		return Template{}
	}
	p.Budget -= strings.Count(text, opening) - strings.Count(text, "$"+opening)
	if p.Budget < 0 {
		p.Faults = append(p.Faults, field.Invalid(path, field.OmitValueType{}, "is past the limit on the number of expressions: use fewer, or split the profile"))
		return Template{}
	}
	template, err := Parse(text)
	if err != nil {
		p.Faults = append(p.Faults, field.Invalid(path, field.OmitValueType{}, err.Error()))
	}
	return template
}

// Tree compiles the JSON value at a path.
func (p *Parser) Tree(value any, path *field.Path) Tree {
	tree, varies := Tree{path: path}, false
	switch value := value.(type) {
	case string:
		tree.template, varies = new(p.Template(value, path)), strings.Contains(value, opening)
	case []any:
		for i, item := range value {
			tree.items = append(tree.items, p.Tree(item, path.Index(i)))
			varies = varies || tree.items[i].varies()
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			e := entry{key: p.Template(key, path.Child(key)), value: p.Tree(value[key], path.Child(key))}
			tree.entries = append(tree.entries, e)
			varies = varies || e.value.varies() || strings.Contains(key, opening)
		}
	}
	if !varies {
		return Tree{constant: value}
	}
	return tree
}

func (t Tree) varies() bool { return t.path != nil }

// Value returns the tree's result, which shares its constant parts. An error names the field.
func (t Tree) Value(c *Cluster) (any, error) {
	switch {
	case !t.varies():
		return t.constant, nil
	case t.template != nil:
		value, err := t.template.Value(c)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", t.path, err)
		}
		return value, nil
	case t.items != nil:
		list := make([]any, len(t.items))
		for i, item := range t.items {
			var err error
			if list[i], err = item.Value(c); err != nil {
				return nil, err
			}
		}
		return list, nil
	}
	object := make(map[string]any, len(t.entries))
	for _, e := range t.entries {
		key, err := e.key.Text(c)
		if err != nil {
			return nil, fmt.Errorf("a key of %s: %w", t.path, err)
		}
		if _, twice := object[key]; twice {
			return nil, fmt.Errorf("%s would have the key %q twice: change one", t.path, key)
		}
		if object[key], err = e.value.Value(c); err != nil {
			return nil, err
		}
	}
	return object, nil
}
