# Production changes from 01:00 to 05:00 local time, Monday to Thursday.
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: MaintenanceSchedule
metadata: {name: prod-eu}
spec:
  clusters: {labelSelector: {matchLabels: {stage: prod, region: eu}}}
  timeZone: Europe/Berlin
  maintenanceWindows:
    - {name: nights, startTime: "2026-01-05T01:00:00+01:00", endTime: "2026-01-05T05:00:00+01:00", recurrence: "FREQ=WEEKLY;BYDAY=MO,TU,WE,TH"}
---
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: MaintenanceSchedule
metadata: {name: prod-us}
spec:
  clusters: {labelSelector: {matchLabels: {stage: prod, region: us}}}
  timeZone: America/New_York
  maintenanceWindows:
    - {name: nights, startTime: "2026-01-05T01:00:00-05:00", endTime: "2026-01-05T05:00:00-05:00", recurrence: "FREQ=WEEKLY;BYDAY=MO,TU,WE,TH"}
