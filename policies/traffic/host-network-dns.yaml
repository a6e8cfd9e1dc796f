apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: host-network-dns
  annotations: {trimtab.dev/subject: traffic}
spec:
  description: >-
    Warns about a pod on the host's network that is given a Service's name. Such a pod asks the
    node's resolver, which does not know the cluster's names.
  match: {kinds: [Workload], skipGenerated: true}
  views:
    workload:
      fields:
        hostNetworkContainers:
          description: The containers and init containers, if the pod is on the host's network.
          at:
            - podSpec[?hostNetwork=true].containers[*]
            - podSpec[?hostNetwork=true].initContainers[*]
          listOf: container
        hasNameServers: {at: podSpec.dnsConfig.nameservers, type: exists}
        aliases: {at: "podSpec.hostAliases[*].hostnames[*]", listOf: text}

  variables:
    addresses: >-
      container.texts.filter(text, text != null).join(' ')
      .findAll(r'[-a-z0-9]+\.[-a-z0-9]+\.svc(\.cluster\.local\.?)?(:[0-9]|/)')
    # The API server's own name is left out, as it is often a token's audience or a certificate's
    # subject.
    hosts: >-
      addresses.map(address, address.find('^[^:/]+'))
      .filter(host, !host.startsWith('kubernetes.default.') && !(host in workload.aliases))

  rules:
    - name: cluster-name
      description: >-
        Warns about an address in `.svc` in the command or variables, unless the pod uses the
        cluster's DNS.
      evidence: docs
      severity: warning
      each: {container: workload.hostNetworkContainers}
      when: workload.dnsPolicy == 'ClusterFirst' && !workload.hasNameServers && hosts != []
      warn: >-
        container "${container.name}" is given the address ${hosts[0]}, but with hostNetwork it uses
        the node's DNS, which does not know Services. Set dnsPolicy: ClusterFirstWithHostNet.
