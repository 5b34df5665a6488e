apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: ChartMirror
metadata: {name: stores}
spec:
  clusters:
    all: true
    labelSelector:
      matchLabels: {kind: store}
      matchExpressions: [{key: region, operator: In, values: [eu]}]
    matchers: [{name: stores, key: site, value: "store-.*", isRegex: true}]
  mirrors:
  - {source: "oci://registry.example/charts", mirror: "oci://store-mirror.example/charts", secretRef: {name: store-pull, distribute: true}}
  - {source: "https://charts.example", mirror: "http://store-mirror.example/helm", plainHTTP: true}
