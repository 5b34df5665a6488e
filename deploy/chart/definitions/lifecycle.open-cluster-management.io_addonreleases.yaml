---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: addonreleases.lifecycle.open-cluster-management.io
spec:
  group: lifecycle.open-cluster-management.io
  names:
    categories:
    - pinion
    kind: AddOnRelease
    listKind: AddOnReleaseList
    plural: addonreleases
    singular: addonrelease
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.addOn
      name: Add-on
      type: string
    - jsonPath: .spec.version
      name: Version
      type: string
    - jsonPath: .spec.deprecated
      name: Deprecated
      type: boolean
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.contents.appVersion
      name: App-Version
      priority: 1
      type: string
    - jsonPath: .status.signature.signer
      name: Signer
      priority: 1
      type: string
    - jsonPath: .spec.helm.chart
      name: Chart
      priority: 1
      type: string
    - jsonPath: .spec.helm.digest
      name: Digest
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          AddOnRelease offers one version of an add-on to the fleet. Creating it
          changes no cluster. Its content is immutable, a second release of the same
          version is refused, and it cannot be deleted while a cluster runs it, or a
          pin or a profile names it. One that a GitOps tool owns can be, and goes once it is unused.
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
            description: spec says which version this is and how it is delivered.
            properties:
              addOn:
                description: addOn is the add-on's name, as its pins and ManagedClusterAddOns
                  have it. Immutable.
                maxLength: 63
                type: string
                x-kubernetes-validations:
                - message: must be lower-case letters, digits and hyphens, such as
                    cert-manager
                  rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                - message: 'is immutable: create another release'
                  rule: self == oldSelf
              agent:
                description: |-
                  agent is a version of Pinion's own agent. Each hub creates the release
                  of its own version. Immutable.
                properties:
                  image:
                    description: image is the agent's container image.
                    maxLength: 512
                    minLength: 1
                    type: string
                  layout:
                    default: 1
                    description: |-
                      layout numbers the manifests around that image. A hub renders each layout
                      as it always did, so upgrading the hub changes no cluster.
                    format: int32
                    minimum: 1
                    type: integer
                required:
                - image
                type: object
              configs:
                description: |-
                  configs makes OCM deliver an add-on that it already knows. On each
                  cluster's ManagedClusterAddOn they replace the configs of the same kinds.
                  Immutable, as is every config named here.
                items:
                  description: ConfigReference names one of OCM's configs, as a ManagedClusterAddOn
                    does.
                  properties:
                    group:
                      default: addon.open-cluster-management.io
                      description: group is the config's API group.
                      enum:
                      - addon.open-cluster-management.io
                      type: string
                    name:
                      description: name is the config's name.
                      maxLength: 253
                      minLength: 1
                      type: string
                    namespace:
                      description: namespace is an AddOnDeploymentConfig's namespace.
                      maxLength: 63
                      minLength: 1
                      type: string
                    resource:
                      description: resource is addontemplates or addondeploymentconfigs.
                      enum:
                      - addontemplates
                      - addondeploymentconfigs
                      type: string
                  required:
                  - name
                  - resource
                  type: object
                  x-kubernetes-validations:
                  - message: an AddOnDeploymentConfig needs a namespace, and an AddOnTemplate
                      has none
                    rule: (self.resource == 'addontemplates') != has(self.__namespace__)
                maxItems: 8
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
              configsDigest:
                description: |-
                  configsDigest is a hash of those configs, which the hub sets if it is
                  absent. While they differ from it, no cluster is moved to this release.
                maxLength: 71
                type: string
                x-kubernetes-validations:
                - message: 'must be sha256: followed by 64 lower-case hexadecimal
                    digits'
                  rule: self.matches('^sha256:[0-9a-f]{64}$')
              deprecated:
                description: |-
                  deprecated refuses new pins to this version. Pins that have it stay
                  valid, and a cluster may still go back to it from a failed attempt.
                type: boolean
              disruption:
                description: |-
                  disruption is None (the default), or Nodes for node software: the chart's
                  DaemonSets are then upgraded by draining one node at a time.
                enum:
                - None
                - Nodes
                type: string
              healthChecks:
                description: |-
                  healthChecks say when an object is ready, for the kinds whose status does
                  not follow the kstatus conventions.
                items:
                  description: |-
                    HealthCheck judges objects of one kind, in place of kstatus. Each expression
                    is CEL, with the object as self.
                  properties:
                    apiVersion:
                      description: apiVersion is the kind's group and version. It
                        matches every version of the group.
                      maxLength: 317
                      minLength: 1
                      type: string
                    failed:
                      description: |-
                        failed is a CEL expression that is true when the object will never reach
                        its spec. The attempt then fails at once.
                      maxLength: 4096
                      type: string
                    kind:
                      description: kind is the kind to judge.
                      maxLength: 63
                      minLength: 1
                      type: string
                    message:
                      description: |-
                        message is a CEL expression for a string that says how far the object has
                        come. By default it is taken from the object's own conditions.
                      maxLength: 4096
                      type: string
                    succeeded:
                      description: |-
                        succeeded is a CEL expression, with the object as self, that is true when
                        the object has reached its spec. Until then, and while a field that it
                        reads is absent, the object is in progress.
                      maxLength: 4096
                      type: string
                  required:
                  - apiVersion
                  - kind
                  - succeeded
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-type: atomic
              helm:
                description: |-
                  helm makes each cluster's agent install a chart. Immutable, except for
                  postHooks, skipSchemaValidation and secretRef.distribute, and that an absent
                  digest may be set once.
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
              ignoreDrift:
                description: |-
                  ignoreDrift names fields of the chart's objects that another controller keeps.
                  A change of one is no drift, and no step takes it back.
                items:
                  description: IgnoredFields are fields of a chart's objects that
                    another controller keeps.
                  properties:
                    kind:
                      description: kind is that of the objects, such as ValidatingWebhookConfiguration.
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: must be a kind as manifests spell it, such as Deployment
                        rule: self.matches('^[A-Z][A-Za-z0-9]*$')
                    name:
                      description: name is that of one object. Absent means all of
                        the kind.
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
              kubernetesVersion:
                description: |-
                  kubernetesVersion is the range of Kubernetes versions that this release
                  runs on. A vendor's suffix, as in v1.30.2-eks-abc123, is ignored.
                maxLength: 256
                type: string
              minFreeDisk:
                description: |-
                  minFreeDisk is the space that a node must have free before it gets this version,
                  by its kubelet's figures, on both its own file system and that of its images.
                maxLength: 12
                type: string
                x-kubernetes-validations:
                - message: must be a size such as 500Mi or 1.5Gi
                  rule: self.matches('^[1-9][0-9]{0,5}([.][0-9]{1,3})?[MGT]i?$')
              onFailure:
                description: |-
                  onFailure applies to the pins that set none. Use Hold for what cannot go
                  back, such as a control plane. Absent means Rollback.
                enum:
                - Rollback
                - Hold
                type: string
              priority:
                description: |-
                  priority orders the steps that could start on one cluster: lower goes
                  first, equal go together, and requires wins. Absent means 100.
                format: int32
                type: integer
              requires:
                description: |-
                  requires lists the add-ons that must run on the cluster first, and that may
                  not leave their range while this version is there.
                items:
                  description: Requirement is another add-on that a release needs
                    on the same cluster.
                  properties:
                    addOn:
                      description: addOn is its name.
                      maxLength: 63
                      minLength: 1
                      type: string
                    version:
                      description: version is the range that its current version must
                        be in.
                      maxLength: 256
                      type: string
                  required:
                  - addOn
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - addOn
                x-kubernetes-list-type: map
              rollbackTo:
                description: |-
                  rollbackTo is how far back one may go from this version, in one hop. A
                  failed upgrade from outside this range is held, not rolled back.
                maxLength: 256
                type: string
              stableFor:
                description: |-
                  stableFor applies to the pins that set none: how long the workloads must stay
                  ready, with no restart, before a step succeeds. Absent means the hub's default.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration from 0s to 1h, such as 30s or 5m
                  rule: self.matches('^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                    <= duration('1h')
              upgradeFrom:
                description: |-
                  upgradeFrom is the range of versions that can be upgraded straight to this
                  one. From any other, the hub walks the shortest chain of releases, each
                  healthy before the next; ties prefer higher versions.
                maxLength: 256
                type: string
              valueMigrations:
                description: |-
                  valueMigrations rename or drop keys, in order, in the values of every pin
                  that moves to this version or a later one. The pin itself is not edited.
                items:
                  description: ValueMigration renames or drops a key.
                  properties:
                    from:
                      description: |-
                        from is the old path, such as image.tag. A dot within a key is written with
                        a backslash before it.
                      maxLength: 256
                      minLength: 1
                      type: string
                    to:
                      description: |-
                        to is the new path; absent if the key is dropped. What a pin already sets
                        there wins.
                      maxLength: 256
                      minLength: 1
                      type: string
                  required:
                  - from
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
              verify:
                description: |-
                  verify is what a step to this version must pass on its cluster before it succeeds. A failure
                  recovers like any other. An edit moves nothing, and reaches a step that began with something to verify.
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
                          description: min is the lowest result that passes. A metric
                            has min, max or both.
                          type: number
                        name:
                          description: name identifies the metric in messages.
                          maxLength: 63
                          minLength: 1
                          type: string
                        query:
                          description: query is the PromQL. In a wave's gate it may
                            hold a profile's expressions, whose results stay values.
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
              version:
                description: |-
                  version is the exact version, such as "1.10.0". For Helm it is the
                  chart's version. Immutable.
                maxLength: 128
                type: string
                x-kubernetes-validations:
                - message: 'is immutable: create another release'
                  rule: self == oldSelf
              versionedValues:
                description: |-
                  versionedValues are the dotted paths of the values that name a version.
                  A pin that overrides one must restate that for each version, in valuesFor.
                  Absent means every key named image, tag, digest or source, or ending in
                  Image, Tag or Digest.
                items:
                  description: |-
                    ValuePath is a place in Helm values, such as image.tag. A dot within a key is
                    written with a backslash before it.
                  maxLength: 256
                  minLength: 1
                  type: string
                maxItems: 64
                type: array
                x-kubernetes-list-type: set
            required:
            - addOn
            - version
            type: object
            x-kubernetes-validations:
            - message: 'a release needs exactly one delivery: set helm or configs'
              rule: '[has(self.helm), has(self.configs), has(self.agent)].filter(set,
                set).size() == 1'
            - message: the name pinion-agent, and the field agent, are reserved for
                Pinion's own agent
              rule: has(self.agent) == (self.addOn == 'pinion-agent')
            - message: 'disruption: Nodes needs a Helm release'
              rule: has(self.helm) || self.?disruption.orValue('None') == 'None'
            - message: minFreeDisk needs a Helm release
              rule: has(self.helm) || !has(self.minFreeDisk)
            - message: configsDigest belongs with configs
              rule: has(self.configs) || !has(self.configsDigest)
            - message: 'verify.helmTest needs a Helm release: use verify.metrics'
              rule: has(self.helm) || !self.?verify.?helmTest.orValue(false)
            - message: 'Pinion''s agent cannot verify itself: leave verify out, and
                give the rollout''s waves gates'
              rule: '!has(self.agent) || !has(self.verify)'
          status:
            default:
              observedGeneration: -1
            description: status says whether clusters can be moved to this release.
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
              contents:
                description: |-
                  contents are the chart's appVersion, and the images that it names with the release's
                  values, or those of the AddOnTemplates. They have no bearing on whether the release can be used.
                properties:
                  appVersion:
                    description: appVersion is the chart's, which need not be a semantic
                      version.
                    maxLength: 128
                    type: string
                  images:
                    description: images are those that the manifests name, as they
                      spell them, in order.
                    items:
                      maxLength: 512
                      type: string
                    maxItems: 100
                    type: array
                    x-kubernetes-list-type: atomic
                  incomplete:
                    description: incomplete says why there may be more images than
                      those. It is absent if there are not.
                    maxLength: 1024
                    type: string
                  mixed:
                    description: mixed is true on a cluster whose latest Helm revision
                      did not complete, so that an earlier one may run too.
                    type: boolean
                type: object
              contentsDigest:
                description: |-
                  contentsDigest is that of the chart or the configs from which they were read. It is
                  absent while the hub has yet to pull the chart.
                maxLength: 71
                type: string
                x-kubernetes-validations:
                - message: 'must be sha256: followed by 64 lower-case hexadecimal
                    digits'
                  rule: self.matches('^sha256:[0-9a-f]{64}$')
              kubernetesVersion:
                description: |-
                  kubernetesVersion is the chart's kubeVersion, which is read with the contents. Unless the spec
                  has a range of its own, recommendations and automatic upgrades choose by it.
                maxLength: 256
                type: string
              observedGeneration:
                description: |-
                  observedGeneration is the generation of the spec that this status describes.
                  It is -1 until there is a first status.
                format: int64
                type: integer
              signature:
                description: |-
                  signature says who signed the chart, or why no trusted signature was found. It is absent
                  if the catalog has no signatures, and until the hub has looked.
                properties:
                  keys:
                    description: |-
                      keys is a hash of the signer's key or trusted root, or of all that were tried.
                      The hub drops the verdict when the Secrets no longer have the same.
                    maxLength: 71
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be sha256: followed by 64 lower-case hexadecimal
                        digits'
                      rule: self.matches('^sha256:[0-9a-f]{64}$')
                  message:
                    description: message gives the cause and the fix.
                    maxLength: 1024
                    type: string
                  policy:
                    description: |-
                      policy is a hash of the entry of the catalog's signatures that trusts the signer, or of
                      all entries if none does. The verdict counts only while the catalog has the same.
                    maxLength: 71
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be sha256: followed by 64 lower-case hexadecimal
                        digits'
                      rule: self.matches('^sha256:[0-9a-f]{64}$')
                  reason:
                    description: reason says why no trusted signature was found.
                    maxLength: 64
                    pattern: ^[A-Z][A-Za-z0-9]*$
                    type: string
                  signer:
                    description: 'signer says who signed the chart: a key by its Secret
                      and name, or an identity and its issuer.'
                    maxLength: 1024
                    type: string
                required:
                - keys
                - policy
                type: object
            type: object
        required:
        - spec
        type: object
    selectableFields:
    - jsonPath: .spec.addOn
    served: true
    storage: true
    subresources:
      status: {}
