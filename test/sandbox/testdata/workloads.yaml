apiVersion: v1
kind: Namespace
metadata: {name: workloads}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: workloads}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      nodeSelector: {kubernetes.io/os: linux}
      initContainers: [{name: init, image: "init:1"}]
      containers: [{name: main, image: "web:1"}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: network, namespace: workloads}
spec:
  selector: {matchLabels: {app: network}}
  template:
    metadata: {labels: {app: network}}
    spec:
      hostNetwork: true
      containers: [{name: main, image: "network:1", securityContext: {privileged: true}}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: workloads}
spec:
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      containers: [{name: main, image: "db:1"}]
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: completes, namespace: workloads}
spec:
  template:
    spec:
      restartPolicy: OnFailure
      containers: [{name: main, image: "task:1"}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: fails, namespace: workloads}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: "task:broken"}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: crashes, namespace: workloads}
spec:
  template:
    spec:
      restartPolicy: OnFailure
      containers: [{name: main, image: "task:broken"}]
