package help

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/spf13/cobra"
)

func helpOf(t *testing.T, command *cobra.Command) string {
	t.Helper()
	var text strings.Builder
	command.Run = func(*cobra.Command, []string) {}
	command.SetOut(&text)
	command.SetArgs([]string{"--help"})
	if err := command.Execute(); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func TestParseReadsWhatCobraPrints(t *testing.T) {
	root := &cobra.Command{Use: "tool NAME", Long: "Do it.\n\nWell:", Example: "  tool a\n  tool b"}
	root.AddGroup(&cobra.Group{ID: "look", Title: "Look:"})
	root.AddCommand(&cobra.Command{Use: "show", Short: "Show it", GroupID: "look", Run: func(*cobra.Command, []string) {}})
	flags := root.Flags()
	flags.String("address", "127.0.0.1:80", "where")
	flags.String("dry-run", "", "how far (default: all the way)")
	flags.Lookup("dry-run").NoOptDefVal = "server"
	flags.String("image", "tool-agent:1.2.3-rc.1", "which")
	flags.Duration("timeout", time.Minute, "how long")
	flags.BoolP("wait", "w", false, "wait for it")

	got, err := parse("tool", helpOf(t, root))
	if err != nil {
		t.Fatal(err)
	}
	want := Command{
		Path: "tool", About: "Do it.\n\nWell:",
		Usage:       []string{"tool NAME [flags]", "tool [command]"},
		Examples:    []string{"tool a", "tool b"},
		Subcommands: []Entry{{Group: "Look", Name: "show", Summary: "Show it"}},
		Flags: []Flag{
			{Name: "address", Value: "string", Usage: "where", Default: "127.0.0.1:80"},
			{Name: "dry-run", Value: "string", Bare: "server", Usage: "how far (default: all the way)"},
			{Name: "image", Value: "string", Usage: "which", Default: "tool-agent:VERSION"},
			{Name: "timeout", Value: "duration", Usage: "how long", Default: "1m0s"},
			{Name: "wait", Shorthand: "w", Usage: "wait for it"},
		},
	}
	if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(Command{}, "Text")); diff != "" {
		t.Error(diff)
	}
}

func TestParseRefusesAFlagThatItCannotRead(t *testing.T) {
	root := &cobra.Command{Use: "tool", Short: "Do it"}
	root.Flags().Bool("wait", false, "one line\nand another")
	if _, err := parse("tool", helpOf(t, root)); err == nil || !strings.Contains(err.Error(), "on one line") {
		t.Errorf("got the error %v", err)
	}
}
