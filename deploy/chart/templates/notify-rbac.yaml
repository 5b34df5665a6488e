# What the hub needs to deliver events, on top of pinion:hub.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pinion:notifier
  labels: {{- include "pinion.labels" . | nindent 4 }}
rules:
- apiGroups: [lifecycle.open-cluster-management.io]
  resources: [eventsinks]
  verbs: [get, list, watch]
- apiGroups: [lifecycle.open-cluster-management.io]
  resources: [eventsinks/status]
  verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: pinion:notifier
  labels: {{- include "pinion.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "pinion:notifier"}
subjects:
- {kind: ServiceAccount, name: pinion-hub, namespace: {{ quote .Release.Namespace }} }
