# The second of two hops, in trouble, by a rollout that followed an undo.
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnPin
metadata:
  namespace: edge-1
  name: hello
  annotations:
    lifecycle.open-cluster-management.io/not-secret: auth.token
    lifecycle.open-cluster-management.io/rollout: '{"rollout":"summer","uid":"1c9d4e70-62ab-4f83-b5d1-8e07a3c2f964","wave":0,"from":"1.1.0","to":"2.0.0","at":"2027-06-02T07:00:00Z","generation":6,"before":{"version":"1.1.0","settings":"5d1c7a0e93b4f268"},"addOns":["hello","logs"],"earlier":{"rollout":"undo-x7k2p","uid":"84f0b6d2-7a35-4c19-9e68-d21c5f3a07b4","wave":0,"from":"3.0.0","to":"1.1.0","at":"2027-03-11T07:00:00Z","generation":5,"before":{"version":"3.0.0"},"replaced":{"version":"3.0.0","settings":"b07e42c9a1d8653f"},"undoes":"5e82b7d0-3f19-4a6c-b854-e1c7092d4a3f"}}'
spec:
  desiredVersion: 2.0.0
  location: {namespace: hello, releaseName: hello}
  stableFor: 2m0s
  values: {replicas: 2, auth: {token: anonymous}}
  valuesFrom:
  - {name: hello.secret-values.b7xk2m9q, key: values.yaml}
  valuesFor: 2.0.0
  waive: [FieldRemoved]
  waiveFor: ">=2.0.0 <3.0.0"
status:
  observedGeneration: 6
  desiredVersion: 2.0.0
  currentVersion: 1.2.0
  operation: Upgrade
  state: InProgress
  reason: Stabilizing
  troubled: true
  lastGoodTarget:
    version: 1.2.0
    values: {replicas: 2, auth: {token: anonymous}}
    valuesFrom:
    - {name: hello.secret-values.b7xk2m9q, key: values.yaml}
    valuesFor: 1.2.0
  previousTarget:
    version: 1.1.0
    values: {replicas: 1}
    valuesFrom:
    - {name: hello-credentials, key: values.yaml}
    valuesFor: 1.1.0
  unfinishedTargets:
  - attempt: 7be05a41c9d3-6
    target:
      version: 2.0.0
      values: {replicas: 2, auth: {token: anonymous}}
      valuesFrom:
      - {name: hello.secret-values.b7xk2m9q, key: values.yaml}
      valuesFor: 2.0.0
    from:
      version: 1.1.0
      values: {replicas: 1}
      valuesFrom:
      - {name: hello-credentials, key: values.yaml}
      valuesFor: 1.1.0
  rolledBack: {fromVersion: 3.0.0, at: "2027-03-11T07:00:00Z"}
---
# A pin that an undo took back, and whose waiver was given at the version that it left.
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnPin
metadata:
  namespace: edge-2
  name: hello
  annotations:
    lifecycle.open-cluster-management.io/waived-at: '{"NoPodsLeft":"2.0.0"}'
    lifecycle.open-cluster-management.io/rollout: '{"rollout":"undo-summer","uid":"6a2e91c5-d073-48bf-a4c6-39f58b1d70e2","wave":0,"from":"2.0.0","to":"1.1.0","at":"2027-06-03T07:00:00Z","generation":3,"before":{"version":"2.0.0","settings":"b07e42c9a1d8653f"},"replaced":{"version":"2.0.0","settings":"b07e42c9a1d8653f"},"undoes":"1c9d4e70-62ab-4f83-b5d1-8e07a3c2f964"}'
spec:
  desiredVersion: 1.1.0
  waive: [NoPodsLeft]
status:
  observedGeneration: 3
  desiredVersion: 1.1.0
  currentVersion: 2.0.0
  operation: Rollback
  state: Pending
  reason: ChecksFailed
  waitingSince: "2027-06-03T07:00:05Z"
---
# The pin of an agent that fell silent, on a cluster with two unpinned add-ons.
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnPin
metadata: {namespace: edge-3, name: pinion-agent}
spec:
  desiredVersion: 0.2.0
status:
  observedGeneration: 1
  desiredVersion: 0.2.0
  currentVersion: 0.2.0
  operation: Install
  state: Succeeded
  reason: RolledOut
  unpinned:
  - {addOn: logs, version: 1.0.0}
  - {addOn: web}
  lastSeenAt: "2027-06-02T06:41:30Z"
  wasReadySince: "2027-05-20T09:00:00Z"
---
# A pin that was made only to uninstall one of those.
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnPin
metadata:
  namespace: edge-3
  name: logs
  annotations:
    lifecycle.open-cluster-management.io/uninstall-only: "true"
spec:
  desiredVersion: 1.0.0
  deletionPolicy: Uninstall
