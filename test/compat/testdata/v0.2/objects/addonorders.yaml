# A step whose pods have restarted, and must now stay ready.
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnOrder
metadata: {namespace: edge-1, name: hello}
spec:
  protocol: 2
  confirms: true
  attempt: 7be05a41c9d3-6
  target: 2cf24dba5fb0a30e26e83b2ac5b9e29e
  action: Apply
  pin: {uid: 0b5e7c1a-52d4-4c0e-8a39-7f6d2e91b0c4, generation: 6, restored: true}
  version: 2.0.0
  from: 1.2.0
  helm:
    chart: oci://registry.example/charts/hello
    digest: sha256:648507c101a2ed88aad9771662593d42acce4a3a3dbc7350a4d3d0fedac894cc
    namespace: hello
    releaseName: hello
    postHooks: AfterApply
    skipSchemaValidation: true
  ignoreDrift:
  - {kind: ValidatingWebhookConfiguration, name: hello, paths: ["webhooks[check.example.com].failurePolicy"]}
  timeoutSeconds: 600
  stableForSeconds: 120
  onFailure: Rollback
status:
  observedGeneration: 9
  currentVersion: 1.2.0
  attempts:
  - id: 7be05a41c9d3-6
    fromVersion: 1.2.0
    state: InProgress
    reason: Stabilizing
    troubled: true
    startedAt: "2027-06-02T07:03:00Z"
  memo:
    pin: {uid: 0b5e7c1a-52d4-4c0e-8a39-7f6d2e91b0c4, generation: 6, restored: true}
    revision: 6@1811919660412
    lastGood: 6@1811919660412
    kept: [{apiVersion: v1, kind: PersistentVolumeClaim, namespace: hello, name: data}]
  holders: [{apiVersion: v1, kind: Secret, namespace: hello, name: key}]
---
# An edit of the agent's configuration, on its way to the cluster.
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnOrder
metadata: {namespace: edge-1, name: pinion-agent}
spec:
  protocol: 1
  attempt: 47f9b3a6e0c2-1-1
  target: d4f0bc5a29de06b510f9aa428f1eedba
  action: Apply
  pin: {uid: 2f6d90b3-c471-4e8a-85b2-9a1e3c7d6f04, generation: 1}
  version: 0.2.0
  from: 0.2.0
  agent: {image: "registry.example/pinion/pinion-agent:0.2.0", layout: 1}
  selection:
    version: 0.2.0
    attempt: 47f9b3a6e0c2-1-1
    fallback: 0.2.0
    agentConfigs:
      wanted: pinion-agent-copy-93f6e11d9ce3e4075b28a0c4d71f6e39
      ordered: pinion-agent-copy-93f6e11d9ce3e4075b28a0c4d71f6e39
      selected: pinion-agent-copy-93f6e11d9ce3e4075b28a0c4d71f6e39
      fallback: none
  timeoutSeconds: 600
  onFailure: Rollback
