package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/version"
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
			return a.apply(cmd, f, change{addOn: args[0], edit: rollBack})
		},
	}
	a.addChangeFlags(cmd, &f)
	return cmd
}

func rollBack(pin *v1alpha1.AddOnPin) (string, error) {
	if pin.DeletionTimestamp != nil {
		return "", errDeleting
	}
	from, to := pin.Spec.DesiredVersion, pin.Status.CurrentVersion
	// A request that has succeeded is for the current version.
	if version.Same(from, to) {
		to = pin.Status.PreviousVersion
	}
	if to == "" || version.Same(from, to) {
		return "", fmt.Errorf("%s has run no other version here: choose one with pinion pin %[1]s VERSION --cluster %s", pin.Name, pin.Namespace)
	}
	pin.Spec.DesiredVersion = to
	return fmt.Sprintf("pinned %s back to %s (was %s)", pin.Name, to, from), nil
}
