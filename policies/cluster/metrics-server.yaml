apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: metrics-server
  annotations: {trimtab.dev/subject: cluster}
spec:
  description: >-
    Warns about a metrics-server that cannot start, cannot reach kubelets or is not registered.
    Every HPA on CPU or memory then shows <unknown>.
  match:
    kinds: [Deployment]
    # Matching on the image spares every other workload the cost of these rules.
    images: ["*metrics-server*"]
  imports: [platform]

  functions:
    # Where a flag that takes one value is repeated, its last value counts.
    lastValue(flag, fallback): ([fallback] + flagValues(container, flag)).reverse()[0]

  variables:
    image: parseImage(container.image)
    isServer: isMetricsServer(container)

    typeLists: flagValues(container, '--kubelet-preferred-address-types')
    # Releases before 0.3 lack that flag, and are set up with --source.
    predatesFlag: >-
      flagValues(container, '--source') != []
      || isSemver(image.tag) && semver(image.tag).major == 0 && semver(image.tag).minor < 3
    firstType: "typeLists == [] ? 'Hostname' : typeLists[0].split(',')[0]"
    firstTypeOfLastList: typeLists.reverse()[0].split(',')[0]
    unknownTypes: >-
      typeLists.join(',').split(',').filter(name, name.matches('^[A-Za-z]+$')
        && !(name in ['Hostname', 'InternalDNS', 'InternalIP', 'ExternalDNS', 'ExternalIP']))
    hasSpace: >-
      (container.command + container.args).exists(arg, arg != null
        && arg.matches(r'^(--kubelet-preferred-address-types=)?[A-Za-z,]+(IP|DNS|name),\s+[A-Z]'))

    isInsecure: >-
      !(lastValue('--kubelet-insecure-tls', 'false').lowerAscii() in ['false', 'f', '0'])
    hasAuthority: lastValue('--kubelet-certificate-authority', '') != ''

  ruleDefaults: {evidence: source, severity: warning, each: {container: workload.mainContainers}}
  rules:
    - name: hostname-first
      description: Warns when kubelets are tried by hostname first, which is the default.
      when: isServer && !predatesFlag && firstType == 'Hostname'
      warn: >-
        metrics-server will reach kubelets by hostname${typeLists == [] ? ', its default' : ''}, and
        gets no metrics where cluster DNS does not know the nodes ("no such host"). Set
        --kubelet-preferred-address-types=InternalIP,ExternalIP,Hostname.

    - name: address-types-repeated
      description: >-
        Warns about a second --kubelet-preferred-address-types, which adds to the first and does not
        replace it.
      when: isServer && size(typeLists) > 1 && firstTypeOfLastList != firstType
      warn: >-
        a repeated --kubelet-preferred-address-types appends, so metrics-server still tries
        ${firstType} first, and not ${firstTypeOfLastList}. Give the flag once. In the Helm chart,
        the first is in defaultArgs.

    - name: address-type-unknown
      description: Warns about an address type that is misspelt, or has a space before it.
      when: isServer && typeLists != [] && (unknownTypes != [] || hasSpace)
      warn: >-
        no node has an address of
        ${hasSpace ? 'a type that starts with a space' : 'type "' + unknownTypes[0] + '"'}, so
        metrics-server skips that entry of --kubelet-preferred-address-types. Use InternalIP,
        ExternalIP, InternalDNS, ExternalDNS or Hostname, joined by commas alone.

    - name: insecure-tls
      description: Warns that --kubelet-insecure-tls is a stopgap.
      when: isServer && isInsecure && !hasAuthority
      warn: >-
        --kubelet-insecure-tls is a stopgap: metrics-server sends its token to kubelets without
        checking who they are. Give kubelets serving certificates from the cluster's CA
        (serverTLSBootstrap), then drop it.

    - name: insecure-tls-with-ca
      description: Warns about --kubelet-insecure-tls together with --kubelet-certificate-authority.
      severity: error
      when: isServer && isInsecure && hasAuthority
      warn: >-
        metrics-server refuses to start with both --kubelet-insecure-tls and
        --kubelet-certificate-authority. Drop --kubelet-insecure-tls.

    - name: host-port-clash
      description: Warns about the kubelet's port, 10250, under hostNetwork.
      evidence: reports
      when: isServer && workload.hostNetwork && lastValue('--secure-port', '') == '10250'
      warn: >-
        under hostNetwork the kubelet already holds port 10250, so metrics-server cannot listen on
        it. Move --secure-port and the containerPort to a free port, such as 4443.

    # With --kubeconfig it serves another cluster, which is where its APIService is.
    - name: no-api-service
      description: In a cluster at rest or with `--complete`, warns when no APIService registers it.
      match: {during: [check, audit]}
      when: >-
        isServer && known.isComplete('APIService') && !workload.isIdle
        && flagValues(container, '--kubeconfig') == []
        && known.where('APIService', '', 'spec.group', 'metrics.k8s.io') == []
      warn: >-
        no APIService registers metrics.k8s.io, so nothing asks this metrics-server, and HPAs and
        `kubectl top` get no metrics. Apply the APIService v1beta1.metrics.k8s.io from its release;
        in the Helm chart, set apiService.create.
