apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: binding-subjects
  annotations: {trimtab.dev/subject: references}
spec:
  description: >-
    Warns about a RoleBinding or ClusterRoleBinding whose ServiceAccount or role is not there, or
    is in another namespace. The account that was meant gets no rights.
  match: {kinds: [ClusterRoleBinding, RoleBinding]}

  views:
    binding:
      kinds: [ClusterRoleBinding, RoleBinding]
      fields:
        subjects:
          description: The subjects that are ServiceAccounts, but for the default one.
          at: subjects[*][?kind=ServiceAccount][?name!=default]
          listOf: subject
        subjectNames: {at: "subjects[*].name", listOf: text}
        role: {at: roleRef, type: roleRef}
        helmNamespace: {at: 'metadata.annotations["meta.helm.sh/release-namespace"]'}
    subject:
      fields:
        name: {type: name}
        namespace: {type: name}
    roleRef:
      fields: {kind: {}, name: {}}
    account: {kinds: [ServiceAccount], optional: [ServiceAccount]}
    role: {kinds: [ClusterRole, Role]}
  relations:
    - {from: binding.subjects.name, names: account, namespace: namespace}
    - {from: binding.role.name, names: role, kind: kind}

  functions:
    namespaceOf(one): "one.namespace == '' ? binding.namespace : one.namespace"
    isBoundIn(other): >-
      binding.subjects.exists(one, one.name == subject.name && namespaceOf(one) == other)

  variables:
    subjectNamespace: namespaceOf(subject)
    # Kubernetes and its distributions bind accounts and roles of features that are switched off.
    isPlatformBinding: >-
      binding.name.matches('^(system|kubeadm|eks|gce|gke):')
      || request.during == 'audit' && 'addonmanager.kubernetes.io/mode' in binding.labels
    namesAccount: >-
      !(subject.name in ['', null]) && !(subjectNamespace in ['', null]) && !isPlatformBinding
    isPlatformAccount: >-
      subject.name in ['builder', 'deployer'] || subjectNamespace.matches('^(openshift|gke|gmp)-')
      || request.during != 'check' && subjectNamespace == 'kube-system'
    bindingNamespace: "binding.namespace != '' ? binding.namespace : binding.helmNamespace"
    # At apply, an account of the same name in any other namespace may be another installation's,
    # while this installation's is yet to come.
    foundIn: >-
      bindingNamespace != ''
        ? [bindingNamespace].filter(own, known.has('ServiceAccount', own, subject.name))
      : request.during == 'apply' ? []
      : known.named('ServiceAccount', subject.name, 32 + size(binding.subjects))
        .map(found, found.metadata.?namespace.orValue(''))
    # An account in a file that names no namespace may be applied to any.
    candidates: >-
      foundIn.filter(other, !(request.during == 'check' && other == 'default') && !isBoundIn(other))
    meantNamespace: candidates[0]

  ruleDefaults: {evidence: seen, severity: warning}
  rules:
    - name: wrong-namespace
      description: >-
        Warns where the account is in one other namespace. At apply, that must be the binding's own
        or its Helm release's.
      each: {subject: binding.subjects}
      when: >-
        namesAccount && subject.accounts() == [] && size(candidates) == 1
        && cluster.mayRead('ServiceAccount', subjectNamespace)
        && cluster.mayRead('ServiceAccount', meantNamespace)
      warn: >-
        ServiceAccount "${subject.name}" is in namespace "${meantNamespace}", not
        "${subjectNamespace}", so it gets no rights from this binding. If that is the one meant,
        correct the subject's namespace.

    - name: misspelt-name
      description: Warns about an account that is not there, while one with nearly that name is.
      each: {subject: binding.subjects}
      when: namesAccount
      reference:
        to: {similar: subject.accounts()}
        effect: this binding gives it no rights
        required: "!isPlatformAccount && size(candidates) != 1"
        candidate: "!(similar.name in binding.subjectNames)"

    # The API server lets only an administrator bind a role that is not there.
    - name: misspelt-role
      description: Warns about a role that is not there, while one with nearly that name is.
      evidence: docs
      match: {during: [check, audit]}
      each: {roleRef: binding.role}
      # Kubernetes or OpenShift brings these roles.
      when: >-
        !isPlatformBinding && !missing.name.matches('^(system:.*|admin|edit|view|self-provisioner'
          + '|cluster-(admin|reader|monitoring-view)|extension-apiserver-.*)$')
      reference:
        to: {similar: roleRef.roles()}
        effect: this binding gives no rights
        # Such a role is there to be added to others.
        candidate: "!similar.labels.exists(key, key.contains('aggregate-to'))"
