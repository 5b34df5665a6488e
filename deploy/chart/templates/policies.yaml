# The hub sends a profile's Secrets to the clusters that its labels select, sealed to the key on each
# cluster's Lease. These policies guard both. The API server enforces them, also while the hub is down.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: pinion-cluster-labels
  labels: {{- include "pinion.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    # A write of the status cannot change labels. Acceptance makes no difference, since a cluster can unset its own.
    resourceRules:
    - apiGroups: [cluster.open-cluster-management.io]
      apiVersions: ["*"]
      resources: [managedclusters]
      operations: [UPDATE]
  matchConditions:
  - name: labels-change
    expression: object.metadata.?labels != oldObject.metadata.?labels
  variables:
  - name: before
    expression: oldObject.metadata.?labels.orValue({})
  - name: after
    expression: object.metadata.?labels.orValue({})
  - name: changed
    expression: >-
      variables.before.filter(key, !(key in variables.after)) +
      variables.after.filter(key, !(key in variables.before) || variables.before[key] != variables.after[key])
  # OCM's own webhook puts a cluster that has no set into the default one, whoever writes.
  - name: guarded
    expression: >-
      variables.changed.filter(key, !(string(key) in {{ toJson .Values.clusterWritableLabels }}) &&
        !(key == 'cluster.open-cluster-management.io/clusterset' &&
          variables.before[?key].orValue('') == '' && variables.after[?key].orValue('') == 'default'))
  # A klusterlet or an add-on's agent with a certificate, a klusterlet on EKS, or an add-on's agent with a token.
  - name: hasClusterIdentity
    expression: >-
      request.userInfo.?groups.orValue([]).exists(group, group.startsWith('system:open-cluster-management:') ||
        group == 'open-cluster-management:' + object.metadata.name || group == 'system:serviceaccounts:' + object.metadata.name)
  # Bootstrap credentials, and the gRPC server that writes for klusterlets, can have any name. All of them request certificates.
  - name: mayRegister
    expression: authorizer.group('certificates.k8s.io').resource('certificatesigningrequests').check('create').allowed()
  - name: mayAccept
    expression: >-
      authorizer.group('register.open-cluster-management.io').resource('managedclusters').subresource('accept').name(object.metadata.name).check('update').allowed()
  validations:
  - expression: size(variables.guarded) == 0 || !(variables.hasClusterIdentity || variables.mayRegister) || variables.mayAccept
    reason: Forbidden
    messageExpression: >-
      'labels decide which Secrets a cluster gets, so credentials that a cluster may hold cannot change the label ' + string(variables.guarded[0]) +
      '. Ask someone who may accept the cluster, or list the label in clusterWritableLabels of the Pinion chart'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: pinion-cluster-labels
  labels: {{- include "pinion.labels" . | nindent 4 }}
spec:
  policyName: pinion-cluster-labels
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: pinion-sealing-keys
  labels: {{- include "pinion.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [coordination.k8s.io]
      apiVersions: [v1]
      resources: [leases]
      resourceNames: [pinion-agent]
      operations: [CREATE, UPDATE]
  matchConditions:
  - name: sets-a-recipient
    expression: >-
      object.metadata.?annotations[?'lifecycle.open-cluster-management.io/recipient'].orValue('') != '' && (oldObject == null ||
        object.metadata.annotations['lifecycle.open-cluster-management.io/recipient'] !=
        oldObject.metadata.?annotations[?'lifecycle.open-cluster-management.io/recipient'].orValue(''))
  validations:
  # The roles edit and admin of a namespace may write its Leases.
  - expression: >-
      authorizer.group('lifecycle.open-cluster-management.io').resource('addonorders').subresource('status').namespace(request.namespace).check('update').allowed()
    reason: Forbidden
    message: the hub seals Secrets to the recipient on this Lease, so only the cluster's agent may set it
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: pinion-sealing-keys
  labels: {{- include "pinion.labels" . | nindent 4 }}
spec:
  policyName: pinion-sealing-keys
  validationActions: [Deny]
