apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: namespace-limits
  annotations: {trimtab.dev/subject: containers}
spec:
  description: >-
    Warns about a pod template that its namespace's ResourceQuota or LimitRange refuses. These check
    only Pods, so the workload is accepted and stays empty. Among files, the default namespace is
    passed over.
  match: {kinds: [Workload, ResourceQuota], skipGenerated: true}
  relations:
    - {from: limitRange, covers: workload}
    - {from: limitRange, covers: quota}
    - {from: quota, covers: workload}

  views:
    workload:
      fields:
        hasPodResources: {at: podSpec.resources, type: exists}
    container:
      fields:
        resourceTexts:
          description: Each is null for a map, and text for a placeholder that stands for the map.
          at: [resources, resources.limits, resources.requests]
          listOf: text
    limitRange:
      fields:
        min: {at: "spec.limits[*][?type=Container].min", type: map}
        max: {at: "spec.limits[*][?type=Container].max", type: map}
        defaultLimits:
          description: What it gives a container without a limit. Its max stands in for a default.
          at: ["spec.limits[*][?type=Container].default", "spec.limits[*][?type=Container].max"]
          type: map

  functions:
    # A setting is a text such as `limits.cpu` or `requests.memory`.
    isAmong(setting, limits, requests): >-
      (setting.endsWith('cpu') ? 'cpu' : 'memory')
      in (setting.startsWith('limits') ? limits : requests)
    hasDefault(setting): >-
      quota.limitRanges().exists(range,
        isAmong(setting, range.defaultLimits, range.defaultRequests))
    # Istio's injector gives resources to the containers that it fills in.
    lacks(one, setting): "!one.isInjected && !isAmong(setting, one.limits, one.requests)"
    # This is written without a loop, so that thousands of workloads stay within CEL's loop steps.
    lacksNewlyRequired(one): >-
      'limits.cpu' in newlyRequired && lacks(one, 'limits.cpu')
      || 'limits.memory' in newlyRequired && lacks(one, 'limits.memory')
      || 'requests.cpu' in newlyRequired && lacks(one, 'requests.cpu')
      || 'requests.memory' in newlyRequired && lacks(one, 'requests.memory')
    exceeds(amounts, bounds, name): >-
      name in amounts && name in bounds && isQuantity(amounts[name]) && isQuantity(bounds[name])
      && quantity(amounts[name]) > quantity(bounds[name])

  variables:
    # A Pod is refused at once, with the reason. Files that name no namespace are all taken to be in
    # the default one, though they may never meet.
    isChecked: >-
      workload.kind != 'Pod' && !(request.during == 'check' && workload.namespace == 'default')
      && container.resourceTexts.all(text, text == null)
    # A quota with scopes may not cover these pods.
    coversAllPods: quota.scopes == []
    # In a quota, `cpu` and `memory` are short for `requests.cpu` and `requests.memory`.
    lacking: >-
      ['limits.cpu', 'limits.memory', 'requests.cpu', 'requests.memory'].filter(setting,
        (setting in quota.hard || setting.replace('requests.', '') in quota.hard)
        && lacks(container, setting) && !hasDefault(setting))

    # Any one of several LimitRanges may give the default, so the request must exceed them all.
    aboveDefault: >-
      ['cpu', 'memory'].filter(name, !(name in container.limits)
        && exceeds(container.requests, limitRange.defaultLimits, name)
        && workload.limitRanges().all(range, !(name in range.defaultLimits)
          || exceeds(container.requests, range.defaultLimits, name)))
    aboveMax: "['cpu', 'memory'].filter(name, exceeds(container.limits, limitRange.max, name))"
    belowMin: "['cpu', 'memory'].filter(name, exceeds(limitRange.min, container.requests, name))"

    newlyCounted: >-
      ['cpu', 'memory', 'limits.cpu', 'limits.memory', 'requests.cpu', 'requests.memory']
      .filter(key, key in quota.hard && (oldQuota == null || !(key in oldQuota.hard)))
      .map(key, key.contains('.') ? key : 'requests.' + key).distinct()
    newlyRequired: newlyCounted.filter(setting, !hasDefault(setting))
    # The workloads of a first install are not ready yet, and their LimitRange may come next.
    refused: >-
      quota.workloads().map(pods, pods.readyReplicas > 0 && !pods.hasPodResources
        && pods.containers.exists(one, lacksNewlyRequired(one)), pods.title)

  ruleDefaults: {evidence: seen, severity: warning}
  rules:
    - name: quota-needs-resources
      description: >-
        Warns about a container without a request or limit that a quota counts, where no LimitRange
        gives one.
      each: {container: workload.containers}
      any: {quota: workload.quotas()}
      when: isChecked && coversAllPods && !workload.hasPodResources && lacking != []
      warn: >-
        container "${container.name}" sets no ${lacking}, which ${quota.title} requires, so its pods
        are refused. Set that under resources, or add a LimitRange with defaults.

    - name: above-default-limit
      description: Warns about a request above the limit that a LimitRange will add.
      each: {container: workload.containers}
      any: {limitRange: workload.limitRanges()}
      when: isChecked && aboveDefault != []
      warn: >-
        container "${container.name}" requests ${container.requests[aboveDefault[0]]} of
        ${aboveDefault[0]}, above the limit of ${limitRange.defaultLimits[aboveDefault[0]]} that
        ${limitRange.title} adds, so its pods are refused. Give it a limit of its own, or request
        less.

    - name: outside-range
      description: Warns about a limit above a LimitRange's maximum, or a request below its minimum.
      each: {container: workload.containers}
      any: {limitRange: workload.limitRanges()}
      when: isChecked && (aboveMax != [] || belowMin != [])
      warn: >-
        container "${container.name}" has ${aboveMax != []
        ? 'limits.%s: %s'.format([aboveMax[0], container.limits[aboveMax[0]]])
        : 'requests.%s: %s'.format([belowMin[0], container.requests[belowMin[0]]])}, but
        ${limitRange.title} allows ${aboveMax != [] ? 'at most ' + limitRange.max[aboveMax[0]]
        : 'no less than ' + limitRange.min[belowMin[0]]}, so its pods are refused. Change one of the
        two.

    - name: quota-refuses-workload
      description: Warns about a quota that will refuse a running workload's next pods.
      evidence: docs
      match: {kinds: [ResourceQuota], during: [apply]}
      when: coversAllPods && newlyRequired != [] && refused != []
      warn: >-
        this quota requires ${newlyRequired} of every container, so the next pods of
        ${refused[0]}${size(refused) > 1 ? ' and %d more'.format([size(refused) - 1]) : ''} are
        refused. Set that there, or add a LimitRange with defaults.
