package process

import "strings"

const (
	tailLines     = 15
	tailLineBytes = 400
)

// Tail returns the end of a program's output, indented and cut to fit in an error.
func Tail(output []byte) string {
	lines := strings.Split(strings.TrimSpace(string(output)), "\n")
	lines = lines[max(0, len(lines)-tailLines):]
	for i, line := range lines {
		if len(line) > tailLineBytes {
			line = strings.ToValidUTF8(line[:tailLineBytes], "") + "..."
		}
		lines[i] = "    " + line
	}
	return strings.Join(lines, "\n")
}
