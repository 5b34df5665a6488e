package compat

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pinion-fleet/pinion/hack/reference/help"
	"github.com/pinion-fleet/pinion/test/sandbox/sandboxtest"
)

func TestTheCommands(t *testing.T) {
	binDir, err := sandboxtest.Build()
	must(t, err)
	now, texts := names{}, map[string]string{}
	for _, program := range help.Programs {
		commands, err := help.Read(t.Context(), binDir, program)
		must(t, err)
		for _, command := range commands {
			texts[program] += fmt.Sprintf("$ %s --help\n%s", command.Path, command.Text)
			now[command.Path] = shape{}
			for _, flag := range command.Flags {
				now[command.Path+" --"+flag.Name] = shapeOfFlag(flag)
			}
		}
	}
	pin(t, "commands.txt", now)
	for program, text := range texts {
		golden(t, filepath.Join("testdata", "help", program+".txt"), text)
	}
}

func shapeOfFlag(flag help.Flag) shape {
	s := shape{Type: flag.Value, Default: flag.Default}
	if strings.Contains(flag.Value, "|") {
		s.Type, s.Enum = "string", strings.Split(flag.Value, "|")
	}
	if flag.Shorthand != "" {
		s.Has = append(s.Has, "-"+flag.Shorthand)
	}
	if flag.Bare != "" {
		s.Has = append(s.Has, "alone means "+flag.Bare)
	}
	return s
}
