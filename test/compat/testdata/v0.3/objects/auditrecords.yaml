# A pin that was restored from a backup, failed an upgrade and was deleted, and whose record was restored in turn.
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AuditRecord
metadata:
  namespace: edge-3
  name: 4f1d8b62-a093-47c5-9e2b-5d70c3a6e918
  labels: {lifecycle.open-cluster-management.io/deleted-at: "1820044800"}
spec:
  kind: AddOnPin
  name: hello
  cluster: edge-3
  addOns: [hello]
  acts:
  - {at: "2027-08-20T09:12:44.081533Z", action: Held, by: admin, detail: tenant not ready, unverified: true}
  - {at: "2027-08-25T11:00:07.660214Z", action: Restored, by: admin}
  history:
  - attempt: d07b3e59a1c4-4
    operation: Upgrade
    fromVersion: 2.0.0
    toVersion: 2.1.0
    state: Failed
    reason: TimedOut
    message: "Deployment hello/hello: 1 of 2 new replicas ready"
    orderedAt: "2027-09-01T07:00:00.318420Z"
    startedAt: "2027-09-01T07:00:02Z"
    completedAt: "2027-09-01T07:15:02Z"
    recordedAt: "2027-09-01T07:15:02.118204Z"
    requestedBy: AddOnRollout retail-3
    profile: {name: retail, revision: 3}
    override: a fix that cannot wait
    changed: [profile.secrets]
    recovery:
      toVersion: 2.0.0
      state: Failed
      message: "Deployment hello/hello: 0 of 2 new replicas ready"
      startedAt: "2027-09-01T07:15:02Z"
      completedAt: "2027-09-01T07:30:02Z"
      recordedAt: "2027-09-01T07:30:02.093517Z"
  deletion: {at: "2027-09-04T08:00:00.402761Z", action: Deleted, by: admin, detail: Uninstall, unverified: true}
---
# A schedule that still exists.
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AuditRecord
metadata: {namespace: pinion-system, name: 8c2e6a14-d7f9-4053-b1a8-3e94f60d27c5}
spec:
  kind: MaintenanceSchedule
  name: nights
  generation: 1
  acts:
  - {at: "2027-08-01T10:00:00.512096Z", action: Created, by: admin}
---
# The pin of a workload cluster.
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AuditRecord
metadata: {namespace: edge-1, name: e31b7d09-48c6-4a2f-95d1-c8f20a6b3e74}
spec:
  kind: AddOnPin
  name: workload.depot
  cluster: edge-1
  addOns: [workload.depot]
  history:
  - attempt: 2a8f5c71e0d3-1
    operation: Install
    toVersion: 1.4.0
    state: Succeeded
    workloadCluster: {namespace: workload, name: depot, id: b94e1c37-02a5-4d86-8f7b-3a6d5e90c142, platform: AWS, region: eu-west-1, kubernetesVersion: v1.34.3}
