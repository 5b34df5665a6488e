// Package help reads what Pinion's programs print for --help, so that the
// reference and the compatibility tests see exactly what a user does.
//
// The result depends on neither the environment nor the programs' version. A
// flag that cannot be read is an error, never left out.
package help

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Programs are those that Pinion ships, the command line first.
var Programs = []string{"pinion", "pinion-hub", "pinion-agent", "pinion-sandbox"}

// Command is the help of a program, or of one of its commands.
type Command struct {
	// Path is what one types, such as "pinion rollout status".
	Path string
	// Text is the whole help. The other fields are parts of it.
	Text     string
	About    string
	Usage    []string
	Examples []string
	// Flags leave out --help, and those that it inherits.
	Flags []Flag
	// Subcommands leave out help and completion, which are cobra's own.
	Subcommands []Entry
}

// Entry is a command as its parent lists it.
type Entry struct {
	Group, Name, Summary string
}

// Flag is one flag of a command.
type Flag struct {
	Name, Shorthand string
	// Value is what it takes, such as "duration" or "json|yaml"; empty for a switch.
	Value string
	// Bare is its value when it is given none.
	Bare    string
	Usage   string
	Default string
}

var (
	versionInDefault = regexp.MustCompile(`(\(default "(?:[a-z-]+:)?)v?\d+\.\d+\.\d+(?:[-+_][^"]*)?"\)`)
	flagLine         = regexp.MustCompile(`^(?:-(\w), )?--([\w-]+)(?: ([^\s\[]+)(?:\[="?(\S+?)"?\])?)? {2,}(.*?)(?: \(default (?:"([^"]*)"|(\S+))\))?$`)
)

// Read returns the help of a program in binDir, and then that of all its commands.
func Read(ctx context.Context, binDir, program string) ([]Command, error) {
	return read(ctx, binDir, []string{program})
}

func read(ctx context.Context, binDir string, path []string) ([]Command, error) {
	run := exec.CommandContext(ctx, filepath.Join(binDir, path[0]), slices.Concat(path[1:], []string{"--help"})...)
	run.Env = []string{}
	text, err := run.Output()
	if err != nil {
		return nil, fmt.Errorf("run %s: %w", run, err)
	}
	command, err := parse(strings.Join(path, " "), string(text))
	if err != nil {
		return nil, fmt.Errorf("read the output of %s: %w", run, err)
	}
	commands := []Command{command}
	for _, entry := range command.Subcommands {
		below, err := read(ctx, binDir, slices.Concat(path, []string{entry.Name}))
		if err != nil {
			return nil, err
		}
		commands = append(commands, below...)
	}
	return commands, nil
}

// parse reads cobra's layout: a description, then headings with indented lines.
func parse(path, text string) (Command, error) {
	c := Command{Path: path, Text: versionInDefault.ReplaceAllString(text, `${1}VERSION")`)}
	about, sections, found := strings.Cut(c.Text, "\nUsage:\n")
	if !found {
		return c, fmt.Errorf("%s has no usage", path)
	}
	c.About = strings.TrimSpace(about)
	heading := "Usage"
	for line := range strings.SplitSeq(sections, "\n") {
		line, indented := strings.CutPrefix(line, "  ")
		switch {
		case line == "":
		case !indented:
			heading = strings.TrimSuffix(line, ":")
		case heading == "Usage":
			c.Usage = append(c.Usage, line)
		case heading == "Examples":
			c.Examples = append(c.Examples, line)
		case heading == "Flags":
			m := flagLine.FindStringSubmatch(strings.TrimSpace(line))
			if m == nil {
				return c, fmt.Errorf("%q is not a flag: keep a flag's usage on one line", line)
			}
			if m[2] != "help" {
				c.Flags = append(c.Flags, Flag{Shorthand: m[1], Name: m[2], Value: m[3], Bare: m[4], Usage: m[5], Default: m[6] + m[7]})
			}
		case heading == "Global Flags", heading == "Aliases":
		default:
			if name, summary, _ := strings.Cut(line, " "); name != "help" && name != "completion" {
				c.Subcommands = append(c.Subcommands, Entry{Group: heading, Name: name, Summary: strings.TrimSpace(summary)})
			}
		}
	}
	return c, nil
}
