# These rules judge every reference. A policy's rule with `reference` stands for all five, of which
# the first that fires on an item gives its finding. `missing` is the object that was named.
#
# The words in capitals come from that rule. FOUND is the method in its `to`, so NEAR_FOUND is a
# method such as backend.nearServices(). OTHER is the name that `to` gives to a similar object, and
# KIND is the kind that was named, and MADE says that a controller may make the missing object.
# CANDIDATE, EFFECT, REQUIRED and WHEN are the keys of those names.

nearMiss:
  any: {OTHER: NEAR_FOUND}
  # A name with another hash is an earlier revision, and a headless Service has a sibling.
  when: >-
    (isMisspelling(missing.name, OTHER.name) || !missing.name.matches('-[24-9bcdfghkmt]{10}$')
      && !(missing.name + OTHER.name).contains('headless') && !MADE)
    && (WHEN) && (CANDIDATE)
  warn: >-
    there is no MISSING, so EFFECT. Use "${OTHER.name}", which is there, or create
    "${missing.name}"${atApply(' next')}.

namesake:
  description: Warns where that name is in one other namespace, in which nothing refers to it.
  during: [check]
  any: {OTHER: MISPLACED_FOUND}
  # A reference that spells out another namespace has chosen it, and may have chosen wrongly.
  when: >-
    (WHEN) && (REQUIRED) && (missing.namespace != request.namespace
      || !MADE && (known.isComplete(KIND) || OTHER.referrers() == []))
  warn: >-
    ${OTHER.title} is in namespace "${OTHER.namespace}", and not in "${missing.namespace}", so
    EFFECT. Correct the namespace of one of the two.

unused:
  description: >-
    Warns about the trace of a rename: an object with a related name that nothing refers to, or
    whose name lacks only a prefix or suffix.
  during: [check]
  any: {OTHER: SIMILAR_FOUND}
  # A cluster comes with classes and roles, so theirs must be related names, and not the usual ones.
  # An object in use is a sibling if the missing name is more like that of the referring object.
  when: >-
    (WHEN) && (REQUIRED) && (CANDIDATE) && !MADE
    && (missing.namespace != '' || shareAWord(missing.name, OTHER.name) && !missing.name.matches(
      '^(gp[23]|(standard|premium)(-rwo)?|managed-csi|local-path|nvidia|gvisor)$'))
    && (OTHER.referrers() == [] || ('-' + missing.name + '-').contains('-' + OTHER.name + '-')
      && (OTHER.name.contains(request.name) || !missing.name.contains(request.name))
      && (shareAWord(OTHER.name, request.name) || !shareAWord(missing.name, request.name)))
  warn: >-
    MISSING is not among the files, so unless it is made elsewhere, EFFECT. Use "${OTHER.name}" if
    that is the one meant${OTHER.referrers() == [] ? ', as nothing refers to it' : ''}.

absent:
  description: In a cluster at rest, or with `--complete`, warns about any other name of nothing.
  during: [check, audit]
  when: known.isComplete(KIND) && (WHEN) && (REQUIRED) && !MADE
  warn: there is no MISSING, so EFFECT. Create it, or name one that exists.

# This rule has no message. The values of its expressions become its finding's `missing`.
assumed:
  during: [check]
  when: (WHEN) && (REQUIRED)
  warn: ${missing.kind} ${missing.namespace} ${missing.name}
