apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnRelease
metadata: {name: hello-1.1.0}
spec:
  addOn: hello
  version: 1.1.0
  helm:
    chart: oci://registry.example/charts/hello
    digest: sha256:8af253c78062063d2a4073adb644bd29d85ff4e9d56035f8f306b2e6589e9d9f
  deprecated: true
status:
  observedGeneration: 1
  conditions:
  - {type: Ready, status: "True", reason: Resolved, observedGeneration: 1, lastTransitionTime: "2027-03-10T07:12:00Z",
     message: "it can be pinned"}
---
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnRelease
metadata: {name: hello-1.2.0}
spec:
  addOn: hello
  version: 1.2.0
  helm:
    chart: oci://registry.example/charts/hello
    digest: sha256:648507c101a2ed88aad9771662593d42acce4a3a3dbc7350a4d3d0fedac894cc
  versionedValues: [image.tag]
  valueMigrations:
  - {from: replicaCount, to: replicas}
  - {from: legacy}
status:
  observedGeneration: 1
  conditions:
  - {type: Ready, status: "True", reason: Resolved, observedGeneration: 1, lastTransitionTime: "2027-03-10T07:12:00Z",
     message: "it can be pinned"}
---
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnRelease
metadata: {name: network-3.0.0}
spec:
  addOn: network
  version: 3.0.0+build.5
  helm:
    chart: network
    repository: http://charts.example/stable
    plainHTTP: true
    digest: sha256:e136958c6b3f0fc438f8d821819653186efd1024619bdcd11d3e2457538f5787
    secretRef: {name: pull}
    namespace: kube-system
    releaseName: cni
    values: {mtu: 1450}
  kubernetesVersion: ">=1.30"
  upgradeFrom: ">=2.0.0"
  rollbackTo: ^2.0.0 || ^3.0.0
  requires:
  - {addOn: greeter, version: ">=1.1.0"}
  priority: 10
  disruption: Nodes
  onFailure: Hold
  healthChecks:
  - apiVersion: networking.example/v1
    kind: NetworkConfig
    succeeded: self.status.phase == 'Ready'
    failed: self.status.phase == 'Failed'
    message: self.status.message
status:
  observedGeneration: 1
  conditions:
  - {type: Ready, status: "True", reason: Resolved, observedGeneration: 1, lastTransitionTime: "2027-03-10T07:12:00Z",
     message: "it can be pinned"}
---
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnRelease
metadata: {name: greeter-1.1.0}
spec:
  addOn: greeter
  version: 1.1.0
  configs:
  - {group: addon.open-cluster-management.io, resource: addontemplates, name: greeter-1.1.0}
  - {group: addon.open-cluster-management.io, resource: addondeploymentconfigs, namespace: greeter-hub, name: greeter-1.1.0}
  configsDigest: sha256:6a8dcc04765a418068821e3a21e4002d2542d43abd94a9a731ad0f63370b56a6
status:
  observedGeneration: 1
  conditions:
  - {type: Ready, status: "True", reason: Resolved, observedGeneration: 1, lastTransitionTime: "2027-03-10T07:12:00Z",
     message: "it can be pinned"}
---
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnRelease
metadata: {name: pinion-agent-0.1.0}
spec:
  addOn: pinion-agent
  version: 0.1.0
  agent: {image: "registry.example/pinion/pinion-agent:0.1.0", layout: 1}
status:
  observedGeneration: 1
  conditions:
  - {type: Ready, status: "True", reason: Resolved, observedGeneration: 1, lastTransitionTime: "2027-03-10T07:12:00Z",
     message: "it can be pinned"}
