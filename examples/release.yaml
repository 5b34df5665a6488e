# Offers a chart that is already in a registry. `pinion publish` pushes a chart
# and creates this object for you.
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnRelease
metadata:
  name: hello-2.0.0
spec:
  addOn: hello
  version: "2.0.0"
  helm:
    # Replace this with your chart's address. The hub adds its digest.
    chart: oci://registry.example/charts/hello
    namespace: hello
    values:
      greeting: Hello, fleet
