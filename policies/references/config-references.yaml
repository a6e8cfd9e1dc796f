apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: config-references
  annotations: {trimtab.dev/subject: references}
spec:
  description: >-
    Warns where a pod asks a ConfigMap for a key or a file that it lacks, or gets its name or
    namespace wrong. The pod then never starts, or runs with an empty folder in place of its
    settings. Only the names of keys are read, and those of Secrets only among files.
  match: {kinds: [Workload], skipGenerated: true}
  params:
    revealNamespace: true
  paramInfo:
    revealNamespace:
      type: boolean
      description: Name the namespace that has the ConfigMap, to a requester who may read there.
  lookups:
    - {kind: Deployment}
    - {kind: StatefulSet}
    - {kind: DaemonSet, optional: true}
    - {kind: CronJob, optional: true}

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
    configMap: {kinds: [ConfigMap], optional: [ConfigMap]}
    secret: {kinds: [Secret]}
    container:
      fields:
        subPathMounts: {at: "volumeMounts[*][?subPath!=]", listOf: mount}
    volume:
      fields:
        sources:
          at: [configMap, secret, downwardAPI, "projected.sources[*][*]"]
          listOf: reference
    reference:
      description: A source of variables or files. Its `field` says which, such as `secretRef`.
      fields:
        name: {at: [secretName, name]}
        keys: {at: [key, "items[*].key"], listOf: text}
        paths: {at: [path, "items[*].path"], listOf: text}
        isRequired: {at: "[?optional=|false]", type: exists}
  relations:
    - {from: workload.configMapReferences.name, names: configMap}
    - {from: workload.secretReferences.name, names: secret}

  functions:
    kindOf(source): "source.field.matches('[sS]ecret') ? 'Secret' : 'ConfigMap'"
    hasName(source): source.name != '' && !isPlaceholder(source.name)
    # The keys are null if the object is not known.
    keysOf(source): >-
      hasName(source) ? known.keys(kindOf(source), workload.namespace, source.name) : null
    hasWantedKeys(place, name): reference.keys.all(key, key in known.keys(kind, place, name))
    # An operator makes such a Secret, or adds to it.
    isManaged(source): >-
      known.has('SealedSecret.bitnami.com', workload.namespace, source.name)
      || known.has('ExternalSecret.external-secrets.io', workload.namespace, source.name)
      || size(known.where('ExternalSecret.external-secrets.io', workload.namespace,
        'spec.target.name', source.name)) > 0
      || size(known.where('Certificate.cert-manager.io', workload.namespace,
        'spec.secretName', source.name)) > 0
    isObject(source): source.field in ['configMap', 'secret']
    filesOf(source): "source.paths != [] ? source.paths : isObject(source) ? keysOf(source) : null"
    normalized(path): path.split('/').filter(step, !(step in ['', '.'])).join('/')
    suggestion(meant, choices, otherwise): >-
      meant != [] ? '"%s"'.format([meant[0]]) : size(choices) > 4 ? otherwise : choices.join(' or ')

  variables:
    kind: kindOf(reference)
    keys: keysOf(reference)
    isForImages: reference.field == 'imagePullSecrets'
    consequence: >-
      isForImages ? 'images are pulled without it'
      : reference.isRequired ? 'the pod cannot start' : 'this optional reference gives nothing'

    # An empty object is there for a controller or a job to fill. An optional key may be left out,
    # but not misspelt.
    lackingKeys: >-
      reference.keys == [] || keys in [null, []] ? []
      : reference.keys.filter(key, !(key in keys) && key != '' && !isPlaceholder(key)
        && (reference.isRequired || nearMisses(key, keys) != [])
        && !keys.exists(other, isPlaceholder(other)))
    # An object that the pod uses whole as well, or that lacks the keys, was not meant.
    couldBeMeant: >-
      !(similar.name in workload.namesUsedWhole) && hasWantedKeys(similar.namespace, similar.name)
      && isForImages == known.keys(kind, similar.namespace, similar.name).exists(key,
        key in ['.dockerconfigjson', '.dockercfg'])

    watchedKinds: "['Deployment', 'StatefulSet', 'DaemonSet', 'CronJob']"
    foundIn: >-
      known.named('ConfigMap', reference.name, 32).map(found, found.metadata.?namespace.orValue(''))
      .filter(other, cluster.mayRead('ConfigMap', other))
    otherNamespace: foundIn[0]
    # A ConfigMap that is in several namespaces, or beside a workload, may be another
    # installation's.
    isInOtherNamespace: >-
      request.during != 'check' && hasName(reference) && keys == null && reference.isRequired
      && workload.kind in watchedKinds
      && size(foundIn) == 1 && hasWantedKeys(otherNamespace, reference.name)
      && watchedKinds.all(watched, cluster.mayRead(watched, otherNamespace))
      && size(known.workloads(otherNamespace, {})) == 0

    subPath: normalized(mount.subPath)
    sources: workload.volumes.map(each, each.name == mount.name, each.sources).flatten()
    filesBySource: sources.map(source, filesOf(source))
    files: filesBySource.flatten().map(file, normalized(file))
    areFilesKnown: >-
      sources != [] && !filesBySource.exists(some, some in [null, []])
      && !files.exists(file, isPlaceholder(file))
    # The kubelet keeps its own links in such a volume, under names that start with two dots.
    hasSubPath: >-
      subPath == '' || subPath.startsWith('..')
      || files.exists(file, (file + '/').startsWith(subPath + '/'))
    meantFiles: nearMisses(subPath, files)
    origins: sources.map(source, isObject(source), '%s "%s"'.format([kindOf(source), source.name]))

  ruleDefaults: {evidence: seen, severity: warning}
  rules:
    - name: missing-key
      description: Warns about a key, in `env` or a volume's `items`, that the ConfigMap lacks.
      each: {reference: workload.configMapReferences}
      when: lackingKeys != []
      warn: &noKey >-
        ${kind} "${reference.name}" has no key "${lackingKeys}", so ${consequence}. Use
        ${suggestion(nearMisses(lackingKeys[0], keys), keys, 'one that it has')}, or add the
        key.${atApply(' This is fine if the ' + kind + ' is updated next.')}

    - name: misspelt-name
      description: Warns about a ConfigMap that is not there, while one with nearly that name is.
      each: {reference: workload.configMapReferences}
      # Kubernetes, OpenShift and Istio put these into every namespace.
      when: >-
        !(reference.name in ['kube-root-ca.crt', 'openshift-service-ca.crt', 'istio-ca-root-cert'])
      reference:
        to: {similar: reference.configMaps()}
        effect: ${consequence}
        required: reference.isRequired && !workload.isIdle && !isInOtherNamespace
        candidate: couldBeMeant

    - name: other-namespace
      description: >-
        Warns about a ConfigMap that is only in one other namespace, where no workload runs.
      match: {during: [apply, audit]}
      each: {reference: workload.configMapReferences}
      when: isInOtherNamespace
      warn: >-
        ConfigMap "${reference.name}" is only in
        ${params.revealNamespace ? 'namespace "' + otherNamespace + '"' : 'another namespace'}, but
        a pod reads only from its own ("${workload.namespace}"), so it cannot start. Create the
        ConfigMap there.

    - name: missing-sub-path
      description: >-
        Warns about a `subPath` that is no file or folder of its ConfigMap, Secret or projected
        volume.
      each: {mount: workload.containers.subPathMounts}
      when: >-
        !isPlaceholder(mount.subPath) && areFilesKnown && !hasSubPath
        && (meantFiles != [] || sources.all(source, source.isRequired))
        && !sources.exists(source,
          source.field == 'secret' && source.paths == [] && isManaged(source))
      warn: >-
        volume "${mount.name}"${size(origins) == 1 ? ', from ' + origins[0] + ',' : ''} has no file
        "${subPath}", so an empty folder is mounted at
        ${mount.mountPath == '' ? 'its path' : mount.mountPath}. Set subPath to
        ${suggestion(meantFiles, files, 'a file that it has')}, or add that file to the volume.

    - name: missing-secret-key
      description: Warns about a key that a Secret among the files lacks.
      match: {during: [check]}
      each: {reference: workload.secretReferences}
      when: lackingKeys != [] && !isManaged(reference)
      warn: *noKey

    - name: misspelt-secret-name
      description: >-
        Warns about a Secret that is not among the files, while one with nearly that name is.
      match: {during: [check]}
      each: {reference: workload.secretReferences}
      when: "!isManaged(reference)"
      reference:
        to: {similar: reference.secrets()}
        effect: ${consequence}
        required: reference.isRequired && !workload.isIdle
        # Most Secrets are made elsewhere, so a common word in the name is not enough.
        candidate: >-
          couldBeMeant && (reference.keys != [] || isForImages
            || isMisspelling(missing.name, similar.name) || areNamesakes(missing.name, similar.name)
            || missing.name.contains(similar.name) || similar.name.contains(missing.name))

    - name: not-found
      description: In a cluster at rest, warns about a ConfigMap that still has no keys.
      match: {during: [audit]}
      each: {reference: workload.configMapReferences}
      when: reference.isRequired && !workload.isIdle && keys == [] && reference.keys != []
      warn: >-
        ConfigMap "${reference.name}" is empty, so new pods cannot start. Give it the key
        "${reference.keys[0]}", or mark the reference `optional: true`.
