package metric

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/pinion-fleet/pinion/internal/expr"
)

// Query is PromQL with expressions in it. The result of one stays a value, whatever characters it has.
type Query struct {
	template expr.Template
	// places has an entry for each expression.
	places []place
}

// place is where in PromQL an expression stands.
type place struct {
	// quote is the character that opened the string or the comment around it; zero if there is none.
	quote rune
	// pattern is true if that string is a regular expression.
	pattern bool
}

// ParseQuery compiles a gate's query.
func ParseQuery(text string) (Query, error) {
	template, err := expr.Parse(text)
	if err != nil {
		return Query{}, err
	}
	q := Query{template: template}
	var lexer lexer
	for _, before := range template.TextsBefore() {
		lexer.read(before)
		if lexer.escaped || lexer.quote == '`' || lexer.quote == '#' {
			return Query{}, errors.New(`has an expression in a comment, in backquotes or after a backslash: put it between double quotes, as in {cluster="${{ cluster.name }}"}`)
		}
		q.places = append(q.places, lexer.place)
		if lexer.quote == 0 {
			lexer.read("0")
		}
	}
	return q, nil
}

// lexer knows just enough of PromQL to tell its strings and comments.
type lexer struct {
	place
	escaped bool
	// last is the last character outside them that is no space.
	last rune
}

func (l *lexer) read(text string) {
	for _, c := range text {
		switch {
		case l.escaped:
			l.escaped = false
		case c == '\\' && (l.quote == '"' || l.quote == '\''):
			l.escaped = true
		case l.quote == '#' && (c == '\n' || c == '\r'), l.quote != '#' && l.quote == c:
			l.place = place{}
		case l.quote != 0 || unicode.IsSpace(c):
		case strings.ContainsRune("\"'`#", c):
			l.place = place{quote: c, pattern: l.last == '~'}
		default:
			l.last = c
		}
	}
}

// For returns the query for a cluster.
func (q Query) For(cluster *expr.Cluster) (string, error) {
	return q.template.Join(cluster, func(i int, text string, isNumber bool) (string, error) {
		at := q.places[i]
		if at.quote == 0 && isNumber {
			return text, nil
		}
		if at.quote == 0 {
			return "", errors.New("its result is no number, and would be read as PromQL: put it between double quotes, or convert it with int() or double()")
		}
		if at.pattern {
			text = regexp.QuoteMeta(text)
		}
		// PromQL has Go's escapes, and reads this one in either kind of quotes.
		quoted := strconv.Quote(text)
		return strings.NewReplacer(`\\`, `\\`, `\"`, `\x22`, `'`, `\x27`).Replace(quoted[1 : len(quoted)-1]), nil
	})
}
