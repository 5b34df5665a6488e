apiVersion: v2
name: workload-cluster
description: One Cluster API cluster, with a kubeadm control plane and a pool of workers
type: application
version: 1.0.0
