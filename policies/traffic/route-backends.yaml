apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: route-backends
  annotations: {trimtab.dev/subject: traffic}
spec:
  description: >-
    Warns when an Ingress, HTTPRoute or GRPCRoute names a Service or a port that is not there,
    whichever of the two is applied. The route is accepted, and its requests get an error from the
    proxy.
  match: {kinds: [GRPCRoute, HTTPRoute, Ingress, Service]}
  views:
    route:
      kinds: [Ingress, HTTPRoute.gateway.networking.k8s.io, GRPCRoute.gateway.networking.k8s.io]
      optional: [HTTPRoute.gateway.networking.k8s.io, GRPCRoute.gateway.networking.k8s.io]
      fields:
        backends:
          description: The backends that are Services.
          at:
            - spec.defaultBackend.service
            - spec.rules[*].http.paths[*].backend.service
            - spec.rules[*].backendRefs[*][?kind=Service|][?group=core|]
            - spec.rules[*].filters[*].requestMirror.backendRef[?kind=Service|][?group=core|]
          listOf: backend
        routedNames:
          description: The names of the backends between which its rules divide the requests.
          at:
            - spec.rules[*].http.paths[*].backend.service.name
            - spec.rules[*].backendRefs[*].name
          listOf: text
        className:
          at: [spec.ingressClassName, 'metadata.annotations["kubernetes.io/ingress.class"]']
    backend:
      fields:
        name: {type: name}
        namespace: {type: name}
        port: {at: [port.number, port.name, port], type: port}
    service:
      fields:
        listedPorts:
          description: The numbers and names of its ports, even if its type is ExternalName.
          at: ["spec.ports[*].port", "spec.ports[*].name"]
          listOf: port
  relations:
    - {from: route.backends.name, names: service, namespace: namespace}
    # A Service is compared only with the routes in its own namespace.
    - {from: route.backends.name, names: service, forward: localServices, reverse: localBackends}

  functions:
    hasPort(candidate): backend.port in candidate.listedPorts
    show(own): "(own.name in ['', null] ? '' : own.name + ':') + string(own.number)"

  variables:
    backendNamespace: "backend.namespace == '' ? backend.owner.namespace : backend.namespace"
    # With the port "use-annotation", AWS's controller takes the name for that of an action.
    namesServicePort: >-
      !(backend.port in [0, null, 'use-annotation'])
      && !(backend.name in ['', null]) && backend.namespace != null
    # A null is a placeholder, which may stand for the backend's port.
    lacksPort: >-
      namesServicePort && !hasPort(service) && service.ports.all(own,
        !(own.number in [0, null]) && (own.name != null || type(backend.port) == int))
    # ingress-nginx also takes a Service's targetPort for its port.
    isTargetPort: >-
      backend.owner.kind == 'Ingress' && service.ports.exists(own, own.target == backend.port)
    # Nothing is said of a backend in another namespace to someone who may not read it.
    mayReadBackend: cluster.mayRead('Service', backendNamespace)

  ruleDefaults: {evidence: source, severity: warning}
  rules:
    - name: unknown-port
      description: Warns about a backend's port, by number or name, that its Service lacks.
      each: {backend: route.backends}
      any: {service: backend.services()}
      when: >-
        lacksPort && service.ports != []
        && !(isTargetPort && route.className != null && route.className.contains('nginx'))
        && mayReadBackend
      warn: >-
        ${service.title} has no port
        ${type(backend.port) == string ? 'named "' + backend.port + '"' : backend.port}, so requests
        to this backend fail${isTargetPort ? ', except in ingress-nginx, which accepts a targetPort'
        : ''}. Use one of its ports (${service.ports.map(own, show(own))})${atApply(
        ', unless the Service gains this one next')}.

    - name: misspelt-service
      description: >-
        Warns about a Service that is not there, while one with nearly that name has the port.
      evidence: docs
      each: {backend: route.backends}
      when: namesServicePort
      reference:
        to: {service: backend.services()}
        effect: requests to this backend fail
        # A Service that the route uses as well is a sibling.
        candidate: >-
          hasPort(service) && !(service.name in route.routedNames)
          && (isMisspelling(missing.name, service.name) || shareAWord(missing.name, service.name)
            || areNamesakes(route.name, service.name))
        absent: no-service

    # A new Service is spared where ingress-nginx would accept its targetPort, and an update is
    # spared for what was wrong before.
    - name: service-lacks-port
      description: >-
        Warns when a new Service lacks, or an update removes, a port that a route in its namespace
        uses.
      match: {during: [apply]}
      each: spec.ports
      any: {backend: service.localBackends()}
      when: >-
        lacksPort && service.type != 'ExternalName' && backendNamespace == service.namespace
        && (oldService == null ? !isTargetPort : hasPort(oldService))
      warn: >-
        ${backend.owner.title} sends requests to port ${backend.port} of this Service, which
        ${oldService == null ? 'has no such port' : 'this update takes away'}, so they will fail.
        Give the Service that port, unless the ${backend.owner.kind} is updated next.
