apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: ingress-rules
  annotations: {trimtab.dev/subject: traffic}
spec:
  description: >-
    Warns about a part of an Ingress or an HTTPRoute that never takes effect, so that visitors get
    an error, the wrong backend or the controller's own certificate.
  match: {kinds: [Ingress]}
  views:
    ingress:
      kinds: [Ingress]
      fields:
        className: {at: spec.ingressClassName, type: name}
        classNames:
          description: Its class, from the field and from the older annotation.
          at: [spec.ingressClassName, 'metadata.annotations["kubernetes.io/ingress.class"]']
          listOf: text
        plainPaths:
          description: The paths of a type that has no patterns.
          at: spec.rules[*].http.paths[*][?pathType=Prefix|Exact]
          listOf: ingressPath
        hosts: {at: "spec.rules[*].host", listOf: text}
        hostlessRules: {at: "spec.rules[*][?host=]", listOf: any}
        tlsHosts: {at: "spec.tls[*].hosts[*]", listOf: text}
        hasCertificate: {at: "spec.tls[*][?secretName!=].hosts[*]", type: exists}
        authType: {at: 'metadata.annotations["nginx.ingress.kubernetes.io/auth-type"]'}
        certificates: {at: "spec.tls[*]", listOf: certificate}
        hasAddress: {at: "status.loadBalancer.ingress[*]", type: exists}
    ingressPath:
      fields:
        text: {at: path}
        type: {at: pathType}
    httpRoute:
      kinds: [HTTPRoute.gateway.networking.k8s.io]
      fields:
        rules: {at: "spec.rules[*]", listOf: routeRule}
    routeRule:
      fields:
        matches: {listOf: routeMatch, default: [{}]}
        actions: {at: ["backendRefs[*]", "filters[*]"], listOf: any}
    routeMatch:
      fields:
        pathType: {at: path.type, default: PathPrefix}
        path: {at: path.value, default: /}
        methodAndHeaders: {at: [method, "headers[*]"], listOf: any}
        queryParams: {listOf: any}
    certificate:
      fields:
        secretName: {type: name}
    ingressClass: {kinds: [IngressClass], optional: [IngressClass]}
    secret: {kinds: [Secret]}
  relations:
    - {from: ingress.className, names: ingressClass}
    - {from: ingress.certificates.secretName, names: secret}

  functions:
    hasTls(host): host in ingress.tlsHosts || '*' + host.find(r'\..*') in ingress.tlsHosts
    nginxAnnotation(name): ingress.annotations[?('nginx.ingress.kubernetes.io/' + name)].orValue('')
    # A prefix's final slash is ignored.
    pathOf(m): "m.pathType == 'PathPrefix' && !m.path.endsWith('/') ? m.path + '/' : m.path"
    matchesOf(rule): rule.matches.map(m, [m.pathType, pathOf(m), m.methodAndHeaders, m.queryParams])

  variables:
    # Controllers have their own switches for patterns, and Azure's gateway takes a final star.
    takesPatterns: >-
      ingress.annotations.exists(key, value,
        value != 'false' && key.matches('regex|rewrite|path-type|pathmatcher|^appgw'))
      || ingress.classNames.exists(name, name != null && name.matches('azure.application-gateway'))
    # Some controllers pick a certificate by the names in it, so only a misspelling is a mistake.
    meantHosts: ingress.hosts.filter(host, isMisspelling(tlsHost, host) && !hasTls(host))
    # Other controllers' classes are called nginx too, so the name alone is not enough.
    controllers: >-
      known.where('IngressClass', '', 'metadata.name', (ingress.classNames + [''])[0])
      .map(class, class.spec.controller)
    isForIngressNginx: >-
      controllers != [] ? controllers[0].contains('ingress-nginx')
      : ingress.classNames.exists(name, name != null && name.contains('nginx'))
        && ingress.annotations.exists(key, key.startsWith('nginx.ingress.kubernetes.io/'))
    # A longer path wins wherever it stands, so the order decides only between equal matches.
    earlierRules: httpRoute.rules.slice(0, httpRoute.rules.indexOf(rule))
    winners: earlierRules.filter(other, sets.intersects(matchesOf(other), matchesOf(rule)))

  ruleDefaults: {evidence: docs, severity: warning}
  rules:
    - name: pattern-in-plain-path
      description: Warns about a wildcard or regular expression in a path of type Prefix or Exact.
      each: {path: ingress.plainPaths}
      when: path.text != null && path.text.matches(r'\*|\.\+|\(.*\|') && !takesPatterns
      warn: >-
        pathType ${path.type} has no patterns, so "${path.text}" does not match what it seems to.
        Write "${path.text.find(r'^([-/\w]|\.\w)*')}" with pathType Prefix, or use
        ImplementationSpecific and your controller's syntax.

    - name: misspelt-tls-host
      description: Warns about a TLS host in no rule, which is nearly a rule's host without TLS.
      each: {tlsHost: ingress.tlsHosts}
      when: >-
        !(tlsHost in ingress.hosts) && meantHosts != [] && !(tlsHost + meantHosts[0]).contains('*')
      warn: >-
        tls lists "${tlsHost}", but the rule is for "${meantHosts[0]}", so that host gets no
        certificate from this Ingress. Use the same name in both.

    - name: tls-without-host
      description: Warns about an Ingress for ingress-nginx that has TLS hosts, but none in a rule.
      evidence: source
      each: {rule: ingress.hostlessRules}
      when: ingress.hasCertificate && ingress.hosts == [] && isForIngressNginx
      warn: >-
        ingress-nginx serves a rule without a host with its default certificate, and not with the
        one for "${ingress.tlsHosts[0]}". Give the rule that host.

    # ingress-nginx takes a canary's authentication from the main Ingress.
    - name: auth-without-secret
      description: Warns about ingress-nginx's `auth-type` annotation without `auth-secret`.
      evidence: source
      each: {authType: ingress.authType}
      when: >-
        authType in ['basic', 'digest'] && nginxAnnotation('auth-secret') == ''
        && nginxAnnotation('canary') != 'true' && (ingress.classNames == [] || isForIngressNginx)
      warn: >-
        auth-type is ${authType} but no Secret with users is named, so ingress-nginx answers every
        request with 503. Add the annotation nginx.ingress.kubernetes.io/auth-secret, or remove
        auth-type.

    - name: shadowed-rule
      description: Warns about an HTTPRoute's rule whose matches are all those of earlier rules.
      match: {kinds: [HTTPRoute]}
      each: {rule: httpRoute.rules}
      when: >-
        winners.exists(other, other.actions != rule.actions)
        && sets.contains(winners.map(other, matchesOf(other)).flatten(), matchesOf(rule))
      warn: >-
        this rule gets no request: spec.rules[${httpRoute.rules.indexOf(winners[0])}] also matches
        ${rule.matches[0].pathType} "${rule.matches[0].path}", and the earlier rule wins. Give each
        its own match, or to share the requests, put both backends in one rule.

    - name: misspelt-class
      description: Warns about an IngressClass that is not there, while one of nearly that name is.
      each: {written: ingress.className}
      when: "!ingress.hasAddress"
      reference:
        to: {similar: ingress.ingressClasses()}
        effect: no controller serves this Ingress
        # A controller brings its own class, so an unused one among the files says little.
        unused: ""
        absent: unknown-class

    - name: misspelt-tls-secret
      description: >-
        Warns about a TLS Secret that is not among the files, while one with nearly that name is.
      match: {during: [check]}
      each: {tls: ingress.certificates}
      when: "!known.mayBeMade('Secret', missing.name)"
      reference:
        to: {similar: tls.secrets()}
        effect: visitors get the controller's own certificate
        candidate: "'tls.crt' in known.keys('Secret', similar.namespace, similar.name)"
