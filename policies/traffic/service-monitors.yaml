apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: service-monitors
  annotations: {trimtab.dev/subject: traffic}
spec:
  description: >-
    Warns when a Prometheus Operator ServiceMonitor and its Service disagree on a port's name,
    labels or the namespace, whichever of the two is applied. Prometheus then has no target, so none
    is reported as down.
  match: {kinds: [Service, ServiceMonitor]}
  imports: [labels, monitors]
  params:
    revealNamespace: true
  paramInfo:
    revealNamespace:
      type: boolean
      description: Name the namespace that has the Service, to a requester who may read there.
  lookups: [{kind: Service}]
  views:
    monitor:
      kinds: [ServiceMonitor.monitoring.coreos.com]
      optional: [ServiceMonitor.monitoring.coreos.com]
      fields:
        endpoints: {at: "spec.endpoints[*][?port!=]", listOf: endpoint}
        portNames: {at: "spec.endpoints[*].port", listOf: text}
    endpoint:
      fields:
        port: {type: port, description: "A regular expression gives null, and is left alone."}
    service:
      fields:
        hasPorts: {at: "spec.ports[*]", type: exists}
        hasUnnamedPort: {at: "spec.ports[*][?name=]", type: exists}
        portNames: {at: "spec.ports[*][?name!=].name", listOf: name}
        numbersAndTargets: {at: ["spec.ports[*].port", "spec.ports[*].targetPort"], listOf: text}
  relations:
    - {from: monitor.selector, selects: service.labels,
       namespace: namespaces, anyNamespace: anyNamespace}
    # The other two relations find what a mistaken monitor was meant for: Services whose pods have
    # its labels, and Services that have them in any namespace.
    - {from: monitor.selector, selects: service.selector, namespace: namespaces,
       forward: servicesByPodLabels, reverse: monitorsByPodLabels}
    - {from: monitor.selector, selects: service.labels, anyNamespace: always,
       forward: servicesAnywhere, reverse: monitorsAnywhere}

  functions:
    hasScrapedPort(candidate): sets.intersects(candidate.portNames, monitor.portNames)
    siblingHasPort(name): >-
      known.matching('Service', service.namespace, monitor.selector).exists(sibling,
        sibling.metadata.name != service.name && sibling.?spec.?ports.hasValue()
        && sibling.spec.ports.exists(own, has(own.name) && own.name == name))

  variables:
    # A monitor with an empty selector is for whatever Services may come.
    isSpecific: isFilledIn && (wanted != {} || monitor.hasExpressions)
    # A monitor is checked only for someone who may read all the namespaces that it selects.
    mayReadServices: namespaces.all(name, cluster.mayRead('Service', name))
    selected: monitor.services()
    selectsNothing: isSpecific && selected == []

    portName: string(endpoint.port)
    offeredNames: selected.map(each, each.portNames).flatten().distinct()
    lacksPort: >-
      endpoint.port != null && isSpecific && !(portName in offeredNames) && !(null in offeredNames)
      && selected.exists(each, each.hasPorts)
    # A chart's metrics Service may be applied after its main one, which has the same labels. So a
    # new monitor must point at a port that is here: by its number, its targetPort or a misspelling,
    # or because the port has no name at all.
    pointsAtPort: >-
      nearMisses(portName, offeredNames) != []
      || selected.exists(each, each.hasUnnamedPort || portName in each.numbersAndTargets)

    # These Services have the port, and their pods have the labels or they nearly do themselves.
    meant: >-
      wanted == {} || monitor.anyNamespace ? []
      : (monitor.servicesByPodLabels() + monitor.nearServices().filter(near,
        !monitor.hasExpressions && missesBySlip(wanted, near.labels)))
        .filter(each, hasScrapedPort(each))
    elsewhere: >-
      wanted == {} || monitor.namespaces != [] ? [] : monitor.servicesAnywhere().filter(each,
        hasScrapedPort(each) && cluster.mayRead('Service', each.namespace)
        && !hasForeignMonitor(each.monitorsAnywhere()))

    isStillSelected: matchesSelector(monitor.selector, service.labels)
    losesScrapedPort: >-
      oldService.portNames.exists(name, name in monitor.portNames
        && !(isStillSelected && name in service.portNames) && !siblingHasPort(name))

  ruleDefaults: {evidence: source, severity: warning}
  rules:
    - name: unknown-port
      description: >-
        Warns about an endpoint's `port` that is the name of no port of the selected Services.
      each: {endpoint: monitor.endpoints}
      when: >-
        lacksPort && (request.during != 'apply' || oldMonitor != null || pointsAtPort)
        && mayReadServices
      warn: >-
        ${selected[0].title} has no port named "${portName}", so Prometheus scrapes nothing for this
        endpoint. `port` is the name of a Service's port, not a number or a container's port:
        ${offeredNames == [] ? 'give the port a name' : 'use ' + offeredNames.join(' or ')}.

    - name: selector-misses
      description: >-
        Warns about a selector that matches no Service, but its pods' labels or nearly its own.
      each: {selector: monitor.selector}
      when: selectsNothing && meant != [] && mayReadServices
      warn: >-
        no Service has the labels ${showLabels(wanted, wanted)}, so
        Prometheus scrapes nothing. The selector is compared with a Service's own labels, not its
        pods': put these in metadata.labels of ${meant[0].title}, or select those it has.

    - name: other-namespace
      description: >-
        Warns where the selected Service is only in another namespace, and there is no
        `namespaceSelector`.
      each: {selector: monitor.selector}
      when: selectsNothing && meant == [] && elsewhere != []
      warn: >-
        this monitor looks only in its own namespace, and the Service that it
        selects${params.revealNamespace
        ? ', "%s", is in "%s"'.format([elsewhere[0].name, elsewhere[0].namespace])
        : ' is in another'}, so Prometheus scrapes nothing. Add that to
        spec.namespaceSelector.matchNames.

    # A monitor for every namespace often waits for Services that are yet to come. `cluster` makes
    # sure that the Services are known to be absent.
    - name: selects-nothing
      description: >-
        In a cluster at rest, reports a monitor that selects no Service in the namespaces that it
        names.
      match: {during: [audit]}
      each: {selector: monitor.selector}
      when: >-
        !monitor.anyNamespace && selectsNothing && meant == [] && elsewhere == []
        && cluster.matching('Service', namespaces[0], selector) == [] && mayReadServices
      warn: >-
        no Service in namespace ${namespaces} has the labels that this monitor selects, so
        Prometheus scrapes nothing. Correct the selector or spec.namespaceSelector, or delete the
        monitor if it is left over.

    - name: service-leaves-monitor
      description: Warns when an update of a Service's labels or port names ends its scraping.
      match: {during: [apply], operations: [UPDATE]}
      any: {monitor: oldService.monitors()}
      when: losesScrapedPort && mayReadMonitor(monitor)
      warn: >-
        ${monitor.title} loses its targets, as this update changes
        ${isStillSelected ? 'the name of the port that it scrapes' : 'the labels that it selects'}.
        Undo that change, unless the monitor is updated next.
