package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/version"
)

func (a *app) importCommand() *cobra.Command {
	var (
		mappings []string
		mode     dryRun
		output   format
	)
	cmd := &cobra.Command{
		Use:   "import ADDON",
		Short: "Pin an add-on that OCM delivers to what each cluster runs now",
		Long: `Create the releases and pins for an add-on that OCM delivers, from what each cluster runs now.

Each AddOnTemplate in use becomes a release; for an add-on without templates, each set of
AddOnDeploymentConfigs does. The version comes from --version, or else from the config's name,
its label app.kubernetes.io/version, its variable PINION_VERSION or its images' tags, if
that leaves no doubt. Nothing restarts, and a pin that exists is never changed.`,
		Example: `  pinion import hello --dry-run
  pinion import hello --version hello-stable=1.2.0 --version hello-next=1.3.0
  pinion import hello --dry-run -o yaml > hello.yaml`,
		Args: arguments("ADDON"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(validation.IsDNS1123Label(args[0])) > 0 {
				return fmt.Errorf("%q cannot name an add-on: give the name of a ClusterManagementAddOn, of at most 63 lower-case letters, digits and hyphens", args[0])
			}
			stated, err := parseMappings(mappings)
			if err != nil {
				return err
			}
			h, err := a.connect()
			if err != nil {
				return err
			}
			fleet, err := h.survey(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			plan, err := fleet.plan(stated)
			if err != nil {
				return err
			}
			return a.carryOut(cmd.Context(), h, plan, mode, output)
		},
	}
	cmd.Flags().StringArrayVar(&mappings, "version", nil, "version of a config, as NAME=VERSION or NAMESPACE/NAME=VERSION (repeatable)")
	mode.addFlag(cmd, dryRunClient)
	output.addFlag(cmd)
	return cmd
}

// parseMappings returns the versions that --version states, by config.
func parseMappings(mappings []string) (map[string]v1alpha1.Version, error) {
	stated := map[string]v1alpha1.Version{}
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

// carryOut creates what a plan holds. A cluster that is refused stops no other.
func (a *app) carryOut(ctx context.Context, h *hub, plan importPlan, mode dryRun, output format) error {
	options := metav1.CreateOptions{DryRun: mode.option(), FieldManager: fieldManager}
	say := func(format string, args ...any) {
		line := fmt.Sprintf(format, args...)
		if mode.enabled() {
			line += " (dry run)"
		}
		if !output.structured() {
			fmt.Fprintln(a.Out, message.Clean(line))
		}
	}

	unborn := map[v1alpha1.Version]bool{}
	for _, release := range plan.releases {
		if mode != dryRunClient {
			if _, err := h.releases().Create(ctx, &release, options); err != nil {
				return fmt.Errorf("creating the release %s: %w", release.Name, h.explain(err))
			}
		}
		unborn[release.Spec.Version] = mode.enabled()
		say("created the release %s from the %s", release.Name, describeConfigs(release.Spec.Configs))
	}

	var (
		created []v1alpha1.AddOnPin
		errs    []error
	)
	for _, pin := range plan.pins {
		var err error
		// The hub cannot check a pin whose release was only tried.
		if mode != dryRunClient && !unborn[pin.Spec.DesiredVersion] {
			_, err = h.pins(pin.Namespace).Create(ctx, &pin, options)
		}
		switch {
		case ctx.Err() != nil:
			return h.explain(ctx.Err())
		case apierrors.IsAlreadyExists(err):
			say("%s: has a pin already", pin.Namespace)
		case err != nil:
			errs = append(errs, fmt.Errorf("%s: %w", pin.Namespace, h.explain(err)))
		default:
			created = append(created, pin)
			say("%s: pinned %s to %s", pin.Namespace, pin.Name, pin.Spec.DesiredVersion)
		}
	}
	for _, pin := range plan.kept {
		say("%s: has a pin already, to %s", pin.Namespace, pin.Spec.DesiredVersion)
	}
	if output.structured() {
		all := listOf(plan.releases)
		all.Items = append(all.Items, listOf(created).Items...)
		errs = append(errs, output.print(a.Out, all))
	}
	return errors.Join(errs...)
}
