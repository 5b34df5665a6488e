# An add-on that is plain manifests, with no chart.
apiVersion: v1
kind: Namespace
metadata:
  name: logs
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  namespace: logs
  name: logs
spec:
  selector:
    matchLabels: {app: logs}
  template:
    metadata:
      labels: {app: logs}
    spec:
      containers:
        # A placeholder: the sandbox's simulated nodes pull nothing.
        - name: logs
          image: registry.example/logs:1.0.0
