apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: service-target-ports
  annotations: {trimtab.dev/subject: traffic}
spec:
  description: >-
    Warns when a Service sends traffic to a port that its pods do not offer, whichever of the two is
    applied. The pods look ready, and every connection to that port fails.
  match: {kinds: [Service, Workload]}
  params:
    injectedPorts: [http-envoy-prom, linkerd-admin, linkerd-proxy, dapr-http, dapr-grpc,
                    dapr-internal, dapr-metrics, 15020, 15021, 15090, 4143, 4191, 3500, 50001,
                    50002]
    imagePorts: {httpd: 80, mariadb: 3306, mongo: 27017, mysql: 3306, nginx: 80, postgres: 5432,
                 redis: 6379}
  paramInfo:
    imagePorts:
      type: map
      description: The port on which an image of this name listens, whatever its pods declare.
    injectedPorts:
      type: list
      description: Names and numbers of the ports of sidecars that are in no pod template.
  relations:
    - {from: service.selector, selects: workload.podLabels}

  functions:
    offers(pods, wanted): >-
      wanted.target in params.injectedPorts || pods.ports.exists(own,
        own.number == wanted.target || own.name == wanted.target && own.protocol == wanted.protocol)
    # The port is not for health checks, metrics or a mesh's proxy.
    isForUsers(own): >-
      !(own.number in [null] + params.injectedPorts) && own.name != null
      && !own.name.matches('health|metric|prom|probe|admin|status|manage|monitor|ready|live')
    isImagePort(c): params.imagePorts[?parseImage(c.image).name] == optional.of(port.target)
    show(own): >-
      (own.name in ['', null] ? '' : own.name + ':') + '%s'.format([own.number])
      + (own.protocol == 'TCP' ? '' : '/' + own.protocol)

  variables:
    selected: service.workloads()
    # In a cluster at rest, the real Pods also show the ports that a webhook added.
    isInjected: >-
      request.during == 'audit'
      && known.matching('Pod', service.namespace, service.selector).exists(pod,
        (pod.spec.containers + pod.spec.?initContainers.orValue([])).exists(c, has(c.ports)
          && c.ports.exists(p, port.target in [?p.?name, p.containerPort]
            && p.?protocol.orValue('TCP') == port.protocol)))
    # An operator's Service may list ports that are switched off.
    isUnserved: >-
      !offers(workload, port) && !service.hasController && workload.containers != []
      && !(workload.kind in ['Job', 'CronJob'])
      && !selected.exists(other, offers(other, port)) && !isInjected
    noPortWorks: service.ports.all(each, !selected.exists(other, offers(other, each)))
    # A wide selector also covers a chart's workers, which may be applied before its server.
    belongTogether: >-
      request.during != 'apply' || request.operation == 'UPDATE' || service.name == workload.name
      || service.selector
        == (workload.selectorLabels != {} ? workload.selectorLabels : workload.podLabels)

    # A headless Service is there for its DNS records, which a spare port does not harm. A name
    # that is null is a placeholder.
    hasUnknownName: >-
      type(port.target) == string && isUnserved && port.target.matches('[a-z]')
      && workload.ports.all(own, own.name != null) && (!service.isHeadless || noPortWorks)
    hasStrayNumber: type(port.target) == int && isUnserved && !service.isHeadless && noPortWorks

    # A number need not be declared. So every container must declare ports, and a probe must show
    # that the pods listen on another.
    probed: workload.runningContainers.map(c, c.probes.map(probe, probe.port)).flatten()
    listensElsewhere: >-
      workload.runningContainers.all(c, c.isSidecar || c.ports != [])
      && workload.ports.all(own, own.number != null)
      && workload.ports.exists(own, (own.number in probed || own.name in probed) && isForUsers(own))
    # An exporter is often switched on apart from the template, so its port is a spare one.
    isForExporter: >-
      '%s %s'.format([service.name, port.name]).matches(r'\b(metrics|monitoring)\b')
    # A port that no Service leads to is probably the one that was meant, if it has this port's
    # name or nearly its number, or is the only one. At apply, its Service may come next.
    unusedPorts: >-
      workload.ports.filter(own, own.hostPort == 0 && !workload.services().exists(other,
        other.ports.exists(each, each.target in [own.name, own.number])))
    leavesPortUnused: >-
      request.during != 'apply' && type(port.target) == int && !service.isHeadless && isUnserved
      && !(port.target in probed) && workload.ports.all(own, own.number != null)
      && unusedPorts.exists(own, own.protocol == port.protocol
        && (own.name == port.name && port.name != '' || isMistypedNumber(port.target, own.number)
          || size(unusedPorts) == 1 && isForUsers(own) && !isForExporter))
      && !workload.runningContainers.exists(c, c.ports == [] && !c.isSidecar || isImagePort(c))
    # A container may be told to listen on the port by an argument or a variable.
    hasWrongNumber: >-
      port.number != 0 && (leavesPortUnused
        || hasStrayNumber && port.protocol == 'TCP' && !isForExporter && listensElsewhere)
      && !workload.runningContainers.exists(c,
        c.texts.exists(text, text != null && text.matches(r'\b%d\b'.format([port.target]))))

    formerTargets: oldService.ports.filter(old, offers(workload, old)).map(old, old.target)
    # A number that is only no longer declared may still be served, so another must replace it.
    wasRenumbered: >-
      oldWorkload.ports.exists(old, old.number == port.target && old.protocol == port.protocol
        && workload.ports.exists(new, new.name == old.name
          && !oldWorkload.ports.exists(other, other.number == new.number)))
    offered: >-
      workload.ports == [] ? 'no ports' : 'only ' + workload.ports.map(own, show(own)).join(', ')

  ruleDefaults: {evidence: seen, severity: warning}
  rules:
    - name: unknown-name
      description: Warns about a named targetPort that no selected pod has, with that protocol.
      each: {port: service.ports}
      any: {workload: service.workloads()}
      when: belongTogether && hasUnknownName
      warn: >-
        ${port.protocol} targetPort "${port.target}" gets no endpoints, as the pods of
        ${workload.title} have ${offered}. Use a port that they have, or give a container's port
        this name and protocol.

    - name: wrong-number
      description: >-
        Warns about a numeric targetPort that the pods do not declare, where they are probed on
        another, or declare one that no Service uses.
      evidence: docs
      each: {port: service.ports}
      any: {workload: service.workloads()}
      when: belongTogether && hasWrongNumber
      warn: >-
        traffic goes to port ${port.target} of the pods of ${workload.title}, which declare
        ${offered}, so they will look ready and refuse it. Set targetPort to their port, or declare
        this one if they do listen on it.

    # An operator's Pods have no template, and a workload's Pods may be older than its template.
    - name: no-such-port
      description: In a cluster at rest, reports a named targetPort that no selected Pod has.
      evidence: source
      match: {during: [audit]}
      each: {port: service.ports}
      when: >-
        type(port.target) == string && service.selector != {}
        && (!service.hasController && !service.isHeadless || size(service.ports) == 1)
        && (selected == [] || selected.exists(other, offers(other, port)))
        && !isInjected && known.matching('Pod', service.namespace, service.selector) != []
      warn: >-
        ${port.protocol} targetPort "${port.target}" gets no endpoints, as no Pod that this Service
        selects has a port of that name. Use a port that they have, or replace the Pods.

    - name: target-leaves-port
      description: Warns when an update moves a Service from a declared port to an undeclared one.
      evidence: docs
      match: {during: [apply], operations: [UPDATE]}
      any: {port: service.ports, workload: service.workloads()}
      when: hasStrayNumber && !hasWrongNumber && formerTargets != []
      warn: >-
        traffic now goes to port ${port.target} in place of ${formerTargets[0]}, but the pods of
        ${workload.title} declare ${offered}. Restore targetPort, unless they listen there or are
        updated next.

    - name: ports-miss-service
      description: Warns about a new workload whose pods lack the targetPort of their Service.
      match: {during: [apply], operations: [CREATE]}
      any: {service: workload.services(), port: service.ports}
      when: belongTogether && (hasUnknownName || hasWrongNumber)
      warn: >-
        ${service.title} will not reach these pods on ${port.protocol} targetPort ${port.target}, as
        they have ${offered}. Give a container that port, or correct the Service.

    - name: ports-leave-service
      description: Warns when an update renames, renumbers or removes a port that a Service targets.
      match: {during: [apply], operations: [UPDATE]}
      any: {service: workload.services(), port: service.ports}
      when: >-
        isUnserved && (type(port.target) == string ? offers(oldWorkload, port) : wasRenumbered)
      warn: >-
        ${service.title} ${type(port.target) == string ? 'loses its endpoints for'
        : 'keeps sending traffic to'} targetPort ${port.target} as the pods are replaced: the new
        ones have ${offered}. Keep that port, unless the Service is updated next.
