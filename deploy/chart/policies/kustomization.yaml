# Helm reads no file outside the chart, and kustomize none outside a folder that has one of these.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - built-in.yaml
