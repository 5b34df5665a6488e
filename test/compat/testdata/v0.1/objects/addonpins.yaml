# An upgrade by a rollout that failed, as did its recovery.
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnPin
metadata:
  namespace: edge-1
  name: hello
  annotations:
    lifecycle.open-cluster-management.io/requested-by: AddOnRollout spring
    lifecycle.open-cluster-management.io/rollout: '{"rollout":"spring","uid":"5e82b7d0-3f19-4a6c-b854-e1c7092d4a3f","wave":0,"from":"1.1.0","to":"1.2.0","at":"2027-03-10T07:00:00Z","generation":4,"offline":true}'
spec:
  desiredVersion: 1.2.0
  timeout: 10m0s
  onFailure: Rollback
  retry: "2"
  values:
    replicas: 2
    image: {tag: 1.2.0-patched}
    args: [--greeting, "<b>Hello</b> & välkommen"]
  valuesFrom:
  - {name: hello-credentials, key: values.yaml}
  valuesFor: 1.2.0
  onDrift: Correct
  adoptFrom: 1.0.0
  deletionPolicy: Uninstall
status:
  observedGeneration: 4
  conditions:
  - {type: Ready, status: "False", reason: TimedOut, observedGeneration: 4, lastTransitionTime: "2027-03-10T07:12:00Z",
     message: "Deployment hello/hello: 1 of 2 new replicas ready"}
  - {type: Reconciling, status: "False", reason: TimedOut, observedGeneration: 4, lastTransitionTime: "2027-03-10T07:12:00Z",
     message: "Deployment hello/hello: 1 of 2 new replicas ready"}
  - {type: Stalled, status: "True", reason: TimedOut, observedGeneration: 4, lastTransitionTime: "2027-03-10T07:12:00Z",
     message: "Deployment hello/hello: 1 of 2 new replicas ready"}
  - {type: Available, status: "False", reason: Unhealthy, observedGeneration: 4, lastTransitionTime: "2027-03-10T07:12:00Z",
     message: "Deployment hello/hello: 0 of 2 new replicas ready"}
  - {type: Reachable, status: "True", reason: AgentReporting, observedGeneration: 4, lastTransitionTime: "2027-03-10T07:12:00Z",
     message: "the agent renews its Lease"}
  desiredVersion: 1.2.0
  currentVersion: 1.1.0
  previousVersion: 1.0.0
  operation: Upgrade
  state: Failed
  reason: TimedOut
  message: "Deployment hello/hello: 1 of 2 new replicas ready"
  startedAt: "2027-03-10T07:00:00Z"
  completedAt: "2027-03-10T07:10:00Z"
  recovery:
    toVersion: 1.1.0
    state: Failed
    message: "Deployment hello/hello: 0 of 2 new replicas ready"
    startedAt: "2027-03-10T07:10:00Z"
    completedAt: "2027-03-10T07:20:00Z"
  kept:
    total: 1
    objects: [PersistentVolumeClaim hello/cache]
  currentContent: ed7002b439e9ac845f22357d822bac14
  observedRetry: "2"
  history:
  - attempt: 3fa1c07be2d9-4
    operation: Upgrade
    fromVersion: 1.1.0
    toVersion: 1.2.0
    state: Failed
    reason: TimedOut
    message: "Deployment hello/hello: 1 of 2 new replicas ready"
    startedAt: "2027-03-10T07:00:00Z"
    completedAt: "2027-03-10T07:10:00Z"
    recordedAt: "2027-03-10T07:10:00.118204Z"
    requestedBy: AddOnRollout spring
    recovery:
      toVersion: 1.1.0
      state: Failed
      message: "Deployment hello/hello: 0 of 2 new replicas ready"
      startedAt: "2027-03-10T07:10:00Z"
      completedAt: "2027-03-10T07:20:00Z"
      recordedAt: "2027-03-10T07:20:00.093517Z"
  - attempt: 91d4e6a07c3b-2
    operation: Upgrade
    fromVersion: 1.0.0
    toVersion: 1.1.0
    state: Succeeded
    reason: RolledOut
    startedAt: "2027-01-12T07:00:00Z"
    completedAt: "2027-01-12T07:00:42Z"
    recordedAt: "2027-01-12T07:00:42.402761Z"
    requestedBy: admin
---
# A change through Git that waits for its time, on a cluster that is silent.
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnPin
metadata:
  namespace: edge-2
  name: hello
  annotations:
    lifecycle.open-cluster-management.io/rollout: '{"rollout":"spring","uid":"5e82b7d0-3f19-4a6c-b854-e1c7092d4a3f","wave":1,"from":"1.1.0","to":"1.2.0","at":"2027-03-10T09:00:00Z","generation":3,"catchUp":true,"stage":"Committed","retry":"1","earlier":{"rollout":"winter","uid":"a3c61f94-8e05-47b2-9d3a-20f4b6e8c715","wave":0,"from":"1.0.0","to":"1.1.0","at":"2027-01-12T07:00:00Z","generation":2}}'
spec:
  desiredVersion: v1.2.0
  retry: "1"
  notBefore: "2027-03-11T07:00:00Z"
  hold: {reason: tenant not ready, until: "2027-04-01T00:00:00Z"}
  override: {version: 1.2.0, reason: security fix, until: "2027-03-12T00:00:00Z"}
  deletionPolicy: Keep
status:
  observedGeneration: 3
  conditions:
  - {type: Ready, status: "False", reason: NotBefore, observedGeneration: 3, lastTransitionTime: "2027-03-10T07:12:00Z",
     message: "it may start at 2027-03-11T07:00:00Z"}
  - {type: Reconciling, status: "True", reason: NotBefore, observedGeneration: 3, lastTransitionTime: "2027-03-10T07:12:00Z",
     message: "it may start at 2027-03-11T07:00:00Z"}
  - {type: Stalled, status: "False", reason: NotBefore, observedGeneration: 3, lastTransitionTime: "2027-03-10T07:12:00Z",
     message: "it may start at 2027-03-11T07:00:00Z"}
  - {type: Reachable, status: "False", reason: AgentSilent, observedGeneration: 3, lastTransitionTime: "2027-03-10T07:12:00Z",
     message: "the agent was last seen at 2027-03-10T06:41:30Z"}
  desiredVersion: 1.2.0
  currentVersion: 1.1.0
  operation: Upgrade
  state: Pending
  reason: NotBefore
  mayStartAt: "2027-03-11T07:00:00Z"
  lastSeenAt: "2027-03-10T06:41:30Z"
---
# Node software on the first of two hops.
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnPin
metadata: {namespace: edge-3, name: network}
spec:
  desiredVersion: 3.0.0+build.5
  timeout: 1h30m0s
  onFailure: Hold
  mode: Online
  waive: [SingleReplica]
  partialOK: true
  prePull: true
  ingressNodes: role=edge
  storageNodes: role in (storage,backup)
status:
  observedGeneration: 2
  conditions:
  - {type: Ready, status: "False", reason: UpgradingNodes, observedGeneration: 2, lastTransitionTime: "2027-03-10T07:12:00Z",
     message: "2 of 5 nodes are upgraded"}
  - {type: Reconciling, status: "True", reason: UpgradingNodes, observedGeneration: 2, lastTransitionTime: "2027-03-10T07:12:00Z",
     message: "2 of 5 nodes are upgraded"}
  - {type: Stalled, status: "False", reason: UpgradingNodes, observedGeneration: 2, lastTransitionTime: "2027-03-10T07:12:00Z",
     message: "2 of 5 nodes are upgraded"}
  desiredVersion: 3.0.0+build.5
  currentVersion: 1.9.0
  operation: Upgrade
  state: InProgress
  reason: UpgradingNodes
  startedAt: "2027-03-10T07:00:00Z"
  step: {fromVersion: 1.9.0, toVersion: 2.0.0, remaining: 1}
  nodes: {total: 5, updated: 2, leftOut: 1, leftOutNames: [worker-4]}
  findings:
    total: 1
    blocking: 0
    items:
    - name: SingleReplica
      severity: Waived
      object: Deployment shop/cart
      node: worker-2
      message: it has one replica, so a drain takes it down
      remedy: Give it a second replica.
