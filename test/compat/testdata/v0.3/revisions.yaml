# The revision that gave the pin edge-1/hello in objects its offer, and that cluster as it was then.
apiVersion: apps/v1
kind: ControllerRevision
metadata:
  namespace: pinion-system
  name: retail-3-9d3f7
  labels: {lifecycle.open-cluster-management.io/profile-uid: 9d3f7b20-41ce-4a86-b7d5-0c62e8a1f493}
revision: 3
data:
  profile: retail
  uid: 9d3f7b20-41ce-4a86-b7d5-0c62e8a1f493
  revision: 3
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
  secrets:
  - {name: hello-license, key: values.yaml, copy: pinion-copy-x4k9q}
  - {name: hello-large, key: values.yaml, copy: pinion-copy-m27vd}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: edge-1
  uid: c41a08e6-5b97-4d32-a0f8-6e2d91b7c354
  labels: {fleet: retail, region: eu, site: edge-1}
status:
  clusterClaims: [{name: platform.open-cluster-management.io, value: BareMetal}]
