{{- if .Values.crd }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: widgets.{{ .Release.Name }}.example.com
spec:
  group: {{ .Release.Name }}.example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          size: {type: integer}
          {{- if eq .Chart.Version "1.0.0" }}
          old: {type: string}
          {{- end }}
{{- end }}
