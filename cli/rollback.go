package cli

import (
	"github.com/spf13/cobra"

	"github.com/pinion-fleet/pinion/internal/request"
)

func (a *app) rollbackCommand() *cobra.Command {
	var f changeFlags
	cmd := &cobra.Command{
		Use:   "rollback ADDON --cluster NAME",
		Short: "Put back the version and values that an add-on ran before",
		Long: `Put back the version and values that an add-on ran before.

From a request that is unfinished or has failed, those are the last good ones.
Otherwise they are those before the last upgrade or change of values. After a
rollback it changes nothing, and it never raises a version. To choose the version,
use pin.`,
		Example:           "  pinion rollback hello --cluster edge-1 --wait",
		Args:              arguments("ADDON"),
		ValidArgsFunction: a.completeArguments(suggestAddOns),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.apply(cmd, f, change{addOn: args[0], edit: request.RollBack})
		},
	}
	a.addChangeFlags(cmd, &f)
	f.addForceFlag(cmd)
	return cmd
}
