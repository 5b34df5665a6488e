// Package redact keeps a cluster's secrets out of what its agent says. Templates,
// API servers and crashing programs all quote values in their errors.
package redact

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/values"
)

const (
	// Mark stands where a secret was.
	Mark = "[redacted]"
	// minLength keeps values such as "1" and "yes" from blanking out whole messages.
	minLength = 4
)

// Set is the secrets that are known of one add-on. It only ever learns, because
// a pod may quote a value long after it was replaced. The zero value is empty,
// and a Set is safe for concurrent use.
type Set struct {
	mu                     sync.Mutex // guards the rest
	secrets, public, names sets.Set[string]
	// forms and replacer follow from those. replacer is nil while they are out of date.
	forms    []string
	replacer *strings.Replacer
}

// Hide adds secrets.
func (s *Set) Hide(texts ...string) { s.learn(&s.secrets, texts) }

// Allow adds texts that the hub knows already, and that are therefore no secrets.
func (s *Set) Allow(texts ...string) { s.learn(&s.public, texts) }

// AllowNames is Allow for names, which also stay whole when a secret is part of
// one, as the user postgres is of the add-on postgres-operator.
func (s *Set) AllowNames(names ...string) { s.learn(&s.names, names) }

func (s *Set) learn(known *sets.Set[string], texts []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if *known == nil {
		*known = sets.New[string]()
	}
	for _, text := range texts {
		if len(text) >= minLength && !known.Has(text) {
			known.Insert(text)
			s.replacer = nil
		}
	}
}

// Text returns a text without the secrets. Doing so twice changes nothing more.
func (s *Set) Text(text string) string {
	if text == "" {
		return ""
	}
	forms, replacer := s.compiled()
	text = replacer.Replace(quotedPatch.ReplaceAllString(text, "${1}"+Mark))
	parts := strings.Split(text, message.Gap)
	for i := 1; i < len(parts); i++ {
		parts[i-1], parts[i] = hideAtGap(parts[i-1], parts[i], forms)
	}
	return strings.Join(parts, message.Gap)
}

// quotedPatch is how an API server refuses a patch that it cannot decode: by
// quoting all of it, with whatever a template has generated or looked up.
var quotedPatch = regexp.MustCompile(`(patch: Invalid value: )"(?:[^"\\]|\\.)*\\?(?:"|$)`)

// hideAtGap hides what is left of a secret that the shortening of a text cut in two.
func hideAtGap(head, tail string, forms []string) (string, string) {
	ends, starts := 0, 0
	for _, form := range forms {
		for n := minLength; n < len(form) && n <= max(len(head), len(tail)); n++ {
			if strings.HasSuffix(head, form[:n]) {
				ends = max(ends, n)
			}
			if strings.HasPrefix(tail, form[len(form)-n:]) {
				starts = max(starts, n)
			}
		}
	}
	if ends > 0 {
		head = head[:len(head)-ends] + Mark
	}
	if starts > 0 {
		tail = Mark + tail[starts:]
	}
	return head, tail
}

func (s *Set) compiled() ([]string, *strings.Replacer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.replacer != nil {
		return s.forms, s.replacer
	}
	with := map[string]string{}
	for secret := range s.secrets.Difference(s.public).Difference(s.names) {
		forms := formsOf(secret)
		for _, part := range secretsWithin(secret) {
			forms = append(forms, formsOf(part)...)
		}
		for _, form := range forms {
			form = strings.TrimSpace(form)
			if len(form) >= minLength && !s.public.Has(form) {
				with[form] = Mark
			}
		}
	}
	s.forms = slices.Collect(maps.Keys(with))
	with[Mark] = Mark
	for name := range s.names {
		with[name] = name
	}
	var pairs []string
	for _, text := range slices.SortedFunc(maps.Keys(with), longestFirst) {
		pairs = append(pairs, text, with[text])
	}
	s.replacer = strings.NewReplacer(pairs...)
	return s.forms, s.replacer
}

func longestFirst(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) }

var addressPassword = regexp.MustCompile(`://[^:/@\s]*:(\S+)@`)

// secretsWithin returns the parts of a text that a program may quote by themselves: the
// password of an address, and those settings of a YAML or JSON file that look secret.
func secretsWithin(text string) (parts []string) {
	for _, match := range addressPassword.FindAllStringSubmatch(text, -1) {
		unescaped, _ := url.PathUnescape(match[1]) // empty if it is not escaped
		parts = append(parts, match[1], unescaped)
	}
	var settings values.Values
	if yaml.Unmarshal([]byte(text), &settings) == nil {
		secret, _ := values.Split(settings, settings.SecretLooking())
		parts = append(parts, secret.Scalars()...)
	}
	return slices.DeleteFunc(parts, func(part string) bool { return len(part) < minLength })
}

// formsOf returns the ways in which a secret is commonly written.
func formsOf(secret string) []string {
	quoted := strconv.Quote(secret)
	inJSON, _ := json.Marshal(secret) // a string always can be
	return slices.Concat(strings.Split(secret, "\n"), inBase64(secret), []string{
		secret, quoted[1 : len(quoted)-1], string(inJSON[1 : len(inJSON)-1]),
		url.QueryEscape(secret), url.PathEscape(secret), message.Line(secret), strings.ToUpper(secret), strings.ToLower(secret),
	})
}

// inBase64 returns a secret's encoding alone, and as part of a longer text. There
// it has one of three alignments, and shares its first and last letters with its neighbours.
func inBase64(secret string) []string {
	forms := []string{base64.StdEncoding.EncodeToString([]byte(secret))}
	for before := range 3 {
		encoded := base64.RawStdEncoding.EncodeToString([]byte(strings.Repeat(" ", before) + secret))
		forms = append(forms, encoded[(before*8+5)/6:(before+len(secret))*8/6])
	}
	return forms
}
