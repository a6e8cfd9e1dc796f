apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: add-on-flags
  annotations: {trimtab.dev/subject: cluster}
spec:
  description: >-
    Warns about arguments that metrics-server or cluster-autoscaler does not split as they were
    meant. No shell reads a container's arguments, so each reaches the program whole, with its
    spaces and quotes.
  match:
    kinds: [DaemonSet, Deployment, Pod, StatefulSet]
    skipGenerated: true
    # Matching on the image spares every other workload the cost of these rules.
    images: ["*metrics-server*", "*cluster-autoscaler*"]
  imports: [platform]

  functions:
    argAfter(index): "index + 1 < size(args) ? args[index + 1] : ''"
    flagName(arg): arg.split('=')[0]

  variables:
    addOn: >-
      isMetricsServer(container) ? 'metrics-server'
      : isClusterAutoscaler(container) ? 'cluster-autoscaler' : ''
    commandLine: (container.command + container.args).filter(arg, arg != null)
    # A shell does its own splitting, so the arguments of `sh -c` are not checked.
    args: "addOn == '' || commandLine.exists(arg, arg.matches('^-[a-z]*c$')) ? [] : commandLine"

    joinedArgs: args.filter(arg, arg.matches(r'^--[a-z0-9-]+\s+\S|^--[a-z0-9-]+=.*\s--[a-z]'))
    quotedArgs: args.filter(arg, arg.matches('^--[a-z0-9-]+=(".+"|\'.+\')$'))
    # A flag with "false" after it must be a switch, since no other flag is given that value.
    switchesBeforeFalse: >-
      args.transformList(index, arg,
        arg.matches('^--[a-z0-9-]+$') && argAfter(index).lowerAscii() == 'false', arg)
    # Each flag is written here as --flag=value, also where its value is the next argument.
    flags: >-
      args.transformList(index, arg, arg.startsWith('--'),
        arg.contains('=') ? arg : arg + '=' + argAfter(index))
    discoveryFlags: flags.filter(flag, flag.startsWith('--node-group-auto-discovery=asg:tag='))
    unsplitFlags: >-
      flags.filter(flag,
        flag.matches('^--(nodes|(ignore|startup|status)-taint|balancing-(ignore-)?label)=[^,]+,'))
    expanderLists: flagValues(container, '--expander').distinct()
    expanders: expanderLists.join(',').split(',').distinct()

  ruleDefaults: {evidence: source, severity: warning, each: {container: workload.mainContainers}}
  rules:
    - name: one-argument
      description: Warns about a flag and its value, or two flags, in one argument.
      severity: error
      when: joinedArgs != []
      warn: >-
        ${addOn} gets "${joinedArgs[0].split(' ')[0].trim()} ..." as one argument, so it
        ${joinedArgs[0].matches('^--[a-z0-9-]+=') ? 'takes the next flag for part of the value'
        : 'exits with "unknown flag"'}. Give each flag a list entry of its own, as --flag=value.

    - name: quoted-value
      description: Warns about quotes around a flag's value.
      when: quotedArgs != []
      warn: >-
        no shell removes the quotes in ${flagName(quotedArgs[0])}, so ${addOn} misreads its value or
        refuses to start. Drop them, or quote the whole list entry.

    - name: switch-stays-on
      description: Warns about "false" as an argument of its own after a switch.
      when: switchesBeforeFalse != []
      warn: >-
        ${addOn} takes a bare ${switchesBeforeFalse[0]} for true, and ignores the "false" after it.
        Write ${switchesBeforeFalse[0]}=false.

    - name: space-in-tags
      description: >-
        Warns about a space beside a comma in cluster-autoscaler's discovery tags, as a folded line
        leaves.
      severity: error
      when: discoveryFlags.exists(flag, flag.matches(r'\s,|,\s|tag=\s|\s$'))
      warn: >-
        a space or line break in --node-group-auto-discovery becomes part of a tag, so no node group
        matches and the cluster never grows. Write the tags on one line, joined by commas alone.

    - name: not-a-list
      description: Warns about commas in a cluster-autoscaler flag that is repeated and never split.
      severity: error
      when: unsplitFlags != []
      warn: >-
        cluster-autoscaler does not split ${flagName(unsplitFlags[0])} at commas, so it looks for
        one name with a comma in it, and finds none. Repeat the flag for each value.

    - name: expander-repeated
      description: Warns about several --expander flags, of which only the last counts.
      when: >-
        addOn == 'cluster-autoscaler' && size(expanderLists) > 1
        && !sets.contains(expanderLists.reverse()[0].split(','), expanders)
      warn: >-
        cluster-autoscaler keeps only the last --expander, and ignores the others. Give one, in
        order of precedence: --expander=${expanders.join(',')}.

    # Files are not checked, because a later step of a pipeline may yet fill in the placeholder.
    - name: tag-placeholder
      description: Warns about discovery tags that still have the example's <YOUR CLUSTER NAME>.
      match: {during: [apply, audit]}
      when: discoveryFlags.exists(flag, flag.matches('<[^>]+>'))
      warn: >-
        --node-group-auto-discovery still has a placeholder in <...>, so no node group matches and
        the cluster never grows. Put the cluster's name there, as in its node groups' tags.
