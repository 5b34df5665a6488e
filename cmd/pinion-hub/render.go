package main

import (
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/pinion-fleet/pinion/hub/render"
)

// renderCommand is the process that the hub starts for each chart. It is not for people.
func renderCommand() *cobra.Command {
	return &cobra.Command{
		Use:    render.Command,
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			slog.SetDefault(slog.New(slog.DiscardHandler))
			return render.Serve(command.InOrStdin(), command.OutOrStdout())
		},
	}
}
