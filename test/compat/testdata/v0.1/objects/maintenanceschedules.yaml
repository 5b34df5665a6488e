apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: MaintenanceSchedule
metadata: {name: working-hours}
spec:
  clusters:
    all: true
    labelSelector:
      matchLabels: {region: eu}
    matchers:
    - {name: production, key: stage, value: "prod.*", isRegex: true}
  addOns: [hello, network]
  timeZone: Europe/Berlin
  maintenanceWindows:
  - name: working-hours
    startTime: "2021-03-10T07:00:00Z"
    endTime: "2021-03-10T17:00:00Z"
    recurrence: FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR
  maintenanceExclusions:
  - name: month-start
    startTime: "2021-03-01T00:00:00Z"
    endTime: "2021-03-10T23:59:59Z"
    recurrence: FREQ=MONTHLY
status:
  observedGeneration: 1
  conditions:
  - {type: Ready, status: "True", reason: InForce, observedGeneration: 1, lastTransitionTime: "2027-03-10T07:12:00Z",
     message: "the hub applies it"}
---
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: MaintenanceSchedule
metadata: {name: freeze-edge-2}
spec:
  clusters:
    matchers:
    - value: edge-2
  timeZone: UTC
  maintenanceExclusions:
  - {name: freeze, startTime: "2027-03-10T07:00:00Z"}
