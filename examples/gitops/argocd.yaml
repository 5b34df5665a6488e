# Applies the tree that `pinion export fleet` wrote, from an Argo CD on the hub.
# The health rules are in deploy/argocd.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  namespace: argocd
  name: pinion-fleet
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
    path: fleet
    kustomize:
      # Argo CD ignores the order of files, so what pins need gets an earlier wave.
      patches:
      - target:
          kind: AddOnRelease|MaintenanceSchedule
        patch: |
          - {op: add, path: /metadata/annotations/argocd.argoproj.io~1sync-wave, value: "-2"}
      - target:
          kind: AddOnCatalog
        patch: |
          - {op: add, path: /metadata/annotations/argocd.argoproj.io~1sync-wave, value: "-1"}
  syncPolicy:
    automated:
      prune: true
      selfHeal: true
    syncOptions:
    # Keeps null in values.
    - ServerSideApply=true
    # An old release that has become unusable then holds back no pin.
    - ApplyOutOfSyncOnly=true
    # A release can be deleted only after its pins have left it.
    - PruneLast=true
