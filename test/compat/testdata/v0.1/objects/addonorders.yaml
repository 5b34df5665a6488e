# A step that failed, as did its recovery, and the correction of drift that now waits.
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnOrder
metadata: {namespace: edge-1, name: hello}
spec:
  protocol: 1
  attempt: 91d4e6a07c3b-5-1
  target: 2cf24dba5fb0a30e26e83b2ac5b9e29e
  action: Apply
  exempt: true
  repair: true
  pin: {uid: 0b5e7c1a-52d4-4c0e-8a39-7f6d2e91b0c4, generation: 5, restored: true}
  version: 1.1.0
  from: 1.1.0
  helm:
    chart: oci://registry.example/charts/hello
    digest: sha256:8af253c78062063d2a4073adb644bd29d85ff4e9d56035f8f306b2e6589e9d9f
    namespace: hello
    releaseName: hello
    values: {replicas: 2}
  valuesFrom:
  - {name: hello-credentials, key: values.yaml}
  adoptFrom: 1.0.0
  timeoutSeconds: 600
  onFailure: Rollback
status:
  observedGeneration: 7
  conditions:
  - {type: Ready, status: "False", reason: Diverged, observedGeneration: 7, lastTransitionTime: "2027-03-10T07:12:00Z",
     message: "the pin may have come from a backup"}
  - {type: Stalled, status: "True", reason: Diverged, observedGeneration: 7, lastTransitionTime: "2027-03-10T07:12:00Z",
     message: "the pin may have come from a backup"}
  currentVersion: 1.1.0
  drift: "Deployment hello/hello: spec.replicas was changed"
  health: {reason: Unhealthy, message: "Deployment hello/hello: 0 of 2 new replicas ready"}
  waiting: {attempt: 91d4e6a07c3b-5-1, reason: Diverged, message: the pin may have come from a backup}
  attempts:
  - id: 3fa1c07be2d9-4
    fromVersion: 1.1.0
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
---
# The first of two hops of node software.
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnOrder
metadata: {namespace: edge-3, name: network}
spec:
  protocol: 1
  attempt: 6b20f8d1a49e-2.c41e07
  target: 3009be769fb8f956e8413ee9f3e0836e
  action: Apply
  startBy: "2027-03-10T17:00:00Z"
  pin: {uid: c94a06e8-1b7d-4f35-92ac-6d80e5b3f217, generation: 2}
  version: 2.0.0
  from: 1.9.0
  then: [3.0.0+build.5]
  mode: Online
  waive: [SingleReplica]
  partialOK: true
  prePull: true
  ingressNodes: role=edge
  storageNodes: role in (storage,backup)
  disruption: Nodes
  healthChecks:
  - apiVersion: networking.example/v1
    kind: NetworkConfig
    succeeded: self.status.phase == 'Ready'
    failed: self.status.phase == 'Failed'
    message: self.status.message
  helm:
    chart: network
    repository: http://charts.example/stable
    plainHTTP: true
    digest: sha256:27f4a77f94ec9c8aba1fdecbd2af44c53b1397677731f55f23504d2d6ba66ea1
    secretRef: {name: pull}
    namespace: kube-system
    releaseName: cni
    values: {mtu: 1450}
  timeoutSeconds: 5400
  onFailure: Hold
status:
  observedGeneration: 1
  conditions:
  - {type: Ready, status: "False", reason: UpgradingNodes, observedGeneration: 1, lastTransitionTime: "2027-03-10T07:12:00Z",
     message: "2 of 5 nodes are upgraded"}
  - {type: Reconciling, status: "True", reason: UpgradingNodes, observedGeneration: 1, lastTransitionTime: "2027-03-10T07:12:00Z",
     message: "2 of 5 nodes are upgraded"}
  currentVersion: 1.9.0
  attempts:
  - id: 6b20f8d1a49e-2.c41e07
    fromVersion: 1.9.0
    state: InProgress
    reason: UpgradingNodes
    startedAt: "2027-03-10T07:00:00Z"
    nodes: {total: 5, updated: 2, leftOut: 1, leftOutNames: [worker-4]}
---
# The checks alone, for a dry run.
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnOrder
metadata: {namespace: edge-1, name: network.preview}
spec:
  protocol: 1
  attempt: 0e7a5c93d218-1
  target: 3009be769fb8f956e8413ee9f3e0836e
  action: Check
  pin: {uid: a3c61f94-8e05-47b2-9d3a-20f4b6e8c715, generation: 1}
  version: 3.0.0+build.5
  from: 2.0.0
  waive: [SingleReplica]
  disruption: Nodes
  helm:
    chart: network
    repository: http://charts.example/stable
    plainHTTP: true
    digest: sha256:e136958c6b3f0fc438f8d821819653186efd1024619bdcd11d3e2457538f5787
    secretRef: {name: pull}
    namespace: kube-system
    releaseName: cni
    values: {mtu: 1450}
  timeoutSeconds: 600
  onFailure: Hold
status:
  observedGeneration: 1
  conditions:
  - {type: Ready, status: "True", reason: ChecksPassed, observedGeneration: 1, lastTransitionTime: "2027-03-10T07:12:00Z",
     message: "nothing blocks the step"}
  foundVersion: 2.0.0
  checked:
    attempt: 0e7a5c93d218-1
    total: 1
    blocking: 0
    items:
    - name: SingleReplica
      severity: Waived
      object: Deployment shop/cart
      node: worker-2
      message: it has one replica, so a drain takes it down
      remedy: Give it a second replica.
    changes: |
      -        image: registry.example/network:2.0.0
      +        image: registry.example/network:3.0.0
---
# An add-on that OCM delivers, on its way back from a failure.
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnOrder
metadata: {namespace: edge-1, name: greeter}
spec:
  protocol: 1
  attempt: d85c2e1b7f60-2
  target: 4b249b519fef6a17b8e62e20e5eff3f4
  action: Apply
  pin: {uid: 7d1f3a52-9c6e-4b08-a1d7-35e0c8f2b964, generation: 2}
  version: 1.1.0
  from: 1.0.0
  configs:
  - {group: addon.open-cluster-management.io, resource: addontemplates, name: greeter-1.1.0}
  - {group: addon.open-cluster-management.io, resource: addondeploymentconfigs, namespace: greeter-hub, name: greeter-1.1.0}
  selection: {version: 1.0.0, attempt: d85c2e1b7f60-2, recovery: true, previous: 1.1.0, fallback: 1.0.0}
  delivered:
    revision: 1.0.0@93f6e11d9ce3e407
    version: 1.0.0
    problem: the ManifestWork addon-greeter-deploy-0 is not applied yet
    objects:
    - {apiVersion: v1, kind: ConfigMap, namespace: greeter, name: greeter}
  timeoutSeconds: 600
  onFailure: Rollback
---
# The agent's own upgrade, outside its window.
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnOrder
metadata: {namespace: edge-1, name: pinion-agent}
spec:
  protocol: 1
  attempt: 47f9b3a6e0c2-1
  target: d4f0bc5a29de06b510f9aa428f1eedba
  action: Apply
  withdrawn: true
  pin: {uid: 2f6d90b3-c471-4e8a-85b2-9a1e3c7d6f04, generation: 1}
  version: 0.1.0
  agent: {image: "registry.example/pinion/pinion-agent:0.1.0", layout: 1}
  timeoutSeconds: 600
  onFailure: Rollback
