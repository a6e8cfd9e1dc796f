apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: pod-references
  annotations: {trimtab.dev/subject: references}
spec:
  description: >-
    Warns about a ServiceAccount, claim, PriorityClass or RuntimeClass that pods name and that is
    not there. The workload is accepted, and gets no running pod.
  match: {kinds: [Workload], skipGenerated: true}

  views:
    workload:
      fields:
        accountName: {at: [podSpec.serviceAccountName, podSpec.serviceAccount], type: name}
        priorityClassName: {at: podSpec.priorityClassName, type: name}
        runtimeClassName: {at: podSpec.runtimeClassName, type: name}
        templates: {at: "spec.volumeClaimTemplates[*].spec", listOf: claimTemplate}
    claimTemplate:
      fields:
        class: {at: storageClassName, type: name}
    storageClass: {kinds: [StorageClass], optional: [StorageClass]}
    account: {kinds: [ServiceAccount], optional: [ServiceAccount]}
    priorityClass: {kinds: [PriorityClass], optional: [PriorityClass]}
    runtimeClass: {kinds: [RuntimeClass], optional: [RuntimeClass]}
  relations:
    - {from: workload.accountName, names: account}
    - {from: workload.priorityClassName, names: priorityClass}
    - {from: workload.runtimeClassName, names: runtimeClass}
    - {from: workload.templates.class, names: storageClass}
    - {from: workload.volumes.claimName, names: claim}

  variables:
    # A Pod that has a node was admitted and scheduled, so it had all that it names.
    needsNewPods: "!workload.isIdle && !(workload.kind == 'Pod' && workload.nodeName != '')"

  ruleDefaults: {evidence: seen, severity: warning}
  rules:
    - &misspelt
      name: misspelt-name
      description: >-
        Warns about an account or class that is not there, while one with nearly that name is.
      each: {written: workload.accountName}
      when: written != 'default'
      reference:
        to: {similar: workload.accounts()}
        effect: no new pod can start
        required: needsNewPods

    - <<: *misspelt
      each: {written: workload.priorityClassName}
      when: "!(written in ['system-cluster-critical', 'system-node-critical'])"
      reference: &class
        to: {similar: workload.priorityClasses()}
        effect: no new pod can start
        required: needsNewPods

    - <<: *misspelt
      each: {written: workload.runtimeClassName}
      when: true
      reference: {<<: *class, to: {similar: workload.runtimeClasses()}}

    # In a cluster, the claims that are made from the template get the finding.
    - <<: *misspelt
      match: {during: [check]}
      each: {template: workload.templates}
      # A class needs no StorageClass where its volumes are made by hand.
      when: size(known.where('PersistentVolume', '', 'spec.storageClassName', missing.name)) == 0
      reference: {<<: *class, to: {similar: template.storageClasses()}}

    - name: misspelt-claim
      description: Warns about a claim that is not there, while one with nearly that name is.
      each: {volume: workload.volumes}
      # A StatefulSet's claim template replaces the volume of its name.
      when: "!(volume.name in workload.claimTemplates)"
      reference:
        to: {similar: volume.claims()}
        effect: no new pod can start
        required: needsNewPods
        # A claim that the pod mounts as well is not the one that was meant.
        candidate: "!(similar.name in workload.claimNames)"
        absent: claim-not-found
