# Generated from deploy/chart by `python -m dev.deploy`. Do not edit.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: trimtab-audit
  namespace: trimtab-system
  labels:
    app.kubernetes.io/name: trimtab
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trimtab-audit
  labels:
    app.kubernetes.io/name: trimtab
rules:
- apiGroups:
  - openreports.io
  resources:
  - clusterreports
  - reports
  verbs:
  - list
  - create
- apiGroups:
  - openreports.io
  resources:
  - clusterreports
  - reports
  resourceNames:
  - trimtab
  verbs:
  - update
  - delete
- apiGroups:
  - ''
  resources:
  - events
  verbs:
  - list
  - create
  - delete
- apiGroups:
  - trimtab.dev
  resources:
  - policies
  verbs:
  - list
- apiGroups:
  - admissionregistration.k8s.io
  - apps
  - rbac.authorization.k8s.io
  resources:
  - clusterroles
  - deployments
  - validatingwebhookconfigurations
  resourceNames:
  - trimtab
  - trimtab-audit
  verbs:
  - get
- apiGroups:
  - ''
  resources:
  - limitranges
  - namespaces
  - nodes
  - persistentvolumeclaims
  - persistentvolumes
  - pods
  - replicationcontrollers
  - resourcequotas
  - serviceaccounts
  - services
  verbs:
  - list
- apiGroups:
  - apps
  resources:
  - daemonsets
  - deployments
  - replicasets
  - statefulsets
  verbs:
  - list
- apiGroups:
  - apps.kruise.io
  resources:
  - clonesets
  verbs:
  - list
- apiGroups:
  - apps.openshift.io
  resources:
  - deploymentconfigs
  verbs:
  - list
- apiGroups:
  - argoproj.io
  resources:
  - rollouts
  verbs:
  - list
- apiGroups:
  - autoscaling
  resources:
  - horizontalpodautoscalers
  verbs:
  - list
- apiGroups:
  - batch
  resources:
  - cronjobs
  - jobs
  verbs:
  - list
- apiGroups:
  - gateway.networking.k8s.io
  resources:
  - grpcroutes
  - httproutes
  verbs:
  - list
- apiGroups:
  - keda.sh
  resources:
  - scaledobjects
  verbs:
  - list
- apiGroups:
  - monitoring.coreos.com
  resources:
  - podmonitors
  - servicemonitors
  verbs:
  - list
- apiGroups:
  - network.deckhouse.io
  resources:
  - metalloadbalancerclasses
  verbs:
  - list
- apiGroups:
  - networking.k8s.io
  resources:
  - ingressclasses
  - ingresses
  - networkpolicies
  verbs:
  - list
- apiGroups:
  - node.k8s.io
  resources:
  - runtimeclasses
  verbs:
  - list
- apiGroups:
  - policy
  resources:
  - poddisruptionbudgets
  verbs:
  - list
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - clusterrolebindings
  - clusterroles
  - rolebindings
  - roles
  verbs:
  - list
- apiGroups:
  - scheduling.k8s.io
  resources:
  - priorityclasses
  verbs:
  - list
- apiGroups:
  - storage.k8s.io
  resources:
  - storageclasses
  verbs:
  - list
- apiGroups:
  - ''
  resources:
  - configmaps
  resourceNames:
  - aws-auth
  verbs:
  - list
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trimtab-audit-view
  labels:
    app.kubernetes.io/name: trimtab
    rbac.authorization.k8s.io/aggregate-to-view: 'true'
rules:
- apiGroups:
  - openreports.io
  resources:
  - reports
  resourceNames:
  - trimtab
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: trimtab-audit
  labels:
    app.kubernetes.io/name: trimtab
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: trimtab-audit
subjects:
- kind: ServiceAccount
  name: trimtab-audit
  namespace: trimtab-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: trimtab-audit-lookups
  labels:
    app.kubernetes.io/name: trimtab
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: trimtab-lookups
subjects:
- kind: ServiceAccount
  name: trimtab-audit
  namespace: trimtab-system
---
apiVersion: v1
kind: Service
metadata:
  name: trimtab-audit
  namespace: trimtab-system
  labels:
    app.kubernetes.io/component: audit
    app.kubernetes.io/name: trimtab
spec:
  selector:
    app.kubernetes.io/name: trimtab-audit
  ports:
  - name: metrics
    port: 8080
    targetPort: metrics
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: trimtab-audit
  namespace: trimtab-system
  labels:
    app.kubernetes.io/name: trimtab
spec:
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: trimtab-audit
  template:
    metadata:
      labels:
        app.kubernetes.io/name: trimtab-audit
    spec:
      serviceAccountName: trimtab-audit
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: trimtab
        image: trimtab:0.3.0
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - ALL
        args:
        - audit
        - --publish
        - --metrics-port=8080
        - --every=10m
        ports:
        - name: metrics
          containerPort: 8080
        readinessProbe:
          tcpSocket:
            port: metrics
        resources:
          limits:
            memory: '1Gi'
          requests:
            cpu: '100m'
            memory: '256Mi'
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: trimtab-audit
  namespace: trimtab-system
  labels:
    app.kubernetes.io/name: trimtab
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/component: audit
  endpoints:
  - port: metrics
    honorLabels: true
