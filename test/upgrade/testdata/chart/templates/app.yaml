{{- $password := randAlphaNum 24 }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: 2
  selector:
    matchLabels: {app: {{ .Release.Name }}}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}}
      {{- if .Values.stateful }}
      annotations: {checksum/password: {{ sha256sum $password | quote }}}
      {{- end }}
    spec:
      containers:
      - name: app
        image: registry.example/app:{{ .Chart.Version }}
        env:
        - {name: GREETING, value: {{ quote .Values.greeting }}}
{{- if .Values.stateful }}
        envFrom:
        - secretRef: {name: password}
        volumeMounts:
        - {name: data, mountPath: /data}
      volumes:
      - name: data
        persistentVolumeClaim: {claimName: data}
---
apiVersion: v1
kind: Secret
metadata:
  name: password
data:
  PASSWORD: {{ b64enc $password }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 1Gi}
{{- end }}
