# Recorded from OCM by: go test ./test/ocm -run Recordings -record
template:
  apiVersion: addon.open-cluster-management.io/v1alpha1
  kind: AddOnTemplate
  metadata:
    name: recorded-1.0.0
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
                - image: registry.example/app:1.0.0
                  name: main
    registration: null
work:
  metadata:
    annotations:
      open-cluster-management.io/config-spec-hash: '{"addontemplates.addon.open-cluster-management.io//recorded-1.0.0":"b6bc98f2193076dfb5c8084256c9a1f971b3ad5ed59c833ac651855bee0571e1"}'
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
                image: registry.example/app:1.0.0
                name: main
                resources: {}
        status: {}
      - apiVersion: v1
        kind: Namespace
        metadata:
          name: recorded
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
