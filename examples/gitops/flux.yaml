# Applies the tree that `pinion export fleet` wrote. Create these on the hub.
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  namespace: flux-system
  name: pinion-fleet
spec:
  url: https://git.example/platform/fleet.git # replace with yours
  ref:
    branch: main
  interval: 1m
---
# Releases, catalogs and schedules. Do not set wait: a catalog is not ready
# while a cluster has failed, and would hold back the pin that mends it.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  namespace: flux-system
  name: pinion-hub
spec:
  sourceRef:
    kind: GitRepository
    name: pinion-fleet
  path: ./fleet/hub
  interval: 10m
  retryInterval: 1m
  prune: true
  deletionPolicy: Orphan
---
# Pins and profiles. Flux applies each commit here only after it has applied it above.
# If you add postBuild, which cannot read ${{ }}, give each profile the annotation
# kustomize.toolkit.fluxcd.io/substitute: disabled.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  namespace: flux-system
  name: pinion-clusters
spec:
  dependsOn:
  - name: pinion-hub
  sourceRef:
    kind: GitRepository
    name: pinion-fleet
  path: ./fleet/clusters
  interval: 10m
  retryInterval: 1m
  prune: true
  deletionPolicy: Orphan
