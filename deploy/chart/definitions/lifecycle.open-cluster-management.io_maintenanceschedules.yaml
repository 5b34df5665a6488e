---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: maintenanceschedules.lifecycle.open-cluster-management.io
spec:
  group: lifecycle.open-cluster-management.io
  names:
    categories:
    - pinion
    kind: MaintenanceSchedule
    listKind: MaintenanceScheduleList
    plural: maintenanceschedules
    singular: maintenanceschedule
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.timeZone
      name: Time-Zone
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          MaintenanceSchedule says when clusters may change. A cluster may change inside
          any of its windows and outside all of its exclusions; with no window,
          whenever it is not excluded. Work that has started always finishes.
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
            description: spec says which clusters may change when.
            properties:
              addOns:
                description: addOns names the add-ons that it applies to, with their
                  instances. Absent means all.
                items:
                  maxLength: 63
                  type: string
                maxItems: 256
                type: array
                x-kubernetes-list-type: set
              clusters:
                description: |-
                  clusters selects those that the schedule applies to. The parts that are
                  given must all hold. Absent means all.
                properties:
                  all:
                    description: all selects the whole fleet. A rollout needs it,
                      or one of the other parts.
                    type: boolean
                  labelSelector:
                    description: labelSelector matches the clusters' labels.
                    properties:
                      matchExpressions:
                        description: matchExpressions is a list of label selector
                          requirements. The requirements are ANDed.
                        items:
                          description: |-
                            A label selector requirement is a selector that contains values, a key, and an operator that
                            relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector
                                applies to.
                              type: string
                            operator:
                              description: |-
                                operator represents a key's relationship to a set of values.
                                Valid operators are In, NotIn, Exists and DoesNotExist.
                              type: string
                            values:
                              description: |-
                                values is an array of string values. If the operator is In or NotIn,
                                the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                the values array must be empty. This array is replaced during a strategic
                                merge patch.
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: |-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                          map is equivalent to an element of matchExpressions, whose key field is "key", the
                          operator is "In", and the values array contains only "value". The requirements are ANDed.
                        type: object
                    type: object
                    x-kubernetes-map-type: atomic
                  matchers:
                    description: matchers selects the clusters that any one of them
                      matches, by name or by label.
                    items:
                      description: Matcher matches a cluster's name, or one of its
                        labels.
                      properties:
                        isRegex:
                          description: isRegex makes value a regular expression that
                            must match the whole of it.
                          type: boolean
                        key:
                          description: key is the label to match. Without one, the
                            cluster's name is matched.
                          maxLength: 317
                          type: string
                        name:
                          description: name describes the matcher to its readers.
                          maxLength: 63
                          type: string
                        value:
                          description: value is what the label's value, or the cluster's
                            name, must be.
                          maxLength: 256
                          type: string
                      required:
                      - value
                      type: object
                    maxItems: 256
                    type: array
                    x-kubernetes-list-type: atomic
                  placementRef:
                    description: |-
                      placementRef selects what an OCM Placement has decided. A schedule cannot
                      have one: unreachable clusters would drop out of a freeze.
                    properties:
                      name:
                        description: name is the Placement's name.
                        maxLength: 63
                        minLength: 1
                        type: string
                      namespace:
                        description: namespace is the Placement's namespace.
                        maxLength: 63
                        minLength: 1
                        type: string
                    required:
                    - name
                    - namespace
                    type: object
                type: object
                x-kubernetes-validations:
                - message: 'a schedule cannot select by Placement, since unreachable
                    clusters would drop out of it: use labels or names'
                  rule: '!has(self.placementRef)'
              maintenanceExclusions:
                description: maintenanceExclusions are the times at which none may,
                  whatever the windows say.
                items:
                  description: Period is a stretch of time that may recur. It includes
                    its start and not its end.
                  properties:
                    endTime:
                      description: |-
                        endTime is when that occurrence ends. Only an exclusion that does not recur
                        may leave it out, and then lasts until it is removed.
                      format: date-time
                      type: string
                    name:
                      description: name identifies it in messages.
                      maxLength: 63
                      minLength: 1
                      type: string
                    recurrence:
                      description: recurrence is an RFC 5545 rule, such as FREQ=WEEKLY;BYDAY=MO,TU,
                        at most hourly.
                      maxLength: 256
                      type: string
                    startTime:
                      description: startTime is when the first occurrence begins,
                        such as 2027-03-10T07:00:00+01:00.
                      format: date-time
                      type: string
                  required:
                  - name
                  - startTime
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              maintenanceWindows:
                description: |-
                  maintenanceWindows are the times at which a change may start. Each includes
                  its start and not its end.
                items:
                  description: Period is a stretch of time that may recur. It includes
                    its start and not its end.
                  properties:
                    endTime:
                      description: |-
                        endTime is when that occurrence ends. Only an exclusion that does not recur
                        may leave it out, and then lasts until it is removed.
                      format: date-time
                      type: string
                    name:
                      description: name identifies it in messages.
                      maxLength: 63
                      minLength: 1
                      type: string
                    recurrence:
                      description: recurrence is an RFC 5545 rule, such as FREQ=WEEKLY;BYDAY=MO,TU,
                        at most hourly.
                      maxLength: 256
                      type: string
                    startTime:
                      description: startTime is when the first occurrence begins,
                        such as 2027-03-10T07:00:00+01:00.
                      format: date-time
                      type: string
                  required:
                  - name
                  - startTime
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              timeZone:
                default: UTC
                description: |-
                  timeZone is the IANA zone, such as Europe/Berlin, in which recurrences keep
                  their wall-clock time.
                maxLength: 64
                type: string
            type: object
          status:
            default:
              observedGeneration: -1
            description: status says whether the hub can read the schedule.
            properties:
              conditions:
                description: |-
                  conditions include Ready (the spec is met), Reconciling (work goes on
                  unaided) and Stalled (a person must act). An order has the last two only
                  while they are true.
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
              observedGeneration:
                description: |-
                  observedGeneration is the generation of the spec that this status describes.
                  It is -1 until there is a first status.
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
