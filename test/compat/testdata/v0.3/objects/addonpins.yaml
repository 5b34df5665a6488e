# A pin with a patch of its own, on its way from the first revision of its profile to the third.
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnPin
metadata:
  namespace: edge-1
  name: hello
  annotations:
    lifecycle.open-cluster-management.io/rollout: '{"rollout":"retail-3","uid":"52b8e0d4-9c17-4f6a-83e5-d7a40b19c2f8","wave":0,"from":"2.0.0","to":"2.1.0","at":"2027-09-01T07:00:00Z","generation":8,"before":{"version":"2.0.0","settings":"71c0e5a9d3b8f246"},"replaced":{"version":"2.0.0","settings":"71c0e5a9d3b8f246"},"after":{"version":"2.1.0","settings":"e48a2d60b7f193c5"},"offers":true,"replacedOffer":{"profile":"retail","uid":"9d3f7b20-41ce-4a86-b7d5-0c62e8a1f493","revision":1,"version":"2.0.0","digest":"0a6d93f1c4e7b852","unasked":true}}'
spec:
  desiredVersion: 2.1.0
  patches: &own
  - target: &deployment {group: apps, version: v1, kind: Deployment, namespace: hello, name: hello, labelSelector: app=hello, annotationSelector: tier=web}
    patch: '[{"op":"add","path":"/spec/minReadySeconds","value":10}]'
  profile: &third
    name: retail
    revision: 3
    version: 2.1.0
    digest: &digest 618cb71040afc59f
    layers:
    - values: {replicas: 2, accountID: 123456789012, host: edge-1.eu.example.com, platform: BareMetal, affinity: null}
    - {override: large, values: {replicas: 5}}
    secrets: &secrets
    - {name: hello-license, key: values.yaml, copy: pinion-copy-x4k9q}
    - {name: hello-large, key: values.yaml, copy: pinion-copy-m27vd}
    patches: &patches
    - {target: *deployment, patch: '[{"op":"add","path":"/spec/template/spec/priorityClassName","value":"retail"}]'}
    - {target: *deployment, patch: '[{"op":"add","path":"/metadata/labels/site","value":"edge-1"}]'}
    images: &images [{from: docker.io, to: mirror.eu.example/docker}]
    valuesFor: 2.1.0
    timeout: 15m0s
    waive: [NoPodsLeft]
  offer: {profile: retail, uid: 9d3f7b20-41ce-4a86-b7d5-0c62e8a1f493, revision: 3, version: 2.1.0, digest: *digest}
status:
  observedGeneration: 8
  desiredVersion: 2.1.0
  currentVersion: 2.0.0
  operation: Upgrade
  state: InProgress
  reason: Testing
  contents:
    appVersion: "2.1"
    images: ["mirror.eu.example/docker/library/hello:2.1"]
    incomplete: a name has a value from a Secret in it
    mixed: true
  lastGoodTarget: &before
    version: 2.0.0
    values: {logLevel: info}
    valuesFrom: [{name: hello-credentials, key: values.yaml}]
    valuesFor: 2.0.0
    patches: *own
    profile:
      name: retail
      revision: 1
      version: 2.0.0
      digest: 0a6d93f1c4e7b852
      layers: [{override: large, values: {replicas: 4}}]
      secrets: *secrets
      patches: *patches
      images: *images
      valuesFor: 2.0.0
      timeout: 15m0s
      waive: [NoPodsLeft]
  previousTarget: *before
  replacedTarget: *before
  unfinishedTargets:
  - attempt: c92f4e17a0b6-8
    target: {version: 2.1.0, patches: *own, profile: *third}
    from: *before
  history:
  - attempt: c92f4e17a0b6-8
    operation: Upgrade
    fromVersion: 2.0.0
    toVersion: 2.1.0
    state: InProgress
    startedAt: "2027-09-01T07:00:02Z"
    requestedBy: AddOnRollout retail-3
    profile: {name: retail, revision: 3}
    orderedAt: "2027-09-01T07:00:00.318420Z"
    changed: [profile.values.replicas]
---
# A change of values that an emergency let past a freeze.
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnPin
metadata:
  namespace: lab-1
  name: hello
  annotations:
    lifecycle.open-cluster-management.io/rollout: '{"rollout":"hotfix","uid":"b3d97f15-60ae-4c28-91d4-f8e2a5073c6b","wave":0,"from":"2.1.0","to":"2.1.0","at":"2027-09-03T14:00:00Z","generation":2,"before":{"version":"2.1.0"},"replaced":{"version":"2.1.0"},"after":{"version":"2.1.0","settings":"9f27b4c1e80d6a53"},"unchanged":true,"override":{"reason":"debug logs leak tokens","until":"2027-09-03T18:00:00Z","since":"2027-09-03T14:00:00Z","target":"6b86b273ff34fce19d6b804eff5a3f57"}}'
spec:
  desiredVersion: 2.1.0
  values: {logLevel: info}
status:
  observedGeneration: 2
  history:
  - attempt: 6b86b273ff34-2
    operation: Reconfigure
    fromVersion: 2.1.0
    toVersion: 2.1.0
    state: InProgress
    startedAt: "2027-09-03T14:00:01Z"
    requestedBy: AddOnRollout hotfix
    override: debug logs leak tokens
    changed: [values.logLevel]
---
# A pin that the hub made when its cluster joined.
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnPin
metadata:
  namespace: edge-4
  name: network
  annotations:
    lifecycle.open-cluster-management.io/requested-by: AddOnProfile network
spec:
  desiredVersion: 3.0.0
  profile: {name: network, revision: 1, version: 3.0.0, digest: 44136fa355b3678a}
  offer: {profile: network, uid: 17e5a9c2-83b0-4d61-bc4f-92a6d0e7f358, revision: 1, version: 3.0.0, digest: 44136fa355b3678a, unasked: true}
---
# The pin of an agent whose site has vetoed changes.
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnPin
metadata: {namespace: edge-2, name: pinion-agent}
spec:
  desiredVersion: 0.3.0
status:
  observedGeneration: 1
  veto: {reason: stocktaking, until: "2027-09-02T06:00:00Z"}
---
# One of the workload clusters of a template.
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnPin
metadata: {namespace: edge-1, name: workload.shop}
spec:
  desiredVersion: 1.4.0
status:
  observedGeneration: 1
  currentVersion: 1.4.0
  workloadCluster:
    namespace: workload
    name: shop
    id: 5d2f8a61-9c04-4e7b-a3d8-16b0e4c7f925
    platform: AWS
    region: eu-west-1
    kubernetesVersion: v1.34.3
    conditions:
    - {type: Available, status: "False", reason: NotAvailable, message: "WorkersAvailable: 2 of 3 are available"}
  history:
  - attempt: 7c3e9a15d2f8-1
    operation: Install
    toVersion: 1.4.0
    state: Succeeded
    workloadCluster: {namespace: workload, name: shop, id: 5d2f8a61-9c04-4e7b-a3d8-16b0e4c7f925, platform: AWS, region: eu-west-1, kubernetesVersion: v1.34.3}
