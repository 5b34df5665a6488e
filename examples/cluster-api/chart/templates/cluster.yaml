apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: {{ .Release.Name }}
  {{- include "cluster.metadata" . | nindent 2 }}
spec:
  clusterNetwork:
    pods:
      cidrBlocks: [{{ quote .Values.podCIDR }}]
    services:
      cidrBlocks: [{{ quote .Values.serviceCIDR }}]
  controlPlaneRef:
    apiGroup: controlplane.cluster.x-k8s.io
    kind: KubeadmControlPlane
    name: {{ .Release.Name }}
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: DevCluster
    name: {{ .Release.Name }}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: DevCluster
metadata:
  name: {{ .Release.Name }}
  {{- include "cluster.metadata" . | nindent 2 }}
spec:
  backend:
    {{ .Values.backend }}: {}
