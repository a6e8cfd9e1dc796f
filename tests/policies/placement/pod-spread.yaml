apiVersion: trimtab.dev/v1alpha1
kind: PolicyTest
metadata:
  name: pod-spread
spec:
  policy: pod-spread
  anchors:
    - &a {apiVersion: v1, kind: Node, metadata: {name: a, labels: {zone: a, pool: main}}}
    - &b {<<: *a, metadata: {name: b, labels: {zone: b, pool: main}}}
    - &c {<<: *a, metadata: {name: c, labels: {zone: c}}, spec: {taints: [{key: tier, value: "5", effect: NoSchedule}]}}
    - &web
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web}
      spec:
        replicas: 2
        template:
          metadata: {labels: {app: storefront, track: stable}}
          spec:
            containers: [{name: app}]
            topologySpreadConstraints:
              - {topologyKey: zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: storefront}}}
    - &selector podSpec.topologySpreadConstraints[0].labelSelector
    - &apart podSpec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution
    - &ratherApart podSpec.affinity.podAntiAffinity.preferredDuringSchedulingIgnoredDuringExecution
    - &together podSpec.affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution
    - &slip {topologyKey: zone, labelSelector: {matchLabels: {app: store-front}}}
    - &cache {topologyKey: zone, labelSelector: {matchLabels: {app: cache}}}
    - &three {spec.replicas: 3}
    - &stuck {findings: [{rule: tainted-domain}]}
  defaults:
    object: *web
    facts: {complete: true, objects: [*a, *b, *c]}
  cases:
    - name: a sound constraint with room for its replicas
    - name: files without Nodes
      during: check
      set: *three
      facts: {}

    # What a constraint counts
    - name: no selector
      set: {*selector : null}
      expect: {findings: [{rule: spread-without-selector, action: warn, message: has no labelSelector}]}
    - name: an empty selector
      set: {*selector : {matchLabels: {}}}
      expect: {findings: [{rule: spread-without-selector, message: an empty}]}
    - name: matchLabelKeys fill an empty selector
      set: {*selector : {}, "podSpec.topologySpreadConstraints[0].matchLabelKeys": [app]}
    - name: another workload's labels
      set: {*selector : {matchExpressions: [{key: app, operator: In, values: [api, cart]}]}}
      expect: {findings: [{rule: spread-misses-own-pods, message: app=api|cart}]}
    - name: a label that the controller adds
      set: {*selector : {matchExpressions: [{key: pod-template-hash, operator: Exists}]}}
    - name: placeholders and numbers
      set:
        spec.replicas: ${REPLICAS}
        *selector : {matchLabels: {app: "${APP}"}}
        *apart : [{labelSelector: {matchLabels: {app: 1}}}, {labelSelector: {matchExpressions: [{}]}}]

    # Affinity terms
    - name: anti-affinity without a selector
      set: {*apart : [{topologyKey: zone}]}
      expect: {findings: [{rule: term-without-selector, message: no effect}]}
    - name: required affinity without a selector
      set: {*together : [{topologyKey: zone}]}
      expect: {findings: [{rule: term-without-selector, message: stay Pending}]}
    - name: an empty selector in a term matches all pods
      set: {*apart : [{topologyKey: zone, labelSelector: {}}]}
    - name: a slip in the value
      set: {*ratherApart : [{weight: 1, podAffinityTerm: *slip}]}
      expect: {findings: [{rule: term-misses-own-pods, message: [app=store-front, have app=storefront]}]}
    - name: another spelling of the key
      set: {*apart : [{topologyKey: zone, labelSelector: {matchLabels: {app.kubernetes.io/name: storefront, track: stable}}}]}
      expect: {findings: [{rule: term-misses-own-pods}]}
    - name: a workload has those labels
      set: {*apart : [*slip]}
      facts: {objects: [{<<: *web, metadata: {name: other, namespace: default}, spec: {template: {metadata: {labels: {app: store-front}}}}}]}
    - name: pods in another namespace
      set: {*apart : [{<<: *slip, namespaces: [lab]}]}
    - name: terms about other pods, which may come next
      set: {*apart : [*cache], *together : [*cache]}
    - name: at rest, they never came
      during: audit
      set: {*apart : [*cache], *together : [*cache]}
      expect: {findings: [{rule: affinity-to-nothing, message: app=cache}]}
    - name: at rest, an operator made them
      during: audit
      set: {*together : [*cache]}
      facts:
        complete: true
        objects: [{apiVersion: v1, kind: Pod, metadata: {name: cache-0, namespace: default, labels: {app: cache}, ownerReferences: [{controller: true}]}}]

    # Tainted domains
    - name: more replicas than the open domains take
      set: *three
      expect: {findings: [{rule: tainted-domain, message: [counts "c", only 2 of 3, "nodeTaintsPolicy: Honor"]}]}
    - name: a tainted domain leaves no room for an update
      set: {spec.selector.matchLabels: {app: storefront}}
      expect: {findings: [{rule: no-room-to-roll, message: [counts "c", "nodeTaintsPolicy: Honor"]}]}
    - name: a skew that has room for them
      set: {<<: *three, "podSpec.topologySpreadConstraints[0].maxSkew": 2}
    - name: taints are honoured
      set: {<<: *three, "podSpec.topologySpreadConstraints[0].nodeTaintsPolicy": Honor}
    - name: a pipeline may yet say so
      during: check
      set: {<<: *three, "podSpec.topologySpreadConstraints[0].nodeTaintsPolicy": "${POLICY}"}
    - name: a soft constraint
      set: {<<: *three, "podSpec.topologySpreadConstraints[0].whenUnsatisfiable": ScheduleAnyway}
    - name: a nodeSelector leaves the node out
      set: {<<: *three, podSpec.nodeSelector: {pool: main}}
    - name: so does node affinity
      set:
        <<: *three
        podSpec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms:
          [{matchExpressions: [{key: zone, operator: NotIn, values: [c]}]}]
    - name: a second term lets it in
      set:
        <<: *three
        podSpec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms:
          [{matchExpressions: [{key: pool, operator: Exists}]}, {matchExpressions: [{key: zone, operator: In, values: [a, c]}]}]
      expect: *stuck
    - name: the domain has an open node too
      set: *three
      facts: {objects: [*a, *b, *c, {<<: *a, metadata: {name: d, labels: {zone: c}}}]}
    - name: taints that pass, or only discourage
      set: *three
      facts:
        objects: [*a, *b, {<<: *c, spec: {taints: [{key: node.kubernetes.io/unschedulable, effect: NoSchedule}, {key: x, effect: PreferNoSchedule}]}}]
    - {name: tolerated by value, set: {<<: *three, podSpec.tolerations: [{key: tier, value: "5"}]}}
    - {name: all is tolerated, set: {<<: *three, podSpec.tolerations: [{operator: Exists}]}}
    - {name: tolerated by Gt, set: {<<: *three, podSpec.tolerations: [{key: tier, operator: Gt, value: "4"}]}}
    - {name: tolerated by Lt, set: {<<: *three, podSpec.tolerations: [{key: tier, operator: Lt, value: "10"}]}}
    - name: tolerations that miss
      set:
        <<: *three
        podSpec.tolerations:
          - {key: tier, operator: Gt, value: "5"}
          - {key: tier, operator: Lt, value: high}
          - {key: tier, value: "6"}
          - {key: tier, operator: Exists, effect: NoExecute}
      expect: *stuck
    - name: node affinity that compares numbers
      set:
        <<: *three
        podSpec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms:
          [{matchExpressions: [{key: cores, operator: Gt, values: ["4"]}]}]
      facts:
        objects:
          - {<<: *a, metadata: {name: a, labels: {zone: a, cores: "8"}}}
          - {<<: *a, metadata: {name: b, labels: {zone: b, cores: "2"}}}
          - {<<: *c, metadata: {name: c, labels: {zone: c, cores: "8"}}}
      expect: {findings: [{rule: tainted-domain, message: only 1 of 3}]}
    - name: a CronJob that runs pods in parallel
      object:
        apiVersion: batch/v1
        kind: CronJob
        metadata: {name: nightly}
        spec:
          jobTemplate:
            spec:
              parallelism: 3
              template:
                metadata: {labels: {app: report}}
                spec:
                  containers: [{name: app}]
                  topologySpreadConstraints:
                    - {topologyKey: zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: report}}}
      expect: *stuck
    - {name: another scheduler, set: {<<: *three, podSpec.schedulerName: volcano}}
    - {name: the default scheduler by name, set: {<<: *three, podSpec.schedulerName: default-scheduler}, expect: *stuck}
    - {name: a container asks for the tainted resource, set: {<<: *three, "podSpec.containers[0].resources.limits": {tier: 1}}}
---
apiVersion: trimtab.dev/v1alpha1
kind: PolicyTest
metadata:
  name: room-for-pods
spec:
  policy: pod-spread
  anchors:
    - &a {apiVersion: v1, kind: Node, metadata: {name: a, labels: {host: a, zone: east}}}
    - &b {<<: *a, metadata: {name: b, labels: {host: b, zone: east}}}
    - &c {<<: *a, metadata: {name: c, labels: {host: c, zone: west}}}
    - &own {matchLabels: {app: web}}
    - &term {topologyKey: host, labelSelector: *own}
    - &apart podSpec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution
    - &byZone {topologyKey: zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: *own}
    - &web
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web}
      spec:
        replicas: 2
        selector: *own
        template:
          metadata: {labels: {app: web, version: v1}}
          spec:
            containers: [{name: app}]
            affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [*term]}}
    - &hpa
      apiVersion: autoscaling/v2
      kind: HorizontalPodAutoscaler
      metadata: {name: web}
      spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, maxReplicas: 5}
    - &four {spec.replicas: 4}
    - &three {spec.replicas: 3}
    - &tooMany {findings: [{rule: too-few-domains}]}
  defaults:
    object: *web
    facts: {objects: [*a, *b, *c, *web]}
  cases:
    - name: a node to spare
    - name: more replicas than nodes
      set: *four
      expect: {findings: [{rule: too-few-domains, message: [anti-affinity on "host", 3 of these 4, node autoscaler]}]}
    - name: only the tightest term is reported
      set: {<<: *four, *apart : [*term, {<<: *term, topologyKey: zone}]}
      expect: {findings: [{rule: too-few-domains, message: ['"zone"', 2 of these 4]}]}
    - name: a node without the key takes any number
      set: *four
      facts: {objects: [*a, *b, {<<: *c, metadata: {name: c}}]}
    - {name: no nodes are known, set: *four, facts: {}}
    - {name: replicas that are a placeholder, set: {spec.replicas: "${COUNT}"}}
    - {name: pods that name their node, set: {<<: *four, podSpec.nodeName: a}}
    - {name: a term about another namespace, set: {<<: *four, *apart : [{<<: *term, namespaces: [lab]}]}}
    - {name: a term about all of them, set: {<<: *four, *apart : [{<<: *term, namespaceSelector: {}}]}, expect: *tooMany}
    - {name: a term about other versions, set: {<<: *four, *apart : [{<<: *term, mismatchLabelKeys: [version]}]}}
    - name: a Job's pods take turns
      set: {apiVersion: batch/v1, kind: Job, spec.replicas: null, spec.parallelism: 4, podSpec.restartPolicy: Never}
    - name: a Rollout
      set: {<<: *four, apiVersion: argoproj.io/v1alpha1, kind: Rollout}
      expect: *tooMany
    - name: fewer domains than minDomains
      set: {<<: *three, *apart : [], podSpec.topologySpreadConstraints: [{<<: *byZone, minDomains: 3}]}
      expect: {findings: [{rule: too-few-domains, message: [spread constraint on "zone", 2 of these 3]}]}
    - name: a zone with one node holds back the other
      set: {<<: *four, podSpec.topologySpreadConstraints: [*byZone]}
      facts: {objects: [*a, *b, *c, {<<: *a, metadata: {name: d, labels: {host: d, zone: east}}}]}
      expect: {findings: [{rule: too-few-domains, message: [spread constraint on "zone", 3 of these 4]}]}

    # Updates
    - name: as many replicas as nodes
      set: *three
      expect: {findings: [{rule: no-room-to-roll, message: ["maxUnavailable: 1", node autoscaler]}]}
    - {name: an old pod may go first, set: {<<: *three, spec.strategy.rollingUpdate.maxUnavailable: 34%}}
    - {name: a StatefulSet stops a pod first, set: {<<: *three, kind: StatefulSet}}
    - {name: a term about one revision, set: {<<: *three, *apart : [{<<: *term, matchLabelKeys: [pod-template-hash]}]}}
    - {name: a term about one version, set: {<<: *three, *apart : [{<<: *term, labelSelector: {matchLabels: {version: v1}}}]}}

    # HPAs
    - name: a maximum above the nodes
      object: *hpa
      expect: {findings: [{rule: hpa-maximum-out-of-reach, message: [3 of the 5, Deployment "web", node autoscaler]}]}
    - name: a ScaledObject's maximum
      object: &keda
        apiVersion: keda.sh/v1alpha1
        kind: ScaledObject
        metadata: {name: web}
        spec: {scaleTargetRef: {name: web}, maxReplicaCount: 5}
      expect: {findings: [{rule: hpa-maximum-out-of-reach, message: [3 of the 5, lower maxReplicaCount]}]}
    - {name: KEDA's default maximum, object: *keda, set: {spec.maxReplicaCount: null}}
    - {name: the HPA that KEDA made, object: *hpa, set: {metadata.ownerReferences: [{kind: ScaledObject, name: web}]}}
    - {name: a maximum that fits, object: *hpa, set: {spec.maxReplicas: 3}}
    - {name: the workload is yet to come, object: *hpa, facts: {objects: [*a]}}
    - name: a host port holds an HPA back too
      object: *hpa
      facts: {objects: [*a, {<<: *web, spec: {template: {spec: {containers: [{name: app, ports: [{hostPort: 80}]}]}}}}]}
      expect: {findings: [{rule: hpa-maximum-out-of-reach, message: host port 80}]}
