# promtool test rules rules_test.yaml
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
- name: failures are summed over versions, counted once across a change of leader, and resolve
  interval: 1m
  input_series:
  - {series: 'pinion_clusters{pod="a",addon="hello",version="1.0.0",state="Failed"}', values: 0 2 2 2 stale}
  - {series: 'pinion_clusters{pod="a",addon="hello",version="1.1.0",state="Failed"}', values: 0 1 1 1 stale}
  - {series: 'pinion_clusters{pod="b",addon="hello",version="1.0.0",state="Failed"}', values: _x5 2 2 0x5}
  - {series: 'pinion_clusters{pod="b",addon="hello",version="1.1.0",state="Failed"}', values: _x5 1 1 0x5}
  - {series: 'pinion_clusters{pod="a",addon="dns",version="1.0.0",state="Succeeded"}', values: 9x10}
  alert_rule_test:
  - {eval_time: 0m, alertname: PinionPinFailed}
  - eval_time: 1m
    alertname: PinionPinFailed
    exp_alerts: &failed
    - exp_labels: {addon: hello, severity: warning}
      exp_annotations:
        summary: An add-on failed to reach its version.
        description: hello has failed on 3 of its clusters. See 'pinion status hello'.
  - {eval_time: 4m, alertname: PinionPinFailed, exp_alerts: *failed}
  - {eval_time: 5m, alertname: PinionPinFailed, exp_alerts: *failed}
  - {eval_time: 7m, alertname: PinionPinFailed}

- name: a failed recovery is critical at once
  interval: 1m
  input_series:
  - {series: 'pinion_pins_recovery_failed{addon="hello"}', values: 0 1 0}
  alert_rule_test:
  - {eval_time: 0m, alertname: PinionRecoveryFailed}
  - eval_time: 1m
    alertname: PinionRecoveryFailed
    exp_alerts:
    - exp_labels: {addon: hello, severity: critical}
      exp_annotations:
        summary: An add-on could not be rolled back, and may be down.
        description: hello could not be rolled back on 1 of its clusters. See 'pinion status hello'.
  - {eval_time: 2m, alertname: PinionRecoveryFailed}

- name: a step mutes until it ends or is overdue, and is then stuck
  interval: 1m
  input_series:
  - {series: 'pinion_step_deadline_timestamp_seconds{cluster="edge-1",addon="hello"}', values: 600x20}
  - {series: 'pinion_step_deadline_timestamp_seconds{cluster="edge-2",addon="hello"}', values: 600x3 stale}
  alert_rule_test:
  - eval_time: 9m
    alertname: PinionStepInProgress
    exp_alerts:
    - exp_labels: {cluster: edge-1, addon: hello, severity: none}
      exp_annotations:
        summary: An add-on is changing, so its cluster's expected alerts are muted.
        description: hello is changing on edge-1.
  - {eval_time: 11m, alertname: PinionStepInProgress}
  - {eval_time: 15m, alertname: PinionStepStuck}
  - eval_time: 16m
    alertname: PinionStepStuck
    exp_alerts:
    - exp_labels: {cluster: edge-1, addon: hello, severity: warning}
      exp_annotations:
        summary: A step has outlasted its timeout without ending.
        description: hello on edge-1 is 6m 0s overdue. See 'pinion info edge-1' and the agent's log.

- name: a wait is judged by what ends it, and a stream of short waits is not stuck
  interval: 1m
  input_series:
  - {series: 'pinion_pins_waiting_since_timestamp_seconds{addon="hello",reason="Diverged",waits_for="person"}', values: 0x70}
  - {series: 'pinion_pins_waiting_since_timestamp_seconds{addon="hello",reason="RegistryUnavailable",waits_for="system"}', values: 0x70}
  - {series: 'pinion_pins_waiting_since_timestamp_seconds{addon="hello",reason="PullingChart",waits_for="system"}', values: 0+60x70}
  - {series: 'pinion_pins_waiting_since_timestamp_seconds{addon="hello",reason="OutsideWindow",waits_for="turn"}', values: 0x70}
  alert_rule_test:
  - {eval_time: 15m, alertname: PinionPinNeedsPerson}
  - eval_time: 16m
    alertname: PinionPinNeedsPerson
    exp_alerts:
    - exp_labels: {addon: hello, reason: Diverged, severity: warning}
      exp_annotations:
        summary: A pin goes no further until someone acts.
        description: hello has waited 16m 0s with Diverged. See 'pinion status hello'.
  - {eval_time: 60m, alertname: PinionWaitStuck}
  - eval_time: 61m
    alertname: PinionWaitStuck
    exp_alerts:
    - exp_labels: {addon: hello, reason: RegistryUnavailable, severity: warning}
      exp_annotations:
        summary: A wait that should pass by itself has not.
        description: hello has waited 1h 1m 0s with RegistryUnavailable. See 'pinion status hello'.

- name: a short silence passes, and a long one outlasts a change of leader
  interval: 1m
  input_series:
  - {series: 'pinion_agents_silent{pod="a"}', values: 1x4 0x4 2x4 stale}
  - {series: 'pinion_agents_silent{pod="b"}', values: _x16 2x9}
  alert_rule_test:
  - {eval_time: 4m, alertname: PinionAgentSilent}
  - {eval_time: 19m, alertname: PinionAgentSilent}
  - eval_time: 20m
    alertname: PinionAgentSilent
    exp_alerts:
    - exp_labels: {severity: warning}
      exp_annotations:
        summary: The hub does not hear from some clusters.
        description: The agent is silent on 2 of the clusters. See 'pinion status'.

- name: a halted rollout is named until it is followed up
  interval: 1m
  input_series:
  - {series: 'pinion_rollout_halted{rollout="hello-1.1.0",reason="TooManyFailures"}', values: 1x3 stale}
  alert_rule_test:
  - eval_time: 1m
    alertname: PinionRolloutHalted
    exp_alerts:
    - exp_labels: {rollout: hello-1.1.0, reason: TooManyFailures, severity: warning}
      exp_annotations:
        summary: A rollout has stopped short.
        description: hello-1.1.0 has halted with TooManyFailures. See 'pinion rollout status hello-1.1.0'.
  - {eval_time: 6m, alertname: PinionRolloutHalted}

- name: a wait for a turn is stranded only once no rollout runs
  interval: 1m
  input_series:
  - {series: 'pinion_pins_waiting{addon="hello",reason="WaitingForRollout",waits_for="turn"}', values: 3x200}
  - {series: 'pinion_rollouts{state="Running"}', values: 1x99 0x100}
  - {series: 'pinion_rollouts{state="Finished"}', values: 1x200}
  alert_rule_test:
  - {eval_time: 170m, alertname: PinionPinStranded}
  - eval_time: 180m
    alertname: PinionPinStranded
    exp_alerts:
    - exp_labels: {addon: hello, severity: warning}
      exp_annotations:
        summary: A pin waits for its turn in a rollout that has ended.
        description: hello waits on 3 of its clusters, and no rollout runs. See 'pinion status hello'.

- name: a rollout that waits for Git is stuck unless its clusters move
  interval: 1m
  input_series:
  - {series: 'pinion_rollout_info{rollout="still",state="Running",reason="WaitingForGit"}', values: 1x70}
  - {series: 'pinion_rollout_clusters{rollout="still",state="Succeeded"}', values: 4x70}
  - {series: 'pinion_rollout_info{rollout="moving",state="Running",reason="WaitingForGit"}', values: 1x70}
  - {series: 'pinion_rollout_clusters{rollout="moving",state="Succeeded"}', values: 4x30 5x40}
  - {series: 'pinion_rollout_info{rollout="ended",state="Finished",reason="Aborted"}', values: 1x70}
  alert_rule_test:
  - {eval_time: 59m, alertname: PinionRolloutStuck}
  - eval_time: 61m
    alertname: PinionRolloutStuck
    exp_alerts:
    - exp_labels: {rollout: still, reason: WaitingForGit, severity: warning}
      exp_annotations:
        summary: A rollout has made no progress while it waits for Git, or to end.
        description: still has stood still for an hour with WaitingForGit. See 'pinion rollout status still'.

- name: a standby alone is no hub
  interval: 1m
  input_series:
  - {series: 'pinion_leader{pod="a"}', values: 1x9 stale}
  - {series: 'pinion_leader{pod="b"}', values: 0x20}
  alert_rule_test:
  - {eval_time: 14m, alertname: PinionHubDown}
  - eval_time: 15m
    alertname: PinionHubDown
    exp_alerts:
    - exp_labels: {severity: critical}
      exp_annotations:
        summary: No replica of Pinion's hub leads, or none can be scraped.
        description: No other alert of Pinion's can fire. Check the pods of pinion-hub, and their targets in Prometheus.

- name: a profile is unusable, and its failed rollout has an alert of its own
  interval: 1m
  input_series:
  - {series: 'pinion_profile_info{profile="stores",reason="SecretUnusable"}', values: 1x20}
  - {series: 'pinion_profile_info{profile="depots",reason="RolloutFailed"}', values: 1x20}
  alert_rule_test:
  - {eval_time: 14m, alertname: PinionProfileUnusable}
  - eval_time: 16m
    alertname: PinionProfileUnusable
    exp_alerts:
    - exp_labels: {profile: stores, reason: SecretUnusable, severity: warning}
      exp_annotations:
        summary: A profile cannot be rolled out as it is.
        description: stores is stalled with SecretUnusable. See 'kubectl describe addonprofile stores'.

- name: a cluster lacks add-ons, unless someone removed them, or it waits for a window or a rollout
  interval: 1m
  input_series:
  - {series: 'pinion_profile_missing_clusters{profile="stores",reason="ExpressionFailed",waits_for="person"}', values: 2x70}
  - {series: 'pinion_profile_missing_clusters{profile="stores",reason="Removed",waits_for="system"}', values: 1x70}
  - {series: 'pinion_profile_missing_clusters{profile="stores",reason="Excluded",waits_for="turn"}', values: 1x70}
  - {series: 'pinion_profile_missing_clusters{profile="depots",reason="Missing",waits_for="system"}', values: 9x70}
  - {series: 'pinion_profile_info{profile="depots",reason="RollingOut"}', values: 1x70}
  alert_rule_test:
  - {eval_time: 59m, alertname: PinionClusterLacksAddOns}
  - eval_time: 61m
    alertname: PinionClusterLacksAddOns
    exp_alerts:
    - exp_labels: {profile: stores, reason: ExpressionFailed, severity: warning}
      exp_annotations:
        summary: A cluster has not been given its profile's add-ons.
        description: 2 of the clusters of stores lack a pin, with ExpressionFailed. See 'pinion status'.
