# This folder is all that a fleet of any size needs. Each cluster has the labels
# stage (dev, staging or prod) and region (eu or us).
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnProfile
metadata: {name: baseline}
spec:
  clusters:
    labelSelector:
      matchExpressions: [{key: stage, operator: In, values: [dev, staging, prod]}]
  addOns:
    - name: cert-manager
      version: "1.19.1"
      values: {crds: {enabled: true}}
    - name: external-dns
      version: "1.20.0"
      values:
        txtOwnerId: "${{ cluster.name }}"
        domainFilters: ["${{ cluster.labels.stage }}.${{ cluster.labels.region }}.shop.example"]
      secrets: [{name: dns-credentials, key: values.yaml}] # a Secret in pinion-system on the hub
    - name: ingress-nginx
      version: "4.14.0"
      overrides:
        - name: prod
          clusters: {labelSelector: {matchLabels: {stage: prod}}}
          values: {controller: {replicaCount: 3, resources: {requests: {memory: 512Mi}}}}
    - name: metrics-server
      version: "3.13.0"
      patches:
        - target: {kind: Deployment, name: metrics-server}
          patch: |
            spec: {template: {spec: {tolerations: [{key: dedicated, operator: Exists}]}}}
    - name: fluent-bit
      version: "0.54.0"
      values:
        env: [{name: CLUSTER, value: "${{ cluster.name }}"}]
  images:
    - {from: registry.k8s.io, to: "mirror.${{ cluster.labels.region }}.shop.example/k8s"}
  rollout: # each edit of this file goes through these waves
    waves:
      - {name: dev, clusters: {labelSelector: {matchLabels: {stage: dev}}}, maxConcurrency: 50%, soak: 10m}
      - {name: staging, clusters: {labelSelector: {matchLabels: {stage: staging}}}, maxConcurrency: 50%, soak: 1h}
      - {name: prod, approval: Manual, maxConcurrency: 10%, maxFailures: 1%, soak: 10m}
