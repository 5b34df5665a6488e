# A failed upgrade, and a restored pin that waits for a person.
apiVersion: v1
kind: Secret
metadata:
  namespace: pinion-system
  name: pinion-record.hello
  labels: {lifecycle.open-cluster-management.io/record: hello}
type: lifecycle.open-cluster-management.io/record
stringData:
  record.json: |
    {
      "format": 1,
      "pin": {
        "uid": "0b5e7c1a-52d4-4c0e-8a39-7f6d2e91b0c4",
        "generation": 4,
        "restored": true
      },
      "diverged": {
        "pin": "0b5e7c1a-52d4-4c0e-8a39-7f6d2e91b0c4",
        "attempt": "91d4e6a07c3b-5-1"
      },
      "site": {
        "delivery": "helm",
        "location": {
          "namespace": "hello",
          "releaseName": "hello"
        }
      },
      "revision": "4@1804662600412",
      "lastGood": {
        "revision": "2@1799737200318",
        "version": "1.1.0",
        "digest": "sha256:8af253c78062063d2a4073adb644bd29d85ff4e9d56035f8f306b2e6589e9d9f",
        "valuesHash": "7beb3ba39c1d7ed5a349c65a1fe19dac1186e91ea8df92369d837b10c58f0a44",
        "bundled": [
          {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "name": "greetings.hello.example"
          }
        ]
      },
      "attempts": [
        {
          "id": "3fa1c07be2d9-4",
          "fromVersion": "1.1.0",
          "state": "Failed",
          "reason": "TimedOut",
          "message": "Deployment hello/hello: 1 of 2 new replicas ready",
          "startedAt": "2027-03-10T07:00:00Z",
          "completedAt": "2027-03-10T07:10:00Z",
          "recovery": {
            "toVersion": "1.1.0",
            "state": "Failed",
            "message": "Deployment hello/hello: 0 of 2 new replicas ready",
            "startedAt": "2027-03-10T07:10:00Z",
            "completedAt": "2027-03-10T07:20:00Z"
          }
        },
        {
          "id": "91d4e6a07c3b-2",
          "fromVersion": "1.0.0",
          "state": "Succeeded",
          "reason": "RolledOut",
          "startedAt": "2027-01-12T07:00:00Z",
          "completedAt": "2027-01-12T07:00:42Z"
        }
      ],
      "protected": [
        {
          "apiVersion": "apiextensions.k8s.io/v1",
          "kind": "CustomResourceDefinition",
          "name": "greetings.hello.example"
        },
        {
          "apiVersion": "v1",
          "kind": "PersistentVolumeClaim",
          "namespace": "hello",
          "name": "cache"
        }
      ],
      "kept": [
        {
          "apiVersion": "v1",
          "kind": "PersistentVolumeClaim",
          "namespace": "hello",
          "name": "cache"
        }
      ]
    }
---
# A node-by-node step under way, over a release that someone else installed.
apiVersion: v1
kind: Secret
metadata:
  namespace: pinion-system
  name: pinion-record.network
  labels: {lifecycle.open-cluster-management.io/record: network}
type: lifecycle.open-cluster-management.io/record
stringData:
  record.json: |
    {
      "format": 1,
      "pin": {
        "uid": "c94a06e8-1b7d-4f35-92ac-6d80e5b3f217",
        "generation": 2
      },
      "site": {
        "delivery": "helm",
        "location": {
          "namespace": "kube-system",
          "releaseName": "cni"
        }
      },
      "revision": "7@1799130000077",
      "found": "1.9.0",
      "step": {
        "order": {
          "protocol": 1,
          "attempt": "6b20f8d1a49e-2.c41e07",
          "target": "3009be769fb8f956e8413ee9f3e0836e",
          "action": "Apply",
          "startBy": "2027-03-10T17:00:00Z",
          "pin": {
            "uid": "c94a06e8-1b7d-4f35-92ac-6d80e5b3f217",
            "generation": 2
          },
          "version": "2.0.0",
          "from": "1.9.0",
          "then": [
            "3.0.0+build.5"
          ],
          "mode": "Online",
          "waive": [
            "SingleReplica"
          ],
          "partialOK": true,
          "prePull": true,
          "ingressNodes": "role=edge",
          "storageNodes": "role in (storage,backup)",
          "disruption": "Nodes",
          "healthChecks": [
            {
              "apiVersion": "networking.example/v1",
              "kind": "NetworkConfig",
              "succeeded": "self.status.phase == 'Ready'",
              "failed": "self.status.phase == 'Failed'",
              "message": "self.status.message"
            }
          ],
          "helm": {
            "chart": "network",
            "repository": "http://charts.example/stable",
            "plainHTTP": true,
            "digest": "sha256:27f4a77f94ec9c8aba1fdecbd2af44c53b1397677731f55f23504d2d6ba66ea1",
            "secretRef": {
              "name": "pull"
            },
            "namespace": "kube-system",
            "releaseName": "cni",
            "values": {
              "mtu": 1450
            }
          },
          "timeoutSeconds": 5400,
          "onFailure": "Hold"
        },
        "base": "7@1799130000077",
        "adopting": true,
        "repair": true,
        "deadline": "2027-03-10T08:30:00.250113Z",
        "suspended": true,
        "extensions": 1,
        "bundled": [
          {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "name": "networkconfigs.networking.example"
          }
        ]
      },
      "attempts": [
        {
          "id": "6b20f8d1a49e-2.c41e07",
          "fromVersion": "1.9.0",
          "state": "InProgress",
          "reason": "UpgradingNodes",
          "startedAt": "2027-03-10T07:00:00Z",
          "nodes": {
            "total": 5,
            "updated": 2,
            "leftOut": 1,
            "leftOutNames": [
              "worker-4"
            ]
          }
        }
      ]
    }
---
# An add-on that OCM delivers, during its recovery.
apiVersion: v1
kind: Secret
metadata:
  namespace: pinion-system
  name: pinion-record.greeter
  labels: {lifecycle.open-cluster-management.io/record: greeter}
type: lifecycle.open-cluster-management.io/record
stringData:
  record.json: |
    {
      "format": 1,
      "pin": {
        "uid": "7d1f3a52-9c6e-4b08-a1d7-35e0c8f2b964",
        "generation": 2
      },
      "site": {
        "delivery": "configs"
      },
      "revision": "1.1.0@06f8faea3b5f6976",
      "lastGood": {
        "revision": "1.0.0@93f6e11d9ce3e407",
        "version": "1.0.0",
        "valuesHash": "44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a"
      },
      "step": {
        "order": {
          "protocol": 1,
          "attempt": "d85c2e1b7f60-2",
          "target": "4b249b519fef6a17b8e62e20e5eff3f4",
          "action": "Apply",
          "pin": {
            "uid": "7d1f3a52-9c6e-4b08-a1d7-35e0c8f2b964",
            "generation": 2
          },
          "version": "1.1.0",
          "from": "1.0.0",
          "configs": [
            {
              "group": "addon.open-cluster-management.io",
              "resource": "addontemplates",
              "name": "greeter-1.1.0"
            },
            {
              "group": "addon.open-cluster-management.io",
              "resource": "addondeploymentconfigs",
              "namespace": "greeter-hub",
              "name": "greeter-1.1.0"
            }
          ],
          "selection": {
            "version": "1.0.0",
            "attempt": "d85c2e1b7f60-2",
            "recovery": true,
            "previous": "1.1.0",
            "fallback": "1.0.0"
          },
          "delivered": {
            "revision": "1.0.0@93f6e11d9ce3e407",
            "version": "1.0.0",
            "problem": "the ManifestWork addon-greeter-deploy-0 is not applied yet",
            "objects": [
              {
                "apiVersion": "v1",
                "kind": "ConfigMap",
                "namespace": "greeter",
                "name": "greeter"
              }
            ]
          },
          "timeoutSeconds": 600,
          "onFailure": "Rollback"
        },
        "base": "1.0.0@93f6e11d9ce3e407",
        "deadline": "2027-03-10T07:20:00.081552Z"
      },
      "attempts": [
        {
          "id": "d85c2e1b7f60-2",
          "fromVersion": "1.0.0",
          "state": "Failed",
          "reason": "TimedOut",
          "startedAt": "2027-03-10T07:00:00Z",
          "completedAt": "2027-03-10T07:10:00Z",
          "recovery": {
            "toVersion": "1.0.0",
            "state": "InProgress",
            "startedAt": "2027-03-10T07:10:00Z"
          }
        }
      ]
    }
