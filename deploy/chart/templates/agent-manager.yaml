# What the hub needs to deploy and register agents, on top of pinion:hub.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pinion:agent-manager
rules:
- apiGroups: [lifecycle.open-cluster-management.io]
  resources: [addonpins, addonreleases]
  verbs: [create]
- apiGroups: [lifecycle.open-cluster-management.io]
  resources: [addonorders/status]
  resourceNames: [pinion-agent]
  verbs: [update]
- apiGroups: [addon.open-cluster-management.io]
  resources: [clustermanagementaddons, clustermanagementaddons/status]
  resourceNames: [pinion-agent]
  verbs: [patch]
# A work blocks the deletion of its owner, which some clusters admit only with this.
- apiGroups: [addon.open-cluster-management.io]
  resources: [managedclusteraddons/finalizers]
  resourceNames: [pinion-agent]
  verbs: [update]
- apiGroups: [work.open-cluster-management.io]
  resources: [manifestworks]
  verbs: [create]
- apiGroups: [work.open-cluster-management.io]
  resources: [manifestworks]
  resourceNames: [addon-pinion-agent-deploy-0]
  verbs: [delete]
# OCM admits a work without an executor only from someone who may act as the work agent.
- apiGroups: [work.open-cluster-management.io]
  resources: [manifestworks]
  resourceNames: ["system:serviceaccount::klusterlet-work-sa"]
  verbs: [execute-as]
- apiGroups: [certificates.k8s.io]
  resources: [certificatesigningrequests]
  verbs: [list, watch]
- apiGroups: [certificates.k8s.io]
  resources: [certificatesigningrequests/approval]
  verbs: [update]
- apiGroups: [certificates.k8s.io]
  resources: [signers]
  resourceNames: [kubernetes.io/kube-apiserver-client]
  verbs: [approve]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [rolebindings]
  resourceNames: ["pinion:agent"]
  verbs: [get, create, patch, delete]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterroles]
  resourceNames: ["pinion:agent"]
  verbs: [bind]
---
# The hub keeps a copy of each configuration that an agent runs or may go back to.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: pinion:agent-manager
  namespace: {{ quote .Release.Namespace }}
rules:
- apiGroups: [addon.open-cluster-management.io]
  resources: [addondeploymentconfigs]
  verbs: [create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: pinion:agent-manager
  namespace: {{ quote .Release.Namespace }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "pinion:agent-manager"}
subjects:
- {kind: ServiceAccount, name: pinion-hub, namespace: "{{ .Release.Namespace }}"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: pinion:agent-manager
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "pinion:agent-manager"}
subjects:
- {kind: ServiceAccount, name: pinion-hub, namespace: "{{ .Release.Namespace }}"}
