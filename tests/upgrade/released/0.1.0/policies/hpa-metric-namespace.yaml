apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: hpa-metric-namespace
spec:
  description: >-
    Denies an HPA whose metric refers to another namespace. An HPA reads Object and Pods metrics only
    from its own, so it would show <unknown> and never scale. An External metric can cross namespaces.
  match:
    kinds: [HorizontalPodAutoscaler]
  params:
    allowedNamespaces: []
    denyExternal: false
    revealNamespace: true
    namespaceLabels: [namespace, kubernetes_namespace]
  paramInfo:
    allowedNamespaces:
      type: list
      description: Namespaces that an HPA anywhere may refer to.
    denyExternal:
      type: boolean
      description: Also deny an External metric whose selector picks another namespace.
    revealNamespace:
      type: boolean
      description: Name the namespace where the object was found. Turn it off between tenants.
    namespaceLabels:
      type: list
      description: The metric labels that hold a namespace.
  # Other kinds are looked up on demand.
  lookups:
    - kind: Service
    - kind: Ingress
    - kind: Deployment
    - kind: StatefulSet
  variables:
    own: request.namespace
    wayOut: >-
      'but an HPA reads this metric only from its own ("%s"), so it would never scale. Use an External metric, or move the workload'
      .format([own])

    # For rules whose item is a describedObject.
    kind: groupKind(item.?apiVersion.orValue(''), item.kind).lowerAscii()
    # The namespace that the reference spells out. The API server drops a `namespace` key, which
    # then survives only in the last-applied annotation.
    spelled: >-
      kind == 'namespace.' ? item.name
      : has(item.namespace) ? item.namespace
      : item.name.contains('/') ? item.name.split('/')[0]
      : kind == 'service.' && item.name.split('.')[?2].orValue('') == 'svc' ? item.name.split('.')[1]
      : lastApplied.?spec.?metrics.orValue([])
          .map(m, m.?object.?describedObject.?name.orValue('') == item.name
                  && m.object.describedObject.kind == item.kind,
               m.object.describedObject.?namespace.orValue(''))[?0].orValue('')
    absent: spelled in ['', own] && kind != 'namespace.' && !known.has(kind, own, item.name)
    namesakes: cluster.named(kind, item.name).map(o, o.metadata)
    elsewhere: namesakes.filter(o, !(o.?namespace.orValue(own) in params.allowedNamespaces + [own]))
    target: >-
      known.get(groupKind(object.spec.scaleTargetRef.?apiVersion.orValue('apps/v1'),
        object.spec.scaleTargetRef.kind), own, object.spec.scaleTargetRef.name)
    # Charts apply an HPA before its Ingress, and the same chart runs in many namespaces.
    isCopy: >-
      item.name in [request.name, object.spec.scaleTargetRef.name]
      || elsewhere.exists(o, ['app', 'app.kubernetes.io/name'].exists(l, o.?labels[?l].hasValue() && (
        o.labels[?l] == object.metadata.?labels[?l]
        || target != null && o.labels[?l] == target.metadata.?labels[?l])))

    # For rules whose item is a metric's selector: the other namespaces that it picks.
    picked: >-
      (params.namespaceLabels.map(l, [item.?matchLabels[?l].orValue(own)])
       + item.?matchExpressions.orValue([]).map(e, e.key in params.namespaceLabels && e.operator == 'In',
           e.?values.orValue([])))
      .filter(names, !(own in names)).flatten().filter(n, !(n in params.allowedNamespaces))
    excludesOwn: >-
      item.?matchExpressions.orValue([]).exists(e, e.key in params.namespaceLabels
        && e.operator == 'NotIn' && own in e.?values.orValue([]))
  rules:
    - name: names-other-namespace
      description: >-
        Denies a reference that spells out another namespace: kind Namespace, a namespace key,
        other/name, or name.other.svc.
      each: &references spec.metrics[*].object.describedObject
      when: "!(spelled in ['', own]) && !(spelled in params.allowedNamespaces)"
      deny: >-
        the metric on ${item.kind} "${item.name}" refers to namespace "${spelled}", ${wayOut} to "${spelled}".

    - name: object-in-other-namespace
      description: Denies a described object that is absent from the HPA's namespace and present in another.
      each: *references
      when: absent && size(elsewhere) > 0 && !isCopy
      deny: >-
        ${item.kind} "${item.name}" is in
        ${params.revealNamespace ? 'namespace "' + elsewhere[0].namespace + '"' : 'another namespace'}, ${wayOut}
        ${params.revealNamespace ? 'to "' + elsewhere[0].namespace + '"' : 'there'}.

    - name: object-missing
      description: Warns when the object exists nowhere yet, or only in another copy of the same app.
      each: *references
      when: absent && (size(namesakes) == 0 || size(elsewhere) > 0 && isCopy)
      warn: >-
        ${item.kind} "${item.name}" does not exist in namespace "${own}" yet${size(elsewhere) > 0 && params.revealNamespace
        ? ', and the one in "' + elsewhere[0].namespace + '" cannot be read from here' : ''}. The HPA will
        not scale on this metric until it does. Create it, or use an External metric.

    - name: selector-other-namespace
      description: Denies an Object or Pods metric whose selector picks another namespace.
      each:
        - spec.metrics[*].object.metric.selector
        - spec.metrics[*].pods.metric.selector
      when: size(picked) > 0 || excludesOwn
      deny: >-
        the metric's selector picks ${size(picked) > 0 ? 'namespace "' + picked[0] + '"' : 'only other namespaces'},
        ${wayOut} there.

    - name: external-other-namespace
      description: With denyExternal, denies an External metric whose selector picks another namespace.
      each: spec.metrics[*].external.metric.selector
      when: params.denyExternal && (size(picked) > 0 || excludesOwn)
      deny: >-
        the External metric's selector picks ${size(picked) > 0 ? 'namespace "' + picked[0] + '"' : 'only other namespaces'},
        and this cluster lets an HPA read only its own ("${own}"). Move the workload there, or ask for that
        namespace to be added to allowedNamespaces.
