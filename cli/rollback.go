package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/gitops"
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
			return a.apply(cmd, f, change{addOn: args[0], edit: func(pin *v1alpha1.AddOnPin) (string, error) {
				// A new version is refused for every command alike, when the pin is written.
				if back, _ := request.RollbackOf(pin); len(back.Settings) > 0 && !f.force {
					if err := gitops.ContestedValues(pin); err != nil {
						return "", fmt.Errorf("%w: revert the change in Git. To edit it here all the same, give --force", err)
					}
				}
				return request.RollBack(pin)
			}})
		},
	}
	a.addChangeFlags(cmd, &f)
	f.addForceFlag(cmd)
	return cmd
}
