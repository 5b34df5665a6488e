# A step with all that a profile gives, whose chart's tests run.
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnOrder
metadata: {namespace: edge-1, name: hello}
spec:
  protocol: 4
  attempt: c92f4e17a0b6-8
  target: 4e07408562bedb8b60ce05c1decfe3ad
  action: Apply
  pin: {uid: 0b5e7c1a-52d4-4c0e-8a39-7f6d2e91b0c4, generation: 8}
  version: 2.1.0
  from: 2.0.0
  helm:
    chart: oci://registry.example/charts/hello
    digest: sha256:3b1f0c9e7a52d4688c0e1f5a9b7d2c4e6f8a0b1d3c5e7f9a2b4c6d8e0f1a3b5c
    secretRef: {name: pull, distribute: true}
    namespace: hello
    releaseName: hello
    values: {replicas: 5, logLevel: info}
    patches:
    - target: {group: apps, version: v1, kind: Deployment, namespace: hello, name: hello, labelSelector: app=hello, annotationSelector: tier=web}
      patch: '[{"op":"add","path":"/spec/template/spec/priorityClassName","value":"retail"}]'
    images: [{from: docker.io, to: mirror.eu.example/docker}]
  secrets:
  - name: hello-license
    key: values.yaml
    copy: pinion-copy-x4k9q
    sealed: {recipient: &recipient age1ql3z7hjy54pw3hyww5ayyfg7zqgvc7w3j2elw8zmrj2kg5sfn9aqmcac8p, source: pinion-copy-x4k9q, data: &data YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSA=}
  pullSecret: {recipient: *recipient, source: "48213", data: *data}
  valuesOverSecrets: {logLevel: info}
  verify:
    helmTest: true
    metrics:
    - {name: errors, address: "http://prometheus.monitoring:9090", secretRef: {name: prometheus}, query: "sum(rate(hello_errors_total[1m]))", min: 0, max: 0.01}
  timeoutSeconds: 900
  stableForSeconds: 30
  onFailure: Rollback
---
# The first order of a pin that the hub made, whose Secrets it could not seal.
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnOrder
metadata: {namespace: edge-4, name: hello}
spec:
  protocol: 3
  attempt: 58d1b7e3f92a-1
  target: ef2d127de37b942baad06145e54b0c61
  action: Apply
  pin: {uid: 73a2c5e8-1f04-4b9d-8c67-e05d3b9a41f2, generation: 1, unasked: true}
  version: 2.1.0
  helm:
    chart: oci://registry.example/charts/hello
    digest: sha256:3b1f0c9e7a52d4688c0e1f5a9b7d2c4e6f8a0b1d3c5e7f9a2b4c6d8e0f1a3b5c
    secretRef: {name: pull, distribute: true}
    namespace: hello
    releaseName: hello
  secrets:
  - name: hello-license
    key: values.yaml
    copy: pinion-copy-x4k9q
    sealed:
      problem: {reason: SecretUnusable, message: "the hub's copy of the Secret hello-license is gone"}
  pullSecret:
    problem: {reason: SecretUnusable, message: "the Secret pull does not exist on the hub"}
  timeoutSeconds: 900
  onFailure: Rollback
status:
  observedGeneration: 1
  memo:
    pin: {uid: 73a2c5e8-1f04-4b9d-8c67-e05d3b9a41f2, generation: 1, unasked: true}
---
# The way back from an upgrade that did not complete.
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnOrder
metadata: {namespace: edge-2, name: hello}
spec:
  protocol: 1
  attempt: 0e6a4d92c7b1-5
  target: 4b227777d4dd1fc61c6f884f48641d02
  action: Apply
  goesBack: true
  pin: {uid: a85c3f07-6d21-49be-b0e4-71f9c2d8536a, generation: 5}
  version: 2.0.0
  from: 2.0.0
  helm:
    chart: oci://registry.example/charts/hello
    digest: sha256:648507c101a2ed88aad9771662593d42acce4a3a3dbc7350a4d3d0fedac894cc
    namespace: hello
    releaseName: hello
  timeoutSeconds: 900
  onFailure: Rollback
status:
  observedGeneration: 6
  currentVersion: 2.0.0
  contents:
    appVersion: "2.1"
    images: ["mirror.eu.example/docker/library/hello:2.1"]
    incomplete: a name has a value from a Secret in it
    mixed: true
