apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: hpa-can-scale
  annotations: {trimtab.dev/subject: autoscaling}
spec:
  description: >-
    Warns about an HPA that is accepted and cannot scale: its target is missing or not scalable,
    another HPA has it, its pods lack the request, an apiVersion is wrong, or no API serves the
    metric.
  match: {kinds: [HorizontalPodAutoscaler]}
  imports: [autoscaling]
  params:
    injectedContainers: [istio-proxy, linkerd-proxy]
    revealNamespace: true
  paramInfo:
    injectedContainers:
      type: list
      description: Containers that another webhook adds to Pods, which a metric may therefore name.
    revealNamespace:
      type: boolean
      description: Name the namespace where the target was found, to a requester who may read there.
  # The patches that Pods get depend on these fields, so the server must hold them.
  lookups:
    - kind: Deployment
      fields: &requests
        - spec.template.metadata.annotations["trimtab.dev/skip"]
        - spec.template.spec.resources
        - spec.template.spec.containers[*].name
        - spec.template.spec.containers[*].image
        - spec.template.spec.containers[*].resources
        - spec.template.spec.initContainers[*].name
        - spec.template.spec.initContainers[*].resources
        - spec.template.spec.initContainers[*].restartPolicy
    - kind: StatefulSet
      fields: *requests
    - kind: HorizontalPodAutoscaler
      fields: [spec.scaleTargetRef]
    - kind: LimitRange
      fields: [spec.limits]

  relations:
    - {from: limitRange, covers: hpa}
  views:
    hpa:
      fields:
        targetKind: {at: spec.scaleTargetRef.kind}
        targetApiVersion: {at: spec.scaleTargetRef.apiVersion}
        # A target is judged only if it has a kind and a name, which a kustomize patch may lack.
        fullTarget: {at: "spec.scaleTargetRef[?kind!=][?name!=]", type: reference}
        describedObjects: {at: "spec.metrics[*].object.describedObject", listOf: reference}
    reference:
      fields: {apiVersion: {}, kind: {}, name: {}}

  functions:
    groupOf(apiVersion): "apiVersion.contains('/') ? apiVersion.split('/')[0] : ''"
    # Kubernetes ignores the version. The policy hpa-target-names reports a wrong letter case.
    kindOf(apiVersion, name): groupKind(apiVersion, name).lowerAscii()
    isInWrongGroup(apiVersion, name): >-
      known.apiVersion(apiVersion, name) != apiVersion
      && kindOf(apiVersion, name) != kindOf(known.apiVersion(apiVersion, name), name)
    # No relation finds a Pod that a controller made, so this gives it the fields of a `workload`.
    asWorkload(stored): >-
      {'title': dyn('Pod "' + stored.metadata.name + '"'),
       'podRequests': stored.spec.?resources.?requests.orValue({}),
       'runningContainers': dyn((stored.spec.containers + stored.spec.?initContainers.orValue([])
         .filter(c, 'Always' in [?c.?restartPolicy])).map(c, {'name': c.name,
           'isInjected': dyn(false), 'requests': c.?resources.?requests.orValue({})}))}

  variables:
    group: groupOf(hpa.targetApiVersion)
    kind: hpa.targetKind.lowerAscii() + '.' + group
    isMalformed: "!hpa.targetApiVersion.matches('^(([a-z0-9.-]+/)[^/]*|v[0-9][a-z0-9]*|)$')"
    hasWrongGroup: isInWrongGroup(hpa.targetApiVersion, hpa.targetKind)
    isServed: >-
      !isMalformed && !hasWrongGroup && (group in ['apps', '', 'batch'] || cluster.serves(group))
    isScalable: >-
      isServed && (!(group in ['apps', '']) ? cluster.scalable(kind) : kind in
        ['deployment.apps', 'statefulset.apps', 'replicaset.apps', 'replicationcontroller.'])
    # The target may be of any kind, and not only a workload, so these use lookups.
    isAbsent: >-
      isScalable && !known.has(kind, hpa.namespace, hpa.targetName) && !isUnfilled(hpa.targetName)
      && (kind == 'replicaset.apps' || !hasSuggestion)
    otherNamespaces: >-
      known.named(kind, hpa.targetName, 32).map(found, found.metadata.namespace)
      .filter(name, cluster.mayRead(kind, name))
    otherHpas: >-
      known.where('HorizontalPodAutoscaler', hpa.namespace,
        'spec.scaleTargetRef.name', hpa.targetName)
      .filter(other, other.metadata.name != hpa.name && kind == kindOf(
        other.spec.scaleTargetRef.?apiVersion.orValue(''), other.spec.scaleTargetRef.kind))

    templates: hpa.workloads().map(each, templateOf(each))
    # Where the files lack the target, a relation finds nothing, and a rule would pass in silence.
    # With `cluster.has`, the rule is reported as not checked.
    hasTemplate: >-
      kind in ['deployment.apps', 'statefulset.apps'] && templates == []
      ? cluster.has(kind, hpa.namespace, hpa.targetName)
      : templates != [] && templates[0].containers != [] && kind in ['deployment.apps',
        'statefulset.apps', 'replicationcontroller.', 'rollout.argoproj.io',
        'cloneset.apps.kruise.io', 'deploymentconfig.apps.openshift.io']
    # The HPA counts every Pod that its target selects, with what LimitRanges and webhooks added.
    livePods: >-
      request.during == 'audit' && known.answers('Pod', hpa.namespace)
      ? known.matching('Pod', hpa.namespace, hpa.workloads()[0].selector) : []
    # More than 100 Pods could use up an expression's loop steps.
    pods: >-
      !hasTemplate ? [] : livePods == [] ? templates
      : livePods.slice(0, [size(livePods), 100].min()).map(live, asWorkload(live))
    podsWithoutRequest: pods.filter(each, lacksRequest(each, metric))

    metricsApi: >-
      metric.resource != '' ? {'group': 'metrics.k8s.io', 'server': 'metrics-server'}
      : has(item.external)
        ? {'group': 'external.metrics.k8s.io', 'server': 'KEDA, or an adapter with external rules'}
        : {'group': 'custom.metrics.k8s.io', 'server': 'an adapter such as prometheus-adapter'}
    hasMetricsServer: >-
      metric.resource != '' && cluster.mayRead('Deployment', 'kube-system')
      && known.answers('Deployment', 'kube-system')
      && known.names('Deployment', 'kube-system').exists(name, name.contains('metrics-server'))

    isDescribedInWrongGroup: isInWrongGroup(described.apiVersion, described.kind)
    # This is the described kind's apiVersion, whatever is written, or empty if that is unknown.
    usualVersion: known.apiVersion('', described.kind)

  ruleDefaults: {evidence: seen, severity: warning, each: {reference: hpa.fullTarget}}
  rules:
    - name: malformed-api-version
      description: Warns about a target's apiVersion that is not GROUP/VERSION.
      evidence: source
      severity: error
      when: isMalformed && !isUnfilled(hpa.targetApiVersion)
      warn: >-
        scaleTargetRef.apiVersion "${hpa.targetApiVersion}" is malformed, so the HPA will never find
        ${hpa.targetKind} "${hpa.targetName}". Write it as in that object's own manifest, such as
        ${known.apiVersion('', hpa.targetKind) == '' ? 'apps/v1'
        : known.apiVersion('', hpa.targetKind)}.

    - name: group-not-served
      description: Warns about a target in an API group that does not serve it.
      when: "!isMalformed && !isServed"
      warn: >-
        there is no kind ${hpa.targetKind} in scaleTargetRef.apiVersion "${hpa.targetApiVersion}",
        so the HPA cannot find "${hpa.targetName}". ${hasWrongGroup
        ? 'Use ' + known.apiVersion(hpa.targetApiVersion, hpa.targetKind)
        : 'Correct the group, or install its CRD'}.

    - name: not-scalable
      description: Warns about a target whose kind has no scale subresource.
      when: isServed && !isScalable && !isUnfilled(hpa.targetKind)
      warn: >-
        kind ${hpa.targetKind} of "${hpa.targetApiVersion}" cannot be scaled, so the HPA will never
        act on "${hpa.targetName}". Target a Deployment, a StatefulSet or another kind with a scale
        subresource.

    # Charts and folders often apply an HPA first, and the same chart runs in many namespaces.
    - name: target-missing
      description: Warns when the target exists nowhere, and no workload here resembles it.
      when: isAbsent && !cluster.has(kind, hpa.namespace, hpa.targetName) && otherNamespaces == []
      warn: >-
        ${hpa.targetKind} "${hpa.targetName}" does not exist in namespace
        "${hpa.namespace}"${atApply(' yet')}, and the HPA does nothing until it does.
        ${atApply('That is fine if it is applied next; otherwise correct', 'Create it, or correct')}
        scaleTargetRef.name.

    - name: target-in-other-namespace
      description: Warns when the target exists only in another namespace.
      when: isAbsent && otherNamespaces != []
      warn: >-
        ${hpa.targetKind} "${hpa.targetName}" does not exist in namespace
        "${hpa.namespace}"${atApply(' yet')}, and the HPA cannot scale the one in
        ${params.revealNamespace ? '"' + otherNamespaces[0] + '"' : 'another namespace'}.
        ${atApply('That is fine if this one is applied next; otherwise move',
        'Create it here, or move')} the HPA there.

    - name: second-hpa
      description: Warns when another HPA has the same target.
      when: otherHpas != []
      warn: >-
        HPA "${otherHpas[0].metadata.name}" also targets ${hpa.targetKind} "${hpa.targetName}", and
        two HPAs on one target both stop scaling (AmbiguousSelector). Put all the metrics in one and
        delete the other.

    - name: no-request
      description: >-
        Warns about a Utilization target whose pods lack that request. In a cluster at rest, this
        rule and the next two judge the first 100 Pods that the target selects, if it has any.
      each: {metric: hpa.metrics}
      when: >-
        metric.isUtilization && podsWithoutRequest != []
        && (livePods != [] || !getsDefault(hpa.limitRanges(), metric))
      warn: >-
        ${podsWithoutRequest[0].title} has no ${metric.resource} request on container
        "${lackingIn(podsWithoutRequest[0], metric).map(c, c.name).join('", "')}", so utilization
        will be <unknown> and the HPA will not scale on it. Set
        resources.requests.${metric.resource} ${livePods == [] ? 'there'
        : 'on all pods that ' + templates[0].title + ' selects'}, or use a target of type
        AverageValue.

    - name: zero-request
      description: Warns about a Utilization target whose requests add up to zero.
      each: {metric: hpa.metrics}
      when: metric.isUtilization && pods != [] && pods.all(each, requestsZero(each, metric))
      warn: >-
        ${pods[0].title} requests zero ${metric.resource} on container
        "${measuredIn(pods[0], metric).map(c, c.name).join('", "')}", so utilization will be
        <unknown> and the HPA will not scale on it. Set resources.requests.${metric.resource} above
        zero, or use a target of type AverageValue.

    - name: no-such-container
      description: Warns about a ContainerResource metric that names no container of the target.
      each: {metric: hpa.metrics}
      when: >-
        metric.container != '' && pods != [] && pods.all(each, lacksContainer(each, metric))
        && (livePods != [] || !(metric.container in params.injectedContainers))
      warn: >-
        ${templates[0].title} runs no container "${metric.container}", so this metric will be
        <unknown> until it does. Name one of: ${pods[0].runningContainers.map(c, c.name)}.

    - name: metric-api-version
      description: Warns about a described object whose apiVersion does not have its kind.
      evidence: source
      each: {described: hpa.describedObjects}
      when: >-
        isDescribedInWrongGroup || described.apiVersion.contains('/')
        && kindOf(described.apiVersion, described.kind) != kindOf(usualVersion, described.kind)
        && !cluster.serves(groupOf(described.apiVersion))
      warn: >-
        describedObject.apiVersion "${described.apiVersion}" has no kind ${described.kind}, so the
        metric on "${described.name}" will be <unknown>. ${isDescribedInWrongGroup
        ? 'Use ' + known.apiVersion(described.apiVersion, described.kind)
        + ', the apiVersion of the object itself'
        : (usualVersion == '' ? 'Correct the group' : 'Use ' + usualVersion)
        + ', or install the CRD that has this kind'}.

    - name: metrics-api-not-served
      description: Warns about a metric type whose API the cluster does not serve.
      each: {metric: hpa.metrics}
      when: "!cluster.serves(metricsApi.group)"
      warn: >-
        the cluster does not serve ${metricsApi.group}, so this ${metric.type} metric will be
        <unknown>. ${hasMetricsServer
        ? 'metrics-server is there, so apply its missing APIService, v1beta1.metrics.k8s.io'
        : 'Apply that APIService if its server runs, or else install ' + metricsApi.server}.
