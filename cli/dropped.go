package cli

import (
	"fmt"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/plan"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/values"
	"github.com/pinion-fleet/pinion/internal/version"
)

// droppedValues says which values a cluster has from its release, and would lose by going to
// another version. It is "" if there are none. A key that the pin sets is not lost, nor is one
// that a migration renames or drops on purpose.
func droppedValues(offer policy.ReleaseSet, pin *v1alpha1.AddOnPin, to v1alpha1.Version) string {
	from, target := offer.Release(pin.Status.CurrentVersion), offer.Release(to)
	if from == nil || target == nil || from.Spec.Helm == nil || target.Spec.Helm == nil {
		return ""
	}
	had, _ := values.FromRaw(from.Spec.Helm.Values) // admission has read them
	if len(had) == 0 {
		return ""
	}
	for _, release := range offer.All() {
		if version.Lower(from.Spec.Version, release.Spec.Version) && !version.Lower(to, release.Spec.Version) {
			had = values.Migrate(had, release.Spec.ValueMigrations)
		}
	}
	spec := pin.Spec
	spec.DesiredVersion = to
	dropped := values.Dropped(had, plan.ValuesAt(offer, &spec, target))
	if len(dropped) == 0 {
		return ""
	}
	return fmt.Sprintf("%s %s drops values that the release of %s sets, so the chart's defaults apply: %s. To keep them, set them in the pin, or publish a version that has them",
		pin.Name, version.Canonical(to), pin.Status.CurrentVersion, message.List(dropped, maxNamed))
}
