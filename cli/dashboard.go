package cli

import (
	"context"
	"fmt"
	"os/exec"
	"runtime"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pinion-fleet/pinion/internal/dashboard"
	"github.com/pinion-fleet/pinion/internal/hubclient"
)

func (a *app) dashboardCommand() *cobra.Command {
	var (
		noBrowser bool
		port      uint16
		clusters  []string
	)
	cmd := &cobra.Command{
		Use:   "dashboard [--no-browser]",
		Short: "Show the fleet in a browser, live",
		Long: `Serve the dashboard on this machine, with your kubeconfig, until interrupted.

It prints an address with a random token. Whoever has that, and can reach this machine's loopback, acts as you.`,
		Example: "  pinion dashboard\n  pinion dashboard --no-browser --port 8080 --cluster edge-1,edge-2",
		Args:    arguments(),
		RunE: a.withHub(func(ctx context.Context, hub *hubclient.Client, _ []string) error {
			if err := hub.CheckClusters(ctx, clusters...); err != nil {
				return err
			}
			local, err := dashboard.Listen(ctx, hub, int(port), clusters)
			switch {
			case err != nil && ctx.Err() != nil:
				return hubclient.ErrInterrupted
			case apierrors.IsForbidden(err) && len(clusters) == 0:
				return fmt.Errorf("%w: name your clusters with --cluster", err)
			case err != nil:
				return err
			}
			fmt.Fprintf(a.ErrOut, "Serving the fleet of %s until interrupted, at:\n", hub.Config.Host)
			fmt.Fprintln(a.Out, local.URL())
			if !noBrowser {
				if err := openBrowser(local.LaunchURL()); err != nil {
					a.warn("no browser was opened (%v): open that address yourself", err)
				}
			}
			return local.Serve(ctx)
		}),
	}
	cmd.Flags().BoolVar(&noBrowser, "no-browser", false, "only print the address")
	cmd.Flags().Uint16Var(&port, "port", 0, "port on 127.0.0.1 (default: a free one)")
	cmd.Flags().StringSliceVar(&clusters, "cluster", nil, "show only these managed clusters, as a tenant must (repeatable, or a comma-separated list)")
	completeFlag(cmd, "cluster", a.complete(suggestClusters))
	return cmd
}

func openBrowser(address string) error {
	opener := "xdg-open"
	if runtime.GOOS == "darwin" {
		opener = "open"
	}
	cmd := exec.Command(opener, address)
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }() // it may last as long as the browser
	return nil
}
