# Gives a pod its status when it is new, and again when one of its images changes.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: pod-run
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
    - jq: {key: .metadata.deletionTimestamp, operator: DoesNotExist}
    - jq: {key: .status.phase, operator: In, values: [Pending, Running]}
    - jq:
        key: >-
          [.spec.initContainers[]?.image, .spec.containers[].image] ==
          [.status.initContainerStatuses[]?.image, .status.containerStatuses[]?.image]
          | tostring
        operator: In
        values: ["false"]
  steps:
  - patch:
      subresource: status
      root: status
      type: merge # replaces the conditions, where a strategic merge would keep their old reasons
      template: |
        {{ $podIPs := PodIPsWith .spec.nodeName (or .spec.hostNetwork false) .metadata.uid .metadata.name .metadata.namespace }}
        {{ PodStatus . (NodeIPsWith .spec.nodeName) $podIPs | YAML }}
