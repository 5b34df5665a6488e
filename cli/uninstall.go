package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/describe"
	"github.com/pinion-fleet/pinion/internal/request"
)

func (a *app) uninstallCommand() *cobra.Command {
	var f changeFlags
	cmd := &cobra.Command{
		Use:   "uninstall ADDON --cluster NAME",
		Short: "Remove an add-on from clusters, and then its pin",
		Long: `Remove an add-on from clusters, and then its pin.

Its CRDs, volumes, volume claims and namespaces stay. To stop managing an add-on
and leave it running, delete its pin with kubectl instead.`,
		Example:           "  pinion uninstall hello --cluster edge-1 --wait",
		Args:              arguments("ADDON"),
		ValidArgsFunction: a.completeArguments(suggestAddOns),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.apply(cmd, f, change{addOn: args[0], deletes: true, edit: markForUninstall})
		},
	}
	a.addChangeFlags(cmd, &f)
	return cmd
}

func markForUninstall(pin *v1alpha1.AddOnPin) (string, error) {
	if pin.DeletionTimestamp != nil && !describe.Uninstalling(pin) {
		return "", request.ErrDeleting
	}
	pin.Spec.DeletionPolicy = v1alpha1.DeletionUninstall
	// Admission adds the finalizer too. Were it off, the pin would go and leave the add-on.
	if pin.DeletionTimestamp == nil && !slices.Contains(pin.Finalizers, v1alpha1.UninstallFinalizer) {
		pin.Finalizers = append(pin.Finalizers, v1alpha1.UninstallFinalizer)
	}
	return "uninstalling " + pin.Name, nil
}
