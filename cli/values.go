package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/chart"
	"github.com/pinion-fleet/pinion/internal/describe"
	"github.com/pinion-fleet/pinion/internal/hubclient"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/pinstate"
	"github.com/pinion-fleet/pinion/internal/plan"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/registry"
	"github.com/pinion-fleet/pinion/internal/values"
	"github.com/pinion-fleet/pinion/internal/version"
)

// maxValueWidth bounds a value in a table, unless the output is wide.
const maxValueWidth = 60

// valuesReport is what pinion values prints.
type valuesReport struct {
	Cluster string           `json:"cluster"`
	AddOn   string           `json:"addOn"`
	Version v1alpha1.Version `json:"version"`
	// Profile and Revision say what has given the layers of a profile, if there are any.
	Profile  string `json:"profile,omitempty"`
	Revision int64  `json:"revision,omitempty"`
	// InForce is false if these are values that the pin asks for, and that the cluster is not known to have run.
	InForce bool `json:"inForce"`
	// Pending says how the pin's request stands, unless it has succeeded.
	Pending string `json:"pending,omitempty"`
	// Layers are in order, and later ones win. The chart is missing if it was not read.
	Layers []plan.Source      `json:"layers"`
	Values []plan.TracedValue `json:"values"`
}

// valuesFlags are those of pinion values.
type valuesFlags struct {
	cluster            string
	desired, skipChart bool
	login              loginFlags
	output             format
}

func (a *app) valuesCommand() *cobra.Command {
	var f valuesFlags
	cmd := &cobra.Command{
		Use:   "values ADDON --cluster NAME",
		Short: "Show each value of an add-on on a cluster, and the layer that set it",
		Long: `Show each Helm value that is in force for an add-on on a cluster, and the layer that set it.

The layers are the chart, the release, a profile, its overrides, its secrets, the pin and
its valuesFrom, and later ones win. Secrets are named and never read, so one may replace
a value that is shown. The chart is pulled with the login of helm or docker; if that
fails, its defaults are left out.

While the pin asks for something that does not run yet, it shows the last values that
succeeded, and says so.`,
		Example:           "  pinion values hello --cluster edge-1\n  pinion values hello --cluster edge-1 --skip-chart -o json",
		Args:              arguments("ADDON"),
		ValidArgsFunction: a.completeArguments(suggestAddOns),
		RunE: func(cmd *cobra.Command, args []string) error {
			if f.cluster == "" {
				return usageError(cmd, errors.New("missing --cluster: name the cluster"))
			}
			report, err := a.traceValues(cmd.Context(), args[0], f)
			if err != nil {
				return err
			}
			if f.output.structured() {
				return f.output.print(a.Out, report)
			}
			fmt.Fprint(a.Out, report.text(f.output))
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.cluster, "cluster", "", "managed cluster (required)")
	flags.BoolVar(&f.desired, "desired", false, "show what the pin asks for, even if that does not run yet")
	flags.BoolVar(&f.skipChart, "skip-chart", false, "leave out the chart's defaults, and do not pull it")
	flags.StringVar(&f.login.caFile, "ca-file", "", "PEM file of the registry's private CA")
	completeFlag(cmd, "cluster", a.complete(suggestClusters))
	f.output.addFlag(cmd, formatWide)
	return cmd
}

func (a *app) traceValues(ctx context.Context, addOn string, f valuesFlags) (*valuesReport, error) {
	hub, err := a.connect()
	if err != nil {
		return nil, err
	}
	pin, err := hub.Pin(ctx, f.cluster, addOn)
	if err != nil {
		return nil, err
	}
	all, err := hub.ReleasesOf(ctx, addOn)
	if err != nil {
		return nil, err
	}
	report, spec := newValuesReport(pin, f.desired)
	releases := policy.NewReleaseSet(addOn, all)
	release := releases.Release(report.Version)
	switch {
	case release == nil:
		return nil, fmt.Errorf("%s has no release %s, so its values cannot be worked out: see pinion versions %[1]s", addOn, report.Version)
	case release.Spec.Helm == nil:
		return nil, fmt.Errorf("%s is not a Helm chart, so it has no values: see its configuration with kubectl get addonrelease %s -o yaml", addOn, release.Name)
	}
	var defaults values.Values
	if !f.skipChart {
		creds, err := a.credentials(f.login)
		if err != nil {
			return nil, err
		}
		if defaults, err = chartDefaults(ctx, release, creds); ctx.Err() != nil {
			return nil, hubclient.ErrInterrupted
		} else if err != nil {
			a.warn("the chart's defaults are left out, since it cannot be pulled from here: %v", err)
		} else {
			report.Layers = append(report.Layers, plan.Source{Kind: plan.LayerChart})
		}
	}
	layers := plan.LayersAt(releases, spec, release)
	for _, layer := range layers {
		report.Layers = append(report.Layers, layer.Source)
	}
	report.Values = plan.Trace(defaults, layers)
	return report, nil
}

// newValuesReport chooses the target to show, and returns a report on it that has no values yet.
func newValuesReport(pin *v1alpha1.AddOnPin, desired bool) (*valuesReport, *v1alpha1.AddOnPinSpec) {
	report, spec := &valuesReport{Cluster: pin.Namespace, AddOn: pin.Name, InForce: true}, pin.Spec.DeepCopy()
	if pinstate.RequestState(pin) != v1alpha1.StateSucceeded {
		report.Pending = describe.Report(pin)
		if good := policy.LastGood(&pin.Status); good != nil && !desired {
			spec.SetTarget(*good)
		} else {
			report.InForce = false
		}
	}
	report.Version = version.Canonical(spec.DesiredVersion)
	if spec.Profile != nil {
		report.Profile, report.Revision = spec.Profile.Name, spec.Profile.Revision
	}
	return report, spec
}

func chartDefaults(ctx context.Context, release *v1alpha1.AddOnRelease, creds registry.Credentials) (values.Values, error) {
	archive, err := registry.Pull(ctx, release.Spec.Helm.ChartSource, release.Spec.Version, creds)
	if err != nil {
		return nil, err
	}
	loaded, err := chart.Load(archive)
	if err != nil {
		return nil, err
	}
	return loaded.Values, nil
}

func (r *valuesReport) text(output format) string {
	heading := fmt.Sprintf("%s %s on %s", r.AddOn, r.Version, r.Cluster)
	if r.Profile != "" {
		heading += fmt.Sprintf(", with the settings of revision %d of the profile %s", r.Revision, r.Profile)
	}
	body := "No layer that can be read here sets a value.\n"
	if len(r.Values) > 0 {
		body = table(r.Values, []column[plan.TracedValue]{
			{"PATH", func(v plan.TracedValue) string { return string(v.Path) }},
			{"VALUE", func(v plan.TracedValue) string { return valueText(v, output) }},
			{"LAYER", func(v plan.TracedValue) string { return layerText(v.Layer) }},
		})
	}
	var notes []string
	for _, layer := range r.Layers {
		switch layer.Kind {
		case plan.LayerProfileSecret:
			notes = append(notes, fmt.Sprintf("Not shown: %s in the profile's Secret %s, which wins over all these but the pin's.", layer.Key, layer.Name))
		case plan.LayerValuesFrom:
			notes = append(notes, fmt.Sprintf("Not shown: %s in the Secret %s on the cluster (valuesFrom), which wins over all these.", layer.Key, layer.Name))
		}
	}
	switch {
	case !r.InForce:
		notes = append(notes, "These are what the pin asks for, and do not run yet. "+r.Pending)
	case r.Pending != "":
		notes = append(notes, "These last succeeded. The pin asks for something that does not run yet, which --desired shows. "+r.Pending)
	}
	return joinLines([]string{heading + "."}) + "\n" + body + paragraph(notes)
}

// valueText gives a value as JSON, which tells 1 from "1".
func valueText(v plan.TracedValue, output format) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v.Value) // it came from JSON
	if output == formatWide {
		return text.String()
	}
	return message.Truncate(text.String(), maxValueWidth)
}

func layerText(layer plan.Source) string {
	return strings.TrimSpace(strings.ToLower(string(layer.Kind)) + " " + layer.Name)
}
