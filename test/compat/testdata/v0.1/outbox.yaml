# The times are far ahead, as a sink is owed nothing from before its creation.
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: EventSink
metadata: {name: archive}
spec:
  secretRef: {name: archive}
status:
  cursor:
    after: "2127-03-10T07:10:00.118203Z"
    held:
    - '{"id":"ca978112ca1bbdcafac231b39a23dc4d","type":"Attempt","at":"2127-03-10T07:10:00.118204Z","attempt":{"cluster":{"name":"edge-1","id":"0b5e7c1a-52d4-4c0e-8a39-7f6d2e91b0c4","infrastructure":{"platform":"AWS","product":"EKS","region":"eu-west-1","kubernetesVersion":"v1.34.1"}},"addOn":"hello","release":"hello-1.2.0","helmRelease":"hello","attempt":"3fa1c07be2d9-4","operation":"Upgrade","fromVersion":"1.1.0","toVersion":"1.2.0","recoveringTo":"1.1.0","outcome":"Failed","reason":"TimedOut","message":"Deployment hello/hello: 1 of 2 new replicas ready","requestedBy":"AddOnRollout spring","startedAt":"2127-03-10T07:00:00Z","completedAt":"2127-03-10T07:10:00Z"}}'
    - '{"id":"454349e422f05297191ead13e21d3db5","type":"Recovery","at":"2127-03-10T07:10:30.093517Z","attempt":{"cluster":{"name":"edge-1","id":"0b5e7c1a-52d4-4c0e-8a39-7f6d2e91b0c4","infrastructure":{"platform":"AWS","product":"EKS","region":"eu-west-1","kubernetesVersion":"v1.34.1"}},"addOn":"hello","release":"hello-1.1.0","helmRelease":"hello","attempt":"3fa1c07be2d9-4","operation":"Rollback","fromVersion":"1.2.0","toVersion":"1.1.0","outcome":"Succeeded","startedAt":"2127-03-10T07:10:00Z","completedAt":"2127-03-10T07:10:30Z"}}'
    - '{"id":"65c74c15a686187bb6bbf9958f494fc6","type":"Rollout","at":"2127-03-10T09:30:00.999999Z","rollout":{"rollout":"spring","targets":[{"addOn":"hello","release":"hello-1.2.0","toVersion":"1.2.0"}],"fromVersions":[{"addOn":"hello","version":"1.1.0","clusters":8}],"clusters":{"total":9,"waiting":0,"inProgress":0,"succeeded":7,"failed":1,"leftOut":1},"failed":[{"cluster":"edge-1","reason":"TimedOut","message":"hello: Deployment hello/hello: 1 of 2 new replicas ready"}],"outcome":"Partial","reason":"Completed","message":"7 of 9 clusters succeeded","requestedBy":"admin","startedAt":"2127-03-10T07:00:00Z","completedAt":"2127-03-10T09:30:00Z"}}'
