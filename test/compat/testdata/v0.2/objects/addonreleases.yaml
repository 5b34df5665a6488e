apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnRelease
metadata: {name: hello-1.1.0}
spec:
  addOn: hello
  version: 1.1.0
  helm:
    chart: oci://registry.example/charts/hello
    digest: sha256:8af253c78062063d2a4073adb644bd29d85ff4e9d56035f8f306b2e6589e9d9f
---
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnRelease
metadata: {name: hello-2.0.0}
spec:
  addOn: hello
  version: 2.0.0
  helm:
    chart: oci://registry.example/charts/hello
    digest: sha256:648507c101a2ed88aad9771662593d42acce4a3a3dbc7350a4d3d0fedac894cc
    postHooks: AfterApply
    skipSchemaValidation: true
  ignoreDrift:
  - {kind: ValidatingWebhookConfiguration, name: hello, paths: ["webhooks[check.example.com].failurePolicy"]}
  stableFor: 5m0s
