apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: service-endpoints
  annotations: {trimtab.dev/subject: traffic}
spec:
  description: >-
    Warns when a Service's selector and the labels of its pods disagree, whichever of the two is
    applied. Such a Service has an address and no endpoints, so every connection to it fails.
  match: {kinds: [Service, Workload]}
  # This library has missesBySlip(), unmetKeys() and showLabels(). `trimtab policies --library
  # labels` prints it.
  imports: [labels]
  params:
    controllerLabels:
      - statefulset.kubernetes.io/pod-name
      - apps.kubernetes.io/pod-index
      - controller-revision-hash
      - pod-template-hash
      - rollouts-pod-template-hash
      - batch.kubernetes.io/job-name
      - job-name
      - deploymentconfig
  paramInfo:
    controllerLabels:
      type: list
      description: Labels that a controller adds to pods, so that no template need have them.

  # This relation gives rules the lists service.workloads() and workload.services(). It also gives
  # lostWorkloads() and lostServices(), the matches that an update breaks. For a selector that
  # matches nothing, nearWorkloads() and nearServices() give what it misses by a typo or by a wrong
  # key, and whatever has the same name. `service.selector` is a plain map of labels.
  relations:
    - {from: service.selector, selects: workload.podLabels, ignoring: controllerLabels}

  # `service` and `workload` are views of the two objects, with their defaults filled in. This adds
  # one field to the view `workload`. `trimtab policies --views` lists the others.
  views:
    workload:
      fields:
        addsLabels:
          description: The workload is a Rollout that gives some pods labels beyond its template's.
          type: exists
          at:
            - spec.strategy.blueGreen.activeMetadata
            - spec.strategy.blueGreen.previewMetadata
            - spec.strategy.canary.canaryMetadata
            - spec.strategy.canary.stableMetadata
            - spec.strategy.canary.steps[*].experiment

  functions:
    # A selector is compared with the labels of the pods, and not with those of their workload.
    selectsWrongLabels(pods): >-
      unmetKeys(wanted, pods.podLabels)
      .all(key, key in pods.labels && pods.labels[key] == wanted[key])
    # A StatefulSet's pods often label themselves as leader or standby, but not with these keys.
    isFixed(key): key.matches('(^|/)(app|name|instance|part-of|release|tier|env|environment)$')
    hasItsPort(pods): >-
      (pods.kind != 'StatefulSet' || size(unmetKeys(wanted, pods.podLabels)) == size(wanted)
        || unmetKeys(wanted, pods.podLabels).exists(key, isFixed(key) && !(key in pods.podLabels)))
      && service.ports.exists(port, pods.ports.exists(own, port.target in [own.name, own.number]))
    # While a release is applied, pods that have a Service may belong to a sibling. The pods of
    # this Service may then come next.
    belongsToAnother(pods): >-
      request.during == 'apply' && pods.services() != []
      && !(service.name.startsWith(pods.name + '-') && missesBySlip(wanted, pods.podLabels))
    # This says whether the Service is meant for a workload that it nearly selects.
    isMeantFor(pods): >-
      !pods.addsLabels && !belongsToAnother(pods) && (missesBySlip(wanted, pods.podLabels)
        || areNamesakes(service.name, pods.name) && (selectsWrongLabels(pods) || hasItsPort(pods)))

  variables:
    wanted: service.selector.transformMap(key, value, !(key in params.controllerLabels), value)
    # In a cluster at rest, Pods that an operator made without a workload count too.
    hasLoosePods: >-
      request.during == 'audit' && cluster.matching('Pod', service.namespace, wanted) != []
    unmet: unmetKeys(wanted, workload.podLabels)
    # A message shows the labels that differ, or all the pods' labels if they lack a wanted key.
    found: >-
      showLabels(workload.podLabels,
        unmet.all(key, key in workload.podLabels) ? unmet : workload.podLabels)

  ruleDefaults: {evidence: seen, severity: warning}
  # A rule runs on the object that its `each` or `any` starts from. It fires if `when` holds for
  # any one of the related objects, which `any` gives a name.
  rules:
    - name: selector-misses
      description: Warns about a selector that matches no pods, and nearly those of one workload.
      each: {selector: service.selector}
      any: {workload: service.nearWorkloads()}
      when: isMeantFor(workload) && service.lostWorkloads() == [] && !hasLoosePods
      warn: >-
        this Service gets no endpoints: it selects ${showLabels(wanted, unmet)}, but the pods of
        ${workload.title} have ${found}. Correct the selector, or the labels of the pod template.

    - name: selector-leaves-pods
      description: Warns when an update changes a selector that matched pods to one that does not.
      each: {selector: service.selector}
      any: {workload: service.lostWorkloads()}
      when: wanted != {} && wanted.all(key, wanted[key] != null) && service.workloads() == []
      warn: >-
        this Service loses its endpoints: the new selector matches no workload's pods, and the old
        one matched those of ${workload.title}. Restore the selector, unless pods with these labels
        are applied next.

    # An operator's Service, such as one for a database's replicas, may be empty by design.
    - name: selects-nothing
      description: In a cluster at rest, reports a selector that matches no pod and no template.
      match: {during: [audit]}
      each: {selector: service.selector}
      when: >-
        wanted != {} && wanted.all(key, wanted[key] != null) && !service.hasController
        && service.workloads() == [] && !hasLoosePods
        && !service.nearWorkloads().exists(near, isMeantFor(near))
      warn: >-
        this Service has no endpoints: no pod or pod template in this namespace has
        ${showLabels(wanted, wanted)}. Apply its workload here, correct the selector, or delete the
        Service if it is left over.

    # The last two rules run only in the webhook. `check` and `audit` see both objects at once, and
    # report on the Service.
    - name: labels-miss-service
      description: Warns about a new workload whose pods an empty Service nearly selects.
      match: {during: [apply], operations: [CREATE]}
      any: {service: workload.nearServices()}
      when: >-
        !(workload.kind in ['Job', 'CronJob']) && workload.services() == [] && isMeantFor(workload)
      warn: >-
        ${service.title} gets no endpoints: it selects ${showLabels(wanted, unmet)}, but these pods
        have ${found}. Correct the labels of the pod template, or the Service's selector.

    # People change the labels of a single Pod to take it out of service.
    - name: labels-leave-service
      description: Warns when an update changes pod labels so that a Service selects nothing.
      match: {during: [apply], operations: [UPDATE]}
      any: {service: workload.lostServices()}
      when: >-
        !(workload.kind in ['Pod', 'Job', 'CronJob']) && workload.podLabels != {}
        && service.workloads() == []
      warn: >-
        ${service.title} loses its endpoints as the pods are replaced: it selects
        ${showLabels(wanted, wanted)}, which the new pod labels do not match. Keep those labels,
        unless the Service is updated next.
