package cli

import (
	"github.com/spf13/cobra"

	"github.com/pinion-fleet/pinion/internal/request"
)

func (a *app) rollbackCommand() *cobra.Command {
	var f changeFlags
	cmd := &cobra.Command{
		Use:   "rollback ADDON --cluster NAME",
		Short: "Pin an add-on to the version that it ran before",
		Long: `Pin an add-on to the version that it ran before.

From a change of version that is unfinished or has failed, that is the last good
version. Otherwise it is the version at which the last successful change began.
The pin's values stay as they are. To choose the version, use pin.`,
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
