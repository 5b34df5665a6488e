{{/*
Every object is kept: whatever a later version renders, and on an uninstall.
Deleting the Cluster destroys its machines, and old machines refer to their
templates until the last one is replaced.
*/}}
{{- define "cluster.metadata" -}}
labels:
  cluster.x-k8s.io/cluster-name: {{ .Release.Name }}
annotations:
  helm.sh/resource-policy: keep
{{- end }}

{{/*
Cluster API's templates are immutable, and it replaces machines when a reference
changes. So each is named after a hash of its rendered spec, which changes
alike with this file and with the values.
*/}}
{{- define "cluster.templateName" -}}
{{ .root.Release.Name }}-{{ .role }}-{{ include .spec .root | fromYaml | toJson | sha256sum | trunc 8 }}
{{- end }}

{{- define "cluster.machine" -}}
backend:
  {{- if eq .Values.backend "inMemory" }}
  inMemory: {}
  {{- else }}
  docker:
    customImage: {{ .Values.nodeImage }}:{{ .Values.kubernetesVersion }}
  {{- end }}
{{- end }}

{{- define "cluster.controlPlaneMachine.name" -}}
{{ include "cluster.templateName" (dict "root" . "role" "control-plane" "spec" "cluster.controlPlaneMachine") }}
{{- end }}

{{- define "cluster.controlPlaneMachine" -}}
{{ include "cluster.machine" . }}
{{- end }}

{{- define "cluster.workerMachine.name" -}}
{{ include "cluster.templateName" (dict "root" . "role" "workers" "spec" "cluster.workerMachine") }}
{{- end }}

{{- define "cluster.workerMachine" -}}
{{ include "cluster.machine" . }}
{{- end }}

{{- define "cluster.workerBootstrap.name" -}}
{{ include "cluster.templateName" (dict "root" . "role" "workers" "spec" "cluster.workerBootstrap") }}
{{- end }}

{{- define "cluster.workerBootstrap" -}}
joinConfiguration:
  nodeRegistration:
    kubeletExtraArgs:
    - name: max-pods
      value: {{ .Values.workers.maxPods | quote }}
{{- end }}
