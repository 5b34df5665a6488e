# The cluster is named after the Helm release.
kubernetesVersion: v1.36.0
# docker, or inMemory for machines that are only simulated.
backend: docker
# The machines' image, whose tag is kubernetesVersion.
nodeImage: kindest/node
podCIDR: 192.168.0.0/16
serviceCIDR: 10.96.0.0/12

controlPlane:
  replicas: 3

workers:
  replicas: 2
  # With min and max, as in {min: 2, max: 10}, the cluster autoscaler sets the number, and replicas is not used.
  autoscaler: {}
  maxPods: 110
