apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: stateful-set-service
  annotations: {trimtab.dev/subject: traffic}
spec:
  description: >-
    Warns about a StatefulSet whose serviceName is not its headless Service. Its pods then get no
    DNS names, and cannot find each other.
  match: {kinds: [StatefulSet]}
  views:
    workload:
      fields:
        serviceName: {at: spec.serviceName, type: name}
  relations:
    - {from: service.selector, selects: workload.podLabels}
    - {from: workload.serviceName, names: service, forward: namedServices, reverse: namingWorkloads}

  functions:
    # The pods address each other by names such as db-0.db-peers.
    isInPodAddress(own): >-
      workload.containers.exists(container, container.texts.exists(text, text != null
        && text.matches(r'\b%s-[0-9]+\.%s([^-a-z0-9]|$)'.format([workload.name, own.name]))))
    isMeant(own): >-
      own.isHeadless && workload.serviceName != null && (isInPodAddress(own)
        || isMisspelling(workload.serviceName, own.name) && workload.namedServices() == [])

  ruleDefaults: {evidence: seen, severity: warning}
  rules:
    # Many StatefulSets need no names for their pods, so there must be a sign that this one does.
    - name: wrong-service-name
      description: >-
        Warns where `serviceName` nearly is the pods' headless Service, or they address each other
        through another.
      any: {service: workload.services()}
      when: >-
        isMeant(service)
        && !workload.services().exists(own, own.isHeadless && own.name == workload.serviceName)
      warn: >-
        serviceName is "${workload.serviceName}", so the pods get no names such as
        ${workload.name}-0.${service.name} from their headless ${service.title}. Set serviceName:
        ${service.name}, which takes deleting the StatefulSet with --cascade=orphan, and restart
        them.

    # This rule covers the names of nothing that the rule above does not report.
    - name: wrong-service-name
      match: {during: [check]}
      each: {written: workload.serviceName}
      when: "!workload.services().exists(own, isMeant(own))"
      reference:
        to: {service: workload.namedServices()}
        effect: the pods get no DNS names
        # A lone pod has no peers to find, unless a headless Service shows that it needs a name.
        required: >-
          workload.replicas != 1 || workload.services().exists(own, own.isHeadless)
          || workload.misplacedNamedServices() != []
        candidate: service.isHeadless && service.name in workload.services().map(own, own.name)
