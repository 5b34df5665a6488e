apiVersion: addon.open-cluster-management.io/v1alpha1
kind: AddOnTemplate
metadata: {name: greeter-1.1.0}
spec:
  addonName: greeter
  agentSpec:
    workload:
      manifests:
      - apiVersion: v1
        kind: ConfigMap
        metadata: {namespace: greeter, name: greeter}
        data: {greeting: "<b>Hello</b> & välkommen"}
---
apiVersion: addon.open-cluster-management.io/v1beta1
kind: AddOnDeploymentConfig
metadata: {namespace: greeter-hub, name: greeter-1.1.0}
spec:
  agentInstallNamespace: greeter
  customizedVariables:
  - {name: PINION_VERSION, value: 1.1.0}
