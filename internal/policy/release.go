package policy

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/loopback"
	"github.com/pinion-fleet/pinion/internal/metric"
	"github.com/pinion-fleet/pinion/internal/values"
	"github.com/pinion-fleet/pinion/internal/version"
)

// CheckRelease returns what is wrong with a release, taken by itself. It never
// echoes an address, which might hold a password.
func CheckRelease(release *v1alpha1.AddOnRelease) field.ErrorList {
	errs := checkRules(&release.Spec)
	spec := field.NewPath("spec")
	if _, err := version.Parse(release.Spec.Version); err != nil {
		errs = append(errs, Invalid(spec.Child("version"), err.Error()))
	}
	templates := 0
	for i, config := range release.Spec.Configs {
		if config.Resource == v1alpha1.ConfigTemplate {
			templates++
		}
		if slices.Contains(release.Spec.Configs[:i], config) || (templates > 1 && config.Resource == v1alpha1.ConfigTemplate) {
			errs = append(errs, Invalid(spec.Child("configs").Index(i), "name each config once, and one template at most"))
		}
	}
	helm := release.Spec.Helm
	if helm == nil {
		return errs
	}
	path := spec.Child("helm")
	if len(helm.Location(release.Spec.AddOn).ReleaseName) > v1alpha1.MaxHelmReleaseName {
		errs = append(errs, field.Required(path.Child("releaseName"),
			fmt.Sprintf("the add-on's name is longer than the %d characters that Helm allows: give a shorter one here", v1alpha1.MaxHelmReleaseName)))
	}
	if helm.AllowInstances && release.Spec.AddOn == v1alpha1.KlusterletName {
		errs = append(errs, Invalid(path.Child("allowInstances"), "a cluster has one klusterlet: leave this out"))
	}
	return append(errs, checkChart(path, helm)...)
}

// checkChart returns what is wrong with a chart's address and values.
func checkChart(path *field.Path, helm *v1alpha1.HelmDelivery) (errs field.ErrorList) {
	if err := values.Check(helm.Values); err != nil {
		errs = append(errs, Invalid(path.Child("values"), err.Error()))
	}
	if helm.Repository == "" {
		if problem := ociProblem(helm.Chart); problem != "" {
			errs = append(errs, Invalid(path.Child("chart"), problem))
		}
	} else if problem := repositoryProblem(helm.ChartSource); problem != "" {
		errs = append(errs, Invalid(path.Child("repository"), problem))
	}
	return errs
}

// checkRules returns what is wrong with the parts of a release that may be edited.
func checkRules(release *v1alpha1.AddOnReleaseSpec) field.ErrorList {
	spec := field.NewPath("spec")
	errs := slices.Concat(
		checkRange(spec.Child("kubernetesVersion"), release.KubernetesVersion),
		checkRange(spec.Child("upgradeFrom"), release.UpgradeFrom),
		checkRange(spec.Child("rollbackTo"), release.RollbackTo),
		metric.Check(release.Verify.Metrics, spec.Child("verify", "metrics")),
	)
	for i, need := range release.Requires {
		errs = append(errs, checkRange(spec.Child("requires").Index(i).Child("version"), need.Version)...)
	}
	for i, path := range release.VersionedValues {
		errs = append(errs, checkPath(spec.Child("versionedValues").Index(i), path)...)
	}
	for i, migration := range release.ValueMigrations {
		at := spec.Child("valueMigrations").Index(i)
		errs = slices.Concat(errs, checkPath(at.Child("from"), migration.From), checkPath(at.Child("to"), migration.To))
	}
	return errs
}

const credentialsInAddress = "must not hold credentials, which every reader of the release could see: use secretRef"

func ociProblem(chart string) string {
	address, err := url.Parse(chart)
	switch {
	case err != nil || address.Host == "" || strings.Trim(address.Path, "/") == "" || strings.ContainsAny(chart, " ?#"):
		return "must look like oci://HOST/PATH/NAME"
	case address.User != nil:
		return credentialsInAddress
	case strings.ContainsAny(address.Path, ":@"):
		return "must have no tag or digest: those go in version and digest"
	case address.Path != strings.ToLower(address.Path):
		return "must have a lower-case path, as registries require"
	default:
		return ""
	}
}

func repositoryProblem(source v1alpha1.ChartSource) string {
	address, err := url.Parse(source.Repository)
	switch {
	case err == nil && address.Scheme == "oci":
		return "is for HTTPS repositories: leave it out, and write chart: oci://HOST/PATH/NAME"
	case err != nil || address.Host == "" || (address.Scheme != "https" && address.Scheme != "http"):
		return "must look like https://HOST/PATH"
	case address.User != nil:
		return credentialsInAddress
	case address.Scheme == "http" && !source.PlainHTTP && !loopback.Is(address.Hostname()):
		return "is not encrypted: use https, or set plainHTTP"
	default:
		return ""
	}
}

// Duplicate refuses a release whose version another release already offers.
func (s ReleaseSet) Duplicate(release *v1alpha1.AddOnRelease) *Refusal {
	first := s.Release(release.Spec.Version)
	if first == nil || first.Name == release.Name {
		return nil
	}
	return Refuse(v1alpha1.ReasonDuplicateVersion,
		"the AddOnRelease %s already offers %s %s: publish other content as another version", first.Name, s.AddOn, first.Spec.Version)
}

// Users returns, sorted, the clusters that run a release, are pinned to it, or
// are in the middle of a step towards it.
func Users(release *v1alpha1.AddOnRelease, pins []v1alpha1.AddOnPin) []string {
	is := func(v v1alpha1.Version) bool { return version.Same(v, release.Spec.Version) }
	running := func(entry v1alpha1.HistoryEntry) bool { return !entry.State.Final() && is(entry.ToVersion) }
	var clusters []string
	for i := range pins {
		pin := &pins[i]
		hop := pin.Status.Step != nil && is(pin.Status.Step.ToVersion)
		if release.Spec.Serves(pin.Name) &&
			(hop || is(pin.Spec.DesiredVersion) || is(pin.Status.CurrentVersion) || slices.ContainsFunc(pin.Status.History, running)) {
			clusters = append(clusters, pin.Place())
		}
	}
	slices.Sort(clusters)
	return clusters
}

// Cycle returns a chain of requirements that leads from a release back to its
// own add-on, or nil if there is none.
func Cycle(release *v1alpha1.AddOnRelease, all []v1alpha1.AddOnRelease) []string {
	seen := map[string]bool{}
	var walk func(from *v1alpha1.AddOnRelease) []string
	walk = func(from *v1alpha1.AddOnRelease) []string {
		name := from.Spec.AddOn + " " + string(from.Spec.Version)
		for _, need := range from.Spec.Requires {
			if release.Spec.Serves(need.AddOn) && (from == release || version.In(release.Spec.Version, need.Version)) {
				return []string{name, need.AddOn}
			}
			for i := range all {
				next := &all[i]
				if !next.Spec.Serves(need.AddOn) || next.Name == release.Name || seen[next.Name] || !version.In(next.Spec.Version, need.Version) {
					continue
				}
				seen[next.Name] = true
				if chain := walk(next); chain != nil {
					return append([]string{name}, chain...)
				}
			}
		}
		return nil
	}
	return walk(release)
}

// Relocated refuses a step that would leave an installed add-on behind and
// start a second one in another way or place.
func Relocated(installed, wanted v1alpha1.Site) *Refusal {
	if installed == wanted {
		return nil
	}
	return Refuse(v1alpha1.ReasonLocationChanged,
		"this version installs as %s, but the cluster has %s. Uninstall the add-on first, or choose a version with the same delivery, namespace and release name",
		wanted, installed)
}
