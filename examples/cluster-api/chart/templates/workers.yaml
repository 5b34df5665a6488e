apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: {{ .Release.Name }}
  {{- include "cluster.metadata" . | nindent 2 }}
    {{- /* Without these annotations, Cluster API sets absent replicas to 1. With them it keeps the present number. */}}
    {{- with .Values.workers.autoscaler }}
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: {{ required "workers.autoscaler needs min" .min | quote }}
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: {{ required "workers.autoscaler needs max" .max | quote }}
    {{- end }}
spec:
  clusterName: {{ .Release.Name }}
  {{- if not .Values.workers.autoscaler }}
  replicas: {{ required "set workers.replicas, or min and max in workers.autoscaler" .Values.workers.replicas }}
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
        kind: DevMachineTemplate
        name: {{ include "cluster.workerMachine.name" . }}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: DevMachineTemplate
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
