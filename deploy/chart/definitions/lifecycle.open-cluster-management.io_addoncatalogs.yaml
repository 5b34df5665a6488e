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
          AddOnCatalog holds one add-on's fleet-wide settings, and sums up its
          clusters. It has the add-on's name, and the hub creates it when it is missing.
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
              autoUpgrade:
                description: |-
                  autoUpgrade creates a rollout for each new release, and brings the clusters that
                  have missed one up to a proven version. It is off unless set.
                properties:
                  level:
                    description: |-
                      level is how far a cluster may move from the version that it is pinned to.
                      From 1.2.3, Patch goes to 1.2.x, Minor to 1.x, and Major to any higher version.
                    enum:
                    - Patch
                    - Minor
                    - Major
                    type: string
                  prereleases:
                    description: prereleases also takes versions such as 1.2.3-rc.1.
                    type: boolean
                  rollout:
                    description: rollout is the template of each rollout.
                    properties:
                      clusters:
                        description: |-
                          clusters selects the clusters to move. The parts that are given must all
                          hold, and the whole fleet must be asked for with all: true. Only a rollout of a
                          profile may leave it out, which means all of the profile's clusters.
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
                                  description: key is the label to match. Without
                                    one, the cluster's name is matched.
                                  maxLength: 317
                                  type: string
                                name:
                                  description: name describes the matcher to its readers.
                                  maxLength: 63
                                  type: string
                                value:
                                  description: value is what the label's value, or
                                    the cluster's name, must be.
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
                      force:
                        description: |-
                          force edits pins on the hub even if a GitOps tool owns their desiredVersion,
                          and is likely to put it back.
                        type: boolean
                      git:
                        description: |-
                          git changes the pins in a repository instead of on the hub, and waits for
                          a GitOps tool to apply them.
                        properties:
                          branch:
                            description: branch is the one that the tool applies.
                              Absent means the repository's default.
                            maxLength: 255
                            type: string
                          interval:
                            description: |-
                              interval is how often to look for others' commits and at a pull request,
                              and to try again after an error. Absent means 30s.
                            maxLength: 32
                            type: string
                            x-kubernetes-validations:
                            - message: must be from 1s to 1h, such as 30s
                              rule: duration(self) >= duration('1s') && duration(self)
                                <= duration('1h')
                          path:
                            description: path is the folder or file in which to look
                              for pins. Absent means everywhere.
                            maxLength: 1024
                            type: string
                          pullRequest:
                            description: |-
                              pullRequest opens a pull request for each wave, in place of commits on the
                              branch. Merging it approves the wave, and closing it aborts the rollout.
                            properties:
                              apiURL:
                                description: apiURL is the forge's API. Absent means
                                  its usual place on the repository's host.
                                maxLength: 1024
                                type: string
                              forge:
                                description: forge is GitHub, GitLab or Gitea.
                                enum:
                                - GitHub
                                - GitLab
                                - Gitea
                                type: string
                            required:
                            - forge
                            type: object
                          secretRef:
                            description: |-
                              secretRef names a Secret in Pinion's namespace: a token, or an SSH
                              identity and known_hosts.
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
                              url is https://, ssh:// or git@host:path, without a password. http:// and
                              git:// are for loopback alone.
                            maxLength: 1024
                            minLength: 1
                            type: string
                        required:
                        - url
                        type: object
                      mode:
                        description: mode, if Offline, applies to this rollout's steps
                          whatever the pins say.
                        enum:
                        - Online
                        - Offline
                        type: string
                      partialOK:
                        description: |-
                          partialOK leaves out the clusters that fail their checks, and goes on.
                          Without it, one finding stops the run before anything changes.
                        type: boolean
                      unreachable:
                        description: |-
                          unreachable says what to do about a cluster that is silent before its
                          turn: Wait for it (the default), Skip it, or CatchUp, which pins it for its
                          return once the rest of its wave has passed.
                        enum:
                        - Wait
                        - Skip
                        - CatchUp
                        type: string
                      waves:
                        description: |-
                          waves run in order. A cluster belongs to the first that selects it.
                          Absent means one wave of all the clusters, which starts slowly.
                        items:
                          description: Wave is one stage of a rollout.
                          properties:
                            approval:
                              description: approval is Automatic (the default), or
                                Manual to wait until approvedWaves names the wave.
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
                                  description: labelSelector matches the clusters'
                                    labels.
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
                                            description: key is the label key that
                                              the selector applies to.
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
                                  description: matchers selects the clusters that
                                    any one of them matches, by name or by label.
                                  items:
                                    description: Matcher matches a cluster's name,
                                      or one of its labels.
                                    properties:
                                      isRegex:
                                        description: isRegex makes value a regular
                                          expression that must match the whole of
                                          it.
                                        type: boolean
                                      key:
                                        description: key is the label to match. Without
                                          one, the cluster's name is matched.
                                        maxLength: 317
                                        type: string
                                      name:
                                        description: name describes the matcher to
                                          its readers.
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
                                    description: address is that of a server with
                                      Prometheus' query API, without /api/v1.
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
                                    description: query is the PromQL. In a wave's
                                      gate it may hold a profile's expressions, whose
                                      results stay values.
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
                              description: name identifies the wave in approvedWaves
                                and in the status.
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
                - level
                - rollout
                type: object
              discover:
                description: |-
                  discover creates a release for each version that appears in a chart source.
                  It has the fields of a release's helm, of which digest must be left out.
                  An edit applies to later releases only.
                properties:
                  allowInstances:
                    description: |-
                      allowInstances lets a cluster run the chart several times. A pin named ADDON.INSTANCE
                      then has its own version and history, and the Helm release INSTANCE in namespace.
                    type: boolean
                  chart:
                    description: |-
                      chart is an OCI reference without a tag, such as
                      oci://registry.example/charts/hello, or the name of a chart in repository.
                    maxLength: 512
                    minLength: 1
                    type: string
                  digest:
                    description: |-
                      digest is that of the OCI manifest or, for a repository, of the archive.
                      If it is absent the hub resolves it and sets it once, so that every
                      cluster gets the same content even if the version is pushed again.
                    maxLength: 71
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be sha256: followed by 64 lower-case hexadecimal
                        digits'
                      rule: self.matches('^sha256:[0-9a-f]{64}$')
                  ignoreDrift:
                    description: ignoreDrift is copied to each new release.
                    items:
                      description: IgnoredFields are fields of a chart's objects that
                        another controller keeps.
                      properties:
                        kind:
                          description: kind is that of the objects, such as ValidatingWebhookConfiguration.
                          maxLength: 63
                          type: string
                          x-kubernetes-validations:
                          - message: must be a kind as manifests spell it, such as
                              Deployment
                            rule: self.matches('^[A-Z][A-Za-z0-9]*$')
                        name:
                          description: name is that of one object. Absent means all
                            of the kind.
                          maxLength: 253
                          type: string
                        paths:
                          description: |-
                            paths are spelled as the Drifted condition gives them, such as
                            webhooks[check.example.com].failurePolicy, and include all below them.
                            "*" stands for the whole object.
                          items:
                            description: FieldPath is a place in an object.
                            maxLength: 512
                            minLength: 1
                            type: string
                            x-kubernetes-validations:
                            - message: must be spelled as the Drifted condition gives
                                it, such as spec.replicas
                              rule: '!self.startsWith(''/'') && !self.startsWith(''.'')
                                && !self.startsWith(''$'')'
                          maxItems: 32
                          minItems: 1
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - kind
                      - paths
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                  interval:
                    description: interval is the time between listings, from 5s to
                      24h. Absent means 10m.
                    maxLength: 32
                    pattern: ^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h))+$
                    type: string
                  namespace:
                    description: |-
                      namespace is where the chart is installed, and is created if missing.
                      It defaults to the add-on's name, and cannot change under an installed pin.
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  plainHTTP:
                    description: plainHTTP allows a source without TLS. Loopback addresses
                      never need it.
                    type: boolean
                  postHooks:
                    description: |-
                      postHooks says when post-install, post-upgrade and post-rollback hooks run:
                      AfterReady (the default), once the workloads are ready, or AfterApply, for a
                      chart whose pods cannot become ready before its hooks have run.
                    enum:
                    - AfterReady
                    - AfterApply
                    type: string
                  releaseName:
                    description: |-
                      releaseName is the Helm release's name. It defaults to the add-on's name,
                      and cannot change under an installed pin.
                    maxLength: 53
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  repository:
                    description: repository is the HTTPS address of a chart repository,
                      without index.yaml.
                    maxLength: 512
                    minLength: 1
                    type: string
                  secretRef:
                    description: |-
                      secretRef names a Secret with the source's credentials (username and
                      password, or .dockerconfigjson) and private CA (ca.crt). The hub reads it
                      from its own namespace and each agent from its own, unless it is distributed.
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
                  skipSchemaValidation:
                    description: |-
                      skipSchemaValidation does not check the values against the chart's
                      values.schema.json, as when that refers to an address that clusters cannot reach.
                    type: boolean
                  values:
                    description: |-
                      values are Helm values for every cluster, of at most 256 KiB. A pin's
                      values are merged over them.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  verify:
                    description: verify is copied into each new release.
                    properties:
                      helmTest:
                        description: |-
                          helmTest runs the chart's tests, as helm test does, once the workloads are ready.
                          A chart that renders no test fails.
                        type: boolean
                      metrics:
                        description: metrics must have been within their limits while
                          the workloads stayed ready. The agent asks for them.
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
                              description: min is the lowest result that passes. A
                                metric has min, max or both.
                              type: number
                            name:
                              description: name identifies the metric in messages.
                              maxLength: 63
                              minLength: 1
                              type: string
                            query:
                              description: query is the PromQL. In a wave's gate it
                                may hold a profile's expressions, whose results stay
                                values.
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
                    type: object
                  versions:
                    description: |-
                      versions is the range that gets releases: its highest 100 versions do.
                      Absent means any.
                    maxLength: 256
                    type: string
                required:
                - chart
                type: object
                x-kubernetes-validations:
                - message: 'give either chart: oci://HOST/PATH/NAME, or repository:
                    https://HOST/PATH with chart: NAME'
                  rule: self.chart.startsWith('oci://') != has(self.repository)
                - message: 'digest is immutable once set: publish other content as
                    another version'
                  rule: '!has(oldSelf.digest) || (has(self.digest) && self.digest
                    == oldSelf.digest)'
              hubVersion:
                description: |-
                  hubVersion is the version of the add-on's own hub controller. No cluster
                  may be pinned to a newer one. For the klusterlet, status.hubVersion counts
                  too, and the lower one wins.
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
                description: |-
                  recommended gives a version for each range of Kubernetes versions. The first that fits counts.
                  If it is absent and discover is set, the hub works the list out from the releases, in the status.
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
              signatures:
                description: |-
                  signatures lists who may sign the add-on's charts. No cluster is moved to a release until one
                  of them has signed its digest, except back to one that it has run. A change moves
                  nothing. Releases that are not charts need no signature.
                items:
                  description: TrustedSigner is someone whose signature makes a release
                    usable.
                  properties:
                    keyless:
                      description: keyless trusts cosign's signatures by an identity.
                      properties:
                        issuer:
                          description: issuer is the exact address of the OIDC issuer,
                            such as https://token.actions.githubusercontent.com.
                          maxLength: 512
                          minLength: 1
                          type: string
                        subject:
                          description: 'subject is the exact identity: an email address,
                            or the address of a workflow.'
                          maxLength: 512
                          minLength: 1
                          type: string
                        subjectPattern:
                          description: |-
                            subjectPattern is a regular expression that must match the whole identity.
                            It is for workflows, whose identity ends in the Git tag of each version.
                          maxLength: 512
                          minLength: 1
                          type: string
                        trustedRoot:
                          description: trustedRoot holds the instance's trusted_root.json.
                            The hub fetches none itself.
                          properties:
                            secretRef:
                              description: secretRef names a Secret in the hub's own
                                namespace.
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
                          - secretRef
                          type: object
                      required:
                      - issuer
                      - trustedRoot
                      type: object
                      x-kubernetes-validations:
                      - message: set exactly one of subject and subjectPattern
                        rule: has(self.subject) != has(self.subjectPattern)
                    provenance:
                      description: |-
                        provenance trusts Helm's .prov files by each key in the Secret's
                        OpenPGP keyrings, whose names end in .gpg or .asc.
                      properties:
                        secretRef:
                          description: secretRef names a Secret in the hub's own namespace.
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
                      - secretRef
                      type: object
                    publicKey:
                      description: publicKey trusts cosign's signatures by each key
                        in the Secret whose name ends in .pub.
                      properties:
                        secretRef:
                          description: secretRef names a Secret in the hub's own namespace.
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
                      - secretRef
                      type: object
                  type: object
                  x-kubernetes-validations:
                  - message: set exactly one of publicKey, keyless and provenance
                    rule: '[has(self.publicKey), has(self.keyless), has(self.provenance)].filter(set,
                      set).size() == 1'
                maxItems: 16
                type: array
                x-kubernetes-list-type: atomic
            type: object
            x-kubernetes-validations:
            - message: 'maxMinorSkew counts from hubVersion: set that too'
              rule: has(self.hubVersion) || !has(self.maxMinorSkew)
          status:
            default:
              observedGeneration: -1
            description: |-
              status counts the add-on's clusters by state and by version. Its
              conditions also include DiscoveryReady and AutoUpgradeReady, which say whether
              discover and autoUpgrade work, while those are set. With signatures, SignaturesReady
              says whether every chart that runs has a trusted one.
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
              hubVersion:
                description: |-
                  hubVersion is, for the klusterlet alone, the version of OCM that the hub's
                  ClusterManager runs. It is absent if the tag of its image is no version.
                maxLength: 128
                type: string
              latestVersion:
                description: |-
                  latestVersion is the highest version that is not deprecated. It is a
                  prerelease only if there is nothing else.
                maxLength: 128
                type: string
              observedGeneration:
                description: |-
                  observedGeneration is the generation of the spec that this status describes.
                  It is -1 until there is a first status.
                format: int64
                type: integer
              recommended:
                description: |-
                  recommended stands in for the spec's, if that is absent and discover is set: the highest
                  usable release for each range of Kubernetes versions that the releases have.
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
              spentVersions:
                description: |-
                  spentVersions are the highest 200 versions that automatic upgrades will not
                  run again, lowest first. Once it is full, no lower version is run either.
                items:
                  description: SpentVersion is a version that automatic upgrades will
                    not run through the fleet again.
                  properties:
                    cause:
                      description: |-
                        cause is Started if it has had its automatic rollout. It is Aborted, Failed
                        or Undone if that happened to any rollout of it, whoever created that.
                      enum:
                      - Started
                      - Aborted
                      - Failed
                      - Undone
                      type: string
                    proven:
                      description: |-
                        proven is true if its automatic rollout passed every wave with no failure, and
                        the cause is still Started. Clusters that have missed it catch up to it.
                      type: boolean
                    rollout:
                      description: rollout names the rollout that shows it, which
                        may since have been deleted.
                      maxLength: 253
                      type: string
                    version:
                      description: version is the add-on's version.
                      maxLength: 128
                      type: string
                  required:
                  - cause
                  - rollout
                  - version
                  type: object
                maxItems: 200
                type: array
                x-kubernetes-list-type: atomic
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
