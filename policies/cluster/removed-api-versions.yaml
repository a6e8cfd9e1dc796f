apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: removed-api-versions
  annotations: {trimtab.dev/subject: cluster}
spec:
  description: >-
    Warns about a file that has a built-in kind in an API version that Kubernetes has removed. An
    apply then creates the rest of the folder without it. The cluster's version counts if it is
    known, and else that of the Nodes among the files.
  match:
    # The API server refuses these objects before it calls any webhook, so only files are checked.
    during: [check]
    kinds: [APIService, CertificateSigningRequest, ClusterRole, ClusterRoleBinding,
            ControllerRevision, CronJob, CSIDriver, CSINode, CSIStorageCapacity,
            CustomResourceDefinition, DaemonSet, Deployment, EndpointSlice, Event, FlowSchema,
            HorizontalPodAutoscaler, Ingress, IngressClass, IPAddress, Lease,
            MutatingWebhookConfiguration, NetworkPolicy, PodDisruptionBudget, PodSecurityPolicy,
            PriorityClass, PriorityLevelConfiguration, ReplicaSet, Role, RoleBinding, RuntimeClass,
            ServiceCIDR, StatefulSet, StorageClass, ValidatingAdmissionPolicy,
            ValidatingAdmissionPolicyBinding, ValidatingWebhookConfiguration, VolumeAttachment,
            VolumeAttributesClass]
    apiGroups: [admissionregistration.k8s.io, apiextensions.k8s.io, apiregistration.k8s.io, apps,
                autoscaling, batch, certificates.k8s.io, coordination.k8s.io, discovery.k8s.io,
                events.k8s.io, extensions, flowcontrol.apiserver.k8s.io, networking.k8s.io,
                node.k8s.io, policy, rbac.authorization.k8s.io, scheduling.k8s.io, storage.k8s.io]
  imports: [platform]
  params:
    assumedVersion: "1.30"
    removed:
      admissionregistration.k8s.io/v1beta1: [22, admissionregistration.k8s.io/v1]
      admissionregistration.k8s.io/v1beta1 ValidatingAdmissionPolicy:
        [34, admissionregistration.k8s.io/v1]
      admissionregistration.k8s.io/v1beta1 ValidatingAdmissionPolicyBinding:
        [34, admissionregistration.k8s.io/v1]
      apiextensions.k8s.io/v1beta1: [22, apiextensions.k8s.io/v1]
      apiregistration.k8s.io/v1beta1: [22, apiregistration.k8s.io/v1]
      apps/v1beta1: [16, apps/v1]
      apps/v1beta2: [16, apps/v1]
      autoscaling/v2beta1: [25, autoscaling/v2]
      autoscaling/v2beta2: [26, autoscaling/v2]
      batch/v1beta1: [25, batch/v1]
      certificates.k8s.io/v1beta1: [22, certificates.k8s.io/v1]
      coordination.k8s.io/v1beta1: [22, coordination.k8s.io/v1]
      discovery.k8s.io/v1beta1: [25, discovery.k8s.io/v1]
      events.k8s.io/v1beta1: [25, events.k8s.io/v1]
      extensions/v1beta1: [16, apps/v1]
      extensions/v1beta1 Ingress: [22, networking.k8s.io/v1]
      extensions/v1beta1 NetworkPolicy: [16, networking.k8s.io/v1]
      extensions/v1beta1 PodSecurityPolicy: [16, ""]
      flowcontrol.apiserver.k8s.io/v1beta1: [26, flowcontrol.apiserver.k8s.io/v1]
      flowcontrol.apiserver.k8s.io/v1beta2: [29, flowcontrol.apiserver.k8s.io/v1]
      flowcontrol.apiserver.k8s.io/v1beta3: [32, flowcontrol.apiserver.k8s.io/v1]
      networking.k8s.io/v1beta1: [22, networking.k8s.io/v1]
      networking.k8s.io/v1beta1 IPAddress: [37, networking.k8s.io/v1]
      networking.k8s.io/v1beta1 ServiceCIDR: [37, networking.k8s.io/v1]
      node.k8s.io/v1beta1: [25, node.k8s.io/v1]
      policy/v1beta1: [25, policy/v1]
      policy/v1beta1 PodSecurityPolicy: [25, ""]
      rbac.authorization.k8s.io/v1beta1: [22, rbac.authorization.k8s.io/v1]
      scheduling.k8s.io/v1beta1: [22, scheduling.k8s.io/v1]
      storage.k8s.io/v1beta1: [22, storage.k8s.io/v1]
      storage.k8s.io/v1beta1 CSIStorageCapacity: [27, storage.k8s.io/v1]
      storage.k8s.io/v1beta1 VolumeAttributesClass: [37, storage.k8s.io/v1]
  paramInfo:
    assumedVersion:
      type: string
      description: >-
        The Kubernetes version where neither a cluster nor a Node tells it. The default is the
        oldest that Trimtab supports.
      check: isSemver(value)
    removed:
      type: map
      description: >-
        By apiVersion, or by apiVersion and kind, the first minor version of Kubernetes without it
        and the apiVersion to use.
      check: >-
        value.all(key,
          size(value[key]) == 2 && type(value[key][0]) == int && type(value[key][1]) == string)

  variables:
    written: request.requestKind.group + '/' + request.requestKind.version
    # An entry for one kind goes before the entry for its whole apiVersion.
    entryKey: >-
      (written + ' ' + object.kind) in params.removed ? written + ' ' + object.kind : written
    removedIn: params.removed[entryKey][0]
    replacement: params.removed[entryKey][1]
    clusterMinor: >-
      isSemver(known.version()) ? semver(known.version()).minor
      : kubeletMinors != [] ? kubeletMinors.max() : semver(params.assumedVersion).minor
    # For some kinds, a new apiVersion alone is not enough.
    otherChanges: >-
      object.kind == 'Ingress' ? ', with its new backend fields and a pathType'
      : object.kind == 'CustomResourceDefinition' ? ', with a schema for each version'
      : object.kind in ['MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration']
        ? ', with sideEffects and admissionReviewVersions'
      : written == 'autoscaling/v2beta1' ? ', where each metric has a target'
      : object.kind in ['DaemonSet', 'Deployment', 'ReplicaSet', 'StatefulSet']
        ? ', which needs spec.selector'
      : ''

  rules:
    - name: removed
      description: >-
        Warns about an API version that the cluster no longer serves, and names the one to use.
      evidence: seen
      severity: warning
      each: apiVersion
      when: >-
        (written.contains('beta') || written.contains('alpha'))
        && entryKey in params.removed && clusterMinor >= removedIn
      warn: >-
        Kubernetes 1.${removedIn} removed ${object.kind} in ${written}, so a 1.${clusterMinor}
        cluster refuses this object and runs without it. ${replacement == ''
        ? 'Delete it, and use Pod Security Admission' : 'Use ' + replacement + otherChanges}.
