apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: mode-label
  annotations: {trimtab.dev/subject: cluster}
spec:
  description: >-
    Warns about a namespace whose trimtab.dev/mode label has a value that is no mode, and so does
    nothing.
  match: {kinds: [Namespace]}
  variables:
    modes: "['deny', 'enforce', 'warn', 'audit', 'disabled']"
    # A value may be a misspelling of a mode, or another form of its word, such as "warning".
    similarModes: >-
      nearMisses(string(item), modes)
      + modes.filter(mode, string(item).lowerAscii().startsWith(mode.substring(0, 4)))
  rules:
    - name: unknown-mode
      description: Warns about any value but deny, enforce, warn, audit and disabled.
      evidence: source
      severity: warning
      each: metadata.labels["trimtab.dev/mode"]
      when: "!(item in modes) && !isUnfilled(item)"
      warn: >-
        "${item}" is no mode, so the label trimtab.dev/mode is ignored and each policy keeps its
        own. Use ${similarModes != [] ? '"' + similarModes[0] + '"'
        : 'deny, enforce, warn, audit or disabled'}.
