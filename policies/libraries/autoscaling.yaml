kind: Library
description: What an HPA or a KEDA ScaledObject scales, and what its metrics need of the pods.
views:
  scaler:
    fields:
      # Messages quote the name as it is written, even if it is a placeholder.
      targetName: &targetName {at: spec.scaleTargetRef.name}
      scalableName: &scalable {at: "spec.scaleTargetRef[?kind!=DaemonSet|Job|CronJob|Pod].name"}
      targetApiVersion: {at: spec.scaleTargetRef.apiVersion, default: apps/v1}
      maxReplicas: {at: [spec.maxReplicas, spec.maxReplicaCount], type: int, default: 100}
      currentHpaName: {at: status.hpaName}
  hpa:
    fields: {targetName: *targetName, scalableName: *scalable}

# workload.scalers() has ScaledObjects first, so a message names one and not the HPA made of it.
relations:
  - {from: scaler.scalableName, names: workload, kind: targetKind, withPodPatches: true}
  - {from: hpa.scalableName, names: workload, kind: targetKind, withPodPatches: true}
  - {from: scaler.targetName, names: workload, forward: namesakes, reverse: scalersOfName}
  - {from: workload.templateFrom, names: workload, kind: templateKind, withPodPatches: true,
     forward: templateSources, reverse: rollouts}
  - {from: workload.selector, selects: workload.podLabels,
     forward: selectedWorkloads, reverse: selectingWorkloads}

variables:
  isKeda: scaler.kind == 'ScaledObject'
  # What is wrong with an HPA that KEDA made is reported on its ScaledObject.
  isMadeByKeda: "'ScaledObject' in scaler.ownerKinds"
  # The policy hpa-target-names reports a missing target if it can name the one that was meant.
  hasSuggestion: >-
    scaler.nearWorkloads().exists(near, couldBeTarget(near)) || request.during != 'apply'
    && (scaler.namesakes().exists(same, same.kind in ['Deployment', 'StatefulSet', 'Rollout'])
      || scaler.similarWorkloads().exists(like,
        shareAWord(scaler.targetName, like.name) && couldBeTarget(like)))

functions:
  # A Rollout may take its template, and its selector, from a Deployment.
  templateOf(target): (target.templateSources() + [target])[0]
  # This says whether a workload could be the missing target. One with an autoscaler of its own is a
  # sibling. "web-v2" and "web-canary" run beside a "web", which is then somewhere else.
  couldBeTarget(pods): >-
    !pods.name.matches('^%s-(v[0-9]+|canary|preview)$'.format([scaler.targetName]))
    && pods.scalersOfName().all(one, one.name in [scaler.name, scaler.currentHpaName])
  readsPods(autoscaler): >-
    autoscaler.metrics.exists(one, one.type in ['Resource', 'ContainerResource', 'Pods'])

  # In these functions, `metric` is an HPA's metric or a KEDA trigger.
  measuredIn(pods, metric): pods.runningContainers.filter(c, metric.container in ['', c.name])
  lacksContainer(pods, metric): >-
    metric.container != '' && !isPlaceholder(metric.container) && measuredIn(pods, metric) == []
  # Istio's injector gives its container a request.
  lackingIn(pods, metric): >-
    pods.runningContainers.filter(c,
      metric.container in ['', c.name] && !c.isInjected && !(metric.resource in c.requests))
  # Pod-level resources stand in for the containers' own, unless the metric names a container.
  hasPodRequest(pods, metric): >-
    metric.container == '' && pods.podRequests != {} && (metric.resource in pods.podRequests
      || pods.runningContainers.exists(c, c.isInjected || metric.resource in c.requests))
  lacksRequest(pods, metric): >-
    lackingIn(pods, metric) != [] && !hasPodRequest(pods, metric) && !isUnfilled(metric.resource)
  requestsZero(pods, metric): >-
    measuredIn(pods, metric).all(c,
      metric.resource in c.requests && c.requests[metric.resource] in ['0', '0m', '0Mi'])
    && measuredIn(pods, metric) != [] && !hasPodRequest(pods, metric)
  getsDefault(ranges, metric): ranges.exists(range, metric.resource in range.defaultRequests)
