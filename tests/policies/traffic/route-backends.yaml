apiVersion: trimtab.dev/v1alpha1
kind: PolicyTest
spec:
  policy: route-backends
  anchors:
    - &front
      apiVersion: v1
      kind: Service
      metadata: {name: front}
      spec: {ports: [{name: web, port: 80, targetPort: 8080}]}
    - &ingress
      apiVersion: networking.k8s.io/v1
      kind: Ingress
      metadata: {name: shop}
      spec: {rules: [{http: {paths: [{backend: {service: {name: front, port: {number: 80}}}}]}}]}
    - &route
      apiVersion: gateway.networking.k8s.io/v1
      kind: HTTPRoute
      metadata: {name: shop, namespace: default}
      spec: {rules: [{backendRefs: [{name: front, port: 80}]}]}
    - &port spec.rules[0].http.paths[0].backend.service.port
    - &name spec.rules[0].http.paths[0].backend.service.name
    - &unknown {findings: [{rule: unknown-port, action: warn}]}
  defaults:
    object: *ingress
    facts: {complete: true, objects: [*front]}
  cases:
    - name: a port that the Service has
    - name: the same by name
      set: {*port : {name: web}}
    - name: a number that it lacks
      set: {*port : {number: 443}}
      expect:
        findings: [{rule: unknown-port, message: [no port 443, "web:80"], notInMessage: nginx}]
    - name: a name that it lacks, in the default backend
      set: {spec.defaultBackend: {service: {name: front, port: {name: http}}}}
      expect:
        findings: [{rule: unknown-port, path: spec.defaultBackend.service, message: named "http"}]
    - name: the Service's targetPort
      set: {*port : {number: 8080}}
      expect:
        findings: [{rule: unknown-port, message: ingress-nginx}]
    - name: which ingress-nginx accepts
      set: {*port : {number: 8080}, spec.ingressClassName: nginx-internal}
    - name: an action of AWS's controller
      during: audit
      set: {*port : {name: use-annotation}, *name : redirect}
    - name: an ExternalName Service forwards any port
      set: {*port : {number: 443}}
      facts: {objects: [{<<: *front, spec: {type: ExternalName, ports: [{port: 80}]}}]}
    - name: a placeholder
      set: {*port : {number: "${PORT}"}}
    - name: an HTTPRoute's port that the Service has
      object: *route
    - name: an HTTPRoute's port that it lacks
      object: *route
      set: {"spec.rules[0].backendRefs[0].port": 8080}
      expect: *unknown
    - name: a GRPCRoute's backend in another namespace
      object: *route
      set: {kind: GRPCRoute, metadata.namespace: edge, "spec.rules[0].backendRefs": [{name: front, namespace: default, port: 81}]}
      expect: *unknown
    - name: a backend that is no Service
      during: audit
      object: *route
      set: {"spec.rules[0].backendRefs": [{name: front, group: multicluster.x-k8s.io, kind: ServiceImport, port: 81}]}

    - name: a slip in the Service's name
      set: {*name : fornt}
      expect:
        findings: [{rule: misspelt-service, message: Use "front"}]
    - name: a suffix too many
      during: audit
      set: {*name : front-svc}
      expect: {findings: [{rule: misspelt-service}]}
    - name: a near name without the port is another Service
      set: {*name : fronts, *port : {number: 9000}}
    - name: so is one that the route uses too
      object: *route
      set: {"spec.rules[0].backendRefs": [{name: front, port: 80}, {name: fronts, port: 80}]}
    - name: a Service that may come next
      set: {*name : basket}
    - name: one that has not come, at rest
      during: audit
      set: {*name : basket}
      expect: {findings: [{rule: no-service}]}
    - name: no cluster
      during: check
      facts: {}

    - name: a new Service with the port
      object: *front
      facts: &routed {complete: true, objects: [*ingress, *route]}
    - name: a new Service without it
      object: *front
      set: {"spec.ports[0].port": 81}
      facts: {objects: [*route]}
      expect:
        findings: [{rule: service-lacks-port, message: [HTTPRoute "shop", port 80]}]
    - name: another Service is none of the route's business
      object: *front
      set: {metadata.name: basket, "spec.ports[0].port": 81}
      facts: *routed
    - name: an update that takes the port away
      object: *front
      set: {"spec.ports[0].port": 81}
      setOld: {}
      facts: *routed
      expect:
        findings: [{rule: service-lacks-port, message: [Ingress "shop", takes away, updated next]}]
    - name: an update that renames a port that is used by name
      object: *front
      set: {"spec.ports[0].name": http}
      setOld: {}
      facts:
        objects:
          - {<<: *ingress, spec: {defaultBackend: {service: {name: front, port: {name: web}}}}}
          - {<<: *ingress, metadata: {name: bucket}, spec: {rules: [{host: a}, {http: {paths: [{backend: {resource: {}}}]}}]}}
      expect: {findings: [{rule: service-lacks-port}]}
    - name: an update says nothing of what was broken before
      object: *front
      set: {"spec.ports[0].port": 81}
      setOld: {"spec.ports[0].port": 82}
      facts: *routed
    - name: a new Service says nothing of a route's placeholder
      object: *front
      facts: {objects: [{<<: *route, spec: {rules: [{backendRefs: [{name: front, port: "${PORT}"}]}]}}]}
    - name: a new Service without the port to which a route mirrors requests
      object: *front
      facts:
        objects:
          - {<<: *route, spec: {rules: [{filters: [{requestMirror: {backendRef: {name: front, port: 81}}}]}]}}
      expect: {findings: [{rule: service-lacks-port, message: port 81}]}
    - name: a route that means another namespace's Service
      object: *front
      facts: {objects: [{<<: *route, spec: {rules: [{backendRefs: [{name: front, namespace: edge, port: 81}]}]}}]}
    - name: a headless Service is no slip for the plain one
      set: {*name : front-headless}
    - name: a slip in the name of an ExternalName Service
      set: {*name : fornt}
      facts: {objects: [{<<: *front, spec: {type: ExternalName, ports: [{port: 80}]}}]}
      expect: {findings: [{rule: misspelt-service}]}
    - name: the Service was renamed
      during: check
      set: {*name : shop-front}
      expect: {findings: [{rule: stale-name, message: Use "front"}]}
    - name: a Service in use whose name lacks only a prefix
      during: check
      set: {*name : canary-front}
      facts: &frontInUse {objects: [*front, *route]}
      expect: {findings: [{rule: stale-name, message: Use "front"}]}
    - name: it is a sibling if the route has that prefix too
      during: check
      set: {*name : canary-front, metadata.name: canary-shop}
      facts: *frontInUse
      expect: {assumed: ['Service "canary-front" in namespace "default"']}
    - name: the Service is in another namespace of the files
      during: check
      set: {metadata.namespace: edge}
      facts: {objects: [{<<: *front, metadata: {name: front, namespace: shop}}]}
      expect: {findings: [{rule: other-namespace, message: '"shop", and not in "edge"'}]}
    - name: an operator makes the Service for its custom resource
      during: check
      set: {*name : shop-front}
      facts: {objects: [*front, {apiVersion: ray.io/v1, kind: RayService, metadata: {name: shop, namespace: default}}]}
      expect: {assumed: ['Service "shop-front" in namespace "default"']}
    - name: a route of that name makes no Service
      during: check
      set: {*name : shop-front}
      facts: {objects: [*front, {<<: *route, spec: {}}]}
      expect: {findings: [{rule: stale-name}]}
