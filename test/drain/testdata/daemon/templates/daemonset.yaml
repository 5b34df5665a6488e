apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ .Release.Name }}
spec:
  selector:
    matchLabels: {app: {{ .Release.Name }}}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}}
    spec:
      containers:
      - name: daemon
        image: registry.example/daemon:{{ .Chart.Version }}
      volumes:
      - name: host
        hostPath: {path: /opt/cni}
