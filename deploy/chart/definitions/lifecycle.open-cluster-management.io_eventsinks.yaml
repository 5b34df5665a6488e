---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: eventsinks.lifecycle.open-cluster-management.io
spec:
  group: lifecycle.open-cluster-management.io
  names:
    categories:
    - pinion
    kind: EventSink
    listKind: EventSinkList
    plural: eventsinks
    singular: eventsink
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.format
      name: Format
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.delivered
      name: Delivered
      type: integer
    - jsonPath: .status.pending
      name: Pending
      type: integer
    - jsonPath: .status.dropped
      name: Dropped
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          EventSink is an HTTP endpoint that hears of each attempt, recovery and
          rollout that finishes after the sink was created, at least once.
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
            description: spec says where events go, and which.
            properties:
              filter:
                description: |-
                  filter chooses among the events. The parts that are given must all hold.
                  Absent means all.
                properties:
                  addOns:
                    description: addOns lists names of add-ons. A rollout needs one
                      among its targets. Absent means all.
                    items:
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                    maxItems: 256
                    type: array
                    x-kubernetes-list-type: set
                  outcomes:
                    description: outcomes lists Succeeded, Failed, Superseded, Partial
                      or Aborted. Absent means all.
                    items:
                      description: EventOutcome is how it ended, in the same words
                        for every type.
                      enum:
                      - Succeeded
                      - Failed
                      - Superseded
                      - Partial
                      - Aborted
                      type: string
                    maxItems: 5
                    type: array
                    x-kubernetes-list-type: set
                  types:
                    description: types lists Attempt, Recovery or Rollout. Absent
                      means all.
                    items:
                      description: EventType is what has finished.
                      enum:
                      - Attempt
                      - Recovery
                      - Rollout
                      type: string
                    maxItems: 3
                    type: array
                    x-kubernetes-list-type: set
                type: object
              format:
                default: CloudEvents
                description: format is CloudEvents, or Slack for an incoming webhook.
                enum:
                - CloudEvents
                - Slack
                type: string
              secretRef:
                description: |-
                  secretRef names a Secret in Pinion's own namespace. Its entries are
                  signingKey (required for CloudEvents), url (unless the spec has one),
                  headers (lines of "Name: value") and ca.crt.
                properties:
                  name:
                    description: name is the Secret's name.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                required:
                - name
                type: object
              url:
                description: |-
                  url is where events are posted: https, or http for loopback or a Service,
                  as in http://NAME.NAMESPACE.svc. Anyone who can read the sink can read it,
                  so a URL that holds a secret, as Slack's does, goes in the Secret instead.
                maxLength: 2048
                type: string
                x-kubernetes-validations:
                - message: must be an https URL, or an http URL of loopback or of
                    a Service, such as http://NAME.NAMESPACE.svc:8080/events
                  rule: self.matches('^(?i)(https://[^/?#\\s]+|http://(localhost|127([.][0-9]+){3}|\\[::1\\]|[-a-z0-9.]+[.]svc([.]cluster[.]local)?[.]?)(:[0-9]+)?)([/?#]\\S*)?$')
                - message: 'must not hold a user or password: put such a URL in the
                    Secret''s entry url'
                  rule: '!self.matches(''^[^/]*//[^/?#]*@'')'
            required:
            - secretRef
            type: object
          status:
            default:
              observedGeneration: -1
            description: status says how delivery goes.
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
              cursor:
                description: cursor is where a new hub takes up delivery.
                properties:
                  after:
                    description: after is a time on the hub's clock. Nothing recorded
                      up to then is owed.
                    format: date-time
                    type: string
                  done:
                    description: done lists the ids of later events that are not owed
                      either.
                    items:
                      maxLength: 64
                      type: string
                    maxItems: 256
                    type: array
                    x-kubernetes-list-type: atomic
                  held:
                    description: held lists owed events that no pin or rollout records
                      any longer, as JSON.
                    items:
                      maxLength: 131072
                      type: string
                    maxItems: 100
                    type: array
                    x-kubernetes-list-type: atomic
                  through:
                    description: |-
                      through is the time of the newest event that pending counts. A new hub that
                      finds fewer events up to then counts the rest as dropped.
                    format: date-time
                    type: string
                required:
                - after
                type: object
              delivered:
                description: delivered counts the events that the sink has accepted.
                format: int64
                type: integer
              dropped:
                description: |-
                  dropped counts the events that the sink will never get: those that it kept refusing
                  while it accepted others, and those that the hub could no longer keep.
                format: int64
                type: integer
              lastDeliveredAt:
                description: lastDeliveredAt is when it last accepted one.
                format: date-time
                type: string
              lastDropped:
                description: lastDropped says what was dropped last, and why.
                maxLength: 1024
                type: string
              observedGeneration:
                description: |-
                  observedGeneration is the generation of the spec that this status describes.
                  It is -1 until there is a first status.
                format: int64
                type: integer
              pending:
                description: pending counts the events that wait.
                format: int32
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
