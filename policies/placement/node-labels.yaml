apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: node-labels
  annotations: {trimtab.dev/subject: placement}
spec:
  description: >-
    Warns where a nodeSelector or node affinity asks for a label that no node has: one that is
    deprecated, misspelt or unknown, or only on tainted nodes. The pods stay Pending. With no Nodes
    to compare, as among most files, it says nothing.
  match: {kinds: [Workload], skipGenerated: true}
  params:
    replaced:
      failure-domain.beta.kubernetes.io/zone: topology.kubernetes.io/zone
      failure-domain.beta.kubernetes.io/region: topology.kubernetes.io/region
      beta.kubernetes.io/instance-type: node.kubernetes.io/instance-type
      beta.kubernetes.io/arch: kubernetes.io/arch
      beta.kubernetes.io/os: kubernetes.io/os
      node-role.kubernetes.io/master: node-role.kubernetes.io/control-plane
    onDemand: [karpenter.sh/, karpenter.k8s.aws/, karpenter.azure.com/, eks.amazonaws.com/,
               cloud.google.com/, kubernetes.azure.com/, feature.node.kubernetes.io/, nvidia.com/]
  paramInfo:
    replaced:
      type: map
      description: Old label keys and their replacements.
      check: value.all(old, isLabelKey(value[old]))
    onDemand:
      type: list
      description: >-
        How the keys start that a node autoscaler or an agent brings once they are needed. Add those
        of your node pools that scale from zero.
  lookups: [{kind: Node}]
  views:
    workload:
      fields:
        nodeSelections:
          listOf: nodeSelection
          at:
            - podSpec.nodeSelector
            - "podSpec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution\
              .nodeSelectorTerms"
            - podSpec.affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution
    nodeSelection:
      description: A nodeSelector, or a list of terms of which one is enough. `field` says which.

  functions:
    nodesHave(key): known.hasLabel('Node', key)
    selectsNodeWith(tolerations): >-
      known.domains({'tolerations': tolerations, podField: podSpec[podField]},
        'kubernetes.io/hostname') != {}
    # NotIn and DoesNotExist need no label.
    isUnmet(need): >-
      need.operator in ['In', 'Exists', 'Gt', 'Lt']
      && isLabelKey(need.key) && !need.values.exists(value, isPlaceholder(value))
      && !(need.operator == 'In'
        ? sets.intersects(need.values, known.labelValues('Node', need.key)) : nodesHave(need.key))
    # These are the nodes' values that a value was probably meant for. Sizes such as large and
    # xlarge are no slips of each other.
    valuesMeantBy(key, value): >-
      value.matches('large|small') ? []
      : value in unameArchitectures && unameArchitectures[value] in known.labelValues('Node', key)
        ? [unameArchitectures[value]] : nearMisses(value, known.labelValues('Node', key))

  variables:
    isPreference: selection.field.startsWith('preferred')
    podField: "selection.field == 'nodeSelector' ? 'nodeSelector' : 'affinity'"
    terms: >-
      selection.field == 'nodeSelector' ? [item] : item.map(term, term.?preference.orValue(term))
    unmetByTerm: terms.map(term, requirementsOf(term).filter(need, isUnmet(need)))
    # Nothing is wrong while one term can be met, or where there are no nodes to go by.
    unmet: "!([] in unmetByTerm) && known.names('Node', '') != [] ? unmetByTerm.flatten() : []"
    absentKeys: unmet.map(need, !nodesHave(need.key), need.key)
    deprecatedKeys: >-
      absentKeys.filter(key, key in params.replaced && nodesHave(params.replaced[key]))
    unknownKeys: absentKeys.filter(key, !params.onDemand.exists(start, key.startsWith(start)))

    standardKeys: >-
      (params.replaced.map(old, params.replaced[old]) + ['kubernetes.io/hostname'])
      .filter(key, nodesHave(key))
    unameArchitectures: "{'x86_64': 'amd64', 'aarch64': 'arm64'}"
    keySlips: >-
      absentKeys.map(key, nearMisses(key, standardKeys).map(near, {'written': key, 'meant': near}))
    valueSlips: >-
      unmet.map(need, need.values.map(value, valuesMeantBy(need.key, value).map(near,
        {'written': need.key + '=' + value, 'meant': need.key + '=' + near})))
    slips: keySlips.flatten() + valueSlips.flatten().flatten()

    outcome: >-
      isPreference ? 'this preference is ignored'
      : workload.kind == 'DaemonSet' ? 'this DaemonSet gets no pods' : 'new pods stay Pending'
    # With no sign of a slip, a missing label is often meant: in a DaemonSet for nodes that may
    # come, in a preference, or in a workload that needs no new pod.
    needsNode: >-
      workload.kind != 'DaemonSet' && !isPreference && !workload.isIdle && workload.nodeName == ''
    isUnexplained: unmet != [] && needsNode && deprecatedKeys == [] && slips == []

  ruleDefaults: {evidence: seen, severity: warning, each: {selection: workload.nodeSelections}}
  rules:
    - name: deprecated-label
      description: Warns about an old key that no node has, where nodes have its replacement.
      when: deprecatedKeys != []
      warn: >-
        no node has the deprecated label "${deprecatedKeys[0]}", so ${outcome}. Use
        "${params.replaced[deprecatedKeys[0]]}", which replaces it.

    - name: misspelt-label
      description: >-
        Warns about a value, or a standard key, that is a slip away from one that nodes have.
      when: unmet != [] && slips != []
      warn: >-
        no node has the label "${slips[0].written}", so ${outcome}. Write "${slips[0].meant}", as
        the nodes have it.

    - name: unknown-label
      description: Warns about a required key that no node has, unless it comes on demand.
      when: unknownKeys != [] && isUnexplained
      warn: >-
        no node has the label "${unknownKeys[0]}", so ${outcome} until one does. Label the nodes, or
        use a key from `kubectl get nodes --show-labels`. This is fine if a node autoscaler adds
        such nodes.

    # A node pool for jobs may well be empty between them.
    - name: no-such-node
      description: In a cluster at rest, warns about any other required label that no node has.
      match: {during: [audit]}
      when: "!(workload.kind in ['Job', 'CronJob']) && unknownKeys == [] && isUnexplained"
      warn: >-
        no node has the label "${unmet[0].key}"${unmet[0].operator == 'In'
        ? ' set to "' + unmet[0].values.join('" or "') + '"' : ''}, so ${outcome} until one does.
        Add such a node, or choose from `kubectl get nodes -L ${unmet[0].key}`.

    # Another webhook may add tolerations to the pods, so a workload that runs is left alone.
    - name: no-usable-node
      description: The same, where the labels are on no single node, or only on tainted ones.
      match: {during: [audit]}
      when: >-
        workload.readyReplicas == 0 && needsNode && !(workload.kind in ['Job', 'CronJob'])
        && unmet == [] && nodesHave('kubernetes.io/hostname')
        && !selectsNodeWith(podSpec.?tolerations.orValue([]))
        && known.nodeCount(workload.kind, workload.name) == 0
      warn: >-
        ${selectsNodeWith([{'operator': 'Exists'}])
        ? 'each node with these labels has a taint that the pods do not tolerate'
        : 'no node has all these labels at once'}, so ${outcome}. Compare the selection and the
        tolerations with `kubectl describe nodes`, or add such a node.
