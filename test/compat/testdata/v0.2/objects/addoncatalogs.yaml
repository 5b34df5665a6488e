apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnCatalog
metadata: {name: hello}
spec:
  discover:
    chart: oci://registry.example/charts/hello
    postHooks: AfterApply
    skipSchemaValidation: true
    ignoreDrift:
    - {kind: Deployment, name: hello, paths: [spec.replicas]}
