apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: default-cpu-requests
spec:
  description: >-
    Gives containers and native sidecars a CPU request where their Pods would otherwise have none.
    Without one, an HPA on CPU utilization shows <unknown> and never scales.
  match:
    kinds: [Deployment, StatefulSet]
  params:
    cpu: 100m
    memory: ""
  paramInfo:
    cpu:
      type: quantity
      description: The CPU request to add, above zero.
      check: quantity(value) > 0.0
    memory:
      type: quantity
      description: A memory request to add in the same way. Empty adds none.
  lookups:
    - kind: LimitRange
      fields: [spec.limits]
  variables:
    # A plain init container has finished before an HPA measures anything.
    keepsRunning: >-
      item.?restartPolicy.orValue('') == 'Always' || podSpec.containers.exists(c, c.name == item.name)
    # Three things decide a request, and are left to it. Pods get a request equal to a limit.
    limits: item.?resources.?limits.orValue({})
    # Containers may not add up to more than pod-level resources.
    podLevel: "[podSpec.?resources.?limits.orValue({}), podSpec.?resources.?requests.orValue({})]"
    # A LimitRange has its own defaults and bounds.
    ranges: >-
      known.list('LimitRange', request.namespace).map(range, range.?spec.?limits.orValue([])
        .map(l, [?l.?default, ?l.?defaultRequest, ?l.?min, ?l.?max])).flatten(2)
  rules:
    # Only an apply shows that the user has not asked for the same amount too. On any other write,
    # a request goes only if it could get that write refused.
    - name: withdraw-cpu
      description: Takes back an added CPU request once a limit or a LimitRange decides it.
      upkeep: true
      each: &containers
        - podSpec.containers[*]
        - podSpec.initContainers[*]
      when: >-
        'resources.requests.cpu' in patched && ('cpu' in limits
          ? request.isApply || quantity(limits.cpu) < quantity(item.resources.requests.cpu)
          : podLevel.exists(p, 'cpu' in p) || request.isApply && ranges.exists(l, 'cpu' in l))
      remove: resources.requests.cpu
      message: >-
        withdrew the CPU request of ${item.resources.requests.cpu} that Trimtab had added to container
        "${item.name}": a limit, pod-level resources or a LimitRange decides it now.

    - name: withdraw-memory
      description: The same for an added memory request.
      upkeep: true
      each: *containers
      when: >-
        'resources.requests.memory' in patched && ('memory' in limits
          ? request.isApply || quantity(limits.memory) < quantity(item.resources.requests.memory)
          : podLevel.exists(p, 'memory' in p) || request.isApply && ranges.exists(l, 'memory' in l))
      remove: resources.requests.memory
      message: >-
        withdrew the memory request of ${item.resources.requests.memory} that Trimtab had added to
        container "${item.name}": a limit, pod-level resources or a LimitRange decides it now.

    - name: cpu
      description: Adds the CPU request.
      each: *containers
      when: >-
        !item.?resources.?requests.?cpu.hasValue() && keepsRunning
        && !('cpu' in limits || podLevel.exists(p, 'cpu' in p) || ranges.exists(l, 'cpu' in l))
      set:
        resources.requests.cpu: params.cpu
      message: >-
        gave container "${item.name}" a CPU request of ${params.cpu}, as an HPA cannot scale on CPU
        utilization without one. Set resources.requests.cpu to choose your own.

    - name: memory
      description: Adds the memory request, if one is configured.
      each: *containers
      when: >-
        params.memory != '' && !item.?resources.?requests.?memory.hasValue() && keepsRunning
        && !('memory' in limits || podLevel.exists(p, 'memory' in p) || ranges.exists(l, 'memory' in l))
      set:
        resources.requests.memory: params.memory
      message: >-
        gave container "${item.name}" a memory request of ${params.memory}, as an HPA cannot scale on
        memory utilization without one. Set resources.requests.memory to choose your own.
