# The hub creates this if it is missing. It outlives the chart, because OCM
# would remove every agent with it.
apiVersion: addon.open-cluster-management.io/v1beta1
kind: ClusterManagementAddOn
metadata:
  name: pinion-agent
  labels: {{- include "pinion.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
spec:
  addOnMeta:
    displayName: Pinion agent
    description: Carries out Pinion's orders on a managed cluster
  # OCM's way to say that the add-on takes this kind of config, and has no default.
  defaultConfigs:
  - {group: addon.open-cluster-management.io, resource: addondeploymentconfigs, name: __reserved_no_default__}
  installStrategy:
    {{- with .Values.agent.placements }}
    type: Placements
    placements: {{- toYaml . | nindent 4 }}
    {{- else }}
    type: Manual
    {{- end }}
