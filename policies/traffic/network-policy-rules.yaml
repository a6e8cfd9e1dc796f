apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: network-policy-rules
  annotations: {trimtab.dev/subject: traffic}
spec:
  description: >-
    Warns about NetworkPolicy rules that are ignored or just miss their pods. In a cluster at rest
    or with `--complete`, also warns where a namespace's policies together cut pods off from DNS or
    from a server that lets them in, or a Service off from all clients.
  match: {kinds: [NetworkPolicy, Service, Workload]}
  imports: [labels]
  params:
    meshPorts: [4143, 15008, 20000]
    pluginKinds: [ApplicationNetworkPolicy.networking.k8s.aws, CiliumNetworkPolicy.cilium.io,
      NetworkPolicy.crd.antrea.io, NetworkPolicy.crd.projectcalico.org,
      NetworkPolicy.projectcalico.org]
    clusterPluginKinds: [AdminNetworkPolicy.policy.networking.k8s.io,
      CiliumClusterwideNetworkPolicy.cilium.io, ClusterNetworkPolicy.crd.antrea.io,
      ClusterNetworkPolicy.networking.k8s.aws, ClusterNetworkPolicy.policy.networking.k8s.io,
      GlobalNetworkPolicy.crd.projectcalico.org, GlobalNetworkPolicy.projectcalico.org]
  paramInfo:
    meshPorts:
      type: list
      description: Ports through which a mesh, such as Linkerd, Istio or Consul, tunnels all others.
    pluginKinds:
      type: list
      description: >-
        Network plugins' own kinds of namespaced policy. One such object may allow anything in its
        namespace, so nothing there is reported as cut off.
    clusterPluginKinds:
      type: list
      description: Their cluster-wide kinds. One such object has that effect in every namespace.
  views:
    networkPolicy:
      kinds: [NetworkPolicy]
      optional: [NetworkPolicy]
      fields:
        podSelector: {at: spec.podSelector, type: selector}
        podLabels: {at: spec.podSelector.matchLabels, type: labels}
        types: {at: "spec.policyTypes[*]", listOf: text}
        egress: {at: "spec.egress[*]", listOf: trafficRule}
        hasUdpPort: {at: "spec.egress[*].ports[*][?protocol!=TCP|]", type: exists}
        firstPorts: {at: "spec.egress[*].ports[0]", listOf: any}
        ingress: {at: "spec.ingress[*]", listOf: trafficRule}
        # These are the policy's own pods, and those at the other end of its rules.
        peers: {at: [spec, "spec.ingress[*].from[*]", "spec.egress[*].to[*]"], listOf: peer}
    trafficRule:
      fields:
        ports: {listOf: policyPort}
        peers: {at: ["from[*]", "to[*]"], listOf: peer}
    policyPort:
      fields:
        port: {type: port}
        endPort: {type: int}
        protocol: {default: TCP}
    peer:
      fields:
        podSelector: {type: selector}
        podLabels: {at: podSelector.matchLabels, type: labels}
        isAddress: {at: "ipBlock[?cidr!=0.0.0.0/0|::/0]", type: exists}
        isLocal: {at: "[?namespaceSelector=].podSelector", type: exists}
        namespace: {at: 'namespaceSelector.matchLabels["kubernetes.io/metadata.name"]', type: name}
        nameLabel: {at: namespaceSelector.matchLabels.name, type: name}
    workload:
      fields:
        hasOwnResolver:
          at: [podSpec.dnsConfig.nameservers, "podSpec.dnsConfig.options[*][?name=use-vc]"]
          type: exists
  relations:
    - {from: networkPolicy.podSelector, selects: workload.podLabels}
    - {from: networkPolicy.peers.podSelector, selects: workload.podLabels, namespace: namespace}
    - {from: service.selector, selects: workload.podLabels}
    - {from: networkPolicy, covers: networkPolicy, forward: others, reverse: otherPolicies}
    - {from: networkPolicy, covers: workload, forward: allWorkloads, reverse: allPolicies}

  functions:
    lists(policy, direction): >-
      policy.types != [] ? direction in policy.types : direction == 'Ingress' || policy.egress != []
    # A rule that allows everything loses nothing by being ignored.
    restricts(rules): rules != [] && rules.all(rule, rule.ports != [] || rule.peers != [])
    # Pods also get labels that their template lacks, so a policy or peer that selects no template
    # may be for them. A null is a placeholder.
    mayAlsoSelect(source, pods): >-
      source.podSelector == null || source.podLabels.all(key, value,
        !(key in pods.podLabels) || pods.podLabels[key] == value) && source.workloads() == []

    isFor(allowed, protocol): allowed.protocol == protocol || isPlaceholder(allowed.protocol)
    # DNS pods listen on 53, or on a port such as 1053 or OpenShift's 5353.
    isDnsPort(allowed): >-
      isFor(allowed, 'UDP') && (type(allowed.port) != int || allowed.endPort != 0
        || allowed.port == 0 || allowed.port % 100 == 53)
    # Any address may be a resolver's, and any namespace that is not named may be that of DNS.
    mayHaveDns(name): name in ['', null] || name.matches('kube-system|^(kube-|openshift-|core)?dns')
    # Testing for UDP, or a rule without ports, first spares most policies of a namespace the loops.
    allowsDns(policy): >-
      (policy.hasUdpPort || size(policy.firstPorts) < size(policy.egress))
      && lists(policy, 'Egress') && policy.egress.exists(rule,
        (rule.ports == [] || rule.ports.exists(allowed, isDnsPort(allowed)))
        && (rule.peers == [] || rule.peers.exists(to, to.isLocal ? mayHaveDns(policy.namespace)
          : rule.ports != [] || mayHaveDns(to.namespace))))
    hasDns(pods): pods.networkPolicies().exists(policy, allowsDns(policy))
    # NetworkPolicies do not hold for pods on the host's network.
    usesClusterDns(pods): >-
      !pods.hostNetwork && pods.dnsPolicy.startsWith('ClusterFirst') && !pods.hasOwnResolver

    # A name that the template lacks may be that of an injected sidecar's port.
    admits(allowed, number): >-
      allowed.port in [0, null, number] || allowed.endPort == null || (type(allowed.port) == string
        ? workload.ports.all(own, own.number != number || own.name in [allowed.port, null])
        : allowed.port < number && number <= allowed.endPort)
    opens(rule, number, protocol): >-
      rule.ports == [] || rule.ports.exists(allowed, isFor(allowed, protocol)
        && (allowed.port in params.meshPorts || admits(allowed, number)))
    # A name that no container has is left to service-target-ports.
    targetsOf(port): >-
      type(port.target) == int ? [port.target]
      : workload.ports.filter(own, own.name == port.target).map(own, own.number)
    isClosedBy(rules, port): >-
      targetsOf(port) != [] && !isPlaceholder(port.protocol) && targetsOf(port).all(number,
        number != null && !rules.exists(rule, opens(rule, number, port.protocol)))
    closeService(rules): service.ports.all(port, isClosedBy(rules, port))
    hasNumberOf(rule, port): rule.ports.exists(p, p.port == port.number && isFor(p, port.protocol))
    opensWorkload(rule): workload.ports.exists(own, opens(rule, own.number, own.protocol))
    letsOutToWorkload(policy): >-
      policy.egress.exists(out, opensWorkload(out) && (out.peers == [] || out.peers.exists(to,
        !to.isLocal ? to.namespace in ['', null, workload.namespace]
        : matchesSelector(to.podSelector, workload.podLabels) || mayAlsoSelect(to, workload))))

  variables:
    ignoredType: >-
      !lists(networkPolicy, 'Egress') && restricts(networkPolicy.egress) ? 'Egress'
      : !lists(networkPolicy, 'Ingress') && restricts(networkPolicy.ingress) ? 'Ingress' : ''
    # These lookups are API calls that need rights of their own, so each rule makes them last.
    hasPluginPolicies: >-
      params.pluginKinds.exists(kind, known.names(kind, request.namespace) != [])
      || params.clusterPluginKinds.exists(kind, known.names(kind, '') != [])
    hasKnownLabels: workload.podLabels.all(key, value, value != null)
    seesAllPolicies: known.isComplete('NetworkPolicy')

    egress: "lists(networkPolicy, 'Egress') ? networkPolicy.egress : []"
    egressPorts: egress.map(rule, rule.ports).flatten()
    hasOnlyTcp53: egressPorts.exists(p, p.port == 53) && !egressPorts.exists(p, isDnsPort(p))
    # Pods that may reach only certain blocks of addresses need no names.
    needsNames: egress.exists(rule, rule.peers == [] || rule.peers.exists(to, !to.isAddress))
    namespaceAllowsDns: (networkPolicy.others() + [networkPolicy]).exists(one, allowsDns(one))
    # Some network plugins always let a pod reach its own node, and so a DNS cache there.
    hasNodeLocalDns: >-
      known.answers('DaemonSet', 'kube-system')
      && known.names('DaemonSet', 'kube-system').exists(name, name.matches('node-?local-?dns'))
      && cluster.mayRead('DaemonSet', 'kube-system')
    selected: networkPolicy.workloads()
    selectsDnsUsers: selected == [] || selected.exists(pods, usesClusterDns(pods))
    needsDnsRule: seesAllPolicies && needsNames && !allowsDns(networkPolicy) && !hasNodeLocalDns

    isolating: workload.networkPolicies().filter(policy, lists(policy, 'Ingress'))
    ingressRules: isolating.map(policy, policy.ingress).flatten()
    isRestricted: >-
      isolating != [] && !workload.hostNetwork && !workload.isIdle && hasKnownLabels
      && !(workload.kind in ['Job', 'CronJob'])
    mayBeOpened: >-
      workload.allPolicies().exists(one, mayAlsoSelect(one, workload) && !closeService(one.ingress))
    # The clients of a headless Service connect to the pods themselves, on any port.
    confusedPorts: >-
      service.isHeadless ? [] : service.ports.filter(port, isClosedBy(ingressRules, port)
        && ingressRules.exists(rule, hasNumberOf(rule, port))
        && !workload.ports.exists(own, own.number == port.number)
        && !service.ports.exists(other, other.target == port.number))
    client: peer.workloads()[0]
    clientPolicies: client.networkPolicies().filter(policy, lists(policy, 'Egress'))

  ruleDefaults: {evidence: docs, severity: warning}
  rules:
    - name: type-not-listed
      description: Warns about `egress` or `ingress` rules whose type is left out of `policyTypes`.
      match: {kinds: [NetworkPolicy]}
      when: ignoredType != ''
      warn: >-
        policyTypes lacks ${ignoredType}, so the ${ignoredType.lowerAscii()} rules are ignored: they
        neither allow nor restrict anything. Add ${ignoredType} to policyTypes, or remove the rules.

    - name: dns-over-tcp-only
      description: Warns about port 53 allowed for TCP alone, where no policy allows it for UDP.
      match: {kinds: [NetworkPolicy]}
      when: hasOnlyTcp53 && !namespaceAllowsDns && selectsDnsUsers && !hasPluginPolicies
      warn: >-
        port 53 is allowed only for TCP, the default protocol, but name lookups use UDP, so they
        time out. Add {port: 53, protocol: UDP}.

    # An operator's pods have no workload, so this rule needs none.
    - name: no-dns
      description: Warns about egress rules where no policy in the namespace allows DNS.
      match: {kinds: [NetworkPolicy], during: [check, audit]}
      when: >-
        needsDnsRule && !hasOnlyTcp53 && (selected == [] || !hasDns(selected[0])) && selectsDnsUsers
        && !namespaceAllowsDns && !hasPluginPolicies
      warn: >-
        no NetworkPolicy in this namespace allows DNS, so these pods cannot look up the names of
        what they may reach. Allow egress to port 53, over UDP and TCP, with a namespaceSelector for
        the DNS pods' namespace.

    - name: dns-for-other-pods
      description: Warns about a workload with limited egress that the policies for DNS leave out.
      match: &atRest {during: [check, audit]}
      any: {networkPolicy: workload.networkPolicies()}
      when: >-
        needsDnsRule && usesClusterDns(workload) && hasKnownLabels && !hasDns(workload)
        && !networkPolicy.others().exists(one, mayAlsoSelect(one, workload) && allowsDns(one))
        && namespaceAllowsDns && !hasPluginPolicies
      warn: >-
        ${networkPolicy.title} limits where these pods may connect, and no policy that allows DNS
        selects them, so they cannot look up names. Allow them port 53, over UDP and TCP.

    # Policies often list a workload under both its old and its new labels.
    - name: selector-misses
      description: Warns about a policy's or a peer's `podSelector` that just misses a workload.
      match: *atRest
      each: {peer: networkPolicy.peers, selector: peer.podSelector}
      any: {workload: peer.nearWorkloads()}
      when: >-
        (peer.isLocal || peer.namespace != '') && missesBySlip(peer.podLabels, workload.podLabels)
        && !networkPolicy.peers.exists(other,
          other.field == peer.field && matchesSelector(other.podSelector, workload.podLabels))
        && cluster.mayRead('Pod', workload.namespace) && (request.during != 'audit'
          || cluster.matching('Pod', workload.namespace, selector) == [])
      warn: >-
        no pods have the labels ${showLabels(peer.podLabels, peer.podLabels)}, so this
        ${peer.field == 'spec' ? 'policy does not apply to' : 'rule does not allow'} those of
        ${workload.title}, which have ${showLabels(workload.podLabels, workload.podLabels)}. Correct
        the selector.

    - name: namespace-lacks-label
      description: Warns about a peer that selects a namespace by a label `name` which it lacks.
      match: *atRest
      each: {peer: networkPolicy.peers, name: peer.nameLabel}
      when: >-
        name != null && cluster.mayRead('Namespace', '') && known.has('Namespace', '', name)
        && known.matching('Namespace', '', {'name': name}) == []
        && !networkPolicy.peers.exists(other, other.field == peer.field && other.namespace == name)
      warn: >-
        Namespace "${name}" has no label name=${name}, so this peer allows nothing. Select it by
        kubernetes.io/metadata.name, which every namespace has.

    # A selector of several workloads is often wider than the connections that are meant.
    - name: client-cannot-connect
      description: Warns about a client that an ingress rule lets in, and no egress rule lets out.
      match: *atRest
      each: {rule: networkPolicy.ingress, peer: rule.peers}
      any: {workload: networkPolicy.workloads()}
      when: >-
        seesAllPolicies && peer.isLocal && peer.podLabels.exists(key, namesAnApp(key))
        && size(selected) == 1 && size(peer.workloads()) == 1 && client.name != workload.name
        && isRestricted && opensWorkload(rule) && clientPolicies != [] && !client.hostNetwork
        && !clientPolicies.exists(one, letsOutToWorkload(one))
        && !networkPolicy.others().exists(one, mayAlsoSelect(one, client) && letsOutToWorkload(one))
        && !hasPluginPolicies
      warn: >-
        this rule lets ${client.title} in, but NetworkPolicy "${clientPolicies[0].name}" limits its
        egress, and no policy lets it out to the pods of ${workload.title} on their own port
        ${workload.ports.map(own, string(own.number)).join(' or ')}. Add an egress rule for that.

    - name: service-port-for-pod-port
      description: Warns where policies allow a Service's `port`, and not its `targetPort`.
      match: *atRest
      any: {workload: service.workloads()}
      when: isRestricted && confusedPorts != [] && !mayBeOpened && !hasPluginPolicies
      warn: >-
        NetworkPolicy "${isolating.filter(policy, policy.ingress.exists(rule,
        hasNumberOf(rule, confusedPorts[0])))[0].name}" allows port ${confusedPorts[0].number},
        which is this Service's, but connections reach the pods of ${workload.title} on port
        ${targetsOf(confusedPorts[0])[0]}, and are dropped. Allow that port instead.

    # One closed port beside open ones is often meant, as for metrics or administration.
    - name: service-unreachable
      description: Warns where policies allow none of a Service's ports.
      match: *atRest
      any: {workload: service.workloads()}
      when: >-
        seesAllPolicies && isRestricted && service.ports != [] && confusedPorts == []
        && (!service.isHeadless || ingressRules == []) && closeService(ingressRules)
        && !mayBeOpened && !hasPluginPolicies
      warn: >-
        NetworkPolicy "${isolating[0].name}"${isolating[0].types == [] && ingressRules == []
        ? ', having no policyTypes,' : ''} limits ingress to the pods of ${workload.title}, and no
        policy allows their own port ${service.ports.map(port, string(targetsOf(port)[0]) + '/' +
        port.protocol).join(' or ')}, so no pod can use this Service. Allow ingress from clients.
