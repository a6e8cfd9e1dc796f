apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: topology-key
  annotations: {trimtab.dev/subject: core}
spec:
  description: >-
    Rewrites deprecated topology keys in pod affinity, anti-affinity and spread constraints, and
    warns about a key that no node has. Such a key leaves pods Pending, or unprotected.
  match:
    kinds: [CronJob, DaemonSet, Deployment, Job, Pod, ReplicaSet, ReplicationController,
            StatefulSet]
    skipGenerated: true
  imports: [autoscaling]
  params:
    rewrite:
      failure-domain.beta.kubernetes.io/zone: topology.kubernetes.io/zone
      failure-domain.beta.kubernetes.io/region: topology.kubernetes.io/region
      beta.kubernetes.io/instance-type: node.kubernetes.io/instance-type
      beta.kubernetes.io/arch: kubernetes.io/arch
      beta.kubernetes.io/os: kubernetes.io/os
    hardAntiAffinityKey: ""
    checkNodes: true
  paramInfo:
    rewrite:
      type: map
      description: Old label keys and their replacements. A replacement cannot be an old key too.
      check: value.all(old, isLabelKey(value[old]) && !(value[old] in value))
    hardAntiAffinityKey:
      type: string
      description: >-
        A label key to force all required anti-affinity onto. Set it to kubernetes.io/hostname where
        the LimitPodHardAntiAffinityTopology plugin is on. Empty forces none.
      check: value == '' || isLabelKey(value)
    checkNodes:
      type: boolean
      description: >-
        Never rewrite a key while a node has it and lacks its replacement, nor where required
        anti-affinity would then leave a pod without a node, or no Node is known.

  views:
    workload:
      fields:
        hardAntiAffinity:
          at: podSpec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[*]
          listOf: affinityTerm
        maxSurge:
          at: [spec.strategy.rollingUpdate.maxSurge, spec.updateStrategy.rollingUpdate.maxSurge]
        hasClaims:
          at: [spec.volumeClaimTemplates, "podSpec.volumes[*].persistentVolumeClaim"]
          type: exists
    affinityTerm:
      fields:
        selector: {at: labelSelector, type: selector}
        namespaces: {listOf: text}
        selectsNamespaces: {at: namespaceSelector, type: exists}
  relations:
    - {from: workload.hardAntiAffinity.selector, selects: workload.podLabels}
  lookups: [{kind: Node}]

  functions:
    successorOf(label): "label in params.rewrite ? params.rewrite[label] : label"
    mostReplicas(pods): >-
      ([pods.kind == 'DaemonSet' ? domains.map(value, domains[value]).sum() : pods.replicas]
        + pods.scalers().map(each, each.maxReplicas)).max()
    surgeOf(pods): >-
      pods.maxSurge != '' ? pods.maxSurge
      : pods.kind == 'Deployment' && pods.strategy.type != 'Recreate' ? '25%' : '0'
    # A surge that is a percentage is rounded up.
    withSurge(count, surge): >-
      count + (surge.endsWith('%') ? (int(surge.replace('%', '')) * count + 99) / 100 : int(surge))

  variables:
    # The API server can test this key itself, and so sends Trimtab only the Pods that need it.
    key: item.?topologyKey.orValue('')
    successor: successorOf(key)
    # A node that has only the old label would drop out of the term.
    wouldDropNodes: params.checkNodes && known.hasLabelWithout('Node', key, successor)
    isRewritable: key in params.rewrite && !wouldDropNodes
    canBeForced: >-
      params.hardAntiAffinityKey != '' && key != '' && (!params.checkNodes
        || known.hasLabel('Node', params.hardAntiAffinityKey) || !known.hasLabel('Node', key))
    # Two spread constraints may not share both their key and their action.
    wouldDuplicate: >-
      podSpec.topologySpreadConstraints.exists(other, other.topologyKey != key
        && successorOf(other.topologyKey) == successor
        && other.?whenUnsatisfiable == item.?whenUnsatisfiable)

    # Required anti-affinity on a key that no node has binds nothing. On the new key, each pod needs
    # a domain of its own. In an upkeep rule the item already has the new key, and `history.was` has
    # the value that Trimtab replaced.
    oldKey: history.?was.?topologyKey.orValue(key)
    newKey: successorOf(oldKey)
    domains: known.domains(podSpec, newKey)
    # Where the nodes already have the old key, the term binds today, and the new key binds no more.
    keepsEveryDomain: >-
      !known.hasLabelWithout('Node', newKey, oldKey)
      && size(domains) >= size(known.domains(podSpec, oldKey))
    # A Pod that has an owner is counted with that owner.
    isOwnedPod: workload.kind == 'Pod' && workload.ownerKinds != []
    counted: "(isOwnedPod ? [] : [workload]) + term.workloads()"
    mostPods: counted.map(pods, withSurge(mostReplicas(pods), surgeOf(pods))).sum()
    # A count that is null is a placeholder.
    hasNumbers: >-
      counted.all(pods, pods.replicas != null && surgeOf(pods).matches('^[0-9]+%?$')
        && pods.scalers().all(each, each.maxReplicas != null))
    # Trimtab sees neither other Pods that no controller made, nor the pods of other namespaces.
    isCountable: >-
      (workload.kind != 'Pod' || isOwnedPod) && !term.selectsNamespaces
      && term.namespaces.all(each, each == workload.namespace) && hasNumbers
    hasRoom: "!params.checkNodes || keepsEveryDomain || isCountable && mostPods <= size(domains)"
    # Without Nodes, as in `fix` with no cluster, nothing shows that the new key leaves room.
    lacksNodes: params.checkNodes && known.names('Node', '') == []
    # A volume can tie two pods to one zone, and then no count of zones helps.
    mayBePinned: params.checkNodes && !keepsEveryDomain && workload.hasClaims && mostPods > 1
    isSafeToMove: hasRoom && !mayBePinned && !lacksNodes

    # This only ever gives a warning, as a node autoscaler may be about to add a node with the key.
    isOnNoNode: key != '' && !isUnfilled(key) && !cluster.hasLabel('Node', key)

  ruleDefaults: {evidence: seen, severity: warning}
  rules:
    - name: withdraw-hard-anti-affinity
      description: >-
        Gives required anti-affinity its old key back once the workload can outgrow the new key's
        domains.
      evidence: source
      upkeep: true
      match: {kinds: [Deployment, StatefulSet]}
      each: {term: workload.hardAntiAffinity}
      when: >-
        params.hardAntiAffinityKey == '' && oldKey != key && newKey == key
        && !('topologyKey' in history.unsure) && !hasRoom && hasNumbers
      set:
        topologyKey: oldKey
      message: >-
        ${atApply('changed', 'would change')} topologyKey "${key}" back to "${oldKey}", as you wrote
        it: there can now be ${mostPods} pods, and they can use only ${size(domains)} domains of the
        new key.

    - name: force-hard-anti-affinity
      description: Moves required anti-affinity onto hardAntiAffinityKey.
      evidence: source
      each: {term: workload.hardAntiAffinity}
      when: canBeForced
      set:
        topologyKey: params.hardAntiAffinityKey
      message: >-
        ${atApply('rewrote', 'would rewrite')} topologyKey "${key}" to
        "${params.hardAntiAffinityKey}", the only key that this cluster allows in required
        anti-affinity. To spread over "${key}", use a spread constraint.

    - name: rewrite-hard-anti-affinity
      description: >-
        Rewrites the key of required anti-affinity if every pod then has a domain, unless a key is
        forced.
      each: {term: workload.hardAntiAffinity}
      when: params.hardAntiAffinityKey == '' && isRewritable && isSafeToMove
      set:
        topologyKey: successor
      message: &rewritten >-
        ${atApply('rewrote', 'would rewrite')} topologyKey "${key}" to "${successor}", the label
        that replaces it. Use that key in the manifest.

    - name: rewrite-affinity
      description: Rewrites the key of required affinity and of preferred terms.
      each:
        - &hardAffinity
          podSpec.affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution[*]
        - &softAffinity "podSpec.affinity.podAffinity\
          .preferredDuringSchedulingIgnoredDuringExecution[*].podAffinityTerm"
        - &softAntiAffinity "podSpec.affinity.podAntiAffinity\
          .preferredDuringSchedulingIgnoredDuringExecution[*].podAffinityTerm"
      when: isRewritable
      set:
        topologyKey: successor
      message: *rewritten

    # The key identifies a spread constraint, so a template with another could not be applied again.
    - name: rewrite-spread
      description: Rewrites the key of a spread constraint. In a cluster this is done on the Pods.
      each: &spread podSpec.topologySpreadConstraints[*]
      when: isRewritable && !wouldDuplicate
      set:
        topologyKey: successor
      message: *rewritten

    - name: nodes-lack-new-key
      description: Warns in place of a rewrite while only some nodes have the replacement.
      evidence: source
      each:
        - &hardAntiAffinity
          podSpec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[*]
        - *hardAffinity
        - *softAffinity
        - *softAntiAffinity
        - *spread
      when: successor != key && wouldDropNodes && known.hasLabel('Node', successor)
      warn: >-
        ${atApply('left', 'would leave')} the deprecated topologyKey "${key}" as it is, since some
        nodes lack "${successor}" and would drop out. Label those (`kubectl get nodes -l
        '${key},!${successor}'`), then use the new key.

    - name: too-few-domains
      description: >-
        Warns in place of a rewrite where required anti-affinity on the new key could leave a pod
        Pending.
      each: {term: workload.hardAntiAffinity}
      when: params.hardAntiAffinityKey == '' && isRewritable && !isSafeToMove
      warn: >-
        ${atApply('left', 'would leave')} the deprecated topologyKey "${key}" as it is. On
        "${successor}" each pod needs a domain of its own, ${lacksNodes ? 'but'
        : 'and these can use %d, but'.format([size(domains)])}
        ${lacksNodes ? 'no Node is known, so the domains cannot be counted'
        : hasRoom ? 'their volumes may tie two of them to the same one'
        : isCountable ? 'there can be %d pods, counting any surge and HPA'.format([mostPods])
        : 'the pods that the term matches cannot be counted'}. Use the new key
        ${lacksNodes ? 'if there are enough, or else ' : ''}in a preferred term or a spread
        constraint.

    - name: duplicate-spread
      description: Warns where rewriting would give two spread constraints the same key and action.
      evidence: source
      each: *spread
      when: successor != key && wouldDuplicate
      warn: >-
        ${atApply('left', 'would leave')} the spread constraint on "${key}" as it is, since
        rewriting it to "${successor}" would duplicate another. Keep only one, on "${successor}".

    # The rules above are for the kinds that Trimtab patches. The rest are for every workload.
    - name: spread-on-no-node
      description: Warns about a spread constraint whose key no node has.
      match: {kinds: [Workload]}
      each: *spread
      when: isOnNoNode
      warn: >-
        no node has the label "${key}", so ${'ScheduleAnyway' in [?item.?whenUnsatisfiable]
        ? 'pods will be scheduled without being spread' : 'pods will stay Pending'} until one does.
        Label the nodes, or use a key from `kubectl get nodes --show-labels`.

    - name: affinity-on-no-node
      description: Warns about required affinity whose key no node has.
      match: {kinds: [Workload]}
      each: *hardAffinity
      when: isOnNoNode
      warn: >-
        no node has the label "${key}", so this required affinity keeps pods Pending until one does.
        Label the nodes, or use a key from `kubectl get nodes --show-labels`.

    - name: ignored-on-no-node
      description: Warns about anti-affinity or a preferred term whose key no node has.
      match: {kinds: [Workload]}
      each: [*hardAntiAffinity, *softAffinity, *softAntiAffinity]
      when: isOnNoNode
      warn: >-
        no node has the label "${key}", so pods will be scheduled as if this term were not there,
        with no protection from it. Label the nodes, or use a key from `kubectl get nodes
        --show-labels`.
