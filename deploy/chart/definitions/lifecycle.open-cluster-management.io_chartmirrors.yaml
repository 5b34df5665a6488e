---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: chartmirrors.lifecycle.open-cluster-management.io
spec:
  group: lifecycle.open-cluster-management.io
  names:
    categories:
    - pinion
    kind: ChartMirror
    listKind: ChartMirrorList
    plural: chartmirrors
    singular: chartmirror
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.mirrors[0].source
      name: First-Source
      type: string
    - jsonPath: .spec.mirrors[0].mirror
      name: First-Mirror
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          ChartMirror gives some clusters other addresses to pull charts from. A cluster
          tries the ChartMirrors that select it in the order of their names, and then the
          chart's source. The release's digest proves what a mirror serves, so an edit moves nothing.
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
            description: spec says which clusters pull which charts from where.
            properties:
              clusters:
                description: |-
                  clusters selects those that use the mirrors, by label or by name, or all.
                  The parts that are given must all hold. It cannot name a Placement.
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
              mirrors:
                description: 'mirrors are tried in order: each whose source matches
                  the chart.'
                items:
                  description: Mirror is another address for the charts under a prefix.
                  properties:
                    mirror:
                      description: |-
                        mirror takes the place of source in the address. A registry's mirror is a registry.
                        A chart repository's is a chart repository, or a registry that its archives were pushed to.
                      maxLength: 512
                      minLength: 1
                      type: string
                    plainHTTP:
                      description: plainHTTP allows a mirror without TLS. Loopback
                        addresses never need it.
                      type: boolean
                    secretRef:
                      description: |-
                        secretRef names a Secret with the mirror's credentials and private CA, as a release's
                        does for its source. Each agent reads it from its own namespace, unless it is distributed.
                      properties:
                        distribute:
                          description: |-
                            distribute makes the hub send the Secret, sealed, to each cluster that
                            pins or checks a chart that it is for. Otherwise each agent reads it from
                            its own namespace. It can be changed on a release that exists.
                          type: boolean
                        name:
                          description: name is the Secret's name.
                          maxLength: 253
                          minLength: 1
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                      required:
                      - name
                      type: object
                    source:
                      description: |-
                        source is the start of a release's helm.chart, such as oci://registry.example/charts,
                        or of its helm.repository, such as https://charts.example. It matches whole parts of a path.
                      maxLength: 512
                      minLength: 1
                      type: string
                  required:
                  - mirror
                  - source
                  type: object
                maxItems: 64
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
            required:
            - clusters
            - mirrors
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
