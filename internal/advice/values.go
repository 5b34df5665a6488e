// Package advice says what a person should know before a change, although nothing forbids it: the
// values that it would drop, the clusters that lack a maintenance window, and the clusters that are
// behind their recommended versions. It is pure.
package advice

import (
	"fmt"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/plan"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/values"
	"github.com/pinion-fleet/pinion/internal/version"
)

// maxNamed bounds the clusters or values that a warning lists.
const maxNamed = 10

// DroppedValues are the values that a cluster has from its release, and would lose by going to another version.
type DroppedValues struct {
	AddOn    string
	From, To v1alpha1.Version
	Paths    []string
}

// ValuesDroppedBy returns what a pin would lose at another version, or nil. A value that
// the pin sets is not lost, nor is one that a migration renames or drops on purpose.
func ValuesDroppedBy(releases policy.ReleaseSet, pin *v1alpha1.AddOnPin, to v1alpha1.Version) *DroppedValues {
	current, target := releases.Release(pin.Status.CurrentVersion), releases.Release(to)
	if current == nil || target == nil || current.Spec.Helm == nil || target.Spec.Helm == nil {
		return nil
	}
	had, _ := values.FromRaw(current.Spec.Helm.Values) // admission has read them
	if len(had) == 0 {
		return nil
	}
	for _, release := range releases.All() {
		if version.Lower(current.Spec.Version, release.Spec.Version) && !version.Lower(to, release.Spec.Version) {
			had = values.Migrate(had, release.Spec.ValueMigrations)
		}
	}
	spec := pin.Spec
	spec.DesiredVersion = to
	paths := values.Dropped(had, plan.ValuesAt(releases, &spec, target))
	if len(paths) == 0 {
		return nil
	}
	return &DroppedValues{AddOn: pin.Name, From: pin.Status.CurrentVersion, To: version.Canonical(to), Paths: paths}
}

// Warning names the values, and says how to keep them.
func (d *DroppedValues) Warning() string {
	return fmt.Sprintf("%s %s drops values that the release of %s sets, so the chart's defaults apply: %s. To keep them, set them in the pin, or publish a version that has them",
		d.AddOn, d.To, d.From, message.List(d.Paths, maxNamed))
}
