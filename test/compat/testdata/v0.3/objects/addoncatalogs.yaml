apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnCatalog
metadata: {name: logs}
spec:
  discover:
    chart: oci://registry.example/charts/logs
    secretRef: {name: pull, distribute: true}
    verify:
      helmTest: true
      metrics:
      - {name: errors, address: "http://prometheus.monitoring:9090", secretRef: {name: prometheus}, query: "sum(rate(logs_errors_total[1m]))", min: 0, max: 0.01}
  autoUpgrade:
    level: Patch
    rollout:
      clusters: {all: true}
      waves:
      - name: all
        soak: 10m0s
        gates:
        - name: errors
          address: https://thanos.example
          secretRef: {name: thanos}
          query: sum(rate(logs_errors_total{cluster="${{ cluster.name }}"}[5m]))
          min: 0
          max: 0.01
        onFailure: Undo
---
# Recommendations that the hub worked out from the charts, and a version that the fleet has proven.
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnCatalog
metadata: {name: workload}
spec:
  discover: {chart: "oci://registry.example/charts/workload", allowInstances: true}
status:
  recommended:
  - {kubernetesVersion: ">=1.31.0-0", version: 1.4.0}
  spentVersions:
  - {version: 1.4.0, cause: Started, rollout: workload-1-4-0, proven: true}
---
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnCatalog
metadata: {name: klusterlet}
status: {hubVersion: 1.3.1}
---
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnCatalog
metadata: {name: signed}
spec:
  signatures:
  - publicKey: {secretRef: {name: cosign}}
  - keyless: {issuer: "https://issuer.example", subject: release@example.com, trustedRoot: {secretRef: {name: sigstore}}}
  - keyless: {issuer: "https://issuer.example", subjectPattern: '.+@example\.com', trustedRoot: {secretRef: {name: sigstore}}}
  - provenance: {secretRef: {name: keyring}}
