package expr

import (
	"cmp"
	"regexp"
	"strings"
)

var (
	// otherSpelling matches a reference to the cluster as Go's templates, Flux or Fleet have it. Its one group that
	// matches is the whole reference. A name without a dot, as in {{cluster_name}}, is a legend of Grafana's.
	otherSpelling = regexp.MustCompile(`(?i)(?:^|[^$])(\{\{-?\s*(?:(?:index|get|quote)\s+)?(?:\$?\.(?:managed)?cluster|cluster[.\[])[^{}]{0,100}\}\})|` +
		`(\$\{\s*(?:(?:index|get)\s+)?\.?(?:managed)?cluster(?:[._]|name|labels|annotations)[^{}]{0,100}\})`)
	// mapEntry matches the part of such a reference that names a map and a key.
	mapEntry = regexp.MustCompile(`(?i)(labels|annotations|claims)(?:\.|\s+["']|\[["'])([\w./-]+)`)
	plainKey = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

// Misspelt finds what looks like a reference to the cluster and is plain text. It returns
// that, and the expression that is probably meant; or two empty strings.
func Misspelt(text string) (typed, meant string) {
	found := otherSpelling.FindStringSubmatch(text)
	if found == nil {
		return "", ""
	}
	typed, meant = cmp.Or(found[1], found[2]), nameVariable
	if entry := mapEntry.FindStringSubmatch(typed); entry != nil {
		meant = "cluster." + strings.ToLower(entry[1])
		if key := entry[2]; plainKey.MatchString(key) {
			meant += "." + key
		} else {
			meant += "['" + key + "']"
		}
	}
	return typed, opening + " " + meant + " " + closing
}

// breaksYAML matches an expression without quotes where YAML needs them: inside braces or brackets, or with a colon and a space in it.
var breaksYAML = regexp.MustCompile(`(?m)^[^"'#\n]*(?:[{\[][^"'#\n{}\[\]]*\$\{\{|\$\{\{.*: )`)

// QuotingAdvice returns a sentence to add to the error about a text that is no YAML, if an expression may be the cause. Otherwise it returns "".
func QuotingAdvice(text string) string {
	if !breaksYAML.MatchString(text) {
		return ""
	}
	return `. An expression needs quotes inside braces or brackets, or if it has a colon: "${{ cluster.name }}"`
}
