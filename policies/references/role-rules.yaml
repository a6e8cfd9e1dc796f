apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: role-rules
  annotations: {trimtab.dev/subject: references}
spec:
  description: >-
    Warns about a rule of a Role or ClusterRole that grants nothing, as it names a built-in resource
    in the wrong API group or spelling. RBAC takes any text, and the program is refused later.
  match: {kinds: [ClusterRole, Role]}

  views:
    role:
      kinds: [ClusterRole, Role]
      fields:
        rules: {listOf: roleRule}
    roleRule:
      fields:
        apiGroups: {listOf: text}
        resources: {listOf: text}

  functions:
    isInGroup(name, group): group in resourcesOf && name in resourcesOf[group]
    spellingsOf(name): >-
      [name, name + 's', name + 'es', name.replace('policy', 'policies'),
       name.replace('/logs', '/log')]
    # This gives each real resource that the written one may stand for, with its real group.
    correctionsOf(written): >-
      spellingsOf(written.lowerAscii()).distinct().map(name,
        resourcesOf.filter(group, name in resourcesOf[group])
          .map(group, {'written': written, 'resource': name, 'group': group})).flatten()
    isGranted(name): >-
      role.rules.exists(other, sets.intersects(other.resources, ['*', name])
        && other.apiGroups.exists(group, group == '*' || isInGroup(name, group)))

  variables:
    resourcesOf: >-
      {'': ['configmaps', 'endpoints', 'events', 'limitranges', 'namespaces', 'nodes',
            'persistentvolumeclaims', 'persistentvolumes', 'pods', 'pods/exec', 'pods/log',
            'pods/portforward', 'replicationcontrollers', 'resourcequotas', 'secrets',
            'serviceaccounts', 'services'],
       'apps': ['controllerrevisions', 'daemonsets', 'deployments', 'deployments/scale',
                'replicasets', 'statefulsets', 'statefulsets/scale'],
       'autoscaling': ['horizontalpodautoscalers'],
       'batch': ['cronjobs', 'jobs'],
       'coordination.k8s.io': ['leases'],
       'discovery.k8s.io': ['endpointslices'],
       'events.k8s.io': ['events'],
       'networking.k8s.io': ['ingressclasses', 'ingresses', 'networkpolicies'],
       'policy': ['poddisruptionbudgets'],
       'rbac.authorization.k8s.io': ['clusterrolebindings', 'clusterroles', 'rolebindings',
                                     'roles'],
       'storage.k8s.io': ['storageclasses', 'volumeattachments']}
    # Any other group may have a resource of the same name. Rules for `extensions` are mostly
    # harmless leftovers.
    isForBuiltInGroups: >-
      rule.apiGroups != [] && rule.apiGroups.all(group,
        group != null && (group in resourcesOf || group.matches('^(core|(.*/)?v1)$')))
    unknownResources: >-
      rule.resources.filter(name,
        name != null && !rule.apiGroups.exists(group, isInGroup(name, group)))
    corrections: >-
      unknownResources.map(unknown, correctionsOf(unknown)).flatten()
      .filter(each, !isGranted(each.resource))
    correction: corrections[0]

  rules:
    - name: grants-nothing
      description: Warns about such a resource, unless another rule of the role has it right.
      evidence: seen
      severity: warning
      each: {rule: role.rules}
      when: isForBuiltInGroups && corrections != []
      warn: >-
        there is no resource "${correction.written}" in API group
        "${rule.apiGroups.join('" or "')}", so this rule grants nothing on it. Write resources:
        [${correction.resource}] under apiGroups: ["${correction.group}"], or leave it out.
