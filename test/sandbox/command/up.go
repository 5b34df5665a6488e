package command

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/pinion-fleet/pinion/test/sandbox"
)

// stableFor is shorter than the chart's, as simulated pods have nothing to warm up.
const stableFor = 5 * time.Second

func newUp() *cobra.Command {
	var (
		opts               sandbox.Options
		detach, supervisor bool
	)
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Start a hub and its spokes, with no add-ons",
		Long: `Start a hub and the spokes edge-1, edge-2, ..., with no add-ons.

It runs until Ctrl-C or "pinion-sandbox down". With --detach it returns when the
fleet is ready. The first start fetches Kubernetes: see "pinion-sandbox fetch".`,
		Args: cobra.NoArgs,
	}
	dir := dirFlag(cmd)
	cmd.Flags().IntVar(&opts.Clusters, "clusters", sandbox.DefaultClusters, "the number of spokes")
	cmd.Flags().BoolVar(&detach, "detach", false, "run in the background, and return when the fleet is ready")
	cmd.Flags().BoolVar(&supervisor, supervisorFlag, false, "be the background half of --detach")
	cmd.Flags().Lookup(supervisorFlag).Hidden = true

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if opts.Clusters < 1 || opts.Clusters > sandbox.MaxClusters {
			return fmt.Errorf("--clusters is %d: choose 1 to %d", opts.Clusters, sandbox.MaxClusters)
		}
		opts.Dir, opts.Progress, opts.Dashboard, opts.StableFor = *dir, cmd.ErrOrStderr(), true, stableFor
		ctx, out, began := cmd.Context(), cmd.OutOrStdout(), time.Now()
		switch {
		case supervisor:
			return supervise(ctx, opts)
		case detach:
			clusters, err := startSupervisor(ctx, opts)
			if err != nil {
				return err
			}
			announce(out, opts.Dir, clusters, time.Since(began), "pinion-sandbox down --dir "+sandbox.ShellQuote(opts.Dir))
			return nil
		default:
			fleet, err := sandbox.Start(ctx, opts)
			if err != nil {
				return err
			}
			announce(out, opts.Dir, fleet.Clusters(), time.Since(began), "Ctrl-C")
			return runUntilStopped(ctx, fleet)
		}
	}
	return cmd
}

func announce(out io.Writer, dir string, clusters []string, took time.Duration, howToStop string) {
	fmt.Fprintf(out, "Ready in %.1fs: %s, %s\n  Use it:  . %s\n  Stop it: %s\n",
		took.Seconds(), sandbox.Hub, strings.Join(clusters, ", "), sandbox.ShellQuote(envPath(dir)), howToStop)
}

// envPath returns DIR/env with a slash in it: a shell looks for a bare name on the PATH.
func envPath(dir string) string {
	return strings.TrimSuffix(filepath.Clean(dir), "/") + "/env"
}

func runUntilStopped(ctx context.Context, fleet *sandbox.Sandbox) error {
	select {
	case <-ctx.Done():
	case <-fleet.Done():
	}
	return fleet.Stop()
}
