apiVersion: trimtab.dev/v1alpha1
kind: PolicyTest
metadata:
  name: hpa-workload-changes
spec:
  policy: hpa-workload-changes
  anchors:
    - &ref {apiVersion: apps/v1, kind: Deployment, name: web}
    - &share {name: memory, target: {type: Utilization, averageUtilization: 70}}
    - &hpa
      apiVersion: autoscaling/v2
      kind: HorizontalPodAutoscaler
      metadata: {name: auto}
      spec: {scaleTargetRef: *ref, metrics: [{resource: *share}, {external: {}}]}
    - &onApp {objects: [{<<: *hpa, spec: {scaleTargetRef: *ref, metrics: [{containerResource: {<<: *share, container: app}}]}}]}
    - &bare {"podSpec.containers[0].resources": null}
    - &app {name: app, resources: {requests: {memory: 1Gi}}}
  defaults:
    object:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web}
      spec: {template: {spec: {containers: [*app]}}}
    facts: {objects: [*hpa]}
  cases:
    - name: a workload with the request
    - name: an update removes it
      setOld: {}
      set: *bare
      expect: &removed
        findings: [{rule: request-removed, action: warn, message: [container "app" requests no memory, HPA "auto"]}]
    - name: or sets it to zero
      setOld: {}
      set: {"podSpec.containers[0].resources.requests.memory": "0"}
      expect: *removed
    - name: pod-level resources do not help if they are of another resource
      setOld: {}
      set: {<<: *bare, podSpec.resources: {requests: {cpu: "1"}}}
      expect: *removed
    - name: a workload arrives without it after its HPA
      set: *bare
      expect: *removed
    - name: an update that did not bring it about
      setOld: *bare
      set: *bare
    - name: a new native sidecar lacks it
      setOld: {}
      set: {podSpec.initContainers: [{name: migrate}, {name: proxy, restartPolicy: Always}]}
      expect:
        findings: [{rule: request-removed, message: '"proxy"'}]
    - name: Istio's injector gives its placeholder one
      set: {podSpec.containers: [*app, {name: istio-proxy, image: auto}]}
    - name: a limit is enough
      set: {"podSpec.containers[0].resources": {limits: {memory: 1Gi}}}
    - name: so is a pod-level request
      set: {<<: *bare, podSpec.resources: {requests: {memory: 1Gi}}}
    - name: and a LimitRange
      set: *bare
      facts:
        objects: [*hpa, {apiVersion: v1, kind: LimitRange, metadata: {name: d}, spec: {limits: [{type: Container, default: {memory: 1Gi}}]}}]
    - name: an amount needs no request, whatever its type says
      set: *bare
      facts: {objects: [{<<: *hpa, spec: {scaleTargetRef: *ref, metrics: [{resource: {name: memory, target: {type: Utilization, averageValue: 1Gi}}}]}}]}
    - name: an HPA on another kind
      set: {<<: *bare, kind: StatefulSet}
    - name: the HPA of a Rollout that borrows the template
      set: *bare
      facts:
        objects:
          - {<<: *hpa, spec: {scaleTargetRef: {kind: Rollout, name: canary}, metrics: [{resource: *share}]}}
          - {apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: canary, namespace: default}, spec: {workloadRef: *ref}}
      expect: *removed
    - name: the measured container is renamed
      setOld: {}
      set: {"podSpec.containers[0].name": server}
      facts: *onApp
      expect:
        findings: [{rule: container-removed, message: container "app"}]
    - name: another container does not matter to it
      setOld: {}
      set: {podSpec.containers: [*app, {name: logs}]}
      facts: *onApp
    - name: a mesh adds its container later
      facts: {objects: [{<<: *hpa, spec: {scaleTargetRef: *ref, metrics: [{containerResource: {<<: *share, container: istio-proxy}}]}}]}
---
apiVersion: trimtab.dev/v1alpha1
kind: PolicyTest
metadata:
  name: hpa-workload-changes-labels
spec:
  policy: hpa-workload-changes
  anchors:
    - &pod {containers: [{name: app}]}
    - &site
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: site}
      spec: &siteSpec {selector: {matchLabels: {app: cms}}, template: {metadata: {labels: {app: cms}}, spec: *pod}}
    - &mailer
      <<: *site
      metadata: {name: mailer}
      spec: {selector: {matchLabels: {does: mail}}, template: &mailPods {metadata: {labels: {app: cms, does: mail}}, spec: *pod}}
    - &siteHpa
      apiVersion: autoscaling/v2
      kind: HorizontalPodAutoscaler
      metadata: {name: visits}
      spec: {scaleTargetRef: {kind: Deployment, name: site}, metrics: [{type: Pods}]}
    - &mailerHpa {<<: *siteHpa, metadata: {name: outbox}, spec: {scaleTargetRef: {kind: Deployment, name: mailer}, metrics: [{type: External}]}}
    - &rollout {apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: canary, namespace: default}}
  defaults:
    object: *mailer
    facts: {objects: [*site, *siteHpa]}
  cases:
    - name: a new workload comes under an HPA's selector
      expect: &covered
        findings: [{rule: pods-now-covered, message: [selector of Deployment "site", HPA "visits" will average]}]
    - name: so does a Job
      object: {apiVersion: batch/v1, kind: Job, metadata: {name: import}, spec: {template: *mailPods}}
      expect: *covered
    - name: a Helm hook is soon gone
      set: {metadata.annotations: {helm.sh/hook: test}}
    - name: an update adds the label
      setOld: {spec.template.metadata.labels.app: null}
      expect: *covered
    - name: an update of pods that were covered before
      setOld: {}
      set: {spec.template.metadata.labels.version: "2"}
    - name: both have an HPA
      facts: {objects: [*site, *siteHpa, *mailerHpa]}
      expect:
        findings: [{rule: pods-now-covered, message: AmbiguousSelector}]
    - name: neither has one
      facts: {objects: [*site]}
    - name: the wider selector arrives after its HPA
      object: *site
      facts: {objects: [*mailer, *siteHpa]}
      expect:
        findings: [{rule: covers-other-pods, message: [pods of Deployment "mailer", HPA "visits" will average]}]
    - name: and after the other's
      object: *site
      facts: {objects: [*mailer, *siteHpa, *mailerHpa]}
      expect:
        findings: [{rule: covers-other-pods, message: AmbiguousSelector}]
    - name: a Deployment arrives after the Rollout that borrows its template
      object: *site
      facts:
        objects:
          - {<<: *rollout, spec: {selector: {matchLabels: {app: cms}}, workloadRef: {name: site}}}
          - {<<: *siteHpa, spec: {scaleTargetRef: {kind: Rollout, name: canary}, metrics: [{type: Pods}]}}
