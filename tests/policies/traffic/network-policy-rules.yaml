apiVersion: trimtab.dev/v1alpha1
kind: PolicyTest
spec:
  policy: network-policy-rules
  anchors:
    - &policy
      apiVersion: networking.k8s.io/v1
      kind: NetworkPolicy
      metadata: {name: web}
      spec: {policyTypes: [Egress], egress: [{to: [{podSelector: {}}], ports: [{port: 5432}]}]}
    - &dns {<<: *policy, metadata: {name: dns}, spec: {egress: [{ports: [{port: 53, protocol: UDP}]}]}}
    - &pod {containers: [{name: app, ports: [{name: http, containerPort: 8080}]}]}
    - &labels {labels: {app: orders}}
    - &orders
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: orders}
      spec: {template: {metadata: *labels, spec: *pod}}
    - &onHost {<<: *orders, spec: {template: {metadata: *labels, spec: {<<: *pod, hostNetwork: true}}}}
    - &billing {<<: *orders, metadata: {name: billing}, spec: {template: {metadata: {labels: {app: billing}}, spec: *pod}}}
    - &service
      apiVersion: v1
      kind: Service
      metadata: {name: orders}
      spec: {selector: {app: orders}, ports: [{port: 80, targetPort: http}]}
    - &denyAll {<<: *policy, metadata: {name: deny-all}, spec: {podSelector: {}}}
    - &cilium {apiVersion: cilium.io/v2, kind: CiliumNetworkPolicy, metadata: {name: base}}
    - &toDns [{ports: [{port: 53, protocol: UDP}]}]
    - &noDns {during: check, expect: {findings: [{rule: no-dns}]}}
    - &open {during: check, object: *service}
    - &closed {<<: *open, expect: {findings: [{rule: service-unreachable}]}}
  defaults:
    object: *policy
    facts: {complete: true}
  cases:
    - name: egress rules under Ingress alone
      set: {spec.policyTypes: [Ingress]}
      expect: {findings: [{rule: type-not-listed, message: Add Egress}]}
    - name: ingress rules under Egress alone
      set: {spec.ingress: [{from: [{podSelector: {}}]}]}
      expect: {findings: [{rule: type-not-listed, message: Add Ingress}]}
    - name: so does one with an empty list of peers
      set: {spec.ingress: [{from: []}]}
    - name: the types are worked out from the rules
      set: {spec.policyTypes: null}
    - name: an ignored rule that allows everything
      set: {spec.ingress: [{}]}
    - name: port 53 with no protocol
      set: {spec.egress: [{ports: [{port: 53}]}]}
      expect: {findings: [{rule: dns-over-tcp-only}]}
    - name: the pods ask their own resolver over TCP
      set: {spec.podSelector: {}, spec.egress: [{ports: [{port: 53}]}]}
      facts:
        objects: [{<<: *orders, spec: {template: {metadata: *labels, spec: {<<: *pod, dnsConfig: {options: [{name: use-vc}]}}}}}]
    - name: both protocols
      set: {spec.egress: [{ports: [{port: 53}, {port: 53, protocol: UDP}]}]}
    - name: a policy for DNS may come next
    - name: it never came
      during: audit
      expect: {findings: [{rule: no-dns}]}
    - name: it came
      during: audit
      facts: {complete: true, objects: [*dns]}
    - name: the network plugin has no policy of its own
      <<: *noDns
      during: audit
      facts: {complete: true, apiGroups: [cilium.io]}
    - name: it has one in another namespace
      <<: *noDns
      during: audit
      facts: {complete: true, objects: [{<<: *cilium, metadata: {name: base, namespace: other}}]}
    - name: it has a cluster-wide one
      during: check
      facts: {objects: [{<<: *cilium, kind: CiliumClusterwideNetworkPolicy, metadata: {name: base}}], complete: true}
    - name: its policies may not be read
      during: audit
      facts: &forbidden {complete: true, forbidden: [CiliumNetworkPolicy.cilium.io]}
      expect: {notChecked: [{rule: no-dns}]}
    - name: which does not matter where DNS is allowed
      during: audit
      object: *dns
      facts: *forbidden
    - name: addresses need no names
      during: audit
      set: {spec.egress: [{to: [{ipBlock: {cidr: 10.0.0.9/32}}], ports: [{port: 5432}]}]}
    - name: the whole internet does
      <<: *noDns
      set: {spec.egress: [{to: [{ipBlock: {cidr: 0.0.0.0/0}}], ports: [{port: 443}]}]}
    - name: denying everything is meant
      during: audit
      set: {spec.egress: null}
    - name: an empty list of peers means every destination
      during: audit
      set: {spec.egress: [{to: [], ports: [{port: 5432}]}]}
      expect: {findings: [{rule: no-dns}]}
    - name: all the files have no DNS
      <<: *noDns
    - name: other files may have it
      during: check
      facts: {}
    - name: a plugin's policy is among the files
      during: check
      facts: {complete: true, objects: [*cilium]}
    - name: every port, but only in this namespace
      <<: *noDns
      set: {spec.egress: [{to: [{podSelector: {}}]}]}
    - name: every port of a namespace that has no DNS
      <<: *noDns
      set: {spec.egress: [{to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: db}}}]}]}
    - name: the DNS pods are looked for in this namespace
      <<: *noDns
      set: &dnsHere
        spec.egress: [{to: [{podSelector: {matchLabels: {k8s-app: kube-dns}}}], ports: [{port: 53, protocol: UDP}, {port: 53}]}]
    - name: which is right in kube-system
      during: check
      set: {<<: *dnsHere, metadata.namespace: kube-system}
    - name: and wrong in the namespace of external-dns
      <<: *noDns
      set: {<<: *dnsHere, metadata.namespace: external-dns}
    - name: UDP for something else
      <<: *noDns
      set: {spec.egress: [{ports: [{port: 8125, protocol: UDP}]}]}
    - name: every port of every namespace
      during: check
      set: {spec.egress: [{to: [{namespaceSelector: {}, podSelector: {}}]}]}
    - name: every port of OpenShift's DNS namespace
      during: check
      set: {spec.egress: [{to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: openshift-dns}}}]}]}
    - name: OpenShift's DNS port
      during: check
      set: {spec.egress: [{ports: [{port: 5353, protocol: UDP}]}]}
    - name: a DNS port by name
      during: check
      set: {spec.egress: [{ports: [{port: dns, protocol: UDP}]}]}
    - name: a placeholder for the protocol
      during: check
      set: {spec.egress: [{ports: [{port: 53, protocol: "${PROTOCOL}"}]}]}
    - name: a range of UDP ports
      during: check
      set: {spec.egress: [{ports: [{port: 1, endPort: 1024, protocol: UDP}]}]}
    - name: a resolver by its address
      during: check
      set: {spec.egress: [{to: [{podSelector: {}}, {ipBlock: {cidr: 169.254.20.10/32}}]}]}
    - name: a DNS cache on every node
      during: audit
      facts:
        complete: true
        objects: [{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: node-local-dns, namespace: kube-system}}]
    - name: the pods are on the host's network
      during: check
      set: &allPods {spec.podSelector: {}}
      facts: {complete: true, objects: [*onHost]}
    - name: the pods have their own resolver
      during: check
      set: *allPods
      facts:
        complete: true
        objects: [{<<: *orders, spec: {template: {metadata: *labels, spec: {<<: *pod, dnsPolicy: None}}}}]
    - name: DNS is allowed for another workload
      during: check
      object: *orders
      facts:
        complete: true
        objects:
          - *billing
          - &limit {<<: *policy, spec: {podSelector: {}, egress: [{to: [{podSelector: {}}]}]}}
          - {<<: *dns, spec: {podSelector: {matchLabels: {app: billing}}, egress: *toDns}}
      expect: {findings: [{rule: dns-for-other-pods, message: NetworkPolicy "web"}]}
    - name: DNS is allowed for all pods
      during: check
      object: *orders
      facts: {complete: true, objects: [*limit, {<<: *dns, spec: {podSelector: {}, egress: *toDns}}]}
    - name: a policy without a podSelector is for all pods too
      during: check
      object: *orders
      facts: {complete: true, objects: [*limit, *dns]}
    - name: where no pods have DNS, only the policy is reported
      during: check
      object: *orders
      facts: {complete: true, objects: [*limit]}
    - name: an empty list of ports means every port
      during: check
      set: {spec.egress: [{ports: []}]}

    - name: a slip in a peer
      during: check
      object: &allow
        <<: *policy
        spec:
          podSelector: {matchLabels: {app: billing}}
          ingress: [{from: [&slip {podSelector: {matchLabels: {app: order}}}]}]
      facts: &apps {objects: [*orders, *billing]}
      expect:
        findings:
          - rule: selector-misses
            path: spec.ingress[0].from[0].podSelector
            message: app=order, so this rule does not allow those of Deployment "orders"
    - name: at apply its pods may come next
      object: *allow
      facts: *apps
    - name: the policy's own pods, under another key
      during: check
      object: *denyAll
      set: {spec.podSelector: {matchLabels: {app.kubernetes.io/name: orders}}}
      facts: *apps
      expect: {findings: [{rule: selector-misses, path: spec.podSelector, message: does not apply}]}
    - name: a label that only shares its value
      during: check
      object: *denyAll
      set: {spec.podSelector: {matchLabels: {client-of: orders}}}
      facts: *apps
    - name: a label that Istio adds to the pods
      during: check
      object: *denyAll
      set: {spec.podSelector: {matchLabels: {service.istio.io/canonical-name: orders}}}
      facts: *apps
    - name: both spellings are listed
      during: check
      object: *allow
      set: {"spec.ingress[0].from": [*slip, {podSelector: {matchLabels: {app: orders}}}]}
      facts: *apps
    - name: the peer is in any namespace
      during: check
      object: *allow
      set: {"spec.ingress[0].from[0].namespaceSelector": {}}
      facts: *apps
    - name: a slip in a peer of a named namespace
      during: check
      object: *allow
      set: {"spec.ingress[0].from[0].namespaceSelector": {matchLabels: {kubernetes.io/metadata.name: shop}}}
      facts: {objects: [{<<: *orders, metadata: {name: orders, namespace: shop}}]}
      expect: {findings: [{rule: selector-misses}]}
    - name: an operator's Pod has the labels
      during: audit
      object: *allow
      facts:
        complete: true
        objects:
          - *orders
          - {apiVersion: v1, kind: Pod, metadata: {name: o, labels: {app: order}, ownerReferences: [{controller: true}]}}

    - name: a namespace is selected by a label that it lacks
      during: check
      object: *allow
      set: &byLabel {"spec.ingress[0].from": [&labelled {namespaceSelector: {matchLabels: {name: edge}}}]}
      facts: &unlabelled {objects: [&edge {apiVersion: v1, kind: Namespace, metadata: {name: edge}}]}
      expect: {findings: [{rule: namespace-lacks-label, message: Namespace "edge" has no label name=edge}]}
    - name: it has the label
      during: check
      object: *allow
      set: *byLabel
      facts: {objects: [{<<: *edge, metadata: {name: edge, labels: {name: edge}}}]}
    - name: the namespace is in no file
      during: check
      object: *allow
      set: *byLabel
    - name: the requester may not read namespaces
      during: audit
      object: *allow
      set: *byLabel
      facts: {<<: *unlabelled, complete: true, unreadableNamespaces: [edge]}
    - name: it is also selected by its name
      during: check
      object: *allow
      set: {"spec.ingress[0].from": [*labelled, {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: edge}}}]}
      facts: *unlabelled

    - name: a client is let in, and not out
      <<: &client
        during: check
        object: &letIn
          <<: *policy
          metadata: {name: in}
          spec: {podSelector: {matchLabels: {app: orders}}, ingress: [{from: [{podSelector: &fromBilling {matchLabels: {app: billing}}}]}]}
      facts: {complete: true, objects: [*orders, *billing, *letIn, &onlyDns {<<: *dns, spec: {podSelector: {}, egress: *toDns}}]}
      expect: &stuck
        findings: [{rule: client-cannot-connect, path: "spec.ingress[0].from[0]", message: [Deployment "billing" in, port 8080]}]
    - name: its egress rule may be in other files
      <<: *client
      facts: {objects: [*orders, *billing, *letIn, *onlyDns]}
    - name: its egress is not limited
      <<: *client
      facts: {complete: true, objects: [*orders, *billing, *letIn]}
    - name: nor does a policy with neither policyTypes nor egress rules limit it
      <<: *client
      facts: {complete: true, objects: [*orders, *billing, *letIn, *denyAll]}
    - name: it is let out by the port's name
      <<: *client
      facts:
        complete: true
        objects: [*orders, *billing, *letIn, {<<: *policy, spec: {podSelector: *fromBilling, egress: [{to: [{podSelector: {}}], ports: [{port: http}]}]}}]
    - name: it is let out on the Service's port
      <<: *client
      facts:
        complete: true
        objects: [*orders, *billing, *letIn, {<<: *policy, spec: {podSelector: *fromBilling, egress: [{to: [{podSelector: {}}], ports: [{port: 80}]}]}}]
      expect: *stuck
    - name: it is let out to other pods
      <<: *client
      facts:
        complete: true
        objects: [*orders, *billing, *letIn, {<<: *policy, spec: {podSelector: *fromBilling, egress: [{to: [{podSelector: *fromBilling}]}]}}]
      expect: *stuck
    - name: it is let out by labels that only the pods get
      <<: *client
      facts:
        complete: true
        objects: [*orders, *billing, *letIn, *onlyDns, {<<: *policy, spec: {podSelector: &leader {matchLabels: {role: leader}}, egress: [{to: [{podSelector: *leader}]}]}}]
    - name: a rule for all pods does not say which are meant
      <<: *client
      set: {spec.podSelector: {}}
      facts: {complete: true, objects: [*orders, *billing, *onlyDns]}
    - name: a plugin's policy may let it out
      <<: *client
      facts: {complete: true, objects: [*orders, *billing, *letIn, *onlyDns, *cilium]}

    - name: a Service behind a policy that denies all
      <<: *open
      facts: &denied {complete: true, objects: [*orders, *denyAll]}
      expect:
        findings: [{rule: service-unreachable, message: ['NetworkPolicy "deny-all", having no policyTypes,', port 8080/TCP]}]
    - name: at apply the policy that allows it may come next
      object: *service
      facts: *denied
    - name: that policy may be in other files
      <<: *open
      facts: {objects: [*orders, *denyAll]}
    - name: a plugin's policy may allow it
      <<: *open
      facts: {complete: true, objects: [*orders, *denyAll, *cilium]}
    - name: a Service of pods on the host's network
      <<: *open
      facts: {complete: true, objects: [*onHost, *denyAll]}
    - name: only egress is denied
      <<: *open
      facts: {complete: true, objects: [*orders, {<<: *policy, spec: {podSelector: {}, policyTypes: [Egress]}}]}
    - name: a second policy allows every port
      <<: *open
      facts: {complete: true, objects: [*orders, *denyAll, {<<: *policy, spec: {podSelector: {}, ingress: [{}]}}]}
    - name: it allows them only for another workload
      <<: *closed
      facts: {complete: true, objects: [*orders, *billing, *denyAll, *allow]}
    - name: it selects a label that only the pods get
      <<: *open
      facts:
        complete: true
        objects: [*orders, *denyAll, {<<: *policy, spec: {podSelector: {matchLabels: {role: leader}}, ingress: [{}]}}]
    - name: such a policy is for another port
      <<: *closed
      facts:
        complete: true
        objects: [*orders, *denyAll, {<<: *policy, spec: {podSelector: {matchLabels: {solver: "true"}}, ingress: [{ports: [{port: 8089}]}]}}]
    - name: the workload is switched off
      <<: *open
      facts: {complete: true, objects: [{<<: *orders, spec: {replicas: 0, template: {metadata: *labels, spec: *pod}}}, *denyAll]}
    - name: the pods' port by number
      <<: *open
      facts: {complete: true, objects: [*orders, {<<: *policy, spec: {podSelector: {}, ingress: [{ports: [{port: 8080}]}]}}]}
    - name: the pods' port by name
      <<: *open
      facts: {complete: true, objects: [*orders, {<<: *policy, spec: {podSelector: {}, ingress: [{ports: [{port: http}]}]}}]}
    - name: a range that has the port
      <<: *open
      facts: {complete: true, objects: [*orders, {<<: *policy, spec: {podSelector: {}, ingress: [{ports: [{port: 8000, endPort: 8080}]}]}}]}
    - name: every TCP port
      <<: *open
      facts: {complete: true, objects: [*orders, {<<: *policy, spec: {podSelector: {}, ingress: [{ports: [{protocol: TCP}]}]}}]}
    - name: a mesh's tunnel
      <<: *open
      facts: {complete: true, objects: [*orders, {<<: *policy, spec: {podSelector: {}, ingress: [{ports: [{port: 15008}]}]}}]}
    - name: a placeholder for the port
      <<: *open
      facts: {complete: true, objects: [*orders, {<<: *policy, spec: {podSelector: {}, ingress: [{ports: [{port: "${PORT}"}]}]}}]}
    - name: a range that ends before the port
      <<: *closed
      facts: {complete: true, objects: [*orders, {<<: *policy, spec: {podSelector: {}, ingress: [{ports: [{port: 8000, endPort: 8079}]}]}}]}
    - name: another protocol
      <<: *closed
      facts: {complete: true, objects: [*orders, {<<: *policy, spec: {podSelector: {}, ingress: [{ports: [{port: 8080, protocol: UDP}]}]}}]}
    - name: another port's name
      <<: *closed
      facts: {complete: true, objects: [*orders, {<<: *policy, spec: {podSelector: {}, ingress: [{ports: [{port: metrics}]}]}}]}
    - name: a name that an injected sidecar may have
      <<: *open
      set: {spec.ports: [{port: 4180}]}
      facts: {complete: true, objects: [*orders, {<<: *policy, spec: {podSelector: {}, ingress: [{ports: [{port: proxy}]}]}}]}
    - name: one of two ports is open
      <<: *open
      set: {spec.ports: [{port: 80, targetPort: http}, {port: 9090}]}
      facts: {complete: true, objects: [*orders, {<<: *policy, spec: {podSelector: {}, ingress: [{ports: [{port: 8080}]}]}}]}
    - name: a headless Service's clients choose the port
      <<: *open
      set: {spec.clusterIP: None}
      facts: {complete: true, objects: [*orders, {<<: *policy, spec: {podSelector: {}, ingress: [{ports: [{port: 7000}]}]}}]}
    - name: the Service's port in the place of the pods'
      <<: *open
      facts: {objects: [*orders, *denyAll, &port80 {<<: *policy, spec: {podSelector: {}, ingress: [{ports: [{port: 80}]}]}}]}
      expect:
        findings: [{rule: service-port-for-pod-port, message: [NetworkPolicy "web" allows port 80, on port 8080]}]
    - name: port 80 is the target of another of its ports
      <<: *open
      set: {spec.ports: [{port: 80, targetPort: http}, {port: 81, targetPort: 80}]}
      facts: {objects: [*orders, *port80]}
