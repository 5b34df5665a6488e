package bundle

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	clusterv1 "open-cluster-management.io/api/cluster/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/plan"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/profile"
	"github.com/pinion-fleet/pinion/internal/values"
	"github.com/pinion-fleet/pinion/internal/version"
)

// Selection is the releases to save, each with the settings that decide its images.
type Selection struct {
	// Warnings say what was left out.
	Warnings []string

	offered []v1alpha1.AddOnRelease
	chosen  []*choice
}

// choice is one release of a selection.
type choice struct {
	release  *v1alpha1.AddOnRelease
	settings []settings
	// doubts say why the release may use more images than its settings show.
	doubts []string
}

// settings are one way in which a chart is rendered.
type settings struct {
	at      v1alpha1.Location
	values  values.Values
	patches v1alpha1.Patches
}

// NewSelection returns an empty selection among a hub's releases.
func NewSelection(offered []v1alpha1.AddOnRelease) *Selection { return &Selection{offered: offered} }

// AddRelease adds a version of an add-on, with the release's own values.
func (s *Selection) AddRelease(addOn string, v v1alpha1.Version) error {
	releases := policy.NewReleaseSet(addOn, s.offered)
	c, err := s.choose(releases, v)
	if err != nil {
		return err
	}
	c.add(releases, &v1alpha1.AddOnPinSpec{DesiredVersion: v})
	return nil
}

// AddProfile adds the Helm add-ons of a profile, with the settings that it gives each of its
// clusters. The other side has other clusters, so each override also counts by itself.
func (s *Selection) AddProfile(p *v1alpha1.AddOnProfile, clusters []clusterv1.ManagedCluster) error {
	source := profile.SourceOf(p)
	// Images are saved from where the charts name them. The rules may name the registry that has yet to get them.
	source.Images = nil
	revision := profile.Compile(source, field.NewPath("spec"))
	if problem := revision.Problem(); problem != nil {
		return fmt.Errorf("the profile %s cannot be used: %s", p.Name, problem.Message)
	}
	sample := &clusterv1.ManagedCluster{ObjectMeta: metav1.ObjectMeta{Name: "example"}}
	if len(clusters) > 0 {
		sample = &clusters[0]
	} else if selector := p.Spec.Clusters.LabelSelector; selector != nil {
		sample.Labels = selector.MatchLabels
	}
	for _, addOn := range p.Spec.AddOns {
		releases := policy.NewReleaseSet(addOn.Name, s.offered)
		if release := releases.Release(addOn.Version); release != nil && release.Spec.Helm == nil {
			s.Warnings = append(s.Warnings, fmt.Sprintf("left out %s %s, since a bundle holds only Helm releases", addOn.Name, addOn.Version))
			continue
		}
		c, err := s.choose(releases, addOn.Version)
		if err != nil {
			return err
		}
		seen := sets.New[v1alpha1.SettingsDigest]()
		add := func(given *v1alpha1.PinProfile, refusal *policy.Refusal) {
			switch {
			case refusal != nil:
				c.doubt("some of the profile's settings cannot be worked out here: " + refusal.Message)
			case !seen.Has(given.Digest):
				seen.Insert(given.Digest)
				c.add(releases, &v1alpha1.AddOnPinSpec{DesiredVersion: addOn.Version, Profile: given})
				if len(given.Secrets) > 0 {
					c.doubt("the profile gives it values from Secrets, which are not read")
				}
			}
		}
		for i := range clusters {
			add(revision.Render(addOn.Name, &clusters[i]))
		}
		add(revision.RenderOverride(addOn.Name, "", sample))
		for _, override := range addOn.Overrides {
			add(revision.RenderOverride(addOn.Name, override.Name, sample))
		}
		if len(c.settings) == 0 {
			c.add(releases, &v1alpha1.AddOnPinSpec{DesiredVersion: addOn.Version})
		}
	}
	return nil
}

// choose returns the choice of a version, which the instances of an add-on share.
func (s *Selection) choose(releases policy.ReleaseSet, v v1alpha1.Version) (*choice, error) {
	served := releases.Release(v)
	if served == nil {
		return nil, fmt.Errorf("no release offers %s %s: see pinion versions %s", releases.AddOn, v, v1alpha1.BaseAddOn(releases.AddOn))
	}
	if i := slices.IndexFunc(s.chosen, func(c *choice) bool { return c.release.Name == served.Name }); i >= 0 {
		return s.chosen[i], nil
	}
	release := &s.offered[slices.IndexFunc(s.offered, func(r v1alpha1.AddOnRelease) bool { return r.Name == served.Name })]
	switch helm := release.Spec.Helm; {
	case helm == nil:
		return nil, fmt.Errorf("%s %s is no Helm release, and a bundle holds only those: name its images with --image", releases.AddOn, v)
	case helm.Digest == "":
		return nil, fmt.Errorf("the release %s has no digest yet: see why with pinion versions %s", release.Name, release.Spec.AddOn)
	}
	own, err := values.FromRaw(release.Spec.Helm.Values)
	if err != nil {
		return nil, err
	}
	if paths := own.Secrets(release.Annotations); len(paths) > 0 {
		return nil, fmt.Errorf("the release %s has values that look like secrets, which a bundle never holds: %s. Publish a version without them or, if they are no secrets, list them in its annotation %s",
			release.Name, message.List(paths, maxNamed), v1alpha1.NotSecretAnnotation)
	}
	c := &choice{release: release}
	s.chosen = append(s.chosen, c)
	return c, nil
}

// add notes the settings that a pin would have.
func (c *choice) add(releases policy.ReleaseSet, pin *v1alpha1.AddOnPinSpec) {
	release := releases.Release(pin.DesiredVersion)
	one := settings{at: release.Spec.Helm.Location(release.Spec.AddOn), values: plan.MergeLayers(plan.LayersAt(releases, pin, release))}
	if pin.Profile != nil {
		one.patches = pin.Profile.Patches
	}
	c.settings = append(c.settings, one)
}

func (c *choice) doubt(why string) {
	if !slices.Contains(c.doubts, why) {
		c.doubts = append(c.doubts, why)
	}
}

// unmetRequirements names what the releases require and the selection lacks.
func (s *Selection) unmetRequirements() (warnings []string) {
	for _, c := range s.chosen {
		for _, need := range c.release.Spec.Requires {
			if !slices.ContainsFunc(s.chosen, func(other *choice) bool {
				return other.release.Spec.Serves(need.AddOn) && version.In(other.release.Spec.Version, need.Version)
			}) {
				warnings = append(warnings, fmt.Sprintf("%s %s requires a version of %s that the bundle lacks: add one, unless the other side has it",
					c.release.Spec.AddOn, c.release.Spec.Version, need.AddOn))
			}
		}
	}
	return warnings
}
