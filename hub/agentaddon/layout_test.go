package agentaddon

import (
	"fmt"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	"sigs.k8s.io/yaml"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func limit(container, memory string) addonv1beta1.ContainerResourceRequirements {
	return addonv1beta1.ContainerResourceRequirements{
		ContainerID: container,
		Resources:   corev1.ResourceRequirements{Limits: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse(memory)}},
	}
}

// A golden file is written when it is missing, and never updated.
func TestLayoutsAreFrozen(t *testing.T) {
	for name, config := range map[string]addonv1beta1.AddOnDeploymentConfigSpec{
		"default": {AgentInstallNamespace: ocmNamespace},
		"configured": {
			AgentInstallNamespace: "agents",
			NodePlacement: &addonv1beta1.NodePlacement{
				NodeSelector: map[string]string{"role": "infra"},
				Tolerations:  []corev1.Toleration{{Key: "infra", Operator: corev1.TolerationOpExists}},
			},
			Registries:           []addonv1beta1.ImageMirror{{Source: "registry.example", Mirror: "mirror.example/cache"}},
			ProxyConfig:          addonv1beta1.ProxyConfig{HTTPSProxy: "https://proxy.example:3129", NoProxy: ".internal", CABundle: []byte("authority")},
			ResourceRequirements: []addonv1beta1.ContainerResourceRequirements{limit("*:*:*", "1Gi"), limit("deployments:pinion-agent:*", "2Gi"), limit("jobs:*:*", "3Gi")},
		},
	} {
		for layout := range layouts {
			objects, err := render(renderInput{
				cluster: "edge-1", version: "1.2.3", config: config,
				release: v1alpha1.AgentDelivery{Image: "registry.example/pinion-agent:1.2.3", Layout: layout},
			})
			if err != nil {
				t.Fatal(err)
			}
			got, err := yaml.Marshal(objects)
			if err != nil {
				t.Fatal(err)
			}
			file := fmt.Sprintf("testdata/layout%d-%s.yaml", layout, name)
			want, err := os.ReadFile(file)
			if os.IsNotExist(err) {
				t.Errorf("%s was missing: review it and commit it (writing it gave %v)", file, os.WriteFile(file, got, 0o644))
			} else if diff := cmp.Diff(string(want), string(got)); diff != "" {
				t.Errorf("%s has changed, which would restart agents when their hub is upgraded. Add a layout instead:\n%s", file, diff)
			}
		}
	}
}

func TestUnknownLayoutRendersNothing(t *testing.T) {
	if objects, err := render(renderInput{release: v1alpha1.AgentDelivery{Layout: currentLayout + 1}}); err == nil || objects != nil {
		t.Errorf("got %v, %v", objects, err)
	}
}

func TestMirrors(t *testing.T) {
	const image = "registry.example/pinion/pinion-agent:1"
	for _, test := range []struct{ source, mirror, want string }{
		{"registry.example/", "mirror.example/", "mirror.example/pinion/pinion-agent:1"},
		{"registry.example/pinion/pinion-agent", "mirror.example/agent", "mirror.example/agent:1"},
		{"", "mirror.example", "mirror.example/pinion-agent:1"},
		{"registry.example/pin", "mirror.example", image},
	} {
		if got := layout1Image(image, []addonv1beta1.ImageMirror{{Source: test.source, Mirror: test.mirror}}); got != test.want {
			t.Errorf("%q to %q: got %s, want %s", test.source, test.mirror, got, test.want)
		}
	}
}
