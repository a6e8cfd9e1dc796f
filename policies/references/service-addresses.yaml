apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: service-addresses
  annotations:
    trimtab.dev/subject: references
    trimtab.dev/known-fields: >-
      fullName, urlName, urlPort, domain, flag, bare, bareName, barePort, bareDomain
spec:
  description: >-
    Warns where a webhook, an APIService, or a container's variable or argument names a Service or
    a port that is not there. Every call to that address fails.
  match:
    kinds: &kinds
      [Workload, APIService, MutatingWebhookConfiguration, ValidatingWebhookConfiguration]
    during: [check, audit]
    skipGenerated: true

  views:
    caller:
      kinds: *kinds
      fields:
        backends: {at: ["webhooks[*].clientConfig.service", spec.service], listOf: backend}
        addresses:
          description: Addresses such as cart.shop.svc, http://cart and cart.shop:7070, in order.
          listOf: address
          at:
            - podSpec.containers[*].env[*].value
            - podSpec.containers[*].args[*]
            - podSpec.containers[*].command[*]
            - podSpec.initContainers[*].env[*].value
            - podSpec.initContainers[*].args[*]
            - podSpec.initContainers[*].command[*]
          # The first choice passes over a URL in which part of a password could be read as a host.
          find: "[a-z]+://\\S*[,;/\"']\\S*@\\S*|(?:\
            (?:^|[\\s,=@/\"'.])(?P<fullName>[a-z][-a-z0-9]*)\\.(?P<namespace>[-a-z0-9]+)\\.svc\
            (?:\\.cluster\\.local\\.?)?(?::(?P<port>\\d+))?\
            |(?:https?|grpc|tcp|redis|amqp|nats|mongodb|mysql|postgres(?:ql)?)://(?:[^\\s/@]*@)?\
            (?P<urlName>[a-z][-a-z0-9]*)(?:\\.(?P<domain>[-a-z0-9]+))?(?::(?P<urlPort>\\d+))?\
            |^(?:--(?P<flag>[-.\\w]+)=)?(?P<bare>(?P<bareName>[a-z][-a-z0-9]*)\
            (?:\\.(?P<bareDomain>[-a-z0-9]+))?:(?P<barePort>80|\\d{3,5}))\
            )(?:$|[\\s,;/\"'])"
        hosts:
          description: Variables such as DB_HOST, whose value is often a Service's bare name.
          at: podSpec.containers[*].env[*][?name~_HOST]
          listOf: address
        settings: {at: ["podSpec.containers[*].env[*]", "podSpec.initContainers[*].env[*]"],
                   listOf: setting}
        aliases: {at: ["podSpec.hostAliases[*].hostnames[*]", podSpec.hostname], listOf: text}
        hasOwnSearchPath:
          at: ["podSpec.dnsConfig.searches[*]", "podSpec[?dnsPolicy=Default|None]",
               "podSpec[?hostNetwork=true][?dnsPolicy!=ClusterFirstWithHostNet]"]
          type: exists
    setting:
      fields: {name: {}, value: {}}
    backend:
      fields: {name: {type: name}, namespace: {type: name}, port: {type: int, default: 443}}
    address:
      fields:
        name: {at: [fullName, urlName, bareName, value], type: name}
        namespace: {at: [namespace, domain, bareDomain]}
        isFull: {at: namespace, type: exists}
        port: {at: [port, urlPort, barePort]}
        bare: {description: The text of an address that has no scheme and no `.svc`.}
        flag: {}
  relations:
    - {from: caller.backends.name, names: service, namespace: namespace}
    - {from: caller.addresses.name, names: service, namespace: namespace}
    - {from: caller.hosts.name, names: service, namespace: namespace}

  functions:
    # A headless Service leads to every port of its pods. A null is a placeholder.
    offers(wanted): >-
      wanted in ['', null] || service.isHeadless || service.ports == []
      || service.ports.exists(own, own.number == null || string(own.number) == string(wanted))
    lacks(wanted): "!offers(wanted) && cluster.mayRead('Service', service.namespace)"

  variables:
    flagOrVariable: >-
      (address.flag + caller.settings.map(one, one.name != null && one.value != null
        && one.value.startsWith(address.bare), one.name).join(' ')).lowerAscii()
    # Only its flag or variable tells the address redis:6379 from an image, a user or a password.
    # Without either, the number must be no usual user ID.
    looksLikeAddress: >-
      address.bare == '' ? true
      : flagOrVariable == '' ? !address.port.matches('^(999|100.+|1234.*|6553.)$')
      : !flagOrVariable.matches('image|pass|secret|token|cred|user$|owner|run.?as')
        && (flagOrVariable.matches('addr|host|ur[il]|endpoint|serv|broker|backend|upstream|api|^to')
          || shareAWord(flagOrVariable, address.name))
    # These are names of the platform, of the pod, or of a StatefulSet's pod, or are plain words.
    isOtherName: >-
      address.name in caller.aliases || address.name.matches(
        '^(localhost|kubernetes|kube-dns|openshift|metadata|true|false|none|auto|any|all|com)$')
      || !address.isFull && address.name.matches('-[0-9]+$') && known.has('StatefulSet',
        caller.namespace, address.name.substring(0, address.name.lastIndexOf('-')))
    # In "example.com", the second word is no namespace.
    namesService: >-
      !(address.name in ['', null]) && !isOtherName && looksLikeAddress
      && (address.isFull || !caller.hasOwnSearchPath && (address.namespace == ''
        || cluster.mayRead('Service', address.namespace)
          && (address.misplacedServices() != [] && address.port != ''
            || known.names('Service', address.namespace) != [])))
    ports: service.ports.map(own, own.number)

  ruleDefaults: {evidence: docs, severity: warning}
  rules:
    - name: misspelt-backend
      description: Warns about a webhook's or API's Service whose name is nearly that of one.
      each: {backend: caller.backends}
      when: "!(backend.namespace in ['', null])"
      reference:
        to: {service: backend.services()}
        effect: the API server's calls to it fail
        candidate: offers(backend.port)

    - name: unknown-backend-port
      description: Warns about a webhook's or API's port that its Service lacks.
      each: {backend: caller.backends}
      any: {service: backend.services()}
      when: lacks(backend.port)
      warn: >-
        ${service.title} has no port ${backend.port}, so the API server's calls to it fail. Use one
        of its ports (${ports}).

    - &address
      name: misspelt-address
      description: Warns about an address of no Service, while one has nearly that name.
      match: {kinds: [Workload]}
      each: {address: caller.addresses}
      when: namesService
      reference:
        to: {service: address.services()}
        effect: this address does not resolve
        # A node's search domains may lead a short name to a host outside the cluster, and a name
        # such as web.dev may be on the internet.
        required: >-
          address.isFull || request.during == 'check'
          && (address.port != '' || !(address.namespace in ['ai', 'app', 'cloud', 'dev', 'io']))
        # Many Services are named only where Trimtab does not look, so the names must be related.
        # A Service that the pod calls as well is a sibling.
        candidate: >-
          offers(address.port) && (isMisspelling(address.name, service.name)
            || shareAWord(address.name, service.name)
              && !caller.addresses.exists(other, other.name == service.name))

    - <<: *address
      each: {address: caller.hosts}
      when: >-
        item.name.endsWith('_HOST') && !item.name.matches('ALLOWED|BIND|LISTEN|PUBLIC|VIRTUAL')
        && namesService && address.name.matches('^[a-z][^.]*$')

    - name: unknown-address-port
      description: Warns about an address with a port that its Service lacks.
      match: {kinds: [Workload]}
      each: {address: caller.addresses}
      any: {service: address.services()}
      when: namesService && lacks(address.port)
      warn: >-
        ${service.title} has no port ${address.port}, so connections to this address fail. Use one
        of its ports (${ports}).
