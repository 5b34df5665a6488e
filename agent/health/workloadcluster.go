package health

import (
	"cmp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

var workloadClusterKind = schema.GroupKind{Group: "cluster.x-k8s.io", Kind: "Cluster"}

// workloadClusterIn describes the Cluster API Cluster among an add-on's objects. It returns nil unless there is exactly one.
func workloadClusterIn(objects []*unstructured.Unstructured) *v1alpha1.WorkloadCluster {
	var cluster *unstructured.Unstructured
	for _, o := range objects {
		if o.GroupVersionKind().GroupKind() != workloadClusterKind {
			continue
		}
		if cluster != nil {
			return nil
		}
		cluster = o
	}
	if cluster == nil {
		return nil
	}
	// referenced returns the fields of the object that the Cluster names in a part of its spec, or nil.
	referenced := func(field string) map[string]any {
		kind, name := textAt(cluster.Object, "spec", field, "kind"), textAt(cluster.Object, "spec", field, "name")
		for _, o := range objects {
			if o.GetKind() == kind && o.GetName() == name && o.GetNamespace() == cluster.GetNamespace() {
				return o.Object
			}
		}
		return nil
	}
	infrastructure := referenced("infrastructureRef")
	found := &v1alpha1.WorkloadCluster{WorkloadIdentity: v1alpha1.WorkloadIdentity{
		Namespace: cluster.GetNamespace(), Name: cluster.GetName(), ID: string(cluster.GetUID()),
		Platform:          strings.TrimSuffix(textAt(cluster.Object, "spec", "infrastructureRef", "kind"), "Cluster"),
		Region:            cmp.Or(textAt(infrastructure, "spec", "region"), textAt(infrastructure, "spec", "location")),
		KubernetesVersion: textAt(referenced("controlPlaneRef"), "status", "version"),
	}}
	// The Cluster's copy lags behind its control plane's, but is all there is if a ClusterClass makes that. The lowest is first.
	if versions := itemsAt(cluster.Object, "status", "controlPlane", "versions"); len(versions) > 0 {
		found.KubernetesVersion = cmp.Or(found.KubernetesVersion, textAt(versions[0], "version"))
	}
	conditions := itemsAt(cluster.Object, "status", "conditions")
	for _, c := range conditions[:min(len(conditions), v1alpha1.MaxWorkloadConditions)] {
		status := metav1.ConditionStatus(textAt(c, "status"))
		if status != metav1.ConditionTrue && status != metav1.ConditionFalse {
			status = metav1.ConditionUnknown
		}
		found.Conditions = append(found.Conditions, v1alpha1.WorkloadCondition{
			Type: textAt(c, "type"), Status: status, Reason: textAt(c, "reason"), Message: textAt(c, "message"),
		})
	}
	return found
}

func textAt(fields map[string]any, path ...string) string {
	text, _, _ := unstructured.NestedString(fields, path...)
	return text
}

func itemsAt(fields map[string]any, path ...string) (items []map[string]any) {
	field, _, _ := unstructured.NestedFieldNoCopy(fields, path...)
	list, _ := field.([]any)
	for _, item := range list {
		if item, ok := item.(map[string]any); ok {
			items = append(items, item)
		}
	}
	return items
}
