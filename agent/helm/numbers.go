package helm

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"math"
	"reflect"
	"regexp"
	"slices"
	"text/template"
	"unicode/utf8"

	"helm.sh/helm/v4/pkg/chart/common"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/pinion-fleet/pinion/agent/kubeobj"
	"github.com/pinion-fleet/pinion/internal/chart"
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
func withSuitableNumbers(c *chartv2.Chart, v values.Values, render func(values.Values) (map[string]string, error)) (files map[string]string, chosen numbers, err error) {
	for i, typing := range values.Typings {
		given := withTyping(c, v, typing)
		tried, triedErr := render(given)
		suits := triedErr == nil && !slices.ContainsFunc(slices.Collect(maps.Values(tried)), wrongVerb.MatchString)
		if i == 0 || suits || (err != nil && triedErr == nil) {
			files, err, chosen = tried, triedErr, numbers{typing, given.Exponents()}
			eachChart(c, func(c *chartv2.Chart) { maps.Copy(chosen.exponents, values.Values(c.Values).Exponents()) })
		}
		if suits || (triedErr != nil && kubeobj.IsTransient(triedErr)) {
			break
		}
	}
	for name, text := range files {
		files[name] = chosen.spellOut(text)
	}
	return files, chosen, err
}

// wrongVerb is what printf makes of a float for %d, or of an integer for %f.
var wrongVerb = regexp.MustCompile(`%![a-z]\((float|int)64=`)

// withTyping gives the chart's own values a typing, and returns the others with it.
func withTyping(c *chartv2.Chart, v values.Values, typing values.Typing) values.Values {
	eachChart(c, func(c *chartv2.Chart) { c.Values = values.Values(c.Values).Typed(typing) })
	return v.Typed(typing)
}

func eachChart(c *chartv2.Chart, visit func(*chartv2.Chart)) {
	visit(c)
	for _, subchart := range c.Dependencies() {
		eachChart(subchart, visit)
	}
}

var (
	exponent = regexp.MustCompile(`-?\b\d(\.\d+)?e[-+]\d+\b`)
	inBase64 = regexp.MustCompile(`[A-Za-z0-9+/]{7,}={0,2}`)
)

// spellOut spells out the numbers that a template has printed with an exponent, also in a Secret's base64.
func (n numbers) spellOut(text string) string {
	if len(n.exponents) == 0 {
		return text
	}
	spell := func(text string) string {
		return exponent.ReplaceAllStringFunc(text, func(printed string) string { return cmp.Or(n.exponents[printed], printed) })
	}
	return inBase64.ReplaceAllStringFunc(spell(text), func(word string) string {
		if decoded, err := base64.StdEncoding.DecodeString(word); err == nil && utf8.Valid(decoded) && spell(string(decoded)) != string(decoded) {
			return encode(spell(string(decoded)))
		}
		return word
	})
}

// rereadDefaults reads a chart's defaults again where Helm may have rounded a number in them.
func rereadDefaults(c *chartv2.Chart) {
	at := slices.IndexFunc(c.Raw, func(file *common.File) bool { return file.Name == chartutil.ValuesfileName })
	if at < 0 || !values.Values(c.Values).MayRound() {
		return
	}
	if exact, err := chart.ParseValues(c.Raw[at].Data); err == nil { // if Pinion's stricter parser refuses the file, Helm's reading stays
		c.Values = exact.Typed(values.FewestAsIntegers)
	}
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
