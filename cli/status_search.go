package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/contents"
)

// searchFlags are those of pinion status that look for affected clusters.
type searchFlags struct{ appVersion, image string }

func (f *searchFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.appVersion, "app-version", "", "find the clusters whose chart's appVersion is in this range, such as '<1.12.1'")
	cmd.Flags().StringVar(&f.image, "image", "", "find the clusters that run an image: NAME, NAME:TAG or NAME@DIGEST, with * for any text")
}

// filter refuses a flag that is given and empty, as an unset variable in a script makes it.
func (f *searchFlags) filter(cmd *cobra.Command, watch bool) (contents.Filter, error) {
	for flag, value := range map[string]string{"app-version": f.appVersion, "image": f.image} {
		switch {
		case !cmd.Flags().Changed(flag):
		case strings.TrimSpace(value) == "":
			return contents.Filter{}, fmt.Errorf("--%s is empty: say what to look for", flag)
		case watch:
			return contents.Filter{}, errors.New("--watch cannot follow a search: run it again, or use the dashboard")
		}
	}
	return contents.NewFilter(f.appVersion, f.image)
}

// printSearch shows what a filter finds among the view's pins and its agents'.
func (a *app) printSearch(view statusView, filter contents.Filter, all []v1alpha1.AddOnPin) error {
	pins := make([]*v1alpha1.AddOnPin, len(all))
	for i := range all {
		pins[i] = &all[i]
	}
	result := filter.Search(view.releases, pins, view.scope.AddOn)
	if view.output.structured() {
		return view.output.print(a.Out, result)
	}
	type match = contents.Match
	columns := []column[match]{
		{"CLUSTER", func(m match) string { return m.Cluster }},
		{"ADD-ON", func(m match) string { return m.AddOn }},
		{"CURRENT", func(m match) string { return string(m.Version) }},
		{"APP VERSION", func(m match) string { return m.AppVersion }},
		{"VERDICT", func(m match) string { return string(m.Verdict) }},
		{"WHY", func(m match) string { return m.Why }},
	}
	if view.output == formatWide {
		columns = append(columns, column[match]{"IMAGES", func(m match) string { return strings.Join(m.Images, ",") }})
	}
	if len(result.Matches) > 0 {
		fmt.Fprintln(a.Out, table(result.Matches, columns))
	}
	fmt.Fprintln(a.Out, result.Clusters)
	return nil
}

// needsReleases reports whether the view shows the contents of a pin that has none of its own.
func (v *statusView) needsReleases(all []v1alpha1.AddOnPin) bool {
	return (v.scope.AddOn != "" || v.output == formatWide) && slices.ContainsFunc(all, func(pin v1alpha1.AddOnPin) bool {
		return v.scope.Covers(&pin) && pin.Status.CurrentVersion != "" && pin.Status.Contents == nil
	})
}

// contentsColumns show the appVersion and, if wide, the images of some rows. A column that would be empty is left out.
func contentsColumns[T any](rows []T, output format, of func(T) v1alpha1.Contents) (columns []column[T]) {
	if slices.ContainsFunc(rows, func(row T) bool { return of(row).AppVersion != "" }) {
		columns = append(columns, column[T]{"APP VERSION", func(row T) string { return of(row).AppVersion }})
	}
	if output == formatWide && slices.ContainsFunc(rows, func(row T) bool { return len(of(row).Images) > 0 }) {
		columns = append(columns, column[T]{"IMAGES", func(row T) string {
			c := of(row)
			if c.Incomplete != "" {
				return strings.Join(append(slices.Clone(c.Images), "(incomplete)"), ",")
			}
			return strings.Join(c.Images, ",")
		}})
	}
	return columns
}
