apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: gateway-references
  annotations: {trimtab.dev/subject: references}
spec:
  description: >-
    Warns about a route whose Gateway, listener, filter or ReferenceGrant is not there, and about a
    Gateway whose class or certificate is not. Only their status says that they carry no traffic.
  match:
    kinds: [GRPCRoute, Gateway, HTTPRoute]
    apiGroups: [gateway.networking.k8s.io]
    during: [check, audit]

  views:
    route:
      kinds: [HTTPRoute.gateway.networking.k8s.io, GRPCRoute.gateway.networking.k8s.io]
      fields:
        parents: {at: "spec.parentRefs[*][?kind=Gateway|]", listOf: link}
        filters: {at: "spec.rules[*].filters[*].extensionRef", listOf: link}
        foreignBackends:
          at: spec.rules[*].backendRefs[*][?kind=Service|][?namespace!=]
          listOf: link
    link:
      description: A reference to another object, or an entry of a ReferenceGrant.
      fields: {kind: {}, name: {type: name}, namespace: {type: name}, sectionName: {type: name}}
    gateway:
      kinds: [Gateway.gateway.networking.k8s.io]
      fields:
        className: {at: spec.gatewayClassName, type: name}
        listeners: {at: "spec.listeners[*].name", listOf: name}
        certificates: {at: "spec.listeners[*].tls.certificateRefs[*][?kind=Secret|]", listOf: link}
        isAccepted: {at: "status.conditions[*][?type=Accepted][?status=True]", type: exists}
    gatewayClass: {kinds: [GatewayClass.gateway.networking.k8s.io]}
    secret: {kinds: [Secret]}
    filter:
      kinds:
        - HTTPRouteFilter.gateway.envoyproxy.io
        - KongPlugin.configuration.konghq.com
        - Middleware.traefik.io
        - SnippetsFilter.gateway.nginx.org
    grant:
      kinds: [ReferenceGrant.gateway.networking.k8s.io]
      fields:
        sources: {at: "spec.from[*]", listOf: link}
        targets: {at: "spec.to[*][?kind=Service]", listOf: link}
  relations:
    - {from: route.parents.name, names: gateway, namespace: namespace}
    - {from: route.filters.name, names: filter, kind: kind}
    - {from: route.foreignBackends, covers: grant, namespace: namespace}
    - {from: gateway.className, names: gatewayClass}
    - {from: gateway.certificates.name, names: secret, namespace: namespace}

  ruleDefaults: {evidence: docs, severity: warning}
  rules:
    - name: misspelt-gateway
      description: Warns about a Gateway that is not there, while one with nearly that name is.
      each: {parent: route.parents}
      reference:
        to: {similar: parent.gateways()}
        effect: this route gets no requests from it

    - name: unknown-listener
      description: Warns about a `sectionName` that is no listener of the Gateway.
      each: {parent: route.parents}
      any: {found: parent.gateways()}
      when: >-
        !(parent.sectionName in ['', null] + found.listeners) && !(null in found.listeners)
        && cluster.mayRead('Gateway.gateway.networking.k8s.io', found.namespace)
      warn: >-
        ${found.title} has no listener "${parent.sectionName}", so this route gets no requests from
        it. Set sectionName to one of ${found.listeners}.

    - name: misspelt-filter
      description: Warns about a filter that is not among the files, while a similar name is.
      match: {during: [check]}
      each: {extension: route.filters}
      reference:
        to: {similar: extension.filters()}
        effect: the requests that this rule matches get an error

    # A null is a placeholder, which may stand for any name.
    - name: no-grant
      description: >-
        In a cluster at rest, or with `--complete`, warns about a backend in another namespace that
        no ReferenceGrant there allows.
      each: {backend: route.foreignBackends}
      when: >-
        known.isComplete('ReferenceGrant.gateway.networking.k8s.io') && route.parents != []
        && !(backend.namespace in [null, route.namespace])
        && cluster.mayRead('ReferenceGrant.gateway.networking.k8s.io', backend.namespace)
        && !backend.grants().exists(one,
          one.sources.exists(s, s.kind == route.kind && s.namespace in [null, route.namespace])
          && one.targets.exists(target, target.name in ['', null, backend.name]))
      warn: >-
        no ReferenceGrant in namespace "${backend.namespace}" lets the ${route.kind}s in
        "${route.namespace}" use Service "${backend.name}", so requests to this backend get status
        500. Create such a grant there.

    - name: misspelt-class
      description: Warns about a GatewayClass that is not there, while one with nearly that name is.
      each: {written: gateway.className}
      # GKE and Istio make their classes themselves.
      when: "!gateway.isAccepted && !missing.name.matches('^(gke-.*|istio(-waypoint)?)$')"
      reference:
        to: {similar: gateway.gatewayClasses()}
        effect: no controller serves this Gateway

    - name: misspelt-certificate
      description: Warns about a Secret that is not among the files, while a similar name is.
      match: {during: [check]}
      each: {certificate: gateway.certificates}
      when: "!known.mayBeMade('Secret', missing.name)"
      reference:
        to: {similar: certificate.secrets()}
        effect: this listener is not served
        candidate: "'tls.crt' in known.keys('Secret', similar.namespace, similar.name)"
