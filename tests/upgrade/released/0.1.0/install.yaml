apiVersion: v1
kind: Namespace
metadata:
  name: trimtab-system
  labels:
    app.kubernetes.io/name: trimtab
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: policies.trimtab.dev
  labels:
    app.kubernetes.io/name: trimtab
spec:
  group: trimtab.dev
  scope: Cluster
  names:
    kind: Policy
    listKind: PolicyList
    plural: policies
    singular: policy
    shortNames:
    - ttp
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Mode
      type: string
      jsonPath: .spec.mode
    - name: Kinds
      type: string
      jsonPath: .status.kinds
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Message
      type: string
      priority: 1
      jsonPath: .status.conditions[?(@.type=="Ready")].message
    schema:
      openAPIV3Schema:
        type: object
        description: Rules that Trimtab applies to objects as they are created and updated.
        required:
        - spec
        properties:
          spec:
            type: object
            x-kubernetes-preserve-unknown-fields: true
            required:
            - match
            - rules
            properties:
              description:
                type: string
              mode:
                type: string
                enum:
                - enforce
                - warn
                - audit
                - disabled
                default: enforce
                description: Only enforce denies and patches. warn tells the user, audit the log.
              allowSkip:
                type: boolean
                description: Whether the trimtab.dev/skip annotation opts out. Default true.
              match:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                description: Which objects are judged. A rule's match replaces the keys it gives.
                properties:
                  kinds:
                    type: array
                    items:
                      type: string
                  apiGroups:
                    type: array
                    items:
                      type: string
                  operations:
                    type: array
                    items:
                      type: string
                      enum:
                      - CREATE
                      - UPDATE
                  namespaces:
                    type: array
                    items:
                      type: string
                  excludeNamespaces:
                    type: array
                    items:
                      type: string
                  names:
                    type: array
                    items:
                      type: string
                  images:
                    type: array
                    items:
                      type: string
                  objectSelector:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      matchLabels:
                        type: object
                        additionalProperties:
                          type: string
                      matchExpressions:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          required:
                          - key
                          - operator
                          properties:
                            key:
                              type: string
                            operator:
                              type: string
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                            values:
                              type: array
                              items:
                                type: string
                  namespaceSelector:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      matchLabels:
                        type: object
                        additionalProperties:
                          type: string
                      matchExpressions:
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          required:
                          - key
                          - operator
                          properties:
                            key:
                              type: string
                            operator:
                              type: string
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                            values:
                              type: array
                              items:
                                type: string
                  skipGenerated:
                    type: boolean
                    description: Leave out Pods, ReplicaSets and Jobs that a controller made.
              params:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                description: Values that expressions read as params.NAME.
              paramInfo:
                type: object
                description: For each parameter, its meaning, its type and a CEL check of `value`.
                additionalProperties:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    description:
                      type: string
                    type:
                      type: string
                      enum:
                      - string
                      - quantity
                      - boolean
                      - integer
                      - number
                      - list
                      - map
                    check:
                      type: string
              lookups:
                type: array
                description: Kinds to keep in the cache, and the fields to keep of each.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  required:
                  - kind
                  properties:
                    kind:
                      type: string
                    fields:
                      type: array
                      items:
                        type: string
              variables:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                description: Named CEL expressions.
              rules:
                type: array
                minItems: 1
                description: Each has one of set, remove, deny and warn.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  required:
                  - name
                  properties:
                    name:
                      type: string
                    description:
                      type: string
                    match:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      description: Which objects are judged. A rule's match replaces the keys it gives.
                      properties:
                        kinds:
                          type: array
                          items:
                            type: string
                        apiGroups:
                          type: array
                          items:
                            type: string
                        operations:
                          type: array
                          items:
                            type: string
                            enum:
                            - CREATE
                            - UPDATE
                        namespaces:
                          type: array
                          items:
                            type: string
                        excludeNamespaces:
                          type: array
                          items:
                            type: string
                        names:
                          type: array
                          items:
                            type: string
                        images:
                          type: array
                          items:
                            type: string
                        objectSelector:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            matchLabels:
                              type: object
                              additionalProperties:
                                type: string
                            matchExpressions:
                              type: array
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                                required:
                                - key
                                - operator
                                properties:
                                  key:
                                    type: string
                                  operator:
                                    type: string
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                  values:
                                    type: array
                                    items:
                                      type: string
                        namespaceSelector:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            matchLabels:
                              type: object
                              additionalProperties:
                                type: string
                            matchExpressions:
                              type: array
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                                required:
                                - key
                                - operator
                                properties:
                                  key:
                                    type: string
                                  operator:
                                    type: string
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                  values:
                                    type: array
                                    items:
                                      type: string
                        skipGenerated:
                          type: boolean
                          description: Leave out Pods, ReplicaSets and Jobs that a controller made.
                    each:
                      x-kubernetes-preserve-unknown-fields: true
                      description: A path, or a list of paths, to the items to look at.
                    when:
                      x-kubernetes-preserve-unknown-fields: true
                      description: CEL. The rule fires on each item for which it is true.
                    set:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      description: Paths in the item, and CEL for their new values.
                    remove:
                      x-kubernetes-preserve-unknown-fields: true
                      description: A path in the item, or a list of paths.
                    deny:
                      type: string
                      description: The message of a denial.
                    warn:
                      type: string
                      description: The message of a warning.
                    message:
                      type: string
                      description: What set or remove tells the user.
                    upkeep:
                      type: boolean
                      description: The rule keeps an earlier patch from breaking an update.
          status:
            type: object
            properties:
              observedGeneration:
                type: integer
                format: int64
              kinds:
                type: string
                description: The kinds that the rules match.
              conditions:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
                items:
                  type: object
                  required:
                  - type
                  - status
                  properties:
                    type:
                      type: string
                    status:
                      type: string
                    reason:
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      type: integer
                      format: int64
                    lastTransitionTime:
                      type: string
                      format: date-time
---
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
  - ''
  resources:
  - limitranges
  - namespaces
  - nodes
  - services
  verbs:
  - list
  - watch
- apiGroups:
  - apps
  resources:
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
  - ingresses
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
  - ''
  resources:
  - replicationcontrollers
  verbs:
  - list
- apiGroups:
  - apps
  resources:
  - replicasets
  verbs:
  - list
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
  annotations:
    trimtab.dev/options: '{"url":"https://127.0.0.1:1"}'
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
    url: https://127.0.0.1:1/mutate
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
    url: https://127.0.0.1:1/mutate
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
    url: https://127.0.0.1:1/mutate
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
    url: https://127.0.0.1:1/validate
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
    url: https://127.0.0.1:1/validate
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
    url: https://127.0.0.1:1/validate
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
    url: https://127.0.0.1:1/validate
  matchConditions:
  - name: not-from-a-new-release
    expression: object.metadata.?labels[?'trimtab.dev/built-in'].orValue('-') != object.metadata.?name.orValue('')
      || request.operation == 'UPDATE' && object.metadata.labels[?'app.kubernetes.io/version'] == oldObject.metadata.?labels[?'app.kubernetes.io/version']
---
apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: cluster-autoscaler
  annotations:
    kustomize.toolkit.fluxcd.io/substitute: disabled
    trimtab.dev/defaults: '{"mode":"enforce","params":{"caBundles":{"Amazon Linux 2":"/etc/ssl/certs/ca-bundle.crt","Bottlerocket
      OS":"/etc/ssl/certs/ca-bundle.crt","Ubuntu":"/etc/ssl/certs/ca-certificates.crt"}},"digest":"c45e3d7a5bdb5563"}'
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/version: '0.1.0'
    trimtab.dev/built-in: cluster-autoscaler
spec:
  description: Warns about a cluster-autoscaler with the wrong version or AWS region, and about an aws-auth
    ConfigMap that keeps new nodes from joining. Corrects a CA bundle path that the nodes do not have.
  match:
    kinds:
    - Deployment
  params:
    caBundles:
      Amazon Linux 2: /etc/ssl/certs/ca-bundle.crt
      Bottlerocket OS: /etc/ssl/certs/ca-bundle.crt
      Ubuntu: /etc/ssl/certs/ca-certificates.crt
  paramInfo:
    caBundles:
      type: map
      description: Where each operating system keeps its CA bundle, by the first words of a Node's osImage.
        Nothing is changed unless every node is listed here with the same path.
  lookups:
  - kind: Node
    fields:
    - status.nodeInfo.osImage
    - status.nodeInfo.kubeletVersion
  variables:
    autoscalers: |-
      podSpec.containers.filter(c,
        parseImage(c.?image.orValue('')).name.matches('(^|[-_.])cluster-autoscaler(-(amd64|arm64|s390x))?$'))
    scalesThisCluster: autoscalers.all(c, size(flagValues(c, '--kubeconfig')) == 0)
    tag: parseImage(item.image).tag
    kubelets: known.values('Node', 'status.nodeInfo.kubeletVersion').map(v, isSemver(v), semver(v).minor)
    minor: |-
      known.version() == '' && size(kubelets) > 0
        ? kubelets.filter(k, kubelets.all(other, k >= other))[0] : semver(cluster.version()).minor
    wanted: 'minor >= 12 ? minor : minor - 8'
    isRegion: |-
      item.?name.orValue('') == 'AWS_REGION' && !has(item.valueFrom) && autoscalers.exists(c,
        item in c.?env.orValue([]) && flagValues(c, '--cloud-provider').all(provider, provider == 'aws'))
    region: string(item.?value.orValue(''))
    regionOfZone: region.substring(0, 1 + lists.range(size(region)).filter(i, '0123456789'.contains(region.charAt(i)))[0])
    regions: |-
      cluster.labelValues('Node', cluster.hasLabel('Node', 'topology.kubernetes.io/region')
        ? 'topology.kubernetes.io/region' : 'failure-domain.beta.kubernetes.io/region')
    systems: cluster.values('Node', 'status.nodeInfo.osImage')
    bundles: systems.map(os, params.caBundles.map(name, (os + ' ').startsWith(name + ' '), params.caBundles[name])[?0].orValue(''))
    roles: fromYaml(item)
    problem: 'yamlError(item) != '''' ? yamlError(item) : roles == null || type(roles) == list && roles.all(r,
      type(r) == map) ? '''' : ''it is not a list of roles'''
    nodeRoles: |-
      (problem != '' || roles == null ? [] : roles).map(r, {
        'arn': [?r.?rolearn, ?r.?roleARN].filter(arn, type(arn) == string)[?0].orValue(''),
        'user': type(r.?username.orValue(0)) == string ? r.username : '',
        'lacks': ['system:bootstrappers', 'system:nodes'].filter(g, type(r.?groups.orValue(0)) != list || !(g in r.groups))
      }).filter(r, r.user.startsWith('system:node:') || !('system:nodes' in r.lacks))
    short: nodeRoles.filter(r, size(r.lacks) > 0)
    withPath: nodeRoles.map(r, size(r.arn.split('/')) > 2, r.arn.split('/'))
  rules:
  - name: ca-bundle
    description: Corrects a CA bundle hostPath that the nodes' operating system does not have.
    match:
      images:
      - '*cluster-autoscaler*'
    each: podSpec.volumes[*].hostPath
    when: params.caBundles.exists(name, params.caBundles[name] == item.path) && size(autoscalers) > 0
      && size(bundles) > 0 && bundles.all(b, b == bundles[0]) && !(bundles[0] in ['', item.path])
    set:
      path: bundles[0]
    message: changed hostPath ${item.path} to ${bundles[0]}, where ${systems[0]} keeps its CA bundle.
      A missing file stops cluster-autoscaler with "not a directory". Use that path in the manifest.
  - name: version
    description: Warns when the image's minor version is not the one for the cluster.
    match:
      images:
      - '*cluster-autoscaler*'
    each: podSpec.containers[*]
    when: item in autoscalers && scalesThisCluster && isSemver(tag) && semver(tag).major == 1 && wanted
      >= 0 && semver(tag).minor != wanted
    warn: 'cluster-autoscaler ${tag} is not the release for Kubernetes 1.${minor}, so it may misjudge
      what fits on a node or fail to start. Use v1.${wanted}.x${semver(tag).minor == wanted - 1 ? '',
      once that is out'' : ''''}.'
  - name: region-empty
    description: Warns about an AWS_REGION that is set and empty.
    match:
      images:
      - '*cluster-autoscaler*'
    each: podSpec.containers[*].env[*]
    when: isRegion && region == ''
    warn: AWS_REGION is empty, and cluster-autoscaler uses it even so, and cannot reach AWS. Set it to
      the cluster's region, or remove it.
  - name: region-is-zone
    description: Warns about an AWS_REGION that is an availability zone.
    match:
      images:
      - '*cluster-autoscaler*'
    each: podSpec.containers[*].env[*]
    when: isRegion && region.matches('^[a-z]+(-[a-z]+)+-[0-9](-[a-z]+-[0-9])?[a-z]$')
    warn: AWS_REGION "${region}" is a zone, so cluster-autoscaler will fail with "no such host". Use the
      region, "${regionOfZone}".
  - name: region-differs
    description: Warns about an AWS_REGION that no node is in.
    match:
      images:
      - '*cluster-autoscaler*'
    each: podSpec.containers[*].env[*]
    when: isRegion && scalesThisCluster && region.matches('^[a-z]+(-[a-z]+)+-[0-9]$') && size(regions)
      > 0 && !(region in regions)
    warn: AWS_REGION is "${region}" but the nodes are in "${regions[0]}", so cluster-autoscaler will find
      no node groups. Set it to "${regions[0]}".
  - name: aws-auth-unreadable
    description: Warns when mapRoles in kube-system/aws-auth is not a YAML list of roles.
    match:
      kinds:
      - ConfigMap
      namespaces:
      - kube-system
      names:
      - aws-auth
    each: data.mapRoles
    when: problem != ''
    warn: mapRoles does not parse (${problem}), so nodes that rely on it cannot join or report. Make it
      a YAML list whose entries have rolearn, username and groups.
  - name: aws-auth-groups
    description: Warns about a node role without system:bootstrappers or system:nodes.
    match:
      kinds:
      - ConfigMap
      namespaces:
      - kube-system
      names:
      - aws-auth
    each: data.mapRoles
    when: size(short) > 0
    warn: node role "${short[0].arn}" lacks ${short[0].lacks.join(' and ')}, so its nodes cannot join
      the cluster. Add that to its groups.
  - name: aws-auth-path
    description: Warns about a node role whose ARN has an IAM path.
    match:
      kinds:
      - ConfigMap
      namespaces:
      - kube-system
      names:
      - aws-auth
    each: data.mapRoles
    when: size(withPath) > 0
    warn: node role "${withPath[0].join('/')}" has an IAM path, which aws-auth does not match, so its
      nodes cannot join the cluster. Write "${withPath[0][0]}/${withPath[0][size(withPath[0]) - 1]}".
  mode: warn
---
apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: default-cpu-requests
  annotations:
    kustomize.toolkit.fluxcd.io/substitute: disabled
    trimtab.dev/defaults: '{"mode":"enforce","params":{"cpu":"100m","memory":""},"digest":"a16a1a08ff6ef0ad"}'
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/version: '0.1.0'
    trimtab.dev/built-in: default-cpu-requests
spec:
  description: Gives containers and native sidecars a CPU request where their Pods would otherwise have
    none. Without one, an HPA on CPU utilization shows <unknown> and never scales.
  match:
    kinds:
    - Deployment
    - StatefulSet
  params:
    cpu: '100m'
    memory: ''
  paramInfo:
    cpu:
      type: quantity
      description: The CPU request to add, above zero.
      check: quantity(value) > 0.0
    memory:
      type: quantity
      description: A memory request to add in the same way. Empty adds none.
  lookups:
  - kind: LimitRange
    fields:
    - spec.limits
  variables:
    keepsRunning: item.?restartPolicy.orValue('') == 'Always' || podSpec.containers.exists(c, c.name ==
      item.name)
    limits: item.?resources.?limits.orValue({})
    podLevel: '[podSpec.?resources.?limits.orValue({}), podSpec.?resources.?requests.orValue({})]'
    ranges: |-
      known.list('LimitRange', request.namespace).map(range, range.?spec.?limits.orValue([])
        .map(l, [?l.?default, ?l.?defaultRequest, ?l.?min, ?l.?max])).flatten(2)
  rules:
  - name: withdraw-cpu
    description: Takes back an added CPU request once a limit or a LimitRange decides it.
    upkeep: true
    each:
    - podSpec.containers[*]
    - podSpec.initContainers[*]
    when: |-
      'resources.requests.cpu' in patched && ('cpu' in limits
        ? request.isApply || quantity(limits.cpu) < quantity(item.resources.requests.cpu)
        : podLevel.exists(p, 'cpu' in p) || request.isApply && ranges.exists(l, 'cpu' in l))
    remove: resources.requests.cpu
    message: 'withdrew the CPU request of ${item.resources.requests.cpu} that Trimtab had added to container
      "${item.name}": a limit, pod-level resources or a LimitRange decides it now.'
  - name: withdraw-memory
    description: The same for an added memory request.
    upkeep: true
    each:
    - podSpec.containers[*]
    - podSpec.initContainers[*]
    when: |-
      'resources.requests.memory' in patched && ('memory' in limits
        ? request.isApply || quantity(limits.memory) < quantity(item.resources.requests.memory)
        : podLevel.exists(p, 'memory' in p) || request.isApply && ranges.exists(l, 'memory' in l))
    remove: resources.requests.memory
    message: 'withdrew the memory request of ${item.resources.requests.memory} that Trimtab had added
      to container "${item.name}": a limit, pod-level resources or a LimitRange decides it now.'
  - name: cpu
    description: Adds the CPU request.
    each:
    - podSpec.containers[*]
    - podSpec.initContainers[*]
    when: '!item.?resources.?requests.?cpu.hasValue() && keepsRunning && !(''cpu'' in limits || podLevel.exists(p,
      ''cpu'' in p) || ranges.exists(l, ''cpu'' in l))'
    set:
      resources.requests.cpu: params.cpu
    message: gave container "${item.name}" a CPU request of ${params.cpu}, as an HPA cannot scale on CPU
      utilization without one. Set resources.requests.cpu to choose your own.
  - name: memory
    description: Adds the memory request, if one is configured.
    each:
    - podSpec.containers[*]
    - podSpec.initContainers[*]
    when: params.memory != '' && !item.?resources.?requests.?memory.hasValue() && keepsRunning && !('memory'
      in limits || podLevel.exists(p, 'memory' in p) || ranges.exists(l, 'memory' in l))
    set:
      resources.requests.memory: params.memory
    message: gave container "${item.name}" a memory request of ${params.memory}, as an HPA cannot scale
      on memory utilization without one. Set resources.requests.memory to choose your own.
  mode: warn
---
apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: default-load-balancer-class
  annotations:
    kustomize.toolkit.fluxcd.io/substitute: disabled
    trimtab.dev/defaults: '{"mode":"enforce","params":{"class":"","controllerAnnotations":["service.beta.kubernetes.io/aws-load-balancer-type","networking.gke.io/load-balancer-type","cloud.google.com/load-balancer-type","cloud.google.com/l4-rbs","network.deckhouse.io/metal-load-balancer-class"],"otherClasses":["tailscale"]},"digest":"7a9016425bdebed3"}'
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/version: '0.1.0'
    trimtab.dev/built-in: default-load-balancer-class
spec:
  description: Gives a new LoadBalancer Service the configured class, or else the cluster's one default
    Deckhouse MetalLoadBalancerClass. With neither it adds nothing, since most controllers ignore a Service
    that has a class. A Service that no controller serves stays Pending, and nothing is logged.
  match:
    kinds:
    - Service
  params:
    class: ''
    controllerAnnotations:
    - service.beta.kubernetes.io/aws-load-balancer-type
    - networking.gke.io/load-balancer-type
    - cloud.google.com/load-balancer-type
    - cloud.google.com/l4-rbs
    - network.deckhouse.io/metal-load-balancer-class
    otherClasses:
    - tailscale
  paramInfo:
    class:
      type: string
      description: The class to add, such as service.k8s.aws/nlb. A Service's class can never change,
        so try it on one Service first. Empty looks for a default MetalLoadBalancerClass.
      check: value == '' || isLabelKey(value)
    controllerAnnotations:
      type: list
      description: Annotations that already choose a controller. A Service with one gets no class.
    otherClasses:
      type: list
      description: Classes that another controller serves, and that get no warning. A class with a slash
        in it always counts as one.
  lookups:
  - kind: MetalLoadBalancerClass.network.deckhouse.io
    fields:
    - spec.isDefault
  variables:
    isBalancer: object.?spec.?type.orValue('') == 'LoadBalancer'
    wasBalancer: request.operation == 'UPDATE' && oldObject.?spec.?type.orValue('') == 'LoadBalancer'
    class: object.?spec.?loadBalancerClass.orValue('')
    undecided: isBalancer && class == '' && !params.controllerAnnotations.exists(a, object.?metadata.?annotations[?a].hasValue())
    classes: known.list('MetalLoadBalancerClass.network.deckhouse.io', '')
    names: classes.map(c, c.metadata.name)
    defaults: classes.filter(c, c.?spec.?isDefault.orValue(false)).map(c, c.metadata.name)
    chosen: 'params.class != '''' ? params.class : size(defaults) == 1 ? defaults[0] : '''''
    wanted: 'class != '''' ? class : object.?metadata.?annotations[?''network.deckhouse.io/metal-load-balancer-class''].orValue('''')'
  rules:
  - name: keep-class
    description: Carries the stored class into an update that lacks it, which would be refused.
    upkeep: true
    when: isBalancer && wasBalancer && class == '' && has(oldObject.spec.loadBalancerClass)
    set:
      spec.loadBalancerClass: oldObject.spec.loadBalancerClass
    message: kept loadBalancerClass "${oldObject.spec.loadBalancerClass}", which cannot change once set.
      Add it to the manifest, or re-create the Service to change it.
  - name: add-class
    description: Adds the class when a Service is created as, or becomes, a LoadBalancer.
    when: undecided && !wasBalancer && chosen != ''
    set:
      spec.loadBalancerClass: chosen
    message: 'set loadBalancerClass to "${chosen}", this cluster''s default, so that the Service gets
      an address. It cannot change later: for another class, set it and re-create the Service.'
  - name: no-class
    description: Warns when a Service has no class and there is no single default.
    when: undecided && size(classes) > 0 && size(defaults) != 1
    warn: 'this Service has no loadBalancerClass and the cluster has ${size(defaults) == 0 ? ''no'' :
      ''more than one''} default MetalLoadBalancerClass, so it may stay Pending without an address. Re-create
      it with spec.loadBalancerClass set to one of: ${names}.'
  - name: unknown-class
    description: Warns about a class that is no MetalLoadBalancerClass, where those exist.
    when: isBalancer && wanted != '' && !wanted.contains('/') && !(wanted in params.otherClasses) && size(classes)
      > 0 && !(wanted in names)
    warn: 'no MetalLoadBalancerClass is named "${wanted}", so this Service will stay Pending without an
      address. Create that class, or re-create the Service with one of: ${names}.'
  mode: warn
---
apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: hpa-can-scale
  annotations:
    kustomize.toolkit.fluxcd.io/substitute: disabled
    trimtab.dev/defaults: '{"mode":"enforce","params":{"injectedContainers":["istio-proxy","linkerd-proxy"],"revealNamespace":true},"digest":"dfbf5359b6e3a2eb"}'
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/version: '0.1.0'
    trimtab.dev/built-in: hpa-can-scale
spec:
  description: 'Warns about an HPA that is accepted and cannot scale: its target is missing or not scalable,
    another HPA has it, its pods lack the request, or no API serves the metric.'
  match:
    kinds:
    - HorizontalPodAutoscaler
  params:
    injectedContainers:
    - istio-proxy
    - linkerd-proxy
    revealNamespace: true
  paramInfo:
    injectedContainers:
      type: list
      description: Containers that another webhook adds to Pods, which a metric may therefore name.
    revealNamespace:
      type: boolean
      description: Name the namespace where the target was found. Turn it off between tenants.
  lookups:
  - kind: Deployment
    fields:
    - spec.template.metadata.annotations["trimtab.dev/skip"]
    - spec.template.spec.resources
    - spec.template.spec.containers[*].name
    - spec.template.spec.containers[*].resources
    - spec.template.spec.initContainers[*].name
    - spec.template.spec.initContainers[*].resources
    - spec.template.spec.initContainers[*].restartPolicy
  - kind: StatefulSet
    fields:
    - spec.template.metadata.annotations["trimtab.dev/skip"]
    - spec.template.spec.resources
    - spec.template.spec.containers[*].name
    - spec.template.spec.containers[*].resources
    - spec.template.spec.initContainers[*].name
    - spec.template.spec.initContainers[*].resources
    - spec.template.spec.initContainers[*].restartPolicy
  - kind: HorizontalPodAutoscaler
    fields:
    - spec.scaleTargetRef
  - kind: LimitRange
    fields:
    - spec.limits
  variables:
    ref: object.spec.scaleTargetRef
    apiVersion: ref.?apiVersion.orValue('')
    group: 'apiVersion.contains(''/'') ? apiVersion.split(''/'')[0] : '''''
    kind: ref.kind.lowerAscii() + '.' + group
    malformed: apiVersion != 'apps/v1' && !apiVersion.matches('^(([a-z0-9.-]+/)[^/]*|v[0-9][a-z0-9]*|)$')
    wrongGroup: group in ['', 'extensions'] && !malformed && ref.kind.lowerAscii() in ['deployment', 'statefulset',
      'replicaset']
    served: '!malformed && !wrongGroup && (group in [''apps'', '''', ''batch''] || cluster.serves(group))'
    scalable: |-
      served && (group in ['apps', '']
        ? kind in ['deployment.apps', 'statefulset.apps', 'replicaset.apps', 'replicationcontroller.']
        : cluster.scalable(kind))
    absent: scalable && !known.has(kind, request.namespace, ref.name)
    rivals: |-
      known.where('HorizontalPodAutoscaler', request.namespace, 'spec.scaleTargetRef.name', ref.name) .map(h, h.metadata.name != request.name && kind == groupKind(
        h.spec.scaleTargetRef.?apiVersion.orValue(''), h.spec.scaleTargetRef.kind).lowerAscii(), h.metadata.name)
    source: item.?resource.or(item.?containerResource).orValue({})
    pod: 'kind in [''deployment.apps'', ''statefulset.apps''] ? cluster.podSpec(kind, request.namespace,
      ref.name) : null'
    measured: (pod.containers + pod.?initContainers.orValue([]).filter(c, c.?restartPolicy.orValue('')
      == 'Always')) .filter(c, c.name == source.?container.orValue(c.name))
    needsRequests: source.?target.?type.orValue('') == 'Utilization' && pod != null
    lacking: |-
      measured.map(c, !c.?resources.?requests[?source.name].hasValue()
        && !c.?resources.?limits[?source.name].hasValue(), c.name)
    podLevel: |-
      has(item.resource) && [?pod.?resources.?requests, ?pod.?resources.?limits]
        .exists(amounts, source.name in amounts || size(amounts) > 0 && size(lacking) < size(measured))
  rules:
  - name: malformed-api-version
    description: Warns about a target's apiVersion that is not GROUP/VERSION.
    each: spec.scaleTargetRef
    when: malformed
    warn: scaleTargetRef.apiVersion "${apiVersion}" is malformed, so the HPA will never find ${ref.kind}
      "${ref.name}". Write it as in that object's own manifest, such as apps/v1.
  - name: group-not-served
    description: Warns about a target in an API group that does not serve it.
    each: spec.scaleTargetRef
    when: '!malformed && !served'
    warn: 'the cluster serves no ${ref.kind} in scaleTargetRef.apiVersion "${apiVersion}", so the HPA
      cannot find "${ref.name}". ${wrongGroup ? ''Use apps/v1.'' : ''Correct the group, or install its
      CRD.''}'
  - name: not-scalable
    description: Warns about a target whose kind has no scale subresource.
    each: spec.scaleTargetRef
    when: served && !scalable
    warn: kind ${ref.kind} of "${apiVersion}" cannot be scaled, so the HPA will never act on "${ref.name}".
      Target a Deployment, a StatefulSet or another kind with a scale subresource.
  - name: target-missing
    description: Warns when the target exists nowhere yet.
    each: spec.scaleTargetRef
    when: absent && size(cluster.named(kind, ref.name)) == 0
    warn: ${ref.kind} "${ref.name}" does not exist in namespace "${request.namespace}" yet, and the HPA
      does nothing until it does. That is fine if it is applied next; otherwise correct scaleTargetRef.name.
  - name: target-in-other-namespace
    description: Warns when the target exists only in another namespace.
    each: spec.scaleTargetRef
    when: absent && size(known.named(kind, ref.name)) > 0
    warn: '${ref.kind} "${ref.name}" does not exist in namespace "${request.namespace}" yet, and the HPA
      cannot scale the one in ${params.revealNamespace ? ''"'' + known.named(kind, ref.name)[0].metadata.namespace
      + ''"'' : ''another namespace''}. That is fine if this one is applied next; otherwise move the HPA
      there.'
  - name: second-hpa
    description: Warns when another HPA has the same target.
    each: spec.scaleTargetRef
    when: size(rivals) > 0
    warn: HPA "${rivals[0]}" also targets ${ref.kind} "${ref.name}", and two HPAs on one target both stop
      scaling (AmbiguousSelector). Put all the metrics in one and delete the other.
  - name: no-request
    description: Warns about a Utilization target whose pods will lack that request.
    each: spec.metrics[*]
    when: |-
      needsRequests && size(lacking) > 0 && !podLevel && !known.list('LimitRange', request.namespace).exists(range, range.?spec.?limits.orValue([]).exists(l,
        l.?type.orValue('') == 'Container'
        && [?l.?default, ?l.?defaultRequest, ?l.?min, ?l.?max].exists(amounts, source.name in amounts)))
    warn: ${ref.kind} "${ref.name}" has no ${source.name} request on container "${lacking.join('", "')}",
      so utilization will be <unknown> and the HPA will not scale on it. Set resources.requests.${source.name}
      there, or use a target of type AverageValue.
  - name: zero-request
    description: Warns about a Utilization target whose requests add up to zero.
    each: spec.metrics[*]
    when: needsRequests && size(measured) > 0 && measured.all(c, c.?resources.?requests[?source.name].orValue('')
      in ['0', 0, '0m', '0Mi']) && !podLevel
    warn: ${ref.kind} "${ref.name}" requests zero ${source.name}, so utilization will be <unknown> and
      the HPA will not scale on it. Set resources.requests.${source.name} above zero, or use a target
      of type AverageValue.
  - name: no-such-container
    description: Warns about a ContainerResource metric that names no running container of the target.
    each: spec.metrics[*]
    when: has(source.container) && !(source.container in params.injectedContainers) && pod != null &&
      size(measured) == 0
    warn: '${ref.kind} "${ref.name}" runs no container "${source.container}", so this metric will be <unknown>
      until it does. Name one of: ${pod.containers.map(c, c.name)}.'
  - name: metrics-api-not-served
    description: Warns about a metric type whose API the cluster does not serve.
    each: spec.metrics[*]
    when: |-
      !cluster.serves(has(item.external) ? 'external.metrics.k8s.io'
        : has(source.name) ? 'metrics.k8s.io' : 'custom.metrics.k8s.io')
    warn: 'the cluster does not serve ${has(item.external) ? ''external.'' : has(source.name) ? '''' :
      ''custom.''}metrics.k8s.io, so this ${item.type} metric will be <unknown>. Install ${has(source.name)
      ? ''metrics-server'' : has(item.external) ? ''KEDA, or an adapter with external rules'' : ''an adapter
      such as prometheus-adapter''}.'
  mode: warn
---
apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: hpa-metric-namespace
  annotations:
    kustomize.toolkit.fluxcd.io/substitute: disabled
    trimtab.dev/defaults: '{"mode":"enforce","params":{"allowedNamespaces":[],"denyExternal":false,"namespaceLabels":["namespace","kubernetes_namespace"],"revealNamespace":true},"digest":"eba6ef07fd00e1d1"}'
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/version: '0.1.0'
    trimtab.dev/built-in: hpa-metric-namespace
spec:
  description: Denies an HPA whose metric refers to another namespace. An HPA reads Object and Pods metrics
    only from its own, so it would show <unknown> and never scale. An External metric can cross namespaces.
  match:
    kinds:
    - HorizontalPodAutoscaler
  params:
    allowedNamespaces: []
    denyExternal: false
    revealNamespace: true
    namespaceLabels:
    - namespace
    - kubernetes_namespace
  paramInfo:
    allowedNamespaces:
      type: list
      description: Namespaces that an HPA anywhere may refer to.
    denyExternal:
      type: boolean
      description: Also deny an External metric whose selector picks another namespace.
    revealNamespace:
      type: boolean
      description: Name the namespace where the object was found. Turn it off between tenants.
    namespaceLabels:
      type: list
      description: The metric labels that hold a namespace.
  lookups:
  - kind: Service
  - kind: Ingress
  - kind: Deployment
  - kind: StatefulSet
  variables:
    own: request.namespace
    wayOut: '''but an HPA reads this metric only from its own ("%s"), so it would never scale. Use an
      External metric, or move the workload'' .format([own])'
    kind: groupKind(item.?apiVersion.orValue(''), item.kind).lowerAscii()
    spelled: |-
      kind == 'namespace.' ? item.name : has(item.namespace) ? item.namespace : item.name.contains('/') ? item.name.split('/')[0] : kind == 'service.' && item.name.split('.')[?2].orValue('') == 'svc' ? item.name.split('.')[1] : lastApplied.?spec.?metrics.orValue([])
          .map(m, m.?object.?describedObject.?name.orValue('') == item.name
                  && m.object.describedObject.kind == item.kind,
               m.object.describedObject.?namespace.orValue(''))[?0].orValue('')
    absent: spelled in ['', own] && kind != 'namespace.' && !known.has(kind, own, item.name)
    namesakes: cluster.named(kind, item.name).map(o, o.metadata)
    elsewhere: namesakes.filter(o, !(o.?namespace.orValue(own) in params.allowedNamespaces + [own]))
    target: |-
      known.get(groupKind(object.spec.scaleTargetRef.?apiVersion.orValue('apps/v1'),
        object.spec.scaleTargetRef.kind), own, object.spec.scaleTargetRef.name)
    isCopy: |-
      item.name in [request.name, object.spec.scaleTargetRef.name] || elsewhere.exists(o, ['app', 'app.kubernetes.io/name'].exists(l, o.?labels[?l].hasValue() && (
        o.labels[?l] == object.metadata.?labels[?l]
        || target != null && o.labels[?l] == target.metadata.?labels[?l])))
    picked: |-
      (params.namespaceLabels.map(l, [item.?matchLabels[?l].orValue(own)])
       + item.?matchExpressions.orValue([]).map(e, e.key in params.namespaceLabels && e.operator == 'In',
           e.?values.orValue([])))
      .filter(names, !(own in names)).flatten().filter(n, !(n in params.allowedNamespaces))
    excludesOwn: |-
      item.?matchExpressions.orValue([]).exists(e, e.key in params.namespaceLabels
        && e.operator == 'NotIn' && own in e.?values.orValue([]))
  rules:
  - name: names-other-namespace
    description: 'Denies a reference that spells out another namespace: kind Namespace, a namespace key,
      other/name, or name.other.svc.'
    each: spec.metrics[*].object.describedObject
    when: '!(spelled in ['''', own]) && !(spelled in params.allowedNamespaces)'
    deny: the metric on ${item.kind} "${item.name}" refers to namespace "${spelled}", ${wayOut} to "${spelled}".
  - name: object-in-other-namespace
    description: Denies a described object that is absent from the HPA's namespace and present in another.
    each: spec.metrics[*].object.describedObject
    when: absent && size(elsewhere) > 0 && !isCopy
    deny: '${item.kind} "${item.name}" is in ${params.revealNamespace ? ''namespace "'' + elsewhere[0].namespace
      + ''"'' : ''another namespace''}, ${wayOut} ${params.revealNamespace ? ''to "'' + elsewhere[0].namespace
      + ''"'' : ''there''}.'
  - name: object-missing
    description: Warns when the object exists nowhere yet, or only in another copy of the same app.
    each: spec.metrics[*].object.describedObject
    when: absent && (size(namesakes) == 0 || size(elsewhere) > 0 && isCopy)
    warn: '${item.kind} "${item.name}" does not exist in namespace "${own}" yet${size(elsewhere) > 0 &&
      params.revealNamespace ? '', and the one in "'' + elsewhere[0].namespace + ''" cannot be read from
      here'' : ''''}. The HPA will not scale on this metric until it does. Create it, or use an External
      metric.'
  - name: selector-other-namespace
    description: Denies an Object or Pods metric whose selector picks another namespace.
    each:
    - spec.metrics[*].object.metric.selector
    - spec.metrics[*].pods.metric.selector
    when: size(picked) > 0 || excludesOwn
    deny: 'the metric''s selector picks ${size(picked) > 0 ? ''namespace "'' + picked[0] + ''"'' : ''only
      other namespaces''}, ${wayOut} there.'
  - name: external-other-namespace
    description: With denyExternal, denies an External metric whose selector picks another namespace.
    each: spec.metrics[*].external.metric.selector
    when: params.denyExternal && (size(picked) > 0 || excludesOwn)
    deny: 'the External metric''s selector picks ${size(picked) > 0 ? ''namespace "'' + picked[0] + ''"''
      : ''only other namespaces''}, and this cluster lets an HPA read only its own ("${own}"). Move the
      workload there, or ask for that namespace to be added to allowedNamespaces.'
  mode: warn
---
apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: metrics-server
  annotations:
    kustomize.toolkit.fluxcd.io/substitute: disabled
    trimtab.dev/defaults: '{"mode":"enforce","params":{},"digest":"66363d0a9111f4e9"}'
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/version: '0.1.0'
    trimtab.dev/built-in: metrics-server
spec:
  description: Warns about metrics-server flags that keep it from starting or from reaching kubelets.
    Every HPA on CPU or memory then shows <unknown>.
  match:
    kinds:
    - Deployment
    images:
    - '*metrics-server*'
  variables:
    isServer: parseImage(item.?image.orValue('')).name.matches('^(mirrored-|hardened-k8s-)?metrics-server(-(amd64|arm64|arm))?$')
    addressTypes: flagValues(item, '--kubelet-preferred-address-types')
    insecure: isServer && flagValues(item, '--kubelet-insecure-tls').exists(v, !(v.lowerAscii() in ['false',
      'f', '0']))
    hasAuthority: flagValues(item, '--kubelet-certificate-authority').exists(v, v != '')
  rules:
  - name: hostname-first
    description: Warns when kubelets are tried by hostname first, which is the default.
    each: podSpec.containers[*]
    when: isServer && addressTypes[?0].orValue('Hostname').split(',')[0] == 'Hostname'
    warn: 'metrics-server will reach kubelets by hostname${size(addressTypes) == 0 ? '', its default''
      : ''''}, and gets no metrics where cluster DNS does not know the nodes ("no such host"). Set --kubelet-preferred-address-types=InternalIP,ExternalIP,Hostname.'
  - name: insecure-tls
    description: Warns that --kubelet-insecure-tls is a stopgap.
    each: podSpec.containers[*]
    when: insecure && !hasAuthority
    warn: '--kubelet-insecure-tls is a stopgap: metrics-server sends its token to kubelets without checking
      who they are. Give kubelets serving certificates from the cluster''s CA (serverTLSBootstrap), then
      drop it.'
  - name: insecure-tls-with-ca
    description: Warns about --kubelet-insecure-tls together with --kubelet-certificate-authority.
    each: podSpec.containers[*]
    when: insecure && hasAuthority
    warn: metrics-server refuses to start with both --kubelet-insecure-tls and --kubelet-certificate-authority.
      Drop --kubelet-insecure-tls.
  - name: host-port-clash
    description: Warns about the kubelet's port, 10250, under hostNetwork.
    each: podSpec.containers[*]
    when: podSpec.?hostNetwork.orValue(false) && isServer && '10250' in flagValues(item, '--secure-port')
    warn: under hostNetwork the kubelet already holds port 10250, so metrics-server cannot listen on it.
      Move --secure-port and the containerPort to a free port, such as 4443.
  mode: warn
---
apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: topology-key
  annotations:
    kustomize.toolkit.fluxcd.io/substitute: disabled
    trimtab.dev/defaults: '{"mode":"enforce","params":{"checkNodes":true,"hardAntiAffinityKey":"","rewrite":{"beta.kubernetes.io/arch":"kubernetes.io/arch","beta.kubernetes.io/instance-type":"node.kubernetes.io/instance-type","beta.kubernetes.io/os":"kubernetes.io/os","failure-domain.beta.kubernetes.io/region":"topology.kubernetes.io/region","failure-domain.beta.kubernetes.io/zone":"topology.kubernetes.io/zone"}},"digest":"54430646805bcd5c"}'
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/version: '0.1.0'
    trimtab.dev/built-in: topology-key
spec:
  description: Rewrites deprecated topology keys in pod affinity, anti-affinity and spread constraints,
    and warns about a key that no node has. Such a key leaves pods Pending, or unprotected.
  match:
    kinds:
    - CronJob
    - DaemonSet
    - Deployment
    - Job
    - Pod
    - ReplicaSet
    - ReplicationController
    - StatefulSet
    skipGenerated: true
  params:
    rewrite:
      failure-domain.beta.kubernetes.io/zone: topology.kubernetes.io/zone
      failure-domain.beta.kubernetes.io/region: topology.kubernetes.io/region
      beta.kubernetes.io/instance-type: node.kubernetes.io/instance-type
      beta.kubernetes.io/arch: kubernetes.io/arch
      beta.kubernetes.io/os: kubernetes.io/os
    hardAntiAffinityKey: ''
    checkNodes: true
  paramInfo:
    rewrite:
      type: map
      description: Old label keys and their replacements. A replacement cannot be an old key too.
      check: value.all(old, isLabelKey(value[old]) && !(value[old] in value))
    hardAntiAffinityKey:
      type: string
      description: A label key to force all required anti-affinity onto. Set it to kubernetes.io/hostname
        where the LimitPodHardAntiAffinityTopology plugin is on. Empty forces none.
      check: value == '' || isLabelKey(value)
    checkNodes:
      type: boolean
      description: Never rewrite a key that nodes have to one that no node has.
  lookups:
  - kind: Node
  variables:
    key: item.?topologyKey.orValue('')
    successor: params.rewrite[?key].orValue(key)
    rewritable: successor != key && (!params.checkNodes || known.hasLabel('Node', successor) || !known.hasLabel('Node',
      key))
    collides: |-
      podSpec.topologySpreadConstraints.exists(c, c.topologyKey != key
        && params.rewrite[?c.topologyKey].orValue(c.topologyKey) == successor)
    onNoNode: key != '' && !cluster.hasLabel('Node', key)
    rewritten: '''rewrote topologyKey "%s" to "%s", the label that replaces it. Use that key in the manifest.''
      .format([key, successor])'
  rules:
  - name: force-hard-anti-affinity
    description: Moves required anti-affinity onto hardAntiAffinityKey.
    each: podSpec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[*]
    when: params.hardAntiAffinityKey != '' && key != '' && (!params.checkNodes || known.hasLabel('Node',
      params.hardAntiAffinityKey) || !known.hasLabel('Node', key))
    set:
      topologyKey: params.hardAntiAffinityKey
    message: rewrote topologyKey "${key}" to "${params.hardAntiAffinityKey}", the only key that this cluster
      allows in required anti-affinity. To spread over "${key}", use a spread constraint.
  - name: rewrite-hard-anti-affinity
    description: Rewrites the key of required anti-affinity, unless one is forced.
    each: podSpec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[*]
    when: params.hardAntiAffinityKey == '' && rewritable
    set:
      topologyKey: successor
    message: ${rewritten}
  - name: rewrite-affinity
    description: Rewrites the key of required affinity and of preferred terms.
    each:
    - podSpec.affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution[*]
    - podSpec.affinity.podAffinity.preferredDuringSchedulingIgnoredDuringExecution[*].podAffinityTerm
    - podSpec.affinity.podAntiAffinity.preferredDuringSchedulingIgnoredDuringExecution[*].podAffinityTerm
    when: rewritable
    set:
      topologyKey: successor
    message: ${rewritten}
  - name: rewrite-spread
    description: Rewrites the key of a spread constraint.
    each: podSpec.topologySpreadConstraints[*]
    when: rewritable && !collides
    set:
      topologyKey: successor
    message: ${rewritten}
  - name: duplicate-spread
    description: Warns where rewriting would give two spread constraints the same key.
    each: podSpec.topologySpreadConstraints[*]
    when: successor != key && collides
    warn: left the spread constraint on "${key}" as it is, since rewriting it to "${successor}" would
      duplicate another. Keep only one, on "${successor}".
  - name: spread-on-no-node
    description: Warns about a spread constraint whose key no node has.
    each: podSpec.topologySpreadConstraints[*]
    when: onNoNode
    warn: 'no node has the label "${key}", so ${item.?whenUnsatisfiable.orValue('''') == ''ScheduleAnyway''
      ? ''pods will be scheduled without being spread'' : ''pods will stay Pending''} until one does.
      Label the nodes, or use a key from `kubectl get nodes --show-labels`.'
  - name: affinity-on-no-node
    description: Warns about required affinity whose key no node has.
    each: podSpec.affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution[*]
    when: onNoNode
    warn: no node has the label "${key}", so this required affinity keeps pods Pending until one does.
      Label the nodes, or use a key from `kubectl get nodes --show-labels`.
  - name: ignored-on-no-node
    description: Warns about anti-affinity or a preferred term whose key no node has.
    each:
    - podSpec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[*]
    - podSpec.affinity.podAffinity.preferredDuringSchedulingIgnoredDuringExecution[*].podAffinityTerm
    - podSpec.affinity.podAntiAffinity.preferredDuringSchedulingIgnoredDuringExecution[*].podAffinityTerm
    when: onNoNode
    warn: no node has the label "${key}", so pods will be scheduled as if this term were not there, with
      no protection from it. Label the nodes, or use a key from `kubectl get nodes --show-labels`.
  mode: warn
