package yamlfile

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
)

// Error says why a file cannot be read.
type Error struct {
	// Line starts at 1.
	Line int
	// Problem gives the cause and the fix, and has the line as its subject: "is indented with a tab. Use spaces".
	Problem string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d %s", e.Line, e.Problem) }

const notUTF8 = "is not UTF-8, nor UTF-16 with a byte-order mark. Save the file as UTF-8"

func unreadable(line int, cause, fix string) *Error {
	return &Error{Line: line, Problem: fmt.Sprintf("cannot be read as YAML or JSON: %s. %s", cause, fix)}
}

// mistake is damage that text takes on its way from a web page or an editor, which the parser does not name.
type mistake struct {
	inLine  func(line, mark []byte) bool
	mark    string
	problem string
}

var (
	// silentMistakes parse, but make a nested key a top-level one with an odd name.
	silentMistakes = []mistake{{bytes.HasPrefix, "\u00a0", "is indented with no-break spaces. Use plain ones"}}
	syntaxMistakes = []mistake{
		{bytes.Contains, "\x00", notUTF8},
		{bytes.HasPrefix, "```", "is a Markdown fence. Remove it"},
		{startsAfterIndent, "// ", "is a // comment, which is not valid JSON or YAML. Remove it"},
		{bytes.HasPrefix, "\t", "is indented with a tab. Use spaces"},
		{bytes.Contains, ":\u00a0", "has a no-break space after the colon. Use a plain one"},
	}
)

func startsAfterIndent(line, mark []byte) bool { return bytes.HasPrefix(bytes.TrimSpace(line), mark) }

// findMistake returns the first line that has one of the mistakes, or nil.
func findMistake(text []byte, mistakes []mistake) *Error {
	number := 0
	for line := range bytes.Lines(text) {
		number++
		for _, m := range mistakes {
			if m.inLine(line, []byte(m.mark)) {
				return &Error{Line: number, Problem: m.problem}
			}
		}
	}
	return nil
}

// parserMessage takes the line out of the parser's error, which has no field for it.
var parserMessage = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)

// syntaxError explains why the parser refused text. A likely mistake is named first, and the
// parser's own words follow, in case the mistake is not the cause: JSON may be indented with tabs.
func syntaxError(text []byte, err error) *Error {
	parts := parserMessage.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1]) // The parser gives no number for the first line.
	line = max(line, 1)
	if likely := findMistake(text, syntaxMistakes); likely != nil {
		likely.Problem += fmt.Sprintf(" (the parser stopped near line %d: %s)", line, parts[2])
		return likely
	}
	return unreadable(line, parts[2], "Correct it here or just above, and quote a value that starts with a symbol")
}
