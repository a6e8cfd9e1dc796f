apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: host-ports
  annotations: {trimtab.dev/subject: placement}
spec:
  description: >-
    Warns where pods that take a port of their node outnumber the nodes, at once or in the next
    rolling update. Only one pod on a node can have the port.
  match:
    kinds: [DaemonSet, Deployment, ReplicaSet, ReplicationController, StatefulSet]
    skipGenerated: true
  params:
    passingTaints: [node.kubernetes.io/, node.cloudprovider.kubernetes.io/, node.cilium.io/,
                    karpenter.sh/, ToBeDeletedByClusterAutoscaler]
  paramInfo:
    passingTaints: {type: list, description: As in the policy pod-spread.}
  lookups:
    [{kind: Node}, {kind: Deployment}, {kind: StatefulSet}, {kind: DaemonSet, optional: true}]
  views:
    workload:
      fields:
        hostAccess:
          description: It is empty for pods that take no host port, so that no rule runs for them.
          at: ["podSpec.containers[*].ports[*].hostPort", "podSpec[?hostNetwork=true].hostNetwork",
               "podSpec.initContainers[*].ports[*].hostPort"]
          listOf: text

  variables:
    needsSpareNode: >-
      workload.kind == 'Deployment' && waitsForNewPod(workload.strategy, workload.replicas)
    room: >-
      known.room(workload.kind, workload.name,
        needsSpareNode ? workload.replicas + 1 : workload.replicas, params.passingTaints)
    clash: known.portClash(params.passingTaints)

  ruleDefaults: {evidence: seen, severity: warning}
  rules:
    - name: too-few-nodes
      description: Warns about more replicas than there are nodes for them.
      any: {access: workload.hostAccess}
      when: room.cause == 'hostPort' && room.pods < workload.replicas
      warn: >-
        each of the ${workload.replicas} pods takes port ${room.key} of its node, but at most
        ${room.pods} can be placed, so the rest stay Pending unless you or a node autoscaler add
        nodes. Lower replicas, use a DaemonSet, or reach the pods through a Service.

    - name: no-room-to-roll
      description: Warns about a rolling update that needs one more node than there is.
      any: {access: workload.hostAccess}
      when: room.cause == 'hostPort' && room.pods == workload.replicas
      warn: >-
        these pods take port ${room.key} on every node that they can use, so a rolling update hangs
        with its new pod Pending unless you or a node autoscaler add a node. Set
        strategy.rollingUpdate.maxUnavailable: 1, or use a DaemonSet.

    - name: port-taken
      description: Warns where two workloads need the same port on more nodes than they have.
      any: {access: workload.hostAccess}
      when: clash != null
      warn: >-
        ${clash.kind} "${clash.name}" in namespace "${clash.namespace}" takes host port
        ${clash.port} too, and the two need it on ${clash.pods} nodes but can use ${clash.nodes}, so
        some pods stay Pending${'DaemonSet' in [workload.kind, clash.kind] ? ''
        : ' unless a node autoscaler adds nodes'}. Change one port, or give them separate nodes.
