package redact

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/pinion-fleet/pinion/internal/values"
)

// Disguise returns another text of the same shape, so that a template still takes
// it for a URL, a duration or base64. Whatever renders differently with it depends on it.
func Disguise(secret string) string {
	disguised := strings.Map(func(r rune) rune {
		switch {
		case r == 'z' || r == 'Z':
			return r - ('z' - 'a')
		case r == '9':
			return '1' // a number gets no leading zero
		case unicode.IsLetter(r) || unicode.IsDigit(r):
			return r + 1
		}
		return r
	}, secret)
	if disguised == secret && secret != "" {
		return "x" + secret
	}
	return disguised
}

// DisguiseValues disguises each string and number. Switches stay, so that a chart renders the same objects.
// A key may be a secret too, but the chart may also ask for it by name. So it stays, and a disguised one joins it.
func DisguiseValues(secrets values.Values) values.Values {
	disguised := values.Values{}
	for key, value := range secrets {
		disguised[key] = disguiseValue(value)
		_, isMap := value.(map[string]any)
		if _, taken := secrets[Disguise(key)]; !isMap && !taken {
			disguised[Disguise(key)] = disguised[key]
		}
	}
	return disguised
}

func disguiseValue(value any) any {
	switch v := value.(type) {
	case map[string]any:
		return map[string]any(DisguiseValues(v))
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = disguiseValue(item)
		}
		return items
	case string:
		return Disguise(v)
	case json.Number:
		return json.Number(Disguise(string(v)))
	case int64:
		return v ^ 1
	case float64:
		other, _ := strconv.ParseFloat(Disguise(strconv.FormatFloat(v, 'f', -1, 64)), 64) // only digits have changed
		return other
	default:
		return value
	}
}

// ReshapeValues changes what DisguiseValues leaves: it turns each switch, and makes each string longer.
// A chart may then render other objects, or none.
func ReshapeValues(secrets values.Values) values.Values {
	return reshape(map[string]any(secrets)).(map[string]any)
}

func reshape(value any) any {
	switch v := value.(type) {
	case map[string]any:
		fields := make(map[string]any, len(v))
		for key, field := range v {
			fields[key] = reshape(field)
		}
		return fields
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = reshape(item)
		}
		return items
	case string:
		return v + "0000" // base64 stays base64
	case bool:
		return !v
	default:
		return value
	}
}

// minDerived is the length from which a word that depends on a secret is one itself.
const minDerived = 8

var word = regexp.MustCompile(`[\pL\d+/_=-]+`)

// Derived returns the words of a text that came out differently with disguised secrets.
// A twin of another shape, such as another error, tells nothing.
func Derived(text, twin string) (derived []string) {
	if text == twin {
		return nil
	}
	words, others := word.FindAllString(text, -1), word.FindAllString(twin, -1)
	if len(words) != len(others) {
		return nil
	}
	for i, w := range words {
		if w != others[i] && len(w) >= minDerived {
			derived = append(derived, w)
		}
	}
	return derived
}
