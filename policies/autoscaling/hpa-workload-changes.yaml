apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: hpa-workload-changes
  annotations: {trimtab.dev/subject: autoscaling}
spec:
  description: >-
    Warns when a workload is created or changed so that an HPA, or the one that KEDA made, can no
    longer scale: a request or a named container is gone, or pods come under another's selector.
    Elsewhere the HPA gets the warning.
  match: {kinds: [Workload], skipGenerated: true, during: [apply]}
  imports: [autoscaling]
  params:
    injectedContainers: [istio-proxy, linkerd-proxy]
  paramInfo:
    injectedContainers:
      type: list
      description: Containers that another webhook adds to Pods, which a metric may therefore name.
  relations:
    - {from: hpa.scalableName, names: rollout, kind: targetKind}
    - {from: rollout.templateFrom, names: workload, kind: templateKind, reverse: templateUsers}
    - {from: limitRange, covers: workload}
  # This view spares each review a search among all the other kinds of workload.
  views:
    rollout:
      kinds: [Rollout.argoproj.io]
      optional: [Rollout.argoproj.io]
      fields:
        templateFrom: {at: spec.workloadRef.name, type: name}
        templateKind: {at: spec.workloadRef.kind, default: Deployment}

  functions:
    # A Rollout that takes its template from this Deployment runs the same pods.
    hasOtherPods(neighbour): neighbour.replicas != 0 && neighbour.templateFrom != workload.name
    # A blue-green Rollout selects only its active pods.
    newlySelectsThese(neighbour): >-
      hasOtherPods(neighbour) && !neighbour.isBlueGreen
      && (oldPodLabels == null || !matchesSelector(neighbour.selector, oldPodLabels))

  variables:
    # A Deployment's template is also that of a Rollout that refers to it.
    ownHpas: workload.hpas() + workload.templateUsers().map(each, each.hpas()).flatten()
    metrics: ownHpas.map(each, each.metrics).flatten()

    # A metric is reported only if the stored pods did not fail it already.
    metricsWithoutRequest: >-
      metrics.filter(m, m.isUtilization && (requestsZero(workload, m)
          || lacksRequest(workload, m) && !getsDefault(workload.limitRanges(), m))
        && (oldPodSpec == null || !lacksRequest(oldWorkload, m) && !requestsZero(oldWorkload, m)))
    unmetMetric: metricsWithoutRequest[0]
    unmetContainer: (lackingIn(workload, unmetMetric) + measuredIn(workload, unmetMetric))[0]
    metricsWithoutContainer: >-
      metrics.filter(m, lacksContainer(workload, m) && !(m.container in params.injectedContainers)
        && (oldPodSpec == null || !lacksContainer(oldWorkload, m)))

    # A Helm hook's pods are soon gone.
    hasNewLabels: podLabels != oldPodLabels && workload.replicas != 0 && !workload.isHelmHook
    selected: workload.selectedWorkloads().filter(each, hasOtherPods(each) && !each.isHelmHook)
    selectsScaledPods: selected.exists(each, each.hpas() != [])
    # The rule pods-now-covered reports this, so covers-other-pods need not.
    isSelectedByScaled: >-
      workload.selectingWorkloads().exists(each, newlySelectsThese(each) && each.hpas() != [])

  ruleDefaults: {evidence: seen, severity: warning, each: podSpec}
  rules:
    - name: request-removed
      description: Warns when the pods lose a request that an HPA's Utilization target needs.
      when: metricsWithoutRequest != []
      warn: >-
        container "${unmetContainer.name}" requests no ${unmetMetric.resource}, so
        ${unmetMetric.owner.title} cannot work out utilization and will not scale on it. Set
        resources.requests.${unmetMetric.resource} above zero. That is fine if the HPA is updated
        next.

    - name: container-removed
      description: >-
        Warns when the pods lose the container that an HPA's ContainerResource metric names.
      when: metricsWithoutContainer != []
      warn: >-
        ${metricsWithoutContainer[0].owner.title} measures container
        "${metricsWithoutContainer[0].container}", which these pods do not run, so that metric will
        be <unknown>. Give the container that name. That is fine if the HPA is updated next.

    - name: covers-other-pods
      description: >-
        Warns when a workload arrives after its HPA, with a selector that matches another's pods.
      when: >-
        oldObject == null && ownHpas != [] && hasNewLabels && !workload.isBlueGreen
        && selected != [] && (selectsScaledPods || readsPods(ownHpas[0])) && !isSelectedByScaled
      warn: >-
        this selector also matches the pods of ${selected[0].title}, so ${ownHpas[0].title}
        ${selectsScaledPods ? 'will stop (AmbiguousSelector)' : 'will average in their load'}. Add a
        label to the selector that only its own pods have. That is fine if the other is changed
        next.

    - name: pods-now-covered
      description: Warns when the pods come under the selector of another workload that has an HPA.
      any: {other: workload.selectingWorkloads(), otherHpa: other.hpas()}
      when: hasNewLabels && newlySelectsThese(other) && (readsPods(otherHpa) || ownHpas != [])
      warn: >-
        the selector of ${other.title} also matches these pods, so its ${otherHpa.title}
        ${ownHpas != [] ? 'and theirs both stop (AmbiguousSelector)'
        : 'will average in their load'}. Give them labels that it does not match. That is fine if it
        is replaced next.
