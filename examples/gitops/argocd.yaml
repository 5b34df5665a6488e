# Applies the tree that `pinion export fleet` wrote, from an Argo CD on the hub.
# The health rules are in deploy/argocd.
#
# Releases, catalogs and schedules.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  namespace: argocd
  name: pinion-hub
spec:
  project: default
  destination:
    server: https://kubernetes.default.svc
  source:
    repoURL: https://git.example/platform/fleet.git # replace with yours
    targetRevision: main
    path: fleet/hub
    kustomize:
      # A catalog that came first would discover the releases, without their settings.
      patches:
      - target:
          kind: AddOnCatalog
        patch: |
          - {op: add, path: /metadata/annotations/argocd.argoproj.io~1sync-wave, value: "1"}
  syncPolicy:
    automated:
      prune: true
      selfHeal: true
    syncOptions:
    # Keeps null in values.
    - ServerSideApply=true
    # An old release that has become unusable then holds back no catalog.
    - ApplyOutOfSyncOnly=true
    # A release stays while it is in use, and only a sync's last step does not wait for what it prunes.
    - PruneLast=true
---
# Pins and profiles. Give these no sync wave and no PruneLast: a sync of several steps
# waits for each of them, perhaps until Saturday, and holds back every later commit.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  namespace: argocd
  name: pinion-clusters
  annotations:
    # A server-side diff is a dry run, which admission refuses for a pin whose
    # release comes with the same commit.
    argocd.argoproj.io/compare-options: ServerSideDiff=false
spec:
  project: default
  destination:
    server: https://kubernetes.default.svc
  source:
    repoURL: https://git.example/platform/fleet.git # replace with yours
    targetRevision: main
    path: fleet/clusters
  syncPolicy:
    automated:
      prune: true
      selfHeal: true
    # A pin or a profile is refused until the application above has applied its release.
    retry:
      limit: 10
      backoff: {duration: 10s, factor: 2, maxDuration: 1m}
    syncOptions:
    - ServerSideApply=true
    - ApplyOutOfSyncOnly=true
