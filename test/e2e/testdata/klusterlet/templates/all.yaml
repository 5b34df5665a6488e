{{- $images := .Values.images }}
{{- $format := printf "%s/%%s:%s" $images.registry ($images.tag | default .Chart.AppVersion) }}
{{- $operator := $images.overrides.operatorImage | default (printf $format "registration-operator") }}
apiVersion: apps/v1
kind: Deployment
metadata: {name: klusterlet, namespace: {{ .Release.Namespace }}, labels: {app: klusterlet}}
spec:
  replicas: {{ .Values.replicaCount }}
  selector: {matchLabels: {app: klusterlet}}
  template:
    metadata: {labels: {app: klusterlet}}
    spec:
      containers:
      - {name: klusterlet, image: {{ quote $operator }}, resources: {{ toJson .Values.resources }} }
{{- with .Values.klusterlet }}
---
apiVersion: operator.open-cluster-management.io/v1
kind: Klusterlet
metadata: {name: {{ .name }} }
spec:
  clusterName: {{ .clusterName }}
  namespace: {{ .namespace }}
  deployOption: {mode: {{ .mode }} }
  nodePlacement: {{ toJson .nodePlacement }}
  imagePullSpec: {{ quote $operator }}
  registrationImagePullSpec: {{ $images.overrides.registrationImage | default (printf $format "registration") | quote }}
  workImagePullSpec: {{ $images.overrides.workImage | default (printf $format "work") | quote }}
{{- end }}
{{- with .Values.bootstrapHubKubeConfig }}
---
apiVersion: v1
kind: Namespace
metadata: {name: {{ $.Values.klusterlet.namespace }} }
---
apiVersion: v1
kind: Secret
metadata: {name: bootstrap-hub-kubeconfig, namespace: {{ $.Values.klusterlet.namespace }} }
data: {kubeconfig: {{ b64enc . }} }
{{- end }}
