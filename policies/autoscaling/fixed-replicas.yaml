apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: fixed-replicas
  annotations: {trimtab.dev/subject: autoscaling}
spec:
  description: >-
    Warns about a manifest that sets spec.replicas on a workload that an HPA or a KEDA ScaledObject
    scales. Each apply then puts the count back, and ends the pods that the load called for. In a
    cluster, only client-side apply shows the manifest: Helm and server-side apply are told when
    they change the count, and audits do not see them.
  match: {kinds: [Workload], skipGenerated: true}
  imports: [autoscaling]
  views:
    scaler:
      fields:
        minReplicas: {at: spec.minReplicas, type: int, default: 1}
        minReplicaCount: {at: spec.minReplicaCount, type: int}
    workload:
      fields:
        lastAppliedText:
          at: metadata.annotations["kubectl.kubernetes.io/last-applied-configuration"]

  functions:
    # Where the autoscaler allows only this very count, nothing is ever put back.
    isOnlyChoice(count): count == minimum && count == scaler.maxReplicas
    # KEDA wakes a workload from zero. An HPA with minReplicas: 0 did too, but on newer Kubernetes
    # it does so only if it took the workload there itself.
    effectOf(count): >-
      count != 0 || isKeda ? 'undoes what ' + scaler.title + ' has scaled it to'
      : 'stops all pods and ' + (minimum == 0 ? 'on newer Kubernetes ' : '')
        + 'turns ' + scaler.title + ' off'

  variables:
    minimum: "isKeda ? scaler.minReplicaCount : scaler.minReplicas"
    appliedCount: lastApplied.?spec.?replicas.orValue(null)
    oldCount: "oldWorkload == null ? 1 : oldWorkload.replicas"
    # The annotation outlives other writes, such as `kubectl label`, so having it is not enough.
    isClientSideApply: >-
      appliedCount != null && (request.manager == 'kubectl-client-side-apply'
        || oldWorkload == null || oldWorkload.lastAppliedText != workload.lastAppliedText)

  ruleDefaults: {evidence: seen, severity: warning, each: spec.replicas}
  rules:
    # A file's own field counts, whatever annotation it was exported with.
    - name: in-manifest
      description: Warns about spec.replicas in a file.
      match: {during: [check]}
      any: {scaler: workload.scalers()}
      when: "!isOnlyChoice(item)"
      warn: >-
        every apply or upgrade sets replicas back to ${item}, which ${effectOf(item)}. Remove
        spec.replicas, and set the least count in ${isKeda ? 'minReplicaCount' : 'minReplicas'}.

    # In a cluster every workload has the field, so it takes other evidence that the user wrote it.
    - name: in-last-applied
      description: Warns about spec.replicas in the manifest that a client-side apply has recorded.
      match: {during: [apply, audit]}
      any: {scaler: workload.scalers()}
      when: isClientSideApply && !isOnlyChoice(appliedCount)
      warn: >-
        every apply sets replicas back to ${appliedCount}, which ${effectOf(appliedCount)}. Remove
        spec.replicas from the manifest, and first with `kubectl apply edit-last-applied`, or the
        count drops to 1 once.

    # `kubectl scale` and autoscalers use a subresource, which is never checked.
    - name: overwritten
      description: Warns when another write, as by Helm or server-side apply, changes the count.
      match: {during: [apply]}
      any: {scaler: workload.scalers()}
      when: >-
        item != oldCount && !(request.manager in ['kubectl-edit', 'kubectl-patch'])
        && !isClientSideApply && !isOnlyChoice(item)
      warn: >-
        ${oldWorkload == null ? 'every later apply sets replicas back'
        : 'this sets replicas from ' + string(oldCount)} to ${item}, which ${effectOf(item)}. Leave
        spec.replicas out of the manifest${item != 1 ? ''
        : ', and do not use `kubectl replace`. If you just took it out, this happens only once'}.
