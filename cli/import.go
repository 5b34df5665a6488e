package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pinion-fleet/pinion/internal/hubclient"
	"github.com/pinion-fleet/pinion/internal/importer"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/version"
)

func (a *app) importCommand() *cobra.Command {
	var (
		mappings []string
		dryRun   hubclient.DryRun
		output   format
	)
	cmd := &cobra.Command{
		Use:   "import ADDON",
		Short: "Pin an add-on that OCM delivers to what each cluster runs now",
		Long: `Create the releases and pins for an add-on that OCM delivers, from what each cluster runs now.

Each AddOnTemplate in use becomes a release; for an add-on without templates, each set of
AddOnDeploymentConfigs does. The version comes from --version, or else from the config's name,
its label app.kubernetes.io/version, its variable PINION_VERSION or its images' tags, if
that leaves no doubt. Nothing restarts, and a pin that exists is never changed.

With the ADDON klusterlet, pin each cluster's klusterlet to the version that its agent finds.
Publish OCM's chart of those versions first. Where an image's tag is no version, give
--version TAG=VERSION or --version CLUSTER=VERSION.`,
		Example: `  pinion import hello --dry-run
  pinion import hello --version hello-stable=1.2.0 --version hello-next=1.3.0
  pinion import hello --dry-run -o yaml > hello.yaml
  pinion import klusterlet`,
		Args: arguments("ADDON"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(validation.IsDNS1123Label(args[0])) > 0 {
				return fmt.Errorf("%q cannot name an add-on: give the name of a ClusterManagementAddOn, of at most 63 lower-case letters, digits and hyphens", args[0])
			}
			stated, err := parseStatedVersions(mappings)
			if err != nil {
				return err
			}
			return a.importAddOn(cmd.Context(), args[0], stated, dryRun, output)
		},
	}
	cmd.Flags().StringArrayVar(&mappings, "version", nil, "version of a config, as NAME=VERSION or NAMESPACE/NAME=VERSION (repeatable)")
	addDryRunFlag(cmd, &dryRun, hubclient.DryRunClient)
	output.addFlag(cmd)
	return cmd
}

// parseStatedVersions returns the versions that --version states, by config.
func parseStatedVersions(mappings []string) (importer.StatedVersions, error) {
	stated := importer.StatedVersions{}
	for _, mapping := range mappings {
		config, text, ok := strings.Cut(mapping, "=")
		if !ok || config == "" {
			return nil, fmt.Errorf("--version %s: write CONFIG=VERSION, such as hello-stable=1.2.0", mapping)
		}
		v, err := version.Parse(text)
		if err != nil {
			return nil, fmt.Errorf("--version %s: %w", mapping, err)
		}
		if other, twice := stated[config]; twice && other != v {
			return nil, fmt.Errorf("--version gives %s both %s and %s: drop one", config, other, v)
		}
		stated[config] = v
	}
	return stated, nil
}

func (a *app) importAddOn(ctx context.Context, addOn string, stated importer.StatedVersions, dryRun hubclient.DryRun, output format) error {
	hub, err := a.connect()
	if err != nil {
		return err
	}
	plan, err := importer.PlanFor(ctx, hub, addOn, stated)
	if err != nil {
		return err
	}
	created, refused, err := plan.Apply(ctx, hub, dryRun, func(line string) {
		if !output.structured() {
			fmt.Fprintln(a.Out, message.Clean(markDryRun(dryRun, line)))
		}
	})
	if err == nil && output.structured() {
		all := listOf(plan.Releases)
		all.Items = append(all.Items, listOf(created).Items...)
		err = output.print(a.Out, all)
	}
	return errors.Join(append(refused, err)...)
}
