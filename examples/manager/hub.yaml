# What the hub needs for the example add-on: the add-on itself, and a config
# and a release for each version.
apiVersion: addon.open-cluster-management.io/v1beta1
kind: ClusterManagementAddOn
metadata: {name: greeter}
spec:
  installStrategy: {type: Manual}
---
apiVersion: v1
kind: Namespace
metadata: {name: greeter-hub}
---
apiVersion: addon.open-cluster-management.io/v1beta1
kind: AddOnDeploymentConfig
metadata: {namespace: greeter-hub, name: greeter-1.0.0}
spec:
  customizedVariables:
  - {name: PINION_VERSION, value: 1.0.0}
---
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnRelease
metadata: {name: greeter-1.0.0}
spec:
  addOn: greeter
  version: 1.0.0
  configs:
  - {resource: addondeploymentconfigs, namespace: greeter-hub, name: greeter-1.0.0}
---
apiVersion: addon.open-cluster-management.io/v1beta1
kind: AddOnDeploymentConfig
metadata: {namespace: greeter-hub, name: greeter-1.1.0}
spec:
  customizedVariables:
  - {name: PINION_VERSION, value: 1.1.0}
---
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnRelease
metadata: {name: greeter-1.1.0}
spec:
  addOn: greeter
  version: 1.1.0
  configs:
  - {resource: addondeploymentconfigs, namespace: greeter-hub, name: greeter-1.1.0}
