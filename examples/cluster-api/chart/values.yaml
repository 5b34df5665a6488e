# The cluster is named after the Helm release.
kubernetesVersion: v1.36.0
# The machines' image, whose tag is kubernetesVersion.
nodeImage: kindest/node
podCIDR: 192.168.0.0/16
serviceCIDR: 10.96.0.0/12

controlPlane:
  replicas: 3

workers:
  # null leaves the number to the cluster autoscaler.
  replicas: 2
  maxPods: 110
