# Runs hello 1.1.0 on the cluster edge-1. Edit desiredVersion to upgrade or to
# roll back.
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnPin
metadata:
  namespace: edge-1 # the cluster
  name: hello # the add-on
spec:
  desiredVersion: "1.1.0"
  timeout: 5m
  onFailure: Rollback
  values:
    replicas: 3
