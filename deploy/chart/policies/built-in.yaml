# Generated from policies/ by `python -m dev.deploy`. Do not edit.
apiVersion: v1
kind: List
items:
- apiVersion: trimtab.dev/v1alpha1
  kind: Policy
  metadata:
    name: add-on-flags
    annotations:
      trimtab.dev/subject: cluster
      kustomize.toolkit.fluxcd.io/substitute: disabled
    labels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/version: '0.3.0'
      trimtab.dev/built-in: add-on-flags
  spec:
    description: Warns about arguments that metrics-server or cluster-autoscaler does not split as they
      were meant. No shell reads a container's arguments, so each reaches the program whole, with its
      spaces and quotes.
    match:
      kinds:
      - DaemonSet
      - Deployment
      - Pod
      - StatefulSet
      skipGenerated: true
      images:
      - '*metrics-server*'
      - '*cluster-autoscaler*'
    imports:
    - platform
    functions:
      argAfter(index): 'index + 1 < size(args) ? args[index + 1] : '''''
      flagName(arg): arg.split('=')[0]
    variables:
      addOn: 'isMetricsServer(container) ? ''metrics-server'' : isClusterAutoscaler(container) ? ''cluster-autoscaler''
        : '''''
      commandLine: (container.command + container.args).filter(arg, arg != null)
      args: 'addOn == '''' || commandLine.exists(arg, arg.matches(''^-[a-z]*c$'')) ? [] : commandLine'
      joinedArgs: args.filter(arg, arg.matches(r'^--[a-z0-9-]+\s+\S|^--[a-z0-9-]+=.*\s--[a-z]'))
      quotedArgs: args.filter(arg, arg.matches('^--[a-z0-9-]+=(".+"|\'.+\')$'))
      switchesBeforeFalse: |-
        args.transformList(index, arg,
          arg.matches('^--[a-z0-9-]+$') && argAfter(index).lowerAscii() == 'false', arg)
      flags: |-
        args.transformList(index, arg, arg.startsWith('--'),
          arg.contains('=') ? arg : arg + '=' + argAfter(index))
      discoveryFlags: flags.filter(flag, flag.startsWith('--node-group-auto-discovery=asg:tag='))
      unsplitFlags: |-
        flags.filter(flag,
          flag.matches('^--(nodes|(ignore|startup|status)-taint|balancing-(ignore-)?label)=[^,]+,'))
      expanderLists: flagValues(container, '--expander').distinct()
      expanders: expanderLists.join(',').split(',').distinct()
    ruleDefaults:
      evidence: source
      severity: warning
      each:
        container: workload.mainContainers
    rules:
    - name: one-argument
      description: Warns about a flag and its value, or two flags, in one argument.
      severity: error
      when: joinedArgs != []
      warn: '${addOn} gets "${joinedArgs[0].split('' '')[0].trim()} ..." as one argument, so it ${joinedArgs[0].matches(''^--[a-z0-9-]+='')
        ? ''takes the next flag for part of the value'' : ''exits with "unknown flag"''}. Give each flag
        a list entry of its own, as --flag=value.'
    - name: quoted-value
      description: Warns about quotes around a flag's value.
      when: quotedArgs != []
      warn: no shell removes the quotes in ${flagName(quotedArgs[0])}, so ${addOn} misreads its value
        or refuses to start. Drop them, or quote the whole list entry.
    - name: switch-stays-on
      description: Warns about "false" as an argument of its own after a switch.
      when: switchesBeforeFalse != []
      warn: ${addOn} takes a bare ${switchesBeforeFalse[0]} for true, and ignores the "false" after it.
        Write ${switchesBeforeFalse[0]}=false.
    - name: space-in-tags
      description: Warns about a space beside a comma in cluster-autoscaler's discovery tags, as a folded
        line leaves.
      severity: error
      when: discoveryFlags.exists(flag, flag.matches(r'\s,|,\s|tag=\s|\s$'))
      warn: a space or line break in --node-group-auto-discovery becomes part of a tag, so no node group
        matches and the cluster never grows. Write the tags on one line, joined by commas alone.
    - name: not-a-list
      description: Warns about commas in a cluster-autoscaler flag that is repeated and never split.
      severity: error
      when: unsplitFlags != []
      warn: cluster-autoscaler does not split ${flagName(unsplitFlags[0])} at commas, so it looks for
        one name with a comma in it, and finds none. Repeat the flag for each value.
    - name: expander-repeated
      description: Warns about several --expander flags, of which only the last counts.
      when: addOn == 'cluster-autoscaler' && size(expanderLists) > 1 && !sets.contains(expanderLists.reverse()[0].split(','),
        expanders)
      warn: 'cluster-autoscaler keeps only the last --expander, and ignores the others. Give one, in order
        of precedence: --expander=${expanders.join('','')}.'
    - name: tag-placeholder
      description: Warns about discovery tags that still have the example's <YOUR CLUSTER NAME>.
      match:
        during:
        - apply
        - audit
      when: discoveryFlags.exists(flag, flag.matches('<[^>]+>'))
      warn: --node-group-auto-discovery still has a placeholder in <...>, so no node group matches and
        the cluster never grows. Put the cluster's name there, as in its node groups' tags.
- apiVersion: trimtab.dev/v1alpha1
  kind: Policy
  metadata:
    name: binding-subjects
    annotations:
      trimtab.dev/subject: references
      kustomize.toolkit.fluxcd.io/substitute: disabled
    labels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/version: '0.3.0'
      trimtab.dev/built-in: binding-subjects
  spec:
    description: Warns about a RoleBinding or ClusterRoleBinding whose ServiceAccount or role is not there,
      or is in another namespace. The account that was meant gets no rights.
    match:
      kinds:
      - ClusterRoleBinding
      - RoleBinding
    views:
      binding:
        kinds:
        - ClusterRoleBinding
        - RoleBinding
        fields:
          subjects:
            description: The subjects that are ServiceAccounts, but for the default one.
            at: subjects[*][?kind=ServiceAccount][?name!=default]
            listOf: subject
          subjectNames:
            at: subjects[*].name
            listOf: text
          role:
            at: roleRef
            type: roleRef
          helmNamespace:
            at: metadata.annotations["meta.helm.sh/release-namespace"]
      subject:
        fields:
          name:
            type: name
          namespace:
            type: name
      roleRef:
        fields:
          kind: {}
          name: {}
      account:
        kinds:
        - ServiceAccount
        optional:
        - ServiceAccount
      role:
        kinds:
        - ClusterRole
        - Role
    relations:
    - from: binding.subjects.name
      names: account
      namespace: namespace
    - from: binding.role.name
      names: role
      kind: kind
    functions:
      namespaceOf(one): 'one.namespace == '''' ? binding.namespace : one.namespace'
      isBoundIn(other): binding.subjects.exists(one, one.name == subject.name && namespaceOf(one) == other)
    variables:
      subjectNamespace: namespaceOf(subject)
      isPlatformBinding: binding.name.matches('^(system|kubeadm|eks|gce|gke):') || request.during == 'audit'
        && 'addonmanager.kubernetes.io/mode' in binding.labels
      namesAccount: '!(subject.name in ['''', null]) && !(subjectNamespace in ['''', null]) && !isPlatformBinding'
      isPlatformAccount: subject.name in ['builder', 'deployer'] || subjectNamespace.matches('^(openshift|gke|gmp)-')
        || request.during != 'check' && subjectNamespace == 'kube-system'
      bindingNamespace: 'binding.namespace != '''' ? binding.namespace : binding.helmNamespace'
      foundIn: |-
        bindingNamespace != ''
          ? [bindingNamespace].filter(own, known.has('ServiceAccount', own, subject.name))
        : request.during == 'apply' ? [] : known.named('ServiceAccount', subject.name, 32 + size(binding.subjects))
          .map(found, found.metadata.?namespace.orValue(''))
      candidates: foundIn.filter(other, !(request.during == 'check' && other == 'default') && !isBoundIn(other))
      meantNamespace: candidates[0]
    ruleDefaults:
      evidence: seen
      severity: warning
    rules:
    - name: wrong-namespace
      description: Warns where the account is in one other namespace. At apply, that must be the binding's
        own or its Helm release's.
      each:
        subject: binding.subjects
      when: namesAccount && subject.accounts() == [] && size(candidates) == 1 && cluster.mayRead('ServiceAccount',
        subjectNamespace) && cluster.mayRead('ServiceAccount', meantNamespace)
      warn: ServiceAccount "${subject.name}" is in namespace "${meantNamespace}", not "${subjectNamespace}",
        so it gets no rights from this binding. If that is the one meant, correct the subject's namespace.
    - name: misspelt-name
      description: Warns about an account that is not there, while one with nearly that name is.
      each:
        subject: binding.subjects
      when: namesAccount
      reference:
        to:
          similar: subject.accounts()
        effect: this binding gives it no rights
        required: '!isPlatformAccount && size(candidates) != 1'
        candidate: '!(similar.name in binding.subjectNames)'
    - name: misspelt-role
      description: Warns about a role that is not there, while one with nearly that name is.
      evidence: docs
      match:
        during:
        - check
        - audit
      each:
        roleRef: binding.role
      when: |-
        !isPlatformBinding && !missing.name.matches('^(system:.*|admin|edit|view|self-provisioner'
          + '|cluster-(admin|reader|monitoring-view)|extension-apiserver-.*)$')
      reference:
        to:
          similar: roleRef.roles()
        effect: this binding gives no rights
        candidate: '!similar.labels.exists(key, key.contains(''aggregate-to''))'
- apiVersion: trimtab.dev/v1alpha1
  kind: Policy
  metadata:
    name: budget-selector
    annotations:
      trimtab.dev/subject: placement
      kustomize.toolkit.fluxcd.io/substitute: disabled
    labels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/version: '0.3.0'
      trimtab.dev/built-in: budget-selector
  spec:
    description: Warns where a PodDisruptionBudget protects no pods through a slip in its selector or
      in their labels, so that a node drain may evict them all at once. A budget that only waits for its
      workload is left alone.
    match:
      kinds:
      - PodDisruptionBudget
      - Workload
    imports:
    - labels
    relations:
    - from: budget.selector
      selects: workload.podLabels
    views:
      budget:
        fields:
          hasExpressions:
            at: spec.selector.matchExpressions[*]
            type: exists
    variables:
      wanted: budget.selectorLabels
      isMeantForThese: '!budget.hasExpressions && missesBySlip(wanted, workload.podLabels) && workload.budgets()
        == []'
      wrongKey: unmetKeys(wanted, workload.podLabels)[0]
      rightKey: keysMeantBy(wrongKey, wanted[wrongKey], workload.podLabels)[0]
      keepsPodsRunning: '!(workload.kind in [''Pod'', ''Job'', ''CronJob''])'
    ruleDefaults:
      evidence: seen
      severity: warning
    rules:
    - name: no-selector
      description: Warns about a budget that has no selector.
      severity: error
      match:
        kinds:
        - PodDisruptionBudget
      when: has(object.spec) && !has(object.spec.selector)
      warn: this budget has no selector, so it protects no pods. Set spec.selector.matchLabels to their
        labels.
    - name: nearly-matches
      description: Warns about a selector that matches no workload, and misses one by a slip.
      any:
        workload: budget.nearWorkloads()
      when: isMeantForThese
      warn: 'this budget selects ${wrongKey}=${wanted[wrongKey]}, which no workload here has, so it protects
        no pods. Those of ${workload.title} have ${rightKey}=${workload.podLabels[rightKey]}: write that.'
    - name: nearly-matched
      description: Warns about a new workload that a budget with no pods misses by a slip.
      match:
        during:
        - apply
        operations:
        - CREATE
      any:
        budget: workload.nearBudgets()
      when: keepsPodsRunning && isMeantForThese
      warn: ${budget.title} selects ${wrongKey}=${wanted[wrongKey]}, but these pods have ${rightKey}=${workload.podLabels[rightKey]},
        so it protects none. Make the two agree.
    - name: loses-its-pods
      description: Warns where new pod labels leave a budget with no pods.
      match:
        during:
        - apply
        operations:
        - UPDATE
      any:
        budget: workload.lostBudgets()
      when: keepsPodsRunning && workload.podLabels != {} && budget.workloads() == []
      warn: with these pod labels, ${budget.title} loses all its pods, so a node drain may evict them
        at once. Keep the labels that it selects. This is fine if the budget is updated next.
- apiVersion: trimtab.dev/v1alpha1
  kind: Policy
  metadata:
    name: claim-binding
    annotations:
      trimtab.dev/subject: references
      kustomize.toolkit.fluxcd.io/substitute: disabled
    labels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/version: '0.3.0'
      trimtab.dev/built-in: claim-binding
  spec:
    description: Warns about a PersistentVolumeClaim that can never be bound, because the volume that
      it names disagrees with it, or that volume or its class is not there. Its pods stay Pending.
    match:
      kinds:
      - PersistentVolumeClaim
      - PersistentVolume
    views:
      claim:
        fields:
          class:
            description: The name of its StorageClass. The old annotation wins over the field.
            at:
            - metadata.annotations["volume.beta.kubernetes.io/storage-class"]
            - spec.storageClassName
            type: name
          hasClass:
            at:
            - metadata.annotations["volume.beta.kubernetes.io/storage-class"]
            - spec.storageClassName
            type: exists
          volumeName:
            at: spec.volumeName
            type: name
          volumeMode:
            at: spec.volumeMode
            default: Filesystem
          storage:
            at: spec.resources.requests.storage
          phase:
            at: status.phase
            default: Pending
      persistentVolume:
        kinds:
        - PersistentVolume
        optional:
        - PersistentVolume
        fields:
          class:
            description: The name of its StorageClass. The old annotation wins over the field.
            at:
            - metadata.annotations["volume.beta.kubernetes.io/storage-class"]
            - spec.storageClassName
            type: name
          accessModes:
            at: spec.accessModes[*]
            listOf: text
          volumeMode:
            at: spec.volumeMode
            default: Filesystem
          storage:
            at: spec.capacity.storage
          phase:
            at: status.phase
          isReserved:
            at: spec.claimRef
            type: exists
          wasBound:
            at: spec.claimRef.uid
            type: exists
      storageClass:
        kinds:
        - StorageClass
        optional:
        - StorageClass
    relations:
    - from: claim.volumeName
      names: persistentVolume
    - from: claim.class
      names: storageClass
    variables:
      isPending: claim.phase == 'Pending'
      hasOtherClass: claim.class != persistentVolume.class && !(null in [claim.class, persistentVolume.class])
        && (claim.hasClass || request.during != 'check')
      isTooSmall: isQuantity(claim.storage) && isQuantity(persistentVolume.storage) && quantity(claim.storage)
        > quantity(persistentVolume.storage)
      lackingModes: 'persistentVolume.accessModes == [] || (persistentVolume.accessModes + claim.accessModes).exists(mode,
        isUnfilled(mode)) ? [] : claim.accessModes.filter(mode, !(mode in persistentVolume.accessModes))'
      conflict: |-
        persistentVolume.isReserved ? '' : hasOtherClass ? 'the claim has storageClassName "%s" and the volume "%s"'
          .format([claim.class, persistentVolume.class])
        : isTooSmall ? 'the claim asks for %s and the volume has %s'
          .format([claim.storage, persistentVolume.storage])
        : lackingModes != [] ? 'the volume lacks the access mode ' + lackingModes[0] : claim.volumeMode != persistentVolume.volumeMode ? 'their volumeModes differ' : ''
      needsStorageClass: isPending && claim.volumeName == '' && size(known.where('PersistentVolume', '',
        'spec.storageClassName', claim.class)) == 0
    ruleDefaults:
      evidence: seen
      severity: warning
    rules:
    - name: volume-disagrees
      description: Warns about a named volume of another class, size, access mode or volume mode.
      any:
        persistentVolume: claim.persistentVolumes()
      when: isPending && conflict != ''
      warn: 'claim "${claim.name}" stays Pending, as it cannot bind to volume "${persistentVolume.name}":
        ${conflict}. Make them agree; a claim must be created anew for that.'
    - name: volume-released
      description: Warns about a named volume that is still reserved for a deleted claim.
      any:
        persistentVolume: claim.persistentVolumes()
      when: isPending && persistentVolume.phase == 'Released' && persistentVolume.wasBound
      warn: volume "${persistentVolume.name}" is still reserved for a claim that was deleted, so this
        one stays Pending. If this claim should have its data, remove spec.claimRef from the volume.
    - name: misspelt-class
      description: Warns about a StorageClass that is not there, while one with nearly that name is.
      each:
        written: claim.class
      when: needsStorageClass
      reference:
        to:
          similar: claim.storageClasses()
        effect: this claim stays Pending, and must be created anew to get another class
        absent: unknown-class
    - name: misspelt-volume
      description: Warns about a named volume that is not there, while one with nearly that name is.
      each:
        written: claim.volumeName
      when: isPending
      reference:
        to:
          similar: claim.persistentVolumes()
        effect: this claim stays Pending
        candidate: '!similar.isReserved'
    - name: claim-disagrees
      description: Warns about a volume that disagrees with a claim that is waiting for it by name.
      match:
        during:
        - apply
      any:
        claim: persistentVolume.claims()
      when: isPending && conflict != '' && cluster.mayRead('PersistentVolumeClaim', claim.namespace)
      warn: 'claim "${claim.name}" stays Pending, as it cannot bind to volume "${persistentVolume.name}":
        ${conflict}. Make them agree; a claim must be created anew for that.'
- apiVersion: trimtab.dev/v1alpha1
  kind: Policy
  metadata:
    name: cluster-autoscaler
    annotations:
      trimtab.dev/subject: cluster
      kustomize.toolkit.fluxcd.io/substitute: disabled
    labels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/version: '0.3.0'
      trimtab.dev/built-in: cluster-autoscaler
  spec:
    description: Warns about a cluster-autoscaler with the wrong version or AWS region, and about an aws-auth
      ConfigMap that keeps new nodes from joining. Corrects a CA bundle path that the nodes do not have.
    match:
      kinds:
      - Deployment
    imports:
    - platform
    params:
      caBundles:
        Amazon Linux 2: /etc/ssl/certs/ca-bundle.crt
        Bottlerocket OS: /etc/ssl/certs/ca-bundle.crt
        Ubuntu: /etc/ssl/certs/ca-certificates.crt
    paramInfo:
      caBundles:
        type: map
        description: Where each operating system keeps its CA bundle, by the first words of a Node's osImage.
          Nothing is changed unless every node is listed here with the same path.
    lookups:
    - kind: Node
      fields:
      - status.nodeInfo.osImage
      - status.nodeInfo.kubeletVersion
    views:
      workload:
        fields:
          hostPaths:
            at: podSpec.volumes[*].hostPath
            listOf: hostPath
      hostPath:
        fields:
          path: {}
      container:
        fields:
          regions:
            at: env[*][?name=AWS_REGION]
            listOf: envVariable
      envVariable:
        fields:
          hasValueFrom:
            at: valueFrom
            type: exists
    functions:
      bundleOf(system): |-
        (params.caBundles.transformList(name, path, (system + ' ').startsWith(name + ' '), path)
          + [''])[0]
      textIn(role, key): 'key in role && type(role[key]) == string ? role[key] : '''''
      arnOf(role): 'textIn(role, ''rolearn'') != '''' ? role.rolearn : textIn(role, ''roleARN'')'
      isInGroup(role, group): has(role.groups) && type(role.groups) == list && group in role.groups
      missingGroups(role): '[''system:bootstrappers'', ''system:nodes''].filter(group, !isInGroup(role,
        group))'
    variables:
      autoscalers: workload.mainContainers.filter(c, isClusterAutoscaler(c))
      scalesThisCluster: autoscalers.all(c, flagValues(c, '--kubeconfig') == [])
      systems: cluster.values('Node', 'status.nodeInfo.osImage')
      bundles: systems.map(system, bundleOf(system)).distinct()
      tag: parseImage(container.image).tag
      clusterMinor: |-
        known.version() == '' && kubeletMinors != []
          ? kubeletMinors.max() : semver(cluster.version()).minor
      wantedMinor: 'clusterMinor >= 12 ? clusterMinor : clusterMinor - 8'
      isRegionInUse: isClusterAutoscaler(container) && !region.hasValueFrom && region == container.regions.reverse()[0]
        && flagValues(container, '--cloud-provider').all(provider, provider == 'aws')
      regionOfZone: region.value.find('^[^0-9]*[0-9]')
      nodeRegions: |-
        cluster.labelValues('Node', cluster.hasLabel('Node', 'topology.kubernetes.io/region')
          ? 'topology.kubernetes.io/region' : 'failure-domain.beta.kubernetes.io/region')
      roles: fromYaml(item)
      parseError: 'yamlError(item) != '''' ? yamlError(item) : roles == null || type(roles) == list &&
        roles.all(role, type(role) == map) ? '''' : ''it is not a list of roles'''
      nodeRoles: |-
        parseError != '' || roles == null ? [] : roles.filter(role,
          textIn(role, 'username').startsWith('system:node:') || isInGroup(role, 'system:nodes'))
      rolesLackingGroups: nodeRoles.filter(role, missingGroups(role) != [])
      arnsWithPath: nodeRoles.map(role, arnOf(role)).filter(arn, size(arn.split('/')) > 2)
    ruleDefaults:
      evidence: source
      severity: warning
    rules:
    - name: ca-bundle
      description: Corrects a CA bundle hostPath that the nodes' operating system does not have, in kube-system
        too.
      evidence: reports
      match:
        images:
        - '*cluster-autoscaler*'
        patchKubeSystem: true
      each:
        hostPath: workload.hostPaths
      when: params.caBundles.exists(name, path, path == hostPath.path) && autoscalers != [] && size(bundles)
        == 1 && !(bundles[0] in ['', hostPath.path])
      set:
        path: bundles[0]
      message: ${atApply('changed', 'would change')} hostPath ${hostPath.path} to ${bundles[0]}, where
        ${systems[0]} keeps its CA bundle. A missing file stops cluster-autoscaler with "not a directory".
        Use that path in the manifest.
    - name: version
      description: Warns when the image's minor version is not the one for the cluster.
      evidence: docs
      match:
        images:
        - '*cluster-autoscaler*'
      each:
        container: workload.mainContainers
      when: isClusterAutoscaler(container) && scalesThisCluster && isSemver(tag) && semver(tag).major
        == 1 && wantedMinor >= 0 && semver(tag).minor != wantedMinor
      warn: 'cluster-autoscaler ${tag} is not the release for Kubernetes 1.${clusterMinor}, so it may
        misjudge what fits on a node or fail to start. Use v1.${wantedMinor}.x${semver(tag).minor == wantedMinor
        - 1 ? '', once that is out'' : ''''}.'
    - name: region-empty
      description: Warns about an AWS_REGION that is set and empty.
      severity: error
      match:
        images:
        - '*cluster-autoscaler*'
      each:
        container: workload.mainContainers
        region: container.regions
      when: isRegionInUse && region.value == ''
      warn: AWS_REGION is empty, and cluster-autoscaler uses it even so, and cannot reach AWS. Set it
        to the cluster's region, or remove it.
    - name: region-is-zone
      description: Warns about an AWS_REGION that is an availability zone.
      severity: error
      match:
        images:
        - '*cluster-autoscaler*'
      each:
        container: workload.mainContainers
        region: container.regions
      when: isRegionInUse && region.value.matches('^[a-z]+(-[a-z]+)+-[0-9](-[a-z]+-[0-9])?[a-z]$')
      warn: AWS_REGION "${region.value}" is a zone, so cluster-autoscaler will fail with "no such host".
        Use the region, "${regionOfZone}".
    - name: region-differs
      description: Warns about an AWS_REGION that no node is in.
      match:
        images:
        - '*cluster-autoscaler*'
      each:
        container: workload.mainContainers
        region: container.regions
      when: isRegionInUse && scalesThisCluster && region.value.matches('^[a-z]+(-[a-z]+)+-[0-9]$') &&
        nodeRegions != [] && !(region.value in nodeRegions)
      warn: AWS_REGION is "${region.value}" but the nodes are in "${nodeRegions[0]}", so cluster-autoscaler
        will find no node groups. Set it to "${nodeRegions[0]}".
    - name: aws-auth-unreadable
      description: Warns when mapRoles in kube-system/aws-auth is not a YAML list of roles.
      severity: error
      match:
        kinds:
        - ConfigMap
        namespaces:
        - kube-system
        names:
        - aws-auth
      each: data.mapRoles
      when: parseError != '' && !(isUnfilled(item) && type(roles) == string)
      warn: mapRoles does not parse (${parseError}), so nodes that rely on it cannot join or report. Make
        it a YAML list whose entries have rolearn, username and groups.
    - name: aws-auth-groups
      description: Warns about a node role without system:bootstrappers or system:nodes.
      evidence: docs
      match:
        kinds:
        - ConfigMap
        namespaces:
        - kube-system
        names:
        - aws-auth
      each: data.mapRoles
      when: rolesLackingGroups != []
      warn: node role "${arnOf(rolesLackingGroups[0])}" lacks ${missingGroups(rolesLackingGroups[0]).join('
        and ')}, so its nodes cannot join the cluster. Add that to its groups.
    - name: aws-auth-path
      description: Warns about a node role whose ARN has an IAM path.
      evidence: docs
      match:
        kinds:
        - ConfigMap
        namespaces:
        - kube-system
        names:
        - aws-auth
      each: data.mapRoles
      when: arnsWithPath != []
      warn: node role "${arnsWithPath[0]}" has an IAM path, which aws-auth does not match, so its nodes
        cannot join the cluster. Write "${arnsWithPath[0].find('^[^/]*')}/${arnsWithPath[0].find('[^/]*$')}".
- apiVersion: trimtab.dev/v1alpha1
  kind: Policy
  metadata:
    name: command-words
    annotations:
      trimtab.dev/subject: containers
      kustomize.toolkit.fluxcd.io/substitute: disabled
    labels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/version: '0.3.0'
      trimtab.dev/built-in: command-words
  spec:
    description: 'Warns about a command that is cut into words at the wrong places. No shell reads `command`
      and `args`: each element reaches the program as one word, spaces and all.'
    match:
      kinds:
      - Workload
      skipGenerated: true
    views:
      workload:
        fields:
          os:
            at:
            - podSpec.os.name
            - podSpec.nodeSelector["kubernetes.io/os"]
      container:
        fields:
          commandLines:
            description: The container itself if it has a command, and each probe's or hook's `exec`.
            listOf: commandLine
            at:
            - '[?command!=]'
            - livenessProbe.exec
            - readinessProbe.exec
            - startupProbe.exec
            - lifecycle[*].exec
      commandLine:
        fields:
          containerName:
            at: name
          program:
            at: command[0]
          words:
            at:
            - command[*]
            - args[*]
            listOf: text
    variables:
      subject: 'line.field == ''exec'' ? ''a probe or hook'' : ''container "%s"''.format([line.containerName])'
      programHasArguments: line.program.matches(r'^([-.\w]+ +[^\s]|[-./\w]+ +([-/]|[^\s/]+(\s|$)))')
      isForWindows: workload.os == 'windows' || line.program.matches(r'(?i)\.(exe|cmd|bat|ps1)\b|\\')
      shellOptions: line.words[1]
      script: line.words[2]
      afterScript: line.words[3]
      isShell: line.program.matches('^(/usr)?(/bin/)?(ba|a|da)?sh$')
      isScriptOneWord: script.matches(r'^[-./\w]+$') && !script.startsWith('-')
    ruleDefaults:
      evidence: seen
      severity: warning
      each:
        line: workload.containers.commandLines
    rules:
    - name: line-as-program
      description: Warns about a whole command line in the first element of `command`.
      when: line.program != null && programHasArguments && !isForWindows
      warn: ${subject} has "${line.program.split(' ')[0]}" and its arguments in one element of command,
        which is taken for a program's name, so it cannot run. Give each word its own element, or use
        [sh, -c, "..."].
    - name: script-in-pieces
      description: Warns about `sh -c` with its script spread over several elements.
      when: size(line.words) > 3 && !(null in line.words) && isShell && shellOptions.matches('^-[eux]*c[eux]*$')
        && isScriptOneWord && afterScript.trim() != ''
      warn: ${subject} runs "${script}" with no arguments, since `${line.program} ${shellOptions}` takes
        only the next element as its script and ignores the rest. Join them into one element.
- apiVersion: trimtab.dev/v1alpha1
  kind: Policy
  metadata:
    name: config-references
    annotations:
      trimtab.dev/subject: references
      kustomize.toolkit.fluxcd.io/substitute: disabled
    labels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/version: '0.3.0'
      trimtab.dev/built-in: config-references
  spec:
    description: Warns where a pod asks a ConfigMap for a key or a file that it lacks, or gets its name
      or namespace wrong. The pod then never starts, or runs with an empty folder in place of its settings.
      Only the names of keys are read, and those of Secrets only among files.
    match:
      kinds:
      - Workload
      skipGenerated: true
    params:
      revealNamespace: true
    paramInfo:
      revealNamespace:
        type: boolean
        description: Name the namespace that has the ConfigMap, to a requester who may read there.
    lookups:
    - kind: Deployment
    - kind: StatefulSet
    - kind: DaemonSet
      optional: true
    - kind: CronJob
      optional: true
    views:
      workload:
        fields:
          configMapReferences:
            listOf: reference
            at:
            - podSpec.containers[*].env[*].valueFrom.configMapKeyRef
            - podSpec.containers[*].envFrom[*].configMapRef
            - podSpec.initContainers[*].env[*].valueFrom.configMapKeyRef
            - podSpec.initContainers[*].envFrom[*].configMapRef
            - podSpec.volumes[*].configMap
            - podSpec.volumes[*].projected.sources[*].configMap
          secretReferences:
            listOf: reference
            at:
            - podSpec.containers[*].env[*].valueFrom.secretKeyRef
            - podSpec.containers[*].envFrom[*].secretRef
            - podSpec.initContainers[*].env[*].valueFrom.secretKeyRef
            - podSpec.initContainers[*].envFrom[*].secretRef
            - podSpec.volumes[*].secret
            - podSpec.volumes[*].projected.sources[*].secret
            - podSpec.imagePullSecrets[*]
          namesUsedWhole:
            at:
            - podSpec.volumes[*].configMap.name
            - podSpec.volumes[*].secret.secretName
            - podSpec.containers[*].envFrom[*][*].name
            listOf: text
      configMap:
        kinds:
        - ConfigMap
        optional:
        - ConfigMap
      secret:
        kinds:
        - Secret
      container:
        fields:
          subPathMounts:
            at: volumeMounts[*][?subPath!=]
            listOf: mount
      volume:
        fields:
          sources:
            at:
            - configMap
            - secret
            - downwardAPI
            - projected.sources[*][*]
            listOf: reference
      reference:
        description: A source of variables or files. Its `field` says which, such as `secretRef`.
        fields:
          name:
            at:
            - secretName
            - name
          keys:
            at:
            - key
            - items[*].key
            listOf: text
          paths:
            at:
            - path
            - items[*].path
            listOf: text
          isRequired:
            at: '[?optional=|false]'
            type: exists
    relations:
    - from: workload.configMapReferences.name
      names: configMap
    - from: workload.secretReferences.name
      names: secret
    functions:
      kindOf(source): 'source.field.matches(''[sS]ecret'') ? ''Secret'' : ''ConfigMap'''
      hasName(source): source.name != '' && !isPlaceholder(source.name)
      keysOf(source): 'hasName(source) ? known.keys(kindOf(source), workload.namespace, source.name) :
        null'
      hasWantedKeys(place, name): reference.keys.all(key, key in known.keys(kind, place, name))
      isManaged(source): |-
        known.has('SealedSecret.bitnami.com', workload.namespace, source.name) || known.has('ExternalSecret.external-secrets.io', workload.namespace, source.name) || size(known.where('ExternalSecret.external-secrets.io', workload.namespace,
          'spec.target.name', source.name)) > 0
        || size(known.where('Certificate.cert-manager.io', workload.namespace,
          'spec.secretName', source.name)) > 0
      isObject(source): source.field in ['configMap', 'secret']
      filesOf(source): 'source.paths != [] ? source.paths : isObject(source) ? keysOf(source) : null'
      normalized(path): path.split('/').filter(step, !(step in ['', '.'])).join('/')
      suggestion(meant, choices, otherwise): 'meant != [] ? ''"%s"''.format([meant[0]]) : size(choices)
        > 4 ? otherwise : choices.join('' or '')'
    variables:
      kind: kindOf(reference)
      keys: keysOf(reference)
      isForImages: reference.field == 'imagePullSecrets'
      consequence: 'isForImages ? ''images are pulled without it'' : reference.isRequired ? ''the pod
        cannot start'' : ''this optional reference gives nothing'''
      lackingKeys: |-
        reference.keys == [] || keys in [null, []] ? [] : reference.keys.filter(key, !(key in keys) && key != '' && !isPlaceholder(key)
          && (reference.isRequired || nearMisses(key, keys) != [])
          && !keys.exists(other, isPlaceholder(other)))
      couldBeMeant: |-
        !(similar.name in workload.namesUsedWhole) && hasWantedKeys(similar.namespace, similar.name) && isForImages == known.keys(kind, similar.namespace, similar.name).exists(key,
          key in ['.dockerconfigjson', '.dockercfg'])
      watchedKinds: '[''Deployment'', ''StatefulSet'', ''DaemonSet'', ''CronJob'']'
      foundIn: known.named('ConfigMap', reference.name, 32).map(found, found.metadata.?namespace.orValue(''))
        .filter(other, cluster.mayRead('ConfigMap', other))
      otherNamespace: foundIn[0]
      isInOtherNamespace: request.during != 'check' && hasName(reference) && keys == null && reference.isRequired
        && workload.kind in watchedKinds && size(foundIn) == 1 && hasWantedKeys(otherNamespace, reference.name)
        && watchedKinds.all(watched, cluster.mayRead(watched, otherNamespace)) && size(known.workloads(otherNamespace,
        {})) == 0
      subPath: normalized(mount.subPath)
      sources: workload.volumes.map(each, each.name == mount.name, each.sources).flatten()
      filesBySource: sources.map(source, filesOf(source))
      files: filesBySource.flatten().map(file, normalized(file))
      areFilesKnown: sources != [] && !filesBySource.exists(some, some in [null, []]) && !files.exists(file,
        isPlaceholder(file))
      hasSubPath: subPath == '' || subPath.startsWith('..') || files.exists(file, (file + '/').startsWith(subPath
        + '/'))
      meantFiles: nearMisses(subPath, files)
      origins: sources.map(source, isObject(source), '%s "%s"'.format([kindOf(source), source.name]))
    ruleDefaults:
      evidence: seen
      severity: warning
    rules:
    - name: missing-key
      description: Warns about a key, in `env` or a volume's `items`, that the ConfigMap lacks.
      each:
        reference: workload.configMapReferences
      when: lackingKeys != []
      warn: ${kind} "${reference.name}" has no key "${lackingKeys}", so ${consequence}. Use ${suggestion(nearMisses(lackingKeys[0],
        keys), keys, 'one that it has')}, or add the key.${atApply(' This is fine if the ' + kind + '
        is updated next.')}
    - name: misspelt-name
      description: Warns about a ConfigMap that is not there, while one with nearly that name is.
      each:
        reference: workload.configMapReferences
      when: '!(reference.name in [''kube-root-ca.crt'', ''openshift-service-ca.crt'', ''istio-ca-root-cert''])'
      reference:
        to:
          similar: reference.configMaps()
        effect: ${consequence}
        required: reference.isRequired && !workload.isIdle && !isInOtherNamespace
        candidate: couldBeMeant
    - name: other-namespace
      description: Warns about a ConfigMap that is only in one other namespace, where no workload runs.
      match:
        during:
        - apply
        - audit
      each:
        reference: workload.configMapReferences
      when: isInOtherNamespace
      warn: 'ConfigMap "${reference.name}" is only in ${params.revealNamespace ? ''namespace "'' + otherNamespace
        + ''"'' : ''another namespace''}, but a pod reads only from its own ("${workload.namespace}"),
        so it cannot start. Create the ConfigMap there.'
    - name: missing-sub-path
      description: Warns about a `subPath` that is no file or folder of its ConfigMap, Secret or projected
        volume.
      each:
        mount: workload.containers.subPathMounts
      when: |-
        !isPlaceholder(mount.subPath) && areFilesKnown && !hasSubPath && (meantFiles != [] || sources.all(source, source.isRequired)) && !sources.exists(source,
          source.field == 'secret' && source.paths == [] && isManaged(source))
      warn: 'volume "${mount.name}"${size(origins) == 1 ? '', from '' + origins[0] + '','' : ''''} has
        no file "${subPath}", so an empty folder is mounted at ${mount.mountPath == '''' ? ''its path''
        : mount.mountPath}. Set subPath to ${suggestion(meantFiles, files, ''a file that it has'')}, or
        add that file to the volume.'
    - name: missing-secret-key
      description: Warns about a key that a Secret among the files lacks.
      match:
        during:
        - check
      each:
        reference: workload.secretReferences
      when: lackingKeys != [] && !isManaged(reference)
      warn: ${kind} "${reference.name}" has no key "${lackingKeys}", so ${consequence}. Use ${suggestion(nearMisses(lackingKeys[0],
        keys), keys, 'one that it has')}, or add the key.${atApply(' This is fine if the ' + kind + '
        is updated next.')}
    - name: misspelt-secret-name
      description: Warns about a Secret that is not among the files, while one with nearly that name is.
      match:
        during:
        - check
      each:
        reference: workload.secretReferences
      when: '!isManaged(reference)'
      reference:
        to:
          similar: reference.secrets()
        effect: ${consequence}
        required: reference.isRequired && !workload.isIdle
        candidate: |-
          couldBeMeant && (reference.keys != [] || isForImages
            || isMisspelling(missing.name, similar.name) || areNamesakes(missing.name, similar.name)
            || missing.name.contains(similar.name) || similar.name.contains(missing.name))
    - name: not-found
      description: In a cluster at rest, warns about a ConfigMap that still has no keys.
      match:
        during:
        - audit
      each:
        reference: workload.configMapReferences
      when: reference.isRequired && !workload.isIdle && keys == [] && reference.keys != []
      warn: 'ConfigMap "${reference.name}" is empty, so new pods cannot start. Give it the key "${reference.keys[0]}",
        or mark the reference `optional: true`.'
- apiVersion: trimtab.dev/v1alpha1
  kind: Policy
  metadata:
    name: default-cpu-requests
    annotations:
      trimtab.dev/subject: core
      kustomize.toolkit.fluxcd.io/substitute: disabled
    labels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/version: '0.3.0'
      trimtab.dev/built-in: default-cpu-requests
  spec:
    description: Gives containers and native sidecars a CPU request where their Pods would otherwise have
      none. Without one, an HPA on CPU utilization shows <unknown> and never scales.
    match:
      kinds:
      - Deployment
      - StatefulSet
    params:
      cpu: '100m'
      memory: ''
      onlyWithHpa: false
    paramInfo:
      cpu:
        type: quantity
        description: The CPU request to add, above zero.
        check: quantity(value) > 0.0
      memory:
        type: quantity
        description: A memory request to add in the same way. Empty adds none.
      onlyWithHpa:
        type: boolean
        description: Add a request only where an HPA scales the workload on that resource's utilization,
          so that requests do not fill small nodes. A workload that is older than its HPA gets it with
          the next change of its template, such as `kubectl rollout restart`.
    relations:
    - from: limitRange
      covers: workload
    - from: quota
      covers: workload
    lookups:
    - kind: HorizontalPodAutoscaler
    functions:
      hasRange(resource): |-
        bounds.exists(bound, resource in bound.default || resource in bound.defaultRequest
          || resource in bound.min || resource in bound.max)
      isDecidedElsewhere(resource): container.isInjected || resource in container.limits || resource in
        workload.podRequests || hasRange(resource)
      lacks(resource): '!(resource in container.requests) && !isDecidedElsewhere(resource) && (!params.onlyWithHpa
        || hpas.exists(each, scalesOn(each, resource)))'
      scalesOn(scaler, resource): |-
        !has(scaler.spec.metrics) || scaler.spec.metrics == [] ? resource == 'cpu' : scaler.spec.metrics.exists(metric, [?metric.?resource, ?metric.?containerResource].exists(
          source, source.name == resource && source.?target.?averageUtilization.hasValue()
            && (!has(source.container) || source.container == container.name)))
      asksForNothing(holder): '[?holder.?resources.?requests, ?holder.?resources.?limits] .all(amounts,
        [?amounts.?cpu, ?amounts.?memory].all(amount, amount in [''0'', 0]))'
      isListed(resource, fields): '''resources.requests.'' + resource in fields'
      exceeds(resource, amount): quantity(container.requests[resource]) > quantity(amount)
      rangeRequests(resource): '!history.onPod || history.?item.?resources.?limits[?resource].hasValue()
        ? [] : bounds.map(bound, resource in bound.defaultRequest, bound.defaultRequest[resource])'
      breaksRange(resource, bound): |-
        resource in bound.maxLimitRequestRatio || bound.type == 'Pod' && (resource in bound.min || resource in bound.max) || resource in bound.min
          && quantity(bound.min[resource]) > quantity(container.requests[resource])
        || !(resource in container.limits) && [?bound.default[?resource].or(bound.max[?resource])]
          .exists(limit, exceeds(resource, limit))
      mayBeRefused(resource): |-
        container.isInjected || resource in workload.podRequests || resource in container.limits && exceeds(resource, container.limits[resource]) || isOutsideQuota && (history.onPod || !isListed(resource, history.unsure)) || rangeRequests(resource) != [] && exceeds(resource, rangeRequests(resource)[0])
          && workload.quotas() != []
        || bounds.exists(bound, breaksRange(resource, bound))
    variables:
      bounds: workload.limitRanges().map(range, range.limits).flatten()
      scopedQuotas: workload.quotas().filter(each, 'NotBestEffort' in each.scopes)
      asWritten: history.?podSpec.orValue(podSpec)
      isOutsideQuota: |-
        scopedQuotas != [] && !hasRange('cpu') && !hasRange('memory') && [[asWritten], asWritten.containers, ?asWritten.?initContainers].flatten()
          .all(holder, asksForNothing(holder))
      owner: 'object.kind == ''Pod'' && workload.ownerKinds != [] ? object.metadata.ownerReferences[0]
        : {''kind'': workload.kind, ''name'': workload.name}'
      target: 'owner.kind != ''ReplicaSet'' || !owner.name.contains(''-'') ? owner : {''kind'': ''Deployment'',
        ''name'': owner.name.substring(0, owner.name.lastIndexOf(''-''))}'
      hpas: |-
        known.where('HorizontalPodAutoscaler', request.namespace, 'spec.scaleTargetRef.name',
          target.name)
        .filter(each, each.spec.scaleTargetRef.kind.lowerAscii() == target.kind.lowerAscii())
      cpuHpas: 'request.during == ''apply'' || !known.answers(''HorizontalPodAutoscaler'', request.namespace)
        ? [] : hpas.map(each, scalesOn(each, ''cpu''), each.metadata.name)'
      overruled: |-
        ['cpu', 'memory'].filter(resource,
          isListed(resource, patched) && (isDecidedElsewhere(resource) || isOutsideQuota))
      withdrawn: overruled.filter(resource, isListed(resource, history.certain) || mayBeRefused(resource))
      kept: |-
        overruled.filter(resource, !(resource in container.limits)
          || quantity(container.limits[resource]) != quantity(container.requests[resource]))
      decider: 'container.isInjected ? ''the sidecar injector'' : ''a limit, pod-level resources, a LimitRange
        or a quota'''
    ruleDefaults:
      evidence: source
      severity: warning
    rules:
    - name: range-requests
      description: On a Pod that a later LimitRange or quota would refuse, replaces an added request by
        the range's own.
      upkeep: true
      each:
        container: workload.containers
      when: history.onPod && withdrawn.exists(resource, rangeRequests(resource) != [])
      set:
        resources.requests.cpu: '''cpu'' in withdrawn && rangeRequests(''cpu'') != [] ? rangeRequests(''cpu'')[0]
          : null'
        resources.requests.memory: '''memory'' in withdrawn && rangeRequests(''memory'') != [] ? rangeRequests(''memory'')[0]
          : null'
      message: ${atApply('gave', 'would give')} container "${container.name}" the LimitRange's default
        request, as the one that Trimtab had added could get the Pod refused. Write the request that you
        want in the manifest.
    - name: withdraw-cpu
      description: Takes back an added CPU request once a limit, a LimitRange or a quota decides it.
      upkeep: true
      each:
        container: workload.containers
      when: '''cpu'' in withdrawn && rangeRequests(''cpu'') == []'
      remove: resources.requests.cpu
      message: '${atApply(''withdrew'', ''would withdraw'')} the CPU request of ${container.requests.cpu}
        that Trimtab had added to container "${container.name}": ${decider} decides it now.'
    - name: withdraw-memory
      description: The same for an added memory request.
      upkeep: true
      each:
        container: workload.containers
      when: '''memory'' in withdrawn && rangeRequests(''memory'') == []'
      remove: resources.requests.memory
      message: '${atApply(''withdrew'', ''would withdraw'')} the memory request of ${container.requests.memory}
        that Trimtab had added to container "${container.name}": ${decider} decides it now.'
    - name: whose-request
      description: Warns where an added request would be withdrawn, if it were known not to be the user's
        too.
      upkeep: true
      each:
        container: workload.containers
      when: '!history.onPod && kept != [] && (request.isApply || isOutsideQuota || item.?resources !=
        history.?item.?resources)'
      warn: |-
        container "${container.name}" keeps the ${kept[0]} request of ${container.requests[kept[0]]} that Trimtab added, as it cannot tell whether you asked for it too. Without it, ${kept[0] in container.limits ? 'Pods would request the whole limit of %s, as the Guaranteed class needs'
          .format([container.limits[kept[0]]])
        : isOutsideQuota ? 'Pods would be outside ' + scopedQuotas[0].title : 'the LimitRange would decide'}. Write the request that you want in the manifest.
    - name: cpu
      description: Adds the CPU request.
      evidence: seen
      each:
        container: workload.runningContainers
      when: '!item.?resources.?requests.?cpu.hasValue() && lacks(''cpu'') && !isOutsideQuota'
      set:
        resources.requests.cpu: params.cpu
      message: '${atApply(''gave'', ''would give'')} container "${container.name}" a CPU request of ${params.cpu},
        as ${cpuHpas == [] ? ''an HPA'' : ''HPA "'' + cpuHpas[0] + ''"''} cannot scale on CPU utilization
        without one. Set resources.requests.cpu to choose your own.'
    - name: memory
      description: Adds the memory request, if one is configured.
      each:
        container: workload.runningContainers
      when: params.memory != '' && !item.?resources.?requests.?memory.hasValue() && lacks('memory') &&
        !isOutsideQuota
      set:
        resources.requests.memory: params.memory
      message: ${atApply('gave', 'would give')} container "${container.name}" a memory request of ${params.memory},
        as an HPA cannot scale on memory utilization without one. Set resources.requests.memory to choose
        your own.
    - name: left-outside-quota
      description: Warns in place of a patch that would put BestEffort Pods under a quota.
      each:
        container: workload.runningContainers
      any:
        quota: workload.quotas()
      when: '''NotBestEffort'' in quota.scopes && lacks(''cpu'') && isOutsideQuota'
      warn: container "${container.name}" has no CPU request, so an HPA cannot scale on its CPU utilization.
        None is added, as that would put its Pods under ${quota.title}, which may refuse them. Set resources
        that fit that quota.
- apiVersion: trimtab.dev/v1alpha1
  kind: Policy
  metadata:
    name: default-load-balancer-class
    annotations:
      trimtab.dev/subject: core
      kustomize.toolkit.fluxcd.io/substitute: disabled
    labels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/version: '0.3.0'
      trimtab.dev/built-in: default-load-balancer-class
  spec:
    description: Gives a new LoadBalancer Service the configured class, or else the cluster's one default
      Deckhouse MetalLoadBalancerClass. With neither it adds nothing, since most controllers ignore a
      Service that has a class. A Service that no controller serves stays Pending, and nothing is logged,
      so an audit reports it.
    match:
      kinds:
      - Service
    params:
      class: ''
      controllerAnnotations:
      - service.beta.kubernetes.io/aws-load-balancer-type
      - networking.gke.io/load-balancer-type
      - cloud.google.com/load-balancer-type
      - cloud.google.com/l4-rbs
      - network.deckhouse.io/metal-load-balancer-class
      otherClasses:
      - tailscale
      pendingSeconds: 600
    paramInfo:
      class:
        type: string
        description: The class to add, such as service.k8s.aws/nlb. A Service's class can never change,
          so try it on one Service first. Empty looks for a default MetalLoadBalancerClass.
        check: value == '' || isLabelKey(value)
      controllerAnnotations:
        type: list
        description: Annotations that already choose a controller. A Service with one gets no class.
      otherClasses:
        type: list
        description: Classes that another controller serves, and that get no warning. A class with a slash
          in it always counts as one.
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
          hasAddress:
            at: status.loadBalancer.ingress[*]
            type: exists
          created:
            at: metadata.creationTimestamp
          finalizers:
            at: metadata.finalizers[*]
            listOf: text
    lookups:
    - kind: MetalLoadBalancerClass.network.deckhouse.io
    variables:
      isBalancer: object.?spec.?type.orValue('') == 'LoadBalancer'
      hasNoClass: object.?spec.?loadBalancerClass.orValue('') == ''
      wasBalancer: oldService != null && oldService.type == 'LoadBalancer'
      isUndecided: isBalancer && hasNoClass && !params.controllerAnnotations.exists(key, key in service.annotations)
      classes: known.list('MetalLoadBalancerClass.network.deckhouse.io', '')
      classNames: classes.map(class, class.metadata.name)
      defaults: classes.map(class, true in [?class.?spec.?isDefault], class.metadata.name)
      chosen: 'params.class != '''' ? params.class : !service.hasPool && size(defaults) == 1 ? defaults[0]
        : '''''
      wanted: 'service.loadBalancerClass != '''' ? service.loadBalancerClass : service.annotatedClass'
      fallbacks: 'service.annotatedClass in classNames ? [service.annotatedClass] : defaults'
      lacksDefault: isUndecided && !service.hasPool && classes != [] && size(defaults) != 1
      hasUnknownClass: isBalancer && wanted != '' && !wanted.contains('/') && !(wanted in params.otherClasses)
        && classes != [] && !(wanted in classNames) && !isUnfilled(wanted)
      isTakenUp: |-
        service.finalizers.exists(name,
          name.matches(r'load-balancer|(service\.k8s\.aws|eks\.amazonaws\.com|gke\.networking\.io)/'))
      isOverdue: service.created != '' && request.time - int(timestamp(service.created)) >= params.pendingSeconds
    ruleDefaults:
      evidence: source
      severity: warning
    rules:
    - name: keep-class
      description: Carries the stored class into an update that lacks it, which would be refused.
      upkeep: true
      match:
        operations:
        - UPDATE
      when: isBalancer && hasNoClass && wasBalancer && oldService.loadBalancerClass != ''
      set:
        spec.loadBalancerClass: oldService.loadBalancerClass
      message: kept loadBalancerClass "${oldService.loadBalancerClass}", which cannot change once set.
        Add it to the manifest, or re-create the Service to change it.
    - name: add-class
      description: Adds the class when a Service is created as, or becomes, a LoadBalancer.
      when: isUndecided && !wasBalancer && chosen != ''
      set:
        spec.loadBalancerClass: chosen
      message: '${atApply(''set'', ''would set'')} loadBalancerClass to "${chosen}", this cluster''s default,
        so that the Service gets an address. It cannot change later: for another class, set it and re-create
        the Service.'
    - name: no-class
      description: Warns when a Service has no class and there is no single default.
      when: lacksDefault
      warn: 'this Service has no loadBalancerClass and the cluster has ${defaults == [] ? ''no'' : ''more
        than one''} default MetalLoadBalancerClass, so ${defaults == [] ? ''it may stay Pending without
        an address'' : ''which of them gives its address is left to chance''}. Re-create it with spec.loadBalancerClass
        set to one of: ${classNames}.'
    - name: unknown-class
      description: Warns about a class that is no MetalLoadBalancerClass, where those exist.
      when: hasUnknownClass
      warn: |-
        no MetalLoadBalancerClass is named "${wanted}", so ${fallbacks == [] ? 'this Service will stay Pending without an address. Create that class, or re-create' : 'Deckhouse takes this Service\'s address from "%s", and keeps to that. Re-create'
          .format([fallbacks.join('" or "')])} the Service with one of: ${classNames}.
    - name: no-address
      description: In a cluster at rest, reports a LoadBalancer that no controller has answered.
      evidence: seen
      match:
        during:
        - audit
      each: spec.type
      when: isBalancer && !service.hasAddress && !isTakenUp && !lacksDefault && !hasUnknownClass && isOverdue
      warn: 'this LoadBalancer, created at ${service.created}, is still Pending without an address. Check
        that a controller serves ${hasNoClass ? ''Services with no class'' : ''class "'' + service.loadBalancerClass
        + ''"''} and has addresses left. `trimtab doctor service/${service.name} -n ${service.namespace}`
        looks further.'
- apiVersion: trimtab.dev/v1alpha1
  kind: Policy
  metadata:
    name: disruption-budget
    annotations:
      trimtab.dev/subject: placement
      kustomize.toolkit.fluxcd.io/substitute: disabled
    labels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/version: '0.3.0'
      trimtab.dev/built-in: disruption-budget
  spec:
    description: Warns where a PodDisruptionBudget lets no pod be evicted, so that a node drain or a cluster
      upgrade never ends. It passes over a budget that an operator owns, which moves its pods itself.
    match:
      kinds:
      - PodDisruptionBudget
      - Workload
      - HorizontalPodAutoscaler
    relations:
    - from: budget.selector
      selects: workload.podLabels
    - from: hpa.targetName
      kind: targetKind
      names: workload
    - from: scaler.targetName
      kind: targetKind
      names: workload
    views:
      budget:
        fields:
          hasSelector:
            at: spec.selector
            type: exists
      workload:
        fields:
          hasTemplate:
            at:
            - podMetadata
            - podSpec
            type: exists
      scaler:
        kinds:
        - ScaledObject.keda.sh
        optional:
        - ScaledObject.keda.sh
        fields:
          minReplicas:
            at:
            - spec.idleReplicaCount
            - spec.minReplicaCount
            type: int
    functions:
      keepsRunning(member): member.restartPolicy == 'Always' && !(member.kind in ['Job', 'CronJob'])
      fewestPods(member): 'member.kind == ''DaemonSet'' ? dyn(null) : member.replicas == 0 ? member.replicas
        : member.hpas() != [] ? member.hpas()[0].minReplicas : member.scalers() != [] ? fewestUnderKeda(member.scalers()[0])
        : member.replicas'
      fewestUnderKeda(keda): 'keda.minReplicas == 0 ? dyn(null) : keda.minReplicas'
      keptOf(total): |-
        budget.minAvailable.endsWith('%')
          ? (int(budget.minAvailable.replace('%', '')) * total + 99) / 100 : int(budget.minAvailable)
      keepsAllOf(total): keptOf(total) >= total
    variables:
      isOwned: budget.ownerKinds != []
      allowsNoEviction: budget.minAvailable == '100%' || budget.minAvailable == '' && budget.maxUnavailable
        in ['', '0', '0%']
      members: budget.workloads().filter(member, keepsRunning(member))
      podCounts: members.map(member, fewestPods(member))
      podCount: podCounts.sum()
      hasTooFewPods: '!isOwned && !allowsNoEviction && budget.minAvailable.matches(''^[0-9]{1,6}%?$'')
        && keepsAllOf(size(members.filter(member, member.replicas != 0))) && !(null in podCounts) && podCount
        > 0 && keepsAllOf(podCount)'
      isFirstInstall: request.during == 'apply' && request.operation == 'CREATE' && (workload != null
        || members.exists(member, member.readyReplicas == 0))
      isForOneWorkload: |-
        matchesSelector(workload != null ? workload.selector : members[0].selector,
          budget.selectorLabels) && size(members) == 1
      mayGetMorePods: isFirstInstall && !(isForOneWorkload && podCount > 1)
      hasWrittenReplicas: lastApplied.?spec.?replicas.hasValue()
      hasReplicas: workload.hasTemplate && !(workload.kind in ['DaemonSet', 'Pod', 'Job', 'CronJob'])
      budgets: workload.budgets()
      formerBudgetNames: 'oldWorkload != null && oldWorkload.hasTemplate ? oldWorkload.budgets().map(b,
        b.name) : []'
      removedPods: 'hpa == null ? oldWorkload.replicas - workload.replicas : (oldHpa == null ? workload.replicas
        : oldHpa.minReplicas) - hpa.minReplicas'
      removesLastSparePod: removedPods > 0 && hasTooFewPods && !keepsAllOf(podCount + removedPods)
    ruleDefaults:
      evidence: seen
      severity: warning
    rules:
    - name: allows-no-eviction
      description: Warns about a budget that allows no eviction however many pods there are.
      match:
        kinds:
        - PodDisruptionBudget
      when: budget.hasSelector && !isOwned && allowsNoEviction
      warn: 'with ${budget.minAvailable != '''' ? ''minAvailable: '' + budget.minAvailable : budget.maxUnavailable
        != '''' ? ''maxUnavailable: '' + budget.maxUnavailable : ''neither minAvailable nor maxUnavailable''},
        none of this budget''s pods can be evicted, so a node drain never ends. Use `maxUnavailable: 1`,
        unless drains are meant to wait for a person.'
    - name: too-few-pods
      description: Warns where minAvailable takes all the pods that the workloads, or their HPAs at the
        least, run.
      match:
        kinds:
        - PodDisruptionBudget
      when: hasTooFewPods && !mayGetMorePods
      warn: 'minAvailable: ${budget.minAvailable} keeps ${keptOf(podCount)} running, and ${members[0].title}
        ${size(members) > 1 ? ''and others have'' : ''has''} as few as ${podCount}, so no pod can be evicted
        and a node drain never ends. Use `maxUnavailable: 1` in its place, or run more replicas.'
    - name: two-budgets
      description: Warns about a budget whose pods are under another too.
      any:
        member: budget.workloads()
        other: member.budgets()
      when: other.name != budget.name && !isOwned && keepsRunning(member)
      warn: the pods of ${member.title} are under ${other.title} too. A pod with two budgets cannot be
        evicted, so a node drain never ends. Delete one, or narrow its selector.
    - name: leaves-too-few-pods
      description: Warns where a new workload, fewer replicas or new labels leave a budget no pod to spare.
        `kubectl scale` is not seen.
      match:
        during:
        - apply
      any:
        budget: workload.budgets()
      when: |-
        hasReplicas && size(budgets) == 1 && (budget.name in formerBudgetNames
          ? removesLastSparePod && workload.hpas() == []
          : (!mayGetMorePods || isForOneWorkload && hasWrittenReplicas) && hasTooFewPods)
      warn: '${budget.title} has minAvailable: ${budget.minAvailable}, and this leaves it as few as ${podCount},
        so no pod can be evicted and a node drain never ends. Run more replicas, or give the budget `maxUnavailable:
        1` next.'
    - name: hpa-leaves-too-few-pods
      description: The same for a new HPA, or a lower minReplicas.
      match:
        during:
        - apply
      any:
        workload: hpa.workloads()
        budget: workload.budgets()
      when: workload.hasTemplate && size(budgets) == 1 && removesLastSparePod && size(workload.hpas())
        == 1
      warn: '${budget.title} has minAvailable: ${budget.minAvailable}, and this HPA can leave it as few
        as ${podCount}. Then no pod can be evicted and a node drain never ends. Raise minReplicas, or
        give the budget `maxUnavailable: 1` next.'
    - name: joins-two-budgets
      description: Warns where a new workload, or new labels, put pods under two budgets.
      match:
        during:
        - apply
      any:
        budget: workload.budgets()
      when: hasReplicas && size(budgets) > 1 && size(formerBudgetNames) < 2
      warn: these pods are under both ${budget.title} and "${budgets[1].name}". A pod with two cannot
        be evicted, so a node drain never ends. Change the labels, or narrow or delete one budget next.
- apiVersion: trimtab.dev/v1alpha1
  kind: Policy
  metadata:
    name: env-order
    annotations:
      trimtab.dev/subject: containers
      kustomize.toolkit.fluxcd.io/substitute: disabled
    labels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/version: '0.3.0'
      trimtab.dev/built-in: env-order
  spec:
    description: Warns about `$(NAME)` in a variable that comes before NAME. Only earlier variables are
      filled in, so the program gets the text as it is written.
    match:
      kinds:
      - Workload
      skipGenerated: true
    views:
      container:
        fields:
          envFrom:
            listOf: envSource
          envUsingOthers:
            at: env[*][?value~$(]
            listOf: envVariable
      envSource:
        fields:
          prefix: {}
    functions:
      namesUsedIn(text): text.replace('$$', '').findAll(r'\$\([-.\w]+\)').map(use, use.substring(2, size(use)
        - 1))
      mayBeSetFirst(name): name.matches('_SERVICE_(HOST|PORT)') || container.envFrom.exists(source, name.startsWith(source.prefix))
    variables:
      names: container.env.map(each, each.name)
      usedTooEarly: namesUsedIn(variable.value) .filter(used, names.indexOf(used) > names.lastIndexOf(variable.name)
        && !mayBeSetFirst(used))
    rules:
    - name: defined-later
      description: Warns about a reference to a variable further down, unless `envFrom` may give it too.
      evidence: seen
      severity: warning
      each:
        container: workload.containers
      any:
        variable: container.envUsingOthers
      when: usedTooEarly != []
      warn: in container "${container.name}", ${variable.name} uses $(${usedTooEarly[0]}), which is defined
        after it, so it keeps that text in place of the value. Move ${usedTooEarly[0]} above ${variable.name}.
- apiVersion: trimtab.dev/v1alpha1
  kind: Policy
  metadata:
    name: exclusive-volumes
    annotations:
      trimtab.dev/subject: placement
      kustomize.toolkit.fluxcd.io/substitute: disabled
    labels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/version: '0.3.0'
      trimtab.dev/built-in: exclusive-volumes
  spec:
    description: Warns about a Deployment that needs two pods at once on a volume that only one pod or
      node can have. The first install works, and the first update hangs.
    match:
      kinds:
      - Deployment
      - PersistentVolumeClaim
    params:
      diskProvisioners:
      - block.csi.ibm.com
      - blockvolume.csi.oraclecloud.com
      - cinder.csi.openstack.org
      - csi.hetzner.cloud
      - csi.vsphere.vmware.com
      - disk.csi.azure.com
      - dobs.csi.digitalocean.com
      - driver.longhorn.io
      - ebs.csi.aws.com
      - ebs.csi.eks.amazonaws.com
      - kubernetes.io/aws-ebs
      - kubernetes.io/azure-disk
      - kubernetes.io/gce-pd
      - linodebs.csi.linode.com
      - pd.csi.storage.gke.io
      - rbd.csi.ceph.com
    paramInfo:
      diskProvisioners:
        type: list
        description: The provisioners whose volumes attach to one node at a time. A name may have a prefix,
          as Rook's do.
    lookups:
    - kind: Node
    - kind: StorageClass
      optional: true
    relations:
    - from: workload.claimSources.claimName
      names: claim
    - from: workload.claimNames
      names: claim
    views:
      workload:
        kinds:
        - Deployment
        fields:
          claimSources:
            at: podSpec.volumes[*].persistentVolumeClaim
            listOf: claimSource
          isPinned:
            description: It names a node, or has affinity that may well keep its pods on one node.
            type: exists
            at:
            - podSpec.nodeName
            - podSpec.nodeSelector["kubernetes.io/hostname"]
            - podSpec.affinity.podAffinity
            - podSpec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms[*].matchFields
            - podSpec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms[*].matchExpressions[*][?key=kubernetes.io/hostname]
      claim:
        fields:
          namesItsStorage:
            type: exists
            at:
            - spec.storageClassName
            - spec.volumeName
            - metadata.annotations["volume.beta.kubernetes.io/storage-class"]
      claimSource:
        fields:
          claimName:
            type: name
          readOnly:
            type: bool
    variables:
      isForOnePod: claim.accessModes == ['ReadWriteOncePod']
      classes: |-
        claim.namesItsStorage ? known.where('StorageClass', '', 'metadata.name', claim.className) : known.where('StorageClass', '',
          'metadata.annotations["storageclass.kubernetes.io/is-default-class"]', 'true')
      isForOneNode: |-
        claim.accessModes == ['ReadWriteOnce'] && claim.className != null && classes != [] && classes.all(class, has(class.provisioner)
          && params.diskProvisioners.exists(name, class.provisioner.endsWith(name)))
      hasSecondReplica: workload.replicas != null && workload.replicas > 1
      needsTwoPods: hasSecondReplica || workload.replicas == 1 && waitsForNewPod(workload.strategy, 1)
      mayUseTwoNodes: '!workload.isPinned && known.nodeCount(workload.kind, workload.name) != 1'
    ruleDefaults:
      evidence: seen
      severity: warning
    rules:
    - name: needs-two-pods
      description: Warns about replicas or a rolling update on a ReadWriteOncePod claim, or on a ReadWriteOnce
        disk.
      each:
        source: workload.claimSources
      any:
        claim: source.claims()
      when: needsTwoPods && (isForOnePod || isForOneNode && !source.readOnly && mayUseTwoNodes)
      warn: 'claim "${claim.name}" can be used by one ${isForOnePod ? ''pod'' : ''node''} at a time, so
        ${hasSecondReplica ? ''a second replica'' : ''a rolling update''} of ${workload.title} ${isForOnePod
        ? ''stays Pending'' : ''hangs whenever its pod lands on another node''}. ${hasSecondReplica ?
        ''Use a StatefulSet with volumeClaimTemplates, or a ReadWriteMany volume'' : ''Set strategy.type:
        Recreate''}.'
    - name: claim-for-two-pods
      description: The same, when the claim comes after its Deployment.
      match:
        kinds:
        - PersistentVolumeClaim
        operations:
        - CREATE
        during:
        - apply
      any:
        workload: claim.workloads()
      when: needsTwoPods && (isForOnePod || isForOneNode && mayUseTwoNodes)
      warn: 'claim "${claim.name}" can be used by one ${isForOnePod ? ''pod'' : ''node''} at a time, so
        ${hasSecondReplica ? ''a second replica'' : ''a rolling update''} of ${workload.title} ${isForOnePod
        ? ''stays Pending'' : ''hangs whenever its pod lands on another node''}. ${hasSecondReplica ?
        ''Use a StatefulSet with volumeClaimTemplates, or a ReadWriteMany volume'' : ''Set strategy.type:
        Recreate''}.'
- apiVersion: trimtab.dev/v1alpha1
  kind: Policy
  metadata:
    name: file-modes
    annotations:
      trimtab.dev/subject: containers
      kustomize.toolkit.fluxcd.io/substitute: disabled
    labels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/version: '0.3.0'
      trimtab.dev/built-in: file-modes
  spec:
    description: Warns about a file mode that lacks its leading zero. 400 is then read as a decimal number,
      and gives other permissions than 0400.
    match:
      kinds:
      - Workload
      skipGenerated: true
    views:
      volume:
        fields:
          fileModes:
            listOf: int
            at:
            - configMap.defaultMode
            - configMap.items[*].mode
            - secret.defaultMode
            - secret.items[*].mode
            - downwardAPI.defaultMode
            - downwardAPI.items[*].mode
            - projected.defaultMode
            - projected.sources[*][*].items[*].mode
    variables:
      mistakes: |-
        {400: {'gives': 'rw--w----', 'meant': 256},
         440: {'gives': 'rw-rwx---', 'meant': 288},
         444: {'gives': 'rw-rwxr--', 'meant': 292},
         500: {'gives': 'rwxrw-r--', 'meant': 320}}
    rules:
    - name: decimal-mode
      description: Warns about the modes 400, 440, 444 and 500, written in decimal.
      evidence: seen
      severity: warning
      each:
        mode: workload.volumes.fileModes
      when: mode != null && mode in mistakes
      warn: file mode ${mode} is a decimal number, so the files get ${mistakes[mode].gives}, which programs
        that check their keys refuse. Write 0${mode}, or ${mistakes[mode].meant} in JSON.
- apiVersion: trimtab.dev/v1alpha1
  kind: Policy
  metadata:
    name: fixed-replicas
    annotations:
      trimtab.dev/subject: autoscaling
      kustomize.toolkit.fluxcd.io/substitute: disabled
    labels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/version: '0.3.0'
      trimtab.dev/built-in: fixed-replicas
  spec:
    description: 'Warns about a manifest that sets spec.replicas on a workload that an HPA or a KEDA ScaledObject
      scales. Each apply then puts the count back, and ends the pods that the load called for. In a cluster,
      only client-side apply shows the manifest: Helm and server-side apply are told when they change
      the count, and audits do not see them.'
    match:
      kinds:
      - Workload
      skipGenerated: true
    imports:
    - autoscaling
    views:
      scaler:
        fields:
          minReplicas:
            at: spec.minReplicas
            type: int
            default: 1
          minReplicaCount:
            at: spec.minReplicaCount
            type: int
      workload:
        fields:
          lastAppliedText:
            at: metadata.annotations["kubectl.kubernetes.io/last-applied-configuration"]
    functions:
      isOnlyChoice(count): count == minimum && count == scaler.maxReplicas
      effectOf(count): |-
        count != 0 || isKeda ? 'undoes what ' + scaler.title + ' has scaled it to' : 'stops all pods and ' + (minimum == 0 ? 'on newer Kubernetes ' : '')
          + 'turns ' + scaler.title + ' off'
    variables:
      minimum: 'isKeda ? scaler.minReplicaCount : scaler.minReplicas'
      appliedCount: lastApplied.?spec.?replicas.orValue(null)
      oldCount: 'oldWorkload == null ? 1 : oldWorkload.replicas'
      isClientSideApply: |-
        appliedCount != null && (request.manager == 'kubectl-client-side-apply'
          || oldWorkload == null || oldWorkload.lastAppliedText != workload.lastAppliedText)
    ruleDefaults:
      evidence: seen
      severity: warning
      each: spec.replicas
    rules:
    - name: in-manifest
      description: Warns about spec.replicas in a file.
      match:
        during:
        - check
      any:
        scaler: workload.scalers()
      when: '!isOnlyChoice(item)'
      warn: 'every apply or upgrade sets replicas back to ${item}, which ${effectOf(item)}. Remove spec.replicas,
        and set the least count in ${isKeda ? ''minReplicaCount'' : ''minReplicas''}.'
    - name: in-last-applied
      description: Warns about spec.replicas in the manifest that a client-side apply has recorded.
      match:
        during:
        - apply
        - audit
      any:
        scaler: workload.scalers()
      when: isClientSideApply && !isOnlyChoice(appliedCount)
      warn: every apply sets replicas back to ${appliedCount}, which ${effectOf(appliedCount)}. Remove
        spec.replicas from the manifest, and first with `kubectl apply edit-last-applied`, or the count
        drops to 1 once.
    - name: overwritten
      description: Warns when another write, as by Helm or server-side apply, changes the count.
      match:
        during:
        - apply
      any:
        scaler: workload.scalers()
      when: item != oldCount && !(request.manager in ['kubectl-edit', 'kubectl-patch']) && !isClientSideApply
        && !isOnlyChoice(item)
      warn: '${oldWorkload == null ? ''every later apply sets replicas back'' : ''this sets replicas from
        '' + string(oldCount)} to ${item}, which ${effectOf(item)}. Leave spec.replicas out of the manifest${item
        != 1 ? '''' : '', and do not use `kubectl replace`. If you just took it out, this happens only
        once''}.'
- apiVersion: trimtab.dev/v1alpha1
  kind: Policy
  metadata:
    name: gateway-references
    annotations:
      trimtab.dev/subject: references
      kustomize.toolkit.fluxcd.io/substitute: disabled
    labels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/version: '0.3.0'
      trimtab.dev/built-in: gateway-references
  spec:
    description: Warns about a route whose Gateway, listener, filter or ReferenceGrant is not there, and
      about a Gateway whose class or certificate is not. Only their status says that they carry no traffic.
    match:
      kinds:
      - GRPCRoute
      - Gateway
      - HTTPRoute
      apiGroups:
      - gateway.networking.k8s.io
      during:
      - check
      - audit
    views:
      route:
        kinds:
        - HTTPRoute.gateway.networking.k8s.io
        - GRPCRoute.gateway.networking.k8s.io
        fields:
          parents:
            at: spec.parentRefs[*][?kind=Gateway|]
            listOf: link
          filters:
            at: spec.rules[*].filters[*].extensionRef
            listOf: link
          foreignBackends:
            at: spec.rules[*].backendRefs[*][?kind=Service|][?namespace!=]
            listOf: link
      link:
        description: A reference to another object, or an entry of a ReferenceGrant.
        fields:
          kind: {}
          name:
            type: name
          namespace:
            type: name
          sectionName:
            type: name
      gateway:
        kinds:
        - Gateway.gateway.networking.k8s.io
        fields:
          className:
            at: spec.gatewayClassName
            type: name
          listeners:
            at: spec.listeners[*].name
            listOf: name
          certificates:
            at: spec.listeners[*].tls.certificateRefs[*][?kind=Secret|]
            listOf: link
          isAccepted:
            at: status.conditions[*][?type=Accepted][?status=True]
            type: exists
      gatewayClass:
        kinds:
        - GatewayClass.gateway.networking.k8s.io
      secret:
        kinds:
        - Secret
      filter:
        kinds:
        - HTTPRouteFilter.gateway.envoyproxy.io
        - KongPlugin.configuration.konghq.com
        - Middleware.traefik.io
        - SnippetsFilter.gateway.nginx.org
      grant:
        kinds:
        - ReferenceGrant.gateway.networking.k8s.io
        fields:
          sources:
            at: spec.from[*]
            listOf: link
          targets:
            at: spec.to[*][?kind=Service]
            listOf: link
    relations:
    - from: route.parents.name
      names: gateway
      namespace: namespace
    - from: route.filters.name
      names: filter
      kind: kind
    - from: route.foreignBackends
      covers: grant
      namespace: namespace
    - from: gateway.className
      names: gatewayClass
    - from: gateway.certificates.name
      names: secret
      namespace: namespace
    ruleDefaults:
      evidence: docs
      severity: warning
    rules:
    - name: misspelt-gateway
      description: Warns about a Gateway that is not there, while one with nearly that name is.
      each:
        parent: route.parents
      reference:
        to:
          similar: parent.gateways()
        effect: this route gets no requests from it
    - name: unknown-listener
      description: Warns about a `sectionName` that is no listener of the Gateway.
      each:
        parent: route.parents
      any:
        found: parent.gateways()
      when: '!(parent.sectionName in ['''', null] + found.listeners) && !(null in found.listeners) &&
        cluster.mayRead(''Gateway.gateway.networking.k8s.io'', found.namespace)'
      warn: ${found.title} has no listener "${parent.sectionName}", so this route gets no requests from
        it. Set sectionName to one of ${found.listeners}.
    - name: misspelt-filter
      description: Warns about a filter that is not among the files, while a similar name is.
      match:
        during:
        - check
      each:
        extension: route.filters
      reference:
        to:
          similar: extension.filters()
        effect: the requests that this rule matches get an error
    - name: no-grant
      description: In a cluster at rest, or with `--complete`, warns about a backend in another namespace
        that no ReferenceGrant there allows.
      each:
        backend: route.foreignBackends
      when: |-
        known.isComplete('ReferenceGrant.gateway.networking.k8s.io') && route.parents != [] && !(backend.namespace in [null, route.namespace]) && cluster.mayRead('ReferenceGrant.gateway.networking.k8s.io', backend.namespace) && !backend.grants().exists(one,
          one.sources.exists(s, s.kind == route.kind && s.namespace in [null, route.namespace])
          && one.targets.exists(target, target.name in ['', null, backend.name]))
      warn: no ReferenceGrant in namespace "${backend.namespace}" lets the ${route.kind}s in "${route.namespace}"
        use Service "${backend.name}", so requests to this backend get status 500. Create such a grant
        there.
    - name: misspelt-class
      description: Warns about a GatewayClass that is not there, while one with nearly that name is.
      each:
        written: gateway.className
      when: '!gateway.isAccepted && !missing.name.matches(''^(gke-.*|istio(-waypoint)?)$'')'
      reference:
        to:
          similar: gateway.gatewayClasses()
        effect: no controller serves this Gateway
    - name: misspelt-certificate
      description: Warns about a Secret that is not among the files, while a similar name is.
      match:
        during:
        - check
      each:
        certificate: gateway.certificates
      when: '!known.mayBeMade(''Secret'', missing.name)'
      reference:
        to:
          similar: certificate.secrets()
        effect: this listener is not served
        candidate: '''tls.crt'' in known.keys(''Secret'', similar.namespace, similar.name)'
- apiVersion: trimtab.dev/v1alpha1
  kind: Policy
  metadata:
    name: host-network-dns
    annotations:
      trimtab.dev/subject: traffic
      kustomize.toolkit.fluxcd.io/substitute: disabled
    labels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/version: '0.3.0'
      trimtab.dev/built-in: host-network-dns
  spec:
    description: Warns about a pod on the host's network that is given a Service's name. Such a pod asks
      the node's resolver, which does not know the cluster's names.
    match:
      kinds:
      - Workload
      skipGenerated: true
    views:
      workload:
        fields:
          hostNetworkContainers:
            description: The containers and init containers, if the pod is on the host's network.
            at:
            - podSpec[?hostNetwork=true].containers[*]
            - podSpec[?hostNetwork=true].initContainers[*]
            listOf: container
          hasNameServers:
            at: podSpec.dnsConfig.nameservers
            type: exists
          aliases:
            at: podSpec.hostAliases[*].hostnames[*]
            listOf: text
    variables:
      addresses: container.texts.filter(text, text != null).join(' ') .findAll(r'[-a-z0-9]+\.[-a-z0-9]+\.svc(\.cluster\.local\.?)?(:[0-9]|/)')
      hosts: addresses.map(address, address.find('^[^:/]+')) .filter(host, !host.startsWith('kubernetes.default.')
        && !(host in workload.aliases))
    rules:
    - name: cluster-name
      description: Warns about an address in `.svc` in the command or variables, unless the pod uses the
        cluster's DNS.
      evidence: docs
      severity: warning
      each:
        container: workload.hostNetworkContainers
      when: workload.dnsPolicy == 'ClusterFirst' && !workload.hasNameServers && hosts != []
      warn: 'container "${container.name}" is given the address ${hosts[0]}, but with hostNetwork it uses
        the node''s DNS, which does not know Services. Set dnsPolicy: ClusterFirstWithHostNet.'
- apiVersion: trimtab.dev/v1alpha1
  kind: Policy
  metadata:
    name: host-ports
    annotations:
      trimtab.dev/subject: placement
      kustomize.toolkit.fluxcd.io/substitute: disabled
    labels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/version: '0.3.0'
      trimtab.dev/built-in: host-ports
  spec:
    description: Warns where pods that take a port of their node outnumber the nodes, at once or in the
      next rolling update. Only one pod on a node can have the port.
    match:
      kinds:
      - DaemonSet
      - Deployment
      - ReplicaSet
      - ReplicationController
      - StatefulSet
      skipGenerated: true
    params:
      passingTaints:
      - node.kubernetes.io/
      - node.cloudprovider.kubernetes.io/
      - node.cilium.io/
      - karpenter.sh/
      - ToBeDeletedByClusterAutoscaler
    paramInfo:
      passingTaints:
        type: list
        description: As in the policy pod-spread.
    lookups:
    - kind: Node
    - kind: Deployment
    - kind: StatefulSet
    - kind: DaemonSet
      optional: true
    views:
      workload:
        fields:
          hostAccess:
            description: It is empty for pods that take no host port, so that no rule runs for them.
            at:
            - podSpec.containers[*].ports[*].hostPort
            - podSpec[?hostNetwork=true].hostNetwork
            - podSpec.initContainers[*].ports[*].hostPort
            listOf: text
    variables:
      needsSpareNode: workload.kind == 'Deployment' && waitsForNewPod(workload.strategy, workload.replicas)
      room: |-
        known.room(workload.kind, workload.name,
          needsSpareNode ? workload.replicas + 1 : workload.replicas, params.passingTaints)
      clash: known.portClash(params.passingTaints)
    ruleDefaults:
      evidence: seen
      severity: warning
    rules:
    - name: too-few-nodes
      description: Warns about more replicas than there are nodes for them.
      any:
        access: workload.hostAccess
      when: room.cause == 'hostPort' && room.pods < workload.replicas
      warn: each of the ${workload.replicas} pods takes port ${room.key} of its node, but at most ${room.pods}
        can be placed, so the rest stay Pending unless you or a node autoscaler add nodes. Lower replicas,
        use a DaemonSet, or reach the pods through a Service.
    - name: no-room-to-roll
      description: Warns about a rolling update that needs one more node than there is.
      any:
        access: workload.hostAccess
      when: room.cause == 'hostPort' && room.pods == workload.replicas
      warn: 'these pods take port ${room.key} on every node that they can use, so a rolling update hangs
        with its new pod Pending unless you or a node autoscaler add a node. Set strategy.rollingUpdate.maxUnavailable:
        1, or use a DaemonSet.'
    - name: port-taken
      description: Warns where two workloads need the same port on more nodes than they have.
      any:
        access: workload.hostAccess
      when: clash != null
      warn: '${clash.kind} "${clash.name}" in namespace "${clash.namespace}" takes host port ${clash.port}
        too, and the two need it on ${clash.pods} nodes but can use ${clash.nodes}, so some pods stay
        Pending${''DaemonSet'' in [workload.kind, clash.kind] ? '''' : '' unless a node autoscaler adds
        nodes''}. Change one port, or give them separate nodes.'
- apiVersion: trimtab.dev/v1alpha1
  kind: Policy
  metadata:
    name: hpa-can-scale
    annotations:
      trimtab.dev/subject: autoscaling
      kustomize.toolkit.fluxcd.io/substitute: disabled
    labels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/version: '0.3.0'
      trimtab.dev/built-in: hpa-can-scale
  spec:
    description: 'Warns about an HPA that is accepted and cannot scale: its target is missing or not scalable,
      another HPA has it, its pods lack the request, an apiVersion is wrong, or no API serves the metric.'
    match:
      kinds:
      - HorizontalPodAutoscaler
    imports:
    - autoscaling
    params:
      injectedContainers:
      - istio-proxy
      - linkerd-proxy
      revealNamespace: true
    paramInfo:
      injectedContainers:
        type: list
        description: Containers that another webhook adds to Pods, which a metric may therefore name.
      revealNamespace:
        type: boolean
        description: Name the namespace where the target was found, to a requester who may read there.
    lookups:
    - kind: Deployment
      fields:
      - spec.template.metadata.annotations["trimtab.dev/skip"]
      - spec.template.spec.resources
      - spec.template.spec.containers[*].name
      - spec.template.spec.containers[*].image
      - spec.template.spec.containers[*].resources
      - spec.template.spec.initContainers[*].name
      - spec.template.spec.initContainers[*].resources
      - spec.template.spec.initContainers[*].restartPolicy
    - kind: StatefulSet
      fields:
      - spec.template.metadata.annotations["trimtab.dev/skip"]
      - spec.template.spec.resources
      - spec.template.spec.containers[*].name
      - spec.template.spec.containers[*].image
      - spec.template.spec.containers[*].resources
      - spec.template.spec.initContainers[*].name
      - spec.template.spec.initContainers[*].resources
      - spec.template.spec.initContainers[*].restartPolicy
    - kind: HorizontalPodAutoscaler
      fields:
      - spec.scaleTargetRef
    - kind: LimitRange
      fields:
      - spec.limits
    relations:
    - from: limitRange
      covers: hpa
    views:
      hpa:
        fields:
          targetKind:
            at: spec.scaleTargetRef.kind
          targetApiVersion:
            at: spec.scaleTargetRef.apiVersion
          fullTarget:
            at: spec.scaleTargetRef[?kind!=][?name!=]
            type: reference
          describedObjects:
            at: spec.metrics[*].object.describedObject
            listOf: reference
      reference:
        fields:
          apiVersion: {}
          kind: {}
          name: {}
    functions:
      groupOf(apiVersion): 'apiVersion.contains(''/'') ? apiVersion.split(''/'')[0] : '''''
      kindOf(apiVersion, name): groupKind(apiVersion, name).lowerAscii()
      isInWrongGroup(apiVersion, name): known.apiVersion(apiVersion, name) != apiVersion && kindOf(apiVersion,
        name) != kindOf(known.apiVersion(apiVersion, name), name)
      asWorkload(stored): |-
        {'title': dyn('Pod "' + stored.metadata.name + '"'),
         'podRequests': stored.spec.?resources.?requests.orValue({}),
         'runningContainers': dyn((stored.spec.containers + stored.spec.?initContainers.orValue([])
           .filter(c, 'Always' in [?c.?restartPolicy])).map(c, {'name': c.name,
             'isInjected': dyn(false), 'requests': c.?resources.?requests.orValue({})}))}
    variables:
      group: groupOf(hpa.targetApiVersion)
      kind: hpa.targetKind.lowerAscii() + '.' + group
      isMalformed: '!hpa.targetApiVersion.matches(''^(([a-z0-9.-]+/)[^/]*|v[0-9][a-z0-9]*|)$'')'
      hasWrongGroup: isInWrongGroup(hpa.targetApiVersion, hpa.targetKind)
      isServed: '!isMalformed && !hasWrongGroup && (group in [''apps'', '''', ''batch''] || cluster.serves(group))'
      isScalable: |-
        isServed && (!(group in ['apps', '']) ? cluster.scalable(kind) : kind in
          ['deployment.apps', 'statefulset.apps', 'replicaset.apps', 'replicationcontroller.'])
      isAbsent: isScalable && !known.has(kind, hpa.namespace, hpa.targetName) && !isUnfilled(hpa.targetName)
        && (kind == 'replicaset.apps' || !hasSuggestion)
      otherNamespaces: known.named(kind, hpa.targetName, 32).map(found, found.metadata.namespace) .filter(name,
        cluster.mayRead(kind, name))
      otherHpas: |-
        known.where('HorizontalPodAutoscaler', hpa.namespace,
          'spec.scaleTargetRef.name', hpa.targetName)
        .filter(other, other.metadata.name != hpa.name && kind == kindOf(
          other.spec.scaleTargetRef.?apiVersion.orValue(''), other.spec.scaleTargetRef.kind))
      templates: hpa.workloads().map(each, templateOf(each))
      hasTemplate: |-
        kind in ['deployment.apps', 'statefulset.apps'] && templates == [] ? cluster.has(kind, hpa.namespace, hpa.targetName) : templates != [] && templates[0].containers != [] && kind in ['deployment.apps',
          'statefulset.apps', 'replicationcontroller.', 'rollout.argoproj.io',
          'cloneset.apps.kruise.io', 'deploymentconfig.apps.openshift.io']
      livePods: 'request.during == ''audit'' && known.answers(''Pod'', hpa.namespace) ? known.matching(''Pod'',
        hpa.namespace, hpa.workloads()[0].selector) : []'
      pods: '!hasTemplate ? [] : livePods == [] ? templates : livePods.slice(0, [size(livePods), 100].min()).map(live,
        asWorkload(live))'
      podsWithoutRequest: pods.filter(each, lacksRequest(each, metric))
      metricsApi: |-
        metric.resource != '' ? {'group': 'metrics.k8s.io', 'server': 'metrics-server'} : has(item.external)
          ? {'group': 'external.metrics.k8s.io', 'server': 'KEDA, or an adapter with external rules'}
          : {'group': 'custom.metrics.k8s.io', 'server': 'an adapter such as prometheus-adapter'}
      hasMetricsServer: metric.resource != '' && cluster.mayRead('Deployment', 'kube-system') && known.answers('Deployment',
        'kube-system') && known.names('Deployment', 'kube-system').exists(name, name.contains('metrics-server'))
      isDescribedInWrongGroup: isInWrongGroup(described.apiVersion, described.kind)
      usualVersion: known.apiVersion('', described.kind)
    ruleDefaults:
      evidence: seen
      severity: warning
      each:
        reference: hpa.fullTarget
    rules:
    - name: malformed-api-version
      description: Warns about a target's apiVersion that is not GROUP/VERSION.
      evidence: source
      severity: error
      when: isMalformed && !isUnfilled(hpa.targetApiVersion)
      warn: 'scaleTargetRef.apiVersion "${hpa.targetApiVersion}" is malformed, so the HPA will never find
        ${hpa.targetKind} "${hpa.targetName}". Write it as in that object''s own manifest, such as ${known.apiVersion('''',
        hpa.targetKind) == '''' ? ''apps/v1'' : known.apiVersion('''', hpa.targetKind)}.'
    - name: group-not-served
      description: Warns about a target in an API group that does not serve it.
      when: '!isMalformed && !isServed'
      warn: 'there is no kind ${hpa.targetKind} in scaleTargetRef.apiVersion "${hpa.targetApiVersion}",
        so the HPA cannot find "${hpa.targetName}". ${hasWrongGroup ? ''Use '' + known.apiVersion(hpa.targetApiVersion,
        hpa.targetKind) : ''Correct the group, or install its CRD''}.'
    - name: not-scalable
      description: Warns about a target whose kind has no scale subresource.
      when: isServed && !isScalable && !isUnfilled(hpa.targetKind)
      warn: kind ${hpa.targetKind} of "${hpa.targetApiVersion}" cannot be scaled, so the HPA will never
        act on "${hpa.targetName}". Target a Deployment, a StatefulSet or another kind with a scale subresource.
    - name: target-missing
      description: Warns when the target exists nowhere, and no workload here resembles it.
      when: isAbsent && !cluster.has(kind, hpa.namespace, hpa.targetName) && otherNamespaces == []
      warn: ${hpa.targetKind} "${hpa.targetName}" does not exist in namespace "${hpa.namespace}"${atApply('
        yet')}, and the HPA does nothing until it does. ${atApply('That is fine if it is applied next;
        otherwise correct', 'Create it, or correct')} scaleTargetRef.name.
    - name: target-in-other-namespace
      description: Warns when the target exists only in another namespace.
      when: isAbsent && otherNamespaces != []
      warn: '${hpa.targetKind} "${hpa.targetName}" does not exist in namespace "${hpa.namespace}"${atApply(''
        yet'')}, and the HPA cannot scale the one in ${params.revealNamespace ? ''"'' + otherNamespaces[0]
        + ''"'' : ''another namespace''}. ${atApply(''That is fine if this one is applied next; otherwise
        move'', ''Create it here, or move'')} the HPA there.'
    - name: second-hpa
      description: Warns when another HPA has the same target.
      when: otherHpas != []
      warn: HPA "${otherHpas[0].metadata.name}" also targets ${hpa.targetKind} "${hpa.targetName}", and
        two HPAs on one target both stop scaling (AmbiguousSelector). Put all the metrics in one and delete
        the other.
    - name: no-request
      description: Warns about a Utilization target whose pods lack that request. In a cluster at rest,
        this rule and the next two judge the first 100 Pods that the target selects, if it has any.
      each:
        metric: hpa.metrics
      when: metric.isUtilization && podsWithoutRequest != [] && (livePods != [] || !getsDefault(hpa.limitRanges(),
        metric))
      warn: '${podsWithoutRequest[0].title} has no ${metric.resource} request on container "${lackingIn(podsWithoutRequest[0],
        metric).map(c, c.name).join(''", "'')}", so utilization will be <unknown> and the HPA will not
        scale on it. Set resources.requests.${metric.resource} ${livePods == [] ? ''there'' : ''on all
        pods that '' + templates[0].title + '' selects''}, or use a target of type AverageValue.'
    - name: zero-request
      description: Warns about a Utilization target whose requests add up to zero.
      each:
        metric: hpa.metrics
      when: metric.isUtilization && pods != [] && pods.all(each, requestsZero(each, metric))
      warn: ${pods[0].title} requests zero ${metric.resource} on container "${measuredIn(pods[0], metric).map(c,
        c.name).join('", "')}", so utilization will be <unknown> and the HPA will not scale on it. Set
        resources.requests.${metric.resource} above zero, or use a target of type AverageValue.
    - name: no-such-container
      description: Warns about a ContainerResource metric that names no container of the target.
      each:
        metric: hpa.metrics
      when: metric.container != '' && pods != [] && pods.all(each, lacksContainer(each, metric)) && (livePods
        != [] || !(metric.container in params.injectedContainers))
      warn: '${templates[0].title} runs no container "${metric.container}", so this metric will be <unknown>
        until it does. Name one of: ${pods[0].runningContainers.map(c, c.name)}.'
    - name: metric-api-version
      description: Warns about a described object whose apiVersion does not have its kind.
      evidence: source
      each:
        described: hpa.describedObjects
      when: isDescribedInWrongGroup || described.apiVersion.contains('/') && kindOf(described.apiVersion,
        described.kind) != kindOf(usualVersion, described.kind) && !cluster.serves(groupOf(described.apiVersion))
      warn: 'describedObject.apiVersion "${described.apiVersion}" has no kind ${described.kind}, so the
        metric on "${described.name}" will be <unknown>. ${isDescribedInWrongGroup ? ''Use '' + known.apiVersion(described.apiVersion,
        described.kind) + '', the apiVersion of the object itself'' : (usualVersion == '''' ? ''Correct
        the group'' : ''Use '' + usualVersion) + '', or install the CRD that has this kind''}.'
    - name: metrics-api-not-served
      description: Warns about a metric type whose API the cluster does not serve.
      each:
        metric: hpa.metrics
      when: '!cluster.serves(metricsApi.group)'
      warn: 'the cluster does not serve ${metricsApi.group}, so this ${metric.type} metric will be <unknown>.
        ${hasMetricsServer ? ''metrics-server is there, so apply its missing APIService, v1beta1.metrics.k8s.io''
        : ''Apply that APIService if its server runs, or else install '' + metricsApi.server}.'
- apiVersion: trimtab.dev/v1alpha1
  kind: Policy
  metadata:
    name: hpa-metric-namespace
    annotations:
      trimtab.dev/subject: core
      trimtab.dev/known-fields: namespace
      trimtab.dev/help: |
        Use an External metric, and select the other namespace as an ordinary label. This one
        scales on a queue of the Service rabbitmq, in the namespace rabbitmq. In the HPA's spec:

          metrics:
            - type: External
              external:
                metric:
                  name: rabbitmq_queue_messages
                  selector:
                    matchLabels: {namespace: rabbitmq, queue: jobs}
                target: {type: AverageValue, averageValue: "100"}

        The adapter must serve it to other namespaces. In prometheus-adapter's configuration:

          externalRules:
            - seriesQuery: rabbitmq_queue_messages{queue!=""}
              metricsQuery: sum by (queue) (<<.Series>>{<<.LabelMatchers>>})
              resources:
                namespaced: false

        For an HPA in a cluster, `trimtab doctor hpa/NAME` writes its own metric this way.
      trimtab.dev/repair: ${repair}
      kustomize.toolkit.fluxcd.io/substitute: disabled
    labels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/version: '0.3.0'
      trimtab.dev/built-in: hpa-metric-namespace
  spec:
    description: Denies an HPA whose metric refers to another namespace. An HPA reads Object and Pods
      metrics only from its own, so it would show <unknown> and never scale. An External metric can cross
      namespaces.
    match:
      kinds:
      - HorizontalPodAutoscaler
    params:
      allowedNamespaces: []
      denyExternal: false
      denyUnreadable: false
      revealNamespace: true
      namespaceLabels:
      - namespace
      - kubernetes_namespace
    paramInfo:
      allowedNamespaces:
        type: list
        description: Namespaces that an HPA anywhere may refer to.
      denyExternal:
        type: boolean
        description: Also deny an External metric whose selector picks another namespace.
      denyUnreadable:
        type: boolean
        description: Also deny where the object is in a namespace that the requester may not read, without
          naming it. Any tenant can then have another's HPA denied, by creating an object of the same
          name.
      revealNamespace:
        type: boolean
        description: Name the namespace where the object was found, to a requester who may read there.
      namespaceLabels:
        type: list
        description: The metric labels that the adapter sets to the HPA's namespace. If it scopes by another,
          such as exported_namespace, list that one instead.
    views:
      hpa:
        fields:
          isFromHelmOrArgo:
            type: exists
            at:
            - metadata.annotations["meta.helm.sh/release-name"]
            - metadata.annotations["argocd.argoproj.io/tracking-id"]
            - metadata.labels["argocd.argoproj.io/instance"]
          mayBeFromHelmOrArgo:
            type: exists
            at:
            - metadata.labels[?app.kubernetes.io/managed-by=Helm]
            - metadata.labels["app.kubernetes.io/instance"]
          isFromFlux:
            at: metadata.labels["kustomize.toolkit.fluxcd.io/name"]
            type: exists
          argoWave:
            at: metadata.annotations["argocd.argoproj.io/sync-wave"]
          argoHook:
            at: metadata.annotations["argocd.argoproj.io/hook"]
          helmHook:
            at: metadata.annotations["helm.sh/hook"]
      metric:
        fields:
          name:
            at:
            - object.metric.name
            - pods.metric.name
          isOnPods:
            at: pods
            type: exists
          target:
            at:
            - object.target
            - pods.target
            type: any
          describedObject:
            at: object.describedObject
            type: reference
          selector:
            at:
            - object.metric.selector
            - pods.metric.selector
            type: metricSelector
          externalSelector:
            at: external.metric.selector
            type: metricSelector
      reference:
        fields:
          kind: {}
          name: {}
          namespace: {}
      metricSelector:
        fields:
          matchLabels:
            type: map
          matchExpressions:
            listOf: requirement
          writtenExpressions:
            at: matchExpressions
            type: any
      requirement:
        fields:
          key: {}
          operator: {}
          values:
            listOf: text
    lookups:
    - kind: Service
    - kind: Ingress
    - kind: Deployment
    - kind: StatefulSet
    - kind: HorizontalPodAutoscaler
    functions:
      namespacesOf(objects): objects.map(each, has(each.metadata.namespace), each.metadata.namespace)
      counts(other): '!(other in params.allowedNamespaces) && (params.denyUnreadable || cluster.mayRead(kind,
        other))'
      wayOut(home): '''but an HPA reads this metric only from its own ("'' + home + ''"), so it would
        never scale. '' + ''Use an External metric, or move the workload'''
      hasCopyWith(labels): |-
        ['app', 'app.kubernetes.io/name'].exists(key, key in labels && type(labels[key]) == string
          && namespacesOf(known.named(kind, described.name, 32, {key: labels[key]}))
            .exists(other, counts(other)))
    variables:
      own: hpa.namespace
      isServedByAnnotation: |-
        hpa.annotations.exists(key, !key.contains('.skipper/')
          && key.startsWith('metric-config.%s.%s.'
            .format([metric.isOnPods ? 'pods' : 'object', metric.name])))
      described: metric.describedObject
      kind: groupKind(known.apiVersion(item.?apiVersion.orValue(''), described.kind), described.kind)
        .lowerAscii()
      droppedNamespaces: |-
        lastApplied.?spec.?metrics.orValue([]).map(each, [?each.?object.?describedObject]).flatten() .map(each, has(each.namespace) && each.name == described.name && each.kind == described.kind,
          each.namespace)
      writtenNamespace: |-
        kind == 'namespace.'
          ? (described.name == own || cluster.has('Namespace', '', described.name)
            ? described.name : own)
        : described.namespace != '' ? described.namespace : described.name.contains('/') ? described.name.split('/')[0] : kind == 'service.' && described.name.matches(r'^[^.]*\.[^.]*\.svc(\.|$)')
          ? described.name.split('.')[1]
        : (droppedNamespaces + [own])[0]
      namesOtherNamespace: '!(writtenNamespace in ['''', own]) && !isUnfilled(writtenNamespace)'
      isAbsent: kind != 'namespace.' && writtenNamespace in ['', own] && !known.has(kind, own, described.name)
        && !isServedByAnnotation && !isUnfilled(described.kind + described.name)
      elsewhere: namespacesOf(cluster.named(kind, described.name, 32 + size(params.allowedNamespaces)))
        .filter(other, other != own && counts(other))
      nameable: 'params.revealNamespace ? elsewhere.filter(other, cluster.mayRead(kind, other)) : []'
      scaled: |-
        known.get(groupKind(hpa.target.apiVersion == '' ? 'apps/v1' : hpa.target.apiVersion,
          hpa.targetKind), own, object.spec.scaleTargetRef.name)
      isCopy: |-
        described.name in [hpa.name, hpa.targetName] || [object, scaled].exists(each,
          each != null && has(each.metadata.labels) && hasCopyWith(each.metadata.labels))
      isEarlyInHelm: |-
        kind in ['service.', 'deployment.apps', 'daemonset.apps', 'replicaset.apps',
          'replicationcontroller.', 'configmap.', 'serviceaccount.', 'poddisruptionbudget.policy',
          'networkpolicy.networking.k8s.io']
        || kind in ['pod.', 'persistentvolumeclaim.'] && !described.name.matches('-[0-9]+$')
      isEarlyInFlux: kind in ['cronjob.batch', 'poddisruptionbudget.policy'] || kind.split('.', 2)[1]
        < 'autoscaling'
      isHpaFirst: hpa.argoWave.startsWith('-') || hpa.argoHook.contains('PreSync') || hpa.helmHook.contains('pre-')
        || request.dryRun && request.manager in ['kustomize-controller', 'argocd-controller']
      hasSameHpaThere: |-
        namespacesOf(known.named('HorizontalPodAutoscaler', hpa.name, 16)).exists(other,
          known.has(kind, other, described.name) && counts(other)
          && (params.denyUnreadable || cluster.mayRead('HorizontalPodAutoscaler', other)))
      isOrderKnown: hpa.isFromHelmOrArgo || hpa.isFromFlux
      isLaterInOrder: 'hpa.isFromFlux ? !isEarlyInFlux : (hpa.isFromHelmOrArgo || hpa.mayBeFromHelmOrArgo)
        && !isEarlyInHelm'
      mayFollow: isHpaFirst || isLaterInOrder || isCopy && (!isOrderKnown || hasSameHpaThere)
      onNamespace: selector.matchExpressions.filter(each, each.key in params.namespaceLabels)
      picked: |-
        (params.namespaceLabels.map(key, key in selector.matchLabels, [selector.matchLabels[key]])
          + onNamespace.map(each, each.operator == 'In', each.values))
        .filter(names, !names.exists(name, name == own || isUnfilled(name))) .flatten().filter(name, !(name in params.allowedNamespaces))
      picksOthers: picked != [] || onNamespace.exists(each, each.operator == 'NotIn' && own in each.values)
      whatIsPicked: 'picked != [] ? ''namespace "'' + picked[0] + ''"'' : ''only other namespaces'''
      isOnSelector: '!has(item.kind)'
      otherNamespace: 'namesOtherNamespace ? writtenNamespace : (nameable + [''''])[0]'
      addedLabels: |-
        isOnSelector ? [] : [{(params.namespaceLabels + ['namespace'])[0]: otherNamespace}] + (kind == 'namespace.' ? [] : [{described.kind.lowerAscii():
          described.name.contains('.svc') ? described.name.split('.')[0]
          : described.name.split('/').reverse()[0]}])
      keptLabels: metric.selector.matchLabels .transformMap(key, value, !addedLabels.exists(each, key
        in each), value)
      repair: |-
        params.denyExternal || !isOnSelector && otherNamespace == '' ? dyn('') : dyn([
          'Have the adapter serve this metric to other namespaces, as `trimtab policies '
            + 'hpa-metric-namespace` shows. Check that its series have the labels below. Then '
            + 'replace it with this External metric',
          {'type': 'External', 'external': {'target': metric.target, 'metric': {
            'name': metric.name,
            'selector': {
              'matchLabels': (addedLabels + [keptLabels]).transformMapEntry(i, each, each),
              ?'matchExpressions': optional.ofNonZeroValue(metric.selector.writtenExpressions)}}}}])
    ruleDefaults:
      evidence: source
      severity: warning
    rules:
    - name: names-other-namespace
      description: 'Denies a reference that spells out another namespace: a namespace key, kind Namespace
        with a real one''s name, other/name, or name.other.svc.'
      each:
        metric: hpa.metrics
        reference: metric.describedObject
      when: namesOtherNamespace && !(writtenNamespace in params.allowedNamespaces) && !isServedByAnnotation
      deny: the metric on ${described.kind} "${described.name}" refers to namespace "${writtenNamespace}",
        ${wayOut(own)} to "${writtenNamespace}".
    - name: object-in-other-namespace
      description: Denies a described object that is absent from the HPA's namespace, and present in another
        that the requester may read.
      each:
        metric: hpa.metrics
        reference: metric.describedObject
      when: isAbsent && elsewhere != [] && !mayFollow
      deny: '${described.kind} "${described.name}" is in ${nameable != [] ? ''namespace "'' + nameable[0]
        + ''"'' : ''another namespace''}, ${wayOut(own)} ${nameable != [] ? ''to "'' + nameable[0] + ''"''
        : ''there''}.${atApply( " If this namespace''s own comes later in the same apply, put it before
        the HPA, and apply " + ''again.'')}'
    - name: object-missing
      description: Warns when the object exists nowhere that the requester may read, or only in another
        copy of the same app, or may still be on its way from Helm, Argo CD or Flux.
      each:
        metric: hpa.metrics
        reference: metric.describedObject
      when: |-
        isAbsent && (elsewhere != [] ? mayFollow
          : !params.allowedNamespaces.exists(other, known.has(kind, other, described.name)))
      warn: '${described.kind} "${described.name}" does not exist in namespace "${own}"${atApply('' yet'')}${nameable
        == [] ? '''' : '', and the one in "'' + nameable[0] + ''" cannot be read from here''}. An HPA
        reads only its own namespace, so it will not scale on this metric until it is there. ${atApply(''That
        is fine if it is applied next; otherwise create'', ''Create'')} it, or use an External metric.'
    - name: selector-other-namespace
      description: Denies an Object or Pods metric whose selector picks another namespace.
      each:
        metric: hpa.metrics
        selector: metric.selector
      when: picksOthers && !isServedByAnnotation
      deny: the metric's selector picks ${whatIsPicked}, ${wayOut(own)} there. If the adapter scopes by
        another label, such as exported_namespace, set this policy's parameter namespaceLabels to that
        label.
    - name: external-other-namespace
      description: With denyExternal, denies an External metric whose selector picks another namespace.
      each:
        metric: hpa.metrics
        selector: metric.externalSelector
      when: params.denyExternal && picksOthers
      deny: the External metric's selector picks ${whatIsPicked}, and this cluster lets an HPA read only
        its own ("${own}"). Move the workload there, or ask for that namespace to be added to allowedNamespaces.
- apiVersion: trimtab.dev/v1alpha1
  kind: Policy
  metadata:
    name: hpa-shared-pods
    annotations:
      trimtab.dev/subject: autoscaling
      kustomize.toolkit.fluxcd.io/substitute: disabled
    labels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/version: '0.3.0'
      trimtab.dev/built-in: hpa-shared-pods
  spec:
    description: Warns when the selector of an autoscaled workload also matches another workload's pods.
      An HPA goes by labels and not by owners, so it measures those too, and it stops if they have an
      HPA of their own.
    match:
      kinds:
      - HorizontalPodAutoscaler
      - ScaledObject
      apiGroups:
      - autoscaling
      - keda.sh
    imports:
    - autoscaling
    views:
      scaler:
        fields:
          hasResourceTrigger:
            at: spec.triggers[*][?type=cpu|memory]
            type: exists
      workload:
        fields:
          hasSelector:
            at: spec.selector[*]
            type: exists
    functions:
      hasOtherPods(other): other.replicas != 0 && !(other.title in [target.title, template.title])
    variables:
      isChecked: |-
        !isMadeByKeda && known.workload(groupKind(scaler.targetApiVersion, scaler.targetKind),
          target.namespace, target.name) != null
      measuresPods: 'isKeda ? scaler.hasResourceTrigger : readsPods(hpa)'
      template: templateOf(target)
      selectorHolder: 'target.hasSelector ? target : template'
      selected: 'target.isBlueGreen || !selectorHolder.hasSelector ? [] : selectorHolder.selectedWorkloads().filter(other,
        hasOtherPods(other) && !other.isHelmHook)'
      alsoScaled: |-
        selected.filter(other, other.scalers() != []) + template.selectingWorkloads()
          .filter(other, hasOtherPods(other) && !other.isBlueGreen && other.scalers() != [])
    ruleDefaults:
      evidence: seen
      severity: warning
      each: spec.scaleTargetRef
    rules:
    - name: ambiguous-selector
      description: Warns when the target shares pods with another autoscaled workload.
      any:
        target: scaler.workloads()
      when: alsoScaled != [] && isChecked
      warn: the selectors of ${target.title} and ${alsoScaled[0].title} match some of the same pods, so
        the autoscalers of both stop (AmbiguousSelector). Recreate them with a selector label that tells
        them apart.
    - name: measures-other-pods
      description: Warns when a metric of pods takes in those of another workload.
      any:
        target: scaler.workloads()
      when: measuresPods && selected != [] && alsoScaled == [] && isChecked
      warn: the selector of ${target.title} also matches the pods of ${selected[0].title}, so their load
        is averaged in and the count will be wrong. Change those pods' labels, or recreate "${target.name}"
        with a narrower selector.
- apiVersion: trimtab.dev/v1alpha1
  kind: Policy
  metadata:
    name: hpa-target-names
    annotations:
      trimtab.dev/subject: autoscaling
      kustomize.toolkit.fluxcd.io/substitute: disabled
    labels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/version: '0.3.0'
      trimtab.dev/built-in: hpa-target-names
  spec:
    description: Warns about an HPA or a KEDA ScaledObject that just misses its workload, by the kind's
      letter case, a slip or a missing part in the name, or the wrong kind. It names the workload that
      was probably meant.
    match:
      kinds:
      - HorizontalPodAutoscaler
      - ScaledObject
      apiGroups:
      - autoscaling
      - keda.sh
    imports:
    - autoscaling
    variables:
      actor: 'isKeda ? ''KEDA'' : ''the HPA'''
      scalableGroups: '{''Deployment'': ''apps'', ''StatefulSet'': ''apps'', ''ReplicationController'':
        '''', ''Rollout'': ''argoproj.io'', ''CloneSet'': ''apps.kruise.io'', ''DeploymentConfig'': ''apps.openshift.io''}'
      rightSpellings: (scalableGroups.map(name, name) + ['ReplicaSet']) .filter(name, name.lowerAscii()
        == scaler.targetKind.lowerAscii())
      kind: groupKind(scaler.targetApiVersion, scaler.targetKind).lowerAscii()
      isAbsent: scalableGroups.exists(name, group, kind == name.lowerAscii() + '.' + group) && !isMadeByKeda
        && !(scaler.target.name in ['', null]) && !known.has(kind, scaler.namespace, scaler.targetName)
    ruleDefaults:
      evidence: seen
      severity: warning
      each: spec.scaleTargetRef
    rules:
    - name: kind-case
      description: Warns about a kind that is spelt neither exactly nor all in lower case.
      severity: error
      when: rightSpellings != [] && !(scaler.targetKind in rightSpellings) && scaler.targetKind != scaler.targetKind.lowerAscii()
        && !isMadeByKeda
      warn: scaleTargetRef.kind "${scaler.targetKind}" is in the wrong letter case, so ${actor} will never
        find "${scaler.targetName}". Write ${rightSpellings}.
    - name: near-miss
      description: Warns when the target is absent and a workload's name is one slip away.
      each:
        written: scaler.target
      when: isAbsent
      reference:
        to:
          other: scaler.workloads()
        effect: ${actor} has nothing to scale
        required: request.during == 'check' && scaler.namesakes() == [] && (isKeda || scaler.misplacedWorkloads()
          == [])
        candidate: couldBeTarget(other)
        unused: name-incomplete
    - name: name-incomplete
      match:
        during:
        - audit
      any:
        other: scaler.similarWorkloads()
      when: isAbsent && shareAWord(scaler.targetName, other.name) && couldBeTarget(other)
      warn: there is no ${scaler.targetKind} "${scaler.targetName}", so ${actor} has nothing to scale.
        Use "${other.name}" if that is the one meant.
    - name: other-kind
      description: Warns when the target is absent and a workload of another kind has its name.
      match:
        during:
        - check
        - audit
      any:
        other: scaler.namesakes()
      when: isAbsent && other.kind in scalableGroups
      warn: there is no ${scaler.targetKind} "${scaler.targetName}" for ${actor} to scale, but there is
        a ${other.kind} of that name. Set scaleTargetRef.kind to that, and its apiVersion to match.
    - name: template-of-rollout
      description: Warns when the target only lends its template to a Rollout, which nothing scales.
      evidence: docs
      match:
        during:
        - check
        - audit
      any:
        target: scaler.workloads()
        rollout: target.rollouts()
      when: kind == 'deployment.apps' && rollout.scalers() == [] && !isMadeByKeda
      warn: ${rollout.title} runs the pods of ${target.title} (workloadRef), and ${actor} scales only
        the Deployment, so those pods are never scaled. Target kind Rollout in argoproj.io/v1alpha1.
- apiVersion: trimtab.dev/v1alpha1
  kind: Policy
  metadata:
    name: hpa-targets
    annotations:
      trimtab.dev/subject: autoscaling
      kustomize.toolkit.fluxcd.io/substitute: disabled
    labels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/version: '0.3.0'
      trimtab.dev/built-in: hpa-targets
  spec:
    description: 'Warns about a target value of an HPA or a KEDA ScaledObject that is not read as it was
      meant: its unit is missing, or its type disagrees with the field that is set.'
    match:
      kinds:
      - HorizontalPodAutoscaler
      - ScaledObject
      apiGroups:
      - autoscaling
      - keda.sh
    imports:
    - autoscaling
    params:
      leastMemory: '1Mi'
      mostCpu: '32'
    paramInfo:
      leastMemory:
        type: quantity
        description: A memory target for each pod that is below this has lost its unit.
      mostCpu:
        type: quantity
        description: A CPU target for each pod that is above this was not meant as cores. Raise it for
          larger pods.
    views:
      scaler:
        fields:
          amountSources:
            description: The metrics and triggers that may aim at an amount of CPU or memory.
            listOf: source
            at:
            - spec.metrics[*].resource
            - spec.metrics[*].containerResource
            - spec.triggers[*][?type=cpu|memory]
          fieldDrivenSources:
            description: The metrics for which the field that is set decides, and not target.type.
            listOf: source
            at:
            - spec.metrics[*].resource
            - spec.metrics[*].containerResource
            - spec.metrics[*].pods
            - spec.metrics[*].external
          objectSources:
            at: spec.metrics[*].object
            listOf: source
          otherResources:
            at: spec.metrics[*].resource[?name!=cpu|memory|]
            listOf: source
          resourceTriggers:
            at: spec.triggers[*][?type=cpu|memory]
            listOf: source
      source:
        description: The source of an HPA's metric, or a ScaledObject's trigger.
        fields:
          resource:
            at:
            - type
            - name
          targetType:
            at:
            - target.type
            - metricType
            - metadata.type
          amount:
            at:
            - target.averageValue
            - metadata.value
          target:
            type: map
    variables:
      hasAmount: 'isQuantity(source.amount) && (isKeda ? source.targetType == ''AverageValue'' : !isMadeByKeda)'
      amount: quantity(source.amount)
      percentageForm: 'isKeda ? ''metricType: Utilization'' : ''type: Utilization with averageUtilization'''
      targetTypes: '[{''name'': ''Utilization'', ''field'': ''averageUtilization'', ''meaning'': ''% of
        the request''}, {''name'': ''AverageValue'', ''field'': ''averageValue'', ''meaning'': '' for
        each pod''}, {''name'': ''Value'', ''field'': ''value'', ''meaning'': '' in total''}]'
      typesInUse: targetTypes.filter(each, each.field in source.target)
      usedType: typesInUse[0]
      hasWrongType: size(typesInUse) == 1 && source.targetType != usedType.name && targetTypes.exists(each,
        each.name == source.targetType)
    ruleDefaults:
      evidence: seen
      severity: warning
    rules:
    - name: memory-unit
      description: Warns about a memory target of a few bytes.
      each:
        source: scaler.amountSources
      when: source.resource == 'memory' && hasAmount && amount < quantity(params.leastMemory)
      warn: 'the memory target "${source.amount}" is ${amount < 1.0 ? ''less than one byte'' : string(int(amount))
        + '' bytes''}, which every pod exceeds, so the replicas go to their maximum and stay there. Give
        it the unit Mi or Gi, or for a percentage use ${percentageForm}.'
    - name: cpu-unit
      description: Warns about a CPU target of more cores than a pod has.
      each:
        source: scaler.amountSources
      when: source.resource == 'cpu' && hasAmount && amount > quantity(params.mostCpu)
      warn: the CPU target "${source.amount}" is ${int(amount)} whole cores for each pod, so it will never
        add a replica. Write millicores with an m, as in 500m, or for a percentage use ${percentageForm}.
    - name: unknown-resource
      description: Warns about a Resource metric on anything but cpu and memory, such as CPU.
      severity: error
      each:
        source: scaler.otherResources
      when: '!isPlaceholder(item.name)'
      warn: 'the metrics API reports only "cpu" and "memory", so the metric on "${item.name}" will be
        <unknown>. ${item.name.lowerAscii() in [''cpu'', ''memory''] ? ''Write it in lower case'' : ''Use
        one of those, or a Pods or External metric''}.'
    - name: type-ignored
      description: Warns when target.type says one thing and the field that is set, which decides, another.
      each:
        source: scaler.fieldDrivenSources
      when: hasWrongType && (source.field == 'external' || 'Utilization' in [source.targetType, usedType.name])
      warn: 'target.type is ${source.targetType}, but the HPA goes by the field that is set, and aims
        at ${source.target[usedType.field]}${usedType.meaning}. Set type: ${usedType.name} if that is
        meant, or else replace ${usedType.field}.'
    - name: type-without-value
      description: Warns about an Object metric, where the type decides, that lacks the field of its type.
      severity: error
      each:
        source: scaler.objectSources
      when: hasWrongType
      warn: 'this Object metric has target.type ${source.targetType} but sets ${usedType.field}, so it
        will be <unknown>. Use type: Value with value for a total, or type: AverageValue with averageValue
        for a share of each pod.'
    - name: not-a-percentage
      description: Warns about a KEDA Utilization trigger whose value is not a whole number.
      evidence: source
      severity: error
      each:
        source: scaler.resourceTriggers
      when: source.targetType == 'Utilization' && source.amount != null && source.amount.matches('^[0-9]*[.][0-9]|^[0-9]+[%A-Za-z]')
      warn: 'the ${source.resource} trigger''s value "${source.amount}" is not a whole number, so KEDA
        cannot read it and will not scale on it. Write a bare percentage, as in "80", or for an amount
        use metricType: AverageValue.'
- apiVersion: trimtab.dev/v1alpha1
  kind: Policy
  metadata:
    name: hpa-workload-changes
    annotations:
      trimtab.dev/subject: autoscaling
      kustomize.toolkit.fluxcd.io/substitute: disabled
    labels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/version: '0.3.0'
      trimtab.dev/built-in: hpa-workload-changes
  spec:
    description: 'Warns when a workload is created or changed so that an HPA, or the one that KEDA made,
      can no longer scale: a request or a named container is gone, or pods come under another''s selector.
      Elsewhere the HPA gets the warning.'
    match:
      kinds:
      - Workload
      skipGenerated: true
      during:
      - apply
    imports:
    - autoscaling
    params:
      injectedContainers:
      - istio-proxy
      - linkerd-proxy
    paramInfo:
      injectedContainers:
        type: list
        description: Containers that another webhook adds to Pods, which a metric may therefore name.
    relations:
    - from: hpa.scalableName
      names: rollout
      kind: targetKind
    - from: rollout.templateFrom
      names: workload
      kind: templateKind
      reverse: templateUsers
    - from: limitRange
      covers: workload
    views:
      rollout:
        kinds:
        - Rollout.argoproj.io
        optional:
        - Rollout.argoproj.io
        fields:
          templateFrom:
            at: spec.workloadRef.name
            type: name
          templateKind:
            at: spec.workloadRef.kind
            default: Deployment
    functions:
      hasOtherPods(neighbour): neighbour.replicas != 0 && neighbour.templateFrom != workload.name
      newlySelectsThese(neighbour): hasOtherPods(neighbour) && !neighbour.isBlueGreen && (oldPodLabels
        == null || !matchesSelector(neighbour.selector, oldPodLabels))
    variables:
      ownHpas: workload.hpas() + workload.templateUsers().map(each, each.hpas()).flatten()
      metrics: ownHpas.map(each, each.metrics).flatten()
      metricsWithoutRequest: |-
        metrics.filter(m, m.isUtilization && (requestsZero(workload, m)
            || lacksRequest(workload, m) && !getsDefault(workload.limitRanges(), m))
          && (oldPodSpec == null || !lacksRequest(oldWorkload, m) && !requestsZero(oldWorkload, m)))
      unmetMetric: metricsWithoutRequest[0]
      unmetContainer: (lackingIn(workload, unmetMetric) + measuredIn(workload, unmetMetric))[0]
      metricsWithoutContainer: |-
        metrics.filter(m, lacksContainer(workload, m) && !(m.container in params.injectedContainers)
          && (oldPodSpec == null || !lacksContainer(oldWorkload, m)))
      hasNewLabels: podLabels != oldPodLabels && workload.replicas != 0 && !workload.isHelmHook
      selected: workload.selectedWorkloads().filter(each, hasOtherPods(each) && !each.isHelmHook)
      selectsScaledPods: selected.exists(each, each.hpas() != [])
      isSelectedByScaled: workload.selectingWorkloads().exists(each, newlySelectsThese(each) && each.hpas()
        != [])
    ruleDefaults:
      evidence: seen
      severity: warning
      each: podSpec
    rules:
    - name: request-removed
      description: Warns when the pods lose a request that an HPA's Utilization target needs.
      when: metricsWithoutRequest != []
      warn: container "${unmetContainer.name}" requests no ${unmetMetric.resource}, so ${unmetMetric.owner.title}
        cannot work out utilization and will not scale on it. Set resources.requests.${unmetMetric.resource}
        above zero. That is fine if the HPA is updated next.
    - name: container-removed
      description: Warns when the pods lose the container that an HPA's ContainerResource metric names.
      when: metricsWithoutContainer != []
      warn: ${metricsWithoutContainer[0].owner.title} measures container "${metricsWithoutContainer[0].container}",
        which these pods do not run, so that metric will be <unknown>. Give the container that name. That
        is fine if the HPA is updated next.
    - name: covers-other-pods
      description: Warns when a workload arrives after its HPA, with a selector that matches another's
        pods.
      when: oldObject == null && ownHpas != [] && hasNewLabels && !workload.isBlueGreen && selected !=
        [] && (selectsScaledPods || readsPods(ownHpas[0])) && !isSelectedByScaled
      warn: 'this selector also matches the pods of ${selected[0].title}, so ${ownHpas[0].title} ${selectsScaledPods
        ? ''will stop (AmbiguousSelector)'' : ''will average in their load''}. Add a label to the selector
        that only its own pods have. That is fine if the other is changed next.'
    - name: pods-now-covered
      description: Warns when the pods come under the selector of another workload that has an HPA.
      any:
        other: workload.selectingWorkloads()
        otherHpa: other.hpas()
      when: hasNewLabels && newlySelectsThese(other) && (readsPods(otherHpa) || ownHpas != [])
      warn: 'the selector of ${other.title} also matches these pods, so its ${otherHpa.title} ${ownHpas
        != [] ? ''and theirs both stop (AmbiguousSelector)'' : ''will average in their load''}. Give them
        labels that it does not match. That is fine if it is replaced next.'
- apiVersion: trimtab.dev/v1alpha1
  kind: Policy
  metadata:
    name: ingress-rules
    annotations:
      trimtab.dev/subject: traffic
      kustomize.toolkit.fluxcd.io/substitute: disabled
    labels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/version: '0.3.0'
      trimtab.dev/built-in: ingress-rules
  spec:
    description: Warns about a part of an Ingress or an HTTPRoute that never takes effect, so that visitors
      get an error, the wrong backend or the controller's own certificate.
    match:
      kinds:
      - Ingress
    views:
      ingress:
        kinds:
        - Ingress
        fields:
          className:
            at: spec.ingressClassName
            type: name
          classNames:
            description: Its class, from the field and from the older annotation.
            at:
            - spec.ingressClassName
            - metadata.annotations["kubernetes.io/ingress.class"]
            listOf: text
          plainPaths:
            description: The paths of a type that has no patterns.
            at: spec.rules[*].http.paths[*][?pathType=Prefix|Exact]
            listOf: ingressPath
          hosts:
            at: spec.rules[*].host
            listOf: text
          hostlessRules:
            at: spec.rules[*][?host=]
            listOf: any
          tlsHosts:
            at: spec.tls[*].hosts[*]
            listOf: text
          hasCertificate:
            at: spec.tls[*][?secretName!=].hosts[*]
            type: exists
          authType:
            at: metadata.annotations["nginx.ingress.kubernetes.io/auth-type"]
          certificates:
            at: spec.tls[*]
            listOf: certificate
          hasAddress:
            at: status.loadBalancer.ingress[*]
            type: exists
      ingressPath:
        fields:
          text:
            at: path
          type:
            at: pathType
      httpRoute:
        kinds:
        - HTTPRoute.gateway.networking.k8s.io
        fields:
          rules:
            at: spec.rules[*]
            listOf: routeRule
      routeRule:
        fields:
          matches:
            listOf: routeMatch
            default:
            - {}
          actions:
            at:
            - backendRefs[*]
            - filters[*]
            listOf: any
      routeMatch:
        fields:
          pathType:
            at: path.type
            default: PathPrefix
          path:
            at: path.value
            default: /
          methodAndHeaders:
            at:
            - method
            - headers[*]
            listOf: any
          queryParams:
            listOf: any
      certificate:
        fields:
          secretName:
            type: name
      ingressClass:
        kinds:
        - IngressClass
        optional:
        - IngressClass
      secret:
        kinds:
        - Secret
    relations:
    - from: ingress.className
      names: ingressClass
    - from: ingress.certificates.secretName
      names: secret
    functions:
      hasTls(host): host in ingress.tlsHosts || '*' + host.find(r'\..*') in ingress.tlsHosts
      nginxAnnotation(name): ingress.annotations[?('nginx.ingress.kubernetes.io/' + name)].orValue('')
      pathOf(m): 'm.pathType == ''PathPrefix'' && !m.path.endsWith(''/'') ? m.path + ''/'' : m.path'
      matchesOf(rule): rule.matches.map(m, [m.pathType, pathOf(m), m.methodAndHeaders, m.queryParams])
    variables:
      takesPatterns: |-
        ingress.annotations.exists(key, value,
          value != 'false' && key.matches('regex|rewrite|path-type|pathmatcher|^appgw'))
        || ingress.classNames.exists(name, name != null && name.matches('azure.application-gateway'))
      meantHosts: ingress.hosts.filter(host, isMisspelling(tlsHost, host) && !hasTls(host))
      controllers: known.where('IngressClass', '', 'metadata.name', (ingress.classNames + [''])[0]) .map(class,
        class.spec.controller)
      isForIngressNginx: |-
        controllers != [] ? controllers[0].contains('ingress-nginx') : ingress.classNames.exists(name, name != null && name.contains('nginx'))
          && ingress.annotations.exists(key, key.startsWith('nginx.ingress.kubernetes.io/'))
      earlierRules: httpRoute.rules.slice(0, httpRoute.rules.indexOf(rule))
      winners: earlierRules.filter(other, sets.intersects(matchesOf(other), matchesOf(rule)))
    ruleDefaults:
      evidence: docs
      severity: warning
    rules:
    - name: pattern-in-plain-path
      description: Warns about a wildcard or regular expression in a path of type Prefix or Exact.
      each:
        path: ingress.plainPaths
      when: path.text != null && path.text.matches(r'\*|\.\+|\(.*\|') && !takesPatterns
      warn: pathType ${path.type} has no patterns, so "${path.text}" does not match what it seems to.
        Write "${path.text.find(r'^([-/\w]|\.\w)*')}" with pathType Prefix, or use ImplementationSpecific
        and your controller's syntax.
    - name: misspelt-tls-host
      description: Warns about a TLS host in no rule, which is nearly a rule's host without TLS.
      each:
        tlsHost: ingress.tlsHosts
      when: '!(tlsHost in ingress.hosts) && meantHosts != [] && !(tlsHost + meantHosts[0]).contains(''*'')'
      warn: tls lists "${tlsHost}", but the rule is for "${meantHosts[0]}", so that host gets no certificate
        from this Ingress. Use the same name in both.
    - name: tls-without-host
      description: Warns about an Ingress for ingress-nginx that has TLS hosts, but none in a rule.
      evidence: source
      each:
        rule: ingress.hostlessRules
      when: ingress.hasCertificate && ingress.hosts == [] && isForIngressNginx
      warn: ingress-nginx serves a rule without a host with its default certificate, and not with the
        one for "${ingress.tlsHosts[0]}". Give the rule that host.
    - name: auth-without-secret
      description: Warns about ingress-nginx's `auth-type` annotation without `auth-secret`.
      evidence: source
      each:
        authType: ingress.authType
      when: authType in ['basic', 'digest'] && nginxAnnotation('auth-secret') == '' && nginxAnnotation('canary')
        != 'true' && (ingress.classNames == [] || isForIngressNginx)
      warn: auth-type is ${authType} but no Secret with users is named, so ingress-nginx answers every
        request with 503. Add the annotation nginx.ingress.kubernetes.io/auth-secret, or remove auth-type.
    - name: shadowed-rule
      description: Warns about an HTTPRoute's rule whose matches are all those of earlier rules.
      match:
        kinds:
        - HTTPRoute
      each:
        rule: httpRoute.rules
      when: winners.exists(other, other.actions != rule.actions) && sets.contains(winners.map(other, matchesOf(other)).flatten(),
        matchesOf(rule))
      warn: 'this rule gets no request: spec.rules[${httpRoute.rules.indexOf(winners[0])}] also matches
        ${rule.matches[0].pathType} "${rule.matches[0].path}", and the earlier rule wins. Give each its
        own match, or to share the requests, put both backends in one rule.'
    - name: misspelt-class
      description: Warns about an IngressClass that is not there, while one of nearly that name is.
      each:
        written: ingress.className
      when: '!ingress.hasAddress'
      reference:
        to:
          similar: ingress.ingressClasses()
        effect: no controller serves this Ingress
        unused: ''
        absent: unknown-class
    - name: misspelt-tls-secret
      description: Warns about a TLS Secret that is not among the files, while one with nearly that name
        is.
      match:
        during:
        - check
      each:
        tls: ingress.certificates
      when: '!known.mayBeMade(''Secret'', missing.name)'
      reference:
        to:
          similar: tls.secrets()
        effect: visitors get the controller's own certificate
        candidate: '''tls.crt'' in known.keys(''Secret'', similar.namespace, similar.name)'
- apiVersion: trimtab.dev/v1alpha1
  kind: Policy
  metadata:
    name: keda-can-scale
    annotations:
      trimtab.dev/subject: autoscaling
      kustomize.toolkit.fluxcd.io/substitute: disabled
    labels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/version: '0.3.0'
      trimtab.dev/built-in: keda-can-scale
  spec:
    description: 'Warns about a KEDA ScaledObject that cannot scale: its target is missing, in another
      API group or not scalable, another autoscaler has it, or its pods lack what a cpu or memory trigger
      reads.'
    match:
      kinds:
      - ScaledObject
      apiGroups:
      - keda.sh
    imports:
    - autoscaling
    params:
      injectedContainers:
      - istio-proxy
      - linkerd-proxy
    paramInfo:
      injectedContainers:
        type: list
        description: Containers that another webhook adds to Pods, which a trigger may therefore name.
    lookups:
    - kind: HorizontalPodAutoscaler
    - kind: ScaledObject.keda.sh
      optional: true
    relations:
    - from: limitRange
      covers: scaler
    views:
      scaler:
        fields:
          hpaName:
            at: spec.advanced.horizontalPodAutoscalerConfig.name
          resourceTriggers:
            at: spec.triggers[*][?type=cpu|memory]
            listOf: trigger
          untypedTriggers:
            at: spec.triggers[*][?type=cpu|memory][?metricType=]
            listOf: trigger
          hasMinimum:
            at: spec.minReplicaCount
            type: exists
          isReady:
            at: status.conditions[*][?type=Ready][?status=True]
            type: exists
          hasOtherTrigger:
            at: spec.triggers[*][?type!=cpu|memory]
            type: exists
      trigger:
        fields:
          resource:
            at: type
          metricType:
            at:
            - metricType
            - metadata.type
          hasValue:
            at: metadata.value
            type: exists
          container:
            at: metadata.containerName
    functions:
      isForSameKind(other): |-
        other.spec.scaleTargetRef.?kind.orValue('Deployment').lowerAscii()
          == scaler.targetKind.lowerAscii()
    variables:
      kind: groupKind(scaler.targetApiVersion, scaler.targetKind).lowerAscii()
      rightVersion: known.apiVersion(scaler.targetApiVersion, scaler.targetKind)
      isScalableWorkload: |-
        kind in ['deployment.apps', 'statefulset.apps', 'rollout.argoproj.io',
          'cloneset.apps.kruise.io', 'deploymentconfig.apps.openshift.io']
      ownHpaName: 'scaler.hpaName != '''' ? scaler.hpaName : ''keda-hpa-'' + scaler.name'
      isLeftToHpa: request.during == 'audit' && known.has('HorizontalPodAutoscaler', scaler.namespace,
        ownHpaName)
      otherScalers: |-
        known.where('ScaledObject.keda.sh', scaler.namespace,
          'spec.scaleTargetRef.name', scaler.targetName)
        .filter(other, isForSameKind(other) && other.metadata.name != scaler.name) .map(other, 'ScaledObject "' + other.metadata.name + '"') + known.where('HorizontalPodAutoscaler', scaler.namespace,
          'spec.scaleTargetRef.name', scaler.targetName)
        .filter(other, isForSameKind(other) && other.metadata.name != ownHpaName
          && !other.metadata.?ownerReferences.orValue([]).exists(one, one.kind == 'ScaledObject'))
        .map(other, 'HPA "' + other.metadata.name + '"')
      pods: templateOf(target)
    ruleDefaults:
      evidence: source
      severity: warning
      each: spec.scaleTargetRef
    rules:
    - name: wrong-group
      description: Warns about a target whose apiVersion, by default apps/v1, does not have its kind.
      when: |-
        !isScalableWorkload && !isPlaceholder(scaler.targetApiVersion) && (kind == 'rollout.apps'
          || kind != groupKind(rightVersion, scaler.targetKind).lowerAscii())
      warn: 'KEDA looks for ${scaler.targetKind} "${scaler.targetName}" in ${scaler.targetApiVersion},
        which has no such kind, so it will never scale it. Set scaleTargetRef.apiVersion to ${kind ==
        ''rollout.apps'' ? ''argoproj.io/v1alpha1'' : rightVersion}.'
    - name: not-scalable
      description: Warns about a target of a built-in kind that has no scale subresource.
      severity: error
      when: kind in ['daemonset.apps', 'job.batch', 'cronjob.batch', 'pod.']
      warn: a ${scaler.targetKind} cannot be scaled, so KEDA will never act on "${scaler.targetName}".
        Target a Deployment or a StatefulSet, or for Jobs use a ScaledJob.
    - name: never-zero
      description: Warns about minReplicaCount 0 with only cpu and memory triggers.
      each: spec.minReplicaCount
      when: item == 0 && scaler.resourceTriggers != [] && !scaler.hasOtherTrigger
      warn: KEDA never scales to zero on cpu and memory triggers alone, and its own webhook may refuse
        this. Set minReplicaCount to 1, or add a trigger that works without pods.
    - name: no-minimum
      description: Warns about a file with only cpu and memory triggers, and no minReplicaCount.
      match:
        during:
        - check
      each: spec.triggers
      when: '!scaler.hasMinimum && scaler.resourceTriggers != [] && !scaler.hasOtherTrigger && kind in
        [''deployment.apps'', ''statefulset.apps'']'
      warn: minReplicaCount is 0 by default, which KEDA's webhook refuses with cpu and memory triggers
        alone. Set minReplicaCount to 1, or add a trigger that works without pods.
    - name: no-metric-type
      description: Warns about a cpu or memory trigger without `metricType`. KEDA 2.18 removed `metadata.type`.
      each:
        trigger: scaler.untypedTriggers
      when: trigger.hasValue && (trigger.metricType == '' || !scaler.isReady)
      warn: 'this ${trigger.resource} trigger has no metricType, so KEDA${trigger.metricType == '''' ?
        '''' : '' 2.18 and later, which removed metadata.type,''} cannot read it and will not scale on
        it. ${trigger.metricType == '''' ? ''Add metricType: Utilization or AverageValue'' : ''Replace
        that with metricType: '' + trigger.metricType} beside `type: ${trigger.resource}`.'
    - name: second-autoscaler
      description: Warns when an HPA or another ScaledObject has the same target.
      when: otherScalers != [] && !isLeftToHpa
      warn: ${otherScalers[0]} also targets ${scaler.targetKind} "${scaler.targetName}", so KEDA's webhook
        refuses this, or else both stop scaling (AmbiguousSelector). Put all the triggers in one ScaledObject
        and delete the other.
    - name: no-request
      description: Warns about a Utilization trigger whose pods will lack that request, or ask for zero.
      each:
        trigger: scaler.resourceTriggers
      any:
        target: scaler.workloads()
      when: |-
        trigger.metricType == 'Utilization' && isScalableWorkload && (requestsZero(pods, trigger)
          || lacksRequest(pods, trigger) && !getsDefault(scaler.limitRanges(), trigger))
        && !isLeftToHpa
      warn: container "${(lackingIn(pods, trigger) + measuredIn(pods, trigger))[0].name}" of ${pods.title}
        requests no ${trigger.resource}, so its utilization is unknown and KEDA will not scale on it.
        Set resources.requests.${trigger.resource} there, above zero.
    - name: no-such-container
      description: Warns about a trigger that names no running container of the target.
      each:
        trigger: scaler.resourceTriggers
      any:
        target: scaler.workloads()
      when: isScalableWorkload && pods.containers != [] && lacksContainer(pods, trigger) && !(trigger.container
        in params.injectedContainers) && !isLeftToHpa
      warn: '${pods.title} runs no container "${trigger.container}", so KEDA will not scale on this ${trigger.resource}
        trigger. Set containerName to one of: ${pods.mainContainers.map(c, c.name)}.'
    - name: target-missing
      description: Warns when the target does not exist, so that KEDA has made no HPA.
      match:
        during:
        - audit
      when: isScalableWorkload && !cluster.has(kind, scaler.namespace, scaler.targetName) && !isLeftToHpa
        && !hasSuggestion
      warn: ${scaler.targetKind} "${scaler.targetName}" does not exist in namespace "${scaler.namespace}",
        so KEDA scales nothing. Correct scaleTargetRef, or delete this ScaledObject.
- apiVersion: trimtab.dev/v1alpha1
  kind: Policy
  metadata:
    name: load-balancer-ports
    annotations:
      trimtab.dev/subject: traffic
      kustomize.toolkit.fluxcd.io/substitute: disabled
    labels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/version: '0.3.0'
      trimtab.dev/built-in: load-balancer-ports
  spec:
    description: Warns about a LoadBalancer Service whose port another one holds, where ServiceLB serves
      them, as on k3s. It binds each port on the nodes themselves, so the second Service stays Pending.
    match:
      kinds:
      - Service
    params:
      revealNamespace: true
    paramInfo:
      revealNamespace:
        type: boolean
        description: Name the Service that holds the port, to a requester who may read it.
    lookups:
    - kind: Node
    - kind: Service
    views:
      service:
        fields:
          boundPorts:
            description: The ports that ServiceLB binds. It leaves a Service with a class to others.
            at: spec[?type=LoadBalancer][?loadBalancerClass=].ports[*]
            listOf: servicePort
          pool:
            at: metadata.labels["svccontroller.k3s.cattle.io/lbpool"]
          hasAddress:
            at: status.loadBalancer.ingress[*]
            type: exists
    functions:
      bindsPort(other): |-
        !has(other.spec.loadBalancerClass) && has(other.spec.ports) && other.spec.ports.exists(own,
          own.?port == optional.of(port.number) && own.?protocol.orValue('TCP') == port.protocol)
      sharesNodes(other): other.metadata.?labels[?'svccontroller.k3s.cattle.io/lbpool'].orValue('') in
        ['', service.pool]
      hasNodeAddress(other): |-
        other.?status.?loadBalancer.?ingress.hasValue() && other.status.loadBalancer.ingress.exists(
          address, has(address.ip) && (nodeAddresses == [] || address.ip in nodeAddresses))
      qualifiedName(metadata): metadata.namespace + '/' + metadata.name
    variables:
      hasServiceLB: |-
        sets.intersects(known.labelValues('Node', 'node.kubernetes.io/instance-type'),
          ['k3s', 'rke2'])
      nodeAddresses: known.values('Node', 'status.addresses[*].address')
      isAddedPort: oldService != null && !oldService.ports.exists(old, old.number == port.number && old.protocol
        == port.protocol)
      holders: |-
        known.where('Service', '', 'spec.type', 'LoadBalancer').filter(other,
          bindsPort(other) && sharesNodes(other) && hasNodeAddress(other)
          && qualifiedName(other.metadata) != service.namespace + '/' + service.name
          && cluster.mayRead('Service', other.metadata.namespace))
    rules:
    - name: port-taken
      description: Warns about a port that another LoadBalancer Service already binds on the nodes.
      evidence: source
      severity: warning
      each:
        port: service.boundPorts
      when: hasServiceLB && (!service.hasAddress || isAddedPort) && holders != []
      warn: 'ServiceLB binds ${port.protocol} port ${port.number} on the nodes for ${params.revealNamespace
        ? ''Service "'' + qualifiedName(holders[0].metadata) + ''"'' : ''another Service''} already, so
        this one gets no address for it. Use another port, or an Ingress in place of a LoadBalancer.'
- apiVersion: trimtab.dev/v1alpha1
  kind: Policy
  metadata:
    name: metrics-server
    annotations:
      trimtab.dev/subject: cluster
      kustomize.toolkit.fluxcd.io/substitute: disabled
    labels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/version: '0.3.0'
      trimtab.dev/built-in: metrics-server
  spec:
    description: Warns about a metrics-server that cannot start, cannot reach kubelets or is not registered.
      Every HPA on CPU or memory then shows <unknown>.
    match:
      kinds:
      - Deployment
      images:
      - '*metrics-server*'
    imports:
    - platform
    functions:
      lastValue(flag, fallback): ([fallback] + flagValues(container, flag)).reverse()[0]
    variables:
      image: parseImage(container.image)
      isServer: isMetricsServer(container)
      typeLists: flagValues(container, '--kubelet-preferred-address-types')
      predatesFlag: flagValues(container, '--source') != [] || isSemver(image.tag) && semver(image.tag).major
        == 0 && semver(image.tag).minor < 3
      firstType: 'typeLists == [] ? ''Hostname'' : typeLists[0].split('','')[0]'
      firstTypeOfLastList: typeLists.reverse()[0].split(',')[0]
      unknownTypes: |-
        typeLists.join(',').split(',').filter(name, name.matches('^[A-Za-z]+$')
          && !(name in ['Hostname', 'InternalDNS', 'InternalIP', 'ExternalDNS', 'ExternalIP']))
      hasSpace: |-
        (container.command + container.args).exists(arg, arg != null
          && arg.matches(r'^(--kubelet-preferred-address-types=)?[A-Za-z,]+(IP|DNS|name),\s+[A-Z]'))
      isInsecure: '!(lastValue(''--kubelet-insecure-tls'', ''false'').lowerAscii() in [''false'', ''f'',
        ''0''])'
      hasAuthority: lastValue('--kubelet-certificate-authority', '') != ''
    ruleDefaults:
      evidence: source
      severity: warning
      each:
        container: workload.mainContainers
    rules:
    - name: hostname-first
      description: Warns when kubelets are tried by hostname first, which is the default.
      when: isServer && !predatesFlag && firstType == 'Hostname'
      warn: 'metrics-server will reach kubelets by hostname${typeLists == [] ? '', its default'' : ''''},
        and gets no metrics where cluster DNS does not know the nodes ("no such host"). Set --kubelet-preferred-address-types=InternalIP,ExternalIP,Hostname.'
    - name: address-types-repeated
      description: Warns about a second --kubelet-preferred-address-types, which adds to the first and
        does not replace it.
      when: isServer && size(typeLists) > 1 && firstTypeOfLastList != firstType
      warn: a repeated --kubelet-preferred-address-types appends, so metrics-server still tries ${firstType}
        first, and not ${firstTypeOfLastList}. Give the flag once. In the Helm chart, the first is in
        defaultArgs.
    - name: address-type-unknown
      description: Warns about an address type that is misspelt, or has a space before it.
      when: isServer && typeLists != [] && (unknownTypes != [] || hasSpace)
      warn: 'no node has an address of ${hasSpace ? ''a type that starts with a space'' : ''type "'' +
        unknownTypes[0] + ''"''}, so metrics-server skips that entry of --kubelet-preferred-address-types.
        Use InternalIP, ExternalIP, InternalDNS, ExternalDNS or Hostname, joined by commas alone.'
    - name: insecure-tls
      description: Warns that --kubelet-insecure-tls is a stopgap.
      when: isServer && isInsecure && !hasAuthority
      warn: '--kubelet-insecure-tls is a stopgap: metrics-server sends its token to kubelets without checking
        who they are. Give kubelets serving certificates from the cluster''s CA (serverTLSBootstrap),
        then drop it.'
    - name: insecure-tls-with-ca
      description: Warns about --kubelet-insecure-tls together with --kubelet-certificate-authority.
      severity: error
      when: isServer && isInsecure && hasAuthority
      warn: metrics-server refuses to start with both --kubelet-insecure-tls and --kubelet-certificate-authority.
        Drop --kubelet-insecure-tls.
    - name: host-port-clash
      description: Warns about the kubelet's port, 10250, under hostNetwork.
      evidence: reports
      when: isServer && workload.hostNetwork && lastValue('--secure-port', '') == '10250'
      warn: under hostNetwork the kubelet already holds port 10250, so metrics-server cannot listen on
        it. Move --secure-port and the containerPort to a free port, such as 4443.
    - name: no-api-service
      description: In a cluster at rest or with `--complete`, warns when no APIService registers it.
      match:
        during:
        - check
        - audit
      when: isServer && known.isComplete('APIService') && !workload.isIdle && flagValues(container, '--kubeconfig')
        == [] && known.where('APIService', '', 'spec.group', 'metrics.k8s.io') == []
      warn: no APIService registers metrics.k8s.io, so nothing asks this metrics-server, and HPAs and
        `kubectl top` get no metrics. Apply the APIService v1beta1.metrics.k8s.io from its release; in
        the Helm chart, set apiService.create.
- apiVersion: trimtab.dev/v1alpha1
  kind: Policy
  metadata:
    name: mode-label
    annotations:
      trimtab.dev/subject: cluster
      kustomize.toolkit.fluxcd.io/substitute: disabled
    labels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/version: '0.3.0'
      trimtab.dev/built-in: mode-label
  spec:
    description: Warns about a namespace whose trimtab.dev/mode label has a value that is no mode, and
      so does nothing.
    match:
      kinds:
      - Namespace
    variables:
      modes: '[''deny'', ''enforce'', ''warn'', ''audit'', ''disabled'']'
      similarModes: nearMisses(string(item), modes) + modes.filter(mode, string(item).lowerAscii().startsWith(mode.substring(0,
        4)))
    rules:
    - name: unknown-mode
      description: Warns about any value but deny, enforce, warn, audit and disabled.
      evidence: source
      severity: warning
      each: metadata.labels["trimtab.dev/mode"]
      when: '!(item in modes) && !isUnfilled(item)'
      warn: '"${item}" is no mode, so the label trimtab.dev/mode is ignored and each policy keeps its
        own. Use ${similarModes != [] ? ''"'' + similarModes[0] + ''"'' : ''deny, enforce, warn, audit
        or disabled''}.'
- apiVersion: trimtab.dev/v1alpha1
  kind: Policy
  metadata:
    name: mount-paths
    annotations:
      trimtab.dev/subject: containers
      kustomize.toolkit.fluxcd.io/substitute: disabled
    labels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/version: '0.3.0'
      trimtab.dev/built-in: mount-paths
  spec:
    description: Warns about a volume that is mounted on `/`, in the place of the container's image.
    match:
      kinds:
      - Workload
      skipGenerated: true
    views:
      workload:
        fields:
          rootMounts:
            at:
            - podSpec.containers[*].volumeMounts[*][?mountPath=/]
            - podSpec.initContainers[*].volumeMounts[*][?mountPath=/]
            listOf: mount
          hasNodeRoot:
            at: podSpec.volumes[*].hostPath[?path=/]
            type: exists
    rules:
    - name: on-root
      description: Warns about the mountPath `/`, unless the pod has the node's root as a volume.
      evidence: source
      severity: warning
      each:
        mount: workload.rootMounts
      when: '!workload.hasNodeRoot'
      warn: volume "${mount.name}" is mounted on /, where it would hide the whole image, so runc refuses
        to start the container. Mount it on a folder, or for one file give that file's full path and a
        subPath.
- apiVersion: trimtab.dev/v1alpha1
  kind: Policy
  metadata:
    name: namespace-limits
    annotations:
      trimtab.dev/subject: containers
      kustomize.toolkit.fluxcd.io/substitute: disabled
    labels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/version: '0.3.0'
      trimtab.dev/built-in: namespace-limits
  spec:
    description: Warns about a pod template that its namespace's ResourceQuota or LimitRange refuses.
      These check only Pods, so the workload is accepted and stays empty. Among files, the default namespace
      is passed over.
    match:
      kinds:
      - Workload
      - ResourceQuota
      skipGenerated: true
    relations:
    - from: limitRange
      covers: workload
    - from: limitRange
      covers: quota
    - from: quota
      covers: workload
    views:
      workload:
        fields:
          hasPodResources:
            at: podSpec.resources
            type: exists
      container:
        fields:
          resourceTexts:
            description: Each is null for a map, and text for a placeholder that stands for the map.
            at:
            - resources
            - resources.limits
            - resources.requests
            listOf: text
      limitRange:
        fields:
          min:
            at: spec.limits[*][?type=Container].min
            type: map
          max:
            at: spec.limits[*][?type=Container].max
            type: map
          defaultLimits:
            description: What it gives a container without a limit. Its max stands in for a default.
            at:
            - spec.limits[*][?type=Container].default
            - spec.limits[*][?type=Container].max
            type: map
    functions:
      isAmong(setting, limits, requests): '(setting.endsWith(''cpu'') ? ''cpu'' : ''memory'') in (setting.startsWith(''limits'')
        ? limits : requests)'
      hasDefault(setting): |-
        quota.limitRanges().exists(range,
          isAmong(setting, range.defaultLimits, range.defaultRequests))
      lacks(one, setting): '!one.isInjected && !isAmong(setting, one.limits, one.requests)'
      lacksNewlyRequired(one): '''limits.cpu'' in newlyRequired && lacks(one, ''limits.cpu'') || ''limits.memory''
        in newlyRequired && lacks(one, ''limits.memory'') || ''requests.cpu'' in newlyRequired && lacks(one,
        ''requests.cpu'') || ''requests.memory'' in newlyRequired && lacks(one, ''requests.memory'')'
      exceeds(amounts, bounds, name): name in amounts && name in bounds && isQuantity(amounts[name]) &&
        isQuantity(bounds[name]) && quantity(amounts[name]) > quantity(bounds[name])
    variables:
      isChecked: workload.kind != 'Pod' && !(request.during == 'check' && workload.namespace == 'default')
        && container.resourceTexts.all(text, text == null)
      coversAllPods: quota.scopes == []
      lacking: |-
        ['limits.cpu', 'limits.memory', 'requests.cpu', 'requests.memory'].filter(setting,
          (setting in quota.hard || setting.replace('requests.', '') in quota.hard)
          && lacks(container, setting) && !hasDefault(setting))
      aboveDefault: |-
        ['cpu', 'memory'].filter(name, !(name in container.limits)
          && exceeds(container.requests, limitRange.defaultLimits, name)
          && workload.limitRanges().all(range, !(name in range.defaultLimits)
            || exceeds(container.requests, range.defaultLimits, name)))
      aboveMax: '[''cpu'', ''memory''].filter(name, exceeds(container.limits, limitRange.max, name))'
      belowMin: '[''cpu'', ''memory''].filter(name, exceeds(limitRange.min, container.requests, name))'
      newlyCounted: '[''cpu'', ''memory'', ''limits.cpu'', ''limits.memory'', ''requests.cpu'', ''requests.memory'']
        .filter(key, key in quota.hard && (oldQuota == null || !(key in oldQuota.hard))) .map(key, key.contains(''.'')
        ? key : ''requests.'' + key).distinct()'
      newlyRequired: newlyCounted.filter(setting, !hasDefault(setting))
      refused: |-
        quota.workloads().map(pods, pods.readyReplicas > 0 && !pods.hasPodResources
          && pods.containers.exists(one, lacksNewlyRequired(one)), pods.title)
    ruleDefaults:
      evidence: seen
      severity: warning
    rules:
    - name: quota-needs-resources
      description: Warns about a container without a request or limit that a quota counts, where no LimitRange
        gives one.
      each:
        container: workload.containers
      any:
        quota: workload.quotas()
      when: isChecked && coversAllPods && !workload.hasPodResources && lacking != []
      warn: container "${container.name}" sets no ${lacking}, which ${quota.title} requires, so its pods
        are refused. Set that under resources, or add a LimitRange with defaults.
    - name: above-default-limit
      description: Warns about a request above the limit that a LimitRange will add.
      each:
        container: workload.containers
      any:
        limitRange: workload.limitRanges()
      when: isChecked && aboveDefault != []
      warn: container "${container.name}" requests ${container.requests[aboveDefault[0]]} of ${aboveDefault[0]},
        above the limit of ${limitRange.defaultLimits[aboveDefault[0]]} that ${limitRange.title} adds,
        so its pods are refused. Give it a limit of its own, or request less.
    - name: outside-range
      description: Warns about a limit above a LimitRange's maximum, or a request below its minimum.
      each:
        container: workload.containers
      any:
        limitRange: workload.limitRanges()
      when: isChecked && (aboveMax != [] || belowMin != [])
      warn: 'container "${container.name}" has ${aboveMax != [] ? ''limits.%s: %s''.format([aboveMax[0],
        container.limits[aboveMax[0]]]) : ''requests.%s: %s''.format([belowMin[0], container.requests[belowMin[0]]])},
        but ${limitRange.title} allows ${aboveMax != [] ? ''at most '' + limitRange.max[aboveMax[0]] :
        ''no less than '' + limitRange.min[belowMin[0]]}, so its pods are refused. Change one of the two.'
    - name: quota-refuses-workload
      description: Warns about a quota that will refuse a running workload's next pods.
      evidence: docs
      match:
        kinds:
        - ResourceQuota
        during:
        - apply
      when: coversAllPods && newlyRequired != [] && refused != []
      warn: 'this quota requires ${newlyRequired} of every container, so the next pods of ${refused[0]}${size(refused)
        > 1 ? '' and %d more''.format([size(refused) - 1]) : ''''} are refused. Set that there, or add
        a LimitRange with defaults.'
- apiVersion: trimtab.dev/v1alpha1
  kind: Policy
  metadata:
    name: network-policy-rules
    annotations:
      trimtab.dev/subject: traffic
      kustomize.toolkit.fluxcd.io/substitute: disabled
    labels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/version: '0.3.0'
      trimtab.dev/built-in: network-policy-rules
  spec:
    description: Warns about NetworkPolicy rules that are ignored or just miss their pods. In a cluster
      at rest or with `--complete`, also warns where a namespace's policies together cut pods off from
      DNS or from a server that lets them in, or a Service off from all clients.
    match:
      kinds:
      - NetworkPolicy
      - Service
      - Workload
    imports:
    - labels
    params:
      meshPorts:
      - 4143
      - 15008
      - 20000
      pluginKinds:
      - ApplicationNetworkPolicy.networking.k8s.aws
      - CiliumNetworkPolicy.cilium.io
      - NetworkPolicy.crd.antrea.io
      - NetworkPolicy.crd.projectcalico.org
      - NetworkPolicy.projectcalico.org
      clusterPluginKinds:
      - AdminNetworkPolicy.policy.networking.k8s.io
      - CiliumClusterwideNetworkPolicy.cilium.io
      - ClusterNetworkPolicy.crd.antrea.io
      - ClusterNetworkPolicy.networking.k8s.aws
      - ClusterNetworkPolicy.policy.networking.k8s.io
      - GlobalNetworkPolicy.crd.projectcalico.org
      - GlobalNetworkPolicy.projectcalico.org
    paramInfo:
      meshPorts:
        type: list
        description: Ports through which a mesh, such as Linkerd, Istio or Consul, tunnels all others.
      pluginKinds:
        type: list
        description: Network plugins' own kinds of namespaced policy. One such object may allow anything
          in its namespace, so nothing there is reported as cut off.
      clusterPluginKinds:
        type: list
        description: Their cluster-wide kinds. One such object has that effect in every namespace.
    views:
      networkPolicy:
        kinds:
        - NetworkPolicy
        optional:
        - NetworkPolicy
        fields:
          podSelector:
            at: spec.podSelector
            type: selector
          podLabels:
            at: spec.podSelector.matchLabels
            type: labels
          types:
            at: spec.policyTypes[*]
            listOf: text
          egress:
            at: spec.egress[*]
            listOf: trafficRule
          hasUdpPort:
            at: spec.egress[*].ports[*][?protocol!=TCP|]
            type: exists
          firstPorts:
            at: spec.egress[*].ports[0]
            listOf: any
          ingress:
            at: spec.ingress[*]
            listOf: trafficRule
          peers:
            at:
            - spec
            - spec.ingress[*].from[*]
            - spec.egress[*].to[*]
            listOf: peer
      trafficRule:
        fields:
          ports:
            listOf: policyPort
          peers:
            at:
            - from[*]
            - to[*]
            listOf: peer
      policyPort:
        fields:
          port:
            type: port
          endPort:
            type: int
          protocol:
            default: TCP
      peer:
        fields:
          podSelector:
            type: selector
          podLabels:
            at: podSelector.matchLabels
            type: labels
          isAddress:
            at: ipBlock[?cidr!=0.0.0.0/0|::/0]
            type: exists
          isLocal:
            at: '[?namespaceSelector=].podSelector'
            type: exists
          namespace:
            at: namespaceSelector.matchLabels["kubernetes.io/metadata.name"]
            type: name
          nameLabel:
            at: namespaceSelector.matchLabels.name
            type: name
      workload:
        fields:
          hasOwnResolver:
            at:
            - podSpec.dnsConfig.nameservers
            - podSpec.dnsConfig.options[*][?name=use-vc]
            type: exists
    relations:
    - from: networkPolicy.podSelector
      selects: workload.podLabels
    - from: networkPolicy.peers.podSelector
      selects: workload.podLabels
      namespace: namespace
    - from: service.selector
      selects: workload.podLabels
    - from: networkPolicy
      covers: networkPolicy
      forward: others
      reverse: otherPolicies
    - from: networkPolicy
      covers: workload
      forward: allWorkloads
      reverse: allPolicies
    functions:
      lists(policy, direction): 'policy.types != [] ? direction in policy.types : direction == ''Ingress''
        || policy.egress != []'
      restricts(rules): rules != [] && rules.all(rule, rule.ports != [] || rule.peers != [])
      mayAlsoSelect(source, pods): |-
        source.podSelector == null || source.podLabels.all(key, value,
          !(key in pods.podLabels) || pods.podLabels[key] == value) && source.workloads() == []
      isFor(allowed, protocol): allowed.protocol == protocol || isPlaceholder(allowed.protocol)
      isDnsPort(allowed): |-
        isFor(allowed, 'UDP') && (type(allowed.port) != int || allowed.endPort != 0
          || allowed.port == 0 || allowed.port % 100 == 53)
      mayHaveDns(name): name in ['', null] || name.matches('kube-system|^(kube-|openshift-|core)?dns')
      allowsDns(policy): |-
        (policy.hasUdpPort || size(policy.firstPorts) < size(policy.egress)) && lists(policy, 'Egress') && policy.egress.exists(rule,
          (rule.ports == [] || rule.ports.exists(allowed, isDnsPort(allowed)))
          && (rule.peers == [] || rule.peers.exists(to, to.isLocal ? mayHaveDns(policy.namespace)
            : rule.ports != [] || mayHaveDns(to.namespace))))
      hasDns(pods): pods.networkPolicies().exists(policy, allowsDns(policy))
      usesClusterDns(pods): '!pods.hostNetwork && pods.dnsPolicy.startsWith(''ClusterFirst'') && !pods.hasOwnResolver'
      admits(allowed, number): |-
        allowed.port in [0, null, number] || allowed.endPort == null || (type(allowed.port) == string
          ? workload.ports.all(own, own.number != number || own.name in [allowed.port, null])
          : allowed.port < number && number <= allowed.endPort)
      opens(rule, number, protocol): |-
        rule.ports == [] || rule.ports.exists(allowed, isFor(allowed, protocol)
          && (allowed.port in params.meshPorts || admits(allowed, number)))
      targetsOf(port): 'type(port.target) == int ? [port.target] : workload.ports.filter(own, own.name
        == port.target).map(own, own.number)'
      isClosedBy(rules, port): |-
        targetsOf(port) != [] && !isPlaceholder(port.protocol) && targetsOf(port).all(number,
          number != null && !rules.exists(rule, opens(rule, number, port.protocol)))
      closeService(rules): service.ports.all(port, isClosedBy(rules, port))
      hasNumberOf(rule, port): rule.ports.exists(p, p.port == port.number && isFor(p, port.protocol))
      opensWorkload(rule): workload.ports.exists(own, opens(rule, own.number, own.protocol))
      letsOutToWorkload(policy): |-
        policy.egress.exists(out, opensWorkload(out) && (out.peers == [] || out.peers.exists(to,
          !to.isLocal ? to.namespace in ['', null, workload.namespace]
          : matchesSelector(to.podSelector, workload.podLabels) || mayAlsoSelect(to, workload))))
    variables:
      ignoredType: '!lists(networkPolicy, ''Egress'') && restricts(networkPolicy.egress) ? ''Egress''
        : !lists(networkPolicy, ''Ingress'') && restricts(networkPolicy.ingress) ? ''Ingress'' : '''''
      hasPluginPolicies: params.pluginKinds.exists(kind, known.names(kind, request.namespace) != []) ||
        params.clusterPluginKinds.exists(kind, known.names(kind, '') != [])
      hasKnownLabels: workload.podLabels.all(key, value, value != null)
      seesAllPolicies: known.isComplete('NetworkPolicy')
      egress: 'lists(networkPolicy, ''Egress'') ? networkPolicy.egress : []'
      egressPorts: egress.map(rule, rule.ports).flatten()
      hasOnlyTcp53: egressPorts.exists(p, p.port == 53) && !egressPorts.exists(p, isDnsPort(p))
      needsNames: egress.exists(rule, rule.peers == [] || rule.peers.exists(to, !to.isAddress))
      namespaceAllowsDns: (networkPolicy.others() + [networkPolicy]).exists(one, allowsDns(one))
      hasNodeLocalDns: known.answers('DaemonSet', 'kube-system') && known.names('DaemonSet', 'kube-system').exists(name,
        name.matches('node-?local-?dns')) && cluster.mayRead('DaemonSet', 'kube-system')
      selected: networkPolicy.workloads()
      selectsDnsUsers: selected == [] || selected.exists(pods, usesClusterDns(pods))
      needsDnsRule: seesAllPolicies && needsNames && !allowsDns(networkPolicy) && !hasNodeLocalDns
      isolating: workload.networkPolicies().filter(policy, lists(policy, 'Ingress'))
      ingressRules: isolating.map(policy, policy.ingress).flatten()
      isRestricted: isolating != [] && !workload.hostNetwork && !workload.isIdle && hasKnownLabels &&
        !(workload.kind in ['Job', 'CronJob'])
      mayBeOpened: workload.allPolicies().exists(one, mayAlsoSelect(one, workload) && !closeService(one.ingress))
      confusedPorts: |-
        service.isHeadless ? [] : service.ports.filter(port, isClosedBy(ingressRules, port)
          && ingressRules.exists(rule, hasNumberOf(rule, port))
          && !workload.ports.exists(own, own.number == port.number)
          && !service.ports.exists(other, other.target == port.number))
      client: peer.workloads()[0]
      clientPolicies: client.networkPolicies().filter(policy, lists(policy, 'Egress'))
    ruleDefaults:
      evidence: docs
      severity: warning
    rules:
    - name: type-not-listed
      description: Warns about `egress` or `ingress` rules whose type is left out of `policyTypes`.
      match:
        kinds:
        - NetworkPolicy
      when: ignoredType != ''
      warn: 'policyTypes lacks ${ignoredType}, so the ${ignoredType.lowerAscii()} rules are ignored: they
        neither allow nor restrict anything. Add ${ignoredType} to policyTypes, or remove the rules.'
    - name: dns-over-tcp-only
      description: Warns about port 53 allowed for TCP alone, where no policy allows it for UDP.
      match:
        kinds:
        - NetworkPolicy
      when: hasOnlyTcp53 && !namespaceAllowsDns && selectsDnsUsers && !hasPluginPolicies
      warn: 'port 53 is allowed only for TCP, the default protocol, but name lookups use UDP, so they
        time out. Add {port: 53, protocol: UDP}.'
    - name: no-dns
      description: Warns about egress rules where no policy in the namespace allows DNS.
      match:
        kinds:
        - NetworkPolicy
        during:
        - check
        - audit
      when: needsDnsRule && !hasOnlyTcp53 && (selected == [] || !hasDns(selected[0])) && selectsDnsUsers
        && !namespaceAllowsDns && !hasPluginPolicies
      warn: no NetworkPolicy in this namespace allows DNS, so these pods cannot look up the names of what
        they may reach. Allow egress to port 53, over UDP and TCP, with a namespaceSelector for the DNS
        pods' namespace.
    - name: dns-for-other-pods
      description: Warns about a workload with limited egress that the policies for DNS leave out.
      match:
        during:
        - check
        - audit
      any:
        networkPolicy: workload.networkPolicies()
      when: needsDnsRule && usesClusterDns(workload) && hasKnownLabels && !hasDns(workload) && !networkPolicy.others().exists(one,
        mayAlsoSelect(one, workload) && allowsDns(one)) && namespaceAllowsDns && !hasPluginPolicies
      warn: ${networkPolicy.title} limits where these pods may connect, and no policy that allows DNS
        selects them, so they cannot look up names. Allow them port 53, over UDP and TCP.
    - name: selector-misses
      description: Warns about a policy's or a peer's `podSelector` that just misses a workload.
      match:
        during:
        - check
        - audit
      each:
        peer: networkPolicy.peers
        selector: peer.podSelector
      any:
        workload: peer.nearWorkloads()
      when: |-
        (peer.isLocal || peer.namespace != '') && missesBySlip(peer.podLabels, workload.podLabels) && !networkPolicy.peers.exists(other,
          other.field == peer.field && matchesSelector(other.podSelector, workload.podLabels))
        && cluster.mayRead('Pod', workload.namespace) && (request.during != 'audit'
          || cluster.matching('Pod', workload.namespace, selector) == [])
      warn: 'no pods have the labels ${showLabels(peer.podLabels, peer.podLabels)}, so this ${peer.field
        == ''spec'' ? ''policy does not apply to'' : ''rule does not allow''} those of ${workload.title},
        which have ${showLabels(workload.podLabels, workload.podLabels)}. Correct the selector.'
    - name: namespace-lacks-label
      description: Warns about a peer that selects a namespace by a label `name` which it lacks.
      match:
        during:
        - check
        - audit
      each:
        peer: networkPolicy.peers
        name: peer.nameLabel
      when: 'name != null && cluster.mayRead(''Namespace'', '''') && known.has(''Namespace'', '''', name)
        && known.matching(''Namespace'', '''', {''name'': name}) == [] && !networkPolicy.peers.exists(other,
        other.field == peer.field && other.namespace == name)'
      warn: Namespace "${name}" has no label name=${name}, so this peer allows nothing. Select it by kubernetes.io/metadata.name,
        which every namespace has.
    - name: client-cannot-connect
      description: Warns about a client that an ingress rule lets in, and no egress rule lets out.
      match:
        during:
        - check
        - audit
      each:
        rule: networkPolicy.ingress
        peer: rule.peers
      any:
        workload: networkPolicy.workloads()
      when: seesAllPolicies && peer.isLocal && peer.podLabels.exists(key, namesAnApp(key)) && size(selected)
        == 1 && size(peer.workloads()) == 1 && client.name != workload.name && isRestricted && opensWorkload(rule)
        && clientPolicies != [] && !client.hostNetwork && !clientPolicies.exists(one, letsOutToWorkload(one))
        && !networkPolicy.others().exists(one, mayAlsoSelect(one, client) && letsOutToWorkload(one)) &&
        !hasPluginPolicies
      warn: this rule lets ${client.title} in, but NetworkPolicy "${clientPolicies[0].name}" limits its
        egress, and no policy lets it out to the pods of ${workload.title} on their own port ${workload.ports.map(own,
        string(own.number)).join(' or ')}. Add an egress rule for that.
    - name: service-port-for-pod-port
      description: Warns where policies allow a Service's `port`, and not its `targetPort`.
      match:
        during:
        - check
        - audit
      any:
        workload: service.workloads()
      when: isRestricted && confusedPorts != [] && !mayBeOpened && !hasPluginPolicies
      warn: NetworkPolicy "${isolating.filter(policy, policy.ingress.exists(rule, hasNumberOf(rule, confusedPorts[0])))[0].name}"
        allows port ${confusedPorts[0].number}, which is this Service's, but connections reach the pods
        of ${workload.title} on port ${targetsOf(confusedPorts[0])[0]}, and are dropped. Allow that port
        instead.
    - name: service-unreachable
      description: Warns where policies allow none of a Service's ports.
      match:
        during:
        - check
        - audit
      any:
        workload: service.workloads()
      when: seesAllPolicies && isRestricted && service.ports != [] && confusedPorts == [] && (!service.isHeadless
        || ingressRules == []) && closeService(ingressRules) && !mayBeOpened && !hasPluginPolicies
      warn: 'NetworkPolicy "${isolating[0].name}"${isolating[0].types == [] && ingressRules == [] ? '',
        having no policyTypes,'' : ''''} limits ingress to the pods of ${workload.title}, and no policy
        allows their own port ${service.ports.map(port, string(targetsOf(port)[0]) + ''/'' + port.protocol).join(''
        or '')}, so no pod can use this Service. Allow ingress from clients.'
- apiVersion: trimtab.dev/v1alpha1
  kind: Policy
  metadata:
    name: node-labels
    annotations:
      trimtab.dev/subject: placement
      kustomize.toolkit.fluxcd.io/substitute: disabled
    labels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/version: '0.3.0'
      trimtab.dev/built-in: node-labels
  spec:
    description: 'Warns where a nodeSelector or node affinity asks for a label that no node has: one that
      is deprecated, misspelt or unknown, or only on tainted nodes. The pods stay Pending. With no Nodes
      to compare, as among most files, it says nothing.'
    match:
      kinds:
      - Workload
      skipGenerated: true
    params:
      replaced:
        failure-domain.beta.kubernetes.io/zone: topology.kubernetes.io/zone
        failure-domain.beta.kubernetes.io/region: topology.kubernetes.io/region
        beta.kubernetes.io/instance-type: node.kubernetes.io/instance-type
        beta.kubernetes.io/arch: kubernetes.io/arch
        beta.kubernetes.io/os: kubernetes.io/os
        node-role.kubernetes.io/master: node-role.kubernetes.io/control-plane
      onDemand:
      - karpenter.sh/
      - karpenter.k8s.aws/
      - karpenter.azure.com/
      - eks.amazonaws.com/
      - cloud.google.com/
      - kubernetes.azure.com/
      - feature.node.kubernetes.io/
      - nvidia.com/
    paramInfo:
      replaced:
        type: map
        description: Old label keys and their replacements.
        check: value.all(old, isLabelKey(value[old]))
      onDemand:
        type: list
        description: How the keys start that a node autoscaler or an agent brings once they are needed.
          Add those of your node pools that scale from zero.
    lookups:
    - kind: Node
    views:
      workload:
        fields:
          nodeSelections:
            listOf: nodeSelection
            at:
            - podSpec.nodeSelector
            - podSpec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms
            - podSpec.affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution
      nodeSelection:
        description: A nodeSelector, or a list of terms of which one is enough. `field` says which.
    functions:
      nodesHave(key): known.hasLabel('Node', key)
      selectsNodeWith(tolerations): |-
        known.domains({'tolerations': tolerations, podField: podSpec[podField]},
          'kubernetes.io/hostname') != {}
      isUnmet(need): |-
        need.operator in ['In', 'Exists', 'Gt', 'Lt'] && isLabelKey(need.key) && !need.values.exists(value, isPlaceholder(value)) && !(need.operator == 'In'
          ? sets.intersects(need.values, known.labelValues('Node', need.key)) : nodesHave(need.key))
      valuesMeantBy(key, value): |-
        value.matches('large|small') ? [] : value in unameArchitectures && unameArchitectures[value] in known.labelValues('Node', key)
          ? [unameArchitectures[value]] : nearMisses(value, known.labelValues('Node', key))
    variables:
      isPreference: selection.field.startsWith('preferred')
      podField: 'selection.field == ''nodeSelector'' ? ''nodeSelector'' : ''affinity'''
      terms: 'selection.field == ''nodeSelector'' ? [item] : item.map(term, term.?preference.orValue(term))'
      unmetByTerm: terms.map(term, requirementsOf(term).filter(need, isUnmet(need)))
      unmet: '!([] in unmetByTerm) && known.names(''Node'', '''') != [] ? unmetByTerm.flatten() : []'
      absentKeys: unmet.map(need, !nodesHave(need.key), need.key)
      deprecatedKeys: absentKeys.filter(key, key in params.replaced && nodesHave(params.replaced[key]))
      unknownKeys: absentKeys.filter(key, !params.onDemand.exists(start, key.startsWith(start)))
      standardKeys: (params.replaced.map(old, params.replaced[old]) + ['kubernetes.io/hostname']) .filter(key,
        nodesHave(key))
      unameArchitectures: '{''x86_64'': ''amd64'', ''aarch64'': ''arm64''}'
      keySlips: 'absentKeys.map(key, nearMisses(key, standardKeys).map(near, {''written'': key, ''meant'':
        near}))'
      valueSlips: |-
        unmet.map(need, need.values.map(value, valuesMeantBy(need.key, value).map(near,
          {'written': need.key + '=' + value, 'meant': need.key + '=' + near})))
      slips: keySlips.flatten() + valueSlips.flatten().flatten()
      outcome: 'isPreference ? ''this preference is ignored'' : workload.kind == ''DaemonSet'' ? ''this
        DaemonSet gets no pods'' : ''new pods stay Pending'''
      needsNode: workload.kind != 'DaemonSet' && !isPreference && !workload.isIdle && workload.nodeName
        == ''
      isUnexplained: unmet != [] && needsNode && deprecatedKeys == [] && slips == []
    ruleDefaults:
      evidence: seen
      severity: warning
      each:
        selection: workload.nodeSelections
    rules:
    - name: deprecated-label
      description: Warns about an old key that no node has, where nodes have its replacement.
      when: deprecatedKeys != []
      warn: no node has the deprecated label "${deprecatedKeys[0]}", so ${outcome}. Use "${params.replaced[deprecatedKeys[0]]}",
        which replaces it.
    - name: misspelt-label
      description: Warns about a value, or a standard key, that is a slip away from one that nodes have.
      when: unmet != [] && slips != []
      warn: no node has the label "${slips[0].written}", so ${outcome}. Write "${slips[0].meant}", as
        the nodes have it.
    - name: unknown-label
      description: Warns about a required key that no node has, unless it comes on demand.
      when: unknownKeys != [] && isUnexplained
      warn: no node has the label "${unknownKeys[0]}", so ${outcome} until one does. Label the nodes,
        or use a key from `kubectl get nodes --show-labels`. This is fine if a node autoscaler adds such
        nodes.
    - name: no-such-node
      description: In a cluster at rest, warns about any other required label that no node has.
      match:
        during:
        - audit
      when: '!(workload.kind in [''Job'', ''CronJob'']) && unknownKeys == [] && isUnexplained'
      warn: 'no node has the label "${unmet[0].key}"${unmet[0].operator == ''In'' ? '' set to "'' + unmet[0].values.join(''"
        or "'') + ''"'' : ''''}, so ${outcome} until one does. Add such a node, or choose from `kubectl
        get nodes -L ${unmet[0].key}`.'
    - name: no-usable-node
      description: The same, where the labels are on no single node, or only on tainted ones.
      match:
        during:
        - audit
      when: workload.readyReplicas == 0 && needsNode && !(workload.kind in ['Job', 'CronJob']) && unmet
        == [] && nodesHave('kubernetes.io/hostname') && !selectsNodeWith(podSpec.?tolerations.orValue([]))
        && known.nodeCount(workload.kind, workload.name) == 0
      warn: '${selectsNodeWith([{''operator'': ''Exists''}]) ? ''each node with these labels has a taint
        that the pods do not tolerate'' : ''no node has all these labels at once''}, so ${outcome}. Compare
        the selection and the tolerations with `kubectl describe nodes`, or add such a node.'
- apiVersion: trimtab.dev/v1alpha1
  kind: Policy
  metadata:
    name: non-root-user
    annotations:
      trimtab.dev/subject: containers
      kustomize.toolkit.fluxcd.io/substitute: disabled
    labels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/version: '0.3.0'
      trimtab.dev/built-in: non-root-user
  spec:
    description: Warns about a container that must not run as root and is told to. It often comes of a
      pod-wide runAsNonRoot beside an init container that sets file owners.
    match:
      kinds:
      - Workload
      skipGenerated: true
    views:
      workload:
        fields:
          runAsUser:
            at: podSpec.securityContext.runAsUser
            type: any
          runAsNonRoot:
            at: podSpec.securityContext.runAsNonRoot
            type: any
      container:
        fields:
          runAsUser:
            at: securityContext.runAsUser
            type: any
          runAsNonRoot:
            at: securityContext.runAsNonRoot
            type: any
    functions:
      effective(ofContainer, ofPod): 'ofContainer != null ? ofContainer : ofPod'
    rules:
    - name: runs-as-root
      description: Warns where `runAsNonRoot` and user 0 both hold for a container, from its own settings
        or the pod's.
      evidence: seen
      severity: error
      each:
        container: workload.containers
      when: effective(container.runAsUser, workload.runAsUser) == 0 && effective(container.runAsNonRoot,
        workload.runAsNonRoot) == true
      warn: 'container "${container.name}" gets both runAsUser: 0 and runAsNonRoot: true, so the kubelet
        will not start it. Give it another user, or set runAsNonRoot: false in its own securityContext.'
- apiVersion: trimtab.dev/v1alpha1
  kind: Policy
  metadata:
    name: pod-monitors
    annotations:
      trimtab.dev/subject: traffic
      kustomize.toolkit.fluxcd.io/substitute: disabled
    labels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/version: '0.3.0'
      trimtab.dev/built-in: pod-monitors
  spec:
    description: Warns when a Prometheus Operator PodMonitor and its pods disagree on a port, labels or
      the namespace, whichever of the two is applied. Prometheus then has no target, so none is reported
      as down.
    match:
      kinds:
      - PodMonitor
      - Workload
    imports:
    - labels
    - monitors
    params:
      injectedPorts:
      - http-envoy-prom
      - linkerd-admin
      - dapr-metrics
      - 15020
      - 15090
      - 4191
      revealNamespace: true
    paramInfo:
      injectedPorts:
        type: list
        description: Names and numbers of the ports of sidecars that are added to Pods, and so are in
          no template.
      revealNamespace:
        type: boolean
        description: Name the namespace that has the pods, to a requester who may read there.
    views:
      monitor:
        kinds:
        - PodMonitor.monitoring.coreos.com
        optional:
        - PodMonitor.monitoring.coreos.com
        fields:
          endpoints:
            at: spec.podMetricsEndpoints[*]
            listOf: endpoint
          scrapedPorts:
            description: The name or number of each endpoint's port.
            at:
            - spec.podMetricsEndpoints[*].port
            - spec.podMetricsEndpoints[*][?port=].portNumber
            - spec.podMetricsEndpoints[*][?port=][?portNumber=].targetPort
            listOf: port
      endpoint:
        fields:
          port:
            description: A regular expression gives null, and is left alone.
            at:
            - port
            - portNumber
            - targetPort
            type: port
          isByName:
            at: '[?port!=]'
            type: exists
      workload:
        fields:
          apiVersion: {}
          declaredPorts:
            description: The names and numbers of the ports of its containers and init containers.
            at:
            - podSpec.containers[*].ports[*][?name!=].name
            - podSpec.containers[*].ports[*].containerPort
            - podSpec.initContainers[*].ports[*][?name!=].name
            - podSpec.initContainers[*].ports[*].containerPort
            listOf: port
    relations:
    - from: monitor.selector
      selects: workload.podLabels
      namespace: namespaces
      anyNamespace: anyNamespace
    - from: monitor.selector
      selects: workload.podLabels
      anyNamespace: always
      forward: workloadsAnywhere
      reverse: monitorsAnywhere
    variables:
      isSpecific: isFilledIn && wanted != {}
      mayReadPods: '[''Pod'', ''Deployment'', ''StatefulSet'', ''DaemonSet'', ''CronJob'', ''ReplicationController'']
        .all(kind, namespaces.all(name, cluster.mayRead(kind, name)))'
      selected: monitor.workloads()
      realPods: 'request.during != ''audit'' ? [] : namespaces.map(name, cluster.matching(''Pod'', name,
        monitor.selector)).flatten()'
      selectsNothing: isSpecific && selected == [] && realPods == []
      port: 'endpoint.isByName ? dyn(string(endpoint.port)) : endpoint.port'
      templatePorts: selected.map(each, each.declaredPorts).flatten().distinct()
      realPorts: realPods.map(pod, pod.spec.containers + pod.spec.?initContainers.orValue([])).flatten()
        .map(container, has(container.ports), container.ports).flatten().distinct() .map(own, [?own.?name,
        ?own.?containerPort]).flatten()
      offeredNames: (templatePorts + realPorts).filter(own, type(own) == string).distinct()
      lacksPort: '!(endpoint.port in [0, null]) && !(port in params.injectedPorts) && isSpecific && selected
        != [] && !(port in templatePorts) && !(null in templatePorts) && !(port in realPorts)'
      hasItsWorkload: selected.exists(each, each.name == monitor.name || each.selectorLabels == wanted)
      meant: |-
        monitor.anyNamespace || monitor.hasExpressions ? [] : monitor.nearWorkloads().filter(near,
          missesBySlip(wanted, near.podLabels)
          || near.name == monitor.name && matchesSelector(monitor.selector, near.labels))
      elsewhere: |-
        monitor.namespaces != [] ? [] : monitor.workloadsAnywhere().filter(each,
          cluster.mayRead(groupKind(each.apiVersion, each.kind), each.namespace)
          && !hasForeignMonitor(each.monitorsAnywhere()))
      isStillSelected: matchesSelector(monitor.selector, workload.podLabels)
      losesScrapedPort: |-
        oldWorkload.declaredPorts.exists(old,
          old in monitor.scrapedPorts && !(isStillSelected && old in workload.declaredPorts))
    ruleDefaults:
      evidence: source
      severity: warning
    rules:
    - name: unknown-port
      description: Warns about an endpoint's port, by name or number, that no selected pod declares.
      each:
        endpoint: monitor.endpoints
      when: lacksPort && (request.during != 'apply' || oldMonitor != null || hasItsWorkload) && mayReadPods
      warn: 'the pods of ${selected[0].title} declare no port ${type(port) == string ? ''named "'' + port
        + ''"'' : port}, so Prometheus scrapes nothing for this endpoint. Declare it on the container${offeredNames
        == [] ? '''' : '', or set `port` to '' + offeredNames.join('' or '')}.'
    - name: selector-misses
      description: Warns about a selector that matches no pods, but a workload's own labels or nearly
        those of its pods.
      each:
        selector: monitor.selector
      when: selectsNothing && meant != [] && mayReadPods
      warn: no pods have the labels ${showLabels(wanted, wanted)}, so Prometheus scrapes nothing. Put
        these in the pod template of ${meant[0].title}, or select those that it has.
    - name: other-namespace
      description: Warns where the selected pods are only in another namespace, and there is no `namespaceSelector`.
      each:
        selector: monitor.selector
      when: selectsNothing && meant == [] && elsewhere != []
      warn: 'this monitor looks only in its own namespace, and the pods that it selects${params.revealNamespace
        ? '', of %s, are in "%s"''.format([elsewhere[0].title, elsewhere[0].namespace]) : '' are in another''},
        so Prometheus scrapes nothing. Add that to spec.namespaceSelector.matchNames.'
    - name: selects-nothing
      description: In a cluster at rest, reports a monitor that selects no pod or template in the namespaces
        that it names.
      match:
        during:
        - audit
      each:
        selector: monitor.selector
      when: '!monitor.anyNamespace && selectsNothing && meant == [] && elsewhere == [] && mayReadPods'
      warn: no pod in namespace ${namespaces} has the labels that this monitor selects, so Prometheus
        scrapes nothing. Correct the selector or spec.namespaceSelector, or delete the monitor if it is
        left over.
    - name: pods-leave-monitor
      description: Warns when an update of a workload's pod labels or ports ends their scraping.
      match:
        during:
        - apply
        operations:
        - UPDATE
        skipGenerated: true
      any:
        monitor: oldWorkload.monitors()
      when: '!(workload.kind in [''Pod'', ''Job'', ''CronJob'']) && workload.containers != [] && losesScrapedPort
        && mayReadMonitor(monitor)'
      warn: '${monitor.title} stops scraping these pods, as this update changes ${isStillSelected ? ''the
        port that it scrapes'' : ''the labels that it selects''}. Undo that change, unless the monitor
        is updated next.'
- apiVersion: trimtab.dev/v1alpha1
  kind: Policy
  metadata:
    name: pod-references
    annotations:
      trimtab.dev/subject: references
      kustomize.toolkit.fluxcd.io/substitute: disabled
    labels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/version: '0.3.0'
      trimtab.dev/built-in: pod-references
  spec:
    description: Warns about a ServiceAccount, claim, PriorityClass or RuntimeClass that pods name and
      that is not there. The workload is accepted, and gets no running pod.
    match:
      kinds:
      - Workload
      skipGenerated: true
    views:
      workload:
        fields:
          accountName:
            at:
            - podSpec.serviceAccountName
            - podSpec.serviceAccount
            type: name
          priorityClassName:
            at: podSpec.priorityClassName
            type: name
          runtimeClassName:
            at: podSpec.runtimeClassName
            type: name
          templates:
            at: spec.volumeClaimTemplates[*].spec
            listOf: claimTemplate
      claimTemplate:
        fields:
          class:
            at: storageClassName
            type: name
      storageClass:
        kinds:
        - StorageClass
        optional:
        - StorageClass
      account:
        kinds:
        - ServiceAccount
        optional:
        - ServiceAccount
      priorityClass:
        kinds:
        - PriorityClass
        optional:
        - PriorityClass
      runtimeClass:
        kinds:
        - RuntimeClass
        optional:
        - RuntimeClass
    relations:
    - from: workload.accountName
      names: account
    - from: workload.priorityClassName
      names: priorityClass
    - from: workload.runtimeClassName
      names: runtimeClass
    - from: workload.templates.class
      names: storageClass
    - from: workload.volumes.claimName
      names: claim
    variables:
      needsNewPods: '!workload.isIdle && !(workload.kind == ''Pod'' && workload.nodeName != '''')'
    ruleDefaults:
      evidence: seen
      severity: warning
    rules:
    - name: misspelt-name
      description: Warns about an account or class that is not there, while one with nearly that name
        is.
      each:
        written: workload.accountName
      when: written != 'default'
      reference:
        to:
          similar: workload.accounts()
        effect: no new pod can start
        required: needsNewPods
    - name: misspelt-name
      description: Warns about an account or class that is not there, while one with nearly that name
        is.
      each:
        written: workload.priorityClassName
      when: '!(written in [''system-cluster-critical'', ''system-node-critical''])'
      reference:
        to:
          similar: workload.priorityClasses()
        effect: no new pod can start
        required: needsNewPods
    - name: misspelt-name
      description: Warns about an account or class that is not there, while one with nearly that name
        is.
      each:
        written: workload.runtimeClassName
      when: true
      reference:
        to:
          similar: workload.runtimeClasses()
        effect: no new pod can start
        required: needsNewPods
    - name: misspelt-name
      description: Warns about an account or class that is not there, while one with nearly that name
        is.
      each:
        template: workload.templates
      when: size(known.where('PersistentVolume', '', 'spec.storageClassName', missing.name)) == 0
      reference:
        to:
          similar: template.storageClasses()
        effect: no new pod can start
        required: needsNewPods
      match:
        during:
        - check
    - name: misspelt-claim
      description: Warns about a claim that is not there, while one with nearly that name is.
      each:
        volume: workload.volumes
      when: '!(volume.name in workload.claimTemplates)'
      reference:
        to:
          similar: volume.claims()
        effect: no new pod can start
        required: needsNewPods
        candidate: '!(similar.name in workload.claimNames)'
        absent: claim-not-found
- apiVersion: trimtab.dev/v1alpha1
  kind: Policy
  metadata:
    name: pod-spread
    annotations:
      trimtab.dev/subject: placement
      kustomize.toolkit.fluxcd.io/substitute: disabled
    labels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/version: '0.3.0'
      trimtab.dev/built-in: pod-spread
  spec:
    description: Warns about a spread constraint or a pod affinity term that counts no pods, or that leaves
      no room for a workload's replicas, its next rolling update or its autoscaler's maximum.
    match:
      kinds:
      - Workload
      skipGenerated: true
    imports:
    - autoscaling
    - labels
    params:
      passingTaints:
      - node.kubernetes.io/
      - node.cloudprovider.kubernetes.io/
      - node.cilium.io/
      - karpenter.sh/
      - ToBeDeletedByClusterAutoscaler
    paramInfo:
      passingTaints:
        type: list
        description: How the keys of taints start that a node has only while it starts, stops or is unwell.
    lookups:
    - kind: Node
    relations:
    - from: workload.affinityTerms.selector
      selects: workload.podLabels
    views:
      scaler:
        fields:
          maximum:
            at:
            - spec.maxReplicas
            - spec.maxReplicaCount
            type: int
      workload:
        fields:
          spreadConstraints:
            at: podSpec.topologySpreadConstraints[*]
            listOf: placementTerm
          limitingTerms:
            listOf: placementTerm
            at:
            - podSpec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[*]
            - podSpec.topologySpreadConstraints[*][?whenUnsatisfiable=DoNotSchedule]
          affinityTerms:
            listOf: placementTerm
            at:
            - podSpec.affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution[*]
            - podSpec.affinity.podAffinity.preferredDuringSchedulingIgnoredDuringExecution[*].podAffinityTerm
            - podSpec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[*]
            - podSpec.affinity.podAntiAffinity.preferredDuringSchedulingIgnoredDuringExecution[*].podAffinityTerm
          requiredAffinityTerms:
            at: podSpec.affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution[*]
            listOf: placementTerm
      placementTerm:
        description: A spread constraint or an affinity term.
        fields:
          topologyKey: {}
          selector:
            at: labelSelector
            type: selector
          writtenSelector:
            at: labelSelector
            type: any
          matchLabelKeys:
            listOf: text
          namesNamespaces:
            at:
            - namespaces[*]
            - namespaceSelector
            type: exists
    functions:
      isAddedByController(key): key.matches('(hash|job-name|controller-uid|pod-name|-index|^deployment(config)?)$')
      meantBy(need): 'need.operator != ''In'' ? [] : need.values.map(wanted, keysMeantBy(need.key, wanted,
        ownLabels)).flatten()'
      remedyOr(usual): |-
        room.taintedDomain == '' ? usual : 'It counts "' + room.taintedDomain + '", where taints keep'
          + ' these pods off every node, so add `nodeTaintsPolicy: Honor` to it'
    variables:
      ownLabels: workload.podLabels
      requirements: requirementsOf(term.writtenSelector)
      areLabelsKnown: |-
        term.selector != null && ownLabels.all(key, ownLabels[key] != null) && requirements.all(need,
          !isPlaceholder(need.key) && (need.key in ownLabels || !isAddedByController(need.key)))
      missesOwnPods: '!matchesSelector(term.selector, ownLabels) && areLabelsKnown'
      unmet: 'requirements.filter(need, !matchesSelector({''matchExpressions'': [need]}, ownLabels))'
      wanted: 'unmet[0].key + (unmet[0].operator == ''In'' ? ''='' + unmet[0].values.join(''|'') : ''
        '' + unmet[0].operator)'
      hasSlip: '!term.namesNamespaces && missesOwnPods && unmet.all(need, meantBy(need) != []) && term.workloads()
        == []'
      meantKey: meantBy(unmet[0])[0]
      outcome: 'term in workload.requiredAffinityTerms ? ''new pods stay Pending'' : ''it has no effect'''
      needsSparePlace: workload.kind == 'Deployment' && waitsForNewPod(workload.strategy, workload.replicas)
      room: |-
        known.room(workload.kind, workload.name, scaler != null ? scaler.maximum
          : needsSparePlace ? workload.replicas + 1 : workload.replicas, params.passingTaints)
      leavesPodsOut: room.term == item && room.pods < workload.replicas
      limit: |-
        (room.cause == 'hostPort' ? 'host port %s' : room.cause == 'spread'
          ? 'the spread constraint on "%s"' : 'required anti-affinity on "%s"').format([room.key])
    ruleDefaults:
      evidence: seen
      severity: warning
    rules:
    - name: spread-without-selector
      description: Warns about a spread constraint whose labelSelector is missing or empty.
      each:
        term: workload.spreadConstraints
      when: requirements == [] && term.matchLabelKeys == []
      warn: 'the spread constraint on "${term.topologyKey}" has ${term.writtenSelector == null ? ''no''
        : ''an empty''} labelSelector, so it counts no pods, and they may all land in one place. Give
        it the labels of the pods.'
    - name: spread-misses-own-pods
      description: Warns about a spread constraint whose labelSelector does not match the pods that it
        is on.
      each:
        term: workload.spreadConstraints
      when: workload.kind != 'Pod' && missesOwnPods
      warn: the spread constraint on "${term.topologyKey}" counts pods with ${wanted}, which these are
        not, so they may all land in one place. Give its labelSelector the labels of the pod template.
    - name: tainted-domain
      description: Warns where a hard spread constraint counts a domain that has only tainted nodes, and
        so leaves no room for all replicas.
      each:
        term: workload.limitingTerms
      when: leavesPodsOut && room.taintedDomain != ''
      warn: '${limit} counts "${room.taintedDomain}", where taints keep these pods off every node, so
        only ${room.pods} of ${workload.replicas} can run and the rest stay Pending. Add `nodeTaintsPolicy:
        Honor` to it.'
    - name: too-few-domains
      description: Warns about more replicas than anti-affinity or a spread constraint lets run.
      each:
        term: workload.limitingTerms
      when: leavesPodsOut && room.taintedDomain == '' && workload.restartPolicy == 'Always'
      warn: ${limit} leaves room for ${room.pods} of these ${workload.replicas} pods, so the rest stay
        Pending unless a node autoscaler adds room. Add nodes, lower replicas, or make it a preference.
    - name: no-room-to-roll
      description: Warns where the replicas fit, but not the extra pod of a rolling update.
      each:
        term: workload.limitingTerms
      when: room.term == item && room.pods == workload.replicas && room.countsOldPods
      warn: '${limit} leaves room for no more pods than the ${room.pods} that run, so a rolling update
        hangs unless a node autoscaler adds room. ${remedyOr(''Set strategy.rollingUpdate.maxUnavailable:
        1'')}.'
    - name: hpa-maximum-out-of-reach
      description: Warns where those terms, or a host port, let fewer pods run than an HPA or KEDA may
        want.
      match:
        kinds:
        - HorizontalPodAutoscaler
        - ScaledObject
      any:
        workload: scaler.workloads()
      when: '!isMadeByKeda && room.cause != '''''
      warn: '${limit} leaves room for ${room.pods} of the ${scaler.maximum} pods that ${workload.title}
        may scale to, so the rest would stay Pending unless a node autoscaler adds room. ${remedyOr(''Add
        nodes, or lower '' + (isKeda ? ''maxReplicaCount'' : ''maxReplicas''))}.'
    - name: term-without-selector
      description: Warns about an affinity or anti-affinity term that has no labelSelector.
      each:
        term: workload.affinityTerms
      when: term.writtenSelector == null
      warn: the affinity term on "${term.topologyKey}" has no labelSelector, so it matches no pods and
        ${outcome}. Give it the labels of the pods that it is about.
    - name: term-misses-own-pods
      description: Warns about a term that matches no workload, and misses its own pods by a slip.
      each:
        term: workload.affinityTerms
      when: hasSlip
      warn: 'the affinity term on "${term.topologyKey}" looks for pods with ${wanted}, which no workload
        here has, so ${outcome}. Its own pods have ${meantKey}=${ownLabels[meantKey]}: write that.'
    - name: affinity-to-nothing
      description: In a cluster at rest, warns about required affinity to pods that are not there.
      match:
        during:
        - audit
      each:
        term: workload.requiredAffinityTerms
      when: '!(workload.kind in [''CronJob'', ''Job'']) && workload.replicas != 0 && workload.nodeName
        == '''' && !term.namesNamespaces && missesOwnPods && !hasSlip && cluster.matching(''Pod'', workload.namespace,
        term.selector) == []'
      warn: required affinity asks for a pod with ${wanted}, and none in this namespace matches its labelSelector,
        so new pods stay Pending. Correct the selector, or name the other pods' namespace under `namespaces`.
- apiVersion: trimtab.dev/v1alpha1
  kind: Policy
  metadata:
    name: probe-ports
    annotations:
      trimtab.dev/subject: containers
      kustomize.toolkit.fluxcd.io/substitute: disabled
    labels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/version: '0.3.0'
      trimtab.dev/built-in: probe-ports
  spec:
    description: Warns about a probe or lifecycle hook on a port that its container lacks. The kubelet
      looks for a name only among that container's own ports, and without it never makes the request.
    match:
      kinds:
      - Workload
      skipGenerated: true
    views:
      container:
        fields:
          probesAndHooks:
            description: Those whose failure does most harm come first, so a message tells of that.
            at:
            - lifecycle.postStart
            - startupProbe
            - readinessProbe
            - livenessProbe
            - lifecycle.preStop
            listOf: probe
          portNames:
            at: ports[*][?name!=].name
            listOf: name
      probe:
        fields:
          path:
            at: httpGet.path
            default: /
    relations:
    - from: service.selector
      selects: workload.podLabels
    variables:
      broken: |-
        container.probesAndHooks.filter(each, type(each.port) == string && each.port.matches('[a-z]')
          && !(each.port in container.portNames))
      worst: broken[0]
      consequences: |-
        {'postStart': 'it is killed at each start',
         'startupProbe': 'it never becomes ready',
         'readinessProbe': 'it never becomes ready',
         'livenessProbe': 'it is not restarted when it hangs',
         'preStop': 'it is stopped without notice'}
      isUndeclared: |-
        type(probe.port) == int && probe.port != 0 && container.ports != [] && !workload.ports.exists(own, own.number in [null, probe.port]) && !workload.containers.exists(each,
          each.texts.exists(text, text != null && text.matches(r'\b%d\b'.format([probe.port]))))
      isProbedElsewhere: |-
        container.probes.exists(other, other.path == probe.path
          && container.ports.exists(own, other.port in [own.name, own.number]))
      isSlip: container.ports.exists(own, isMistypedNumber(probe.port, own.number))
      only: container.ports[0]
      isOnlyPortUnused: |-
        size(container.ports) == 1 && only.hostPort == 0 && only.protocol == 'TCP' && only.name != null && !only.name.matches('metric|prom|stat|monitor|webhook') && !(probe.path != null && probe.path.startsWith('/actuator')) && !container.probes.exists(other, other.port in [only.name, only.number]) && !workload.services().exists(service,
          service.ports.exists(each, each.target in [only.name, only.number]))
      alternatives: 'container.portNames == [] ? '''' : ''"%s" or ''.format([container.portNames.join(''",
        "'')])'
    ruleDefaults:
      evidence: docs
      severity: warning
    rules:
    - name: unknown-name
      description: Warns about a port name that is not among the container's own ports.
      evidence: seen
      severity: error
      each:
        container: workload.containers
      when: broken != [] && container.image != '' && !(null in container.portNames)
      warn: container "${container.name}" has no port named "${broken.map(each, each.port).distinct().join('"
        or "')}", so its ${broken.map(each, each.field).join(' and ')} cannot run and ${consequences[worst.field]}.
        Use ${alternatives}the port's number, or give the port this name.
    - name: wrong-number
      description: Warns about a probe on an undeclared port, where another probe asks the same of a declared
        one, it looks like a slip for one, or nothing uses the only declared one.
      match:
        during:
        - check
        - audit
      each:
        container: workload.containers
        probe: container.probes
      when: workload.readyReplicas == 0 && isUndeclared && (isProbedElsewhere || isSlip || isOnlyPortUnused)
      warn: the ${probe.field} of container "${container.name}" asks port ${probe.port}, but it declares
        only ${container.ports.map(own, own.number)}, so the probe will fail. Use its port, or declare
        this one if it does listen there.
    - name: number-as-text
      description: Warns about a port number in quotes, which Kubernetes takes for an invalid name.
      match:
        during:
        - check
      each:
        container: workload.containers
      any:
        probe: container.probesAndHooks
      when: type(probe.port) == string && probe.port.matches('^[0-9]+$')
      warn: the ${probe.field} of container "${container.name}" has port "${probe.port}" as text, which
        is read as a name, so the API server will refuse the pod. Write ${probe.port} without quotes.
- apiVersion: trimtab.dev/v1alpha1
  kind: Policy
  metadata:
    name: removed-api-versions
    annotations:
      trimtab.dev/subject: cluster
      kustomize.toolkit.fluxcd.io/substitute: disabled
    labels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/version: '0.3.0'
      trimtab.dev/built-in: removed-api-versions
  spec:
    description: Warns about a file that has a built-in kind in an API version that Kubernetes has removed.
      An apply then creates the rest of the folder without it. The cluster's version counts if it is known,
      and else that of the Nodes among the files.
    match:
      during:
      - check
      kinds:
      - APIService
      - CertificateSigningRequest
      - ClusterRole
      - ClusterRoleBinding
      - ControllerRevision
      - CronJob
      - CSIDriver
      - CSINode
      - CSIStorageCapacity
      - CustomResourceDefinition
      - DaemonSet
      - Deployment
      - EndpointSlice
      - Event
      - FlowSchema
      - HorizontalPodAutoscaler
      - Ingress
      - IngressClass
      - IPAddress
      - Lease
      - MutatingWebhookConfiguration
      - NetworkPolicy
      - PodDisruptionBudget
      - PodSecurityPolicy
      - PriorityClass
      - PriorityLevelConfiguration
      - ReplicaSet
      - Role
      - RoleBinding
      - RuntimeClass
      - ServiceCIDR
      - StatefulSet
      - StorageClass
      - ValidatingAdmissionPolicy
      - ValidatingAdmissionPolicyBinding
      - ValidatingWebhookConfiguration
      - VolumeAttachment
      - VolumeAttributesClass
      apiGroups:
      - admissionregistration.k8s.io
      - apiextensions.k8s.io
      - apiregistration.k8s.io
      - apps
      - autoscaling
      - batch
      - certificates.k8s.io
      - coordination.k8s.io
      - discovery.k8s.io
      - events.k8s.io
      - extensions
      - flowcontrol.apiserver.k8s.io
      - networking.k8s.io
      - node.k8s.io
      - policy
      - rbac.authorization.k8s.io
      - scheduling.k8s.io
      - storage.k8s.io
    imports:
    - platform
    params:
      assumedVersion: '1.30'
      removed:
        admissionregistration.k8s.io/v1beta1:
        - 22
        - admissionregistration.k8s.io/v1
        admissionregistration.k8s.io/v1beta1 ValidatingAdmissionPolicy:
        - 34
        - admissionregistration.k8s.io/v1
        admissionregistration.k8s.io/v1beta1 ValidatingAdmissionPolicyBinding:
        - 34
        - admissionregistration.k8s.io/v1
        apiextensions.k8s.io/v1beta1:
        - 22
        - apiextensions.k8s.io/v1
        apiregistration.k8s.io/v1beta1:
        - 22
        - apiregistration.k8s.io/v1
        apps/v1beta1:
        - 16
        - apps/v1
        apps/v1beta2:
        - 16
        - apps/v1
        autoscaling/v2beta1:
        - 25
        - autoscaling/v2
        autoscaling/v2beta2:
        - 26
        - autoscaling/v2
        batch/v1beta1:
        - 25
        - batch/v1
        certificates.k8s.io/v1beta1:
        - 22
        - certificates.k8s.io/v1
        coordination.k8s.io/v1beta1:
        - 22
        - coordination.k8s.io/v1
        discovery.k8s.io/v1beta1:
        - 25
        - discovery.k8s.io/v1
        events.k8s.io/v1beta1:
        - 25
        - events.k8s.io/v1
        extensions/v1beta1:
        - 16
        - apps/v1
        extensions/v1beta1 Ingress:
        - 22
        - networking.k8s.io/v1
        extensions/v1beta1 NetworkPolicy:
        - 16
        - networking.k8s.io/v1
        extensions/v1beta1 PodSecurityPolicy:
        - 16
        - ''
        flowcontrol.apiserver.k8s.io/v1beta1:
        - 26
        - flowcontrol.apiserver.k8s.io/v1
        flowcontrol.apiserver.k8s.io/v1beta2:
        - 29
        - flowcontrol.apiserver.k8s.io/v1
        flowcontrol.apiserver.k8s.io/v1beta3:
        - 32
        - flowcontrol.apiserver.k8s.io/v1
        networking.k8s.io/v1beta1:
        - 22
        - networking.k8s.io/v1
        networking.k8s.io/v1beta1 IPAddress:
        - 37
        - networking.k8s.io/v1
        networking.k8s.io/v1beta1 ServiceCIDR:
        - 37
        - networking.k8s.io/v1
        node.k8s.io/v1beta1:
        - 25
        - node.k8s.io/v1
        policy/v1beta1:
        - 25
        - policy/v1
        policy/v1beta1 PodSecurityPolicy:
        - 25
        - ''
        rbac.authorization.k8s.io/v1beta1:
        - 22
        - rbac.authorization.k8s.io/v1
        scheduling.k8s.io/v1beta1:
        - 22
        - scheduling.k8s.io/v1
        storage.k8s.io/v1beta1:
        - 22
        - storage.k8s.io/v1
        storage.k8s.io/v1beta1 CSIStorageCapacity:
        - 27
        - storage.k8s.io/v1
        storage.k8s.io/v1beta1 VolumeAttributesClass:
        - 37
        - storage.k8s.io/v1
    paramInfo:
      assumedVersion:
        type: string
        description: The Kubernetes version where neither a cluster nor a Node tells it. The default is
          the oldest that Trimtab supports.
        check: isSemver(value)
      removed:
        type: map
        description: By apiVersion, or by apiVersion and kind, the first minor version of Kubernetes without
          it and the apiVersion to use.
        check: |-
          value.all(key,
            size(value[key]) == 2 && type(value[key][0]) == int && type(value[key][1]) == string)
    variables:
      written: request.requestKind.group + '/' + request.requestKind.version
      entryKey: '(written + '' '' + object.kind) in params.removed ? written + '' '' + object.kind : written'
      removedIn: params.removed[entryKey][0]
      replacement: params.removed[entryKey][1]
      clusterMinor: 'isSemver(known.version()) ? semver(known.version()).minor : kubeletMinors != [] ?
        kubeletMinors.max() : semver(params.assumedVersion).minor'
      otherChanges: |-
        object.kind == 'Ingress' ? ', with its new backend fields and a pathType' : object.kind == 'CustomResourceDefinition' ? ', with a schema for each version' : object.kind in ['MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration']
          ? ', with sideEffects and admissionReviewVersions'
        : written == 'autoscaling/v2beta1' ? ', where each metric has a target' : object.kind in ['DaemonSet', 'Deployment', 'ReplicaSet', 'StatefulSet']
          ? ', which needs spec.selector'
        : ''
    rules:
    - name: removed
      description: Warns about an API version that the cluster no longer serves, and names the one to
        use.
      evidence: seen
      severity: warning
      each: apiVersion
      when: (written.contains('beta') || written.contains('alpha')) && entryKey in params.removed && clusterMinor
        >= removedIn
      warn: 'Kubernetes 1.${removedIn} removed ${object.kind} in ${written}, so a 1.${clusterMinor} cluster
        refuses this object and runs without it. ${replacement == '''' ? ''Delete it, and use Pod Security
        Admission'' : ''Use '' + replacement + otherChanges}.'
- apiVersion: trimtab.dev/v1alpha1
  kind: Policy
  metadata:
    name: resource-units
    annotations:
      trimtab.dev/subject: containers
      kustomize.toolkit.fluxcd.io/substitute: disabled
    labels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/version: '0.3.0'
      trimtab.dev/built-in: resource-units
  spec:
    description: 'Warns about a request or limit in a unit that cannot be meant: `512m` of memory is half
      a byte, and `500` of CPU is 500 cores.'
    match:
      kinds:
      - Workload
      skipGenerated: true
    lookups:
    - kind: Node
    views:
      container:
        fields:
          cpu:
            at:
            - resources.requests.cpu
            - resources.limits.cpu
            default: '0'
          memory:
            at:
            - resources.requests.memory
            - resources.limits.memory
            default: '0'
    functions:
      isTiny(amount): '!amount.endsWith(''i'') && isQuantity(amount) && quantity(amount) > 0.0 && quantity(amount)
        < 65536.0'
      tinyIn(amounts): '[''memory'', ''ephemeral-storage''].filter(name, name in amounts && isTiny(amounts[name]))'
    variables:
      tinyLimits: tinyIn(container.limits)
      tinyRequests: tinyIn(container.requests).filter(name, quantity(container.requests[name]) != 1.0)
      isLimit: tinyLimits != []
      resource: (tinyLimits + tinyRequests)[0]
      written: 'isLimit ? container.limits[resource] : container.requests[resource]'
      consequence: '!isLimit ? ''next to nothing is reserved for it'' : resource == ''memory'' ? ''it
        cannot start'' : ''it is evicted once it writes'''
      cores: quantity(container.cpu)
      hasLittleMemory: isQuantity(container.memory) && quantity(container.memory) < cores * quantity('256Mi')
      fitsOnNode: known.values('Node', 'status.allocatable.cpu').exists(cpu, quantity(cpu) >= cores)
    rules:
    - name: bytes
      description: Warns about memory or ephemeral storage in thousandths of a byte, or a few bytes with
        no unit.
      evidence: docs
      severity: warning
      each:
        container: workload.containers
      when: tinyLimits != [] || tinyRequests != []
      warn: 'container "${container.name}" has ${isLimit ? ''limits'' : ''requests''}.${resource}: ${written},
        which is ${written.endsWith(''m'') ? ''in thousandths of a byte'' : ''in bytes''}, so ${consequence}.
        Give it a unit such as Mi or Gi.'
    - name: cores
      description: Warns about a request for 100 cores or more, unless a node has that many.
      evidence: seen
      severity: warning
      each:
        container: workload.containers
      when: isQuantity(container.cpu) && cores >= 100.0 && hasLittleMemory && !fitsOnNode
      warn: container "${container.name}" asks for ${container.cpu} whole CPUs, so its pod stays Pending
        until a node has that many. For thousandths of a CPU, write ${container.cpu.find('^[0-9]+')}m.
- apiVersion: trimtab.dev/v1alpha1
  kind: Policy
  metadata:
    name: role-rules
    annotations:
      trimtab.dev/subject: references
      kustomize.toolkit.fluxcd.io/substitute: disabled
    labels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/version: '0.3.0'
      trimtab.dev/built-in: role-rules
  spec:
    description: Warns about a rule of a Role or ClusterRole that grants nothing, as it names a built-in
      resource in the wrong API group or spelling. RBAC takes any text, and the program is refused later.
    match:
      kinds:
      - ClusterRole
      - Role
    views:
      role:
        kinds:
        - ClusterRole
        - Role
        fields:
          rules:
            listOf: roleRule
      roleRule:
        fields:
          apiGroups:
            listOf: text
          resources:
            listOf: text
    functions:
      isInGroup(name, group): group in resourcesOf && name in resourcesOf[group]
      spellingsOf(name): |-
        [name, name + 's', name + 'es', name.replace('policy', 'policies'),
         name.replace('/logs', '/log')]
      correctionsOf(written): |-
        spellingsOf(written.lowerAscii()).distinct().map(name,
          resourcesOf.filter(group, name in resourcesOf[group])
            .map(group, {'written': written, 'resource': name, 'group': group})).flatten()
      isGranted(name): |-
        role.rules.exists(other, sets.intersects(other.resources, ['*', name])
          && other.apiGroups.exists(group, group == '*' || isInGroup(name, group)))
    variables:
      resourcesOf: |-
        {'': ['configmaps', 'endpoints', 'events', 'limitranges', 'namespaces', 'nodes',
              'persistentvolumeclaims', 'persistentvolumes', 'pods', 'pods/exec', 'pods/log',
              'pods/portforward', 'replicationcontrollers', 'resourcequotas', 'secrets',
              'serviceaccounts', 'services'],
         'apps': ['controllerrevisions', 'daemonsets', 'deployments', 'deployments/scale',
                  'replicasets', 'statefulsets', 'statefulsets/scale'],
         'autoscaling': ['horizontalpodautoscalers'],
         'batch': ['cronjobs', 'jobs'],
         'coordination.k8s.io': ['leases'],
         'discovery.k8s.io': ['endpointslices'],
         'events.k8s.io': ['events'],
         'networking.k8s.io': ['ingressclasses', 'ingresses', 'networkpolicies'],
         'policy': ['poddisruptionbudgets'],
         'rbac.authorization.k8s.io': ['clusterrolebindings', 'clusterroles', 'rolebindings',
                                       'roles'],
         'storage.k8s.io': ['storageclasses', 'volumeattachments']}
      isForBuiltInGroups: |-
        rule.apiGroups != [] && rule.apiGroups.all(group,
          group != null && (group in resourcesOf || group.matches('^(core|(.*/)?v1)$')))
      unknownResources: |-
        rule.resources.filter(name,
          name != null && !rule.apiGroups.exists(group, isInGroup(name, group)))
      corrections: unknownResources.map(unknown, correctionsOf(unknown)).flatten() .filter(each, !isGranted(each.resource))
      correction: corrections[0]
    rules:
    - name: grants-nothing
      description: Warns about such a resource, unless another rule of the role has it right.
      evidence: seen
      severity: warning
      each:
        rule: role.rules
      when: isForBuiltInGroups && corrections != []
      warn: 'there is no resource "${correction.written}" in API group "${rule.apiGroups.join(''" or "'')}",
        so this rule grants nothing on it. Write resources: [${correction.resource}] under apiGroups:
        ["${correction.group}"], or leave it out.'
- apiVersion: trimtab.dev/v1alpha1
  kind: Policy
  metadata:
    name: route-backends
    annotations:
      trimtab.dev/subject: traffic
      kustomize.toolkit.fluxcd.io/substitute: disabled
    labels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/version: '0.3.0'
      trimtab.dev/built-in: route-backends
  spec:
    description: Warns when an Ingress, HTTPRoute or GRPCRoute names a Service or a port that is not there,
      whichever of the two is applied. The route is accepted, and its requests get an error from the proxy.
    match:
      kinds:
      - GRPCRoute
      - HTTPRoute
      - Ingress
      - Service
    views:
      route:
        kinds:
        - Ingress
        - HTTPRoute.gateway.networking.k8s.io
        - GRPCRoute.gateway.networking.k8s.io
        optional:
        - HTTPRoute.gateway.networking.k8s.io
        - GRPCRoute.gateway.networking.k8s.io
        fields:
          backends:
            description: The backends that are Services.
            at:
            - spec.defaultBackend.service
            - spec.rules[*].http.paths[*].backend.service
            - spec.rules[*].backendRefs[*][?kind=Service|][?group=core|]
            - spec.rules[*].filters[*].requestMirror.backendRef[?kind=Service|][?group=core|]
            listOf: backend
          routedNames:
            description: The names of the backends between which its rules divide the requests.
            at:
            - spec.rules[*].http.paths[*].backend.service.name
            - spec.rules[*].backendRefs[*].name
            listOf: text
          className:
            at:
            - spec.ingressClassName
            - metadata.annotations["kubernetes.io/ingress.class"]
      backend:
        fields:
          name:
            type: name
          namespace:
            type: name
          port:
            at:
            - port.number
            - port.name
            - port
            type: port
      service:
        fields:
          listedPorts:
            description: The numbers and names of its ports, even if its type is ExternalName.
            at:
            - spec.ports[*].port
            - spec.ports[*].name
            listOf: port
    relations:
    - from: route.backends.name
      names: service
      namespace: namespace
    - from: route.backends.name
      names: service
      forward: localServices
      reverse: localBackends
    functions:
      hasPort(candidate): backend.port in candidate.listedPorts
      show(own): '(own.name in ['''', null] ? '''' : own.name + '':'') + string(own.number)'
    variables:
      backendNamespace: 'backend.namespace == '''' ? backend.owner.namespace : backend.namespace'
      namesServicePort: '!(backend.port in [0, null, ''use-annotation'']) && !(backend.name in ['''',
        null]) && backend.namespace != null'
      lacksPort: |-
        namesServicePort && !hasPort(service) && service.ports.all(own,
          !(own.number in [0, null]) && (own.name != null || type(backend.port) == int))
      isTargetPort: backend.owner.kind == 'Ingress' && service.ports.exists(own, own.target == backend.port)
      mayReadBackend: cluster.mayRead('Service', backendNamespace)
    ruleDefaults:
      evidence: source
      severity: warning
    rules:
    - name: unknown-port
      description: Warns about a backend's port, by number or name, that its Service lacks.
      each:
        backend: route.backends
      any:
        service: backend.services()
      when: lacksPort && service.ports != [] && !(isTargetPort && route.className != null && route.className.contains('nginx'))
        && mayReadBackend
      warn: '${service.title} has no port ${type(backend.port) == string ? ''named "'' + backend.port
        + ''"'' : backend.port}, so requests to this backend fail${isTargetPort ? '', except in ingress-nginx,
        which accepts a targetPort'' : ''''}. Use one of its ports (${service.ports.map(own, show(own))})${atApply(
        '', unless the Service gains this one next'')}.'
    - name: misspelt-service
      description: Warns about a Service that is not there, while one with nearly that name has the port.
      evidence: docs
      each:
        backend: route.backends
      when: namesServicePort
      reference:
        to:
          service: backend.services()
        effect: requests to this backend fail
        candidate: |-
          hasPort(service) && !(service.name in route.routedNames) && (isMisspelling(missing.name, service.name) || shareAWord(missing.name, service.name)
            || areNamesakes(route.name, service.name))
        absent: no-service
    - name: service-lacks-port
      description: Warns when a new Service lacks, or an update removes, a port that a route in its namespace
        uses.
      match:
        during:
        - apply
      each: spec.ports
      any:
        backend: service.localBackends()
      when: 'lacksPort && service.type != ''ExternalName'' && backendNamespace == service.namespace &&
        (oldService == null ? !isTargetPort : hasPort(oldService))'
      warn: '${backend.owner.title} sends requests to port ${backend.port} of this Service, which ${oldService
        == null ? ''has no such port'' : ''this update takes away''}, so they will fail. Give the Service
        that port, unless the ${backend.owner.kind} is updated next.'
- apiVersion: trimtab.dev/v1alpha1
  kind: Policy
  metadata:
    name: service-addresses
    annotations:
      trimtab.dev/subject: references
      trimtab.dev/known-fields: fullName, urlName, urlPort, domain, flag, bare, bareName, barePort, bareDomain
      kustomize.toolkit.fluxcd.io/substitute: disabled
    labels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/version: '0.3.0'
      trimtab.dev/built-in: service-addresses
  spec:
    description: Warns where a webhook, an APIService, or a container's variable or argument names a Service
      or a port that is not there. Every call to that address fails.
    match:
      kinds:
      - Workload
      - APIService
      - MutatingWebhookConfiguration
      - ValidatingWebhookConfiguration
      during:
      - check
      - audit
      skipGenerated: true
    views:
      caller:
        kinds:
        - Workload
        - APIService
        - MutatingWebhookConfiguration
        - ValidatingWebhookConfiguration
        fields:
          backends:
            at:
            - webhooks[*].clientConfig.service
            - spec.service
            listOf: backend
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
            find: '[a-z]+://\S*[,;/"'']\S*@\S*|(?:(?:^|[\s,=@/"''.])(?P<fullName>[a-z][-a-z0-9]*)\.(?P<namespace>[-a-z0-9]+)\.svc(?:\.cluster\.local\.?)?(?::(?P<port>\d+))?|(?:https?|grpc|tcp|redis|amqp|nats|mongodb|mysql|postgres(?:ql)?)://(?:[^\s/@]*@)?(?P<urlName>[a-z][-a-z0-9]*)(?:\.(?P<domain>[-a-z0-9]+))?(?::(?P<urlPort>\d+))?|^(?:--(?P<flag>[-.\w]+)=)?(?P<bare>(?P<bareName>[a-z][-a-z0-9]*)(?:\.(?P<bareDomain>[-a-z0-9]+))?:(?P<barePort>80|\d{3,5})))(?:$|[\s,;/"''])'
          hosts:
            description: Variables such as DB_HOST, whose value is often a Service's bare name.
            at: podSpec.containers[*].env[*][?name~_HOST]
            listOf: address
          settings:
            at:
            - podSpec.containers[*].env[*]
            - podSpec.initContainers[*].env[*]
            listOf: setting
          aliases:
            at:
            - podSpec.hostAliases[*].hostnames[*]
            - podSpec.hostname
            listOf: text
          hasOwnSearchPath:
            at:
            - podSpec.dnsConfig.searches[*]
            - podSpec[?dnsPolicy=Default|None]
            - podSpec[?hostNetwork=true][?dnsPolicy!=ClusterFirstWithHostNet]
            type: exists
      setting:
        fields:
          name: {}
          value: {}
      backend:
        fields:
          name:
            type: name
          namespace:
            type: name
          port:
            type: int
            default: 443
      address:
        fields:
          name:
            at:
            - fullName
            - urlName
            - bareName
            - value
            type: name
          namespace:
            at:
            - namespace
            - domain
            - bareDomain
          isFull:
            at: namespace
            type: exists
          port:
            at:
            - port
            - urlPort
            - barePort
          bare:
            description: The text of an address that has no scheme and no `.svc`.
          flag: {}
    relations:
    - from: caller.backends.name
      names: service
      namespace: namespace
    - from: caller.addresses.name
      names: service
      namespace: namespace
    - from: caller.hosts.name
      names: service
      namespace: namespace
    functions:
      offers(wanted): wanted in ['', null] || service.isHeadless || service.ports == [] || service.ports.exists(own,
        own.number == null || string(own.number) == string(wanted))
      lacks(wanted): '!offers(wanted) && cluster.mayRead(''Service'', service.namespace)'
    variables:
      flagOrVariable: |-
        (address.flag + caller.settings.map(one, one.name != null && one.value != null
          && one.value.startsWith(address.bare), one.name).join(' ')).lowerAscii()
      looksLikeAddress: |-
        address.bare == '' ? true : flagOrVariable == '' ? !address.port.matches('^(999|100.+|1234.*|6553.)$') : !flagOrVariable.matches('image|pass|secret|token|cred|user$|owner|run.?as')
          && (flagOrVariable.matches('addr|host|ur[il]|endpoint|serv|broker|backend|upstream|api|^to')
            || shareAWord(flagOrVariable, address.name))
      isOtherName: |-
        address.name in caller.aliases || address.name.matches(
          '^(localhost|kubernetes|kube-dns|openshift|metadata|true|false|none|auto|any|all|com)$')
        || !address.isFull && address.name.matches('-[0-9]+$') && known.has('StatefulSet',
          caller.namespace, address.name.substring(0, address.name.lastIndexOf('-')))
      namesService: |-
        !(address.name in ['', null]) && !isOtherName && looksLikeAddress && (address.isFull || !caller.hasOwnSearchPath && (address.namespace == ''
          || cluster.mayRead('Service', address.namespace)
            && (address.misplacedServices() != [] && address.port != ''
              || known.names('Service', address.namespace) != [])))
      ports: service.ports.map(own, own.number)
    ruleDefaults:
      evidence: docs
      severity: warning
    rules:
    - name: misspelt-backend
      description: Warns about a webhook's or API's Service whose name is nearly that of one.
      each:
        backend: caller.backends
      when: '!(backend.namespace in ['''', null])'
      reference:
        to:
          service: backend.services()
        effect: the API server's calls to it fail
        candidate: offers(backend.port)
    - name: unknown-backend-port
      description: Warns about a webhook's or API's port that its Service lacks.
      each:
        backend: caller.backends
      any:
        service: backend.services()
      when: lacks(backend.port)
      warn: ${service.title} has no port ${backend.port}, so the API server's calls to it fail. Use one
        of its ports (${ports}).
    - name: misspelt-address
      description: Warns about an address of no Service, while one has nearly that name.
      match:
        kinds:
        - Workload
      each:
        address: caller.addresses
      when: namesService
      reference:
        to:
          service: address.services()
        effect: this address does not resolve
        required: address.isFull || request.during == 'check' && (address.port != '' || !(address.namespace
          in ['ai', 'app', 'cloud', 'dev', 'io']))
        candidate: |-
          offers(address.port) && (isMisspelling(address.name, service.name)
            || shareAWord(address.name, service.name)
              && !caller.addresses.exists(other, other.name == service.name))
    - name: misspelt-address
      description: Warns about an address of no Service, while one has nearly that name.
      match:
        kinds:
        - Workload
      each:
        address: caller.hosts
      when: item.name.endsWith('_HOST') && !item.name.matches('ALLOWED|BIND|LISTEN|PUBLIC|VIRTUAL') &&
        namesService && address.name.matches('^[a-z][^.]*$')
      reference:
        to:
          service: address.services()
        effect: this address does not resolve
        required: address.isFull || request.during == 'check' && (address.port != '' || !(address.namespace
          in ['ai', 'app', 'cloud', 'dev', 'io']))
        candidate: |-
          offers(address.port) && (isMisspelling(address.name, service.name)
            || shareAWord(address.name, service.name)
              && !caller.addresses.exists(other, other.name == service.name))
    - name: unknown-address-port
      description: Warns about an address with a port that its Service lacks.
      match:
        kinds:
        - Workload
      each:
        address: caller.addresses
      any:
        service: address.services()
      when: namesService && lacks(address.port)
      warn: ${service.title} has no port ${address.port}, so connections to this address fail. Use one
        of its ports (${ports}).
- apiVersion: trimtab.dev/v1alpha1
  kind: Policy
  metadata:
    name: service-endpoints
    annotations:
      trimtab.dev/subject: traffic
      kustomize.toolkit.fluxcd.io/substitute: disabled
    labels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/version: '0.3.0'
      trimtab.dev/built-in: service-endpoints
  spec:
    description: Warns when a Service's selector and the labels of its pods disagree, whichever of the
      two is applied. Such a Service has an address and no endpoints, so every connection to it fails.
    match:
      kinds:
      - Service
      - Workload
    imports:
    - labels
    params:
      controllerLabels:
      - statefulset.kubernetes.io/pod-name
      - apps.kubernetes.io/pod-index
      - controller-revision-hash
      - pod-template-hash
      - rollouts-pod-template-hash
      - batch.kubernetes.io/job-name
      - job-name
      - deploymentconfig
    paramInfo:
      controllerLabels:
        type: list
        description: Labels that a controller adds to pods, so that no template need have them.
    relations:
    - from: service.selector
      selects: workload.podLabels
      ignoring: controllerLabels
    views:
      workload:
        fields:
          addsLabels:
            description: The workload is a Rollout that gives some pods labels beyond its template's.
            type: exists
            at:
            - spec.strategy.blueGreen.activeMetadata
            - spec.strategy.blueGreen.previewMetadata
            - spec.strategy.canary.canaryMetadata
            - spec.strategy.canary.stableMetadata
            - spec.strategy.canary.steps[*].experiment
    functions:
      selectsWrongLabels(pods): unmetKeys(wanted, pods.podLabels) .all(key, key in pods.labels && pods.labels[key]
        == wanted[key])
      isFixed(key): key.matches('(^|/)(app|name|instance|part-of|release|tier|env|environment)$')
      hasItsPort(pods): |-
        (pods.kind != 'StatefulSet' || size(unmetKeys(wanted, pods.podLabels)) == size(wanted)
          || unmetKeys(wanted, pods.podLabels).exists(key, isFixed(key) && !(key in pods.podLabels)))
        && service.ports.exists(port, pods.ports.exists(own, port.target in [own.name, own.number]))
      belongsToAnother(pods): request.during == 'apply' && pods.services() != [] && !(service.name.startsWith(pods.name
        + '-') && missesBySlip(wanted, pods.podLabels))
      isMeantFor(pods): |-
        !pods.addsLabels && !belongsToAnother(pods) && (missesBySlip(wanted, pods.podLabels)
          || areNamesakes(service.name, pods.name) && (selectsWrongLabels(pods) || hasItsPort(pods)))
    variables:
      wanted: service.selector.transformMap(key, value, !(key in params.controllerLabels), value)
      hasLoosePods: request.during == 'audit' && cluster.matching('Pod', service.namespace, wanted) !=
        []
      unmet: unmetKeys(wanted, workload.podLabels)
      found: |-
        showLabels(workload.podLabels,
          unmet.all(key, key in workload.podLabels) ? unmet : workload.podLabels)
    ruleDefaults:
      evidence: seen
      severity: warning
    rules:
    - name: selector-misses
      description: Warns about a selector that matches no pods, and nearly those of one workload.
      each:
        selector: service.selector
      any:
        workload: service.nearWorkloads()
      when: isMeantFor(workload) && service.lostWorkloads() == [] && !hasLoosePods
      warn: 'this Service gets no endpoints: it selects ${showLabels(wanted, unmet)}, but the pods of
        ${workload.title} have ${found}. Correct the selector, or the labels of the pod template.'
    - name: selector-leaves-pods
      description: Warns when an update changes a selector that matched pods to one that does not.
      each:
        selector: service.selector
      any:
        workload: service.lostWorkloads()
      when: wanted != {} && wanted.all(key, wanted[key] != null) && service.workloads() == []
      warn: 'this Service loses its endpoints: the new selector matches no workload''s pods, and the old
        one matched those of ${workload.title}. Restore the selector, unless pods with these labels are
        applied next.'
    - name: selects-nothing
      description: In a cluster at rest, reports a selector that matches no pod and no template.
      match:
        during:
        - audit
      each:
        selector: service.selector
      when: wanted != {} && wanted.all(key, wanted[key] != null) && !service.hasController && service.workloads()
        == [] && !hasLoosePods && !service.nearWorkloads().exists(near, isMeantFor(near))
      warn: 'this Service has no endpoints: no pod or pod template in this namespace has ${showLabels(wanted,
        wanted)}. Apply its workload here, correct the selector, or delete the Service if it is left over.'
    - name: labels-miss-service
      description: Warns about a new workload whose pods an empty Service nearly selects.
      match:
        during:
        - apply
        operations:
        - CREATE
      any:
        service: workload.nearServices()
      when: '!(workload.kind in [''Job'', ''CronJob'']) && workload.services() == [] && isMeantFor(workload)'
      warn: '${service.title} gets no endpoints: it selects ${showLabels(wanted, unmet)}, but these pods
        have ${found}. Correct the labels of the pod template, or the Service''s selector.'
    - name: labels-leave-service
      description: Warns when an update changes pod labels so that a Service selects nothing.
      match:
        during:
        - apply
        operations:
        - UPDATE
      any:
        service: workload.lostServices()
      when: '!(workload.kind in [''Pod'', ''Job'', ''CronJob'']) && workload.podLabels != {} && service.workloads()
        == []'
      warn: '${service.title} loses its endpoints as the pods are replaced: it selects ${showLabels(wanted,
        wanted)}, which the new pod labels do not match. Keep those labels, unless the Service is updated
        next.'
- apiVersion: trimtab.dev/v1alpha1
  kind: Policy
  metadata:
    name: service-monitors
    annotations:
      trimtab.dev/subject: traffic
      kustomize.toolkit.fluxcd.io/substitute: disabled
    labels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/version: '0.3.0'
      trimtab.dev/built-in: service-monitors
  spec:
    description: Warns when a Prometheus Operator ServiceMonitor and its Service disagree on a port's
      name, labels or the namespace, whichever of the two is applied. Prometheus then has no target, so
      none is reported as down.
    match:
      kinds:
      - Service
      - ServiceMonitor
    imports:
    - labels
    - monitors
    params:
      revealNamespace: true
    paramInfo:
      revealNamespace:
        type: boolean
        description: Name the namespace that has the Service, to a requester who may read there.
    lookups:
    - kind: Service
    views:
      monitor:
        kinds:
        - ServiceMonitor.monitoring.coreos.com
        optional:
        - ServiceMonitor.monitoring.coreos.com
        fields:
          endpoints:
            at: spec.endpoints[*][?port!=]
            listOf: endpoint
          portNames:
            at: spec.endpoints[*].port
            listOf: text
      endpoint:
        fields:
          port:
            type: port
            description: A regular expression gives null, and is left alone.
      service:
        fields:
          hasPorts:
            at: spec.ports[*]
            type: exists
          hasUnnamedPort:
            at: spec.ports[*][?name=]
            type: exists
          portNames:
            at: spec.ports[*][?name!=].name
            listOf: name
          numbersAndTargets:
            at:
            - spec.ports[*].port
            - spec.ports[*].targetPort
            listOf: text
    relations:
    - from: monitor.selector
      selects: service.labels
      namespace: namespaces
      anyNamespace: anyNamespace
    - from: monitor.selector
      selects: service.selector
      namespace: namespaces
      forward: servicesByPodLabels
      reverse: monitorsByPodLabels
    - from: monitor.selector
      selects: service.labels
      anyNamespace: always
      forward: servicesAnywhere
      reverse: monitorsAnywhere
    functions:
      hasScrapedPort(candidate): sets.intersects(candidate.portNames, monitor.portNames)
      siblingHasPort(name): |-
        known.matching('Service', service.namespace, monitor.selector).exists(sibling,
          sibling.metadata.name != service.name && sibling.?spec.?ports.hasValue()
          && sibling.spec.ports.exists(own, has(own.name) && own.name == name))
    variables:
      isSpecific: isFilledIn && (wanted != {} || monitor.hasExpressions)
      mayReadServices: namespaces.all(name, cluster.mayRead('Service', name))
      selected: monitor.services()
      selectsNothing: isSpecific && selected == []
      portName: string(endpoint.port)
      offeredNames: selected.map(each, each.portNames).flatten().distinct()
      lacksPort: endpoint.port != null && isSpecific && !(portName in offeredNames) && !(null in offeredNames)
        && selected.exists(each, each.hasPorts)
      pointsAtPort: nearMisses(portName, offeredNames) != [] || selected.exists(each, each.hasUnnamedPort
        || portName in each.numbersAndTargets)
      meant: |-
        wanted == {} || monitor.anyNamespace ? [] : (monitor.servicesByPodLabels() + monitor.nearServices().filter(near,
          !monitor.hasExpressions && missesBySlip(wanted, near.labels)))
          .filter(each, hasScrapedPort(each))
      elsewhere: |-
        wanted == {} || monitor.namespaces != [] ? [] : monitor.servicesAnywhere().filter(each,
          hasScrapedPort(each) && cluster.mayRead('Service', each.namespace)
          && !hasForeignMonitor(each.monitorsAnywhere()))
      isStillSelected: matchesSelector(monitor.selector, service.labels)
      losesScrapedPort: |-
        oldService.portNames.exists(name, name in monitor.portNames
          && !(isStillSelected && name in service.portNames) && !siblingHasPort(name))
    ruleDefaults:
      evidence: source
      severity: warning
    rules:
    - name: unknown-port
      description: Warns about an endpoint's `port` that is the name of no port of the selected Services.
      each:
        endpoint: monitor.endpoints
      when: lacksPort && (request.during != 'apply' || oldMonitor != null || pointsAtPort) && mayReadServices
      warn: '${selected[0].title} has no port named "${portName}", so Prometheus scrapes nothing for this
        endpoint. `port` is the name of a Service''s port, not a number or a container''s port: ${offeredNames
        == [] ? ''give the port a name'' : ''use '' + offeredNames.join('' or '')}.'
    - name: selector-misses
      description: Warns about a selector that matches no Service, but its pods' labels or nearly its
        own.
      each:
        selector: monitor.selector
      when: selectsNothing && meant != [] && mayReadServices
      warn: 'no Service has the labels ${showLabels(wanted, wanted)}, so Prometheus scrapes nothing. The
        selector is compared with a Service''s own labels, not its pods'': put these in metadata.labels
        of ${meant[0].title}, or select those it has.'
    - name: other-namespace
      description: Warns where the selected Service is only in another namespace, and there is no `namespaceSelector`.
      each:
        selector: monitor.selector
      when: selectsNothing && meant == [] && elsewhere != []
      warn: 'this monitor looks only in its own namespace, and the Service that it selects${params.revealNamespace
        ? '', "%s", is in "%s"''.format([elsewhere[0].name, elsewhere[0].namespace]) : '' is in another''},
        so Prometheus scrapes nothing. Add that to spec.namespaceSelector.matchNames.'
    - name: selects-nothing
      description: In a cluster at rest, reports a monitor that selects no Service in the namespaces that
        it names.
      match:
        during:
        - audit
      each:
        selector: monitor.selector
      when: '!monitor.anyNamespace && selectsNothing && meant == [] && elsewhere == [] && cluster.matching(''Service'',
        namespaces[0], selector) == [] && mayReadServices'
      warn: no Service in namespace ${namespaces} has the labels that this monitor selects, so Prometheus
        scrapes nothing. Correct the selector or spec.namespaceSelector, or delete the monitor if it is
        left over.
    - name: service-leaves-monitor
      description: Warns when an update of a Service's labels or port names ends its scraping.
      match:
        during:
        - apply
        operations:
        - UPDATE
      any:
        monitor: oldService.monitors()
      when: losesScrapedPort && mayReadMonitor(monitor)
      warn: '${monitor.title} loses its targets, as this update changes ${isStillSelected ? ''the name
        of the port that it scrapes'' : ''the labels that it selects''}. Undo that change, unless the
        monitor is updated next.'
- apiVersion: trimtab.dev/v1alpha1
  kind: Policy
  metadata:
    name: service-target-ports
    annotations:
      trimtab.dev/subject: traffic
      kustomize.toolkit.fluxcd.io/substitute: disabled
    labels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/version: '0.3.0'
      trimtab.dev/built-in: service-target-ports
  spec:
    description: Warns when a Service sends traffic to a port that its pods do not offer, whichever of
      the two is applied. The pods look ready, and every connection to that port fails.
    match:
      kinds:
      - Service
      - Workload
    params:
      injectedPorts:
      - http-envoy-prom
      - linkerd-admin
      - linkerd-proxy
      - dapr-http
      - dapr-grpc
      - dapr-internal
      - dapr-metrics
      - 15020
      - 15021
      - 15090
      - 4143
      - 4191
      - 3500
      - 50001
      - 50002
      imagePorts:
        httpd: 80
        mariadb: 3306
        mongo: 27017
        mysql: 3306
        nginx: 80
        postgres: 5432
        redis: 6379
    paramInfo:
      imagePorts:
        type: map
        description: The port on which an image of this name listens, whatever its pods declare.
      injectedPorts:
        type: list
        description: Names and numbers of the ports of sidecars that are in no pod template.
    relations:
    - from: service.selector
      selects: workload.podLabels
    functions:
      offers(pods, wanted): |-
        wanted.target in params.injectedPorts || pods.ports.exists(own,
          own.number == wanted.target || own.name == wanted.target && own.protocol == wanted.protocol)
      isForUsers(own): '!(own.number in [null] + params.injectedPorts) && own.name != null && !own.name.matches(''health|metric|prom|probe|admin|status|manage|monitor|ready|live'')'
      isImagePort(c): params.imagePorts[?parseImage(c.image).name] == optional.of(port.target)
      show(own): '(own.name in ['''', null] ? '''' : own.name + '':'') + ''%s''.format([own.number]) +
        (own.protocol == ''TCP'' ? '''' : ''/'' + own.protocol)'
    variables:
      selected: service.workloads()
      isInjected: |-
        request.during == 'audit' && known.matching('Pod', service.namespace, service.selector).exists(pod,
          (pod.spec.containers + pod.spec.?initContainers.orValue([])).exists(c, has(c.ports)
            && c.ports.exists(p, port.target in [?p.?name, p.containerPort]
              && p.?protocol.orValue('TCP') == port.protocol)))
      isUnserved: '!offers(workload, port) && !service.hasController && workload.containers != [] && !(workload.kind
        in [''Job'', ''CronJob'']) && !selected.exists(other, offers(other, port)) && !isInjected'
      noPortWorks: service.ports.all(each, !selected.exists(other, offers(other, each)))
      belongTogether: |-
        request.during != 'apply' || request.operation == 'UPDATE' || service.name == workload.name || service.selector
          == (workload.selectorLabels != {} ? workload.selectorLabels : workload.podLabels)
      hasUnknownName: type(port.target) == string && isUnserved && port.target.matches('[a-z]') && workload.ports.all(own,
        own.name != null) && (!service.isHeadless || noPortWorks)
      hasStrayNumber: type(port.target) == int && isUnserved && !service.isHeadless && noPortWorks
      probed: workload.runningContainers.map(c, c.probes.map(probe, probe.port)).flatten()
      listensElsewhere: workload.runningContainers.all(c, c.isSidecar || c.ports != []) && workload.ports.all(own,
        own.number != null) && workload.ports.exists(own, (own.number in probed || own.name in probed)
        && isForUsers(own))
      isForExporter: '''%s %s''.format([service.name, port.name]).matches(r''\b(metrics|monitoring)\b'')'
      unusedPorts: |-
        workload.ports.filter(own, own.hostPort == 0 && !workload.services().exists(other,
          other.ports.exists(each, each.target in [own.name, own.number])))
      leavesPortUnused: |-
        request.during != 'apply' && type(port.target) == int && !service.isHeadless && isUnserved && !(port.target in probed) && workload.ports.all(own, own.number != null) && unusedPorts.exists(own, own.protocol == port.protocol
          && (own.name == port.name && port.name != '' || isMistypedNumber(port.target, own.number)
            || size(unusedPorts) == 1 && isForUsers(own) && !isForExporter))
        && !workload.runningContainers.exists(c, c.ports == [] && !c.isSidecar || isImagePort(c))
      hasWrongNumber: |-
        port.number != 0 && (leavesPortUnused
          || hasStrayNumber && port.protocol == 'TCP' && !isForExporter && listensElsewhere)
        && !workload.runningContainers.exists(c,
          c.texts.exists(text, text != null && text.matches(r'\b%d\b'.format([port.target]))))
      formerTargets: oldService.ports.filter(old, offers(workload, old)).map(old, old.target)
      wasRenumbered: |-
        oldWorkload.ports.exists(old, old.number == port.target && old.protocol == port.protocol
          && workload.ports.exists(new, new.name == old.name
            && !oldWorkload.ports.exists(other, other.number == new.number)))
      offered: 'workload.ports == [] ? ''no ports'' : ''only '' + workload.ports.map(own, show(own)).join('',
        '')'
    ruleDefaults:
      evidence: seen
      severity: warning
    rules:
    - name: unknown-name
      description: Warns about a named targetPort that no selected pod has, with that protocol.
      each:
        port: service.ports
      any:
        workload: service.workloads()
      when: belongTogether && hasUnknownName
      warn: ${port.protocol} targetPort "${port.target}" gets no endpoints, as the pods of ${workload.title}
        have ${offered}. Use a port that they have, or give a container's port this name and protocol.
    - name: wrong-number
      description: Warns about a numeric targetPort that the pods do not declare, where they are probed
        on another, or declare one that no Service uses.
      evidence: docs
      each:
        port: service.ports
      any:
        workload: service.workloads()
      when: belongTogether && hasWrongNumber
      warn: traffic goes to port ${port.target} of the pods of ${workload.title}, which declare ${offered},
        so they will look ready and refuse it. Set targetPort to their port, or declare this one if they
        do listen on it.
    - name: no-such-port
      description: In a cluster at rest, reports a named targetPort that no selected Pod has.
      evidence: source
      match:
        during:
        - audit
      each:
        port: service.ports
      when: type(port.target) == string && service.selector != {} && (!service.hasController && !service.isHeadless
        || size(service.ports) == 1) && (selected == [] || selected.exists(other, offers(other, port)))
        && !isInjected && known.matching('Pod', service.namespace, service.selector) != []
      warn: ${port.protocol} targetPort "${port.target}" gets no endpoints, as no Pod that this Service
        selects has a port of that name. Use a port that they have, or replace the Pods.
    - name: target-leaves-port
      description: Warns when an update moves a Service from a declared port to an undeclared one.
      evidence: docs
      match:
        during:
        - apply
        operations:
        - UPDATE
      any:
        port: service.ports
        workload: service.workloads()
      when: hasStrayNumber && !hasWrongNumber && formerTargets != []
      warn: traffic now goes to port ${port.target} in place of ${formerTargets[0]}, but the pods of ${workload.title}
        declare ${offered}. Restore targetPort, unless they listen there or are updated next.
    - name: ports-miss-service
      description: Warns about a new workload whose pods lack the targetPort of their Service.
      match:
        during:
        - apply
        operations:
        - CREATE
      any:
        service: workload.services()
        port: service.ports
      when: belongTogether && (hasUnknownName || hasWrongNumber)
      warn: ${service.title} will not reach these pods on ${port.protocol} targetPort ${port.target},
        as they have ${offered}. Give a container that port, or correct the Service.
    - name: ports-leave-service
      description: Warns when an update renames, renumbers or removes a port that a Service targets.
      match:
        during:
        - apply
        operations:
        - UPDATE
      any:
        service: workload.services()
        port: service.ports
      when: 'isUnserved && (type(port.target) == string ? offers(oldWorkload, port) : wasRenumbered)'
      warn: '${service.title} ${type(port.target) == string ? ''loses its endpoints for'' : ''keeps sending
        traffic to''} targetPort ${port.target} as the pods are replaced: the new ones have ${offered}.
        Keep that port, unless the Service is updated next.'
- apiVersion: trimtab.dev/v1alpha1
  kind: Policy
  metadata:
    name: stateful-set-service
    annotations:
      trimtab.dev/subject: traffic
      kustomize.toolkit.fluxcd.io/substitute: disabled
    labels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/version: '0.3.0'
      trimtab.dev/built-in: stateful-set-service
  spec:
    description: Warns about a StatefulSet whose serviceName is not its headless Service. Its pods then
      get no DNS names, and cannot find each other.
    match:
      kinds:
      - StatefulSet
    views:
      workload:
        fields:
          serviceName:
            at: spec.serviceName
            type: name
    relations:
    - from: service.selector
      selects: workload.podLabels
    - from: workload.serviceName
      names: service
      forward: namedServices
      reverse: namingWorkloads
    functions:
      isInPodAddress(own): |-
        workload.containers.exists(container, container.texts.exists(text, text != null
          && text.matches(r'\b%s-[0-9]+\.%s([^-a-z0-9]|$)'.format([workload.name, own.name]))))
      isMeant(own): |-
        own.isHeadless && workload.serviceName != null && (isInPodAddress(own)
          || isMisspelling(workload.serviceName, own.name) && workload.namedServices() == [])
    ruleDefaults:
      evidence: seen
      severity: warning
    rules:
    - name: wrong-service-name
      description: Warns where `serviceName` nearly is the pods' headless Service, or they address each
        other through another.
      any:
        service: workload.services()
      when: isMeant(service) && !workload.services().exists(own, own.isHeadless && own.name == workload.serviceName)
      warn: 'serviceName is "${workload.serviceName}", so the pods get no names such as ${workload.name}-0.${service.name}
        from their headless ${service.title}. Set serviceName: ${service.name}, which takes deleting the
        StatefulSet with --cascade=orphan, and restart them.'
    - name: wrong-service-name
      match:
        during:
        - check
      each:
        written: workload.serviceName
      when: '!workload.services().exists(own, isMeant(own))'
      reference:
        to:
          service: workload.namedServices()
        effect: the pods get no DNS names
        required: workload.replicas != 1 || workload.services().exists(own, own.isHeadless) || workload.misplacedNamedServices()
          != []
        candidate: service.isHeadless && service.name in workload.services().map(own, own.name)
- apiVersion: trimtab.dev/v1alpha1
  kind: Policy
  metadata:
    name: topology-key
    annotations:
      trimtab.dev/subject: core
      kustomize.toolkit.fluxcd.io/substitute: disabled
    labels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/version: '0.3.0'
      trimtab.dev/built-in: topology-key
  spec:
    description: Rewrites deprecated topology keys in pod affinity, anti-affinity and spread constraints,
      and warns about a key that no node has. Such a key leaves pods Pending, or unprotected.
    match:
      kinds:
      - CronJob
      - DaemonSet
      - Deployment
      - Job
      - Pod
      - ReplicaSet
      - ReplicationController
      - StatefulSet
      skipGenerated: true
    imports:
    - autoscaling
    params:
      rewrite:
        failure-domain.beta.kubernetes.io/zone: topology.kubernetes.io/zone
        failure-domain.beta.kubernetes.io/region: topology.kubernetes.io/region
        beta.kubernetes.io/instance-type: node.kubernetes.io/instance-type
        beta.kubernetes.io/arch: kubernetes.io/arch
        beta.kubernetes.io/os: kubernetes.io/os
      hardAntiAffinityKey: ''
      checkNodes: true
    paramInfo:
      rewrite:
        type: map
        description: Old label keys and their replacements. A replacement cannot be an old key too.
        check: value.all(old, isLabelKey(value[old]) && !(value[old] in value))
      hardAntiAffinityKey:
        type: string
        description: A label key to force all required anti-affinity onto. Set it to kubernetes.io/hostname
          where the LimitPodHardAntiAffinityTopology plugin is on. Empty forces none.
        check: value == '' || isLabelKey(value)
      checkNodes:
        type: boolean
        description: Never rewrite a key while a node has it and lacks its replacement, nor where required
          anti-affinity would then leave a pod without a node, or no Node is known.
    views:
      workload:
        fields:
          hardAntiAffinity:
            at: podSpec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[*]
            listOf: affinityTerm
          maxSurge:
            at:
            - spec.strategy.rollingUpdate.maxSurge
            - spec.updateStrategy.rollingUpdate.maxSurge
          hasClaims:
            at:
            - spec.volumeClaimTemplates
            - podSpec.volumes[*].persistentVolumeClaim
            type: exists
      affinityTerm:
        fields:
          selector:
            at: labelSelector
            type: selector
          namespaces:
            listOf: text
          selectsNamespaces:
            at: namespaceSelector
            type: exists
    relations:
    - from: workload.hardAntiAffinity.selector
      selects: workload.podLabels
    lookups:
    - kind: Node
    functions:
      successorOf(label): 'label in params.rewrite ? params.rewrite[label] : label'
      mostReplicas(pods): |-
        ([pods.kind == 'DaemonSet' ? domains.map(value, domains[value]).sum() : pods.replicas]
          + pods.scalers().map(each, each.maxReplicas)).max()
      surgeOf(pods): 'pods.maxSurge != '''' ? pods.maxSurge : pods.kind == ''Deployment'' && pods.strategy.type
        != ''Recreate'' ? ''25%'' : ''0'''
      withSurge(count, surge): 'count + (surge.endsWith(''%'') ? (int(surge.replace(''%'', '''')) * count
        + 99) / 100 : int(surge))'
    variables:
      key: item.?topologyKey.orValue('')
      successor: successorOf(key)
      wouldDropNodes: params.checkNodes && known.hasLabelWithout('Node', key, successor)
      isRewritable: key in params.rewrite && !wouldDropNodes
      canBeForced: |-
        params.hardAntiAffinityKey != '' && key != '' && (!params.checkNodes
          || known.hasLabel('Node', params.hardAntiAffinityKey) || !known.hasLabel('Node', key))
      wouldDuplicate: |-
        podSpec.topologySpreadConstraints.exists(other, other.topologyKey != key
          && successorOf(other.topologyKey) == successor
          && other.?whenUnsatisfiable == item.?whenUnsatisfiable)
      oldKey: history.?was.?topologyKey.orValue(key)
      newKey: successorOf(oldKey)
      domains: known.domains(podSpec, newKey)
      keepsEveryDomain: '!known.hasLabelWithout(''Node'', newKey, oldKey) && size(domains) >= size(known.domains(podSpec,
        oldKey))'
      isOwnedPod: workload.kind == 'Pod' && workload.ownerKinds != []
      counted: '(isOwnedPod ? [] : [workload]) + term.workloads()'
      mostPods: counted.map(pods, withSurge(mostReplicas(pods), surgeOf(pods))).sum()
      hasNumbers: |-
        counted.all(pods, pods.replicas != null && surgeOf(pods).matches('^[0-9]+%?$')
          && pods.scalers().all(each, each.maxReplicas != null))
      isCountable: (workload.kind != 'Pod' || isOwnedPod) && !term.selectsNamespaces && term.namespaces.all(each,
        each == workload.namespace) && hasNumbers
      hasRoom: '!params.checkNodes || keepsEveryDomain || isCountable && mostPods <= size(domains)'
      lacksNodes: params.checkNodes && known.names('Node', '') == []
      mayBePinned: params.checkNodes && !keepsEveryDomain && workload.hasClaims && mostPods > 1
      isSafeToMove: hasRoom && !mayBePinned && !lacksNodes
      isOnNoNode: key != '' && !isUnfilled(key) && !cluster.hasLabel('Node', key)
    ruleDefaults:
      evidence: seen
      severity: warning
    rules:
    - name: withdraw-hard-anti-affinity
      description: Gives required anti-affinity its old key back once the workload can outgrow the new
        key's domains.
      evidence: source
      upkeep: true
      match:
        kinds:
        - Deployment
        - StatefulSet
      each:
        term: workload.hardAntiAffinity
      when: params.hardAntiAffinityKey == '' && oldKey != key && newKey == key && !('topologyKey' in history.unsure)
        && !hasRoom && hasNumbers
      set:
        topologyKey: oldKey
      message: '${atApply(''changed'', ''would change'')} topologyKey "${key}" back to "${oldKey}", as
        you wrote it: there can now be ${mostPods} pods, and they can use only ${size(domains)} domains
        of the new key.'
    - name: force-hard-anti-affinity
      description: Moves required anti-affinity onto hardAntiAffinityKey.
      evidence: source
      each:
        term: workload.hardAntiAffinity
      when: canBeForced
      set:
        topologyKey: params.hardAntiAffinityKey
      message: ${atApply('rewrote', 'would rewrite')} topologyKey "${key}" to "${params.hardAntiAffinityKey}",
        the only key that this cluster allows in required anti-affinity. To spread over "${key}", use
        a spread constraint.
    - name: rewrite-hard-anti-affinity
      description: Rewrites the key of required anti-affinity if every pod then has a domain, unless a
        key is forced.
      each:
        term: workload.hardAntiAffinity
      when: params.hardAntiAffinityKey == '' && isRewritable && isSafeToMove
      set:
        topologyKey: successor
      message: ${atApply('rewrote', 'would rewrite')} topologyKey "${key}" to "${successor}", the label
        that replaces it. Use that key in the manifest.
    - name: rewrite-affinity
      description: Rewrites the key of required affinity and of preferred terms.
      each:
      - podSpec.affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution[*]
      - podSpec.affinity.podAffinity.preferredDuringSchedulingIgnoredDuringExecution[*].podAffinityTerm
      - podSpec.affinity.podAntiAffinity.preferredDuringSchedulingIgnoredDuringExecution[*].podAffinityTerm
      when: isRewritable
      set:
        topologyKey: successor
      message: ${atApply('rewrote', 'would rewrite')} topologyKey "${key}" to "${successor}", the label
        that replaces it. Use that key in the manifest.
    - name: rewrite-spread
      description: Rewrites the key of a spread constraint. In a cluster this is done on the Pods.
      each: podSpec.topologySpreadConstraints[*]
      when: isRewritable && !wouldDuplicate
      set:
        topologyKey: successor
      message: ${atApply('rewrote', 'would rewrite')} topologyKey "${key}" to "${successor}", the label
        that replaces it. Use that key in the manifest.
    - name: nodes-lack-new-key
      description: Warns in place of a rewrite while only some nodes have the replacement.
      evidence: source
      each:
      - podSpec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[*]
      - podSpec.affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution[*]
      - podSpec.affinity.podAffinity.preferredDuringSchedulingIgnoredDuringExecution[*].podAffinityTerm
      - podSpec.affinity.podAntiAffinity.preferredDuringSchedulingIgnoredDuringExecution[*].podAffinityTerm
      - podSpec.topologySpreadConstraints[*]
      when: successor != key && wouldDropNodes && known.hasLabel('Node', successor)
      warn: ${atApply('left', 'would leave')} the deprecated topologyKey "${key}" as it is, since some
        nodes lack "${successor}" and would drop out. Label those (`kubectl get nodes -l '${key},!${successor}'`),
        then use the new key.
    - name: too-few-domains
      description: Warns in place of a rewrite where required anti-affinity on the new key could leave
        a pod Pending.
      each:
        term: workload.hardAntiAffinity
      when: params.hardAntiAffinityKey == '' && isRewritable && !isSafeToMove
      warn: '${atApply(''left'', ''would leave'')} the deprecated topologyKey "${key}" as it is. On "${successor}"
        each pod needs a domain of its own, ${lacksNodes ? ''but'' : ''and these can use %d, but''.format([size(domains)])}
        ${lacksNodes ? ''no Node is known, so the domains cannot be counted'' : hasRoom ? ''their volumes
        may tie two of them to the same one'' : isCountable ? ''there can be %d pods, counting any surge
        and HPA''.format([mostPods]) : ''the pods that the term matches cannot be counted''}. Use the
        new key ${lacksNodes ? ''if there are enough, or else '' : ''''}in a preferred term or a spread
        constraint.'
    - name: duplicate-spread
      description: Warns where rewriting would give two spread constraints the same key and action.
      evidence: source
      each: podSpec.topologySpreadConstraints[*]
      when: successor != key && wouldDuplicate
      warn: ${atApply('left', 'would leave')} the spread constraint on "${key}" as it is, since rewriting
        it to "${successor}" would duplicate another. Keep only one, on "${successor}".
    - name: spread-on-no-node
      description: Warns about a spread constraint whose key no node has.
      match:
        kinds:
        - Workload
      each: podSpec.topologySpreadConstraints[*]
      when: isOnNoNode
      warn: 'no node has the label "${key}", so ${''ScheduleAnyway'' in [?item.?whenUnsatisfiable] ? ''pods
        will be scheduled without being spread'' : ''pods will stay Pending''} until one does. Label the
        nodes, or use a key from `kubectl get nodes --show-labels`.'
    - name: affinity-on-no-node
      description: Warns about required affinity whose key no node has.
      match:
        kinds:
        - Workload
      each: podSpec.affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution[*]
      when: isOnNoNode
      warn: no node has the label "${key}", so this required affinity keeps pods Pending until one does.
        Label the nodes, or use a key from `kubectl get nodes --show-labels`.
    - name: ignored-on-no-node
      description: Warns about anti-affinity or a preferred term whose key no node has.
      match:
        kinds:
        - Workload
      each:
      - podSpec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[*]
      - podSpec.affinity.podAffinity.preferredDuringSchedulingIgnoredDuringExecution[*].podAffinityTerm
      - podSpec.affinity.podAntiAffinity.preferredDuringSchedulingIgnoredDuringExecution[*].podAffinityTerm
      when: isOnNoNode
      warn: no node has the label "${key}", so pods will be scheduled as if this term were not there,
        with no protection from it. Label the nodes, or use a key from `kubectl get nodes --show-labels`.
