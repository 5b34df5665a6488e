package helm

import (
	"reflect"
	"testing"

	"helm.sh/helm/v4/pkg/kube"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/resource"
)

// deleteRecorder notes the names in each call of Delete.
type deleteRecorder struct {
	kube.Interface
	calls [][]string
}

func (r *deleteRecorder) Delete(resources kube.ResourceList, _ metav1.DeletionPropagation) (*kube.Result, []error) {
	var names []string
	for _, info := range resources {
		names = append(names, info.Name)
	}
	r.calls = append(r.calls, names)
	return &kube.Result{Deleted: resources}, nil
}

func TestAggregatedRolesAreDeletedBeforeTheirParts(t *testing.T) {
	role := func(name, field string) *resource.Info {
		gvk := rbacv1.SchemeGroupVersion.WithKind("ClusterRole")
		object := &unstructured.Unstructured{Object: map[string]any{field: map[string]any{}}}
		object.SetGroupVersionKind(gvk)
		return &resource.Info{Name: name, Object: object, Mapping: &meta.RESTMapping{GroupVersionKind: gvk, Scope: meta.RESTScopeRoot}}
	}
	cluster := &deleteRecorder{}
	roles := kube.ResourceList{role("read", "rules"), role("whole", "aggregationRule"), role("write", "rules")}
	if err := deleteInOrder(cluster, roles, metav1.DeletePropagationBackground); err != nil {
		t.Fatal(err)
	}
	if want := [][]string{{"whole"}, {"read", "write"}}; !reflect.DeepEqual(cluster.calls, want) {
		t.Errorf("deleted %v, want %v", cluster.calls, want)
	}
}
