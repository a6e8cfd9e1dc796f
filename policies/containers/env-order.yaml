apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: env-order
  annotations: {trimtab.dev/subject: containers}
spec:
  description: >-
    Warns about `$(NAME)` in a variable that comes before NAME. Only earlier variables are filled
    in, so the program gets the text as it is written.
  match: {kinds: [Workload], skipGenerated: true}

  views:
    container:
      fields:
        envFrom: {listOf: envSource}
        envUsingOthers: {at: "env[*][?value~$(]", listOf: envVariable}
    envSource:
      fields:
        prefix: {}

  functions:
    # `$$` is an escaped dollar sign, and so starts no reference.
    namesUsedIn(text): >-
      text.replace('$$', '').findAll(r'\$\([-.\w]+\)').map(use, use.substring(2, size(use) - 1))
    # The kubelet sets the variables of Services, and all of envFrom, before any of env.
    mayBeSetFirst(name): >-
      name.matches('_SERVICE_(HOST|PORT)')
      || container.envFrom.exists(source, name.startsWith(source.prefix))

  variables:
    names: container.env.map(each, each.name)
    usedTooEarly: >-
      namesUsedIn(variable.value)
      .filter(used, names.indexOf(used) > names.lastIndexOf(variable.name) && !mayBeSetFirst(used))

  rules:
    - name: defined-later
      description: >-
        Warns about a reference to a variable further down, unless `envFrom` may give it too.
      evidence: seen
      severity: warning
      each: {container: workload.containers}
      any: {variable: container.envUsingOthers}
      when: usedTooEarly != []
      warn: >-
        in container "${container.name}", ${variable.name} uses $(${usedTooEarly[0]}), which is
        defined after it, so it keeps that text in place of the value. Move ${usedTooEarly[0]} above
        ${variable.name}.
