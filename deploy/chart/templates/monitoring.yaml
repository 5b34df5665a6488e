{{- $labels := include "pinion.labels" . | fromYaml }}
{{- with .Values.monitoring.serviceMonitor }}
{{- if .enabled }}
# Prometheus scrapes with an account of its own, so the hub never sees a token that can do more.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: pinion-metrics-reader
  namespace: {{ quote $.Release.Namespace }}
  labels: {{ toJson $labels }}
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: pinion-metrics-reader
  namespace: {{ quote $.Release.Namespace }}
  labels: {{ toJson $labels }}
  annotations:
    kubernetes.io/service-account.name: pinion-metrics-reader
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: pinion:metrics-reader
  labels: {{ toJson $labels }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "pinion:metrics-reader"}
subjects:
- {kind: ServiceAccount, name: pinion-metrics-reader, namespace: {{ quote $.Release.Namespace }} }
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: pinion-hub
  namespace: {{ quote $.Release.Namespace }}
  labels: {{ merge (dict) $labels (.labels | default dict) | toJson }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: pinion}
  endpoints:
  - port: metrics
    scheme: https
    interval: {{ .interval }}
    # The label cluster names a managed cluster, whatever Prometheus calls the hub.
    honorLabels: true
    authorization:
      credentials: {name: pinion-metrics-reader, key: token}
    tlsConfig:
      serverName: pinion-hub.{{ $.Release.Namespace }}.svc
      ca:
        secret:
          name: {{ eq $.Values.certificate.source "CertManager" | ternary "pinion-hub-tls" "pinion-hub-certificates" }}
          key: ca.crt
{{- end }}
{{- end }}
{{- with .Values.monitoring.prometheusRule }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: pinion
  namespace: {{ quote $.Release.Namespace }}
  labels: {{ merge (dict) $labels (.labels | default dict) | toJson }}
spec: {{- $.Files.Get "monitoring/rules.yaml" | nindent 2 }}
{{- end }}
{{- end }}
{{- with .Values.monitoring.grafanaDashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: pinion-grafana-dashboard
  namespace: {{ quote $.Release.Namespace }}
  labels: {{ merge (dict) $labels (.labels | default dict) | toJson }}
data:
  pinion.json: | {{- $.Files.Get "monitoring/grafana-dashboard.json" | nindent 4 }}
{{- end }}
{{- end }}
