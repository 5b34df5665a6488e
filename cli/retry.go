package cli

import (
	"crypto/rand"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/version"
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
			// The time is for whoever reads the pin; the rest makes the token new.
			token := a.clock.Now().UTC().Format(time.RFC3339) + "-" + rand.Text()[:8]
			return a.apply(cmd, f, change{addOn: args[0], edit: func(pin *v1alpha1.AddOnPin) (string, error) {
				pin.Spec.Retry = token
				if uninstalling(pin) {
					return fmt.Sprintf("retrying the uninstall of %s", pin.Name), nil
				}
				return fmt.Sprintf("retrying %s %s", pin.Name, version.Canonical(pin.Spec.DesiredVersion)), nil
			}})
		},
	}
	a.addChangeFlags(cmd, &f)
	return cmd
}
