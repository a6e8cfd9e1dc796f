apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: network-policy-rules
  annotations: {trimtab.dev/subject: traffic}
spec:
  description: >-
    Warns about NetworkPolicy rules that are ignored or just miss their pods, and where a
    namespace's policies together cut pods off from DNS, or a Service off from all clients.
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
        writtenEgress: {at: "spec.egress[*]", listOf: any}
        writtenIngress: {at: "spec.ingress[*]", listOf: any}
        peers:
          description: The policy's own pods, and those at the other end of its rules.
          at: [spec, "spec.ingress[*].from[*]", "spec.egress[*].to[*]"]
          listOf: peer
    trafficRule:
      fields:
        ports: {listOf: policyPort}
        to: {listOf: peer}
    policyPort:
      fields:
        port: {type: port}
        endPort: {type: int}
        protocol: {default: TCP}
    peer:
      fields:
        podSelector: {type: selector}
        podLabels: {at: podSelector.matchLabels, type: labels}
        isAddress: {at: ipBlock, type: exists}
        isLocal: {at: "[?namespaceSelector=].podSelector", type: exists}
        namespace: {at: 'namespaceSelector.matchLabels["kubernetes.io/metadata.name"]', type: name}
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
    lists(policy, direction): policy.types == [] || direction in policy.types
    # A rule that allows everything loses nothing by being ignored.
    restricts(rules): rules != [] && !({} in rules)
    # Pods also get labels that their template lacks, so a policy that selects no template may be
    # for them. A null is a placeholder.
    mayAlsoSelect(policy): >-
      policy.podSelector == null || policy.podLabels.all(key, value,
        !(key in workload.podLabels) || workload.podLabels[key] == value)
      && policy.workloads() == []

    isFor(allowed, protocol): allowed.protocol == protocol || isPlaceholder(allowed.protocol)
    # DNS pods listen on 53, or on a port such as 1053 or OpenShift's 5353.
    isDnsPort(allowed): >-
      isFor(allowed, 'UDP') && (type(allowed.port) != int || allowed.endPort != 0
        || allowed.port == 0 || allowed.port % 100 == 53)
    # Any address may be a resolver's, and any namespace that is not named may be that of DNS.
    mayHaveDns(namespace): namespace in ['', null] || namespace.matches('kube-system|dns')
    # Testing for UDP, or a rule without ports, first spares most policies of a namespace the loops.
    allowsDns(policy): >-
      (policy.hasUdpPort || size(policy.firstPorts) < size(policy.egress))
      && lists(policy, 'Egress') && policy.egress.exists(rule,
        (rule.ports == [] || rule.ports.exists(allowed, isDnsPort(allowed)))
        && (rule.to == [] || rule.to.exists(to, to.isLocal ? mayHaveDns(policy.namespace)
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
    # A name that no container has is left to service-target-ports.
    targetsOf(port): >-
      type(port.target) == int ? [port.target]
      : workload.ports.filter(own, own.name == port.target).map(own, own.number)
    isClosed(port): >-
      targetsOf(port) != [] && !isPlaceholder(port.protocol) && targetsOf(port).all(number,
        number != null && !allowedPorts.exists(allowed, isFor(allowed, port.protocol)
          && (allowed.port in params.meshPorts || admits(allowed, number))))

  variables:
    ignoredType: >-
      !lists(networkPolicy, 'Egress') && restricts(networkPolicy.writtenEgress) ? 'Egress'
      : !lists(networkPolicy, 'Ingress') && restricts(networkPolicy.writtenIngress) ? 'Ingress' : ''
    # These lookups are API calls that need rights of their own, so each rule makes them last.
    hasPluginPolicies: >-
      params.pluginKinds.exists(kind, known.names(kind, request.namespace) != [])
      || params.clusterPluginKinds.exists(kind, known.names(kind, '') != [])
    hasKnownLabels: workload.podLabels.all(key, value, value != null)
    seesAllPolicies: known.isComplete('NetworkPolicy')

    egress: "lists(networkPolicy, 'Egress') ? networkPolicy.egress : []"
    egressPorts: egress.map(rule, rule.ports).flatten()
    hasOnlyTcp53: >-
      egressPorts.exists(allowed, allowed.port == 53) && !egressPorts.exists(one, isDnsPort(one))
    # Pods that may reach only blocks of addresses need no names.
    needsNames: egress.exists(rule, rule.to == [] || rule.to.exists(to, !to.isAddress))
    namespaceAllowsDns: (networkPolicy.others() + [networkPolicy]).exists(one, allowsDns(one))
    # Some network plugins always let a pod reach its own node, and so a DNS cache there.
    hasNodeLocalDns: >-
      known.answers('DaemonSet', 'kube-system')
      && known.names('DaemonSet', 'kube-system').exists(name, name.matches('node-?local-?dns'))
      && cluster.mayRead('DaemonSet', 'kube-system')
    selected: networkPolicy.workloads()
    needsDnsRule: seesAllPolicies && needsNames && !allowsDns(networkPolicy) && !hasNodeLocalDns

    isolating: workload.networkPolicies().filter(policy, lists(policy, 'Ingress'))
    ingressRules: isolating.map(policy, policy.ingress).flatten()
    allowedPorts: ingressRules.map(rule, rule.ports).flatten()
    isRestricted: >-
      isolating != [] && ingressRules.all(rule, rule.ports != []) && !workload.hostNetwork
      && !(workload.kind in ['Job', 'CronJob']) && hasKnownLabels
    mayBeOpened: >-
      workload.allPolicies().exists(policy, policy.ingress != [] && mayAlsoSelect(policy))
    # The clients of a headless Service connect to the pods themselves, on any port.
    confusedPorts: >-
      service.isHeadless ? [] : service.ports.filter(port, isClosed(port)
        && allowedPorts.exists(one, one.port == port.number && one.protocol == port.protocol)
        && !workload.ports.exists(own, own.number == port.number)
        && !service.ports.exists(other, other.target == port.number))

  ruleDefaults: {evidence: docs}
  rules:
    - name: type-not-listed
      description: Warns about `egress` or `ingress` rules whose type is left out of `policyTypes`.
      match: {kinds: [NetworkPolicy]}
      when: ignoredType != ''
      warn: >-
        policyTypes lacks ${ignoredType}, so the ${ignoredType.lowerAscii()} rules are ignored: they
        neither allow nor restrict anything. Add ${ignoredType} to policyTypes, or remove the rules.

    - name: dns-over-tcp-only
      description: >-
        Warns about port 53 allowed for TCP alone, where no policy in the namespace allows UDP.
      match: {kinds: [NetworkPolicy]}
      when: hasOnlyTcp53 && !namespaceAllowsDns && !hasPluginPolicies
      warn: >-
        port 53 is allowed only for TCP, the default protocol, but name lookups use UDP, so they
        time out. Add {port: 53, protocol: UDP}.

    # An operator's pods have no workload, so this rule needs none.
    - name: no-dns
      description: >-
        In a cluster at rest or with `--complete`, warns about egress rules where no policy in the
        namespace allows DNS.
      match: {kinds: [NetworkPolicy], during: [check, audit]}
      when: >-
        needsDnsRule && !hasOnlyTcp53
        && (selected == [] || !hasDns(selected[0]) && selected.exists(pods, usesClusterDns(pods)))
        && !namespaceAllowsDns && !hasPluginPolicies
      warn: >-
        no NetworkPolicy in this namespace allows DNS, so these pods cannot look up the names of
        what they may reach. Add an egress rule for port 53, over UDP and TCP, that reaches the
        namespace of the DNS pods.

    - name: dns-for-other-pods
      description: >-
        In a cluster at rest or with `--complete`, warns about a workload whose egress is limited,
        and that the policies for DNS leave out.
      match: &atRest {during: [check, audit]}
      any: {networkPolicy: workload.networkPolicies()}
      when: >-
        needsDnsRule && usesClusterDns(workload) && hasKnownLabels && !hasDns(workload)
        && !networkPolicy.others().exists(policy, mayAlsoSelect(policy) && allowsDns(policy))
        && namespaceAllowsDns && !hasPluginPolicies
      warn: >-
        ${networkPolicy.title} limits where these pods may connect, and no policy that allows DNS
        selects them, so they cannot look up names. Allow them port 53, over UDP and TCP.

    # Policies often list a workload under both its old and its new labels.
    - name: selector-misses
      description: >-
        Warns about a `podSelector`, the policy's own or a peer's, that matches no pods, and nearly
        those of one workload.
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

    - name: service-port-for-pod-port
      description: Warns where policies allow a Service's `port`, and not its `targetPort`.
      match: *atRest
      any: {workload: service.workloads()}
      when: isRestricted && confusedPorts != [] && !mayBeOpened && !hasPluginPolicies
      warn: >-
        NetworkPolicy "${isolating.filter(policy, policy.ingress.exists(rule,
        rule.ports.exists(allowed, allowed.port == confusedPorts[0].number)))[0].name}" allows port
        ${confusedPorts[0].number}, which is this Service's, but connections reach the pods of
        ${workload.title} on ${confusedPorts[0].target}, and are dropped. Allow that port instead.

    # One closed port beside open ones is often meant, as for metrics or administration.
    - name: service-unreachable
      description: >-
        In a cluster at rest or with `--complete`, warns where policies allow none of a Service's
        ports.
      match: *atRest
      any: {workload: service.workloads()}
      when: >-
        seesAllPolicies && isRestricted && service.ports != [] && confusedPorts == []
        && (!service.isHeadless || ingressRules == []) && service.ports.all(port, isClosed(port))
        && !mayBeOpened && !hasPluginPolicies
      warn: >-
        NetworkPolicy "${isolating[0].name}" isolates the pods of ${workload.title}, and no policy
        allows their port ${service.ports.map(port, string(port.target)).join(' or ')}, so other
        pods cannot reach them through this Service. Add an ingress rule for its clients.
