package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func (a *app) unfreezeCommand() *cobra.Command {
	var dry dryRun
	cmd := &cobra.Command{
		Use:               "unfreeze CLUSTER",
		Short:             "End a cluster's freeze",
		Long:              "End a cluster's freeze. The changes that were waiting for it start, within the cluster's other schedules.",
		Example:           "  pinion unfreeze edge-1",
		Args:              arguments("CLUSTER"),
		ValidArgsFunction: a.completeArguments(suggestClusters),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, cluster := cmd.Context(), args[0]
			h, err := a.connect()
			if err != nil {
				return err
			}
			_, err = h.schedules().Get(ctx, v1alpha1.FreezePrefix+cluster, metav1.GetOptions{})
			if err == nil && dry != dryRunClient {
				err = h.schedules().Delete(ctx, v1alpha1.FreezePrefix+cluster, metav1.DeleteOptions{DryRun: dry.option()})
			}
			switch {
			case absent(err):
				if err := h.checkCluster(ctx, cluster); err != nil {
					return err
				}
				fmt.Fprintf(a.Out, "%s was not frozen.\n", cluster)
			case err != nil:
				return h.explain(err)
			case dry.enabled():
				fmt.Fprintf(a.Out, "%s would be unfrozen (dry run).\n", cluster)
			default:
				fmt.Fprintf(a.Out, "%s is unfrozen.\n", cluster)
			}
			return nil
		},
	}
	dry.addFlag(cmd, dryRunServer)
	return cmd
}
