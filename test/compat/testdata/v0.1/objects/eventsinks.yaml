apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: EventSink
metadata: {name: audit}
spec:
  format: CloudEvents
  url: https://audit.example/pinion
  secretRef: {name: audit}
  filter:
    types: [Attempt, Recovery, Rollout]
    outcomes: [Failed, Partial, Aborted]
    addOns: [hello]
status:
  observedGeneration: 1
  conditions:
  - {type: Ready, status: "False", reason: SinkUnavailable, observedGeneration: 1, lastTransitionTime: "2027-03-10T07:12:00Z",
     message: "the sink answered 503"}
  - {type: Reconciling, status: "True", reason: SinkUnavailable, observedGeneration: 1, lastTransitionTime: "2027-03-10T07:12:00Z",
     message: "the sink answered 503"}
  - {type: Stalled, status: "False", reason: SinkUnavailable, observedGeneration: 1, lastTransitionTime: "2027-03-10T07:12:00Z",
     message: "the sink answered 503"}
  delivered: 1204
  pending: 1
  dropped: 1
  lastDeliveredAt: "2027-03-10T07:00:42Z"
  lastDropped: "e7cd9c3ab5da1895f52abfece688c0f1: the sink answered 422"
  cursor:
    after: "2027-03-10T06:58:42.402761Z"
    done: [a4c3ed04a95a3da14a9d235c83d868be]
    held:
    - '{"id":"ca978112ca1bbdcafac231b39a23dc4d","type":"Attempt","at":"2027-03-10T07:10:00.118204Z","attempt":{"cluster":{"name":"edge-1","id":"0b5e7c1a-52d4-4c0e-8a39-7f6d2e91b0c4","infrastructure":{"platform":"AWS","product":"EKS","region":"eu-west-1","kubernetesVersion":"v1.34.1"}},"addOn":"hello","release":"hello-1.2.0","helmRelease":"hello","attempt":"3fa1c07be2d9-4","operation":"Upgrade","fromVersion":"1.1.0","toVersion":"1.2.0","recoveringTo":"1.1.0","outcome":"Failed","reason":"TimedOut","message":"Deployment hello/hello: 1 of 2 new replicas ready","requestedBy":"AddOnRollout spring","startedAt":"2027-03-10T07:00:00Z","completedAt":"2027-03-10T07:10:00Z"}}'
