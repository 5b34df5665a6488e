# A run that creates pins, and has seen that of edge-1.
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnRollout
metadata: {name: summer}
spec:
  targets:
  - {addOn: hello, version: 2.0.0}
  clusters: {all: true}
  install: true
status:
  observedGeneration: 1
  state: Running
  reason: RollingOut
  seenPins: 31lNcaFFAQ==
  claimedPins: 31lNcaFFAQ==
---
# The forecast of an undo, which takes one cluster at a time.
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnRollout
metadata: {name: undo-summer}
spec:
  targets:
  - {addOn: hello, version: 2.0.0}
  clusters: {all: true}
  waves:
  - {name: all, maxConcurrency: 1}
  undo: summer
  dryRun: true
status:
  observedGeneration: 1
  state: Finished
  outcome: Success
  reason: Completed
  undoneUID: 1c9d4e70-62ab-4f83-b5d1-8e07a3c2f964
  forecast:
  - {cluster: edge-2, addOn: hello, wave: all, expectedStart: "2027-06-03T07:00:00Z", afterClusters: 1}
