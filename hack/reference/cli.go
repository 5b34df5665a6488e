package main

import (
	"context"
	"strings"

	"github.com/pinion-fleet/pinion/hack/reference/help"
)

const cliIntroduction = "This is what `--help` prints. Every command of `pinion` also takes [its flags](#pinion), apart from `--version`.\n" +
	"Installed as `kubectl-pinion`, it also runs as `kubectl pinion`. `pinion completion SHELL` prints the completion\n" +
	"script for bash, fish, powershell or zsh. In a default, `VERSION` stands for the program's own."

// cliPage gives the help of each program in binDir.
func cliPage(ctx context.Context, binDir string) ([]byte, error) {
	p := newPage("CLI reference", "the programs' help")
	var programs []string
	for _, program := range help.Programs {
		programs = append(programs, link(program))
	}
	p.block("The programs are " + strings.Join(programs, ", ") + ".")
	p.block(cliIntroduction)
	for _, program := range help.Programs {
		commands, err := help.Read(ctx, binDir, program)
		if err != nil {
			return nil, err
		}
		for _, command := range commands {
			p.command(command)
		}
	}
	return p.Bytes(), nil
}

func (p *page) command(c help.Command) {
	p.heading(2+strings.Count(c.Path, " "), c.Path)
	p.block(text(c.About))
	p.listing(c.Usage)
	if len(c.Examples) > 0 {
		p.block("For example:")
		p.listing(c.Examples)
	}

	var groups []string
	commands := map[string][][]string{}
	for _, entry := range c.Subcommands {
		if commands[entry.Group] == nil {
			groups = append(groups, entry.Group)
		}
		commands[entry.Group] = append(commands[entry.Group], []string{link(c.Path + " " + entry.Name), text(entry.Summary)})
	}
	for _, group := range groups {
		title := group
		if len(groups) == 1 {
			title = "Command"
		}
		p.table([]string{title, "What it does"}, commands[group])
	}

	var flags [][]string
	for _, flag := range c.Flags {
		flags = append(flags, flagRow(flag))
	}
	p.table([]string{"Flag", "Value", "Meaning"}, flags)
}

func flagRow(flag help.Flag) []string {
	name, value, meaning := code("--"+flag.Name), flag.Value, text(flag.Usage)
	if flag.Shorthand != "" {
		name += ", " + code("-"+flag.Shorthand)
	}
	switch {
	case strings.Contains(value, "|"):
		value = code(strings.Split(value, "|")...)
	case value == "stringArray":
		value = "string"
	case value == "strings":
		value = "list"
	}
	if flag.Bare != "" {
		meaning += " (alone: " + code(flag.Bare) + ")"
	}
	if flag.Default != "" {
		meaning += " (default: " + code(flag.Default) + ")"
	}
	return []string{name, value, meaning}
}
