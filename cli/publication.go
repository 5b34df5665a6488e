package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/chart"
	"github.com/pinion-fleet/pinion/internal/policy"
	"github.com/pinion-fleet/pinion/internal/registry"
	"github.com/pinion-fleet/pinion/internal/values"
	"github.com/pinion-fleet/pinion/internal/version"
)

// releaseFlags are the flags of pinion publish that shape the release.
type releaseFlags struct {
	to, addOn, version     string
	namespace, releaseName string
	secret                 string
	plainHTTP              bool
	options                v1alpha1.HelmOptions
	// stableFor is nil unless given.
	stableFor *metav1.Duration
}

// publication is a chart and its release, before either has left this machine.
type publication struct {
	pkg      *chart.Package
	artifact registry.Artifact
	release  *v1alpha1.AddOnRelease
}

// maxTagLength is the OCI limit, and that of a version in the API.
const maxTagLength = 128

func prepare(path string, f releaseFlags, v values.Values) (*publication, error) {
	if err := checkAddOnName(f.addOn); f.addOn != "" && err != nil {
		return nil, err
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	options := chart.Options{Name: cmp.Or(f.addOn, filepath.Base(absolute))}
	if f.version != "" {
		if options.Version, err = version.Parse(f.version); err != nil {
			return nil, fmt.Errorf("--version: %w", err)
		}
	}
	pkg, err := chart.Pack(path, options)
	if errors.Is(err, chart.ErrVersionNeeded) {
		return nil, fmt.Errorf("%w: give one with --version", err)
	} else if err != nil {
		return nil, err
	}
	if len(pkg.Chart.Metadata.Version) > maxTagLength {
		return nil, fmt.Errorf("the version is over the limit of %d characters: shorten it", maxTagLength)
	}
	addOn := cmp.Or(f.addOn, pkg.Chart.Name())
	if err := checkAddOnName(addOn); err != nil {
		return nil, err
	}
	metadata, err := json.Marshal(pkg.Chart.Metadata)
	if err != nil {
		return nil, fmt.Errorf("encoding Chart.yaml: %w", err)
	}
	artifact, err := registry.NewArtifact(pkg.Archive, metadata)
	if err != nil {
		return nil, err
	}
	if !strings.HasPrefix(f.to, "oci://") || strings.Trim(strings.TrimPrefix(f.to, "oci://"), "/") == "" {
		return nil, errors.New("--to is not an OCI address: write oci://HOST/PATH")
	}
	helm := &v1alpha1.HelmDelivery{
		ChartSource: v1alpha1.ChartSource{
			Chart:     strings.TrimRight(f.to, "/") + "/" + strings.ToLower(pkg.Chart.Name()),
			Digest:    artifact.Digest(),
			PlainHTTP: f.plainHTTP,
		},
		Namespace: f.namespace, ReleaseName: f.releaseName, Values: v.Raw(), HelmOptions: f.options,
	}
	if f.secret != "" {
		helm.SecretRef = &v1alpha1.SecretReference{Name: f.secret}
	}
	if err := registry.Check(helm.ChartSource); err != nil {
		return nil, fmt.Errorf("--to: %w", err)
	}
	return &publication{pkg: pkg, artifact: artifact, release: &v1alpha1.AddOnRelease{
		ObjectMeta: metav1.ObjectMeta{Name: version.ObjectName(addOn, pkg.Version)},
		Spec:       v1alpha1.AddOnReleaseSpec{AddOn: addOn, Version: pkg.Version, Helm: helm, StableFor: f.stableFor},
	}}, nil
}

func checkAddOnName(name string) error {
	if len(validation.IsDNS1123Label(name)) > 0 {
		return fmt.Errorf("%q cannot name an add-on: give --addon with at most 63 lower-case letters, digits and hyphens", name)
	}
	return nil
}

// differentSettings names the flags that would have to change for two deliveries to agree.
func differentSettings(addOn string, a, b *v1alpha1.HelmDelivery) []string {
	var flags []string
	compare := func(flag string, same bool) {
		if !same {
			flags = append(flags, flag)
		}
	}
	compare("--to", strings.TrimRight(a.Chart, "/") == b.Chart && a.Repository == b.Repository)
	compare("--namespace", a.Location(addOn).Namespace == b.Location(addOn).Namespace)
	compare("--release-name", a.Location(addOn).ReleaseName == b.Location(addOn).ReleaseName)
	compare("--values", policy.SameValues(a.Values, b.Values))
	compare("--secret", equality.Semantic.DeepEqual(a.SecretRef, b.SecretRef))
	compare("--plain-http", a.PlainHTTP == b.PlainHTTP)
	return flags
}

// changedOptions returns, by their names in the API, the options that wanted has otherwise than had.
func changedOptions(had, wanted v1alpha1.HelmOptions) map[string]any {
	changed := map[string]any{}
	if hooks := cmp.Or(wanted.PostHooks, v1alpha1.PostHooksAfterReady); hooks != cmp.Or(had.PostHooks, v1alpha1.PostHooksAfterReady) {
		changed["postHooks"] = hooks
	}
	if wanted.SkipSchemaValidation != had.SkipSchemaValidation {
		changed["skipSchemaValidation"] = wanted.SkipSchemaValidation
	}
	return changed
}
