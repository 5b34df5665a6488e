# Mutes a cluster's expected alerts while Pinion changes an add-on there. Merge
# the child route, its receiver and the inhibition into your own configuration.
route:
  receiver: default
  routes:
  - matchers: [alertname="PinionStepInProgress"]
    receiver: nobody

receivers:
- name: default
- name: nobody

inhibit_rules:
- source_matchers: [alertname="PinionStepInProgress"]
  # What replacing pods and draining nodes sets off. Nothing critical is muted.
  target_matchers:
  - alertname=~"KubePodNotReady|KubeContainerWaiting|Kube(Deployment|StatefulSet)(Replicas|Generation)Mismatch|KubeStatefulSetUpdateNotRolledOut|KubeDaemonSet(RolloutStuck|NotScheduled|MisScheduled)|KubePdbNotEnoughHealthyPods|TargetDown"
  - severity!="critical"
  # The label must hold the name of the ManagedCluster.
  equal: [cluster]
