apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: pod-spread
  annotations: {trimtab.dev/subject: placement}
spec:
  description: >-
    Warns about a spread constraint or a pod affinity term that counts no pods, or that leaves no
    room for a workload's replicas, its next rolling update or its autoscaler's maximum.
  match: {kinds: [Workload], skipGenerated: true}
  imports: [autoscaling, labels]
  params:
    passingTaints: [node.kubernetes.io/, node.cloudprovider.kubernetes.io/, node.cilium.io/,
                    karpenter.sh/, ToBeDeletedByClusterAutoscaler]
  paramInfo:
    passingTaints:
      type: list
      description: >-
        How the keys of taints start that a node has only while it starts, stops or is unwell.
  lookups: [{kind: Node}]
  relations:
    - {from: workload.affinityTerms.selector, selects: workload.podLabels}
  views:
    scaler:
      fields:
        # KEDA's default of 100 is no count that anyone has asked for.
        maximum: {at: [spec.maxReplicas, spec.maxReplicaCount], type: int}
    workload:
      fields:
        spreadConstraints: {at: "podSpec.topologySpreadConstraints[*]", listOf: placementTerm}
        limitingTerms:
          listOf: placementTerm
          at:
            - &apart "podSpec.affinity.podAntiAffinity\
              .requiredDuringSchedulingIgnoredDuringExecution[*]"
            - podSpec.topologySpreadConstraints[*][?whenUnsatisfiable=DoNotSchedule]
        affinityTerms:
          listOf: placementTerm
          at:
            - &required "podSpec.affinity.podAffinity\
              .requiredDuringSchedulingIgnoredDuringExecution[*]"
            - "podSpec.affinity.podAffinity\
              .preferredDuringSchedulingIgnoredDuringExecution[*].podAffinityTerm"
            - *apart
            - "podSpec.affinity.podAntiAffinity\
              .preferredDuringSchedulingIgnoredDuringExecution[*].podAffinityTerm"
        requiredAffinityTerms: {at: *required, listOf: placementTerm}
    placementTerm:
      description: A spread constraint or an affinity term.
      fields:
        topologyKey: {}
        selector: {at: labelSelector, type: selector}
        writtenSelector: {at: labelSelector, type: any}
        matchLabelKeys: {listOf: text}
        namesNamespaces: {at: ["namespaces[*]", namespaceSelector], type: exists}

  functions:
    isAddedByController(key): >-
      key.matches('(hash|job-name|controller-uid|pod-name|-index|^deployment(config)?)$')
    meantBy(need): >-
      need.operator != 'In' ? []
      : need.values.map(wanted, keysMeantBy(need.key, wanted, ownLabels)).flatten()
    # A domain that can hold no pods limits all the others, so more nodes in those would not help.
    remedyOr(usual): >-
      room.taintedDomain == '' ? usual : 'It counts "' + room.taintedDomain + '", where taints keep'
        + ' these pods off every node, so add `nodeTaintsPolicy: Honor` to it'

  variables:
    ownLabels: workload.podLabels
    requirements: requirementsOf(term.writtenSelector)
    # A placeholder may stand for anything, and so may a label that a controller adds to the pods.
    areLabelsKnown: >-
      term.selector != null && ownLabels.all(key, ownLabels[key] != null)
      && requirements.all(need,
        !isPlaceholder(need.key) && (need.key in ownLabels || !isAddedByController(need.key)))
    missesOwnPods: "!matchesSelector(term.selector, ownLabels) && areLabelsKnown"
    unmet: "requirements.filter(need, !matchesSelector({'matchExpressions': [need]}, ownLabels))"
    wanted: >-
      unmet[0].key
      + (unmet[0].operator == 'In' ? '=' + unmet[0].values.join('|') : ' ' + unmet[0].operator)

    # A term about other pods is usually meant, so it is reported only if it has a slip and matches
    # no workload.
    hasSlip: >-
      !term.namesNamespaces && missesOwnPods && unmet.all(need, meantBy(need) != [])
      && term.workloads() == []
    meantKey: meantBy(unmet[0])[0]
    outcome: "term in workload.requiredAffinityTerms ? 'new pods stay Pending' : 'it has no effect'"

    needsSparePlace: >-
      workload.kind == 'Deployment' && waitsForNewPod(workload.strategy, workload.replicas)
    room: >-
      known.room(workload.kind, workload.name, scaler != null ? scaler.maximum
        : needsSparePlace ? workload.replicas + 1 : workload.replicas, params.passingTaints)
    leavesPodsOut: room.term == item && room.pods < workload.replicas
    limit: >-
      (room.cause == 'hostPort' ? 'host port %s' : room.cause == 'spread'
        ? 'the spread constraint on "%s"' : 'required anti-affinity on "%s"').format([room.key])

  ruleDefaults: {evidence: seen, severity: warning}
  rules:
    - name: spread-without-selector
      description: Warns about a spread constraint whose labelSelector is missing or empty.
      each: {term: workload.spreadConstraints}
      when: requirements == [] && term.matchLabelKeys == []
      warn: >-
        the spread constraint on "${term.topologyKey}" has ${term.writtenSelector == null ? 'no'
        : 'an empty'} labelSelector, so it counts no pods, and they may all land in one place. Give
        it the labels of the pods.

    # A lone Pod has nothing of its own to spread.
    - name: spread-misses-own-pods
      description: >-
        Warns about a spread constraint whose labelSelector does not match the pods that it is on.
      each: {term: workload.spreadConstraints}
      when: workload.kind != 'Pod' && missesOwnPods
      warn: >-
        the spread constraint on "${term.topologyKey}" counts pods with ${wanted}, which these are
        not, so they may all land in one place. Give its labelSelector the labels of the pod
        template.

    - name: tainted-domain
      description: >-
        Warns where a hard spread constraint counts a domain that has only tainted nodes, and so
        leaves no room for all replicas.
      each: {term: workload.limitingTerms}
      when: leavesPodsOut && room.taintedDomain != ''
      warn: >-
        ${limit} counts "${room.taintedDomain}", where taints keep these pods off every node, so
        only ${room.pods} of ${workload.replicas} can run and the rest stay Pending. Add
        `nodeTaintsPolicy: Honor` to it.

    # A Job's pods end, and so take turns.
    - name: too-few-domains
      description: Warns about more replicas than anti-affinity or a spread constraint lets run.
      each: {term: workload.limitingTerms}
      when: leavesPodsOut && room.taintedDomain == '' && workload.restartPolicy == 'Always'
      warn: >-
        ${limit} leaves room for ${room.pods} of these ${workload.replicas} pods, so the rest stay
        Pending unless a node autoscaler adds room. Add nodes, lower replicas, or make it a
        preference.

    - name: no-room-to-roll
      description: Warns where the replicas fit, but not the extra pod of a rolling update.
      each: {term: workload.limitingTerms}
      when: room.term == item && room.pods == workload.replicas && room.countsOldPods
      warn: >-
        ${limit} leaves room for no more pods than the ${room.pods} that run, so a rolling update
        hangs unless a node autoscaler adds room.
        ${remedyOr('Set strategy.rollingUpdate.maxUnavailable: 1')}.

    - name: hpa-maximum-out-of-reach
      description: >-
        Warns where those terms, or a host port, let fewer pods run than an HPA or KEDA may want.
      match: {kinds: [HorizontalPodAutoscaler, ScaledObject]}
      any: {workload: scaler.workloads()}
      when: "!isMadeByKeda && room.cause != ''"
      warn: >-
        ${limit} leaves room for ${room.pods} of the ${scaler.maximum} pods that ${workload.title}
        may scale to, so the rest would stay Pending unless a node autoscaler adds room.
        ${remedyOr('Add nodes, or lower ' + (isKeda ? 'maxReplicaCount' : 'maxReplicas'))}.

    - name: term-without-selector
      description: Warns about an affinity or anti-affinity term that has no labelSelector.
      each: {term: workload.affinityTerms}
      when: term.writtenSelector == null
      warn: >-
        the affinity term on "${term.topologyKey}" has no labelSelector, so it matches no pods and
        ${outcome}. Give it the labels of the pods that it is about.

    - name: term-misses-own-pods
      description: Warns about a term that matches no workload, and misses its own pods by a slip.
      each: {term: workload.affinityTerms}
      when: hasSlip
      warn: >-
        the affinity term on "${term.topologyKey}" looks for pods with ${wanted}, which no workload
        here has, so ${outcome}. Its own pods have ${meantKey}=${ownLabels[meantKey]}: write that.

    # The scheduler lets through the first pod of a group that has affinity to itself.
    - name: affinity-to-nothing
      description: In a cluster at rest, warns about required affinity to pods that are not there.
      match: {during: [audit]}
      each: {term: workload.requiredAffinityTerms}
      when: >-
        !(workload.kind in ['CronJob', 'Job']) && workload.replicas != 0
        && workload.nodeName == '' && !term.namesNamespaces && missesOwnPods && !hasSlip
        && cluster.matching('Pod', workload.namespace, term.selector) == []
      warn: >-
        required affinity asks for a pod with ${wanted}, and none in this namespace matches its
        labelSelector, so new pods stay Pending. Correct the selector, or name the other pods'
        namespace under `namespaces`.
