package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/hubclient"
)

func (a *app) unfreezeCommand() *cobra.Command {
	var dryRun hubclient.DryRun
	cmd := &cobra.Command{
		Use:               "unfreeze CLUSTER",
		Short:             "End a cluster's freeze",
		Long:              "End a cluster's freeze. The changes that were waiting for it start, within the cluster's other schedules.",
		Example:           "  pinion unfreeze edge-1",
		Args:              arguments("CLUSTER"),
		ValidArgsFunction: a.completeArguments(suggestClusters),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, cluster := cmd.Context(), args[0]
			hub, err := a.connect()
			if err != nil {
				return err
			}
			var freeze v1alpha1.MaintenanceSchedule
			err = hub.Get(ctx, client.ObjectKey{Name: v1alpha1.FreezePrefix + cluster}, &freeze)
			if err == nil {
				err = hub.Writer(dryRun).Delete(ctx, &freeze)
			}
			switch {
			case apierrors.IsNotFound(err):
				if err := hub.CheckClusters(ctx, cluster); err != nil {
					return err
				}
				fmt.Fprintf(a.Out, "%s was not frozen.\n", cluster)
			case err != nil:
				return err
			case dryRun.Enabled():
				fmt.Fprintf(a.Out, "%s would be unfrozen (dry run).\n", cluster)
			default:
				fmt.Fprintf(a.Out, "%s is unfrozen.\n", cluster)
			}
			return nil
		},
	}
	addDryRunFlag(cmd, &dryRun, hubclient.DryRunServer)
	return cmd
}
