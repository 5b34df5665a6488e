# What the hub needs for a catalog's discover and autoUpgrade, on top of pinion:hub.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pinion:catalog-manager
  labels: {{- include "pinion.labels" . | nindent 4 }}
rules:
- apiGroups: [lifecycle.open-cluster-management.io]
  resources: [addonreleases]
  verbs: [create]
- apiGroups: [lifecycle.open-cluster-management.io]
  resources: [addonrollouts]
  verbs: [list, watch, create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: pinion:catalog-manager
  labels: {{- include "pinion.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "pinion:catalog-manager"}
subjects:
- {kind: ServiceAccount, name: pinion-hub, namespace: {{ quote .Release.Namespace }} }
