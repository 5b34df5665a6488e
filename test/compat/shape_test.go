package compat

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

// shape is what users may rely on about one name.
type shape struct {
	Type     string   `json:"type,omitempty"`
	Required bool     `json:"required,omitempty"`
	Default  string   `json:"default,omitempty"`
	Enum     []string `json:"enum,omitempty"`
	// Min and Max bound a number, or the length of a string or list.
	Min *float64 `json:"min,omitempty"`
	Max *float64 `json:"max,omitempty"`
	// Rules refuse values, so they may go but not come.
	Rules []string `json:"rules,omitempty"`
	// Has lists what may come but not go, such as a flag's shorthand or a metric's labels.
	Has []string `json:"has,omitempty"`
}

// names are by path. A field's is its parent's, a dot and its own name.
type names map[string]shape

// breakage is one way in which a change to a name fails its users.
type breakage struct {
	name, how string
}

func describe(found []breakage, separator string) string {
	lines := make([]string, len(found))
	for i, b := range found {
		lines[i] = b.name + " " + b.how
	}
	return strings.Join(lines, separator)
}

// breaks says how a change from old to now would fail someone who relies on old.
func breaks(old, now names) (found []breakage) {
	for _, name := range slices.Sorted(maps.Keys(old)) {
		if _, kept := now[name]; !kept {
			found = append(found, breakage{name, "was removed or renamed"})
			continue
		}
		for _, how := range now[name].narrows(old[name]) {
			found = append(found, breakage{name, how})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(now)) {
		_, parentIsOld := old[name[:max(strings.LastIndex(name, "."), 0)]]
		if now[name].Required && !old[name].Required && parentIsOld {
			found = append(found, breakage{name, "is newly required"})
		}
	}
	return found
}

func (s shape) narrows(old shape) (how []string) {
	note := func(broken bool, format string, args ...any) {
		if broken {
			how = append(how, fmt.Sprintf(format, args...))
		}
	}
	note(s.Type != old.Type, "changed its type from %q to %q", old.Type, s.Type)
	note(s.Default != old.Default, "changed its default from %#q to %#q", old.Default, s.Default)
	note(s.Enum != nil && old.Enum == nil, "now takes only %s", strings.Join(s.Enum, ", "))
	for _, value := range old.Enum {
		note(s.Enum != nil && !slices.Contains(s.Enum, value), "no longer takes %s", value)
	}
	note(s.Min != nil && (old.Min == nil || *s.Min > *old.Min), "has a higher minimum")
	note(s.Max != nil && (old.Max == nil || *s.Max < *old.Max), "has a lower maximum")
	for _, rule := range s.Rules {
		note(!slices.Contains(old.Rules, rule), "has the new rule %s", rule)
	}
	for _, part := range old.Has {
		note(!slices.Contains(s.Has, part), "lost %s", part)
	}
	return how
}

func TestBreaks(t *testing.T) {
	type list = []string
	field := func(s shape) names { return names{"spec": {}, "spec.a": s} }
	none := names{"spec": {}}
	for name, c := range map[string]struct {
		old, now names
		want     string
	}{
		"an optional field may come":           {old: none, now: field(shape{Type: "string", Rules: list{"x"}})},
		"a new object may require its fields":  {old: none, now: names{"spec": {}, "spec.a": {}, "spec.a.b": {Required: true}}},
		"a required field may become optional": {old: field(shape{Required: true}), now: field(shape{})},
		"an enum may grow":                     {old: field(shape{Enum: list{"A"}}), now: field(shape{Enum: list{"A", "B"}})},
		"limits may widen":                     {old: field(shape{Min: new(1.0), Max: new(2.0)}), now: field(shape{Min: new(0.0), Max: new(3.0)})},
		"limits, enums and rules may go":       {old: field(shape{Min: new(1.0), Max: new(2.0), Enum: list{"A"}, Rules: list{"x"}}), now: field(shape{})},
		"a shorthand may come":                 {old: field(shape{}), now: field(shape{Has: list{"-a"}})},

		"a removal":               {field(shape{}), none, "spec.a was removed or renamed"},
		"a rename":                {field(shape{}), names{"spec": {}, "spec.b": {}}, "spec.a was removed or renamed"},
		"another type":            {field(shape{Type: "string"}), field(shape{Type: "integer"}), `spec.a changed its type from "string" to "integer"`},
		"another default":         {field(shape{Default: "1"}), field(shape{Default: "2"}), "spec.a changed its default from `1` to `2`"},
		"a field now required":    {field(shape{}), field(shape{Required: true}), "spec.a is newly required"},
		"a new required field":    {none, field(shape{Required: true}), "spec.a is newly required"},
		"a narrower enum":         {field(shape{Enum: list{"A", "B"}}), field(shape{Enum: list{"A"}}), "spec.a no longer takes B"},
		"an enum where none was":  {field(shape{}), field(shape{Enum: list{"A"}}), "spec.a now takes only A"},
		"tighter limits":          {field(shape{Min: new(0.0), Max: new(3.0)}), field(shape{Min: new(1.0), Max: new(2.0)}), "spec.a has a higher minimum; spec.a has a lower maximum"},
		"limits where none were":  {field(shape{}), field(shape{Min: new(1.0), Max: new(2.0)}), "spec.a has a higher minimum; spec.a has a lower maximum"},
		"a changed rule":          {field(shape{Rules: list{"x"}}), field(shape{Rules: list{"y"}}), "spec.a has the new rule y"},
		"a shorthand that's gone": {field(shape{Has: list{"-a"}}), field(shape{}), "spec.a lost -a"},
	} {
		if got := describe(breaks(c.old, c.now), "; "); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
