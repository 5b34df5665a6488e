// Command manifests writes Pinion's chart as plain manifests, for a hub that is
// managed without Helm. The same values give the same bytes.
//
// What must outlive Pinion goes to base.yaml, so deleting hub.yaml loses nothing.
package main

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
)

func main() {
	dir := pflag.String("dir", "dist/manifests", "folder to write to")
	namespace := pflag.String("namespace", v1alpha1.DefaultNamespace, "namespace of the hub")
	valuesFile := pflag.String("values", "", "YAML file of the chart's values")
	pflag.Parse()
	if err := run(*dir, *namespace, *valuesFile); err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}

func run(dir, namespace, valuesFile string) (err error) {
	var values common.Values
	if valuesFile != "" {
		if values, err = common.ReadValuesFile(valuesFile); err != nil {
			return fmt.Errorf("read the values: %w", err)
		}
	}
	objects, err := deploy.Render(context.Background(), namespace, values)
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
	if err := os.WriteFile(filepath.Join(dir, "base.yaml"), base, 0o644); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, "hub.yaml"), hub, 0o644); err != nil {
		return err
	}
	fmt.Printf("Wrote base.yaml and hub.yaml to %s\n", dir)
	return nil
}
