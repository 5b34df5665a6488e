package health

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

func TestTheWorkloadClusterAmongObjects(t *testing.T) {
	const (
		head    = "{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {namespace: ns, name: a, uid: id}"
		cluster = head + `, spec: {infrastructureRef: {kind: AWSCluster, name: a}, controlPlaneRef: {kind: KubeadmControlPlane, name: a}},
status: {controlPlane: {versions: [{version: v1.35.0}, {version: v1.36.0}]}, conditions: [
{type: Available, status: "False", reason: NotAvailable, message: why, lastTransitionTime: "2027-01-01T00:00:00Z"}, {type: Odd, status: maybe}]}}`
	)
	described := func(region, kubernetes string) *v1alpha1.WorkloadCluster {
		return &v1alpha1.WorkloadCluster{
			WorkloadIdentity: v1alpha1.WorkloadIdentity{Namespace: "ns", Name: "a", ID: "id", Platform: "AWS", Region: region, KubernetesVersion: kubernetes},
			Conditions:       []v1alpha1.WorkloadCondition{{Type: "Available", Status: "False", Reason: "NotAvailable", Message: "why"}, {Type: "Odd", Status: "Unknown"}},
		}
	}
	for name, c := range map[string]struct {
		objects []string
		want    *v1alpha1.WorkloadCluster
	}{
		"a database's Cluster is none": {[]string{"{apiVersion: postgresql.cnpg.io/v1, kind: Cluster}"}, nil},
		"of two neither is meant":      {[]string{cluster, head + "}"}, nil},
		"one without a status":         {[]string{head + "}"}, &v1alpha1.WorkloadCluster{WorkloadIdentity: v1alpha1.WorkloadIdentity{Namespace: "ns", Name: "a", ID: "id"}}},
		"one whose parts are elsewhere": {
			[]string{cluster, "{kind: AWSCluster, metadata: {namespace: ns, name: b}, spec: {region: other}}"}, described("", "v1.35.0"),
		},
		"one with its parts": {[]string{
			"{kind: AWSCluster, metadata: {namespace: ns, name: a}, spec: {region: eu-west-1}}", cluster,
			"{kind: KubeadmControlPlane, metadata: {namespace: ns, name: a}, status: {version: v1.36.0}}",
		}, described("eu-west-1", "v1.36.0")},
	} {
		var objects []*unstructured.Unstructured
		for _, text := range c.objects {
			object := &unstructured.Unstructured{}
			if err := yaml.Unmarshal([]byte(text), &object.Object); err != nil {
				t.Fatal(err)
			}
			objects = append(objects, object)
		}
		if diff := cmp.Diff(c.want, workloadClusterIn(objects)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}
