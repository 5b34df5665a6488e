package charts

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinion-fleet/pinion/test/sandbox"
)

// helm runs the helm command for one pair on one cluster.
type helm struct {
	sandbox *sandbox.Sandbox
	cluster *cluster
	pair    pair
}

func (h helm) run(ctx context.Context, verb string, args ...string) error {
	args = append([]string{verb, h.pair.name, "--namespace", h.pair.name, "--kube-context", h.cluster.name,
		"--wait", "--timeout", stepTimeout.String(), "--qps", "500", "--burst-limit", "1000"}, args...)
	command := h.sandbox.Command(ctx, "helm", args...)
	var stderr bytes.Buffer
	command.Stdin, command.Stderr = bytes.NewReader(h.pair.values), &stderr
	if err := command.Run(); err != nil {
		if _, message, found := strings.Cut(stderr.String(), "Error: "); found {
			return fmt.Errorf("helm %s: %s", verb, strings.TrimSpace(message))
		}
		return fmt.Errorf("helm %s: %w: %s", verb, err, &stderr)
	}
	return nil
}

// apply installs a chart or moves to it. Neither validation changes what Helm
// writes; one is slow, and the other may fetch a schema.
func (h helm) apply(ctx context.Context, a archive) error {
	return h.run(ctx, "upgrade", a.path, "--install", "--create-namespace", "--values", "-", "--reset-values", "--force-conflicts",
		"--disable-openapi-validation", "--skip-schema-validation")
}

// upgradeCRDs applies a chart's crds folders, as Helm's users must before an upgrade.
func (h helm) upgradeCRDs(ctx context.Context, a archive) error {
	chart, _, err := h.pair.load(a)
	if err != nil {
		return err
	}
	for _, file := range chart.CRDObjects() {
		crds, err := decode(string(file.File.Data))
		if err != nil {
			return fmt.Errorf("read %s: %w", file.Filename, err)
		}
		for _, crd := range crds {
			if _, err := h.cluster.dynamic.Resource(crdResource).Apply(ctx, crd.GetName(), crd, metav1.ApplyOptions{FieldManager: "helm", Force: true}); err != nil {
				return fmt.Errorf("apply %s: %w", file.Filename, err)
			}
		}
	}
	return nil
}
