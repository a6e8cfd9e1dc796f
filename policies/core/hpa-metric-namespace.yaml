apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: hpa-metric-namespace
  annotations:
    trimtab.dev/subject: core
    # People write describedObject.namespace, though Kubernetes has no such field.
    trimtab.dev/known-fields: namespace
    trimtab.dev/help: |
      Use an External metric, and select the other namespace as an ordinary label. This one
      scales on a queue of the Service rabbitmq, in the namespace rabbitmq. In the HPA's spec:

        metrics:
          - type: External
            external:
              metric:
                name: rabbitmq_queue_messages
                selector:
                  matchLabels: {namespace: rabbitmq, queue: jobs}
              target: {type: AverageValue, averageValue: "100"}

      The adapter must serve it to other namespaces. In prometheus-adapter's configuration:

        externalRules:
          - seriesQuery: rabbitmq_queue_messages{queue!=""}
            metricsQuery: sum by (queue) (<<.Series>>{<<.LabelMatchers>>})
            resources:
              namespaced: false

      For an HPA in a cluster, `trimtab doctor hpa/NAME` writes its own metric this way.
    # `trimtab doctor` prints the variable `repair`, which is the last one below.
    trimtab.dev/repair: ${repair}
spec:
  description: >-
    Denies an HPA whose metric refers to another namespace. An HPA reads Object and Pods metrics
    only from its own, so it would show <unknown> and never scale. An External metric can cross
    namespaces.
  match: {kinds: [HorizontalPodAutoscaler]}
  params:
    allowedNamespaces: []
    denyExternal: false
    denyUnreadable: false
    revealNamespace: true
    namespaceLabels: [namespace, kubernetes_namespace]
  paramInfo:
    allowedNamespaces:
      type: list
      description: Namespaces that an HPA anywhere may refer to.
    denyExternal:
      type: boolean
      description: Also deny an External metric whose selector picks another namespace.
    denyUnreadable:
      type: boolean
      description: >-
        Also deny where the object is in a namespace that the requester may not read, without naming
        it. Any tenant can then have another's HPA denied, by creating an object of the same name.
    revealNamespace:
      type: boolean
      description: Name the namespace where the object was found, to a requester who may read there.
    namespaceLabels:
      type: list
      description: >-
        The metric labels that the adapter sets to the HPA's namespace. If it scopes by another,
        such as exported_namespace, list that one instead.

  views:
    hpa:
      fields:
        # Helm, Flux's HelmReleases and Argo CD share one order of kinds.
        isFromHelmOrArgo:
          type: exists
          at:
            - metadata.annotations["meta.helm.sh/release-name"]
            - metadata.annotations["argocd.argoproj.io/tracking-id"]
            - metadata.labels["argocd.argoproj.io/instance"]
        # Argo CD 2 leaves only the second of these labels, but people write both by hand too.
        mayBeFromHelmOrArgo:
          type: exists
          at:
            - metadata.labels[?app.kubernetes.io/managed-by=Helm]
            - metadata.labels["app.kubernetes.io/instance"]
        isFromFlux: {at: 'metadata.labels["kustomize.toolkit.fluxcd.io/name"]', type: exists}
        argoWave: {at: 'metadata.annotations["argocd.argoproj.io/sync-wave"]'}
        argoHook: {at: 'metadata.annotations["argocd.argoproj.io/hook"]'}
        helmHook: {at: 'metadata.annotations["helm.sh/hook"]'}
    metric:
      fields:
        name: {at: [object.metric.name, pods.metric.name]}
        isOnPods: {at: pods, type: exists}
        target: {at: [object.target, pods.target], type: any}
        describedObject: {at: object.describedObject, type: reference}
        selector: {at: [object.metric.selector, pods.metric.selector], type: metricSelector}
        externalSelector: {at: external.metric.selector, type: metricSelector}
    reference:
      fields: {kind: {}, name: {}, namespace: {}}
    metricSelector:
      fields:
        matchLabels: {type: map}
        matchExpressions: {listOf: requirement}
        writtenExpressions: {at: matchExpressions, type: any}
    requirement:
      fields: {key: {}, operator: {}, values: {listOf: text}}
  # A metric may describe any kind. The server watches these, and looks up others on demand.
  lookups:
    - kind: Service
    - kind: Ingress
    - kind: Deployment
    - kind: StatefulSet
    - kind: HorizontalPodAutoscaler

  functions:
    namespacesOf(objects): objects.map(each, has(each.metadata.namespace), each.metadata.namespace)
    # A namespace that the requester may not read is ignored, or the answer would reveal it.
    counts(other): >-
      !(other in params.allowedNamespaces)
      && (params.denyUnreadable || cluster.mayRead(kind, other))
    wayOut(home): >-
      'but an HPA reads this metric only from its own ("' + home + '"), so it would never scale. '
      + 'Use an External metric, or move the workload'
    hasCopyWith(labels): >-
      ['app', 'app.kubernetes.io/name'].exists(key, key in labels && type(labels[key]) == string
        && namespacesOf(known.named(kind, described.name, 32, {key: labels[key]}))
          .exists(other, counts(other)))

  variables:
    own: hpa.namespace
    # kube-metrics-adapter takes a metric's query from annotations, and then ignores the object.
    # Only its skipper collector still looks at it.
    isServedByAnnotation: >-
      hpa.annotations.exists(key, !key.contains('.skipper/')
        && key.startsWith('metric-config.%s.%s.'
          .format([metric.isOnPods ? 'pods' : 'object', metric.name])))

    # These variables find where the described object is. The rules bind `reference` to the same,
    # which puts their findings at that place in the manifest.
    described: metric.describedObject
    # A wrong apiVersion does not hide the object, and the policy hpa-can-scale reports it. It is
    # read as optional, so that an update which only corrects it counts as no new violation. The
    # result is like `deployment.apps`, or `service.` for a kind in the core group.
    kind: >-
      groupKind(known.apiVersion(item.?apiVersion.orValue(''), described.kind), described.kind)
      .lowerAscii()
    # The API server drops a `namespace` key, which survives only in the last-applied annotation.
    droppedNamespaces: >-
      lastApplied.?spec.?metrics.orValue([]).map(each, [?each.?object.?describedObject]).flatten()
      .map(each, has(each.namespace) && each.name == described.name && each.kind == described.kind,
        each.namespace)
    # The HPA ignores the name of a Namespace, which is therefore often made up.
    writtenNamespace: >-
      kind == 'namespace.'
        ? (described.name == own || cluster.has('Namespace', '', described.name)
          ? described.name : own)
      : described.namespace != '' ? described.namespace
      : described.name.contains('/') ? described.name.split('/')[0]
      : kind == 'service.' && described.name.matches(r'^[^.]*\.[^.]*\.svc(\.|$)')
        ? described.name.split('.')[1]
      : (droppedNamespaces + [own])[0]
    namesOtherNamespace: "!(writtenNamespace in ['', own]) && !isUnfilled(writtenNamespace)"
    isAbsent: >-
      kind != 'namespace.' && writtenNamespace in ['', own] && !known.has(kind, own, described.name)
      && !isServedByAnnotation && !isUnfilled(described.kind + described.name)
    # A few other namespaces with the object are proof enough, however many there are.
    elsewhere: >-
      namespacesOf(cluster.named(kind, described.name, 32 + size(params.allowedNamespaces)))
      .filter(other, other != own && counts(other))
    nameable: "params.revealNamespace ? elsewhere.filter(other, cluster.mayRead(kind, other)) : []"

    # These variables decide whether the object may come later in the same apply. The same app often
    # runs in many namespaces, and a folder may hold its HPA first.
    scaled: >-
      known.get(groupKind(hpa.target.apiVersion == '' ? 'apps/v1' : hpa.target.apiVersion,
        hpa.targetKind), own, object.spec.scaleTargetRef.name)
    isCopy: >-
      described.name in [hpa.name, hpa.targetName] || [object, scaled].exists(each,
        each != null && has(each.metadata.labels) && hasCopyWith(each.metadata.labels))
    # A Pod or claim whose name ends in a number is a StatefulSet's, and those come after an HPA.
    isEarlyInHelm: >-
      kind in ['service.', 'deployment.apps', 'daemonset.apps', 'replicaset.apps',
        'replicationcontroller.', 'configmap.', 'serviceaccount.', 'poddisruptionbudget.policy',
        'networkpolicy.networking.k8s.io']
      || kind in ['pod.', 'persistentvolumeclaim.'] && !described.name.matches('-[0-9]+$')
    # Flux's Kustomizations take a few kinds first, and the rest in the alphabet of their groups.
    isEarlyInFlux: >-
      kind in ['cronjob.batch', 'poddisruptionbudget.policy']
      || kind.split('.', 2)[1] < 'autoscaling'
    # An early wave or hook precedes every kind. So does these tools' dry run of a whole release.
    isHpaFirst: >-
      hpa.argoWave.startsWith('-') || hpa.argoHook.contains('PreSync')
      || hpa.helmHook.contains('pre-')
      || request.dryRun && request.manager in ['kustomize-controller', 'argocd-controller']
    # Where the tool, and so its order, is known, a likeness of names counts for less. Only the same
    # HPA beside the other object then shows an app that gets its object later, as from an operator.
    hasSameHpaThere: >-
      namespacesOf(known.named('HorizontalPodAutoscaler', hpa.name, 16)).exists(other,
        known.has(kind, other, described.name) && counts(other)
        && (params.denyUnreadable || cluster.mayRead('HorizontalPodAutoscaler', other)))
    isOrderKnown: hpa.isFromHelmOrArgo || hpa.isFromFlux
    isLaterInOrder: >-
      hpa.isFromFlux ? !isEarlyInFlux
      : (hpa.isFromHelmOrArgo || hpa.mayBeFromHelmOrArgo) && !isEarlyInHelm
    mayFollow: isHpaFirst || isLaterInOrder || isCopy && (!isOrderKnown || hasSameHpaThere)

    # These variables find the other namespaces that a metric's selector picks.
    onNamespace: selector.matchExpressions.filter(each, each.key in params.namespaceLabels)
    picked: >-
      (params.namespaceLabels.map(key, key in selector.matchLabels, [selector.matchLabels[key]])
        + onNamespace.map(each, each.operator == 'In', each.values))
      .filter(names, !names.exists(name, name == own || isUnfilled(name)))
      .flatten().filter(name, !(name in params.allowedNamespaces))
    picksOthers: >-
      picked != [] || onNamespace.exists(each, each.operator == 'NotIn' && own in each.values)
    whatIsPicked: >-
      picked != [] ? 'namespace "' + picked[0] + '"' : 'only other namespaces'

    # The repair is the same metric, written as an External one. A described object
    # becomes two labels, named as prometheus-adapter names them.
    isOnSelector: "!has(item.kind)"
    otherNamespace: "namesOtherNamespace ? writtenNamespace : (nameable + [''])[0]"
    addedLabels: >-
      isOnSelector ? [] : [{(params.namespaceLabels + ['namespace'])[0]: otherNamespace}]
      + (kind == 'namespace.' ? [] : [{described.kind.lowerAscii():
        described.name.contains('.svc') ? described.name.split('.')[0]
        : described.name.split('/').reverse()[0]}])
    keptLabels: >-
      metric.selector.matchLabels
      .transformMap(key, value, !addedLabels.exists(each, key in each), value)
    repair: >-
      params.denyExternal || !isOnSelector && otherNamespace == '' ? dyn('') : dyn([
        'Have the adapter serve this metric to other namespaces, as `trimtab policies '
          + 'hpa-metric-namespace` shows. Check that its series have the labels below. Then '
          + 'replace it with this External metric',
        {'type': 'External', 'external': {'target': metric.target, 'metric': {
          'name': metric.name,
          'selector': {
            'matchLabels': (addedLabels + [keptLabels]).transformMapEntry(i, each, each),
            ?'matchExpressions': optional.ofNonZeroValue(metric.selector.writtenExpressions)}}}}])

  ruleDefaults: {evidence: source, severity: warning}
  rules:
    - name: names-other-namespace
      description: >-
        Denies a reference that spells out another namespace: a namespace key, kind Namespace with a
        real one's name, other/name, or name.other.svc.
      each: &references {metric: hpa.metrics, reference: metric.describedObject}
      when: >-
        namesOtherNamespace && !(writtenNamespace in params.allowedNamespaces)
        && !isServedByAnnotation
      deny: >-
        the metric on ${described.kind} "${described.name}" refers to namespace
        "${writtenNamespace}", ${wayOut(own)} to "${writtenNamespace}".

    - name: object-in-other-namespace
      description: >-
        Denies a described object that is absent from the HPA's namespace, and present in another
        that the requester may read.
      each: *references
      when: isAbsent && elsewhere != [] && !mayFollow
      deny: >-
        ${described.kind} "${described.name}" is in
        ${nameable != [] ? 'namespace "' + nameable[0] + '"' : 'another namespace'}, ${wayOut(own)}
        ${nameable != [] ? 'to "' + nameable[0] + '"' : 'there'}.${atApply(
        " If this namespace's own comes later in the same apply, put it before the HPA, and apply "
        + 'again.')}

    - name: object-missing
      description: >-
        Warns when the object exists nowhere that the requester may read, or only in another copy of
        the same app, or may still be on its way from Helm, Argo CD or Flux.
      each: *references
      when: >-
        isAbsent && (elsewhere != [] ? mayFollow
          : !params.allowedNamespaces.exists(other, known.has(kind, other, described.name)))
      warn: >-
        ${described.kind} "${described.name}" does not exist in namespace
        "${own}"${atApply(' yet')}${nameable == [] ? ''
        : ', and the one in "' + nameable[0] + '" cannot be read from here'}. An HPA reads only its
        own namespace, so it will not scale on this metric until it is there.
        ${atApply('That is fine if it is applied next; otherwise create', 'Create')} it, or use an
        External metric.

    - name: selector-other-namespace
      description: Denies an Object or Pods metric whose selector picks another namespace.
      each: {metric: hpa.metrics, selector: metric.selector}
      when: picksOthers && !isServedByAnnotation
      deny: >-
        the metric's selector picks ${whatIsPicked}, ${wayOut(own)} there. If the adapter scopes by
        another label, such as exported_namespace, set this policy's parameter namespaceLabels to
        that label.

    - name: external-other-namespace
      description: >-
        With denyExternal, denies an External metric whose selector picks another namespace.
      each: {metric: hpa.metrics, selector: metric.externalSelector}
      when: params.denyExternal && picksOthers
      deny: >-
        the External metric's selector picks ${whatIsPicked}, and this cluster lets an HPA read only
        its own ("${own}"). Move the workload there, or ask for that namespace to be added to
        allowedNamespaces.
