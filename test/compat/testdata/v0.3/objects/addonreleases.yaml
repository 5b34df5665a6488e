apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnRelease
metadata: {name: hello-2.0.0}
spec:
  addOn: hello
  version: 2.0.0
  helm:
    chart: oci://registry.example/charts/hello
    digest: sha256:648507c101a2ed88aad9771662593d42acce4a3a3dbc7350a4d3d0fedac894cc
---
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnRelease
metadata: {name: network-3.0.0}
spec:
  addOn: network
  version: 3.0.0
  helm:
    chart: oci://registry.example/charts/network
    digest: sha256:d4735e3a265e16eee03f59718b9b5d03019c07d8b6c51f90da3a666eec13ab35
---
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnRelease
metadata: {name: hello-2.1.0}
spec:
  addOn: hello
  version: 2.1.0
  helm:
    chart: oci://registry.example/charts/hello
    digest: sha256:3b1f0c9e7a52d4688c0e1f5a9b7d2c4e6f8a0b1d3c5e7f9a2b4c6d8e0f1a3b5c
    secretRef: {name: pull, distribute: true}
  verify:
    helmTest: true
    metrics:
    - {name: errors, address: "http://prometheus.monitoring:9090", secretRef: {name: prometheus}, query: "sum(rate(hello_errors_total[1m]))", min: 0, max: 0.01}
status:
  observedGeneration: 1
  contents:
    appVersion: "2.1"
    images: ["hello:2.1"]
    incomplete: a container's image is a placeholder, or no valid name
  contentsDigest: sha256:3b1f0c9e7a52d4688c0e1f5a9b7d2c4e6f8a0b1d3c5e7f9a2b4c6d8e0f1a3b5c
---
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnRelease
metadata: {name: workload-1.4.0}
spec:
  addOn: workload
  version: 1.4.0
  helm:
    chart: oci://registry.example/charts/workload
    digest: sha256:4a44dc15364204a80fe80e9039455cc1608281820fe2b24f1e5233ade6af1dd5
    allowInstances: true
  minFreeDisk: 1.5Gi
status:
  observedGeneration: 1
  kubernetesVersion: ">=1.31.0-0"
---
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnRelease
metadata: {name: signed-1.0.0}
spec:
  addOn: signed
  version: 1.0.0
  helm:
    chart: oci://registry.example/charts/signed
    digest: sha256:92521fc3cbd964bdc9f584a991b89fddaa5754ed1cc96d6d42445338669c1305
status:
  observedGeneration: 1
  signature:
    signer: key cosign/cosign.pub
    policy: sha256:e830c1273d6c7156d080756828c4842cca637b2995fbdda1957d5af424d1d419
    keys: sha256:c39f2b72d654b964d698ff4a8aa7515b73f763f69687d8e57fbe23d86b699837
---
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnRelease
metadata: {name: signed-1.1.0}
spec:
  addOn: signed
  version: 1.1.0
  helm:
    chart: oci://registry.example/charts/signed
    digest: sha256:7fbd210ebec11f65a97190ef900795c4b8da3805af3f5a1b8d1d272556b292ca
status:
  observedGeneration: 1
  signature:
    reason: NotSigned
    message: the chart has no signature of a kind that its catalog asks for
    policy: sha256:b708b81c23256f511065ead420354b714c3768246044df77c107387e2c3730a9
    keys: sha256:2530a2b23744e922ae923c8b012a4e85707b48ab4759993655b4199cbc416969
