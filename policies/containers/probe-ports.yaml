apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: probe-ports
  annotations: {trimtab.dev/subject: containers}
spec:
  description: >-
    Warns about a probe or lifecycle hook on a port that its container lacks. The kubelet looks for
    a name only among that container's own ports, and without it never makes the request.
  match: {kinds: [Workload], skipGenerated: true}

  views:
    container:
      fields:
        probesAndHooks:
          description: Those whose failure does most harm come first, so a message tells of that.
          at: [lifecycle.postStart, startupProbe, readinessProbe, livenessProbe, lifecycle.preStop]
          listOf: probe
        portNames: {at: "ports[*][?name!=].name", listOf: name}
    probe:
      fields:
        path: {at: httpGet.path, default: /}
  relations:
    - {from: service.selector, selects: workload.podLabels}

  variables:
    broken: >-
      container.probesAndHooks.filter(each, type(each.port) == string && each.port.matches('[a-z]')
        && !(each.port in container.portNames))
    worst: broken[0]
    consequences: >-
      {'postStart': 'it is killed at each start',
       'startupProbe': 'it never becomes ready',
       'readinessProbe': 'it never becomes ready',
       'livenessProbe': 'it is not restarted when it hangs',
       'preStop': 'it is stopped without notice'}
    # A port for health checks is often undeclared, and is then named in a variable or argument.
    isUndeclared: >-
      type(probe.port) == int && probe.port != 0 && container.ports != []
      && !workload.ports.exists(own, own.number in [null, probe.port])
      && !workload.containers.exists(each,
        each.texts.exists(text, text != null && text.matches(r'\b%d\b'.format([probe.port]))))
    isProbedElsewhere: >-
      container.probes.exists(other, other.path == probe.path
        && container.ports.exists(own, other.port in [own.name, own.number]))
    isSlip: container.ports.exists(own, isMistypedNumber(probe.port, own.number))
    only: container.ports[0]
    # Spring's actuator and a webhook's health checks often have a port to themselves.
    isOnlyPortUnused: >-
      size(container.ports) == 1 && only.hostPort == 0 && only.protocol == 'TCP'
      && only.name != null && !only.name.matches('metric|prom|stat|monitor|webhook')
      && !(probe.path != null && probe.path.startsWith('/actuator'))
      && !container.probes.exists(other, other.port in [only.name, only.number])
      && !workload.services().exists(service,
        service.ports.exists(each, each.target in [only.name, only.number]))
    alternatives: >-
      container.portNames == [] ? '' : '"%s" or '.format([container.portNames.join('", "')])

  ruleDefaults: {evidence: docs, severity: warning}
  rules:
    - name: unknown-name
      description: Warns about a port name that is not among the container's own ports.
      evidence: seen
      severity: error
      each: {container: workload.containers}
      # A container without an image is part of a patch. A name that is null is a placeholder.
      when: broken != [] && container.image != '' && !(null in container.portNames)
      warn: >-
        container "${container.name}" has no port named
        "${broken.map(each, each.port).distinct().join('" or "')}", so its
        ${broken.map(each, each.field).join(' and ')} cannot run and ${consequences[worst.field]}.
        Use ${alternatives}the port's number, or give the port this name.

    # At apply, the Service that uses the declared port may come next.
    - name: wrong-number
      description: >-
        Warns about a probe on an undeclared port, where another probe asks the same of a declared
        one, it looks like a slip for one, or nothing uses the only declared one.
      match: {during: [check, audit]}
      each: {container: workload.containers, probe: container.probes}
      when: >-
        workload.readyReplicas == 0 && isUndeclared
        && (isProbedElsewhere || isSlip || isOnlyPortUnused)
      warn: >-
        the ${probe.field} of container "${container.name}" asks port ${probe.port}, but it declares
        only ${container.ports.map(own, own.number)}, so the probe will fail. Use its port, or
        declare this one if it does listen there.

    # At apply, the API server refuses such a port before Trimtab is asked.
    - name: number-as-text
      description: Warns about a port number in quotes, which Kubernetes takes for an invalid name.
      match: {during: [check]}
      each: {container: workload.containers}
      any: {probe: container.probesAndHooks}
      when: type(probe.port) == string && probe.port.matches('^[0-9]+$')
      warn: >-
        the ${probe.field} of container "${container.name}" has port "${probe.port}" as text, which
        is read as a name, so the API server will refuse the pod. Write ${probe.port} without
        quotes.
