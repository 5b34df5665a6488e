package manual

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// runnable are the programs that a block may call if it is to be run.
var runnable = []string{"pinion", "kubectl", "head", "base64"}

// joinsOwnSandbox reports whether a call adds a cluster to the test's sandbox. No page may stop that, or name another.
func joinsOwnSandbox(words []string) bool {
	return len(words) > 1 && words[0] == "pinion-sandbox" && words[1] == "join" &&
		!slices.ContainsFunc(words, func(word string) bool { return strings.HasPrefix(word, "--dir") })
}

var fileComment = regexp.MustCompile(`^# ([\w-]+\.yaml)\n`)

// fileName returns the name under which a block is saved, or "" if it is not.
func (b block) fileName() string {
	if m := fileComment.FindStringSubmatch(b.text); m != nil && b.language == "yaml" && b.treatment == "" {
		return m[1]
	}
	return ""
}

func TestEveryBlockIsTriedOrSaysWhyNot(t *testing.T) {
	for _, p := range readManual(t) {
		if err := checkBlocks(p); err != nil {
			t.Error(err)
		}
	}
}

func TestABlockThatWouldGoUntriedIsFound(t *testing.T) {
	for source, want := range map[string]string{
		"~~~\npinion status\n~~~":                           "mark it",
		"<!-- not checked: -->\n~~~json\n{}\n~~~":           "mark it",
		"<!-- not run: why -->\n~~~yaml\nkind: Pod\n~~~":    "mark it",
		"~~~console\npinion status\n~~~":                    "mark it",
		"~~~yaml\n# pin.yaml\nkind: AddOnPin\n~~~":          "no later command uses pin.yaml",
		"~~~sh\npinion-sandbox down\n~~~":                   "do not run pinion-sandbox",
		"~~~sh\npinion-sandbox join a --dir b\n~~~":         "do not run pinion-sandbox",
		"~~~sh\nmake chaos\n~~~":                            "the tests do not run make",
		"~~~sh\npinion publish . --to oci://a.example\n~~~": "beyond the sandbox",
	} {
		finds(t, checkBlocks(sample(source)), want)
	}
}

// checkBlocks makes sure that each block of a page can be tried within a sandbox, or is marked.
func checkBlocks(p page) error {
	var errs []error
	for i, b := range p.blocks {
		if err := checkBlock(b, p.blocks[i+1:]); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w (see docs/testing.md)", b.place, err))
		}
	}
	return errors.Join(errs...)
}

func checkBlock(b block, later []block) error {
	scripts, name := b.scripts(), b.fileName()
	switch {
	case b.treatment == notChecked, b.treatment == notRun && len(scripts) > 0:
		return nil
	case b.language == "yaml" && b.treatment != notRun && name == "":
		return nil
	case len(scripts) == 0 && name == "", b.treatment != "":
		return errors.New("the tests cannot try this block: give it a language that they know, or mark it")
	case name != "" && strings.Contains(b.text, "://"), slices.ContainsFunc(scripts, func(s script) bool { return strings.Contains(s.text, "://") }):
		return errors.New("this could reach beyond the sandbox: leave the address out, or mark the block")
	}
	uses := func(l block) bool { return l.treatment == "" && len(l.scripts()) > 0 && strings.Contains(l.text, name) }
	if name != "" && !slices.ContainsFunc(later, uses) {
		return fmt.Errorf("no later command uses %s", name)
	}
	for _, s := range scripts {
		calls, err := s.calls()
		if err != nil {
			return err
		}
		for _, words := range calls {
			if !slices.Contains(runnable, words[0]) && !joinsOwnSandbox(words) {
				return fmt.Errorf("the tests do not run %s: mark the block", words[0])
			}
		}
	}
	return nil
}
