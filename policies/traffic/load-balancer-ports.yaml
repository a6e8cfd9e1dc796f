apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: load-balancer-ports
  annotations: {trimtab.dev/subject: traffic}
spec:
  description: >-
    Warns about a LoadBalancer Service whose port another one holds, where ServiceLB serves them, as
    on k3s. It binds each port on the nodes themselves, so the second Service stays Pending.
  match: {kinds: [Service]}
  params:
    revealNamespace: true
  paramInfo:
    revealNamespace:
      type: boolean
      description: Name the Service that holds the port, to a requester who may read it.
  lookups: [{kind: Node}, {kind: Service}]
  views:
    service:
      fields:
        boundPorts:
          description: The ports that ServiceLB binds. It leaves a Service with a class to others.
          at: spec[?type=LoadBalancer][?loadBalancerClass=].ports[*]
          listOf: servicePort
        pool: {at: 'metadata.labels["svccontroller.k3s.cattle.io/lbpool"]'}
        hasAddress: {at: "status.loadBalancer.ingress[*]", type: exists}

  # No relation joins two Services by their type, so these functions take a Service as it is stored.
  functions:
    bindsPort(other): >-
      !has(other.spec.loadBalancerClass) && has(other.spec.ports) && other.spec.ports.exists(own,
        own.?port == optional.of(port.number) && own.?protocol.orValue('TCP') == port.protocol)
    sharesNodes(other): >-
      other.metadata.?labels[?'svccontroller.k3s.cattle.io/lbpool'].orValue('')
      in ['', service.pool]
    # An address that is no node's shows that ServiceLB is off, and that another controller, such as
    # MetalLB, is at work.
    hasNodeAddress(other): >-
      other.?status.?loadBalancer.?ingress.hasValue() && other.status.loadBalancer.ingress.exists(
        address, has(address.ip) && (nodeAddresses == [] || address.ip in nodeAddresses))
    qualifiedName(metadata): metadata.namespace + '/' + metadata.name

  variables:
    hasServiceLB: >-
      sets.intersects(known.labelValues('Node', 'node.kubernetes.io/instance-type'),
        ['k3s', 'rke2'])
    nodeAddresses: known.values('Node', 'status.addresses[*].address')
    isAddedPort: >-
      oldService != null
      && !oldService.ports.exists(old, old.number == port.number && old.protocol == port.protocol)
    holders: >-
      known.where('Service', '', 'spec.type', 'LoadBalancer').filter(other,
        bindsPort(other) && sharesNodes(other) && hasNodeAddress(other)
        && qualifiedName(other.metadata) != service.namespace + '/' + service.name
        && cluster.mayRead('Service', other.metadata.namespace))

  rules:
    # Two Services that both have addresses have shared out the nodes.
    - name: port-taken
      description: Warns about a port that another LoadBalancer Service already binds on the nodes.
      evidence: source
      severity: warning
      each: {port: service.boundPorts}
      when: hasServiceLB && (!service.hasAddress || isAddedPort) && holders != []
      warn: >-
        ServiceLB binds ${port.protocol} port ${port.number} on the nodes for
        ${params.revealNamespace ? 'Service "' + qualifiedName(holders[0].metadata) + '"'
        : 'another Service'} already, so this one gets no address for it. Use another port, or an
        Ingress in place of a LoadBalancer.
