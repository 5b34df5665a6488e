# Bind this to one cluster's agent with a RoleBinding in that cluster's namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pinion:agent
rules:
- apiGroups: [lifecycle.open-cluster-management.io]
  resources: [addonorders]
  verbs: [get, list, watch]
- apiGroups: [lifecycle.open-cluster-management.io]
  resources: [addonorders/status]
  verbs: [update]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [pinion-agent]
  verbs: [create, patch]
---
# Bind this with a RoleBinding in each namespace whose cluster a tenant may move.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pinion:tenant
rules:
- apiGroups: [lifecycle.open-cluster-management.io]
  resources: [addonpins]
  verbs: [get, list, watch, update, patch]
