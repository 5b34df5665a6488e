{{- /* hub/prerequisites.go makes the same checks at start-up. */}}
{{- if .Values.checkPrerequisites }}
{{- $needs := list
  (list "cluster.open-cluster-management.io/v1" "ManagedCluster" "this cluster is not an Open Cluster Management hub: install OCM 1.2 or later first ('clusteradm init')")
  (list "addon.open-cluster-management.io/v1beta1" "ManagedClusterAddOn" "this hub's Open Cluster Management is older than 1.2: upgrade it first")
  (list "addon.open-cluster-management.io/v1beta1" "AddOnDeploymentConfig" "this hub's Open Cluster Management is too old: upgrade it first")
  (list "addon.open-cluster-management.io/v1alpha1" "AddOnTemplate" "OCM's add-on management is not fully installed")
  (list "work.open-cluster-management.io/v1" "ManifestWork" "OCM's work API is not installed")
}}
{{- if eq .Values.certificate.source "CertManager" }}
{{- $needs = append $needs (list "cert-manager.io/v1" "Certificate" "cert-manager is not installed: install it, or set certificate.source=Pinion") }}
{{- end }}
{{- range $needs }}
{{- if not ($.Capabilities.APIVersions.Has (printf "%s/%s" (index . 0) (index . 1))) }}
{{- fail (printf "%s (it does not serve %s in %s). To render without a cluster, set checkPrerequisites=false" (index . 2) (index . 1) (index . 0)) }}
{{- end }}
{{- end }}
{{- end }}
