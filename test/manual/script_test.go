package manual

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// script is shell text, with the output that the manual shows for it.
type script struct {
	text  string
	shown []string
}

// scripts returns one for a sh block, one for each prompt of a console block, and none for any other.
func (b block) scripts() (scripts []script) {
	switch b.language {
	case "sh":
		return []script{{text: b.text}}
	case "console":
		for _, prompt := range strings.Split("\n"+strings.TrimSpace(b.text), "\n$ ")[1:] {
			lines := strings.Split(strings.ReplaceAll(prompt, "\\\n", ""), "\n")
			scripts = append(scripts, script{text: lines[0], shown: lines[1:]})
		}
	}
	return scripts
}

// calls returns the words of each command in the script, those in pipes and substitutions too.
func (s script) calls() ([][]string, error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(s.text), "")
	if err != nil {
		return nil, err
	}
	config := &expand.Config{
		Env:      expand.ListEnviron("PINION_REGISTRY=" + exampleRegistry),
		CmdSubst: func(io.Writer, *syntax.CmdSubst) error { return nil },
	}
	var calls [][]string
	syntax.Walk(file, func(node syntax.Node) bool {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 {
			var words []string
			for _, arg := range call.Args {
				word, problem := expand.Literal(config, arg)
				words, err = append(words, word), errors.Join(err, problem)
			}
			calls = append(calls, words)
		}
		return true
	})
	return calls, err
}

// judge compares how a script ended, and what it printed, with what the manual shows.
func (s script) judge(output string, ended error) error {
	shownToFail := slices.ContainsFunc(s.shown, func(line string) bool { return strings.HasPrefix(line, "error:") })
	switch {
	case ended != nil && !shownToFail:
		return fmt.Errorf("it failed: %w", ended)
	case ended == nil && shownToFail:
		return errors.New("it succeeded, and is shown to fail")
	}
	rest := strings.Split(output, "\n")
	for _, line := range s.shown {
		pattern := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(squeeze(line)), `\.\.\.`, ".*") + "$")
		at := slices.IndexFunc(rest, func(printed string) bool { return pattern.MatchString(squeeze(printed)) })
		if at < 0 {
			return fmt.Errorf("it did not print %q", line)
		}
		rest = rest[at+1:]
	}
	return nil
}

// squeeze takes the widths out of a table's columns.
func squeeze(line string) string { return strings.Join(strings.Fields(line), " ") }

func TestShownOutputMustBePrinted(t *testing.T) {
	const output = "NAME    AGE\nhello   4s\n"
	must(t, script{shown: []string{"NAME AGE", "hello ..."}}.judge(output, nil))
	for want, shown := range map[string][]string{
		`did not print "hello"`:    {"hello"},
		`did not print "NAME AGE"`: {"hello ...", "NAME AGE"},
		`did not print "h.llo 4s"`: {"h.llo 4s"},
	} {
		finds(t, script{shown: shown}.judge(output, nil), want)
	}
}
