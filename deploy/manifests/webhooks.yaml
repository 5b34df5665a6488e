apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: pinion
webhooks:
- name: addonpins.lifecycle.open-cluster-management.io
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Fail
  clientConfig:
    service: {namespace: pinion-system, name: pinion-hub, path: /mutate-addonpin}
  rules:
  - apiGroups: [lifecycle.open-cluster-management.io]
    apiVersions: [v1alpha1]
    resources: [addonpins]
    operations: [CREATE, UPDATE]
  # Finalizers and owners can be edited while the hub is down.
  matchConditions:
  - name: request-changes
    expression: >-
      request.operation != 'UPDATE' || object.?spec != oldObject.?spec ||
      object.metadata.?annotations != oldObject.metadata.?annotations ||
      object.metadata.?labels != oldObject.metadata.?labels
- name: addonreleases.lifecycle.open-cluster-management.io
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Fail
  clientConfig:
    service: {namespace: pinion-system, name: pinion-hub, path: /mutate-addonrelease}
  rules:
  - apiGroups: [lifecycle.open-cluster-management.io]
    apiVersions: [v1alpha1]
    resources: [addonreleases]
    operations: [CREATE, UPDATE]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: pinion
webhooks:
- name: addonpins.lifecycle.open-cluster-management.io
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Fail
  clientConfig:
    service: {namespace: pinion-system, name: pinion-hub, path: /validate-addonpin}
  rules:
  - apiGroups: [lifecycle.open-cluster-management.io]
    apiVersions: [v1alpha1]
    resources: [addonpins]
    operations: [CREATE, UPDATE]
  # Finalizers and owners can be edited while the hub is down.
  matchConditions:
  - name: request-changes
    expression: >-
      request.operation != 'UPDATE' || object.?spec != oldObject.?spec ||
      object.metadata.?annotations != oldObject.metadata.?annotations ||
      object.metadata.?labels != oldObject.metadata.?labels
- name: addonreleases.lifecycle.open-cluster-management.io
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Fail
  clientConfig:
    service: {namespace: pinion-system, name: pinion-hub, path: /validate-addonrelease}
  rules:
  - apiGroups: [lifecycle.open-cluster-management.io]
    apiVersions: [v1alpha1]
    resources: [addonreleases]
    operations: [CREATE, UPDATE, DELETE]
