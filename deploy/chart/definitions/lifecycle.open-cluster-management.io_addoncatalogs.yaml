---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: addoncatalogs.lifecycle.open-cluster-management.io
spec:
  group: lifecycle.open-cluster-management.io
  names:
    categories:
    - pinion
    kind: AddOnCatalog
    listKind: AddOnCatalogList
    plural: addoncatalogs
    singular: addoncatalog
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.latestVersion
      name: Latest
      type: string
    - jsonPath: .status.clusters.total
      name: Clusters
      type: integer
    - jsonPath: .status.clusters.succeeded
      name: Succeeded
      type: integer
    - jsonPath: .status.clusters.inProgress
      name: In-Progress
      type: integer
    - jsonPath: .status.clusters.pending
      name: Pending
      type: integer
    - jsonPath: .status.clusters.failed
      name: Failed
      type: integer
    - jsonPath: .status.clusters.unreachable
      name: Unreachable
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          AddOnCatalog sums up one add-on across the fleet. It has the add-on's name,
          and the hub creates it when it is missing.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: spec holds the add-on's fleet-wide settings.
            properties:
              hubVersion:
                description: |-
                  hubVersion is the version of the add-on's own hub controller. No cluster
                  may be pinned to a newer one.
                maxLength: 128
                type: string
              maxMinorSkew:
                description: |-
                  maxMinorSkew is how many minor versions behind hubVersion a cluster may be
                  newly pinned. An earlier major version is always too far.
                format: int32
                minimum: 0
                type: integer
              recommended:
                description: recommended gives a version for each range of Kubernetes
                  versions. The first that fits counts.
                items:
                  description: Recommendation is the version to run on some versions
                    of Kubernetes.
                  properties:
                    kubernetesVersion:
                      description: kubernetesVersion is a range, such as "1.31.x".
                        Absent means any.
                      maxLength: 256
                      type: string
                    version:
                      description: version is the add-on's version.
                      maxLength: 128
                      type: string
                  required:
                  - version
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
              rollback:
                description: |-
                  rollback says when a cluster may go to a lower version: Any time (the
                  default), only to its Previous version, or only AfterFailure, which is
                  while its latest request has failed or it is unhealthy.
                enum:
                - Any
                - Previous
                - AfterFailure
                type: string
            type: object
            x-kubernetes-validations:
            - message: 'maxMinorSkew counts from hubVersion: set that too'
              rule: has(self.hubVersion) || !has(self.maxMinorSkew)
          status:
            default:
              observedGeneration: -1
            description: status counts the add-on's clusters by state and by version.
            properties:
              clusters:
                description: clusters counts the pins by state. The parts sum to total.
                properties:
                  failed:
                    description: failed counts the reachable clusters whose latest
                      request failed.
                    format: int32
                    type: integer
                  inProgress:
                    description: inProgress counts the reachable clusters that are
                      changing.
                    format: int32
                    type: integer
                  pending:
                    description: pending counts the reachable clusters whose latest
                      request has not started.
                    format: int32
                    type: integer
                  succeeded:
                    description: succeeded counts the reachable clusters whose latest
                      request succeeded.
                    format: int32
                    type: integer
                  total:
                    description: total is the number of pins.
                    format: int32
                    type: integer
                  unreachable:
                    description: unreachable counts the clusters whose agent is silent,
                      whatever their state.
                    format: int32
                    type: integer
                required:
                - failed
                - inProgress
                - pending
                - succeeded
                - total
                - unreachable
                type: object
              conditions:
                description: |-
                  conditions always include Ready (the spec is met), Reconciling (work goes
                  on unaided) and Stalled (a person must act). A pin also has Available (the
                  add-on is healthy right now) and Reachable (the hub hears from the agent).
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              latestVersion:
                description: |-
                  latestVersion is the highest version that is not deprecated. It is a
                  prerelease only if there is nothing else.
                maxLength: 128
                type: string
              observedGeneration:
                description: observedGeneration is the generation of the spec that
                  this status describes.
                format: int64
                type: integer
              versions:
                description: |-
                  versions counts the clusters by current version, lowest first. Past 50
                  versions, those that the fewest clusters run are left out.
                items:
                  description: VersionCount is the number of clusters that run a version.
                  properties:
                    clusters:
                      description: clusters is how many run it.
                      format: int32
                      type: integer
                    version:
                      description: version is the clusters' currentVersion.
                      maxLength: 128
                      type: string
                  required:
                  - clusters
                  - version
                  type: object
                maxItems: 50
                type: array
                x-kubernetes-list-type: atomic
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
