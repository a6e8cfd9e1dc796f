apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: command-words
  annotations: {trimtab.dev/subject: containers}
spec:
  description: >-
    Warns about a command that is cut into words at the wrong places. No shell reads `command` and
    `args`: each element reaches the program as one word, spaces and all.
  match: {kinds: [Workload], skipGenerated: true}

  views:
    workload:
      fields:
        os: {at: [podSpec.os.name, 'podSpec.nodeSelector["kubernetes.io/os"]']}
    container:
      fields:
        commandLines:
          description: The container itself if it has a command, and each probe's or hook's `exec`.
          listOf: commandLine
          at:
            - "[?command!=]"
            - livenessProbe.exec
            - readinessProbe.exec
            - startupProbe.exec
            - lifecycle[*].exec
    commandLine:
      fields:
        containerName: {at: name}
        program: {at: "command[0]"}
        words: {at: ["command[*]", "args[*]"], listOf: text}

  variables:
    subject: >-
      line.field == 'exec' ? 'a probe or hook' : 'container "%s"'.format([line.containerName])
    # A path may have a space in it, so what follows a path must not look like more of it.
    programHasArguments: >-
      line.program.matches(r'^([-.\w]+ +[^\s]|[-./\w]+ +([-/]|[^\s/]+(\s|$)))')
    # Windows takes a whole command line in one element.
    isForWindows: >-
      workload.os == 'windows' || line.program.matches(r'(?i)\.(exe|cmd|bat|ps1)\b|\\')

    # In `sh -c SCRIPT NEXT`, the shell runs only SCRIPT. If that is a file, it gets no arguments.
    shellOptions: line.words[1]
    script: line.words[2]
    afterScript: line.words[3]
    isShell: line.program.matches('^(/usr)?(/bin/)?(ba|a|da)?sh$')
    isScriptOneWord: script.matches(r'^[-./\w]+$') && !script.startsWith('-')

  ruleDefaults: {evidence: seen, severity: warning, each: {line: workload.containers.commandLines}}
  # The messages never quote an argument, since it may be a password.
  rules:
    - name: line-as-program
      description: Warns about a whole command line in the first element of `command`.
      when: line.program != null && programHasArguments && !isForWindows
      warn: >-
        ${subject} has "${line.program.split(' ')[0]}" and its arguments in one element of command,
        which is taken for a program's name, so it cannot run. Give each word its own element, or
        use [sh, -c, "..."].

    - name: script-in-pieces
      description: Warns about `sh -c` with its script spread over several elements.
      when: >-
        size(line.words) > 3 && !(null in line.words) && isShell
        && shellOptions.matches('^-[eux]*c[eux]*$') && isScriptOneWord && afterScript.trim() != ''
      warn: >-
        ${subject} runs "${script}" with no arguments, since `${line.program} ${shellOptions}` takes
        only the next element as its script and ignores the rest. Join them into one element.
