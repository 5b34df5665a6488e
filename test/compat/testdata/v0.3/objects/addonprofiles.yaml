# Its third revision has passed the canaries, and its second was undone.
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnProfile
metadata: {name: retail}
spec:
  clusters:
    all: true
    labelSelector: &labels
      matchLabels: {fleet: retail}
      matchExpressions: [{key: region, operator: In, values: [eu, us]}]
    matchers: &edges [{name: edges, key: site, value: "edge-.*", isRegex: true}]
  addOns:
  - name: hello
    version: 2.1.0
    values:
      replicas: 2
      accountID: 123456789012
      host: ${{ cluster.name }}.${{ cluster.labels["region"] }}.example.com
      platform: ${{ cluster.claims["platform.open-cluster-management.io"] }}
      affinity: null
    patches:
    - target: &deployment {group: apps, version: v1, kind: Deployment, namespace: hello, name: hello, labelSelector: app=hello, annotationSelector: tier=web}
      patch: |
        - {op: add, path: /spec/template/spec/priorityClassName, value: retail}
    secrets: [{name: hello-license, key: values.yaml}]
    valuesFor: 2.1.0
    timeout: 15m0s
    waive: [NoPodsLeft]
    overrides:
    - name: large
      clusters: {all: true, labelSelector: *labels, matchers: *edges}
      values: {replicas: 5}
      patches:
      - target: *deployment
        patch: |
          - op: add
            path: /metadata/labels/site
            value: ${{ cluster.labels["site"] }}
      secrets: [{name: hello-large, key: values.yaml}]
  images:
  - from: docker.io
    to: mirror.${{ cluster.labels["region"] }}.example/docker
  rollout:
    waves:
    - name: canary
      clusters: &canaries {all: true, placementRef: {namespace: default, name: canaries}, labelSelector: *labels, matchers: *edges}
      maxConcurrency: 1
      maxFailures: 1
      soak: 1h0m0s
      gates:
      - name: errors
        address: https://thanos.example
        secretRef: {name: thanos}
        query: sum(rate(hello_errors_total{cluster="${{ cluster.name }}"}[5m]))
        min: 0
        max: 0.01
      onFailure: Undo
    - {name: rest, approval: Manual}
    mode: Offline
    partialOK: true
    unreachable: CatchUp
status:
  observedGeneration: 3
  conditions:
  - {type: Ready, status: "False", reason: NotAllCurrent, observedGeneration: 3, lastTransitionTime: "2027-09-01T07:00:00Z",
     message: "1 of 4 clusters is current"}
  revision: 3
  secrets:
  - {name: hello-license, key: values.yaml, copy: pinion-copy-x4k9q}
  - {name: hello-large, key: values.yaml, copy: pinion-copy-m27vd}
  startedRollout: retail-3
  clusters: {total: 4, current: 1, differing: 1, behind: 1, missing: 1}
  notCurrent:
  - {cluster: edge-2, reason: Differing, message: "hello: it stays at 2.0.0, and the profile has 2.1.0"}
  passed:
  - revision: 3
    rollout: retail-3
    rolloutUID: 52b8e0d4-9c17-4f6a-83e5-d7a40b19c2f8
    createdAt: "2027-09-01T07:00:00Z"
    clusters: {all: true}
    waves: [{name: canary, clusters: *canaries, maxConcurrency: 1}]
  - revision: 2
    rollout: retail-by-hand
    rolloutUID: e7061c3a-28d5-4b94-9f70-3a5c8d2e61b4
    createdAt: "2027-08-02T07:00:00Z"
    undone: true
    untried: [hello]
    withheld: [logs]
    clusters: *canaries
    waves: [{name: all}]
  seenPins:
    addOns: [hello]
    clusters: 8sQBXr+7AQ==
---
# Only a profile without Secrets can select by a Placement.
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnProfile
metadata: {name: network}
spec:
  clusters:
    placementRef: {namespace: default, name: edge}
  addOns:
  - {name: network, version: 3.0.0}
