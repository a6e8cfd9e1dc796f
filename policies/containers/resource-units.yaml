apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: resource-units
  annotations: {trimtab.dev/subject: containers}
spec:
  description: >-
    Warns about a request or limit in a unit that cannot be meant: `512m` of memory is half a byte,
    and `500` of CPU is 500 cores.
  match: {kinds: [Workload], skipGenerated: true}
  lookups: [{kind: Node}]

  views:
    container:
      fields:
        # A limit stands in for a missing request.
        cpu: {at: [resources.requests.cpu, resources.limits.cpu], default: "0"}
        memory: {at: [resources.requests.memory, resources.limits.memory], default: "0"}

  functions:
    # Zero means none, and a unit such as Ki shows that a small amount is meant.
    isTiny(amount): >-
      !amount.endsWith('i') && isQuantity(amount)
      && quantity(amount) > 0.0 && quantity(amount) < 65536.0
    tinyIn(amounts): >-
      ['memory', 'ephemeral-storage'].filter(name, name in amounts && isTiny(amounts[name]))

  variables:
    tinyLimits: tinyIn(container.limits)
    # A request of 1 is a way to ask for next to nothing.
    tinyRequests: tinyIn(container.requests).filter(name, quantity(container.requests[name]) != 1.0)
    isLimit: tinyLimits != []
    resource: (tinyLimits + tinyRequests)[0]
    written: "isLimit ? container.limits[resource] : container.requests[resource]"
    consequence: >-
      !isLimit ? 'next to nothing is reserved for it'
      : resource == 'memory' ? 'it cannot start' : 'it is evicted once it writes'

    cores: quantity(container.cpu)
    # A program that does need so many cores also needs the memory to go with them.
    hasLittleMemory: >-
      isQuantity(container.memory) && quantity(container.memory) < cores * quantity('256Mi')
    fitsOnNode: known.values('Node', 'status.allocatable.cpu').exists(cpu, quantity(cpu) >= cores)

  rules:
    - name: bytes
      description: >-
        Warns about memory or ephemeral storage in thousandths of a byte, or a few bytes with no
        unit.
      evidence: docs
      severity: warning
      each: {container: workload.containers}
      when: tinyLimits != [] || tinyRequests != []
      warn: >-
        container "${container.name}" has ${isLimit ? 'limits' : 'requests'}.${resource}:
        ${written}, which is ${written.endsWith('m') ? 'in thousandths of a byte' : 'in bytes'}, so
        ${consequence}. Give it a unit such as Mi or Gi.

    - name: cores
      description: Warns about a request for 100 cores or more, unless a node has that many.
      evidence: seen
      severity: warning
      each: {container: workload.containers}
      when: isQuantity(container.cpu) && cores >= 100.0 && hasLittleMemory && !fitsOnNode
      warn: >-
        container "${container.name}" asks for ${container.cpu} whole CPUs, so its pod stays Pending
        until a node has that many. For thousandths of a CPU, write
        ${container.cpu.find('^[0-9]+')}m.
