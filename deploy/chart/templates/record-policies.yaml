# These policies guard the parts of the record that no webhook does. The API server enforces them, also while the hub is down.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: pinion-schedule-authors
  labels: {{- include "pinion.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [lifecycle.open-cluster-management.io]
      apiVersions: ["*"]
      resources: [maintenanceschedules]
      operations: [CREATE, UPDATE]
  variables:
  - name: before
    expression: >-
      oldObject == null ? '' : oldObject.metadata.?annotations[?'lifecycle.open-cluster-management.io/edited-by'].orValue('')
  - name: after
    expression: object.metadata.?annotations[?'lifecycle.open-cluster-management.io/edited-by'].orValue('')
  - name: specChanges
    expression: oldObject == null || object.metadata.generation != oldObject.metadata.generation
  validations:
  # A value that stays names an earlier generation, so nobody takes it for this one's author.
  - expression: >-
      variables.after == variables.before || (variables.specChanges &&
        variables.after in ['', string(object.metadata.generation) + ' ' + request.userInfo.username])
    reason: Forbidden
    message: >-
      the annotation lifecycle.open-cluster-management.io/edited-by says who wrote this schedule, so it can name only you,
      and only with an edit of the spec. Leave it as it is, or out of a new schedule
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: pinion-pin-history
  labels: {{- include "pinion.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [lifecycle.open-cluster-management.io]
      apiVersions: ["*"]
      resources: [addonpins/status]
      operations: [UPDATE]
  matchConditions: {{- include "pinion.notTheHub" . | nindent 2 }}
  validations:
  # A tool that restores a status does so at once, when the hub has ordered one request at most. What it brings is older than the pin.
  - expression: >-
      object.?status.?history == oldObject.?status.?history ||
      ({{ include "pinion.isRestored" . }} && object.metadata.generation == 1 && size(oldObject.?status.?history.orValue([])) <= 1 &&
        object.?status.?history.orValue([]).all(entry, !has(entry.orderedAt) || timestamp(entry.orderedAt) < timestamp(object.metadata.creationTimestamp)))
    reason: Forbidden
    message: a pin's history is the record of who asked for what, so only the hub may write it
  - expression: object.?status.?lastGoodTarget == oldObject.?status.?lastGoodTarget || {{ include "pinion.isRestored" . }}
    reason: Forbidden
    message: a pin's history says how each request differs from its last good target, so only the hub may write it
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: pinion-rollout-results
  labels: {{- include "pinion.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [lifecycle.open-cluster-management.io]
      apiVersions: ["*"]
      resources: [addonrollouts/status]
      operations: [UPDATE]
  matchConditions: {{- include "pinion.notTheHub" . | nindent 2 }}
  validations:
  - expression: >-
      (object.?status.?requestedBy == oldObject.?status.?requestedBy && object.?status.?outcome == oldObject.?status.?outcome &&
        object.?status.?finishedAt == oldObject.?status.?finishedAt && object.?status.?clusters == oldObject.?status.?clusters &&
        object.?status.?state == oldObject.?status.?state && object.?status.?profile == oldObject.?status.?profile) ||
      {{ include "pinion.isRestored" . }}
    reason: Forbidden
    message: who asked for a rollout and how it ended are its record, so only the hub may write them
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: pinion-audit-records
  labels: {{- include "pinion.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [lifecycle.open-cluster-management.io]
      apiVersions: ["*"]
      resources: [auditrecords]
      operations: [CREATE, UPDATE, DELETE]
  matchConditions: {{- include "pinion.notTheHub" . | nindent 2 }}
  validations:
  # A finalizer would keep a record from retention. Velero updates the managed fields of what it has restored.
  - expression: >-
      request.operation == 'CREATE' ? {{ include "pinion.isRestored" . }} && !has(object.metadata.finalizers) :
      request.operation == 'DELETE' ? namespaceObject.status.phase == 'Terminating' :
      object.spec == oldObject.spec && object.metadata.?labels == oldObject.metadata.?labels &&
        object.metadata.?annotations == oldObject.metadata.?annotations && object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
    reason: Forbidden
    message: only the hub may write or delete an AuditRecord. One from a backup must be marked as restored, and have no finalizer
{{- range list "pinion-schedule-authors" "pinion-pin-history" "pinion-rollout-results" "pinion-audit-records" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ . }}
  labels: {{- include "pinion.labels" $ | nindent 4 }}
spec:
  policyName: {{ . }}
  validationActions: [Deny]
{{- end }}
