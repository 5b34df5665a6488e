---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: auditrecords.lifecycle.open-cluster-management.io
spec:
  group: lifecycle.open-cluster-management.io
  names:
    kind: AuditRecord
    listKind: AuditRecordList
    plural: auditrecords
    singular: auditrecord
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.kind
      name: Kind
      type: string
    - jsonPath: .spec.name
      name: Object
      type: string
    - jsonPath: .spec.deletion.by
      name: Deleted-By
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          AuditRecord keeps the record of an object that cannot keep its own: a schedule, or
          a pin, release, profile or rollout that has been deleted. Its name is that object's UID.
          A pin's is in its cluster's namespace, and any other in the hub's.

          Only the hub writes it. Read it with pinion audit.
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
            description: spec is the record.
            properties:
              acts:
                description: acts are what was done to it, the oldest first.
                items:
                  description: Act is one thing that someone did to an object.
                  properties:
                    action:
                      description: action is one word for what was done.
                      maxLength: 32
                      type: string
                    at:
                      description: at is when, on the hub's clock.
                      format: date-time
                      type: string
                    by:
                      description: by is the user who did it; absent if that is not
                        known.
                      maxLength: 256
                      type: string
                    detail:
                      description: detail has the wave, the reason, or the paths that
                        changed. It never has a value.
                      maxLength: 512
                      type: string
                    unverified:
                      description: unverified is true if it came with a restored object,
                        and so rests on the word of whoever restored that.
                      type: boolean
                  required:
                  - action
                  - at
                  type: object
                maxItems: 256
                type: array
                x-kubernetes-list-type: atomic
              addOns:
                description: addOns are those that the object is about. Absent means
                  any.
                items:
                  type: string
                maxItems: 256
                type: array
                x-kubernetes-list-type: atomic
              cluster:
                description: cluster is the one cluster that the object is about,
                  if there is one.
                maxLength: 253
                type: string
              deletion:
                description: deletion says who deleted the object.
                properties:
                  action:
                    description: action is one word for what was done.
                    maxLength: 32
                    type: string
                  at:
                    description: at is when, on the hub's clock.
                    format: date-time
                    type: string
                  by:
                    description: by is the user who did it; absent if that is not
                      known.
                    maxLength: 256
                    type: string
                  detail:
                    description: detail has the wave, the reason, or the paths that
                      changed. It never has a value.
                    maxLength: 512
                    type: string
                  unverified:
                    description: unverified is true if it came with a restored object,
                      and so rests on the word of whoever restored that.
                    type: boolean
                required:
                - action
                - at
                type: object
              generation:
                description: generation is the last of a schedule's that acts cover.
                format: int64
                type: integer
              history:
                description: history is a pin's, the newest first.
                items:
                  description: HistoryEntry is one request and its outcome.
                  properties:
                    attempt:
                      description: attempt identifies the request in the AddOnOrder
                        and the agent's log.
                      maxLength: 64
                      type: string
                    changed:
                      description: |-
                        changed names the settings in which it differs from the last good target, such as
                        values.image.tag, patches or profile.secrets. Past 8, the last item counts the rest. It never has a value.
                      items:
                        maxLength: 96
                        type: string
                      maxItems: 9
                      type: array
                      x-kubernetes-list-type: atomic
                    completedAt:
                      description: completedAt is when it ended.
                      format: date-time
                      type: string
                    fromVersion:
                      description: fromVersion is the version that the request began
                        from, if any.
                      maxLength: 128
                      type: string
                    message:
                      description: message gives the cause of a failure. A success
                        has one only if its agent ignored stableFor.
                      maxLength: 512
                      type: string
                    operation:
                      description: operation is what the request did.
                      enum:
                      - Install
                      - Upgrade
                      - Rollback
                      - Reconfigure
                      - Uninstall
                      type: string
                    orderedAt:
                      description: orderedAt is when the hub first ordered it, on
                        the hub's clock.
                      format: date-time
                      type: string
                    override:
                      description: override is the reason of the override, the pin's
                        or its rollout's, that was in force for it.
                      maxLength: 256
                      type: string
                    profile:
                      description: profile is the revision that gave the request its
                        settings, if one did.
                      properties:
                        name:
                          description: name is the profile's name.
                          maxLength: 63
                          type: string
                        revision:
                          description: revision is its number; absent if that is not
                            known.
                          format: int64
                          type: integer
                      required:
                      - name
                      type: object
                    reason:
                      description: reason is one word for why.
                      maxLength: 64
                      pattern: ^[A-Z][A-Za-z0-9]*$
                      type: string
                    recordedAt:
                      description: recordedAt is when the hub learned of the outcome,
                        on the hub's clock.
                      format: date-time
                      type: string
                    recovery:
                      description: recovery is the automatic rollback that followed
                        it, if one ran.
                      properties:
                        completedAt:
                          description: completedAt is when the rollback ended.
                          format: date-time
                          type: string
                        message:
                          description: message says what the rollback waits for, or
                            why it failed.
                          maxLength: 1024
                          type: string
                        recordedAt:
                          description: recordedAt is when the hub learned of its end,
                            on the hub's clock.
                          format: date-time
                          type: string
                        startedAt:
                          description: startedAt is when the rollback began.
                          format: date-time
                          type: string
                        state:
                          description: state is InProgress, Succeeded, Failed, or
                            Superseded by a new request.
                          enum:
                          - Pending
                          - InProgress
                          - Succeeded
                          - Failed
                          - Superseded
                          type: string
                        toVersion:
                          description: toVersion is the last good version, to which
                            the agent went back.
                          maxLength: 128
                          type: string
                      required:
                      - state
                      - toVersion
                      type: object
                    requestedBy:
                      description: requestedBy is the user who asked for it.
                      maxLength: 256
                      type: string
                    startedAt:
                      description: startedAt is when the agent started it; absent
                        if it never did.
                      format: date-time
                      type: string
                    state:
                      description: state is its outcome. Superseded means that a later
                        request replaced it.
                      enum:
                      - Pending
                      - InProgress
                      - Succeeded
                      - Failed
                      - Superseded
                      type: string
                    toVersion:
                      description: toVersion is the version that it asked for; absent
                        for an uninstall.
                      maxLength: 128
                      type: string
                    workloadCluster:
                      description: workloadCluster is the cluster that the request
                        changed, as it was at the outcome.
                      properties:
                        id:
                          description: id is the Cluster's UID.
                          maxLength: 256
                          type: string
                        kubernetesVersion:
                          description: kubernetesVersion is the lowest that its control
                            plane runs.
                          maxLength: 256
                          type: string
                        name:
                          description: name is the Cluster's.
                          maxLength: 256
                          type: string
                        namespace:
                          description: namespace is the Cluster's, on the management
                            cluster.
                          maxLength: 256
                          type: string
                        platform:
                          description: platform is the kind of its infrastructure
                            without "Cluster", such as AWS.
                          maxLength: 256
                          type: string
                        region:
                          description: region is the spec.region or spec.location
                            of its infrastructure, if the Helm release holds that
                            too.
                          maxLength: 256
                          type: string
                      required:
                      - id
                      - name
                      - namespace
                      type: object
                  required:
                  - attempt
                  - operation
                  - state
                  type: object
                maxItems: 10
                type: array
                x-kubernetes-list-type: atomic
              kind:
                description: kind is the object's kind.
                maxLength: 63
                type: string
              name:
                description: name is the object's name. It is absent in the note of
                  what retention has deleted.
                maxLength: 253
                type: string
            required:
            - kind
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
