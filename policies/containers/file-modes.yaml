apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: file-modes
  annotations: {trimtab.dev/subject: containers}
spec:
  description: >-
    Warns about a file mode that lacks its leading zero. 400 is then read as a decimal number, and
    gives other permissions than 0400.
  match: {kinds: [Workload], skipGenerated: true}

  # Rules read an object through views, which `trimtab policies --views` lists. This policy adds one
  # field to the view of a volume.
  views:
    volume:
      fields:
        fileModes:
          listOf: int
          at:
            - configMap.defaultMode
            - configMap.items[*].mode
            - secret.defaultMode
            - secret.items[*].mode
            - downwardAPI.defaultMode
            - downwardAPI.items[*].mode
            - projected.defaultMode
            - projected.sources[*][*].items[*].mode

  variables:
    # These are the usual modes that are small enough for the API server to accept as decimals.
    mistakes: >-
      {400: {'gives': 'rw--w----', 'meant': 256},
       440: {'gives': 'rw-rwx---', 'meant': 288},
       444: {'gives': 'rw-rwxr--', 'meant': 292},
       500: {'gives': 'rwxrw-r--', 'meant': 320}}

  rules:
    - name: decimal-mode
      description: Warns about the modes 400, 440, 444 and 500, written in decimal.
      evidence: seen
      severity: warning
      each: {mode: workload.volumes.fileModes}
      # A view gives null for a placeholder, such as ${MODE}.
      when: mode != null && mode in mistakes
      warn: >-
        file mode ${mode} is a decimal number, so the files get ${mistakes[mode].gives}, which
        programs that check their keys refuse. Write 0${mode}, or ${mistakes[mode].meant} in JSON.
