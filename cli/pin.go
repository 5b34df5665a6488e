package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"helm.sh/helm/v4/pkg/strvals"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/describe"
	"github.com/pinion-fleet/pinion/internal/request"
	"github.com/pinion-fleet/pinion/internal/values"
	"github.com/pinion-fleet/pinion/internal/version"
)

// pinEdit is what pinion pin was given. A zero field leaves the pin's alone.
type pinEdit struct {
	version   v1alpha1.Version
	adoptFrom v1alpha1.Version
	valuesFor v1alpha1.Version
	mode      v1alpha1.Mode
	// waive is nil unless given; an empty list clears the waivers.
	waive       []string
	timeout     *metav1.Duration
	onFailure   v1alpha1.FailurePolicy
	resetValues bool
	values      values.Values
	set         []string
	setString   []string
}

func (a *app) pinCommand() *cobra.Command {
	var (
		f                    changeFlags
		e                    pinEdit
		timeout              time.Duration
		files                []string
		adoptFrom, valuesFor string
		offline              bool
	)
	cmd := &cobra.Command{
		Use:   "pin ADDON VERSION --cluster NAME",
		Short: "Set the version of an add-on on clusters",
		Long: `Set the version of an add-on on clusters: install, upgrade, roll back or reconfigure it.

Only what is given changes. Values are merged over those that the pin already has.`,
		Example: `  pinion pin hello 1.1.0 --cluster edge-1 --wait
  pinion pin hello 1.1.0 --cluster edge-1,edge-2 --set replicas=3 --timeout 5m`,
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
			if offline {
				e.mode = v1alpha1.ModeOffline
			} else if cmd.Flags().Changed("offline") {
				e.mode = v1alpha1.ModeOnline
			}
			if e.values, err = a.readValues(files); err != nil {
				return err
			}
			return a.apply(cmd, f, change{addOn: args[0], creates: true, edit: e.apply})
		},
	}
	a.addChangeFlags(cmd, &f)
	f.addForceFlag(cmd)
	flags := cmd.Flags()
	flags.DurationVar(&timeout, "timeout", 0, "how long each hop may take on the cluster before it fails (a new pin has 10m)")
	addChoice(cmd, &e.onFailure, "on-failure", "", "what follows a failed attempt (by default the release's choice, or Rollback)", v1alpha1.FailureRollback, v1alpha1.FailureHold)
	flags.StringArrayVarP(&files, "values", "f", nil, "YAML file of Helm values, or - for standard input (repeatable)")
	flags.StringArrayVar(&e.set, "set", nil, "Helm value as key=value, over those from files (repeatable)")
	flags.StringArrayVar(&e.setString, "set-string", nil, "like --set, but the value is always a string")
	flags.BoolVar(&e.resetValues, "reset-values", false, "drop the values that the pin has now")
	flags.StringVar(&adoptFrom, "adopt-from", "", "version that is installed now, if the agent cannot tell")
	flags.StringVar(&valuesFor, "values-for", "", "version that the pin's overridden images were written for")
	flags.StringSliceVar(&e.waive, "waive", nil, `findings to accept, by name, in place of those waived so far ("" for none)`)
	flags.BoolVar(&offline, "offline", false, "run no safety checks and drain no node, until --offline=false")
	return cmd
}

func (e pinEdit) apply(pin *v1alpha1.AddOnPin) (string, error) {
	if pin.DeletionTimestamp != nil {
		return "", request.ErrDeleting
	}
	before := *pin.Spec.DeepCopy()
	if !version.Same(before.DesiredVersion, e.version) {
		pin.Spec.DesiredVersion = e.version
	}
	pin.Spec.AdoptFrom = cmp.Or(e.adoptFrom, before.AdoptFrom)
	pin.Spec.Timeout = cmp.Or(e.timeout, before.Timeout)
	pin.Spec.OnFailure = cmp.Or(e.onFailure, before.OnFailure)
	pin.Spec.ValuesFor, pin.Spec.Mode = cmp.Or(e.valuesFor, before.ValuesFor), cmp.Or(e.mode, before.Mode)
	if e.waive != nil {
		pin.Spec.Waive = nil
		for _, name := range distinct(e.waive, strings.TrimSpace) {
			if name != "" {
				pin.Spec.Waive = append(pin.Spec.Waive, v1alpha1.Check(name))
			}
		}
	}
	if err := e.applyValues(&pin.Spec); err != nil {
		return "", err
	}

	summary := fmt.Sprintf("%s stays pinned to %s", pin.Name, e.version)
	switch {
	case before.DesiredVersion == "":
		return fmt.Sprintf("pinned %s to %s", pin.Name, e.version), nil
	case before.DesiredVersion != pin.Spec.DesiredVersion:
		return fmt.Sprintf("pinned %s to %s (was %s)", pin.Name, e.version, before.DesiredVersion), nil
	case !sameValues(before.Values, pin.Spec.Values):
		return summary + ", with new values", nil
	case !equality.Semantic.DeepEqual(before, pin.Spec):
		summary += ", with new settings"
	}
	if describe.Latest(pin).State == v1alpha1.StateFailed {
		summary += fmt.Sprintf("; that failed, and rests until pinion retry %s --cluster %s", pin.Name, pin.Namespace)
	}
	return summary, nil
}

func (e pinEdit) applyValues(spec *v1alpha1.AddOnPinSpec) error {
	base, err := values.FromRaw(spec.Values)
	if e.resetValues {
		base = nil
	} else if err != nil {
		return fmt.Errorf("the pin's own %w: drop them with --reset-values", err)
	}
	// strvals writes into nested maps, which must not be those of e.values.
	merged := runtime.DeepCopyJSON(values.Merge(base, e.values))
	for _, assignment := range e.set {
		if err := strvals.ParseInto(assignment, merged); err != nil {
			return fmt.Errorf("--set: %w: write key=value, such as image.tag=1.2.3", err)
		}
	}
	for _, assignment := range e.setString {
		if err := strvals.ParseIntoString(assignment, merged); err != nil {
			return fmt.Errorf("--set-string: %w: write key=value, such as image.tag=123", err)
		}
	}
	if raw := values.Values(merged).Raw(); !sameValues(raw, spec.Values) {
		spec.Values = raw
	}
	return values.Check(spec.Values)
}
