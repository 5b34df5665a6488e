apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnPin
metadata:
  name: hello
  namespace: east
  labels:
    stage: prod
spec:
  desiredVersion: 1.10.0
  timeout: 10m
  values:
    replicas: 2
---
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnRelease
metadata:
  name: hello-1.10.0
spec:
  addOn: hello
  version: 1.10.0
  helm:
    chart: oci://registry.example/charts/hello
---
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnCatalog
metadata:
  name: hello
spec:
  hubVersion: 1.10.0
---
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnRollout
metadata:
  name: next
spec:
  targets:
  - addOn: hello
    version: "1.10.0"
  clusters:
    all: true
  waves:
  - name: rest
    maxConcurrency: 10%
---
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: MaintenanceSchedule
metadata:
  name: nights
spec:
  timeZone: Europe/Berlin
  maintenanceWindows:
  - name: night
    startTime: 2021-03-10T01:00:00+01:00
    endTime: 2021-03-10T05:00:00+01:00
    recurrence: FREQ=DAILY
---
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: EventSink
metadata:
  name: audit
spec:
  url: https://audit.example/pinion
  format: CloudEvents
  secretRef: {name: audit}
