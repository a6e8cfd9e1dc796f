apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: hpa-target-names
  annotations: {trimtab.dev/subject: autoscaling}
spec:
  description: >-
    Warns about an HPA or a KEDA ScaledObject that just misses its workload, by the kind's letter
    case, a slip or a missing part in the name, or the wrong kind. It names the workload that was
    probably meant.
  match: {kinds: [HorizontalPodAutoscaler, ScaledObject], apiGroups: [autoscaling, keda.sh]}
  imports: [autoscaling]

  variables:
    actor: "isKeda ? 'KEDA' : 'the HPA'"
    # These are the workload kinds that people scale, each with its API group.
    scalableGroups: >-
      {'Deployment': 'apps', 'StatefulSet': 'apps', 'ReplicationController': '',
      'Rollout': 'argoproj.io', 'CloneSet': 'apps.kruise.io',
      'DeploymentConfig': 'apps.openshift.io'}
    rightSpellings: >-
      (scalableGroups.map(name, name) + ['ReplicaSet'])
      .filter(name, name.lowerAscii() == scaler.targetKind.lowerAscii())
    kind: groupKind(scaler.targetApiVersion, scaler.targetKind).lowerAscii()
    isAbsent: >-
      scalableGroups.exists(name, group, kind == name.lowerAscii() + '.' + group) && !isMadeByKeda
      && !(scaler.target.name in ['', null])
      && !known.has(kind, scaler.namespace, scaler.targetName)

  ruleDefaults: {evidence: seen, severity: warning, each: spec.scaleTargetRef}
  rules:
    - name: kind-case
      description: Warns about a kind that is spelt neither exactly nor all in lower case.
      severity: error
      when: >-
        rightSpellings != [] && !(scaler.targetKind in rightSpellings)
        && scaler.targetKind != scaler.targetKind.lowerAscii() && !isMadeByKeda
      warn: >-
        scaleTargetRef.kind "${scaler.targetKind}" is in the wrong letter case, so ${actor} will
        never find "${scaler.targetName}". Write ${rightSpellings}.

    # hpa-can-scale and keda-can-scale report any other target that a cluster lacks.
    - name: near-miss
      description: Warns when the target is absent and a workload's name is one slip away.
      each: {written: scaler.target}
      when: isAbsent
      reference:
        to: {other: scaler.workloads()}
        effect: ${actor} has nothing to scale
        required: >-
          request.during == 'check' && scaler.namesakes() == []
          && (isKeda || scaler.misplacedWorkloads() == [])
        candidate: couldBeTarget(other)
        unused: name-incomplete

    # The remaining rules do not run at apply, where the workload that was meant may come next.
    - name: name-incomplete
      match: {during: [audit]}
      any: {other: scaler.similarWorkloads()}
      when: isAbsent && shareAWord(scaler.targetName, other.name) && couldBeTarget(other)
      warn: >-
        there is no ${scaler.targetKind} "${scaler.targetName}", so ${actor} has nothing to scale.
        Use "${other.name}" if that is the one meant.

    - name: other-kind
      description: Warns when the target is absent and a workload of another kind has its name.
      match: {during: [check, audit]}
      any: {other: scaler.namesakes()}
      when: isAbsent && other.kind in scalableGroups
      warn: >-
        there is no ${scaler.targetKind} "${scaler.targetName}" for ${actor} to scale, but there is
        a ${other.kind} of that name. Set scaleTargetRef.kind to that, and its apiVersion to match.

    - name: template-of-rollout
      description: Warns when the target only lends its template to a Rollout, which nothing scales.
      evidence: docs
      match: {during: [check, audit]}
      any: {target: scaler.workloads(), rollout: target.rollouts()}
      when: kind == 'deployment.apps' && rollout.scalers() == [] && !isMadeByKeda
      warn: >-
        ${rollout.title} runs the pods of ${target.title} (workloadRef), and ${actor} scales only
        the Deployment, so those pods are never scaled. Target kind Rollout in argoproj.io/v1alpha1.
