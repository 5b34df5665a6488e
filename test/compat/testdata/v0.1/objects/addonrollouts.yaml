# A run by pull requests that was aborted in its second wave.
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnRollout
metadata: {name: spring}
spec:
  targets:
  - {addOn: hello, version: recommended, from: ">=1.0.0"}
  clusters:
    all: true
    placementRef: {namespace: default, name: edge}
    labelSelector:
      matchLabels: {fleet: retail}
      matchExpressions:
      - {key: region, operator: In, values: [eu, us]}
    matchers:
    - {name: edges, key: site, value: "edge-.*", isRegex: true}
  waves:
  - name: canary
    clusters:
      placementRef: {namespace: default, name: canaries}
      labelSelector:
        matchLabels: {tier: canary}
      matchers:
      - {name: dev-clusters, key: stage, value: "dev.*", isRegex: true}
    maxConcurrency: 1
    maxFailures: 1
    soak: 1h0m0s
  - name: rest
    clusters: {all: true}
    maxConcurrency: 10%
    maxFailures: 5%
    approval: Automatic
  mode: Offline
  partialOK: true
  unreachable: CatchUp
  git:
    url: https://git.example/platform/fleet.git
    branch: main
    path: clusters
    secretRef: {name: git}
    interval: 1m0s
    pullRequest: {forge: Gitea, apiURL: "https://git.example/api/v1"}
  startTime: "2027-03-10T07:00:00Z"
  aborted: true
status:
  observedGeneration: 2
  conditions:
  - {type: Ready, status: "False", reason: Aborted, observedGeneration: 2, lastTransitionTime: "2027-03-10T07:12:00Z",
     message: "it was aborted"}
  - {type: Reconciling, status: "False", reason: Aborted, observedGeneration: 2, lastTransitionTime: "2027-03-10T07:12:00Z",
     message: "it was aborted"}
  - {type: Stalled, status: "True", reason: Aborted, observedGeneration: 2, lastTransitionTime: "2027-03-10T07:12:00Z",
     message: "it was aborted"}
  state: Finished
  outcome: Aborted
  reason: Aborted
  message: it was aborted
  requestedBy: admin
  triggeredAt: "2027-03-10T07:00:00Z"
  finishedAt: "2027-03-10T09:30:00Z"
  recommended:
  - {addOn: hello, kubernetesVersion: ">=1.31", version: 1.2.0}
  clusters: {total: 9, waiting: 0, inProgress: 0, succeeded: 7, failed: 1, leftOut: 1}
  waves:
  - name: canary
    state: Finished
    clusters: {total: 3, waiting: 0, inProgress: 0, succeeded: 2, failed: 1, leftOut: 0}
    startedAt: "2027-03-10T07:00:00Z"
    finishedAt: "2027-03-10T09:00:00Z"
    pullRequest: {number: 41, url: "https://git.example/platform/fleet/pulls/41", state: Merged}
  - name: rest
    state: Running
    clusters: {total: 6, waiting: 0, inProgress: 0, succeeded: 5, failed: 0, leftOut: 1}
    startedAt: "2027-03-10T09:00:00Z"
    pullRequest: {number: 42, url: "https://git.example/platform/fleet/pulls/42", state: Merged}
  fromVersions:
  - {addOn: hello, clusters: 1}
  - {addOn: hello, version: 1.1.0, clusters: 7}
  failed:
  - {cluster: edge-1, reason: TimedOut, message: "hello: Deployment hello/hello: 1 of 2 new replicas ready"}
  leftOut:
  - {cluster: edge-2, reason: Held, message: tenant not ready}
  git:
    lastCommit: 9505cacb7c710ed17125fcc6cb3669e8ddca6c8c
    withdrawal: {number: 43, url: "https://git.example/platform/fleet/pulls/43", state: Open}
---
# The undoing of that run, on the hub, paused before it began.
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnRollout
metadata: {name: undo-spring}
spec:
  targets:
  - {addOn: hello, version: recommended}
  undo: spring
  clusters: {all: true}
  waves:
  - {name: all, approval: Manual}
  approvedWaves: [all]
  allowRollback: true
  force: true
  paused: true
status:
  observedGeneration: 2
  conditions:
  - {type: Ready, status: "False", reason: Paused, observedGeneration: 2, lastTransitionTime: "2027-03-10T07:12:00Z",
     message: "it is paused"}
  state: Paused
  reason: Paused
  clusters: {total: 7, waiting: 7, inProgress: 0, succeeded: 0, failed: 0, leftOut: 0}
---
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnRollout
metadata: {name: preview}
spec:
  targets:
  - {addOn: network, version: 3.0.0+build.5}
  clusters:
    matchers:
    - value: edge-1
  install: true
  dryRun: true
status:
  observedGeneration: 1
  conditions:
  - {type: Ready, status: "True", reason: Completed, observedGeneration: 1, lastTransitionTime: "2027-03-10T07:12:00Z",
     message: "1 cluster would change"}
  state: Finished
  outcome: Success
  reason: Completed
  clusters: {total: 1, waiting: 1, inProgress: 0, succeeded: 0, failed: 0, leftOut: 0}
  forecast:
  - cluster: edge-1
    wave: all
    addOn: network
    fromVersion: 2.0.0
    hops: [3.0.0+build.5]
    expectedStart: "2027-03-11T07:00:00Z"
    checkOrder: network.preview
