package agent

import (
	"cmp"
	"encoding/base64"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/values"
)

// minSecretLength keeps values such as "1" and "yes" from blanking out whole messages.
const minSecretLength = 4

// secrets are the values that must not reach the hub or a log: all but those
// that the hub sent. Templates and API servers quote values in their errors.
type secrets map[string]struct{}

// secretsOf returns what must be hidden in anything said about a situation.
func secretsOf(s situation) secrets {
	hidden := secrets{}
	hidden.add(s.order, s.values)
	if s.installed != nil {
		hidden.add(s.order, s.installed.Values)
	}
	return hidden
}

func (s secrets) add(order *v1alpha1.AddOnOrderSpec, all values.Values) {
	var public values.Values
	if order.Helm != nil {
		public, _ = values.FromRaw(order.Helm.Values) // what cannot be read is not public
	}
	known := public.Scalars()
	for _, text := range all.Scalars() {
		if len(text) < minSecretLength || slices.Contains(known, text) {
			continue
		}
		quoted := strconv.Quote(text)
		forms := append(strings.Split(text, "\n"), text, quoted[1:len(quoted)-1], base64.StdEncoding.EncodeToString([]byte(text)))
		for _, form := range forms {
			if form = strings.TrimSpace(form); len(form) >= minSecretLength {
				s[form] = struct{}{}
			}
		}
	}
}

func (s secrets) redact(text string) string { return s.redactor()(text) }

// redactor is redact for many texts.
func (s secrets) redactor() func(string) string {
	longestFirst := slices.SortedFunc(maps.Keys(s), func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	var pairs []string
	for _, secret := range longestFirst {
		pairs = append(pairs, secret, "[redacted]")
	}
	replacer := strings.NewReplacer(pairs...)
	return func(text string) string {
		return replacer.Replace(quotedPatch.ReplaceAllString(text, "${1}[redacted]"))
	}
}

// quotedPatch is how an API server refuses a patch that it cannot decode: by
// quoting all of it, with whatever a template has generated or looked up.
var quotedPatch = regexp.MustCompile(`(patch: Invalid value: )"(?:[^"\\]|\\.)*"`)
