# Pinion's alerts: a rule file for Prometheus, and the spec of the chart's PrometheusRule.
#
# Only the hub's leader reports. last_over_time bridges the gap when another
# replica takes over, and max counts the two of them once.
groups:
- name: pinion
  rules:
  - alert: PinionPinFailed
    expr: sum by (addon) (max by (addon, version) (last_over_time(pinion_clusters{state="Failed"}[2m]))) > 0
    labels: {severity: warning}
    annotations:
      summary: An add-on failed to reach its version.
      description: "{{ $labels.addon }} has failed on {{ $value }} of its clusters. See 'pinion status {{ $labels.addon }}'."

  - alert: PinionRecoveryFailed
    expr: max by (addon) (last_over_time(pinion_pins_recovery_failed[2m])) > 0
    labels: {severity: critical}
    annotations:
      summary: An add-on could not be rolled back, and may be down.
      description: "{{ $labels.addon }} could not be rolled back on {{ $value }} of its clusters. See 'pinion status {{ $labels.addon }}'."

  - alert: PinionStepStuck
    expr: time() - max by (cluster, addon) (last_over_time(pinion_step_deadline_timestamp_seconds[2m])) > 5 * 60
    labels: {severity: warning}
    annotations:
      summary: A step has outlasted its timeout without ending.
      description: "{{ $labels.addon }} on {{ $labels.cluster }} is {{ $value | humanizeDuration }} overdue. See 'pinion info {{ $labels.cluster }}' and the agent's log."

  - alert: PinionPinNeedsPerson
    expr: time() - min by (addon, reason) (last_over_time(pinion_pins_waiting_since_timestamp_seconds{waits_for="person"}[2m])) > 15 * 60
    labels: {severity: warning}
    annotations:
      summary: A pin goes no further until someone acts.
      description: "{{ $labels.addon }} has waited {{ $value | humanizeDuration }} with {{ $labels.reason }}. See 'pinion status {{ $labels.addon }}'."

  - alert: PinionWaitStuck
    expr: time() - min by (addon, reason) (last_over_time(pinion_pins_waiting_since_timestamp_seconds{waits_for="system"}[2m])) > 60 * 60
    labels: {severity: warning}
    annotations:
      summary: A wait that should pass by itself has not.
      description: "{{ $labels.addon }} has waited {{ $value | humanizeDuration }} with {{ $labels.reason }}. See 'pinion status {{ $labels.addon }}'."

  # A version that a rollout has withdrawn waits for an hour by design.
  - alert: PinionPinStranded
    expr: |
      max by (addon) (last_over_time(pinion_pins_waiting{reason="WaitingForRollout"}[2m])) > 0
      unless on () max(last_over_time(pinion_rollouts{state=~"Checking|Running|Paused"}[2m])) > 0
    for: 75m
    labels: {severity: warning}
    annotations:
      summary: A pin waits for its turn in a rollout that has ended.
      description: "{{ $labels.addon }} waits on {{ $value }} of its clusters, and no rollout runs. See 'pinion status {{ $labels.addon }}'."

  - alert: PinionAgentSilent
    expr: max(last_over_time(pinion_agents_silent[2m])) > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: The hub does not hear from some clusters.
      description: "The agent is silent on {{ $value }} of the clusters. See 'pinion status'."

  - alert: PinionRolloutHalted
    expr: max by (rollout, reason) (last_over_time(pinion_rollout_halted[2m])) > 0
    labels: {severity: warning}
    annotations:
      summary: A rollout has stopped short.
      description: "{{ $labels.rollout }} has halted with {{ $labels.reason }}. See 'pinion rollout status {{ $labels.rollout }}'."

  - alert: PinionRolloutStuck
    expr: |
      max by (rollout, reason) (last_over_time(pinion_rollout_info{state!="Finished",reason=~"WaitingForGit|GitUnavailable|Aborted|TooManyFailures"}[2m]))
      unless on (rollout) changes(pinion_rollout_clusters[2m]) > 0
    for: 1h
    labels: {severity: warning}
    annotations:
      summary: A rollout has made no progress while it waits for Git, or to end.
      description: "{{ $labels.rollout }} has stood still for an hour with {{ $labels.reason }}. See 'pinion rollout status {{ $labels.rollout }}'."

  - alert: PinionProfileUnusable
    expr: max by (profile, reason) (last_over_time(pinion_profile_info{reason=~"InvalidProfile|SecretUnusable"}[2m]))
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: A profile cannot be rolled out as it is.
      description: "{{ $labels.profile }} is stalled with {{ $labels.reason }}. See 'kubectl describe addonprofile {{ $labels.profile }}'."

  - alert: PinionClusterLacksAddOns
    expr: |
      max by (profile, reason) (last_over_time(pinion_profile_missing_clusters{reason!="Removed",waits_for!="turn"}[2m])) > 0
      unless on (profile) last_over_time(pinion_profile_info{reason="RollingOut"}[2m])
    for: 1h
    labels: {severity: warning}
    annotations:
      summary: A cluster has not been given its profile's add-ons.
      description: "{{ $value }} of the clusters of {{ $labels.profile }} lack a pin, with {{ $labels.reason }}. See 'pinion status'."

  - alert: PinionHubDown
    expr: absent(pinion_leader == 1)
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: No replica of Pinion's hub leads, or none can be scraped.
      description: No other alert of Pinion's can fire. Check the pods of pinion-hub, and their targets in Prometheus.

  # For Alertmanager's inhibition rule, and not for people. It lasts up to two
  # minutes longer than the step, while the cluster's own alerts settle.
  - alert: PinionStepInProgress
    expr: max by (cluster, addon) (last_over_time(pinion_step_deadline_timestamp_seconds[2m])) > time()
    labels: {severity: none}
    annotations:
      summary: An add-on is changing, so its cluster's expected alerts are muted.
      description: "{{ $labels.addon }} is changing on {{ $labels.cluster }}."
