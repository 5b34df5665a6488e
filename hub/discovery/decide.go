// Package discovery lists the chart source that a catalog names, and creates a
// release for each version in its range that has none.
//
// It guarantees that:
//   - no release is ever edited or deleted, whoever made it;
//   - only the highest [v1alpha1.MaxDiscovered] versions in range get one;
//   - while its settings stay the same, a source is listed at most once an
//     interval, or once a back-off, which is never shorter than the source asked;
//   - a [Report] stays the same for as long as its cause does.
package discovery

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/version"
)

// decide returns the releases to create for the listed versions, and the report
// for when they exist. Both lists run from the highest version down, so that an
// automatic upgrade does not set out for a version that is about to be overtaken.
func decide(d *v1alpha1.Discovery, listed []v1alpha1.Version, releases policy.ReleaseSet) ([]*v1alpha1.AddOnRelease, Report) {
	within, _ := version.ParseRange(d.Versions) // a malformed range holds nothing
	wanted := slices.DeleteFunc(slices.Clone(listed), func(v v1alpha1.Version) bool { return !within.Contains(v) })
	report := Report{Reason: v1alpha1.ReasonListed, Message: "the source has no version in range"}
	if len(wanted) > 0 {
		report.Message = fmt.Sprintf("the source has %s in range, up to %s", message.Count(len(wanted), "version"), wanted[0])
	}
	if len(wanted) > v1alpha1.MaxDiscovered {
		wanted = wanted[:v1alpha1.MaxDiscovered]
		report.Message += fmt.Sprintf(". Only the highest %d get a release: narrow discover.versions to reach the others", v1alpha1.MaxDiscovered)
	}
	var missing []*v1alpha1.AddOnRelease
	for _, v := range wanted {
		if releases.Release(v) == nil {
			missing = append(missing, &v1alpha1.AddOnRelease{
				ObjectMeta: metav1.ObjectMeta{Name: version.ObjectName(releases.AddOn, v), Labels: map[string]string{v1alpha1.DiscoveredLabel: "true"}},
				Spec:       d.Release(releases.AddOn, v),
			})
		}
	}
	return missing, report
}
