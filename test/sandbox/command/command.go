// Package command is the command line of pinion-sandbox. Results go to standard
// output; progress and errors go to standard error.
package command

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/pinion-fleet/pinion/internal/buildinfo"
	"github.com/pinion-fleet/pinion/test/sandbox"
	"github.com/pinion-fleet/pinion/test/sandbox/assets"
)

const defaultDir = ".sandbox"

// New returns the root command. Its context must end on the signals that should
// stop a sandbox.
func New() *cobra.Command {
	root := &cobra.Command{
		Use:   "pinion-sandbox",
		Short: "Run a fleet on this machine, without root or containers",
		Long: `Run a fleet on this machine, without root or containers: real Kubernetes control
planes with simulated nodes, an OCI registry, and Pinion's real hub and agents.

A simulated pod becomes ready at once, unless an image tag contains "broken".`,
		Example: `  pinion-sandbox up --detach
  . .sandbox/env
  kubectl get managedclusters
  pinion-sandbox down`,
		Version:       buildinfo.Version,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(
		newUp(),
		newAction(sandbox.ActionJoin, "CLUSTER", "Add a cluster to the running fleet, and wait until its agent is ready"),
		newAction(sandbox.ActionKill, "hub|CLUSTER", "Send SIGKILL to pinion-hub or to a cluster's agent"),
		newAction(sandbox.ActionStart, "hub|CLUSTER", "Start pinion-hub or a cluster's agent again, and wait until it is ready"),
		newAction(sandbox.ActionCut, "CLUSTER", "Cut an agent's link to the hub"),
		newAction(sandbox.ActionMend, "CLUSTER", "Restore an agent's link to the hub"),
		newDown(),
		newFetch(),
	)
	return root
}

// dirFlag adds --dir to cmd and returns its value.
func dirFlag(cmd *cobra.Command) *string {
	dir := cmd.Flags().String("dir", cmp.Or(os.Getenv(sandbox.DirVariable), defaultDir),
		"the sandbox's folder; $"+sandbox.DirVariable+" sets the default")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if *dir == "" {
			return errors.New("--dir is empty: name a folder")
		}
		return nil
	}
	return dir
}

func newAction(action sandbox.Action, operand, summary string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   fmt.Sprintf("%s %s", action, operand),
		Short: summary,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fmt.Errorf("%s takes one name, as in `%s edge-1`", action, cmd.CommandPath())
			}
			return nil
		},
	}
	dir := dirFlag(cmd)
	var labels []string
	if action == sandbox.ActionJoin {
		cmd.Example = "  pinion-sandbox join edge-4 --label stage=prod --label region=eu"
		cmd.Flags().StringSliceVar(&labels, "label", nil, "a label that the cluster has from the start, as `KEY=VALUE` (repeatable)")
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		err := sandbox.Request(cmd.Context(), *dir, action, args[0], labels...)
		if errors.Is(err, sandbox.ErrNotRunning) {
			return fmt.Errorf("%w: start one with `pinion-sandbox up`, or name its folder with --dir", err)
		}
		return err
	}
	return cmd
}

func newDown() *cobra.Command {
	cmd := &cobra.Command{Use: "down", Short: "Stop a sandbox and discard its clusters; the logs stay", Args: cobra.NoArgs}
	dir := dirFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		switch err := sandbox.Down(cmd.Context(), *dir); {
		case errors.Is(err, sandbox.ErrNotRunning):
			fmt.Fprintf(cmd.OutOrStdout(), "No sandbox is running in %s\n", *dir)
		case err != nil:
			return err
		default:
			fmt.Fprintf(cmd.OutOrStdout(), "Stopped the sandbox in %s\n", *dir)
		}
		return nil
	}
	return cmd
}

func newFetch() *cobra.Command {
	return &cobra.Command{
		Use:   "fetch",
		Short: "Get the control plane ahead of time, and print its folder",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			plane, err := assets.FetchControlPlane(cmd.Context(), cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			if _, err := assets.FetchOCMCRDs(cmd.Context(), cmd.ErrOrStderr()); err != nil {
				return err
			}
			for _, dir := range plane.Dirs() {
				fmt.Fprintln(cmd.OutOrStdout(), dir)
			}
			return nil
		},
	}
}
