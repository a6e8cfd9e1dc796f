apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: hpa-shared-pods
  annotations: {trimtab.dev/subject: autoscaling}
spec:
  description: >-
    Warns when the selector of an autoscaled workload also matches another workload's pods. An HPA
    goes by labels and not by owners, so it measures those too, and it stops if they have an HPA of
    their own.
  match: {kinds: [HorizontalPodAutoscaler, ScaledObject], apiGroups: [autoscaling, keda.sh]}
  imports: [autoscaling]
  views:
    scaler:
      fields:
        hasResourceTrigger: {at: "spec.triggers[*][?type=cpu|memory]", type: exists}
    workload:
      fields:
        hasSelector: {at: "spec.selector[*]", type: exists}

  functions:
    hasOtherPods(other): other.replicas != 0 && !(other.title in [target.title, template.title])

  variables:
    # The relation goes by the kind's name alone, which another API group may use too.
    isChecked: >-
      !isMadeByKeda && known.workload(groupKind(scaler.targetApiVersion, scaler.targetKind),
        target.namespace, target.name) != null
    measuresPods: "isKeda ? scaler.hasResourceTrigger : readsPods(hpa)"
    template: templateOf(target)
    selectorHolder: "target.hasSelector ? target : template"

    # A blue-green Rollout selects only its active pods. A Helm hook's pods are soon gone.
    selected: >-
      target.isBlueGreen || !selectorHolder.hasSelector ? []
      : selectorHolder.selectedWorkloads().filter(other, hasOtherPods(other) && !other.isHelmHook)
    # These workloads share pods with the target, in either direction, and have an autoscaler.
    alsoScaled: >-
      selected.filter(other, other.scalers() != []) + template.selectingWorkloads()
        .filter(other, hasOtherPods(other) && !other.isBlueGreen && other.scalers() != [])

  ruleDefaults: {evidence: seen, severity: warning, each: spec.scaleTargetRef}
  rules:
    - name: ambiguous-selector
      description: Warns when the target shares pods with another autoscaled workload.
      any: {target: scaler.workloads()}
      when: alsoScaled != [] && isChecked
      warn: >-
        the selectors of ${target.title} and ${alsoScaled[0].title} match some of the same pods, so
        the autoscalers of both stop (AmbiguousSelector). Recreate them with a selector label that
        tells them apart.

    - name: measures-other-pods
      description: Warns when a metric of pods takes in those of another workload.
      any: {target: scaler.workloads()}
      when: measuresPods && selected != [] && alsoScaled == [] && isChecked
      warn: >-
        the selector of ${target.title} also matches the pods of ${selected[0].title}, so their load
        is averaged in and the count will be wrong. Change those pods' labels, or recreate
        "${target.name}" with a narrower selector.
