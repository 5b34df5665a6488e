apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: EventSink
metadata: {name: ledger}
spec:
  format: CloudEvents
  url: https://ledger.example/pinion
  secretRef: {name: ledger}
status:
  observedGeneration: 1
  delivered: 12
  pending: 2
  dropped: 0
  cursor:
    after: "2027-03-10T06:58:42.402761Z"
    through: "2027-03-10T07:10:00.118204Z"
