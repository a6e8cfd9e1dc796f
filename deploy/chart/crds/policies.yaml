apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: policies.trimtab.dev
  labels:
    app.kubernetes.io/name: trimtab
spec:
  group: trimtab.dev
  scope: Cluster
  names:
    kind: Policy
    listKind: PolicyList
    plural: policies
    singular: policy
    # Other policy engines also have a resource called policies.
    shortNames: [ttp]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Mode, type: string, jsonPath: .spec.mode}
        - {name: Subject, type: string, jsonPath: '.metadata.annotations.trimtab\.dev/subject'}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - name: Message
          type: string
          priority: 1
          jsonPath: .status.conditions[?(@.type=="Ready")].message
        # A policy can match dozens of kinds, so they come last, and only with `-o wide`.
        - {name: Kinds, type: string, priority: 1, jsonPath: .status.kinds}
      schema:
        # Unknown keys are preserved so that Trimtab sees and refuses them. If the API server
        # pruned a misspelt `when`, the rule would fire on every object.
        openAPIV3Schema:
          type: object
          description: Rules that Trimtab applies to objects as they are created and updated.
          required: [spec]
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              required: [rules]
              properties:
                description:
                  type: string
                mode:
                  type: string
                  enum: [deny, enforce, warn, audit, disabled]
                  default: enforce
                  description: enforce denies and patches, and deny also refuses warnings of severity error. warn tells the user, audit the log.
                lockMode:
                  type: boolean
                  description: Whether the mode holds whatever a namespace's label says.
                allowSkip:
                  type: boolean
                  description: Whether the trimtab.dev/skip annotation opts out. Default true.
                match: &match
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  description: Which objects are checked. A rule's match replaces the keys it gives.
                  properties:
                    kinds: &strings
                      type: array
                      items: {type: string}
                    apiGroups: *strings
                    operations:
                      type: array
                      items: {type: string, enum: [CREATE, UPDATE]}
                    during:
                      type: array
                      items: {type: string, enum: [apply, check, audit]}
                    namespaces: *strings
                    excludeNamespaces: *strings
                    names: *strings
                    images: *strings
                    objectSelector: &selector
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        matchLabels:
                          type: object
                          additionalProperties: {type: string}
                        matchExpressions:
                          type: array
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            required: [key, operator]
                            properties:
                              key: {type: string}
                              operator: {type: string, enum: [In, NotIn, Exists, DoesNotExist]}
                              values: *strings
                    namespaceSelector: *selector
                    skipGenerated:
                      type: boolean
                      description: Leave out Pods, ReplicaSets and Jobs that a controller made.
                    ephemeralContainers:
                      type: boolean
                      description: Also check a Pod when a debugging container is added to it.
                    patchKubeSystem:
                      type: boolean
                      description: Make patches in kube-system too, which otherwise gets only warnings.
                exceptions:
                  type: array
                  description: Objects that the rules let pass, each with a reason and perhaps an end.
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    required: [match, reason]
                    properties:
                      match: *match
                      rules: *strings
                      reason: {type: string}
                      expires:
                        type: string
                        description: A date, which is the start of that day in UTC, or an RFC 3339 time.
                params:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  description: Values that expressions read as params.NAME.
                paramInfo:
                  type: object
                  description: For each parameter, its meaning, its type and a CEL check of `value`.
                  additionalProperties:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      description: {type: string}
                      type:
                        type: string
                        enum: [string, quantity, boolean, integer, number, list, map]
                      check: {type: string}
                podTemplates:
                  type: object
                  additionalProperties: {type: string}
                  description: For Kind.group, the path of the pod template that has its podSpec.
                lookups:
                  type: array
                  description: Kinds to keep in the cache, and the fields to keep of each.
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    required: [kind]
                    properties:
                      kind: {type: string}
                      fields: *strings
                      optional:
                        type: boolean
                        description: Without the right to watch the kind, it counts as absent.
                imports:
                  type: array
                  items: {type: string}
                  description: The libraries whose views, relations, functions and variables it uses.
                # The next maps are atomic. A server-side apply would otherwise empty them to null
                # in a rollback, and an older release refuses a key that it does not know.
                ruleDefaults:
                  type: object
                  x-kubernetes-map-type: atomic
                  x-kubernetes-preserve-unknown-fields: true
                  description: The `each`, `evidence` and `severity` of the rules that give none.
                  properties:
                    each: {x-kubernetes-preserve-unknown-fields: true}
                    evidence: {type: string, enum: [seen, source, docs, reports]}
                    severity: {type: string, enum: [error, warning]}
                views:
                  type: object
                  x-kubernetes-map-type: atomic
                  x-kubernetes-preserve-unknown-fields: true
                  description: The policy's own views of objects, and fields to add to built-in ones.
                relations:
                  type: array
                  description: Which field of one view names or selects the objects of another.
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    required: [from]
                    properties:
                      from: {type: string, description: The field that refers to other objects.}
                      names: {type: string, description: The view whose objects the field names.}
                      selects: {type: string, description: The labels that the field selects.}
                      covers: {type: string, description: The view of all objects that are concerned.}
                      kind: {type: string}
                      namespace: {type: string}
                      anyNamespace: {type: string}
                      ignoring: {type: string}
                      forward: {type: string}
                      reverse: {type: string}
                      withPodPatches: {type: boolean}
                functions:
                  type: object
                  x-kubernetes-map-type: atomic
                  x-kubernetes-preserve-unknown-fields: true
                  description: CEL expressions by their signature, such as offers(workload, port).
                variables:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  description: Named CEL expressions.
                rules:
                  type: array
                  minItems: 1
                  description: Each has one of set, append, remove, deny, warn and reference.
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    required: [name]
                    properties:
                      name: {type: string}
                      description: {type: string}
                      evidence:
                        type: string
                        enum: [seen, source, docs, reports]
                        description: What the rule's claim rests on. It changes nothing.
                      severity:
                        type: string
                        enum: [error, warning]
                        description: For a warn rule. The mode deny refuses an error. The default is warning.
                      match: *match
                      each:
                        x-kubernetes-preserve-unknown-fields: true
                        description: The items to look at, as paths, or as names for the fields of a view.
                      any:
                        type: object
                        additionalProperties: {type: string}
                        description: Names for related objects. The rule fires if `when` holds for any.
                      when:
                        x-kubernetes-preserve-unknown-fields: true
                        description: CEL. The rule fires on each item for which it is true.
                      set:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: Paths in the item, and CEL for their new values.
                      append:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: Paths of lists in the item, and CEL for the elements to add.
                      remove:
                        x-kubernetes-preserve-unknown-fields: true
                        description: A path in the item, or a list of paths.
                      deny: {type: string, description: The message of a denial.}
                      warn: {type: string, description: The message of a warning.}
                      reference:
                        type: object
                        x-kubernetes-map-type: atomic
                        x-kubernetes-preserve-unknown-fields: true
                        description: The item names another object, and the rule warns if that is missing.
                        required: [to, effect]
                        properties:
                          to:
                            type: object
                            additionalProperties: {type: string}
                            description: A name for a similar object, and the relation's method.
                          effect: {type: string, description: What happens without the object.}
                          required:
                            x-kubernetes-preserve-unknown-fields: true
                            description: CEL. Whether the object is needed.
                          candidate:
                            x-kubernetes-preserve-unknown-fields: true
                            description: CEL. Whether the similar object could be the one meant.
                          namesake: {type: string}
                          unused: {type: string}
                          absent: {type: string}
                      message: {type: string, description: What a patch tells the user.}
                      upkeep:
                        type: boolean
                        description: The rule keeps an earlier patch from breaking an update.
            status:
              type: object
              properties:
                observedGeneration: {type: integer, format: int64}
                kinds: {type: string, description: The kinds that the rules match.}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      observedGeneration: {type: integer, format: int64}
                      lastTransitionTime: {type: string, format: date-time}
