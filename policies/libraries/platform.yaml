kind: Library
description: The cluster's version, and the containers of its add-ons.
variables:
  # Among files, the newest kubelet stands in for the cluster, as none is newer than the API server.
  kubeletMinors: >-
    known.values('Node', 'status.nodeInfo.kubeletVersion').map(v, isSemver(v), semver(v).minor)
functions:
  # The whole name must match, since an application may have its own "shop-metrics-server".
  isMetricsServer(c): >-
    parseImage(c.image).name.matches('^(mirrored-|hardened-k8s-)?metrics-server(-(amd|arm)(64)?)?$')
  isClusterAutoscaler(c): >-
    parseImage(c.image).name.matches('(^|[-_.])cluster-autoscaler(-(amd64|arm64|s390x))?$')
