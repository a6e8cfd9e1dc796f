apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: pinned-images
spec:
  description: An image tagged latest changes between restarts.
  match:
    kinds: [Deployment, StatefulSet]
  params:
    pullPolicy: IfNotPresent
  rules:
    - name: no-latest
      each: podSpec.containers[*]
      when: item.image.endsWith(':latest')
      deny: container ${item.name} uses ${item.image}; pin a version
    - name: pull-once
      each: podSpec.containers[*]
      when: item.image.contains('@sha256:')
      set:
        imagePullPolicy: params.pullPolicy
      message: container ${item.name} is pinned by digest, so it is pulled once
