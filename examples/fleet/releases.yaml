# Replace the charts' addresses with your own.
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnRelease
metadata: {name: cert-manager-1.19.1}
spec: {addOn: cert-manager, version: "1.19.1", helm: {chart: "oci://registry.example/charts/cert-manager", namespace: cert-manager}}
---
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnRelease
metadata: {name: external-dns-1.20.0}
spec: {addOn: external-dns, version: "1.20.0", helm: {chart: "oci://registry.example/charts/external-dns", namespace: external-dns}}
---
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnRelease
metadata: {name: ingress-nginx-4.14.0}
spec: {addOn: ingress-nginx, version: "4.14.0", helm: {chart: "oci://registry.example/charts/ingress-nginx", namespace: ingress-nginx}}
---
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnRelease
metadata: {name: metrics-server-3.13.0}
spec: {addOn: metrics-server, version: "3.13.0", helm: {chart: "oci://registry.example/charts/metrics-server", namespace: kube-system}}
---
apiVersion: lifecycle.open-cluster-management.io/v1alpha1
kind: AddOnRelease
metadata: {name: fluent-bit-0.54.0}
spec: {addOn: fluent-bit, version: "0.54.0", helm: {chart: "oci://registry.example/charts/fluent-bit", namespace: logging}}
