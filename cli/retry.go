package cli

import (
	"github.com/spf13/cobra"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/request"
)

func (a *app) retryCommand() *cobra.Command {
	var f changeFlags
	cmd := &cobra.Command{
		Use:               "retry ADDON --cluster NAME",
		Short:             "Try a pin's target again",
		Long:              "Try a pin's target again after it has failed or drifted, or confirm a pin that waits as Diverged.",
		Example:           "  pinion retry hello --cluster edge-1 --wait",
		Args:              arguments("ADDON"),
		ValidArgsFunction: a.completeArguments(suggestAddOns),
		RunE: func(cmd *cobra.Command, args []string) error {
			token := request.RetryToken(a.clock.Now())
			return a.apply(cmd, f, change{addOn: args[0], edit: func(pin *v1alpha1.AddOnPin) (string, error) {
				return request.Retry(pin, token), nil
			}})
		},
	}
	a.addClusterFlag(cmd, &f.selectionFlags)
	f.addFlags(cmd)
	return cmd
}
