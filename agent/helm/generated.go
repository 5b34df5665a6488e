package helm

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// maxChanceBytes is how much two random values may have in common at their ends
// before that counts as text around them. It covers base64's padding.
const maxChanceBytes = 2

var bcryptHash = regexp.MustCompile(`\$2[abxy]\$\d\d\$`)

// substitution puts a key that is on the cluster in place of a newly generated one.
type substitution struct{ fresh, kept string }

// keepGenerated returns what a Secret's field must hold, given two renderings of
// it and its live value: the chart's text, with each generated part as it is live.
func keepGenerated(rendered, again, live string) (string, []substitution) {
	if rendered == again || live == "" {
		return rendered, nil
	}
	lines, others, present := strings.Split(rendered, "\n"), strings.Split(again, "\n"), strings.Split(live, "\n")
	if len(lines) != len(others) || !utf8.ValidString(rendered) || !utf8.ValidString(again) || strings.HasPrefix(rendered, "-----BEGIN ") {
		return live, []substitution{{rendered, live}}
	}
	var made []substitution
	kept := slices.Clone(lines)
	for i, line := range lines {
		// A hash differs by its salt alone, and must follow the password that it is of.
		if line == others[i] || bcryptHash.MatchString(line) {
			continue
		}
		before, after := commonEnds(line, others[i])
		if len(lines) == 1 && len(before)+len(after) <= maxChanceBytes {
			return live, []substitution{{rendered, live}}
		}
		old, found := counterpart(lines, present, i, before)
		if !found {
			continue
		}
		old = strings.TrimPrefix(old, before)
		if trimmed, same := strings.CutSuffix(old, after); same {
			old = trimmed
		} else {
			// The text behind the key has changed, but for the character that ends the key.
			old, _, _ = strings.Cut(old, after[:1])
		}
		kept[i] = before + old + after
		made = append(made, substitution{line[len(before) : len(line)-len(after)], old})
	}
	return strings.Join(kept, "\n"), made
}

// counterpart finds the live line for lines[i], by the text before its key. Of
// several lines that start alike, the first stands for the first, and so on.
func counterpart(lines, live []string, i int, before string) (string, bool) {
	alike := func(all []string) []string {
		return slices.DeleteFunc(slices.Clone(all), func(line string) bool { return !strings.HasPrefix(line, before) })
	}
	if candidates, rank := alike(live), len(alike(lines[:i])); rank < len(candidates) {
		return candidates[rank], true
	}
	return "", false
}

// commonEnds returns the text with which two lines both start and both end. It
// stops at whole words, since random ones often share a character.
func commonEnds(a, b string) (before, after string) {
	const word = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
	n, shorter := 0, min(len(a), len(b))
	for n < shorter && a[n] == b[n] {
		n++
	}
	before = strings.TrimRight(a[:n], word)
	m := 0
	for m < shorter-n && a[len(a)-1-m] == b[len(b)-1-m] {
		m++
	}
	return before, strings.TrimLeft(a[len(a)-m:], word)
}
