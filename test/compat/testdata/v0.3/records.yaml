# An upgrade whose tests have passed, from a revision that had patches.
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
      "format": 3,
      "pin": {"uid": "0b5e7c1a-52d4-4c0e-8a39-7f6d2e91b0c4", "generation": 8},
      "site": {"delivery": "helm", "location": {"namespace": "hello", "releaseName": "hello"}},
      "revision": "8@1819782002118",
      "lastGood": {"revision": "7@1817190002731", "version": "2.0.0", "digest": "sha256:648507c101a2ed88aad9771662593d42acce4a3a3dbc7350a4d3d0fedac894cc+patches:5c1e8a47b90d3f62", "valuesHash": "7beb3ba39c1d7ed5a349c65a1fe19dac1186e91ea8df92369d837b10c58f0a44"},
      "step": {
        "order": {"protocol": 4, "attempt": "c92f4e17a0b6-8", "target": "4e07408562bedb8b60ce05c1decfe3ad", "action": "Apply", "pin": {"uid": "0b5e7c1a-52d4-4c0e-8a39-7f6d2e91b0c4", "generation": 8}, "version": "2.1.0", "helm": {"chart": "oci://registry.example/charts/hello", "digest": "sha256:3b1f0c9e7a52d4688c0e1f5a9b7d2c4e6f8a0b1d3c5e7f9a2b4c6d8e0f1a3b5c", "namespace": "hello", "releaseName": "hello", "images": [{"from": "docker.io", "to": "mirror.eu.example/docker"}]}, "timeoutSeconds": 900, "onFailure": "Rollback", "from": "2.0.0", "verify": {"helmTest": true}},
        "deadline": "2027-09-01T07:15:02.000000Z",
        "base": "7@1817190002731",
        "tested": "8@1819782002118"
      },
      "attempts": [{"id": "c92f4e17a0b6-8", "state": "InProgress", "reason": "Stabilizing", "startedAt": "2027-09-01T07:00:02Z"}]
    }
---
# An install with rewritten images, for a pin that the hub made.
apiVersion: v1
kind: Secret
metadata:
  namespace: pinion-system
  name: pinion-record.logs
  labels: {lifecycle.open-cluster-management.io/record: logs}
type: lifecycle.open-cluster-management.io/record
stringData:
  record.json: |
    {
      "format": 2,
      "pin": {"uid": "73a2c5e8-1f04-4b9d-8c67-e05d3b9a41f2", "generation": 1, "unasked": true},
      "site": {"delivery": "helm", "location": {"namespace": "logs", "releaseName": "logs"}},
      "step": {
        "order": {"protocol": 3, "attempt": "58d1b7e3f92a-1", "target": "4e07408562bedb8b60ce05c1decfe3ad", "action": "Apply", "pin": {"uid": "73a2c5e8-1f04-4b9d-8c67-e05d3b9a41f2", "generation": 1, "unasked": true}, "version": "2.1.0", "helm": {"chart": "oci://registry.example/charts/logs", "digest": "sha256:3b1f0c9e7a52d4688c0e1f5a9b7d2c4e6f8a0b1d3c5e7f9a2b4c6d8e0f1a3b5c", "namespace": "logs", "releaseName": "logs", "images": [{"from": "docker.io", "to": "mirror.eu.example/docker"}]}, "timeoutSeconds": 900, "onFailure": "Rollback"},
        "deadline": "2027-09-01T07:15:02.000000Z"
      },
      "attempts": [{"id": "58d1b7e3f92a-1", "state": "InProgress", "reason": "Applying", "startedAt": "2027-09-01T07:00:02Z"}]
    }
---
# A klusterlet that was adopted, in the middle of its first upgrade.
apiVersion: v1
kind: Secret
metadata:
  namespace: pinion-system
  name: pinion-record.klusterlet
  labels: {lifecycle.open-cluster-management.io/record: klusterlet}
type: lifecycle.open-cluster-management.io/record
stringData:
  record.json: |
    {
      "format": 4,
      "pin": {"uid": "68d3b0f5-7a1e-4c49-b2e6-95f4a7c10d83", "generation": 2},
      "site": {"delivery": "helm", "location": {"namespace": "open-cluster-management", "releaseName": "klusterlet"}},
      "klusterlet": {"values": {"klusterlet": {"clusterName": "edge-1", "mode": "Singleton"}}, "images": {"images": {"tag": "v1.3.0"}}, "imagesFor": "1.3.0"},
      "step": {
        "order": {"protocol": 5, "attempt": "f5a0c83b7e14-2", "target": "3fdba35f04dc8c462986c992bcf87554", "action": "Apply", "pin": {"uid": "68d3b0f5-7a1e-4c49-b2e6-95f4a7c10d83", "generation": 2}, "version": "1.3.1", "helm": {"chart": "oci://registry.example/charts/klusterlet", "digest": "sha256:8527a891e224136950ff32ca212b45bc93f69fbb801c3b1ebedac52775f99e61", "namespace": "open-cluster-management", "releaseName": "klusterlet"}, "timeoutSeconds": 240, "onFailure": "Rollback"},
        "deadline": "2027-09-01T07:04:02.000000Z"
      },
      "attempts": [{"id": "f5a0c83b7e14-2", "state": "InProgress", "reason": "WaitingForHub", "startedAt": "2027-09-01T07:00:02Z"}]
    }
