apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: {{ .Release.Name }}
  {{- include "cluster.metadata" . | nindent 2 }}
spec:
  clusterName: {{ .Release.Name }}
  {{- if not (kindIs "invalid" .Values.workers.replicas) }}
  replicas: {{ .Values.workers.replicas }}
  {{- end }}
  selector:
    matchLabels:
      cluster.x-k8s.io/cluster-name: {{ .Release.Name }}
      cluster.x-k8s.io/deployment-name: {{ .Release.Name }}
  template:
    metadata:
      labels:
        cluster.x-k8s.io/cluster-name: {{ .Release.Name }}
        cluster.x-k8s.io/deployment-name: {{ .Release.Name }}
    spec:
      clusterName: {{ .Release.Name }}
      version: {{ .Values.kubernetesVersion }}
      bootstrap:
        configRef:
          apiGroup: bootstrap.cluster.x-k8s.io
          kind: KubeadmConfigTemplate
          name: {{ include "cluster.workerBootstrap.name" . }}
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: DockerMachineTemplate
        name: {{ include "cluster.workerMachine.name" . }}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: DockerMachineTemplate
metadata:
  name: {{ include "cluster.workerMachine.name" . }}
  {{- include "cluster.metadata" . | nindent 2 }}
spec:
  template:
    spec:
      {{- include "cluster.workerMachine" . | nindent 6 }}
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata:
  name: {{ include "cluster.workerBootstrap.name" . }}
  {{- include "cluster.metadata" . | nindent 2 }}
spec:
  template:
    spec:
      {{- include "cluster.workerBootstrap" . | nindent 6 }}
