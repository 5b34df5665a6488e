{{- /* Cluster API would replace the machines with those of a lower minor version, which Kubernetes does not support. */ -}}
{{- with lookup "controlplane.cluster.x-k8s.io/v1beta2" "KubeadmControlPlane" .Release.Namespace .Release.Name }}
{{- if lt (semver $.Values.kubernetesVersion).Minor (semver .spec.version).Minor }}
{{- fail (printf "the control plane is at %s, and cannot go back to %s: pin a version that has its minor version" .spec.version $.Values.kubernetesVersion) }}
{{- end }}
{{- end }}
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata:
  name: {{ .Release.Name }}
  {{- include "cluster.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.controlPlane.replicas }}
  version: {{ .Values.kubernetesVersion }}
  machineTemplate:
    spec:
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: DevMachineTemplate
        name: {{ include "cluster.controlPlaneMachine.name" . }}
  kubeadmConfigSpec:
    clusterConfiguration:
      apiServer:
        certSANs: [localhost, 127.0.0.1]
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: DevMachineTemplate
metadata:
  name: {{ include "cluster.controlPlaneMachine.name" . }}
  {{- include "cluster.metadata" . | nindent 2 }}
spec:
  template:
    spec:
      {{- include "cluster.controlPlaneMachine" . | nindent 6 }}
