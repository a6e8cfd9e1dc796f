apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: hpa-can-scale
spec:
  description: >-
    Warns about an HPA that is accepted and cannot scale: its target is missing or not scalable,
    another HPA has it, its pods lack the request, or no API serves the metric.
  match:
    kinds: [HorizontalPodAutoscaler]
  params:
    injectedContainers: [istio-proxy, linkerd-proxy]
    revealNamespace: true
  paramInfo:
    injectedContainers:
      type: list
      description: Containers that another webhook adds to Pods, which a metric may therefore name.
    revealNamespace:
      type: boolean
      description: Name the namespace where the target was found. Turn it off between tenants.
  # Targets of other kinds are looked up on demand, and their pods are not judged.
  lookups:
    - kind: Deployment
      fields: &requests
        - spec.template.metadata.annotations["trimtab.dev/skip"]
        - spec.template.spec.resources
        - spec.template.spec.containers[*].name
        - spec.template.spec.containers[*].resources
        - spec.template.spec.initContainers[*].name
        - spec.template.spec.initContainers[*].resources
        - spec.template.spec.initContainers[*].restartPolicy
    - kind: StatefulSet
      fields: *requests
    - kind: HorizontalPodAutoscaler
      fields: [spec.scaleTargetRef]
    - kind: LimitRange
      fields: [spec.limits]
  variables:
    ref: object.spec.scaleTargetRef
    apiVersion: ref.?apiVersion.orValue('')
    group: "apiVersion.contains('/') ? apiVersion.split('/')[0] : ''"
    # Kubernetes ignores the version, and the kind's letter case.
    kind: ref.kind.lowerAscii() + '.' + group

    # For rules whose item is the scaleTargetRef.
    malformed: >-
      apiVersion != 'apps/v1' && !apiVersion.matches('^(([a-z0-9.-]+/)[^/]*|v[0-9][a-z0-9]*|)$')
    wrongGroup: >-
      group in ['', 'extensions'] && !malformed
      && ref.kind.lowerAscii() in ['deployment', 'statefulset', 'replicaset']
    served: "!malformed && !wrongGroup && (group in ['apps', '', 'batch'] || cluster.serves(group))"
    scalable: >-
      served && (group in ['apps', '']
        ? kind in ['deployment.apps', 'statefulset.apps', 'replicaset.apps', 'replicationcontroller.']
        : cluster.scalable(kind))
    absent: scalable && !known.has(kind, request.namespace, ref.name)
    rivals: >-
      known.where('HorizontalPodAutoscaler', request.namespace, 'spec.scaleTargetRef.name', ref.name)
      .map(h, h.metadata.name != request.name && kind == groupKind(
        h.spec.scaleTargetRef.?apiVersion.orValue(''), h.spec.scaleTargetRef.kind).lowerAscii(), h.metadata.name)

    # For rules whose item is a metric.
    source: item.?resource.or(item.?containerResource).orValue({})
    pod: >-
      kind in ['deployment.apps', 'statefulset.apps'] ? cluster.podSpec(kind, request.namespace, ref.name) : null
    # The containers that the metric reads. A native sidecar counts, a plain init container does not.
    measured: >-
      (pod.containers + pod.?initContainers.orValue([]).filter(c, c.?restartPolicy.orValue('') == 'Always'))
      .filter(c, c.name == source.?container.orValue(c.name))
    needsRequests: source.?target.?type.orValue('') == 'Utilization' && pod != null
    # Pods get a request equal to a limit that has none.
    lacking: >-
      measured.map(c, !c.?resources.?requests[?source.name].hasValue()
        && !c.?resources.?limits[?source.name].hasValue(), c.name)
    # Pod-level resources stand in for the containers' own, but not for a ContainerResource metric.
    podLevel: >-
      has(item.resource) && [?pod.?resources.?requests, ?pod.?resources.?limits]
        .exists(amounts, source.name in amounts || size(amounts) > 0 && size(lacking) < size(measured))
  rules:
    - name: malformed-api-version
      description: Warns about a target's apiVersion that is not GROUP/VERSION.
      each: spec.scaleTargetRef
      when: malformed
      warn: >-
        scaleTargetRef.apiVersion "${apiVersion}" is malformed, so the HPA will never find ${ref.kind}
        "${ref.name}". Write it as in that object's own manifest, such as apps/v1.

    - name: group-not-served
      description: Warns about a target in an API group that does not serve it.
      each: spec.scaleTargetRef
      when: "!malformed && !served"
      warn: >-
        the cluster serves no ${ref.kind} in scaleTargetRef.apiVersion "${apiVersion}", so the HPA cannot
        find "${ref.name}". ${wrongGroup ? 'Use apps/v1.' : 'Correct the group, or install its CRD.'}

    - name: not-scalable
      description: Warns about a target whose kind has no scale subresource.
      each: spec.scaleTargetRef
      when: served && !scalable
      warn: >-
        kind ${ref.kind} of "${apiVersion}" cannot be scaled, so the HPA will never act on "${ref.name}".
        Target a Deployment, a StatefulSet or another kind with a scale subresource.

    # Charts and folders often apply an HPA first, and the same chart runs in many namespaces.
    - name: target-missing
      description: Warns when the target exists nowhere yet.
      each: spec.scaleTargetRef
      when: absent && size(cluster.named(kind, ref.name)) == 0
      warn: >-
        ${ref.kind} "${ref.name}" does not exist in namespace "${request.namespace}" yet, and the HPA does
        nothing until it does. That is fine if it is applied next; otherwise correct scaleTargetRef.name.

    - name: target-in-other-namespace
      description: Warns when the target exists only in another namespace.
      each: spec.scaleTargetRef
      when: absent && size(known.named(kind, ref.name)) > 0
      warn: >-
        ${ref.kind} "${ref.name}" does not exist in namespace "${request.namespace}" yet, and the HPA cannot
        scale the one in ${params.revealNamespace
        ? '"' + known.named(kind, ref.name)[0].metadata.namespace + '"' : 'another namespace'}.
        That is fine if this one is applied next; otherwise move the HPA there.

    - name: second-hpa
      description: Warns when another HPA has the same target.
      each: spec.scaleTargetRef
      when: size(rivals) > 0
      warn: >-
        HPA "${rivals[0]}" also targets ${ref.kind} "${ref.name}", and two HPAs on one target both stop
        scaling (AmbiguousSelector). Put all the metrics in one and delete the other.

    - name: no-request
      description: Warns about a Utilization target whose pods will lack that request.
      each: spec.metrics[*]
      # Any of a LimitRange's four amounts ends up as a default request.
      when: >-
        needsRequests && size(lacking) > 0 && !podLevel
        && !known.list('LimitRange', request.namespace).exists(range, range.?spec.?limits.orValue([]).exists(l,
          l.?type.orValue('') == 'Container'
          && [?l.?default, ?l.?defaultRequest, ?l.?min, ?l.?max].exists(amounts, source.name in amounts)))
      warn: >-
        ${ref.kind} "${ref.name}" has no ${source.name} request on container "${lacking.join('", "')}", so
        utilization will be <unknown> and the HPA will not scale on it. Set resources.requests.${source.name}
        there, or use a target of type AverageValue.

    - name: zero-request
      description: Warns about a Utilization target whose requests add up to zero.
      each: spec.metrics[*]
      when: >-
        needsRequests && size(measured) > 0
        && measured.all(c, c.?resources.?requests[?source.name].orValue('') in ['0', 0, '0m', '0Mi']) && !podLevel
      warn: >-
        ${ref.kind} "${ref.name}" requests zero ${source.name}, so utilization will be <unknown> and the HPA
        will not scale on it. Set resources.requests.${source.name} above zero, or use a target of type AverageValue.

    - name: no-such-container
      description: Warns about a ContainerResource metric that names no running container of the target.
      each: spec.metrics[*]
      when: >-
        has(source.container) && !(source.container in params.injectedContainers)
        && pod != null && size(measured) == 0
      warn: >-
        ${ref.kind} "${ref.name}" runs no container "${source.container}", so this metric will be <unknown>
        until it does. Name one of: ${pod.containers.map(c, c.name)}.

    - name: metrics-api-not-served
      description: Warns about a metric type whose API the cluster does not serve.
      each: spec.metrics[*]
      when: >-
        !cluster.serves(has(item.external) ? 'external.metrics.k8s.io'
          : has(source.name) ? 'metrics.k8s.io' : 'custom.metrics.k8s.io')
      warn: >-
        the cluster does not serve ${has(item.external) ? 'external.' : has(source.name) ? '' : 'custom.'}metrics.k8s.io,
        so this ${item.type} metric will be <unknown>. Install ${has(source.name) ? 'metrics-server'
        : has(item.external) ? 'KEDA, or an adapter with external rules' : 'an adapter such as prometheus-adapter'}.
