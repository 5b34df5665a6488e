package importer

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/hubclient"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/ocmconfig"
	"github.com/pinion-fleet/pinion/internal/version"
)

// maxNamed bounds the versions or configs that an error lists.
const maxNamed = 10

// StatedVersions are the versions that a person has given for configs, by NAME or NAMESPACE/NAME.
type StatedVersions map[string]v1alpha1.Version

// Plan is what an import creates.
type Plan struct {
	Releases []v1alpha1.AddOnRelease
	Pins     []v1alpha1.AddOnPin
	// Existing are the pins that it leaves alone.
	Existing []v1alpha1.AddOnPin
	// LeftOut says which clusters get no pin, and why.
	LeftOut []error
}

// installation is the add-on as some clusters run it, all alike.
type installation struct {
	// source is the configs that a release of it would name.
	source []v1alpha1.ConfigReference
	// released is the version of the release that has it already, if one does.
	released v1alpha1.Version
	clusters []string
}

// Plan decides the whole import, or lists all that stands in its way.
func (f Fleet) Plan(stated StatedVersions) (Plan, error) {
	addOn, plan := f.releases.AddOn, Plan{Existing: f.pins}
	if len(f.clusters) == 0 {
		return Plan{}, fmt.Errorf("OCM delivers %s to no cluster: check the name with kubectl get managedclusteraddons -A", addOn)
	}
	type problem struct {
		clusters []string
		text     string
	}
	var problems []problem
	for _, installed := range f.withoutPins() {
		v, err := f.versionOf(installed, stated, &plan)
		if err != nil {
			// Groups that share a config share its problem, which is printed once.
			if i := slices.IndexFunc(problems, func(p problem) bool { return p.text == err.Error() }); i >= 0 {
				problems[i].clusters = slices.Concat(problems[i].clusters, installed.clusters)
			} else {
				problems = append(problems, problem{installed.clusters, err.Error()})
			}
			continue
		}
		for _, cluster := range installed.clusters {
			plan.Pins = append(plan.Pins, v1alpha1.AddOnPin{
				ObjectMeta: metav1.ObjectMeta{Namespace: cluster, Name: addOn},
				Spec:       v1alpha1.AddOnPinSpec{DesiredVersion: v},
			})
		}
	}
	slices.SortStableFunc(problems, func(a, b problem) int { return strings.Compare(a.text, b.text) })
	lines := f.unusedVersions(stated)
	for _, p := range problems {
		lines = append(lines, message.List(p.clusters, 3)+": "+p.text)
	}
	if len(lines) > 0 {
		return Plan{}, errors.New("nothing was imported\n" + strings.Join(lines, "\n"))
	}
	slices.SortFunc(plan.Pins, hubclient.ComparePins)
	return plan, nil
}

// withoutPins groups the clusters that have no pin by what they run, in the order of each group's first cluster.
func (f Fleet) withoutPins() (installations []installation) {
	clusters := sets.KeySet(f.clusters)
	for _, pin := range f.pins {
		clusters.Delete(pin.Namespace)
	}
	for _, cluster := range sets.List(clusters) {
		source, released := f.clusters[cluster].Source(), f.clusters[cluster].Found(f.releases)
		alike := func(other installation) bool { return slices.Equal(other.source, source) && other.released == released }
		if i := slices.IndexFunc(installations, alike); i >= 0 {
			installations[i].clusters = append(installations[i].clusters, cluster)
		} else {
			installations = append(installations, installation{source: source, released: released, clusters: []string{cluster}})
		}
	}
	return installations
}

// versionOf returns the version of an installation, and adds its release to the plan if there is none yet.
func (f Fleet) versionOf(installed installation, stated StatedVersions, plan *Plan) (v1alpha1.Version, error) {
	source := installed.source
	given, err := statedVersion(source, stated)
	if err != nil {
		return "", err
	}
	if found := installed.released; found != "" {
		if given != "" && given != found {
			return "", fmt.Errorf("the %s is %s already, in the release %s: drop its --version", describeConfigs(source), found, f.releases.Release(found).Name)
		}
		return found, nil
	}
	if len(source) == 0 {
		return "", errors.New("its ManifestWorks do not come from one AddOnTemplate or set of AddOnDeploymentConfigs: let a change under way finish, or give the add-on a config that sets its version")
	}

	var configs []*unstructured.Unstructured
	for _, ref := range source {
		if f.configs[ref] == nil {
			return "", fmt.Errorf("the %s no longer exists: restore it, or move the cluster to another", ocmconfig.Describe(ref))
		}
		configs = append(configs, f.configs[ref])
	}
	fix := fmt.Sprintf("give --version %s=VERSION", configKey(source[0]))
	v := given
	if v == "" {
		switch hints := versionHints(configs); len(hints) {
		case 0:
			return "", fmt.Errorf("the %s names no version: %s", describeConfigs(source), fix)
		case 1:
			v = v1alpha1.Version(hints[0])
		default:
			return "", fmt.Errorf("the %s could be any of %s: %s", describeConfigs(source), message.List(hints, maxNamed), fix)
		}
	}

	taken := f.releases.Release(v)
	if i := slices.IndexFunc(plan.Releases, func(r v1alpha1.AddOnRelease) bool { return r.Spec.Version == v }); i >= 0 {
		taken = &plan.Releases[i]
	}
	switch {
	case taken == nil:
		plan.Releases = append(plan.Releases, v1alpha1.AddOnRelease{
			ObjectMeta: metav1.ObjectMeta{Name: version.ObjectName(f.releases.AddOn, v)},
			Spec:       v1alpha1.AddOnReleaseSpec{AddOn: f.releases.AddOn, Version: v, Configs: source},
		})
	case !slices.Equal(taken.Spec.Configs, source):
		return "", fmt.Errorf("the %s would be %s, but the release %s has that version with other content: %s with another, such as %s+b",
			describeConfigs(source), v, taken.Name, fix, v)
	}
	return v, nil
}

// statedVersion returns what --version says of a set of configs, if anything.
func statedVersion(source []v1alpha1.ConfigReference, stated StatedVersions) (given v1alpha1.Version, err error) {
	for _, ref := range source {
		for _, key := range []string{configKey(ref), ref.Name} {
			if v := stated[key]; v != "" && given != "" && v != given {
				return "", fmt.Errorf("--version gives the %s both %s and %s: drop one", describeConfigs(source), given, v)
			} else if v != "" {
				given = v
			}
		}
	}
	return given, nil
}

// unusedVersions finds versions that are stated for a config that no cluster runs.
// The name is then probably mistyped, and a guess would win over what was meant.
func (f Fleet) unusedVersions(stated StatedVersions) (lines []string) {
	keys, names := sets.New[string](), sets.New[string]()
	for ref := range f.configs {
		keys.Insert(configKey(ref))
		names.Insert(ref.Name)
	}
	for _, key := range slices.Sorted(maps.Keys(stated)) {
		if keys.Has(key) || names.Has(key) {
			continue
		}
		line := fmt.Sprintf("--version %s: no cluster runs that config", key)
		if len(keys) > 0 {
			line += ": use one of " + message.List(sets.List(keys), maxNamed)
		}
		lines = append(lines, line)
	}
	return lines
}

// configKey is the way in which --version names a config.
func configKey(ref v1alpha1.ConfigReference) string { return path.Join(ref.Namespace, ref.Name) }

func describeConfigs(refs []v1alpha1.ConfigReference) string {
	names := sets.New[string]()
	for _, ref := range refs {
		names.Insert(ocmconfig.Describe(ref))
	}
	return strings.Join(sets.List(names), " with the ")
}
