apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: pod-monitors
  annotations: {trimtab.dev/subject: traffic}
spec:
  description: >-
    Warns when a Prometheus Operator PodMonitor and its pods disagree on a port, labels or the
    namespace, whichever of the two is applied. Prometheus then has no target, so none is reported
    as down.
  match: {kinds: [PodMonitor, Workload]}
  imports: [labels, monitors]
  params:
    injectedPorts: [http-envoy-prom, linkerd-admin, dapr-metrics, 15020, 15090, 4191]
    revealNamespace: true
  paramInfo:
    injectedPorts:
      type: list
      description: >-
        Names and numbers of the ports of sidecars that are added to Pods, and so are in no
        template.
    revealNamespace:
      type: boolean
      description: Name the namespace that has the pods, to a requester who may read there.
  views:
    monitor:
      kinds: [PodMonitor.monitoring.coreos.com]
      optional: [PodMonitor.monitoring.coreos.com]
      fields:
        endpoints: {at: "spec.podMetricsEndpoints[*]", listOf: endpoint}
        scrapedPorts:
          description: The name or number of each endpoint's port.
          at:
            - spec.podMetricsEndpoints[*].port
            - spec.podMetricsEndpoints[*][?port=].portNumber
            - spec.podMetricsEndpoints[*][?port=][?portNumber=].targetPort
          listOf: port
    endpoint:
      fields:
        port:
          description: A regular expression gives null, and is left alone.
          at: [port, portNumber, targetPort]
          type: port
        isByName: {at: "[?port!=]", type: exists}
    workload:
      fields:
        apiVersion: {}
        declaredPorts:
          description: The names and numbers of the ports of its containers and init containers.
          at:
            - podSpec.containers[*].ports[*][?name!=].name
            - podSpec.containers[*].ports[*].containerPort
            - podSpec.initContainers[*].ports[*][?name!=].name
            - podSpec.initContainers[*].ports[*].containerPort
          listOf: port
  relations:
    - {from: monitor.selector, selects: workload.podLabels,
       namespace: namespaces, anyNamespace: anyNamespace}
    # This relation finds the pods that a monitor would select if it looked in their namespace.
    - {from: monitor.selector, selects: workload.podLabels, anyNamespace: always,
       forward: workloadsAnywhere, reverse: monitorsAnywhere}

  variables:
    # A monitor without labels is for whatever pods may come.
    isSpecific: isFilledIn && wanted != {}
    # A monitor is checked only for someone who may read all the namespaces that it selects.
    mayReadPods: >-
      ['Pod', 'Deployment', 'StatefulSet', 'DaemonSet', 'CronJob', 'ReplicationController']
      .all(kind, namespaces.all(name, cluster.mayRead(kind, name)))
    selected: monitor.workloads()
    # In a cluster at rest, the real Pods also show an operator's own, and what was injected.
    realPods: >-
      request.during != 'audit' ? []
      : namespaces.map(name, cluster.matching('Pod', name, monitor.selector)).flatten()
    selectsNothing: isSpecific && selected == [] && realPods == []

    # The field `port` holds a name, even if it is written as a number.
    port: "endpoint.isByName ? dyn(string(endpoint.port)) : endpoint.port"
    templatePorts: selected.map(each, each.declaredPorts).flatten().distinct()
    realPorts: >-
      realPods.map(pod, pod.spec.containers + pod.spec.?initContainers.orValue([])).flatten()
      .map(container, has(container.ports), container.ports).flatten().distinct()
      .map(own, [?own.?name, ?own.?containerPort]).flatten()
    offeredNames: (templatePorts + realPorts).filter(own, type(own) == string).distinct()
    lacksPort: >-
      !(endpoint.port in [0, null]) && !(port in params.injectedPorts) && isSpecific
      && selected != [] && !(port in templatePorts) && !(null in templatePorts)
      && !(port in realPorts)
    # A wide selector also covers a chart's other workloads, which may be applied first.
    hasItsWorkload: >-
      selected.exists(each, each.name == monitor.name || each.selectorLabels == wanted)

    # The pods of these workloads nearly have the labels, or the workload has them itself and
    # shares the monitor's name.
    meant: >-
      monitor.anyNamespace || monitor.hasExpressions ? [] : monitor.nearWorkloads().filter(near,
        missesBySlip(wanted, near.podLabels)
        || near.name == monitor.name && matchesSelector(monitor.selector, near.labels))
    elsewhere: >-
      monitor.namespaces != [] ? [] : monitor.workloadsAnywhere().filter(each,
        cluster.mayRead(groupKind(each.apiVersion, each.kind), each.namespace)
        && !hasForeignMonitor(each.monitorsAnywhere()))

    isStillSelected: matchesSelector(monitor.selector, workload.podLabels)
    losesScrapedPort: >-
      oldWorkload.declaredPorts.exists(old,
        old in monitor.scrapedPorts && !(isStillSelected && old in workload.declaredPorts))

  ruleDefaults: {evidence: source, severity: warning}
  rules:
    - name: unknown-port
      description: Warns about an endpoint's port, by name or number, that no selected pod declares.
      each: {endpoint: monitor.endpoints}
      when: >-
        lacksPort && (request.during != 'apply' || oldMonitor != null || hasItsWorkload)
        && mayReadPods
      warn: >-
        the pods of ${selected[0].title} declare no port
        ${type(port) == string ? 'named "' + port + '"' : port}, so Prometheus scrapes nothing for
        this endpoint. Declare it on the container${offeredNames == [] ? ''
        : ', or set `port` to ' + offeredNames.join(' or ')}.

    - name: selector-misses
      description: >-
        Warns about a selector that matches no pods, but a workload's own labels or nearly those of
        its pods.
      each: {selector: monitor.selector}
      when: selectsNothing && meant != [] && mayReadPods
      warn: >-
        no pods have the labels ${showLabels(wanted, wanted)}, so Prometheus
        scrapes nothing. Put these in the pod template of ${meant[0].title}, or select those that it
        has.

    - name: other-namespace
      description: >-
        Warns where the selected pods are only in another namespace, and there is no
        `namespaceSelector`.
      each: {selector: monitor.selector}
      when: selectsNothing && meant == [] && elsewhere != []
      warn: >-
        this monitor looks only in its own namespace, and the pods that it
        selects${params.revealNamespace
        ? ', of %s, are in "%s"'.format([elsewhere[0].title, elsewhere[0].namespace])
        : ' are in another'}, so Prometheus scrapes nothing. Add that to
        spec.namespaceSelector.matchNames.

    # A monitor for every namespace often waits for pods that are yet to come.
    - name: selects-nothing
      description: >-
        In a cluster at rest, reports a monitor that selects no pod or template in the namespaces
        that it names.
      match: {during: [audit]}
      each: {selector: monitor.selector}
      when: >-
        !monitor.anyNamespace && selectsNothing && meant == [] && elsewhere == [] && mayReadPods
      warn: >-
        no pod in namespace ${namespaces} has the labels that this monitor selects, so Prometheus
        scrapes nothing. Correct the selector or spec.namespaceSelector, or delete the monitor if it
        is left over.

    # A Rollout that takes its template from another workload has no containers of its own.
    - name: pods-leave-monitor
      description: Warns when an update of a workload's pod labels or ports ends their scraping.
      match: {during: [apply], operations: [UPDATE], skipGenerated: true}
      any: {monitor: oldWorkload.monitors()}
      when: >-
        !(workload.kind in ['Pod', 'Job', 'CronJob']) && workload.containers != []
        && losesScrapedPort && mayReadMonitor(monitor)
      warn: >-
        ${monitor.title} stops scraping these pods, as this update changes
        ${isStillSelected ? 'the port that it scrapes' : 'the labels that it selects'}. Undo that
        change, unless the monitor is updated next.
