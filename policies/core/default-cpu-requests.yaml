apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: default-cpu-requests
  annotations: {trimtab.dev/subject: core}
spec:
  description: >-
    Gives containers and native sidecars a CPU request where their Pods would otherwise have none.
    Without one, an HPA on CPU utilization shows <unknown> and never scales.
  match: {kinds: [Deployment, StatefulSet]}
  params:
    cpu: 100m
    memory: ""
    onlyWithHpa: false
  paramInfo:
    cpu:
      type: quantity
      description: The CPU request to add, above zero.
      check: quantity(value) > 0.0
    memory:
      type: quantity
      description: A memory request to add in the same way. Empty adds none.
    onlyWithHpa:
      type: boolean
      description: >-
        Add a request only where an HPA scales the workload on that resource's utilization, so that
        requests do not fill small nodes. A workload that is older than its HPA gets it with the
        next change of its template, such as `kubectl rollout restart`.

  relations:
    - {from: limitRange, covers: workload}
    - {from: quota, covers: workload}
  lookups: [{kind: HorizontalPodAutoscaler}]

  functions:
    # A LimitRange has its own defaults and bounds, so a resource that one mentions is left to it.
    hasRange(resource): >-
      bounds.exists(bound, resource in bound.default || resource in bound.defaultRequest
        || resource in bound.min || resource in bound.max)
    # Containers may not add up to more than pod-level resources. Istio's injector gives its proxy
    # a request, which one in the template would replace.
    isDecidedElsewhere(resource): >-
      container.isInjected || resource in container.limits || resource in workload.podRequests
      || hasRange(resource)
    lacks(resource): >-
      !(resource in container.requests) && !isDecidedElsewhere(resource)
      && (!params.onlyWithHpa || hpas.exists(each, scalesOn(each, resource)))
    # An HPA with no metrics scales on CPU utilization.
    scalesOn(scaler, resource): >-
      !has(scaler.spec.metrics) || scaler.spec.metrics == [] ? resource == 'cpu'
      : scaler.spec.metrics.exists(metric, [?metric.?resource, ?metric.?containerResource].exists(
        source, source.name == resource && source.?target.?averageUtilization.hasValue()
          && (!has(source.container) || source.container == container.name)))
    asksForNothing(holder): >-
      [?holder.?resources.?requests, ?holder.?resources.?limits]
      .all(amounts, [?amounts.?cpu, ?amounts.?memory].all(amount, amount in ['0', 0]))

    # The other functions are for the upkeep rules. `patched` lists the fields that Trimtab added.
    # Of those, the user is known not to write `history.certain`, and may well write
    # `history.unsure`. `history.onPod` says that the rule runs for a new Pod, not for its workload.
    isListed(resource, fields): "'resources.requests.' + resource in fields"
    exceeds(resource, amount): quantity(container.requests[resource]) > quantity(amount)
    # A Pod arrives with its LimitRange's limit. Without a request it would ask for that whole
    # limit, so it gets the range's default request, as it would have without Trimtab.
    rangeRequests(resource): >-
      !history.onPod || history.?item.?resources.?limits[?resource].hasValue() ? []
      : bounds.map(bound, resource in bound.defaultRequest, bound.defaultRequest[resource])
    breaksRange(resource, bound): >-
      resource in bound.maxLimitRequestRatio
      || bound.type == 'Pod' && (resource in bound.min || resource in bound.max)
      || resource in bound.min
        && quantity(bound.min[resource]) > quantity(container.requests[resource])
      || !(resource in container.limits) && [?bound.default[?resource].or(bound.max[?resource])]
        .exists(limit, exceeds(resource, limit))
    # This says whether an added request could get the write or the Pod refused.
    mayBeRefused(resource): >-
      container.isInjected || resource in workload.podRequests
      || resource in container.limits && exceeds(resource, container.limits[resource])
      || isOutsideQuota && (history.onPod || !isListed(resource, history.unsure))
      || rangeRequests(resource) != [] && exceeds(resource, rangeRequests(resource)[0])
        && workload.quotas() != []
      || bounds.exists(bound, breaksRange(resource, bound))

  variables:
    bounds: workload.limitRanges().map(range, range.limits).flatten()
    # Pods that ask for nothing are outside these quotas. One request puts them in, and they may
    # then be refused for want of room or of another resource.
    scopedQuotas: workload.quotas().filter(each, 'NotBestEffort' in each.scopes)
    asWritten: history.?podSpec.orValue(podSpec)
    isOutsideQuota: >-
      scopedQuotas != [] && !hasRange('cpu') && !hasRange('memory')
      && [[asWritten], asWritten.containers, ?asWritten.?initContainers].flatten()
        .all(holder, asksForNothing(holder))

    # With `--pod-patches pods` the object is a Pod, and an HPA names its owner. A Deployment's
    # ReplicaSet has the Deployment's name, a dash and a hash.
    owner: >-
      object.kind == 'Pod' && workload.ownerKinds != [] ? object.metadata.ownerReferences[0]
      : {'kind': workload.kind, 'name': workload.name}
    target: >-
      owner.kind != 'ReplicaSet' || !owner.name.contains('-') ? owner
      : {'kind': 'Deployment', 'name': owner.name.substring(0, owner.name.lastIndexOf('-'))}
    hpas: >-
      known.where('HorizontalPodAutoscaler', request.namespace, 'spec.scaleTargetRef.name',
        target.name)
      .filter(each, each.spec.scaleTargetRef.kind.lowerAscii() == target.kind.lowerAscii())
    # A report names the HPA that needs the request. The webhook spares itself that lookup.
    cpuHpas: >-
      request.during == 'apply' || !known.answers('HorizontalPodAutoscaler', request.namespace) ? []
      : hpas.map(each, scalesOn(each, 'cpu'), each.metadata.name)

    # These are the requests that Trimtab added, and that something else decides now.
    overruled: >-
      ['cpu', 'memory'].filter(resource,
        isListed(resource, patched) && (isDecidedElsewhere(resource) || isOutsideQuota))
    # The user may have asked for the same amount, which only an apply shows. In doubt, and so on a
    # Pod, a request is withdrawn only if it could do harm.
    withdrawn: >-
      overruled.filter(resource, isListed(resource, history.certain) || mayBeRefused(resource))
    # These stay, though they matter. A request that equals its limit is what Pods get anyway.
    kept: >-
      overruled.filter(resource, !(resource in container.limits)
        || quantity(container.limits[resource]) != quantity(container.requests[resource]))
    decider: >-
      container.isInjected ? 'the sidecar injector'
      : 'a limit, pod-level resources, a LimitRange or a quota'

  ruleDefaults: {evidence: source, severity: warning}
  # Rules run in order, so the upkeep rules, which take earlier patches back, come first.
  rules:
    - name: range-requests
      description: >-
        On a Pod that a later LimitRange or quota would refuse, replaces an added request by the
        range's own.
      upkeep: true
      each: {container: workload.containers}
      when: history.onPod && withdrawn.exists(resource, rangeRequests(resource) != [])
      set:
        resources.requests.cpu: >-
          'cpu' in withdrawn && rangeRequests('cpu') != [] ? rangeRequests('cpu')[0] : null
        resources.requests.memory: >-
          'memory' in withdrawn && rangeRequests('memory') != [] ? rangeRequests('memory')[0] : null
      message: >-
        ${atApply('gave', 'would give')} container "${container.name}" the LimitRange's default
        request, as the one that Trimtab had added could get the Pod refused. Write the request that
        you want in the manifest.

    - name: withdraw-cpu
      description: Takes back an added CPU request once a limit, a LimitRange or a quota decides it.
      upkeep: true
      each: {container: workload.containers}
      when: "'cpu' in withdrawn && rangeRequests('cpu') == []"
      remove: resources.requests.cpu
      message: >-
        ${atApply('withdrew', 'would withdraw')} the CPU request of ${container.requests.cpu} that
        Trimtab had added to container "${container.name}": ${decider} decides it now.

    - name: withdraw-memory
      description: The same for an added memory request.
      upkeep: true
      each: {container: workload.containers}
      when: "'memory' in withdrawn && rangeRequests('memory') == []"
      remove: resources.requests.memory
      message: >-
        ${atApply('withdrew', 'would withdraw')} the memory request of ${container.requests.memory}
        that Trimtab had added to container "${container.name}": ${decider} decides it now.

    # Helm 3 sends no whole manifest (`request.isApply`), so its user could never silence this by
    # writing the same amount. The rule therefore speaks to that user only when resources change.
    - name: whose-request
      description: >-
        Warns where an added request would be withdrawn, if it were known not to be the user's too.
      upkeep: true
      each: {container: workload.containers}
      when: >-
        !history.onPod && kept != []
        && (request.isApply || isOutsideQuota || item.?resources != history.?item.?resources)
      warn: >-
        container "${container.name}" keeps the ${kept[0]} request of
        ${container.requests[kept[0]]} that Trimtab added, as it cannot tell whether you asked
        for it too. Without it, ${kept[0] in container.limits
        ? 'Pods would request the whole limit of %s, as the Guaranteed class needs'
          .format([container.limits[kept[0]]])
        : isOutsideQuota ? 'Pods would be outside ' + scopedQuotas[0].title
        : 'the LimitRange would decide'}. Write the request that you want in the manifest.

    # A plain init container has finished before an HPA measures anything. The API server can make
    # the test on `item` itself, and so does not send Trimtab a workload that has its requests.
    - name: cpu
      description: Adds the CPU request.
      evidence: seen
      each: {container: workload.runningContainers}
      when: "!item.?resources.?requests.?cpu.hasValue() && lacks('cpu') && !isOutsideQuota"
      set:
        resources.requests.cpu: params.cpu
      message: >-
        ${atApply('gave', 'would give')} container "${container.name}" a CPU request of
        ${params.cpu}, as ${cpuHpas == [] ? 'an HPA' : 'HPA "' + cpuHpas[0] + '"'} cannot scale on
        CPU utilization without one. Set resources.requests.cpu to choose your own.

    - name: memory
      description: Adds the memory request, if one is configured.
      each: {container: workload.runningContainers}
      when: >-
        params.memory != '' && !item.?resources.?requests.?memory.hasValue() && lacks('memory')
        && !isOutsideQuota
      set:
        resources.requests.memory: params.memory
      message: >-
        ${atApply('gave', 'would give')} container "${container.name}" a memory request of
        ${params.memory}, as an HPA cannot scale on memory utilization without one. Set
        resources.requests.memory to choose your own.

    - name: left-outside-quota
      description: Warns in place of a patch that would put BestEffort Pods under a quota.
      each: {container: workload.runningContainers}
      any: {quota: workload.quotas()}
      when: "'NotBestEffort' in quota.scopes && lacks('cpu') && isOutsideQuota"
      warn: >-
        container "${container.name}" has no CPU request, so an HPA cannot scale on its CPU
        utilization. None is added, as that would put its Pods under ${quota.title}, which may
        refuse them. Set resources that fit that quota.
