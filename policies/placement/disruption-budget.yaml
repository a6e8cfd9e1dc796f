apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: disruption-budget
  annotations: {trimtab.dev/subject: placement}
spec:
  description: >-
    Warns where a PodDisruptionBudget lets no pod be evicted, so that a node drain or a cluster
    upgrade never ends. It passes over a budget that an operator owns, which moves its pods itself.
  match: {kinds: [PodDisruptionBudget, Workload, HorizontalPodAutoscaler]}
  relations:
    - {from: budget.selector, selects: workload.podLabels}
    - {from: hpa.targetName, kind: targetKind, names: workload}
    - {from: scaler.targetName, kind: targetKind, names: workload}
  views:
    budget:
      fields:
        hasSelector: {at: spec.selector, type: exists}
    workload:
      fields:
        hasTemplate: {at: [podMetadata, podSpec], type: exists}
    scaler:
      kinds: [ScaledObject.keda.sh]
      optional: [ScaledObject.keda.sh]
      fields:
        minReplicas: {at: [spec.idleReplicaCount, spec.minReplicaCount], type: int}

  functions:
    # Pods that run to an end are soon gone, so they hold up no drain.
    keepsRunning(member): member.restartPolicy == 'Always' && !(member.kind in ['Job', 'CronJob'])
    # This is the fewest pods that a workload runs, or null if that is not known. An HPA leaves
    # alone what is scaled to zero.
    fewestPods(member): >-
      member.kind == 'DaemonSet' ? dyn(null)
      : member.replicas == 0 ? member.replicas
      : member.hpas() != [] ? member.hpas()[0].minReplicas
      : member.scalers() != [] ? fewestUnderKeda(member.scalers()[0])
      : member.replicas
    # Where KEDA goes down to zero, a drain ends once the work does.
    fewestUnderKeda(keda): "keda.minReplicas == 0 ? dyn(null) : keda.minReplicas"
    # This is how many pods out of a total the budget keeps running. A percentage is rounded up.
    keptOf(total): >-
      budget.minAvailable.endsWith('%')
        ? (int(budget.minAvailable.replace('%', '')) * total + 99) / 100 : int(budget.minAvailable)
    keepsAllOf(total): keptOf(total) >= total

  variables:
    isOwned: budget.ownerKinds != []
    allowsNoEviction: >-
      budget.minAvailable == '100%'
      || budget.minAvailable == '' && budget.maxUnavailable in ['', '0', '0%']

    members: budget.workloads().filter(member, keepsRunning(member))
    podCounts: members.map(member, fewestPods(member))
    podCount: podCounts.sum()
    # A workload that is not scaled to zero has a pod at least. That is tested first, so that a
    # budget over very many workloads need not look up their autoscalers.
    hasTooFewPods: >-
      !isOwned && !allowsNoEviction && budget.minAvailable.matches('^[0-9]{1,6}%?$')
      && keepsAllOf(size(members.filter(member, member.replicas != 0)))
      && !(null in podCounts) && podCount > 0 && keepsAllOf(podCount)

    # In a first install, more pods may be on their way. Another workload may bring them, unless the
    # budget has this one's selector. An HPA may too, if one replica is only the default.
    isFirstInstall: >-
      request.during == 'apply' && request.operation == 'CREATE'
      && (workload != null || members.exists(member, member.readyReplicas == 0))
    isForOneWorkload: >-
      matchesSelector(workload != null ? workload.selector : members[0].selector,
        budget.selectorLabels) && size(members) == 1
    mayGetMorePods: isFirstInstall && !(isForOneWorkload && podCount > 1)
    hasWrittenReplicas: lastApplied.?spec.?replicas.hasValue()

    # The advice to run more replicas suits only the kinds that have them.
    hasReplicas: workload.hasTemplate && !(workload.kind in ['DaemonSet', 'Pod', 'Job', 'CronJob'])
    budgets: workload.budgets()
    formerBudgetNames: >-
      oldWorkload != null && oldWorkload.hasTemplate ? oldWorkload.budgets().map(b, b.name) : []
    removedPods: >-
      hpa == null ? oldWorkload.replicas - workload.replicas
      : (oldHpa == null ? workload.replicas : oldHpa.minReplicas) - hpa.minReplicas
    # A change breaks nothing if the budget had no pod to spare before it either.
    removesLastSparePod: removedPods > 0 && hasTooFewPods && !keepsAllOf(podCount + removedPods)

  ruleDefaults: {evidence: seen, severity: warning}
  rules:
    - name: allows-no-eviction
      description: Warns about a budget that allows no eviction however many pods there are.
      match: {kinds: [PodDisruptionBudget]}
      when: budget.hasSelector && !isOwned && allowsNoEviction
      warn: >-
        with ${budget.minAvailable != '' ? 'minAvailable: ' + budget.minAvailable
        : budget.maxUnavailable != '' ? 'maxUnavailable: ' + budget.maxUnavailable
        : 'neither minAvailable nor maxUnavailable'}, none of this budget's pods can be evicted, so
        a node drain never ends. Use `maxUnavailable: 1`, unless drains are meant to wait for a
        person.

    - name: too-few-pods
      description: >-
        Warns where minAvailable takes all the pods that the workloads, or their HPAs at the least,
        run.
      match: {kinds: [PodDisruptionBudget]}
      when: hasTooFewPods && !mayGetMorePods
      warn: >-
        minAvailable: ${budget.minAvailable} keeps ${keptOf(podCount)} running, and
        ${members[0].title} ${size(members) > 1 ? 'and others have' : 'has'} as few as ${podCount},
        so no pod can be evicted and a node drain never ends. Use `maxUnavailable: 1` in its place,
        or run more replicas.

    - name: two-budgets
      description: Warns about a budget whose pods are under another too.
      any: {member: budget.workloads(), other: member.budgets()}
      when: other.name != budget.name && !isOwned && keepsRunning(member)
      warn: >-
        the pods of ${member.title} are under ${other.title} too. A pod with two budgets cannot be
        evicted, so a node drain never ends. Delete one, or narrow its selector.

    - name: leaves-too-few-pods
      description: >-
        Warns where a new workload, fewer replicas or new labels leave a budget no pod to spare.
        `kubectl scale` is not seen.
      match: {during: [apply]}
      any: {budget: workload.budgets()}
      when: >-
        hasReplicas && size(budgets) == 1 && (budget.name in formerBudgetNames
          ? removesLastSparePod && workload.hpas() == []
          : (!mayGetMorePods || isForOneWorkload && hasWrittenReplicas) && hasTooFewPods)
      warn: >-
        ${budget.title} has minAvailable: ${budget.minAvailable}, and this leaves it as few as
        ${podCount}, so no pod can be evicted and a node drain never ends. Run more replicas, or
        give the budget `maxUnavailable: 1` next.

    - name: hpa-leaves-too-few-pods
      description: The same for a new HPA, or a lower minReplicas.
      match: {during: [apply]}
      any: {workload: hpa.workloads(), budget: workload.budgets()}
      # Where a workload has two HPAs, neither of them decides its replicas.
      when: >-
        workload.hasTemplate && size(budgets) == 1 && removesLastSparePod
        && size(workload.hpas()) == 1
      warn: >-
        ${budget.title} has minAvailable: ${budget.minAvailable}, and this HPA can leave it as few
        as ${podCount}. Then no pod can be evicted and a node drain never ends. Raise minReplicas,
        or give the budget `maxUnavailable: 1` next.

    - name: joins-two-budgets
      description: Warns where a new workload, or new labels, put pods under two budgets.
      match: {during: [apply]}
      any: {budget: workload.budgets()}
      when: hasReplicas && size(budgets) > 1 && size(formerBudgetNames) < 2
      warn: >-
        these pods are under both ${budget.title} and "${budgets[1].name}". A pod with two cannot be
        evicted, so a node drain never ends. Change the labels, or narrow or delete one budget next.
