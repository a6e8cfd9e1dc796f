apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: cluster-autoscaler
  annotations: {trimtab.dev/subject: cluster}
spec:
  description: >-
    Warns about a cluster-autoscaler with the wrong version or AWS region, and about an aws-auth
    ConfigMap that keeps new nodes from joining. Corrects a CA bundle path that the nodes do not
    have.
  # Each rule narrows this match, so that no other workload or ConfigMap runs any CEL.
  match: {kinds: [Deployment]}
  imports: [platform]
  params:
    caBundles:
      Amazon Linux 2: /etc/ssl/certs/ca-bundle.crt
      Bottlerocket OS: /etc/ssl/certs/ca-bundle.crt
      Ubuntu: /etc/ssl/certs/ca-certificates.crt
  paramInfo:
    caBundles:
      type: map
      description: >-
        Where each operating system keeps its CA bundle, by the first words of a Node's osImage.
        Nothing is changed unless every node is listed here with the same path.
  lookups:
    - kind: Node
      fields: [status.nodeInfo.osImage, status.nodeInfo.kubeletVersion]
  views:
    workload:
      fields:
        hostPaths: {at: "podSpec.volumes[*].hostPath", listOf: hostPath}
    hostPath:
      fields: {path: {}}
    container:
      fields:
        regions: {at: "env[*][?name=AWS_REGION]", listOf: envVariable}
    envVariable:
      fields:
        hasValueFrom: {at: valueFrom, type: exists}

  functions:
    # This is the path of an operating system's CA bundle, or empty text if it is not known.
    bundleOf(system): >-
      (params.caBundles.transformList(name, path, (system + ' ').startsWith(name + ' '), path)
        + [''])[0]
    # The roles are YAML inside a text, so no view fills in their fields.
    textIn(role, key): "key in role && type(role[key]) == string ? role[key] : ''"
    arnOf(role): "textIn(role, 'rolearn') != '' ? role.rolearn : textIn(role, 'roleARN')"
    isInGroup(role, group): has(role.groups) && type(role.groups) == list && group in role.groups
    missingGroups(role): >-
      ['system:bootstrappers', 'system:nodes'].filter(group, !isInGroup(role, group))

  variables:
    autoscalers: workload.mainContainers.filter(c, isClusterAutoscaler(c))
    # With --kubeconfig an autoscaler scales another cluster, of which nothing is known here.
    scalesThisCluster: autoscalers.all(c, flagValues(c, '--kubeconfig') == [])

    systems: cluster.values('Node', 'status.nodeInfo.osImage')
    bundles: systems.map(system, bundleOf(system)).distinct()

    tag: parseImage(container.image).tag
    clusterMinor: >-
      known.version() == '' && kubeletMinors != []
        ? kubeletMinors.max() : semver(cluster.version()).minor
    # The two version numbers match from 1.12. Kubernetes 1.8 to 1.11 took releases 1.0 to 1.3.
    wantedMinor: "clusterMinor >= 12 ? clusterMinor : clusterMinor - 8"

    # Of two variables with one name, the container gets the last.
    isRegionInUse: >-
      isClusterAutoscaler(container) && !region.hasValueFrom
      && region == container.regions.reverse()[0]
      && flagValues(container, '--cloud-provider').all(provider, provider == 'aws')
    # A region ends at its digit, so us-west-2a and us-west-2-lax-1a are both in us-west-2.
    regionOfZone: region.value.find('^[^0-9]*[0-9]')
    nodeRegions: >-
      cluster.labelValues('Node', cluster.hasLabel('Node', 'topology.kubernetes.io/region')
        ? 'topology.kubernetes.io/region' : 'failure-domain.beta.kubernetes.io/region')

    roles: fromYaml(item)
    parseError: >-
      yamlError(item) != '' ? yamlError(item)
      : roles == null || type(roles) == list && roles.all(role, type(role) == map) ? ''
      : 'it is not a list of roles'
    nodeRoles: >-
      parseError != '' || roles == null ? [] : roles.filter(role,
        textIn(role, 'username').startsWith('system:node:') || isInGroup(role, 'system:nodes'))
    rolesLackingGroups: nodeRoles.filter(role, missingGroups(role) != [])
    arnsWithPath: nodeRoles.map(role, arnOf(role)).filter(arn, size(arn.split('/')) > 2)

  ruleDefaults: {evidence: source, severity: warning}
  rules:
    # The autoscaler is mostly installed in kube-system, and cannot start with the wrong path.
    - name: ca-bundle
      description: >-
        Corrects a CA bundle hostPath that the nodes' operating system does not have, in kube-system
        too.
      evidence: reports
      match: {images: &images ["*cluster-autoscaler*"], patchKubeSystem: true}
      each: {hostPath: workload.hostPaths}
      when: >-
        params.caBundles.exists(name, path, path == hostPath.path) && autoscalers != []
        && size(bundles) == 1 && !(bundles[0] in ['', hostPath.path])
      set:
        path: bundles[0]
      message: >-
        ${atApply('changed', 'would change')} hostPath ${hostPath.path} to ${bundles[0]}, where
        ${systems[0]} keeps its CA bundle. A missing file stops cluster-autoscaler with "not a
        directory". Use that path in the manifest.

    - name: version
      description: Warns when the image's minor version is not the one for the cluster.
      evidence: docs
      match: &autoscaler {images: *images}
      each: {container: workload.mainContainers}
      when: >-
        isClusterAutoscaler(container) && scalesThisCluster && isSemver(tag)
        && semver(tag).major == 1 && wantedMinor >= 0 && semver(tag).minor != wantedMinor
      warn: >-
        cluster-autoscaler ${tag} is not the release for Kubernetes 1.${clusterMinor}, so it may
        misjudge what fits on a node or fail to start. Use
        v1.${wantedMinor}.x${semver(tag).minor == wantedMinor - 1 ? ', once that is out' : ''}.

    - name: region-empty
      description: Warns about an AWS_REGION that is set and empty.
      severity: error
      match: *autoscaler
      each: {container: workload.mainContainers, region: container.regions}
      when: isRegionInUse && region.value == ''
      warn: >-
        AWS_REGION is empty, and cluster-autoscaler uses it even so, and cannot reach AWS. Set it to
        the cluster's region, or remove it.

    - name: region-is-zone
      description: Warns about an AWS_REGION that is an availability zone.
      severity: error
      match: *autoscaler
      each: {container: workload.mainContainers, region: container.regions}
      when: isRegionInUse && region.value.matches('^[a-z]+(-[a-z]+)+-[0-9](-[a-z]+-[0-9])?[a-z]$')
      warn: >-
        AWS_REGION "${region.value}" is a zone, so cluster-autoscaler will fail with "no such host".
        Use the region, "${regionOfZone}".

    - name: region-differs
      description: Warns about an AWS_REGION that no node is in.
      match: *autoscaler
      each: {container: workload.mainContainers, region: container.regions}
      when: >-
        isRegionInUse && scalesThisCluster && region.value.matches('^[a-z]+(-[a-z]+)+-[0-9]$')
        && nodeRegions != [] && !(region.value in nodeRegions)
      warn: >-
        AWS_REGION is "${region.value}" but the nodes are in "${nodeRegions[0]}", so
        cluster-autoscaler will find no node groups. Set it to "${nodeRegions[0]}".

    - name: aws-auth-unreadable
      description: Warns when mapRoles in kube-system/aws-auth is not a YAML list of roles.
      severity: error
      match: &awsAuth
        kinds: [ConfigMap]
        namespaces: [kube-system]
        names: [aws-auth]
      each: data.mapRoles
      when: parseError != '' && !(isUnfilled(item) && type(roles) == string)
      warn: >-
        mapRoles does not parse (${parseError}), so nodes that rely on it cannot join or report.
        Make it a YAML list whose entries have rolearn, username and groups.

    - name: aws-auth-groups
      description: Warns about a node role without system:bootstrappers or system:nodes.
      evidence: docs
      match: *awsAuth
      each: data.mapRoles
      when: rolesLackingGroups != []
      warn: >-
        node role "${arnOf(rolesLackingGroups[0])}" lacks
        ${missingGroups(rolesLackingGroups[0]).join(' and ')}, so its nodes cannot join the cluster.
        Add that to its groups.

    - name: aws-auth-path
      description: Warns about a node role whose ARN has an IAM path.
      evidence: docs
      match: *awsAuth
      each: data.mapRoles
      when: arnsWithPath != []
      warn: >-
        node role "${arnsWithPath[0]}" has an IAM path, which aws-auth does not match, so its nodes
        cannot join the cluster. Write
        "${arnsWithPath[0].find('^[^/]*')}/${arnsWithPath[0].find('[^/]*$')}".
