# Gives hello to every cluster that has the label kind=store, now or later.
# examples/fleet has a larger one.
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnProfile
metadata:
  name: stores
spec:
  clusters: {labelSelector: {matchLabels: {kind: store}}}
  addOns:
    - name: hello
      version: "1.0.0"
      values:
        greeting: "Hello from ${{ cluster.name }}"
  rollout: {} # each edit starts a rollout, which could have waves
