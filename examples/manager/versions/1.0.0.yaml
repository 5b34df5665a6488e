apiVersion: v1
kind: Namespace
metadata: {name: greeter}
---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: greeter, name: greeter}
spec:
  selector:
    matchLabels: {app: greeter}
  template:
    metadata:
      labels: {app: greeter}
    spec:
      containers:
      - {name: greeter, image: "registry.example/greeter:1.0.0"}
