# Offers the chart in this folder as a version of the template, for any number of workload clusters.
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnRelease
metadata:
  name: workload-cluster-1.0.0
spec:
  addOn: workload-cluster
  version: "1.0.0"
  helm:
    # Replace this with your chart's address. The hub adds its digest.
    chart: oci://registry.example/charts/workload-cluster
    # Each pin named workload-cluster.NAME is the workload cluster NAME.
    allowInstances: true
  # A control plane cannot go back.
  onFailure: Hold
  # Pinion asks these only about a status whose observedGeneration is current.
  # Without a failureMessage, the message is made of the object's conditions.
  healthChecks:
  - apiVersion: cluster.x-k8s.io/v1beta2
    kind: Cluster
    succeeded: >-
      self.status.conditions.exists(c,
      c.type == 'Available' && c.status == 'True' && c.observedGeneration == self.metadata.generation)
    failed: has(self.status.deprecated.v1beta1.failureMessage)
    message: self.status.deprecated.v1beta1.failureMessage
  - apiVersion: controlplane.cluster.x-k8s.io/v1beta2
    kind: KubeadmControlPlane
    succeeded: >-
      self.status.version == self.spec.version &&
      [self.status.replicas, self.status.upToDateReplicas, self.status.availableReplicas].all(n, n == self.spec.replicas) &&
      self.status.conditions.exists(c,
      c.type == 'Available' && c.status == 'True' && c.observedGeneration == self.metadata.generation) &&
      self.status.conditions.exists(c,
      c.type == 'RollingOut' && c.status == 'False' && c.observedGeneration == self.metadata.generation)
    failed: has(self.status.deprecated.v1beta1.failureMessage)
    message: self.status.deprecated.v1beta1.failureMessage
  # Just after a change, a MachineDeployment's counts and conditions still say that it is up to date, although
  # they are stamped with the new generation. Only its versions and the deprecated updatedReplicas tell at once.
  - apiVersion: cluster.x-k8s.io/v1beta2
    kind: MachineDeployment
    succeeded: >-
      self.status.?deprecated.v1beta1.updatedReplicas.orValue(self.spec.replicas) == self.spec.replicas &&
      self.status.?versions.orValue([]).all(v, v.version == self.spec.template.spec.version) &&
      ['replicas', 'upToDateReplicas', 'availableReplicas'].all(n, self.status[?n].orValue(0) == self.spec.replicas) &&
      self.status.conditions.exists(c,
      c.type == 'RollingOut' && c.status == 'False' && c.observedGeneration == self.metadata.generation)
    failed: self.status.phase == 'Failed'
