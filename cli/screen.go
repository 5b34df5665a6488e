package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"
)

// screen redraws a block of lines in place, at the bottom of a terminal.
type screen struct {
	out  io.Writer
	size func() (width, height int)
	// showing is the block as it was last drawn.
	showing string
}

// newScreen returns nil unless out is a terminal that can move its cursor.
func newScreen(out io.Writer) *screen {
	file, ok := out.(interface{ Fd() uintptr })
	if !ok || !term.IsTerminal(int(file.Fd())) || os.Getenv("TERM") == "dumb" {
		return nil
	}
	return &screen{out: out, size: func() (int, int) {
		width, height, err := term.GetSize(int(file.Fd()))
		if err != nil || width < 10 || height < 3 {
			return 80, 24
		}
		return width, height
	}}
}

// draw replaces the block. It cuts lines to the terminal's size, since the
// cursor cannot return over what has scrolled away.
func (s *screen) draw(lines []string) {
	width, height := s.size()
	if room := height - 1; len(lines) > room {
		lines = append(lines[:room-1:room-1], fmt.Sprintf("... and %d more lines", len(lines)-room+1))
	}
	var frame strings.Builder
	for _, line := range lines {
		if runes := []rune(line); len(runes) >= width {
			line = string(runes[:width-4]) + "..."
		}
		frame.WriteString(line + "\n")
	}
	if frame.String() == s.showing {
		return
	}
	var erase string
	if s.showing != "" {
		erase = fmt.Sprintf("\r\x1b[%dA\x1b[J", strings.Count(s.showing, "\n"))
	}
	s.showing = frame.String()
	fmt.Fprint(s.out, erase+s.showing)
}

// erase takes the block away, so that lines that stay can be written. s may be nil.
func (s *screen) erase() {
	if s != nil {
		s.draw(nil)
	}
}

// wrap breaks a line at spaces so that draw need not cut off its end, where a message has its cause.
func (s *screen) wrap(line string) []string {
	width, _ := s.size()
	var lines []string
	for _, word := range strings.Fields(line) {
		switch last := len(lines) - 1; {
		case last < 0:
			lines = append(lines, word)
		case utf8.RuneCountInString(lines[last]+" "+word) < width:
			lines[last] += " " + word
		default:
			lines = append(lines, "  "+word)
		}
	}
	return lines
}
