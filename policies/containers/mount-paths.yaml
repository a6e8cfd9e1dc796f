apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: mount-paths
  annotations: {trimtab.dev/subject: containers}
spec:
  description: Warns about a volume that is mounted on `/`, in the place of the container's image.
  match: {kinds: [Workload], skipGenerated: true}
  views:
    workload:
      fields:
        rootMounts:
          at:
            - podSpec.containers[*].volumeMounts[*][?mountPath=/]
            - podSpec.initContainers[*].volumeMounts[*][?mountPath=/]
          listOf: mount
        hasNodeRoot: {at: "podSpec.volumes[*].hostPath[?path=/]", type: exists}

  rules:
    # Some runtimes let a container run from the node's own root, which is done on purpose.
    - name: on-root
      description: Warns about the mountPath `/`, unless the pod has the node's root as a volume.
      evidence: source
      severity: warning
      each: {mount: workload.rootMounts}
      when: "!workload.hasNodeRoot"
      warn: >-
        volume "${mount.name}" is mounted on /, where it would hide the whole image, so runc refuses
        to start the container. Mount it on a folder, or for one file give that file's full path and
        a subPath.
