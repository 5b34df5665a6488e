{{- /* This runs after the hub has lost its rights, so nothing puts a finalizer back. */}}
{{- define "pinion.cleanupMetadata" -}}
labels: {{- include "pinion.labels" . | nindent 2 }}
annotations:
  helm.sh/hook: post-delete
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: pinion-cleanup
  namespace: {{ quote .Release.Namespace }}
  {{- include "pinion.cleanupMetadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pinion:cleanup
  {{- include "pinion.cleanupMetadata" . | nindent 2 }}
rules:
- apiGroups: [lifecycle.open-cluster-management.io]
  resources: [addonpins, addonreleases]
  verbs: [get, list, patch]
- apiGroups: [addon.open-cluster-management.io]
  resources: [addontemplates, addondeploymentconfigs]
  verbs: [get, list, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: pinion:cleanup
  {{- include "pinion.cleanupMetadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "pinion:cleanup"}
subjects:
- {kind: ServiceAccount, name: pinion-cleanup, namespace: {{ quote .Release.Namespace }} }
---
apiVersion: batch/v1
kind: Job
metadata:
  name: pinion-cleanup
  namespace: {{ quote .Release.Namespace }}
  {{- include "pinion.cleanupMetadata" . | nindent 2 }}
    helm.sh/hook-weight: "1"
spec:
  backoffLimit: 3
  activeDeadlineSeconds: 240
  template:
    spec:
      serviceAccountName: pinion-cleanup
      restartPolicy: Never
      {{- include "pinion.pod" . | nindent 6 }}
      containers:
      - name: cleanup
        {{- include "pinion.container" . | nindent 8 }}
        args: [cleanup]
