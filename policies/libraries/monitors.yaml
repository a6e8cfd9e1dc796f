kind: Library
description: What ServiceMonitors and PodMonitors share. A policy gives the view `monitor` its kind.
views:
  monitor:
    fields:
      selector: {at: spec.selector, type: selector}
      selectorLabels: {at: spec.selector.matchLabels, type: labels}
      hasExpressions: {at: "spec.selector.matchExpressions[*]", type: exists}
      namespaces: {at: "spec.namespaceSelector.matchNames[*]", listOf: name}
      anyNamespace: {at: spec.namespaceSelector.any, type: bool}
      # This field is true, so that a relation can look in every namespace.
      always: {at: spec, type: exists}
variables:
  wanted: monitor.selectorLabels
  # To a lookup, '' is every namespace.
  namespaces: >-
    monitor.anyNamespace ? [''] : monitor.namespaces == [] ? [monitor.namespace]
    : monitor.namespaces
  # A null is a placeholder.
  isFilledIn: monitor.selector != null && !(null in namespaces)
functions:
  mayReadMonitor(one): cluster.mayRead(one.kind + '.monitoring.coreos.com', one.namespace)
  # What another namespace's monitor selects belongs to another installation.
  hasForeignMonitor(monitors): >-
    monitors.exists(other, other.namespace != monitor.namespace && mayReadMonitor(other))
