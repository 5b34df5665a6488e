apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {{- include "pinion.webhookMetadata" . | nindent 2 }}
webhooks:
- name: addonpins.lifecycle.open-cluster-management.io
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Fail
  clientConfig:
    service: {namespace: {{ quote .Release.Namespace }}, name: pinion-hub, path: /mutate-addonpin}
  rules:
  - apiGroups: [lifecycle.open-cluster-management.io]
    apiVersions: [v1alpha1]
    resources: [addonpins]
    operations: [CREATE, UPDATE]
  matchConditions: {{- include "pinion.pinConditions" . | nindent 2 }}
- name: addonreleases.lifecycle.open-cluster-management.io
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Fail
  clientConfig:
    service: {namespace: {{ quote .Release.Namespace }}, name: pinion-hub, path: /mutate-addonrelease}
  rules:
  - apiGroups: [lifecycle.open-cluster-management.io]
    apiVersions: [v1alpha1]
    resources: [addonreleases]
    operations: [CREATE, UPDATE]
  matchConditions: {{- include "pinion.editConditions" . | nindent 2 }}
- name: addonrollouts.lifecycle.open-cluster-management.io
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Fail
  clientConfig:
    service: {namespace: {{ quote .Release.Namespace }}, name: pinion-hub, path: /mutate-addonrollout}
  rules:
  - apiGroups: [lifecycle.open-cluster-management.io]
    apiVersions: [v1alpha1]
    resources: [addonrollouts]
    operations: [CREATE, UPDATE]
- name: addonprofiles.lifecycle.open-cluster-management.io
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Fail
  clientConfig:
    service: {namespace: {{ quote .Release.Namespace }}, name: pinion-hub, path: /mutate-addonprofile}
  rules:
  - apiGroups: [lifecycle.open-cluster-management.io]
    apiVersions: [v1alpha1]
    resources: [addonprofiles]
    operations: [CREATE, UPDATE]
  matchConditions: {{- include "pinion.editConditions" . | nindent 2 }}
# While the hub is down, the policy pinion-schedule-authors alone guards who is named as a schedule's author.
- name: maintenanceschedules.lifecycle.open-cluster-management.io
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Ignore
  timeoutSeconds: 3
  clientConfig:
    service: {namespace: {{ quote .Release.Namespace }}, name: pinion-hub, path: /mutate-maintenanceschedule}
  rules:
  - apiGroups: [lifecycle.open-cluster-management.io]
    apiVersions: [v1alpha1]
    resources: [maintenanceschedules]
    operations: [CREATE, UPDATE]
# Those on OCM's own kinds fail open.
- name: managedclusteraddons.lifecycle.open-cluster-management.io
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Ignore
  timeoutSeconds: 3
  clientConfig:
    service: {namespace: {{ quote .Release.Namespace }}, name: pinion-hub, path: /mutate-managedclusteraddon}
  rules:
  - apiGroups: [addon.open-cluster-management.io]
    apiVersions: ["*"]
    resources: [managedclusteraddons]
    operations: [CREATE]
- name: manifestworks.lifecycle.open-cluster-management.io
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Ignore
  timeoutSeconds: 3
  clientConfig:
    service: {namespace: {{ quote .Release.Namespace }}, name: pinion-hub, path: /mutate-manifestwork}
  rules:
  - apiGroups: [work.open-cluster-management.io]
    apiVersions: [v1]
    resources: [manifestworks]
    operations: [CREATE, UPDATE]
  objectSelector:
    matchExpressions:
    - {key: open-cluster-management.io/addon-name, operator: Exists}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {{- include "pinion.webhookMetadata" . | nindent 2 }}
webhooks:
- name: addonpins.lifecycle.open-cluster-management.io
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Fail
  clientConfig:
    service: {namespace: {{ quote .Release.Namespace }}, name: pinion-hub, path: /validate-addonpin}
  rules:
  - apiGroups: [lifecycle.open-cluster-management.io]
    apiVersions: [v1alpha1]
    resources: [addonpins]
    operations: [CREATE, UPDATE]
  matchConditions: {{- include "pinion.pinConditions" . | nindent 2 }}
- name: addonreleases.lifecycle.open-cluster-management.io
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Fail
  clientConfig:
    service: {namespace: {{ quote .Release.Namespace }}, name: pinion-hub, path: /validate-addonrelease}
  rules:
  - apiGroups: [lifecycle.open-cluster-management.io]
    apiVersions: [v1alpha1]
    resources: [addonreleases]
    operations: [CREATE, UPDATE, DELETE]
  matchConditions: {{- include "pinion.editConditions" . | nindent 2 }}
- name: configs.lifecycle.open-cluster-management.io
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Ignore
  timeoutSeconds: 3
  clientConfig:
    service: {namespace: {{ quote .Release.Namespace }}, name: pinion-hub, path: /validate-config}
  rules:
  - apiGroups: [addon.open-cluster-management.io]
    apiVersions: ["*"]
    resources: [addontemplates, addondeploymentconfigs]
    operations: [UPDATE, DELETE]
# The hub creates catalogs itself, and reports a faulty one on the pins that it holds back.
- name: addoncatalogs.lifecycle.open-cluster-management.io
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Ignore
  clientConfig:
    service: {namespace: {{ quote .Release.Namespace }}, name: pinion-hub, path: /validate-addoncatalog}
  rules:
  - apiGroups: [lifecycle.open-cluster-management.io]
    apiVersions: [v1alpha1]
    resources: [addoncatalogs]
    operations: [CREATE, UPDATE]
- name: chartmirrors.lifecycle.open-cluster-management.io
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Fail
  clientConfig:
    service: {namespace: {{ quote .Release.Namespace }}, name: pinion-hub, path: /validate-chartmirror}
  rules:
  - apiGroups: [lifecycle.open-cluster-management.io]
    apiVersions: [v1alpha1]
    resources: [chartmirrors]
    operations: [CREATE, UPDATE]
# A cluster can be frozen while the hub is down, and a faulty schedule only holds its clusters.
- name: maintenanceschedules.lifecycle.open-cluster-management.io
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Ignore
  clientConfig:
    service: {namespace: {{ quote .Release.Namespace }}, name: pinion-hub, path: /validate-maintenanceschedule}
  rules:
  - apiGroups: [lifecycle.open-cluster-management.io]
    apiVersions: [v1alpha1]
    resources: [maintenanceschedules]
    operations: [CREATE, UPDATE]
- name: addonrollouts.lifecycle.open-cluster-management.io
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Fail
  clientConfig:
    service: {namespace: {{ quote .Release.Namespace }}, name: pinion-hub, path: /validate-addonrollout}
  rules:
  - apiGroups: [lifecycle.open-cluster-management.io]
    apiVersions: [v1alpha1]
    resources: [addonrollouts]
    operations: [CREATE, UPDATE]
- name: addonprofiles.lifecycle.open-cluster-management.io
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Fail
  clientConfig:
    service: {namespace: {{ quote .Release.Namespace }}, name: pinion-hub, path: /validate-addonprofile}
  rules:
  - apiGroups: [lifecycle.open-cluster-management.io]
    apiVersions: [v1alpha1]
    resources: [addonprofiles]
    operations: [CREATE, UPDATE]
  matchConditions: {{- include "pinion.editConditions" . | nindent 2 }}
# It keeps an object's record, and refuses nothing.
- name: deletions.lifecycle.open-cluster-management.io
  admissionReviewVersions: [v1]
  sideEffects: NoneOnDryRun
  failurePolicy: Ignore
  timeoutSeconds: 5
  clientConfig:
    service: {namespace: {{ quote .Release.Namespace }}, name: pinion-hub, path: /record-deletion}
  rules:
  - apiGroups: [lifecycle.open-cluster-management.io]
    apiVersions: [v1alpha1]
    resources: [addonpins, addonreleases, addonprofiles, addonrollouts, maintenanceschedules]
    operations: [DELETE]
  matchConditions: {{- include "pinion.notTheHub" . | nindent 2 }}
