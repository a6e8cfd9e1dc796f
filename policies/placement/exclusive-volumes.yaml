apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: exclusive-volumes
  annotations: {trimtab.dev/subject: placement}
spec:
  description: >-
    Warns about a Deployment that needs two pods at once on a volume that only one pod or node can
    have. The first install works, and the first update hangs.
  match: {kinds: [Deployment, PersistentVolumeClaim]}
  params:
    # Local and network file systems are left out, as they are ReadWriteOnce only in name.
    diskProvisioners:
      [block.csi.ibm.com, blockvolume.csi.oraclecloud.com, cinder.csi.openstack.org,
       csi.hetzner.cloud, csi.vsphere.vmware.com, disk.csi.azure.com, dobs.csi.digitalocean.com,
       driver.longhorn.io, ebs.csi.aws.com, ebs.csi.eks.amazonaws.com, kubernetes.io/aws-ebs,
       kubernetes.io/azure-disk, kubernetes.io/gce-pd, linodebs.csi.linode.com,
       pd.csi.storage.gke.io, rbd.csi.ceph.com]
  paramInfo:
    diskProvisioners:
      type: list
      description: >-
        The provisioners whose volumes attach to one node at a time. A name may have a prefix, as
        Rook's do.
  lookups: [{kind: Node}, {kind: StorageClass, optional: true}]
  relations:
    # The first relation leads from a volume to its claim, and the second back to a workload.
    - {from: workload.claimSources.claimName, names: claim}
    - {from: workload.claimNames, names: claim}
  views:
    workload:
      kinds: [Deployment]
      fields:
        claimSources: {at: "podSpec.volumes[*].persistentVolumeClaim", listOf: claimSource}
        isPinned:
          description: It names a node, or has affinity that may well keep its pods on one node.
          type: exists
          at:
            - podSpec.nodeName
            - podSpec.nodeSelector["kubernetes.io/hostname"]
            - podSpec.affinity.podAffinity
            - "podSpec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution\
              .nodeSelectorTerms[*].matchFields"
            - "podSpec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution\
              .nodeSelectorTerms[*].matchExpressions[*][?key=kubernetes.io/hostname]"
    claim:
      fields:
        namesItsStorage:
          type: exists
          at: [spec.storageClassName, spec.volumeName,
               'metadata.annotations["volume.beta.kubernetes.io/storage-class"]']
    claimSource:
      fields:
        claimName: {type: name}
        readOnly: {type: bool}

  variables:
    isForOnePod: claim.accessModes == ['ReadWriteOncePod']
    # A claim that names no storage gets one of the default classes.
    classes: >-
      claim.namesItsStorage ? known.where('StorageClass', '', 'metadata.name', claim.className)
      : known.where('StorageClass', '',
        'metadata.annotations["storageclass.kubernetes.io/is-default-class"]', 'true')
    isForOneNode: >-
      claim.accessModes == ['ReadWriteOnce'] && claim.className != null && classes != []
      && classes.all(class, has(class.provisioner)
        && params.diskProvisioners.exists(name, class.provisioner.endsWith(name)))
    hasSecondReplica: workload.replicas != null && workload.replicas > 1
    needsTwoPods: hasSecondReplica || workload.replicas == 1 && waitsForNewPod(workload.strategy, 1)
    mayUseTwoNodes: "!workload.isPinned && known.nodeCount(workload.kind, workload.name) != 1"

  ruleDefaults: {evidence: seen, severity: warning}
  rules:
    - name: needs-two-pods
      description: >-
        Warns about replicas or a rolling update on a ReadWriteOncePod claim, or on a ReadWriteOnce
        disk.
      each: {source: workload.claimSources}
      any: {claim: source.claims()}
      when: needsTwoPods && (isForOnePod || isForOneNode && !source.readOnly && mayUseTwoNodes)
      warn: &message >-
        claim "${claim.name}" can be used by one ${isForOnePod ? 'pod' : 'node'} at a time, so
        ${hasSecondReplica ? 'a second replica' : 'a rolling update'} of ${workload.title}
        ${isForOnePod ? 'stays Pending' : 'hangs whenever its pod lands on another node'}.
        ${hasSecondReplica
        ? 'Use a StatefulSet with volumeClaimTemplates, or a ReadWriteMany volume'
        : 'Set strategy.type: Recreate'}.

    - name: claim-for-two-pods
      description: The same, when the claim comes after its Deployment.
      match: {kinds: [PersistentVolumeClaim], operations: [CREATE], during: [apply]}
      any: {workload: claim.workloads()}
      when: needsTwoPods && (isForOnePod || isForOneNode && mayUseTwoNodes)
      warn: *message
