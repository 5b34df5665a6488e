{{- if eq .Values.certificate.source "Pinion" }}
# The hub fills this, and so needs no right to create Secrets.
apiVersion: v1
kind: Secret
metadata:
  name: pinion-hub-certificates
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "pinion.labels" . | nindent 4 }}
{{- else }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: pinion-hub
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "pinion.labels" . | nindent 4 }}
spec:
  secretName: pinion-hub-tls
  dnsNames: [pinion-hub.{{ .Release.Namespace }}.svc]
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  issuerRef: {{ .Values.certificate.issuerRef | default (dict "name" "pinion-authority") | toJson }}
{{- if not .Values.certificate.issuerRef }}
---
# A lasting authority, so that a renewed certificate is trusted before it is served.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: pinion-authority
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "pinion.labels" . | nindent 4 }}
spec:
  ca: {secretName: pinion-authority}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: pinion-authority
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "pinion.labels" . | nindent 4 }}
spec:
  isCA: true
  commonName: pinion-authority
  secretName: pinion-authority
  duration: 87600h
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef: {name: pinion-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: pinion-self-signed
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "pinion.labels" . | nindent 4 }}
spec:
  selfSigned: {}
{{- end }}
{{- end }}
