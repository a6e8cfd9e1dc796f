apiVersion: trimtab.dev/v1alpha1
kind: Policy
metadata:
  name: hpa-targets
  annotations: {trimtab.dev/subject: autoscaling}
spec:
  description: >-
    Warns about a target value of an HPA or a KEDA ScaledObject that is not read as it was meant:
    its unit is missing, or its type disagrees with the field that is set.
  match: {kinds: [HorizontalPodAutoscaler, ScaledObject], apiGroups: [autoscaling, keda.sh]}
  imports: [autoscaling]
  params:
    leastMemory: 1Mi
    mostCpu: "32"
  paramInfo:
    leastMemory:
      type: quantity
      description: A memory target for each pod that is below this has lost its unit.
    mostCpu:
      type: quantity
      description: >-
        A CPU target for each pod that is above this was not meant as cores. Raise it for larger
        pods.

  views:
    scaler:
      fields:
        amountSources:
          description: The metrics and triggers that may aim at an amount of CPU or memory.
          listOf: source
          at:
            - spec.metrics[*].resource
            - spec.metrics[*].containerResource
            - spec.triggers[*][?type=cpu|memory]
        fieldDrivenSources:
          description: The metrics for which the field that is set decides, and not target.type.
          listOf: source
          at:
            - spec.metrics[*].resource
            - spec.metrics[*].containerResource
            - spec.metrics[*].pods
            - spec.metrics[*].external
        objectSources: {at: "spec.metrics[*].object", listOf: source}
        # The empty choice after the last | also leaves out a resource that has no name.
        otherResources: {at: "spec.metrics[*].resource[?name!=cpu|memory|]", listOf: source}
        resourceTriggers: {at: "spec.triggers[*][?type=cpu|memory]", listOf: source}
    source:
      description: The source of an HPA's metric, or a ScaledObject's trigger.
      fields:
        resource: {at: [type, name]}
        targetType: {at: [target.type, metricType, metadata.type]}
        amount: {at: [target.averageValue, metadata.value]}
        target: {type: map}

  variables:
    hasAmount: >-
      isQuantity(source.amount) && (isKeda ? source.targetType == 'AverageValue' : !isMadeByKeda)
    amount: quantity(source.amount)
    percentageForm: >-
      isKeda ? 'metricType: Utilization' : 'type: Utilization with averageUtilization'

    targetTypes: >-
      [{'name': 'Utilization', 'field': 'averageUtilization', 'meaning': '% of the request'},
      {'name': 'AverageValue', 'field': 'averageValue', 'meaning': ' for each pod'},
      {'name': 'Value', 'field': 'value', 'meaning': ' in total'}]
    # The API server refuses most targets that set none of these fields, or several.
    typesInUse: targetTypes.filter(each, each.field in source.target)
    usedType: typesInUse[0]
    hasWrongType: >-
      size(typesInUse) == 1 && source.targetType != usedType.name
      && targetTypes.exists(each, each.name == source.targetType)

  ruleDefaults: {evidence: seen, severity: warning}
  rules:
    - name: memory-unit
      description: Warns about a memory target of a few bytes.
      each: {source: scaler.amountSources}
      when: source.resource == 'memory' && hasAmount && amount < quantity(params.leastMemory)
      warn: >-
        the memory target "${source.amount}" is ${amount < 1.0 ? 'less than one byte'
        : string(int(amount)) + ' bytes'}, which every pod exceeds, so the replicas go to their
        maximum and stay there. Give it the unit Mi or Gi, or for a percentage use
        ${percentageForm}.

    - name: cpu-unit
      description: Warns about a CPU target of more cores than a pod has.
      each: {source: scaler.amountSources}
      when: source.resource == 'cpu' && hasAmount && amount > quantity(params.mostCpu)
      warn: >-
        the CPU target "${source.amount}" is ${int(amount)} whole cores for each pod, so it will
        never add a replica. Write millicores with an m, as in 500m, or for a percentage use
        ${percentageForm}.

    - name: unknown-resource
      description: Warns about a Resource metric on anything but cpu and memory, such as CPU.
      severity: error
      each: {source: scaler.otherResources}
      when: "!isPlaceholder(item.name)"
      warn: >-
        the metrics API reports only "cpu" and "memory", so the metric on "${item.name}" will be
        <unknown>. ${item.name.lowerAscii() in ['cpu', 'memory'] ? 'Write it in lower case'
        : 'Use one of those, or a Pods or External metric'}.

    # Value and AverageValue differ only for an External metric.
    - name: type-ignored
      description: >-
        Warns when target.type says one thing and the field that is set, which decides, another.
      each: {source: scaler.fieldDrivenSources}
      when: >-
        hasWrongType
        && (source.field == 'external' || 'Utilization' in [source.targetType, usedType.name])
      warn: >-
        target.type is ${source.targetType}, but the HPA goes by the field that is set, and aims at
        ${source.target[usedType.field]}${usedType.meaning}. Set type: ${usedType.name} if that is
        meant, or else replace ${usedType.field}.

    - name: type-without-value
      description: >-
        Warns about an Object metric, where the type decides, that lacks the field of its type.
      severity: error
      each: {source: scaler.objectSources}
      when: hasWrongType
      warn: >-
        this Object metric has target.type ${source.targetType} but sets ${usedType.field}, so it
        will be <unknown>. Use type: Value with value for a total, or type: AverageValue with
        averageValue for a share of each pod.

    - name: not-a-percentage
      description: Warns about a KEDA Utilization trigger whose value is not a whole number.
      evidence: source
      severity: error
      each: {source: scaler.resourceTriggers}
      when: >-
        source.targetType == 'Utilization' && source.amount != null
        && source.amount.matches('^[0-9]*[.][0-9]|^[0-9]+[%A-Za-z]')
      warn: >-
        the ${source.resource} trigger's value "${source.amount}" is not a whole number, so KEDA
        cannot read it and will not scale on it. Write a bare percentage, as in "80", or for an
        amount use metricType: AverageValue.
