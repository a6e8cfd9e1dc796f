# Generated from deploy/chart by `python -m dev.deploy`. Do not edit.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: trimtab
  namespace: trimtab-system
  labels:
    app.kubernetes.io/name: trimtab
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trimtab
  labels:
    app.kubernetes.io/name: trimtab
rules:
- apiGroups:
  - trimtab.dev
  resources:
  - policies
  verbs:
  - list
  - watch
- apiGroups:
  - trimtab.dev
  resources:
  - policies/status
  verbs:
  - patch
- apiGroups:
  - admissionregistration.k8s.io
  resources:
  - mutatingwebhookconfigurations
  - validatingwebhookconfigurations
  resourceNames:
  - trimtab
  verbs:
  - list
  - watch
  - patch
- apiGroups:
  - apiextensions.k8s.io
  resources:
  - customresourcedefinitions
  verbs:
  - list
  - watch
- apiGroups:
  - apiregistration.k8s.io
  resources:
  - apiservices
  verbs:
  - list
  - watch
- apiGroups:
  - authorization.k8s.io
  resources:
  - subjectaccessreviews
  verbs:
  - create
- apiGroups:
  - ''
  resources:
  - limitranges
  - namespaces
  - nodes
  - persistentvolumeclaims
  - persistentvolumes
  - replicationcontrollers
  - resourcequotas
  - serviceaccounts
  - services
  verbs:
  - list
  - watch
- apiGroups:
  - apps
  resources:
  - daemonsets
  - deployments
  - statefulsets
  verbs:
  - list
  - watch
- apiGroups:
  - autoscaling
  resources:
  - horizontalpodautoscalers
  verbs:
  - list
  - watch
- apiGroups:
  - networking.k8s.io
  resources:
  - ingressclasses
  - ingresses
  - networkpolicies
  verbs:
  - list
  - watch
- apiGroups:
  - node.k8s.io
  resources:
  - runtimeclasses
  verbs:
  - list
  - watch
- apiGroups:
  - scheduling.k8s.io
  resources:
  - priorityclasses
  verbs:
  - list
  - watch
- apiGroups:
  - storage.k8s.io
  resources:
  - storageclasses
  verbs:
  - list
  - watch
- apiGroups:
  - network.deckhouse.io
  resources:
  - metalloadbalancerclasses
  verbs:
  - list
  - watch
- apiGroups:
  - batch
  resources:
  - cronjobs
  verbs:
  - list
  - watch
- apiGroups:
  - policy
  resources:
  - poddisruptionbudgets
  verbs:
  - list
  - watch
- apiGroups:
  - argoproj.io
  resources:
  - rollouts
  verbs:
  - list
  - watch
- apiGroups:
  - apps.kruise.io
  resources:
  - clonesets
  verbs:
  - list
  - watch
- apiGroups:
  - apps.openshift.io
  resources:
  - deploymentconfigs
  verbs:
  - list
  - watch
- apiGroups:
  - gateway.networking.k8s.io
  resources:
  - grpcroutes
  - httproutes
  verbs:
  - list
  - watch
- apiGroups:
  - keda.sh
  resources:
  - scaledobjects
  verbs:
  - list
  - watch
- apiGroups:
  - monitoring.coreos.com
  resources:
  - podmonitors
  - servicemonitors
  verbs:
  - list
  - watch
- apiGroups:
  - apps
  resources:
  - controllerrevisions
  - replicasets
  verbs:
  - list
- apiGroups:
  - batch
  resources:
  - jobs
  verbs:
  - list
- apiGroups:
  - cilium.io
  resources:
  - ciliumclusterwidenetworkpolicies
  - ciliumnetworkpolicies
  verbs:
  - list
- apiGroups:
  - crd.antrea.io
  - crd.projectcalico.org
  - networking.k8s.aws
  - policy.networking.k8s.io
  - projectcalico.org
  resources:
  - adminnetworkpolicies
  - applicationnetworkpolicies
  - clusternetworkpolicies
  - globalnetworkpolicies
  - networkpolicies
  - tier.globalnetworkpolicies
  - tier.networkpolicies
  verbs:
  - list
- apiGroups:
  - projectcalico.org
  resources:
  - tiers
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: trimtab-lookups
  labels:
    app.kubernetes.io/name: trimtab
aggregationRule:
  clusterRoleSelectors:
  - matchLabels:
      trimtab.dev/aggregate-to-lookups: 'true'
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: trimtab
  labels:
    app.kubernetes.io/name: trimtab
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: trimtab
subjects:
- kind: ServiceAccount
  name: trimtab
  namespace: trimtab-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: trimtab-lookups
  labels:
    app.kubernetes.io/name: trimtab
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: trimtab-lookups
subjects:
- kind: ServiceAccount
  name: trimtab
  namespace: trimtab-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: trimtab
  namespace: trimtab-system
  labels:
    app.kubernetes.io/name: trimtab
rules:
- apiGroups:
  - ''
  resources:
  - secrets
  resourceNames:
  - trimtab-certificates
  verbs:
  - list
  - watch
  - create
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: trimtab
  namespace: trimtab-system
  labels:
    app.kubernetes.io/name: trimtab
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: trimtab
subjects:
- kind: ServiceAccount
  name: trimtab
  namespace: trimtab-system
---
apiVersion: v1
kind: Secret
metadata:
  name: trimtab-certificates
  namespace: trimtab-system
  labels:
    app.kubernetes.io/name: trimtab
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: trimtab
  namespace: trimtab-system
  labels:
    app.kubernetes.io/name: trimtab
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: trimtab
---
apiVersion: v1
kind: Service
metadata:
  name: trimtab
  namespace: trimtab-system
  labels:
    app.kubernetes.io/name: trimtab
spec:
  selector:
    app.kubernetes.io/name: trimtab
  ports:
  - name: https
    port: 443
    targetPort: https
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: trimtab
  namespace: trimtab-system
  labels:
    app.kubernetes.io/name: trimtab
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: trimtab
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/name: trimtab
    spec:
      serviceAccountName: trimtab
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      terminationGracePeriodSeconds: 40
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys:
        - pod-template-hash
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: trimtab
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
        - serve
        - --managed
        - --namespace=$(POD_NAMESPACE)
        - --port=10250
        - --pod-patches=templates
        env:
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        - name: TRIMTAB_MEMORY_MIB
          valueFrom:
            resourceFieldRef:
              resource: limits.memory
              divisor: '1Mi'
        ports:
        - name: https
          containerPort: 10250
        startupProbe:
          httpGet:
            path: /healthz
            port: https
            scheme: HTTPS
          periodSeconds: 2
          timeoutSeconds: 2
          failureThreshold: 60
        readinessProbe:
          httpGet:
            path: /readyz
            port: https
            scheme: HTTPS
          periodSeconds: 3
          timeoutSeconds: 3
        livenessProbe:
          httpGet:
            path: /healthz
            port: https
            scheme: HTTPS
          periodSeconds: 10
          timeoutSeconds: 5
          failureThreshold: 6
        resources:
          limits:
            memory: '1Gi'
          requests:
            cpu: '100m'
            memory: '256Mi'
---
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
  - watch
  - create
  - delete
- apiGroups:
  - trimtab.dev
  resources:
  - policies
  verbs:
  - list
  - watch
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
  - apiextensions.k8s.io
  - apiregistration.k8s.io
  resources:
  - apiservices
  - customresourcedefinitions
  verbs:
  - list
  - watch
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
  - watch
- apiGroups:
  - admissionregistration.k8s.io
  resources:
  - mutatingwebhookconfigurations
  - validatingwebhookconfigurations
  verbs:
  - list
  - watch
- apiGroups:
  - apps
  resources:
  - daemonsets
  - deployments
  - replicasets
  - statefulsets
  verbs:
  - list
  - watch
- apiGroups:
  - apps.kruise.io
  resources:
  - clonesets
  verbs:
  - list
  - watch
- apiGroups:
  - apps.openshift.io
  resources:
  - deploymentconfigs
  verbs:
  - list
  - watch
- apiGroups:
  - argoproj.io
  resources:
  - rollouts
  verbs:
  - list
  - watch
- apiGroups:
  - autoscaling
  resources:
  - horizontalpodautoscalers
  verbs:
  - list
  - watch
- apiGroups:
  - batch
  resources:
  - cronjobs
  - jobs
  verbs:
  - list
  - watch
- apiGroups:
  - cilium.io
  resources:
  - ciliumclusterwidenetworkpolicies
  - ciliumnetworkpolicies
  verbs:
  - list
  - watch
- apiGroups:
  - crd.antrea.io
  resources:
  - clusternetworkpolicies
  - networkpolicies
  verbs:
  - list
  - watch
- apiGroups:
  - crd.projectcalico.org
  resources:
  - globalnetworkpolicies
  - networkpolicies
  verbs:
  - list
  - watch
- apiGroups:
  - gateway.networking.k8s.io
  resources:
  - gatewayclasses
  - gateways
  - grpcroutes
  - httproutes
  - referencegrants
  verbs:
  - list
  - watch
- apiGroups:
  - keda.sh
  resources:
  - scaledobjects
  verbs:
  - list
  - watch
- apiGroups:
  - monitoring.coreos.com
  resources:
  - podmonitors
  - servicemonitors
  verbs:
  - list
  - watch
- apiGroups:
  - network.deckhouse.io
  resources:
  - metalloadbalancerclasses
  verbs:
  - list
  - watch
- apiGroups:
  - networking.k8s.aws
  resources:
  - applicationnetworkpolicies
  - clusternetworkpolicies
  verbs:
  - list
  - watch
- apiGroups:
  - networking.k8s.io
  resources:
  - ingressclasses
  - ingresses
  - networkpolicies
  verbs:
  - list
  - watch
- apiGroups:
  - node.k8s.io
  resources:
  - runtimeclasses
  verbs:
  - list
  - watch
- apiGroups:
  - policy
  resources:
  - poddisruptionbudgets
  verbs:
  - list
  - watch
- apiGroups:
  - policy.networking.k8s.io
  resources:
  - adminnetworkpolicies
  - clusternetworkpolicies
  verbs:
  - list
  - watch
- apiGroups:
  - projectcalico.org
  resources:
  - globalnetworkpolicies
  - networkpolicies
  - tier.globalnetworkpolicies
  - tier.networkpolicies
  verbs:
  - list
  - watch
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - clusterrolebindings
  - clusterroles
  - rolebindings
  - roles
  verbs:
  - list
  - watch
- apiGroups:
  - scheduling.k8s.io
  resources:
  - priorityclasses
  verbs:
  - list
  - watch
- apiGroups:
  - storage.k8s.io
  resources:
  - storageclasses
  verbs:
  - list
  - watch
- apiGroups:
  - projectcalico.org
  resources:
  - tiers
  verbs:
  - get
- apiGroups:
  - ''
  resources:
  - configmaps
  resourceNames:
  - aws-auth
  verbs:
  - list
  - watch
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
        - --every=1h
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
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: trimtab
  labels:
    app.kubernetes.io/name: trimtab
  annotations:
    admissions.enforcer/disabled: 'true'
webhooks:
- name: mutate.trimtab.dev
  admissionReviewVersions:
  - v1
  sideEffects: None
  matchPolicy: Equivalent
  timeoutSeconds: 3
  failurePolicy: Ignore
  reinvocationPolicy: IfNeeded
  clientConfig:
    service:
      name: trimtab
      namespace: trimtab-system
      port: 443
      path: /mutate
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - trimtab-system
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
  matchConditions:
  - name: not-being-deleted
    expression: '!has(object.metadata) || !has(object.metadata.deletionTimestamp)'
  - name: pod-updates-only-if-patched
    expression: request.operation != 'UPDATE' || request.resource.group + '/' + request.resource.resource
      != '/pods' || has(oldObject.metadata.annotations) && 'trimtab.dev/patched' in oldObject.metadata.annotations
- name: authored.mutate.trimtab.dev
  admissionReviewVersions:
  - v1
  sideEffects: None
  matchPolicy: Equivalent
  timeoutSeconds: 3
  failurePolicy: Ignore
  reinvocationPolicy: IfNeeded
  clientConfig:
    service:
      name: trimtab
      namespace: trimtab-system
      port: 443
      path: /mutate
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - trimtab-system
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
  matchConditions:
  - name: not-being-deleted
    expression: '!has(object.metadata) || !has(object.metadata.deletionTimestamp)'
  - name: not-made-by-a-controller
    expression: '!(request.resource.group + ''/'' + request.resource.resource in [''/pods'', ''apps/replicasets'',
      ''batch/jobs'']) || !has(object.metadata.ownerReferences) || !object.metadata.ownerReferences.exists(o,
      has(o.controller) && o.controller)'
  - name: pod-updates-only-if-patched
    expression: request.operation != 'UPDATE' || request.resource.group + '/' + request.resource.resource
      != '/pods' || has(oldObject.metadata.annotations) && 'trimtab.dev/patched' in oldObject.metadata.annotations
- name: kube-system.mutate.trimtab.dev
  admissionReviewVersions:
  - v1
  sideEffects: None
  matchPolicy: Equivalent
  timeoutSeconds: 3
  failurePolicy: Ignore
  reinvocationPolicy: IfNeeded
  clientConfig:
    service:
      name: trimtab
      namespace: trimtab-system
      port: 443
      path: /mutate
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - trimtab-system
    - key: kubernetes.io/metadata.name
      operator: In
      values:
      - kube-system
  matchConditions:
  - name: not-being-deleted
    expression: '!has(object.metadata) || !has(object.metadata.deletionTimestamp)'
  - name: not-made-by-a-controller
    expression: '!(request.resource.group + ''/'' + request.resource.resource in [''/pods'', ''apps/replicasets'',
      ''batch/jobs'']) || !has(object.metadata.ownerReferences) || !object.metadata.ownerReferences.exists(o,
      has(o.controller) && o.controller)'
  - name: pod-updates-only-if-patched
    expression: request.operation != 'UPDATE' || request.resource.group + '/' + request.resource.resource
      != '/pods' || has(oldObject.metadata.annotations) && 'trimtab.dev/patched' in oldObject.metadata.annotations
- name: pods.mutate.trimtab.dev
  admissionReviewVersions:
  - v1
  sideEffects: None
  matchPolicy: Equivalent
  timeoutSeconds: 3
  failurePolicy: Ignore
  reinvocationPolicy: IfNeeded
  clientConfig:
    service:
      name: trimtab
      namespace: trimtab-system
      port: 443
      path: /mutate
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - trimtab-system
  matchConditions:
  - name: not-being-deleted
    expression: '!has(object.metadata) || !has(object.metadata.deletionTimestamp)'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: trimtab
  labels:
    app.kubernetes.io/name: trimtab
  annotations:
    admissions.enforcer/disabled: 'true'
webhooks:
- name: validate.trimtab.dev
  admissionReviewVersions:
  - v1
  sideEffects: None
  matchPolicy: Equivalent
  timeoutSeconds: 3
  failurePolicy: Ignore
  clientConfig:
    service:
      name: trimtab
      namespace: trimtab-system
      port: 443
      path: /validate
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - trimtab-system
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
  matchConditions:
  - name: not-being-deleted
    expression: '!has(object.metadata) || !has(object.metadata.deletionTimestamp)'
- name: authored.validate.trimtab.dev
  admissionReviewVersions:
  - v1
  sideEffects: None
  matchPolicy: Equivalent
  timeoutSeconds: 3
  failurePolicy: Ignore
  clientConfig:
    service:
      name: trimtab
      namespace: trimtab-system
      port: 443
      path: /validate
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - trimtab-system
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
  matchConditions:
  - name: not-being-deleted
    expression: '!has(object.metadata) || !has(object.metadata.deletionTimestamp)'
  - name: not-made-by-a-controller
    expression: '!(request.resource.group + ''/'' + request.resource.resource in [''/pods'', ''apps/replicasets'',
      ''batch/jobs'']) || !has(object.metadata.ownerReferences) || !object.metadata.ownerReferences.exists(o,
      has(o.controller) && o.controller)'
- name: kube-system.validate.trimtab.dev
  admissionReviewVersions:
  - v1
  sideEffects: None
  matchPolicy: Equivalent
  timeoutSeconds: 3
  failurePolicy: Ignore
  clientConfig:
    service:
      name: trimtab
      namespace: trimtab-system
      port: 443
      path: /validate
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - trimtab-system
    - key: kubernetes.io/metadata.name
      operator: In
      values:
      - kube-system
  matchConditions:
  - name: not-being-deleted
    expression: '!has(object.metadata) || !has(object.metadata.deletionTimestamp)'
  - name: not-made-by-a-controller
    expression: '!(request.resource.group + ''/'' + request.resource.resource in [''/pods'', ''apps/replicasets'',
      ''batch/jobs'']) || !has(object.metadata.ownerReferences) || !object.metadata.ownerReferences.exists(o,
      has(o.controller) && o.controller)'
- name: policies.validate.trimtab.dev
  admissionReviewVersions:
  - v1
  sideEffects: None
  matchPolicy: Equivalent
  timeoutSeconds: 3
  failurePolicy: Ignore
  clientConfig:
    service:
      name: trimtab
      namespace: trimtab-system
      port: 443
      path: /validate
  matchConditions:
  - name: not-from-a-new-release
    expression: object.metadata.?labels[?'trimtab.dev/built-in'].orValue('-') != object.metadata.?name.orValue('')
      || request.operation == 'UPDATE' && object.metadata.labels[?'app.kubernetes.io/version'] == oldObject.metadata.?labels[?'app.kubernetes.io/version']
- name: advisory.validate.trimtab.dev
  admissionReviewVersions:
  - v1
  sideEffects: None
  matchPolicy: Equivalent
  timeoutSeconds: 3
  failurePolicy: Ignore
  clientConfig:
    service:
      name: trimtab
      namespace: trimtab-system
      port: 443
      path: /validate
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - trimtab-system
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
    - key: trimtab.dev/mode
      operator: NotIn
      values:
      - deny
  matchConditions:
  - name: not-being-deleted
    expression: '!has(object.metadata) || !has(object.metadata.deletionTimestamp)'
- name: advisory.authored.validate.trimtab.dev
  admissionReviewVersions:
  - v1
  sideEffects: None
  matchPolicy: Equivalent
  timeoutSeconds: 3
  failurePolicy: Ignore
  clientConfig:
    service:
      name: trimtab
      namespace: trimtab-system
      port: 443
      path: /validate
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - trimtab-system
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
    - key: trimtab.dev/mode
      operator: NotIn
      values:
      - deny
  matchConditions:
  - name: not-being-deleted
    expression: '!has(object.metadata) || !has(object.metadata.deletionTimestamp)'
  - name: not-made-by-a-controller
    expression: '!(request.resource.group + ''/'' + request.resource.resource in [''/pods'', ''apps/replicasets'',
      ''batch/jobs'']) || !has(object.metadata.ownerReferences) || !object.metadata.ownerReferences.exists(o,
      has(o.controller) && o.controller)'
- name: labelled.validate.trimtab.dev
  admissionReviewVersions:
  - v1
  sideEffects: None
  matchPolicy: Equivalent
  timeoutSeconds: 3
  failurePolicy: Ignore
  clientConfig:
    service:
      name: trimtab
      namespace: trimtab-system
      port: 443
      path: /validate
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - trimtab-system
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
    - key: trimtab.dev/mode
      operator: In
      values:
      - deny
  matchConditions:
  - name: not-being-deleted
    expression: '!has(object.metadata) || !has(object.metadata.deletionTimestamp)'
- name: labelled.authored.validate.trimtab.dev
  admissionReviewVersions:
  - v1
  sideEffects: None
  matchPolicy: Equivalent
  timeoutSeconds: 3
  failurePolicy: Ignore
  clientConfig:
    service:
      name: trimtab
      namespace: trimtab-system
      port: 443
      path: /validate
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - trimtab-system
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
    - key: trimtab.dev/mode
      operator: In
      values:
      - deny
  matchConditions:
  - name: not-being-deleted
    expression: '!has(object.metadata) || !has(object.metadata.deletionTimestamp)'
  - name: not-made-by-a-controller
    expression: '!(request.resource.group + ''/'' + request.resource.resource in [''/pods'', ''apps/replicasets'',
      ''batch/jobs'']) || !has(object.metadata.ownerReferences) || !object.metadata.ownerReferences.exists(o,
      has(o.controller) && o.controller)'
- name: labelled.advisory.validate.trimtab.dev
  admissionReviewVersions:
  - v1
  sideEffects: None
  matchPolicy: Equivalent
  timeoutSeconds: 3
  failurePolicy: Ignore
  clientConfig:
    service:
      name: trimtab
      namespace: trimtab-system
      port: 443
      path: /validate
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - trimtab-system
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
    - key: trimtab.dev/mode
      operator: In
      values:
      - deny
  matchConditions:
  - name: not-being-deleted
    expression: '!has(object.metadata) || !has(object.metadata.deletionTimestamp)'
- name: labelled.advisory.authored.validate.trimtab.dev
  admissionReviewVersions:
  - v1
  sideEffects: None
  matchPolicy: Equivalent
  timeoutSeconds: 3
  failurePolicy: Ignore
  clientConfig:
    service:
      name: trimtab
      namespace: trimtab-system
      port: 443
      path: /validate
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - trimtab-system
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
    - key: trimtab.dev/mode
      operator: In
      values:
      - deny
  matchConditions:
  - name: not-being-deleted
    expression: '!has(object.metadata) || !has(object.metadata.deletionTimestamp)'
  - name: not-made-by-a-controller
    expression: '!(request.resource.group + ''/'' + request.resource.resource in [''/pods'', ''apps/replicasets'',
      ''batch/jobs'']) || !has(object.metadata.ownerReferences) || !object.metadata.ownerReferences.exists(o,
      has(o.controller) && o.controller)'
