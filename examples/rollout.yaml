# Moves hello to 1.1.0 across the fleet: edge-1 first, and the others once it has
# stayed healthy for a minute and someone has run
#   pinion rollout approve hello-1.1.0
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnRollout
metadata:
  name: hello-1.1.0
spec:
  targets:
    - addOn: hello
      version: "1.1.0"
  clusters:
    all: true # or a labelSelector, a placementRef or matchers
  waves:
    - name: canary
      clusters:
        matchers:
          - value: edge-1
      soak: 1m
    - name: rest # no selector: all that remain
      approval: Manual
      maxConcurrency: 50%
      maxFailures: 0
