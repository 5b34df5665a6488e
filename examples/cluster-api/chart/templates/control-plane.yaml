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
        kind: DockerMachineTemplate
        name: {{ include "cluster.controlPlaneMachine.name" . }}
  kubeadmConfigSpec:
    clusterConfiguration:
      apiServer:
        certSANs: [localhost, 127.0.0.1]
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: DockerMachineTemplate
metadata:
  name: {{ include "cluster.controlPlaneMachine.name" . }}
  {{- include "cluster.metadata" . | nindent 2 }}
spec:
  template:
    spec:
      {{- include "cluster.controlPlaneMachine" . | nindent 6 }}
