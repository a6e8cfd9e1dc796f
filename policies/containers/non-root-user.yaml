apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: non-root-user
  annotations: {trimtab.dev/subject: containers}
spec:
  description: >-
    Warns about a container that must not run as root and is told to. It often comes of a pod-wide
    runAsNonRoot beside an init container that sets file owners.
  match: {kinds: [Workload], skipGenerated: true}

  # A field of the type `any` is null where it is not set, which tells that apart from 0 and false.
  views:
    workload:
      fields:
        runAsUser: {at: podSpec.securityContext.runAsUser, type: any}
        runAsNonRoot: {at: podSpec.securityContext.runAsNonRoot, type: any}
    container:
      fields:
        runAsUser: {at: securityContext.runAsUser, type: any}
        runAsNonRoot: {at: securityContext.runAsNonRoot, type: any}

  functions:
    effective(ofContainer, ofPod): "ofContainer != null ? ofContainer : ofPod"

  rules:
    - name: runs-as-root
      description: >-
        Warns where `runAsNonRoot` and user 0 both hold for a container, from its own settings or
        the pod's.
      evidence: seen
      severity: error
      each: {container: workload.containers}
      when: >-
        effective(container.runAsUser, workload.runAsUser) == 0
        && effective(container.runAsNonRoot, workload.runAsNonRoot) == true
      warn: >-
        container "${container.name}" gets both runAsUser: 0 and runAsNonRoot: true, so the kubelet
        will not start it. Give it another user, or set runAsNonRoot: false in its own
        securityContext.
