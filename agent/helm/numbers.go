package helm

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"reflect"
	"regexp"
	"slices"
	"text/template"

	chartv2 "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/pinion-fleet/pinion/internal/values"
)

// numbers is how one chart is given its numbers. The zero value changes no text.
type numbers struct {
	typing values.Typing
	// exponents has the plain spelling of each float that prints with an exponent.
	exponents map[string]string
}

// withSuitableNumbers renders with each typing in turn, until the templates can do with it.
// If they can with none, the first outcome stands.
func withSuitableNumbers(chart *chartv2.Chart, v values.Values, render func(values.Values) (map[string]string, error)) (files map[string]string, chosen numbers, err error) {
	for i, typing := range values.Typings {
		given := typed(chart, v, typing)
		tried, triedErr := render(given)
		suits := triedErr == nil && !slices.ContainsFunc(slices.Collect(maps.Values(tried)), wrongVerb.MatchString)
		if i == 0 || suits || (err != nil && triedErr == nil) {
			files, err, chosen = tried, triedErr, numbers{typing, given.Exponents()}
			eachChart(chart, func(c *chartv2.Chart) { maps.Copy(chosen.exponents, values.Values(c.Values).Exponents()) })
		}
		if suits || (triedErr != nil && passing(triedErr)) {
			break
		}
	}
	for name, text := range files {
		files[name] = chosen.plain(text)
	}
	return files, chosen, err
}

// wrongVerb is what printf makes of a float for %d, or of an integer for %f.
var wrongVerb = regexp.MustCompile(`%![a-z]\((float|int)64=`)

// typed gives the chart's own values a typing, and returns the others with it.
func typed(chart *chartv2.Chart, v values.Values, typing values.Typing) values.Values {
	eachChart(chart, func(c *chartv2.Chart) { c.Values = values.Values(c.Values).Typed(typing) })
	return v.Typed(typing)
}

func eachChart(chart *chartv2.Chart, visit func(*chartv2.Chart)) {
	visit(chart)
	for _, subchart := range chart.Dependencies() {
		eachChart(subchart, visit)
	}
}

var exponent = regexp.MustCompile(`-?\b\d(\.\d+)?e[-+]\d+\b`)

// plain spells out the numbers that a template has printed with an exponent.
func (n numbers) plain(text string) string {
	if len(n.exponents) == 0 {
		return text
	}
	return exponent.ReplaceAllStringFunc(text, func(printed string) string { return cmp.Or(n.exponents[printed], printed) })
}

// numberFuncs let a large number pass for the float that it would be in a values file.
var numberFuncs = template.FuncMap{
	"kindIs": func(kind string, value any) bool {
		return kind == reflect.ValueOf(value).Kind().String() || largeAs(kind, value)
	},
	"typeIs": func(name string, value any) bool { return name == fmt.Sprintf("%T", value) || largeAs(name, value) },
}

func largeAs(name string, value any) bool {
	n, _ := value.(int64)
	return name == "float64" && math.Abs(float64(n)) >= values.ExponentLimit
}
