package dist

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/pflag"
	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/kube"
	"sigs.k8s.io/yaml"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/deploy"
	"github.com/pinion-fleet/pinion/internal/buildinfo"
)

// What must outlive Pinion goes to baseManifest, so deleting hubManifest loses nothing.
const (
	baseManifest = "base.yaml"
	hubManifest  = "hub.yaml"
)

// Manifests are the chart as plain YAML.
type Manifests struct {
	// Namespace is the hub's.
	Namespace string
	// ValuesFile holds the chart's values. Empty means the defaults.
	ValuesFile string
}

// AddFlags registers the options.
func (m *Manifests) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&m.Namespace, "namespace", v1alpha1.DefaultNamespace, "namespace of the hub in the plain manifests")
	flags.StringVar(&m.ValuesFile, "values", "", "YAML file of the chart's values for the plain manifests")
}

// Write renders the manifests into dir.
func (m Manifests) Write(ctx context.Context, dir string) (err error) {
	var values common.Values
	if m.ValuesFile != "" {
		if values, err = common.ReadValuesFile(m.ValuesFile); err != nil {
			return fmt.Errorf("read the values: %w", err)
		}
	}
	objects, err := deploy.Render(ctx, buildinfo.Version, m.Namespace, values)
	if err != nil {
		return err
	}
	var base, hub []byte
	for _, object := range objects {
		document, err := yaml.Marshal(object.Object)
		if err != nil {
			return err
		}
		if object.GetKind() == "Namespace" || object.GetAnnotations()[kube.ResourcePolicyAnno] == kube.KeepPolicy {
			base = fmt.Appendf(base, "---\n%s", document)
		} else {
			hub = fmt.Appendf(hub, "---\n%s", document)
		}
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, baseManifest), base, 0o644); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, hubManifest), hub, 0o644)
}
