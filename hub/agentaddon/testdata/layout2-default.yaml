- apiVersion: v1
  kind: Namespace
  metadata:
    annotations:
      addon.open-cluster-management.io/deletion-orphan: ""
    labels:
      addon.open-cluster-management.io/namespace: "true"
    name: pinion-system
  spec: {}
  status: {}
- apiVersion: v1
  kind: ServiceAccount
  metadata:
    labels:
      app.kubernetes.io/name: pinion-agent
    name: pinion-agent
    namespace: pinion-system
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata:
    labels:
      app.kubernetes.io/name: pinion-agent
    name: pinion-agent
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: ClusterRole
    name: cluster-admin
  subjects:
  - kind: ServiceAccount
    name: pinion-agent
    namespace: pinion-system
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    annotations:
      lifecycle.open-cluster-management.io/agent-version: 1.2.3
    labels:
      app.kubernetes.io/name: pinion-agent
    name: pinion-agent
    namespace: pinion-system
  spec:
    replicas: 1
    selector:
      matchLabels:
        app.kubernetes.io/name: pinion-agent
    strategy:
      type: Recreate
    template:
      metadata:
        labels:
          app.kubernetes.io/name: pinion-agent
      spec:
        containers:
        - args:
          - --cluster-name=edge-1
          - --release=1.2.3
          - --namespace=pinion-system
          - --hub-kubeconfig=/var/run/pinion/hub/kubeconfig
          - --cache-dir=/var/cache/pinion
          image: registry.example/pinion-agent:1.2.3
          imagePullPolicy: IfNotPresent
          name: agent
          resources:
            requests:
              cpu: 10m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
          - mountPath: /var/run/pinion/hub
            name: hub
            readOnly: true
          - mountPath: /var/cache/pinion
            name: cache
        imagePullSecrets:
        - name: open-cluster-management-image-pull-credentials
        securityContext:
          runAsGroup: 65532
          runAsNonRoot: true
          runAsUser: 65532
          seccompProfile:
            type: RuntimeDefault
        serviceAccountName: pinion-agent
        terminationGracePeriodSeconds: 60
        volumes:
        - name: hub
          secret:
            secretName: pinion-agent-hub-kubeconfig
        - emptyDir: {}
          name: cache
  status: {}
