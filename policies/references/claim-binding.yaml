apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: claim-binding
  annotations: {trimtab.dev/subject: references}
spec:
  description: >-
    Warns about a PersistentVolumeClaim that can never be bound, because the volume that it names
    disagrees with it, or that volume or its class is not there. Its pods stay Pending.
  match: {kinds: [PersistentVolumeClaim, PersistentVolume]}

  views:
    claim:
      fields:
        class: &class
          description: The name of its StorageClass. The old annotation wins over the field.
          at: &classPaths
            - metadata.annotations["volume.beta.kubernetes.io/storage-class"]
            - spec.storageClassName
          type: name
        hasClass: {at: *classPaths, type: exists}
        volumeName: {at: spec.volumeName, type: name}
        volumeMode: {at: spec.volumeMode, default: Filesystem}
        storage: {at: spec.resources.requests.storage}
        phase: {at: status.phase, default: Pending}
    persistentVolume:
      kinds: [PersistentVolume]
      optional: [PersistentVolume]
      fields:
        class: *class
        accessModes: {at: "spec.accessModes[*]", listOf: text}
        volumeMode: {at: spec.volumeMode, default: Filesystem}
        storage: {at: spec.capacity.storage}
        phase: {at: status.phase}
        isReserved: {at: spec.claimRef, type: exists}
        wasBound: {at: spec.claimRef.uid, type: exists}
    storageClass: {kinds: [StorageClass], optional: [StorageClass]}
  relations:
    - {from: claim.volumeName, names: persistentVolume}
    - {from: claim.class, names: storageClass}

  variables:
    isPending: claim.phase == 'Pending'
    # In a file, a claim without a class has yet to get the cluster's default one.
    hasOtherClass: >-
      claim.class != persistentVolume.class && !(null in [claim.class, persistentVolume.class])
      && (claim.hasClass || request.during != 'check')
    isTooSmall: >-
      isQuantity(claim.storage) && isQuantity(persistentVolume.storage)
      && quantity(claim.storage) > quantity(persistentVolume.storage)
    lackingModes: >-
      persistentVolume.accessModes == []
      || (persistentVolume.accessModes + claim.accessModes).exists(mode, isUnfilled(mode)) ? []
      : claim.accessModes.filter(mode, !(mode in persistentVolume.accessModes))
    # A volume that is reserved for a claim is bound to it without any of these tests.
    conflict: >-
      persistentVolume.isReserved ? ''
      : hasOtherClass ? 'the claim has storageClassName "%s" and the volume "%s"'
        .format([claim.class, persistentVolume.class])
      : isTooSmall ? 'the claim asks for %s and the volume has %s'
        .format([claim.storage, persistentVolume.storage])
      : lackingModes != [] ? 'the volume lacks the access mode ' + lackingModes[0]
      : claim.volumeMode != persistentVolume.volumeMode ? 'their volumeModes differ'
      : ''

    # A class needs no StorageClass where its volumes are made by hand.
    needsStorageClass: >-
      isPending && claim.volumeName == ''
      && size(known.where('PersistentVolume', '', 'spec.storageClassName', claim.class)) == 0

  ruleDefaults: {evidence: seen, severity: warning}
  rules:
    - name: volume-disagrees
      description: Warns about a named volume of another class, size, access mode or volume mode.
      any: {persistentVolume: claim.persistentVolumes()}
      when: isPending && conflict != ''
      warn: &disagreement >-
        claim "${claim.name}" stays Pending, as it cannot bind to volume "${persistentVolume.name}":
        ${conflict}. Make them agree; a claim must be created anew for that.

    - name: volume-released
      description: Warns about a named volume that is still reserved for a deleted claim.
      any: {persistentVolume: claim.persistentVolumes()}
      when: isPending && persistentVolume.phase == 'Released' && persistentVolume.wasBound
      warn: >-
        volume "${persistentVolume.name}" is still reserved for a claim that was deleted, so this
        one stays Pending. If this claim should have its data, remove spec.claimRef from the volume.

    - name: misspelt-class
      description: Warns about a StorageClass that is not there, while one with nearly that name is.
      each: {written: claim.class}
      when: needsStorageClass
      reference:
        to: {similar: claim.storageClasses()}
        effect: this claim stays Pending, and must be created anew to get another class
        absent: unknown-class

    - name: misspelt-volume
      description: Warns about a named volume that is not there, while one with nearly that name is.
      each: {written: claim.volumeName}
      when: isPending
      reference:
        to: {similar: claim.persistentVolumes()}
        effect: this claim stays Pending
        candidate: "!similar.isReserved"

    - name: claim-disagrees
      description: Warns about a volume that disagrees with a claim that is waiting for it by name.
      match: {during: [apply]}
      any: {claim: persistentVolume.claims()}
      when: isPending && conflict != '' && cluster.mayRead('PersistentVolumeClaim', claim.namespace)
      warn: *disagreement
