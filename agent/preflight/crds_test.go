package preflight

import (
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/pinion-fleet/pinion/agent/kubeobj"
)

func TestVersionsAndScope(t *testing.T) {
	live, next := kubeobj.AsCRD(widgets(`{type: object}`)), kubeobj.AsCRD(widgets(`{type: object}`))
	live.Spec.Versions = append(live.Spec.Versions, apiextensionsv1.CustomResourceDefinitionVersion{Name: "v1beta1", Served: true})
	expect(t, checkVersionsAndScope(crdChange{live: live, next: next}))

	live.Status.StoredVersions = append(live.Status.StoredVersions, "v1beta1")
	next.Spec.Scope = apiextensionsv1.ClusterScoped
	expect(t, checkVersionsAndScope(crdChange{live: live, next: next}),
		"ScopeChanged: its scope changes from Namespaced to Cluster",
		"StoredVersionDropped: the version v1beta1 is dropped, and objects may still be stored in it")
}
