apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: keda-can-scale
  annotations: {trimtab.dev/subject: autoscaling}
spec:
  description: >-
    Warns about a KEDA ScaledObject that cannot scale: its target is missing, in another API group
    or not scalable, another autoscaler has it, or its pods lack what a cpu or memory trigger reads.
  match: {kinds: [ScaledObject], apiGroups: [keda.sh]}
  imports: [autoscaling]
  params:
    injectedContainers: [istio-proxy, linkerd-proxy]
  paramInfo:
    injectedContainers:
      type: list
      description: Containers that another webhook adds to Pods, which a trigger may therefore name.
  lookups:
    - kind: HorizontalPodAutoscaler
    - {kind: ScaledObject.keda.sh, optional: true}
  relations:
    - {from: limitRange, covers: scaler}
  views:
    scaler:
      fields:
        hpaName: {at: spec.advanced.horizontalPodAutoscalerConfig.name}
        resourceTriggers: {at: "spec.triggers[*][?type=cpu|memory]", listOf: trigger}
        untypedTriggers: {at: "spec.triggers[*][?type=cpu|memory][?metricType=]", listOf: trigger}
        hasMinimum: {at: spec.minReplicaCount, type: exists}
        isReady: {at: "status.conditions[*][?type=Ready][?status=True]", type: exists}
        hasOtherTrigger: {at: "spec.triggers[*][?type!=cpu|memory]", type: exists}
    trigger:
      fields:
        resource: {at: type}
        metricType: {at: [metricType, metadata.type]}
        hasValue: {at: metadata.value, type: exists}
        container: {at: metadata.containerName}

  functions:
    isForSameKind(other): >-
      other.spec.scaleTargetRef.?kind.orValue('Deployment').lowerAscii()
        == scaler.targetKind.lowerAscii()

  variables:
    kind: groupKind(scaler.targetApiVersion, scaler.targetKind).lowerAscii()
    rightVersion: known.apiVersion(scaler.targetApiVersion, scaler.targetKind)
    isScalableWorkload: >-
      kind in ['deployment.apps', 'statefulset.apps', 'rollout.argoproj.io',
        'cloneset.apps.kruise.io', 'deploymentconfig.apps.openshift.io']
    # KEDA makes an HPA for each ScaledObject, or takes over one of the name that it is given.
    ownHpaName: "scaler.hpaName != '' ? scaler.hpaName : 'keda-hpa-' + scaler.name"
    # Once KEDA has made its HPA, an audit has hpa-can-scale's finding on that.
    isLeftToHpa: >-
      request.during == 'audit'
      && known.has('HorizontalPodAutoscaler', scaler.namespace, ownHpaName)
    # These are found by lookups, because the target may be absent, or may be no workload.
    otherScalers: >-
      known.where('ScaledObject.keda.sh', scaler.namespace,
        'spec.scaleTargetRef.name', scaler.targetName)
      .filter(other, isForSameKind(other) && other.metadata.name != scaler.name)
      .map(other, 'ScaledObject "' + other.metadata.name + '"')
      + known.where('HorizontalPodAutoscaler', scaler.namespace,
        'spec.scaleTargetRef.name', scaler.targetName)
      .filter(other, isForSameKind(other) && other.metadata.name != ownHpaName
        && !other.metadata.?ownerReferences.orValue([]).exists(one, one.kind == 'ScaledObject'))
      .map(other, 'HPA "' + other.metadata.name + '"')
    pods: templateOf(target)

  ruleDefaults: {evidence: source, severity: warning, each: spec.scaleTargetRef}
  rules:
    - name: wrong-group
      description: >-
        Warns about a target whose apiVersion, by default apps/v1, does not have its kind.
      when: >-
        !isScalableWorkload && !isPlaceholder(scaler.targetApiVersion) && (kind == 'rollout.apps'
          || kind != groupKind(rightVersion, scaler.targetKind).lowerAscii())
      warn: >-
        KEDA looks for ${scaler.targetKind} "${scaler.targetName}" in ${scaler.targetApiVersion},
        which has no such kind, so it will never scale it. Set scaleTargetRef.apiVersion to
        ${kind == 'rollout.apps' ? 'argoproj.io/v1alpha1' : rightVersion}.

    - name: not-scalable
      description: Warns about a target of a built-in kind that has no scale subresource.
      severity: error
      when: kind in ['daemonset.apps', 'job.batch', 'cronjob.batch', 'pod.']
      warn: >-
        a ${scaler.targetKind} cannot be scaled, so KEDA will never act on "${scaler.targetName}".
        Target a Deployment or a StatefulSet, or for Jobs use a ScaledJob.

    - name: never-zero
      description: Warns about minReplicaCount 0 with only cpu and memory triggers.
      each: spec.minReplicaCount
      when: item == 0 && scaler.resourceTriggers != [] && !scaler.hasOtherTrigger
      warn: >-
        KEDA never scales to zero on cpu and memory triggers alone, and its own webhook may refuse
        this. Set minReplicaCount to 1, or add a trigger that works without pods.

    # In a cluster KEDA's webhook says this itself, and where that is off, the HPA keeps one pod.
    - name: no-minimum
      description: Warns about a file with only cpu and memory triggers, and no minReplicaCount.
      match: {during: [check]}
      each: spec.triggers
      when: >-
        !scaler.hasMinimum && scaler.resourceTriggers != [] && !scaler.hasOtherTrigger
        && kind in ['deployment.apps', 'statefulset.apps']
      warn: >-
        minReplicaCount is 0 by default, which KEDA's webhook refuses with cpu and memory triggers
        alone. Set minReplicaCount to 1, or add a trigger that works without pods.

    # A ScaledObject that is ready shows that the cluster's KEDA still reads metadata.type.
    - name: no-metric-type
      description: >-
        Warns about a cpu or memory trigger without `metricType`. KEDA 2.18 removed `metadata.type`.
      each: {trigger: scaler.untypedTriggers}
      when: trigger.hasValue && (trigger.metricType == '' || !scaler.isReady)
      warn: >-
        this ${trigger.resource} trigger has no metricType, so KEDA${trigger.metricType == '' ? ''
        : ' 2.18 and later, which removed metadata.type,'} cannot read it and will not scale on it.
        ${trigger.metricType == '' ? 'Add metricType: Utilization or AverageValue'
        : 'Replace that with metricType: ' + trigger.metricType} beside `type: ${trigger.resource}`.

    - name: second-autoscaler
      description: Warns when an HPA or another ScaledObject has the same target.
      when: otherScalers != [] && !isLeftToHpa
      warn: >-
        ${otherScalers[0]} also targets ${scaler.targetKind} "${scaler.targetName}", so KEDA's
        webhook refuses this, or else both stop scaling (AmbiguousSelector). Put all the triggers in
        one ScaledObject and delete the other.

    - name: no-request
      description: >-
        Warns about a Utilization trigger whose pods will lack that request, or ask for zero.
      each: {trigger: scaler.resourceTriggers}
      any: {target: scaler.workloads()}
      when: >-
        trigger.metricType == 'Utilization' && isScalableWorkload && (requestsZero(pods, trigger)
          || lacksRequest(pods, trigger) && !getsDefault(scaler.limitRanges(), trigger))
        && !isLeftToHpa
      warn: >-
        container "${(lackingIn(pods, trigger) + measuredIn(pods, trigger))[0].name}" of
        ${pods.title} requests no ${trigger.resource}, so its utilization is unknown and KEDA will
        not scale on it. Set resources.requests.${trigger.resource} there, above zero.

    - name: no-such-container
      description: Warns about a trigger that names no running container of the target.
      each: {trigger: scaler.resourceTriggers}
      any: {target: scaler.workloads()}
      when: >-
        isScalableWorkload && pods.containers != [] && lacksContainer(pods, trigger)
        && !(trigger.container in params.injectedContainers) && !isLeftToHpa
      warn: >-
        ${pods.title} runs no container "${trigger.container}", so KEDA will not scale on this
        ${trigger.resource} trigger. Set containerName to one of:
        ${pods.mainContainers.map(c, c.name)}.

    - name: target-missing
      description: Warns when the target does not exist, so that KEDA has made no HPA.
      match: {during: [audit]}
      when: >-
        isScalableWorkload && !cluster.has(kind, scaler.namespace, scaler.targetName)
        && !isLeftToHpa && !hasSuggestion
      warn: >-
        ${scaler.targetKind} "${scaler.targetName}" does not exist in namespace
        "${scaler.namespace}", so KEDA scales nothing. Correct scaleTargetRef, or delete this
        ScaledObject.
