apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: topology-key
spec:
  description: >-
    Rewrites deprecated topology keys in pod affinity, anti-affinity and spread constraints, and
    warns about a key that no node has. Such a key leaves pods Pending, or unprotected.
  match:
    kinds: [CronJob, DaemonSet, Deployment, Job, Pod, ReplicaSet, ReplicationController, StatefulSet]
    skipGenerated: true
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
      description: Never rewrite a key that nodes have to one that no node has.
  lookups:
    - kind: Node
  variables:
    key: item.?topologyKey.orValue('')
    successor: params.rewrite[?key].orValue(key)
    rewritable: >-
      successor != key
      && (!params.checkNodes || known.hasLabel('Node', successor) || !known.hasLabel('Node', key))
    # Two spread constraints may not share a key.
    collides: >-
      podSpec.topologySpreadConstraints.exists(c, c.topologyKey != key
        && params.rewrite[?c.topologyKey].orValue(c.topologyKey) == successor)
    # Only ever a warning: a node autoscaler may be about to add the first node with the key.
    onNoNode: key != '' && !cluster.hasLabel('Node', key)
    rewritten: >-
      'rewrote topologyKey "%s" to "%s", the label that replaces it. Use that key in the manifest.'
      .format([key, successor])
  rules:
    - name: force-hard-anti-affinity
      description: Moves required anti-affinity onto hardAntiAffinityKey.
      each: &hardAntiAffinity podSpec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[*]
      when: >-
        params.hardAntiAffinityKey != '' && key != '' && (!params.checkNodes
        || known.hasLabel('Node', params.hardAntiAffinityKey) || !known.hasLabel('Node', key))
      set:
        topologyKey: params.hardAntiAffinityKey
      message: >-
        rewrote topologyKey "${key}" to "${params.hardAntiAffinityKey}", the only key that this cluster
        allows in required anti-affinity. To spread over "${key}", use a spread constraint.

    - name: rewrite-hard-anti-affinity
      description: Rewrites the key of required anti-affinity, unless one is forced.
      each: *hardAntiAffinity
      when: params.hardAntiAffinityKey == '' && rewritable
      set:
        topologyKey: successor
      message: ${rewritten}

    - name: rewrite-affinity
      description: Rewrites the key of required affinity and of preferred terms.
      each:
        - &hardAffinity podSpec.affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution[*]
        - &softAffinity podSpec.affinity.podAffinity.preferredDuringSchedulingIgnoredDuringExecution[*].podAffinityTerm
        - &softAntiAffinity podSpec.affinity.podAntiAffinity.preferredDuringSchedulingIgnoredDuringExecution[*].podAffinityTerm
      when: rewritable
      set:
        topologyKey: successor
      message: ${rewritten}

    - name: rewrite-spread
      description: Rewrites the key of a spread constraint.
      each: &spread podSpec.topologySpreadConstraints[*]
      when: rewritable && !collides
      set:
        topologyKey: successor
      message: ${rewritten}

    - name: duplicate-spread
      description: Warns where rewriting would give two spread constraints the same key.
      each: *spread
      when: successor != key && collides
      warn: >-
        left the spread constraint on "${key}" as it is, since rewriting it to "${successor}" would
        duplicate another. Keep only one, on "${successor}".

    - name: spread-on-no-node
      description: Warns about a spread constraint whose key no node has.
      each: *spread
      when: onNoNode
      warn: >-
        no node has the label "${key}", so ${item.?whenUnsatisfiable.orValue('') == 'ScheduleAnyway'
        ? 'pods will be scheduled without being spread' : 'pods will stay Pending'} until one does.
        Label the nodes, or use a key from `kubectl get nodes --show-labels`.

    - name: affinity-on-no-node
      description: Warns about required affinity whose key no node has.
      each: *hardAffinity
      when: onNoNode
      warn: >-
        no node has the label "${key}", so this required affinity keeps pods Pending until one does.
        Label the nodes, or use a key from `kubectl get nodes --show-labels`.

    - name: ignored-on-no-node
      description: Warns about anti-affinity or a preferred term whose key no node has.
      each: [*hardAntiAffinity, *softAffinity, *softAntiAffinity]
      when: onNoNode
      warn: >-
        no node has the label "${key}", so pods will be scheduled as if this term were not there, with
        no protection from it. Label the nodes, or use a key from `kubectl get nodes --show-labels`.
