# An upgrade under way, with what served before it and where its values are secret.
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
        "generation": 6
      },
      "site": {
        "delivery": "helm",
        "location": {
          "namespace": "hello",
          "releaseName": "hello"
        }
      },
      "revision": "6@1811919660412",
      "lastGood": {
        "revision": "6@1811919660412",
        "version": "1.2.0",
        "valuesHash": "7beb3ba39c1d7ed5a349c65a1fe19dac1186e91ea8df92369d837b10c58f0a44",
        "exactHash": "9f2b6c41d07e8a35b1c4f6d29e0a7358c6b1d4e7f0a3c5968b2e1d7f4a0c3b69"
      },
      "step": {
        "order": {
          "protocol": 1,
          "attempt": "7be05a41c9d3-6",
          "target": "2cf24dba5fb0a30e26e83b2ac5b9e29e",
          "action": "Apply",
          "pin": {
            "uid": "0b5e7c1a-52d4-4c0e-8a39-7f6d2e91b0c4",
            "generation": 6
          },
          "version": "2.0.0",
          "from": "1.2.0",
          "helm": {
            "chart": "oci://registry.example/charts/hello",
            "digest": "sha256:648507c101a2ed88aad9771662593d42acce4a3a3dbc7350a4d3d0fedac894cc",
            "namespace": "hello",
            "releaseName": "hello"
          },
          "timeoutSeconds": 600,
          "stableForSeconds": 120,
          "onFailure": "Rollback"
        },
        "base": "6@1811919660412",
        "deadline": "2027-06-02T07:13:00.000000Z",
        "baseline": [
          {
            "object": {
              "apiVersion": "apps/v1",
              "kind": "Deployment",
              "namespace": "hello",
              "name": "hello"
            },
            "ready": 2,
            "pods": [
              "3f9a61c0",
              "b27d04e8"
            ]
          }
        ]
      },
      "attempts": [
        {
          "id": "7be05a41c9d3-6",
          "fromVersion": "1.2.0",
          "state": "InProgress",
          "reason": "Applying",
          "startedAt": "2027-06-02T07:03:00Z"
        }
      ],
      "secretPaths": {
        "7beb3ba39c1d7ed5a349c65a1fe19dac1186e91ea8df92369d837b10c58f0a44": [
          "database.password"
        ]
      },
      "protected": [
        {
          "apiVersion": "v1",
          "kind": "Secret",
          "namespace": "hello",
          "name": "hello-database"
        }
      ]
    }
