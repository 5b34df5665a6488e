- apiVersion: v1
  kind: Namespace
  metadata:
    annotations:
      addon.open-cluster-management.io/deletion-orphan: ""
    labels:
      addon.open-cluster-management.io/namespace: "true"
    name: agents
  spec: {}
  status: {}
- apiVersion: v1
  kind: ServiceAccount
  metadata:
    labels:
      app.kubernetes.io/name: pinion-agent
    name: pinion-agent
    namespace: agents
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
    namespace: agents
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    annotations:
      lifecycle.open-cluster-management.io/agent-version: 1.2.3
    labels:
      app.kubernetes.io/name: pinion-agent
    name: pinion-agent
    namespace: agents
  spec:
    replicas: 1
    selector:
      matchLabels:
        app.kubernetes.io/name: pinion-agent
    strategy:
      type: Recreate
    template:
      metadata:
        annotations:
          lifecycle.open-cluster-management.io/proxy-ca: 8f76fd501bb68ef71f4e276bc28f29bce1003b0c2c9d9478de81b5bfc0cde1e9
        labels:
          app.kubernetes.io/name: pinion-agent
      spec:
        containers:
        - args:
          - --cluster-name=edge-1
          - --release=1.2.3
          - --namespace=agents
          - --hub-kubeconfig=/var/run/pinion/hub/kubeconfig
          - --cache-dir=/var/cache/pinion
          - --hub-proxy-ca=/var/run/pinion/proxy/ca.crt
          env:
          - name: HTTP_PROXY
          - name: HTTPS_PROXY
            value: https://proxy.example:3129
          - name: NO_PROXY
            value: .internal,$(KUBERNETES_SERVICE_HOST)
          - name: SSL_CERT_DIR
            value: /etc/ssl/certs:/var/run/pinion/proxy
          image: mirror.example/cache/pinion-agent:1.2.3
          imagePullPolicy: IfNotPresent
          name: agent
          resources:
            limits:
              memory: 2Gi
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
          - mountPath: /var/run/pinion/proxy
            name: proxy
            readOnly: true
        imagePullSecrets:
        - name: open-cluster-management-image-pull-credentials
        nodeSelector:
          role: infra
        securityContext:
          runAsGroup: 65532
          runAsNonRoot: true
          runAsUser: 65532
          seccompProfile:
            type: RuntimeDefault
        serviceAccountName: pinion-agent
        terminationGracePeriodSeconds: 60
        tolerations:
        - key: infra
          operator: Exists
        volumes:
        - name: hub
          secret:
            secretName: pinion-agent-hub-kubeconfig
        - emptyDir: {}
          name: cache
        - configMap:
            name: pinion-agent-proxy-ca
          name: proxy
  status: {}
- apiVersion: v1
  binaryData:
    ca.crt: YXV0aG9yaXR5
  kind: ConfigMap
  metadata:
    labels:
      app.kubernetes.io/name: pinion-agent
    name: pinion-agent-proxy-ca
    namespace: agents
