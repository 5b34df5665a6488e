replicaCount: 1
resources: {}
bootstrapHubKubeConfig: ""
images: {registry: public.invalid/ocm, tag: "", overrides: {}}
# As in OCM's chart, these defaults are wrong for most clusters.
klusterlet: {name: klusterlet, namespace: open-cluster-management-agent, clusterName: cluster1, mode: Singleton, nodePlacement: {}}
