package cli

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/message"
	"github.com/pinion-fleet/pinion/internal/ocmconfig"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/version"
)

// importFleet is what a fleet has of one add-on.
type importFleet struct {
	offer policy.ReleaseSet
	pins  []v1alpha1.AddOnPin
	// clusters holds the works of each cluster that has any.
	clusters map[string]ocmconfig.State
	// configs holds those that the works came from, with nil for one that is gone.
	configs map[v1alpha1.ConfigReference]*unstructured.Unstructured
}

// importPlan is what an import creates, and the pins that it leaves alone.
type importPlan struct {
	releases   []v1alpha1.AddOnRelease
	pins, kept []v1alpha1.AddOnPin
}

// plan decides the whole import, or lists all that stands in its way.
func (f importFleet) plan(stated map[string]v1alpha1.Version) (importPlan, error) {
	addOn, plan := f.offer.AddOn, importPlan{kept: f.pins}
	if len(f.clusters) == 0 {
		return plan, fmt.Errorf("OCM delivers %s to no cluster: check the name with kubectl get managedclusteraddons -A", addOn)
	}
	pinned := distinct(f.pins, clusterOf)
	// The clusters that each problem concerns.
	problems := map[string][]string{}
	for _, cluster := range slices.Sorted(maps.Keys(f.clusters)) {
		if _, has := slices.BinarySearch(pinned, cluster); has {
			continue
		}
		v, err := f.versionOn(f.clusters[cluster], stated, &plan)
		if err != nil {
			problems[err.Error()] = append(problems[err.Error()], cluster)
			continue
		}
		plan.pins = append(plan.pins, v1alpha1.AddOnPin{
			ObjectMeta: metav1.ObjectMeta{Namespace: cluster, Name: addOn},
			Spec:       v1alpha1.AddOnPinSpec{DesiredVersion: v},
		})
	}

	lines := f.unusedMappings(stated)
	for _, problem := range slices.Sorted(maps.Keys(problems)) {
		lines = append(lines, message.List(problems[problem], 3)+": "+problem)
	}
	if len(lines) > 0 {
		return importPlan{}, errors.New("nothing was imported\n" + strings.Join(lines, "\n"))
	}
	return plan, nil
}

// versionOn returns the version that a cluster runs, and adds its release to
// the plan if there is none yet.
func (f importFleet) versionOn(state ocmconfig.State, stated map[string]v1alpha1.Version, plan *importPlan) (v1alpha1.Version, error) {
	source := state.Source()
	said, err := statedVersion(source, stated)
	if err != nil {
		return "", err
	}
	if found := state.Found(f.offer); found != "" {
		if said != "" && said != found {
			return "", fmt.Errorf("the %s is %s already, in the release %s: drop its --version", describeConfigs(source), found, f.offer.Release(found).Name)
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
	v := said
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

	taken := f.offer.Release(v)
	if i := slices.IndexFunc(plan.releases, func(r v1alpha1.AddOnRelease) bool { return r.Spec.Version == v }); i >= 0 {
		taken = &plan.releases[i]
	}
	switch {
	case taken == nil:
		plan.releases = append(plan.releases, v1alpha1.AddOnRelease{
			ObjectMeta: metav1.ObjectMeta{Name: version.ObjectName(f.offer.AddOn, v)},
			Spec:       v1alpha1.AddOnReleaseSpec{AddOn: f.offer.AddOn, Version: v, Configs: source},
		})
	case !slices.Equal(taken.Spec.Configs, source):
		return "", fmt.Errorf("the %s would be %s, but the release %s has that version with other content: %s with another, such as %s+b",
			describeConfigs(source), v, taken.Name, fix, v)
	}
	return v, nil
}

// statedVersion returns what --version says of a set of configs, if anything.
func statedVersion(source []v1alpha1.ConfigReference, stated map[string]v1alpha1.Version) (said v1alpha1.Version, err error) {
	for _, ref := range source {
		for _, key := range []string{configKey(ref), ref.Name} {
			if v := stated[key]; v != "" && said != "" && v != said {
				return "", fmt.Errorf("--version gives the %s both %s and %s: drop one", describeConfigs(source), said, v)
			} else if v != "" {
				said = v
			}
		}
	}
	return said, nil
}

// unusedMappings catches a typing mistake, which would let a guess win.
func (f importFleet) unusedMappings(stated map[string]v1alpha1.Version) (lines []string) {
	refs := slices.Collect(maps.Keys(f.configs))
	for _, key := range slices.Sorted(maps.Keys(stated)) {
		if slices.ContainsFunc(refs, func(ref v1alpha1.ConfigReference) bool { return key == ref.Name || key == configKey(ref) }) {
			continue
		}
		line := fmt.Sprintf("--version %s: no cluster runs that config", key)
		if len(refs) > 0 {
			line += ": use one of " + message.List(distinct(refs, configKey), maxNamed)
		}
		lines = append(lines, line)
	}
	return lines
}

// configKey is the way in which --version names a config.
func configKey(ref v1alpha1.ConfigReference) string { return path.Join(ref.Namespace, ref.Name) }

func describeConfigs(refs []v1alpha1.ConfigReference) string {
	return strings.Join(distinct(refs, ocmconfig.Describe), " with the ")
}
