apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnProfile
metadata:
  name: stores
spec:
  clusters:
    matchers: [{value: store-.*, isRegex: true}]
  addOns:
  - name: hello
    version: 1.10.0
    values:
      owner: ${{ cluster.name }}
      fullname: "{{ .Release.Name }}"
    patches:
    - target: {kind: Deployment}
      patch: |
        spec:
          replicas: ${{ int(cluster.labels.size) }}
    overrides:
    - name: prod
      clusters: {labelSelector: {matchLabels: {stage: prod}}}
      values: {replicas: 3}
  rollout:
    waves: [{name: all, maxConcurrency: 10%}]
---
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnRollout
metadata: {name: again}
spec: {profile: stores}
