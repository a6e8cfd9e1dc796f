apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: default-load-balancer-class
  annotations: {trimtab.dev/subject: core}
spec:
  description: >-
    Gives a new LoadBalancer Service the configured class, or else the cluster's one default
    Deckhouse MetalLoadBalancerClass. With neither it adds nothing, since most controllers ignore a
    Service that has a class. A Service that no controller serves stays Pending, and nothing is
    logged, so an audit reports it.
  match: {kinds: [Service]}
  params:
    class: ""
    controllerAnnotations:
      - service.beta.kubernetes.io/aws-load-balancer-type
      - networking.gke.io/load-balancer-type
      - cloud.google.com/load-balancer-type
      - cloud.google.com/l4-rbs
      - network.deckhouse.io/metal-load-balancer-class
    otherClasses: [tailscale]
    pendingSeconds: 600
  paramInfo:
    class:
      type: string
      description: >-
        The class to add, such as service.k8s.aws/nlb. A Service's class can never change, so try
        it on one Service first. Empty looks for a default MetalLoadBalancerClass.
      check: value == '' || isLabelKey(value)
    controllerAnnotations:
      type: list
      description: Annotations that already choose a controller. A Service with one gets no class.
    otherClasses:
      type: list
      description: >-
        Classes that another controller serves, and that get no warning. A class with a slash in it
        always counts as one.
    pendingSeconds:
      type: integer
      description: How old a LoadBalancer must be before an audit reports that it has no address.
      check: value > 0

  views:
    service:
      fields:
        annotatedClass:
          at: metadata.annotations["network.deckhouse.io/metal-load-balancer-class"]
        hasPool:
          description: In Deckhouse, a pool means BGP mode, which has no classes.
          type: exists
          at:
            - metadata.annotations["metallb.io/address-pool"]
            - metadata.annotations["metallb.universe.tf/address-pool"]
        hasAddress: {at: "status.loadBalancer.ingress[*]", type: exists}
        created: {at: metadata.creationTimestamp}
        finalizers: {at: "metadata.finalizers[*]", listOf: text}
  lookups: [{kind: MetalLoadBalancerClass.network.deckhouse.io}]

  variables:
    # The API server can make these two tests on `object` itself, which spares Trimtab a call.
    isBalancer: object.?spec.?type.orValue('') == 'LoadBalancer'
    hasNoClass: object.?spec.?loadBalancerClass.orValue('') == ''
    wasBalancer: oldService != null && oldService.type == 'LoadBalancer'
    isUndecided: >-
      isBalancer && hasNoClass
      && !params.controllerAnnotations.exists(key, key in service.annotations)
    classes: known.list('MetalLoadBalancerClass.network.deckhouse.io', '')
    classNames: classes.map(class, class.metadata.name)
    defaults: classes.map(class, true in [?class.?spec.?isDefault], class.metadata.name)
    chosen: >-
      params.class != '' ? params.class : !service.hasPool && size(defaults) == 1 ? defaults[0] : ''
    wanted: "service.loadBalancerClass != '' ? service.loadBalancerClass : service.annotatedClass"
    # For a class that it does not know, Deckhouse uses one of these classes instead. It keeps that
    # choice even if the named class is created later.
    fallbacks: "service.annotatedClass in classNames ? [service.annotatedClass] : defaults"
    lacksDefault: isUndecided && !service.hasPool && classes != [] && size(defaults) != 1
    hasUnknownClass: >-
      isBalancer && wanted != '' && !wanted.contains('/') && !(wanted in params.otherClasses)
      && classes != [] && !(wanted in classNames) && !isUnfilled(wanted)

    # A cloud's controller adds its finalizer first, and then reports its own errors as Events.
    isTakenUp: >-
      service.finalizers.exists(name,
        name.matches(r'load-balancer|(service\.k8s\.aws|eks\.amazonaws\.com|gke\.networking\.io)/'))
    isOverdue: >-
      service.created != ''
      && request.time - int(timestamp(service.created)) >= params.pendingSeconds

  ruleDefaults: {evidence: source, severity: warning}
  rules:
    - name: keep-class
      description: Carries the stored class into an update that lacks it, which would be refused.
      upkeep: true
      match: {operations: [UPDATE]}
      when: isBalancer && hasNoClass && wasBalancer && oldService.loadBalancerClass != ''
      set:
        spec.loadBalancerClass: oldService.loadBalancerClass
      message: >-
        kept loadBalancerClass "${oldService.loadBalancerClass}", which cannot change once set. Add
        it to the manifest, or re-create the Service to change it.

    # An existing LoadBalancer may not gain a class, so adding one would fail every edit of it.
    - name: add-class
      description: Adds the class when a Service is created as, or becomes, a LoadBalancer.
      when: isUndecided && !wasBalancer && chosen != ''
      set:
        spec.loadBalancerClass: chosen
      message: >-
        ${atApply('set', 'would set')} loadBalancerClass to "${chosen}", this cluster's default, so
        that the Service gets an address. It cannot change later: for another class, set it and
        re-create the Service.

    - name: no-class
      description: Warns when a Service has no class and there is no single default.
      when: lacksDefault
      warn: >-
        this Service has no loadBalancerClass and the cluster has
        ${defaults == [] ? 'no' : 'more than one'} default MetalLoadBalancerClass, so
        ${defaults == [] ? 'it may stay Pending without an address'
        : 'which of them gives its address is left to chance'}. Re-create it with
        spec.loadBalancerClass set to one of: ${classNames}.

    - name: unknown-class
      description: Warns about a class that is no MetalLoadBalancerClass, where those exist.
      when: hasUnknownClass
      warn: >-
        no MetalLoadBalancerClass is named "${wanted}", so ${fallbacks == []
        ? 'this Service will stay Pending without an address. Create that class, or re-create'
        : 'Deckhouse takes this Service\'s address from "%s", and keeps to that. Re-create'
          .format([fallbacks.join('" or "')])} the Service with one of: ${classNames}.

    - name: no-address
      description: In a cluster at rest, reports a LoadBalancer that no controller has answered.
      evidence: seen
      match: {during: [audit]}
      each: spec.type
      when: >-
        isBalancer && !service.hasAddress && !isTakenUp && !lacksDefault && !hasUnknownClass
        && isOverdue
      warn: >-
        this LoadBalancer, created at ${service.created}, is still Pending without an address. Check
        that a controller serves ${hasNoClass ? 'Services with no class'
        : 'class "' + service.loadBalancerClass + '"'} and has addresses left. `trimtab doctor
        service/${service.name} -n ${service.namespace}` looks further.
