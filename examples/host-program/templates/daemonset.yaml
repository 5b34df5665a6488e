{{- /* A tag cannot hold the "+" of build metadata. */ -}}
{{- $image := printf "%s:%s" .Values.image.repository (.Values.image.tag | default (.Chart.Version | replace "+" "_") | toString) -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ .Release.Name }}
spec:
  minReadySeconds: {{ .Values.minReadySeconds }}
  selector:
    matchLabels:
      app.kubernetes.io/name: {{ .Chart.Name }}
      app.kubernetes.io/instance: {{ .Release.Name }}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: {{ .Chart.Name }}
        app.kubernetes.io/instance: {{ .Release.Name }}
    spec:
      automountServiceAccountToken: false
      # nsenter reaches the host's systemd through its process 1.
      hostPID: true
      # The pod must start even while the program that it repairs has the pod network down.
      hostNetwork: true
      priorityClassName: system-node-critical
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      initContainers:
        - name: install
          image: {{ $image | quote }}
          # The script is part of the pod. A ConfigMap would change on every node at once.
          command:
            - sh
            - -c
            - {{ .Files.Get "install.sh" | toJson }}
          env:
            - name: SOURCE
              value: {{ .Values.source | quote }}
            - name: TARGET
              value: {{ printf "/host/%s" (base .Values.target) | quote }}
            - name: SERVICE
              value: {{ .Values.service | quote }}
          securityContext:
            privileged: true
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - name: host
              mountPath: /host
      containers:
        # This pod is ready while the host's service is active, which is what Pinion waits for.
        - name: watch
          image: {{ $image | quote }}
          command: [sh, -c, "trap 'exit 0' TERM; while :; do sleep 3600 & wait; done"]
          readinessProbe:
            exec:
              command: [nsenter, -t, "1", -m, --, systemctl, is-active, {{ .Values.service | quote }}]
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 1m, memory: 8Mi}
          securityContext:
            privileged: true
      volumes:
        - name: host
          hostPath:
            path: {{ dir .Values.target | quote }}
            type: Directory
