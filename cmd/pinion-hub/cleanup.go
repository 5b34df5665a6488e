package main

import (
	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/pinion-fleet/pinion/hub/cleanup"
	"github.com/pinion-fleet/pinion/internal/process"
)

func cleanupCommand() *cobra.Command {
	var kubeconfig string
	command := &cobra.Command{
		Use:   "cleanup",
		Short: "Take Pinion's finalizers off every pin, release and config, after the hub was removed",
		Long: `Take Pinion's finalizers off every pin, release and config, so that none blocks a deletion.
Add-ons keep running. 'helm uninstall' runs this by itself.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			log.SetLogger(logr.Discard())
			config, err := process.Config(kubeconfig, command.Root().Name())
			if err != nil {
				return err
			}
			return cleanup.Run(command.Context(), config, command.OutOrStdout())
		},
	}
	command.Flags().StringVar(&kubeconfig, "kubeconfig", "", "kubeconfig of the hub cluster; by default the pod's own credentials")
	return command
}
