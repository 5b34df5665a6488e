apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnCatalog
metadata: {name: hello}
spec:
  hubVersion: 1.2.0
  maxMinorSkew: 2
  rollback: AfterFailure
  recommended:
  - {kubernetesVersion: ">=1.31", version: 1.2.0}
  discover:
    chart: oci://registry.example/charts/hello
    versions: ^1.0.0
    interval: 10m0s
  autoUpgrade:
    level: Minor
    prereleases: true
    rollout:
      clusters:
        all: true
        placementRef: {namespace: default, name: edge}
        labelSelector:
          matchLabels: {fleet: retail}
          matchExpressions:
          - {key: region, operator: In, values: [eu, us]}
        matchers:
        - {name: edges, key: site, value: "edge-.*", isRegex: true}
      waves:
      - name: canary
        clusters:
          placementRef: {namespace: default, name: canaries}
          labelSelector:
            matchLabels: {tier: canary}
          matchers:
          - {name: dev-clusters, key: stage, value: "dev.*", isRegex: true}
        maxConcurrency: 1
        maxFailures: 1
        soak: 1h0m0s
      - name: rest
        clusters: {all: true}
        maxConcurrency: 10%
        maxFailures: 5%
        approval: Automatic
      mode: Offline
      partialOK: true
      unreachable: CatchUp
      git:
        url: https://git.example/platform/fleet.git
        branch: main
        path: clusters
        secretRef: {name: git}
        interval: 1m0s
        pullRequest: {forge: Gitea, apiURL: "https://git.example/api/v1"}
status:
  observedGeneration: 3
  conditions:
  - {type: Ready, status: "False", reason: ClustersFailed, observedGeneration: 3, lastTransitionTime: "2027-03-10T07:12:00Z",
     message: "1 of 9 clusters has failed: edge-1"}
  - {type: Reconciling, status: "False", reason: ClustersFailed, observedGeneration: 3, lastTransitionTime: "2027-03-10T07:12:00Z",
     message: "1 of 9 clusters has failed: edge-1"}
  - {type: Stalled, status: "True", reason: ClustersFailed, observedGeneration: 3, lastTransitionTime: "2027-03-10T07:12:00Z",
     message: "1 of 9 clusters has failed: edge-1"}
  - {type: DiscoveryReady, status: "True", reason: Listed, observedGeneration: 3, lastTransitionTime: "2027-03-10T07:12:00Z",
     message: "2 versions are in range"}
  - {type: AutoUpgradeReady, status: "True", reason: InForce, observedGeneration: 3, lastTransitionTime: "2027-03-10T07:12:00Z",
     message: "a new release within the level Minor gets a rollout"}
  latestVersion: 1.2.0
  clusters: {total: 9, succeeded: 7, inProgress: 0, pending: 0, failed: 1, unreachable: 1}
  versions:
  - {version: 1.1.0, clusters: 2}
  - {version: 1.2.0, clusters: 7}
  spentVersions:
  - {version: 1.2.0, cause: Failed, rollout: spring}
---
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnCatalog
metadata: {name: network}
spec:
  discover:
    chart: network
    repository: http://charts.example/stable
    plainHTTP: true
    secretRef: {name: pull}
    namespace: kube-system
    releaseName: cni
    values: {mtu: 1450}
  autoUpgrade:
    level: Patch
    rollout:
      clusters: {all: true}
      force: true
