package main

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

const apiIntroduction = "Every kind is in `%s` and in the category `pinion`, so `kubectl get pinion -A` lists them all.\n" +
	"`kubectl explain` gives the same descriptions. The limits below are the schemas'; admission\n" +
	"[checks more](limits.md). [Troubleshooting](troubleshooting.md) explains each `reason`."

// scalars are the Go types whose form a schema's type does not tell.
var scalars = map[string]string{
	"Version": "version", "Range": "range", "Duration": "duration", "Time": "time", "MicroTime": "time",
	"IntOrString": "number or percentage",
}

var scalarForms = [][]string{
	{"version", "One exact semantic version, as a string: `1.2.3`, `1.2.3-rc.1` or `1.2.3+build.5`. A leading `v` makes no difference; build metadata does."},
	{"range", "A set of versions: `>=1.2.0 <2.0.0`, `1.31.x` or `^1.4.0 || ^2.0.0`. An absent range means any version."},
	{"duration", "`90s`, `10m` or `1h30m`. There is no unit for days."},
	{"time", "RFC 3339: `2027-03-10T07:00:00Z`"},
	{"number or percentage", "`5` or `10%`"},
}

// uses holds, for each type that has fields, the places where it occurs.
type uses map[reflect.Type][]use

type use struct {
	path string
	field
}

// add notes the fields below f. What is within a type counts once, however often that type occurs.
func (u uses) add(path string, f field) {
	for _, child := range f.fields {
		if len(child.fields) == 0 {
			continue
		}
		path := path + "." + child.name
		if u[child.goType] = append(u[child.goType], use{path, child}); len(u[child.goType]) == 1 {
			u.add(path, child)
		}
	}
}

func (u uses) shared(f field) bool { return len(u[f.goType]) > 1 }

// apiPage gives each kind's spec and status, and then the types that occur more than once.
func apiPage(kinds []kind) []byte {
	u := uses{}
	var index [][]string
	for _, k := range kinds {
		u.add(k.Names.Kind, k.root)
		names := append([]string{k.Names.Plural}, k.Names.ShortNames...)
		index = append(index, []string{link(k.Names.Kind), string(k.Scope), code(names...)})
	}

	p := newPage("API reference", "the comments in apis/")
	p.block(fmt.Sprintf(apiIntroduction, v1alpha1.GroupVersion))
	p.table([]string{"Kind", "Scope", "Names for kubectl"}, index)
	p.table([]string{"Type", "Written as"}, scalarForms)
	p.block("A required field within an optional object is needed only if that object is given. `[]` stands for each item of a list.")
	for _, k := range kinds {
		p.heading(2, k.Names.Kind)
		p.block(text(k.root.schema.Description))
		for _, part := range k.root.fields {
			if len(part.fields) > 0 {
				p.heading(3, k.Names.Kind+" "+part.name)
				p.block(text(part.schema.Description))
				p.object(part, u)
			}
		}
	}

	p.heading(2, "Shared types")
	for _, goType := range slices.SortedFunc(maps.Keys(u), func(a, b reflect.Type) int { return strings.Compare(a.Name(), b.Name()) }) {
		if first := u[goType][0].field; u.shared(first) {
			var paths []string
			for _, at := range u[goType] {
				paths = append(paths, at.path)
			}
			p.heading(3, goType.Name())
			p.block("As in " + code(paths...) + ".")
			p.table(fieldTitles, u.rows("", first))
		}
	}
	return p.Bytes()
}

var fieldTitles = []string{"Field", "Type", "Description", "Default and limits"}

func (p *page) object(f field, u uses) {
	p.table(fieldTitles, u.rows("", f))
	if len(f.schema.XValidations) > 0 {
		p.block("It is refused, with these words, if it breaks a rule:")
		p.block("- " + strings.Join(rules(f.schema), "\n- "))
	}
}

// rows lists the fields of f, and those of the objects within it that are not shared.
func (u uses) rows(prefix string, f field) (rows [][]string) {
	for _, child := range f.fields {
		path := prefix + child.name
		rows = append(rows, []string{code(path), u.typeOf(child), text(child.schema.Description), strings.Join(limitsOf(child), "; ")})
		if child.schema.Items != nil {
			path += "[]"
		}
		if !u.shared(child) {
			rows = append(rows, u.rows(path+".", child)...)
		}
	}
	return rows
}

func (u uses) typeOf(f field) string {
	name := f.value.Type
	if u.shared(f) {
		name = link(f.goType.Name())
	} else if scalar, ok := scalars[f.goType.Name()]; ok {
		name = scalar
	} else if f.value.XPreserveUnknownFields != nil {
		name = "free-form object"
	}
	switch {
	case f.schema.Items != nil:
		name = "list of " + name
	case f.schema.AdditionalProperties != nil:
		name = "map of " + name
	}
	if f.required {
		name += ", **required**"
	}
	return name
}

func limitsOf(f field) []string {
	if f.value == f.schema {
		return limits(f.schema)
	}
	all := limits(f.schema)
	if each := limits(f.value); len(each) > 0 {
		all = append(all, "each: "+strings.Join(each, "; "))
	}
	return all
}

func limits(s *apiextensionsv1.JSONSchemaProps) (all []string) {
	if s.Default != nil {
		all = append(all, "default "+code(literal(*s.Default)))
	}
	if len(s.Enum) > 0 {
		var values []string
		for _, value := range s.Enum {
			values = append(values, literal(value))
		}
		all = append(all, "one of "+code(values...))
	}
	all = append(all, span(s.Minimum, s.Maximum, "")...)
	all = append(all, span(s.MinLength, s.MaxLength, " characters")...)
	all = append(all, span(s.MinItems, s.MaxItems, " items")...)
	if len(s.XListMapKeys) > 0 {
		all = append(all, "unique by "+code(s.XListMapKeys...))
	} else if s.XListType != nil && *s.XListType == "set" {
		all = append(all, "no duplicates")
	}
	if s.Pattern != "" {
		all = append(all, "matches "+code(s.Pattern))
	}
	return append(all, rules(s)...)
}

func span[T int64 | float64](least, most *T, unit string) []string {
	switch {
	case least != nil && most != nil:
		return []string{fmt.Sprintf("%v to %v%s", *least, *most, unit)}
	case least != nil:
		return []string{fmt.Sprintf("at least %v%s", *least, unit)}
	case most != nil:
		return []string{fmt.Sprintf("at most %v%s", *most, unit)}
	default:
		return nil
	}
}

// rules gives each CEL rule as the message with which it refuses.
func rules(s *apiextensionsv1.JSONSchemaProps) (messages []string) {
	for _, rule := range s.XValidations {
		if rule.Message == "" {
			messages = append(messages, code(rule.Rule))
		} else {
			messages = append(messages, text(rule.Message))
		}
	}
	return messages
}

func literal(value apiextensionsv1.JSON) string { return strings.Trim(string(value.Raw), `"`) }
