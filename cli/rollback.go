package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/request"
	"github.com/pinion-fleet/pinion/internal/version"
)

func (a *app) rollbackCommand() *cobra.Command {
	var (
		f    changeFlags
		from string
	)
	cmd := &cobra.Command{
		Use:   "rollback ADDON (--cluster NAMES | --from VERSION (-l SELECTOR | --placement NAMESPACE/NAME | --all))",
		Short: "Put back the version and values that an add-on ran before",
		Long: `Put back the version and values that an add-on ran before.

From a request that is unfinished or has failed, those are the last good ones.
Otherwise they are those before the last upgrade or change of values. After a
rollback it changes nothing, and it never raises a version. To choose the version,
use pin.

With --from it takes back only the pins that ask for that version, all at once. One
that this would not take off the version is left alone and reported, and does not
keep the others from it.`,
		Example:           "  pinion rollback hello --cluster edge-1 --wait\n  pinion rollback hello --from 1.1.0 --all",
		Args:              arguments("ADDON"),
		ValidArgsFunction: a.completeArguments(suggestAddOns),
		RunE: func(cmd *cobra.Command, args []string) error {
			if from == "" && f.byRule() {
				return usageError(cmd, errors.New("missing --from: name the version to go back from, so that the clusters at other versions stay there"))
			} else if from == "" {
				return a.apply(cmd, f, change{addOn: args[0], edit: request.RollBack})
			}
			leaving, err := version.Parse(from)
			if err != nil {
				return fmt.Errorf("--from: %w", err)
			}
			r := rollbackFrom{addOn: args[0], version: leaving, log: a.logFor(f.output)}
			return a.apply(cmd, f, change{addOn: r.addOn, independent: true, narrow: r.narrow, edit: r.edit})
		},
	}
	a.addSelectionFlags(cmd, &f.selectionFlags)
	f.addFlags(cmd)
	f.addForceFlag(cmd)
	cmd.Flags().StringVar(&from, "from", "", "take back only the pins that ask for this version (required with -l, --placement and --all)")
	completeFlag(cmd, "from", a.complete(suggestPinnedVersions))
	refuseBlank(cmd, "from")
	return cmd
}

// rollbackFrom is what pinion rollback --from was given.
type rollbackFrom struct {
	addOn   string
	version v1alpha1.Version
	log     io.Writer
}

func (r rollbackFrom) narrow(_ context.Context, _ []string, pins []v1alpha1.AddOnPin) (clusters []string, _ error) {
	for _, pin := range pins {
		if version.Same(pin.Spec.DesiredVersion, r.version) {
			clusters = append(clusters, pin.Namespace)
		}
	}
	switch {
	case len(pins) == 0:
		fmt.Fprintf(r.log, "Nothing to do: no selected cluster has a pin of %s.\n", r.addOn)
	case len(clusters) == 0:
		fmt.Fprintf(r.log, "Nothing to do: no selected cluster has %s pinned to %s. They have %s.\n", r.addOn, r.version, message.Clean(message.List(distinct(pins, pinnedVersion), maxNamed)))
	}
	return clusters, nil
}

func (r rollbackFrom) edit(pin *v1alpha1.AddOnPin) (string, error) {
	return request.RollBackFrom(pin, r.version)
}

func pinnedVersion(pin v1alpha1.AddOnPin) string {
	return string(version.Canonical(pin.Spec.DesiredVersion))
}
