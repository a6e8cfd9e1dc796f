apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: budget-selector
  annotations: {trimtab.dev/subject: placement}
spec:
  description: >-
    Warns where a PodDisruptionBudget protects no pods through a slip in its selector or in their
    labels, so that a node drain may evict them all at once. A budget that only waits for its
    workload is left alone.
  match: {kinds: [PodDisruptionBudget, Workload]}
  imports: [labels]
  relations:
    - {from: budget.selector, selects: workload.podLabels}
  views:
    budget:
      fields:
        hasExpressions: {at: "spec.selector.matchExpressions[*]", type: exists}

  variables:
    wanted: budget.selectorLabels
    # Pods that have a budget of their own are not the ones that this budget is meant for.
    isMeantForThese: >-
      !budget.hasExpressions && missesBySlip(wanted, workload.podLabels) && workload.budgets() == []
    wrongKey: unmetKeys(wanted, workload.podLabels)[0]
    rightKey: keysMeantBy(wrongKey, wanted[wrongKey], workload.podLabels)[0]
    keepsPodsRunning: "!(workload.kind in ['Pod', 'Job', 'CronJob'])"

  ruleDefaults: {evidence: seen, severity: warning}
  rules:
    - name: no-selector
      description: Warns about a budget that has no selector.
      severity: error
      match: {kinds: [PodDisruptionBudget]}
      when: has(object.spec) && !has(object.spec.selector)
      warn: >-
        this budget has no selector, so it protects no pods. Set spec.selector.matchLabels to their
        labels.

    - name: nearly-matches
      description: Warns about a selector that matches no workload, and misses one by a slip.
      any: {workload: budget.nearWorkloads()}
      when: isMeantForThese
      warn: >-
        this budget selects ${wrongKey}=${wanted[wrongKey]}, which no workload here has, so it
        protects no pods. Those of ${workload.title} have
        ${rightKey}=${workload.podLabels[rightKey]}: write that.

    - name: nearly-matched
      description: Warns about a new workload that a budget with no pods misses by a slip.
      match: {during: [apply], operations: [CREATE]}
      any: {budget: workload.nearBudgets()}
      when: keepsPodsRunning && isMeantForThese
      warn: >-
        ${budget.title} selects ${wrongKey}=${wanted[wrongKey]}, but these pods have
        ${rightKey}=${workload.podLabels[rightKey]}, so it protects none. Make the two agree.

    - name: loses-its-pods
      description: Warns where new pod labels leave a budget with no pods.
      match: {during: [apply], operations: [UPDATE]}
      any: {budget: workload.lostBudgets()}
      when: keepsPodsRunning && workload.podLabels != {} && budget.workloads() == []
      warn: >-
        with these pod labels, ${budget.title} loses all its pods, so a node drain may evict them at
        once. Keep the labels that it selects. This is fine if the budget is updated next.
