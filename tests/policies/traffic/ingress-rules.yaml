apiVersion: trimtab.dev/v1alpha1
kind: PolicyTest
spec:
  policy: ingress-rules
  defaults:
    object:
      apiVersion: networking.k8s.io/v1
      kind: Ingress
      metadata: {name: web}
      spec:
        ingressClassName: nginx
        tls: [{hosts: [shop.example.com]}]
        rules: [{host: shop.example.com, http: {paths: [{path: /, pathType: Prefix}]}}]
    facts:
      complete: true
      objects: [{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: nginx}}]
  cases:
    - name: sound
      during: audit
    - name: a star in a prefix
      set:
        spec.rules[0].http.paths[0].path: /api/*
      expect: {findings: [{rule: pattern-in-plain-path, message: Write "/api/"}]}
    - name: a dot before the pattern is kept
      set: {"spec.rules[0].http.paths[0].path": /v1.0/api/.+}
      expect: {findings: [{rule: pattern-in-plain-path, message: Write "/v1.0/api/"}]}
    - name: alternatives, with patterns switched off
      set:
        spec.rules[0].http.paths[0].path: /api(/|$)
        metadata.annotations: {nginx.ingress.kubernetes.io/use-regex: "false"}
      expect: {findings: [{rule: pattern-in-plain-path, message: Write "/api"}]}
    - name: brackets and a plus that are part of the path
      set: {"spec.rules[0].http.paths[0].path": /docs/c++(old)}
    - name: the controller's own syntax
      set:
        spec.rules[0].http.paths: [{path: /*, pathType: ImplementationSpecific}]
    - name: patterns are switched on
      set:
        spec.rules[0].http.paths[0].path: /api/(.*)
        metadata.annotations: {nginx.ingress.kubernetes.io/rewrite-target: /$1}
    - name: a slip in the TLS host
      set: {spec.tls: [{hosts: [shop.exmaple.com]}]}
      expect: {findings: [{rule: misspelt-tls-host, message: '"shop.example.com"'}]}
    - name: a wildcard covers the rule's host
      set: {spec.tls: [{hosts: [shop.exmaple.com, "*.example.com"]}]}
    - name: a wildcard in the rule is no slip
      set: {spec.tls: [{hosts: [example.com]}], "spec.rules[0].host": "*.example.com"}
    - name: a certificate with a further name
      set: {spec.tls: [{hosts: [shop.example.com, www.example.com]}]}
    - name: a certificate for a rule without a host
      set: &hostless
        spec.tls[0].secretName: shop
        spec.rules[0].host: null
      facts: &community
        objects:
          - &class
            apiVersion: networking.k8s.io/v1
            kind: IngressClass
            metadata: {name: nginx}
            spec: {controller: k8s.io/ingress-nginx}
      expect:
        findings: [{rule: tls-without-host, path: "spec.rules[0]", message: '"shop.example.com"'}]
    - name: the class is in the older annotation
      set:
        <<: *hostless
        spec.ingressClassName: null
        metadata.annotations: {kubernetes.io/ingress.class: nginx}
      facts: *community
      expect: {findings: [{rule: tls-without-host}]}
    - name: without the IngressClass, an annotation shows which nginx it is
      set: {<<: *hostless, metadata.annotations: &redirect {nginx.ingress.kubernetes.io/ssl-redirect: "true"}}
      facts: {}
      expect: {findings: [{rule: tls-without-host}]}
    - name: nothing shows which nginx it is
      set: *hostless
      facts: {}
    - name: another controller has the class nginx
      set: {<<: *hostless, metadata.annotations: *redirect}
      facts: &otherNginx {objects: [{<<: *class, spec: {controller: nginx.org/ingress-controller}}]}
    - name: a rule without a host beside one that has it
      set: {spec.tls: [{hosts: [shop.example.com], secretName: shop}], spec.rules: [{host: shop.example.com}, {}]}
      facts: *community
    - name: the default certificate is meant
      set: {"spec.rules[0].host": null}
      facts: *community
    - name: basic authentication without users
      set: &basic {metadata.annotations: &auth {nginx.ingress.kubernetes.io/auth-type: basic}}
      facts: *community
      expect: {findings: [{rule: auth-without-secret, message: "503"}]}
    - name: basic authentication with users
      set: {metadata.annotations: {<<: *auth, nginx.ingress.kubernetes.io/auth-secret: users}}
      facts: *community
    - name: a canary's authentication is not read
      set: {metadata.annotations: {<<: *auth, nginx.ingress.kubernetes.io/canary: "true"}}
      facts: *community
    - name: another controller does not read the annotation
      set: *basic
      facts: *otherNginx
    - name: a route's second rule spells out the first one's default match
      object: &route
        apiVersion: gateway.networking.k8s.io/v1
        kind: HTTPRoute
        metadata: {name: web}
        spec:
          rules:
            - backendRefs: [{name: old, port: 80}]
            - backendRefs: [{name: new, port: 80}]
              matches: [{path: {type: PathPrefix, value: /}}]
      expect:
        findings: [{rule: shadowed-rule, path: "spec.rules[1]", message: "spec.rules[0] also"}]
    - name: an empty list of matches is the default too
      object: *route
      set: {"spec.rules[1].matches": []}
      expect: {findings: [{rule: shadowed-rule}]}
    - name: a final slash makes no other prefix
      object: *route
      set: {"spec.rules[0].matches": [{path: {value: /api}}], "spec.rules[1].matches[0].path.value": /api/}
      expect: {findings: [{rule: shadowed-rule}]}
    - name: a longer prefix wins though it comes later
      object: *route
      set: {"spec.rules[1].matches[0].path.value": /api}
    - name: so does an exact path
      object: *route
      set: {"spec.rules[1].matches[0].path.type": Exact}
    - name: so does a header
      object: *route
      set: {"spec.rules[1].matches[0].headers": [{name: canary, value: "1"}]}
    - name: one of its matches is its own
      object: *route
      set: {"spec.rules[1].matches": [{}, {method: POST}]}
    - name: both rules do the same
      object: *route
      set: {"spec.rules[1].backendRefs[0].name": old, "spec.rules[0].matches": [{}, {method: GET}]}
    - name: a slip in the class
      set: {spec.ingressClassName: ngnix}
      expect: {findings: [{rule: misspelt-class, message: Use "nginx"}]}
    - name: the controller is yet to come
      set: {spec.ingressClassName: traefik}
    - name: it never came
      during: audit
      set: {spec.ingressClassName: traefik}
      expect: {findings: [{rule: unknown-class}]}
    - name: a controller serves it without an IngressClass
      during: audit
      set: {spec.ingressClassName: traefik, status: {loadBalancer: {ingress: [{ip: 10.0.0.9}]}}}
    - name: no cluster
      set: {spec.ingressClassName: ngnix}
      facts: {}
    - name: a slip in the TLS Secret
      during: check
      set: {"spec.tls[0].secretName": shop-certficate}
      facts: &certificate
        objects: [{apiVersion: v1, kind: Secret, metadata: {name: shop-certificate, namespace: shop}, data: {tls.crt: ""}}]
      object: &inShop
        apiVersion: networking.k8s.io/v1
        kind: Ingress
        metadata: {name: web, namespace: shop}
        spec: {tls: [{hosts: [shop.example.com]}], rules: [{host: shop.example.com}]}
      expect: {findings: [{rule: misspelt-tls-secret, message: Use "shop-certificate"}]}
    - name: the TLS Secret was renamed
      during: check
      object: *inShop
      set: {"spec.tls[0].secretName": shop-tls}
      facts: *certificate
      expect: {findings: [{rule: stale-name}]}
    - name: cert-manager makes the TLS Secret
      during: check
      object: *inShop
      set: {"spec.tls[0].secretName": shop-tls}
      facts: {objects: [{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: a}, spec: {secretName: shop-tls}}]}
      expect: {assumed: []}
    - name: the TLS Secret is in another namespace
      during: check
      object: *inShop
      set: {"spec.tls[0].secretName": shop-certificate, metadata.namespace: edge}
      facts: *certificate
      expect: {findings: [{rule: other-namespace}]}
    - name: the TLS Secret is in no file
      during: check
      set: {"spec.tls[0].secretName": shop-tls}
      expect: {findings: [{rule: not-found, message: own certificate}]}
