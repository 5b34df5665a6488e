# Runs the workload cluster prod-a from the management cluster edge-1. Edit
# desiredVersion for another template, or values: either is rolled out in the same way.
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnPin
metadata:
  namespace: edge-1 # the management cluster, where Cluster API runs
  name: workload-cluster.prod-a
spec:
  desiredVersion: "1.0.0"
  # Long enough to replace every machine.
  timeout: 2h
  values:
    workers:
      replicas: 3
