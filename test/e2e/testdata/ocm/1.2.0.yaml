# Recorded from OCM by: go test ./test/ocm -run Recordings -record
template:
  apiVersion: addon.open-cluster-management.io/v1alpha1
  kind: AddOnTemplate
  metadata:
    name: recorded-1.2.0
  spec:
    addonName: recorded
    agentSpec:
      workload:
        manifests:
        - apiVersion: v1
          kind: Namespace
          metadata:
            name: recorded
        - apiVersion: apps/v1
          kind: Deployment
          metadata:
            name: recorded
            namespace: recorded
          spec:
            selector:
              matchLabels:
                app: recorded
            template:
              metadata:
                labels:
                  app: recorded
              spec:
                containers:
                - image: registry.example/app:1.2.0-broken
                  name: main
        - apiVersion: apiextensions.k8s.io/v1
          kind: CustomResourceDefinition
          metadata:
            name: notes.recorded.example
          spec:
            group: recorded.example
            names:
              kind: Note
              plural: notes
            scope: Namespaced
            versions:
            - name: v1
              schema:
                openAPIV3Schema:
                  type: object
              served: true
              storage: true
    registration: null
work:
  metadata:
    annotations:
      open-cluster-management.io/config-spec-hash: '{"addontemplates.addon.open-cluster-management.io//recorded-1.2.0":"4337e514d11239160882f63728e312244569c650f240cf60a9ca7aaba42813cd"}'
    labels:
      open-cluster-management.io/addon-name: recorded
    name: addon-recorded-deploy-0
  spec:
    manifestConfigs:
    - feedbackRules:
      - type: WellKnownStatus
      feedbackScrapeType: Poll
      resourceIdentifier:
        group: apps
        name: recorded
        namespace: recorded
        resource: deployments
    workload:
      manifests:
      - apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: recorded
          namespace: recorded
        spec:
          selector:
            matchLabels:
              app: recorded
          strategy: {}
          template:
            metadata:
              labels:
                app: recorded
            spec:
              containers:
              - env:
                - name: CLUSTER_NAME
                  value: edge-2
                image: registry.example/app:1.2.0-broken
                name: main
                resources: {}
        status: {}
      - apiVersion: v1
        kind: Namespace
        metadata:
          name: recorded
      - apiVersion: apiextensions.k8s.io/v1
        kind: CustomResourceDefinition
        metadata:
          name: notes.recorded.example
        spec:
          group: recorded.example
          names:
            kind: Note
            plural: notes
          scope: Namespaced
          versions:
          - name: v1
            schema:
              openAPIV3Schema:
                type: object
            served: true
            storage: true
  status:
    conditions:
    - lastTransitionTime: "1970-01-01T00:00:00Z"
      message: Apply manifest work complete
      reason: AppliedManifestWorkComplete
      status: "True"
      type: Applied
    resourceStatus:
      manifests:
      - conditions:
        - lastTransitionTime: "1970-01-01T00:00:00Z"
          message: Apply manifest complete
          reason: AppliedManifestComplete
          status: "True"
          type: Applied
        resourceMeta:
          group: apps
          kind: Deployment
          name: recorded
          namespace: recorded
          ordinal: 0
          resource: deployments
          version: v1
        statusFeedback: {}
      - conditions:
        - lastTransitionTime: "1970-01-01T00:00:00Z"
          message: Apply manifest complete
          reason: AppliedManifestComplete
          status: "True"
          type: Applied
        resourceMeta:
          group: ""
          kind: Namespace
          name: recorded
          namespace: ""
          ordinal: 1
          resource: namespaces
          version: v1
        statusFeedback: {}
      - conditions:
        - lastTransitionTime: "1970-01-01T00:00:00Z"
          message: Apply manifest complete
          reason: AppliedManifestComplete
          status: "True"
          type: Applied
        resourceMeta:
          group: apiextensions.k8s.io
          kind: CustomResourceDefinition
          name: notes.recorded.example
          namespace: ""
          ordinal: 2
          resource: customresourcedefinitions
          version: v1
        statusFeedback: {}
