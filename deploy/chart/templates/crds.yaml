{{- /* Helm never upgrades a crds folder, so these are templates. Deleting a CRD would delete every pin. */}}
{{- range $path, $_ := .Files.Glob "definitions/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $_ := set $crd.metadata.annotations "helm.sh/resource-policy" "keep" }}
{{- $_ := set $crd.metadata.annotations "argocd.argoproj.io/sync-options" "Delete=false,Prune=false" }}
{{- $_ := set $crd.metadata "labels" (include "pinion.labels" $ | fromYaml) }}
---
{{ toYaml $crd }}
{{- end }}
