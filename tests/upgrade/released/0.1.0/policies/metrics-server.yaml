apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: metrics-server
spec:
  description: >-
    Warns about metrics-server flags that keep it from starting or from reaching kubelets. Every HPA
    on CPU or memory then shows <unknown>.
  match:
    kinds: [Deployment]
    # No other workload runs any CEL.
    images: ["*metrics-server*"]
  variables:
    # An application's own "shop-metrics-server" is not it.
    isServer: >-
      parseImage(item.?image.orValue('')).name.matches('^(mirrored-|hardened-k8s-)?metrics-server(-(amd64|arm64|arm))?$')
    addressTypes: flagValues(item, '--kubelet-preferred-address-types')
    insecure: >-
      isServer && flagValues(item, '--kubelet-insecure-tls').exists(v, !(v.lowerAscii() in ['false', 'f', '0']))
    hasAuthority: flagValues(item, '--kubelet-certificate-authority').exists(v, v != '')
  rules:
    - name: hostname-first
      description: Warns when kubelets are tried by hostname first, which is the default.
      each: &containers podSpec.containers[*]
      when: isServer && addressTypes[?0].orValue('Hostname').split(',')[0] == 'Hostname'
      warn: >-
        metrics-server will reach kubelets by hostname${size(addressTypes) == 0 ? ', its default' : ''}, and gets
        no metrics where cluster DNS does not know the nodes ("no such host"). Set
        --kubelet-preferred-address-types=InternalIP,ExternalIP,Hostname.

    - name: insecure-tls
      description: Warns that --kubelet-insecure-tls is a stopgap.
      each: *containers
      when: insecure && !hasAuthority
      warn: >-
        --kubelet-insecure-tls is a stopgap: metrics-server sends its token to kubelets without checking who
        they are. Give kubelets serving certificates from the cluster's CA (serverTLSBootstrap), then drop it.

    - name: insecure-tls-with-ca
      description: Warns about --kubelet-insecure-tls together with --kubelet-certificate-authority.
      each: *containers
      when: insecure && hasAuthority
      warn: >-
        metrics-server refuses to start with both --kubelet-insecure-tls and --kubelet-certificate-authority.
        Drop --kubelet-insecure-tls.

    - name: host-port-clash
      description: Warns about the kubelet's port, 10250, under hostNetwork.
      each: *containers
      when: podSpec.?hostNetwork.orValue(false) && isServer && '10250' in flagValues(item, '--secure-port')
      warn: >-
        under hostNetwork the kubelet already holds port 10250, so metrics-server cannot listen on it. Move
        --secure-port and the containerPort to a free port, such as 4443.
