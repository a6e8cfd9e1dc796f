# The built-in policies are in policies/, to apply second: the API server must know their kind first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - manifests/namespace.yaml
  - chart/crds/policies.yaml
  - manifests/trimtab.yaml
