---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: addonprofiles.lifecycle.open-cluster-management.io
spec:
  group: lifecycle.open-cluster-management.io
  names:
    categories:
    - pinion
    kind: AddOnProfile
    listKind: AddOnProfileList
    plural: addonprofiles
    singular: addonprofile
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.revision
      name: Revision
      type: integer
    - jsonPath: .status.clusters.total
      name: Clusters
      type: integer
    - jsonPath: .status.clusters.current
      name: Current
      type: integer
    - jsonPath: .status.clusters.behind
      name: Behind
      type: integer
    - jsonPath: .status.clusters.differing
      name: Differing
      type: integer
    - jsonPath: .status.clusters.missing
      name: Missing
      type: integer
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
          AddOnProfile says which add-ons a group of clusters runs, at which versions and
          with which settings. Each change of its content is a revision, which reaches the
          clusters through a rollout. A cluster that joins gets its pins unasked, at the newest
          revision that has passed its wave. Deleting a profile changes no cluster.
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
            description: spec is what the clusters should run.
            properties:
              addOns:
                description: addOns are what those clusters run. Dropping one uninstalls
                  nothing.
                items:
                  description: ProfileAddOn is one add-on of a profile.
                  properties:
                    name:
                      description: name is the add-on's name.
                      maxLength: 63
                      minLength: 1
                      type: string
                    overrides:
                      description: overrides add settings for some of the clusters.
                        Every one that selects a cluster applies, in order.
                      items:
                        description: ProfileOverride is settings for some of a profile's
                          clusters.
                        properties:
                          clusters:
                            description: clusters selects among the profile's, by
                              name or by label.
                            properties:
                              all:
                                description: all selects the whole fleet. A rollout
                                  needs it, or one of the other parts.
                                type: boolean
                              labelSelector:
                                description: labelSelector matches the clusters' labels.
                                properties:
                                  matchExpressions:
                                    description: matchExpressions is a list of label
                                      selector requirements. The requirements are
                                      ANDed.
                                    items:
                                      description: |-
                                        A label selector requirement is a selector that contains values, a key, and an operator that
                                        relates the key and values.
                                      properties:
                                        key:
                                          description: key is the label key that the
                                            selector applies to.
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
                                description: matchers selects the clusters that any
                                  one of them matches, by name or by label.
                                items:
                                  description: Matcher matches a cluster's name, or
                                    one of its labels.
                                  properties:
                                    isRegex:
                                      description: isRegex makes value a regular expression
                                        that must match the whole of it.
                                      type: boolean
                                    key:
                                      description: key is the label to match. Without
                                        one, the cluster's name is matched.
                                      maxLength: 317
                                      type: string
                                    name:
                                      description: name describes the matcher to its
                                        readers.
                                      maxLength: 63
                                      type: string
                                    value:
                                      description: value is what the label's value,
                                        or the cluster's name, must be.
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
                          name:
                            description: name identifies the override in messages,
                              and in pinion values.
                            maxLength: 63
                            minLength: 1
                            type: string
                          patches:
                            description: patches change what the chart renders. Their
                              strings may hold expressions too.
                            items:
                              description: |-
                                Patch changes some of the objects that a chart renders, its hooks and CRDs included.
                                One that matches nothing is a blocking finding.
                              properties:
                                patch:
                                  description: patch is a strategic merge patch or
                                    a JSON patch, in YAML or JSON.
                                  maxLength: 65536
                                  minLength: 1
                                  type: string
                                target:
                                  description: |-
                                    target selects the objects, as in a kustomization. A strategic merge patch that
                                    has none is for the object of its own kind and name.
                                  properties:
                                    annotationSelector:
                                      description: annotationSelector is one for its
                                        annotations.
                                      maxLength: 512
                                      type: string
                                    group:
                                      description: group is a regular expression for
                                        the whole API group.
                                      maxLength: 256
                                      type: string
                                    kind:
                                      description: kind is one for the kind.
                                      maxLength: 256
                                      type: string
                                    labelSelector:
                                      description: labelSelector is a selector such
                                        as app=web, for the object's labels.
                                      maxLength: 512
                                      type: string
                                    name:
                                      description: name is one for the name.
                                      maxLength: 256
                                      type: string
                                    namespace:
                                      description: namespace is one for the namespace.
                                      maxLength: 256
                                      type: string
                                    version:
                                      description: version is one for the API version.
                                      maxLength: 256
                                      type: string
                                  type: object
                              required:
                              - patch
                              type: object
                            maxItems: 128
                            type: array
                            x-kubernetes-list-type: atomic
                          secrets:
                            description: |-
                              secrets name Secrets in the hub's own namespace that hold more values. They
                              are sealed for each cluster, and a change of one is a new revision.
                            items:
                              description: ValuesReference names Helm values held
                                in a Secret.
                              properties:
                                key:
                                  default: values.yaml
                                  description: key is the Secret's entry that holds
                                    the values, as YAML.
                                  maxLength: 253
                                  minLength: 1
                                  type: string
                                name:
                                  description: name is the Secret's name.
                                  maxLength: 253
                                  minLength: 1
                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  type: string
                              required:
                              - name
                              type: object
                            maxItems: 8
                            type: array
                            x-kubernetes-list-type: atomic
                          values:
                            description: |-
                              values are Helm values. A string may hold CEL expressions in ${{ }}, over cluster.name,
                              cluster.labels, cluster.annotations, cluster.claims and cluster.kubernetesVersion.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        required:
                        - clusters
                        - name
                        type: object
                      maxItems: 64
                      type: array
                      x-kubernetes-list-type: atomic
                    patches:
                      description: patches change what the chart renders. Their strings
                        may hold expressions too.
                      items:
                        description: |-
                          Patch changes some of the objects that a chart renders, its hooks and CRDs included.
                          One that matches nothing is a blocking finding.
                        properties:
                          patch:
                            description: patch is a strategic merge patch or a JSON
                              patch, in YAML or JSON.
                            maxLength: 65536
                            minLength: 1
                            type: string
                          target:
                            description: |-
                              target selects the objects, as in a kustomization. A strategic merge patch that
                              has none is for the object of its own kind and name.
                            properties:
                              annotationSelector:
                                description: annotationSelector is one for its annotations.
                                maxLength: 512
                                type: string
                              group:
                                description: group is a regular expression for the
                                  whole API group.
                                maxLength: 256
                                type: string
                              kind:
                                description: kind is one for the kind.
                                maxLength: 256
                                type: string
                              labelSelector:
                                description: labelSelector is a selector such as app=web,
                                  for the object's labels.
                                maxLength: 512
                                type: string
                              name:
                                description: name is one for the name.
                                maxLength: 256
                                type: string
                              namespace:
                                description: namespace is one for the namespace.
                                maxLength: 256
                                type: string
                              version:
                                description: version is one for the API version.
                                maxLength: 256
                                type: string
                            type: object
                        required:
                        - patch
                        type: object
                      maxItems: 128
                      type: array
                      x-kubernetes-list-type: atomic
                    secrets:
                      description: |-
                        secrets name Secrets in the hub's own namespace that hold more values. They
                        are sealed for each cluster, and a change of one is a new revision.
                      items:
                        description: ValuesReference names Helm values held in a Secret.
                        properties:
                          key:
                            default: values.yaml
                            description: key is the Secret's entry that holds the
                              values, as YAML.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: name is the Secret's name.
                            maxLength: 253
                            minLength: 1
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                      maxItems: 8
                      type: array
                      x-kubernetes-list-type: atomic
                    timeout:
                      description: timeout is how long each hop may take on the pins
                        that have the default timeout.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration from 1s to 24h, such as 90s, 10m
                          or 1h30m
                        rule: self.matches('^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h))+$')
                          && duration(self) >= duration('1s') && duration(self) <=
                          duration('24h')
                    values:
                      description: |-
                        values are Helm values. A string may hold CEL expressions in ${{ }}, over cluster.name,
                        cluster.labels, cluster.annotations, cluster.claims and cluster.kubernetesVersion.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    valuesFor:
                      description: |-
                        valuesFor is the version that the images, tags and digests in the profile's values were
                        written for. While its values override one, the version changes only together with this.
                      maxLength: 128
                      type: string
                    version:
                      description: version is the exact version to run. An AddOnRelease
                        must offer it.
                      maxLength: 128
                      type: string
                    waive:
                      description: waive lists, by name, the findings to accept at
                        the profile's version.
                      items:
                        description: |-
                          Check is the name of something that Pinion looks at before a step. A finding
                          carries it, and a pin's waive accepts findings by it.
                        maxLength: 64
                        pattern: ^[A-Z][A-Za-z0-9]*$
                        type: string
                      maxItems: 64
                      type: array
                      x-kubernetes-list-type: set
                  required:
                  - name
                  - version
                  type: object
                maxItems: 32
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              clusters:
                description: |-
                  clusters selects the profile's clusters. The parts that are given must all
                  hold, and the whole fleet must be asked for with all: true.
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
              images:
                description: images rewrites the images of every Helm add-on. Each
                  to may hold expressions.
                items:
                  description: ImageRewrite pulls the images of one place from another.
                    Of several that fit an image, the first applies.
                  properties:
                    from:
                      description: |-
                        from is a registry, or a registry and the start of a path, such as docker.io or
                        quay.io/jetstack. It is compared with an image's full name, so docker.io fits nginx.
                      maxLength: 256
                      minLength: 1
                      type: string
                    to:
                      description: to takes its place, such as mirror.example/docker.
                        The tag and the digest stay.
                      maxLength: 256
                      minLength: 1
                      type: string
                  required:
                  - from
                  - to
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
              rollout:
                description: |-
                  rollout makes each new revision start a rollout, which takes the place of the
                  one before. Without it, an edit moves nothing until pinion upgrade --profile.
                properties:
                  mode:
                    description: mode is as in a rollout.
                    enum:
                    - Online
                    - Offline
                    type: string
                  partialOK:
                    description: partialOK is as in a rollout.
                    type: boolean
                  unreachable:
                    description: unreachable is as in a rollout.
                    enum:
                    - Wait
                    - Skip
                    - CatchUp
                    type: string
                  waves:
                    description: waves are as in a rollout. Absent means one wave
                      of all the clusters, which starts slowly.
                    items:
                      description: Wave is one stage of a rollout.
                      properties:
                        approval:
                          description: approval is Automatic (the default), or Manual
                            to wait until approvedWaves names the wave.
                          enum:
                          - Automatic
                          - Manual
                          type: string
                        clusters:
                          description: clusters selects among the rollout's. Absent
                            means all that remain.
                          properties:
                            all:
                              description: all selects the whole fleet. A rollout
                                needs it, or one of the other parts.
                              type: boolean
                            labelSelector:
                              description: labelSelector matches the clusters' labels.
                              properties:
                                matchExpressions:
                                  description: matchExpressions is a list of label
                                    selector requirements. The requirements are ANDed.
                                  items:
                                    description: |-
                                      A label selector requirement is a selector that contains values, a key, and an operator that
                                      relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the
                                          selector applies to.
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
                              description: matchers selects the clusters that any
                                one of them matches, by name or by label.
                              items:
                                description: Matcher matches a cluster's name, or
                                  one of its labels.
                                properties:
                                  isRegex:
                                    description: isRegex makes value a regular expression
                                      that must match the whole of it.
                                    type: boolean
                                  key:
                                    description: key is the label to match. Without
                                      one, the cluster's name is matched.
                                    maxLength: 317
                                    type: string
                                  name:
                                    description: name describes the matcher to its
                                      readers.
                                    maxLength: 63
                                    type: string
                                  value:
                                    description: value is what the label's value,
                                      or the cluster's name, must be.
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
                        gates:
                          description: |-
                            gates are metrics that the hub reads for each cluster, throughout its soak and once at its end. A
                            cluster fails at a reading outside the limits, or once a gate has had no value for its pin's timeout.
                          items:
                            description: |-
                              Metric is a PromQL query with limits on its result. The query must give one series,
                              or a scalar. No data, several series, NaN or an error never passes.
                            properties:
                              address:
                                description: address is that of a server with Prometheus'
                                  query API, without /api/v1.
                                maxLength: 512
                                type: string
                              max:
                                description: max is the highest result that passes.
                                type: number
                              min:
                                description: min is the lowest result that passes.
                                  A metric has min, max or both.
                                type: number
                              name:
                                description: name identifies the metric in messages.
                                maxLength: 63
                                minLength: 1
                                type: string
                              query:
                                description: query is the PromQL. In a wave's gate
                                  it may hold a profile's expressions, whose results
                                  stay values.
                                maxLength: 4096
                                minLength: 1
                                type: string
                              secretRef:
                                description: |-
                                  secretRef names a Secret in the namespace of whoever asks, the hub or the agent. Its entries
                                  are token, or username and password; ca.crt; and tenant, which is sent as X-Scope-OrgID.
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
                            required:
                            - address
                            - name
                            - query
                            type: object
                          maxItems: 8
                          type: array
                          x-kubernetes-list-map-keys:
                          - name
                          x-kubernetes-list-type: map
                        maxConcurrency:
                          anyOf:
                          - type: integer
                          - type: string
                          description: |-
                            maxConcurrency is how many of its clusters may change or soak at once: a
                            number, or a percentage rounded up; 100% is all at once. Absent means a slow
                            start: one, and one more for each cluster that has passed so far in the
                            rollout. In an undo, absent means all.
                          x-kubernetes-int-or-string: true
                        maxFailures:
                          anyOf:
                          - type: integer
                          - type: string
                          description: |-
                            maxFailures is how many may fail without stopping the rollout: a number,
                            or a percentage rounded down. Absent means none.
                          x-kubernetes-int-or-string: true
                        name:
                          description: name identifies the wave in approvedWaves and
                            in the status.
                          maxLength: 63
                          minLength: 1
                          type: string
                        onFailure:
                          description: |-
                            onFailure says what follows when more of its clusters fail than maxFailures. Halt, the default,
                            stops the rollout. Undo also puts back all the clusters that it has moved, at once, even outside their windows.
                          enum:
                          - Halt
                          - Undo
                          type: string
                        soak:
                          description: |-
                            soak is how long each cluster must stay healthy after its success. It does
                            not pass while the cluster's health is unknown, or until its agent has been
                            heard from after that time.
                          maxLength: 32
                          pattern: ^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h))+$
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
            required:
            - addOns
            - clusters
            type: object
          status:
            default:
              observedGeneration: -1
            description: |-
              status gives the revision, and how far the clusters are from it. Its conditions
              also include Overlapping, while another profile names one of its add-ons for one of its clusters.
            properties:
              clusters:
                description: clusters counts the selected clusters.
                properties:
                  behind:
                    description: behind counts those that the next rollout would change,
                      or that have not finished changing.
                    format: int32
                    type: integer
                  current:
                    description: current counts those that run every add-on as the
                      revision has it.
                    format: int32
                    type: integer
                  differing:
                    description: |-
                      differing counts those on which someone has changed an add-on's version or
                      rolled it back, or on which another profile has it. Rollouts leave that as it is.
                    format: int32
                    type: integer
                  missing:
                    description: missing counts those that lack a pin.
                    format: int32
                    type: integer
                  total:
                    description: total is the number of clusters.
                    format: int32
                    type: integer
                required:
                - behind
                - current
                - differing
                - missing
                - total
                type: object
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
              notCurrent:
                description: notCurrent says of the first 50 clusters that are not
                  wholly at the revision why that is so.
                items:
                  description: ClusterNote says why a cluster failed or was left out.
                  properties:
                    cluster:
                      description: cluster is its name.
                      type: string
                    message:
                      description: message gives the cause.
                      maxLength: 512
                      type: string
                    reason:
                      description: reason is one word for why.
                      maxLength: 64
                      pattern: ^[A-Z][A-Za-z0-9]*$
                      type: string
                  required:
                  - cluster
                  - reason
                  type: object
                maxItems: 50
                type: array
                x-kubernetes-list-type: atomic
              observedGeneration:
                description: |-
                  observedGeneration is the generation of the spec that this status describes.
                  It is -1 until there is a first status.
                format: int64
                type: integer
              passed:
                description: passed records the waves that revisions have passed,
                  newest first. It decides what a cluster gets when it joins.
                items:
                  description: PassedRevision is the part of a rollout that a revision
                    has passed.
                  properties:
                    clusters:
                      description: clusters is the rollout's selector.
                      properties:
                        all:
                          description: all selects the whole fleet. A rollout needs
                            it, or one of the other parts.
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
                          description: matchers selects the clusters that any one
                            of them matches, by name or by label.
                          items:
                            description: Matcher matches a cluster's name, or one
                              of its labels.
                            properties:
                              isRegex:
                                description: isRegex makes value a regular expression
                                  that must match the whole of it.
                                type: boolean
                              key:
                                description: key is the label to match. Without one,
                                  the cluster's name is matched.
                                maxLength: 317
                                type: string
                              name:
                                description: name describes the matcher to its readers.
                                maxLength: 63
                                type: string
                              value:
                                description: value is what the label's value, or the
                                  cluster's name, must be.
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
                    createdAt:
                      description: createdAt is when the rollout was created.
                      format: date-time
                      type: string
                    revision:
                      description: revision is the profile's.
                      format: int64
                      type: integer
                    rollout:
                      description: rollout is the rollout's name.
                      type: string
                    rolloutUID:
                      description: rolloutUID tells it from a later rollout of that
                        name.
                      type: string
                    undone:
                      description: undone is true once someone has begun to undo the
                        revision. No cluster then gets it on joining.
                      type: boolean
                    untried:
                      description: untried is as in the rollout's status. A cluster
                        that joins gets those add-ons from an earlier revision.
                      items:
                        type: string
                      maxItems: 32
                      type: array
                      x-kubernetes-list-type: atomic
                    waves:
                      description: waves are those that have passed, in order.
                      items:
                        description: PassedWave is a wave that a revision has passed.
                        properties:
                          clusters:
                            description: clusters is its selector.
                            properties:
                              all:
                                description: all selects the whole fleet. A rollout
                                  needs it, or one of the other parts.
                                type: boolean
                              labelSelector:
                                description: labelSelector matches the clusters' labels.
                                properties:
                                  matchExpressions:
                                    description: matchExpressions is a list of label
                                      selector requirements. The requirements are
                                      ANDed.
                                    items:
                                      description: |-
                                        A label selector requirement is a selector that contains values, a key, and an operator that
                                        relates the key and values.
                                      properties:
                                        key:
                                          description: key is the label key that the
                                            selector applies to.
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
                                description: matchers selects the clusters that any
                                  one of them matches, by name or by label.
                                items:
                                  description: Matcher matches a cluster's name, or
                                    one of its labels.
                                  properties:
                                    isRegex:
                                      description: isRegex makes value a regular expression
                                        that must match the whole of it.
                                      type: boolean
                                    key:
                                      description: key is the label to match. Without
                                        one, the cluster's name is matched.
                                      maxLength: 317
                                      type: string
                                    name:
                                      description: name describes the matcher to its
                                        readers.
                                      maxLength: 63
                                      type: string
                                    value:
                                      description: value is what the label's value,
                                        or the cluster's name, must be.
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
                          maxConcurrency:
                            anyOf:
                            - type: integer
                            - type: string
                            description: maxConcurrency is its pace, which the clusters
                              that join keep too.
                            x-kubernetes-int-or-string: true
                          name:
                            description: name is the wave's name.
                            type: string
                        required:
                        - name
                        type: object
                      maxItems: 32
                      type: array
                      x-kubernetes-list-type: atomic
                    withheld:
                      description: |-
                        withheld names the add-ons that have since been dropped from the profile, or
                        whose earlier change has been undone. No cluster gets those from this revision.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - clusters
                  - createdAt
                  - revision
                  - rollout
                  - rolloutUID
                  type: object
                maxItems: 20
                type: array
                x-kubernetes-list-type: atomic
              revision:
                description: revision numbers the spec as it is now, together with
                  the content of the Secrets that it names.
                format: int64
                type: integer
              secrets:
                description: secrets names the hub's copy of each of those Secrets
                  at that revision.
                items:
                  description: CopiedSecret is values in a Secret on the hub, as they
                    were at a revision.
                  properties:
                    copy:
                      description: copy names the hub's immutable copy of them, which
                        is a Secret in its own namespace.
                      maxLength: 63
                      type: string
                    key:
                      default: values.yaml
                      description: key is the Secret's entry that holds the values,
                        as YAML.
                      maxLength: 253
                      minLength: 1
                      type: string
                    name:
                      description: name is the Secret's name.
                      maxLength: 253
                      minLength: 1
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                  required:
                  - copy
                  - name
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              seenPins:
                description: seenPins records which of its pins have existed, so that
                  it never creates one that a person has removed. Only the hub reads
                  it.
                properties:
                  addOns:
                    description: addOns gives the meaning of the bits.
                    items:
                      type: string
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                  clusters:
                    description: clusters has a hash of each cluster's identity, and
                      then a bit for each add-on.
                    format: byte
                    type: string
                type: object
              startedRollout:
                description: startedRollout names the last rollout that spec.rollout
                  has called for. It is not started again if someone deletes it.
                type: string
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: a profile's name may have at most 48 characters, since its revisions
            and rollouts are named after it
          rule: size(self.metadata.name) <= 48
    served: true
    storage: true
    subresources:
      status: {}
