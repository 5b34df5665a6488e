package e2e

import (
	"fmt"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// Kubernetes can bring back an aggregated role that is deleted together with
// its parts. It is a race, so the chart has many.
func TestUninstallRemovesAggregatedRoles(t *testing.T) {
	t.Parallel()
	const roles = 15
	p := newAddOn(t).installed(steady, file("templates/roles.yaml", fmt.Sprintf(`
{{- range until %d }}
{{- $name := printf "%%s-%%d" $.Release.Name . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-part
  labels: {part-of: "{{ $name }}"}
rules: [{apiGroups: [""], resources: [configmaps], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
aggregationRule:
  clusterRoleSelectors:
  - matchLabels: {part-of: "{{ $name }}"}
{{- end }}
`, roles)))

	p.edit(onDelete(v1alpha1.DeletionUninstall)).delete().gone()
	for i := range roles {
		awaitGone[rbacv1.ClusterRole](t, spoke(p.cluster), "", fmt.Sprintf("%s-%d", p.name, i))
	}
}
