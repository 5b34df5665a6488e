# Has the ships pull every chart under a prefix from a copy, and from the source only if that fails.
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: ChartMirror
metadata:
  name: ships
spec:
  clusters:
    labelSelector:
      matchLabels: {kind: ship}
  mirrors:
  - source: oci://registry.example/charts
    # Replace this with the address of a registry that those clusters can reach.
    mirror: oci://registry.example/charts/on-board
