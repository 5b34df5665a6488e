package pinned

import (
	"context"
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"open-cluster-management.io/addon-framework/pkg/agent"
	addonv1beta1 "open-cluster-management.io/api/addon/v1beta1"
	clusterv1 "open-cluster-management.io/api/cluster/v1"
)

// text renders itself.
type text string

func (t text) Manifests(context.Context, *clusterv1.ManagedCluster, *addonv1beta1.ManagedClusterAddOn) ([]runtime.Object, error) {
	return []runtime.Object{&corev1.ConfigMap{Data: map[string]string{"text": string(t)}}}, nil
}

// byName has a config for every version, named after it.
type byName struct{}

func (byName) Get(_ context.Context, _, name string) (*addonv1beta1.AddOnDeploymentConfig, error) {
	config := &addonv1beta1.AddOnDeploymentConfig{}
	switch name {
	case "gone":
		return nil, errors.New("not found")
	case "settings":
		config.Spec.CustomizedVariables = []addonv1beta1.CustomizedVariable{{Name: "COLOR", Value: "2.0.0"}}
	default:
		config.Spec.CustomizedVariables = []addonv1beta1.CustomizedVariable{{Name: VersionVariable, Value: name}}
	}
	return config, nil
}

func TestOnlyThePinnedVersionIsRendered(t *testing.T) {
	a, err := New(agent.AgentAddonOptions{}, byName{}, Versions{"1.0.0": text("old"), "v2.0.0": text("new")})
	if err != nil {
		t.Fatal(err)
	}
	for configs, want := range map[string]string{
		"1.0.0":           "old",
		"v1.0.0 settings": "old",
		"2.0.0":           "new",
		"":                "the cluster has no version",
		"settings":        "the cluster has no version",
		"3.0.0":           "does not know the version 3.0.0, only 2.0.0",
		"latest":          `"latest" is not a version`,
		"1.0.0 2.0.0":     "both 1.0.0 and 2.0.0",
		"1.0.0 gone":      "read the AddOnDeploymentConfig /gone",
	} {
		managed := &addonv1beta1.ManagedClusterAddOn{}
		for name := range strings.FieldsSeq(configs) {
			managed.Status.ConfigReferences = append(managed.Status.ConfigReferences, addonv1beta1.ConfigReference{
				ConfigGroupResource: addonv1beta1.ConfigGroupResource{Group: deploymentConfigs.Group, Resource: deploymentConfigs.Resource},
				DesiredConfig:       &addonv1beta1.ConfigSpecHash{ConfigReferent: addonv1beta1.ConfigReferent{Name: name}},
			})
		}
		objects, err := a.Manifests(t.Context(), nil, managed)
		if err != nil {
			if objects != nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%q: got %v and %v, want %q", configs, objects, err, want)
			}
		} else if rendered, ok := objects[0].(*corev1.ConfigMap); !ok || rendered.Data["text"] != want {
			t.Errorf("%q: rendered %v, want %q", configs, objects, want)
		}
	}
}

func TestNewRefusesBadVersions(t *testing.T) {
	for want, versions := range map[string]Versions{
		"at least one version": nil,
		"not a full version":   {"1.0": text("")},
		"has no renderer":      {"1.0.0": nil},
		"given twice":          {"1.0.0": text(""), "v1.0.0": text("")},
	} {
		if _, err := New(agent.AgentAddonOptions{}, byName{}, versions); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
