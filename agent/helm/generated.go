package helm

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// maxChanceBytes is how much two random values may have in common at their ends
// before that counts as text around them. It covers base64's padding.
const maxChanceBytes = 2

// wordBytes are those of which random texts and base64 are made.
const wordBytes = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"

var (
	bcryptHash = regexp.MustCompile(`\$2[abxy]\$\d\d\$`)
	word       = regexp.MustCompile("[" + wordBytes + "]+")
)

// substitution puts a key that is on the cluster in place of a newly generated one.
type substitution struct{ fresh, kept string }

// keepGenerated returns what a Secret's field must hold, given two renderings of
// it and its live value: the chart's text, with each generated part as it is live.
// sure is false if a live key may have been lost, or given to the wrong part.
func keepGenerated(rendered, again, live string) (kept string, made []substitution, sure bool) {
	if rendered == again || live == "" {
		return rendered, nil, true
	}
	lines, others := strings.Split(rendered, "\n"), strings.Split(again, "\n")
	before, after := commonEnds(rendered, again)
	if len(lines) != len(others) || !utf8.ValidString(rendered) || !utf8.ValidString(again) || strings.HasPrefix(rendered, "-----BEGIN ") ||
		(len(before)+len(after) <= maxChanceBytes && len(lines) == 1 && len(splitLine(rendered, again).keys) == 1) {
		return live, []substitution{{rendered, live}}, true
	}

	// A hash differs by its salt alone, and must follow the password that it is of.
	unclaimed := slices.DeleteFunc(strings.Split(live, "\n"), func(line string) bool { return slices.Contains(lines, line) || bcryptHash.MatchString(line) })
	generated, alike := map[int]keyLine{}, map[string][]int{}
	for i, line := range lines {
		if line != others[i] && !bcryptHash.MatchString(line) {
			generated[i] = splitLine(line, others[i])
			alike[generated[i].pattern()] = append(alike[generated[i].pattern()], i)
		}
	}
	keep := func(i int, liveLine string, keys []string) {
		for n, key := range keys {
			made = append(made, substitution{generated[i].keys[n], key})
		}
		lines[i] = generated[i].with(keys)
		delete(generated, i)
		at := slices.Index(unclaimed, liveLine)
		unclaimed = slices.Delete(unclaimed, at, at+1)
	}

	// Of several lines with the same text, the first stands for the first, and so on.
	// Longer texts go first, since a short one may fit their lines too.
	sure = true
	for _, pattern := range slices.SortedFunc(maps.Keys(alike), func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) }) {
		fits := regexp.MustCompile(pattern)
		found := slices.DeleteFunc(slices.Clone(unclaimed), func(line string) bool { return !fits.MatchString(line) })
		sure = sure && (len(found) == 0 || len(found) == len(alike[pattern]))
		for n, line := range found[:min(len(found), len(alike[pattern]))] {
			keep(alike[pattern][n], line, fits.FindStringSubmatch(line)[1:])
		}
	}
	for _, i := range slices.Sorted(maps.Keys(generated)) {
		found := slices.DeleteFunc(slices.Clone(unclaimed), func(line string) bool { return generated[i].keysInEdited(line) == nil })
		if len(found) == 1 {
			keep(i, found[0], generated[i].keysInEdited(found[0]))
		}
	}
	kept = strings.Join(lines, "\n")
	mayBeKey := func(w string) bool { return len(w) >= minKeyBytes && !strings.Contains(kept, w) }
	return kept, made, sure && (len(generated) == 0 || !slices.ContainsFunc(word.FindAllString(strings.Join(unclaimed, "\n"), -1), mayBeKey))
}

// keyLine is a line with generated parts. texts are before, between and after them.
type keyLine struct{ texts, keys []string }

// splitLine finds the generated parts of a line by another rendering of it.
func splitLine(line, again string) keyLine {
	gaps, words, others := word.Split(line, -1), word.FindAllString(line, -1), word.FindAllString(again, -1)
	if !slices.Equal(gaps, word.Split(again, -1)) {
		// The key has punctuation of its own.
		before, after := commonEnds(line, again)
		return keyLine{texts: []string{before, after}, keys: []string{line[len(before) : len(line)-len(after)]}}
	}
	l := keyLine{texts: []string{gaps[0]}}
	for n, w := range words {
		last := len(l.keys) - 1
		switch {
		case w == others[n]:
			l.texts[last+1] += w + gaps[n+1]
		case n > 0 && words[n-1] != others[n-1]: // as in a UUID
			l.keys[last], l.texts[last+1] = l.keys[last]+gaps[n]+w, gaps[n+1]
		default:
			l.keys, l.texts = append(l.keys, w), append(l.texts, gaps[n+1])
		}
	}
	return l
}

func (l keyLine) with(keys []string) string {
	var line strings.Builder
	for n, key := range keys {
		line.WriteString(l.texts[n] + key)
	}
	return line.String() + l.texts[len(keys)]
}

// pattern matches the line with any keys, however it is indented.
func (l keyLine) pattern() string {
	quoted := make([]string, len(l.texts))
	for n, text := range l.texts {
		if n == 0 {
			text = strings.TrimLeft(text, " \t")
		}
		quoted[n] = regexp.QuoteMeta(text)
	}
	return `^[ \t]*` + strings.Join(quoted, "(.+?)") + "$"
}

// keysInEdited returns the keys in an earlier form of the line, which has at least
// half of its words, and as many others of the keys' lengths as there are keys.
// It returns nil for any other line.
func (l keyLine) keysInEdited(line string) (keys []string) {
	own, shared := word.FindAllString(strings.Join(l.texts, " "), -1), 0
	for _, w := range word.FindAllString(line, -1) {
		if slices.Contains(own, w) {
			shared++
		} else if len(w) >= minKeyBytes && slices.ContainsFunc(l.keys, func(key string) bool { return len(key) == len(w) }) {
			keys = append(keys, w)
		}
	}
	if shared == 0 || 2*shared < len(own) || !slices.EqualFunc(keys, l.keys, func(a, b string) bool { return len(a) == len(b) }) {
		return nil
	}
	return keys
}

// commonEnds returns the text with which two lines both start and both end. It
// stops at whole words, since random ones often share a character.
func commonEnds(a, b string) (before, after string) {
	n, shorter := 0, min(len(a), len(b))
	for n < shorter && a[n] == b[n] {
		n++
	}
	before = strings.TrimRight(a[:n], wordBytes)
	m := 0
	for m < shorter-n && a[len(a)-1-m] == b[len(b)-1-m] {
		m++
	}
	return before, strings.TrimLeft(a[len(a)-m:], wordBytes)
}
