apiVersion: v1
kind: Namespace
metadata:
  name: pinion-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: pinion-hub
  namespace: pinion-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pinion:hub
rules:
- apiGroups: [lifecycle.open-cluster-management.io]
  resources: [addonpins, addonreleases]
  verbs: [get, list, watch, patch]
- apiGroups: [lifecycle.open-cluster-management.io]
  resources: [addonorders]
  verbs: [get, list, watch, create, update, delete]
- apiGroups: [lifecycle.open-cluster-management.io]
  resources: [addoncatalogs]
  verbs: [get, list, watch, create]
- apiGroups: [lifecycle.open-cluster-management.io]
  resources: [addonpins/status, addonreleases/status, addoncatalogs/status]
  verbs: [update]
- apiGroups: [addon.open-cluster-management.io]
  resources: [managedclusteraddons, clustermanagementaddons]
  verbs: [get, list, watch, create, delete]
- apiGroups: [addon.open-cluster-management.io]
  resources: [managedclusteraddons, managedclusteraddons/status]
  verbs: [patch]
- apiGroups: [addon.open-cluster-management.io]
  resources: [addontemplates, addondeploymentconfigs]
  verbs: [get, list, watch]
- apiGroups: [work.open-cluster-management.io]
  resources: [manifestworks]
  verbs: [get, list, watch, patch]
- apiGroups: [cluster.open-cluster-management.io]
  resources: [managedclusters]
  verbs: [get, list, watch]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [pinion-agent]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get]
- apiGroups: ["", events.k8s.io]
  resources: [events]
  verbs: [create, patch]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: pinion:hub
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "pinion:hub"}
subjects:
- {kind: ServiceAccount, name: pinion-hub, namespace: pinion-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: pinion:hub
  namespace: pinion-system
rules:
- apiGroups: [""]
  resources: [secrets]
  verbs: [get]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: pinion:hub
  namespace: pinion-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "pinion:hub"}
subjects:
- {kind: ServiceAccount, name: pinion-hub, namespace: pinion-system}
