// Command manifests prints Pinion's chart as plain manifests, for a hub that is
// managed without Helm. The same values give the same bytes.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/pflag"
	"helm.sh/helm/v4/pkg/chart/common"
	"sigs.k8s.io/yaml"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/deploy"
)

func main() {
	namespace := pflag.String("namespace", v1alpha1.DefaultNamespace, "namespace of the hub")
	valuesFile := pflag.String("values", "", "YAML file of the chart's values")
	pflag.Parse()
	if err := run(*namespace, *valuesFile); err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}

func run(namespace, valuesFile string) (err error) {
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
	for _, object := range objects {
		document, err := yaml.Marshal(object.Object)
		if err != nil {
			return err
		}
		if _, err := fmt.Printf("---\n%s", document); err != nil {
			return err
		}
	}
	return nil
}
