package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/pinstate"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/request"
	"github.com/pinion-fleet/pinion/internal/version"
)

// pinEdit is what pinion pin was given. A zero field leaves the pin's alone.
type pinEdit struct {
	version   v1alpha1.Version
	adoptFrom v1alpha1.Version
	valuesFor v1alpha1.Version
	mode      v1alpha1.Mode
	// waive is nil unless given; an empty list clears the waivers.
	waive     []string
	waiveFor  v1alpha1.Range
	timeout   *metav1.Duration
	stableFor *metav1.Duration
	onFailure v1alpha1.FailurePolicy
	values    valuesEdit
	// releaseNamespace and releaseName are nil unless given; an empty one goes back to the release's.
	releaseNamespace, releaseName *string
}

func (a *app) pinCommand() *cobra.Command {
	var (
		f                    changeFlags
		e                    pinEdit
		timeout, stableFor   time.Duration
		files                []string
		adoptFrom, valuesFor string
		location             v1alpha1.PinLocation
		offline              bool
		secretsTo            string
	)
	cmd := &cobra.Command{
		Use:   "pin ADDON VERSION --cluster NAME",
		Short: "Set the version of an add-on on clusters",
		Long: `Set the version of an add-on on clusters: install, upgrade, roll back or reconfigure it.

Only what is given changes. Values are merged over those that the pin already has.

Every reader of a pin sees its values, so passwords, tokens and keys are refused.
--secrets-to puts those into a Secret on the cluster instead, and names it in valuesFrom.`,
		Example: `  pinion pin hello 1.1.0 --cluster edge-1 --wait
  pinion pin hello 1.1.0 --cluster edge-1,edge-2 --set replicas=3 --timeout 5m
  pinion pin web 1.0.0 --cluster edge-1 -f web-values.yaml --secrets-to edge-1
  pinion pin web 1.0.0 --cluster edge-2 --release-namespace frontend --release-name www`,
		Args:              arguments("ADDON", "VERSION"),
		ValidArgsFunction: a.completeArguments(suggestAddOns, suggestVersions),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if e.version, err = version.Parse(args[1]); err != nil {
				return err
			}
			if cmd.Flags().Changed("adopt-from") {
				if e.adoptFrom, err = version.Parse(adoptFrom); err != nil {
					return fmt.Errorf("--adopt-from: %w", err)
				}
			}
			if cmd.Flags().Changed("values-for") {
				if e.valuesFor, err = version.Parse(valuesFor); err != nil {
					return fmt.Errorf("--values-for: %w", err)
				}
			}
			if cmd.Flags().Changed("timeout") {
				e.timeout = &metav1.Duration{Duration: timeout}
			}
			if cmd.Flags().Changed("stable-for") {
				e.stableFor = &metav1.Duration{Duration: stableFor}
			}
			if cmd.Flags().Changed("release-namespace") {
				e.releaseNamespace = &location.Namespace
			}
			if cmd.Flags().Changed("release-name") {
				e.releaseName = &location.ReleaseName
			}
			if offline {
				e.mode = v1alpha1.ModeOffline
			} else if cmd.Flags().Changed("offline") {
				e.mode = v1alpha1.ModeOnline
			}
			if e.values.files, err = a.readValues(files); err != nil {
				return err
			}
			c := change{addOn: args[0], missing: blankPin(args[0]), review: reviewPin}
			if cmd.Flags().Changed("secrets-to") {
				if e.values.secret, err = a.openValuesSecret(cmd, secretsTo, args[0], f); err != nil {
					return err
				}
				c.beforeSave = e.values.secret.save
			}
			c.edit = e.apply
			return a.apply(cmd, f, c)
		},
	}
	a.addChangeFlags(cmd, &f)
	f.addForceFlag(cmd)
	flags := cmd.Flags()
	flags.DurationVar(&timeout, "timeout", 0, "how long each hop may take on the cluster before it fails (a new pin has 10m)")
	flags.DurationVar(&stableFor, "stable-for", 0, "how long the workloads must stay ready before a step succeeds (by default the release's choice, or the hub's)")
	addChoice(cmd, &e.onFailure, "on-failure", "", "what follows a failed attempt (by default the release's choice, or Rollback)", v1alpha1.FailureRollback, v1alpha1.FailureHold)
	flags.StringArrayVarP(&files, "values", "f", nil, "YAML file of Helm values, or - for standard input (repeatable)")
	flags.StringArrayVar(&e.values.set, "set", nil, "Helm value as key=value, over those from files (repeatable)")
	flags.StringArrayVar(&e.values.setString, "set-string", nil, "like --set, but the value is always a string")
	flags.StringSliceVar(&e.values.unset, "unset", nil, "value to remove from the pin, such as image.tag, before any are set (repeatable, or a comma-separated list)")
	flags.BoolVar(&e.values.reset, "reset-values", false, "drop the values that the pin has now")
	flags.StringVar(&secretsTo, "secrets-to", "", "kubeconfig context of the cluster, on which a Secret then keeps the values that look secret")
	flags.StringSliceVar(&e.values.notSecret, "not-secret", nil, "value that only looks secret, and may stay in the pin (repeatable, or a comma-separated list)")
	completeFlag(cmd, "secrets-to", a.connection.completeContexts)
	flags.StringVar(&adoptFrom, "adopt-from", "", "version that is installed now, if the agent cannot tell")
	flags.StringVar(&location.Namespace, "release-namespace", "", `namespace of the Helm release on these clusters, if it is not the AddOnRelease's ("" for that)`)
	flags.StringVar(&location.ReleaseName, "release-name", "", `name of the Helm release on these clusters, if it is not the AddOnRelease's ("" for that)`)
	flags.StringVar(&valuesFor, "values-for", "", "version that the pin's overridden images were written for")
	flags.StringSliceVar(&e.waive, "waive", nil, `findings to accept, by name, in place of those waived so far ("" for none)`)
	flags.StringVar((*string)(&e.waiveFor), "waive-for", "", "version or range that the waivers are for (by default this version)")
	flags.BoolVar(&offline, "offline", false, "run no safety checks and drain no node, until --offline=false")
	return cmd
}

// blankPin returns what a cluster without a pin starts from.
func blankPin(addOn string) func(context.Context, *hub, string) (*v1alpha1.AddOnPin, error) {
	checked := false
	return func(ctx context.Context, h *hub, cluster string) (*v1alpha1.AddOnPin, error) {
		if !checked {
			if err := h.checkAddOn(ctx, addOn); err != nil {
				return nil, err
			}
			checked = true
		}
		return &v1alpha1.AddOnPin{ObjectMeta: metav1.ObjectMeta{Namespace: cluster, Name: addOn}}, nil
	}
}

func (e pinEdit) apply(pin *v1alpha1.AddOnPin) (string, error) {
	if pin.DeletionTimestamp != nil {
		return "", request.ErrDeleting
	}
	if pin.UninstallOnly() {
		return "", fmt.Errorf("an uninstall of %s was begun and interrupted: finish it with pinion uninstall, or set the pin's deletionPolicy to Keep", pin.Name)
	}
	before := *pin.Spec.DeepCopy()
	if !version.Same(before.DesiredVersion, e.version) {
		pin.Spec.DesiredVersion = e.version
	}
	pin.Spec.AdoptFrom = cmp.Or(e.adoptFrom, before.AdoptFrom)
	pin.Spec.Location = v1alpha1.PinLocation{
		Namespace:   ptr.Deref(e.releaseNamespace, before.Location.Namespace),
		ReleaseName: ptr.Deref(e.releaseName, before.Location.ReleaseName),
	}
	pin.Spec.Timeout = cmp.Or(e.timeout, before.Timeout)
	pin.Spec.StableFor = cmp.Or(e.stableFor, before.StableFor)
	pin.Spec.OnFailure = cmp.Or(e.onFailure, before.OnFailure)
	pin.Spec.ValuesFor, pin.Spec.Mode = cmp.Or(e.valuesFor, before.ValuesFor), cmp.Or(e.mode, before.Mode)
	if e.waive != nil {
		pin.Spec.Waive = nil
		for _, name := range distinct(e.waive, strings.TrimSpace) {
			if name != "" {
				pin.Spec.Waive = append(pin.Spec.Waive, v1alpha1.Check(name))
			}
		}
		pin.Spec.WaiveFor = ""
		if len(pin.Spec.Waive) > 0 {
			// Naming the version renews a waiver that was given at an earlier one.
			pin.Spec.WaiveFor = v1alpha1.Range(version.Canonical(e.version))
		}
	}
	pin.Spec.WaiveFor = cmp.Or(e.waiveFor, pin.Spec.WaiveFor)
	remarks, err := e.values.apply(pin)
	if err != nil {
		return "", err
	}
	return strings.Join(append([]string{e.summary(before, pin)}, remarks...), "; "), nil
}

func (e pinEdit) summary(before v1alpha1.AddOnPinSpec, pin *v1alpha1.AddOnPin) string {
	summary := fmt.Sprintf("%s stays pinned to %s", pin.Name, e.version)
	switch {
	case before.DesiredVersion == "":
		return fmt.Sprintf("pinned %s to %s", pin.Name, e.version)
	case before.DesiredVersion != pin.Spec.DesiredVersion:
		return fmt.Sprintf("pinned %s to %s (was %s)", pin.Name, e.version, before.DesiredVersion)
	case !policy.SameValues(before.Values, pin.Spec.Values), !slices.Equal(before.ValuesFrom, pin.Spec.ValuesFrom):
		return summary + ", with new values"
	case !equality.Semantic.DeepEqual(before, pin.Spec):
		summary += ", with new settings"
	}
	if pinstate.Latest(pin).State == v1alpha1.StateFailed {
		summary += fmt.Sprintf("; that failed, and rests until pinion retry %s --cluster %s", pin.Name, pin.Namespace)
	}
	return summary
}

// reviewPin warns of values that the pin's new version lacks.
func reviewPin(ctx context.Context, h *hub, pin *v1alpha1.AddOnPin) (warnings []string, err error) {
	releases, err := h.readableReleases(ctx)
	if dropped := droppedValues(policy.NewReleaseSet(pin.Name, releases), pin, pin.Spec.DesiredVersion); dropped != "" {
		warnings = append(warnings, dropped)
	}
	return warnings, err
}
