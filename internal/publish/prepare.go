package publish

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/chart"
	"github.com/pinion-fleet/pinion/internal/hubclient"
	"github.com/pinion-fleet/pinion/internal/registry"
	"github.com/pinion-fleet/pinion/internal/values"
	"github.com/pinion-fleet/pinion/internal/version"
)

// maxNamed bounds the values or settings that a message lists.
const maxNamed = 10

// maxTagLength is the OCI limit, and that of a version in the API.
const maxTagLength = 128

// Options say what to publish a chart as, and where.
type Options struct {
	// To is the registry, as oci://HOST/PATH.
	To string
	// AddOn and Version are those of the chart if they are empty.
	AddOn, Version string
	Settings
	// NotSecret are the paths of values that only look secret.
	NotSecret []string
	// Fresh inherits no settings from another release.
	Fresh bool
	// Overwrite replaces other content under the version's tag, if the version has no release.
	Overwrite bool
	DryRun    hubclient.DryRun
}

// Settings are the parts of a release that can be given. Each that is nil is inherited.
type Settings struct {
	Namespace, ReleaseName *string
	// Secret is the name of the Secret with which the chart is pulled.
	Secret *string
	// DistributeSecret says whether the hub sends that Secret to the clusters.
	DistributeSecret                *bool
	PlainHTTP, SkipSchemaValidation *bool
	AllowInstances                  *bool
	PostHooks                       *v1alpha1.PostHooks
	Values                          *values.Values
	StableFor                       *metav1.Duration
	HelmTest                        *bool
	Requires                        *[]v1alpha1.Requirement
	Disruption                      *v1alpha1.Disruption
	// MinFreeDisk points to an empty size for no need.
	MinFreeDisk *v1alpha1.DiskSize
}

// Publication is a chart and its release, before either has left this machine.
type Publication struct {
	// Release has only the settings that were given, until [Publication.Publish] adds those that it inherits.
	Release *v1alpha1.AddOnRelease
	Package *chart.Package

	artifact registry.Artifact
	options  Options
}

// Prepare packs a chart's folder, a .tgz or a folder of plain manifests, and drafts its release.
func Prepare(path string, options Options) (*Publication, error) {
	if err := checkAddOnName(options.AddOn); options.AddOn != "" && err != nil {
		return nil, err
	}
	if size := ptr.Deref(options.MinFreeDisk, ""); size != "" {
		if _, err := size.Bytes(); err != nil {
			return nil, fmt.Errorf("--min-free-disk: %w", err)
		}
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	packing := chart.Options{Name: cmp.Or(options.AddOn, filepath.Base(absolute))}
	if options.Version != "" {
		if packing.Version, err = version.Parse(options.Version); err != nil {
			return nil, fmt.Errorf("--version: %w", err)
		}
	}
	pkg, err := chart.Pack(path, packing)
	if errors.Is(err, chart.ErrVersionNeeded) {
		return nil, fmt.Errorf("%w: give one with --version", err)
	} else if err != nil {
		return nil, err
	}
	if len(pkg.Chart.Metadata.Version) > maxTagLength {
		return nil, fmt.Errorf("the version is over the limit of %d characters: shorten it", maxTagLength)
	}
	addOn := cmp.Or(options.AddOn, pkg.Chart.Name())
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
	if !strings.HasPrefix(options.To, "oci://") || strings.Trim(strings.TrimPrefix(options.To, "oci://"), "/") == "" {
		return nil, errors.New("--to is not an OCI address: write oci://HOST/PATH")
	}
	helm := &v1alpha1.HelmDelivery{
		ChartSource: v1alpha1.ChartSource{
			Chart:     strings.TrimRight(options.To, "/") + "/" + strings.ToLower(pkg.Chart.Name()),
			Digest:    artifact.Digest(),
			PlainHTTP: ptr.Deref(options.PlainHTTP, false),
		},
		Namespace:      ptr.Deref(options.Namespace, ""),
		ReleaseName:    ptr.Deref(options.ReleaseName, ""),
		Values:         ptr.Deref(options.Values, nil).Raw(),
		AllowInstances: ptr.Deref(options.AllowInstances, false),
		HelmOptions:    v1alpha1.HelmOptions{PostHooks: ptr.Deref(options.PostHooks, ""), SkipSchemaValidation: ptr.Deref(options.SkipSchemaValidation, false)},
	}
	if secret := ptr.Deref(options.Secret, ""); secret != "" {
		helm.SecretRef = &v1alpha1.PullSecretReference{SecretReference: v1alpha1.SecretReference{Name: secret}, Distribute: ptr.Deref(options.DistributeSecret, false)}
	}
	if err := registry.Check(helm.ChartSource); err != nil {
		return nil, fmt.Errorf("--to: %w", err)
	}
	release := &v1alpha1.AddOnRelease{
		ObjectMeta: metav1.ObjectMeta{Name: version.ObjectName(addOn, pkg.Version)},
		Spec:       v1alpha1.AddOnReleaseSpec{AddOn: addOn, Version: pkg.Version, Helm: helm, StableFor: options.StableFor},
	}
	options.setRules(&release.Spec)
	values.DeclareNotSecret(&release.ObjectMeta, options.NotSecret)
	return &Publication{Release: release, Package: pkg, artifact: artifact, options: options}, nil
}

func checkAddOnName(name string) error {
	if len(validation.IsDNS1123Label(name)) > 0 {
		return fmt.Errorf("%q cannot name an add-on: give --addon with at most 63 lower-case letters, digits and hyphens", name)
	}
	return nil
}

// CheckNoSecrets refuses a release with values that look secret, whether given or carried over.
func (p *Publication) CheckNoSecrets() error {
	own, err := values.FromRaw(p.Release.Spec.Helm.Values)
	if err != nil {
		return err
	}
	return values.RefuseSecrets(own.Secrets(p.Release.Annotations), "release", "Give --values without them, and keep them on each cluster with pinion pin --secrets-to")
}
