# A minimal stand-in for Deckhouse's CRD. Do not apply it to a cluster that has the real one.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: metalloadbalancerclasses.network.deckhouse.io
spec:
  group: network.deckhouse.io
  scope: Cluster
  names:
    kind: MetalLoadBalancerClass
    plural: metalloadbalancerclasses
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          x-kubernetes-preserve-unknown-fields: true
