package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/pinion-fleet/pinion/internal/hubclient"
	"github.com/pinion-fleet/pinion/internal/message"
)

func addYesFlag(cmd *cobra.Command, yes *bool) {
	cmd.Flags().BoolVarP(yes, "yes", "y", false, "do not ask for confirmation")
}

// confirm says what is about to happen, and returns an error unless a person at a terminal agrees.
func (a *app) confirm(ctx context.Context, consequence string) error {
	consequence = message.Clean(consequence)
	if file, ok := a.In.(interface{ Fd() uintptr }); !ok || !term.IsTerminal(int(file.Fd())) {
		return fmt.Errorf("nothing was changed, since there is no terminal to ask for confirmation: give --yes to go on.\n%s", consequence)
	}
	return a.ask(ctx, consequence)
}

func (a *app) ask(ctx context.Context, consequence string) error {
	fmt.Fprintf(a.ErrOut, "%s\nGo on? [y/N] ", consequence)
	answers := make(chan string, 1)
	// No context ends a read of the terminal.
	go func() {
		line, _ := bufio.NewReader(a.In).ReadString('\n') // the end of the input is a no
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
		return hubclient.ErrInterrupted
	case answer := <-answers:
		if answer != "y" && answer != "yes" {
			return errors.New("not confirmed, so nothing was changed")
		}
		return nil
	}
}
